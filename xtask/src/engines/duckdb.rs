//! DuckDB is embedded, and its library comes with the build: there is nothing to start.

use anyhow::Result;
use serde_json::json;

use super::Running;

pub(super) fn start() -> Result<Running> {
    Ok(Running::new(json!({ "database": ":memory:" }), ()))
}
