//! Several projects in one state: opening those that a command names, and taking the others from an environment.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::{Commands, Options};
use crate::base::digest::{Digest, Hasher};
use crate::base::wording::first_of;
use crate::engine::Engine;
use crate::model::{Kind, Model};
use crate::project::Project;
use crate::project::config::{Config, VirtualMode};
use crate::project::hooks::Hooks;
use crate::snapshot::fingerprint::{self, Fingerprint};
use crate::snapshot::{self, Definitions, Environment, PROD, ProjectRecord, Snapshot};
use crate::{Error, ObjectName, Result};

/// How many models a warning names.
const MOST_NAMED: usize = 5;

impl Options {
    /// The first project's configuration, and the others'. A folder that is named twice counts once.
    pub(super) fn load_configs(&self) -> Result<(Config, Vec<Config>)> {
        let is_alone = self.other_roots.is_empty();
        let first = self.load_config(self.gateway.as_deref());
        let mut first = first.map_err(|error| if is_alone { error } else { error.in_folder(&self.root) })?;
        let real = |root: &std::path::Path| root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let mut seen = BTreeSet::from([real(&self.root)]);
        let mut others: Vec<Config> = Vec::new();
        for root in self.other_roots.iter().filter(|root| seen.insert(real(root))) {
            let config = first.load_beside(root, self.dotenv.as_deref(), &self.variables, self.script());
            let config = config.map_err(|error| error.in_folder(root))?;
            [&first].into_iter().chain(&others).try_for_each(|earlier| check_pair(earlier, &config))?;
            first.physical_schema_mapping.extend(config.physical_schema_mapping.iter().cloned());
            others.push(config);
        }
        for config in [&mut first].into_iter().chain(&mut others).filter(|_| !is_alone) {
            config.warnings = config.warnings.drain(..).map(|warning| warning.in_folder(&config.root)).collect();
        }
        Ok((first, others))
    }
}

fn check_pair(earlier: &Config, later: &Config) -> Result<()> {
    let both = format!("{} and {}", earlier.root.display(), later.root.display());
    if let Some(name) = later.project.as_ref().filter(|_| earlier.project == later.project) {
        return Err(Error::project(format!("{both} both have the name `{name}`"))
            .with_hint("give each its own `project`, or a plan of one would remove the other's models"));
    }
    if earlier.mode != later.mode {
        return Err(Error::project(format!("{both} differ in `virtual_environment_mode`"))
            .with_hint("projects that share a state need the same mode"));
    }
    Ok(())
}

/// A dev environment's models, prod's snapshots, and the definitions of those.
type Compared<'a> = (&'a [(Arc<Model>, Fingerprint)], &'a [Snapshot], &'a Definitions);

/// The projects of an environment whose files the command does not have.
#[derive(Default)]
pub(super) struct Absent<'a> {
    models: BTreeMap<&'a ObjectName, (&'a Snapshot, &'a Arc<Model>)>,
    records: BTreeMap<Option<String>, ProjectRecord>,
    pub(super) warnings: Vec<Error>,
}

