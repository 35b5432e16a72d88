//! `cargo xtask slim`: each feature of the CLI compiles alone, and a slim build stays slim.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{plugin, shell};

/// Features that only name others, and one that compiles DuckDB's C++.
const NOT_CHECKED: &[&str] = &["default", "all-adapters", "bundled"];

/// How the names of DuckDB's, Arrow's and HTTP clients' crates start.
const HEAVY: &[&str] = &["duckdb", "libduckdb", "arrow", "http", "hyper", "reqwest", "ureq", "curl"];

/// The most that a build with only `postgres` may weigh, under the profile `slim`.
const MOST_BYTES: u64 = 16_000_000;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Check only this feature, such as `plugins`
    pub(crate) feature: Option<String>,
    /// Also weigh a build with only `postgres` under the profile `slim`, which takes minutes
    #[arg(long)]
    pub(crate) size: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let tree = shell::read(cli("tree", "postgres").args(["--edges", "normal,build", "--prefix", "none"]))?;
    let heavy: Vec<_> = tree.lines().filter(|line| HEAVY.iter().any(|name| line.starts_with(name))).collect();
    ensure!(heavy.is_empty(), "a build with only `postgres` depends on {}", heavy.join(", "));

    let chosen = match &arguments.feature {
        Some(feature) => vec![feature.clone()],
        None => [vec![String::new()], features()?].concat(),
    };
    chosen.iter().try_for_each(|only| match only.as_str() {
        "plugins" => run_example_through_plugin(),
        _ => shell::run(&mut cli("check", only)),
    })?;
    if arguments.size { check_size() } else { Ok(()) }
}

pub(crate) fn check_size() -> Result<()> {
    shell::run(cli("build", "postgres").arg("--profile=slim"))?;
    let bytes = fs::metadata(shell::cargo_folder("target_directory")?.join("slim/sqlweir"))?.len();
    eprintln!("a slim build with only `postgres` has {bytes} bytes");
    ensure!(bytes <= MOST_BYTES, "that is more than {MOST_BYTES}");
    Ok(())
}

/// A binary with no warehouse linked says how to add DuckDB, and with its plugin runs the example.
fn run_example_through_plugin() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let library = plugin::build("duckdb", None)?;
    let binary = plugin::executable(&mut cli("build", "plugins"))?;
    copy(&shell::root().join("examples/shop"), folder.path())?;
    let expect = |plugins: &Path, arguments: &[&str], code: i32, words: &str| {
        let mut command = Command::new(&binary);
        command.current_dir(folder.path()).env("SQLWEIR_PLUGIN_PATH", plugins).args(arguments);
        let output = command.env("SQLWEIR_EXECUTION_TIME", "2024-02-01").output()?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let shown = shell::show(&command);
        let is_right = output.status.code() == Some(code) && text.contains(words);
        ensure!(is_right, "`{shown}` should exit with {code} and say `{words}`, but ({}):\n{text}", output.status);
        Ok(())
    };
    let none = Path::new("");
    let plan = ["plan", "--auto-apply"];
    expect(none, &["adapters"], 0, "links no adapter")?;
    expect(none, &plan, 1, "cargo install --path cli --no-default-features --features plugins,duckdb")?;
    expect(&library, &["adapters"], 0, "transactional_ddl")?;
    expect(&library, &plan, 0, "shop.daily_sales")?;
    expect(&library, &plan, 0, "No changes")?;
    expect(&library, &["fetchdf", "SELECT 'has rows: ' || (COUNT(*) > 0) AS n FROM shop.country_report"], 0, ": true")
}

/// Copies a project, less what running it has left there.
pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if entry.is_dir() {
            copy(&entry, &to.join(name))?;
        } else if entry.extension().is_some_and(|ending| ["sql", "csv", "yaml"].iter().any(|known| ending == *known)) {
            fs::copy(&entry, to.join(name))?;
        }
    }
    Ok(())
}

fn cli(action: &str, features: &str) -> Command {
    shell::cargo([action, "--package", "sqlweir", "--no-default-features", &format!("--features={features}")])
}

fn features() -> Result<Vec<String>> {
    let cli = shell::package("sqlweir")?;
    let features = cli["features"].as_object().context("cargo lists no features")?;
    Ok(features.keys().filter(|name| !NOT_CHECKED.contains(&name.as_str())).cloned().collect())
}
