//! Commits a table's record together with its rows.
//!
//! Where one transaction cannot reach the state, the record goes into a commit table beside the data and is copied to
//! the state afterwards. If a command dies in between, the next one finds the record there and does not repeat the batch.
//! Each row there carries the token of the lease that may write it. A new holder puts its own token on a row before it
//! reads it, so an earlier holder's batch is either in what it reads or can no longer commit.

use std::collections::BTreeMap;

use super::announce;
use crate::adapter::{Connection, Operation};
use crate::base::digest::Digest;
use crate::engine::Engine;
use crate::state::{Collection, Document, Documents, Lease, Table, Tables, Update, ensure, overtaken};
use crate::{Error, ErrorKind, Result, SchemaName};

pub(crate) struct Commits<'a> {
    engine: &'a Engine,
}

impl<'a> Commits<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine }
    }

    /// The commit table for writes to a catalog, unless those writes can share a transaction with the state, or with
    /// nothing at all.
    pub(crate) fn commits(&self, catalog: Option<&str>) -> Option<Documents<'a>> {
        let engine = self.engine;
        let adapter = self.engine.adapter();
        let is_own = catalog == engine.names().local_catalog || engine.capabilities.transactions_span_catalogs;
        let catalog = catalog.filter(|_| !is_own);
        let schema = SchemaName::new(catalog, &adapter.dialect().fold_unquoted(&engine.config.state_schema));
        let is_apart = engine.state_is_apart() || catalog.is_some();
        (is_apart && !engine.capabilities.single_statement_commits).then_some(Documents { adapter, schema })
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

    /// Gets ready for batches to these tables, which have been caught up under the lease.
    pub(super) fn open(&self, lease: &Lease, tables: Vec<&Table>) -> Result<()> {
        let warehouse = &self.engine.warehouse;
        for (commits, tables) in self.grouped(tables) {
            let rows = tables.iter().map(|table| Document::new(Collection::Commits, table.id, lease.token, table));
            let operations = commits.put(&rows.collect::<Result<Vec<_>>>()?);
            warehouse.with(|connection| {
                ensure(connection, &commits, &[Collection::Commits])?;
                lease.verify()?;
                warehouse.atomically(connection, &operations)
            })?;
        }
        Ok(())
    }

    /// What to run in the batch's transaction. It fails if anyone else has taken the table over.
    pub(super) fn entry(&self, lease: &Lease, table: &Table) -> Result<Vec<Operation>> {
        match self.commits_of(table) {
            Some(commits) => {
                Ok(commits.replace(&Document::new(Collection::Commits, table.id, lease.token, table)?, lease.token))
            }
            None => self.record(table),
        }
    }

    fn record(&self, table: &Table) -> Result<Vec<Operation>> {
        let document = Document::new(Collection::Tables, table.id, table.sequence, table)?;
        Ok(self.engine.store.documents().replace(&document, table.sequence.saturating_sub(1)))
    }

    /// Puts the failure of a batch in plain words, if its entry was the cause. `table` is the record before the batch.
    pub(super) fn explain(&self, connection: &mut dyn Connection, lease: &Lease, table: &Table, error: Error) -> Error {
        if error.kind() != ErrorKind::Warehouse {
            return error;
        }
        let (documents, collection, expected) = match self.commits_of(table) {
            Some(commits) => (commits, Collection::Commits, lease.token),
            None => (self.engine.store.documents(), Collection::Tables, table.sequence),
        };
        match documents.read(connection, &[(collection, Some(documents.named([table.id])))]) {
            Ok(found) if found.iter().any(|document| document.sequence != expected) => overtaken(&"its table"),
            _ => error,
        }
    }

    /// What to do once the batch's transaction has committed.
    pub(super) fn settle(&self, table: &Table) -> Result<()> {
        if self.commits_of(table).is_none() {
            return Ok(());
        }
        self.store(table)
    }

    /// Puts a record in the state, in place of the one before it.
    pub(super) fn store(&self, table: &Table) -> Result<()> {
        let store = &self.engine.store;
        let update = || Update { tables: vec![table.clone()], ..Update::default() };
        store.commit(&self.record(table)?).map_err(|error| store.explain(&update(), error))
    }

    /// Takes over the tables that the lease holds, and takes in their batches that never reached the state.
    pub(crate) fn catch_up(&self, lease: &Lease, tables: &mut Tables, is_held: impl Fn(&Digest) -> bool) -> Result<()> {
        let mut landed = Vec::new();
        for (engine, held) in self.engine.by_gateway(tables.values().filter(|table| is_held(&table.id))) {
            landed.extend(Commits::new(&engine).take_over(lease, held).map_err(|error| engine.blame(error))?);
        }
        tables.extend(landed.iter().map(|table| (table.id, table.clone())));
        self.engine.store.write(&Update { tables: landed, ..Update::default() })
    }

    /// The later records of some tables of this gateway.
    fn take_over(&self, lease: &Lease, tables: Vec<&Table>) -> Result<Vec<Table>> {
        let warehouse = &self.engine.warehouse;
        let mut landed = Vec::new();
        for table in &tables {
            landed.extend(announce::settle(self.engine, table)?);
        }
        for (commits, held) in self.grouped(tables) {
            let held: BTreeMap<_, _> = held.into_iter().map(|table| (table.id.to_string(), table)).collect();
            let stamps = commits.stamp(Collection::Commits, &Vec::from_iter(held.keys()), lease.token);
            let documents = warehouse.with(|connection| {
                if !commits.missing(connection, &[Collection::Commits])?.is_empty() {
                    return Ok(Vec::new());
                }
                warehouse.retry(|| connection.apply(&stamps))?;
                commits.read(connection, &[(Collection::Commits, None)])
            })?;
            for (known, document) in documents.iter().filter_map(|document| Some((held.get(&document.name)?, document)))
            {
                let commit: Table = document.parse()?;
                // With another `used_at` it is from a state that has since been removed.
                if commit.sequence > known.sequence && commit.used_at == known.used_at {
                    landed.push(commit);
                }
            }
        }
        Ok(landed)
    }
}
