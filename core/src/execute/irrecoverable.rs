//! Keeps from being computed again whatever history of prod's would not come back.

use std::collections::HashMap;

use super::Execution;
use super::comparison::{Comparison, Side};
use super::kept_tables::left;
use super::lost_history::{Loss, loss};
use super::phase::Job;
use crate::adapter::Connection;
use crate::base::digest::Digest;
use crate::base::graph;
use crate::base::sync::read;
use crate::macros::RuntimeStage;
use crate::model::Kind;
use crate::render::{Renderer, StandIn};
use crate::snapshot::Node;
use crate::stages::clear::{Clear, Clears};
use crate::stages::{Edit, Task};
use crate::state::{Table, Tables};
use crate::{Error, Event, ObjectName, RangeSet, Result, TimeRange, Timestamp};

/// A model's query over some of the time that its table reaches, to set beside the table.
struct Trial {
    table: String,
    query: String,
    within: RangeSet,
}

impl Trial {
    /// What the table has that the query does not give.
    fn loss(&self, connection: &mut dyn Connection, node: &Node, table: &Table) -> Result<Option<Loss>> {
        let old = Side { relation: &self.table, columns: &table.built.columns };
        let new = Side { relation: &self.query, ..old };
        loss(node, Comparison { connection, old, new }, &self.within)
    }
}

/// The ranges that have to be left alone so that the lost ones are not computed.
fn left_for(node: &Node, lost: &RangeSet) -> RangeSet {
    if node.model.depends_on_past() {
        return TimeRange::ALL.into();
    }
    let schedule = &node.model.schedule;
    lost.map(|range| {
        TimeRange::new(range.start, schedule.unit.shift(range.end, schedule.lookback.into()).max(range.end))
    })
}

impl Job<'_> {
    /// Tries the guarded ranges again, as sources and parents may have moved since the switch. If some have to keep their
    /// rows, it notes that in the record and returns what is left of the task.
    pub(super) fn keep_irrecoverable(&mut self, table: &mut Table) -> Result<Option<Task>> {
        let guarded = table.built.guarded.intersect(&self.task.ranges);
        // Python cannot be tried without running it.
        if guarded.is_empty() || self.task.pretend || self.node.model.python.is_some() {
            return Ok(None);
        }
        let node = self.node;
        if self.execution.reads_only_ranges(node) {
            return Ok(None);
        }
        let trial = self.execution.trial(node, table, &read(&self.execution.tables), &guarded)?;
        let loss = trial.map(|trial| trial.loss(self.connection, node, table)).transpose()?;
        let Some(loss) = loss.flatten() else { return Ok(None) };
        let kept = left_for(node, &loss.ranges()).intersect(&table.built.guarded);
        table.keep(&kept);
        let cause = format!("a plan changed what it reads, and computing it again would lose {loss}");
        self.execution.observer.notify(&Event::Warning(left(node, &cause, &kept)));
        let mut ranges = self.task.ranges.minus(&kept);
        if let Some(held) = kept.hull().filter(|_| node.model.depends_on_past()) {
            ranges = ranges.minus(&TimeRange::new(Timestamp::MIN, held.end).into());
        }
        Ok(Some(Task { ranges, stale: self.task.stale.minus(&kept), all_at_once: false, ..self.task.clone() }))
    }
}

