//! The commands. Each file here gathers what a command needs and hands it to the layers below.

pub(crate) mod adopt;
mod apply;
mod audit;
pub(crate) mod catalogue;
mod clean;
mod deployed;
pub mod editor;
pub(crate) mod export;
mod external;
pub(crate) mod format;
mod history;
mod inspect;
pub(crate) mod inventory;
pub(crate) mod lineage;
mod list;
mod plan;
mod projects;
mod run;
mod runs;
mod saved;
pub(crate) mod state;
pub(crate) mod status;
pub(crate) mod table_diff;
mod undo;
pub(crate) mod unit_test;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

pub use audit::{AuditOptions, AuditResult};
pub use clean::JanitorOptions;
pub use external::{ExternalOptions, ExternalReport};
pub use history::{EnvironmentHistory, HistoryEntry};
pub use inspect::{EnvironmentSummary, Info, RenderOptions};
pub use list::{ListOptions, ListedAudit, ListedModel};
pub use run::{Due, Missing, RunOptions};
pub use undo::UndoOptions;
pub use unit_test::command::{CreateTestOptions, CreatedTest, TestOptions, TestReport};

use crate::adapter::sessions::Interrupt;
use crate::engine::{Engine, OpenAdapter, OpenGateway, Openers};
use crate::execute::Recorder;
use crate::execute::janitor::Janitor;
use crate::model::{Kind, Model};
use crate::project::config::listeners::Listeners;
use crate::project::config::{Config, Script};
use crate::project::seed::CachedSeeds;
use crate::project::{Project, select};
use crate::python::host::{OpenPython, OpenTranslator};
use crate::snapshot::{self, Definitions, Environment};
use crate::state::State;
use crate::{Error, Event, ObjectName, Observer, Result, Secrets, Timestamp};

/// Where a project is, and the world that it is opened in.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The project's folder.
    pub root: PathBuf,
    /// The folders of further projects, which use the first one's gateway.
    pub other_roots: Vec<PathBuf>,
    /// The execution time: the only clock that schedules and TTLs read.
    pub now: Timestamp,
    /// The gateway to use, or else the configuration's default.
    pub gateway: Option<String>,
    /// A file to read in place of `.env`.
    pub dotenv: Option<PathBuf>,
    /// The environment variables.
    pub variables: BTreeMap<String, String>,
    /// The object of `config.py` to use, or else `config`.
    pub config: Option<String>,
    /// Without it, a model that has another gateway than the selected one is refused.
    pub open_gateway: Option<OpenGateway>,
    /// Without it, a project that has Python is refused.
    #[doc(hidden)]
    pub open_python: Option<OpenPython>,
    /// Without it, SQL in another dialect than the warehouse's is refused.
    #[doc(hidden)]
    pub open_translator: Option<OpenTranslator>,
}

impl Options {
    /// A project with no environment variables.
    pub fn new(root: impl Into<PathBuf>, now: Timestamp) -> Self {
        Self {
            root: root.into(),
            other_roots: Vec::new(),
            now,
            gateway: None,
            dotenv: None,
            variables: BTreeMap::new(),
            config: None,
            open_gateway: None,
            open_python: None,
            open_translator: None,
        }
    }

    fn script(&self) -> Script<'_> {
        Script { name: self.config.as_deref(), open_python: self.open_python.as_ref(), now: self.now }
    }

    fn load_config(&self, gateway: Option<&str>) -> Result<Config> {
        Config::load(&self.root, gateway, self.dotenv.as_deref(), &self.variables, self.script())
    }
}

/// A project and the warehouse of one of its gateways. Files are read and connections made when they are first needed.
pub(crate) struct Commands {
    engine: Engine,
    options: Options,
    project: OnceLock<Result<Project>>,
    /// The same with the models of other projects, if the state has any.
    joined: OnceLock<Result<Option<Project>>>,
    /// The warning that the state could not be read for those.
    unjoined: OnceLock<Error>,
    /// This command has removed the note of what prod has.
    owes_note: AtomicBool,
}

