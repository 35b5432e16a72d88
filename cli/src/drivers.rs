//! The warehouses that this binary can reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlweir_core::adapter::{Adapter, Capabilities, Driver, Settings};
use sqlweir_core::{Error, ErrorKind, Result};

const LINKED: &[&dyn Driver] = &[
    #[cfg(feature = "duckdb")]
    &sqlweir_duckdb::DuckDb,
    #[cfg(feature = "postgres")]
    &sqlweir_postgres::Postgres,
];

/// The connection types that a cargo feature of the same name links.
const FEATURES: &[&str] = &["duckdb", "postgres", "redshift", "snowflake", "bigquery"];

/// An adapter that a connection's `type` can name.
pub(crate) struct Listed {
    pub(crate) name: String,
    /// `linked`, or the path of its plugin.
    pub(crate) origin: String,
    pub(crate) capabilities: Capabilities,
}

/// The adapter for a connection. It does not contact the warehouse.
pub(crate) fn open(settings: &Settings, _environment: &BTreeMap<String, String>) -> Result<Arc<dyn Adapter>> {
    let kind = settings.kind();
    LINKED.iter().find(|driver| driver.name() == kind).ok_or_else(|| not_linked(kind))?.open(settings)
}

/// Every adapter within reach.
pub(crate) fn list(_environment: &BTreeMap<String, String>) -> Result<Vec<Listed>> {
    Ok(LINKED.iter().map(|driver| listed(*driver, "linked")).collect())
}

fn listed(driver: &dyn Driver, origin: &str) -> Listed {
    Listed { name: driver.name().into(), origin: origin.into(), capabilities: driver.capabilities() }
}

fn not_linked(kind: &str) -> Error {
    if !FEATURES.contains(&kind) {
        let hint = format!("the types are {}; a plugin can add others (see docs/plugins.md)", FEATURES.join(", "));
        return Error::new(ErrorKind::Unsupported, format!("there is no adapter for connection type `{kind}`"))
            .with_hint(hint);
    }
    let present = LINKED.iter().map(|driver| driver.name()).chain(cfg!(feature = "plugins").then_some("plugins"));
    let features = present.chain([kind]).collect::<Vec<_>>().join(",");
    Error::new(ErrorKind::Unsupported, format!("this build of sqlweir does not include the {kind} adapter")).with_hint(
        format!("in sqlweir's source, run `cargo install --path cli --no-default-features --features {features}`"),
    )
}
