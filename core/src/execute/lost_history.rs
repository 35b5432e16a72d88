//! Finds history that prod has and that the tables which are to take the place of prod's lack.

use std::collections::BTreeMap;

use super::Execution;
use super::comparison::{Comparison, Side, Timeline};
use crate::base::graph;
use crate::model::Kind;
use crate::render::batch::partition_keys;
use crate::snapshot::Node;
use crate::stages::Calendar;
use crate::state::{Status, Table, Tables};
use crate::{Error, ErrorKind, ObjectName, RangeSet, Result, TimeRange};

/// What one side has and the other lacks.
pub(super) enum Loss {
    Ranges(RangeSet),
    Keys(u64),
    Rows(u64),
}

impl Loss {
    /// The ranges that computing again could put right.
    pub(super) fn ranges(&self) -> RangeSet {
        match self {
            Self::Ranges(ranges) => ranges.clone(),
            Self::Keys(_) | Self::Rows(_) => TimeRange::ALL.into(),
        }
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Ranges(ranges) => write!(f, "the rows of {ranges}"),
            Self::Rows(1) => f.write_str("1 row"),
            Self::Rows(count) => write!(f, "{count} rows"),
            Self::Keys(1) => f.write_str("the rows of 1 key"),
            Self::Keys(count) => write!(f, "the rows of {count} keys"),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct LostHistory {
    pub(super) warnings: Vec<Error>,
    pub(super) refusals: Vec<Error>,
    /// What is empty in the refused models, or was never computed. It is computed again, as the source may have it now.
    pub(super) emptied: BTreeMap<ObjectName, RangeSet>,
}

/// What of an incremental model's rows `old` has and `new` lacks, in the given time.
pub(super) fn loss(node: &Node, mut comparison: Comparison<'_>, within: &RangeSet) -> Result<Option<Loss>> {
    let partitions = partition_keys(&node.model, comparison.connection.adapter().dialect())?;
    let keys = match &node.model.kind {
        Kind::TimeRange(column) => {
            let emptied = comparison.emptied(Timeline { column, unit: node.model.schedule.unit, within })?;
            return Ok((!emptied.is_empty()).then_some(Loss::Ranges(emptied)));
        }
        Kind::UniqueKey(unique) => &unique.key,
        Kind::Partition => &partitions,
        Kind::Unmanaged { .. } => return comparison.lost_rows().map(|count| (count > 0).then_some(Loss::Rows(count))),
        _ => return Ok(None),
    };
    comparison.lost_keys(keys).map(|count| (count > 0).then_some(Loss::Keys(count)))
}

impl Execution<'_> {
    /// For each node, whether the user has let it or an ancestor lose history.
    pub(super) fn may_lose_history(&self) -> Vec<bool> {
        let mut permitted: Vec<bool> = Vec::new();
        for node in &self.stages.layout.nodes {
            let is_inherited = node.parents.iter().any(|&parent| permitted[parent]);
            permitted.push(is_inherited || self.intent.permits.destructive.contains(node.name()));
        }
        permitted
    }

    pub(super) fn lost_history(&self, tables: &Tables) -> Result<LostHistory> {
        let nodes = self.stages.layout.nodes.iter().zip(self.may_lose_history());
        let is_replaced = |node: &Node| node.model.kind.is_incremental() && node.prod.is_some() && !node.is_live();
        let nodes: Vec<_> = nodes.filter(|(node, may)| is_replaced(node) && !may).map(|(node, _)| node).collect();
        let losses = graph::map(&nodes, self.engine.workers, |node| {
            let old = node.prod.as_ref().and_then(|prod| tables.get(&prod.version));
            let new = node.placement.table().and_then(|id| tables.get(&id));
            let Some((old, new)) = old.zip(new) else { return Ok(None) };
            let keeps_rows = self.intent.same_rows.contains(node.name()) && !starts_later(node, old, new);
            match self.on(node).loss_of(node, old, new) {
                // After such a change the two need not have a column in common.
                Err(error) if !keeps_rows && !error.is_fatal() => Ok(None),
                Err(error) => Err(error.context(format!("cannot check that {} keeps its history", node.name()))),
                Ok(loss) => Ok(loss.map(|loss| (loss, keeps_rows))),
            }
        })?;
        let mut found = LostHistory::default();
        for (node, (loss, keeps_rows)) in nodes.into_iter().zip(losses).filter_map(|(node, loss)| Some((node, loss?))) {
            let name = node.name();
            if keeps_rows {
                found.refusals.push(self.refusal(name, &loss));
                found.emptied.insert(name.clone(), loss.ranges());
            } else {
                let assumed = node.placement.table().and_then(|id| tables.get(&id)).map(|new| &new.built.assumed);
                let assumed =
                    assumed.map(|assumed| assumed.intersect(&loss.ranges())).filter(|ranges| !ranges.is_empty());
                found.emptied.extend(assumed.map(|ranges| (name.clone(), ranges)));
                let message = format!("the new table of {name} lacks {loss}, which prod had");
                let hint =
                    "if the source has dropped them, `sqlweir undo` brings them back, and `--forward-only` keeps them";
                found.warnings.push(Error::refused(message).with_hint(hint));
            }
        }
        Ok(found)
    }

    fn loss_of(&self, node: &Node, old: &Table, new: &Table) -> Result<Option<Loss>> {
        let is_there = self.catalog.is_none_or(|catalog| catalog.on(old.gateway()).kind(&old.name).is_some());
        let had = old.reach().within(TimeRange::new(Calendar::first(node, new), crate::Timestamp::MAX));
        let computed = &new.built.ledger;
        let within = had.intersect(computed);
        let is_comparable = match node.model.kind {
            Kind::TimeRange(_) => !within.is_empty(),
            // Its keys may yet come with the intervals that it lacks.
            _ => computed.covers(&had.map(|range| TimeRange::new(range.start, new.unit.floor(range.end)))),
        };
        if !(is_there && is_comparable && [old, new].iter().all(|table| table.built.status == Status::Filled)) {
            return Ok(None);
        }
        let [old_name, new_name] = [old, new].map(|table| self.engine.names().sql(&table.name));
        let old = Side { relation: &old_name, columns: &old.built.columns };
        let new = Side { relation: &new_name, columns: &new.built.columns };
        self.engine.warehouse.with(|connection| loss(node, Comparison { connection, old, new }, &within))
    }

    fn refusal(&self, name: &ObjectName, loss: &Loss) -> Error {
        let allow = format!("`--allow-destructive-model {name}`");
        let (cause, hint) = match self.intent.is_undo {
            true => ("its earlier table and its source no longer have", format!("{allow} gives them up")),
            false => {
                ("its source no longer has", format!("`--forward-only` keeps prod's table, and {allow} gives them up"))
            }
        };
        Error::new(ErrorKind::Refused, format!("{name} would lose {loss}, which prod has and {cause}")).with_hint(hint)
    }
}

/// Whether a table that folds its intervals together was asked for less history than the old one has.
fn starts_later(node: &Node, old: &Table, new: &Table) -> bool {
    node.model.kind.accumulates() && old.reach().hull().is_some_and(|had| had.start < Calendar::first(node, new))
}