impl Commands {
    pub(crate) fn open(options: &Options, open_adapter: OpenAdapter<'_>) -> Result<Self> {
        let (config, other_configs) = options.load_configs()?;
        let user = ["SQLWEIR_USER", "USER", "USERNAME", "LOGNAME"].iter().find_map(|name| options.variables.get(*name));
        let user = user.map_or("an unknown user", String::as_str).to_owned();
        let openers = Openers {
            adapter: open_adapter,
            gateway: options.open_gateway.clone(),
            python: options.open_python.as_ref(),
            translator: options.open_translator.as_ref(),
        };
        let engine = Engine::open(config, other_configs, options.now, user, openers)?;
        Ok(Self {
            engine,
            options: options.clone(),
            project: OnceLock::new(),
            joined: OnceLock::new(),
            unjoined: OnceLock::new(),
            owes_note: false.into(),
        })
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Error> {
        let project = self.project.get().and_then(|project| project.as_ref().ok());
        self.engine
            .configs()
            .flat_map(|config| &config.warnings)
            .chain(project.into_iter().flat_map(|project| &project.warnings))
            .chain(self.unjoined.get())
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let project = self.project.get().and_then(|project| project.as_ref().ok());
        let is_public = |value: &str| {
            let value = value.to_lowercase();
            let mut models = project.iter().flat_map(|project| &project.models);
            models.any(|model| model.name.to_string().to_lowercase().contains(&value))
        };
        let each = self.engine.configs().map(|config| Secrets::new(&config.expanded, &config.variables, is_public));
        each.chain(self.engine.gateways.secrets(is_public))
            .fold(Secrets::default(), |all, own| all.and(&own))
            .learning_with(&self.engine.python.secrets)
    }

    pub(crate) fn listeners(&self) -> Listeners {
        let listeners = &self.engine.config.listeners;
        Listeners { secrets: self.secrets().and(&listeners.secrets), ..listeners.clone() }
    }

    pub(crate) fn connection(&self) -> &crate::adapter::Settings {
        &self.engine.config.connection.settings
    }

    pub(crate) fn interrupt(&self) -> Interrupt {
        self.engine.warehouse.interrupt.clone()
    }

    pub(crate) fn expect_writes(&self, observer: &dyn Observer) -> Result<()> {
        self.engine.allow_writes();
        if self.may_need_recovery()? { self.recover(observer) } else { Ok(()) }
    }

    pub(crate) fn expect_plan(&self, observer: &dyn Observer) -> Result<()> {
        self.engine.allow_writes();
        // The plan reports what is wrong with the files.
        let (_, is_needed) = side_by_side(|| self.files(), || self.may_need_recovery());
        if is_needed? { self.recover(observer) } else { Ok(()) }
    }

    fn may_need_recovery(&self) -> Result<bool> {
        Ok(!self.engine.capabilities.transactional_ddl || self.engine.store.has_pending()?)
    }

    fn recover(&self, observer: &dyn Observer) -> Result<()> {
        let failures = Janitor::new(&self.engine, observer, false).recover()?;
        failures.into_iter().for_each(|failure| observer.notify(&Event::Warning(failure)));
        Ok(())
    }

    pub(crate) fn suspend(&self) -> Result<()> {
        self.engine.suspend()
    }

    pub(crate) fn applies_automatically(&self) -> bool {
        self.engine.config.plan.auto_apply
    }

    pub(crate) fn clear_cache(&self) -> Result<()> {
        let cleared = self.engine.python.clear_cache().and_then(|()| self.engine.translation.clear_cache());
        let cleared =
            cleared.and_then(|()| self.engine.configs().try_for_each(|config| CachedSeeds::new(config).clear()));
        cleared.map_err(|error| Error::new(crate::ErrorKind::Other, format!("cannot remove the cache: {error}")))
    }

    pub(crate) fn log_limit(&self) -> Option<usize> {
        self.engine.config.log_limit
    }

    pub(crate) fn hides_diffs(&self) -> bool {
        self.engine.config.plan.no_diff
    }

    fn recorder<'a>(&'a self, observer: &'a dyn Observer, command: &str, environment: Option<&str>) -> Recorder<'a> {
        Recorder::new(&self.engine, observer, self.secrets(), command, environment)
    }

    /// The models that the files have.
    fn files(&self) -> Result<&Project> {
        self.project.get_or_init(|| Project::load_all(&self.engine.projects())).as_ref().map_err(Error::clone)
    }

    /// Reads the project's files while the state is being fetched. Broken files are the more useful thing to report.
    fn project_and_state(&self, environments: &[&str]) -> Result<(&Project, State)> {
        let (project, state) = side_by_side(|| self.files(), || self.engine.store.load(environments));
        Ok((project?, state?))
    }

    pub(crate) fn environment_name(&self, given: Option<&str>) -> Result<String> {
        snapshot::environment_name(given.unwrap_or(&self.engine.config.default_target_environment))
    }

    /// Advice for someone who has named a model where a command takes an environment.
    fn model_for_environment(&self, given: Option<&str>, state: &State) -> Option<String> {
        let given = given.filter(|given| given.contains('.'))?;
        let is_new = !state.environments.contains_key(&self.environment_name(Some(given)).ok()?);
        let model = self.find(given, &self.files().ok().filter(|_| is_new)?.models).ok()?;
        Some(format!("to choose the model, write `--select-model {}`", model.name))
    }

    fn select(&self, expressions: &[String], models: &[Arc<Model>]) -> Result<BTreeSet<ObjectName>> {
        if expressions.is_empty() {
            return Ok(BTreeSet::new());
        }
        select::select(expressions, models, self.engine.names(), &|branch| {
            let each = self.engine.configs().map(|config| select::git_changes(&config.root, branch));
            Ok(each.collect::<Result<Vec<_>>>()?.concat())
        })
    }

    /// The one model that a name on the command line means.
    fn find<'m>(&self, name: &str, models: &'m [Arc<Model>]) -> Result<&'m Arc<Model>> {
        let names = self.engine.names();
        let parsed = names.parse_among(name, |_| true);
        let is_meant = |model: &&Arc<Model>| {
            ((model.macros.dialect.is_some() || model.gateway().is_some())
                && model.names(names).parse(name).as_ref() == Some(&model.name))
                || (model.kind == Kind::Audit && model.name.name().eq_ignore_ascii_case(name))
        };
        let exact = models.iter().find(|model| Some(&model.name) == parsed.as_ref());
        exact.or_else(|| models.iter().find(is_meant)).ok_or_else(|| {
            let error = Error::usage(format!("there is no model `{name}`"))
                .suggest(name, models.iter().map(|model| model.name.to_string()));
            let is_its_file = |model: &Model| *model.header.path == *name.trim_start_matches("./");
            match models.iter().find(|model| model.name.name().eq_ignore_ascii_case(name) || is_its_file(model)) {
                Some(model) => error.with_hint(format!("did you mean `{}`?", model.name)),
                None => error,
            }
        })
    }

    /// The definitions of an environment's snapshots, from the state.
    fn definitions(&self, environment: &Environment) -> Result<Definitions> {
        let mut definitions = Definitions::new();
        self.engine.store.load_definitions([environment], &mut definitions)?;
        Ok(definitions)
    }

    /// Reads `--start` and `--end`. The end that it gives is exclusive.
    fn window(&self, start: Option<&str>, end: Option<&str>) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
        let now = self.engine.now;
        let first =
            start.map(|text| Timestamp::parse(text, now).map_err(|error| error.context("--start"))).transpose()?;
        let until =
            end.map(|text| Timestamp::parse_end(text, now).map_err(|error| error.context("--end"))).transpose()?;
        if first.zip(until).is_some_and(|(first, until)| first >= until) {
            return Err(Error::usage("--start is not before --end"));
        }
        Ok((first, until))
    }
}

/// Does the second on a thread of its own, since it mostly waits for the warehouse.
fn side_by_side<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn models_of(environment: &Environment, definitions: &Definitions) -> Result<Vec<Arc<Model>>> {
    environment.snapshots.iter().map(|snapshot| snapshot::definition(definitions, snapshot).cloned()).collect()
}
