//! The client's errors as sqlweir's.

use std::error::Error as _;

use postgres::error::{DbError, Severity, SqlState};
use sqlweir_core::{Error, ErrorKind};

/// The error for a request on an open session.
pub(super) fn convert(error: &postgres::Error) -> Error {
    let Some(report) = error.as_db_error() else {
        let lost = error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        return match lost {
            true => Error::new(ErrorKind::Connection, explain(error)).context("the connection was lost"),
            false => Error::new(ErrorKind::Warehouse, explain(error)),
        };
    };
    let converted = Error::new(kind(report), explain(error));
    match report.hint().filter(|hint| !hint.is_empty()) {
        Some(hint) if hint.contains("max_locks_per_transaction") => converted
            .context("the transaction touches more objects than the server can lock, and was undone")
            .with_hint("raise the server's max_locks_per_transaction, or change fewer models in one plan"),
        // The server would advise CASCADE, which is what the refusal is there to prevent.
        _ if converted.kind() == ErrorKind::Refused => {
            converted.with_hint("change or drop what depends on it, then try again")
        }
        None if *report.code() == SqlState::ACTIVE_SQL_TRANSACTION => {
            converted.with_hint("a model's statements share its batch's transaction; move this one to `after_all`")
        }
        Some(hint) => converted.with_hint(hint),
        None if converted.kind() == ErrorKind::Connection => converted.context("the connection was lost"),
        None => converted,
    }
}

/// What the server or the client said. Neither repeats the password.
pub(super) fn explain(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(report), _) => {
            let place = report.where_().filter(|place| place.starts_with("COPY "));
            let parts = [Some(report.message()), report.detail(), place];
            parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
        }
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn kind(report: &DbError) -> ErrorKind {
    // Two sessions that create or change the same object at once collide in the system catalogs.
    let catalog_race = (*report.code() == SqlState::UNIQUE_VIOLATION && report.schema() == Some("pg_catalog"))
        || report.message().contains("tuple concurrently ");
    match *report.code() {
        _ if matches!(report.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) => ErrorKind::Connection,
        _ if report.severity() == "FATAL" => ErrorKind::Connection,
        SqlState::T_R_DEADLOCK_DETECTED | SqlState::T_R_SERIALIZATION_FAILURE | SqlState::LOCK_NOT_AVAILABLE => {
            ErrorKind::Contention
        }
        SqlState::DEPENDENT_OBJECTS_STILL_EXIST => ErrorKind::Refused,
        _ if catalog_race => ErrorKind::Contention,
        _ => ErrorKind::Warehouse,
    }
}
