//! The conformance suite, on the server in `SQLWEIR_TEST_REDSHIFT`.
#![cfg(test)]

#[path = "redshift/bridge.rs"]
mod bridge;

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::Suite;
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

fn main() -> ExitCode {
    let mut suite = Suite::new(Arc::new(Redshift)).grant("select", "public", |name| {
        let (schema, name) = (name.schema(), name.name());
        format!(
            "SELECT 1 FROM svv_relation_privileges \
             WHERE namespace_name = '{schema}' AND relation_name = '{name}' AND identity_type = 'public'"
        )
    });
    suite = suite.excuse("tables::comments", "the columns of a late-binding view take no comments");
    let Some((mut keys, bridged)) = bridge::server() else { return suite.run() };
    keys["enable_merge"] = true.into();
    if bridged.is_some() {
        suite = suite.excuse("catalog::longest_name", "PostgreSQL, standing in for Redshift, keeps 63 bytes of a name");
        suite = suite.excuse("dialect::first_rows", "PostgreSQL, standing in for Redshift, has no QUALIFY");
        for case in NEED_LATE_BINDING {
            suite = suite.excuse(case, "PostgreSQL, standing in for Redshift, has no late-binding views");
        }
    }
    suite.keys(keys).run()
}
