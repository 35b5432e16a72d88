//! The descriptions that columns take from those which they pass through.

use std::collections::BTreeMap;

use super::{Graph, GraphNode};
use crate::ObjectName;
use crate::macros::Language;
use crate::project::Project;
use crate::snapshot::Layout;

/// For each model that has any, the columns with their descriptions.
pub(crate) fn inherited_descriptions(
    layout: &Layout,
    language: Language<'_>,
) -> BTreeMap<ObjectName, Vec<(String, String)>> {
    let mut may_inherit: Vec<bool> = Vec::new();
    for node in &layout.nodes {
        let is_described = |parent: usize| !layout.nodes[parent].model.about.column_descriptions.is_empty();
        may_inherit.push(node.parents.iter().any(|&parent| may_inherit[parent] || is_described(parent)));
    }
    let is_needed = layout.with_ancestors(|node| {
        node.snapshot.view.is_some() && layout.position(node.name()).is_some_and(|index| may_inherit[index])
    });
    let needed = layout.nodes.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
    let models = needed.map(|(node, _)| node.model.clone()).collect();
    let project = Project { models, ..Project::default() };
    let inherited = |node: GraphNode| {
        let columns = node.columns.into_iter().filter(|column| column.inherits_description);
        let texts: Vec<_> = columns.filter_map(|column| Some((column.name, column.description?))).collect();
        (!texts.is_empty()).then_some((node.name, texts))
    };
    Graph::new(&project.models).with_columns(&project, language).nodes.into_iter().filter_map(inherited).collect()
}
