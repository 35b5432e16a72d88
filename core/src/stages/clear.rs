//! Which intervals have to be computed again when some of a table's history changes.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::snapshot::Layout;
use crate::state::{History, Table};
use crate::time::Unit;
use crate::{ObjectName, RangeSet, TimeRange, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clear {
    /// What leaves the ledger.
    pub(crate) ranges: RangeSet,
    /// The table is rebuilt from nothing.
    pub(crate) start_over: bool,
    /// What changes for those that read it.
    pub(crate) handed_on: RangeSet,
}

impl Clear {
    /// Has the ranges computed again over the rows that are there, whatever the table's kind.
    pub(crate) fn partial(ranges: &RangeSet) -> Self {
        Self { ranges: ranges.clone(), start_over: false, handed_on: ranges.clone() }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.ranges = self.ranges.union(&other.ranges);
        self.handed_on = self.handed_on.union(&other.handed_on);
        self.start_over |= other.start_over;
    }
}

pub(crate) type Clears = BTreeMap<ObjectName, Clear>;

/// How far a change to some ranges reaches in a table.
fn reach(history: History, unit: Unit, changed: RangeSet) -> Clear {
    let all = RangeSet::from(TimeRange::ALL);
    let (ranges, handed_on) = match history {
        History::Fixed => (RangeSet::default(), Some(changed)),
        History::Whole => (all, Some(changed)),
        History::Intervals => (changed.map(|range| unit.widen(range)), None),
        History::Running => (changed.map(|range| TimeRange::new(unit.floor(range.start), Timestamp::MAX)), None),
        History::Accumulated => (all, None),
    };
    let handed_on = handed_on.unwrap_or_else(|| ranges.clone());
    Clear { ranges, start_over: history == History::Accumulated, handed_on }
}

/// Follows changes to the named tables, models or not, through an environment. In prod it stops at models with
/// `disable_restatement`, and returns their names too.
pub(crate) fn cascade(layout: &Layout, changes: &BTreeMap<ObjectName, RangeSet>) -> (Clears, Vec<ObjectName>) {
    let outside = changes.iter().filter(|(name, _)| layout.node(name).is_none());
    let mut clears: Clears =
        outside.map(|(name, ranges)| (name.clone(), reach(History::Fixed, Unit::Day, ranges.clone()))).collect();
    let mut protected = Vec::new();
    for node in &layout.nodes {
        let from_parents = node.model.reads.iter().filter_map(|name| clears.get(name)).map(|clear| &clear.handed_on);
        let changed = from_parents.chain(changes.get(node.name())).fold(RangeSet::default(), |all, one| all.union(one));
        if changed.is_empty() {
            continue;
        }
        if layout.is_prod() && node.model.policy.disable_restatement {
            protected.push(node.name().clone());
            continue;
        }
        let history = if node.model.kind.is_stored() { History::of(&node.model) } else { History::Fixed };
        clears.insert(node.name().clone(), reach(history, node.model.schedule.unit, changed));
    }
    (clears, protected)
}

/// What prod's clears mean for the tables that prod does not use: other versions of the same models, and models that
/// only some other environment has. Without this their stale rows could be promoted later.
pub(crate) fn elsewhere<'a>(clears: &Clears, others: impl Iterator<Item = &'a Table>) -> BTreeMap<Digest, Clear> {
    spread(clears, others, |table| (table.sources.iter().chain([&table.model]).collect(), &table.model))
}

/// What clearing some tables means for those that were computed from them: another environment's, and versions that a
/// revert would bring back.
pub(crate) fn downstream<'a>(
    clears: &BTreeMap<Digest, Clear>,
    others: impl Iterator<Item = &'a Table>,
) -> BTreeMap<Digest, Clear> {
    spread(clears, others, |table| (table.fed_by.iter().collect(), &table.id))
}

/// Follows clears from table to table. `links` gives the keys whose changes reach a table, and the key of its own.
fn spread<'a, K: Eq + Hash>(
    clears: &BTreeMap<K, Clear>,
    others: impl Iterator<Item = &'a Table>,
    links: fn(&Table) -> (Vec<&K>, &K),
) -> BTreeMap<Digest, Clear> {
    let mut readers: HashMap<&K, Vec<&Table>> = HashMap::new();
    for table in others.filter(|table| !table.protected) {
        for key in links(table).0 {
            readers.entry(key).or_default().push(table);
        }
    }
    let mut changed: HashMap<&K, RangeSet> = clears.iter().map(|(key, clear)| (key, clear.handed_on.clone())).collect();
    let (mut queue, mut found): (Vec<_>, _) = (clears.keys().collect(), BTreeMap::new());
    while let Some(key) = queue.pop() {
        for table in readers.get(key).into_iter().flatten() {
            let (inputs, own) = links(table);
            let incoming = inputs.into_iter().filter_map(|input| changed.get(input));
            let clear = reach(table.history, table.unit, incoming.fold(RangeSet::default(), |all, one| all.union(one)));
            let known = changed.entry(own).or_default();
            if !clear.handed_on.minus(known).is_empty() {
                *known = known.union(&clear.handed_on);
                queue.push(own);
            }
            found.insert(table.id, clear);
        }
    }
    found
}
