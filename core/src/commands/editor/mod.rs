//! What an editor asks of a project that is being written. It is shared with `sqlweir-editor` alone, and is not a
//! stable API.
//!
//! `documents` keeps the files and their models up to date, `disk` notices what other programs change, and `check`
//! finds what is wrong. The other files each answer one question, with a `sketch` of the names in a file. Nothing here
//! connects to a warehouse: what prod has comes from the note that `deployed` reads.

mod check;
mod complete;
mod describe;
mod disk;
mod documents;
mod forecast;
mod navigate;
mod rename;
mod sketch;
mod spread;
mod text;
mod types;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub use types::{
    Completion, Completions, Description, DiskChange, Edit, Forecast, Place, Position, Problem, Range, Sort, Symbol,
};

use super::Commands;
use super::deployed::NotedProd;
use crate::macros::Language;
use crate::model::{Kind, Model};
use crate::project::config::Config;
use crate::project::lint::columns::KnownColumns;
use crate::project::live::{Buffers, Content, LiveReader};
use crate::project::text::shown_path;
use crate::snapshot::fingerprint::Fingerprint;
use crate::sql::Names;
use crate::{Error, ObjectName, Result};
use disk::Stamps;
use documents::Document;
use sketch::{Sketch, Span, World};
use text::Lines;

/// A file's path as messages give it.
type Shown = Arc<str>;

/// A project's files, under an editor's unsaved buffers. One that is broken does not keep the others from being read.
pub struct Editor<'a> {
    commands: &'a Commands,
    /// It cannot reach the warehouse.
    language: Language<'a>,
    buffers: Buffers,
    reader: LiveReader<'a>,
    documents: BTreeMap<Shown, Document>,
    models: HashMap<ObjectName, Arc<Model>>,
    /// For each table, the files with a model or an audit that reads it.
    readers: HashMap<ObjectName, BTreeSet<Shown>>,
    /// The length of each model's longest chain of parents.
    depths: HashMap<ObjectName, usize>,
    /// Cycles and duplicate names.
    graph_errors: Vec<Error>,
    catalog: KnownColumns,
    deployed: Option<NotedProd>,
    fingerprints: HashMap<ObjectName, Fingerprint>,
    tested: OnceLock<HashSet<ObjectName>>,
    stamps: Stamps,
    /// The files whose checks are out of date.
    unchecked: BTreeSet<Shown>,
    /// Those of them that have been read again, and so are reported whatever the checks find.
    replaced: BTreeSet<Shown>,
    /// The project's own lint rules have not seen the files as they are saved.
    is_unlinted: bool,
    /// The files whose problems may differ from those that were last taken.
    unreported: BTreeSet<Shown>,
}

impl<'a> Editor<'a> {
    pub(crate) fn new(commands: &'a Commands, open: &[(&Path, &str)]) -> Self {
        let config = &commands.engine.config;
        let language = Language { sources: None, ..commands.engine.language() };
        let mut buffers = Buffers::default();
        open.iter().for_each(|(path, text)| buffers.set(path, Some(text)));
        let (reader, common) = LiveReader::new(config, &buffers, language);
        let mut editor = Self {
            commands,
            language,
            buffers,
            reader,
            documents: BTreeMap::new(),
            models: HashMap::new(),
            readers: HashMap::new(),
            depths: HashMap::new(),
            graph_errors: Vec::new(),
            catalog: KnownColumns::default(),
            deployed: None,
            fingerprints: HashMap::new(),
            tested: OnceLock::new(),
            stamps: Stamps::new(),
            unchecked: BTreeSet::new(),
            replaced: BTreeSet::new(),
            is_unlinted: true,
            unreported: BTreeSet::new(),
        };
        editor.stamps = editor.look();
        let (deployed, read) = rayon::join(|| commands.read_note(), || editor.read_all(common, |_| true));
        editor.deployed = deployed;
        editor.install(read);
        editor.stamp_seeds();
        editor
    }

    /// The edit that formats a file, unless it needs none. An open file's `text` has the line endings to keep.
    pub fn format(&self, path: &Path, text: Option<&str>) -> Result<Option<Edit>> {
        let is_sql = |file: &&Document| matches!(file.content, Some(Content::SqlModel | Content::Audits));
        let Some(document) = self.documents.get(&self.shown(path)).filter(is_sql) else { return Ok(None) };
        let old = text.unwrap_or(&document.text);
        let new = self.commands.format_text(path, old)?;
        let range = Lines::new(&document.text).range(&(0..document.text.len()));
        Ok((new != old).then_some(Edit { range, text: new }))
    }