impl<'a> Absent<'a> {
    /// Each is taken from prod, unless it has changes of its own in the dev environment that the plan is based on.
    pub(super) fn find(
        engine: &Engine,
        files: &Project,
        [base, prod]: [Option<&'a Environment>; 2],
        definitions: &'a Definitions,
    ) -> Result<Self> {
        let dev = base.filter(|base| !base.is_prod());
        let ahead = dev.iter().flat_map(|dev| &dev.projects).filter(|project| project.is_ahead);
        let ahead: BTreeSet<_> = ahead.map(|project| &project.name).collect();
        let has_name = engine.configs().any(|config| config.project.is_some());
        let mut absent = Self::default();
        for environment in dev.into_iter().chain(prod).filter(|found| has_name || !found.projects.is_empty()) {
            // Where no configuration has a name, a model's own `project` is only a label.
            let is_known = |name: &Option<String>| has_name || environment.projects.iter().any(|one| one.name == *name);
            let is_taken = |name: &Option<String>| {
                !engine.has_project(name.as_ref()) && is_known(name) && ahead.contains(name) != environment.is_prod()
            };
            let records = environment.projects.iter().filter(|project| is_taken(&project.name));
            absent.records.extend(records.map(|project| (project.name.clone(), project.clone())));
            for snapshot in &environment.snapshots {
                let model = snapshot::definition(definitions, snapshot)?;
                if is_taken(&model.about.project) {
                    absent.models.entry(&snapshot.name).or_insert((snapshot, model));
                }
            }
        }
        let had_models = absent.projects_with_models();
        absent.give_way(engine, files);
        // A project whose last model has moved, as when it is renamed, leaves nothing behind.
        let emptied = &had_models - &absent.projects_with_models();
        absent.records.retain(|name, record| record.is_ahead || !emptied.contains(name));
        let is_dev_only = engine.config.mode == VirtualMode::DevOnly;
        if !absent.models.is_empty() && prod.is_some_and(|prod| prod.dev_only != is_dev_only) {
            return Err(Error::refused(
                "prod has another `virtual_environment_mode`, and the models of other projects",
            )
            .with_hint("set the mode that they have, or change it in all of them and name each with `-p`"));
        }
        Ok(absent)
    }

    fn projects_with_models(&self) -> BTreeSet<&'a Option<String>> {
        self.models.values().map(|(_, model)| &model.about.project).collect()
    }

    /// A model that the files have moves into their project. To declare a table as external does not take it over.
    fn give_way(&mut self, engine: &Engine, files: &Project) {
        let mut moved: BTreeMap<&Option<String>, Vec<&ObjectName>> = BTreeMap::new();
        for own in &files.models {
            let Some(&(snapshot, stored)) = self.models.get(&own.name) else { continue };
            let adds_nothing = || {
                let has_checks = !own.audits.is_empty() || own.about.freshness.is_some();
                !has_checks && fingerprint::of(own, engine.names().dialect).data == snapshot.data
            };
            if own.kind == Kind::External && (stored.kind != Kind::External || adds_nothing()) {
                continue;
            }
            self.models.remove(&own.name);
            if own.about.project != stored.about.project && own.kind != Kind::External {
                moved.entry(&stored.about.project).or_default().push(&stored.name);
            }
        }
        for (project, names) in moved {
            let unnamed = self.models.values().filter(|(_, model)| model.about.project.is_none());
            let left: Vec<_> = unnamed.map(|(_, model)| &model.name).collect();
            self.warnings.extend(match project {
                Some(name) => Some(
                    Error::project(format!(
                        "this plan takes {} over from the project `{name}`",
                        first_of(&names, MOST_NAMED)
                    ))
                    .with_hint("a model belongs to the project that planned it last; keep its file in only one"),
                ),
                None => (!left.is_empty()).then(|| {
                    Error::project(format!(
                        "this plan keeps {}, of a project without a name",
                        first_of(&left, MOST_NAMED)
                    ))
                    .with_hint("to remove a model of this project, plan once more without `project`")
                }),
            });
        }
    }

    /// The files' models with these, unless there are none.
    pub(super) fn join(&self, engine: &Engine, files: &Project) -> Result<Option<Project>> {
        let stored: Vec<_> = self.models.values().map(|(_, model)| Arc::clone(model)).collect();
        (!stored.is_empty()).then(|| files.with_stored(&stored, engine.language())).transpose()
    }

    pub(super) fn fingerprint(&self, model: &ObjectName) -> Option<Fingerprint> {
        self.models.get(model).map(|(snapshot, _)| Fingerprint { data: snapshot.data, definition: snapshot.definition })
    }

