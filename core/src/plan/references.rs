//! Finds mistaken names in the queries that the warehouse cannot judge before statements have run.
//!
//! It reports only what no statement could put right, since a false alarm would keep a sound project from planning.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::describe::locate;
use crate::base::error::closest;
use crate::base::source::Fragment;
use crate::engine::Engine;
use crate::model::{Kind, Model};
use crate::snapshot::Node;
use crate::sql::{self, analysis};
use crate::stages::Stages;
use crate::{Error, ErrorKind, ObjectName, Result, macros};

/// A statement with one of these words can make or read a table that it does not name.
pub(super) const OPAQUE: [&str; 5] = ["call", "do", "execute", "import", "use"];

/// `wanted` marks the nodes whose columns may change, and `doubted` names those that the warehouse did not accept.
pub(super) fn check(engine: &Engine, stages: &Stages, wanted: &[bool], doubted: &BTreeSet<ObjectName>) -> Result<()> {
    if doubted.is_empty() {
        return Ok(());
    }
    let layout = &stages.layout;
    let checker = Checker { engine, stages, mentioned: mentioned(engine, stages) };
    let mut known = HashMap::<&ObjectName, Vec<String>>::new();
    let mut problems = Vec::new();
    let readers = layout.nodes.iter().filter(|node| doubted.contains(node.name()));
    let doubted: HashSet<_> = readers.flat_map(|node| layout.with_embedded(node)).map(Node::name).collect();
    for (index, is_needed) in layout.with_ancestors(|node| doubted.contains(node.name())).into_iter().enumerate() {
        let node = &layout.nodes[index];
        let Some(query) = is_needed.then(|| settled_query(&node.model, engine)).flatten() else { continue };
        let columns = |name: &ObjectName| known.get(name).cloned();
        if doubted.contains(node.name()) {
            problems.extend(checker.unknown_columns(node, &query, &columns));
            problems.extend(checker.misspelt_models(node, &query)?);
        }
        let names = node.model.names(engine.names());
        let outputs = analysis::lineage(&query, names, &columns).map(|all| all.into_iter().map(|one| one.0).collect());
        known.extend(checker.columns(node, outputs, wanted[index]).map(|columns| (node.name(), columns)));
    }
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    Error::check(problems)
}

/// A Python macro can give a mere placeholder while the columns that it asks for are not known.
fn settled_query(model: &Model, engine: &Engine) -> Option<String> {
    let Some(query) = &model.query else { return Some(String::new()) };
    let expanded = macros::expand(query, &macros::Context::loading(engine.language(), &model.macros)).ok()?;
    (!expanded.varies || model.macros.python.is_empty()).then_some(expanded.sql)
}

struct Checker<'a> {
    engine: &'a Engine,
    stages: &'a Stages,
    /// The words of every statement that could run, if they can be known.
    mentioned: Option<HashSet<String>>,
}

