//! How the ranges of a table move between absent, held, stale and assumed.

use super::{History, Status, Table};
use crate::adapter::ObjectKind;
use crate::base::time::Unit;
use crate::{RangeSet, TimeRange, Timestamp};

impl Table {
    /// The time for which readers have its rows, whether those are held or stale.
    pub(crate) fn reach(&self) -> RangeSet {
        self.held().union(&self.built.stale)
    }

    /// Where its reach ends.
    pub(crate) fn end(&self) -> Option<Timestamp> {
        self.reach().hull().map(|reach| reach.end)
    }

    /// The ledger, and the computed part of an interval that has not ended.
    fn held(&self) -> RangeSet {
        self.built.ledger.union(&self.unfinished_interval())
    }

    fn unfinished_interval(&self) -> RangeSet {
        self.built.partial_until.map(|until| TimeRange::new(self.unit.floor(until), until)).into_iter().collect()
    }

    /// Whether it is a table that is replaced whole, with rows that need no replacing.
    fn is_current_whole(&self) -> bool {
        let is_whole = self.history == History::Whole && self.kind == ObjectKind::Table;
        is_whole && self.built.status == Status::Filled && !self.built.provisional
    }

    /// Whether it has rows that would go stale with these ranges.
    pub(crate) fn holds_any(&self, ranges: &RangeSet) -> bool {
        self.is_current_whole() || ranges.overlaps(&self.held())
    }

    /// Adds computed ranges to the ledger. An interval that has not ended is noted apart, and stays missing.
    pub(crate) fn record(&mut self, ranges: &RangeSet, unit: Unit) {
        let Some(hull) = ranges.hull() else { return };
        let built = &mut self.built;
        let whole = ranges.map(|range| TimeRange::new(range.start, unit.floor(range.end)));
        built.ledger = built.ledger.union(&whole);
        built.stale = built.stale.minus(ranges);
        built.guarded = built.guarded.minus(ranges);
        built.assumed = built.assumed.minus(ranges);
        if built.partial_until.is_none_or(|until| unit.floor(until) < hull.end) {
            built.partial_until = Some(hull.end).filter(|end| unit.floor(*end) != *end);
        }
    }

    /// Adds ranges to the ledger without their having been computed. Whatever rows it has are taken to be right.
    pub(crate) fn assume(&mut self, ranges: &RangeSet, unit: Unit) {
        let absent = ranges.minus(&self.reach());
        let assumed = self.built.assumed.union(&absent);
        self.record(ranges, unit);
        self.built.assumed = assumed.intersect(&self.built.ledger);
        self.built.start_over = false;
    }

    /// Takes stale ranges back into the ledger with the rows that they have.
    pub(crate) fn keep(&mut self, ranges: &RangeSet) {
        self.record(ranges, self.unit);
        self.built.start_over = false;
    }

    /// Makes what it holds of the ranges stale, so that it is computed again. The rows stay until then.
    pub(crate) fn mark_stale(&mut self, ranges: &RangeSet) {
        self.built.provisional |= self.is_current_whole();
        self.built.reuse.distrust(ranges);
        let unfinished = self.unfinished_interval();
        if unfinished.overlaps(ranges) {
            self.built.stale = self.built.stale.union(&unfinished);
            self.built.partial_until = None;
        }
        let built = &mut self.built;
        built.stale = built.stale.union(&built.ledger.intersect(ranges));
        built.ledger = built.ledger.minus(ranges);
        built.guarded = built.guarded.minus(ranges);
        built.assumed = built.assumed.minus(ranges);
    }

    /// Has it rebuilt from nothing, over all that it reaches.
    pub(crate) fn start_over(&mut self) {
        self.mark_stale(&TimeRange::ALL.into());
        self.built.start_over = true;
        self.built.provisional = false;
    }
}
