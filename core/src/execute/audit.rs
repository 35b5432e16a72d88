//! Runs audits and words their failures.

use std::borrow::Cow;

use super::phase::Job;
use super::{Execution, failing_rows};
use crate::adapter::{Connection, Dialect, Rows};
use crate::render::audit::AuditQuery;
use crate::state::runs::BatchAudit;
use crate::{Error, ErrorKind, Event, Result, Subject, TimeRange};

/// How many offending rows a failure shows, and how much of each.
pub(crate) const SHOWN_ROWS: usize = 5;
const SHOWN_COLUMNS: usize = 12;
const SHOWN_CHARACTERS: usize = 40;

/// An audit that failed.
pub(crate) struct Failure {
    pub(crate) count: u64,
    sample: Rows,
}

impl AuditQuery<'_> {
    /// Fetches at most `limit` of the failing rows, if there are any.
    pub(crate) fn run(&self, connection: &mut dyn Connection, limit: usize) -> Result<Option<Failure>> {
        let counted = self.select(connection, "COUNT(*)", "")?.rows.into_iter().flatten().flatten().next();
        let count = counted.and_then(|count| count.parse::<u64>().ok()).ok_or_else(|| {
            Error::new(ErrorKind::Warehouse, format!("the warehouse gave no count for the audit `{}`", self.audit.name))
        })?;
        Ok(match (count, limit) {
            (0, _) => None,
            (_, 0) => Some(Failure { count, sample: Rows::default() }),
            _ => Some(Failure { count, sample: self.select(connection, "*", &format!(" LIMIT {limit}"))? }),
        })
    }

    fn select(&self, connection: &mut dyn Connection, list: &str, limit: &str) -> Result<Rows> {
        let query = self.selection(connection.adapter().dialect(), list) + limit;
        connection
            .query(&query)
            .map_err(|error| error.context(format!("the audit `{}` could not run", self.audit.name)))
    }

    fn selection(&self, dialect: &Dialect, list: &str) -> String {
        format!("SELECT {list} FROM (\n{}\n) AS {}", self.sql, dialect.quote("audit"))
    }
}

impl Failure {
    /// `stored_in` is the SQL name of the table that keeps the rows.
    pub(crate) fn error(&self, audit: &str, stored_in: Option<String>) -> Error {
        let Self { count, sample } = self;
        let mut message = format!("the audit `{audit}` failed on {count} {}", if *count == 1 { "row" } else { "rows" });
        if !sample.rows.is_empty() {
            message = format!("{message}\n{}", table(sample));
        }
        if let Some(table) = &stored_in {
            let kept = sample.rows.len();
            let which =
                if kept as u64 == *count { "The failing rows".into() } else { format!("{kept} of the failing rows") };
            message = format!("{message}\n{which} are in {table}");
        }
        let subject = Subject { audit: Some(audit.to_owned()), rows: Some(*count), stored_in, ..Subject::default() };
        Error::new(ErrorKind::Audit, message).about(subject)
    }
}

impl Job<'_> {
    /// Fails if a blocking audit does, and warns of the others.
    pub(super) fn audit(&mut self, queries: &[AuditQuery<'_>], range: Option<TimeRange>) -> Result<()> {
        let Execution { engine, observer, stages, .. } = *self.execution;
        let model = self.node.name();
        let limit = engine.config.keep_failing_rows;
        let mut errors = Vec::new();
        for query in queries {
            let (query, failure) = self.run_audit(query, limit)?;
            let query = &*query;
            let audit = query.audit.name.clone();
            let blocking = query.audit.blocking;
            let rows = failure.as_ref().map_or(0, |failure| failure.count);
            observer.notify(&Event::Audited { model: model.clone(), audit: audit.clone(), blocking, rows });
            let table =
                (rows > 0 && limit > 0).then(|| failing_rows::table(engine, &stages.layout.environment, model, query));
            let stored_in = table.as_ref().map(|table| engine.names().sql(table));
            let position = query.position;
            // A batch that lost a race runs its audits again.
            self.notes.audits.retain(|earlier| earlier.position != position);
            self.notes.audits.push(BatchAudit { audit, blocking, rows, stored_in: stored_in.clone(), position });
            let Some(failure) = failure else { continue };
            let error = failure.error(&query.audit.name, stored_in).in_batch(range);
            if let Some(table) = table {
                let columns = self.connection.describe(&query.selection(engine.names().dialect, "*"))?;
                self.notes.failing_rows.add(table, columns, failure.sample.rows, limit);
            }
            if blocking {
                errors.push(error);
            } else {
                observer.notify(&Event::Warning(error.in_model(model, &self.node.model.header.start())));
            }
        }
        Error::check(errors)
    }

    /// Runs an audit as it is written or, if the warehouse rejects that, as the translator prints it.
    fn run_audit<'q, 'a>(
        &mut self,
        query: &'q AuditQuery<'a>,
        limit: usize,
    ) -> Result<(Cow<'q, AuditQuery<'a>>, Option<Failure>)> {
        let Some((rows, range)) = &query.over else {
            return Ok((Cow::Borrowed(query), query.run(self.connection, limit)?));
        };
        let refusal = match self.tentatively(|connection| query.run(connection, limit)) {
            Err(error) if error.kind() == ErrorKind::Warehouse => error,
            outcome => return Ok((Cow::Borrowed(query), outcome?)),
        };
        // A query that the warehouse can describe has failed on its rows, which reprinting must not hide.
        if self.tentatively(|connection| connection.describe(&query.sql)).is_ok() {
            return Err(refusal);
        }
        let node = self.node;
        let reprinted = self.render(*range, None, |renderer| renderer.reprinted_audit(node, query.audit, rows));
        let second = reprinted.and_then(|sql| {
            let query = AuditQuery { sql, ..query.clone() };
            query.run(self.connection, limit).map(|failure| (Cow::Owned(query), failure))
        });
        second.map_err(|error| if error.is_fatal() { error } else { refusal })
    }

    /// Does work whose rejection the transaction is to outlive.
    fn tentatively<T>(&mut self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        if !(self.notes.is_in_transaction && self.execution.engine.capabilities.supports_savepoints) {
            return work(self.connection);
        }
        self.connection.execute("SAVEPOINT sqlweir_audit")?;
        let outcome = work(self.connection);
        match &outcome {
            Ok(_) => self.connection.execute("RELEASE SAVEPOINT sqlweir_audit")?,
            Err(error) if error.kind() == ErrorKind::Warehouse => {
                self.connection.execute("ROLLBACK TO SAVEPOINT sqlweir_audit")?;
            }
            Err(_) => {}
        }
        outcome
    }
}

fn table(sample: &Rows) -> String {
    let shorten = |text: &str| match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    };
    let cell = |text: Option<&str>| shorten(text.unwrap_or("NULL")).replace(char::is_control, " ");
    let header: Vec<_> = sample.columns.iter().take(SHOWN_COLUMNS).map(|name| cell(Some(name))).collect();
    let body = sample
        .rows
        .iter()
        .take(SHOWN_ROWS)
        .map(|row| row.iter().take(SHOWN_COLUMNS).map(|text| cell(text.as_deref())).collect());
    let lines: Vec<Vec<String>> = std::iter::once(header).chain(body).collect();
    let width = |column: usize| lines.iter().filter_map(|line| line.get(column)).map(|text| text.chars().count()).max();
    let padded = lines.iter().map(|line| {
        let cells = line.iter().enumerate().map(|(column, text)| format!("  {text:0$}", width(column).unwrap_or(0)));
        cells.collect::<String>().trim_end().to_owned()
    });
    padded.collect::<Vec<_>>().join("\n")
}
