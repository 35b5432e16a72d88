//! `adopt`.

use super::Deployment;
use crate::commands::{Commands, adopt};
use crate::execute::Recorder;
use crate::snapshot::PROD;
use crate::stages::{Backfill, Intent, Limits};
use crate::state::{Claim, State, Table};
use crate::{AdoptOptions, AdoptedModel, Adoption, Error, ErrorKind, Event, Observer, Result, Standing, execute};

impl Commands {
    pub(crate) fn adoption(&self, options: &AdoptOptions) -> Result<Adoption> {
        let (project, state) = self.project_and_state(&[PROD])?;
        check_vacant(&state)?;
        let deployment = Deployment::read(&self.engine, options.state_schema.as_deref())?;
        adopt::survey(&self.engine, &project.models, &state, deployment)
    }

    pub(crate) fn adopt(&self, adoption: &Adoption, observer: &dyn Observer) -> Result<()> {
        let recorder = self.recorder(observer, "adopt", Some(PROD));
        self.changing_prod(|| recorder.record(|recorder| self.recorded_adopt(adoption, recorder)))
    }

    fn recorded_adopt(&self, adoption: &Adoption, observer: &Recorder<'_>) -> Result<()> {
        self.record(adoption, observer)?;
        observer.begin();
        // Where something is amiss, the next plan has more to do anyway.
        if adoption.warnings.is_empty()
            && let Err(error) = self.renew_views(adoption, observer)
        {
            let error = error.context("prod is adopted, but a view could not be created again");
            observer.notify(&Event::Warning(error.with_hint("the next plan or run does that")));
        }
        Ok(())
    }

    fn renew_views(&self, adoption: &Adoption, recorder: &Recorder<'_>) -> Result<()> {
        let is_stale = |table: &Table| table.built.view.as_ref().is_some_and(|view| view.signature.is_none());
        let is_runnable = |model: &AdoptedModel| !matches!(model.standing, Standing::Unreadable(_));
        if !(adoption.update.tables.iter().any(is_stale) && adoption.models.iter().all(is_runnable)) {
            return Ok(());
        }
        let intend = |state: &State| {
            let prod = state.environment(PROD)?;
            let mut definitions = adoption.definitions.clone();
            self.engine.store.load_definitions([prod], &mut definitions)?;
            let limits = Limits { now: self.engine.now, fill: Backfill::Skip, ..Limits::default() };
            Ok(Intent::keeping(prod.clone(), definitions, limits))
        };
        execute::execute(&self.engine, recorder, PROD, Claim::environment(PROD), &self.seeds(None), &intend).map(drop)
    }

    fn record(&self, adoption: &Adoption, observer: &dyn Observer) -> Result<()> {
        let engine = &self.engine;
        let Adoption { deployment, definitions, update, .. } = adoption;
        let mut claim = Claim::environment(PROD);
        claim.written.extend(update.tables.iter().map(|table| table.id));
        engine.allow_writes();
        engine.store.upgrade()?;
        let lease = engine.locks("adopt").acquire(&claim, observer)?;
        let state = engine.store.reload(&[PROD])?;
        check_vacant(&state)?;
        let is_taken = claim.written.iter().any(|id| state.tables.contains_key(id));
        if is_taken || Deployment::read(engine, Some(&deployment.schema))? != *deployment {
            let whose = if is_taken { "sqlweir" } else { "SQLMesh" };
            return Err(Error::new(ErrorKind::Outdated, format!("{whose}'s state has changed since it was read"))
                .with_hint(format!("nothing was adopted; stop what is running {whose}, and adopt again")));
        }
        let definitions = definitions.iter().map(|(digest, model)| (*digest, model.as_ref()));
        let operations = [engine.store.definition_operations(definitions)?, engine.store.operations(update)?].concat();
        lease.verify()?;
        engine.store.commit(&operations)
    }
}

fn check_vacant(state: &State) -> Result<()> {
    if state.prod().is_none() && state.pending.iter().all(|switch| switch.environment != PROD) {
        return Ok(());
    }
    Err(Error::refused("sqlweir already has a prod here, so there is nothing to adopt into")
        .with_hint("`sqlweir plan` changes it; docs/guides/adopting.md says how to go back to SQLMesh and adopt again"))
}
