//! Finds the columns of changed models without building anything, which also has the warehouse check their queries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError, RwLock};

use crate::adapter::{Column, ObjectKind};
use crate::base::graph;
use crate::base::sync::{lock, read, write};
use crate::engine::{Engine, Engines, describe_model};
use crate::model::{Kind, Model};
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::{Layout, Node};
use crate::sql::{self, analysis, columns, lexer};
use crate::stages::migration::Migration;
use crate::stages::{Intent, Stages};
use crate::state::Tables;
use crate::{Error, ErrorKind, Location, ObjectName, Result, macros};

/// With more records than this, a copy for each model costs about as much as waiting for their lock.
const MOST_COPIED_TABLES: usize = 2_000;

/// Which nodes the warehouse has to be asked about.
pub(crate) fn wanted(stages: &Stages, intent: &Intent) -> Vec<bool> {
    let is_wanted = |node: &Node| {
        let is_new = node.placement.writable().is_some() && stages.table(node).is_some_and(|table| !table.exists());
        is_new || (node.is_forward_only() && (stages.layout.is_prod() || intent.changed.contains(node.name())))
    };
    stages.layout.nodes.iter().map(is_wanted).collect()
}

struct Describer<'a> {
    engines: Engines<'a>,
    stages: &'a Stages,
    wanted: &'a [bool],
    /// See [`follows_statements`].
    has_statements: Vec<bool>,
    /// A wanted node's record has the columns that its table will have, or none if they cannot be known.
    tables: RwLock<Tables>,
    found: Mutex<BTreeMap<ObjectName, Vec<Column>>>,
    /// The models whose queries the warehouse could not judge.
    doubted: Mutex<BTreeSet<ObjectName>>,
    reprinted: Mutex<BTreeSet<ObjectName>>,
}

/// Notes the columns of the wanted nodes' queries, leaving out those that cannot be relied on until the plan is applied.
pub(crate) fn columns(engine: &Engine, stages: &Stages, wanted: &[bool], intent: &mut Intent) -> Result<()> {
    let describer = Describer::ask(engine, stages, wanted)?;
    super::references::check(engine, stages, wanted, &lock(&describer.doubted))?;
    intent.columns = describer.found.into_inner().unwrap_or_else(PoisonError::into_inner);
    intent.reprinted = describer.reprinted.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(())
}

