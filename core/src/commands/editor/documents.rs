//! Keeps each file's models up to date, and passes a change of columns on to those that read them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::text::Lines;
use super::{Editor, Problem, Shown};
use crate::model::{Kind, Model};
use crate::project::lint::columns::Columns;
use crate::project::live::{self, Content, Defined, LiveReader, Reading};
use crate::project::{Project, text};
use crate::{Error, ObjectName};

#[derive(Default)]
pub(super) struct Document {
    /// A file that only has problems, such as the configuration, has none.
    pub(super) content: Option<Content>,
    pub(super) text: String,
    pub(super) defined: Vec<Defined>,
    /// Something went wrong in reading it, here or in a file of macros or audits.
    pub(super) is_faulty: bool,
    /// That left it without models, so it keeps those that it last had.
    pub(super) is_stale: bool,
    /// What reading it found.
    pub(super) read: Vec<Problem>,
    /// What the checks against other files found.
    pub(super) checked: Vec<Problem>,
    /// What the project's own lint rules found.
    pub(super) linted: Vec<Problem>,
}

impl Document {
    pub(super) fn models(&self) -> impl Iterator<Item = &Arc<Model>> {
        self.defined.iter().map(|defined| &defined.model)
    }

    /// Whether it may define models that are not known.
    pub(super) fn is_unread(&self) -> bool {
        self.is_stale || (self.content == Some(Content::PythonModels) && self.defined.is_empty())
    }

    pub(super) fn first_error(&self) -> Option<&Problem> {
        self.read.iter().find(|problem| problem.is_error)
    }

    fn tables(&self) -> impl Iterator<Item = &ObjectName> {
        let audited = self.models().flat_map(|model| &model.audits).flat_map(|audit| &audit.reads);
        self.defined.iter().flat_map(Defined::reads).chain(audited)
    }

    /// Whether another file of audits or of Jinja macros could make another model of it.
    fn depends_on(&self, content: Content, path: &str) -> bool {
        let audits = || self.models().flat_map(|model| &model.audits);
        self.is_faulty
            || match content {
                Content::Audits => audits().any(|audit| audit.query.as_ref().is_some_and(|query| *query.path == *path)),
                Content::JinjaMacros => {
                    let macros = self.models().map(|model| &model.macros);
                    macros.chain(audits().map(|audit| &audit.macros)).any(|used| !used.jinja.is_empty())
                }
                _ => false,
            }
    }
}

/// Files as they now are. One that is gone has no document.
pub(super) type Changes = BTreeMap<Shown, Option<Document>>;

