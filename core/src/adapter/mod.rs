//! What a warehouse must provide: the interface that every adapter crate implements.
//!
//! An [`Adapter`] describes its warehouse and turns each [`Operation`] into statements, without any I/O. A
//! [`Connection`] is one session. Most methods have a default in standard SQL; an adapter overrides what differs.

mod capabilities;
mod logged;
mod operation;
mod own_catalog;
pub mod queries;
pub(crate) mod sessions;
mod settings;
pub mod standard;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use capabilities::Capabilities;
pub use operation::{Merge, Operation, Replace, Storage, View};
pub use settings::Settings;

use crate::sql::Names;
pub use crate::sql::columns::Column;
// Released under this name.
#[doc(hidden)]
pub use crate::sql::dialect::Rewrites as Mends;
pub use crate::sql::dialect::{
    Dialect, FullNames, IdentifierCase, Rewrites, Templates, TimeFormat, TypeChanges, TypeNames,
};
use crate::{Error, ObjectName, Result, SchemaName};

/// A kind of warehouse that a binary links, or that a plugin exports.
pub trait Driver: Send + Sync {
    /// The connection `type` that selects it.
    fn name(&self) -> &str;

    /// What the warehouse can do, before a connection's settings are known.
    fn capabilities(&self) -> Capabilities;

    /// Checks the settings and makes an adapter. It does not contact the warehouse.
    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>>;
}

/// One configured warehouse.
pub trait Adapter: Send + Sync {
    /// How its SQL is spelt.
    fn dialect(&self) -> &Dialect;

    /// What it can do.
    fn capabilities(&self) -> &Capabilities;

    /// The catalog of names that have none, as the warehouse stores it. `None` leaves such names unqualified.
    fn default_catalog(&self) -> Option<&str>;

    /// Opens a session whose time zone is UTC, unless the settings say otherwise. Every [`Access::Read`] session is
    /// dropped before the first [`Access::Write`] session is asked for.
    fn connect(&self, access: Access) -> Result<Box<dyn Connection>>;

    /// Lets other programs open the warehouse until the next [`Adapter::connect`], where its files stay locked between
    /// sessions. No session is open. What is only in memory must be kept.
    fn suspend(&self) -> Result<()> {
        Ok(())
    }

    /// The statements that carry out an operation.
    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        standard::statements(self, operation)
    }

    /// Checks at plan time that a model's storage options can be honoured. An option that could affect data is an
    /// error; for each that will be ignored it returns a sentence, which the user sees as a warning.
    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        Ok(standard::ignored_storage(storage))
    }
}

/// Core spells names in queries by the [`Dialect`] alone, so these are not for an adapter to override.
impl dyn Adapter + '_ {
    /// An object's name in SQL: quoted, and as full as [`Dialect::full_names`] says.
    pub fn object_sql(&self, name: &ObjectName) -> String {
        names(self).sql(name)
    }

    /// A schema's name in SQL: quoted, and as full as [`Dialect::full_names`] says.
    pub fn schema_sql(&self, name: &SchemaName) -> String {
        schema_sql(names(self), name)
    }
}

fn names<A: Adapter + ?Sized>(adapter: &A) -> Names<'_> {
    Names::new(adapter.dialect(), adapter.default_catalog())
}

fn schema_sql(Names { dialect, default_catalog, .. }: Names<'_>, name: &SchemaName) -> String {
    let is_written = |catalog: &&str| dialect.full_names == FullNames::All || Some(*catalog) != default_catalog;
    let parts = name.catalog().or(default_catalog).filter(is_written).into_iter().chain([name.name()]);
    parts.map(|part| dialect.quote(part)).collect::<Vec<_>>().join(".")
}

/// One session, used by one thread at a time. Outside a transaction each statement commits by itself.
///
/// Any statement or query, in an [`Operation`] too, may end in a `--` comment: start a new line before adding to it.
/// One that the warehouse rejects fails with [`ErrorKind::Warehouse`](crate::ErrorKind::Warehouse).
pub trait Connection: Send {
    /// The adapter that opened it.
    fn adapter(&self) -> &dyn Adapter;

    /// Runs one statement and discards any rows.
    fn execute(&mut self, statement: &str) -> Result<()>;

