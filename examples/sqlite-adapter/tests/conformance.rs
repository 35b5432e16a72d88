//! The conformance suite, linked and loaded.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::{Suite, json};
use sqlweir_core::Result;
use sqlweir_core::adapter::Driver;
use sqlweir_plugin::Plugin;
use sqlweir_sqlite::Sqlite;

fn suite(driver: Arc<dyn Driver>, label: &str) -> Suite {
    Suite::new(driver)
        .label(label)
        .embedded(|folder| json!({ "database": folder.join("test.db") }))
        .excuse("values::decimals", "SQLite keeps a decimal as a double")
        .excuse("dialect::hashes", "SQLite has no hash functions")
        .excuse("dialect::regexp_search", "SQLite has no regular expressions")
        .excuse("dialect::first_rows", "SQLite has neither QUALIFY nor DISTINCT ON")
        .excuse("sessions::time_zone_is_utc", "SQLite has no time zones, and compares instants as text")
}

fn main() -> Result<ExitCode> {
    let loaded = Plugin::under_test("sqlite")?.map(|plugin| suite(Arc::new(plugin), "loaded"));
    Ok(sqlweir_conformance::run([suite(Arc::new(Sqlite), "linked")].into_iter().chain(loaded)))
}
