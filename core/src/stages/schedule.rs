//! Decides each model's batches and audits, by playing the work through on copies of the ledgers.

use std::collections::BTreeMap;

use super::{Calendar, Intent, Target};
use crate::digest::Digest;
use crate::project::model::Kind;
use crate::render;
use crate::snapshot::{Layout, Node, Placement, Writable, fingerprint};
use crate::state::{History, State, Status, Table, Tables};
use crate::{Backfill, RangeSet, Result, TimeRange, Timestamp, Wait};

/// One model's work in one phase.
#[derive(Clone, Debug, Default)]
pub(crate) struct Task {
    /// Absent when there are only audits to run.
    pub(crate) table: Option<Writable>,
    /// The intervals to compute and record.
    pub(crate) ranges: RangeSet,
    /// For a model that each batch replaces whole: the times that its one batch is given.
    pub(crate) whole: Option<TimeRange>,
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

    fn is_empty(&self) -> bool {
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

/// Intervals that an ancestor lacks.
#[derive(Clone)]
struct Gap {
    node: usize,
    on_prod: bool,
    /// Every reader waits for these.
    due: RangeSet,
    /// An incremental reader also waits for these.
    ended: RangeSet,
}

/// What someone who reads a node would find missing.
#[derive(Clone, Default)]
struct Gaps {
    here: Vec<Gap>,
    /// The same for prod's table of the model, which is what a pass-through view really reads.
    in_prod: Vec<Gap>,
}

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
    order: Vec<Vec<usize>>,
    /// For each node, the audits that cannot run before its write commits.
    late: Vec<Vec<usize>>,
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
        let (order, late) = order_audits(layout);
        Self { intent, state, layout, tables, copies, target, calendar, order, late }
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
        let mut phase = Phase { order: self.order.clone(), ..Phase::default() };
        let mut gaps: Vec<Gaps> = Vec::with_capacity(self.layout.nodes.len());
        for (index, node) in self.layout.nodes.iter().enumerate() {
            let upstream = merge(node.parents.iter().map(|&parent| &gaps[parent].here));
            let mut task = Task::default();
            let had_rows = self.table(node).is_some_and(|table| table.built.status == Status::Filled);
            if let Some(table) = node.placement.writable() {
                let waits = self.fill(node, table, &upstream, when, &mut task)?;
                phase.waits.extend(waits.into_iter().filter(|_| self.is_last(when)));
            }
            self.assign_audits(index, when, had_rows, &mut task)?;
            if !task.is_empty() {
                phase.tasks.insert(index, task);
            }
            let handed_on = self.gaps(index, upstream, &gaps)?;
            gaps.push(handed_on);
        }
        Ok(phase)
    }

    fn table(&self, node: &Node) -> Option<&Table> {
        self.tables.get(&node.placement.table()?)
    }

    /// Fills in the task's batches, notes their effect, and returns what has to wait.
    fn fill(&mut self, node: &Node, id: Writable, gaps: &[Gap], when: When, task: &mut Task) -> Result<Vec<Wait>> {
        let Some(table) = self.tables.get(&id.id()) else { return Ok(Vec::new()) };
        let is_shared = node.is_live() && table.exists();
        if self.layout.is_prod() && is_shared && when == When::BeforeSwitch {
            return Ok(Vec::new());
        }
        // Dev writes a table that prod reads only as prod's own run would.
        let borrowed = !self.layout.is_prod() && node.is_live();
        let fill = self.intent.limits.fill;
        let wanted = match (table.history, fill) {
            (History::Fixed, _) | (_, Backfill::Skip) => RangeSet::default(),
            (_, Backfill::Empty) if borrowed => RangeSet::default(),
            _ => self.calendar.wanted(node, table, borrowed)?,
        };
        let (ranges, waits) = match fill {
            Backfill::Empty => (wanted.clone(), Vec::new()),
            _ => self.unblocked(node, &wanted, gaps),
        };

        let is_view = matches!(node.model.kind, Kind::View(_));
        let is_copied = self.copies.contains_key(&table.id) && !table.exists();
        let is_selected = self.intent.limits.only.as_ref().is_none_or(|only| only.contains_key(node.name()));
        let must_compute = match table.history {
            _ if is_view => {
                !table.exists()
                    || (when == When::BeforeSwitch && render::is_stale_view(self.layout, node, &self.tables))
            }
            History::Fixed => !table.exists() && !is_copied,
            // However short the window, it is never published empty.
            History::Whole => {
                table.built.status != Status::Filled && fill == Backfill::Compute && (is_selected || !table.exists())
            }
            _ => false,
        };
        if matches!(table.history, History::Whole | History::Fixed) && (must_compute || !ranges.is_empty()) {
            let (unit, until) = (node.model.schedule.unit, self.calendar.until(node, borrowed)?);
            let latest = TimeRange::new(unit.shift(until, -1), unit.floor(until));
            task.whole = ranges.hull().or(table.built.view.as_ref().map(|view| view.range)).or(Some(latest));
        }
        task.pretend = fill == Backfill::Empty && !must_compute;
        if !table.exists() || task.whole.is_some() || !ranges.is_empty() {
            (task.table, task.ranges) = (Some(id), ranges);
            self.tables.entry(id.id()).and_modify(|table| {
                let is_filled = is_copied || task.whole.is_some() || !task.ranges.is_empty();
                table.built.status = table.built.status.max(if is_filled { Status::Filled } else { Status::Created });
                table.record(&task.ranges, node.model.schedule.unit);
            });
        }
        Ok(waits)
    }