    /// Runs one statement and returns its rows in order.
    fn query(&mut self, query: &str) -> Result<Rows>;

    /// The columns that a query would return, without computing it. Each type is spelt so that it is valid both in
    /// `CREATE TABLE` and in `CAST`, and the same type is always spelt the same way.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>>;

    /// Those of the schemas that exist, named exactly as they were asked for, each with its tables and views. It
    /// takes as few requests as the warehouse allows.
    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>>;

    /// With [`Capabilities::has_view_binding`]: the views that read any of the objects directly, whoever made them.
    /// Objects that do not exist have none.
    fn dependents(&mut self, _objects: &[ObjectName]) -> Result<Vec<Dependent>> {
        Ok(Vec::new())
    }

    /// The names of a table's indexes, where the warehouse has any.
    fn indexes(&mut self, _table: &ObjectName) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// A text that is another whenever a table's rows are, where the warehouse keeps one that is cheap to read and that its
    /// documentation vouches for. It may also change when they have not. A view has none.
    fn change_marker(&mut self, _table: &ObjectName) -> Result<Option<String>> {
        Ok(None)
    }

    /// Carries out operations in order, in the caller's transaction if there is one.
    ///
    /// Where views bind to tables, a view that depends on something being replaced, altered or dropped and created
    /// again must survive, unless the operations themselves replace or drop it. If it cannot, this fails and names it.
    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        standard::apply(self, operations)
    }

    /// Carries out one operation that writes or deletes rows, and gives their number, where the warehouse says.
    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        self.apply(std::slice::from_ref(operation)).map(|()| None)
    }

    /// Carries out operations so that all of them take effect or none does. It is called outside any transaction.
    /// Without [`Capabilities::transactional_ddl`] the operations only change rows. Core never calls it with
    /// [`Capabilities::single_statement_commits`].
    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        standard::apply_atomically(self, operations)
    }

    /// With [`Capabilities::single_statement_commits`]: gets one insert, merge or replacement ready without starting it.
    /// It returns a ticket, which core stores before it calls [`Connection::run_prepared`].
    fn prepare_change(&mut self, _operation: &Operation) -> Result<String> {
        Err(no_prepared_changes())
    }

    /// Carries out the change that was prepared last, all or nothing. It gives the number of rows that it wrote, where
    /// the warehouse says.
    fn run_prepared(&mut self) -> Result<Option<u64>> {
        Err(no_prepared_changes())
    }

    /// Whether the change with this ticket, which any process may have prepared, has changed the table. One that has
    /// not must never do so afterwards, so it is stopped first.
    fn settle_change(&mut self, _table: &ObjectName, _ticket: &str) -> Result<bool> {
        Err(no_prepared_changes())
    }

    /// Appends rows of text to a table, converting each cell to its column's type. Large inputs come in several calls.
    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        standard::load(self, table, columns, rows)
    }

    /// Starts a transaction. Core calls this only with [`Capabilities::transactional_ddl`].
    fn begin(&mut self, _purpose: Purpose) -> Result<()> {
        self.execute("BEGIN")
    }

    /// Commits the transaction.
    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT")
    }

    /// Undoes the transaction.
    fn rollback(&mut self) -> Result<()> {
        self.execute("ROLLBACK")
    }

    /// Says what the following statements are for, until the next call. With [`Capabilities::session_properties`] it
    /// applies the task's session properties, and undoes those of the task before. An embedded engine also undoes
    /// what the statements of that task did to settings that all sessions share.
    fn set_task(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Says that the task's next batch begins. A warehouse that can cheaply do so forgets the temporary objects and
    /// variables of the batch before, since the model's pre-statements are about to make them again.
    fn next_batch(&mut self) -> Result<()> {
        Ok(())
    }

    /// The bytes that the warehouse billed for since the last call or [`Connection::set_task`], where it reports that.
    fn take_bytes_processed(&mut self) -> Option<u64> {
        None
    }

    /// The warehouse's id of one statement since the last call or [`Connection::set_task`]: the one that failed, or else
    /// the one that took longest.
    fn take_query_id(&mut self) -> Option<String> {
        None
    }

    /// With [`Capabilities::session_locks`]: takes a named lock unless another session holds it. It never waits, and
    /// the lock ends with the session at the latest. A session that turns out to have none, as behind a pooler, fails
    /// with [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported), and core's locks then expire by heartbeat.
    fn try_lock(&mut self, _name: &str) -> Result<bool> {
        Err(Error::unsupported("this warehouse has no session locks"))
    }

    /// Gives up a lock that [`Connection::try_lock`] took.
    fn unlock(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// A function that any thread may call, at any time, to cancel the statement that this session is running.
    /// That statement fails with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
    fn canceller(&self) -> Option<Canceller> {
        None
    }
}

fn no_prepared_changes() -> Error {
    Error::unsupported("this warehouse does not prepare changes")
}

/// See [`Connection::canceller`].
pub type Canceller = Arc<dyn Fn() + Send + Sync>;

/// What a session will be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Only reading. An embedded engine must not create or change its file.
    Read,
    /// Reading and writing.
    Write,
}

