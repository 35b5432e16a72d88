//! Applying a plan.

use super::Commands;
use crate::engine::PendingWork;
use crate::execute::{self, Summary};
use crate::plan::{guard, history, limits};
use crate::snapshot::PROD;
use crate::stages::Intent;
use crate::state::State;
use crate::{Error, Observer, Plan, Result};

impl Commands {
    pub(crate) fn apply(&self, plan: &Plan, observer: &dyn Observer) -> Result<Summary> {
        Error::check(plan.uncategorized.iter().map(|model| {
            Error::usage(format!("the change to {model} has no category"))
                .with_hint("plan on a terminal without `--no-prompts`, or leave out `--no-auto-categorization`")
        }))?;
        let name = &plan.environment;
        let (engine, intent) = self.for_applying(plan)?;
        let command = match plan.saved {
            Some(_) => "apply",
            None if intent.is_undo => "undo",
            None => "plan",
        };
        let intend = |state: &State| self.as_of(state, plan, intent.clone());
        let work = || {
            self.recorder(observer, command, Some(name)).record(|recorder| {
                execute::execute(&engine, recorder, name, plan.claim.clone(), &self.seeds(Some(plan)), &intend)
            })
        };
        if name == PROD && !plan.is_empty() { self.changing_prod(work) } else { work() }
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
