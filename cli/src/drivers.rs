//! The warehouses that this binary can reach.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sqlweir_core::adapter::{Adapter, Capabilities, Driver, Settings};
use sqlweir_core::{Error, ErrorKind, Result};

use crate::features::{ADAPTERS, left_out};

const LINKED: &[&dyn Driver] = &[
    #[cfg(feature = "duckdb")]
    &sqlweir_duckdb::DuckDb,
    #[cfg(feature = "duckdb")]
    &sqlweir_duckdb::MotherDuck,
    #[cfg(feature = "postgres")]
    &sqlweir_postgres::Postgres,
    #[cfg(feature = "mysql")]
    &sqlweir_mysql::MySql,
    #[cfg(feature = "redshift")]
    &sqlweir_redshift::Redshift,
    #[cfg(feature = "snowflake")]
    &sqlweir_snowflake::Snowflake,
    #[cfg(feature = "bigquery")]
    &sqlweir_bigquery::BigQuery,
    #[cfg(feature = "trino")]
    &sqlweir_trino::Trino,
];

/// An adapter that a connection's `type` can name.
pub(crate) struct Listed {
    pub(crate) name: String,
    /// `linked`, or the path of its plugin.
    pub(crate) origin: String,
    pub(crate) capabilities: Capabilities,
}

/// The adapter for a connection: its own plugin, else a linked one, else a plugin on the search path. It does not
/// contact the warehouse.
pub(crate) fn open(settings: &Settings, environment: &BTreeMap<String, String>) -> Result<Arc<dyn Adapter>> {
    let kind = settings.kind();
    if let Some(path) = settings.get::<String>("plugin")? {
        let driver = plugins::load(&settings.project_dir().join(&path))?;
        if driver.name() != kind {
            let message = format!("the plugin {path} is for connections of type `{}`, not `{kind}`", driver.name());
            return Err(Error::new(ErrorKind::Project, message));
        }
        return driver.open(&settings.without("plugin"));
    }
    match LINKED.iter().find(|driver| driver.name() == kind) {
        Some(driver) => driver.open(settings),
        None => plugins::find(kind, search_path(environment))?.ok_or_else(|| not_linked(kind))?.open(settings),
    }
}

/// Every adapter that is linked or on the search path. Of two with one name, the first is used.
pub(crate) fn list(environment: &BTreeMap<String, String>) -> Result<Vec<Listed>> {
    let linked = LINKED.iter().map(|driver| listed(*driver, "linked".into()));
    Ok(linked.chain(plugins::list(search_path(environment))?).collect())
}

fn search_path(environment: &BTreeMap<String, String>) -> &str {
    environment.get("SQLWEIR_PLUGIN_PATH").map_or("", String::as_str)
}

fn listed(driver: &dyn Driver, origin: String) -> Listed {
    Listed { name: driver.name().into(), origin, capabilities: driver.capabilities() }
}

fn not_linked(kind: &str) -> Error {
    let feature = if kind == "motherduck" { "duckdb" } else { kind };
    let types: Vec<_> = ADAPTERS.iter().map(|adapter| adapter.name).collect();
    if types.contains(&feature) {
        return left_out(&format!("the {kind} adapter"), feature);
    }
    let hint = match kind {
        "gcp_postgres" => "run the Cloud SQL Auth Proxy, and connect to it with `type: postgres`".to_owned(),
        _ => format!("the types are {}; a plugin can add others (see docs/guides/plugins.md)", types.join(", ")),
    };
    Error::new(ErrorKind::Unsupported, format!("there is no adapter for connection type `{kind}`")).with_hint(hint)
}

#[cfg(feature = "plugins")]
mod plugins {
    use sqlweir_plugin::Plugin;

    use super::{Driver, Listed, Path, Result, listed};

    pub(super) fn load(path: &Path) -> Result<Box<dyn Driver>> {
        Ok(Box::new(Plugin::load(path)?))
    }

    pub(super) fn find(kind: &str, search_path: &str) -> Result<Option<Box<dyn Driver>>> {
        Ok(Plugin::find(kind, search_path.as_ref())?.map(|plugin| Box::new(plugin) as _))
    }

    pub(super) fn list(search_path: &str) -> Result<Vec<Listed>> {
        let plugins = Plugin::all(search_path.as_ref())?;
        Ok(plugins.iter().map(|plugin| listed(plugin, plugin.path().display().to_string())).collect())
    }
}

#[cfg(not(feature = "plugins"))]
mod plugins {
    use super::{Driver, Listed, Path, Result, left_out};

    pub(super) fn load(_path: &Path) -> Result<Box<dyn Driver>> {
        Err(left_out("the plugin loader", "plugins"))
    }

    pub(super) fn find(_kind: &str, search_path: &str) -> Result<Option<Box<dyn Driver>>> {
        if search_path.is_empty() { Ok(None) } else { load(search_path.as_ref()).map(Some) }
    }

    pub(super) fn list(search_path: &str) -> Result<Vec<Listed>> {
        find("", search_path).map(|_| Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn problem(kind: &str, keys: Value) -> String {
        let settings = Settings::new(kind, serde_json::from_value(keys).unwrap(), "project");
        open(&settings, &BTreeMap::new()).err().unwrap().to_string()
    }

    #[test]
    fn a_missing_adapter_gets_the_command_that_adds_it() {
        let mut linked: Vec<_> = list(&BTreeMap::new()).unwrap().into_iter().map(|adapter| adapter.name).collect();
        linked.retain(|name| name != "motherduck");
        for kind in ADAPTERS.iter().map(|adapter| adapter.name).filter(|kind| !linked.iter().any(|name| name == kind)) {
            let problem = problem(kind, json!({}));
            assert!(problem.contains(&format!("--features {}", linked.join(","))), "{problem}");
            assert!(problem.ends_with(&format!("{kind}`")), "{problem}");
        }
        assert!(problem("oracle", json!({})).contains("no adapter for connection type `oracle`"));
        assert!(problem("gcp_postgres", json!({})).contains("Cloud SQL Auth Proxy"));
    }

    #[test]
    #[cfg(all(feature = "plugins", feature = "duckdb"))]
    #[ignore = "needs the plugins: run `cargo xtask test`"]
    fn a_connection_names_its_plugin_from_the_project() {
        let missing = Path::new("project").join("absent.so");
        assert!(problem("duckdb", json!({ "plugin": "absent.so" })).contains(missing.to_str().unwrap()));

        let plugin = sqlweir_plugin::Plugin::under_test("duckdb").unwrap().expect("no plugins were built");
        let keys = json!({ "plugin": plugin.path(), "database": "shop.db" });
        assert!(problem("postgres", keys.clone()).contains("of type `duckdb`, not `postgres`"));
        let settings = Settings::new("duckdb", serde_json::from_value(keys).unwrap(), "project");
        assert_eq!(open(&settings, &BTreeMap::new()).unwrap().default_catalog(), Some("shop"));

        let environment = BTreeMap::from([("SQLWEIR_PLUGIN_PATH".into(), plugin.path().display().to_string())]);
        assert_eq!(list(&environment).unwrap().pop().unwrap().origin, environment["SQLWEIR_PLUGIN_PATH"]);
    }
}
