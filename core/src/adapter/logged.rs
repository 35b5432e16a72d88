//! A connection that logs each statement, with its duration and its rows. The caller's spans name the model and batch.

use std::time::Instant;

use tracing::{Level, debug, enabled, info};

use super::{Adapter, Canceller, Column, Connection, Dependent, Operation, Purpose, Row, Rows, Schema, Task};
use crate::{ObjectName, Result, SchemaName};

/// Whether a statement only reads or writes sqlweir's own records.
pub(crate) type IsBookkeeping = fn(&str) -> bool;

pub(super) struct Logged {
    real: Box<dyn Connection>,
    is_bookkeeping: IsBookkeeping,
    is_on_model: bool,
    /// It is logged when it runs.
    prepared: Option<Operation>,
}

/// Work is logged as information, and all else only for debugging.
#[derive(Clone, Copy, PartialEq)]
enum Weight {
    Work,
    Detail,
}

impl Logged {
    pub(super) fn new(real: Box<dyn Connection>, is_bookkeeping: IsBookkeeping) -> Self {
        Self { real, is_bookkeeping, is_on_model: false, prepared: None }
    }

    /// For a statement of the configuration, whose text and error could hold any secret.
    pub(super) fn apply_unshown(&mut self, statement: &Operation) -> Result<()> {
        let began = Instant::now();
        let outcome = self.real.apply(std::slice::from_ref(statement));
        let seconds = began.elapsed().as_secs_f32();
        info!(seconds, failed = outcome.is_err().then_some(true), "a statement of before_all or after_all");
        outcome
    }

    /// A query is work where it is sent for a model, as an audit is.
    fn weight_of_reading(&self) -> Weight {
        if self.is_on_model { Weight::Work } else { Weight::Detail }
    }

    /// The statements share one duration, since the adapter sends them as it sees fit.
    fn log<T>(
        &mut self,
        weight: Weight,
        statements: impl FnOnce(&dyn Adapter) -> Vec<String>,
        send: impl FnOnce(&mut dyn Connection) -> Result<T>,
        rows: impl FnOnce(&T) -> Option<u64>,
    ) -> Result<T> {
        let began = Instant::now();
        let outcome = send(self.real.as_mut());
        let seconds = began.elapsed().as_secs_f32();
        if !(enabled!(Level::DEBUG) || (weight == Weight::Work && enabled!(Level::INFO))) {
            return outcome;
        }
        let rows = outcome.as_ref().ok().and_then(rows);
        let error = outcome.as_ref().err().map(|error| tracing::field::display(error.message()));
        let statements = statements(self.real.adapter());
        let together = Some(statements.len()).filter(|count| *count > 1);
        for sql in statements {
            match weight == Weight::Work && !(self.is_bookkeeping)(&sql) {
                true => info!(seconds, together, rows, error, "{sql}"),
                false => debug!(seconds, together, rows, error, "{sql}"),
            }
        }
        outcome
    }

    fn note<T>(
        &mut self,
        what: impl FnOnce() -> String,
        send: impl FnOnce(&mut dyn Connection) -> Result<T>,
    ) -> Result<T> {
        self.log(Weight::Detail, |_| vec![what()], send, |_| None)
    }
}

fn spelt(adapter: &dyn Adapter, operations: &[Operation]) -> Vec<String> {
    operations.iter().flat_map(|operation| adapter.statements(operation).unwrap_or_default()).collect()
}

#[deny(clippy::missing_trait_methods, reason = "a default would bypass the real connection's own")]
impl Connection for Logged {
    fn adapter(&self) -> &dyn Adapter {
        self.real.adapter()
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.log(Weight::Work, |_| vec![statement.to_owned()], |real| real.execute(statement), |()| None)
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        let rows = |result: &Rows| result.rows.len().try_into().ok();
        self.log(self.weight_of_reading(), |_| vec![query.to_owned()], |real| real.query(query), rows)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.note(|| format!("describe {query}"), |real| real.describe(query))
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        self.note(|| format!("list the objects of {} schemas", names.len()), |real| real.schemas(names))
    }

    fn dependents(&mut self, objects: &[ObjectName]) -> Result<Vec<Dependent>> {
        self.note(|| format!("list the views over {} objects", objects.len()), |real| real.dependents(objects))
    }

    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        self.note(|| format!("read the marker of {table}"), |real| real.change_marker(table))
    }

    fn indexes(&mut self, table: &ObjectName) -> Result<Vec<String>> {
        self.note(|| format!("list the indexes of {table}"), |real| real.indexes(table))
    }

    /// Within a transaction of a model, each change of rows is sent by itself, so that it has its own count.
    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        let is_counted = self.is_on_model && self.adapter().capabilities().transactional_ddl;
        let goes_alone = |operation: &Operation| {
            is_counted && matches!(operation, Operation::Insert { .. } | Operation::Delete { .. } | Operation::Merge(_))
        };
        for run in operations.chunk_by(|left, right| !goes_alone(left) && !goes_alone(right)) {
            match run {
                [operation] if goes_alone(operation) => drop(self.change_rows(operation)?),
                _ => self.log(Weight::Work, |adapter| spelt(adapter, run), |real| real.apply(run), |()| None)?,
            }
        }
        Ok(())
    }

    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        let statements = |adapter: &dyn Adapter| spelt(adapter, std::slice::from_ref(operation));
        self.log(Weight::Work, statements, |real| real.change_rows(operation), |rows| *rows)
    }

    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        self.log(
            Weight::Work,
            |adapter| spelt(adapter, operations),
            |real| real.apply_atomically(operations),
            |()| None,
        )
    }

    fn prepare_change(&mut self, operation: &Operation) -> Result<String> {
        self.prepared = Some(operation.clone());
        self.note(|| "prepare a change".into(), |real| real.prepare_change(operation))
    }

    fn run_prepared(&mut self) -> Result<Option<u64>> {
        let prepared = self.prepared.take();
        self.log(Weight::Work, |adapter| spelt(adapter, prepared.as_slice()), |real| real.run_prepared(), |rows| *rows)
    }

    fn settle_change(&mut self, table: &ObjectName, ticket: &str) -> Result<bool> {
        self.note(|| format!("settle the last change of {table}"), |real| real.settle_change(table, ticket))
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        let count = |(): &()| rows.len().try_into().ok();
        self.log(Weight::Work, |_| vec![format!("load {table}")], |real| real.load(table, columns, rows), count)
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        self.note(|| "BEGIN".into(), |real| real.begin(purpose))
    }

    fn commit(&mut self) -> Result<()> {
        self.note(|| "COMMIT".into(), |real| real.commit())
    }

    fn rollback(&mut self) -> Result<()> {
        self.log(Weight::Work, |_| vec!["ROLLBACK".into()], |real| real.rollback(), |()| None)
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        self.is_on_model = task.model.is_some();
        self.real.set_task(task)
    }

    fn next_batch(&mut self) -> Result<()> {
        self.real.next_batch()
    }

    fn take_bytes_processed(&mut self) -> Option<u64> {
        self.real.take_bytes_processed()
    }

    fn take_query_id(&mut self) -> Option<String> {
        self.real.take_query_id()
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        self.real.try_lock(name)
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.real.unlock(name)
    }

    fn canceller(&self) -> Option<Canceller> {
        self.real.canceller()
    }
}
