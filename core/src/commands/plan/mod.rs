//! `plan` and `diff`.

mod draft;
mod selection;

use super::{Commands, lineage};
use crate::engine::{PendingWork, estimate};
use crate::plan::intent::Draft;
use crate::plan::{describe, explain, guard, reach, report};
use crate::snapshot::{PROD, looks_like_prod};
use crate::{Change, Error, Plan, PlanOptions, Result};

impl Commands {
    pub(crate) fn plan(&self, options: &PlanOptions) -> Result<Plan> {
        let engine = &self.engine;
        let (Draft { mut intent, mut changes, uncategorized, mut warnings }, state) = self.draft(options)?;
        if !options.skip_linter {
            warnings.extend(self.lint_projects(None)?);
        }
        let name = intent.environment.name.clone();
        let base = self.base(&state, &name, options)?;
        let is_bare = changes.is_empty() && intent.environment.snapshots.iter().all(|snapshot| snapshot.view.is_none());
        let is_new = !state.environments.contains_key(&name);
        let as_model = self.model_for_environment(options.environment.as_deref(), &state);
        if let Some(base) = base.filter(|_| is_bare && is_new) {
            let slip =
                state.meant_by(&name).map(|meant| format!("did you mean `{meant}`? If not, ")).unwrap_or_default();
            return Err(Error::usage(format!("the project's files match `{}`, so `{name}` would be empty", base.name))
                .with_hint(as_model.unwrap_or(format!("{slip}change a model, or pass `--include-unmodified`"))));
        }
        let is_like_prod = is_new && looks_like_prod(&name) && name != engine.config.default_target_environment;
        if let Some(hint) = as_model.or(is_like_prod.then(|| "did you mean `prod`?".into())) {
            let warning = Error::usage(format!("`{name}` is a new dev environment, so this plan leaves prod as it is"));
            warnings.push(warning.with_hint(hint));
        }
        if intent.header.is_some() && engine.in_use().iter().any(|engine| engine.capabilities.supports_comments) {
            intent.inherited = Some(lineage::inherited_descriptions(&intent.layout(&state)?, engine.language()));
        }

        if intent.definitions.values().any(|model| model.gateway().is_some()) {
            reach::check(engine, &intent.layout(&state)?, &state)?;
        }
        let mut pending = PendingWork::from_warehouse(engine, &intent, &state)?;
        warnings.extend(guard::features(engine, &pending.stages, &intent)?);
        let wanted = describe::wanted(&pending.stages, &intent);
        if wanted.contains(&true) {
            describe::columns(engine, &pending.stages, &wanted, &mut intent)?;
            pending = PendingWork::new(engine, &intent, &state, pending.catalog)?;
        }
        guard::foreign_views(engine, &pending, &state, &intent)?;
        let stages = &pending.stages;
        if options.no_gaps {
            let hint = "leave out `--no-gaps`, or plan without `--start`, `--end` and `--skip-backfill`";
            Error::check(guard::gaps(stages, &state, base).into_iter().map(|gap| gap.with_hint(hint)))?;
        } else if name == PROD {
            warnings.extend(guard::gaps(stages, &state, base));
        }
        warnings.extend(crate::plan::warnings::of_plan(engine, stages, &intent, &state)?);
        warnings.extend(stages.warnings.iter().cloned());
        let work = report::work(stages);
        guard::absent_projects(engine, stages, &work, pending.is_idle())?;
        report::complete(&mut changes, &work, stages, &intent, engine.names().dialect);
        Ok(Plan {
            base: base.map(|base| base.name.clone()),
            changes,
            estimate: state.initialized.then(|| estimate(engine, &stages.layout, &stages.phases())).flatten(),
            work,
            views: report::views(stages),
            compared: report::compared(stages, &intent),
            waits: pending.waits(),
            uncategorized,
            steps: if options.explain { explain::steps(engine, &pending)? } else { Vec::new() },
            warnings,
            is_empty: pending.is_idle(),
            claim: stages.claim(&pending.switch),
            sequences: (state.sequence(&name), state.sequence(PROD)),
            environment: name,
            intent,
            options: Some(options.clone()),
            saved: None,
        })
    }

    pub(crate) fn diff(&self, environment: &str) -> Result<Vec<Change>> {
        let options = PlanOptions { environment: Some(environment.to_owned()), ..PlanOptions::default() };
        let (draft, state) = self.draft(&options)?;
        if draft.changes.is_empty() {
            // One that does not exist is compared with prod, but cannot be said to match.
            state.environment(&draft.intent.environment.name)?;
        }
        Ok(draft.changes)
    }
}
