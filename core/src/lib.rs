//! Projects, plans, intervals, state and the adapter interface of sqlweir.
//!
//! This crate links no warehouse client, prints nothing, and is handed the time and the environment variables. Its
//! modules are the layers of `docs/architecture.md`. An item that is hidden from these pages serves sqlweir's own crates,
//! and may change in any release.

pub mod adapter;
mod base;
mod commands;
mod engine;
mod execute;
mod format;
mod macros;
mod model;
mod plan;
mod project;
mod python;
mod render;
mod snapshot;
mod sql;
mod stages;
mod state;
#[cfg(test)]
mod testing;
mod translation;
mod workspace;

pub use adapter::sessions::Interrupt;
pub use base::error::{Error, ErrorKind, Location, Result, Subject};
pub use base::event::{Action, Estimate, Event, Observer, Wait};
pub use base::name::{ObjectName, SchemaName};
pub use base::secrets::Secrets;
pub use base::time::{RangeSet, TimeRange, Timestamp};
pub use commands::adopt::{AdoptOptions, AdoptedModel, Adoption, Standing};
#[doc(hidden)]
pub use commands::catalogue::{AppliedAudit, Checks, ListedTest, ModelRun};
#[doc(hidden)]
pub use commands::editor;
pub use commands::export::{Export, ExportOptions};
pub use commands::format::{FormatOptions, FormatReport};
#[doc(hidden)]
pub use commands::inventory::Inventory;
pub use commands::lineage::{Direction, Graph, GraphColumn, GraphNode, Lineage, LineageNode};
pub use commands::state::{ChangedTables, StateExportOptions, StateFile, StateImportOptions};
pub use commands::status::{Health, ModelStatus, Status, StatusOptions};
pub use commands::table_diff::{
    ChangedValue, ColumnDiff, DiffSample, DiffSide, Retyped, RowCounts, RowDiff, SchemaDiff, TableDiff,
    TableDiffOptions, TableDiffs,
};
pub use commands::unit_test::{Mismatch, RowDifference, TestResult, TestStatus};
pub use commands::{
    AuditOptions, AuditResult, CreateTestOptions, CreatedTest, EnvironmentHistory, EnvironmentSummary, ExternalOptions,
    ExternalReport, HistoryEntry, Info, JanitorOptions, Missing, Options, RenderOptions, RunOptions, TestOptions,
    TestReport, UndoOptions,
};
pub use commands::{Due, ListOptions, ListedAudit, ListedModel};
pub use engine::{OpenAdapter, OpenGateway};
pub use execute::Summary;
pub use model::Category;
pub use plan::{Change, ChangeKind, Plan, PlanOptions, Step, Work};
pub use project::config::enclosing_project;
#[doc(hidden)]
pub use project::config::keys as config_keys;
#[doc(hidden)]
pub use project::config::listeners;
#[doc(hidden)]
pub use python::host;
pub use stages::Backfill;
pub use state::runs::{BatchAudit, Outcome, Run, RunBatch};
pub use workspace::Workspace;
