//! `cargo xtask plugin NAME`: an adapter as a shared library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The adapter, such as `postgres`
    name: String,
    /// Build with optimisations
    #[arg(long)]
    release: bool,
}

#[expect(clippy::print_stdout, reason = "the path is the task's result")]
pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    println!("{}", build(&arguments.name, arguments.release.then_some("--release"))?.display());
    Ok(())
}

/// Builds the `cdylib` target of an adapter's crate, which is an example or else the library itself.
pub(crate) fn build<'a>(name: &str, flags: impl IntoIterator<Item = &'a str>) -> Result<PathBuf> {
    let package = format!("sqlweir-{name}");
    let manifest = shell::package(&package)?;
    let target = items(&manifest["targets"]).find(|target| is_shared_library(target));
    let target =
        target.with_context(|| format!("{package} has no cdylib target: see docs/contributing/plugin-abi.md"))?;
    let mut build = shell::cargo(["build", "--package", &package]);
    match target["name"].as_str().filter(|_| target["kind"][0] == "example") {
        Some(example) => build.args(["--example", example]),
        None => build.arg("--lib"),
    };
    shared_libraries(build.args(flags))?.pop().context("cargo built no shared library")
}

/// Runs a cargo command that builds, and returns the shared libraries among its results.
pub(crate) fn shared_libraries(build: &mut Command) -> Result<Vec<PathBuf>> {
    Ok(shared_libraries_in(&messages(build)?))
}

pub(crate) fn shared_libraries_in(messages: &[Value]) -> Vec<PathBuf> {
    let built = messages.iter().filter(|message| is_shared_library(&message["target"]));
    let files = built.flat_map(|message| items(&message["filenames"])).filter_map(Value::as_str);
    files.filter(|file| file.ends_with(DLL_SUFFIX)).map(PathBuf::from).collect()
}

/// What the library of an adapter is called on this system.
pub(crate) fn file_name(adapter: &str) -> String {
    format!("{DLL_PREFIX}sqlweir_{adapter}{DLL_SUFFIX}")
}

/// Runs a cargo command that builds one program, and returns its path.
pub(crate) fn executable(build: &mut Command) -> Result<PathBuf> {
    executable_in(&messages(build)?)
}

pub(crate) fn executable_in(messages: &[Value]) -> Result<PathBuf> {
    messages.iter().find_map(|message| message["executable"].as_str().map(Into::into)).context("cargo built no program")
}

/// Runs a cargo command that builds, and returns what it says of each target.
pub(crate) fn messages(build: &mut Command) -> Result<Vec<Value>> {
    let lines = shell::read(build.arg("--message-format=json-render-diagnostics"))?;
    Ok(lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

fn is_shared_library(target: &Value) -> bool {
    items(&target["crate_types"]).any(|kind| kind == "cdylib")
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
