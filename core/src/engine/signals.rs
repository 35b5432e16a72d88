//! Asks the signals of models which of their due intervals are ready.

use serde_json::{Map, Value, json};

use super::Engine;
use crate::base::source::Fragment;
use crate::macros::{self, RuntimeStage};
use crate::model::Signal;
use crate::python::Reuse;
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::Node;
use crate::stages::{Intent, Stages};
use crate::state::State;
use crate::{RangeSet, Result, TimeRange};

/// The most intervals that a signal is given at once.
const MOST_INTERVALS: usize = 100_000;

/// Notes in the intent what has to wait, and says whether anything has.
pub(crate) fn ask(engine: &Engine, intent: &mut Intent, stages: &Stages, state: &State) -> Result<bool> {
    for (index, node) in stages.layout.nodes.iter().enumerate().filter(|(_, node)| !node.model.signals.is_empty()) {
        let tasks =
            stages.phases().into_iter().filter_map(|phase| phase.tasks.get(&index)).filter(|task| !task.pretend);
        let mut ready = tasks.fold(RangeSet::default(), |all, task| all.union(&task.ranges));
        // What has been computed once was ready then. Holding it back now would leave a rebuilt table with holes.
        let tables = [node.placement.table(), node.prod.as_ref().map(|prod| prod.version)];
        for table in tables.into_iter().filter_map(|id| state.tables.get(&id?)) {
            ready = ready.minus(&table.reach());
        }
        let engine = &*engine.of(&node.model)?;
        for signal in &node.model.signals {
            let context = format!("{}: the signal `{}`", node.name(), signal.name);
            let given = Asker { engine, stages, node, signal }.ready(&ready).map_err(|error| error.context(context))?;
            let unready = ready.minus(&given);
            ready = ready.minus(&unready);
            if !unready.is_empty() {
                intent.limits.held_back.entry(node.name().clone()).or_default().push((signal.name.clone(), unready));
            }
        }
    }
    Ok(!intent.limits.held_back.is_empty())
}

struct Asker<'a> {
    engine: &'a Engine,
    stages: &'a Stages,
    node: &'a Node,
    signal: &'a Signal,
}

impl Asker<'_> {
    fn ready(&self, due: &RangeSet) -> Result<RangeSet> {
        let unit = self.node.model.schedule.unit;
        let mut intervals = due.ranges().iter().flat_map(|range| unit.cut(*range, Some(1))).peekable();
        let mut ready = RangeSet::default();
        while let Some(first) = intervals.peek().copied() {
            let batch: Vec<_> = intervals.by_ref().take(MOST_INTERVALS).collect();
            let range = TimeRange::new(first.start, batch.last().map_or(first.end, |last| last.end));
            ready = ready.union(&self.call(range, &batch)?);
        }
        Ok(ready)
    }

    fn call(&self, range: TimeRange, batch: &[TimeRange]) -> Result<RangeSet> {
        let Self { engine, stages, node, signal } = *self;
        let unbuilt = |_: usize, other: &Node| {
            let table = stages.table(other).filter(|table| !table.exists() && !table.built.columns.is_empty())?;
            Some(StandIn::Query(render::without_rows(&table.built.columns, engine.names().dialect)))
        };
        let renderer = Renderer::new(engine.language(), &stages.layout, &stages.tables, engine.now);
        let renderer = renderer.at(range, engine.now).with_stand_ins(&unbuilt).linked(engine.link());
        renderer.in_context(node, &signal.macros, RuntimeStage::Evaluating, node.name(), |context| {
            let expand = |(name, sql): (&String, &String)| {
                Ok((name.clone(), macros::expand(&Fragment::new("", sql), context)?.sql.into()))
            };
            let named = signal.arguments.iter().map(expand).collect::<Result<Map<String, Value>>>()?;
            let intervals = Vec::from_iter(batch.iter().map(|interval| [interval.start, interval.end]));
            let fields = json!({"named": named, "intervals": intervals});
            macros::python::ask(context, "signal", &signal.code, fields, Reuse::Never)?.read()
        })
    }
}
