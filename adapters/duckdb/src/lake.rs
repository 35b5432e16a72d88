//! What is particular to a DuckLake.

use std::path::Path;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, TryLockError};
use std::time::Duration;

use sqlweir_core::Result;

use crate::catalog::Place;
use crate::error::{invalid, rejected};

pub(crate) const SCHEME: &str = "ducklake:";
const SQLITE: &str = "sqlite:";

/// Two sessions that first meet a version of a lake's schema at the same moment both load it, and DuckLake frees one copy
/// while a transaction may still point into it. That transaction then commits garbage. So a transaction loads its
/// version as it begins, while nothing runs that could load one: that is, no statement outside a transaction.
static SCHEMA_LOADING: RwLock<()> = RwLock::new(());

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Lake {
    /// What stands between [`SCHEME`] and the path of a file that holds the lake's metadata.
    pub(crate) file_scheme: &'static str,
    pub(crate) data_path: Option<String>,
}

impl Lake {
    /// Reads what follows [`SCHEME`], which says where the metadata is.
    pub(crate) fn parse(address: &str, project_dir: &Path) -> (Self, Place) {
        let file_scheme = [SQLITE, "duckdb:"].into_iter().find(|scheme| address.starts_with(scheme)).unwrap_or("");
        let names_a_secret = address.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let place = match Place::parse(&address[file_scheme.len()..], project_dir) {
            Place::File(path) if !names_a_secret => Place::File(path),
            _ => Place::Remote(address.into()),
        };
        (Self { file_scheme, data_path: None }, place)
    }

    /// Whether several processes can write to the file of metadata.
    pub(crate) fn shares_its_file(&self) -> bool {
        self.file_scheme == SQLITE
    }

    /// DuckLake starts a relative `data_path` from the working directory. From any other than the project's, it would
    /// write files that no later command finds.
    pub(crate) fn check_data_path(&self, project_dir: &Path) -> Result<()> {
        let is_relative =
            |path: &&String| !path.contains("://") && !path.starts_with('~') && Path::new(path).is_relative();
        let is_at_home = || dunce::canonicalize(".").is_ok_and(|here| here == project_dir);
        match self.data_path.as_ref().filter(is_relative) {
            Some(path) if !is_at_home() => {
                let problem =
                    invalid(format!("its `data_path`, {path}, would start from a folder that is not the project's"));
                Err(problem.with_hint(
                    "run sqlweir in the project's folder, or give a full path and `override_data_path: true`",
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Whether a lake could not be attached for reading because nothing has created it yet.
pub(crate) fn is_missing(error: &duckdb::Error) -> bool {
    error.to_string().contains("creating a new DuckLake is explicitly disabled")
}

/// To be held while a statement runs outside a transaction. See [`SCHEMA_LOADING`].
pub(crate) fn outside_transaction() -> RwLockReadGuard<'static, ()> {
    SCHEMA_LOADING.read().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a transaction that may write to a lake. See [`SCHEMA_LOADING`].
pub(crate) fn begin(client: &duckdb::Connection) -> Result<()> {
    // To queue for the lock would hold up a heartbeat behind another session's long query.
    let _alone = loop {
        match SCHEMA_LOADING.try_write() {
            Ok(alone) => break alone,
            Err(TryLockError::Poisoned(alone)) => break alone.into_inner(),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
    };
    client.execute_batch("BEGIN").map_err(rejected)?;
    let loaded = client.execute_batch("SELECT COUNT(*) FROM duckdb_schemas()");
    loaded.map_err(rejected).inspect_err(|_| drop(client.execute_batch("ROLLBACK")))
}
