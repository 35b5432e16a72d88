//! The commands that only look: `render`, `evaluate`, `fetchdf`, `lint`, `info`, `environments` and `table_name`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Commands;
use super::audit::{built_table, unbuilt};
use crate::adapter::{Column, Dialect, Row, Rows};
use crate::macros::python::Sink;
use crate::macros::{self, RuntimeStage};
use crate::model::{Code, Kind, Model, Seed};
use crate::project::seed::Seeds;
use crate::render::{Renderer, StandIn, without_rows};
use crate::snapshot::{Layout, Node, PROD};
use crate::state::Tables;
use crate::{Error, Event, Observer, RangeSet, Result, TimeRange, Timestamp, sql};

/// The options of `sqlweir render` and `sqlweir evaluate`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RenderOptions {
    /// What the `@start_*` macros give, or else the start of the last whole interval.
    pub start: Option<String>,
    /// What the `@end_*` macros give, or else the end of that interval.
    pub end: Option<String>,
    /// Selectors for the models whose queries are put in place of their names.
    pub expand: Vec<String>,
    /// The dialect in which `render` gives the query, or else the warehouse's.
    pub dialect: Option<String>,
}

/// What a project has.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Info {
    /// The gateway in use. It is empty where the project names none.
    pub gateway: String,
    /// Its connection's `type`.
    pub warehouse: String,
    /// The `type` of its `state_connection`, if it has one.
    pub state: Option<String>,
    /// How many models there are.
    pub models: usize,
    /// How many audits are applied to them or stand alone.
    pub audits: usize,
    /// How many Jinja and Python macros there are.
    pub macros: usize,
}

/// An environment that exists.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EnvironmentSummary {
    /// Its name.
    pub name: String,
    /// When clean-up may remove it, if ever.
    pub expires_at: Option<Timestamp>,
    /// Whether that time has come.
    pub has_expired: bool,
}

impl Commands {
    pub(crate) fn render(&self, model: &str, options: &RenderOptions) -> Result<String> {
        let models = &self.project()?.models;
        let model = self.find(model, models)?;
        let own = self.engine.names().on(model.gateway()).dialect;
        let dialect = options.dialect.as_ref().map_or(Ok(own), |name| own.target(&name.to_lowercase()))?;
        if let Kind::Seed(file) = &model.kind {
            return match dialect.is_foreign() {
                true => Err(Error::usage("a seed is printed only in the warehouse's dialect")
                    .with_hint("leave out `--dialect`")),
                false => self.seed_query(model, file, dialect),
            };
        }
        let name = &model.name;
        let expanded = self.select(&options.expand, models)?;
        let stand_in = |_: usize, node: &Node| {
            let is_inlined =
                node.model.kind == Kind::Embedded || (expanded.contains(node.name()) && node.name() != name);
            Some(if is_inlined && node.model.query.is_some() { StandIn::Inline } else { StandIn::Unchanged })
        };
        let layout = Layout::unplaced(models);
        let tables = Tables::new();
        let (node, renderer) = self.renderer(name, &layout, &tables, options)?;
        let renderer = renderer.with_stand_ins(&stand_in).showing(dialect);
        let query = query_of(node, &renderer)?;
        let doubts = renderer.take_doubts().into_iter().map(|doubt| {
            let place = doubt.location().map(|place| format!("{place}: ")).unwrap_or_default();
            format!("-- {place}{}\n", doubt.message().replace(['\n', '\r'], " "))
        });
        Ok(doubts.collect::<BTreeSet<_>>().into_iter().chain([query]).collect())
    }

    /// A query that gives a seed's rows.
    fn seed_query(&self, model: &Model, file: &Seed, dialect: &Dialect) -> Result<String> {
        let cell = |(column, cell): (&Column, &Option<String>)| {
            let literal = cell.as_deref().map_or_else(|| "NULL".to_owned(), |text| dialect.string(text));
            format!(
                "CAST({literal} AS {}) AS {}",
                sql::cast_type(&column.data_type, dialect),
                dialect.quote(&column.name)
            )
        };
        let select =
            |row: &Row| format!("SELECT {}", Vec::from_iter(model.columns.iter().zip(row).map(cell)).join(", "));
        let mut selects = Vec::new();
        self.seeds(None).rows(model, file, &mut |rows| {
            selects.extend(rows.iter().map(select));
            Ok(())
        })?;
        Ok(if selects.is_empty() { without_rows(&model.columns, dialect) } else { selects.join("\nUNION ALL ") })
    }

