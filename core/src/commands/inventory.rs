//! What an environment holds, as a catalogue wants to know it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Commands;
use crate::adapter::Column;
use crate::model::{Kind, Model};
use crate::project::Project;
use crate::snapshot::{Layout, Node, PROD};
use crate::sql::columns;
use crate::state::Tables;
use crate::{Graph, GraphNode, ObjectName, Plan, Result, SchemaName};

/// An environment's models and what they read, with the columns that the warehouse has given them.
pub struct Inventory {
    /// The models and their columns.
    pub graph: Graph,
    /// For each node, the name that people query, with its catalog. Embedded models and audits have none.
    pub relations: Vec<Option<ObjectName>>,
}

impl Commands {
    pub(crate) fn inventory(&self, environment: &str, plan: Option<&Plan>) -> Result<Inventory> {
        let Some(plan) = plan else {
            let (layout, state) = self.built_layout(Some(environment))?;
            return Ok(self.take_inventory(&layout, &state.tables, &BTreeMap::new()));
        };
        let state = self.engine.store.load(&[PROD, environment])?;
        Ok(self.take_inventory(&plan.intent.layout(&state)?, &state.tables, &plan.intent.columns))
    }

    /// `described` has columns that are newer than the records', and those of tables that the project does not define.
    pub(super) fn take_inventory(
        &self,
        layout: &Layout,
        tables: &Tables,
        described: &BTreeMap<ObjectName, Vec<Column>>,
    ) -> Inventory {
        let names = self.engine.names();
        let undefined = described.iter().filter(|(name, _)| layout.node(name).is_none());
        let sources = undefined.filter_map(|(name, columns)| {
            let any = &layout.nodes.first()?.model;
            let model = Model::new(name.clone(), any.header.slice(0..0), Kind::External, any.schedule.clone());
            Some(Arc::new(Model { columns: columns.clone(), ..model }))
        });
        let models = layout.nodes.iter().map(|node| {
            let known = described.get(node.name()).cloned().or_else(|| filled_columns(node, tables));
            let Some(mut known) = known.filter(|known| !known.is_empty()) else { return node.model.clone() };
            let mut managed = node.model.managed_columns();
            managed.retain(|column| !columns::is_among(column, &known, names.dialect));
            known.extend(managed);
            Arc::new(Model { columns: known, ..Model::clone(&node.model) })
        });
        let project = Project { models: sources.chain(models).collect(), ..Project::default() };
        let graph = Graph::new(&project.models).with_columns(&project, self.engine.language());

        let relation = |node: &GraphNode| {
            let name = layout.node(&node.name).map_or(Some(&node.name), published)?;
            let catalog = name.schema().catalog().or(names.default_catalog);
            Some(SchemaName::new(catalog, name.schema().name()).object(name.name()))
        };
        Inventory { relations: graph.nodes.iter().map(relation).collect(), graph }
    }
}

/// A dev environment has no view of a model that it leaves as it is, so there people query prod's.
pub(super) fn published(node: &Node) -> Option<&ObjectName> {
    let in_prod = node.prod.as_ref().and_then(|prod| prod.view.as_ref());
    let name = node.snapshot.view.as_ref().or(in_prod).unwrap_or(node.name());
    (!matches!(node.model.kind, Kind::Embedded | Kind::Audit)).then_some(name)
}

fn filled_columns(node: &Node, tables: &Tables) -> Option<Vec<Column>> {
    let built = &tables.get(&node.placement.table()?)?.built;
    Some(built.columns.iter().filter(|column| !built.unfilled.contains(&column.name)).cloned().collect())
}
