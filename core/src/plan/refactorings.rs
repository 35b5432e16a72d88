//! Under `skip_unchanged`, finds the changes whose descendants keep their tables if the data comes out identical.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::intent::Request;
use super::versions::Versions;
use crate::ObjectName;
use crate::model::{Kind, Model};
use crate::project::config::{Config, VirtualMode};
use crate::snapshot::fingerprint::Fingerprint;
use crate::snapshot::{Layout, PROD};
use crate::stages::Backfill;

/// The models that have a table below them, and none below them that does not skip unchanged work.
pub(super) fn eligible<'m>(
    models: &'m [(Arc<Model>, Fingerprint)],
    request: &Request<'_>,
    config: &Config,
) -> HashSet<&'m ObjectName> {
    let options = request.options;
    // Prod relies on no finding that it cannot check.
    let is_unchecked = request.environment == PROD && options.backfill != Backfill::Compute;
    let is_off = config.mode == VirtualMode::DevOnly || options.restoration.is_some() || is_unchecked;
    if is_off || !models.iter().any(|(model, _)| config.skips_unchanged(model)) {
        return HashSet::new();
    }
    let mut wanted = HashSet::new();
    let mut refused = HashSet::new();
    for (model, _) in models.iter().rev() {
        let has_rows = model.kind.is_stored() && !matches!(model.kind, Kind::View(_));
        if refused.contains(&model.name) || (has_rows && !config.skips_unchanged(model)) {
            refused.extend(&model.reads);
        } else if has_rows || wanted.contains(&model.name) {
            wanted.extend(&model.reads);
        }
    }
    &wanted - &refused
}

/// The models that applying has to compare with prod's: those on whose being identical the plan relies, and those that
/// would spare a descendant if they were.
pub(super) fn to_compare(versions: &Versions<'_>, layout: &Layout, request: &Request<'_>) -> BTreeSet<ObjectName> {
    if versions.refactorings.is_empty() || request.is_restating() || request.options.backfill != Backfill::Compute {
        return BTreeSet::new();
    }
    let mut is_above_rebuilt = vec![false; layout.nodes.len()];
    for (index, node) in layout.nodes.iter().enumerate().rev() {
        let is_replaced = node.prod.as_ref().is_some_and(|prod| prod.version != node.snapshot.version);
        if is_above_rebuilt[index] || (is_replaced && node.model.kind.is_stored() && !node.is_transparent()) {
            node.parents.iter().for_each(|&parent| is_above_rebuilt[parent] = true);
        }
    }
    let matters = |name: &&ObjectName| {
        versions.identical.contains(*name) || layout.position(name).is_some_and(|index| is_above_rebuilt[index])
    };
    versions.refactorings.iter().filter(matters).cloned().collect()
}
