//! What the page of `dag` says of each model, beyond the graph.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use super::Commands;
use crate::snapshot::fingerprint;
use crate::{ChangeKind, Error, ObjectName, Plan, Result, RunBatch};

/// The audits and unit tests that the project's files give its models.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checks {
    /// Each model's audits, in its own order.
    pub audits: HashMap<ObjectName, Vec<AppliedAudit>>,
    /// Each model's tests, by file and line.
    pub tests: HashMap<ObjectName, Vec<ListedTest>>,
    /// Why there are no `tests`, if their files cannot be read.
    pub warning: Option<Error>,
}

/// An audit as one model applies it.
#[derive(Debug)]
#[non_exhaustive]
pub struct AppliedAudit {
    /// Its name.
    pub name: String,
    /// Whether a failure holds back a write.
    pub blocking: bool,
    /// Its arguments, as SQL with macros unexpanded.
    pub arguments: BTreeMap<String, String>,
}

/// A unit test that has not been run.
#[derive(Debug)]
#[non_exhaustive]
pub struct ListedTest {
    /// Its name.
    pub name: String,
    /// Its file, relative to the project.
    pub path: String,
    /// Its `description`.
    pub description: Option<String>,
}

/// What one run did for one model.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModelRun {
    /// The run's id.
    pub id: String,
    /// At least one, in the order in which they began.
    pub batches: Vec<RunBatch>,
}

impl Commands {
    pub(crate) fn checks(&self) -> Result<Checks> {
        let mut checks = Checks::default();
        for model in &self.project()?.models {
            let audits = model.audits.iter().map(|audit| AppliedAudit {
                name: audit.name.clone(),
                blocking: audit.blocking,
                arguments: audit.arguments.clone(),
            });
            checks.audits.insert(model.name.clone(), audits.collect());
        }
        match self.listed_tests() {
            Ok(tests) => checks.tests = tests,
            Err(error) => checks.warning = Some(error),
        }
        Ok(checks)
    }

    pub(crate) fn recent_runs(&self, environment: &str, limit: u32) -> Result<HashMap<ObjectName, Vec<ModelRun>>> {
        let mut by_model: HashMap<_, Vec<ModelRun>> = HashMap::new();
        for batch in self.engine.store.load_recent_batches(environment, limit)? {
            let runs = by_model.entry(batch.model.clone()).or_default();
            match runs.iter_mut().find(|run| run.id == batch.run) {
                Some(run) => run.batches.push(batch),
                None => runs.insert(0, ModelRun { id: batch.run.clone(), batches: vec![batch] }),
            }
        }
        Ok(by_model)
    }

    pub(crate) fn differing_from(&self, plan: &Plan) -> Result<Vec<ObjectName>> {
        let models = &self.project()?.models;
        let dialect = self.engine.names().dialect;
        let snapshots = &plan.intent.environment.snapshots;
        let planned: HashSet<_> = snapshots.iter().map(|snapshot| snapshot.definition).collect();
        let edited = models.par_iter().filter(|model| !planned.contains(&fingerprint::of(model, dialect).definition));
        let mut differing: Vec<_> = edited.map(|model| model.name.clone()).collect();

        let present: HashSet<_> = models.iter().map(|model| &model.name).collect();
        let kept = plan.changes.iter().filter(|change| change.kind != ChangeKind::Removed);
        differing.extend(kept.map(|change| &change.model).filter(|name| !present.contains(name)).cloned());
        Ok(differing)
    }
}
