//! All that lies upstream or downstream of one model or column. `cli/page/lineage.js` follows the same links.

use std::collections::HashMap;

use serde::Serialize;

use super::Graph;
use crate::ObjectName;
use crate::model::is_default;

/// Which way to follow the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// To what it is computed from.
    Upstream,
    /// To what is computed from it.
    Downstream,
}

/// What one model or column is computed from, or goes into.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Lineage {
    /// Which way the links lead.
    pub direction: Direction,
    /// Everything that was reached, each once. The first is what was asked about.
    pub nodes: Vec<LineageNode>,
}

/// A model or a column in a [`Lineage`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineageNode {
    /// The model or table.
    pub model: ObjectName,
    /// The column, or `None` for the whole model.
    pub column: Option<String>,
    /// The model's kind.
    pub kind: &'static str,
    /// Why the model's columns cannot be traced. Its links, and those that lead to it, are then only possible ones.
    pub untraced: Option<String>,
    /// The positions of the nodes that are one step further.
    pub links: Vec<usize>,
    /// Whether it stands for which rows the model has, rather than for their values.
    #[serde(skip_serializing_if = "is_default")]
    pub rows: bool,
    /// For a column, the positions of the `rows` nodes that are one step further: upstream that of its own model, and
    /// downstream those of the models that it filters, joins, groups or orders.
    #[serde(skip_serializing_if = "is_default")]
    pub row_links: Vec<usize>,
}

/// Which links of a column are followed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Follow {
    Values,
    ValuesAndRows,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Whole,
    Column(usize),
    Rows,
}

/// The position of a node, and what of it is meant.
type Place = (usize, Part);

impl Graph {
    pub(super) fn lineage(&self, start: Place, direction: Direction, follow: Follow) -> Lineage {
        let mut links = match direction {
            Direction::Upstream => HashMap::new(),
            Direction::Downstream => self.readers(start.1 != Part::Whole),
        };
        if follow == Follow::ValuesAndRows {
            self.link_rows(direction, &mut links);
        }
        let mut places = vec![start];
        let mut positions = HashMap::from([(start, 0)]);
        let mut nodes = Vec::new();
        while let Some(&(node, part)) = places.get(nodes.len()) {
            let mut further = if direction == Direction::Upstream { self.sources((node, part)) } else { Vec::new() };
            further.extend(links.remove(&(node, part)).into_iter().flatten());
            let (to_rows, to_others): (Vec<_>, Vec<_>) =
                further.into_iter().partition(|(_, next)| *next == Part::Rows && part != Part::Rows);
            let mut position = |place: Place| {
                *positions.entry(place).or_insert_with(|| {
                    places.push(place);
                    places.len() - 1
                })
            };
            let node = &self.nodes[node];
            // A column's own origin has no bearing on what reads it, nor a whole model's columns on what it reads.
            let is_guess = (part != Part::Whole) == (direction == Direction::Upstream);
            nodes.push(LineageNode {
                model: node.name.clone(),
                column: if let Part::Column(column) = part { Some(node.columns[column].name.clone()) } else { None },
                kind: node.kind,
                untraced: node.untraced.clone().filter(|_| is_guess),
                links: to_others.into_iter().map(&mut position).collect(),
                rows: part == Part::Rows,
                row_links: to_rows.into_iter().map(&mut position).collect(),
            });
        }
        Lineage { direction, nodes }
    }

    fn sources(&self, (node, part): Place) -> Vec<Place> {
        let node = &self.nodes[node];
        let columns =
            |places: &[(usize, usize)]| places.iter().map(|&(node, column)| (node, Part::Column(column))).collect();
        match part {
            Part::Column(column) if node.untraced.is_none() => columns(&node.columns[column].sources),
            Part::Rows if node.untraced.is_none() => columns(&node.filters),
            _ => node.parents.iter().map(|parent| (*parent, Part::Whole)).collect(),
        }
    }

    /// Among columns, a model that is not traced may use any column of its parents, and stands for all of its own.
    fn readers(&self, among_columns: bool) -> HashMap<Place, Vec<Place>> {
        let mut readers = HashMap::new();
        for (position, node) in self.nodes.iter().enumerate() {
            for &parent in node.parents.iter().filter(|_| !among_columns || node.untraced.is_some()) {
                let parts = (0..self.nodes[parent].columns.len()).map(Part::Column).chain([Part::Whole]);
                parts.for_each(|part| link(&mut readers, (parent, part), (position, Part::Whole)));
            }
            for (column, found) in node.columns.iter().enumerate() {
                for &(parent, source) in &found.sources {
                    link(&mut readers, (parent, Part::Column(source)), (position, Part::Column(column)));
                    link(&mut readers, (parent, Part::Whole), (position, Part::Column(column)));
                }
            }
        }
        readers
    }

    /// A model's rows follow from its filters and from its parents' rows. Those that no column decides are left out.
    fn link_rows(&self, direction: Direction, links: &mut HashMap<Place, Vec<Place>>) {
        let mut is_decided: Vec<bool> = Vec::new();
        for (position, node) in self.nodes.iter().enumerate() {
            let rows = (position, Part::Rows);
            let is_above = |parent: &usize| is_decided.get(*parent) == Some(&true);
            let parents: Vec<_> = node.parents.iter().copied().filter(is_above).collect();
            let is_untraced = node.untraced.is_some();
            is_decided
                .push(!node.filters.is_empty() || !parents.is_empty() || (is_untraced && !node.parents.is_empty()));
            match direction {
                Direction::Upstream if is_decided[position] && !is_untraced => {
                    (0..node.columns.len()).for_each(|column| link(links, (position, Part::Column(column)), rows));
                    parents.into_iter().for_each(|parent| link(links, rows, (parent, Part::Rows)));
                }
                Direction::Upstream => {}
                Direction::Downstream => {
                    for &(parent, column) in &node.filters {
                        link(links, (parent, Part::Column(column)), rows);
                    }
                    for parent in parents {
                        link(links, (parent, Part::Rows), rows);
                        // There it stands for its rows too.
                        if self.nodes[parent].untraced.is_some() {
                            link(links, (parent, Part::Whole), rows);
                        }
                    }
                }
            }
        }
    }
}

fn link(links: &mut HashMap<Place, Vec<Place>>, from: Place, to: Place) {
    let known = links.entry(from).or_default();
    known.extend((known.last() != Some(&to)).then_some(to));
}
