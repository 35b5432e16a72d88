//! Running other programs, and the folders that tasks use.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The root of the workspace.
pub(crate) fn root() -> PathBuf {
    // Cargo sets this when it runs the task; a path compiled in would go stale in a shared target directory.
    let xtask = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).with_file_name("")
}

/// A folder of this user's that outlives the checkout, for what a task installs.
pub(crate) fn cache(name: &str) -> Result<PathBuf> {
    let folder = dirs::cache_dir().context("this user has no cache folder")?.join("sqlweir").join(name);
    std::fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// A path in a conda environment, which is installed from conda-forge if it lacks that path.
pub(crate) fn from_conda(packages: &[&str], environment: &Path, path: &str) -> Result<PathBuf> {
    if !environment.join(path).exists() {
        let mut conda = Command::new("micromamba");
        conda.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(environment);
        run(conda.args(packages))?;
    }
    Ok(environment.join(path))
}

/// A cargo command in the root of the workspace.
pub(crate) fn cargo<S: AsRef<OsStr>>(arguments: impl IntoIterator<Item = S>) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root()).args(arguments);
    // `cargo run` describes this package in variables that some build scripts watch, and would be run again for.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Installs the npm packages of a folder of the workspace, and runs one of its scripts.
pub(crate) fn npm_script(folder: &str, script: &[&str]) -> Result<()> {
    let npm = |arguments: &[&str]| {
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        run(npm.current_dir(root().join(folder)).args(arguments))
    };
    npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).context("this task needs Node.js and npm")?;
    npm(&[&["run"], script].concat())
}

/// What `cargo metadata` says of one of the workspace's packages.
pub(crate) fn package(name: &str) -> Result<Value> {
    let metadata = metadata()?;
    let package = metadata["packages"].as_array().into_iter().flatten().find(|package| package["name"] == name);
    package.cloned().with_context(|| format!("the workspace has no package `{name}`"))
}

/// One of cargo's folders, by its name in `cargo metadata`.
pub(crate) fn cargo_folder(name: &str) -> Result<PathBuf> {
    metadata()?[name].as_str().map(Into::into).with_context(|| format!("cargo names no {name}"))
}

fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&read(&mut cargo(["metadata", "--no-deps", "--format-version=1"]))?)?)
}

/// Runs a command to its end, and fails if it does.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let shown = show(command);
    eprintln!("$ {shown}");
    let status = command.status().with_context(|| format!("cannot run `{shown}`"))?;
    ensure!(status.success(), "`{shown}` failed ({status})");
    Ok(())
}

/// What a command prints. It fails if the command does.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let shown = show(command);
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run `{shown}`"))?;
    ensure!(output.status.success(), "`{shown}` failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A command without its environment, which may hold credentials.
pub(crate) fn show(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = std::iter::once(program).chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}
