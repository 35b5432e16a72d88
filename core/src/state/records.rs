//! The stored records. They are JSON, so a field is never renamed or removed, and a new one has a default.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Home, Reuse, Routed};
use crate::adapter::{Column, ObjectKind};
use crate::base::digest::{Digest, Hasher};
use crate::base::time::Unit;
use crate::model::{Category, Kind, Model, is_default};
use crate::snapshot::{Environment, Revisions, StoredTables};
use crate::{ObjectName, RangeSet, TimeRange, Timestamp};

/// How many earlier bases and revisions a table remembers. Forgetting one costs a rebuild, never wrong data.
const REMEMBERED: usize = 32;

/// What must be known of every environment without reading its snapshots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) name: String,
    /// Its latest history entry.
    pub(crate) sequence: u64,
    pub(crate) expires_at: Option<Timestamp>,
    /// It has been cleaned up. The header stays so that its history goes on if the name is used again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) removed: bool,
    /// Its latest entry is an undo that has not run to its end, so the next undo only finishes that one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unfinished_undo: bool,
}

impl Header {
    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|time| time <= now)
    }
}

/// A name under which an environment shows a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Publication {
    pub(crate) name: ObjectName,
    /// What the view selects from. Where the table itself has the name, the two are equal.
    pub(crate) target: ObjectName,
    /// The target's [`Table::shape`] when the view was made.
    pub(crate) shape: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) properties: Vec<(String, String)>,
    /// The definition whose comments, grants and statements were applied.
    pub(crate) definition: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) grants: BTreeSet<(String, String)>,
    /// The comments that its columns have from those which they pass through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: Vec<(String, String)>,
    /// The gateway that made it, unless that is the selected one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) gateway: Option<String>,
}

impl Publication {
    pub(crate) fn gateway(&self) -> Option<&str> {
        self.gateway.as_deref()
    }

    pub(crate) fn home(&self) -> Home {
        Home::new(self.gateway(), self.name.schema())
    }

    pub(crate) fn is_view(&self) -> bool {
        self.name != self.target
    }

    /// The same, such that the environment's next command publishes it again.
    pub(crate) fn in_doubt(self) -> Self {
        Self { shape: Hasher::new("in doubt").finish(), ..self }
    }
}

/// When each standalone audit, and the audits of each external model, last passed in an environment.
pub(crate) type Audited = BTreeMap<ObjectName, Timestamp>;

/// Tables by [`Table::id`].
pub(crate) type Tables = BTreeMap<Digest, Table>;

impl StoredTables for Tables {
    fn revisions(&self, table: Digest) -> Option<Revisions<'_>> {
        self.get(&table).map(|table| Revisions { current: table.revision, past: &table.past_revisions })
    }
}

/// A physical table or view, and its ledger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Table {
    /// The version, or for a preview a hash that includes its environment.
    pub(crate) id: Digest,
    /// Counts the writes of this record. Each batch checks it, so that no batch is applied over one it has not seen.
    pub(crate) sequence: u64,
    pub(crate) model: ObjectName,
    pub(crate) name: ObjectName,
    /// The gateway that writes it, unless that is the selected one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) gateway: Option<String>,
    /// Without that, the name of the gateway that was selected when it was created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) created_through: Option<String>,
    pub(crate) kind: ObjectKind,
    pub(crate) history: History,
    pub(crate) unit: Unit,
    /// The earliest `start` that it has been planned with. Its readers have seen nothing before that.
    #[serde(default)]
    pub(crate) start: Option<Timestamp>,
    /// The tables that its model reads, through embedded models too. Restatements cascade along these.
    pub(crate) sources: Vec<ObjectName>,
    /// The parents' tables that its rows may have come from. A restatement in dev cascades along these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fed_by: BTreeSet<Digest>,
    pub(crate) revision: Digest,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) past_revisions: Vec<Digest>,
    /// Bases, other than its revision, whose data it is known to hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) holds: Vec<Digest>,
    /// The data hashes of definitions that were only spelt otherwise, each with the hash that it was taken for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) spellings: Vec<(Digest, Digest)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) preview: Option<Preview>,
    #[serde(rename = "judgement", default, skip_serializing_if = "is_default")]
    pub(crate) chosen_category: Option<ChosenCategory>,
    /// Its model had `disable_restatement` when it was last planned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protected: bool,
    /// When an environment was last seen to use it. The snapshot TTL counts from here.
    pub(crate) used_at: Timestamp,
    /// When it was created or last restated by its `auto_restatement_cron`.
    pub(crate) restated_at: Timestamp,
    pub(crate) built: Built,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) announced: Option<Box<Announced>>,
}

