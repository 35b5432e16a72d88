//! Reads a project's files: its configuration, models, seeds and lint rules, and the selectors that choose among them.

pub(crate) mod config;
pub(crate) mod discovery;
pub(crate) mod excerpt;
pub(crate) mod facts;
mod files;
mod graph;
pub(crate) mod hooks;
pub(crate) mod inlining;
pub(crate) mod lint;
pub(crate) mod listing;
pub(crate) mod live;
pub(crate) mod models;
pub(crate) mod python;
pub(crate) mod seed;
pub(crate) mod select;
mod several;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod text;
pub(crate) mod yaml;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::macros::Language;
use crate::model::{Macros, Model};
use crate::{Error, ObjectName, Result};
use config::Config;
use files::{Disk, Files};

#[derive(Clone, Debug, Default)]
pub(crate) struct Project {
    /// Parents come before their children, in an order that depends only on names and references.
    pub(crate) models: Vec<Arc<Model>>,
    /// Every variable and macro, for SQL that belongs to no model.
    pub(crate) macros: Macros,
    pub(crate) warnings: Vec<Error>,
    pub(crate) origins: several::Origins,
}

/// Turns the files of one sort of project into definitions of models.
trait Loader {
    /// It goes on past whatever is broken.
    fn load(&self, config: &Config, files: &dyn Files, language: Language<'_>) -> LoadedFiles;
}

/// What a [`Loader`] has read, in no order.
struct LoadedFiles {
    models: Vec<Loaded>,
    macros: Macros,
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

impl Project {
    /// Reads a project from the disk. The error holds every problem of every file.
    pub(crate) fn load(config: &Config, language: Language<'_>) -> Result<Self> {
        let (project, errors) = Self::read(&models::FolderLoader, config, &Disk, language);
        Error::check(errors).map(|()| project)
    }

    /// The models that could be read, and what is wrong with the others, in the order of their files and lines.
    fn read(loader: &dyn Loader, config: &Config, files: &dyn Files, language: Language<'_>) -> (Self, Vec<Error>) {
        let LoadedFiles { models, macros, mut errors, warnings } = loader.load(config, files, language);
        let origins = several::Origins::of(&models);
        let models = graph::order(models, &mut errors);
        errors.extend(inlining::check(&models, language).err());
        (Self { models, macros, warnings: tidy(warnings), origins }, tidy(errors))
    }
}

/// Puts models that were not loaded together in order, parents first.
pub(crate) fn in_order(models: impl Iterator<Item = Model>) -> Result<Vec<Arc<Model>>> {
    let mut errors = Vec::new();
    let ordered =
        graph::order(models.map(|model| Loaded { model, statement_reads: BTreeSet::new() }).collect(), &mut errors);
    Error::check(errors).map(|()| ordered)
}

/// A model before the others are known.
struct Loaded {
    model: Model,
    /// Tables that only its statements name. Each joins `reads` unless it would close a cycle.
    statement_reads: BTreeSet<ObjectName>,
}

/// Puts problems in the order of their files and lines. One that many models share, by a default, is kept once.
fn tidy(problems: Vec<Error>) -> Vec<Error> {
    let place = |problem: &Error| problem.location().map(|place| (place.path.clone(), place.line, place.column));
    let mut seen = HashSet::new();
    let mut problems: Vec<_> = problems.into_iter().filter(|problem| seen.insert(problem.to_string())).collect();
    problems.sort_by_cached_key(place);
    problems
}
