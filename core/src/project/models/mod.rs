//! Reads SQL, YAML and Python files into models, in parallel, and gathers what is wrong with them.
//!
//! `statements` splits a file, `properties` and `value` read its blocks, and `definition` builds a model from those.
//! Each step reports to a `context` and carries on.

mod audits;
mod blueprints;
mod context;
mod defaults;
pub(super) mod definition;
pub(crate) mod detached;
mod dialects;
mod external;
mod gateways;
pub(super) mod kind;
pub(crate) mod outline;
mod properties;
mod python_model;
mod schedule;
mod signals;
pub(super) mod single;
mod sql_model;
mod statements;
pub(crate) mod storage;
mod value;

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, Mutex};

use rayon::prelude::*;

use super::config::Config;
use super::discovery::{self, Content, File};
use super::files::Files;
use super::python::{self, Library};
use super::{Loaded, LoadedFiles, Loader, text};
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::{Kind, Macros};
use crate::{Error, macros};
use context::{Problems, ReadContext, Shared};
use defaults::Defaults;

/// Reads a project that is laid out as SQLMesh's are.
pub(super) struct FolderLoader;

impl Loader for FolderLoader {
    fn load(&self, config: &Config, source: &dyn Files, language: Language<'_>) -> LoadedFiles {
        let mut first = Self::read(config, source, language, BTreeSet::new());
        let models = first.models.iter().map(|loaded| &loaded.model);
        let (bare, others): (Vec<_>, Vec<_>) = models
            .filter(|model| !matches!(model.kind, Kind::Audit | Kind::External))
            .partition(|model| model.macros.bare_models.contains(model.name.name()));
        if others.is_empty() && !bare.is_empty() {
            // Only now is it known which of the tables that have no schema are models.
            return Self::read(
                config,
                source,
                language,
                bare.iter().map(|model| model.name.name().to_owned()).collect(),
            );
        }
        first.errors.extend(bare.iter().map(|model| {
            Error::project(format!("`{}` needs a name with a schema, as other models have one", model.name.name()))
                .with_hint("write it like `shop.orders` or `catalog.shop.orders`")
                .at(model.header.start())
        }));
        first
    }
}

impl FolderLoader {
    fn read(config: &Config, source: &dyn Files, language: Language<'_>, bare_models: BTreeSet<String>) -> LoadedFiles {
        let mut reader = Reader::new(config, source, language);
        reader.shared.macros.bare_models = bare_models;
        let mut loaded = reader.read_all();
        reader.read_other_gateways(&mut loaded);
        let Reader { shared, errors, warnings, .. } = reader;
        LoadedFiles { models: loaded, macros: shared.macros, errors, warnings }
    }
}

struct Reader<'a, 'f> {
    shared: Shared<'a>,
    source: &'f dyn Files,
    files: Vec<File>,
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

impl<'a, 'f> Reader<'a, 'f> {
    fn new(config: &'a Config, source: &'f dyn Files, language: Language<'a>) -> Self {
        let mut errors = Vec::new();
        let files = discovery::discover(config, source, &mut errors);
        let defaults = Defaults::read(config, language.names.dialect, &mut errors);
        let dialect = defaults.dialect.clone();
        let shared = Shared {
            config,
            language,
            library: Library::default(),
            defaults,
            macros: Macros { dialect, variables: config.variables.clone(), ..Macros::default() },
            audits: HashMap::new(),
            unreadable: Default::default(),
            units: Mutex::default(),
            elsewhere: Default::default(),
        };
        Self { shared, source, files, errors, warnings: Vec::new() }
    }

    fn read_all(&mut self) -> Vec<Loaded> {
        self.read_macros();
        self.read_library();
        let mut loaded = self.read_audits();
        let external =
            self.read(|content| content == Content::ExternalModels, |_, file, scope| external::read(file, scope));
        loaded.extend(external::for_gateway(external));
        loaded.extend(self.read(|content| content == Content::SqlModel, |_, file, scope| sql_model::read(file, scope)));
        loaded.extend(self.read_python_models());
        loaded
    }

