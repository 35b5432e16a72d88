//! What a model's ancestors lack, and which of its own intervals have to wait for that.

use std::collections::BTreeMap;

use super::Calendar;
use crate::digest::Digest;
use crate::project::model::Kind;
use crate::snapshot::{Layout, Node, Placement};
use crate::state::{History, Table, Tables};
use crate::{RangeSet, Result, TimeRange, Timestamp, Wait};

/// Intervals that one ancestor lacks.
#[derive(Clone)]
struct Gap {
    node: usize,
    on_prod: bool,
    /// Every reader waits for these.
    due: RangeSet,
    /// An incremental reader also waits for these.
    ended: RangeSet,
    /// It is not merely behind: what it holds is not the whole of its history up to any time.
    has_holes: bool,
}

/// What someone who reads each node would find missing. Nodes are added in order, once their own work is scheduled.
pub(super) struct Gaps<'a> {
    layout: &'a Layout,
    here: Vec<Vec<Gap>>,
    /// The same for prod's table of each model, which is what a pass-through really reads.
    in_prod: Vec<Vec<Gap>>,
}

impl<'a> Gaps<'a> {
    pub(super) fn new(layout: &'a Layout) -> Self {
        Self { layout, here: Vec::new(), in_prod: Vec::new() }
    }

    pub(super) fn add(&mut self, index: usize, tables: &Tables, calendar: &mut Calendar<'_>) -> Result<()> {
        let node = &self.layout.nodes[index];
        let mut own = |id: Option<Digest>, on_prod| -> Result<Vec<Gap>> {
            let table = id.and_then(|id| tables.get(&id)).filter(|table| table.history != History::Fixed);
            let Some(table) = table else { return Ok(Vec::new()) };
            let due = calendar.overdue(node, table)?;
            let is_time_range = matches!(node.model.kind, Kind::TimeRange(_));
            let ended = if is_time_range { calendar.ended(node, table)? } else { RangeSet::default() };
            let reached = table.built.ledger.hull().map_or(Timestamp::MAX, |held| held.end);
            let has_holes = table.built.stale || due.hull().is_some_and(|due| due.start < reached);
            let is_lacking = has_holes || !due.is_empty() || !ended.is_empty();
            Ok(Vec::from_iter(is_lacking.then_some(Gap { node: index, on_prod, due, ended, has_holes })))
        };
        let in_prod = match node.prod.as_ref().filter(|_| !self.layout.is_prod()) {
            None => Vec::new(),
            Some(_) if node.is_transparent() => of_parents(node, &self.in_prod),
            Some(prod) => own(Some(prod.version), true)?,
        };
        let here = match node.placement {
            Placement::PassThrough(_) => in_prod.clone(),
            _ if node.is_transparent() => of_parents(node, &self.here),
            placement => own(placement.table(), false)?,
        };
        self.here.push(here);
        self.in_prod.push(in_prod);
        Ok(())
    }

    pub(super) fn reads_holes(&self, node: &Node) -> bool {
        node.parents.iter().flat_map(|&parent| &self.here[parent]).any(|gap| gap.has_holes)
    }

    /// Splits the wanted intervals into those that no parent lacks and those that wait.
    pub(super) fn trim(&self, node: &Node, table: &Table, wanted: &RangeSet) -> (RangeSet, Vec<Wait>) {
        let (mut ready, mut waits) = (wanted.clone(), Vec::new());
        for gap in of_parents(node, &self.here) {
            let ranges = gap.blocks(node, table, wanted);
            if !ranges.is_empty() {
                ready = ready.minus(&ranges);
                let parent = self.layout.nodes[gap.node].name().clone();
                waits.push(Wait { model: node.name().clone(), ranges, parent, on_prod: gap.on_prod });
            }
        }
        // Intervals that only `lookback` brought in are worth computing again only with a new one.
        let has_new = !ready.minus(&table.built.ledger).is_empty();
        (if has_new { ready } else { RangeSet::default() }, waits)
    }
}

impl Gap {
    fn blocks(&self, reader: &Node, table: &Table, wanted: &RangeSet) -> RangeSet {
        let (model, unit) = (&reader.model, reader.model.schedule.unit);
        let lacking = if model.kind.is_incremental() { self.due.union(&self.ended) } else { self.due.clone() };
        // A FULL model also reads what comes before its own start, for which its first interval stands.
        let reach =
            if model.kind == Kind::Full { unit.shift(Calendar::first(reader, table), 1) } else { Timestamp::MIN };
        let blocked =
            lacking.map(|range| unit.widen(TimeRange::new(range.start, range.end.max(reach)))).intersect(wanted);
        match model.depends_on_past() {
            true => blocked.map(|range| TimeRange::new(range.start, Timestamp::MAX)).intersect(wanted),
            false => blocked,
        }
    }
}

/// One gap for each ancestor, however many paths lead to it.
fn of_parents(node: &Node, by_node: &[Vec<Gap>]) -> Vec<Gap> {
    let all = node.parents.iter().flat_map(|&parent| &by_node[parent]);
    let gaps: BTreeMap<_, _> = all.map(|gap| ((gap.node, gap.on_prod), gap)).collect();
    gaps.into_values().cloned().collect()
}
