//! `manifest.json`, in version 12 of its schema. External models are sources, and audits are tests.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Exported, identifier, source_name};
use crate::TimeRange;
use crate::base::digest::Hasher;
use crate::commands::inventory::published;
use crate::macros::RuntimeStage;
use crate::model::{Audit, Kind};
use crate::render::{Renderer, StandIn};
use crate::snapshot::Node;
use crate::sql::lexer;

impl Exported<'_> {
    pub(super) fn manifest(&self) -> Value {
        let mut nodes = Map::new();
        let mut sources = Map::new();
        for (position, id) in self.ids.iter().enumerate() {
            if self.is_source(position) {
                sources.insert(id.clone(), self.source(position));
            }
            let Some(node) = self.defined(position) else { continue };
            if !matches!(node.model.kind, Kind::External | Kind::Audit) {
                nodes.insert(id.clone(), self.model(position, node));
            }
            for index in 0..node.model.audits.len() {
                nodes.insert(self.test_id(position, node, index), self.test(position, node, index));
            }
        }
        let mut parents = BTreeMap::new();
        let mut children: BTreeMap<_, _> = nodes.keys().chain(sources.keys()).map(|id| (id.as_str(), vec![])).collect();
        for (id, node) in nodes.iter().chain(&sources) {
            let read = node["depends_on"]["nodes"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let read: Vec<_> = read.collect();
            read.iter().for_each(|parent| children.entry(*parent).or_default().push(id));
            parents.insert(id, read);
        }
        let mut metadata = self.metadata("manifest/v12");
        metadata["project_name"] = self.package.as_str().into();
        metadata["adapter_type"] = self.engine.config.connection.settings.kind().into();
        json!({
            "metadata": metadata, "nodes": nodes, "sources": sources, "parent_map": parents, "child_map": children,
            "macros": {}, "docs": {}, "exposures": {}, "metrics": {}, "groups": {}, "group_map": {}, "selectors": {},
            "disabled": {}, "saved_queries": {}, "semantic_models": {}, "unit_tests": {},
        })
    }

    /// What every sort of node has.
    fn resource(&self, position: usize, sort: &str) -> Value {
        let node = &self.inventory.graph.nodes[position];
        let model = self.defined(position).map(|node| &node.model);
        let relation = self.inventory.relations[position].as_ref().unwrap_or(&node.name);
        let path = model.map_or("", |model| &*model.header.path);
        let columns = node.columns.iter().map(|column| {
            let described = json!({
                "name": column.name,
                "description": self.secrets.mask(column.description.as_deref().unwrap_or_default()),
                "data_type": column.data_type,
                "meta": {}, "tags": [], "constraints": [],
            });
            (column.name.clone(), described)
        });
        let mut meta = json!({"model": node.name, "kind": node.kind});
        if let Some(owner) = model.and_then(|model| model.about.owner.as_ref()) {
            meta["owner"] = self.secrets.mask(owner).into();
        }
        json!({
            "unique_id": self.ids[position],
            "resource_type": sort,
            "package_name": self.package,
            "database": relation.schema().catalog().or(self.engine.names().default_catalog),
            "schema": relation.schema().name(),
            "name": node.name.name(),
            "relation_name": self.relation_name(position),
            "fqn": [self.package, source_name(&node.name), node.name.name()],
            "path": path.split_once('/').map_or(path, |(_, inside)| inside),
            "original_file_path": path,
            "description": self.secrets.mask(node.description.as_deref().unwrap_or_default()),
            "columns": Map::from_iter(columns),
            "tags": model.map_or(&[][..], |model| model.about.tags.as_slice()),
            "meta": meta,
        })
    }

    fn source(&self, position: usize) -> Value {
        let name = &self.inventory.graph.nodes[position].name;
        let own = json!({
            "source_name": source_name(name), "identifier": name.name(), "source_description": "", "loader": "",
            "source_meta": {}, "config": {"enabled": true},
        });
        merged(self.resource(position, "source"), own)
    }

    fn model(&self, position: usize, node: &Node) -> Value {
        let model = &node.model;
        let is_seed = matches!(model.kind, Kind::Seed(_));
        let resource = self.resource(position, if is_seed { "seed" } else { "model" });
        let materialized = match &model.kind {
            Kind::Seed(_) => "seed",
            Kind::View(options) if options.materialized => "materialized_view",
            Kind::View(options) if options.managed => "dynamic_table",
            Kind::View(_) => "view",
            Kind::Embedded => "ephemeral",
            kind if kind.is_incremental() => "incremental",
            _ => "table",
        };
        let code = model.query.as_ref().map_or("", |query| query.text.trim());
        let own = json!({
            "alias": published(node).unwrap_or(node.name()).name(),
            "checksum": checksum(&model.header.text, code),
            "config": {"enabled": true, "materialized": materialized, "tags": resource["tags"], "meta": resource["meta"]},
            "raw_code": self.secrets.mask(code),
        });
        if is_seed {
            return merged(merged(resource, own), json!({"depends_on": {"macros": []}}));
        }
        let compiled = self.compiled(node);
        let query = json!({
            "language": if model.python.is_some() { "python" } else { "sql" },
            "compiled": compiled.is_some(),
            "compiled_code": compiled,
        });
        let reads = self.dependencies(&self.inventory.graph.nodes[position].parents);
        [own, query, reads].into_iter().fold(resource, merged)
    }

    /// The query for the latest whole interval, over the names that people query, unless it renders only in a batch.
    fn compiled(&self, node: &Node) -> Option<String> {
        let stand_in = |_: usize, node: &Node| published(node).cloned().map(StandIn::Object);
        let now = self.engine.now;
        let unit = node.model.schedule.unit;
        let end = unit.floor(now);
        let renderer =
            Renderer::new(self.engine.target().on(node.model.gateway()).language, self.layout, self.tables, now)
                .at(TimeRange::new(unit.floor(end.plus(-1)), end), now)
                .with_stand_ins(&stand_in);
        renderer.query(node, RuntimeStage::Evaluating).ok().map(|sql| self.secrets.mask(&sql))
    }

    fn dependencies(&self, parents: &[usize]) -> Value {
        let name = |parent: &usize| &self.inventory.graph.nodes[*parent].name;
        let (sources, models): (Vec<usize>, Vec<usize>) = parents.iter().partition(|parent| self.is_source(**parent));
        json!({
            "depends_on": {"macros": [], "nodes": Vec::from_iter(parents.iter().map(|parent| &self.ids[*parent]))},
            "refs": Vec::from_iter(models.iter().map(|parent| json!({"name": name(parent).name()}))),
            "sources": Vec::from_iter(sources.iter().map(|parent| json!([source_name(name(parent)), name(parent).name()]))),
        })
    }

    fn test(&self, position: usize, node: &Node, index: usize) -> Value {
        let audit = &node.model.audits[index];
        let is_standalone = node.model.kind == Kind::Audit;
        let name = match is_standalone {
            true => audit.name.clone(),
            false => format!("{}_{}", identifier(&audit.name), identifier(node.name().name())),
        };
        let code = audit.query.as_ref().map_or("", |query| query.text.trim());
        let severity = if audit.blocking { "ERROR" } else { "WARN" };
        let own = json!({
            "unique_id": self.test_id(position, node, index),
            "name": name,
            "alias": name,
            "fqn": [self.package, name],
            "relation_name": null,
            "columns": {},
            "checksum": checksum(&audit.name, code),
            "config": {"enabled": true, "materialized": "test", "severity": severity, "tags": [], "meta": {}},
            "language": "sql",
            "raw_code": self.secrets.mask(code),
        });
        let test = merged(self.resource(position, "test"), own);
        if is_standalone {
            return merged(test, self.dependencies(&self.inventory.graph.nodes[position].parents));
        }
        let column = self.audited_column(node, audit);
        let mut arguments: Map<_, _> =
            audit.arguments.iter().map(|(name, sql)| (name.clone(), self.secrets.mask(sql).into())).collect();
        arguments.extend(column.iter().map(|name| ("column_name".to_owned(), name.as_str().into())));
        let applied = json!({
            "description": "",
            "attached_node": (!self.is_source(position)).then(|| &self.ids[position]),
            "column_name": column,
            "test_metadata": {"name": audit.name, "kwargs": arguments},
        });
        merged(merged(test, applied), self.dependencies(&[position]))
    }

    /// The column that an audit is about, if it names exactly one.
    fn audited_column(&self, node: &Node, audit: &Audit) -> Option<String> {
        let dialect = node.model.names(self.engine.names()).dialect;
        let mut tokens = lexer::tokenize(audit.arguments.get("column").or(audit.arguments.get("columns"))?, dialect);
        tokens.retain(|token| !token.is_any(&["(", ")", "[", "]", ","]));
        let [only] = tokens.as_slice() else { return None };
        only.identifier(dialect)
    }
}

fn checksum(header: &str, code: &str) -> Value {
    json!({"name": "sqlweir", "checksum": Hasher::new("export").text(header).text(code).finish()})
}

/// Both are objects.
fn merged(mut base: Value, over: Value) -> Value {
    if let (Value::Object(base), Value::Object(over)) = (&mut base, over) {
        base.extend(over);
    }
    base
}
