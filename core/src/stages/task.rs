//! The work of one phase, model by model.

use std::collections::BTreeMap;

use crate::digest::Digest;
use crate::snapshot::{Node, Writable};
use crate::{RangeSet, TimeRange, Timestamp, Wait};

/// One model's work in one phase.
#[derive(Clone, Debug, Default)]
pub(crate) struct Task {
    /// Absent when there are only audits to run.
    pub(crate) table: Option<Writable>,
    /// The intervals to compute and record.
    pub(crate) ranges: RangeSet,
    /// For a model that each batch replaces whole: the times that its one batch is given.
    pub(crate) whole: Option<TimeRange>,
    /// That batch reads a history with holes, so it is repeated once they are filled.
    pub(crate) provisional: bool,
    /// The ranges are recorded without being computed.
    pub(crate) pretend: bool,
    /// The audits, by index, that each batch must pass.
    pub(crate) audits: Vec<usize>,
    /// Audits that have not seen the rows that are already there.
    pub(crate) rechecks: Vec<usize>,
    /// Audits that read a descendant, and so run once the phase is otherwise done.
    pub(crate) late_audits: Vec<usize>,
}

impl Task {
    /// The ranges of its batches, in order. There can be millions, so they are never collected.
    pub(crate) fn batches<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = TimeRange> + 'a {
        let (unit, size) = (node.model.schedule.unit, node.model.schedule.batch_size);
        let cut = move |range: &'a TimeRange| {
            let from = move |start: Timestamp| {
                let end = size.map_or(range.end, |size| unit.shift(start, size.into()).min(range.end));
                Some(TimeRange::new(start, end)).filter(|batch| !batch.is_empty())
            };
            std::iter::successors(from(range.start), move |batch| from(batch.end))
        };
        let incremental = self.ranges.ranges().iter().filter(|_| self.whole.is_none()).flat_map(cut);
        self.whole.into_iter().chain(incremental).filter(|_| !self.pretend)
    }

    pub(crate) fn batch_count(&self, node: &Node) -> u64 {
        let schedule = &node.model.schedule;
        let count =
            |range: &TimeRange| schedule.batch_size.map_or(1, |size| schedule.unit.count(*range).div_ceil(size.into()));
        match self.whole {
            _ if self.pretend => 0,
            Some(_) => 1,
            None => self.ranges.ranges().iter().map(count).sum(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_none() && self.rechecks.is_empty() && self.late_audits.is_empty()
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Phase {
    /// By the index of their node.
    pub(crate) tasks: BTreeMap<usize, Task>,
    /// What each node comes after: its parents, and the models that its audits read.
    pub(crate) order: Vec<Vec<usize>>,
    pub(crate) waits: Vec<Wait>,
}

impl Phase {
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = Digest> {
        self.tasks.values().filter_map(|task| task.table).map(Writable::id)
    }
}
