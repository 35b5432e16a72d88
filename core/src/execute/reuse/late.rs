//! Narrows a task to the ranges in which the tables above have really changed.

use crate::base::sync::read;
use crate::execute::phase::Job;
use crate::model::Kind;
use crate::snapshot::Node;
use crate::stages::late::Following;
use crate::stages::{Calendar, Task};
use crate::state::Table;
use crate::{Event, RangeSet, Timestamp};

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
        let has_doubts = !self.notes.outset.following.doubted(table).is_empty();
        if has_doubts && !(self.reads_day_by_day() && self.is_steady()) {
            table.built.reuse.in_step = RangeSet::default();
        }
        let following = &self.notes.outset.following;
        let late = following.late(table);
        let newly_stale = late.minus(&table.built.stale);
        following.catch_up(table);
        let doubted = following.doubted(table);
        if !newly_stale.is_empty() {
            self.execution.observer.notify(&Event::Stale { model: self.node.name().clone(), ranges: newly_stale });
        }
        let outdated = late.union(&table.built.stale.minus(&doubted));
        let needed =
            task.certain.as_ref()?.union(&Calendar::with_lookback(self.node, table, &outdated, Timestamp::MAX));
        let ranges = task.ranges.intersect(&needed);
        let kept = task.ranges.intersect(&doubted).minus(&ranges);
        if !kept.is_empty() {
            table.keep(&kept);
            let left_out = Task { ranges: kept, ..task.clone() };
            self.report_unchanged(&left_out, "the restated rows that it reads came out the same".to_owned());
        }
        Some(Task { stale: task.stale.intersect(&ranges), ranges, ..task.clone() })
    }

    /// Whether a range of the model is certain to be right for as long as no log above names that same range.
    fn reads_day_by_day(&self) -> bool {
        let execution = self.execution;
        let layout = &execution.stages.layout;
        let tables = read(&execution.tables);
        // Statements can write outside the range of their batch.
        let is_followed =
            |input: &&Node| !input.model.may_act() && execution.follows_time_of(self.node, input, &tables);
        let inputs = layout.inputs(self.node);
        self.has_plain_query(self.node)
            && inputs.iter().filter(|input| matches!(input.model.kind, Kind::TimeRange(_))).all(is_followed)
    }
}
