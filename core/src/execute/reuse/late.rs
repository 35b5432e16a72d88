//! Narrows a task to the ranges in which the tables above have really changed.

use crate::base::sync::read;
use crate::execute::phase::Job;
use crate::stages::late::Following;
use crate::stages::{Calendar, Task};
use crate::state::Table;
use crate::{Event, Timestamp};

impl Job<'_> {
    pub(super) fn following(&self, table: &Table) -> Following {
        let role = self.readers.roles[self.index];
        let reads = (role.follows || role.is_followed).then(|| self.reads_of(self.index));
        let sets = |input: &Table| reads.as_ref().map(|reads| reads.sets(input)).unwrap_or_default();
        let execution = self.execution;
        Following::new(&execution.stages.layout, (self.node, role), table, &read(&execution.tables), sets)
    }

    /// Notes in the record what is late and what need not be computed after all. Returns what is left of the task, if
    /// any of it was in doubt.
    pub(super) fn settle_doubts(&mut self, table: &mut Table) -> Option<Task> {
        let task = self.task;
        let following = &self.notes.outset.following;
        let late = following.late(table);
        let newly_stale = late.minus(&table.built.stale);
        following.catch_up(table);
        let doubted = following.doubted(table);
        if !newly_stale.is_empty() {
            self.execution.observer.notify(&Event::Stale { model: self.node.name().clone(), ranges: newly_stale });
        }
        let needed = task.certain.as_ref()?.union(&Calendar::with_lookback(self.node, table, &late, Timestamp::MAX));
        let ranges = task.ranges.intersect(&needed);
        let kept = task.ranges.intersect(&doubted).minus(&ranges);
        if !kept.is_empty() {
            table.keep(&kept);
            let left_out = Task { ranges: kept, ..task.clone() };
            self.report_unchanged(&left_out, "the restated rows that it reads came out the same".to_owned());
        }
        Some(Task { stale: task.stale.intersect(&ranges), ranges, ..task.clone() })
    }
}