    pub(crate) fn evaluate(
        &self,
        model: &str,
        options: &RenderOptions,
        limit: u64,
        observer: &dyn Observer,
    ) -> Result<Rows> {
        let model = self.find(model, &self.project()?.models)?;
        let engine = &*self.engine.of(model)?;
        let name = &model.name;
        let (layout, state) = self.built_layout(None)?;
        let missing = RefCell::new(None);
        let stand_in = |_: usize, node: &Node| match built_table(node, &state.tables) {
            Some(table) => Some(StandIn::Object(table.name.clone())),
            None if !node.model.kind.is_stored() => None,
            // A parent that has changed and has not been planned yet is computed on the way.
            None if node.model.query.is_some() && !node.model.reads_itself => Some(StandIn::Inline),
            None => missing.replace(Some(unbuilt(node))).and(None),
        };
        let (node, renderer) = self.renderer(name, &layout, &state.tables, options)?;
        let range = self.rendered_range(node, options)?;
        for warning in lacking_parents(node, range, &layout, &state.tables) {
            observer.notify(&Event::Warning(warning));
        }
        let renderer = renderer.with_stand_ins(&stand_in).linked(engine.link());
        if let Some(code) = &model.python {
            let rows = frames_of(node, code, &renderer, limit).map_err(|error| error.context(name));
            return Error::check(missing.take()).and(rows);
        }
        let seed = layout.node(name).filter(|node| matches!(node.model.kind, Kind::Seed(_)));
        let query = match seed.map(|node| built_table(node, &state.tables).ok_or_else(|| unbuilt(node))).transpose()? {
            Some(table) => format!("SELECT * FROM {}", engine.names().sql(&table.name)),
            None => query_of(node, &renderer)?,
        };
        Error::check(missing.take())?;
        let alias = engine.names().dialect.quote("query");
        let fetch = |query: &str| {
            let query = format!("SELECT * FROM (\n{query}\n) AS {alias} LIMIT {limit}");
            engine.warehouse.with(|connection| connection.query(&query))
        };
        let rows = fetch(&query).or_else(|error| match error.kind() {
            crate::ErrorKind::Warehouse => {
                query_of(node, &renderer.trying_reprint()).and_then(|query| fetch(&query)).map_err(|_| error)
            }
            _ => Err(error),
        });
        rows.map_err(|error| match &model.query {
            Some(query) if error.kind() == crate::ErrorKind::Warehouse => error.context(name).at(query.start()),
            _ => error.context(name),
        })
    }

