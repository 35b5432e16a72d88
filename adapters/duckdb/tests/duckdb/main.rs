//! What is particular to DuckDB. The conformance suite covers the rest.
#![cfg(test)]

mod files;
mod keys;
mod statements;

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use sqlweir_core::Result;
use sqlweir_core::adapter::{Access, Adapter, Connection, Driver, Settings};
use sqlweir_duckdb::DuckDb;

fn open(project: &Path, keys: Value) -> Result<Arc<dyn Adapter>> {
    DuckDb.open(&Settings::new("duckdb", serde_json::from_value(keys).unwrap(), project))
}

fn connect(project: &Path, keys: Value) -> Result<Box<dyn Connection>> {
    open(project, keys)?.connect(Access::Write)
}

fn in_memory() -> Box<dyn Connection> {
    connect(&std::env::temp_dir(), json!({})).unwrap()
}

/// Every cell of a result, row after row.
fn cells(session: &mut dyn Connection, sql: &str) -> Vec<String> {
    let rows = session.query(sql).unwrap().rows;
    rows.into_iter().flatten().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect()
}
