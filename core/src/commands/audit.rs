//! `audit`: runs audits over what is already built.

use std::sync::Mutex;

use serde::Serialize;

use super::Commands;
use crate::base::graph;
use crate::base::sync::lock;
use crate::base::time::DAY;
use crate::macros::RuntimeStage;
use crate::render::{Renderer, StandIn, audit, batch};
use crate::snapshot::{Layout, Node, PROD};
use crate::sql::Relation;
use crate::stages::{Calendar, Limits};
use crate::state::{History, State, Status, Table, Tables};
use crate::{Error, ErrorKind, Event, ObjectName, Observer, PlanOptions, RangeSet, Result, TimeRange, Timestamp};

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

impl Commands {
    pub(crate) fn audit(&self, options: &AuditOptions, observer: &dyn Observer) -> Result<Vec<AuditResult>> {
        let engine = &self.engine;
        let (start, end) = self.window(options.start.as_deref(), options.end.as_deref())?;
        let (layout, state) = self.built_layout(options.environment.as_deref())?;
        let selected =
            self.select(&options.models, &layout.nodes.iter().map(|node| node.model.clone()).collect::<Vec<_>>())?;
        let stand_in =
            |_: usize, node: &Node| built_table(node, &state.tables).map(|table| StandIn::Object(table.name.clone()));
        let limits = Limits { now: engine.now, start, end, ..Limits::default() };
        let mut queries = Vec::new();
        for (index, node) in layout.nodes.iter().enumerate() {
            if node.model.audits.is_empty() || !(selected.is_empty() || selected.contains(node.name())) {
                continue;
            }
            let engine = &*engine.of(&node.model)?;
            let range = TimeRange::new(start.unwrap_or(node.snapshot.start), end.unwrap_or(engine.now));
            let renderer = Renderer::new(engine.language(), &layout, &state.tables, engine.now)
                .linked(engine.link())
                .at(range, engine.now)
                .with_stand_ins(&stand_in);
            let rows = match built_table(node, &state.tables) {
                Some(table) if start.is_some() || end.is_some() => {
                    batch::audited_rows(&renderer, node, table, &table.name)?
                }
                None if node.model.kind.is_stored() => {
                    if limits.has_window() {
                        return Err(unbuilt(node).context("cannot audit a window"));
                    }
                    observer.notify(&Event::Warning(unbuilt(node).context("not audited")));
                    continue;
                }
                _ => renderer.relation(index, RuntimeStage::Auditing)?.unwrap_or(Relation::Object(node.name().clone())),
            };
            let holders = if node.is_transparent() { layout.inputs(node) } else { vec![node] };
            let holders = holders.into_iter().filter_map(|holder| Some((holder, built_table(holder, &state.tables)?)));
            let unseen = holders.map(|(holder, table)| uncomputed(holder, table, &limits, observer));
            let unseen = unseen.collect::<Result<Vec<_>>>()?.into_iter().flatten().next();
            let all: Vec<_> = (0..node.model.audits.len()).collect();
            for mut query in audit::queries(&renderer, node, &all, &rows)? {
                let is_rejected = |sql: &str| engine.warehouse.with(|connection| connection.describe(sql)).is_err();
                if query.over.is_some() && is_rejected(&query.sql) {
                    let reprinted = renderer.reprinted_audit(node, query.audit, &rows).ok();
                    query.sql = reprinted.filter(|sql| !is_rejected(sql)).unwrap_or(query.sql);
                }
                let failure = unseen.as_ref().map(|what| {
                    let message = format!("the audit `{}` cannot vouch for {what}", query.audit.name);
                    Error::new(ErrorKind::Audit, message).with_hint("`sqlweir run` computes what is due, and audits it")
                });
                queries.push((node, query, Mutex::new(failure.map(|failure| (0, failure)))));
            }
        }
        let shown = engine.config.keep_failing_rows.min(crate::execute::audit::SHOWN_ROWS);
        graph::each(&queries, engine.workers, |(node, query, outcome)| {
            let found = engine
                .of(&node.model)?
                .warehouse
                .with(|connection| query.run(connection, shown))
                .map_err(|error| error.context(node.name()))?;
            if let Some(failure) = found {
                *lock(outcome) = Some((failure.count, failure.error(&query.audit.name, None)));
            }
            Ok(())
        })?;
        let results = queries.into_iter().map(|(node, query, outcome)| {
            let model = node.name();
            let (rows, failure) = lock(&outcome).take().unzip();
            let audit = query.audit.name.clone();
            let blocking = query.audit.blocking;
            let failure = failure.map(|error| {
                let subject = crate::Subject { model: Some(model.clone()), ..error.subject().clone() };
                error.about(subject).context(model)
            });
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

/// Names what was asked to be audited and has never been computed. It warns of rows that are not what they seem.
fn uncomputed(node: &Node, table: &Table, limits: &Limits, observer: &dyn Observer) -> Result<Option<String>> {
    if table.history == History::Fixed {
        return Ok(None);
    }
    let mut calendar = Calendar::new(limits);
    let window = TimeRange::new(limits.start.unwrap_or(Timestamp::MIN), limits.end.unwrap_or(Timestamp::MAX));
    let asked = node.model.schedule.unit.widen(window);
    let reach = table.reach();
    let lacking = match limits.end {
        Some(_) if node.model.kind.is_incremental() => calendar.lacking(node, table, limits.now)?,
        _ => calendar.overdue(node, table)?,
    };
    let absent = lacking.minus(&reach).union(&table.built.assumed).within(asked);
    let warn = |ranges: RangeSet, what: &str| {
        if !ranges.is_empty() {
            let message = format!("{} {what}: {ranges}", node.name());
            observer.notify(&Event::Warning(Error::new(ErrorKind::Audit, message)));
        }
    };
    warn(table.built.stale.within(asked), "is audited on rows that are still to be restated");
    Ok(match () {
        () if limits.has_window() && !absent.is_empty() => {
            Some(format!("{absent}, which has not been computed in {}", node.name()))
        }
        () if table.built.status != Status::Filled => {
            Some(format!("{}, in which nothing has been computed", node.name()))
        }
        () if limits.has_window() && node.model.kind.is_incremental() && reach.within(asked).is_empty() => {
            let shown = TimeRange::new(limits.start.unwrap_or(window.end.plus(-DAY)), limits.end.unwrap_or(limits.now));
            Some(format!("{shown}, of which {} has computed nothing", node.name()))
        }
        () => {
            warn(absent, "is not audited where it has not been computed");
            None
        }
    })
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
