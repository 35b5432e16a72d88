//! A session as core sees it: transactions, catalog look-ups, seeds and the settings of each task.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sqlweir_core::adapter::{
    Adapter, Canceller, Column, Connection, ObjectKind, Operation, Row, Rows, Schema, Task, standard,
};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};
use sqlweir_remote::{commented, row_changes, unquote};

use crate::config::autocommit_is_fixed;
use crate::reply::{Outcome, is_missing};
use crate::session::{Answer, Mode, Place, Session};
use crate::{Account, parameter_sql, statements, stored_name, widen};

const WAREHOUSE: &str = "WAREHOUSE";
const QUERY_TAG: &str = "QUERY_TAG";
/// What `SHOW` must find none of before a schema is dropped. `OBJECTS` are tables and views.
const CONTENTS: [&str; 9] = [
    "OBJECTS",
    "STAGES",
    "SEQUENCES",
    "FILE FORMATS",
    "USER FUNCTIONS",
    "USER PROCEDURES",
    "STREAMS",
    "TASKS",
    "PIPES",
];

/// The first words of the statements that read tables.
const READING: [&str; 6] = ["SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "MERGE"];

/// Values as SQL, by upper-case name.
type Properties = BTreeMap<String, String>;

pub(crate) struct SnowflakeConnection {
    account: Account,
    session: Session,
    place: Place,
    tag: Option<String>,
    comment: Option<String>,
    /// The ids of a model's statements whose bytes have not been asked for.
    uncounted: Vec<String>,
    /// The task's session properties, which are sent only once it runs something.
    wanted: Properties,
    applied: Properties,
    transaction: Transaction,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Transaction {
    None,
    Open,
    /// The session must not be used again. A rollback failed, so its next DDL would commit half a transaction, or it
    /// could not return to its database.
    Stranded,
}

impl SnowflakeConnection {
    pub(crate) fn open(account: Account) -> Result<Self> {
        let session = Session::open(account.config.clone(), account.transport.clone())?;
        let (wanted, applied) = Default::default();
        let mut connection = Self {
            place: session.first_place(),
            account,
            session,
            tag: None,
            comment: None,
            uncounted: Vec::new(),
            wanted,
            applied,
            transaction: Transaction::None,
        };
        connection.set_task(&Task::default())?;
        Ok(connection)
    }

    /// A session that ended while it was idle is replaced, unless a transaction ended with it.
    fn run(&mut self, sql: &str, mode: Mode) -> Result<Outcome> {
        if self.transaction == Transaction::Stranded {
            self.reopen()?;
        }
        let mut answer = self.run_in_session(sql, mode)?;
        if matches!(answer, Answer::TurnedAway(_)) && self.transaction == Transaction::None {
            self.reopen()?;
            answer = self.run_in_session(sql, mode)?;
        }
        match answer {
            Answer::Ran(outcome) => {
                if outcome.final_database_name.is_some() {
                    let database = outcome.final_database_name.clone();
                    self.place = Place { database, schema: outcome.final_schema_name.clone() };
                }
                Ok(*outcome)
            }
            Answer::TurnedAway(error) => Err(error),
        }
    }

    /// Runs a statement, and notes it if a model pays for what it reads.
    fn run_counted(&mut self, sql: &str) -> Result<Outcome> {
        let outcome = self.run(sql, Mode::Run)?;
        if self.comment.is_some() && starts_with(sql, &READING) {
            self.uncounted.extend(outcome.query_id.clone());
        }
        Ok(outcome)
    }

    /// Creating a schema or a database makes it the current one, where later names would then be looked for.
    fn return_to(&mut self, place: &Place) -> Result<()> {
        let Some(database) = place.database.as_deref().filter(|_| *place != self.place) else { return Ok(()) };
        let dialect = self.account.dialect();
        let database = dialect.quote(database);
        let schema = place.schema.as_deref().map(|schema| format!("USE SCHEMA {database}.{}", dialect.quote(schema)));
        // Someone may have dropped the schema.
        if schema.is_some_and(|statement| self.run(&statement, Mode::Run).is_ok()) {
            return Ok(());
        }
        self.run(&format!("USE DATABASE {database}"), Mode::Run).map(drop).inspect_err(|_| {
            self.session.close();
            self.transaction = Transaction::Stranded;
        })
    }

    fn reopen(&mut self) -> Result<()> {
        self.session.reopen()?;
        self.place = self.session.first_place();
        self.applied.clear();
        self.transaction = Transaction::None;
        Ok(())
    }

    fn run_in_session(&mut self, sql: &str, mode: Mode) -> Result<Answer> {
        while let Some(name) = self.stale_property() {
            let value = self.wanted.get(&name).cloned();
            if let Some(statement) = self.property_statement(&name, value.as_deref()) {
                let answer = self.session.run(&statement, Mode::Run, self.tag.as_deref());
                if let away @ Answer::TurnedAway(_) = answer.map_err(|error| error.context("session_properties"))? {
                    return Ok(away);
                }
            }
            match value {
                Some(value) => self.applied.insert(name, value),
                None => self.applied.remove(&name),
            };
        }
        self.session.run(&commented(sql, self.comment.as_deref()), mode, self.tag.as_deref())
    }

    fn stale_property(&self) -> Option<String> {
        let mut names = self.applied.keys().chain(self.wanted.keys());
        names.find(|name| self.applied.get(*name) != self.wanted.get(*name)).cloned()
    }

    /// Sets a property, or gives it the value that the session began with.
    fn property_statement(&self, name: &str, value: Option<&str>) -> Option<String> {
        let dialect = self.account.dialect();
        if name == WAREHOUSE {
            let warehouse = value.map(|value| stored_name(dialect, unquote(value)));
            let warehouse = warehouse.as_deref().or(self.session.first_warehouse())?;
            return Some(format!("USE WAREHOUSE {}", dialect.quote(warehouse)));
        }
        let first = self.account.config.parameters.get(name).map(|value| match value {
            Value::String(text) => dialect.string(text),
            other => other.to_string(),
        });
        Some(match value.or(first.as_deref()) {
            Some(value) => format!("ALTER SESSION SET {name} = {value}"),
            None => format!("ALTER SESSION UNSET {name}"),
        })
    }

    fn transact(&mut self, statements: &[String]) -> Result<()> {
        let begun = self.execute("BEGIN");
        if self.transaction == Transaction::Stranded {
            return begun;
        }
        self.transaction = Transaction::Open;
        let written = begun.and_then(|()| statements.iter().try_for_each(|sql| self.execute(sql)));
        let outcome = written.and_then(|()| self.commit());
        self.transaction = if outcome.is_ok() || self.rollback().is_ok() {
            Transaction::None
        } else {
            self.session.close();
            Transaction::Stranded
        };
        outcome
    }

    /// Snowflake drops a schema with all that it holds, even when told `RESTRICT`.
    fn ensure_empty(&mut self, schema: &SchemaName) -> Result<()> {
        for contents in CONTENTS {
            match self.query(&format!("SHOW {contents} IN SCHEMA {}", self.adapter().schema_sql(schema))) {
                Err(error) if is_missing(&error) => return Ok(()),
                Err(error) => return Err(error),
                Ok(found) if found.rows.is_empty() => {}
                Ok(_) => {
                    let message = format!("the schema {schema} still holds {}", contents.to_lowercase());
                    return Err(Error::new(ErrorKind::Warehouse, message));
                }
            }
        }
        Ok(())
    }

    fn apply_one(&mut self, operation: &Operation) -> Result<()> {
        match operation {
            Operation::DropSchema(schema) => self.ensure_empty(schema)?,
            Operation::WidenColumn { table, column } => {
                return widen::widen(self, table, column)
                    .or_else(|error| crate::iceberg::try_again(self, operation, error));
            }
            Operation::CreateView(table) if table.kind == ObjectKind::ManagedTable => {
                let table =
                    crate::dynamic::with_warehouse(self.account.dialect(), table, self.session.first_warehouse())?;
                return standard::apply(self, &[Operation::CreateView(table)]);
            }
            _ => {}
        }
        let before = self.place.clone();
        match (standard::apply(self, std::slice::from_ref(operation)), operation) {
            (Ok(()), Operation::CreateSchema(_)) => self.return_to(&before),
            (Err(error), Operation::CloneTable { name, source }) if error.message().contains("Transient object") => {
                let name = self.adapter().object_sql(name);
                let source = self.adapter().object_sql(source);
                self.execute(&format!("CREATE TRANSIENT TABLE {name} CLONE {source}"))
            }
            (Err(error), _) => crate::iceberg::try_again(self, operation, error),
            (outcome, _) => outcome,
        }
    }

    /// The objects of those of a database's schemas that exist, in one query.
    fn list(&mut self, catalog: Option<&str>, names: &[&SchemaName]) -> Result<Vec<Schema>> {
        let dialect = self.account.dialect();
        let database = catalog.map(|catalog| dialect.quote(catalog) + ".").unwrap_or_default();
        let list = names.iter().map(|name| dialect.string(name.name())).collect::<Vec<_>>().join(", ");
        let query = format!(
            "SELECT TABLE_SCHEMA, TABLE_NAME, IFF(IS_DYNAMIC = 'YES', 'DYNAMIC TABLE', TABLE_TYPE) \
             FROM {database}INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA IN ({list}) UNION ALL \
             SELECT SCHEMA_NAME, NULL, NULL FROM {database}INFORMATION_SCHEMA.SCHEMATA WHERE SCHEMA_NAME IN ({list})"
        );
        let rows = match self.query(&query) {
            Err(error) if is_missing(&error) => Vec::new(),
            other => other?.rows,
        };
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for row in rows {
            let Ok([Some(schema), object, kind]) = <[_; 3]>::try_from(row) else { continue };
            let kind = match kind.as_deref() {
                Some("VIEW") => ObjectKind::View,
                Some("MATERIALIZED VIEW") => ObjectKind::MaterializedView,
                Some("DYNAMIC TABLE") => ObjectKind::ManagedTable,
                _ => ObjectKind::Table,
            };
            found.entry(schema).or_default().extend(object.map(|object| (object, kind)));
        }
        Ok(names.iter().filter_map(|&name| Some(Schema::new(name.clone(), found.get(name.name())?.clone()))).collect())
    }
}

impl Connection for SnowflakeConnection {
    fn adapter(&self) -> &dyn Adapter {
        &self.account
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        let before = self.place.clone();
        self.run_counted(statement)?;
        let has_left = starts_with(statement, &["CREATE"]) && self.place.database != before.database;
        if has_left { self.return_to(&before) } else { Ok(()) }
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        let outcome = self.run_counted(query)?;
        self.session.rows(outcome)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let fields = self.run(query, Mode::Describe)?.rowtype.unwrap_or_default();
        Ok(fields.iter().map(|field| Column::new(field.name.clone().unwrap_or_default(), field.type_sql())).collect())
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        let default = self.account.catalog.clone();
        let mut by_catalog = BTreeMap::<_, Vec<_>>::new();
        for name in names {
            by_catalog.entry(name.catalog().or(default.as_deref())).or_default().push(name);
        }
        let mut schemas = Vec::new();
        for (catalog, names) in by_catalog {
            schemas.extend(self.list(catalog, &names)?);
        }
        Ok(schemas)
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        operations.iter().try_for_each(|operation| self.apply_one(operation))
    }

    /// The result of such a statement is one row, with a count for each thing that it can do.
    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        let mut counts = Vec::new();
        for statement in self.account.statements(operation)? {
            let outcome = self.run_counted(&statement)?;
            counts = self.session.rows(outcome).map(|result| result.rows.concat()).unwrap_or_default();
        }
        Ok(counts.into_iter().filter_map(|count| count?.parse().ok()).reduce(u64::saturating_add))
    }

    /// The token moves with each DML statement, and the two times with replacing or altering the table. The files of an
    /// Iceberg table can be another engine's, and a hybrid table has a store of its own.
    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        let account = self.account.clone();
        let dialect = account.dialect();
        let catalog = table.schema().catalog().or(account.catalog.as_deref());
        let database = catalog.map(|catalog| dialect.quote(catalog) + ".").unwrap_or_default();
        let [schema, name] = [table.schema().name(), table.name()].map(|name| dialect.string(name));
        let times = self.query(&format!(
            "SELECT CREATED, LAST_ALTERED FROM {database}INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {schema} \
             AND TABLE_NAME = {name} AND TABLE_TYPE = 'BASE TABLE' AND IS_ICEBERG = 'NO' AND IS_HYBRID = 'NO'"
        ))?;
        if times.rows.is_empty() {
            return Ok(None);
        }
        let full_name = dialect.string(&self.adapter().object_sql(table));
        let token = self.query(&format!("SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({full_name})"))?;
        let cells: Option<Vec<_>> = times.rows.into_iter().chain(token.rows).flatten().collect();
        Ok(cells.map(|cells| cells.join(" ")))
    }

    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        match row_changes(&self.account, operations)?.as_slice() {
            [] => Ok(()),
            [only] => self.execute(only),
            several => self.transact(several),
        }
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        let account = self.account.clone();
        statements::load(&account, table, columns, rows, |statement| self.run(&statement, Mode::Run).map(drop))
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        let named = task.session_properties.iter().map(|(name, value)| Ok((parameter_sql(name)?, value.clone())));
        let wanted: Properties = named.collect::<Result<_>>()?;
        if wanted.contains_key("AUTOCOMMIT") {
            return Err(autocommit_is_fixed());
        }
        let has_own_tag = wanted.contains_key(QUERY_TAG) || self.account.config.parameters.contains_key(QUERY_TAG);
        let mut tag = json!({ "application": "sqlweir", "environment": task.environment, "model": task.model });
        if let Some(run) = &task.run {
            tag["run"] = json!(run);
        }
        self.comment = task.comment();
        self.uncounted.clear();
        self.session.notable.take();
        self.tag = (!has_own_tag).then(|| tag.to_string());
        self.wanted = wanted;
        Ok(())
    }

    fn take_bytes_processed(&mut self) -> Option<u64> {
        let queries = Some(std::mem::take(&mut self.uncounted)).filter(|queries| !queries.is_empty())?;
        queries.iter().try_fold(0_u64, |sum, query| Some(sum.saturating_add(self.session.scanned_bytes(query)?)))
    }

    fn take_query_id(&mut self) -> Option<String> {
        self.session.notable.take()
    }

    fn canceller(&self) -> Option<Canceller> {
        Some(self.session.canceller())
    }
}

fn starts_with(statement: &str, verbs: &[&str]) -> bool {
    statement.split_whitespace().next().is_some_and(|first| verbs.iter().any(|verb| verb.eq_ignore_ascii_case(first)))
}