impl Execution<'_> {
    /// Takes out of the clears whatever history of prod's would not come back if it were computed again, as when a model
    /// has outlived the rows of a table that keeps only recent ones. Nothing can be told of `pending` ranges yet.
    pub(super) fn spare_history(
        &self,
        clears: &mut Clears,
        tables: &Tables,
        pending: &RangeSet,
        cause: &str,
    ) -> Result<Vec<Error>> {
        if clears.is_empty() {
            return Ok(Vec::new());
        }
        let mut nodes = self.at_risk();
        nodes.retain(|node| clears.contains_key(node.name()));
        let losses = graph::map(&nodes, self.engine.workers, |node| {
            match self.irrecoverable(node, tables, &clears[node.name()].ranges.minus(pending)) {
                Err(error) if error.is_fatal() => Err(error),
                outcome => Ok(outcome),
            }
        })?;
        let mut warnings = Vec::new();
        for (node, loss) in nodes.into_iter().zip(losses) {
            let name = node.name();
            let (message, kept) = match loss {
                Ok(None) => continue,
                Ok(Some(loss)) => (format!("computing it again would lose {loss}"), loss.ranges()),
                Err(error) => {
                    (format!("it is not known what computing it again would lose: {error}"), TimeRange::ALL.into())
                }
            };
            let Some(clear) = clears.remove(name) else { continue };
            let rest = clear.ranges.minus(&left_for(node, &kept));
            warnings.push(left(node, &format!("{cause}, and {message}"), &clear.ranges.minus(&rest)));
            clears.extend((!rest.is_empty()).then(|| (name.clone(), Clear::partial(&rest))));
        }
        Ok(warnings)
    }

    /// What the plan's own changes make stale in prod's tables, such as an earlier `start`, less what would not come back.
    pub(super) fn safe_clears(&self, tables: &Tables) -> Result<(Clears, Vec<Error>)> {
        let (asked_for, mut clears): (Clears, Clears) =
            self.intent.clears.clone().into_iter().partition(|(name, _)| self.is_asked_for(name));
        let warnings = self.spare_history(
            &mut clears,
            tables,
            &RangeSet::default(),
            "the plan adds to its history or to that above it",
        )?;
        clears.extend(asked_for);
        Ok((clears, warnings))
    }

    /// A restatement and an effective date are what the user asked for, whatever they cost.
    fn is_asked_for(&self, name: &ObjectName) -> bool {
        !self.intent.selection.restated.is_empty() || self.stages.layout.node(name).is_some_and(Node::is_forward_only)
    }

    /// Guards what the switch makes stale unasked. `compared` is what the comparison of kept tables makes stale.
    pub(super) fn guards(&self, tables: &Tables, compared: &Clears) -> Vec<(Digest, Edit)> {
        if compared.is_empty() && self.intent.clears.is_empty() {
            return Vec::new();
        }
        let guard = |node: &Node| {
            let name = node.name();
            let table = tables.get(&node.placement.table()?)?;
            let asked_for = match self.intent.clears.get(name) {
                Some(clear) if self.is_asked_for(name) => clear.ranges.clone(),
                Some(_) => RangeSet::default(),
                None => compared.get(name).map(|_| RangeSet::default())?,
            };
            let restated_earlier = table.built.stale.minus(&table.built.guarded);
            Some((table.id, Edit::Guard(table.reach().minus(&asked_for).minus(&restated_earlier))))
        };
        self.at_risk().into_iter().filter_map(guard).collect()
    }

    /// Those of prod's tables that may have outlived the rows that they were computed from, and must not lose them.
    fn at_risk(&self) -> Vec<&Node> {
        let nodes = self.stages.layout.nodes.iter().zip(self.may_lose_history());
        let is_at_risk =
            |node: &Node| node.is_live() && node.model.kind.is_incremental() && !self.reads_only_ranges(node);
        nodes.filter(|(node, may)| !may && is_at_risk(node)).map(|(node, _)| node).collect()
    }

    /// Whether all that a model reads is seeds and time-range tables, which keep their history.
    pub(super) fn reads_only_ranges(&self, node: &Node) -> bool {
        let layout = &self.stages.layout;
        let readers =
            layout.through_views(node).into_iter().filter(|one| one.is_transparent() || one.name() == node.name());
        if node.model.python.is_some() && node.model.reads.is_empty() {
            return false;
        }
        let keeps_history = |name| {
            let parent = layout.node(name);
            parent.is_some_and(|parent| {
                parent.is_transparent() || matches!(parent.model.kind, Kind::TimeRange(_) | Kind::Seed(_))
            })
        };
        readers.flat_map(|reader| &reader.model.reads).all(keeps_history)
    }

    /// What a table has in some ranges that its query does not give.
    fn irrecoverable(&self, node: &Node, tables: &Tables, ranges: &RangeSet) -> Result<Option<Loss>> {
        let Some(table) = node.placement.table().and_then(|id| tables.get(&id)) else { return Ok(None) };
        let own = self.on(node);
        let Some(trial) = own.trial(node, table, tables, ranges)? else { return Ok(None) };
        own.engine.warehouse.with(|connection| trial.loss(connection, node, table))
    }

    fn trial(&self, node: &Node, table: &Table, tables: &Tables, ranges: &RangeSet) -> Result<Option<Trial>> {
        let layout = &self.stages.layout;
        let within = ranges.intersect(&table.reach());
        let Some(range) = if node.model.kind.accumulates() { table.reach() } else { within.clone() }.hull() else {
            return Ok(None);
        };
        // A keyed table may follow the rows that have just gone from the tables above, so it is tried on the old ones.
        let old_names: HashMap<_, _> = layout
            .inputs(node)
            .into_iter()
            .filter(|_| node.model.kind.accumulates())
            .filter_map(|input| Some((input.name(), tables.get(&input.prod.as_ref()?.version)?.name.clone())))
            .collect();
        let stand_in = |_: usize, other: &Node| match old_names.get(other.name()) {
            Some(name) => Some(StandIn::Object(name.clone())),
            None => other.is_transparent().then_some(StandIn::Inline),
        };
        let renderer =
            Renderer::new(self.engine.language(), layout, tables, self.engine.now).at(range, self.engine.now);
        let renderer = renderer.linked(self.engine.link());
        let query = format!("(\n{}\n)", renderer.with_stand_ins(&stand_in).query(node, RuntimeStage::Evaluating)?);
        Ok(Some(Trial { table: self.engine.names().sql(&table.name), query, within }))
    }
}
