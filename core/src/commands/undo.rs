//! `undo`: a plan back to an earlier entry of an environment's history. It never reads the models' files.

use std::sync::Arc;

use super::history::differences;
use super::{Commands, models_of};
use crate::engine::PendingWork;
use crate::model::Kind;
use crate::plan::{Restoration, origin};
use crate::project::config::VirtualMode;
use crate::project::seed;
use crate::snapshot::fingerprint::Fingerprint;
use crate::snapshot::{Environment, PROD, Snapshot};
use crate::state::State;
use crate::{Error, Plan, PlanOptions, Result};

/// The options of `sqlweir undo`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoOptions {
    /// The environment, or else the project's default one.
    pub environment: Option<String>,
    /// The entry of its history to return to. Without one, each undo goes one change further back.
    pub to: Option<u64>,
    /// Build again the tables that are gone, rather than refuse.
    pub rebuild: bool,
    /// Models whose earlier tables may lack history that prod has now.
    pub allow_destructive: Vec<String>,
    /// Outside prod, the first day or moment to compute.
    pub start: Option<String>,
    /// Outside prod, the last.
    pub end: Option<String>,
    /// Fill in [`Plan::steps`].
    pub explain: bool,
}

impl Commands {
    pub(crate) fn undo(&self, options: &UndoOptions) -> Result<Plan> {
        let name = self.environment_name(options.environment.as_deref())?;
        if name == PROD && (options.start.is_some() || options.end.is_some()) {
            return Err(Error::usage("an undo of prod takes no `--start` or `--end`")
                .with_hint("prod holds each model's whole history"));
        }
        let state = self.engine.store.load(&[PROD, &name])?;
        let current = state.environment(&name)?;
        let is_unfinished = state.headers.get(&name).is_some_and(|header| header.unfinished_undo);
        let interrupted = current.restored.filter(|_| is_unfinished && options.to.is_none());
        let target = match options.to.or(interrupted) {
            Some(number) => self.entry(current, number)?,
            None => self.previous(current)?,
        };
        self.check_reversible(&target, &state)?;
        let mut plan = self.plan(&PlanOptions {
            environment: Some(name.clone()),
            start: options.start.clone(),
            end: options.end.clone(),
            allow_destructive: options.allow_destructive.clone(),
            skip_linter: true,
            explain: options.explain,
            restoration: Some(Arc::new(self.restoration(&target)?)),
            ..PlanOptions::default()
        })?;
        if plan.sequences != (current.sequence, state.sequence(PROD)) {
            return Err(origin::outdated(&name));
        }
        // The categories were settled when the entry was first planned.
        plan.uncategorized.clear();
        if options.rebuild {
            // The user has been told that a table which is built again has what its sources hold today.
            plan.intent.same_rows.clear();
        }
        self.check_tables(&plan, &state, target.sequence, options)?;
        plan.warnings.extend(interrupted.map(|number| {
            Error::state(format!("an undo of `{name}` to entry {number} was interrupted, so this one only finishes it"))
                .with_hint("undo again afterwards to go further back, or name an entry with `--to`")
        }));
        Ok(plan)
    }

    fn entry(&self, current: &Environment, number: u64) -> Result<Environment> {
        let name = &current.name;
        let last = current.sequence;
        let found = if number <= last { self.engine.store.load_history(name, number..=number)?.pop() } else { None };
        found.ok_or_else(|| {
            Error::usage(format!("the history of `{name}` has no entry {number}; its latest is {last}"))
                .with_hint(format!("`sqlweir history {name}` lists the entries"))
        })
    }

