//! `cargo xtask page`: the type checker and the linter, on the script and style of the page that `sqlweir dag` writes.

use anyhow::Result;

use crate::shell;

pub(crate) fn run() -> Result<()> {
    shell::npm_script("cli/page", &["check"])
}
