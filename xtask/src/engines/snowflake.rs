//! fakesnow, which emulates Snowflake on DuckDB, in memory.

use anyhow::Result;
use serde_json::json;

use super::Running;
use super::python::Environment;
use super::server::{Server, free_port};

pub(super) fn start() -> Result<Running> {
    let python = Environment::with("fakesnow", &["fakesnow[server]==0.12.1", "snowflake-connector-python<5"])?;
    let port = free_port()?;
    let mut command = python.command("fakesnow");
    let server = Server::start(command.args(["--server", "--host", "127.0.0.1", "--port", &port.to_string()]), port)?;
    let connection = json!({
        "account": "fakesnow",
        "user": "fake",
        "password": "snow",
        "database": "sqlweir",
        "host": "127.0.0.1",
        "port": port,
        "protocol": "http",
    });
    Ok(Running::new(connection, server))
}
