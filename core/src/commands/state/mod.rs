//! `state export` and `state import`.
//!
//! The state says what the warehouse holds, and a file says what it held once. So a `file` also has `evidence` of each
//! table and view, by which an import can `reconcile` it with all that has happened since.

mod evidence;
mod export;
mod file;
mod import;
mod reconcile;

pub use export::StateExportOptions;
pub use import::{ChangedTables, StateImportOptions};

use super::Commands;
use crate::state::{Claim, Lease, State};
use crate::{Error, Observer, Result, Timestamp};

/// What a file of state holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StateFile {
    /// When it was written.
    pub exported_at: Timestamp,
    /// The names of its environments.
    pub environments: Vec<String>,
    /// How many physical tables and views it records.
    pub tables: usize,
}

impl StateFile {
    fn of(state: &State, exported_at: Timestamp) -> Self {
        let environments = state.existing().map(|header| header.name.clone()).collect();
        Self { exported_at, environments, tables: state.tables.len() }
    }
}

impl Commands {
    /// Waits for every command that writes, and keeps others from starting.
    fn lock_everything(&self, command: &str, observer: &dyn Observer) -> Result<Lease> {
        // A release that does not know of total claims is kept out of prod at least.
        let claim = Claim { is_total: true, ..Claim::environment(crate::snapshot::PROD) };
        self.engine.locks(command).acquire(&claim, observer)
    }
}

/// A recorded switch has statements, which would be wrong to send at any later time.
fn check_settled(state: &State) -> Result<()> {
    state.pending.first().map_or(Ok(()), |pending| {
        Err(Error::refused(format!("a switch of {} is unfinished", pending.environment))
            .with_hint("`sqlweir janitor` finishes it; then try again"))
    })
}