impl Editor<'_> {
    /// Takes the text of a file that the editor has open, or with `None` goes back to the disk. It reads and checks that
    /// file. What follows for others is left to [`Editor::work`].
    pub fn set_buffer(&mut self, path: &Path, text: Option<&str>) {
        self.buffers.set(path, text);
        let shown = self.shown(path);
        match live::content_of(self.config(), path) {
            Some(Content::SqlModel) => self.install([self.read_model_file(path)].into()),
            Some(content @ (Content::Audits | Content::JinjaMacros | Content::ExternalModels)) => {
                self.read_again(|document| document.depends_on(content, &shown));
            }
            _ => {}
        }
        self.check(vec![shown]);
    }

    /// Reads all but the SQL models, and of those the ones that are wanted or new.
    pub(super) fn read_again(&mut self, is_wanted: impl Fn(&Document) -> bool + Sync) {
        let (reader, common) = LiveReader::new(self.config(), &self.buffers, self.language);
        self.reader = reader;
        self.install(self.read_all(common, is_wanted));
    }

    pub(super) fn read_all(&self, common: Reading, is_wanted: impl Fn(&Document) -> bool + Sync) -> Changes {
        let mut changes: Changes = self.documents.keys().map(|path| (path.clone(), None)).collect();
        let mut wanted: Vec<PathBuf> = Vec::new();
        for (path, content) in live::list(self.config(), &self.buffers) {
            let shown = self.shown(&path);
            if content != Content::SqlModel {
                let document = Document { content: Some(content), text: self.text_of(&path), ..Document::default() };
                changes.insert(shown, Some(document));
            } else if self.documents.get(&shown).is_none_or(&is_wanted) {
                wanted.push(path);
            } else {
                changes.remove(&shown);
            }
        }
        self.share_out(common, &mut changes);
        changes.extend(wanted.par_iter().map(|path| self.read_model_file(path)).collect::<Vec<_>>());
        changes
    }

    /// Gives each model and problem that is not a SQL model's to its file.
    fn share_out(&self, common: Reading, changes: &mut Changes) {
        for defined in common.models {
            let slot = changes.entry(defined.model.header.path.clone()).or_default();
            slot.get_or_insert_default().defined.push(defined);
        }
        let warnings = common.warnings.iter().chain(&self.config().warnings);
        let problems = common.errors.iter().map(|error| (error, true)).chain(warnings.map(|warning| (warning, false)));
        for (error, is_error) in problems.flat_map(|(all, is_error)| all.problems().map(move |one| (one, is_error))) {
            let path = error.location().map_or_else(|| self.configuration_file(), |place| place.path.as_str().into());
            let unlisted = || Document { text: self.text_of(&self.full(&path)), ..Document::default() };
            let document = changes.entry(path.clone()).or_default().get_or_insert_with(unlisted);
            document.read.push(self.problem(error, is_error, &path, &document.text));
            document.is_faulty |= is_error;
            document.is_stale |= is_error && document.defined.is_empty();
        }
    }

    pub(super) fn text_of(&self, path: &Path) -> String {
        text::read_from(&self.buffers, &self.config().root, path).map(|file| file.text).unwrap_or_default()
    }

    pub(super) fn read_model_file(&self, path: &Path) -> (Shown, Option<Document>) {
        let shown = self.shown(path);
        let (text, reading) = match text::read_from(&self.buffers, &self.config().root, path) {
            Ok(file) => {
                let reading = self.reader.read(&file);
                (file.text, reading)
            }
            Err(_) if !self.buffers.has(path) && !path.exists() => return (shown, None),
            Err(error) => (String::new(), Reading { errors: vec![error], is_faulty: true, ..Reading::default() }),
        };
        let problems = |all: &[Error], is_error| -> Vec<_> {
            all.iter().flat_map(Error::problems).map(|error| self.problem(error, is_error, &shown, &text)).collect()
        };
        let mut read = [problems(&reading.errors, true), problems(&reading.warnings, false)].concat();
        // Each blueprint finds the same.
        read.sort_by_key(|problem| problem.range.start);
        read.dedup();
        let document = Document {
            content: Some(Content::SqlModel),
            is_faulty: reading.is_faulty,
            is_stale: reading.is_faulty && reading.models.is_empty(),
            defined: reading.models,
            text,
            read,
            ..Document::default()
        };
        (shown, Some(document))
    }

    pub(super) fn install(&mut self, changes: Changes) {
        let mut touched = BTreeSet::new();
        let mut is_reshaped = false;
        for (path, mut new) in changes {
            let old = self.documents.remove(&path).unwrap_or_default();
            if let Some(new) = new.as_mut().filter(|new| new.is_stale) {
                new.defined.clone_from(&old.defined);
            }
            let none = Document::default();
            let now = new.as_ref().unwrap_or(&none);
            is_reshaped |= self.shape(&old) != self.shape(now) || self.graph_errors_in(&path).next().is_some();
            self.link(&path, &old, now);
            touched.extend(old.models().chain(now.models()).map(|model| model.name.clone()));
            self.models.extend(now.models().map(|model| (model.name.clone(), model.clone())));
            self.unchecked.insert(path.clone());
            self.replaced.insert(path.clone());
            self.documents.extend(new.map(|new| (path, new)));
        }
        touched.iter().for_each(|name| _ = self.fingerprints.remove(name));
        if is_reshaped {
            self.reorder();
        }
        self.settle_columns(touched);
    }

    /// What the graph of models has from a file.
    fn shape<'d>(&self, document: &'d Document) -> Vec<(&'d ObjectName, Vec<&'d ObjectName>)> {
        let parents = |defined: &'d Defined| defined.reads().filter(|name| self.models.contains_key(name)).collect();
        document.defined.iter().map(|defined| (&defined.model.name, parents(defined))).collect()
    }

    fn link(&mut self, path: &Shown, old: &Document, new: &Document) {
        for table in old.tables() {
            if self.readers.get_mut(table).is_some_and(|readers| readers.remove(path) && readers.is_empty()) {
                self.readers.remove(table);
            }
        }
        for table in new.tables() {
            self.readers.entry(table.clone()).or_default().insert(path.clone());
        }
    }

    pub(super) fn graph_errors_in(&self, path: &str) -> impl Iterator<Item = &Error> {
        self.graph_errors.iter().filter(move |error| error.location().is_some_and(|place| place.path == path))
    }

    /// The models that are in no cycle, parents first, and what is wrong with the graph.
    pub(super) fn project(&self) -> (Project, Vec<Error>) {
        self.reader.project(self.documents.values().flat_map(|document| &document.defined))
    }

    fn reorder(&mut self) {
        let models = self.documents.values().rev().flat_map(Document::models);
        self.models = models.map(|model| (model.name.clone(), model.clone())).collect();
        let (project, errors) = self.project();
        self.depths.clear();
        for model in &project.models {
            let depth =
                model.reads.iter().filter_map(|parent| self.depths.get(parent)).max().map_or(0, |most| most + 1);
            self.depths.insert(model.name.clone(), depth);
        }
        let old = std::mem::replace(&mut self.graph_errors, errors);
        let places = old.iter().chain(&self.graph_errors).filter_map(Error::location);
        self.unreported.extend(places.map(|place| Shown::from(place.path.as_str())));
    }

    /// Works out the columns of some models again, and then those of the readers of each that has changed.
    pub(super) fn settle_columns(&mut self, names: BTreeSet<ObjectName>) {
        // A model that is gone comes first, and one in a cycle last.
        let turn = |editor: &Self, name: &ObjectName| match editor.models.contains_key(name) {
            true => editor.depths.get(name).map_or(usize::MAX, |depth| depth + 1),
            false => 0,
        };
        let mut waves: BTreeMap<usize, BTreeSet<ObjectName>> = BTreeMap::new();
        names.into_iter().for_each(|name| _ = waves.entry(turn(self, &name)).or_default().insert(name));
        while let Some((now, wave)) = waves.pop_first() {
            let find = |name: &ObjectName| self.models.get(name).map(|model| (model.clone(), self.find_columns(model)));
            let wave = Vec::from_iter(wave);
            let found: Vec<_> = wave.par_iter().with_min_len(16).map(find).collect();
            for (name, found) in wave.iter().zip(found) {
                let is_changed = match found {
                    Some((model, columns)) => self.catalog.set(&model, columns),
                    None => self.catalog.remove(name),
                };
                for path in self.readers.get(name).into_iter().flatten().filter(|_| is_changed) {
                    self.unchecked.insert(path.clone());
                    for reader in self.documents.get(path).into_iter().flat_map(Document::models) {
                        if let Some(later) = Some(turn(self, &reader.name)).filter(|later| *later > now) {
                            waves.entry(later).or_default().insert(reader.name.clone());
                        }
                    }
                }
            }
        }
    }

    /// Where the files do not settle a model's columns, prod's hold while its query and its parents' columns are prod's.
    fn find_columns(&self, model: &Model) -> Columns {
        let found = self.catalog.find(model, self.language);
        let Some(deployed) = self.deployed.as_ref().filter(|_| !matches!(found, Columns::Known(_))) else {
            return found;
        };
        let dialect = self.language.names.dialect;
        let in_prod =
            |name: &ObjectName| Some(Vec::from_iter(deployed.columns(name)?.iter().map(|own| own.name.clone())));
        let keys =
            |names: Option<Vec<String>>| Some(Vec::from_iter(names?.iter().map(|name| dialect.column_key(name))));
        let is_as_in_prod = |parent: &ObjectName| {
            self.models.get(parent).is_none_or(|parent| parent.kind == Kind::External)
                || keys(self.catalog.columns(parent)) == keys(in_prod(parent))
        };
        let query = |model: &Model| model.query.as_ref().map(|query| query.text.clone());
        let is_same = deployed.model(&model.name).is_some_and(|old| query(old) == query(model))
            && model.reads.iter().all(is_as_in_prod);
        in_prod(&model.name).filter(|_| is_same).map_or(found, Columns::Known)
    }

    /// What an error means to the file that it was found through.
    pub(super) fn problem(&self, error: &Error, is_error: bool, path: &str, text: &str) -> Problem {
        let lines = Lines::new(text);
        let (span, message) = match error.location() {
            Some(place) if place.path == path => (lines.span(place), error.message().to_owned()),
            Some(place) => (0..0, format!("{place}: {}", error.message())),
            None => (0..0, error.message().to_owned()),
        };
        let hint = error.hint().map(|hint| format!("\n{hint}")).unwrap_or_default();
        Problem {
            range: lines.range(&span),
            // Only Python that may not run is refused while files are read.
            is_error: is_error && error.kind() != crate::ErrorKind::Refused,
            message: self.masked(&(message + &hint)),
            fix: error.hint().and_then(|hint| super::check::fix(hint, text, span, &lines)),
        }
    }
}
