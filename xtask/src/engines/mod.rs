//! The engines that tests run against: one module each, which finds or installs it and starts it on loopback.
//!
//! Tests read an engine's connection keys, as a JSON object, from `SQLWEIR_TEST_<NAME>`.
//! An engine whose variable is already set is not started.

mod bigquery;
mod certificates;
mod duckdb;
mod ducklake;
mod mysql;
mod pgbouncer;
pub(crate) mod postgres;
pub(crate) mod python;
pub(crate) mod server;
mod snowflake;
pub(crate) mod trino;

use std::any::Any;

use anyhow::Result;

pub(crate) const ENGINES: &[Engine] = &[
    // One line for each engine.
    Engine { name: "bigquery", adapters: &["bigquery"], start: bigquery::start },
    Engine { name: "duckdb", adapters: &["duckdb"], start: duckdb::start },
    Engine { name: "ducklake", adapters: &[], start: ducklake::start },
    Engine { name: "mysql", adapters: &["mysql"], start: mysql::start },
    Engine { name: "pgbouncer", adapters: &["postgres"], start: pgbouncer::start },
    Engine { name: "postgres", adapters: &["postgres", "plugin"], start: postgres::start },
    Engine { name: "python", adapters: &[], start: python::start },
    Engine { name: "redshift", adapters: &["redshift"], start: postgres::start_as_redshift },
    Engine { name: "snowflake", adapters: &["snowflake"], start: snowflake::start },
    Engine { name: "trino", adapters: &["trino"], start: trino::start },
];

pub(crate) struct Engine {
    /// The `<NAME>` of its variable, in lower case.
    pub(crate) name: &'static str,
    /// The crates in `adapters/` whose tests need it.
    pub(crate) adapters: &'static [&'static str],
    pub(crate) start: fn() -> Result<Running>,
}

/// An engine that runs until this is dropped.
pub(crate) struct Running {
    /// The connection keys that reach it.
    pub(crate) connection: serde_json::Value,
    _guard: Box<dyn Any>,
}

impl Running {
    /// Dropping `guard` must stop the engine and remove its data. The parts of a tuple are dropped in order.
    fn new(connection: serde_json::Value, guard: impl Any) -> Self {
        Self { connection, _guard: Box::new(guard) }
    }
}
