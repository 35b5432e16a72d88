//! Translates all the SQL of the changed models that are in another dialect, so that the plan reports what it cannot.

use std::sync::Mutex;

use crate::base::graph;
use crate::base::sync::lock;
use crate::engine::Engine;
use crate::macros::RuntimeStage;
use crate::model::Kind;
use crate::plan::describe;
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::Node;
use crate::sql::Relation;
use crate::stages::{Intent, Stages};
use crate::{Error, Result};

/// The translator's warnings. It fails for what the translator refuses.
pub(super) fn check(engine: &Engine, stages: &Stages, intent: &Intent) -> Result<Vec<Error>> {
    let layout = &stages.layout;
    let reprinted = layout.nodes.iter().filter(|node| intent.reprinted.contains(node.name()));
    let warnings: Vec<_> = reprinted.map(reprint_notice).collect();
    let is_translated = |node: &Node| {
        let audits = node.model.audits.iter().map(|audit| &audit.macros);
        intent.changed.contains(node.name()) && audits.chain([&node.model.macros]).any(|one| one.dialect.is_some())
    };
    let nodes: Vec<_> = layout.nodes.iter().filter(|node| is_translated(node)).collect();
    if nodes.is_empty() {
        return Ok(warnings);
    }
    let is_future = describe::wanted(stages, intent);
    // An intent leaves out the columns that statements could still change.
    let is_open = |(node, is_future): (&Node, &bool)| *is_future && !intent.columns.contains_key(node.name());
    let is_any_open = layout.nodes.iter().zip(&is_future).any(is_open);
    let is_asked = |node: &Node, is_future: bool| is_future && (is_any_open || node.is_forward_only());
    let asked = layout.with_ancestors(is_translated).into_iter().zip(&layout.nodes).zip(&is_future);
    let asked: Vec<_> = asked.map(|((is_read, node), is_future)| is_read && is_asked(node, *is_future)).collect();
    let tables = describe::expected_tables(engine, stages, &asked)?;
    let doubts = Mutex::new(Vec::new());
    graph::each(&nodes, engine.workers, |node| {
        let engine = &*engine.of(&node.model)?;
        let stand_in = |index: usize, node: &Node| {
            let columns = &tables.get(&node.placement.table().filter(|_| is_future[index])?)?.built.columns;
            (!columns.is_empty()).then(|| StandIn::Query(render::without_rows(columns, engine.names().dialect)))
        };
        let now = engine.now;
        let unit = node.model.schedule.unit;
        let renderer = Renderer::new(engine.language(), layout, &tables, now).with_stand_ins(&stand_in);
        let renderer = renderer.at(unit.latest_whole(now), now);
        let table = node.placement.table().and_then(|id| tables.get(&id));
        let this = table.map_or(node.name(), |table| &table.name);
        Error::check(refusals(&renderer, node, this).map(|error| error.context(node.name())))?;
        lock(&doubts).extend(renderer.take_doubts());
        Ok(())
    })?;
    let mut doubts = std::mem::take(&mut *lock(&doubts));
    // The readers of an embedded model, and the users of an audit, each find its warnings.
    let key = |doubt: &Error| (doubt.location().map(|at| (at.path.clone(), at.line)), doubt.message().to_owned());
    doubts.sort_by_cached_key(key);
    doubts.dedup_by_key(|doubt| key(doubt));
    Ok([warnings, doubts].concat())
}

/// Any other error, such as a macro's, is left for the stage at which the SQL runs.
fn refusals(renderer: &Renderer<'_>, node: &Node, this: &crate::ObjectName) -> impl Iterator<Item = Error> + use<> {
    let model = &node.model;
    let statements = &model.statements;
    let stage = RuntimeStage::Evaluating;
    let mut errors = Vec::new();
    errors.extend(model.query.as_ref().and_then(|_| renderer.query(node, stage).err()));
    for (list, stage) in [
        (&statements.pre, RuntimeStage::Creating),
        (&statements.pre, stage),
        (&statements.post, RuntimeStage::Creating),
        (&statements.post, stage),
        (&statements.on_virtual_update, RuntimeStage::Promoting),
    ] {
        errors.extend(renderer.statements(node, list, stage, this).err());
    }
    if let Kind::UniqueKey(unique) = &model.kind {
        errors.extend(renderer.merge_clauses(node, unique, this).err());
    }
    let rows = Relation::Object(this.clone());
    errors.extend(model.audits.iter().filter_map(|audit| renderer.audit(node, audit, &rows).err()));
    errors.dedup_by(|later, earlier| later.message() == earlier.message());
    errors.into_iter().filter(|error| error.kind() == crate::ErrorKind::Unsupported || error.is_fatal())
}

fn reprint_notice(node: &Node) -> Error {
    Error::project("the warehouse rejects the query as it is written, so the translator reprints it")
        .context(node.name())
        .with_hint("`sqlweir plan --explain` shows what is sent")
        .at(node.model.query.as_ref().unwrap_or(&node.model.header).start())
}
