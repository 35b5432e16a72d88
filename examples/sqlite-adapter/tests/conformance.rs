//! The conformance suite.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::{Suite, json};
use sqlweir_sqlite::Sqlite;

fn main() -> ExitCode {
    Suite::new(Arc::new(Sqlite))
        .embedded(|folder| json!({ "database": folder.join("test.db") }))
        .excuse("values::decimals", "SQLite keeps a decimal as a double")
        .excuse("sessions::time_zone_is_utc", "SQLite has no time zones, and compares instants as text")
        .run()
}
