//! Some of a project's SQL files, read without its other models.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::config::Config;
use super::discovery::{self, Content};
use super::files::{Disk, Files, Unlisted};
use super::{Loader, models};
use crate::macros::Language;
use crate::model::Model;
use crate::{Error, Result};

/// The SQL files of models and audits.
pub(crate) fn sql_files(config: &Config) -> Result<Vec<PathBuf>> {
    let mut errors = Vec::new();
    let files = discovery::discover(config, &Disk, &mut errors).into_iter();
    let files = files.filter(|file| matches!(file.content, Content::SqlModel | Content::Audits));
    Error::check(errors).map(|()| files.map(|file| file.path).collect())
}

/// The models that files would define if they had these texts, and the faults in them. Macros and other audits come
/// from the disk.
pub(crate) fn read(
    texts: &BTreeMap<PathBuf, &str>,
    config: &Config,
    language: Language<'_>,
) -> (Vec<Model>, Vec<Error>) {
    let loaded = models::FolderLoader.load(config, &Excerpt { root: &config.root, texts }, language);
    (loaded.models.into_iter().map(|loaded| loaded.model).collect(), loaded.errors)
}

struct Excerpt<'a> {
    root: &'a Path,
    texts: &'a BTreeMap<PathBuf, &'a str>,
}

impl Files for Excerpt<'_> {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        match self.texts.get(path) {
            Some(text) => Ok(Box::new(io::Cursor::new(text.to_string()))),
            None => Disk.open(path),
        }
    }

    fn is_file(&self, path: &Path) -> bool {
        self.texts.contains_key(path)
    }

    fn list(&self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<Result<PathBuf, Unlisted>> {
        if ["models", "external_models"].iter().any(|name| folder == self.root.join(name)) {
            return self.texts.keys().filter(|path| path.starts_with(folder)).cloned().map(Ok).collect();
        }
        Disk.list(folder, is_wanted)
    }
}
