//! The conformance suite, on the project or the emulator in `SQLWEIR_TEST_BIGQUERY`.

mod runs;

use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;
use sqlweir_bigquery::BigQuery;
use sqlweir_conformance::Suite;
use sqlweir_core::Result;
use sqlweir_core::adapter::Driver;
use sqlweir_plugin::Plugin;

fn suite(driver: Arc<dyn Driver>, label: &str, emulator: Option<u16>) -> Suite {
    let suite = Suite::new(driver)
        .label(label)
        .excuse("catalog::punctuation_in_names", "BigQuery allows no quotes or dots in names")
        .excuse("dialect::hashes", "SHA256 gives BYTES, as it does under SQLMesh")
        .session_property("time_zone", "'Asia/Tokyo'", "SELECT CAST('2024-01-31 06:00:00' AS TIMESTAMP)")
        .comments(|name| {
            let views = format!("`{}`.INFORMATION_SCHEMA", name.schema().name());
            let of = name.name();
            // An option's value is a string literal, whose escapes are those of JSON.
            format!(
                "SELECT JSON_VALUE(option_value) FROM {views}.TABLE_OPTIONS WHERE table_name = '{of}' \
                 UNION ALL SELECT description FROM {views}.COLUMN_FIELD_PATHS WHERE table_name = '{of}'"
            )
        });
    if emulator.is_none() {
        return suite;
    }
    suite
        .second_catalog("sqlweir-second")
        .excuse("sessions::session_properties", "local-bigquery ignores a job's time zone")
        .excuse("tables::widen_integer", "local-bigquery gives INTEGER 32 bits, where BigQuery has one integer type")
        .excuse("transactions::across_catalogs", "local-bigquery writes to one project in a transaction")
        .excuse("values::wide_integers", "local-bigquery keeps 20 whole digits of a BIGNUMERIC")
}

fn main() -> Result<ExitCode> {
    let mut keys: Value =
        std::env::var("SQLWEIR_TEST_BIGQUERY").ok().and_then(|text| text.parse().ok()).unwrap_or_default();
    let emulator = keys["api_endpoint"].as_str().and_then(|url| url.strip_prefix("http://127.0.0.1:")?.parse().ok());
    let mut linked = runs::add_rules(suite(Arc::new(BigQuery), "linked", emulator));
    let relay = emulator.map(runs::relay).map(Arc::new);
    if let Some(relay) = &relay {
        keys["api_endpoint"] = relay.origin().into();
        linked = runs::add(linked.keys(keys), relay);
    }
    let loaded = Plugin::under_test("bigquery")?.map(|plugin| suite(Arc::new(plugin), "loaded", emulator).sample());
    // The emulator takes a quarter of an hour over all cases.
    let linked = if std::env::var_os("SQLWEIR_TEST_SHORT").is_some() { linked.sample() } else { linked };
    Ok(sqlweir_conformance::run([linked].into_iter().chain(loaded)))
}
