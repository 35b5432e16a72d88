//! An index that does not get the name that its statement gives it.

use std::collections::HashSet;

use crate::Error;
use crate::engine::Engine;
use crate::render::{Renderer, batch};
use crate::stages::Stages;

/// One warning for each statement, however many models share it, when the plan builds a table.
pub(super) fn renamed(engine: &Engine, stages: &Stages) -> Vec<Error> {
    let mut warnings = Vec::new();
    let mut seen = HashSet::new();
    for node in stages.layout.nodes.iter().filter(|node| node.placement.writable().is_some()) {
        let Some(table) = stages.table(node).filter(|table| !table.exists()) else { continue };
        let target = engine.target().on(node.model.gateway());
        let renderer = Renderer::new(target.language, &stages.layout, &stages.tables, engine.now);
        let statements = node.model.statements.pre.iter().chain(&node.model.statements.post);
        for (written, own) in batch::indexes(&renderer, node, table, target.naming).names() {
            let place = super::place(statements.clone(), written).unwrap_or_else(|| node.model.header.start());
            if seen.insert((place.to_string(), written.clone())) {
                let message =
                    format!("{}: the index `{written}` is named `{}` on its new table", node.name(), own.name());
                let hint = "each table of a model needs an index of its own, and the model's statements follow the \
                    name; anything else should find the index by its table";
                warnings.push(Error::project(message).with_hint(hint).at(place));
            }
        }
    }
    warnings
}
