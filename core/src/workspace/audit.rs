//! `audit`: runs audits over what is already built.

use std::sync::Mutex;

use serde::Serialize;

use super::Workspace;
use crate::execute::audit;
use crate::macros::Stage;
use crate::render::{Renderer, StandIn};
use crate::sessions::lock;
use crate::snapshot::{Layout, Node, PROD};
use crate::sql::Relation;
use crate::state::{State, Table, Tables};
use crate::{Error, Event, ObjectName, Observer, PlanOptions, Result, TimeRange, graph, script};

/// The options of `sqlweir audit`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Selectors for the models to audit, or else all.
    pub models: Vec<String>,
    /// Audit this environment as it was planned, rather than the project's files as they are.
    pub environment: Option<String>,
    /// The first day or moment of time-range models to audit.
    pub start: Option<String>,
    /// The last.
    pub end: Option<String>,
}

/// The outcome of one audit of one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditResult {
    /// The model.
    pub model: ObjectName,
    /// The audit's name.
    pub audit: String,
    /// Whether a failure holds back a write.
    pub blocking: bool,
    /// How many rows offend.
    pub rows: u64,
    /// The failure, with a few of those rows.
    pub failure: Option<Error>,
}

impl Workspace {
    /// Runs audits, parents first. A model that has no table yet is skipped with a warning.
    pub fn audit(&self, options: &AuditOptions, observer: &dyn Observer) -> Result<Vec<AuditResult>> {
        let (engine, (start, end)) = (&self.engine, self.window(options.start.as_deref(), options.end.as_deref())?);
        let (layout, state) = self.built_layout(options.environment.as_deref())?;
        let selected =
            self.select(&options.models, &layout.nodes.iter().map(|node| node.model.clone()).collect::<Vec<_>>())?;
        let stand_in =
            |_: usize, node: &Node| built_table(node, &state.tables).map(|table| StandIn::Object(table.name.clone()));
        let mut queries = Vec::new();
        for (index, node) in layout.nodes.iter().enumerate() {
            if node.model.audits.is_empty() || !(selected.is_empty() || selected.contains(node.name())) {
                continue;
            }
            let range = TimeRange::new(start.unwrap_or(node.snapshot.start), end.unwrap_or(engine.now));
            let renderer = Renderer::new(engine.names(), &layout, &state.tables, engine.now)
                .at(range, engine.now)
                .with_stand_ins(&stand_in);
            let rows = match built_table(node, &state.tables) {
                Some(table) if start.is_some() || end.is_some() => {
                    script::audited_rows(&renderer, node, table, &table.name)?
                }
                None if node.model.kind.is_stored() => {
                    observer.notify(&Event::Warning(unbuilt(node).context("not audited")));
                    continue;
                }
                _ => renderer.relation(index, Stage::Auditing)?.unwrap_or(Relation::Object(node.name().clone())),
            };
            let all: Vec<_> = (0..node.model.audits.len()).collect();
            queries.extend(
                audit::queries(&renderer, node, &all, &rows)?
                    .into_iter()
                    .map(|query| (node.name(), query, Mutex::new(None))),
            );
        }
        graph::each(&queries, engine.workers, |(model, query, outcome)| {
            *lock(outcome) =
                engine.warehouse.with(|connection| query.run(connection)).map_err(|error| error.context(model))?;
            Ok(())
        })?;
        let results = queries.into_iter().map(|(model, query, outcome)| {
            let (rows, failure) = lock(&outcome).take().unzip();
            let (audit, blocking, failure) =
                (query.audit.name.clone(), query.audit.blocking, failure.map(|error| error.context(model)));
            AuditResult { model: model.clone(), audit, blocking, rows: rows.unwrap_or(0), failure }
        });
        Ok(results.collect())
    }

    /// The layout of an environment or, without one, the one that the project's files would have in prod.
    pub(super) fn built_layout(&self, environment: Option<&str>) -> Result<(Layout, State)> {
        let Some(name) = environment else {
            let (draft, state) =
                self.draft(&PlanOptions { environment: Some(PROD.into()), ..PlanOptions::default() })?;
            return Ok((draft.intent.layout(&state)?, state));
        };
        let name = self.environment_name(Some(name))?;
        let state = self.engine.store.load(&[PROD, &name])?;
        let environment = state.environment(&name)?;
        Ok((Layout::resolve(environment, &self.definitions(environment)?, state.prod(), &state.tables)?, state))
    }
}

/// The table that has the node's data: its placement's, or else a preview that some environment made of it.
pub(super) fn built_table<'t>(node: &Node, tables: &'t Tables) -> Option<&'t Table> {
    let own = tables.get(&node.placement.table()?).filter(|table| table.exists());
    let is_its_preview = |table: &&Table| {
        let version = table.preview.as_ref().map(|preview| preview.version);
        table.exists() && version == Some(node.snapshot.version) && table.revision == node.snapshot.revision
    };
    own.filter(|table| table.revision == node.snapshot.revision || !node.is_forward_only())
        .or_else(|| tables.values().find(is_its_preview))
}

pub(super) fn unbuilt(node: &Node) -> Error {
    Error::usage(format!("{} has not been built as it is now", node.name())).with_hint("`sqlweir plan dev` builds it")
}
