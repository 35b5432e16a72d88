//! A throw-away project outside the checkout, on a warehouse of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::{NoExpand, Regex};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::redshift;
use crate::engines::{ENGINES, Running};
use crate::shell;

const PLAN_AGAIN: &[&str] = &["plan", "--dry-run", "--detailed-exitcode"];
/// fakesnow's `INFORMATION_SCHEMA.TABLES` leaves views out, so a second plan there would make them again.
const COMPARE_WITH_STATE: &[&str] = &["diff", "prod"];

/// A command as a user would run it. Cargo points these variables at its build folders, which a user does not have.
pub(super) fn outside_cargo(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_remove("LD_LIBRARY_PATH").env_remove("DYLD_FALLBACK_LIBRARY_PATH");
    command
}

/// Plans the project of `init` just as it is written, on DuckDB.
pub(super) fn try_binary(binary: &Path) -> Result<()> {
    let project = Project::new()?;
    project.run(binary, &["init"])?;
    project.plan_example(binary, "example.page_totals", PLAN_AGAIN)
}

/// Plans the project of `init` through a plugin.
pub(super) fn try_plugin(binary: &Path, adapter: &str, plugin: &Path) -> Result<()> {
    eprintln!("planning through {}", plugin.display());
    // `init` has no template for SQLite, where a schema is part of a table's name.
    let (template, totals) = match adapter {
        "sqlite" => ("duckdb", r#""example.page_totals""#),
        _ => (adapter, "example.page_totals"),
    };
    let mut project = Project::new()?;
    project.run(binary, &["init", template])?;
    project.connect(adapter, Some(plugin))?;
    project.plan_example(binary, totals, if adapter == "snowflake" { COMPARE_WITH_STATE } else { PLAN_AGAIN })
}

/// Tries each plugin, whether or not those before it work.
pub(super) fn try_plugins(binary: &Path, plugins: &[(String, PathBuf)]) -> Result<()> {
    ensure!(!plugins.is_empty(), "there are no plugins");
    let failure = |(adapter, plugin): &(String, PathBuf)| {
        try_plugin(binary, adapter, plugin).err().map(|error| format!("{adapter}: {error:#}"))
    };
    let failures: Vec<_> = plugins.iter().filter_map(failure).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

pub(super) struct Project {
    folder: TempDir,
    server: Option<Running>,
}

impl Project {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { folder: tempfile::tempdir()?, server: None })
    }

    pub(super) fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Starts a warehouse for an adapter, and puts it in place of the connection in `config.yaml`.
    pub(super) fn connect(&mut self, adapter: &str, plugin: Option<&Path>) -> Result<()> {
        let mut keys = match adapter {
            "duckdb" | "sqlite" => json!({ "database": "warehouse.db" }),
            _ => {
                let engine = ENGINES.iter().find(|engine| engine.name == adapter).context("it has no test engine")?;
                self.server.insert((engine.start)().context("its engine did not start")?).connection.clone()
            }
        };
        if adapter == "redshift" {
            redshift::interpose(&mut keys);
        }
        keys["type"] = adapter.into();
        if let Some(plugin) = plugin {
            keys["plugin"] = json!(plugin);
        }
        let path = self.root().join("config.yaml");
        let config = fs::read_to_string(&path)?.replace("dialect: duckdb", &format!("dialect: {adapter}"));
        let connection = Regex::new(r"(?m)^    connection:\n(      .*\n)+")?;
        ensure!(connection.is_match(&config), "config.yaml has no connection:\n{config}");
        Ok(fs::write(path, &*connection.replace(&config, NoExpand(&format!("    connection: {keys}\n"))))?)
    }

    /// What a command prints on stdout. If it fails, the error has all that it printed.
    pub(super) fn run(&self, binary: &Path, arguments: &[&str]) -> Result<String> {
        let mut command = outside_cargo(binary);
        let shown = shell::show(command.current_dir(self.root()).args(arguments));
        let output = command.output().with_context(|| format!("cannot run {}", binary.display()))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "`{shown}` failed ({}):\n{stdout}{stderr}", output.status);
        Ok(stdout.into_owned())
    }

    pub(super) fn json(&self, binary: &Path, arguments: &[&str]) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(binary, &[arguments, &["--output=json"]].concat())?)?)
    }

    fn plan_example(&self, binary: &Path, totals: &str, finds_no_change: &[&str]) -> Result<()> {
        self.run(binary, &["plan", "--auto-apply"])?;
        let visits = self.run(binary, &["fetchdf", &format!("SELECT SUM(visits) AS visits FROM {totals}")])?;
        // A sum is a decimal on some warehouses.
        let total = visits.lines().last().and_then(|line| line.trim().parse::<f64>().ok());
        ensure!(total == Some(6.0), "the example has the wrong data:\n{visits}");
        self.run(binary, finds_no_change).context("nothing should be left to do")?;
        Ok(())
    }
}
