//! What a preview starts from, and how much history it holds.

use std::collections::BTreeSet;

use super::prepare::Preparer;
use crate::adapter::ObjectKind;
use crate::base::time::DAY;
use crate::snapshot::{Node, PreviewReason};
use crate::state::{Built, ForwardOnly, History, Preview, Reuse, Status, Table};
use crate::{Result, TimeRange, Timestamp};

impl Preparer<'_, '_> {
    /// Completes the record of a preview that does not exist yet. It holds no more history than its parents do.
    pub(super) fn start_preview(
        &mut self,
        node: &Node,
        reason: PreviewReason,
        parents_window: Option<Timestamp>,
        table: &mut Table,
    ) -> Result<()> {
        let is_revised = matches!(reason, PreviewReason::ForwardOnly | PreviewReason::Superseded);
        let until = self.calendar.until(node, table, false)?;
        let window = match self.calendar.window_start(node, until) {
            None if is_revised && node.model.kind.is_incremental() => Some(self.default_window(node, until)),
            window => window,
        };
        let mut from = window.max(parents_window);
        let is_copied = match table.history {
            // The environment keeps the rows that it had, and the flag is not made slow by copying any others.
            _ if reason == PreviewReason::Assumed => self.had_version(node),
            History::Whole => false,
            History::Fixed => true,
            _ if is_revised => self.target.on(node.model.gateway()).capabilities.supports_cloning,
            // Only the plan that rewrites history knows which intervals of a copy would be stale.
            _ => reason.rewrites_history() && self.intent.clears.contains_key(node.name()),
        };
        if let Some(source) = self.source_of_copy(node).filter(|_| is_copied) {
            let reuse = Reuse { seen: source.built.reuse.seen.clone(), ..Reuse::default() };
            table.built = Built { status: Status::Planned, grants: BTreeSet::new(), reuse, ..source.built.clone() };
            table.start = source.start;
            if let Some(start) = from.take().filter(|_| is_revised) {
                table.mark_stale(&TimeRange::new(start, Timestamp::MAX).into());
            }
            self.out.copies.insert(table.id, node.snapshot.version);
        }
        let forward_only = node.prod.as_ref().filter(|_| node.is_forward_only()).map(|prod| ForwardOnly {
            data: node.snapshot.data,
            over: prod.revision,
            effective_from: self.intent.effective_from,
        });
        let environment = self.layout.environment.clone();
        let version = node.snapshot.version;
        table.preview = Some(Preview { environment, version, from, forward_only });
        Ok(())
    }

    /// Whether the environment, before this plan, has the node's version.
    fn had_version(&self, node: &Node) -> bool {
        let mut before =
            self.state.environments.get(&self.layout.environment).into_iter().flat_map(|old| &old.snapshots);
        before.any(|old| old.version == node.snapshot.version)
    }

    fn source_of_copy(&self, node: &Node) -> Option<&Table> {
        let table = self.out.tables.get(&node.snapshot.version)?;
        (self.is_there(table) && table.built.status == Status::Filled && table.kind == ObjectKind::Table)
            .then_some(table)
    }

    /// Without `--start`, a forward-only change is previewed on its last day, or its last interval if that is longer.
    fn default_window(&self, node: &Node, until: Timestamp) -> Timestamp {
        let unit = node.model.schedule.unit;
        match self.intent.effective_from {
            _ if self.intent.limits.no_preview => until,
            Some(from) => unit.floor(from),
            None => unit.floor(until.plus(-DAY)).min(unit.shift(until, -1)),
        }
    }

    /// A later plan can ask a preview for more history, by its window or by restating, or give it an effective date.
    pub(super) fn widen_window(&mut self, node: &Node, mut table: Table) -> Result<()> {
        let Some(mut preview) = table.preview.clone() else { return Ok(()) };
        let until = self.calendar.until(node, &table, false)?;
        let is_restating = self.intent.header.is_some() && !self.intent.environment.restated.is_empty();
        let restated =
            self.intent.clears.get(node.name()).filter(|_| is_restating).and_then(|clear| clear.ranges.hull());
        let asked = restated
            .map(|range| range.start)
            .or(self.calendar.window_start(node, until))
            .or(self.intent.effective_from);
        let start = asked.map(|start| node.model.schedule.unit.floor(start.max(node.snapshot.start)));
        if start.is_some() && start < preview.from {
            preview.from = start;
            if table.history != History::Intervals {
                table.mark_stale(&TimeRange::ALL.into());
                table.built.start_over = node.model.depends_on_past();
            }
        }
        if let Some(change) = &mut preview.forward_only {
            change.effective_from = self.intent.effective_from.or(change.effective_from);
        }
        if table.preview.as_ref() != Some(&preview) {
            self.register(Table { preview: Some(preview), ..table });
        }
        Ok(())
    }
}
