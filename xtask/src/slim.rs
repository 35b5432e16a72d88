//! `cargo xtask slim`: each feature of the CLI compiles alone, and a slim build stays slim.

use anyhow::{Context, Result, ensure};

use crate::shell;

/// Features that only name others, and one that compiles DuckDB's C++.
const NOT_CHECKED: &[&str] = &["default", "all-adapters", "bundled"];

/// How the names of DuckDB's, Arrow's and HTTP clients' crates start.
const HEAVY: &[&str] = &["duckdb", "libduckdb", "arrow", "http", "hyper", "reqwest", "ureq", "curl"];

pub(crate) fn run() -> Result<()> {
    let tree = shell::read(cli("tree", "postgres").args(["--edges", "normal,build", "--prefix", "none"]))?;
    let heavy: Vec<_> = tree.lines().filter(|line| HEAVY.iter().any(|name| line.starts_with(name))).collect();
    ensure!(heavy.is_empty(), "a build with only `postgres` depends on {}", heavy.join(", "));

    let features = features()?;
    std::iter::once("")
        .chain(features.iter().map(String::as_str))
        .try_for_each(|only| shell::run(&mut cli("check", only)))
}

fn cli(action: &str, features: &str) -> std::process::Command {
    shell::cargo([action, "--package", "sqlweir", "--no-default-features", &format!("--features={features}")])
}

fn features() -> Result<Vec<String>> {
    let cli = shell::package("sqlweir")?;
    let features = cli["features"].as_object().context("cargo lists no features")?;
    Ok(features.keys().filter(|name| !NOT_CHECKED.contains(&name.as_str())).cloned().collect())
}
