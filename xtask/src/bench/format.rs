//! `cargo xtask bench --format`: `sqlweir format` on a project of which every file changes, and then on none.

use anyhow::Result;

use super::project::Layered;
use super::tool::Tool;

const NOW: &str = "2024-01-31";

pub(super) fn run(tool: Tool<'_>, project: &Layered) -> Result<()> {
    let folder = tempfile::tempdir()?;
    project.write(folder.path())?;
    let first = tool.time(folder.path(), NOW, &["format"])?;
    let again = tool.median(folder.path(), NOW, &["format", "--check"])?;
    println!("| Step | sqlweir |\n|---|---|\n| format every model | {first} |\n| check them afterwards | {again} |");
    Ok(())
}
