//! The token that spares a person the next login: in memory for this command, and in a private file for later ones.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use reqwest::Url;
use sqlweir_core::Result;
use sqlweir_core::adapter::Settings;
use sqlweir_remote::Variables;

pub(crate) struct Memory {
    token: Mutex<Option<String>>,
    file: Option<PathBuf>,
}

/// While one session has its turn, the others wait.
pub(super) struct Turn<'a> {
    token: MutexGuard<'a, Option<String>>,
    file: Option<&'a Path>,
}

impl Memory {
    /// `key` is the one that turns the file off. A token that could be anyone's, for want of a `user`, gets no file.
    /// `purpose` is whatever else tells one of a user's tokens from another.
    pub(super) fn new(settings: &Settings, endpoint: &Url, key: &str, purpose: &[&str]) -> Result<Self> {
        let user = settings.get::<String>("user")?.unwrap_or_default();
        let account: String = settings.require("account")?;
        let is_stored = settings.get(key)?.unwrap_or(true) && !user.is_empty();
        let name =
            blake3::hash([&[key, endpoint.as_str(), &account, &user], purpose].concat().join("\0").as_bytes()).to_hex();
        let folder = cache_folder(&Variables::of(settings)).filter(|_| is_stored);
        let file = folder.map(|folder| folder.join("sqlweir").join("logins").join(name.as_str()));
        Ok(Self { token: Mutex::default(), file })
    }

    pub(super) fn take_turn(&self) -> Turn<'_> {
        Turn { token: self.token.lock().unwrap_or_else(PoisonError::into_inner), file: self.file.as_deref() }
    }
}

/// A file that cannot be read or written costs only another login.
impl Turn<'_> {
    pub(super) fn recall(&mut self) -> Option<String> {
        if self.token.is_none() {
            *self.token = self.file.and_then(read);
        }
        self.token.clone()
    }

    pub(super) fn keep(&mut self, token: &str) {
        *self.token = Some(token.to_owned());
        let _ = self.file.map(|file| write(file, token));
    }

    pub(super) fn forget(&mut self) {
        *self.token = None;
        let _ = self.file.map(fs::remove_file);
    }
}

fn cache_folder(variables: &Variables) -> Option<PathBuf> {
    let absolute = |folder: &PathBuf| folder.is_absolute();
    let usual = match std::env::consts::OS {
        "windows" => variables.path("LOCALAPPDATA"),
        "macos" => variables.home().map(|home| home.join("Library").join("Caches")),
        _ => variables.home().map(|home| home.join(".cache")),
    };
    variables.path("XDG_CACHE_HOME").filter(absolute).or(usual.filter(absolute))
}

fn read(file: &Path) -> Option<String> {
    let metadata = fs::symlink_metadata(file).ok().filter(fs::Metadata::is_file)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 != 0 {
        return None;
    }
    fs::read_to_string(file).ok().filter(|_| metadata.len() > 0)
}

fn write(file: &Path, token: &str) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // Only its owner can read a temporary file.
    let mut written = tempfile::NamedTempFile::new_in(folder)?;
    written.write_all(token.as_bytes())?;
    written.persist(file).map(drop).map_err(|error| error.error)
}