/// A change of rows that was about to be sent to a warehouse without transactions, and whose end nobody has recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Announced {
    /// What the warehouse knows it by.
    pub(crate) ticket: String,
    /// The table's record if it has taken effect.
    pub(crate) outcome: Table,
}

/// The time whose rows have not reached a table, by the length of the intervals in which they arrive upstream.
pub(crate) type Unseen = BTreeMap<Unit, RangeSet>;

/// What is in the warehouse. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Built {
    pub(crate) status: Status,
    /// Empty until they are known.
    pub(crate) columns: Vec<Column>,
    /// Columns that the table kept and the query no longer returns.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unfilled: Vec<String>,
    /// The warehouse rejects its query as it is written, and accepts it as the translator prints it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reprinted: bool,
    /// The whole intervals that it holds.
    pub(crate) ledger: RangeSet,
    /// Ranges whose rows readers have, and which are owed a new computation. None of them is in the ledger.
    #[serde(rename = "stale_ranges", skip_serializing_if = "is_default")]
    pub(crate) stale: RangeSet,
    /// The part of `stale` that nobody asked to have computed again. It keeps its rows if they would not come back.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) guarded: RangeSet,
    /// The part of the ledger that was recorded without being computed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) assumed: RangeSet,
    /// For a FULL table, what its time-range ancestors lacked when it was computed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) unseen: Unseen,
    /// The nearest tables above it, through views, from which its rows were computed or with which they were compared.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) inputs: BTreeSet<Digest>,
    /// How far an interval that has not ended was computed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) partial_until: Option<Timestamp>,
    /// The next batch replaces all of its rows.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) start_over: bool,
    /// Any of its rows may have come from a history that had holes or has been restated since, so all of it is owed a
    /// new computation. Ranges cannot say so where no interval has ended yet.
    #[serde(rename = "stale", skip_serializing_if = "is_default")]
    pub(crate) provisional: bool,
    /// The audits that all of its rows have passed.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) audited: BTreeSet<Digest>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) view: Option<ViewRecord>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) grants: BTreeSet<(String, String)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reuse: Reuse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    /// Its name is taken. Whatever stands under it is a leftover.
    #[default]
    Planned,
    /// It exists, and nothing has been computed into it.
    Created,
    Filled,
}

/// How a table's rows relate to its intervals, and so how much of it a restatement reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum History {
    /// It is loaded once, from a file.
    Fixed,
    /// Each batch replaces all of it.
    Whole,
    /// Each interval has its own rows.
    Intervals,
    /// Each interval has its own rows, which depend on the earlier ones.
    Running,
    /// All intervals are folded into the same rows.
    Accumulated,
}

impl History {
    pub(crate) fn of(model: &Model) -> Self {
        match model.kind {
            Kind::Seed(_) => Self::Fixed,
            Kind::TimeRange(_) if model.reads_itself => Self::Running,
            Kind::TimeRange(_) => Self::Intervals,
            _ if model.kind.accumulates() => Self::Accumulated,
            _ => Self::Whole,
        }
    }
}

