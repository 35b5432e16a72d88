//! `lineage` and `dag`, which read the project's files and contact no warehouse.

use super::walk::Part;
use super::{Direction, Follow, Graph, GraphColumn, GraphNode, Lineage};
use crate::commands::Commands;
use crate::project::Project;
use crate::sql::lexer;
use crate::{Error, Result};

impl Commands {
    pub(crate) fn graph(&self, selectors: &[String]) -> Result<Graph> {
        let project = self.project()?;
        let selected = self.select(selectors, &project.models)?;
        let graph = Graph::new(&project.models).with_columns(project, self.engine.language());
        Ok(if selectors.is_empty() { graph } else { graph.select(&selected) })
    }

    pub(crate) fn lineage(&self, subject: &str, direction: Direction, follow: Follow) -> Result<Lineage> {
        self.lineage_in(self.project()?, subject, direction, follow)
    }

    pub(in crate::commands) fn lineage_in(
        &self,
        project: &Project,
        subject: &str,
        direction: Direction,
        follow: Follow,
    ) -> Result<Lineage> {
        let names = self.engine.names();
        let graph = Graph::new(&project.models);
        let position = |text: &str| match names.parse_among(text, |_| true).and_then(|name| graph.position(&name)) {
            Some(position) => Ok(position),
            None => self.find(text, &project.models).map(|model| graph.position(&model.name).unwrap_or_default()),
        };
        let tokens = lexer::tokenize(subject, names.dialect);
        let (model, column) = match (position(subject), tokens.as_slice()) {
            (Ok(model), _) => return Ok(graph.lineage((model, Part::Whole), direction, Follow::Values)),
            (Err(_), [_, _, .., dot, column]) if dot.is(".") && column.is_identifier() => {
                let model = position(&subject[..dot.start])?;
                let written = self.find(&subject[..dot.start], &project.models).map_or(names, |own| own.names(names));
                (model, column.identifier(written.dialect).unwrap_or_default())
            }
            (Err(error), _) => return Err(error),
        };
        let mut graph = graph.with_columns(project, self.engine.language());
        let node = &mut graph.nodes[model];
        let column = match node.columns.iter().position(|found| names.dialect.same_column(&found.name, &column)) {
            Some(position) => position,
            None if node.has_all_columns => return Err(no_column(node, &column)),
            None => {
                node.columns.push(GraphColumn { name: column, ..GraphColumn::default() });
                node.columns.len() - 1
            }
        };
        Ok(graph.lineage((model, Part::Column(column)), direction, follow))
    }
}

fn no_column(node: &GraphNode, column: &str) -> Error {
    const MOST_SHOWN: usize = 30;
    let names: Vec<_> = node.columns.iter().map(|column| column.name.as_str()).collect();
    let rest = if names.len() > MOST_SHOWN { " and more" } else { "" };
    Error::usage(format!("{} has no column `{column}`", node.name))
        .with_hint(format!("it has {}{rest}", names[..names.len().min(MOST_SHOWN)].join(", ")))
        .suggest(column, names)
}
