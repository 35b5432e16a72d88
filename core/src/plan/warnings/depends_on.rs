//! A name in `depends_on` that is neither a model nor a table, and so orders nothing.

use super::{Sources, in_header};
use crate::plan::references::words;
use crate::snapshot::Node;
use crate::{Error, Result};

pub(super) fn misspelt(node: &Node, sources: &mut Sources<'_>) -> Result<Vec<Error>> {
    let layout = &sources.stages.layout;
    let listed: Vec<_> = words(&node.model.header.text).skip_while(|word| word != "depends_on").collect();
    let mut warnings = Vec::new();
    for name in node.model.reads.iter().filter(|name| layout.node(name).is_none()) {
        let is_listed = words(&name.to_string()).all(|word| listed.contains(&word));
        if !is_listed || sources.columns(name)?.is_some() || is_made_by_statement(node, name.name(), sources) {
            continue;
        }
        let others = layout.nodes.iter().map(Node::name).filter(|other| *other != node.name());
        let message = format!("`depends_on` names {name}, which is no model or table");
        let warning = in_header(node, name.name(), message).with_hint("name a model, or remove it");
        warnings.push(warning.suggest(&name.to_string(), others.map(ToString::to_string)));
    }
    Ok(warnings)
}

fn is_made_by_statement(node: &Node, table: &str, sources: &Sources<'_>) -> bool {
    let of_parents = sources.stages.layout.parents(node).flat_map(|parent| &parent.model.statements.post);
    let before_all = sources.engine.before_all(&sources.stages.layout).into_iter().flat_map(|(all, _)| all);
    let mut statements = before_all.chain(&node.model.statements.pre).chain(of_parents);
    statements.any(|statement| super::place([statement], table).is_some())
}
