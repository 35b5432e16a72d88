//! A loaded plugin, as a driver.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use sqlweir_core::adapter::{Adapter, Capabilities, Driver, Settings};
use sqlweir_core::{Error, ErrorKind, Result};

use crate::client::Remote;
use crate::protocol::{AdapterFacts, DriverCall, DriverFacts, Request};
use crate::proxy::AdapterProxy;
use crate::search;

/// The driver of a shared library. The library stays loaded until the process ends.
pub struct Plugin {
    remote: Remote,
    facts: DriverFacts,
}

impl Plugin {
    /// Loads the library at a path. The system's library folders are never searched.
    pub fn load(path: &Path) -> Result<Self> {
        let full = std::path::absolute(path).ok().filter(|full| full.is_file()).ok_or_else(|| {
            Error::new(ErrorKind::Project, format!("there is no plugin file at {}", path.display()))
                .with_hint(format!("a plugin is a shared library with a name like {}", search::file_name("duckdb")))
        })?;
        let remote = Remote::driver(&full)?;
        Ok(Self { facts: remote.call(&Request::Driver(DriverCall::Describe))?, remote })
    }

    /// The first plugin for a connection type in a list of files and folders, separated as in `PATH`. From a folder
    /// only the file named after the type is loaded.
    pub fn find(name: &str, search_path: &OsStr) -> Result<Option<Self>> {
        for path in search::libraries(search_path, Some(name))? {
            let plugin = Self::load(&path)?;
            if plugin.name() == name {
                return Ok(Some(plugin));
            }
        }
        Ok(None)
    }

    /// Every plugin in such a list, in order.
    pub fn all(search_path: &OsStr) -> Result<Vec<Self>> {
        search::libraries(search_path, None)?.iter().map(|path| Self::load(path)).collect()
    }

    /// For an adapter's tests: its plugin, which `cargo xtask test` builds and names in `SQLWEIR_TEST_PLUGINS`.
    /// `None` if that is not set.
    pub fn under_test(name: &str) -> Result<Option<Self>> {
        let Some(search_path) = std::env::var_os("SQLWEIR_TEST_PLUGINS") else { return Ok(None) };
        let missing = || Error::new(ErrorKind::Other, format!("SQLWEIR_TEST_PLUGINS has no plugin for {name}"));
        Self::find(name, &search_path)?.ok_or_else(missing).map(Some)
    }

    /// The library's file.
    pub fn path(&self) -> &Path {
        self.remote.path()
    }
}

impl Driver for Plugin {
    fn name(&self) -> &str {
        &self.facts.name
    }

    fn capabilities(&self) -> Capabilities {
        self.facts.capabilities.clone()
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        let facts: AdapterFacts = self.remote.call(&Request::Driver(DriverCall::Open(Cow::Borrowed(settings))))?;
        Ok(Arc::new(AdapterProxy::new(self.remote.adopt(facts.handle), facts)))
    }
}
