//! Turns the options, the files and the state into a draft of a plan.

use std::collections::BTreeSet;

use super::selection::Chosen;
use crate::commands::Commands;
use crate::plan::intent::{self, Draft, Request};
use crate::snapshot::{self, Environment, PROD};
use crate::stages::migration::Permits;
use crate::state::State;
use crate::{Error, PlanOptions, Result, Timestamp};

impl Commands {
    /// What the changes are measured from: the environment itself while it lives, else the one that it starts from.
    pub(super) fn base<'s>(
        &self,
        state: &'s State,
        name: &str,
        options: &PlanOptions,
    ) -> Result<Option<&'s Environment>> {
        let is_recreated = self.engine.config.plan.always_recreate_environment && name != PROD;
        let is_alive = state.headers.get(name).is_some_and(|header| !header.has_expired(self.engine.now));
        match (state.environments.get(name).filter(|_| is_alive && !is_recreated), &options.create_from) {
            (Some(own), _) => Ok(Some(own)),
            (None, Some(source)) => Ok(state.environments.get(&snapshot::environment_name(source)?).or(state.prod())),
            (None, None) => Ok(state.prod()),
        }
    }

    pub(crate) fn draft(&self, options: &PlanOptions) -> Result<(Draft, State)> {
        let engine = &self.engine;
        let name = self.environment_name(options.environment.as_deref())?;
        let defaults = engine.config.plan;
        let options = &PlanOptions {
            forward_only: options.forward_only || defaults.forward_only,
            rebuild_descendants: (options.rebuild_descendants || defaults.rebuild_descendants)
                && options.restoration.is_none(),
            ..options.clone()
        };
        check(options, &name)?;
        let (start, end) = self.window(options.start.as_deref(), options.end.as_deref())?;
        self.past_time("--start", options.start.as_deref())?;
        self.past_time("--end", options.end.as_deref())?;
        let source = options.create_from.as_deref().map(snapshot::environment_name).transpose()?;
        let wanted: BTreeSet<_> = [PROD, &name].into_iter().chain(source.as_deref()).collect();
        let wanted = Vec::from_iter(wanted);
        let state = match &options.restoration {
            Some(_) => engine.store.load(&wanted)?,
            None => self.project_and_state(&wanted)?.1,
        };
        let base = self.base(&state, &name, options)?;
        let Chosen { models, definitions, projects, warnings } = self.chosen(&state, base, &name, options)?;

        let plain: Vec<_> = models.iter().map(|(model, _)| model.clone()).collect();
        let request = Request {
            options,
            environment: &name,
            base,
            now: engine.now,
            user: &engine.user,
            start,
            end,
            effective_from: self.past_time("--effective-from", options.effective_from.as_deref())?,
            restate: self.restated(&options.restate, &plain)?,
            backfill_only: self.select(&options.backfill_only, &plain)?,
            projects,
            permits: Permits {
                destructive: self.select(&options.allow_destructive, &plain)?,
                additive: self.select(&options.allow_additive, &plain)?,
                replace_existing: options.replace_existing,
            },
        };
        let mut draft = intent::draft(&models, &definitions, &state, &request, engine.target())?;
        draft.warnings.extend(warnings);
        if let Some(source) = source.filter(|source| source != PROD && request.own().is_none()) {
            draft
                .warnings
                .extend(state.environment(&source).err().map(|error| error.context("--create-from is ignored")));
        }
        let is_forward_only =
            draft.intent.layout(&state).is_ok_and(|layout| layout.nodes.iter().any(|node| node.is_forward_only()));
        if options.effective_from.is_some() && !options.forward_only && !is_forward_only {
            return Err(Error::usage(
                "`--effective-from` applies only to forward-only changes, and this plan has none",
            )
            .with_hint("add `--forward-only`, or restate with `--restate-model` and `--start`"));
        }
        if !state.pending.is_empty() {
            draft.warnings.push(
                Error::state("another command has a switch under way or unfinished, which this plan does not reflect")
                    .with_hint("if it has stopped, `sqlweir run` finishes the switch"),
            );
        }
        Ok((draft, state))
    }

    /// Reads the value of an option that must not be in the future.
    fn past_time(&self, option: &str, text: Option<&str>) -> Result<Option<Timestamp>> {
        let now = self.engine.now;
        match text.map(|text| Timestamp::parse(text, now).map_err(|error| error.context(option))).transpose()? {
            Some(time) if time > now => Err(Error::usage(format!("{option} is in the future: it is now {now}"))),
            time => Ok(time),
        }
    }
}

fn check(options: &PlanOptions, environment: &str) -> Result<()> {
    let is_prod = environment == PROD;
    let is_restating = !options.restate.is_empty();
    if is_prod && !is_restating && (options.start.is_some() || options.end.is_some()) {
        return Err(Error::usage("a plan for prod takes `--start` and `--end` only with `--restate-model`")
            .with_hint("prod holds each model's whole history, from the model's own `start`"));
    }
    if is_prod && !is_restating && !options.backfill_only.is_empty() {
        return Err(Error::usage("`--backfill-model` is for dev environments and restatements")
            .with_hint("prod would publish the other changed models without their rows"));
    }
    Ok(())
}
