//! Carries out what Python's `engine_adapter` asks of the warehouse.

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::WarehouseCall;
use crate::adapter::sessions::Sessions;
use crate::adapter::{Column, Connection, Dialect, Operation, Row};
use crate::base::digest::Digest;
use crate::sql::types::{self, Family};
use crate::sql::{Names, columns, lexer};
use crate::{Error, ErrorKind, ObjectName, Result};

/// What Python has done for one batch.
#[derive(Default)]
pub(crate) struct Acted {
    /// The results of the macros that have acted. Rendering the SQL again does not make them act again.
    results: HashMap<Digest, Value>,
    /// The message of the error that aborted the transaction.
    aborted_by: Option<String>,
}

impl Acted {
    pub(crate) fn get(&self, key: &Digest) -> Option<&Value> {
        self.results.get(key)
    }

    pub(crate) fn insert(&mut self, key: Digest, result: Value) {
        self.results.insert(key, result);
    }

    /// Fails if the code has caught an error that its transaction did not survive.
    pub(crate) fn check(&mut self) -> Result<()> {
        self.aborted_by.take().map_or(Ok(()), |cause| Err(aborted(&cause)))
    }
}

/// The way from Python to the warehouse.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) sessions: &'a Sessions,
    /// Without one, each call takes a connection of the pool.
    pub(crate) batch: Option<&'a dyn Batch>,
}

/// A batch that lends its connection, and so its transaction.
pub(crate) trait Batch {
    fn lend(&self, work: &mut dyn FnMut(&mut dyn Connection) -> Result<Value>) -> Result<Value>;

    fn acted(&self) -> &RefCell<Acted>;

    fn warn(&self, warning: Error);
}

impl<'a> Link<'a> {
    pub(crate) fn pooled(sessions: &'a Sessions) -> Self {
        Self { sessions, batch: None }
    }

    fn with(self, mut work: impl FnMut(&mut dyn Connection) -> Result<Value>) -> Result<Value> {
        self.sessions.interrupt.check()?;
        let Some(batch) = self.transaction() else {
            return match self.batch {
                Some(batch) => batch.lend(&mut work),
                None => self.sessions.with(work),
            };
        };
        batch.lend(&mut |connection| {
            let outcome = work(connection);
            let is_aborted = outcome.as_ref().is_err_and(is_rejection)
                && connection.execute("SELECT 1").as_ref().is_err_and(is_rejection);
            let aborted_by = &mut batch.acted().borrow_mut().aborted_by;
            match (&outcome, aborted_by.as_deref()) {
                (Err(_), Some(cause)) if is_aborted => return Err(aborted(cause)),
                (Err(error), None) if is_aborted => *aborted_by = Some(error.message().to_owned()),
                _ => *aborted_by = None,
            }
            outcome
        })
    }

    /// The same for work whose error the code may catch. With savepoints the transaction then goes on.
    fn attempt(self, mut work: impl FnMut(&mut dyn Connection) -> Result<Value>) -> Result<Value> {
        if self.transaction().is_none() || !self.has_savepoints() {
            return self.with(work);
        }
        self.with(|connection| {
            match connection.execute("SAVEPOINT sqlweir_call") {
                // A batch also renders its SQL before its transaction begins.
                Err(error) if is_rejection(&error) => return work(connection),
                outcome => outcome?,
            }
            let outcome = work(connection);
            match &outcome {
                Err(error) if error.is_fatal() || error.kind() == ErrorKind::Contention => return outcome,
                Err(_) => connection.execute("ROLLBACK TO SAVEPOINT sqlweir_call")?,
                Ok(_) => {}
            }
            connection.execute("RELEASE SAVEPOINT sqlweir_call").and(outcome)
        })
    }

    /// The batch, where it works in a transaction.
    fn transaction(self) -> Option<&'a dyn Batch> {
        self.batch.filter(|_| self.sessions.adapter().capabilities().transactional_ddl)
    }

    fn has_savepoints(self) -> bool {
        self.sessions.adapter().capabilities().supports_savepoints
    }

    pub(crate) fn describe(self, query: &str) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        self.with(|connection| {
            columns = connection.describe(query)?;
            Ok(Value::Null)
        })?;
        Ok(columns)
    }

    pub(crate) fn apply(self, operation: &Operation) -> Result<()> {
        self.with(|connection| connection.apply(std::slice::from_ref(operation)).map(|()| Value::Null)).map(drop)
    }

    pub(crate) fn load(self, destination: &Destination, rows: &[Row]) -> Result<()> {
        let Destination { table, columns } = destination;
        self.with(|connection| connection.load(table, columns, rows).map(|()| Value::Null)).map(drop)
    }
}

