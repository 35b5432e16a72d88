//! Dynamic tables, which are Snowflake's managed tables.

use sqlweir_core::adapter::{Dialect, Storage, View};
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::unquote;

use crate::stored_name;

fn has(storage: &Storage, property: &str) -> bool {
    storage.properties.iter().any(|(name, _)| name == property)
}

/// Its options as Snowflake takes them. A warehouse is a name, however the model quotes it.
pub(crate) fn storage(dialect: &Dialect, given: &Storage) -> Result<Storage> {
    // A table whose scheduler is disabled has no lag.
    if !has(given, "target_lag") && !has(given, "scheduler") {
        return Err(Error::new(ErrorKind::Project, "a dynamic table needs `target_lag`")
            .with_hint("give the model `physical_properties (target_lag = '10 minutes')`"));
    }
    let mut storage = given.clone();
    for (_, value) in storage.properties.iter_mut().filter(|(name, _)| name.ends_with("warehouse")) {
        *value = dialect.quote(&stored_name(dialect, unquote(value)));
    }
    Ok(storage)
}

/// The table with the session's warehouse to refresh it, unless it names its own.
pub(crate) fn with_warehouse(dialect: &Dialect, table: &View, session: Option<&str>) -> Result<View> {
    let mut table = table.clone();
    if !has(&table.storage, "warehouse") {
        let warehouse = session.ok_or_else(|| {
            Error::new(ErrorKind::Project, "a dynamic table needs a warehouse to refresh it")
                .with_hint("set `warehouse` in the model's `physical_properties`, or in the connection")
        })?;
        table.storage.properties.push(("warehouse".into(), dialect.quote(warehouse)));
    }
    Ok(table)
}
