//! The graph of a project's models and of their columns, from its files alone. Nothing here recurses.

mod columns;
mod command;
mod descriptions;
mod walk;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

pub(crate) use descriptions::inherited_descriptions;
pub(crate) use walk::Follow;
pub use walk::{Direction, Lineage, LineageNode};

use crate::ObjectName;
use crate::model::{Kind, Model, Scd2, UniqueKey};

/// Models and the tables that they read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// Parents come before their children.
    pub nodes: Vec<GraphNode>,
}

/// A model, a standalone audit, or a table that models read.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GraphNode {
    /// Its name.
    pub name: ObjectName,
    /// The model's kind. A table that the project does not define is `EXTERNAL`.
    pub kind: &'static str,
    /// The positions of the nodes that it reads.
    pub parents: Vec<usize>,
    /// Its columns.
    pub columns: Vec<GraphColumn>,
    /// The columns that filter, join, group or order its rows, each as the position of a node and of a column in it.
    pub filters: Vec<(usize, usize)>,
    /// Whether the files settle its columns. If not, `columns` has those that other models name.
    pub has_all_columns: bool,
    /// Why it is not known where its columns come from.
    pub untraced: Option<String>,
    /// What else the project says of it, such as its `owner` and `file`.
    pub properties: Vec<(&'static str, String)>,
    /// Its description.
    pub description: Option<String>,
    /// Its query as it was written. A node that was not selected has none.
    pub sql: Option<String>,
    /// Whether it was asked for. The others are there because a selected node reads them, however indirectly.
    pub selected: bool,
}

/// A column of a [`GraphNode`].
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GraphColumn {
    /// Its name.
    pub name: String,
    /// Its type, where that is declared.
    #[serde(rename = "type")]
    pub data_type: Option<String>,
    /// Its description. Without one of its own, a column that only passes another through has that one's.
    pub description: Option<String>,
    #[serde(skip)]
    inherits_description: bool,
    /// The columns that its values are computed from, each as the position of a node and of a column in it.
    pub sources: Vec<(usize, usize)>,
}

impl Graph {
    /// The graph without columns. The tables that the project does not define come first, and then its models.
    pub(crate) fn new(models: &[Arc<Model>]) -> Self {
        let defined: BTreeSet<_> = models.iter().map(|model| &model.name).collect();
        let undefined: BTreeSet<_> =
            models.iter().flat_map(|model| reads(model)).filter(|name| !defined.contains(name)).collect();
        let names = undefined.iter().copied().chain(models.iter().map(|model| &model.name));
        let positions: HashMap<_, _> = names.enumerate().map(|(position, name)| (name, position)).collect();
        let described = models.iter().map(|model| GraphNode {
            kind: model.kind.name(),
            parents: reads(model).into_iter().filter_map(|name| positions.get(name).copied()).collect(),
            properties: properties(model),
            description: model.about.description.clone(),
            sql: query(model),
            ..GraphNode::external(&model.name)
        });
        Self { nodes: undefined.iter().map(|name| GraphNode::external(name)).chain(described).collect() }
    }

    pub(crate) fn position(&self, name: &ObjectName) -> Option<usize> {
        self.nodes.iter().position(|node| node.name == *name)
    }

    /// Keeps these models and what they read. An undefined table counts as selected if one of them reads it.
    pub(crate) fn select(self, models: &BTreeSet<ObjectName>) -> Self {
        let mut is_kept: Vec<_> = self.nodes.iter().map(|node| models.contains(&node.name)).collect();
        let mut is_selected = is_kept.clone();
        for (position, node) in self.nodes.iter().enumerate().rev() {
            for &parent in &node.parents {
                is_kept[parent] |= is_kept[position];
                is_selected[parent] |= is_selected[position] && self.nodes[parent].is_undefined();
            }
        }
        let mut next = 0..;
        let moved: Vec<_> = is_kept.iter().map(|is_kept| if *is_kept { next.next() } else { None }).collect();
        let kept = self.nodes.into_iter().enumerate().filter(|(position, _)| is_kept[*position]);
        let nodes = kept.map(|(position, mut node)| {
            node.parents = node.parents.iter().filter_map(|parent| moved[*parent]).collect();
            for places in node.columns.iter_mut().map(|column| &mut column.sources).chain([&mut node.filters]) {
                *places = places.iter().filter_map(|(node, column)| Some((moved[*node]?, *column))).collect();
            }
            GraphNode { selected: is_selected[position], sql: node.sql.filter(|_| is_selected[position]), ..node }
        });
        Self { nodes: nodes.collect() }
    }
}

impl GraphNode {
    fn external(name: &ObjectName) -> Self {
        let (parents, columns, filters, has_all_columns, untraced, properties, description, sql) = Default::default();
        let name = name.clone();
        let kind = Kind::External.name();
        Self {
            name,
            kind,
            parents,
            columns,
            filters,
            has_all_columns,
            untraced,
            properties,
            description,
            sql,
            selected: true,
        }
    }

    /// Every model has a `file` among its properties.
    fn is_undefined(&self) -> bool {
        self.properties.is_empty()
    }
}

fn reads(model: &Model) -> BTreeSet<&ObjectName> {
    let audits = model.audits.iter().filter(|_| model.kind == Kind::Audit);
    model.reads.iter().chain(audits.flat_map(|audit| &audit.reads)).collect()
}

fn query(model: &Model) -> Option<String> {
    let audit = model.audits.first().filter(|_| model.kind == Kind::Audit).and_then(|audit| audit.query.as_ref());
    model.query.as_ref().or(audit).map(|query| query.text.trim().to_owned())
}

fn properties(model: &Model) -> Vec<(&'static str, String)> {
    let about = &model.about;
    let audits: Vec<_> = model.audits.iter().map(|audit| audit.name.as_str()).collect();
    let of_kind = match &model.kind {
        Kind::Seed(seed) => Some(("seed", seed.path.clone())),
        Kind::TimeRange(column) => Some(("time_column", column.name.clone())),
        Kind::UniqueKey(UniqueKey { key, .. }) | Kind::Scd2(Scd2 { key, .. }) => Some(("unique_key", key.join(", "))),
        _ => None,
    };
    let freshness = about.freshness.as_ref().map(|it| format!("{} at most {} old", it.column, it.max_age));
    let general = [
        ("owner", about.owner.clone().unwrap_or_default()),
        ("grain", about.grains.first().map(|grain| grain.join(", ")).unwrap_or_default()),
        ("freshness", freshness.unwrap_or_default()),
        ("tags", about.tags.join(", ")),
        ("audits", audits.join(", ")),
        ("file", model.header.path.to_string()),
    ];
    of_kind.into_iter().chain(schedule(model)).chain(general).filter(|(_, value)| !value.is_empty()).collect()
}

/// The properties of a model's schedule that have any effect on it.
fn schedule(model: &Model) -> Vec<(&'static str, String)> {
    let schedule = &model.schedule;
    let mut properties = Vec::new();
    if model.kind.is_incremental() {
        properties.extend((schedule.lookback > 0).then(|| ("lookback", schedule.lookback.to_string())));
        properties.push(("interval_unit", schedule.unit.name().to_owned()));
        properties.extend(schedule.start.clone().map(|start| ("start", start)));
    }
    if model.is_scheduled() {
        properties.extend(schedule.end.clone().map(|end| ("end", end)));
        properties.push(("cron", schedule.cron.clone()));
        properties.extend(schedule.cron_tz.clone().map(|zone| ("cron_tz", zone)));
    }
    properties
}
