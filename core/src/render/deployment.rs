//! What a model's Python learns of the environment that it is rendered for.

use serde_json::{Value, json};

use super::Renderer;
use crate::macros::RuntimeStage;
use crate::macros::python::{Deployment, full_name};
use crate::model::Kind;
use crate::project::facts;
use crate::python::warehouse::Link;
use crate::snapshot::{Layout, Node};
use crate::sql::{self, Names, Relation};
use crate::state::Table;
use crate::{Error, ObjectName, Result};

pub(super) struct Surroundings<'a> {
    pub(super) renderer: &'a Renderer<'a>,
    pub(super) node: &'a Node,
    pub(super) stage: RuntimeStage,
}

impl Surroundings<'_> {
    /// Only what a model is known to read is built before it.
    fn is_declared(&self, name: &ObjectName) -> bool {
        let model = &self.node.model;
        *name == model.name || model.reads.contains(name) || model.audits.iter().any(|audit| audit.reads.contains(name))
    }

    /// The name of a model that is no parent means prod's view, whatever is being built.
    fn warn_of_undeclared(&self, name: &ObjectName) {
        let is_stored = self.renderer.layout.node(name).is_some_and(|node| node.model.kind.is_stored());
        let Some(batch) = self.renderer.link.and_then(|link| link.batch).filter(|_| is_stored) else { return };
        let model = &self.node.model;
        let message = format!("{} reads {name}, which is not among its parents, so it gets prod's rows", model.name);
        batch.warn(Error::project(message).with_hint("add it to `depends_on`").at(model.header.start()));
    }

    fn relation(&self, name: &ObjectName) -> Result<Option<Relation>> {
        self.renderer.layout.position(name).map_or(Ok(None), |index| self.renderer.relation(index, self.stage))
    }
}

impl Deployment for Surroundings<'_> {
    fn table(&self, name: &ObjectName) -> Result<ObjectName> {
        let is_stored = self.renderer.layout.node(name).is_some_and(|node| node.model.kind.is_stored());
        if is_stored && self.node.model.python.is_some() && !self.is_declared(name) {
            return Err(Error::project(format!("{name} is not among its parents, so it may not be built yet"))
                .with_hint("add it to `depends_on`"));
        }
        Ok(match self.relation(name)? {
            Some(Relation::Object(table)) => table,
            Some(Relation::Query(_)) | None => name.clone(),
        })
    }

    fn splice(&self, sql: &str) -> Result<String> {
        sql::splice(sql, self.renderer.names, &mut |name| {
            if self.is_declared(name) {
                return self.relation(name);
            }
            self.warn_of_undeclared(name);
            Ok(None)
        })
    }

    fn link(&self) -> Option<Link<'_>> {
        self.renderer.link
    }

    fn parents(&self) -> Vec<ObjectName> {
        self.node.model.reads.iter().cloned().collect()
    }

    fn models(&self) -> Vec<ObjectName> {
        model_names(self.renderer.layout)
    }

    fn snapshot(&self, name: &ObjectName) -> Value {
        let Renderer { layout, names, .. } = self.renderer;
        layout.node(name).map_or(Value::Null, |node| snapshot_facts(node, layout, self.renderer.table(node), *names))
    }
}

/// The names of an environment's models, without its standalone audits.
pub(crate) fn model_names(layout: &Layout) -> Vec<ObjectName> {
    layout.nodes.iter().filter(|node| node.model.kind != Kind::Audit).map(|node| node.name().clone()).collect()
}

/// What Python's `Snapshot` is made of.
pub(crate) fn snapshot_facts(node: &Node, layout: &Layout, table: Option<&Table>, names: Names<'_>) -> Value {
    json!({
        "name": full_name(node.name(), names),
        "version": node.snapshot.version,
        "parents": Vec::from_iter(layout.parents(node).map(|parent| full_name(parent.name(), names))),
        "intervals": table.map(|table| table.built.ledger.clone()).unwrap_or_default(),
        "model": facts::of(&node.model, None, node.model.names(names)),
    })
}
