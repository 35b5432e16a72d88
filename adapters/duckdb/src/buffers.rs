//! Makes DuckDB let go of the blocks that it has read from its files.
//!
//! It keeps them up to its memory limit, and a small table has a whole block. Only a lower limit drops any, so the limit
//! is lowered for a moment in which no statement runs.

use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use duckdb::Connection;

use crate::DIALECT;

/// Fewer blocks are left alone.
const MOST_BYTES: i64 = 64 << 20;
/// Room for the statements that change the limit.
const SPARE_BYTES: i64 = 16 << 20;

static USERS: RwLock<()> = RwLock::new(());

/// A limit is shown rounded, so any but the default would shrink each time that it is put back.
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
    let Some(usual) = limit(client).filter(|limit| blocks > MOST_BYTES && DEFAULT_LIMIT.as_ref() == Some(limit)) else {
        return Ok(true);
    };
    // No interrupt reaches this session, so none can leave the limit low.
    let own = client.try_clone()?;
    // Blocks of files go first, so nothing is spilled.
    let lowered = own.execute_batch(&format!("SET GLOBAL memory_limit = '{}B'", all - blocks + SPARE_BYTES));
    reset_limit(&own, &usual).and(lowered).map(|()| true)
}

/// `RESET` alone changes only the limit that is shown, and not the one that is kept to.
pub(crate) fn reset_limit(client: &Connection, shown: &str) -> duckdb::Result<()> {
    client.execute_batch(&format!("SET GLOBAL memory_limit = {}; RESET GLOBAL memory_limit", DIALECT.string(shown)))
}

fn limit(client: &Connection) -> Option<String> {
    client.query_row("SELECT current_setting('memory_limit')", [], |row| row.get(0)).ok()
}
