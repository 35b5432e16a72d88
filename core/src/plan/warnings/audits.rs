//! Has the warehouse check the audits of changed models, as it does their queries.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use super::place;
use crate::base::error::closest;
use crate::base::graph;
use crate::base::sync::lock;
use crate::engine::Engine;
use crate::macros::{self, RuntimeStage};
use crate::model::Audit;
use crate::plan::describe;
use crate::plan::references::{self, words};
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::Node;
use crate::sql::{Relation, analysis};
use crate::stages::{Intent, Stages, migration};
use crate::state::Tables;
use crate::{Error, ErrorKind, ObjectName, Result};

const MODELS_PER_QUESTION: usize = 10;

/// Returns a warning for each audit that will be reprinted.
pub(super) fn check(engine: &Engine, stages: &Stages, intent: &Intent) -> Result<Vec<Error>> {
    let is_affected = |node: &&Node| {
        let is_changed = |name| intent.changed.contains(name);
        node.model.audits.iter().any(|audit| is_changed(node.name()) || audit.reads.iter().any(is_changed))
    };
    let mut audited: Vec<_> = stages.layout.nodes.iter().filter(is_affected).collect();
    audited.sort_by_key(|node| node.model.gateway());
    if audited.is_empty() {
        return Ok(Vec::new());
    }
    let checker = Checker::new(engine, stages, intent, &audited)?;
    // A question costs little where the warehouse is in this process, and a long one takes it longer.
    let together = if engine.capabilities.single_process { 1 } else { MODELS_PER_QUESTION };
    graph::each(
        &Vec::from_iter(
            audited
                .chunk_by(|left, right| left.model.gateway() == right.model.gateway())
                .flat_map(|all| all.chunks(together)),
        ),
        engine.workers,
        |nodes| checker.check(nodes),
    )?;
    Ok(std::mem::take(&mut *lock(&checker.reprinted)).into_values().collect())
}

struct Checker<'a> {
    engine: &'a Engine,
    stages: &'a Stages,
    /// For each node, whether its table is yet to be built or migrated.
    is_future: Vec<bool>,
    /// With the columns that those tables will have, where they can be known.
    tables: Tables,
    has_statements: Vec<bool>,
    /// The words of every statement that could run, if they can be known.
    mentioned: Option<HashSet<String>>,
    /// A warning for each audit that the warehouse accepts only as the translator prints it, by the audit's name.
    reprinted: Mutex<BTreeMap<String, Error>>,
}

impl<'a> Checker<'a> {
    fn new(engine: &'a Engine, stages: &'a Stages, intent: &Intent, audited: &[&Node]) -> Result<Self> {
        let layout = &stages.layout;
        let is_future = describe::wanted(stages, intent);
        let reads = audited.iter().flat_map(|node| node.model.audits.iter().flat_map(|audit| &audit.reads));
        let read: HashSet<_> = reads.chain(audited.iter().map(|node| node.name())).collect();
        // An intent leaves out the columns that statements could still change.
        let is_open = |node: &Node| {
            let is_future = layout.position(node.name()).is_some_and(|index| is_future[index]);
            is_future && read.contains(node.name()) && !intent.columns.contains_key(node.name())
        };
        let asked = layout.with_ancestors(is_open).into_iter().zip(&is_future).map(|(open, future)| open && *future);
        let mut tables = describe::expected_tables(engine, stages, &Vec::from_iter(asked))?;
        for node in &layout.nodes {
            let migrated =
                migration::pending(node, &stages.tables, intent, engine.names().on(node.model.gateway()).dialect);
            let table = node.placement.table().and_then(|id| tables.get_mut(&id));
            if let (Some(table), Some(migrated)) = (table, migrated) {
                table.built.columns = migrated.columns;
            }
        }
        let has_statements = describe::follows_statements(engine, stages);
        Ok(Self {
            engine,
            stages,
            is_future,
            tables,
            has_statements,
            mentioned: references::mentioned(engine, stages),
            reprinted: Mutex::default(),
        })
    }

    /// One question to their gateway covers all of the models' audits. They are asked about singly only to find the one at fault.
    fn check(&self, nodes: &[&Node]) -> Result<()> {
        let audits = nodes.iter().flat_map(|&node| node.model.audits.iter().map(move |audit| (node, audit)));
        let probes: Vec<_> =
            audits.filter_map(|(node, audit)| Some((node, audit, self.probe(node, audit, false)?))).collect();
        let engine = self.engine.through(nodes.first().and_then(|node| node.model.gateway()))?;
        let refusal = |probe: &str| match engine.warehouse.with(|connection| connection.describe(probe)) {
            Err(error) if error.kind() == ErrorKind::Warehouse => Ok(Some(error)),
            answer => answer.map(|_| None),
        };
        let together = probes.iter().map(|(.., probe)| probe.as_str()).collect::<Vec<_>>().join("\nUNION ALL\n");
        if probes.len() > 1 && refusal(&together)?.is_none() {
            return Ok(());
        }
        let mut problems = Vec::new();
        for (node, audit, probe) in &probes {
            let Some(error) = refusal(probe)? else { continue };
            let reprinted = engine.capabilities.allows_second_try().then(|| self.probe(node, audit, true)).flatten();
            match reprinted.as_deref().map(refusal).transpose()? {
                Some(None) => drop(lock(&self.reprinted).insert(audit.name.clone(), reprint_notice(node, audit))),
                _ => problems.extend(self.explain(node, audit, error)),
            }
        }
        Error::check(problems)
    }

