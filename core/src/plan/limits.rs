//! The bounds within which a plan computes.

use std::collections::BTreeMap;

use super::Backfill;
use super::intent::Request;
use crate::project::config::Config;
use crate::snapshot::{Layout, Node};
use crate::stages::clear::Clears;
use crate::stages::{Intent, Limits};
use crate::state::{Table, Tables};
use crate::{ObjectName, RangeSet, TimeRange, Timestamp};

pub(super) fn of_plan(
    layout: &Layout,
    request: &Request<'_>,
    config: &Config,
    tables: &Tables,
    clears: &Clears,
) -> Limits {
    let options = request.options;
    // A restatement's dates say what is cleared. What it computes follows from that.
    let (start, end) = if request.is_restating() { (None, None) } else { (request.start, request.end) };
    let mut limits = Limits {
        now: request.now,
        start,
        end,
        ignore_cron: options.ignore_cron && options.run,
        min_intervals: options.min_intervals,
        fill: options.backfill,
        only: selection(layout, request, clears),
        no_preview: !(config.plan.enable_preview || options.enable_preview || options.forward_only),
        scheduled_audits: options.run,
        ..Limits::default()
    };
    if end.is_none() && !options.run && options.backfill != Backfill::Skip {
        end_with_prod(&mut limits, layout, tables, clears);
    }
    limits
}

/// Moves a saved plan's bounds on to the present, and to where prod's ledgers have got since.
pub(crate) fn catch_up(intent: &mut Intent, layout: &Layout, tables: &Tables, now: Timestamp) {
    let limits = &mut intent.limits;
    limits.now = limits.now.max(now);
    if limits.end.is_some() {
        limits.ends.clear();
        end_with_prod(limits, layout, tables, &intent.clears);
    }
}

/// A restatement computes only what it clears, and `--backfill-model` only its models and their ancestors.
fn selection(layout: &Layout, request: &Request<'_>, clears: &Clears) -> Option<BTreeMap<ObjectName, RangeSet>> {
    let (only_cleared, named) = (request.is_restating() && !request.options.run, &request.backfill_only);
    if !only_cleared && named.is_empty() {
        return None;
    }
    let chosen = layout.with_ancestors(|node| named.is_empty() || named.contains(node.name()));
    let ranges = layout.nodes.iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen).filter_map(|(node, _)| {
        let ranges = if only_cleared { clears.get(node.name())?.ranges.clone() } else { TimeRange::ALL.into() };
        Some((node.name().clone(), ranges))
    });
    Some(ranges.collect())
}

/// A plan ends where prod's ledgers end, so that it neither waits for prod nor does prod's work.
fn end_with_prod(limits: &mut Limits, layout: &Layout, tables: &Tables, clears: &Clears) {
    let end_of = |table: &Table| table.built.ledger.hull().map(|held| held.end).max(table.built.partial_until);
    let in_prod = |node: &Node| tables.get(&node.prod.as_ref()?.version);
    let relevant = layout.with_ancestors(|node| layout.is_prod() || node.snapshot.view.is_some());
    let relevant = layout.nodes.iter().zip(relevant).filter(|(_, is_relevant)| *is_relevant);
    let latest = relevant.filter_map(|(node, _)| end_of(in_prod(node)?)).max();
    if latest.zip(limits.start).is_some_and(|(end, start)| end <= start) {
        // The user has asked for a window that prod has not reached.
        return;
    }
    limits.end = latest;
    let furthest = latest.and(layout.nodes.iter().filter_map(|node| end_of(in_prod(node)?)).max());
    // For each node, how far prod has got with the incremental models that it is or reads.
    let mut reached: Vec<Option<Timestamp>> = Vec::with_capacity(layout.nodes.len());
    for node in &layout.nodes {
        let own = in_prod(node).filter(|table| table.unit == node.model.schedule.unit).and_then(end_of);
        let upstream = node.parents.iter().filter_map(|&parent| reached[parent]).max();
        reached.push(own.filter(|_| node.model.kind.is_incremental()).or(upstream));
        // A new model is not held back by a lookup table, or by an unrelated model, that runs less often.
        let end = own.or(if upstream.is_some() { latest } else { furthest });
        // What is taken out of a ledger is put back, however far that ledger went.
        let cleared = node.placement.table().filter(|_| end.is_some() && clears.contains_key(node.name()));
        let end = end.max(cleared.and_then(|id| end_of(tables.get(&id)?)));
        limits.ends.extend(end.filter(|end| Some(*end) != latest).map(|end| (node.name().clone(), end)));
    }
}
