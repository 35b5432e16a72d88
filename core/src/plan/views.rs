//! Which models an environment publishes, and under what names.

use std::collections::HashMap;

use super::intent::Request;
use crate::snapshot::{self, Layout, Node, Placement, Target};
use crate::stages::clear::Clears;
use crate::{Error, ObjectName, Result};

/// Each node's view. Prod publishes every model. Another environment publishes those that differ from prod, and keeps
/// the views that it had.
pub(super) fn names(
    layout: &Layout,
    request: &Request<'_>,
    clears: &Clears,
    target: Target<'_>,
) -> Result<Vec<Option<ObjectName>>> {
    let own = snapshot::by_name(request.own());
    let everything =
        layout.is_prod() || request.options.include_unmodified || target.naming.config.plan.include_unmodified;
    let is_published = |node: &Node| {
        let new = &node.snapshot;
        everything
            || node.prod.as_ref().is_none_or(|prod| (prod.id, prod.version) != (new.id, new.version))
            || matches!(node.placement, Placement::Preview(..))
            || clears.contains_key(node.name())
            || request.backfill_only.contains(node.name())
            || own.get(node.name()).is_some_and(|old| old.view.is_some())
    };
    let mut owners = HashMap::new();
    let names = layout.nodes.iter().map(|node| {
        if !(node.model.kind.is_stored() && is_published(node)) {
            return Ok(None);
        }
        let naming = target.on(layout.view_gateway(node)).naming;
        let view =
            naming.view(node.name(), request.environment).map_err(|error| error.at(node.model.header.start()))?;
        match owners.insert(view.clone(), node.name()) {
            None => Ok(Some(view)),
            Some(other) => {
                Err(Error::project(format!("{other} and {} would both be published as {view}", node.name()))
                    .with_hint("`environment_catalog_mapping` puts them in one catalog; rename one of them"))
            }
        }
    });
    names.collect()
}
