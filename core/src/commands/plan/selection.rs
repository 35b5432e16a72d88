//! Which definitions a plan takes, and which models it restates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use crate::commands::projects::Absent;
use crate::commands::{Commands, models_of};
use crate::model::Model;
use crate::snapshot::fingerprint::{self, Fingerprint};
use crate::snapshot::{Definitions, Environment, PROD, ProjectRecord};
use crate::state::State;
use crate::{Error, ObjectName, PlanOptions, Result, project};

type Models = Vec<(Arc<Model>, Fingerprint)>;

/// What an environment is to have.
pub(super) struct Chosen {
    pub(super) models: Models,
    /// Those of the models, and of the environments that were read.
    pub(super) definitions: Definitions,
    pub(super) projects: Vec<ProjectRecord>,
    pub(super) warnings: Vec<Error>,
}

impl Commands {
    pub(super) fn chosen(
        &self,
        state: &State,
        base: Option<&Environment>,
        environment: &str,
        options: &PlanOptions,
    ) -> Result<Chosen> {
        let engine = &self.engine;
        let names = engine.names();
        let hashed =
            |model: &Arc<Model>| (model.clone(), fingerprint::of(model, model.names(names).dialect.warehouse()));
        let mut local: Models = match &options.restoration {
            Some(entry) => entry.models.clone(),
            None => self.files()?.models.par_iter().map(hashed).collect(),
        };
        let mut definitions: Definitions =
            local.iter().map(|(model, fingerprint)| (fingerprint.definition, model.clone())).collect();
        engine.store.load_definitions(state.environments.values(), &mut definitions)?;
        if let Some(entry) = &options.restoration {
            return Ok(Chosen { models: local, definitions, projects: entry.projects.clone(), warnings: Vec::new() });
        }

        let absent = Absent::find(engine, self.files()?, [base, state.prod()], &definitions)?;
        let joined = absent.join(engine, self.files()?)?;
        if let Some(joined) = &joined {
            let stored = |model: &Arc<Model>| Some((model.clone(), absent.fingerprint(&model.name)?));
            local = joined.models.par_iter().map(|model| stored(model).unwrap_or_else(|| hashed(model))).collect();
        }
        self.joined.get_or_init(|| Ok(joined));
        let (models, warning) = self.choose(local, base, &definitions, options)?;
        let prod = state.prod().map_or(&[][..], |prod| &prod.snapshots);
        let dev = (environment != PROD).then_some((models.as_slice(), prod, &definitions));
        let (projects, warnings) = match base.filter(|_| !options.restate.is_empty()) {
            Some(base) => (base.projects.clone(), Vec::from_iter(warning)),
            None => (absent.records(engine, dev)?, absent.warnings),
        };
        definitions.extend(models.iter().map(|(model, fingerprint)| (fingerprint.definition, model.clone())));
        Ok(Chosen { models, definitions, projects, warnings })
    }

    /// The models to plan: the project's, or with `--select-model` or a restatement some or all of the environment's.
    fn choose(
        &self,
        local: Models,
        base: Option<&Environment>,
        definitions: &Definitions,
        options: &PlanOptions,
    ) -> Result<(Models, Option<Error>)> {
        if options.restate.is_empty() && options.select.is_empty() {
            return Ok((local, None));
        }
        let snapshots = base.iter().flat_map(|base| &base.snapshots);
        let fingerprints =
            snapshots.map(|snapshot| Fingerprint { data: snapshot.data, definition: snapshot.definition });
        let stored: Models = base
            .map(|base| models_of(base, definitions))
            .transpose()?
            .into_iter()
            .flatten()
            .zip(fingerprints)
            .collect();
        if !options.restate.is_empty() {
            if stored.is_empty() {
                return Err(
                    Error::usage("there is nothing to restate yet").with_hint("plan without `--restate-model` first")
                );
            }
            let differs = !local.iter().map(|(_, hashes)| hashes).eq(stored.iter().map(|(_, hashes)| hashes));
            let warning = Error::usage("a restatement leaves out the changes in the project's files")
                .with_hint("plan them separately");
            return Ok((stored, differs.then_some(warning)));
        }
        let by_name =
            |models: Models| -> BTreeMap<_, _> { models.into_iter().map(|pair| (pair.0.name.clone(), pair)).collect() };
        let mut local = by_name(local);
        let mut chosen = by_name(stored);
        let removed = chosen.iter().filter(|(name, _)| !local.contains_key(name));
        let known: Vec<_> = local.iter().chain(removed).map(|(_, (model, _))| model.clone()).collect();
        for name in self.select(&options.select, &known)? {
            match local.remove(&name) {
                Some(pair) => chosen.insert(name, pair),
                None => chosen.remove(&name),
            };
        }
        // A selected model cannot do without a parent that the environment has never had.
        let mut needed: Vec<_> = chosen.values().flat_map(|(model, _)| model.reads.clone()).collect();
        while let Some(name) = needed.pop() {
            if let Some(pair) = local.remove(&name).filter(|_| !chosen.contains_key(&name)) {
                needed.extend(pair.0.reads.clone());
                chosen.insert(name, pair);
            }
        }
        let ordered = project::in_order(chosen.values().map(|(model, _)| model.as_ref().clone()))?;
        Ok((ordered.iter().filter_map(|model| chosen.remove(&model.name)).collect(), None))
    }

    /// What `--restate-model` names: models by selector, and by name any other table that a model reads.
    pub(super) fn restated(&self, expressions: &[String], models: &[Arc<Model>]) -> Result<BTreeSet<ObjectName>> {
        let source = |text: &String| {
            let name = self.engine.names().parse(text).filter(|name| models.iter().all(|model| model.name != *name))?;
            models.iter().any(|model| model.reads.contains(&name)).then_some(name)
        };
        let selectors: Vec<_> = expressions.iter().filter(|text| source(text).is_none()).cloned().collect();
        Ok(self.select(&selectors, models)?.into_iter().chain(expressions.iter().filter_map(source)).collect())
    }
}