    fn read<T: Send>(
        &mut self,
        is_wanted: impl Fn(Content) -> bool + Sync,
        read: impl Fn(Content, &Fragment, &ReadContext<'_>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let shared = &self.shared;
        let read_file = |file: &File| {
            let problems = Problems::default();
            let scope = ReadContext::new(shared, &problems);
            let text = scope.check(text::read_from(self.source, &shared.config.root, &file.path));
            let items = text.as_ref().map(|text| read(file.content, text, &scope)).unwrap_or_default();
            let defines_names = matches!(file.content, Content::Audits | Content::JinjaMacros);
            let broken = text.filter(|_| defines_names && scope.faults() > 0);
            (items, problems, broken)
        };
        let files: Vec<_> = self.files.iter().filter(|file| is_wanted(file.content)).collect();
        let results: Vec<_> = files.into_par_iter().map(read_file).collect();
        let mut all = Vec::new();
        for (items, problems, broken) in results {
            all.extend(items);
            self.errors.extend(problems.errors.into_inner());
            self.warnings.extend(problems.warnings.into_inner());
            self.shared.unreadable.extend(broken.iter().flat_map(|file| defined_names(&file.text)));
        }
        all
    }

    /// Reads Jinja macros, and reports the files that cannot be used.
    fn read_macros(&mut self) {
        let is_wanted = |content| matches!(content, Content::JinjaMacros | Content::Metrics);
        let found = self.read(is_wanted, |content, file, scope| {
            let macros = match content {
                Content::Metrics => {
                    let warning = Error::unsupported("metrics are not supported, so this file is ignored");
                    let hint = "write each metric as a model, or list the file in `ignore_patterns`";
                    scope.warn(warning.with_hint(hint).at(file.location(0..0)));
                    Ok(Vec::new())
                }
                _ => {
                    macros::jinja::unread_variables(file).into_iter().for_each(|warning| scope.warn(warning));
                    macros::jinja_macros(file)
                }
            };
            scope.check(macros).unwrap_or_default()
        });
        for (name, block) in found {
            let earlier = self.shared.macros.jinja.get(&name);
            if let Some(earlier) = earlier.filter(|earlier| !macros::jinja::are_same_import(earlier, &block)) {
                let error = Error::project(format!("the macro `{name}` is already defined at {}", earlier.start()));
                self.errors.push(error.with_hint("rename or remove one of them").at(block.start()));
            } else {
                self.shared.macros.jinja.insert(name, block);
            }
        }
    }

    fn texts(&mut self, wanted: Content) -> Vec<Fragment> {
        self.read(|content| content == wanted, |_, file, _| vec![file.clone()])
    }

    fn read_library(&mut self) {
        let files = self.texts(Content::PythonLibrary);
        let before = self.errors.len();
        match Library::read(&files, self.shared.language, &mut self.errors) {
            Ok(library) => self.shared.library = library,
            Err(error) => self.errors.push(error),
        }
        self.warnings.append(&mut self.shared.library.warnings);
        self.shared.macros.python = std::mem::take(&mut self.shared.library.macros);
        if self.errors.len() > before {
            let missing = files.iter().flat_map(|file| defined_names(&file.text));
            self.shared.unreadable.extend(missing.filter(|name| !self.shared.macros.python.contains_key(name)));
        }
    }

    fn read_python_models(&mut self) -> Vec<Loaded> {
        let files = self.texts(Content::PythonModels);
        let language = Language { names: self.shared.macros.names(self.shared.language.names), ..self.shared.language };
        let decorated = python::models(&files, language, &mut self.errors, &mut self.warnings);
        let problems = Problems::default();
        let scope = ReadContext::new(&self.shared, &problems);
        let loaded = scope.check(decorated).iter().flatten().flat_map(|one| python_model::read(one, &scope)).collect();
        self.errors.extend(problems.errors.into_inner());
        self.warnings.extend(problems.warnings.into_inner());
        loaded
    }

    /// Reads the `audits` folder, and gives the standalone audits.
    fn read_audits(&mut self) -> Vec<Loaded> {
        let found = self.read(
            |content| content == Content::Audits,
            |_, file, scope| {
                let macros = dialects::of_file(file, scope);
                let lexing = scope.with_any(macros.as_ref());
                let statements = scope.check(statements::split(file, lexing.dialect())).unwrap_or_default();
                audits::definitions(&statements, scope).into_iter().map(|audit| (audit.to_node(scope), audit)).collect()
            },
        );
        let mut standalone = Vec::new();
        for (node, audit) in found {
            if let Some(earlier) = self.shared.audits.get(&audit.name) {
                self.errors.push(audits::duplicate(earlier, &audit));
            } else {
                standalone.extend(node);
                self.shared.audits.insert(audit.name.clone(), audit);
            }
        }
        standalone
    }
}

/// The names that a broken file of macros or audits seems to define.
fn defined_names(text: &str) -> impl Iterator<Item = String> {
    static NAME: LazyLock<Option<regex::Regex>> =
        LazyLock::new(|| regex::Regex::new(r#"(?i-u)(?:\bdef|\bNAME\s*=|%-?\s*macro|[(,]\s*name)\s+["']?(\w+)"#).ok());
    NAME.iter().flat_map(move |pattern| pattern.captures_iter(text)).map(|found| found[1].to_lowercase())
}
