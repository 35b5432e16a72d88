//! Commits work on a table where only a single statement is atomic.
//!
//! No record can share that statement, so it is announced in the state first, under a ticket from the warehouse. Whoever
//! finds an announcement asks the warehouse what became of the ticket, and so knows whether to repeat the batch. A
//! failure leaves the announcement too, as a statement whose answer was lost may have taken effect.

use super::Commits;
use super::phase::Job;
use crate::adapter::{Operation, Replace};
use crate::engine::Engine;
use crate::state::{Announced, Table};
use crate::{Error, ErrorKind, Result};

impl Job<'_> {
    /// As [`Job::commit`], for work that returns at most one operation.
    pub(super) fn commit_announced(
        &mut self,
        table: &mut Table,
        work: impl Fn(&mut Self, &mut Table) -> Result<Vec<Operation>>,
    ) -> Result<()> {
        let execution = self.execution;
        // The work may drop what stands under the table's name.
        if !table.exists() {
            execution.lease.verify()?;
        }
        self.acted.take();
        let mut outcome = table.clone();
        let operations = work(self, &mut outcome)?;
        execution.engine.warehouse.interrupt.check()?;
        execution.lease.verify()?;
        match operations.as_slice() {
            [] => {}
            [change] => match (self.publish(table, change, &outcome)?, change) {
                (Err(error), Operation::Replace(replace))
                    if replace.seems_vacant && error.kind() == ErrorKind::Contention =>
                {
                    // Someone else has put rows into the range. The batch is known by the statement that replaces them.
                    self.connection.take_query_id();
                    let replace = Operation::Replace(Replace { seems_vacant: false, ..replace.clone() });
                    execution.lease.verify()?;
                    self.publish(table, &replace, &outcome)??;
                }
                (published, _) => published?,
            },
            _ => return Err(Error::unsupported("this warehouse cannot publish the batch in one statement")),
        }
        self.store_next(table, outcome)
    }

    /// Announces a change and makes it. The inner result is the statement's own.
    fn publish(&mut self, table: &mut Table, change: &Operation, outcome: &Table) -> Result<Result<()>> {
        let ticket = self.connection.prepare_change(change)?;
        let announced = Some(Box::new(Announced { ticket, outcome: outcome.clone() }));
        self.store_next(table, Table { announced, ..table.clone() })?;
        Ok(self.connection.run_prepared().map(|rows| self.notes.rows = rows))
    }

    /// It fails if anyone else has written the record meanwhile.
    fn store_next(&self, table: &mut Table, next: Table) -> Result<()> {
        let next = Table { sequence: table.sequence + 1, ..next };
        Commits::new(self.execution.engine).store(&next)?;
        self.execution.remember(next.clone());
        *table = next;
        Ok(())
    }
}

/// The next record of a table that has an announcement, which that record no longer has.
pub(super) fn settle(engine: &Engine, table: &Table) -> Result<Option<Table>> {
    let Some(announced) = &table.announced else { return Ok(None) };
    let has_landed = engine.warehouse.with(|connection| connection.settle_change(&table.name, &announced.ticket));
    let has_landed =
        has_landed.map_err(|error| error.context(format!("cannot tell whether {} has its last batch", table.model)))?;
    let record = if has_landed { &announced.outcome } else { table };
    Ok(Some(Table { sequence: table.sequence + 1, announced: None, ..record.clone() }))
}
