//! Writes a table, one batch at a time. A batch's rows, its blocking audits and its ledger entry commit together.

use std::cell::RefCell;

use super::commit::WriteProtocol;
use super::phase::Job;
use super::report::{self, Tally};
use crate::adapter::Operation;
use crate::base::sync::read;
use crate::model::{Kind, Model};
use crate::state::{Status, Table};
use crate::{Error, ErrorKind, Result, TimeRange};

impl Job<'_> {
    pub(super) fn table(&mut self, mut table: Table) -> Result<()> {
        let node = self.node;
        let task = self.task;
        let idle_range = self.idle_range();
        if let Some(source) = self.execution.stages.copies.get(&table.id).filter(|_| !table.exists()) {
            let source = read(&self.execution.tables).get(source).cloned();
            let source = source.ok_or_else(|| Error::state("the table that its preview copies has no record"))?;
            self.commit(&mut table, |job, table| job.copy(table, &source, idle_range))?;
        }
        // The first batch of a rebuild removes every row, so prod's readers must not see it before the last.
        let together =
            if task.all_at_once && self.protocol() == WriteProtocol::OneTransaction { usize::MAX } else { 1 };
        let has_batch_properties =
            self.execution.engine.capabilities.session_properties && !node.model.late_properties.session.is_empty();
        let mut batches = task.batches(node).peekable();
        while batches.peek().is_some() {
            let group = Vec::from_iter(batches.by_ref().take(together));
            let hull = group.iter().copied().collect::<crate::RangeSet>().hull();
            if let Some(hull) = hull.filter(|_| has_batch_properties) {
                self.set_task(hull)?;
            }
            let hull = hull.and_then(|hull| report::named_range(node, hull));
            let explain = |error| explain_group(error, &node.model, group.len()).in_batch(hull);
            let tallies = self.batches(&mut table, &group).map_err(explain)?;
            for (range, tally) in group.into_iter().zip(tallies) {
                self.report(report::action(node), report::named_range(node, range), tally);
            }
            if batches.peek().is_some() {
                self.connection.next_batch()?;
            }
        }
        if let Some(range) = task.ranges.hull().filter(|_| task.batch_count(node) > 0) {
            self.warn_of_unmatched_times(&table, range)?;
        }
        if !table.exists() {
            self.commit_with_statements(&mut table, idle_range, |job, table| {
                let opened = job.pre_statements(table, idle_range)?;
                job.create(table, idle_range)?;
                job.run_post_statements(table, idle_range, &opened).map(|()| Vec::new())
            })?;
        }
        if task.pretend {
            self.note_assumed(table);
        }
        Ok(())
    }

    /// Commits batches together. Several need transactional DDL, as each reads what the one before it wrote.
    fn batches(&mut self, table: &mut Table, ranges: &[TimeRange]) -> Result<Vec<Tally>> {
        let deferred = RefCell::new(Vec::new());
        let tallies = RefCell::new(Vec::new());
        let computed =
            ranges.iter().try_for_each(|&range| self.compute_ahead(table, range, &mut deferred.borrow_mut()));
        let work = |job: &mut Self, table: &mut Table| {
            let mut writes = Vec::new();
            tallies.borrow_mut().clear();
            for &range in ranges {
                job.notes.rows = None;
                job.notes.audits.clear();
                let write = job.batch(table, range, &mut deferred.borrow_mut());
                writes.extend(write.map_err(|error| error.in_batch(report::named_range(job.node, range)))?);
                tallies.borrow_mut().push(job.tally());
            }
            Ok(writes)
        };
        let outcome = computed.and_then(|()| match ranges {
            [range] => self.commit_with_statements(table, *range, work),
            _ => self.commit(table, work),
        });
        let mut deferred = deferred.into_inner();
        deferred.retain(|operation| outcome.is_ok() || matches!(operation, Operation::Drop { .. }));
        outcome.and(self.connection.apply(&deferred))?;
        let mut tallies = tallies.into_inner();
        let last = tallies.pop().map(|last| self.extend_tally(last));
        Ok(tallies.into_iter().chain(last).collect())
    }

    fn batch(&mut self, table: &mut Table, range: TimeRange, deferred: &mut Vec<Operation>) -> Result<Vec<Operation>> {
        let _batch = tracing::info_span!("batch", %range).entered();
        self.execution.engine.warehouse.interrupt.check()?;
        let is_new = !table.exists();
        let mut opened = self.pre_statements(table, range)?;
        let is_filled = is_new && self.can_create_filled(table, range)?;
        if is_new {
            match is_filled {
                true => table.built.status = Status::Created,
                false => self.create(table, range)?,
            }
            if self.node.model.kind.is_incremental() {
                self.evaluating_statements(table, range, &mut opened)?;
            }
        }
        match self.node.model.kind {
            Kind::Full if !is_new => self.follow_columns(table, range)?,
            _ => self.fit_columns(table, range, is_new)?,
        }
        // Nobody reads a table that was not there, so it needs no transaction to hide a write.
        // What a custom materialization does cannot be tried on a copy.
        let is_custom = matches!(self.node.model.kind, Kind::Custom(_));
        let write = if is_filled {
            self.create_filled(table, range, &opened).map(|()| Vec::new())?
        } else if self.protocol() == WriteProtocol::OneTransaction || is_new || is_custom {
            self.write_in_place(table, range, &opened).map(|()| Vec::new())?
        } else {
            self.write_through_candidate(table, range, &opened, deferred)?
        };
        self.note_batch(table, &if self.task.whole.is_some() { self.task.ranges.clone() } else { range.into() });
        Ok(write)
    }
}

/// Statements that work batch by batch can fail when the batches share a transaction.
fn explain_group(error: Error, model: &Model, batches: usize) -> Error {
    let has_statements = !(model.statements.pre.is_empty() && model.statements.post.is_empty());
    match batches > 1 && has_statements && error.kind() == ErrorKind::Warehouse && error.hint().is_none() {
        true => error.with_hint(
            "a rebuild runs all of its batches in one transaction; if the model's statements cannot be repeated there, \
             change them (as with `DROP TABLE IF EXISTS`) and plan",
        ),
        false => error,
    }
}
