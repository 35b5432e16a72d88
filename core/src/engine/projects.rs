//! The projects whose files a command has. The first one's configuration opens the warehouse and the state.

use super::Engine;
use crate::adapter::sessions::Interrupt;
use crate::base::secrets::Expanded;
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::{Macros, Model, Seed};
use crate::project::config::Config;
use crate::project::hooks::Hooks;
use crate::project::seed;
use crate::python::host::OpenPython;
use crate::python::{Python, Site, UNNAMED};
use crate::snapshot::Layout;
use crate::{Error, Result, Secrets, Timestamp};

/// One project's `before_all` and `after_all`, ready to run.
pub(crate) struct ProjectHooks {
    pub(crate) project: Option<String>,
    pub(crate) hooks: Hooks,
    pub(crate) expanded: Vec<Expanded>,
}

pub(super) fn site(config: &Config, now: Timestamp) -> Site<'_> {
    Site {
        root: &config.root,
        cache_folder: &config.cache_folder,
        environment: &config.environment,
        secrets: Secrets::new(&config.expanded, &config.variables, |_| false),
        now,
    }
}

/// The first project's Python, which hands on the code of the others.
pub(super) fn python(
    first: &Config,
    others: &[Config],
    open: Option<&OpenPython>,
    now: Timestamp,
    interrupt: &Interrupt,
) -> Python {
    let mut python = Python::new(open, site(first, now), interrupt.clone());
    python.project.clone_from(&first.project);
    for config in others {
        let mut other = Python::new(open, site(config, now), interrupt.clone());
        other.secrets = other.secrets.learning_with(&python.secrets);
        other.project = Some(config.project.clone().unwrap_or_else(|| format!("{UNNAMED}{}", config.root.display())));
        python.others.push(other);
    }
    python
}

impl Engine {
    pub(crate) fn configs(&self) -> impl Iterator<Item = &Config> + Clone {
        std::iter::once(&*self.config).chain(self.other_configs.iter())
    }

    /// Each configuration, with what it takes to read that project's files.
    pub(crate) fn projects(&self) -> Vec<(&Config, Language<'_>)> {
        let pythons = std::iter::once(&*self.python).chain(&self.python.others);
        self.configs().zip(pythons).map(|(config, python)| (config, Language { python, ..self.language() })).collect()
    }

    pub(crate) fn has_project(&self, name: Option<&String>) -> bool {
        self.configs().any(|config| config.project.as_ref() == name)
    }

    /// Has the problems of one project's files name its folder, if there are others.
    pub(crate) fn in_project(&self, config: &Config, error: Error) -> Error {
        if self.other_configs.is_empty() { error } else { error.in_folder(&config.root) }
    }

    /// The statements of the projects at hand, and those that the environment keeps for the rest, by the projects' names.
    pub(crate) fn hooks(&self, layout: &Layout) -> Result<Vec<ProjectHooks>> {
        let mut all = Vec::new();
        for (config, language) in self.projects() {
            let hooks = Hooks::read(config, language).map_err(|error| self.in_project(config, error))?;
            all.extend(hooks.map(|hooks| ProjectHooks {
                project: config.project.clone(),
                hooks,
                expanded: config.expanded.clone(),
            }));
        }
        all.extend(self.stored_hooks(layout)?);
        all.sort_by(|left, right| left.project.cmp(&right.project));
        Ok(all)
    }

    pub(crate) fn stored_hooks(&self, layout: &Layout) -> Result<Vec<ProjectHooks>> {
        let restored = self.absent_hooks(layout).map(|(name, hooks)| {
            let restored = hooks.clone().restored(&self.config.environment);
            let (hooks, expanded) = restored.map_err(|error| error.context(format!("the project `{name}`")))?;
            Ok(ProjectHooks { project: Some(name.clone()), hooks, expanded })
        });
        restored.collect()
    }

    fn absent_hooks<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = (&'a String, &'a Hooks)> {
        let absent = layout.projects.iter().filter(|project| !self.has_project(project.name.as_ref()));
        absent.filter_map(|project| Some((project.name.as_ref()?, &project.hooks.as_ref()?.1)))
    }

    /// The `before_all` of each project that has one, with its variables. It is for reading, not for running.
    pub(crate) fn before_all<'a>(&'a self, layout: &'a Layout) -> Vec<(&'a [Fragment], Macros)> {
        let own = self.configs().map(|config| (config.before_all.as_slice(), &config.variables));
        let stored = self.absent_hooks(layout).map(|(_, hooks)| (hooks.before_all.as_slice(), &hooks.macros.variables));
        let all = own.chain(stored).filter(|(statements, _)| !statements.is_empty());
        all.map(|(statements, variables)| (statements, Macros { variables: variables.clone(), ..Macros::default() }))
            .collect()
    }

    /// The configuration of the project that has a seed's file. Where names do not settle that, the file's content does.
    pub(crate) fn seed_config(&self, model: &Model, file: &Seed) -> Result<&Config> {
        let named: Vec<_> = self.configs().filter(|config| config.project == model.about.project).collect();
        let has_file = |config: &&Config| {
            seed::read(&config.root, file, &model.columns, self.names().dialect, &mut |_| Ok(())).is_ok()
        };
        let found = match named.as_slice() {
            [only] => Some(*only),
            _ => self.configs().find(has_file).or(named.first().copied()),
        };
        found.ok_or_else(|| {
            let project = model.about.project.as_ref().map(|name| format!("the project `{name}`"));
            let project = project.unwrap_or_else(|| "a project without a name".into());
            Error::refused(format!("its rows have to be loaded from {}, which is in {project}", file.path))
                .with_hint("the state does not keep a seed's rows; add that project with `-p`")
        })
    }
}
