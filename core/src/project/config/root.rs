//! Finds the project that a folder is in.

use std::path::{Path, PathBuf};

use super::{layers, script};

/// The nearest folder above an absolute one that is a project's, unless that one has a configuration of its own.
///
/// Many programs have a `config.yaml` or a `config.py`, and the second is run. So a folder counts only if it also has
/// `models`, and if its configuration has the same owner as the folder that the search starts from.
pub fn enclosing_project(folder: &Path) -> Option<PathBuf> {
    if configurations(folder).next().is_some() {
        return None;
    }
    let is_project = |above: &&Path| above.join("models").is_dir() && configurations(above).next().is_some();
    let root = folder.ancestors().skip(1).find(is_project)?;
    configurations(root).all(|file| owner(&file) == owner(folder)).then(|| root.to_owned())
}

/// The files of a project's folder that its configuration may be read from.
pub(crate) fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    layers::FILE_NAMES.into_iter().chain([script::FILE_NAME, ".env"]).map(|name| folder.join(name))
}

fn configurations(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let names = layers::FILE_NAMES.into_iter().chain([script::FILE_NAME]);
    names.map(|name| folder.join(name)).filter(|path| path.is_file())
}

#[cfg(unix)]
fn owner(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|found| std::os::unix::fs::MetadataExt::uid(&found))
}

#[cfg(not(unix))]
fn owner(_: &Path) -> Option<u32> {
    None
}
