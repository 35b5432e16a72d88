//! Changes that take effect exactly once.
//!
//! Trino gives a statement its id before it starts it, and writes that id into the Iceberg snapshot that the statement
//! commits. A ticket is the id, with the path at which the statement is started and stopped.

use std::time::{Duration, Instant};

use reqwest::Url;
use sqlweir_core::adapter::{Column, Connection, Operation, Replace};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result};

use crate::client::Page;
use crate::session::Session;
use crate::{statements, types};

/// A statement counts as failed from the moment that it is stopped, while its commit may be on its way to the catalog.
const GRACE_SECONDS: u32 = 10;
const STOP_LIMIT: Duration = Duration::from_secs(120);

pub(crate) struct Prepared {
    page: Page,
    /// Its count of rows is of those that it writes, without any that it deletes.
    counts_new_rows: bool,
}

impl Prepared {
    pub(crate) fn ticket(&self) -> Result<String> {
        let start = self.page.next_uri.as_deref().and_then(|address| Url::parse(address).ok());
        let start = start.ok_or_else(|| Error::new(ErrorKind::Connection, "Trino did not queue the statement"))?;
        Ok(format!("{} {}", self.page.id, start.path()))
    }

    pub(crate) fn run(self, session: &mut Session) -> Result<Option<u64>> {
        Ok(session.follow(self.page)?.changed.filter(|_| self.counts_new_rows))
    }
}

pub(crate) fn prepare(session: &mut Session, operation: &Operation) -> Result<Prepared> {
    let statement = session.statements(operation)?.concat();
    let counts_new_rows = !(matches!(operation, Operation::Replace(_)) && statement.starts_with("MERGE"));
    Ok(Prepared { page: session.submit(&statement)?, counts_new_rows })
}

/// A statement that replaces all of a table's rows, and keeps its definition.
pub(crate) fn rewrite(session: &mut Session, replace: &Replace) -> Result<String> {
    let Some(definition) = Definition::read(session, &replace.table)? else {
        return Ok(statements::merge(session.adapter(), replace));
    };
    let dialect = session.adapter().dialect();
    let value = |column: &Column| match replace.columns.iter().any(|name| name.to_lowercase() == column.name) {
        true => dialect.quote(&column.name),
        false => "NULL".into(),
    };
    Ok(definition.replace(session, value, &statements::new_rows(dialect, replace)))
}

/// A statement that writes a table again with another type for a column, as Iceberg widens few types in place.
pub(crate) fn retyped(session: &mut Session, table: &ObjectName, column: &Column) -> Result<Option<String>> {
    let Some(mut definition) = Definition::read(session, table)? else { return Ok(None) };
    let Some(old) = definition.columns.iter_mut().find(|old| old.name == column.name.to_lowercase()) else {
        return Ok(None);
    };
    old.data_type = types::stored(&column.data_type);
    let adapter = session.adapter();
    Ok(Some(definition.replace(session, |column| adapter.dialect().quote(&column.name), &adapter.object_sql(table))))
}

/// What it takes to create a table again as it is.
struct Definition {
    name: String,
    columns: Vec<Column>,
    /// Its comment and properties, as SQL.
    clauses: String,
}

impl Definition {
    /// There is none if a column has a comment or a constraint, which a table that is made from a query cannot have.
    fn read(session: &mut Session, table: &ObjectName) -> Result<Option<Self>> {
        let name = session.adapter().object_sql(table);
        let shown: String =
            session.ask(&format!("SHOW CREATE TABLE {name}"))?.rows.into_iter().flatten().flatten().collect();
        let Some((head, clauses)) = shown.split_once("\n)") else { return Ok(None) };
        let columns = head.lines().skip(1).map(plain_column).collect::<Option<Vec<_>>>();
        Ok(columns.map(|columns| Self { name, columns, clauses: clauses.into() }))
    }

    /// The table keeps its history, and its readers see the old rows or the new.
    fn replace(&self, session: &Session, value: impl Fn(&Column) -> String, from: &str) -> String {
        let dialect = session.adapter().dialect();
        let item = |column: &Column| {
            format!("CAST({} AS {}) AS {}", value(column), column.data_type, dialect.quote(&column.name))
        };
        let list = self.columns.iter().map(item).collect::<Vec<_>>().join(", ");
        format!("CREATE OR REPLACE TABLE {}{} AS SELECT {list} FROM {from}", self.name, self.clauses)
    }
}

/// A line of `SHOW CREATE TABLE` that has a simple name and a type, and nothing more.
fn plain_column(line: &str) -> Option<Column> {
    let (name, data_type) = line.strip_prefix("   ")?.trim_end_matches(',').split_once(' ')?;
    let name = name.strip_prefix('"').map_or(Some(name), |quoted| quoted.strip_suffix('"'))?;
    let has_more = [" COMMENT ", " NOT NULL", " DEFAULT ", " WITH ("].iter().any(|word| data_type.contains(word));
    (!has_more && !name.contains('"')).then(|| Column::new(name.to_lowercase(), data_type))
}

/// Stops a change, waits until it can no longer commit, and says whether it has.
pub(crate) fn settle(session: &mut Session, table: &ObjectName, ticket: &str) -> Result<bool> {
    let (id, path) = ticket.split_once(' ').ok_or_else(|| Error::new(ErrorKind::State, "its ticket is not Trino's"))?;
    session.client.stop(path)?;
    let listing = session.schemas(std::slice::from_ref(table.schema()))?;
    if listing.iter().flat_map(|schema| &schema.objects).all(|(name, _)| name != table.name()) {
        return Ok(false);
    }
    let id = session.adapter().dialect().string(id);
    let snapshots = session.adapter().object_sql(&table.schema().object(&format!("{}$snapshots", table.name())));
    let is_live = format!(
        "SELECT 1 FROM system.runtime.queries WHERE query_id = {id} AND state <> 'FINISHED' \
         AND (state <> 'FAILED' OR COALESCE(\"end\", NOW()) > NOW() - INTERVAL '{GRACE_SECONDS}' SECOND)"
    );
    let has_committed = format!("SELECT 1 FROM {snapshots} WHERE ELEMENT_AT(summary, 'trino_query_id') = {id}");
    let began = Instant::now();
    while began.elapsed() < STOP_LIMIT {
        // In this order, no commit can fall between the two.
        let has_ended = session.ask(&is_live)?.rows.is_empty();
        let has_landed = !session.ask(&has_committed)?.rows.is_empty();
        if has_landed || has_ended {
            return Ok(has_landed);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Err(Error::new(ErrorKind::Contention, format!("the query {id} of an earlier command is still running"))
        .with_hint("wait for it or kill it, and run the command again"))
}
