//! `cargo xtask page`: the type checker and the linter, on the script and style of the page that `sqlweir dag` writes.

use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

pub(crate) fn run() -> Result<()> {
    let npm = |arguments: &[&str]| {
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        shell::run(npm.current_dir(shell::root().join("cli/page")).args(arguments))
    };
    npm(&["ci", "--ignore-scripts", "--no-audit", "--no-fund"]).context("this task needs Node.js and npm")?;
    npm(&["run", "check"])
}
