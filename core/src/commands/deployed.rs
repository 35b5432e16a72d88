//! A note of what prod has, in the cache's folder, from which an editor works without a connection.
//!
//! A command that is about to change prod removes the note, so one that exists was true when a command last ended here.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::Commands;
use crate::adapter::Column;
use crate::base::cache_folder;
use crate::base::digest::Digest;
use crate::model::Model;
use crate::snapshot::{Definitions, Environment, PROD};
use crate::state::{Header, State, Table};
use crate::{Error, ErrorKind, ObjectName, Result};

/// Prod's part of the state.
#[derive(Serialize, Deserialize)]
struct Note {
    header: Option<Header>,
    environment: Option<Environment>,
    tables: Vec<Table>,
    definitions: Definitions,
}

/// Prod, as it was last seen.
pub(super) struct NotedProd {
    pub(super) state: State,
    pub(super) definitions: Definitions,
    /// Each model's definition and version.
    models: HashMap<ObjectName, (Digest, Digest)>,
    read: HashSet<ObjectName>,
}

impl NotedProd {
    fn new(Note { header, environment, tables, definitions }: Note) -> Self {
        let snapshots = environment.iter().flat_map(|prod| &prod.snapshots);
        let models = snapshots.map(|own| (own.name.clone(), (own.definition, own.version))).collect();
        let read = definitions.values().flat_map(|model| &model.reads).cloned().collect();
        let state = State {
            initialized: true,
            headers: header.into_iter().map(|header| (PROD.to_owned(), header)).collect(),
            environments: environment.into_iter().map(|prod| (PROD.to_owned(), prod)).collect(),
            tables: tables.into_iter().map(|table| (table.id, table)).collect(),
            ..State::default()
        };
        Self { state, definitions, models, read }
    }

    pub(super) fn model(&self, name: &ObjectName) -> Option<&Model> {
        self.definitions.get(&self.models.get(name)?.0).map(Arc::as_ref)
    }

    pub(super) fn columns(&self, name: &ObjectName) -> Option<&[Column]> {
        let table = self.state.tables.get(&self.models.get(name)?.1)?;
        Some(table.built.columns.as_slice()).filter(|columns| !columns.is_empty())
    }

    /// Whether any model reads a table.
    pub(super) fn reads(&self, table: &ObjectName) -> bool {
        self.read.contains(table)
    }
}

impl Commands {
    pub(super) fn note_path(&self) -> PathBuf {
        let config = &self.engine.config;
        let gateway = config.gateway.replace(|character: char| !character.is_alphanumeric(), "_");
        config.cache_folder.join(format!("prod-{gateway}.json"))
    }

    /// A note that is missing or damaged tells nothing.
    pub(super) fn read_note(&self) -> Option<NotedProd> {
        serde_json::from_slice(&std::fs::read(self.note_path()).ok()?).ok().map(NotedProd::new)
    }

    /// Does work that may change prod. An editor can write a note meanwhile, so it is removed afterwards too.
    pub(crate) fn changing_prod<T>(&self, work: impl FnOnce() -> T) -> T {
        self.owes_note.store(true, Ordering::Relaxed);
        let _ = std::fs::remove_file(self.note_path());
        let outcome = work();
        let _ = std::fs::remove_file(self.note_path());
        outcome
    }

    /// An editor cannot read an embedded state for itself, so for that any missing note is written.
    pub(crate) fn leave_note(&self, has_succeeded: bool) -> Result<()> {
        let is_wanted = || has_succeeded && self.has_embedded_state() && !self.note_path().exists();
        if self.owes_note.load(Ordering::Relaxed) || is_wanted() { self.note_prod() } else { Ok(()) }
    }

    pub(crate) fn has_embedded_state(&self) -> bool {
        let capabilities = self.engine.store.sessions.adapter().capabilities();
        capabilities.single_process || capabilities.opens_in_memory
    }

    pub(crate) fn note_prod(&self) -> Result<()> {
        let path = self.note_path();
        let mut state = self.engine.store.load(&[PROD])?;
        let live = state.live_tables();
        let environment = state.environments.remove(PROD);
        if environment.is_none() && !path.exists() && !self.owes_note.load(Ordering::Relaxed) {
            return Ok(());
        }
        let note = Note {
            header: state.headers.remove(PROD),
            definitions: environment.as_ref().map(|prod| self.definitions(prod)).transpose()?.unwrap_or_default(),
            environment,
            tables: state.tables.into_values().filter(|table| live.contains(&table.id)).collect(),
        };
        let write = || cache_folder::write(&path, &[&serde_json::to_vec(&note)?]);
        write().map_err(|error| Error::new(ErrorKind::Other, format!("cannot write {}: {error}", path.display())))
    }
}
