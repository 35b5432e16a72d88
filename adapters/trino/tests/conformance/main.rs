//! The conformance suite, linked and loaded, against the connection in `SQLWEIR_TEST_TRINO`.

mod runs;

use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;
use sqlweir_conformance::Suite;
use sqlweir_core::adapter::Driver;
use sqlweir_core::{ObjectName, Result};
use sqlweir_plugin::Plugin;
use sqlweir_trino::Trino;

const STALE_VIEWS: &str = "Trino stores the types of a view's columns, and refuses the view once one is wider";

fn suite(driver: Arc<dyn Driver>, label: &str) -> Suite {
    Suite::new(driver)
        .label(label)
        .state(Arc::new(sqlweir_sqlite::Sqlite), |folder| json!({ "database": folder.join("state.db") }))
        .session_property("query_max_run_time", "'7h'", "SHOW SESSION LIKE 'query_max_run_time'")
        .comments(comments)
        .excuse("catalog::punctuation_in_names", "the metastore in a folder lists a name with its quotes escaped")
        .excuse("views::dependent_survives_retyped_column", STALE_VIEWS)
        .excuse("views::dependent_survives_altered_table", STALE_VIEWS)
}

fn comments(object: &ObjectName) -> String {
    let schema = object.schema().name();
    let name = object.name();
    format!(
        "SELECT comment FROM system.metadata.table_comments \
         WHERE catalog_name = CURRENT_CATALOG AND schema_name = '{schema}' AND table_name = '{name}' \
         UNION ALL SELECT comment FROM information_schema.columns \
         WHERE table_schema = '{schema}' AND table_name = '{name}'"
    )
}

fn main() -> Result<ExitCode> {
    let loaded = Plugin::under_test("trino")?.map(|plugin| suite(Arc::new(plugin), "loaded").sample());
    let linked = suite(Arc::new(Trino), "linked")
        .case("storage_survives_a_refresh", runs::storage_survives_a_refresh)
        .case("partitions_are_icebergs", runs::partitions_are_icebergs)
        .case("audits_see_the_future_table", runs::audits_see_the_future_table)
        .case("a_run_sends_what_is_explained", runs::a_run_sends_what_is_explained)
        .case("what_others_have_written_is_replaced", runs::what_others_have_written_is_replaced);
    // The loaded sample goes through all that the linked one would.
    let is_short = std::env::var_os("SQLWEIR_TEST_SHORT").is_some() && loaded.is_some();
    Ok(sqlweir_conformance::run((!is_short).then_some(linked).into_iter().chain(loaded)))
}
