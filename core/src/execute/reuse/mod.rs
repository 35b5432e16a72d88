//! Leaves out work that would change nothing, going by what the data did.
//!
//! `changes` finds what a task has really changed, for the readers that `readers` lists. With that, `unchanged` skips a
//! model and `late` narrows its ranges. `identical` compares a rebuilt table with the one that it is to replace.

mod changes;
pub(super) mod identical;
mod late;
mod readers;
mod sources;
mod unchanged;

use std::time::Duration;

pub(super) use readers::Readers;

use super::phase::Job;
use crate::base::digest::Digest;
use crate::base::sync::read;
use crate::stages::Task;
use crate::stages::late::Following;
use crate::state::{Reuse, Table};
use crate::{RangeSet, Result};

/// What a job knew before its first batch, for each batch to put in the record.
#[derive(Default)]
pub(super) struct Outset {
    following: Following,
    /// See [`Reuse::computed_from`].
    computed_from: Option<Digest>,
}

impl Outset {
    pub(super) fn record(&self, table: &mut Table, ranges: &RangeSet) {
        let Reuse { edition, marks, computed_from, .. } = &mut table.built.reuse;
        // Whatever reads JSON keeps this many bits.
        *edition = fastrand::u64(1..1 << 53);
        marks.clear();
        *computed_from = self.computed_from;
        self.following.record(table, ranges);
    }
}

impl Job<'_> {
    /// Carries out the task on its table, less whatever turns out to be needless or harmful.
    pub(super) fn table_where_needed(&mut self, mut table: Table) -> Result<()> {
        if self.task.pretend || self.task.batch_count(self.node) == 0 {
            return self.table(table);
        }
        self.notes.outset.following = self.following(&table);
        let rest = self.settle_doubts(&mut table);
        self.with_rest(rest, table, |job, mut table| {
            let rest = job.keep_irrecoverable(&mut table)?;
            job.with_rest(rest, table, |job, table| job.table_unless_unchanged(table))
        })
    }

    fn table_unless_unchanged(&mut self, table: Table) -> Result<()> {
        let origin = self.origin(&table)?;
        if let Some(origin) = origin.as_ref().filter(|origin| origin.is_that_of(&table)) {
            return self.skip(table, origin);
        }
        let unconfirmed = origin.as_ref().filter(|origin| !origin.declared.is_empty());
        self.notes.outset.computed_from = origin.as_ref().filter(|_| unconfirmed.is_none()).map(|origin| origin.key);
        let id = table.id;
        let before = self.before_writing(&table)?;
        self.table(table)?;

        let is_wanted = before.is_some() || unconfirmed.is_some();
        let written = is_wanted.then(|| read(&self.execution.tables).get(&id).cloned()).flatten();
        let Some(mut table) = written else { return Ok(()) };
        if let Some(before) = &before {
            self.note_what_is_the_same(before, &mut table)?;
        }
        if let Some(origin) = unconfirmed {
            table.built.reuse.computed_from = self.have_markers_held(&origin.declared)?.then_some(origin.key);
        }
        self.save_later(table);
        Ok(())
    }

    /// How long a task would have taken, if the history of runs can tell.
    pub(super) fn usual_time(&self, task: &Task) -> Option<Duration> {
        let timings =
            self.readers.timings.get_or_init(|| self.execution.engine.store.load_timings().unwrap_or_default());
        let timings = timings.get(&self.node.name().to_string())?;
        Duration::try_from_secs_f64(crate::engine::task_seconds(self.node, task, timings)).ok()
    }
}