    /// Trims the wanted intervals to those that no parent lacks.
    fn unblocked(&self, node: &Node, wanted: &RangeSet, gaps: &[Gap]) -> (RangeSet, Vec<Wait>) {
        let (mut ranges, mut waits) = (wanted.clone(), Vec::new());
        for gap in gaps {
            let lacking = if node.model.kind.is_incremental() { gap.due.union(&gap.ended) } else { gap.due.clone() };
            let mut blocked = lacking.map(|range| node.model.schedule.unit.widen(range)).intersect(wanted);
            if node.model.depends_on_past() {
                blocked = blocked.map(|range| TimeRange::new(range.start, Timestamp::MAX)).intersect(wanted);
            }
            if !blocked.is_empty() {
                ranges = ranges.minus(&blocked);
                let parent = self.layout.nodes[gap.node].name().clone();
                waits.push(Wait { model: node.name().clone(), ranges: blocked, parent, on_prod: gap.on_prod });
            }
        }
        // Intervals that only `lookback` brought in are worth computing again only with a new one.
        let is_new = self.table(node).is_none_or(|table| !ranges.minus(&table.built.ledger).is_empty());
        (if is_new { ranges } else { RangeSet::default() }, waits)
    }

    fn gaps(&mut self, index: usize, upstream: Vec<Gap>, earlier: &[Gaps]) -> Result<Gaps> {
        let node = &self.layout.nodes[index];
        let is_pass_through = matches!(node.placement, Placement::PassThrough(_));
        let in_prod = match node.prod.as_ref().filter(|_| !self.layout.is_prod()) {
            None => Vec::new(),
            Some(_) if node.is_transparent() => merge(node.parents.iter().map(|&parent| &earlier[parent].in_prod)),
            Some(prod) => self.gap(index, Some(prod.version), true)?,
        };
        let here = match () {
            () if is_pass_through => in_prod.clone(),
            () if node.is_transparent() => upstream,
            () => self.gap(index, node.placement.table(), false)?,
        };
        Ok(Gaps { here, in_prod })
    }

    fn gap(&mut self, index: usize, table: Option<Digest>, on_prod: bool) -> Result<Vec<Gap>> {
        let table = table.and_then(|id| self.tables.get(&id)).filter(|table| table.history != History::Fixed);
        let (node, Some(table)) = (&self.layout.nodes[index], table) else { return Ok(Vec::new()) };
        let due = self.calendar.overdue(node, table)?;
        let is_time_range = matches!(node.model.kind, Kind::TimeRange(_));
        let ended = if is_time_range { self.calendar.ended(node, table)? } else { RangeSet::default() };
        Ok(Vec::from_iter((!due.is_empty() || !ended.is_empty()).then_some(Gap { node: index, on_prod, due, ended })))
    }

    fn assign_audits(&mut self, index: usize, when: When, had_rows: bool, task: &mut Task) -> Result<()> {
        let (node, limits) = (&self.layout.nodes[index], &self.intent.limits);
        if node.model.audits.is_empty() || limits.fill != Backfill::Compute {
            return Ok(());
        }
        let is_changed = when == When::BeforeSwitch && self.intent.changed.contains(node.name());
        let recheck = if node.placement == Placement::Unstored {
            let last = self.state.audited.get(&self.layout.environment).and_then(|audited| audited.get(node.name()));
            let is_selected = limits.only.as_ref().is_none_or(|only| only.contains_key(node.name()));
            let is_due = limits.scheduled_audits
                && is_selected
                && last.copied() < Some(self.calendar.last_run(&node.model.schedule.cron, &node.model)?);
            is_changed || (is_due && self.is_last(when))
        } else {
            // A forward-only change is not held to the rows that were written before it.
            is_changed && had_rows && task.whole.is_none() && !node.is_forward_only()
        };
        let computes = task.batch_count(node) > 0;
        for (position, audit) in node.model.audits.iter().enumerate() {
            let digest = || fingerprint::of_audit(audit, self.target.naming.names.dialect);
            let is_unseen = recheck && self.table(node).is_none_or(|table| !table.built.audited.contains(&digest()));
            if self.late[index].contains(&position) {
                task.late_audits.extend((computes || is_unseen).then_some(position));
            } else {
                task.audits.push(position);
                task.rechecks.extend(is_unseen.then_some(position));
            }
        }
        Ok(())
    }
}

/// One gap for each ancestor, however many paths lead to it.
fn merge<'g>(lists: impl Iterator<Item = &'g Vec<Gap>>) -> Vec<Gap> {
    let gaps: BTreeMap<_, _> = lists.flatten().map(|gap| ((gap.node, gap.on_prod), gap)).collect();
    gaps.into_values().cloned().collect()
}

/// Puts each model after the others that its audits read. An audit for which that would make a cycle runs late.
fn order_audits(layout: &Layout) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
    let mut order: Vec<_> = layout.nodes.iter().map(|node| node.parents.clone()).collect();
    let mut late = vec![Vec::new(); layout.nodes.len()];
    for (index, node) in layout.nodes.iter().enumerate() {
        for (position, audit) in node.model.audits.iter().enumerate() {
            let others = audit.reads.iter().filter_map(|name| layout.position(name));
            let others: Vec<_> = others.filter(|other| *other != index && !order[index].contains(other)).collect();
            if comes_after(&order, &others, index) { late[index].push(position) } else { order[index].extend(others) }
        }
    }
    (order, late)
}

fn comes_after(order: &[Vec<usize>], nodes: &[usize], earlier: usize) -> bool {
    let (mut stack, mut seen) = (nodes.to_vec(), std::collections::HashSet::new());
    while let Some(node) = stack.pop() {
        if node == earlier {
            return true;
        }
        stack.extend(order[node].iter().filter(|parent| seen.insert(**parent)));
    }
    false
}
