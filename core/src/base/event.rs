//! Progress, as core reports it.

use std::time::Duration;

use crate::{Error, ObjectName, RangeSet, TimeRange};

/// Receives events, from any thread. A closure is one.
pub trait Observer: Sync {
    /// Called as each thing happens.
    fn notify(&self, event: &Event);
}

impl<F: Fn(&Event) + Sync> Observer for F {
    fn notify(&self, event: &Event) {
        self(event);
    }
}

/// Something that happened during a command.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's description covers its fields")]
pub enum Event {
    /// The command has found something to do, and has this id in the history of runs. It comes once, before any work.
    #[non_exhaustive]
    RunStarted { id: String, command: String, environment: Option<String> },
    /// Work begins, with this many batches in all.
    #[non_exhaustive]
    Started { batches: u64, estimate: Option<Estimate> },
    /// Work on a model begins. It ends with `ModelFinished` or `Failed`, unless the command is interrupted. A model
    /// begins again if it has work on both sides of the switch, or audits that wait for its descendants.
    #[non_exhaustive]
    ModelStarted { model: ObjectName },
    /// A batch was committed. Only incremental models have a range. `rows` are those that it inserted or updated.
    #[non_exhaustive]
    Batch {
        model: ObjectName,
        action: Action,
        range: Option<TimeRange>,
        elapsed: Duration,
        bytes: Option<u64>,
        rows: Option<u64>,
        query_id: Option<String>,
    },
    /// An audit ran, and found this many failing rows.
    #[non_exhaustive]
    Audited { model: ObjectName, audit: String, blocking: bool, rows: u64 },
    /// Work on a model has succeeded.
    #[non_exhaustive]
    ModelFinished { model: ObjectName },
    /// A model failed. The command's own error repeats the reason.
    #[non_exhaustive]
    Failed { model: ObjectName, error: Error },
    /// A model was left out because one that it reads failed.
    #[non_exhaustive]
    Skipped { model: ObjectName },
    /// These ranges of a model were recorded without their batches, which would have changed nothing. `saved` is how
    /// long those usually take, if that is known.
    #[non_exhaustive]
    Unchanged { model: ObjectName, ranges: RangeSet, batches: u64, reason: String, saved: Option<Duration> },
    /// A changed model has come out with the same data as prod's, so its descendants keep their tables.
    #[non_exhaustive]
    Identical { model: ObjectName },
    /// Some of a model's intervals were left for later.
    Waiting(Wait),
    /// A model that keeps its table is computed again for these ranges, where an ancestor's rows have changed.
    #[non_exhaustive]
    Stale { model: ObjectName, ranges: RangeSet },
    /// Another command holds something that this one needs.
    #[non_exhaustive]
    LockWait { holder: String },
    /// An environment's record and views were switched. A restatement changes no table or view there, and has its
    /// batches still to come.
    #[non_exhaustive]
    Switched { environment: String, changed_objects: bool, batches_left: u64 },
    /// An expired environment was removed.
    #[non_exhaustive]
    EnvironmentRemoved { environment: String },
    /// A table or view that nothing used was dropped.
    #[non_exhaustive]
    Dropped { name: ObjectName },
    /// Something is amiss, and the command goes on.
    Warning(Error),
}

/// How long some work should take, going by the recorded times of the same models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// From the first batch to the last, with as many at once as the connection allows.
    pub duration: Duration,
    /// How many models have batches to compute and no recorded time. The duration leaves them out.
    pub unknown: u64,
}

/// What a batch did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// It computed intervals of an incremental model.
    Insert,
    /// It replaced all of a table's rows.
    Refresh,
    /// It loaded a seed.
    Load,
    /// It created or replaced a view.
    CreateView,
    /// It left a view as it was.
    KeepView,
    /// It created a table without rows.
    CreateEmpty,
    /// It recorded intervals without computing them.
    Record,
    /// It ran audits over rows that were already there.
    Audit,
    /// It was left out, as it would have changed nothing.
    Skip,
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Insert => "insert",
            Self::Refresh => "full refresh",
            Self::Load => "load seed",
            Self::CreateView => "create view",
            Self::KeepView => "keep view",
            Self::CreateEmpty => "create empty",
            Self::Record => "record only",
            Self::Audit => "audit",
            Self::Skip => "skip",
        })
    }
}

/// Intervals of a model that are due, and that a parent does not have yet or a signal holds back.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Wait {
    /// The model that waits.
    pub model: ObjectName,
    /// The intervals that it leaves for later.
    pub ranges: RangeSet,
    /// The model that lacks them.
    pub parent: ObjectName,
    /// Whether only prod can compute them, because the parent is read from prod's table.
    pub on_prod: bool,
    /// The signal that holds them back, if it is no parent. `parent` is then the model itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
}

impl std::fmt::Display for Wait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { model, ranges, parent, on_prod, signal } = self;
        match signal {
            Some(signal) => write!(f, "{model} waits for the signal `{signal}` ({ranges})"),
            None if *on_prod => write!(f, "{model} waits for prod to compute {parent} ({ranges})"),
            None => write!(f, "{model} waits for {parent} ({ranges})"),
        }
    }
}
