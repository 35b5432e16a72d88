//! Makes DuckDB let go of the blocks that it has read from its files.
//!
//! It keeps them up to its memory limit, and a small table has a whole block. Only a lower limit drops any, so the limit
//! is lowered for a moment in which no statement runs.

use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use duckdb::Connection;

/// Fewer blocks are left alone.
const MOST_BYTES: i64 = 64 << 20;
/// Room for the statements that change the limit.
const SPARE_BYTES: i64 = 16 << 20;

static USERS: RwLock<()> = RwLock::new(());

/// A limit is shown rounded, so the default is the only one that can be put back exactly.
static DEFAULT_LIMIT: LazyLock<Option<String>> = LazyLock::new(|| limit(&Connection::open_in_memory().ok()?));

/// Keeps the memory limit as it is for as long as it is held. Whatever uses a connection holds one.
pub(crate) fn steady() -> RwLockReadGuard<'static, ()> {
    USERS.read().unwrap_or_else(PoisonError::into_inner)
}

/// Gives `false` if it should be tried again, because a statement is running.
pub(crate) fn try_release(client: &Connection) -> duckdb::Result<bool> {
    let Ok(_alone) = USERS.try_write() else { return Ok(false) };
    let usage = "SELECT SUM(memory_usage_bytes)::BIGINT, SUM(IF(tag = 'BASE_TABLE', memory_usage_bytes, 0))::BIGINT \
        FROM system.main.duckdb_memory()";
    let (all, blocks): (i64, i64) = client.query_row(usage, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
    if blocks > MOST_BYTES && limit(client).is_some_and(|limit| DEFAULT_LIMIT.as_ref() == Some(&limit)) {
        // Blocks of files go first, so nothing is spilled.
        let lowered = client.execute_batch(&format!("SET GLOBAL memory_limit = '{}B'", all - blocks + SPARE_BYTES));
        client.execute_batch("RESET GLOBAL memory_limit").and(lowered)?;
    }
    Ok(true)
}

fn limit(client: &Connection) -> Option<String> {
    client.query_row("SELECT current_setting('memory_limit')", [], |row| row.get(0)).ok()
}
