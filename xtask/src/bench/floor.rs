//! What DuckDB alone needs for each step of the working day: one connection, one commit for each model, no state and no
//! audits. The time is from opening the file to closing it, within a process that is already running.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::project::Layered;
use crate::engines::python::Environment;
use crate::shell;

/// The file has the format that sqlweir gives a new one, which opens sooner than DuckDB's default.
const TIMER: &str = r#"
import duckdb, time
script, began = open("script.sql").read(), time.perf_counter()
with duckdb.connect("warehouse.duckdb", config={"storage_compatibility_version": "v1.2.0"}) as database:
    database.execute("SET enable_progress_bar = false")
    database.execute(script)
print(time.perf_counter() - began)
"#;

/// Seconds, by the name of the step.
pub(super) fn measure(python: &Environment, project: &Layered) -> Result<BTreeMap<&'static str, f64>> {
    let folder = tempfile::tempdir()?;
    let time = |script: &str| time(python, folder.path(), script);
    let first = time(&project.first_build())?;
    let mut idle = [time("SELECT 1")?, time("SELECT 1")?, time("SELECT 1")?];
    idle.sort_by(f64::total_cmp);
    Ok(BTreeMap::from([
        ("first plan", first),
        ("plan with no changes", idle[1]),
        ("run with nothing due", idle[1]),
        ("edit a model, plan dev", time(&project.dev_build())?),
        ("promote", time(&project.promotion())?),
        ("one-day run", time(&project.next_day())?),
    ]))
}

fn time(python: &Environment, folder: &Path, script: &str) -> Result<f64> {
    std::fs::write(folder.join("script.sql"), script)?;
    seconds(python, folder, &[TIMER])
}

/// The time that a script prints. Its arguments follow it.
pub(super) fn seconds(python: &Environment, folder: &Path, script: &[&str]) -> Result<f64> {
    Ok(shell::read(python.command("python").arg("-c").args(script).current_dir(folder))?.trim().parse()?)
}
