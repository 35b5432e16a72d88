//! The JSON that crosses the boundary. Methods and optional fields may be added; none may change or go.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sqlweir_core::adapter::{Access, Capabilities, Column, Dialect, Operation, Purpose, Row, Settings, Storage, Task};
use sqlweir_core::{Error, ObjectName, SchemaName};

/// The handle of the driver. A plugin numbers its other objects as it makes them.
pub(crate) const DRIVER: u64 = 0;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request<'a> {
    Driver(DriverCall<'a>),
    Adapter(AdapterCall<'a>),
    Connection(ConnectionCall<'a>),
    Cancel,
    Release,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DriverCall<'a> {
    Describe,
    Open(Cow<'a, Settings>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AdapterCall<'a> {
    Connect(Access),
    Statements(Cow<'a, Operation>),
    CheckStorage(Cow<'a, Storage>),
    Suspend,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ConnectionCall<'a> {
    Execute(Cow<'a, str>),
    Query(Cow<'a, str>),
    Describe(Cow<'a, str>),
    Schemas(Cow<'a, [SchemaName]>),
    Dependents(Cow<'a, [ObjectName]>),
    Indexes(ObjectName),
    ChangeMarker(ObjectName),
    Apply(Cow<'a, [Operation]>),
    ApplyAtomically(Cow<'a, [Operation]>),
    Load { table: ObjectName, columns: Cow<'a, [Column]>, rows: Cow<'a, [Row]> },
    Begin(Purpose),
    Commit,
    Rollback,
    SetTask(Cow<'a, Task>),
    ChangeRows(Cow<'a, Operation>),
    NextBatch,
    PrepareChange(Cow<'a, Operation>),
    RunPrepared,
    SettleChange { table: ObjectName, ticket: Cow<'a, str> },
    TakeBytesProcessed,
    TakeQueryId,
    TryLock(Cow<'a, str>),
    Unlock(Cow<'a, str>),
    Canceller,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply<T> {
    Ok(T),
    /// The method's own error.
    Error(Error),
    /// The plugin's message, with the place in its source.
    Panic(String),
    /// The request, or something in it, is newer than the plugin.
    NotUnderstood,
}

/// The answer to [`DriverCall::Describe`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DriverFacts {
    pub(crate) name: String,
    pub(crate) capabilities: Capabilities,
}

/// The answer to [`DriverCall::Open`].
#[derive(Serialize, Deserialize)]
pub(crate) struct AdapterFacts {
    pub(crate) handle: u64,
    pub(crate) dialect: Dialect,
    pub(crate) capabilities: Capabilities,
    pub(crate) default_catalog: Option<String>,
}
