//! Commits a table's record together with its rows.
//!
//! Where one transaction cannot reach the state, the record goes into a commit table beside the data and is copied to
//! the state afterwards. If a command dies in between, the next one finds the record there and does not repeat the batch.

use std::collections::BTreeMap;

use crate::adapter::Operation;
use crate::digest::Digest;
use crate::engine::Engine;
use crate::state::{Collection, Document, Documents, Table, Tables, Update, ensure, table_documents};
use crate::{Result, SchemaName};

pub(crate) struct Ledger<'a> {
    engine: &'a Engine,
}

impl<'a> Ledger<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine }
    }

    /// The commit table for writes to a catalog, unless those writes can share a transaction with the state.
    pub(crate) fn commits(&self, catalog: Option<&str>) -> Option<Documents<'a>> {
        let (engine, adapter) = (self.engine, self.engine.adapter());
        let catalog = catalog.filter(|_| !engine.capabilities.transactions_span_catalogs);
        let schema = SchemaName::new(catalog, &adapter.dialect().fold_unquoted(&engine.config.state_schema));
        (engine.state_is_apart() || catalog.is_some()).then_some(Documents { adapter, schema })
    }

    fn commits_of(&self, table: &Table) -> Option<Documents<'a>> {
        self.commits(table.name.schema().catalog())
    }

    /// The tables that need a commit table, grouped by it.
    pub(crate) fn grouped<'t>(
        &self,
        tables: impl IntoIterator<Item = &'t Table>,
    ) -> Vec<(Documents<'a>, Vec<&'t Table>)> {
        let mut groups: BTreeMap<SchemaName, (Documents<'a>, Vec<&Table>)> = BTreeMap::new();
        for table in tables {
            if let Some(commits) = self.commits_of(table) {
                groups.entry(commits.schema.clone()).or_insert((commits, Vec::new())).1.push(table);
            }
        }
        groups.into_values().collect()
    }

    /// Gets ready for batches to these tables.
    pub(super) fn open(&self, tables: &[Table]) -> Result<()> {
        for (commits, tables) in self.grouped(tables) {
            let operations = commits.put(&table_documents(Collection::Commits, tables)?);
            self.engine.warehouse.retrying(|connection| {
                ensure(connection, &commits, &[Collection::Commits], &[])?;
                connection.apply_atomically(&operations)
            })?;
        }
        Ok(())
    }

    /// What to run in the batch's transaction. It fails if anyone else has written the table since it was read.
    pub(super) fn entry(&self, table: &Table) -> Result<Vec<Operation>> {
        let (documents, collection) = match self.commits_of(table) {
            Some(commits) => (commits, Collection::Commits),
            None => (self.engine.store.documents(), Collection::Tables),
        };
        Ok(documents.replace(&Document::new(collection, table.id, table.sequence, table)?))
    }

    /// What to do once the batch's transaction has committed.
    pub(super) fn settle(&self, table: &Table) -> Result<()> {
        if self.commits_of(table).is_none() {
            return Ok(());
        }
        let store = &self.engine.store;
        store.commit(&store.documents().replace(&Document::new(Collection::Tables, table.id, table.sequence, table)?))
    }

    /// Takes in batches that were committed and never reached the state, for the tables that this command holds.
    pub(crate) fn catch_up(&self, tables: &mut Tables, is_held: impl Fn(&Digest) -> bool) -> Result<()> {
        let mut landed = Vec::new();
        for (commits, _) in self.grouped(tables.values().filter(|table| is_held(&table.id))) {
            let documents = self.engine.warehouse.with(|connection| {
                match commits.missing(connection, &[Collection::Commits])?[..] {
                    [] => commits.read(connection, &[(Collection::Commits, None)]),
                    _ => Ok(Vec::new()),
                }
            })?;
            // A switch's marker has no sequence.
            for document in documents.iter().filter(|document| document.sequence > 0) {
                let commit: Table = document.parse()?;
                let follows = |known: &Table| known.sequence + 1 == commit.sequence && known.used_at == commit.used_at;
                if is_held(&commit.id) && tables.get(&commit.id).is_some_and(follows) {
                    landed.push(commit);
                }
            }
        }
        tables.extend(landed.iter().map(|table| (table.id, table.clone())));
        self.engine.store.write(&Update { tables: landed, ..Update::default() })
    }
}
