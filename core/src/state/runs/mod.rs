//! The history of runs: what each command that wrote has done, in plain columns that a dashboard can query.
//!
//! Nothing that decides data is read from here, so losing a record loses no data.

mod read;
mod write;

pub(crate) use read::Timing;
pub(crate) use write::RunWriter;

use serde::{Deserialize, Serialize};

use super::Collection;
use crate::adapter::{Column, Dialect};
use crate::base::digest::{Digest, Hasher};
use crate::snapshot::Node;
use crate::{Action, Error, ErrorKind, ObjectName, TimeRange, Timestamp};

/// One command that had something to write.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// What tells it from the others.
    pub id: String,
    /// Such as `plan` or `run`.
    pub command: String,
    /// The environment, unless it worked on several.
    pub environment: Option<String>,
    /// Who ran it.
    pub user: String,
    /// When it began, by the real clock.
    pub started_at: Timestamp,
    /// When it ended, unless it is running or was killed.
    pub ended_at: Option<Timestamp>,
    /// The time that it computed as of.
    pub execution_time: Timestamp,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it failed.
    pub error: Option<String>,
    /// Its batches, in the order in which they began.
    pub batches: Vec<RunBatch>,
}

/// One batch of a [`Run`], committed or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunBatch {
    /// The model.
    pub model: ObjectName,
    /// What it did, or was to do.
    pub action: Action,
    /// Its range, if the model is incremental.
    pub range: Option<TimeRange>,
    /// When it began, by the real clock.
    pub started_at: Timestamp,
    /// How long it took.
    pub seconds: f64,
    /// The rows that it inserted or updated, where the warehouse says.
    pub rows: Option<u64>,
    /// The bytes that the warehouse billed for, where it says.
    pub bytes: Option<u64>,
    /// The warehouse's id of the statement that failed or took longest, where it has ids.
    pub query_id: Option<String>,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it failed.
    pub error: Option<String>,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// If it was skipped, how long it usually takes.
    pub saved_seconds: Option<f64>,
    /// The SQL name of the table that keeps the rows which failed an audit.
    pub stored_in: Option<String>,
    /// The audits that it ran, those that do not block included.
    pub audits: Vec<BatchAudit>,
    pub(crate) run: String,
    /// How many of the model's intervals the range has.
    pub(crate) intervals: Option<u64>,
    /// See [`snapshot_key`].
    pub(crate) snapshot: String,
}

/// What one audit found in a [`RunBatch`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BatchAudit {
    /// Its name.
    pub audit: String,
    /// Whether its failure stops the model.
    pub blocking: bool,
    /// How many rows failed it.
    pub rows: u64,
    /// The SQL name of the table that keeps those rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stored_in: Option<String>,
    /// Its place among its model's audits.
    pub(crate) position: usize,
}

/// How a run or a batch ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It has not ended.
    Running,
    /// It did all that it set out to.
    Succeeded,
    /// It was stopped or killed.
    Interrupted,
    /// It ended with an error.
    #[serde(other)]
    Failed,
}

impl Outcome {
    pub(crate) fn of(error: Option<&Error>) -> Self {
        match error.map(Error::kind) {
            None => Self::Succeeded,
            Some(ErrorKind::Cancelled) => Self::Interrupted,
            Some(_) => Self::Failed,
        }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&word(self))
    }
}

/// Tells the batches of one definition on one table from those that another environment computed for the same model.
pub(crate) fn snapshot_key(node: &Node, environment: &str) -> Digest {
    let hasher = Hasher::new("batches").digest(node.snapshot.id);
    match node.placement.table() {
        Some(table) => hasher.digest(table).finish(),
        None => hasher.text(environment).finish(),
    }
}

/// The stored name of an [`Action`] or an [`Outcome`].
fn word(value: &impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| Some(value.as_str()?.to_owned())).unwrap_or_default()
}

/// The session lock that a run holds for as long as it lives.
fn lock_name(run: &str) -> String {
    format!("sqlweir-run-{run}")
}

#[derive(Clone, Copy)]
enum Type {
    Text,
    Integer,
    Double,
    /// In UTC.
    Timestamp,
}

/// The values of `lives_by`, which says how to tell whether a run is alive.
const BY_LOCK: &str = "lock";
const BY_HEARTBEAT: &str = "heartbeat";

const RUN_COLUMNS: [(&str, Type); 11] = [
    ("run_id", Type::Text),
    ("command", Type::Text),
    ("environment", Type::Text),
    ("user_name", Type::Text),
    ("started_at", Type::Timestamp),
    ("ended_at", Type::Timestamp),
    ("seen_at", Type::Timestamp),
    ("execution_time", Type::Timestamp),
    ("outcome", Type::Text),
    ("error", Type::Text),
    ("lives_by", Type::Text),
];

const BATCH_COLUMNS: [(&str, Type); 18] = [
    ("run_id", Type::Text),
    ("model", Type::Text),
    ("action", Type::Text),
    ("range_start", Type::Timestamp),
    ("range_end", Type::Timestamp),
    ("interval_count", Type::Integer),
    ("started_at", Type::Timestamp),
    ("seconds", Type::Double),
    ("row_count", Type::Integer),
    ("bytes_processed", Type::Integer),
    ("query_id", Type::Text),
    ("outcome", Type::Text),
    ("error", Type::Text),
    ("stored_in", Type::Text),
    ("audits", Type::Text),
    ("snapshot_key", Type::Text),
    ("reason", Type::Text),
    ("saved_seconds", Type::Double),
];

pub(super) fn columns(collection: Collection, dialect: &Dialect) -> Vec<Column> {
    let types = &dialect.types;
    let column = |(name, kind): &(&str, Type)| {
        let data_type = match kind {
            Type::Text => &types.text,
            Type::Integer => &types.integer,
            Type::Double => &types.double,
            Type::Timestamp => &types.timestamp,
        };
        Column::new(dialect.fold_unquoted(name), data_type)
    };
    let columns: &[_] = if collection == Collection::Runs { &RUN_COLUMNS } else { &BATCH_COLUMNS };
    columns.iter().map(column).collect()
}
