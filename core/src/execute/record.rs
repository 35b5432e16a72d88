//! What a table's record says once a task has worked on it.

use super::phase::Job;
use crate::RangeSet;
use crate::snapshot::fingerprint;
use crate::stages::Task;
use crate::state::Table;

impl Job<'_> {
    pub(super) fn note_batch(&self, table: &mut Table, ranges: &RangeSet) {
        self.note_ranges(table, ranges);
        if !self.node.is_transparent() {
            self.notes.outset.record(table, ranges);
        }
    }

    /// Records ranges whose rows the table has, and which have passed the task's audits.
    pub(super) fn note_ranges(&self, table: &mut Table, ranges: &RangeSet) {
        let dialect = self.execution.engine.names().dialect;
        let audits = self.task.audits.iter().map(|&index| &self.node.model.audits[index]);
        let passed = audits.map(|audit| fingerprint::of_audit(audit, dialect));
        let is_replaced = Task::replaces_rows(self.node, table);
        table.built.audited = passed.filter(|audit| is_replaced || table.built.audited.contains(audit)).collect();
        self.task.record(self.node, table, ranges);
    }

    /// Records the task's ranges without computing them.
    pub(super) fn note_assumed(&self, mut table: Table) {
        self.task.record(self.node, &mut table, &self.task.ranges);
        self.save_later(table);
    }
}
