//! A connection of a gateway whose default catalog is not the selected gateway's.
//!
//! Core holds the names there with their catalog. An adapter expects its own default catalog to be left out.

use super::{
    Adapter, Canceller, Column, Connection, Dependent, Merge, Operation, Purpose, Replace, Row, Rows, Schema, Task,
    View,
};
use crate::{ObjectName, Result, SchemaName};

pub(super) struct OwnCatalog {
    pub(super) real: Box<dyn Connection>,
    pub(super) catalog: String,
}

impl OwnCatalog {
    fn schema(&self, name: &SchemaName) -> SchemaName {
        SchemaName::new(name.catalog().filter(|catalog| *catalog != self.catalog), name.name())
    }

    fn object(&self, name: &ObjectName) -> ObjectName {
        self.schema(name.schema()).object(name.name())
    }

    fn in_full(&self, name: &ObjectName) -> ObjectName {
        SchemaName::new(name.schema().catalog().or(Some(&self.catalog)), name.schema().name()).object(name.name())
    }

    fn operation(&self, operation: &Operation) -> Operation {
        let mut operation = operation.clone();
        let objects = match &mut operation {
            Operation::Sql(_) => Vec::new(),
            Operation::CreateSchema(schema) | Operation::DropSchema(schema) | Operation::GrantUsage { schema, .. } => {
                *schema = self.schema(schema);
                Vec::new()
            }
            Operation::RenameTogether(pairs) => pairs.iter_mut().flat_map(|(from, to)| [from, to]).collect(),
            Operation::CloneTable { name, source } => vec![name, source],
            Operation::CreateTable { name, .. }
            | Operation::CreateFilled { name, .. }
            | Operation::CreateTableAs { name, .. }
            | Operation::CreateView(View { name, .. })
            | Operation::Refresh(name)
            | Operation::Drop { name, .. }
            | Operation::RenameTable { name, .. }
            | Operation::AddColumn { table: name, .. }
            | Operation::DropColumn { table: name, .. }
            | Operation::WidenColumn { table: name, .. }
            | Operation::Insert { table: name, .. }
            | Operation::Delete { table: name, .. }
            | Operation::Merge(Merge { table: name, .. })
            | Operation::Replace(Replace { table: name, .. })
            | Operation::Comment { name, .. }
            | Operation::Grant { name, .. }
            | Operation::Revoke { name, .. } => vec![name],
        };
        objects.into_iter().for_each(|name| *name = self.object(name));
        operation
    }

    fn operations(&self, operations: &[Operation]) -> Vec<Operation> {
        operations.iter().map(|operation| self.operation(operation)).collect()
    }
}

#[deny(clippy::missing_trait_methods, reason = "a default would bypass the real connection's own")]
impl Connection for OwnCatalog {
    fn adapter(&self) -> &dyn Adapter {
        self.real.adapter()
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.real.execute(statement)
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        self.real.query(query)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.real.describe(query)
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        let asked: Vec<_> = names.iter().map(|name| self.schema(name)).collect();
        let found = self.real.schemas(&asked)?.into_iter().filter_map(|schema| {
            let name = names.get(asked.iter().position(|name| *name == schema.name)?)?.clone();
            Some(Schema { name, ..schema })
        });
        Ok(found.collect())
    }

    fn dependents(&mut self, objects: &[ObjectName]) -> Result<Vec<Dependent>> {
        let asked: Vec<_> = objects.iter().map(|name| self.object(name)).collect();
        let found = self.real.dependents(&asked)?.into_iter();
        Ok(found.map(|one| Dependent { view: self.in_full(&one.view), on: self.in_full(&one.on), ..one }).collect())
    }

    fn indexes(&mut self, table: &ObjectName) -> Result<Vec<String>> {
        let table = self.object(table);
        self.real.indexes(&table)
    }

    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        let table = self.object(table);
        self.real.change_marker(&table)
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        let operations = self.operations(operations);
        self.real.apply(&operations)
    }

    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        let operation = self.operation(operation);
        self.real.change_rows(&operation)
    }

    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        let operations = self.operations(operations);
        self.real.apply_atomically(&operations)
    }

    fn prepare_change(&mut self, operation: &Operation) -> Result<String> {
        let operation = self.operation(operation);
        self.real.prepare_change(&operation)
    }

    fn run_prepared(&mut self) -> Result<Option<u64>> {
        self.real.run_prepared()
    }

    fn settle_change(&mut self, table: &ObjectName, ticket: &str) -> Result<bool> {
        let table = self.object(table);
        self.real.settle_change(&table, ticket)
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        let table = self.object(table);
        self.real.load(&table, columns, rows)
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        self.real.begin(purpose)
    }

    fn commit(&mut self) -> Result<()> {
        self.real.commit()
    }

    fn rollback(&mut self) -> Result<()> {
        self.real.rollback()
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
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