    fn renderer<'a>(
        &'a self,
        name: &crate::ObjectName,
        layout: &'a Layout,
        tables: &'a Tables,
        options: &RenderOptions,
    ) -> Result<(&'a Node, Renderer<'a>)> {
        let node = layout.node(name).ok_or_else(|| Error::usage(format!("there is no model `{name}`")))?;
        let range = self.rendered_range(node, options)?;
        let now = self.engine.now;
        Ok((
            node,
            Renderer::new(self.engine.target().on(node.model.gateway()).language, layout, tables, now).at(range, now),
        ))
    }

    fn rendered_range(&self, node: &Node, options: &RenderOptions) -> Result<TimeRange> {
        let (start, end) = self.window(options.start.as_deref(), options.end.as_deref())?;
        let unit = node.model.schedule.unit;
        let now = self.engine.now;
        let end =
            end.unwrap_or_else(|| unit.floor(now).max(start.map_or(Timestamp::MIN, |start| unit.shift(start, 1))));
        Ok(TimeRange::new(start.unwrap_or(unit.floor(end.plus(-1))), end))
    }

    pub(crate) fn query(&self, sql: &str) -> Result<Rows> {
        let tokens = sql::lexer::tokenize(sql, self.engine.names().dialect);
        if tokens.iter().all(|token| token.is(";")) {
            return Err(Error::usage("the statement is empty").with_hint("give one in quotes, such as 'SELECT 1'"));
        }
        // A plain query leaves an embedded warehouse open to other readers.
        if !tokens.first().is_some_and(|first| first.is_any(&["SELECT", "FROM", "SHOW", "DESCRIBE"])) {
            self.engine.allow_writes();
        }
        self.engine.warehouse.with(|connection| connection.query(sql))
    }

    pub(crate) fn lint(&self, selectors: &[String]) -> Result<Vec<Error>> {
        let project = self.project()?;
        if !self.engine.configs().any(|config| config.linter.enabled) {
            return Ok(vec![
                Error::usage("the linter is not enabled").with_hint("set `linter.enabled` in config.yaml"),
            ]);
        }
        if self.engine.configs().all(|config| config.linter.rules.is_empty() && config.linter.warn_rules.is_empty()) {
            return Ok(vec![
                Error::usage("the linter has no rules").with_hint("list them in `linter.rules`, or set it to `ALL`"),
            ]);
        }
        let only = Some(self.select(selectors, &project.models)?).filter(|only| !only.is_empty());
        self.lint_projects(only.as_ref())
    }

    pub(crate) fn info(&self) -> Result<Info> {
        let project = self.files()?;
        let config = &self.engine.config;
        Ok(Info {
            gateway: config.gateway.clone(),
            warehouse: config.connection.settings.kind().to_owned(),
            state: config.state_connection.as_ref().map(|state| state.settings.kind().to_owned()),
            models: project.models.iter().filter(|model| model.kind != Kind::Audit).count(),
            audits: project.models.iter().map(|model| model.audits.len()).sum(),
            macros: project.macros.jinja.len() + project.macros.python.len(),
        })
    }

    pub(crate) fn check_connections(&self) -> Result<()> {
        for engine in self.engine.in_use() {
            engine.warehouse.with(|connection| connection.query("SELECT 1")).map_err(|error| engine.blame(error))?;
        }
        self.engine.store.load(&[]).map(drop)
    }

    pub(crate) fn environments(&self) -> Result<Vec<EnvironmentSummary>> {
        let state = self.engine.store.load(&[])?;
        let config = &self.engine.config;
        let summaries = state.existing().map(|header| {
            let expires_at = header
                .expires_at
                .filter(|time| *time == Timestamp::EPOCH || !config.pinned_environments.contains(&header.name));
            EnvironmentSummary {
                name: header.name.clone(),
                expires_at,
                has_expired: expires_at.is_some_and(|time| time <= self.engine.now),
            }
        });
        Ok(summaries.collect())
    }

    pub(crate) fn table_name(&self, model: &str, environment: Option<&str>) -> Result<String> {
        self.physical_name(model, environment, |node| node.placement.table())
    }

    pub(crate) fn promoted_table_name(&self, model: &str, environment: Option<&str>) -> Result<String> {
        self.physical_name(model, environment, |node| node.placement.table().map(|_| node.snapshot.version))
    }

    fn physical_name(
        &self,
        model: &str,
        environment: Option<&str>,
        choose: impl Fn(&Node) -> Option<crate::base::digest::Digest>,
    ) -> Result<String> {
        let (layout, state) = self.built_layout(Some(&self.environment_name(environment)?))?;
        let models: Vec<_> = layout.nodes.iter().map(|node| node.model.clone()).collect();
        let model = self.find(model, &models)?;
        let engine = self.engine.of(model)?;
        let name = match layout.node(&model.name).and_then(choose) {
            None if model.kind == Kind::External => model.name.clone(),
            None => {
                return Err(Error::usage(format!(
                    "{} is of kind {}, which has no table",
                    model.name,
                    model.kind.name()
                )));
            }
            Some(id) => match state.tables.get(&id) {
                Some(table) => table.name.clone(),
                None if layout.dev_only => engine.target().naming.view(&model.name, PROD)?,
                None => engine.target().naming.of(model).table(&model.name, &id),
            },
        };
        Ok(engine.names().sql(&name))
    }
}

pub(super) fn query_of(node: &Node, renderer: &Renderer<'_>) -> Result<String> {
    match node.model.audits.first().filter(|_| node.model.kind == Kind::Audit) {
        Some(audit) => renderer.audit(node, audit, &sql::Relation::Object(node.name().clone())),
        None => renderer.query(node, RuntimeStage::Evaluating),
    }
}

/// A warning for each incremental parent whose table has not been computed for some of the range.
fn lacking_parents(node: &Node, range: TimeRange, layout: &Layout, tables: &Tables) -> Vec<Error> {
    let warning = |parent: &Node| {
        let lacking = RangeSet::from(range).minus(&built_table(parent, tables)?.reach());
        let message = format!("{} has not been computed for {lacking}, so rows may be missing", parent.name());
        (!lacking.is_empty())
            .then(|| Error::usage(message).with_hint("plan or run it, or choose `--start` and `--end`"))
    };
    let parents = layout.with_embedded(node).into_iter().flat_map(|part| layout.parents(part));
    let incremental: BTreeMap<_, _> =
        parents.filter(|parent| parent.model.kind.is_incremental()).map(|parent| (parent.name(), parent)).collect();
    incremental.into_values().filter_map(warning).collect()
}

fn frames_of(node: &Node, code: &Code, renderer: &Renderer<'_>, limit: u64) -> Result<Rows> {
    let columns = node.model.returned_columns(renderer.names.dialect);
    let mut rows = Vec::new();
    let sink = Sink::Memory { columns: &columns, rows: &mut rows, limit: usize::try_from(limit).unwrap_or(usize::MAX) };
    renderer.in_context(node, &node.model.macros, RuntimeStage::Evaluating, node.name(), |context| {
        macros::python::frames(context, code, sink)
    })?;
    Ok(Rows::new(columns.into_iter().map(|column| column.name).collect(), rows))
}
