//! `run` and `check_intervals`. Both work from the state and never read the models' files.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::Serialize;

use super::{Commands, models_of};
use crate::base::sync::lock;
use crate::engine::{PendingWork, estimate, signals};
use crate::execute::janitor::{self, Janitor, Sweep};
use crate::execute::{self, Recorder, Summary};
use crate::plan::report;
use crate::snapshot::{Definitions, Layout, Node, PROD};
use crate::stages::{Calendar, Intent, Limits, clear};
use crate::state::{History, State};
use crate::{
    Error, ErrorKind, Estimate, Event, ObjectName, Observer, RangeSet, Result, TimeRange, Timestamp, Wait, Work,
};

/// The options of `sqlweir run` and `sqlweir check_intervals`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The environment, or else the project's default one.
    pub environment: Option<String>,
    /// The first day or moment to compute.
    pub start: Option<String>,
    /// The last day or moment to compute.
    pub end: Option<String>,
    /// Compute every interval that has ended, whatever the crons say.
    pub ignore_cron: bool,
    /// Compute only the models that these selectors choose, and their ancestors.
    pub select: Vec<String>,
    /// Leave the selected models' ancestors out.
    pub without_ancestors: bool,
    /// Do not clean up after a run of prod.
    pub skip_janitor: bool,
    /// Fail with [`ErrorKind::Outdated`] if a plan changes the environment while the run waits for its turn.
    pub stop_if_changed: bool,
    /// For `check_intervals`: also list the intervals that signals hold back.
    pub ignore_signals: bool,
}

/// What one model of an environment lacks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Missing {
    /// The model.
    pub model: ObjectName,
    /// The intervals that are due and that its table does not have. A pass-through never has any.
    pub ranges: RangeSet,
}

/// What a run would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Due {
    /// The environment.
    pub environment: String,
    /// Whether it would do anything. Audits and the upkeep of views count, although `work` leaves them out.
    pub has_work: bool,
    /// What it would compute, parents first.
    pub work: Vec<Work>,
    /// How long that should take.
    pub estimate: Option<Estimate>,
    /// What it would leave for later.
    pub waits: Vec<Wait>,
    /// What it would warn of before it starts.
    pub warnings: Vec<Error>,
}

impl Commands {
    pub(crate) fn run(&self, options: &RunOptions, observer: &dyn Observer) -> Result<Summary> {
        let name = self.environment_name(options.environment.as_deref())?;
        self.recorder(observer, "run", Some(&name)).record(|recorder| self.recorded_run(&name, options, recorder))
    }

    fn recorded_run(&self, name: &str, options: &RunOptions, observer: &Recorder<'_>) -> Result<Summary> {
        let engine = &self.engine;
        engine.allow_writes();
        let state = engine.capabilities.transactional_ddl.then(|| engine.store.load(&[PROD, name])).transpose()?;
        let state = match state.filter(|state| state.pending.is_empty()) {
            Some(state) => state,
            None => self.recover(observer).and_then(|()| engine.store.load(&[PROD, name]))?,
        };
        if let Some(hint) = self.model_for_environment(options.environment.as_deref(), &state) {
            state.environment(name).map_err(|error| error.with_hint(hint))?;
        }
        let definitions = Mutex::new(Definitions::new());
        let intend = |now: &State| {
            if options.stop_if_changed && now.sequence(name) != state.sequence(name) {
                return Err(Error::new(
                    ErrorKind::Outdated,
                    format!("a plan changed `{name}` while this run was waiting"),
                ));
            }
            self.run_intent(now, name, options, &mut lock(&definitions))
        };
        let pending = PendingWork::from_warehouse(engine, &intend(&state)?, &state)?;
        pending.stages.warnings.iter().for_each(|warning| observer.notify(&Event::Warning(warning.clone())));
        let is_idle = pending.is_idle() && state.pending.is_empty();
        let outcome = if is_idle {
            let waits = pending.waits();
            waits.iter().for_each(|wait| observer.notify(&Event::Waiting(wait.clone())));
            Ok(Summary { batches: 0, waits })
        } else {
            execute::execute(engine, observer, name, pending.claim_beside_others(), &self.seeds(None), &intend)
        };
        let can_clean = name == PROD && !options.skip_janitor && !outcome.as_ref().is_err_and(Error::is_fatal);
        let is_due = can_clean && janitor::is_due(engine, &state);
        if is_due || (can_clean && !is_idle) {
            let janitor = Janitor::in_passing(engine, observer);
            let cleaned =
                if is_due { janitor.clean(None, Sweep::Expired) } else { janitor.clean_failing_rows(Sweep::Expired) };
            let failures = cleaned.unwrap_or_else(|error| vec![error]);
            failures.into_iter().for_each(|failure| observer.notify(&Event::Warning(failure.context("clean-up"))));
        }
        outcome
    }

