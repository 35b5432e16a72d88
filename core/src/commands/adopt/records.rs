//! Makes the records that a first plan of the deployed definitions would have left, over SQLMesh's tables.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::found::{self, Found};
use super::{AdoptedModel, Adoption, Deployment, Standing};
use crate::adapter::{Column, ObjectKind};
use crate::base::digest::Hasher;
use crate::base::graph;
use crate::base::sync::lock;
use crate::base::time::DAY;
use crate::commands::projects::Absent;
use crate::engine::{Engine, describe_model};
use crate::model::{Kind, Model, OnChange};
use crate::plan::intent::{self, Request};
use crate::render::Renderer;
use crate::snapshot::{Definitions, Layout, Node, fingerprint};
use crate::sql::columns;
use crate::stages::switch::SwitchInputs;
use crate::stages::{Intent, Stages};
use crate::state::{History, State, Status, Table, Tables, Update, ViewRecord};
use crate::{Error, ObjectName, PlanOptions, Result, TimeRange, Timestamp, project};

type AllFound<'a> = BTreeMap<ObjectName, Found<'a>>;

/// Works out what adopting would record. `state` has no prod, though it may have other environments.
pub(crate) fn survey(engine: &Engine, files: &[Arc<Model>], state: &State, deployment: Deployment) -> Result<Adoption> {
    let by_name: HashMap<_, _> = files.iter().map(|file| (&file.name, file.as_ref())).collect();
    let found = found::find(engine, &deployment, &by_name)?;
    let state = &with_tables_set_aside(state);
    let intent = intend(engine, &found, state, &deployment)?;
    let Stages { layout, mut tables, edits, .. } = Stages::build(&intent, state, None, engine.target())?;
    tables.retain(|id, _| !state.tables.contains_key(id));

    let engines = engine.engines(&layout)?;
    let stored =
        || layout.nodes.iter().filter_map(|node| Some((node, node.placement.table()?, found.get(node.name())?)));
    for (node, id, found) in stored() {
        tables.entry(id).and_modify(|table| take_over(engines.of(&node.model), table, node, found));
    }
    let mut warnings = check_queries(engine, &layout, &found, &mut tables)?;
    // The switch that would publish these tables gives the records of their views. Its operations are never run.
    let publications = &BTreeMap::new();
    let target = engine.target();
    let inputs = SwitchInputs {
        intent: &intent,
        layout: &layout,
        tables: &tables,
        publications,
        catalog: None,
        own_schemas: &state.schemas,
        target,
        link: None,
    };
    let mut update = inputs.switch(&edits, None)?.update;
    tables.extend(update.tables.drain(..).map(|table| (table.id, table)));
    for (node, id, found) in stored() {
        let view = view_record(engines.of(&node.model), &layout, &tables, node, found);
        tables.entry(id).and_modify(|table| table.built.view = view);
        warnings.extend(found.table.as_ref().filter(|_| found.object.is_none()).map(|table| {
            Error::state(format!("{table} is not in the warehouse, so the next plan builds {} again", node.name()))
        }));
    }

    let deployed = layout.nodes.iter().filter_map(|node| {
        let found = found.get(node.name())?;
        let table = node.placement.table().and_then(|id| tables.get(&id));
        let intervals = table.map(|table| table.built.ledger.clone()).unwrap_or_default();
        Some(AdoptedModel {
            model: node.name().clone(),
            table: found.table.clone(),
            intervals,
            standing: found.standing.clone(),
        })
    });
    let new = files.iter().filter(|file| !found.contains_key(&file.name)).map(|file| AdoptedModel {
        model: file.name.clone(),
        table: None,
        intervals: Default::default(),
        standing: Standing::OnlyInProject,
    });
    let models = deployed.chain(new).collect();
    Ok(Adoption {
        sqlmesh_version: deployment.release.clone(),
        state_schema: deployment.schema.clone(),
        other_environments: deployment.other_environments.clone(),
        models,
        warnings,
        definitions: intent.definitions,
        update: Update { tables: tables.into_values().collect(), ..update },
        deployment,
    })
}

