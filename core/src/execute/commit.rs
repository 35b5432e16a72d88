//! Commits work on a table together with its record.

use super::phase::Job;
use super::{Commits, switch};
use crate::adapter::{Capabilities, ObjectKind, Operation, Purpose};
use crate::base::sync::{lock, read, write};
use crate::state::Table;
use crate::{ErrorKind, Result};

/// How a batch's rows, blocking audits and ledger entry are made to take effect together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WriteProtocol {
    /// All of it is in one transaction.
    OneTransaction,
    /// The rows are computed and audited out of readers' sight, and then published with the entry in one atomic step.
    StageAuditPublish,
}

impl WriteProtocol {
    fn of(capabilities: &Capabilities) -> Self {
        if capabilities.transactional_ddl { Self::OneTransaction } else { Self::StageAuditPublish }
    }
}

impl Job<'_> {
    /// Stores a record when the phase ends. Losing it to a crash must cost nothing but a repeat.
    pub(super) fn save_later(&self, mut table: Table) {
        table.sequence += 1;
        lock(&self.execution.unsaved).push(table.clone());
        self.execution.remember(table);
    }

    pub(super) fn protocol(&self) -> WriteProtocol {
        WriteProtocol::of(&self.execution.engine.capabilities)
    }

    /// Does work on a table and stores its changed record, all or nothing.
    ///
    /// With transactional DDL all of the work is in the transaction. Without, only the operations that it returns are,
    /// so everything else that it does must be out of readers' sight or safe to repeat. Without any transactions it
    /// returns at most one.
    pub(super) fn commit(
        &mut self,
        table: &mut Table,
        work: impl Fn(&mut Self, &mut Table) -> Result<Vec<Operation>>,
    ) -> Result<()> {
        let execution = self.execution;
        if execution.engine.capabilities.single_statement_commits {
            return self.commit_announced(table, work);
        }
        let ledger = Commits::new(self.execution.engine);
        let warehouse = &execution.engine.warehouse;
        let lease = execution.lease;
        let prepare = |job: &mut Self| {
            job.acted.take();
            let mut next = Table { sequence: table.sequence + 1, ..table.clone() };
            let operations = [work(job, &mut next)?, ledger.entry(lease, &next)?].concat();
            warehouse.interrupt.check().map(|()| (next, operations))
        };
        // Replacing a view locks its readers out, so it gives way to a long query as a switch does.
        let is_replacing = table.kind == ObjectKind::View && table.exists();
        let outcome = if self.protocol() == WriteProtocol::OneTransaction {
            self.transact(if is_replacing { Purpose::Switch } else { Purpose::Write }, |job| {
                let (next, operations) = prepare(job)?;
                // The entry locks its row first, so whoever takes over after the check has to wait for the commit.
                job.connection.apply(&operations)?;
                lease.verify().map(|()| next)
            })
        } else {
            // The work may drop what stands under the table's name, which no transaction would bring back.
            let is_ours = if table.exists() { Ok(()) } else { lease.verify() };
            is_ours.and_then(|()| prepare(self)).and_then(|(next, operations)| {
                lease.verify()?;
                warehouse.atomically(self.connection, &operations).map(|()| next)
            })
        };
        *table = outcome.map_err(|error| ledger.explain(self.connection, lease, table, error))?;
        execution.remember(table.clone());
        ledger.settle(table)
    }

    /// Does work in a transaction, and again if it loses a race.
    fn transact<T>(&mut self, purpose: Purpose, work: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let execution = self.execution;
        let mut attempt = || {
            let _turn = execution.engine.warehouse.turn_to_write();
            self.connection.begin(purpose)?;
            self.notes.is_in_transaction = true;
            let outcome = work(self).and_then(|value| self.connection.commit().map(|()| value));
            self.notes.is_in_transaction = false;
            // The first error is the one to report. If the rollback fails too, the session and its transaction are gone.
            outcome.inspect_err(|_| drop(self.connection.rollback()))
        };
        if !execution.engine.capabilities.single_process {
            return match purpose {
                Purpose::Switch => execution.engine.warehouse.retry_for(switch::patience(execution.engine), attempt),
                Purpose::Write => execution.engine.warehouse.retry(attempt),
            };
        }
        // The only rivals are this command's other batches, so one more attempt without them decides it.
        let shared = read(&execution.writing);
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Contention => drop(shared),
            outcome => return outcome,
        }
        let _alone = write(&execution.writing);
        attempt().map_err(|error| match error.kind() {
            ErrorKind::Contention => error.with_hint(
                "nothing else was writing, so the model's own statements conflict; \
                 one transaction may be unable to both change a table's rows and alter it",
            ),
            _ => error,
        })
    }
}
