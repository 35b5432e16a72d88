//! A plugin's adapters and connections, as the traits that core calls.
// A method that a trait gains must cross the boundary too, or the plugin's override of it would be ignored.
#![warn(clippy::missing_trait_methods)]

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use sqlweir_core::adapter::{
    Access, Adapter, Canceller, Capabilities, Column, Connection, Dependent, Dialect, Operation, Purpose, Row, Rows,
    Schema, Storage, Task,
};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};

use crate::client::Remote;
use crate::protocol::{AdapterCall, AdapterFacts, ConnectionCall, Request};

pub(crate) struct AdapterProxy(Arc<Shared>);

struct Shared {
    remote: Remote,
    facts: AdapterFacts,
    /// The failure of a method that cannot return one. Work may go on without its answer, so from then on
    /// everything fails with this.
    failure: OnceLock<Error>,
}

impl AdapterProxy {
    pub(crate) fn new(remote: Remote, facts: AdapterFacts) -> Self {
        Self(Arc::new(Shared { remote, facts, failure: OnceLock::new() }))
    }

    fn send<T: DeserializeOwned>(&self, remote: &Remote, request: &Request) -> Result<T> {
        self.0.failure.get().map_or_else(|| remote.call(request), |failure| Err(failure.clone()))
    }

    fn call<T: DeserializeOwned>(&self, call: AdapterCall) -> Result<T> {
        self.send(&self.0.remote, &Request::Adapter(call))
    }

    fn deferring_failure<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.map_err(|error| self.0.failure.set(error)).unwrap_or_default()
    }
}

impl Adapter for AdapterProxy {
    fn dialect(&self) -> &Dialect {
        &self.0.facts.dialect
    }

    fn capabilities(&self) -> &Capabilities {
        &self.0.facts.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        self.0.facts.default_catalog.as_deref()
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        let remote = self.0.remote.adopt(self.call(AdapterCall::Connect(access))?);
        Ok(Box::new(ConnectionProxy { remote, adapter: Self(Arc::clone(&self.0)) }))
    }

    fn suspend(&self) -> Result<()> {
        match self.call(AdapterCall::Suspend) {
            // A plugin that is older than the method has its default.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
            outcome => outcome,
        }
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        self.call(AdapterCall::Statements(Cow::Borrowed(operation)))
    }

    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        self.call(AdapterCall::CheckStorage(Cow::Borrowed(storage)))
    }
}

struct ConnectionProxy {
    // Declared first so that it is released before its adapter.
    remote: Remote,
    adapter: AdapterProxy,
}

impl ConnectionProxy {
    fn call<T: DeserializeOwned>(&self, call: ConnectionCall) -> Result<T> {
        self.adapter.send(&self.remote, &Request::Connection(call))
    }
}

impl Connection for ConnectionProxy {
    fn adapter(&self) -> &dyn Adapter {
        &self.adapter
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.call(ConnectionCall::Execute(statement.into()))
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        self.call(ConnectionCall::Query(query.into()))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.call(ConnectionCall::Describe(query.into()))
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        self.call(ConnectionCall::Schemas(names.into()))
    }

    fn dependents(&mut self, objects: &[ObjectName]) -> Result<Vec<Dependent>> {
        self.call(ConnectionCall::Dependents(objects.into()))
    }

    fn indexes(&mut self, table: &ObjectName) -> Result<Vec<String>> {
        match self.call(ConnectionCall::Indexes(table.clone())) {
            // A plugin that is older than the method has its default.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Vec::new()),
            outcome => outcome,
        }
    }

    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        match self.call(ConnectionCall::ChangeMarker(table.clone())) {
            // A plugin that is older than the method has its default.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            outcome => outcome,
        }
    }

    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        match self.call(ConnectionCall::ChangeRows(Cow::Borrowed(operation))) {
            // A plugin that is older than the method has its default.
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.apply(std::slice::from_ref(operation)).map(|()| None)
            }
            outcome => outcome,
        }
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        self.call(ConnectionCall::Apply(operations.into()))
    }

    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        self.call(ConnectionCall::ApplyAtomically(operations.into()))
    }

    fn prepare_change(&mut self, operation: &Operation) -> Result<String> {
        self.call(ConnectionCall::PrepareChange(Cow::Borrowed(operation)))
    }

    fn run_prepared(&mut self) -> Result<Option<u64>> {
        self.call(ConnectionCall::RunPrepared)
    }

    fn settle_change(&mut self, table: &ObjectName, ticket: &str) -> Result<bool> {
        self.call(ConnectionCall::SettleChange { table: table.clone(), ticket: ticket.into() })
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        self.call(ConnectionCall::Load { table: table.clone(), columns: columns.into(), rows: rows.into() })
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        self.call(ConnectionCall::Begin(purpose))
    }

    fn commit(&mut self) -> Result<()> {
        self.call(ConnectionCall::Commit)
    }

    fn rollback(&mut self) -> Result<()> {
        self.call(ConnectionCall::Rollback)
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        self.call(ConnectionCall::SetTask(Cow::Borrowed(task)))
    }

    fn next_batch(&mut self) -> Result<()> {
        match self.call(ConnectionCall::NextBatch) {
            // A plugin that is older than the method has its default.
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
            outcome => outcome,
        }
    }

    fn take_bytes_processed(&mut self) -> Option<u64> {
        self.call(ConnectionCall::TakeBytesProcessed).ok().flatten()
    }

    fn take_query_id(&mut self) -> Option<String> {
        self.call(ConnectionCall::TakeQueryId).ok().flatten()
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        self.call(ConnectionCall::TryLock(name.into()))
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.call(ConnectionCall::Unlock(name.into()))
    }

    fn canceller(&self) -> Option<Canceller> {
        let handle = self.adapter.deferring_failure(self.call::<Option<u64>>(ConnectionCall::Canceller))?;
        let remote = self.remote.adopt(handle);
        // If this fails the statement runs on, and reports its own end.
        Some(Arc::new(move || drop(remote.call::<()>(&Request::Cancel))))
    }
}