/// What a transaction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Purpose {
    /// Changing objects that people are querying. It must not keep them queueing: rather than wait long for a lock it
    /// fails with [`ErrorKind::Contention`](crate::ErrorKind::Contention), and core tries again.
    Switch,
    /// Computing and writing data, for as long as that takes.
    #[serde(other)]
    Write,
}

/// What a session is working on, for query tags and session settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Task {
    /// The environment being planned or run.
    pub environment: String,
    /// The model being computed, if any.
    pub model: Option<ObjectName>,
    /// The model's `session_properties`: lower-case names, and values as SQL.
    pub session_properties: Vec<(String, String)>,
    /// The command's id in the history of runs.
    pub run: Option<String>,
}

impl Task {
    /// A SQL comment for each of a model's statements, by which the warehouse's own history tells whose they are.
    pub fn comment(&self) -> Option<String> {
        let model = self.model.as_ref()?;
        let run = self.run.as_ref().map(|run| format!(" run={run}")).unwrap_or_default();
        let text = format!("sqlweir model={model} environment={}{run}", self.environment);
        Some(format!(
            "/* {} */",
            text.replace(|letter: char| !(letter.is_alphanumeric() || " =._-".contains(letter)), "_")
        ))
    }
}

/// Cells as text, with `None` for NULL. Numbers are exact, booleans are `true` and `false`, dates are like
/// `2024-01-31` and timestamps like `2024-01-31 06:00:00.5`. An instant is the same in UTC, with or without `+00:00`.
pub type Row = Vec<Option<String>>;

/// The result of a query.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rows {
    /// The names of the columns, which an empty result has too.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<Row>,
}

impl Rows {
    /// Makes a result.
    pub fn new(columns: Vec<String>, rows: Vec<Row>) -> Self {
        Self { columns, rows }
    }
}

/// A schema that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schema {
    /// Its name.
    pub name: SchemaName,
    /// The name and kind of each table and view in it.
    pub objects: Vec<(String, ObjectKind)>,
}

impl Schema {
    /// Makes a schema's listing.
    pub fn new(name: SchemaName, objects: Vec<(String, ObjectKind)>) -> Self {
        Self { name, objects }
    }
}

/// A view that is bound to a table or to another view.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dependent {
    /// The view, plain or materialized.
    pub view: ObjectName,
    /// What it reads, named exactly as it was asked for.
    pub on: ObjectName,
    /// The columns of that object which it uses.
    pub columns: Vec<String>,
}

impl Dependent {
    /// Records that a view reads some columns of an object.
    pub fn new(view: ObjectName, on: ObjectName, columns: Vec<String>) -> Self {
        Self { view, on, columns }
    }
}

/// What holds a name in a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A table of any sort.
    Table,
    /// A plain view.
    View,
    /// A materialized view.
    MaterializedView,
    /// A table that the warehouse fills from a query, and keeps current.
    ManagedTable,
}

impl ObjectKind {
    /// The keyword for it in standard SQL. That has no managed tables, so their adapter brings a keyword of its own.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Table => "TABLE",
            Self::View => "VIEW",
            Self::MaterializedView => "MATERIALIZED VIEW",
            Self::ManagedTable => "MANAGED TABLE",
        }
    }
}
