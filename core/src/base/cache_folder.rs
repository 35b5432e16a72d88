//! The folder in which a project's commands keep what they can work out again.

use std::io::{self, Write};
use std::path::Path;

use super::pending_file::PendingFile;

/// Makes a folder of the cache, which git ignores.
pub(crate) fn create(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join(".gitignore"), "*\n")
}

/// Replaces a file of the cache with these parts, in one step.
pub(crate) fn write(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    create(path.parent().unwrap_or(path))?;
    let mut file = PendingFile::of(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.keep()
}
