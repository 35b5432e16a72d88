//! Decides each model's batches and audits, by playing the work through on copies of the ledgers.

use std::collections::BTreeMap;

use super::audits::{self, Order};
use super::gaps::Gaps;
use super::{Calendar, Intent, Phase, Target, Task};
use crate::digest::Digest;
use crate::project::model::Kind;
use crate::render;
use crate::snapshot::{Layout, Node, Placement, Writable, fingerprint};
use crate::state::{History, State, Status, Table, Tables};
use crate::{Backfill, RangeSet, Result, TimeRange, Timestamp, Wait};

#[derive(Clone, Copy, PartialEq)]
enum When {
    BeforeSwitch,
    AfterSwitch,
}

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
            intent,
            state,
            layout,
            tables,
            copies,
            target,
            calendar,
            order: audits::order(layout),
            redefined_views: audits::redefined_views(layout),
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
        let mut gaps = Gaps::new(self.layout);
        for (index, node) in self.layout.nodes.iter().enumerate() {
            let mut task = Task::default();
            let had_rows = self.table(node).is_some_and(|table| table.built.status == Status::Filled);
            if let Some(table) = node.placement.writable() {
                let waits = self.fill(node, table, &gaps, when, &mut task)?;
                phase.waits.extend(waits.into_iter().filter(|_| self.is_last(when)));
            }
            self.assign_audits(index, when, had_rows, &mut task)?;
            if !task.is_empty() {
                phase.tasks.insert(index, task);
            }
            gaps.add(index, &self.tables, &mut self.calendar)?;
        }
        Ok(phase)
    }

    fn table(&self, node: &Node) -> Option<&Table> {
        self.tables.get(&node.placement.table()?)
    }

    /// Fills in the task's batches, notes their effect, and returns what has to wait.
    fn fill(&mut self, node: &Node, id: Writable, gaps: &Gaps<'_>, when: When, task: &mut Task) -> Result<Vec<Wait>> {
        let Some(table) = self.tables.get(&id.id()) else { return Ok(Vec::new()) };
        if self.layout.is_prod() && when == When::BeforeSwitch && node.is_live() && table.exists() {
            return Ok(Vec::new());
        }
        let (is_borrowed, fill) = (node.is_borrowed(self.layout), self.intent.limits.fill);
        let wanted = match (table.history, fill) {
            (History::Fixed, _) | (_, Backfill::Skip) => RangeSet::default(),
            (_, Backfill::Empty) if is_borrowed => RangeSet::default(),
            _ => self.calendar.wanted(node, table, is_borrowed)?,
        };
        let (ranges, waits) =
            if fill == Backfill::Empty { (wanted, Vec::new()) } else { gaps.trim(node, table, &wanted) };

        task.provisional = node.model.kind == Kind::Full && fill != Backfill::Empty && gaps.reads_holes(node);
        let must_compute = self.must_compute(node, table, when, task.provisional);
        if matches!(table.history, History::Whole | History::Fixed) && (must_compute || !ranges.is_empty()) {
            let (unit, until) = (node.model.schedule.unit, self.calendar.until(node, is_borrowed)?);
            let latest = TimeRange::new(unit.shift(until, -1), unit.floor(until));
            // Filling in early intervals must not take the table back to what it was at their end.
            let later = ranges.hull().map(|hull| table.built.ledger.within(TimeRange::new(hull.start, Timestamp::MAX)));
            task.whole = ranges
                .union(&later.unwrap_or_default())
                .hull()
                .or(table.built.view.as_ref().map(|view| view.range))
                .or(table.built.ledger.hull().filter(|_| table.built.stale))
                .or(Some(latest));
        }
        task.pretend = fill == Backfill::Empty && !must_compute;
        let has_batches = task.whole.is_some() || !ranges.is_empty();
        if has_batches || !table.exists() {
            let status =
                if has_batches || self.copies.contains_key(&table.id) { Status::Filled } else { Status::Created };
            (task.table, task.ranges) = (Some(id), ranges);
            self.tables.entry(id.id()).and_modify(|table| {
                table.built.status = table.built.status.max(status);
                table.built.stale = has_batches && task.provisional;
                table.record(&task.ranges, node.model.schedule.unit);
            });
        }
        Ok(waits)
    }

    /// Whether a model that is replaced whole is computed even though none of its intervals may be.
    fn must_compute(&self, node: &Node, table: &Table, when: When, reads_holes: bool) -> bool {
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
                let is_due = table.built.status != Status::Filled || (table.built.stale && !reads_holes);
                is_due && limits.fill == Backfill::Compute && is_wanted
            }
            _ => false,
        }
    }

    fn assign_audits(&mut self, index: usize, when: When, had_rows: bool, task: &mut Task) -> Result<()> {
        let (node, limits) = (&self.layout.nodes[index], &self.intent.limits);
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
            let digest = || fingerprint::of_audit(audit, self.target.naming.names.dialect);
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