    pub(crate) fn due(&self, options: &RunOptions) -> Result<Due> {
        let engine = &self.engine;
        let name = self.environment_name(options.environment.as_deref())?;
        let state = engine.store.load(&[PROD, &name])?;
        let mut intent = self.run_intent(&state, &name, options, &mut Definitions::new())?;
        let pending = PendingWork::from_warehouse(engine, &intent, &state)?.signalled(engine, &mut intent, &state)?;
        Ok(Due {
            environment: name,
            has_work: !pending.is_idle() || !state.pending.is_empty(),
            work: report::work(&pending.stages),
            estimate: estimate(engine, &pending.stages.layout, &pending.stages.phases()),
            waits: pending.waits(),
            warnings: pending.stages.warnings.clone(),
        })
    }

    pub(crate) fn check_intervals(&self, options: &RunOptions) -> Result<Vec<Missing>> {
        let engine = &self.engine;
        let name = self.environment_name(options.environment.as_deref())?;
        let state = engine.store.load(&[PROD, &name])?;
        let options = RunOptions { without_ancestors: true, ..options.clone() };
        let mut intent = self.run_intent(&state, &name, &options, &mut Definitions::new())?;
        let stages = PendingWork::from_state(engine, &intent, &state)?.stages;
        if !options.ignore_signals {
            signals::ask(engine, &mut intent, &stages, &state)?;
        }
        let mut calendar = Calendar::new(&intent.limits);
        let nodes =
            stages.layout.nodes.iter().filter(|node| node.model.kind.is_stored() && intent.limits.selects(node.name()));
        let missing = nodes.map(|node| {
            let table = stages
                .table(node)
                .filter(|table| node.placement.writable().is_some() && table.history != History::Fixed);
            let ranges =
                table.map(|table| calendar.wanted(node, table, false).map(|wanted| wanted.minus(&table.built.ledger)));
            let mut ranges = ranges.transpose()?.unwrap_or_default();
            intent.limits.hold_back(&node.model, &mut ranges);
            Ok(Missing { model: node.name().clone(), ranges })
        });
        missing.collect()
    }

    pub(super) fn run_intent(
        &self,
        state: &State,
        name: &str,
        options: &RunOptions,
        definitions: &mut Definitions,
    ) -> Result<Intent> {
        let environment = state.environment(name)?;
        self.engine.store.load_definitions([environment], definitions)?;
        let (start, end) = self.window(options.start.as_deref(), options.end.as_deref())?;
        let limits = Limits {
            now: self.engine.now,
            start,
            end,
            ignore_cron: options.ignore_cron,
            no_preview: !self.engine.config.plan.enable_preview,
            scheduled_audits: true,
            ..Limits::default()
        };
        let mut intent = Intent::keeping(environment.clone(), definitions.clone(), limits);
        if !options.select.is_empty() {
            let layout = intent.layout(state)?;
            let selected = self.select(&options.select, &models_of(environment, definitions)?)?;
            let is_selected = |node: &Node| selected.contains(node.name());
            let nodes = layout.nodes.iter().zip(layout.with_ancestors(is_selected));
            let chosen =
                nodes.filter(|(node, is_needed)| is_selected(node) || (*is_needed && !options.without_ancestors));
            intent.limits.only = Some(chosen.map(|(node, _)| (node.name().clone(), TimeRange::ALL.into())).collect());
        }
        if environment.is_prod() && definitions.values().any(|model| model.schedule.auto_restatement_cron.is_some()) {
            let layout = intent.layout(state)?;
            let due = auto_restatements(&layout, state, &intent.limits)?;
            intent.clears = clear::cascade(&layout, &state.tables, &due).clears;
            intent.auto_restated = due.into_keys().collect();
            intent.clears_elsewhere.clone_from(&intent.clears);
        }
        Ok(intent)
    }
}

/// The ranges of the models whose `auto_restatement_cron` has fired since they were last restated.
fn auto_restatements(layout: &Layout, state: &State, limits: &Limits) -> Result<BTreeMap<ObjectName, RangeSet>> {
    let mut calendar = Calendar::new(limits);
    let mut due = BTreeMap::new();
    for node in layout.nodes.iter().filter(|node| limits.selects(node.name())) {
        let schedule = &node.model.schedule;
        let table = state.tables.get(&node.snapshot.version);
        let (Some(cron), Some(table)) = (&schedule.auto_restatement_cron, table) else { continue };
        if calendar.last_run(cron, &node.model)? > table.restated_at {
            let count = schedule.auto_restatement_intervals;
            let start = count.map_or(Timestamp::MIN, |count| schedule.unit.shift(limits.now, -i64::from(count)));
            due.insert(node.name().clone(), TimeRange::new(start, Timestamp::MAX).into());
        }
    }
    Ok(due)
}
