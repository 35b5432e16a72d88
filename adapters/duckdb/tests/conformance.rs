//! The conformance suite on DuckDB.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::{Suite, json};
use sqlweir_core::Result;
use sqlweir_core::adapter::Driver;
use sqlweir_duckdb::DuckDb;
use sqlweir_plugin::Plugin;

fn suite(driver: Arc<dyn Driver>, label: &str) -> Suite {
    Suite::new(driver)
        .label(label)
        .embedded(
            |folder| json!({ "catalogs": { "first": folder.join("a.duckdb"), "second": folder.join("b.duckdb") } }),
        )
        .second_catalog("second")
        .comments(|object| {
            let [schema, name] = [object.schema().name(), object.name()].map(|part| part.replace('\'', "''"));
            format!(
                "SELECT comment FROM (SELECT schema_name, table_name, comment FROM duckdb_tables() \
                 UNION ALL SELECT schema_name, view_name, comment FROM duckdb_views() \
                 UNION ALL SELECT schema_name, table_name, comment FROM duckdb_columns()) \
                 WHERE schema_name = '{schema}' AND table_name = '{name}'"
            )
        })
}

fn main() -> Result<ExitCode> {
    let loaded = Plugin::under_test("duckdb")?.map(|plugin| suite(Arc::new(plugin), "loaded"));
    Ok(sqlweir_conformance::run([suite(Arc::new(DuckDb), "linked")].into_iter().chain(loaded)))
}