    /// The latest entry with other models, before the one that earlier undos have led back to.
    fn previous(&self, current: &Environment) -> Result<Environment> {
        let name = &current.name;
        let mut entry = current.clone();
        while differences(Some(&entry), current).is_empty() {
            match entry.restored.filter(|number| *number < entry.sequence).unwrap_or(entry.sequence.saturating_sub(1)) {
                0 => {
                    return Err(Error::usage(format!(
                        "there is nothing to undo: `{name}` has the models that it began with"
                    ))
                    .with_hint(format!("`sqlweir history {name}` lists the entries that `--to` takes")));
                }
                number => entry = self.entry(current, number)?,
            }
        }
        if !current.restated.is_empty() {
            return Err(Error::refused(format!(
                "the last plan for `{name}` was a restatement, whose old rows are gone"
            ))
            .with_hint(format!("`--to {}` undoes the change of models before it", entry.sequence)));
        }
        Ok(entry)
    }

    fn check_reversible(&self, target: &Environment, state: &State) -> Result<()> {
        let number = target.sequence;
        if target.dev_only != (self.engine.config.mode == VirtualMode::DevOnly) {
            return Err(Error::refused(format!("entry {number} was planned in another `virtual_environment_mode`"))
                .with_hint("put the setting and the models' files back, and plan"));
        }
        // Other environments change no table in place.
        let is_changed = |snapshot: &&Snapshot| {
            let table = state.tables.get(&snapshot.version);
            target.is_prod() && table.is_some_and(|table| table.revision != snapshot.revision)
        };
        Error::check(target.snapshots.iter().filter(is_changed).map(|Snapshot { name, .. }| {
            Error::refused(format!(
                "{name} cannot return to entry {number}: a forward-only change has since altered its table in place"
            ))
            .with_hint("put the model's file back and plan; `--effective-from` computes its history again")
        }))
    }

    fn restoration(&self, target: &Environment) -> Result<Restoration> {
        let hashes = target.snapshots.iter().map(|one| Fingerprint { data: one.data, definition: one.definition });
        Ok(Restoration {
            number: target.sequence,
            models: models_of(target, &self.definitions(target)?)?.into_iter().zip(hashes).collect(),
            snapshots: target.snapshots.iter().map(|snapshot| (snapshot.name.clone(), snapshot.clone())).collect(),
            projects: target.projects.clone(),
        })
    }

    /// A table that is built again has what its sources hold today, which may not be what it had.
    fn check_tables(&self, plan: &Plan, state: &State, number: u64, options: &UndoOptions) -> Result<()> {
        let engine = &self.engine;
        let stages = PendingWork::from_warehouse(&self.engine, &plan.intent, state)?.stages;
        let gone = stages.layout.nodes.iter().filter(|node| {
            let is_missing = stages.table(node).is_some_and(|table| !table.exists());
            is_missing && node.placement.writable().is_some() && !node.is_transparent()
        });
        Error::check(gone.filter_map(|node| {
            let error = Error::refused(format!("the table that {} had in entry {number} is gone", node.name()));
            if let Kind::Seed(file) = &node.model.kind
                && engine
                    .seed_config(&node.model, file)
                    .and_then(|config| {
                        seed::read(&config.root, file, &node.model.columns, engine.names().dialect, &mut |_| Ok(()))
                    })
                    .is_err()
            {
                return Some(error.with_hint(format!(
                    "the state does not keep a seed's rows; put {} back as it was then, and pass `--rebuild`",
                    file.path
                )));
            }
            let hint =
                "unused tables are dropped after `snapshot_ttl`; `--rebuild` builds it again from today's sources";
            (!options.rebuild).then(|| error.with_hint(hint))
        }))
    }
}

/// The environment's record, if it is where this undo leads because an interrupted one has been switched meanwhile.
pub(super) fn already_switched<'s>(state: &'s State, plan: &Plan) -> Option<&'s Environment> {
    let wanted = &plan.intent.environment;
    let header = state.headers.get(&wanted.name)?;
    let current = state.environments.get(&wanted.name)?;
    let is_next = plan.intent.header.is_some() && current.sequence == wanted.sequence;
    let is_same = current.restored == wanted.restored && current.snapshots == wanted.snapshots;
    (plan.intent.is_undo && header.unfinished_undo && is_next && is_same).then_some(current)
}
