//! Saving a plan, and taking one up later.

use std::path::Path;

use super::Commands;
use crate::adapter::Row;
use crate::engine::{Engine, PendingWork, estimate};
use crate::model::{Kind, Model, Seed};
use crate::plan::origin::{self, Origin};
use crate::plan::saved::{Saved, Writer};
use crate::plan::{guard, limits, report};
use crate::project::seed::{CachedSeeds, Seeds};
use crate::snapshot::PROD;
use crate::stages::Intent;
use crate::state::State;
use crate::{Action, Error, ErrorKind, Plan, Result};

/// The rows that a saved plan has for a seed, or else those of the seed's file.
pub(crate) struct PlanSeeds<'a> {
    engine: &'a Engine,
    saved: Option<&'a Saved>,
}

impl Seeds for PlanSeeds<'_> {
    fn rows(&self, model: &Model, file: &Seed, sink: &mut dyn FnMut(&[Row]) -> Result<()>) -> Result<()> {
        let saved = self.saved.and_then(|saved| saved.seed(&model.name, sink));
        let dialect = self.engine.names().dialect;
        saved.unwrap_or_else(|| {
            CachedSeeds::new(self.engine.seed_config(model, file)?).read(file, &model.columns, dialect, sink)
        })
    }
}

impl Commands {
    pub(super) fn seeds<'a>(&'a self, plan: Option<&'a Plan>) -> PlanSeeds<'a> {
        PlanSeeds { engine: &self.engine, saved: plan.and_then(|plan| plan.saved.as_deref()) }
    }

    pub(crate) fn save_plan(&self, plan: &Plan, path: &Path) -> Result<()> {
        Error::check(plan.uncategorized.iter().map(|model| {
            Error::usage(format!("the change to {model} has no category, so the plan cannot be saved"))
                .with_hint("plan on a terminal without `--no-prompts`, or leave out `--no-auto-categorization`")
        }))?;
        let engine = &self.engine;
        let state = self.state_of(plan)?;
        let layout = plan.intent.layout(&state)?;
        let mut writer = Writer::create(path)?;
        let loaded = plan.work.iter().filter(|work| work.action == Action::Load);
        for node in loaded.filter_map(|work| layout.node(&work.model)) {
            let Kind::Seed(file) = &node.model.kind else { continue };
            writer.seed(node.name(), |sink| self.seeds(Some(plan)).rows(&node.model, file, sink))?;
        }
        writer.finish(plan, Origin::new(engine, &state, &plan.environment))
    }

    pub(crate) fn check_plan(&self, plan: &Plan) -> Result<Vec<Error>> {
        self.up_to_date(plan).map(|(_, warnings)| warnings)
    }

    pub(crate) fn update_plan(&self, plan: &mut Plan) -> Result<()> {
        let (intent, warnings) = self.up_to_date(plan)?;
        if !warnings.is_empty() {
            let stages = PendingWork::from_state(&self.engine, &intent, &self.state_of(plan)?)?.stages;
            plan.work = report::work(&stages);
            plan.views = report::views(&stages);
            plan.estimate = estimate(&self.engine, &stages.layout, &stages.phases());
            report::complete(&mut plan.changes, &plan.work, &stages, &intent, self.engine.names().dialect);
        }
        plan.warnings.extend(warnings);
        Ok(())
    }

    /// The plan's intent, which also computes for its new tables what prod has computed for the old ones since.
    fn up_to_date(&self, plan: &Plan) -> Result<(Intent, Vec<Error>)> {
        let state = self.state_of(plan)?;
        let mut intent = plan.intent.clone();
        let new_gaps = |intent: &Intent| -> Result<Vec<_>> {
            let stages = PendingWork::from_state(&self.engine, intent, &state)?.stages;
            let is_new = |gap: &Error| plan.warnings.iter().all(|known| known.message() != gap.message());
            Ok(guard::gaps(&stages, &state, state.prod()).into_iter().filter(is_new).collect())
        };
        if plan.environment != PROD || new_gaps(&intent)?.is_empty() {
            return Ok((intent, Vec::new()));
        }
        intent.limits.now = intent.limits.now.max(self.engine.now);
        // Format 1 does not say so, but a plan for prod has no other end.
        intent.limits.ends_with_prod = intent.limits.end.is_some();
        limits::resolve(&mut intent, &plan.intent.layout(&state)?, &state.tables);
        let gaps = new_gaps(&intent)?;
        if gaps.is_empty() {
            let note = "prod has run since the plan was made, so the new tables also get the intervals of that run";
            return Ok((intent, vec![Error::new(ErrorKind::Outdated, note)]));
        }
        if intent.no_gaps {
            let hint = "prod has run since the plan was made with `--no-gaps`; plan again";
            Error::check(gaps.iter().map(|gap| gap.clone().with_hint(hint)))?;
        }
        let hint = "prod has run since the plan was made; the next run fills this in";
        Ok((intent, gaps.into_iter().map(|gap| gap.with_hint(hint)).collect()))
    }

    /// What to apply a plan with. It computes as of its own time, and the history gets the present user and time.
    pub(super) fn for_applying(&self, plan: &Plan) -> Result<(Engine, Intent)> {
        let mut intent = if plan.saved.is_some() { self.up_to_date(plan)?.0 } else { plan.intent.clone() };
        let engine = &self.engine;
        let then = plan.intent.limits.now;
        if let Some(header) = &mut intent.header {
            header.expires_at = header.expires_at.map(|time| time.plus(engine.now.micros() - then.micros()));
            intent.environment.applied_at = engine.now;
            intent.environment.applied_by = engine.user.clone();
        }
        Ok((Engine { now: intent.limits.now, ..engine.clone() }, intent))
    }

    /// The state, provided that it and the configuration are those that the plan was made for.
    fn state_of(&self, plan: &Plan) -> Result<State> {
        let origin = plan.saved.as_ref().map(|saved| &saved.origin);
        origin.map_or(Ok(()), |origin| origin.check_configuration(&self.engine))?;
        let state = self.engine.store.load(&[PROD, &plan.environment])?;
        origin.map_or(Ok(()), |origin| origin.check_state(&state))?;
        let sequences = [(plan.environment.as_str(), plan.sequences.0), (PROD, plan.sequences.1)];
        match sequences.into_iter().find(|(name, sequence)| state.sequence(name) != *sequence) {
            Some((name, _)) => Err(origin::outdated(name)),
            None => Ok(state),
        }
    }
}