    /// The audit's query over row-less stand-ins, unless their columns are unknown.
    fn probe(&self, node: &Node, audit: &Audit, reprints: bool) -> Option<String> {
        let layout = &self.stages.layout;
        let language = self.engine.target().on(node.model.gateway()).language;
        let names = language.names;
        let now = self.engine.now;
        // A pivot takes its columns from rows.
        let is_pivot = audit.query.iter().any(|query| words(&query.text).any(|word| word.starts_with("pivot")));
        let is_unknowable = Cell::new(audit.macros.act());
        let stand_in = |index: usize, other: &Node| {
            let columns = &self.tables.get(&other.placement.table().filter(|_| self.is_future[index])?)?.built.columns;
            is_unknowable.set(is_unknowable.get() || columns.is_empty() || is_pivot);
            Some(StandIn::Query(render::without_rows(columns, names.dialect)))
        };
        let range = node.model.schedule.unit.latest_whole(now);
        let renderer = Renderer::new(language, layout, &self.tables, now).at(range, now).with_stand_ins(&stand_in);
        let rows = renderer.relation(layout.position(node.name())?, RuntimeStage::Auditing).ok()?;
        let renderer = match reprints {
            true if !renderer.may_reprint(audit) => return None,
            true => renderer.trying_reprint(),
            false => renderer,
        };
        let sql = renderer.audit(node, audit, &rows.unwrap_or(Relation::Object(node.name().clone()))).ok()?;
        (!is_unknowable.get()).then(|| format!("SELECT 1 FROM (\n{sql}\n) AS {}", names.dialect.quote("audit")))
    }

    /// The warehouse's complaint with its place. Where statements have yet to run, only a slip in a name counts.
    fn explain(&self, node: &Node, audit: &Audit, error: Error) -> Option<Error> {
        let layout = &self.stages.layout;
        let mut involved = audit.reads.iter().chain([node.name()]).filter_map(|name| layout.position(name));
        let is_unsettled =
            involved.any(|index| self.has_statements[index] || !layout.nodes[index].model.statements.post.is_empty());
        let unknown = self.unknown_column(node, audit, &error);
        let meant = unknown.as_ref().and_then(|(name, candidates)| closest(name, candidates));
        let is_slip = meant.is_some() && unknown.as_ref().is_some_and(|(name, _)| !self.may_be_made(name));
        if is_unsettled && !is_slip {
            return None;
        }
        let header = &node.model.header;
        let of_column = |(name, _): &(String, _)| place(audit.query.iter(), name).or_else(|| place([header], name));
        let location = (unknown.as_ref().and_then(of_column))
            .or_else(|| audit.query.as_ref().map(|query| query.start()))
            .or_else(|| place([header], &audit.name))
            .unwrap_or_else(|| header.start());
        let error = error.context(format!("the audit `{}` cannot run", audit.name)).context(node.name()).at(location);
        Some(match meant {
            Some(meant) => error.with_hint(format!("did you mean `{meant}`?")),
            None => error,
        })
    }

    fn may_be_made(&self, column: &str) -> bool {
        self.mentioned.as_ref().is_none_or(|mentioned| {
            words(column).all(|word| mentioned.contains(&word))
                || ["call", "do", "execute"].iter().any(|word| mentioned.contains(*word))
        })
    }

    /// The column that the complaint is about, and those that there are.
    fn unknown_column(&self, node: &Node, audit: &Audit, error: &Error) -> Option<(String, Vec<String>)> {
        let names = audit.macros.names(self.engine.names());
        let context = macros::Context {
            this_model: Some(node.name()),
            ..macros::Context::loading(self.engine.language(), &audit.macros)
        };
        let columns = |name: &ObjectName| {
            let other = self.stages.layout.node(name)?;
            let table = other.placement.table().and_then(|id| self.tables.get(&id));
            let columns = table.map_or(&other.model.columns, |table| &table.built.columns);
            (!columns.is_empty()).then(|| columns.iter().map(|column| column.name.clone()).collect())
        };
        let headline = error.message().lines().next()?.to_lowercase();
        let unknown = analysis::unknown_columns(&macros::audit_query(audit, &context).ok()?, names, &columns);
        let found = unknown.into_iter().find(|found| headline.contains(&found.name.to_lowercase()))?;
        Some((found.name, found.candidates))
    }
}

fn reprint_notice(node: &Node, audit: &Audit) -> Error {
    let message =
        format!("the warehouse rejects the audit `{}` as it is written, so the translator reprints it", audit.name);
    Error::project(message)
        .with_hint("write it in the warehouse's own SQL to spare each run a second attempt")
        .at(audit.query.as_ref().unwrap_or(&node.model.header).start())
}
