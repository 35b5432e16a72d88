//! Decides each model's batches and audits, by playing the work through on copies of the ledgers.

use std::collections::BTreeMap;

use super::When;
use super::audits::{self, Order};
use super::gaps::{Gaps, OnStale};
use super::late::{self, Following, Role};
use super::{Backfill, Calendar, Edit, Intent, Phase, Task};
use crate::base::digest::Digest;
use crate::model::Kind;
use crate::snapshot::{Layout, Node, Placement, Target, Writable, fingerprint};
use crate::state::{History, State, Status, Table, Tables};
use crate::{RangeSet, Result, TimeRange, Timestamp, Wait, render};

pub(super) struct Scheduler<'a> {
    intent: &'a Intent,
    state: &'a State,
    layout: &'a Layout,
    /// The records as they will be once the switch, and the work that has been scheduled so far, are done.
    tables: Tables,
    copies: &'a BTreeMap<Digest, Digest>,
    target: Target<'a>,
    calendar: Calendar<'a>,
    order: Order,
    redefined_views: Vec<bool>,
    /// For each node, whether an incremental model reads it, directly or through models that are not incremental.
    feeds_incremental: Vec<bool>,
    roles: Vec<Role>,
    /// What the switch has to note about the work before it.
    pub(super) edits: Vec<(Digest, Edit)>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(
        intent: &'a Intent,
        state: &'a State,
        layout: &'a Layout,
        tables: Tables,
        copies: &'a BTreeMap<Digest, Digest>,
        target: Target<'a>,
        calendar: Calendar<'a>,
    ) -> Self {
        Self {
            roles: late::roles(layout, &tables, target.naming.config),
            intent,
            state,
            layout,
            tables,
            copies,
            target,
            calendar,
            order: audits::order(layout),
            redefined_views: audits::redefined_views(layout),
            feeds_incremental: feeds_incremental(layout),
            edits: Vec::new(),
        }
    }

    pub(super) fn before_switch(&mut self) -> Result<Phase> {
        self.phase(When::BeforeSwitch)
    }

    /// Only prod has work after its switch: what dev writes of prod's tables, prod's own run would write too.
    pub(super) fn after_switch(&mut self) -> Result<Phase> {
        if self.layout.is_prod() { self.phase(When::AfterSwitch) } else { Ok(Phase::default()) }
    }

    fn is_last(&self, when: When) -> bool {
        when == When::AfterSwitch || !self.layout.is_prod()
    }

    fn phase(&mut self, when: When) -> Result<Phase> {
        let mut phase = Phase { order: self.order.after.clone(), ..Phase::default() };
        let mut gaps = Gaps::new(self.layout, &self.state.tables);
        for (index, node) in self.layout.nodes.iter().enumerate() {
            let mut task = Task::default();
            let had_rows = self.table(node).is_some_and(|table| table.built.status == Status::Filled);
            if let Some(table) = node.placement.writable() {
                let waits = self.fill(index, table, &gaps, when, &mut task)?;
                phase.waits.extend(waits.into_iter().filter(|_| self.is_last(when)));
            }
            self.assign_audits(index, when, had_rows, &mut task)?;
            gaps.add(index, &self.readable_stale(node, when), &self.tables, &mut self.calendar)?;
            if !task.is_empty() {
                phase.tasks.insert(index, task);
            }
        }
        Ok(phase)
    }

    fn table(&self, node: &Node) -> Option<&Table> {
        self.tables.get(&node.placement.table()?)
    }

    /// Stale ranges that a new table of prod's reads rather than waits for, so that the switch does not publish it with
    /// a hole. So it is with the time before a table's rows, which an earlier `start` adds.
    fn readable_stale(&self, node: &Node, when: When) -> RangeSet {
        // What a forward-only change makes stale is read only once the table has been migrated.
        let tables = if node.is_forward_only() { &self.state.tables } else { &self.tables };
        let table = node.placement.table().and_then(|id| tables.get(&id));
        let Some(table) = table.filter(|_| !self.is_last(when)) else { return RangeSet::default() };
        let stale = &table.built.stale;
        let starts_earlier = |start| node.is_live() && !node.is_forward_only() && Calendar::first(node, table) < start;
        let start = table.reach().hull().map(|reach| reach.start);
        let start = start.filter(|start| !stale.is_empty() || starts_earlier(*start));
        stale.union(&start.map(|start| TimeRange::new(Timestamp::MIN, start)).into_iter().collect())
    }

    /// Fills in the task's batches, notes their effect, and returns what has to wait.
    fn fill(&mut self, index: usize, id: Writable, gaps: &Gaps<'_>, when: When, task: &mut Task) -> Result<Vec<Wait>> {
        let node = &self.layout.nodes[index];
        let is_left_alone = self.layout.is_prod() && when == When::BeforeSwitch && node.is_live();
        let table = self.tables.get(&id.id()).filter(|table| !(is_left_alone && table.exists()));
        let Some(mut table) = table.cloned() else { return Ok(Vec::new()) };
        let fill = self.intent.limits.fill;
        let following = self.following(index, &table);
        let late = following.as_ref().map(|following| self.expect_late_data(node, following, &mut table, task));
        let waits = self.choose_ranges(node, &table, &late.transpose()?.unwrap_or_default(), gaps, when, task)?;
        let reads_holes = node.model.kind == Kind::Full && fill != Backfill::Empty && gaps.reads_holes(node);
        let must_compute = self.must_compute(index, &table, gaps, when, reads_holes);
        if matches!(table.history, History::Whole | History::Fixed) && (must_compute || !task.ranges.is_empty()) {
            task.whole = Some(self.whole_range(node, &table, &task.ranges)?);
        }
        task.pretend = fill == Backfill::Empty && !must_compute;
        let folds_in_stale = table.history == History::Accumulated && !task.stale.is_empty();
        task.provisional = reads_holes || folds_in_stale;
        if node.model.kind == Kind::Full {
            task.unseen = gaps.unseen(node);
        }
        let has_batches = task.whole.is_some() || !task.ranges.is_empty();
        if !has_batches && table.exists() {
            return Ok(waits);
        }
        task.table = Some(id);
        if has_batches {
            task.inputs = self.layout.input_tables(node);
            task.record(node, &mut table, &task.ranges);
            following.inspect(|following| following.record(&mut table, &task.ranges));
        } else {
            table.built.status = if self.copies.contains_key(&table.id) { Status::Filled } else { Status::Created };
        }
        if folds_in_stale {
            table.start_over();
            self.edits.push((table.id, Edit::Stale { ranges: TimeRange::ALL.into(), start_over: true }));
        }
        self.tables.insert(table.id, table);
        Ok(waits)
    }

    /// There is none unless the model has a part in following late data, and the command computes it.
    fn following(&self, index: usize, table: &Table) -> Option<Following> {
        let node = &self.layout.nodes[index];
        let role = self.roles[index];
        let limits = &self.intent.limits;
        let is_computed = limits.fill == Backfill::Compute && limits.selects(node.name()) && !node.is_transparent();
        ((role.follows || role.is_followed) && is_computed)
            .then(|| Following::new(self.layout, (node, role), table, &self.tables, |_| Vec::new()))
    }

    /// Makes stale, and returns, the ranges that may be late. The task is told what it has to compute if none is.
    fn expect_late_data(
        &mut self,
        node: &Node,
        following: &Following,
        table: &mut Table,
        task: &mut Task,
    ) -> Result<RangeSet> {
        let late = following.late(table);
        let doubted = following.doubted(table);
        if !(late.is_empty() && doubted.is_empty()) {
            let mut hopeful = table.clone();
            hopeful.record(&doubted, table.unit);
            task.certain = Some(self.calendar.wanted(node, &hopeful, node.is_borrowed(self.layout))?);
        }
        following.catch_up(table);
        Ok(late)
    }

    /// Gives the task the intervals that are wanted and need not wait. Late ones are wanted outside its window too.
    fn choose_ranges(
        &mut self,
        node: &Node,
        table: &Table,
        late: &RangeSet,
        gaps: &Gaps<'_>,
        when: When,
        task: &mut Task,
    ) -> Result<Vec<Wait>> {
        let fill = self.intent.limits.fill;
        // What a dev environment assumes must not count in any other, so it goes only where no rows are shared.
        let is_own_view = node.is_transparent() && !node.is_live();
        let may_assume = self.layout.is_prod() || is_own_view || matches!(node.placement, Placement::Preview(..));
        if table.history == History::Fixed || fill == Backfill::Skip || (fill == Backfill::Empty && !may_assume) {
            return Ok(Vec::new());
        }
        let mut wanted = self.calendar.wanted(node, table, node.is_borrowed(self.layout))?;
        if !late.is_empty() {
            let until = self.calendar.until(node, table, node.is_borrowed(self.layout))?;
            wanted = wanted.union(&Calendar::with_lookback(node, table, late, until));
        }
        let is_read = node.is_live() || when == When::AfterSwitch;
        task.all_at_once = is_read && table.built.start_over && !wanted.is_empty();
        if task.all_at_once {
            wanted = wanted.union(&table.built.stale);
        }
        if fill == Backfill::Empty {
            task.ranges = wanted;
            return Ok(Vec::new());
        }
        let signalled = self.intent.limits.hold_back(&node.model, &mut wanted);
        let (ready, mut waits) = gaps.trim(node, table, &wanted, OnStale::Wait);
        waits.extend(signalled);
        let has_own_history = node.model.is_irreplaceable() && table.built.status == Status::Filled;
        if task.all_at_once && !ready.covers(&table.built.stale) {
            // The first batch would remove rows that no later one puts back.
        } else if gaps.reads_stale(node) && !node.is_transparent() && !has_own_history {
            task.ranges = gaps.trim(node, table, &wanted, OnStale::Read).0;
            task.stale = task.ranges.minus(&ready);
        } else {
            task.ranges = ready;
        }
        Ok(waits)
    }

    /// The times for the one batch of a model that is replaced whole.
    fn whole_range(&mut self, node: &Node, table: &Table, ranges: &RangeSet) -> Result<TimeRange> {
        let unit = node.model.schedule.unit;
        let until = self.calendar.until(node, table, node.is_borrowed(self.layout))?;
        let reach = table.reach();
        // Filling in early intervals must not take the table back to what it was at their end.
        let later = ranges.hull().map(|hull| reach.within(TimeRange::new(hull.start, Timestamp::MAX)));
        let range = ranges
            .union(&later.unwrap_or_default())
            .hull()
            .or(table.built.view.as_ref().map(|view| view.range))
            .or(reach.hull().filter(|_| table.built.provisional));
        Ok(range.unwrap_or(unit.latest_whole(until)))
    }

    /// Whether a model that is replaced whole is computed even though none of its intervals may be.
    fn must_compute(&self, index: usize, table: &Table, gaps: &Gaps<'_>, when: When, reads_holes: bool) -> bool {
        let node = &self.layout.nodes[index];
        let limits = &self.intent.limits;
        match table.history {
            _ if matches!(node.model.kind, Kind::View(_)) => {
                !table.exists()
                    || (when == When::BeforeSwitch && render::is_stale_view(self.layout, node, &self.tables))
            }
            History::Fixed => !table.exists() && !self.copies.contains_key(&table.id),
            // However short the window, it is never published empty.
            History::Whole => {
                let is_wanted = limits.selects(node.name()) || !table.exists();
                let is_just_published = when == When::AfterSwitch && !node.is_live();
                let is_awaited =
                    || (self.feeds_incremental[index] || is_just_published) && gaps.has_fallen_behind(node, table);
                let is_outdated = !reads_holes && (table.built.provisional || is_awaited());
                let is_due = table.built.status != Status::Filled || is_outdated;
                is_due && limits.fill == Backfill::Compute && is_wanted && !limits.held_back.contains_key(node.name())
            }
            _ => false,
        }
    }

    fn assign_audits(&mut self, index: usize, when: When, had_rows: bool, task: &mut Task) -> Result<()> {
        let node = &self.layout.nodes[index];
        let limits = &self.intent.limits;
        // A seed is loaded whatever is skipped, though the other models that its audits read may not be.
        let is_loaded = matches!(node.model.kind, Kind::Seed(_)) && task.whole.is_some();
        if node.model.audits.is_empty() || (limits.fill != Backfill::Compute && !is_loaded) {
            return Ok(());
        }
        let is_changed = when == When::BeforeSwitch && self.intent.changed.contains(node.name());
        let recheck = if node.placement == Placement::Unstored {
            let last = self.state.audited.get(&self.layout.environment).and_then(|audited| audited.get(node.name()));
            let is_due = limits.scheduled_audits
                && limits.selects(node.name())
                && last.copied() < Some(self.calendar.last_run(&node.model.schedule.cron, &node.model)?);
            is_changed || (is_due && self.is_last(when))
        } else {
            // A forward-only change is not held to the rows that were written before it.
            is_changed && had_rows && task.whole.is_none() && !node.is_forward_only()
        };
        // A view shows its new query over all rows from the switch on, so that query is audited first.
        let is_redefined = is_changed && task.whole.is_none() && self.redefined_views[index];
        let computes = task.batch_count(node) > 0;
        let audits = node.model.audits.iter().enumerate();
        let is_own = |name| name == node.name();
        for (position, audit) in
            audits.filter(|(_, audit)| limits.fill == Backfill::Compute || audit.reads.iter().all(is_own))
        {
            let digest = || fingerprint::of_audit(audit, self.target.on(node.model.gateway()).naming.names.dialect);
            let is_unseen = is_redefined
                || (recheck && self.table(node).is_none_or(|table| !table.built.audited.contains(&digest())));
            if self.order.late_audits[index].contains(&position) {
                task.late_audits.extend((computes || is_unseen).then_some(position));
            } else {
                task.audits.push(position);
                task.rechecks.extend(is_unseen.then_some(position));
            }
        }
        Ok(())
    }
}

/// Dev refreshes one of prod's tables only for the sake of a reader that prod has too.
fn feeds_incremental(layout: &Layout) -> Vec<bool> {
    let mut feeds = vec![false; layout.nodes.len()];
    let mut feeds_prod = feeds.clone();
    for (index, node) in layout.nodes.iter().enumerate().rev() {
        let is_incremental = node.model.kind.is_incremental();
        let is_in_prod = node.is_live() || node.placement == Placement::Unstored;
        for &parent in &node.parents {
            feeds[parent] |= is_incremental || feeds[index];
            feeds_prod[parent] |= is_in_prod && (is_incremental || feeds_prod[index]);
        }
        if node.is_borrowed(layout) {
            feeds[index] = feeds_prod[index];
        }
    }
    feeds
}