/// The records, in which the wanted nodes have the columns that they are likely to get, if any are known.
pub(super) fn expected_tables(engine: &Engine, stages: &Stages, wanted: &[bool]) -> Result<Tables> {
    Ok(Describer::ask(engine, stages, wanted)?.tables.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// For each node, whether statements that have not run yet could change what its query sees.
pub(super) fn follows_statements(engine: &Engine, stages: &Stages) -> Vec<bool> {
    let has_before_all = !engine.before_all(&stages.layout).is_empty();
    let mut has_statements: Vec<bool> = Vec::new();
    for node in &stages.layout.nodes {
        let own = !node.model.statements.pre.is_empty() || node.model.python.as_ref().is_some_and(|code| code.acts);
        let is_unsettled =
            |&parent: &usize| has_statements[parent] || !stages.layout.nodes[parent].model.statements.post.is_empty();
        has_statements.push(own || has_before_all || node.parents.iter().any(is_unsettled));
    }
    has_statements
}

impl<'a> Describer<'a> {
    fn ask(engine: &'a Engine, stages: &'a Stages, wanted: &'a [bool]) -> Result<Self> {
        let describer = Self {
            engines: engine.engines(&stages.layout)?,
            stages,
            wanted,
            has_statements: follows_statements(engine, stages),
            tables: RwLock::new(stages.tables.clone()),
            found: Mutex::default(),
            doubted: Mutex::default(),
            reprinted: Mutex::default(),
        };
        let order: Vec<_> = stages.layout.nodes.iter().map(|node| node.parents.clone()).collect();
        graph::failures(graph::walk(&order, engine.workers, |index| {
            if wanted[index] { describer.describe(index) } else { Ok(()) }
        }))?;
        Ok(describer)
    }

    fn describe(&self, index: usize) -> Result<()> {
        let engine = self.engines.of(&self.stages.layout.nodes[index].model);
        let node = &self.stages.layout.nodes[index];
        let dialect = engine.names().dialect;
        let ask =
            |probe: Option<&str>| engine.warehouse.with(|connection| describe_model(connection, &node.model, probe));
        let own = if node.model.reads_itself { self.own_columns(index)? } else { Vec::new() };
        let ask_reprinted = |error: Error| {
            let may_help = error.kind() == ErrorKind::Warehouse && node.model.query.is_some();
            let Some(Ok(Probe::Query(probe))) = may_help.then(|| self.probe(index, &own, true)) else {
                return Err(error);
            };
            let answer = ask(probe.as_deref()).map_err(|_| error)?;
            lock(&self.reprinted).insert(node.name().clone());
            Ok(answer)
        };
        let answer = match self.probe(index, &own, false)? {
            Probe::Unknowable => None,
            Probe::Query(probe) => match ask(probe.as_deref()).or_else(ask_reprinted) {
                Err(error) if self.statements_may_mend(index, &error) => None,
                Err(error) if error.is_fatal() => return Err(error),
                answer => Some(answer.map_err(|error| self.explain(node, error))?),
            },
        };
        lock(&self.doubted).extend(answer.is_none().then(|| node.name().clone()));
        // A model that reads itself needs its table before its query can run, so its columns are always known.
        let declared = if node.model.reads_itself { own } else { node.model.columns.clone() };
        let declared = Some(&declared).filter(|declared| !declared.is_empty() && answer.is_none());
        let answer =
            declared.map(|declared| ask(Some(&render::without_rows(declared, dialect)))).transpose()?.or(answer);
        if answer.is_none() && node.is_forward_only() && !node.is_transparent() {
            return Err(Error::refused(format!("the columns of {} cannot be known before it runs", node.name()))
                .at(node.model.header.start())
                .with_hint(
                    "a forward-only change is checked against prod's table first; declare `columns` in the model",
                ));
        }
        let mut tables = write(&self.tables);
        if let Some(table) = node.placement.table().and_then(|id| tables.get_mut(&id)) {
            let new = answer.clone().unwrap_or_default();
            table.built.columns = match table.exists() && table.kind == ObjectKind::Table && answer.is_some() {
                true => Migration::for_model(&table.built.columns, &new, &node.model, dialect).columns,
                false => new,
            };
        }
        let is_reliable = !self.has_statements[index]
            || node.is_forward_only()
            || node.model.query.is_none()
            || node.model.reads_itself;
        lock(&self.found).extend(answer.filter(|_| is_reliable).map(|answer| (node.name().clone(), answer)));
        Ok(())
    }

    /// Whether a refusal may be only because statements have not run yet. None of them can supply a comma.
    fn statements_may_mend(&self, index: usize, error: &Error) -> bool {
        let parts = || self.stages.layout.with_embedded(&self.stages.layout.nodes[index]);
        let lacks_comma = |part: &&Node| self.blame(part, error).is_some_and(|(_, lacks_comma)| lacks_comma);
        error.kind() == ErrorKind::Warehouse && self.has_statements[index] && !parts().iter().any(lacks_comma)
    }

    /// The model's query, with a row-less stand-in for each parent that is not built yet.
    fn probe(&self, index: usize, own: &[Column], reprints: bool) -> Result<Probe> {
        let engine = self.engines.of(&self.stages.layout.nodes[index].model);
        let layout = &self.stages.layout;
        let names = engine.names();
        let now = engine.now;
        let node = &layout.nodes[index];
        let acts = |part: &&Node| {
            part.model.macros.act() && macros::used(&part.model.query, &part.model.macros, names.dialect).act()
        };
        if layout.with_embedded(node).iter().any(acts) {
            return Ok(Probe::Unknowable);
        }
        let guard = read(&self.tables);
        let copy;
        // Translating takes long, and other models cannot note their columns while the lock is held.
        let tables: &Tables = if node.model.macros.dialect.is_some() && guard.len() <= MOST_COPIED_TABLES {
            copy = guard.clone();
            drop(guard);
            &copy
        } else {
            &guard
        };
        let unknowable = std::cell::Cell::new(false);
        let is_pivot =
            layout.with_embedded(node).iter().filter_map(|part| part.model.query.as_ref()).any(|query| {
                lexer::scan(&query.text, names.dialect).any(|token| token.is_any(&["PIVOT", "PIVOT_WIDER"]))
            });
        let stand_in = |other: usize, parent: &Node| {
            let table = tables.get(&parent.placement.table().filter(|_| self.wanted[other])?)?;
            let columns = if other == index { own } else { &table.built.columns };
            // A pivot takes its columns from rows, and a stand-in has none.
            unknowable.set(unknowable.get() || columns.is_empty() || is_pivot);
            Some(StandIn::Query(render::without_rows(columns, names.dialect)))
        };
        let first_batch =
            self.stages.phases().into_iter().find_map(|phase| phase.tasks.get(&index)?.batches(node).next());
        let unit = node.model.schedule.unit;
        let range = first_batch.unwrap_or(unit.latest_whole(now));
        let renderer = Renderer::new(engine.language(), layout, tables, now).at(range, now).with_stand_ins(&stand_in);
        let renderer = if reprints { renderer.trying_reprint() } else { renderer };
        let probe = renderer.probe(node).map_err(|error| error.context(node.name()))?;
        Ok(if unknowable.get() { Probe::Unknowable } else { Probe::Query(probe) })
    }

    /// What a model that reads itself finds there.
    fn own_columns(&self, index: usize) -> Result<Vec<Column>> {
        let engine = self.engines.of(&self.stages.layout.nodes[index].model);
        let node = &self.stages.layout.nodes[index];
        let model = &node.model;
        let names = engine.names();
        let in_prod = node.prod.as_ref().and_then(|prod| self.stages.tables.get(&prod.version));
        let cast = || self.cast_columns(model);
        let mut own = Some(model.columns.clone())
            .filter(|declared| !declared.is_empty())
            .or_else(cast)
            .or(in_prod.map(|table| table.built.columns.clone()))
            .or_else(|| self.try_own_columns(index))
            .ok_or_else(|| {
                Error::project(format!("{} reads itself, so the types of its columns have to be given", model.name))
                    .at(model.header.start())
                    .with_hint("declare `columns` in the model, or cast each column of the outermost SELECT")
            })?;
        let managed = model.managed_columns();
        own.retain(|column| !columns::is_among(column, &managed, names.dialect));
        Ok([own, managed].concat())
    }

    /// The columns of a query that casts each of them, with the warehouse's types.
    fn cast_columns(&self, model: &Model) -> Option<Vec<Column>> {
        let engine = self.engines.of(model);
        let source = model.names(engine.names());
        let mut columns = sql::cast_columns(&expand(model, engine).ok()?, source.dialect)?;
        for column in columns.iter_mut().filter(|_| source.dialect.is_foreign()) {
            column.data_type = engine.translation.convert_type(&column.data_type, source, source.dialect.warehouse());
        }
        Some(columns)
    }

    /// What the query returns over the first guess at its own table that the warehouse accepts.
    fn try_own_columns(&self, index: usize) -> Option<Vec<Column>> {
        let engine = self.engines.of(&self.stages.layout.nodes[index].model);
        let layout = &self.stages.layout;
        let dialect = engine.names().dialect;
        let node = &layout.nodes[index];
        let inherited: Vec<_> = {
            let tables = read(&self.tables);
            let columns = |parent: &Node| match parent.placement.table().and_then(|id| tables.get(&id)) {
                Some(table) => table.built.columns.clone(),
                None => parent.model.columns.clone(),
            };
            layout.parents(node).flat_map(columns).collect()
        };
        let query = expand(&node.model, engine).ok()?;
        super::guesses::own_columns(&node.model, &query, &inherited, dialect).into_iter().find_map(|guess| {
            let Ok(Probe::Query(Some(probe))) = self.probe(index, &guess, false) else { return None };
            engine.warehouse.with(|connection| connection.describe(&probe)).ok()
        })
    }

    /// Adds the place of the mistake to the warehouse's complaint, where the analysis can find it.
    fn explain(&self, node: &Node, error: Error) -> Error {
        let model = &node.model;
        let error = error.context(node.name());
        if error.location().is_some() {
            return error;
        }
        let parts = self.stages.layout.with_embedded(node);
        if let Some(placed) = parts.iter().rev().find_map(|part| self.find_mistake(part, &error)) {
            return placed;
        }
        if let Some(place) = parts.iter().find_map(|part| self.stray_jinja(&part.model, &error)) {
            return error.at(place).with_hint(
                "a query with Jinja goes between `JINJA_QUERY_BEGIN;` and `JINJA_END;`. A model is read by its plain name",
            );
        }
        let blamed = parts.iter().filter_map(|part| self.blame(part, &error));
        match blamed.min_by_key(|(_, lacks_comma)| !lacks_comma) {
            Some((place, true)) => error.at(place).with_hint("a comma seems to be missing before this"),
            Some((place, false)) => error.at(place),
            None => error.at(model.query.as_ref().unwrap_or(&model.header).start()),
        }
    }

    /// Where a query whose syntax is refused has a tag of Jinja outside a Jinja block.
    fn stray_jinja(&self, model: &Model, error: &Error) -> Option<Location> {
        let query = model.query.as_ref().filter(|_| error.message().to_lowercase().contains("syntax"))?;
        let mut tokens = lexer::scan(&query.text, model.names(self.engines.of(model).names()).dialect);
        let tag = tokens.find(|token| token.is("{") && query.text[token.end()..].starts_with(['{', '%']))?;
        Some(query.location(tag.start..tag.end() + 1))
    }

    /// The place that the warehouse complains of, and whether it lacks a comma.
    fn blame(&self, node: &Node, error: &Error) -> Option<(Location, bool)> {
        let engine = self.engines.of(&node.model);
        let model = &node.model;
        let query = expand(model, engine).ok().filter(|_| error.kind() == ErrorKind::Warehouse)?;
        let blame = analysis::blame(&query, error.message(), model.names(engine.names()).dialect)?;
        Some((locate(model, &query, blame.span), blame.lacks_comma))
    }

    fn find_mistake(&self, node: &Node, error: &Error) -> Option<Error> {
        let engine = self.engines.of(&node.model);
        let model = &node.model;
        let names = model.names(engine.names());
        let layout = &self.stages.layout;
        let query = expand(model, engine).ok()?;
        let tables = read(&self.tables);
        let columns = |name: &ObjectName| {
            let parent = layout.node(name)?;
            if parent.model.kind == Kind::Embedded {
                return sql::column_names(&expand(&parent.model, engine).ok()?, parent.model.names(names).dialect);
            }
            let columns = &tables.get(&parent.placement.table()?)?.built.columns;
            (!columns.is_empty()).then(|| columns.iter().map(|column| column.name.clone()).collect())
        };
        if let Some(unknown) = analysis::unknown_columns(&query, names, &columns).first() {
            let error = error.clone().at(locate(model, &query, unknown.span.clone()));
            return Some(error.suggest(&unknown.name, &unknown.candidates));
        }
        let message = error.message().to_lowercase();
        let is_suspect = |found: &sql::Reference| {
            let parts = [found.name.name(), found.name.schema().name()];
            layout.node(&found.name).is_none() && parts.iter().any(|part| message.contains(&part.to_lowercase()))
        };
        let (meant, span) = sql::references(&query, names).into_iter().filter(is_suspect).find_map(|found| {
            Some((crate::base::error::closest(&found.name.to_string(), model_names(layout, node))?, found.span))
        })?;
        Some(error.clone().at(locate(model, &query, span)).with_hint(format!("did you mean `{meant}`?")))
    }
}

enum Probe {
    Query(Option<String>),
    Unknowable,
}

fn model_names<'a>(layout: &'a Layout, except: &'a Node) -> impl Iterator<Item = String> {
    let others = layout.nodes.iter().filter(|node| node.model.kind != Kind::Audit && node.name() != except.name());
    others.map(|node| node.name().to_string())
}

pub(super) fn expand(model: &Model, engine: &Engine) -> Result<String> {
    let context = macros::Context::loading(engine.language(), &model.macros);
    model.query.as_ref().map_or(Ok(String::new()), |query| Ok(macros::expand(query, &context)?.sql))
}

/// The place in the model's file of some bytes of its expanded query.
pub(super) fn locate(model: &Model, expanded: &str, span: std::ops::Range<usize>) -> Location {
    model.query.as_ref().unwrap_or(&model.header).locate(expanded, span)
}
