//! Makes one graph of several projects: those whose files a command has, and those that only the state has.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::config::Config;
use super::files::Disk;
use super::models::FolderLoader;
use super::{Loaded, LoadedFiles, Loader, Project, graph, inlining, tidy};
use crate::macros::Language;
use crate::model::{Kind, Macros, Model};
use crate::{Error, ObjectName, Result};

/// Where the models of a [`Project`] come from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origins {
    /// The position of a model's project among the command's, or `None` if it is from the state. Those of the first
    /// project may be left out.
    projects: HashMap<ObjectName, Option<usize>>,
    /// The tables that only a model's statements name. Whether they count as read depends on the other models.
    statement_reads: HashMap<ObjectName, BTreeSet<ObjectName>>,
}

impl Origins {
    pub(super) fn of(loaded: &[Loaded]) -> Self {
        let reading = loaded.iter().filter(|one| !one.statement_reads.is_empty());
        let statement_reads = reading.map(|one| (one.model.name.clone(), one.statement_reads.clone())).collect();
        Self { projects: HashMap::new(), statement_reads }
    }

    /// The position of the project whose files have the model, if any has.
    pub(crate) fn project(&self, model: &ObjectName) -> Option<usize> {
        self.projects.get(model).copied().unwrap_or(Some(0))
    }
}

impl Project {
    /// Reads each project with its own configuration. The error holds every problem of every file.
    pub(crate) fn load_all(projects: &[(&Config, Language<'_>)]) -> Result<Self> {
        if let [(config, language)] = projects {
            return Self::load(config, *language);
        }
        let read: Vec<LoadedFiles> =
            projects.par_iter().map(|(config, language)| FolderLoader.load(config, &Disk, *language)).collect();
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let mut macros = Macros::default();
        let mut all = Vec::new();
        for (position, (files, (config, _))) in read.into_iter().zip(projects).enumerate() {
            errors.extend(files.errors.into_iter().map(|error| error.in_folder(&config.root)));
            warnings.extend(files.warnings.into_iter().map(|warning| warning.in_folder(&config.root)));
            macros.jinja.extend(files.macros.jinja);
            macros.python.extend(files.macros.python);
            all.extend(files.models.into_iter().map(|loaded| (position, loaded)));
        }
        let roots: Vec<_> = projects.iter().map(|(config, _)| config.root.as_path()).collect();
        let (positions, loaded) = one_of_each(all, &roots, &mut errors);
        let origins = Origins { projects: positions, ..Origins::of(&loaded) };
        let models = graph::order(loaded, &mut errors);
        errors.extend(projects.first().and_then(|(_, language)| inlining::check(&models, *language).err()));
        Error::check(tidy(errors)).map(|()| Self { models, macros, warnings: tidy(warnings), origins })
    }

    /// The same with models from the state, which take the place of any that have their names.
    pub(crate) fn with_stored(&self, stored: &[Arc<Model>], language: Language<'_>) -> Result<Self> {
        let mut origins = self.origins.clone();
        origins.projects.extend(stored.iter().map(|model| (model.name.clone(), None)));
        let own = self.models.iter().filter(|model| origins.project(&model.name).is_some()).map(|model| {
            let statement_reads = origins.statement_reads.get(&model.name).cloned().unwrap_or_default();
            Loaded { model: Model { reads: &model.reads - &statement_reads, ..Model::clone(model) }, statement_reads }
        });
        let others = stored.iter().map(|model| Loaded { model: Model::clone(model), statement_reads: BTreeSet::new() });
        let mut errors = Vec::new();
        let models = graph::order(own.chain(others).collect(), &mut errors);
        errors.extend(inlining::check(&models, language).err());
        Error::check(errors).map(|()| Self { models, macros: self.macros.clone(), warnings: Vec::new(), origins })
    }
}

/// Any project may declare a table as external: the model that makes it counts, or else the first declaration.
fn one_of_each(
    mut all: Vec<(usize, Loaded)>,
    roots: &[&std::path::Path],
    errors: &mut Vec<Error>,
) -> (HashMap<ObjectName, Option<usize>>, Vec<Loaded>) {
    let is_external = |loaded: &Loaded| loaded.model.kind == Kind::External;
    all.sort_by_cached_key(|(position, loaded)| (loaded.model.name.clone(), is_external(loaded), *position));
    all.dedup_by(|(position, second), (earlier, first)| {
        let is_duplicate = second.model.name == first.model.name;
        if is_duplicate && (position == earlier || !is_external(second)) {
            let places = [(&*first, *earlier), (&*second, *position)].map(|(loaded, position)| {
                let mut place = loaded.model.header.start();
                place.move_into(roots[position]);
                place
            });
            errors.push(graph::duplicate(&first.model, places));
        }
        is_duplicate
    });
    all.into_iter().map(|(position, loaded)| ((loaded.model.name.clone(), Some(position)), loaded)).unzip()
}
