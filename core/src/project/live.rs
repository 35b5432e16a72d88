//! Reads a project one file at a time, through an editor's unsaved buffers.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use super::discovery::Content;
pub(crate) use super::models::single::{audit_properties, kind_options, kinds, model_properties};

use super::config::Config;
use super::files::{Disk, Files, Unlisted};
use super::models::single::SingleReader;
use super::{Loaded, LoadedFiles, Project, discovery, graph};
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::{Macros, Model};
use crate::{Error, ObjectName};

/// The disk, under the texts that an editor has open.
#[derive(Default)]
pub(crate) struct Buffers(BTreeMap<PathBuf, Arc<[u8]>>);

impl Buffers {
    /// Python reads its files from the disk, so it has no buffers.
    pub(crate) fn set(&mut self, path: &Path, text: Option<&str>) {
        let Some(text) = text.filter(|_| path.extension().is_none_or(|extension| extension != "py")) else {
            self.0.remove(path);
            return;
        };
        // An editor that sends a byte order mark counts it.
        let text = text.strip_prefix('\u{feff}').map_or_else(|| text.to_owned(), |rest| format!(" {rest}"));
        self.0.insert(path.to_owned(), text.into_bytes().into());
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

/// Whether a walk of a folder would come to a path.
fn is_listed(path: &Path, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> bool {
    path.starts_with(folder) && path.ancestors().take_while(|above| above.starts_with(folder)).all(is_wanted)
}

impl Files for Buffers {
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        self.0.get(path).map_or_else(|| Disk.open(path), |text| Ok(Box::new(io::Cursor::new(text.clone()))))
    }

    fn is_file(&self, path: &Path) -> bool {
        self.has(path) || Disk.is_file(path)
    }

    fn list(&self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<Result<PathBuf, Unlisted>> {
        let new = self.paths().filter(|path| is_listed(path, folder, is_wanted) && !Disk.is_file(path));
        Disk.list(folder, is_wanted).into_iter().chain(new.map(|path| Ok(path.to_owned()))).collect()
    }
}

/// A disk with one file, which cannot be opened.
struct Only<'a>(&'a Path);

impl Files for Only<'_> {
    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn is_file(&self, path: &Path) -> bool {
        path == self.0
    }

    fn list(&self, folder: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Vec<Result<PathBuf, Unlisted>> {
        Vec::from_iter(is_listed(self.0, folder, is_wanted).then(|| Ok(self.0.to_owned())))
    }
}

/// The project's files, and what each holds.
pub(crate) fn list(config: &Config, buffers: &Buffers) -> Vec<(PathBuf, Content)> {
    discovery::discover(config, buffers, &mut Vec::new()).into_iter().map(|file| (file.path, file.content)).collect()
}

/// What a file at some path would hold, if the project would read it.
pub(crate) fn content_of(config: &Config, path: &Path) -> Option<Content> {
    discovery::discover(config, &Only(path), &mut Vec::new()).first().map(|file| file.content)
}

/// The files of the project's own lint rules.
pub(crate) fn lint_rules(config: &Config) -> impl Iterator<Item = PathBuf> {
    let paths = Disk.list(&config.root.join("linter"), &|_| true).into_iter().flatten();
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "py"))
}

/// A model as its own file has it.
#[derive(Clone)]
pub(crate) struct Defined {
    pub(crate) model: Arc<Model>,
    statement_reads: BTreeSet<ObjectName>,
}

impl Defined {
    /// The tables that its query or its statements name.
    pub(crate) fn reads(&self) -> impl Iterator<Item = &ObjectName> {
        self.model.reads.iter().chain(&self.statement_reads)
    }
}

#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) models: Vec<Defined>,
    pub(crate) errors: Vec<Error>,
    pub(crate) warnings: Vec<Error>,
    /// It has an error, or uses a macro or an audit whose file has one.
    pub(crate) is_faulty: bool,
}

impl Reading {
    fn new(files: LoadedFiles, is_faulty: bool) -> Self {
        let defined =
            |loaded: Loaded| Defined { model: Arc::new(loaded.model), statement_reads: loaded.statement_reads };
        let models = files.models.into_iter().map(defined).collect();
        Self { models, errors: files.errors, warnings: files.warnings, is_faulty }
    }
}

/// Holds what every SQL model is read with: the defaults, macros and audits.
pub(crate) struct LiveReader<'a>(SingleReader<'a>);

impl<'a> LiveReader<'a> {
    /// It reads every file but those of SQL models.
    pub(crate) fn new(config: &'a Config, buffers: &Buffers, language: Language<'a>) -> (Self, Reading) {
        let (reader, files) = SingleReader::new(config, buffers, language);
        (Self(reader), Reading::new(files, false))
    }

    pub(crate) fn read(&self, file: &Fragment) -> Reading {
        let (files, is_faulty) = self.0.read(file);
        Reading::new(files, is_faulty)
    }

    pub(crate) fn macros(&self) -> &Macros {
        self.0.macros()
    }

    /// The name and the query of each audit in the `audits` folder.
    pub(crate) fn audits(&self) -> impl Iterator<Item = (&str, &Fragment)> {
        self.0.audits()
    }

    /// Puts models in order. The errors are its cycles and duplicate names.
    pub(crate) fn project<'d>(&self, models: impl Iterator<Item = &'d Defined>) -> (Project, Vec<Error>) {
        let loaded =
            |own: &Defined| Loaded { model: Model::clone(&own.model), statement_reads: own.statement_reads.clone() };
        let mut errors = Vec::new();
        let models = graph::order(models.map(loaded).collect(), &mut errors);
        (Project { models, macros: self.macros().clone(), ..Project::default() }, errors)
    }
}
