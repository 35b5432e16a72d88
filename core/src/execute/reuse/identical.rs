//! Builds a refactored model ahead of its descendants, and finds out whether they need to be rebuilt at all.
//!
//! The finding goes into the table's record, from which the plan is then made again.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::graph;
use crate::base::sync::read;
use crate::execute::Execution;
use crate::execute::comparison::{Comparison, Side, Timeline};
use crate::model::Kind;
use crate::snapshot::{Node, Placement};
use crate::sql::types::{self, Family};
use crate::sql::{lexer, references};
use crate::stages::{Intent, Stages};
use crate::state::{Status, Table, Update, ViewRecord};
use crate::{Event, ObjectName, RangeSet, Result, TimeRange, Timestamp};

/// The models to compare next: those that are not `tried`, and have no such ancestor. The stages are cut down to the
/// work that they need.
pub(in crate::execute) fn next(intent: &Intent, tried: &BTreeSet<ObjectName>, stages: &mut Stages) -> Vec<usize> {
    if intent.header.is_none() || intent.refactorings.is_subset(tried) {
        return Vec::new();
    }
    let mut chosen = Vec::new();
    let mut is_open: Vec<bool> = Vec::new();
    for (index, node) in stages.layout.nodes.iter().enumerate() {
        let is_below = node.parents.iter().any(|&parent| is_open[parent]);
        let is_untried = intent.refactorings.contains(node.name())
            && !tried.contains(node.name())
            && matches!(node.placement, Placement::Owned(_));
        chosen.extend((is_untried && !is_below).then_some(index));
        is_open.push(is_untried || is_below);
    }
    if !chosen.is_empty() {
        keep_work_for(&chosen, stages);
    }
    chosen
}

fn keep_work_for(chosen: &[usize], stages: &mut Stages) {
    stages.after = Default::default();
    let mut needed: HashSet<_> = chosen.iter().copied().collect();
    let mut unvisited = chosen.to_vec();
    while let Some(index) = unvisited.pop() {
        unvisited.extend(stages.before.order[index].iter().filter(|earlier| needed.insert(**earlier)));
    }
    // An audit that reads a descendant needs that to be built.
    if stages.before.tasks.iter().any(|(index, task)| needed.contains(index) && !task.late_audits.is_empty()) {
        return;
    }
    stages.before.tasks.retain(|index, _| needed.contains(index));
    let others = stages.layout.nodes.iter().enumerate().filter(|(index, _)| !needed.contains(index));
    let unbuilt = others.filter_map(|(_, node)| stages.table(node)).filter(|table| !table.exists());
    let unbuilt: HashSet<_> = unbuilt.map(|table| table.id).collect();
    stages.registered.retain(|id| !unbuilt.contains(id));
}

impl Execution<'_> {
    /// Notes in the records of the nodes' tables whether they equal prod's.
    pub(in crate::execute) fn compare_with_prod(&self, chosen: &[usize]) -> Result<()> {
        let layout = &self.stages.layout;
        let tables = read(&self.tables).clone();
        let changed = graph::map(chosen, self.engine.workers, |&index| {
            let node = &layout.nodes[index];
            let old = node.prod.as_ref().and_then(|prod| tables.get(&prod.version));
            let Some((old, new)) = old.zip(node.placement.table().and_then(|id| tables.get(&id))) else {
                return Ok(None);
            };
            let is_complete = is_complete(old, new);
            // A dev plan over part of the history has nothing to add to what is known.
            if !is_complete && !layout.is_prod() {
                return Ok(None);
            }
            let is_identical = is_complete && self.on(node).has_same_rows(node, old, new)?;
            if is_identical {
                self.observer.notify(&Event::Identical { model: node.name().clone() });
            }
            let mut next = Table { sequence: new.sequence + 1, ..new.clone() };
            next.built.reuse.identical_to = is_identical.then(|| old.identity());
            Ok((next.built != new.built).then_some(next))
        })?;
        self.lease.verify()?;
        self.engine.store.write(&Update { tables: changed.into_iter().flatten().collect(), ..Update::default() })
    }

    /// A view hands the collations of what it reads on to its readers, and neither its types nor its rows show that.
    fn may_differ_in_collation(&self, old: &Table, new: &Table) -> bool {
        if old.built.view.is_none() && new.built.view.is_none() {
            return false;
        }
        let [old_sources, new_sources] = [old, new].map(|table| self.sources_of_view(table));
        let has_text =
            new.built.columns.iter().any(|column| matches!(types::family(&column.data_type), Family::Text { .. }));
        old_sources.zip(new_sources).is_none_or(|(old, new)| has_text && old != new)
    }

    /// The tables of others that it reads, also through views. There is no answer if any of those views has `COLLATE`.
    fn sources_of_view(&self, view: &Table) -> Option<BTreeSet<ObjectName>> {
        let names = self.engine.names();
        let tables = read(&self.tables);
        let own: HashMap<_, _> = tables.values().map(|table| (&table.name, table)).collect();
        let mut reached = BTreeSet::new();
        let mut unvisited = Vec::from_iter(&view.built.view);
        while let Some(ViewRecord { query, .. }) = unvisited.pop() {
            if lexer::tokenize(query, names.dialect).iter().any(|token| token.is("COLLATE")) {
                return None;
            }
            let read = references(query, names).into_iter().map(|reference| reference.name);
            let new = read.filter(|name| reached.insert(name.clone()));
            unvisited.extend(new.filter_map(|name| own.get(&name)?.built.view.as_ref()));
        }
        reached.retain(|name| !own.contains_key(name));
        Some(reached)
    }

    /// Whatever cannot be compared counts as changed.
    fn has_same_rows(&self, node: &Node, old: &Table, new: &Table) -> Result<bool> {
        if old.built.columns != new.built.columns || old.history != new.history || old.gateway != new.gateway {
            return Ok(false);
        }
        if self.may_differ_in_collation(old, new) {
            return Ok(false);
        }
        let columns = Vec::from_iter(new.built.columns.iter().map(|column| column.name.clone()));
        let [old_name, new_name] = [old, new].map(|table| self.engine.names().sql(&table.name));
        let differs = self.engine.warehouse.with(|connection| {
            let mut comparison = Comparison {
                connection,
                old: Side { relation: &old_name, columns: &old.built.columns },
                new: Side { relation: &new_name, columns: &new.built.columns },
            };
            match (&node.model.kind, old.end()) {
                // What it has beyond prod's end, no descendant has read yet.
                (Kind::TimeRange(column), Some(end)) if new.end() > Some(end) => {
                    let within = old.reach().union(&new.reach().within(TimeRange::new(Timestamp::MIN, end)));
                    let timeline = Timeline { column, unit: node.model.schedule.unit, within: &within };
                    Ok(!comparison.differing(timeline, &columns)?.is_empty())
                }
                _ => comparison.differs(&columns),
            }
        });
        match differs {
            Err(error) if error.is_fatal() => Err(error),
            differs => Ok(differs.is_ok_and(|differs| !differs)),
        }
    }
}

/// Whether both tables have been computed, and the new one as far as the old.
fn is_complete(old: &Table, new: &Table) -> bool {
    let is_computed = |table: &Table| {
        let built = &table.built;
        built.status == Status::Filled && !built.provisional && built.stale.is_empty() && built.assumed.is_empty()
    };
    let owed = if new.built.view.is_some() { RangeSet::default() } else { old.reach() };
    is_computed(old) && is_computed(new) && new.reach().covers(&owed)
}