/// What a physical view was created from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ViewRecord {
    pub(crate) query: String,
    /// The physical objects in the query. They are kept for as long as the view is.
    pub(crate) reads: Vec<ObjectName>,
    /// A hash of its definition and of its parents' tables. A view that stands in for a parent's future has none.
    pub(crate) signature: Option<Digest>,
    /// The times with which its macros were expanded.
    pub(crate) range: TimeRange,
    pub(crate) execution_time: Timestamp,
    #[serde(default)]
    pub(crate) storage: crate::adapter::Storage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preview {
    pub(crate) environment: String,
    pub(crate) version: Digest,
    /// Where its history starts, if later than its model's.
    pub(crate) from: Option<Timestamp>,
    pub(crate) forward_only: Option<ForwardOnly>,
}

/// A forward-only change that was previewed, so that promoting it needs no flags.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ForwardOnly {
    /// The changed model's own data hash.
    pub(crate) data: Digest,
    /// The revision that prod had.
    pub(crate) over: Digest,
    pub(crate) effective_from: Option<Timestamp>,
}

/// A category that the user chose, so that promoting the change does not ask again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChosenCategory {
    /// The data hashes before and after the change.
    pub(crate) from: Digest,
    pub(crate) to: Digest,
    pub(crate) category: Category,
}

impl Table {
    pub(crate) fn gateway(&self) -> Option<&str> {
        self.gateway.as_deref()
    }

    pub(crate) fn home(&self) -> Home {
        Home::new(self.gateway(), self.name.schema())
    }

    pub(crate) fn exists(&self) -> bool {
        self.built.status != Status::Planned
    }

    /// Changes whenever a `SELECT *` over it has to be created again.
    pub(crate) fn shape(&self) -> Digest {
        let hasher = Hasher::new("shape").digest(self.revision);
        hasher
            .each("", &self.built.columns, |hasher, column| hasher.text(&column.name).text(&column.data_type))
            .finish()
    }

    pub(crate) fn has_basis(&self, basis: Digest) -> bool {
        self.revision == basis || self.holds.contains(&basis)
    }

    pub(crate) fn add_basis(&mut self, basis: Digest) {
        if !self.has_basis(basis) {
            remember(&mut self.holds, basis);
        }
    }

    /// Moves it on to another definition, after which it holds the data of no earlier one.
    pub(crate) fn revise(&mut self, revision: Digest) {
        remember(&mut self.past_revisions, std::mem::replace(&mut self.revision, revision));
        self.holds.clear();
        self.built.reuse.marks.clear();
        self.built.reuse.distrust(&TimeRange::ALL.into());
    }

    /// Where its own history starts, if later than its model's.
    pub(crate) fn window_start(&self) -> Option<Timestamp> {
        self.preview.as_ref().and_then(|preview| preview.from)
    }

    pub(crate) fn add_spelling(&mut self, spelling: (Digest, Digest)) {
        if !self.spellings.contains(&spelling) {
            remember(&mut self.spellings, spelling);
        }
    }
}

fn remember<T>(list: &mut Vec<T>, item: T) {
    list.push(item);
    list.drain(..list.len().saturating_sub(REMEMBERED));
}

/// Changes to the state that are stored together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Update {
    pub(crate) tables: Vec<Table>,
    pub(crate) dropped_tables: Vec<Digest>,
    pub(crate) header: Option<Header>,
    /// A new entry for the history.
    pub(crate) environment: Option<Environment>,
    pub(crate) publications: Option<(String, Vec<Publication>)>,
    pub(crate) audited: Option<(String, Audited)>,
    pub(crate) schemas: Vec<Home>,
    pub(crate) dropped_schemas: Vec<Home>,
    /// The environment whose recorded switch this completes.
    pub(crate) settled: Option<String>,
}

/// A switch that one transaction cannot cover, recorded before it starts so that the next command can finish it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PendingSwitch {
    pub(crate) environment: String,
    /// Tells this switch from every other in the warehouse's commit table.
    pub(crate) token: String,
    pub(crate) operations: Routed,
    pub(crate) finishing: Routed,
    /// How many operations are known to be done.
    pub(crate) done: usize,
    pub(crate) update: Update,
}
