//! The conformance suite, on the account or the emulator in `SQLWEIR_TEST_SNOWFLAKE`.

mod bridge;
mod dynamic;
mod runs;

use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;
use sqlweir_conformance::Suite;
use sqlweir_core::adapter::Driver;
use sqlweir_core::{ObjectName, Result};
use sqlweir_plugin::Plugin;
use sqlweir_snowflake::Snowflake;

/// The cases that fakesnow cannot show. A live account runs them.
const EXCUSES: &[(&str, &str)] = &[
    ("catalog::punctuation_in_names", "fakesnow breaks on a quote in a table's name"),
    ("dialect::row_hash", "fakesnow has no HASH of several values"),
    ("dialect::user_functions", "fakesnow has no INFORMATION_SCHEMA.FUNCTIONS"),
    ("sessions::cancel", "fakesnow ignores a request to abort"),
    ("sessions::session_properties", "fakesnow has no ALTER SESSION"),
    ("tables::comments", "fakesnow breaks on a quote in a comment"),
    ("tables::grants", "fakesnow has no GRANT"),
    ("transactions::across_catalogs", "fakesnow writes to one database in a transaction"),
    ("values::wide_integers", "fakesnow stores NUMBER(38,0) in 64 bits"),
    ("views::materialized", "fakesnow makes a plain view"),
];

fn about(name: &ObjectName, view: &str) -> String {
    let schema = name.schema().name();
    let name = name.name();
    format!("FROM INFORMATION_SCHEMA.{view} WHERE TABLE_SCHEMA = '{schema}' AND TABLE_NAME = '{name}'")
}

fn suite(driver: Arc<dyn Driver>, label: &str, emulator: Option<&Value>) -> Suite {
    let suite = Suite::new(driver)
        .label(label)
        .session_property("timezone", "'Asia/Tokyo'", "SELECT CAST('2024-01-31 06:00:00' AS TIMESTAMP_TZ)")
        .comments(|name| {
            format!("SELECT COMMENT {} UNION ALL SELECT COMMENT {}", about(name, "TABLES"), about(name, "COLUMNS"))
        })
        .grant("select", "public", |name| {
            format!("SELECT 1 {} AND GRANTEE = 'PUBLIC'", about(name, "TABLE_PRIVILEGES"))
        });
    let Some(keys) = emulator else { return suite };
    let suite = suite.keys(keys.clone()).second_catalog(bridge::SECOND_DATABASE);
    EXCUSES.iter().fold(suite, |suite, (case, limitation)| suite.excuse(case, limitation))
}

fn main() -> Result<ExitCode> {
    let given = std::env::var("SQLWEIR_TEST_SNOWFLAKE").unwrap_or_default();
    let mut keys: Value = serde_json::from_str(&given).unwrap_or_default();
    let port = keys["port"].as_u64().and_then(|port| u16::try_from(port).ok());
    let bridge = port.filter(|_| keys["host"] == "127.0.0.1").map(bridge::start).map(Arc::new);
    let emulator = bridge.as_ref().map(|bridge| {
        keys["port"] = bridge.port().into();
        &keys
    });
    let loaded = Plugin::under_test("snowflake")?.map(|plugin| suite(Arc::new(plugin), "loaded", emulator).sample());
    let linked = suite(Arc::new(Snowflake), "linked", emulator).case("changed_types", runs::changed_types);
    let linked = bridge.iter().fold(linked, runs::add);
    Ok(sqlweir_conformance::run([linked].into_iter().chain(loaded)))
}
