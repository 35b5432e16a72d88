//! Applying a plan.

use std::sync::Mutex;

use super::Commands;
use crate::base::sync::lock;
use crate::engine::PendingWork;
use crate::execute::{self, Summary};
use crate::plan::{guard, history, limits};
use crate::snapshot::PROD;
use crate::stages::Intent;
use crate::state::State;
use crate::{Error, ErrorKind, Event, ObjectName, Observer, Plan, Result};

impl Commands {
    pub(crate) fn apply(&self, plan: &Plan, observer: &dyn Observer) -> Result<Summary> {
        Error::check(plan.uncategorized.iter().map(|model| {
            Error::usage(format!("the change to {model} has no category"))
                .with_hint("plan on a terminal without `--no-prompts`, or leave out `--no-auto-categorization`")
        }))?;
        let name = &plan.environment;
        let (engine, mut intent) = self.for_applying(plan)?;
        for untried in
            Vec::from_iter(&intent.refactorings - &intent.identical).iter().filter(|_| plan.options.is_none())
        {
            let warning = Error::usage(format!("a saved plan rebuilds the descendants of {untried} as it lists them"));
            observer
                .notify(&Event::Warning(warning.with_hint("to have its data compared first, plan dev before saving")));
            intent.refactorings.remove(untried);
        }
        let command = match plan.saved {
            Some(_) => "apply",
            None if intent.is_undo => "undo",
            None => "plan",
        };
        let intent = Mutex::new(intent);
        let intend = |state: &State| {
            let mut intent = lock(&intent);
            let current = self.as_of(state, plan, intent.clone())?;
            let Some(revised) = self.after_comparing(state, plan, &current)? else { return Ok(current) };
            *intent = revised;
            self.as_of(state, plan, intent.clone())
        };
        let work = || {
            self.recorder(observer, command, Some(name)).record(|recorder| {
                execute::execute(&engine, recorder, name, plan.claim.clone(), &self.seeds(Some(plan)), &intend)
            })
        };
        if name == PROD && !plan.is_empty() { self.changing_prod(work) } else { work() }
    }

    /// The intent that follows once a refactoring is known to equal prod's table, or no longer to.
    fn after_comparing(&self, state: &State, plan: &Plan, intent: &Intent) -> Result<Option<Intent>> {
        if intent.refactorings.is_empty() {
            return Ok(None);
        }
        let layout = intent.layout(state)?;
        let is_news = |name: &&ObjectName| {
            let tables = layout.node(name).and_then(|node| {
                state.tables.get(&node.snapshot.version).zip(state.tables.get(&node.prod.as_ref()?.version))
            });
            tables.is_some_and(|(new, old)| new.is_identical_to(old)) != intent.identical.contains(*name)
        };
        let news = Vec::from_iter(intent.refactorings.iter().filter(is_news));
        let options = plan.options.as_ref().filter(|_| !news.is_empty());
        let drafted = options.map(|options| self.draft(options)).transpose()?.map(|(draft, _)| draft.intent);
        let ids = |intent: &Intent| Vec::from_iter(intent.environment.snapshots.iter().map(|snapshot| snapshot.id));
        if let Some(drafted) = drafted.filter(|drafted| ids(drafted) == ids(intent)) {
            let Intent { columns, reprinted, inherited, limits, .. } = intent.clone();
            let limits = crate::stages::Limits { now: limits.now, ..drafted.limits.clone() };
            return Ok(Some(Intent { columns, reprinted, inherited, limits, ..drafted }));
        }
        Error::check(news.into_iter().filter(|name| intent.identical.contains(*name)).map(|name| {
            Error::new(ErrorKind::Outdated, format!("{name} no longer has the same data as prod's table"))
                .with_hint("plan again, which rebuilds its descendants")
        }))
        .map(|()| None)
    }

    /// A plan's intent for the state that it finds under its locks, where a run may have got further.
    fn as_of(&self, state: &State, plan: &Plan, mut intent: Intent) -> Result<Intent> {
        let name = plan.environment.as_str();
        if let Some(current) = super::undo::already_switched(state, plan) {
            intent.environment = current.clone();
            intent.header = None;
        } else {
            let sequences = [(name, plan.sequences.0), (PROD, plan.sequences.1)];
            if let Some((moved, _)) = sequences.iter().find(|(name, sequence)| state.sequence(name) != *sequence) {
                return Err(crate::plan::origin::outdated(moved));
            }
        }
        let layout = intent.layout(state)?;
        history::restate(&mut intent, &layout, &state.tables);
        limits::resolve(&mut intent, &layout, &state.tables);
        if intent.no_gaps && name == PROD {
            let stages = PendingWork::from_state(&self.engine, &intent, state)?.stages;
            let hint = "prod has run since the plan was made with `--no-gaps`; plan again";
            Error::check(guard::gaps(&stages, state, state.prod()).into_iter().map(|gap| gap.with_hint(hint)))?;
        }
        Ok(intent)
    }
}