/// Makes the tables that other environments have built look like no model's, so that each adopted one gets a new id.
fn with_tables_set_aside(state: &State) -> State {
    let mut state = state.clone();
    for table in state.tables.values_mut() {
        table.revise(Hasher::new("set aside").digest(table.id).finish());
    }
    state
}

fn intend(engine: &Engine, found: &AllFound<'_>, state: &State, deployment: &Deployment) -> Result<Intent> {
    let names = engine.names();
    let now = engine.now;
    let models = project::in_order(found.values().map(|found| found.model.clone()))?;
    let models: Vec<_> =
        models.into_iter().map(|model| (model.clone(), fingerprint::of(&model, names.dialect))).collect();
    let definitions: Definitions = models.iter().map(|(model, hashes)| (hashes.definition, model.clone())).collect();
    let options = PlanOptions::default();
    let request = Request {
        projects: Absent::default().records(engine, None)?,
        ..Request::for_prod(&options, now, &engine.user)
    };
    let mut intent = intent::draft(&models, &definitions, state, &request, engine.target())?.intent;
    let mut starts = HashMap::new();
    for snapshot in &mut intent.environment.snapshots {
        let Some(Found { model, intervals, .. }) = found.get(&snapshot.name) else { continue };
        // A start that is relative or implied was settled when SQLMesh first built the table.
        let first = intervals.hull().map(|held| held.start);
        let moves = |text: &str| Timestamp::parse(text, now).ok() != Timestamp::parse(text, now.plus(400 * DAY)).ok();
        snapshot.start = match model.schedule.start.as_deref() {
            Some(text) => first.filter(|_| moves(text)),
            None => model.reads.iter().filter_map(|name| starts.get(name).copied()).chain(first).min(),
        }
        .unwrap_or(snapshot.start);
        starts.insert(&model.name, snapshot.start);

        let names = names.on(model.gateway());
        let own = model.name.schema();
        let name = model.name.name();
        let catalog = deployment.view_catalog.as_deref().map(|catalog| names.dialect.fold_unquoted(catalog));
        if let Some(view) = snapshot.view.as_mut().filter(|_| !intent.environment.dev_only) {
            *view = names.schema(catalog.as_deref().or(own.catalog()), own.name()).object(name);
        }
    }
    Ok(intent)
}

/// Points a new record at SQLMesh's table. If that is missing, the next command finds it gone and builds it.
fn take_over(engine: &Engine, table: &mut Table, node: &Node, found: &Found<'_>) {
    let dialect = engine.names().dialect;
    let now = engine.now;
    table.name = found.table.clone().unwrap_or_else(|| table.name.clone());
    table.restated_at = found.deployed.next_restatement.map_or(now, |next| next.plus(-1).min(now));
    table.built.status = Status::Created;
    let Some((kind, columns)) = &found.object else { return };
    table.kind = *kind;
    table.built.columns = columns.clone();
    if table.history != History::Fixed {
        table.record(&found.intervals, table.unit);
    }
    if table.history == History::Fixed || *kind != ObjectKind::Table || !found.intervals.is_empty() {
        table.built.status = Status::Filled;
    }
    // A restatement that was cut short has left rows that would otherwise be added twice.
    table.built.start_over = table.history == History::Accumulated && found.intervals.is_empty() && !table.protected;
    table.built.audited = node.model.audits.iter().map(|audit| fingerprint::of_audit(audit, dialect)).collect();
}

