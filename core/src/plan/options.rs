//! What can be asked of a plan.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::ObjectName;
use crate::model::{Category, Model};
use crate::snapshot::Snapshot;
use crate::snapshot::fingerprint::Fingerprint;
use crate::stages::Backfill;

/// The options of `sqlweir plan`. Dates are as a user writes them, and lists of models are selectors.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The environment to change, or else the project's default one.
    pub environment: Option<String>,
    /// The environment that a new one starts from, or else prod.
    pub create_from: Option<String>,
    /// The first day or moment to compute or restate.
    pub start: Option<String>,
    /// The last day or moment to compute or restate.
    pub end: Option<String>,
    /// Compute these models and their descendants again. Changes in the project's files are left out.
    pub restate: Vec<String>,
    /// Take only these models' changes.
    pub select: Vec<String>,
    /// Compute only these models and their ancestors.
    pub backfill_only: Vec<String>,
    /// What to do about missing intervals.
    pub backfill: Backfill,
    /// Rebuild every descendant of an edited model, whichever of its columns they read.
    pub rebuild_descendants: bool,
    /// Treat every change as forward-only.
    pub forward_only: bool,
    /// Compute forward-only changes again from this date.
    pub effective_from: Option<String>,
    /// Preview forward-only changes even if the configuration says not to.
    pub enable_preview: bool,
    /// Models whose forward-only changes may drop columns, and whose new tables may lack history that prod has.
    pub allow_destructive: Vec<String>,
    /// Models whose forward-only changes may add columns.
    pub allow_additive: Vec<String>,
    /// Replace tables and views that sqlweir did not make and that have a model's name.
    pub replace_existing: bool,
    /// Give a dev environment a view of every model.
    pub include_unmodified: bool,
    /// Refuse to publish a table that lacks intervals which the one it replaces has.
    pub no_gaps: bool,
    /// However late `start` is, compute at least this many intervals of each model.
    pub min_intervals: u32,
    /// Also compute what has become due since prod last ran.
    pub run: bool,
    /// With `run`, compute every interval that has ended, whatever the crons say.
    pub ignore_cron: bool,
    /// Leave each change to be categorized by the caller.
    pub manual_categories: bool,
    /// The categories that the caller has chosen.
    pub categories: BTreeMap<ObjectName, Category>,
    /// Do not check the models against the configuration's lint rules.
    pub skip_linter: bool,
    /// Fill in [`Plan::steps`](super::Plan::steps).
    pub explain: bool,
    /// Show each change as a diff of its SQL with the macros expanded.
    pub diff_rendered: bool,
    /// For an undo.
    pub(crate) restoration: Option<Arc<Restoration>>,
}

/// An earlier entry, which a plan takes in place of the project's files.
#[derive(Debug)]
pub(crate) struct Restoration {
    pub(crate) number: u64,
    pub(crate) models: Vec<(Arc<Model>, Fingerprint)>,
    /// They say which table each model had.
    pub(crate) snapshots: HashMap<ObjectName, Snapshot>,
    pub(crate) projects: Vec<crate::snapshot::ProjectRecord>,
}
