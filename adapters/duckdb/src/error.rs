//! DuckDB's errors as sqlweir's. The client gives only their text, which starts with their class.

use sqlweir_core::{Error, ErrorKind};

const LOST_RACES: &[&str] = &["conflict", "another transaction", "ducklake_max_retry_count", "database is locked"];

/// A mistake in the connection's keys.
pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Project, message)
}

/// The error of a statement.
pub(crate) fn rejected(error: duckdb::Error) -> Error {
    let message = match error {
        duckdb::Error::NulError(_) => "DuckDB cannot run SQL that holds a NUL character".into(),
        other => other.to_string(),
    };
    let lower = message.to_ascii_lowercase();
    let headline = lower.lines().next().unwrap_or_default();
    // DuckLake's first line says only that the commit failed.
    let lost_a_race = LOST_RACES.iter().any(|words| lower.contains(words));
    let kind = match headline.split_once(" error: ").map(|(class, _)| class) {
        Some("transactioncontext") if lost_a_race => ErrorKind::Contention,
        Some("interrupt") => ErrorKind::Cancelled,
        Some("fatal") => ErrorKind::Connection,
        _ => ErrorKind::Warehouse,
    };
    match headline.contains("can only write to a single attached database") {
        true => Error::new(kind, message).with_hint(
            "name the table as catalog.schema.table, and put the statement before or after all that use the model's table; \
             or move it to `before_all` or `after_all`",
        ),
        false => Error::new(kind, message),
    }
}

/// The error of a statement that sets up the database, without DuckDB's echo of it and without the hidden texts.
pub(crate) fn redacted(error: &duckdb::Error, hidden: &[String]) -> Error {
    let message = error.to_string();
    let mut message = message.split("\nLINE ").next().unwrap_or_default().trim_end().to_owned();
    let mut hidden: Vec<_> = hidden.iter().filter(|text| !text.is_empty()).collect();
    hidden.sort_by_key(|text| std::cmp::Reverse(text.len()));
    for text in hidden {
        for spelling in [text.replace('\'', "''"), text.clone(), text.to_lowercase()] {
            message = message.replace(&spelling, "***");
        }
    }
    Error::new(ErrorKind::Connection, message)
}

/// Whether a file could not be opened because another process has it.
pub(crate) fn is_locked(error: &Error) -> bool {
    let signs = ["Could not set lock on file", "File is already open in", "being used by another process"];
    signs.iter().any(|sign| error.message().contains(sign))
}

/// The program that holds a file's lock, with its process id, where DuckDB found that out.
pub(crate) fn lock_holder(error: &Error) -> Option<&str> {
    let (_, rest) = error.message().split_once("lock is held in ")?;
    let id = rest.find("(PID ")?;
    Some(&rest[..=id + rest[id..].find(')')?])
}