fn is_rejection(error: &Error) -> bool {
    error.kind() == ErrorKind::Warehouse
}

fn aborted(cause: &str) -> Error {
    Error::project(format!("the code went on after an error that aborted the batch's transaction: {cause}")).with_hint(
        "avoid the error instead of catching it: check first, as with `engine_adapter.table_exists`, or use `TRY_CAST`",
    )
}

/// Where the rows of frames go.
#[derive(Clone)]
pub(crate) struct Destination {
    pub(crate) table: ObjectName,
    pub(crate) columns: Vec<Column>,
}

/// The calls of one request.
pub(crate) struct Calls<'a> {
    pub(crate) link: Link<'a>,
    pub(crate) names: Names<'a>,
    /// Puts the tables of the model's parents in place of their names.
    pub(crate) splice: &'a dyn Fn(&str) -> Result<String>,
}

impl Calls<'_> {
    pub(crate) fn answer(&self, call: &WarehouseCall, destination: &mut Option<Destination>) -> Result<Value> {
        let link = self.link;
        match call {
            WarehouseCall::Execute { sql } => {
                self.run(sql, |connection, sql| connection.execute(sql).map(|()| Value::Null))
            }
            WarehouseCall::Query { sql } => {
                self.run(sql, |connection, sql| connection.query(sql).map(|rows| json!(rows)))
            }
            WarehouseCall::Describe { sql } => self.describe(sql, |columns| Ok(pairs(columns))),
            WarehouseCall::Shape { sql } => self.shape_of(sql),
            WarehouseCall::Exists { name } => self.exists(&self.table(name)?),
            WarehouseCall::Destination { name, columns: wanted } => {
                let table = self.table(name)?;
                self.describe(&format!("SELECT * FROM {}", self.names.sql(&table)), |all| {
                    let find = |name: &String| self.column(all, name, &table).cloned();
                    let columns = wanted.iter().map(find).collect::<Result<Vec<_>>>()?;
                    Ok(shape(&destination.insert(Destination { table: table.clone(), columns }).columns))
                })
            }
            WarehouseCall::Aside { statements } => link.sessions.with(|connection| {
                statements.iter().try_for_each(|statement| connection.execute(statement)).map(|()| Value::Null)
            }),
        }
    }

    fn run(&self, sql: &str, mut work: impl FnMut(&mut dyn Connection, &str) -> Result<Value>) -> Result<Value> {
        let sql = self.prepare(sql)?;
        let tokens = lexer::tokenize(&sql, self.names.dialect);
        // To release a savepoint is also to release those that the code has set since.
        let has_own_savepoint = lexer::split(&tokens, ";")
            .iter()
            .any(|statement| statement[0].is_any(&["SAVEPOINT", "RELEASE", "ROLLBACK"]));
        let work = |connection: &mut dyn Connection| work(connection, &sql);
        if has_own_savepoint { self.link.with(work) } else { self.link.attempt(work) }
    }

    fn prepare(&self, sql: &str) -> Result<String> {
        const CONTROL: [&str; 6] = ["BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"];
        let tokens = lexer::tokenize(sql, self.names.dialect);
        let statements = lexer::split(&tokens, ";");
        let is_control = |statement: &&[lexer::Token<'_>]| {
            statement[0].is_any(&CONTROL) && !statement.iter().any(|word| word.is("TO"))
        };
        if self.link.transaction().is_some() && statements.iter().any(is_control) {
            return Err(Error::project("the code cannot begin or end a transaction")
                .with_hint("remove the statement: all that a batch does is committed together"));
        }
        (self.splice)(if statements.len() == 1 { &sql[lexer::span(statements[0])] } else { sql })
    }

    /// The last statement of some SQL, and either what has to run before it or its columns, where they can be known.
    fn shape_of(&self, sql: &str) -> Result<Value> {
        let dialect = self.names.dialect;
        let tokens = lexer::tokenize(sql, dialect);
        let statements = lexer::split(&tokens, ";");
        let Some((last, earlier)) = statements.split_last() else { return Ok(json!({ "statement": sql })) };
        let statement = &sql[lexer::span(last)];
        let is_query = last[0].is_any(&["SELECT", "WITH", "FROM", "VALUES", "PIVOT", "UNPIVOT", "("])
            && !changes_rows(statement, dialect);
        let returned = returned(sql, last);
        if let Some(previous) = earlier.last() {
            // Anything else may be the end of a block.
            return Ok(if is_query || returned.is_some() {
                json!({"before": &sql[..lexer::span(previous).end], "statement": statement})
            } else {
                json!({ "statement": sql })
            });
        }
        let described = if is_query || self.link.has_savepoints() { Some(statement) } else { returned.as_deref() };
        let columns = match described.map(|query| self.describe(query, |columns| Ok(shape(columns)))).transpose() {
            Err(error) if !is_query && is_rejection(&error) => None,
            columns => columns?,
        };
        Ok(json!({"statement": statement, "is_query": is_query, "columns": columns}))
    }

    fn describe(&self, sql: &str, mut answer: impl FnMut(&[Column]) -> Result<Value>) -> Result<Value> {
        let sql = self.prepare(sql)?;
        self.link.attempt(|connection| answer(&connection.describe(&sql)?))
    }

    fn table(&self, name: &str) -> Result<ObjectName> {
        self.names.parse(name).or_else(|| self.names.parse_bare(name)).ok_or_else(|| {
            Error::project(format!("`{name}` is not the name of a table")).with_hint("write it as `schema.table`")
        })
    }

    fn column<'c>(&self, all: &'c [Column], name: &str, table: &ObjectName) -> Result<&'c Column> {
        let dialect = self.names.dialect;
        columns::find(all, name, dialect)
            .or_else(|| columns::find(all, &dialect.fold_unquoted(name), dialect))
            .ok_or_else(|| Error::project(format!("{table} has no column `{name}`")))
    }

    fn exists(&self, table: &ObjectName) -> Result<Value> {
        self.link.with(|connection| {
            let schemas = connection.schemas(std::slice::from_ref(table.schema()))?;
            let mut objects = schemas.iter().flat_map(|schema| &schema.objects);
            Ok(objects.any(|(name, _)| self.names.dialect.fold_quoted(name) == table.name()).into())
        })
    }
}

