//! Tells the observer and the history of runs what a job has done.

use std::time::Instant;

use super::phase::Job;
use super::{Execution, Recorder};
use crate::base::sync::lock;
use crate::model::Kind;
use crate::snapshot::Node;
use crate::stages::Task;
use crate::state::runs::{BatchAudit, Outcome, RunBatch, snapshot_key};
use crate::{Action, Error, Event, TimeRange, Timestamp};

/// What one batch has used and written.
pub(super) struct Tally {
    pub(super) ended: Instant,
    rows: Option<u64>,
    bytes: Option<u64>,
    query_id: Option<String>,
    audits: Vec<BatchAudit>,
}

/// What each of a model's batches does.
pub(super) fn action(node: &Node) -> Action {
    match node.model.kind {
        Kind::Seed(_) => Action::Load,
        Kind::Full => Action::Refresh,
        Kind::View(_) => Action::CreateView,
        _ => Action::Insert,
    }
}

/// Only an incremental model's batches have a range worth naming.
pub(super) fn named_range(node: &Node, range: TimeRange) -> Option<TimeRange> {
    (action(node) == Action::Insert).then_some(range)
}

impl Job<'_> {
    /// Ends the tally of a batch, and starts the next one's.
    pub(super) fn tally(&mut self) -> Tally {
        let bytes = self.connection.take_bytes_processed();
        let query_id = self.connection.take_query_id();
        let audits = std::mem::take(&mut self.notes.audits);
        Tally { ended: Instant::now(), rows: self.notes.rows.take(), bytes, query_id, audits }
    }

    /// Adds to a tally what came after it, as the commit does.
    pub(super) fn extend_tally(&mut self, earlier: Tally) -> Tally {
        let later = self.tally();
        let bytes = earlier.bytes.into_iter().chain(later.bytes).reduce(u64::saturating_add);
        let rows = earlier.rows.or(later.rows);
        Tally { ended: later.ended, rows, bytes, query_id: earlier.query_id.or(later.query_id), ..earlier }
    }

    /// Reports a batch that is committed.
    pub(super) fn report(&mut self, action: Action, range: Option<TimeRange>, tally: Tally) {
        let Execution { observer, batches, .. } = self.execution;
        *lock(batches) += u64::from(!matches!(action, Action::KeepView | Action::Record));
        let elapsed = tally.ended.saturating_duration_since(self.notes.began);
        let record = self.record(action, range, &tally);
        self.notes.began = tally.ended;
        let Tally { rows, bytes, query_id, .. } = tally;
        observer.notify(&Event::Batch { model: record.model.clone(), action, range, elapsed, bytes, rows, query_id });
        self.recorder().add(record);
    }

    /// Reports work that was left out because it would have changed nothing.
    pub(super) fn report_unchanged(&mut self, task: &Task, reason: String) {
        let saved = self.usual_time(task);
        let tally = self.tally();
        let range = task.ranges.hull().and_then(|hull| named_range(self.node, hull));
        let record = self.record(Action::Skip, range, &tally);
        self.notes.began = tally.ended;
        let event = Event::Unchanged {
            model: record.model.clone(),
            ranges: task.ranges.clone(),
            batches: task.batch_count(self.node),
            reason: reason.clone(),
            saved,
        };
        self.execution.observer.notify(&event);
        self.recorder().add(RunBatch {
            reason: Some(reason),
            saved_seconds: saved.map(|time| time.as_secs_f64()),
            ..record
        });
    }

    /// Records the batch that failed, or the audits that ran after the batches.
    pub(super) fn report_end(&mut self, error: Option<&Error>) {
        if error.is_none() && !self.notes.is_rechecking {
            return;
        }
        let action = if self.notes.is_rechecking { Action::Audit } else { action(self.node) };
        let tally = Tally { rows: None, ..self.tally() };
        let record = self.record(action, error.and_then(|error| error.subject().range), &tally);
        let wording = error.map(|error| self.recorder().wording(error));
        self.recorder().add(RunBatch { outcome: Outcome::of(error), error: wording, ..record });
    }

    fn recorder(&self) -> &Recorder<'_> {
        self.execution.recorder
    }

    fn record(&self, action: Action, range: Option<TimeRange>, tally: &Tally) -> RunBatch {
        let began = self.notes.began;
        RunBatch {
            run: self.recorder().id().to_owned(),
            model: self.node.name().clone(),
            action,
            range,
            intervals: range.map(|range| self.node.model.schedule.unit.count(range)),
            started_at: Timestamp::clock().plus(-i64::try_from(began.elapsed().as_micros()).unwrap_or_default()),
            seconds: tally.ended.saturating_duration_since(began).as_secs_f64(),
            rows: tally.rows,
            bytes: tally.bytes,
            query_id: tally.query_id.clone(),
            outcome: Outcome::Succeeded,
            error: None,
            reason: None,
            saved_seconds: None,
            stored_in: tally.audits.iter().filter(|audit| audit.blocking).find_map(|audit| audit.stored_in.clone()),
            audits: tally.audits.clone(),
            snapshot: snapshot_key(self.node, &self.execution.stages.layout.environment).to_string(),
        }
    }
}
