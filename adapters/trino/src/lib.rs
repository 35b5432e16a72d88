//! The Trino adapter of sqlweir, for tables in Iceberg catalogs.

mod cells;
mod changes;
mod client;
mod config;
mod dialect;
mod headers;
mod oauth;
mod session;
mod statements;
mod types;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use sqlweir_core::Result;
use sqlweir_core::adapter::{Access, Adapter, Capabilities, Connection, Dialect, Driver, Operation, Settings, Storage};

use crate::config::Config;
use crate::session::Session;

/// The driver for connections of type `trino`.
pub struct Trino;

impl Driver for Trino {
    fn name(&self) -> &str {
        "trino"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.single_statement_commits = true;
        capabilities.supports_merge = true;
        capabilities.supports_comments = true;
        capabilities.session_properties = true;
        // A view is resolved each time that it is read.
        capabilities.recreate_view_on_evaluation = false;
        // The Hive metastore's limit.
        capabilities.max_identifier_length = 128;
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        Ok(Arc::new(Cluster {
            config: Arc::new(Config::read(settings)?),
            dialect: Arc::new(dialect::dialect()),
            capabilities: self.capabilities(),
            connectors: Arc::default(),
        }))
    }
}

/// One configured coordinator.
#[derive(Clone)]
struct Cluster {
    config: Arc<Config>,
    dialect: Arc<Dialect>,
    capabilities: Capabilities,
    /// The connector of each catalog, once a session has asked.
    connectors: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Adapter for Cluster {
    fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        Some(&self.config.catalog)
    }

    fn connect(&self, _access: Access) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Session::new(self.clone())))
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        statements::statements(self, operation)
    }

    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        statements::check_storage(storage)
    }
}