/// Whether a statement, or what follows its common table expressions, writes to a table.
pub(crate) fn changes_rows(sql: &str, dialect: &Dialect) -> bool {
    let tokens = lexer::tokenize(sql, dialect);
    let starts_statement = |index: usize| tokens[..index].last().is_none_or(|before| before.is_any(&[";", ")"]));
    (0..tokens.len())
        .any(|index| tokens[index].is_any(&["INSERT", "UPDATE", "DELETE", "MERGE"]) && starts_statement(index))
}

/// A query with the columns of a statement's `RETURNING` clause.
fn returned(sql: &str, statement: &[lexer::Token<'_>]) -> Option<String> {
    let [write, items] = lexer::split(statement, "RETURNING")[..] else { return None };
    let mut depth = 0;
    let keyword = write.iter().position(|token| {
        depth += token.nesting();
        depth == 0 && token.is_any(&["INTO", "UPDATE", "FROM"])
    })?;
    let rest = &write[keyword + 1..];
    let dots = rest.iter().skip(1).step_by(2).take_while(|token| token.is(".")).count();
    let table = rest.get(..=2 * dots)?;
    Some(format!("SELECT {} FROM {}", &sql[lexer::span(items)], &sql[lexer::span(table)]))
}

pub(crate) fn pairs(columns: &[Column]) -> Value {
    columns.iter().map(|column| json!([column.name, column.data_type])).collect()
}

/// What Python needs in order to read or write the values of columns.
pub(crate) fn shape(columns: &[Column]) -> Value {
    let family = |column: &Column| match types::family(&column.data_type) {
        _ if column.data_type.ends_with(']') => "other",
        Family::Integer { .. } => "integer",
        Family::Decimal { .. } => "decimal",
        Family::Float { .. } => "float",
        Family::Text { .. } => "text",
        Family::Date => "date",
        Family::Timestamp { zoned: false, .. } => "timestamp",
        Family::Timestamp { zoned: true, .. } => "instant",
        Family::Other => "other",
    };
    columns
        .iter()
        .map(|column| json!({"name": column.name, "type": column.data_type, "family": family(column)}))
        .collect()
}