impl Checker<'_> {
    fn is_mentioned(&self, name: &str) -> bool {
        self.mentioned.as_ref().is_none_or(|mentioned| words(name).all(|word| mentioned.contains(&word)))
    }

    /// Every column that the node could have once it is built.
    fn columns(&self, node: &Node, outputs: Option<Vec<String>>, may_change: bool) -> Option<Vec<String>> {
        let model = &node.model;
        let built =
            self.stages.table(node).filter(|table| table.exists()).map_or(&[][..], |table| &table.built.columns);
        let outputs = outputs.filter(|names| !names.is_empty() && !names.iter().any(String::is_empty));
        let is_known = outputs.is_some() || !model.columns.is_empty() || !(may_change || built.is_empty());
        let managed = model.managed_columns();
        let others = model.columns.iter().chain(built).chain(&managed).map(|column| column.name.clone());
        let dialect = self.engine.names().dialect;
        let mut seen = HashSet::new();
        let all = outputs.into_iter().flatten().chain(others).filter(|name| seen.insert(dialect.column_key(name)));
        (is_known && model.kind != Kind::External).then(|| all.collect())
    }

    fn unknown_columns(
        &self,
        node: &Node,
        query: &str,
        columns: &dyn Fn(&ObjectName) -> Option<Vec<String>>,
    ) -> Vec<Error> {
        // A statement can add a column or declare a variable.
        let may_be_made = |name: &str| {
            self.is_mentioned(name) && ["alter", "declare"].into_iter().any(|word| self.is_mentioned(word))
        };
        let unknown = analysis::unknown_columns(query, node.model.names(self.engine.names()), columns).into_iter();
        unknown
            .filter(|found| !may_be_made(&found.name) && !may_be_date_part(query, found.span.start))
            .map(|found| {
                Error::project(format!("{}: nothing that it reads has a column `{}`", node.name(), found.name))
                    .at(locate(&node.model, query, found.span))
                    .suggest(&found.name, &found.candidates)
            })
            .collect()
    }

    fn misspelt_models(&self, node: &Node, query: &str) -> Result<Vec<Error>> {
        let engine = self.engine.of(&node.model)?;
        let names = engine.names();
        let mut problems = Vec::new();
        if OPAQUE.into_iter().any(|word| self.is_mentioned(word)) {
            return Ok(problems);
        }
        for found in sql::references(query, node.model.names(names)) {
            let Some(meant) = self.nearly(&found.name, node) else { continue };
            let probe = format!("SELECT * FROM {}", names.sql(&found.name));
            match engine.warehouse.with(|connection| connection.describe(&probe)) {
                Err(error) if error.kind() == ErrorKind::Warehouse => problems.push(
                    Error::project(format!("{}: there is no model or table `{}`", node.name(), found.name))
                        .at(locate(&node.model, query, found.span))
                        .with_hint(format!("did you mean `{meant}`?")),
                ),
                outcome => drop(outcome?),
            }
        }
        Ok(problems)
    }

    /// The model whose name differs a little in one part, which no statement mentions.
    fn nearly(&self, written: &ObjectName, reader: &Node) -> Option<String> {
        let layout = &self.stages.layout;
        let schema = written.schema();
        if layout.node(written).is_some() {
            return None;
        }
        let is_slip = |written: &str, meant: &str| !self.is_mentioned(written) && closest(written, [meant]).is_some();
        let is_near = |model: &&ObjectName| match (model.schema() == schema, model.name() == written.name()) {
            (true, _) => is_slip(written.name(), model.name()),
            (_, true) => model.schema().catalog() == schema.catalog() && is_slip(schema.name(), model.schema().name()),
            _ => false,
        };
        let others = layout.nodes.iter().map(Node::name).filter(|name| *name != reader.name());
        closest(&written.to_string(), others.filter(is_near).map(ToString::to_string))
    }
}

pub(super) fn mentioned(engine: &Engine, stages: &Stages) -> Option<HashSet<String>> {
    let before_all = engine.before_all(&stages.layout);
    let global = before_all.iter().flat_map(|(all, macros)| all.iter().map(move |statement| (statement, macros)));
    let of_models = stages.layout.nodes.iter().flat_map(|node| {
        let statements = &node.model.statements;
        statements.pre.iter().chain(&statements.post).map(|statement| (statement, &node.model.macros))
    });
    let mut all = HashSet::new();
    for (statement, own) in global.chain(of_models) {
        if own.act() {
            return None;
        }
        // What a statement leaves out at this stage, it may run at another.
        let macro_texts = own.definitions.iter().chain(own.jinja.values());
        all.extend(macro_texts.chain([statement]).flat_map(|Fragment { text, .. }| words(text)));
        all.extend(words(&macros::expand(statement, &macros::Context::loading(engine.language(), own)).ok()?.sql));
    }
    Some(all)
}

/// Whether a name is the first argument of a function like `DATEADD`, where it can be a unit such as `dd`.
fn may_be_date_part(query: &str, start: usize) -> bool {
    let call = query.get(..start).and_then(|before| before.trim_end().strip_suffix('('));
    call.and_then(|call| words(call).next_back())
        .is_some_and(|name| name.starts_with("date") || name.starts_with("time"))
}

pub(super) fn words(text: &str) -> impl DoubleEndedIterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

#[test]
fn a_unit_of_time_is_not_taken_for_a_column() {
    let is_unit = |query: &str| may_be_date_part(query, query.find("hh").unwrap());
    assert!(is_unit("SELECT DATEADD( hh, 1, t)") && is_unit("SELECT timestampdiff (hh, a, b)"));
    assert!(!is_unit("SELECT SUM(hh)") && !is_unit("SELECT DATEADD(day, 1, hh)"));
}
