//! One session on the shared database.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sqlweir_core::adapter::{
    Adapter, Canceller, Column, Connection, Merge, ObjectKind, Operation, Purpose, Row, Rows, Schema, Task, standard,
};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};

use crate::error::rejected;
use crate::settings::Watch;
use crate::{DIALECT, Warehouse, buffers, indexes, lake, load, marker, rows};

pub(crate) struct Session {
    // Declared first so that it closes before the instance does.
    pub(crate) client: duckdb::Connection,
    warehouse: Warehouse,
    transaction: Transaction,
    /// Whether any table has a unique index, once that has been looked up.
    pub(crate) has_unique_indexes: Option<bool>,
    /// The tables in which the latest transaction has deleted or updated rows.
    pub(crate) rewritten: HashSet<ObjectName>,
    /// Present while it works on a model.
    settings: Option<Watch>,
    /// Likewise. It follows a statement, so that it stays out of the lines that an error quotes.
    comment: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    Open,
    /// A statement failed, which may have aborted it.
    Doubtful,
}

impl Session {
    pub(crate) fn new(client: duckdb::Connection, warehouse: Warehouse) -> Self {
        Self {
            client,
            warehouse,
            transaction: Transaction::None,
            has_unique_indexes: None,
            rewritten: HashSet::new(),
            settings: None,
            comment: None,
        }
    }

    pub(crate) fn catalog_of<'a>(&'a self, schema: &'a SchemaName) -> &'a str {
        schema.catalog().unwrap_or(self.warehouse.options.default_catalog())
    }

    /// Does the work in the open transaction, or else in one of its own.
    pub(crate) fn atomically(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.transaction != Transaction::None {
            let outcome = work(self);
            return self.noted(outcome);
        }
        self.begin(Purpose::Write)?;
        work(self).and_then(|()| self.commit()).inspect_err(|_| {
            let _ = self.rollback();
        })
    }

    /// The rows of one of the adapter's own queries, which gives `N` columns of text. NULL becomes empty.
    pub(crate) fn texts<const N: usize>(&mut self, query: &str) -> Result<Vec<[String; N]>> {
        let rows = self.send(|client| rows::as_given(client, query))?.rows.into_iter().map(|row| {
            let mut cells = row.into_iter();
            std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
        });
        Ok(rows.collect())
    }

    fn prepare(&mut self, operation: &Operation) -> Result<()> {
        match operation {
            Operation::Sql(statement) => {
                if let Some(settings) = &mut self.settings {
                    settings.note(&self.client, statement)?;
                }
                indexes::make_way(self, statement)
            }
            Operation::Delete { table, .. } | Operation::Merge(Merge { table, .. }) => {
                self.rewritten.insert(table.clone());
                indexes::load(self, operation)
            }
            _ => Ok(()),
        }
    }

    fn commented(&self, statement: &str) -> String {
        self.comment.as_ref().map_or_else(|| statement.to_owned(), |comment| format!("{statement}\n{comment}"))
    }

    fn send<T>(&mut self, request: impl FnOnce(&duckdb::Connection) -> Result<T>) -> Result<T> {
        let options = &self.warehouse.options;
        let _loading =
            (self.transaction == Transaction::None && options.writes_to_lake()).then(lake::outside_transaction);
        let _steady = buffers::steady();
        let outcome = request(&self.client).map_err(|error| options.conceal(error));
        self.noted(outcome)
    }

    fn noted<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() && self.transaction == Transaction::Open {
            self.transaction = Transaction::Doubtful;
        }
        outcome
    }
}

impl Connection for Session {
    fn adapter(&self) -> &dyn Adapter {
        &self.warehouse
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        let statement = self.commented(statement);
        self.send(|client| client.execute_batch(&statement).map_err(rejected))
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        self.send(|client| rows::as_text(client, query))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let columns = self.texts(&format!("DESCRIBE {query}"))?;
        Ok(columns.into_iter().map(|[name, data_type]| Column::new(name, data_type)).collect())
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        // Unlike `information_schema`, these read no more of an object than is asked for, and bind no view.
        let listing = self.texts(
            "SELECT database_name, schema_name, '', 'schema' FROM duckdb_schemas() \
             UNION ALL SELECT database_name, schema_name, table_name, 'table' FROM duckdb_tables() \
             UNION ALL SELECT database_name, schema_name, view_name, 'view' FROM duckdb_views() WHERE NOT internal",
        )?;
        let key = |catalog: &str, schema: &str| (DIALECT.fold_quoted(catalog), DIALECT.fold_quoted(schema));
        let mut found = HashMap::<_, Vec<_>>::new();
        for [catalog, schema, name, kind] in listing {
            let objects = found.entry(key(&catalog, &schema)).or_default();
            match kind.as_str() {
                "table" => objects.push((DIALECT.fold_quoted(&name), ObjectKind::Table)),
                "view" => objects.push((DIALECT.fold_quoted(&name), ObjectKind::View)),
                _ => {}
            }
        }
        let schema = |name: &SchemaName| {
            Some(Schema::new(name.clone(), found.get(&key(self.catalog_of(name), name.name()))?.clone()))
        };
        Ok(names.iter().filter_map(schema).collect())
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        operations.iter().try_for_each(|operation| match indexes::Change::of(operation) {
            Some(change) => change.apply(self, operation),
            None => self.prepare(operation).and_then(|()| standard::apply(self, std::slice::from_ref(operation))),
        })
    }

    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        self.prepare(operation)?;
        let mut changed = 0;
        for statement in self.adapter().statements(operation)? {
            let statement = self.commented(&statement);
            changed += self.send(|client| client.execute(&statement, []).map_err(rejected))?;
        }
        Ok(changed.try_into().ok())
    }

    fn indexes(&mut self, table: &ObjectName) -> Result<Vec<String>> {
        indexes::names(self, table)
    }

    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        marker::of(self, table)
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        self.atomically(|session| {
            let _steady = buffers::steady();
            load::load(session, table, columns, rows)
        })
    }

    fn begin(&mut self, _purpose: Purpose) -> Result<()> {
        // In a lake, a checkpoint expires snapshots, rewrites every table's files and deletes the old ones.
        if self.warehouse.options.is_own_storage(None) {
            self.warehouse.checkpoints.before_transaction(&self.client, self.warehouse.options.default_catalog());
        }
        match self.warehouse.options.writes_to_lake() {
            true => {
                let _steady = buffers::steady();
                lake::begin(&self.client).map_err(|error| self.warehouse.options.conceal(error))?;
            }
            false => self.execute("BEGIN")?,
        }
        self.transaction = Transaction::Open;
        self.rewritten.clear();
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        // DuckDB answers the COMMIT of an aborted transaction by rolling back, without an error.
        if self.transaction == Transaction::Doubtful && self.execute("SELECT 1").is_err() {
            self.rollback()?;
            return Err(Error::new(
                ErrorKind::Warehouse,
                "the transaction was undone, because a statement in it failed",
            ));
        }
        self.transaction = Transaction::None;
        self.execute("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        self.transaction = Transaction::None;
        match self.execute("ROLLBACK") {
            // A commit that fails has rolled back already.
            Err(error) if error.message().contains("no transaction is active") => Ok(()),
            outcome => outcome,
        }
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        self.comment = task.comment();
        let ended = std::mem::replace(&mut self.settings, task.model.as_ref().map(|_| Watch::default()));
        ended.map_or(Ok(()), |settings| settings.undo(&self.client))
    }

    fn canceller(&self) -> Option<Canceller> {
        let handle = self.client.interrupt_handle();
        Some(Arc::new(move || handle.interrupt()))
    }
}