/// Has the warehouse check each query, which SQLMesh would have translated first, against its table's columns.
fn check_queries(engine: &Engine, layout: &Layout, found: &AllFound<'_>, tables: &mut Tables) -> Result<Vec<Error>> {
    let engines = engine.engines(layout)?;
    let answers = Mutex::new(BTreeMap::new());
    let reprinted = Mutex::new(Vec::new());
    let is_checked = |node: &Node| {
        let is_runnable = |part: &Node| found.get(part.name()).is_some_and(|found| found.is_runnable);
        found.get(node.name()).is_some_and(|found| found.object.is_some())
            && layout.with_embedded(node).into_iter().all(is_runnable)
            && node.model.query.is_some()
            && node.model.statements.pre.is_empty()
    };
    graph::failures(graph::walk(&vec![Vec::new(); layout.nodes.len()], engine.workers, |index| {
        let node = &layout.nodes[index];
        if is_checked(node) {
            let engine = engines.of(&node.model);
            let ask = |renderer: Renderer<'_>| {
                let probe = renderer.probe(node)?;
                engine.warehouse.with(|connection| describe_model(connection, &node.model, probe.as_deref()))
            };
            let answer = ask(renderer(engine, layout, tables, node)).or_else(|error| {
                let is_rejected = error.kind() == crate::ErrorKind::Warehouse;
                let again = is_rejected.then(|| ask(renderer(engine, layout, tables, node).trying_reprint()));
                again.and_then(Result::ok).inspect(|_| lock(&reprinted).push(index)).ok_or(error)
            });
            match answer {
                Err(error) if error.is_fatal() => return Err(error),
                answer => drop(lock(&answers).insert(index, answer)),
            }
        }
        Ok(())
    }))?;

    let mut warnings = Vec::new();
    for (index, answer) in std::mem::take(&mut *lock(&answers)) {
        let node = &layout.nodes[index];
        let Some(table) = node.placement.table().and_then(|id| tables.get_mut(&id)) else { continue };
        let dialect = engines.of(&node.model).names().dialect;
        table.built.reprinted = lock(&reprinted).contains(&index);
        let lacking = |returned: Vec<Column>| -> Vec<_> {
            let lacking = table.built.columns.iter().filter(|column| !columns::is_among(column, &returned, dialect));
            lacking.map(|column| column.name.clone()).collect()
        };
        match answer.map(lacking) {
            Ok(lacking) if lacking.is_empty() => {}
            Ok(lacking) if node.model.policy.on_destructive_change == OnChange::Ignore => {
                table.built.unfilled = lacking
            }
            Ok(lacking) => warnings.push(
                Error::project(format!(
                    "the query of {} does not return its table's `{}`",
                    node.name(),
                    lacking.join("`, `")
                ))
                .with_hint("give each expression the name that SQLMesh gave it, and plan that change before a run"),
            ),
            Err(error) => warnings.push(
                error
                    .context(format!("the deployed query of {} does not run as it is written", node.name()))
                    .with_hint("correct its file; `plan --forward-only` then keeps the table"),
            ),
        }
    }
    Ok(warnings)
}

/// Renders a model for the last interval that it holds.
fn renderer<'a>(engine: &'a Engine, layout: &'a Layout, tables: &'a Tables, node: &Node) -> Renderer<'a> {
    let unit = node.model.schedule.unit;
    let now = engine.now;
    let held = node.placement.table().and_then(|id| tables.get(&id)?.built.ledger.hull());
    let end = held.map_or(unit.floor(now), |held| held.end);
    Renderer::new(engine.language(), layout, tables, now).at(TimeRange::new(unit.shift(end, -1), end), now)
}

/// A record without a signature has the next command create the view again.
fn view_record(
    engine: &Engine,
    layout: &Layout,
    tables: &Tables,
    node: &Node,
    found: &Found<'_>,
) -> Option<ViewRecord> {
    let is_view = |(kind, _): &&(ObjectKind, _)| *kind != ObjectKind::Table && matches!(node.model.kind, Kind::View(_));
    let (_, columns) = found.object.as_ref().filter(is_view)?;
    let is_current = !columns.is_empty() && !found.deployed.snapshot.outlived_parents();
    let renderer = renderer(engine, layout, tables, node);
    Some(match renderer.view(node) {
        Ok(record) => ViewRecord { signature: record.signature.filter(|_| is_current), ..record },
        Err(_) => {
            let parents = layout.with_embedded(node).into_iter().flat_map(|part| layout.parents(part));
            let reads = parents.filter_map(|parent| tables.get(&parent.placement.table()?));
            ViewRecord {
                query: node.model.query.iter().map(|query| query.text.as_str()).collect(),
                reads: reads.map(|table| table.name.clone()).collect(),
                signature: None,
                range: renderer.range,
                execution_time: renderer.execution_time,
                storage: node.model.storage.clone(),
            }
        }
    })
}
