//! `cargo xtask vscode`: the checks of the VS Code extension and of the schema that it carries. `dist` packs it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::shell;

const FOLDER: &str = "editor/vscode";

pub(crate) fn run() -> Result<()> {
    shell::npm_script(FOLDER, &["check"])
}

/// Writes the `.vsix` into a folder.
pub(crate) fn pack(out: &Path, version: &str) -> Result<PathBuf> {
    let file = out.join(format!("sqlweir-{version}.vsix"));
    std::fs::copy(shell::root().join("LICENSE"), shell::root().join(FOLDER).join("LICENSE"))?;
    // The version is given here, so that the one in `package.json` need not follow it.
    let arguments = ["package", "--", version, "--no-update-package-json", "--out", &file.to_string_lossy()];
    shell::npm_script(FOLDER, &arguments)?;
    Ok(file)
}

pub(crate) fn schema() -> Result<String> {
    Ok(std::fs::read_to_string(shell::root().join(FOLDER).join("config.schema.json"))?)
}
