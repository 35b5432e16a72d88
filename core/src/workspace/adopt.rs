//! `adopt`.

use super::Workspace;
use crate::adopt::{self, Deployment};
use crate::snapshot::PROD;
use crate::state::{Claim, State};
use crate::{AdoptOptions, Adoption, Error, ErrorKind, Observer, Result};

impl Workspace {
    /// Reads what SQLMesh has deployed to prod, and compares it with the project's files. It writes nothing.
    pub fn adoption(&self, options: &AdoptOptions) -> Result<Adoption> {
        let (project, state) = self.project_and_state(&[PROD])?;
        check_vacant(&state)?;
        let deployment = Deployment::read(&self.engine, options.state_schema.as_deref())?;
        adopt::survey(&self.engine, &project.models, &state, deployment)
    }

    /// Records SQLMesh's prod as sqlweir's, all or nothing, unless either state has changed since it was read.
    pub fn adopt(&self, adoption: &Adoption, observer: &dyn Observer) -> Result<()> {
        let (engine, Adoption { deployment, definitions, update, .. }) = (&self.engine, adoption);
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
        .with_hint("`sqlweir plan` changes it; docs/sqlmesh.md says how to go back to SQLMesh and adopt again"))
}