    fn config(&self) -> &'a Config {
        &self.commands.engine.config
    }

    fn shown(&self, path: &Path) -> Shown {
        shown_path(&self.config().root, path).into()
    }

    fn full(&self, path: &str) -> PathBuf {
        self.config().root.join(path)
    }

    /// A text without the secrets that the environment may have put in it.
    fn masked(&self, text: &str) -> String {
        self.commands.secrets().mask(text)
    }

    /// How the names in a file are read.
    fn names(&self, document: Option<&Document>) -> Names<'a> {
        let model = document.and_then(|document| document.models().next());
        model.map_or(self.reader.macros(), |model| &model.macros).names(self.language.names)
    }

    /// Whether one of prod's models is another project's.
    fn is_foreign(&self, model: &Model) -> bool {
        let projects =
            self.deployed.iter().filter_map(|deployed| deployed.state.prod()).flat_map(|prod| &prod.projects);
        let mut others = projects.filter(|project| project.name != self.config().project);
        others.any(|project| project.name == model.about.project)
    }

    /// The models that apply an audit of the project's own.
    fn appliers(&self, audit: &str) -> Vec<&Arc<Model>> {
        let applies = |model: &&Arc<Model>| {
            model.kind != Kind::Audit && model.audits.iter().any(|own| own.name == audit && own.query.is_some())
        };
        let mut models: Vec<_> = self.models.values().filter(applies).collect();
        models.sort_by_key(|model| &model.name);
        models
    }

    /// A table's columns, from the files or else as prod has them. An audited table has those of every model that it
    /// can be.
    fn columns(&self, table: &ObjectName) -> Option<Vec<String>> {
        if table.schema().name().is_empty() {
            let all = self.appliers(table.name()).into_iter().map(|model| self.columns(&model.name));
            let mut all = all.collect::<Option<Vec<_>>>()?.concat();
            let mut seen = HashSet::new();
            all.retain(|name| seen.insert(name.clone()));
            return Some(all).filter(|all| !all.is_empty());
        }
        let deployed = || Some(self.deployed.as_ref()?.columns(table)?.iter().map(|own| own.name.clone()).collect());
        self.catalog.columns(table).or_else(deployed)
    }

    /// Reads a text as if a file had it.
    fn sketch_of(&self, document: &Document, text: &str) -> Sketch {
        match document.content {
            Some(Content::SqlModel | Content::Audits) => {
                let world = World {
                    names: self.names(Some(document)),
                    own: document.models().find(|model| model.kind != Kind::Audit).map(|model| &model.name),
                    columns: &|table| self.columns(table),
                    is_model: &|table| self.models.contains_key(table),
                };
                Sketch::new(text, world)
            }
            Some(Content::JinjaMacros) => Sketch::of_jinja(text),
            _ => Sketch::default(),
        }
    }

    /// A model's query with its macros expanded, and the names in that.
    fn expanded(&self, model: &Model) -> Option<(String, Sketch)> {
        let sql = self.catalog.expand(model, self.language)?.sql;
        let world = World {
            names: model.names(self.language.names),
            own: None,
            columns: &|table| self.columns(table),
            is_model: &|table| self.models.contains_key(table),
        };
        let sketch = Sketch::new(&sql, world);
        Some((sql, sketch))
    }

    fn view(&self, path: &str) -> Option<View<'_>> {
        let (path, document) = self.documents.get_key_value(path)?;
        let sketch = self.sketch_of(document, &document.text);
        Some(View { path, full: self.full(path), document, lines: Lines::new(&document.text), sketch })
    }

    /// The first model that a file defines.
    fn model_in(&self, path: &Path) -> Result<&Arc<Model>> {
        let path = self.shown(path);
        let document = self.documents.get(&path);
        if let Some(problem) = document.and_then(Document::first_error) {
            return Err(Error::project(format!("{path}:{}: {}", problem.range.start.line + 1, problem.message)));
        }
        let model = document.and_then(|document| document.models().min_by_key(|model| model.kind == Kind::Audit));
        model.ok_or_else(|| Error::usage(format!("{path} defines no model")))
    }
}

/// A file, and the names in it.
struct View<'e> {
    path: &'e Shown,
    full: PathBuf,
    document: &'e Document,
    lines: Lines<'e>,
    sketch: Sketch,
}

impl<'e> View<'e> {
    fn place(&self, span: &Span) -> Place {
        Place { path: self.full.clone(), range: self.lines.range(span) }
    }

    fn text(&self, span: &Span) -> &'e str {
        self.document.text.get(span.clone()).unwrap_or_default()
    }
}