    /// What the environment is to record of its projects. A dev environment's models are compared with prod's.
    pub(super) fn records(&self, engine: &Engine, dev: Option<Compared<'_>>) -> Result<Vec<ProjectRecord>> {
        let mut records = self.records.clone();
        let with_models = self.projects_with_models();
        records.retain(|name, record| with_models.contains(name) || record.is_ahead || record.hooks.is_some());
        for name in with_models {
            records.entry(name.clone()).or_insert_with(|| ProjectRecord { name: name.clone(), ..Default::default() });
        }
        for (config, language) in engine.projects() {
            let name = config.project.clone();
            let hooks = if name.is_some() { Hooks::read(config, language) } else { Ok(None) };
            let hooks = hooks.map_err(|error| engine.in_project(config, error))?;
            let hooks = hooks.map(|hooks| hooks.for_state(config, language));
            let hooks = hooks.map(|hooks| (digest(config, &hooks, engine), hooks));
            records.insert(name.clone(), ProjectRecord { name, is_ahead: true, hooks });
        }
        if records.keys().all(Option::is_none) {
            return Ok(Vec::new());
        }
        let differing = dev.map(differing_projects).unwrap_or_default();
        records.values_mut().for_each(|record| record.is_ahead &= differing.contains(&record.name));
        Ok(records.into_values().collect())
    }
}

/// The projects that have a definition which prod lacks, or lack one that it has.
fn differing_projects((models, prod, definitions): Compared<'_>) -> BTreeSet<Option<String>> {
    let mut only_here: HashMap<_, _> = models.iter().map(|(model, hashes)| (hashes.definition, model)).collect();
    let only_there = prod.iter().filter(|snapshot| only_here.remove(&snapshot.definition).is_none());
    let only_there: Vec<_> = only_there.filter_map(|snapshot| definitions.get(&snapshot.definition)).collect();
    only_there.into_iter().chain(only_here.into_values()).map(|model| model.about.project.clone()).collect()
}

fn digest(config: &Config, hooks: &Hooks, engine: &Engine) -> Digest {
    Hasher::new("hooks")
        .texts("project", &config.project)
        .texts("before", hooks.before_all.iter().map(|statement| &statement.text))
        .texts("after", hooks.after_all.iter().map(|statement| &statement.text))
        .texts("python", hooks.macros.python.values().map(|code| &code.digest))
        .digest(fingerprint::of_macros(&hooks.macros, engine.names().dialect))
        .finish()
}

impl Commands {
    /// The models of the files and, for a project that has a name, those that other projects have in prod.
    pub(super) fn project(&self) -> Result<&Project> {
        let files = self.files()?;
        let joined = self.joined.get_or_init(|| self.joined_with_prod(files)).as_ref().map_err(Error::clone)?;
        Ok(joined.as_ref().unwrap_or(files))
    }

    /// The commands that only look at the files also work where the state cannot be reached.
    fn joined_with_prod(&self, files: &Project) -> Result<Option<Project>> {
        let engine = &self.engine;
        if engine.configs().all(|config| config.project.is_none()) {
            return Ok(None);
        }
        let state = engine.store.load(&[PROD]).unwrap_or_else(|error| {
            self.unjoined.get_or_init(|| {
                Error::state(format!("the models of other projects are left out: {}", error.message()))
                    .with_hint("they count as plain tables until the state can be read, or `-p` names their projects")
            });
            Default::default()
        });
        let has_others = |prod: &&Environment| prod.projects.iter().any(|one| !engine.has_project(one.name.as_ref()));
        let Some(prod) = state.prod().filter(has_others) else { return Ok(None) };
        Absent::find(engine, files, [None, Some(prod)], &self.definitions(prod)?)?.join(engine, files)
    }

    /// Checks the chosen models, or else all, each by the rules of its own project.
    pub(super) fn lint_projects(&self, only: Option<&BTreeSet<ObjectName>>) -> Result<Vec<Error>> {
        let project = self.project()?;
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let projects = self.engine.projects().into_iter().enumerate();
        for (position, (config, language)) in projects.filter(|(_, (config, _))| config.linter.enabled) {
            let names = project.models.iter().map(|model| &model.name);
            let own = names.filter(|name| project.origins.project(name) == Some(position));
            let own = own.filter(|name| only.is_none_or(|only| only.contains(name))).cloned().collect();
            let placed = |error| self.engine.in_project(config, error);
            match crate::project::lint::lint(project, config, language, Some(&own)) {
                Ok(found) => warnings.extend(found.into_iter().map(placed)),
                Err(error) => errors.push(placed(error)),
            }
        }
        Error::check(errors).map(|()| warnings)
    }
}
