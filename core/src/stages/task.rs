//! The work of one phase, model by model.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::digest::Digest;
use crate::snapshot::{Layout, Node, Writable};
use crate::state::{Status, Table, Unseen};
use crate::{RangeSet, TimeRange, Wait};

/// Which of a command's two phases.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum When {
    BeforeSwitch,
    AfterSwitch,
}

/// One model's work in one phase.
#[derive(Clone, Debug, Default)]
pub(crate) struct Task {
    /// Absent when there are only audits to run.
    pub(crate) table: Option<Writable>,
    /// The intervals to compute and record.
    pub(crate) ranges: RangeSet,
    /// Where some of them are wanted only if the tables above come out changed: those that are wanted in any case.
    pub(crate) certain: Option<RangeSet>,
    /// For a model that each batch replaces whole: the times that its one batch is given.
    pub(crate) whole: Option<TimeRange>,
    /// All of the table's rows will come from a history that is not final, so it is computed again once that is.
    pub(crate) provisional: bool,
    /// The part of `ranges` that is computed from stale rows, and so is stale itself.
    pub(crate) stale: RangeSet,
    /// Readers have the table and it is rebuilt from nothing, so they must see none of the batches before the last.
    pub(crate) all_at_once: bool,
    /// See [`Built::unseen`](crate::state::Built::unseen).
    pub(crate) unseen: Unseen,
    /// See [`Built::inputs`](crate::state::Built::inputs).
    pub(crate) inputs: BTreeSet<Digest>,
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
        let schedule = &node.model.schedule;
        let cut = |range: &TimeRange| schedule.unit.cut(*range, schedule.batch_size.map(u64::from));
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

    /// Notes in a table's record that some of the task's ranges have been written, or with `pretend` assumed.
    pub(crate) fn record(&self, node: &Node, table: &mut Table, ranges: &RangeSet) {
        let unit = node.model.schedule.unit;
        let is_replaced = Self::replaces_rows(node, table);
        if self.pretend {
            table.assume(ranges, unit);
        } else {
            table.record(ranges, unit);
        }
        if !self.stale.is_empty() {
            table.mark_stale(&self.stale);
        }
        let built = &mut table.built;
        if is_replaced && !self.pretend {
            built.inputs.clear();
            built.assumed = RangeSet::default();
        }
        built.inputs.extend(&self.inputs);
        built.unseen.clone_from(&self.unseen);
        built.status = Status::Filled;
        built.start_over = false;
        built.provisional = self.provisional;
    }

    /// Whether the next batch leaves none of the rows that the table has.
    pub(crate) fn replaces_rows(node: &Node, table: &Table) -> bool {
        !node.model.kind.is_incremental() || table.built.status != Status::Filled || table.built.start_over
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

    pub(crate) fn batch_count(&self, layout: &Layout) -> u64 {
        self.tasks.iter().map(|(index, task)| task.batch_count(&layout.nodes[*index])).sum()
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = Digest> {
        self.tasks.values().filter_map(|task| task.table).map(Writable::id)
    }
}
