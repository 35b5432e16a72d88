//! The conformance suite, on the server in `SQLWEIR_TEST_REDSHIFT`.
#![cfg(test)]

#[path = "../redshift/bridge.rs"]
mod bridge;
mod runs;

use std::process::ExitCode;
use std::sync::Arc;

use serde_json::Value;
use sqlweir_conformance::Suite;
use sqlweir_core::Result;
use sqlweir_core::adapter::Driver;
use sqlweir_plugin::Plugin;
use sqlweir_redshift::Redshift;

const NEED_LATE_BINDING: &[&str] = &[
    "views::binding_is_as_declared",
    "views::drop_never_cascades",
    "views::dependent_survives_added_column",
    "views::dependent_survives_reordered_columns",
    "views::dependent_survives_retyped_column",
    "views::dependent_survives_recreated_table",
    "views::dependent_survives_altered_table",
    "views::dependent_may_be_replaced_too",
];

fn suite(driver: Arc<dyn Driver>, label: &str, server: Option<&(Value, Option<bridge::Sent>)>) -> Suite {
    let mut suite = Suite::new(driver).label(label).grant("select", "public", |name| {
        let schema = name.schema();
        let name = name.name();
        format!(
            "SELECT 1 FROM svv_relation_privileges \
             WHERE namespace_name = '{schema}' AND relation_name = '{name}' AND identity_type = 'public'"
        )
    });
    suite = suite.excuse("tables::comments", "the columns of a late-binding view take no comments");
    let Some((keys, bridged)) = server else { return suite };
    let mut keys = keys.clone();
    keys["enable_merge"] = true.into();
    if let Some(sent) = bridged {
        suite = runs::add(suite, sent);
        suite = suite.excuse("catalog::longest_name", "PostgreSQL, standing in for Redshift, keeps 63 bytes of a name");
        suite = suite.excuse("dialect::first_rows", "PostgreSQL, standing in for Redshift, has no QUALIFY");
        for case in NEED_LATE_BINDING {
            suite = suite.excuse(case, "PostgreSQL, standing in for Redshift, has no late-binding views");
        }
    }
    suite.keys(keys)
}

fn main() -> Result<ExitCode> {
    let server = bridge::server();
    let loaded =
        Plugin::under_test("redshift")?.map(|plugin| suite(Arc::new(plugin), "loaded", server.as_ref()).sample());
    Ok(sqlweir_conformance::run([suite(Arc::new(Redshift), "linked", server.as_ref())].into_iter().chain(loaded)))
}
