//! Projects, plans, intervals, state and the adapter interface of sqlweir.
//!
//! Data moves one way: files → project → snapshots → plan → stages → adapter. This crate links no warehouse client,
//! prints nothing, and is handed the time and the environment variables.

pub mod adapter;
mod analysis;
mod error;
mod macros;
mod name;
mod project;
mod source;
mod sql;
#[cfg(test)]
mod testing;
mod time;

pub use error::{Error, ErrorKind, Location, Result};
pub use name::{ObjectName, SchemaName};
pub use time::{RangeSet, TimeRange, Timestamp};
