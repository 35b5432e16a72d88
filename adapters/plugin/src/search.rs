//! Which files a search path names.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sqlweir_core::{Error, ErrorKind, Result};

/// What cargo calls the library of a crate `sqlweir-NAME` on this system.
pub(crate) fn file_name(name: &str) -> String {
    format!("{DLL_PREFIX}sqlweir_{}{DLL_SUFFIX}", name.replace('-', "_"))
}

/// Each file in the list, and from each folder the plugin with this name, or else all plugins.
pub(crate) fn libraries(search_path: &OsStr, name: Option<&str>) -> Result<Vec<PathBuf>> {
    let is_wanted = |file: &str| match name {
        Some(name) => file == file_name(name),
        None => {
            file.strip_prefix(DLL_PREFIX).is_some_and(|rest| rest.starts_with("sqlweir_") && rest.ends_with(DLL_SUFFIX))
        }
    };
    let mut libraries = Vec::new();
    // An empty entry does not mean the working directory, as it would in `PATH`.
    for entry in std::env::split_paths(search_path).filter(|entry| entry != Path::new("")) {
        if !entry.is_dir() {
            libraries.push(entry);
            continue;
        }
        let files = entry.read_dir().map_err(|error| {
            Error::new(ErrorKind::Other, format!("cannot look for plugins in {}: {error}", entry.display()))
        })?;
        let files = files.flatten().filter(|file| file.file_name().to_str().is_some_and(is_wanted));
        let mut files: Vec<_> = files.map(|file| file.path()).collect();
        files.sort();
        libraries.extend(files);
    }
    Ok(libraries)
}
