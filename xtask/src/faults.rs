//! `cargo xtask faults`: the faults of `tests/safety` on servers, of which `cargo xtask test` tries a few.

use anyhow::{Context, Result};

use crate::engines::ENGINES;
use crate::shell;

/// Each has tests named `every_statement::on_NAME`.
const SERVERS: &[&str] = &["mysql", "trino"];

pub(crate) fn run() -> Result<()> {
    for engine in ENGINES.iter().filter(|engine| SERVERS.contains(&engine.name)) {
        let running = (engine.start)().with_context(|| format!("{} did not start", engine.name))?;
        let mut tests = shell::cargo(["test", "--package=sqlweir", "--test=end_to_end", "--"]);
        tests.args(["--include-ignored", "--nocapture", &format!("every_statement::on_{}", engine.name)]);
        tests.env(format!("SQLWEIR_TEST_{}", engine.name.to_uppercase()), running.connection.to_string());
        shell::run(tests.env("SQLWEIR_ALL_FAULTS", "1"))?;
    }
    Ok(())
}
