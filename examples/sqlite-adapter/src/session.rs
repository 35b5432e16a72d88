//! One connection to the database file.

use std::sync::Arc;

use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags};
use sqlweir_core::adapter::{
    Access, Adapter, Canceller, Column, Connection, ObjectKind, Purpose, Row, Rows, Schema, standard,
};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};

use crate::{Database, SCHEMAS};

pub(crate) struct Session {
    client: rusqlite::Connection,
    database: Database,
}

impl Session {
    pub(crate) fn open(database: Database, access: Access) -> Result<Self> {
        let path = &database.path;
        let open = || {
            let client = match access {
                Access::Write => rusqlite::Connection::open(path)?,
                Access::Read if !path.exists() => rusqlite::Connection::open_in_memory()?,
                Access::Read => rusqlite::Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?,
            };
            // Otherwise a misspelt column in double quotes is taken for a string.
            client.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
            client.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DDL, false)?;
            // Otherwise renaming a table rewrites its views, and any broken view stops every ALTER TABLE.
            client.set_db_config(DbConfig::SQLITE_DBCONFIG_LEGACY_ALTER_TABLE, true)?;
            if access == Access::Write {
                client.execute_batch(&format!(
                    "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS {SCHEMAS} (name TEXT PRIMARY KEY)"
                ))?;
            }
            Ok(client)
        };
        let client = open().map_err(|error: rusqlite::Error| {
            Error::new(ErrorKind::Connection, format!("cannot open {}: {error}", path.display()))
        })?;
        Ok(Self { client, database })
    }

    /// The rows of a query about the database itself, which has no NULL in it.
    fn texts(&mut self, query: &str) -> Result<Vec<Vec<String>>> {
        Ok(self.query(query)?.rows.into_iter().map(|row| row.into_iter().flatten().collect()).collect())
    }
}

impl Connection for Session {
    fn adapter(&self) -> &dyn Adapter {
        &self.database
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.query(statement).map(drop)
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        let mut statement = self.client.prepare(query).map_err(error)?;
        let columns: Vec<_> = statement.columns().collect();
        let names = columns.iter().map(|column| column.name().to_owned()).collect();
        let booleans: Vec<_> = columns.iter().map(|column| column.decl_type().is_some_and(is_boolean)).collect();
        let read = |row: &rusqlite::Row| {
            let cells = booleans.iter().enumerate().map(|(index, boolean)| match row.get_ref(index)? {
                ValueRef::Integer(number) if *boolean => Ok(Some((number != 0).to_string())),
                value => Ok(text(value)),
            });
            cells.collect()
        };
        Ok(Rows::new(names, statement.query_map([], read).and_then(Iterator::collect).map_err(error)?))
    }

    /// SQLite reveals the types of expressions only in a table made from them.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.execute("DROP TABLE IF EXISTS temp.described")?;
        self.execute(&format!("CREATE TEMP TABLE described AS SELECT * FROM ({query}\n) LIMIT 0"))?;
        // An expression such as `a + b` has no type. A BLOB column keeps whatever it is given as it is.
        let columns = self.texts("SELECT name, iif(type = '', 'BLOB', type) FROM pragma_table_info('described')")?;
        Ok(columns.iter().map(|cells| Column::new(&cells[0], &cells[1])).collect())
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        let entries = self.texts("SELECT lower(name), type FROM sqlite_schema WHERE type IN ('table', 'view')")?;
        let created = if entries.iter().any(|cells| cells[0] == SCHEMAS) {
            self.texts(&format!("SELECT name FROM {SCHEMAS}"))?.concat()
        } else {
            Vec::new()
        };
        let mut schemas: Vec<_> = names.iter().map(|name| Schema::new(name.clone(), Vec::new())).collect();
        for cells in &entries {
            let Ok(name) = serde_json::from_value::<ObjectName>(cells[0].as_str().into()) else { continue };
            let kind = if cells[1] == "view" { ObjectKind::View } else { ObjectKind::Table };
            if let Some(schema) = schemas.iter_mut().find(|schema| schema.name == *name.schema()) {
                schema.objects.push((name.name().into(), kind));
            }
        }
        schemas.retain(|schema| !schema.objects.is_empty() || created.contains(&schema.name.to_string()));
        Ok(schemas)
    }

    /// Booleans are stored as 1 and 0, and SQLite would cast both `'true'` and `'false'` to 0.
    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        let mut rows = rows.to_vec();
        for (cell, column) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(columns)) {
            let numeric = is_boolean(&column.data_type) || column.data_type == "NUM";
            if let Some(flag) = cell.as_deref().filter(|_| numeric).and_then(|text| text.parse::<bool>().ok()) {
                *cell = Some(u8::from(flag).to_string());
            }
        }
        standard::load(self, table, columns, &rows)
    }

    fn begin(&mut self, _purpose: Purpose) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    /// Some errors, a cancellation among them, have already ended the transaction.
    fn rollback(&mut self) -> Result<()> {
        if self.client.is_autocommit() { Ok(()) } else { self.execute("ROLLBACK") }
    }

    fn canceller(&self) -> Option<Canceller> {
        let handle = self.client.get_interrupt_handle();
        Some(Arc::new(move || handle.interrupt()))
    }
}

fn is_boolean(data_type: &str) -> bool {
    data_type.eq_ignore_ascii_case("BOOLEAN") || data_type.eq_ignore_ascii_case("BOOL")
}

fn text(value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string()),
        ValueRef::Real(number) => Some(number.to_string()),
        ValueRef::Text(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Some(bytes.iter().map(|byte| format!("{byte:02x}")).collect()),
    }
}

fn error(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => ErrorKind::Contention,
        Some(ErrorCode::OperationInterrupted) => ErrorKind::Cancelled,
        _ => ErrorKind::Warehouse,
    };
    match error {
        // This one would repeat the whole statement.
        rusqlite::Error::SqlInputError { msg, .. } => Error::new(kind, msg),
        other => Error::new(kind, other.to_string()),
    }
}
