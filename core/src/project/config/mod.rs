//! A project's configuration: its file, the user's file and the environment, merged for one gateway.

mod connection;
mod dotenv;
mod gateway;
pub mod keys;
mod layers;
pub mod listeners;
mod options;
mod root;
mod script;
mod style;
mod template;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use globset::GlobSet;
use regex::Regex;

pub(crate) use connection::ConnectionConfig;
pub use root::enclosing_project;
pub(crate) use root::files;
pub(crate) use script::Script;
pub(crate) use style::Style;

use super::yaml::Node;
use crate::base::secrets::Expanded;
use crate::base::source::Fragment;
use crate::model::{Model, Savings};
use crate::{Error, Result};
use gateway::Gateway;
use layers::Layers;
use listeners::Listeners;

type Environment = BTreeMap<String, String>;
type Variables = BTreeMap<String, serde_json::Value>;

#[derive(Clone)]
pub(crate) struct Config {
    pub(crate) root: PathBuf,
    /// In lower case. It is empty where the project names no gateway.
    pub(crate) gateway: String,
    pub(crate) connection: ConnectionConfig,
    pub(crate) state_connection: Option<ConnectionConfig>,
    pub(crate) test_connection: Option<ConnectionConfig>,
    pub(crate) state_schema: String,
    /// In lower case, with any settings after commas.
    pub(crate) dialect: Option<String>,
    /// The gateway's over the project's, less `dialect` and those that are null.
    pub(crate) model_defaults: Vec<(String, Node)>,
    /// The project's, then the gateway's, then `gateway` itself, by lower-case name.
    pub(crate) variables: Variables,
    pub(crate) before_all: Vec<Fragment>,
    pub(crate) after_all: Vec<Fragment>,
    /// Matches the paths of files, relative to the root.
    pub(crate) ignore_patterns: GlobSet,
    /// sqlweir's own folder in `cache_dir`.
    pub(crate) cache_folder: PathBuf,
    pub(crate) infer_names: bool,
    pub(crate) time_column_format: String,
    pub(crate) project: Option<String>,
    pub(crate) default_target_environment: String,
    pub(crate) environment_ttl: String,
    pub(crate) snapshot_ttl: String,
    pub(crate) history_ttl: String,
    /// How many of an audit's failing rows are kept in a table. With 0, none is shown either.
    pub(crate) keep_failing_rows: usize,
    pub(crate) pinned_environments: BTreeSet<String>,
    pub(crate) suffix_target: SuffixTarget,
    pub(crate) table_naming: TableNaming,
    pub(crate) mode: VirtualMode,
    /// A model's gateway also makes its views.
    pub(crate) gateway_managed: bool,
    /// Each pattern is anchored at the start. The names are as written, before the dialect's case rules.
    pub(crate) environment_catalog_mapping: Vec<(Regex, String)>,
    pub(crate) physical_schema_mapping: Vec<(Regex, String)>,
    pub(crate) plan: PlanDefaults,
    pub(crate) savings: Savings,
    pub(crate) lock_wait: Duration,
    /// How many log files are kept, if not all.
    pub(crate) log_limit: Option<usize>,
    pub(crate) warn_on_delete_failure: bool,
    pub(crate) linter: Linter,
    pub(crate) style: Result<Style>,
    pub(crate) listeners: Listeners,
    /// The process's variables, under those of `.env` and `env_vars`.
    pub(crate) environment: Environment,
    /// Those of them whose values stand in SQL.
    pub(crate) expanded: Vec<Expanded>,
    pub(crate) warnings: Vec<Error>,
    layers: Arc<Layers>,
}

/// The part of a view's name that carries a dev environment's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SuffixTarget {
    #[default]
    Schema,
    Table,
    Catalog,
}

/// What a new physical table's name has before its version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TableNaming {
    #[default]
    TableOnly,
    SchemaAndTable,
    /// Nothing: the name is a hash of the model's and the version.
    HashMd5,
}

/// Which environments are published as views.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum VirtualMode {
    #[default]
    Full,
    DevOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PlanDefaults {
    pub(crate) auto_apply: bool,
    pub(crate) include_unmodified: bool,
    pub(crate) forward_only: bool,
    pub(crate) rebuild_descendants: bool,
    pub(crate) no_diff: bool,
    pub(crate) no_prompts: bool,
    pub(crate) enable_preview: bool,
    pub(crate) auto_categorize: bool,
    pub(crate) always_recreate_environment: bool,
}

/// The names of rules are in lower case, and may be `all`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Linter {
    pub(crate) enabled: bool,
    pub(crate) rules: Vec<String>,
    pub(crate) warn_rules: Vec<String>,
    pub(crate) ignored_rules: Vec<String>,
    /// Where the first of those lists is.
    pub(crate) place: Option<crate::Location>,
}

impl Config {
    /// The project's dialect, unless it is the warehouse's own.
    pub(crate) fn chosen_dialect(&self, warehouse: &crate::adapter::Dialect) -> Result<Option<String>> {
        self.dialect.as_ref().map_or(Ok(None), |written| warehouse.choose(written))
    }

    pub(crate) fn load(
        root: &Path,
        gateway: Option<&str>,
        dotenv: Option<&Path>,
        environment: &Environment,
        script: Script<'_>,
    ) -> Result<Self> {
        let asked = gateway.or(environment.get("SQLMESH_GATEWAY").map(String::as_str)).filter(|name| !name.is_empty());
        Self::read(root, dotenv, environment, script, &|tree| Gateway::select(tree, asked))
    }

    /// That of a further project, for the first one's gateway. It need not have that gateway itself.
    pub(crate) fn load_beside(
        &self,
        root: &Path,
        dotenv: Option<&Path>,
        environment: &Environment,
        script: Script<'_>,
    ) -> Result<Self> {
        Self::read(root, dotenv, environment, script, &|tree| {
            let gateway = Gateway::select(tree, Some(&self.gateway)).or_else(|_| Gateway::select(tree, None))?;
            Ok(gateway.named(&self.gateway))
        })
    }

    fn read(
        root: &Path,
        dotenv: Option<&Path>,
        environment: &Environment,
        script: Script<'_>,
        select: &dyn Fn(&Node) -> Result<Gateway<'_>>,
    ) -> Result<Self> {
        let mut report = Report::default();
        let layers = Arc::new(Layers::read(root, dotenv, environment, script, &mut report)?);
        keys::check(&layers.tree, &mut report);
        match report.keep(select(&layers.tree)) {
            Some(gateway) => Self::of_gateway(root, &layers, gateway, report),
            None => Err(report.into_error()),
        }
    }

    fn of_gateway(root: &Path, layers: &Arc<Layers>, gateway: Gateway<'_>, mut report: Report) -> Result<Self> {
        let tree = &layers.tree;
        if let Some(scheduler) = gateway.scheduler() {
            keys::check_scheduler(scheduler, &mut report);
        }
        layers.warn_of_unset_variables(&gateway, &mut report);

        let (dialect, model_defaults) = gateway.model_defaults(&mut report);
        let connection = gateway.connection(root, dialect.as_deref(), &mut report);
        let with_variables = |connection: ConnectionConfig| ConnectionConfig {
            settings: connection.settings.with_variables(layers.environment.clone()),
            ..connection
        };
        let listeners =
            Listeners::read(tree, &layers.environment, &with_variables(connection.clone()).settings, &mut report);
        let mut read = options::Reader { tree, report: &mut report };
        let config = Self {
            root: root.to_owned(),
            connection: with_variables(connection),
            state_connection: gateway
                .state_connection()
                .map(|node| with_variables(ConnectionConfig::read(node, root, read.report))),
            test_connection: gateway
                .test_connection()
                .map(|node| with_variables(ConnectionConfig::read(node, root, read.report))),
            state_schema: gateway.state_schema(read.report),
            dialect,
            model_defaults,
            variables: gateway.variables(read.report),
            before_all: read.statements("before_all"),
            after_all: read.statements("after_all"),
            ignore_patterns: read.ignore_patterns(root),
            cache_folder: root.join(read.text("cache_dir").unwrap_or_else(|| ".cache".into())).join("sqlweir"),
            infer_names: read.flag("model_naming.infer_names").unwrap_or(false),
            time_column_format: read.text("time_column_format").unwrap_or_else(|| "%Y-%m-%d".into()),
            project: read.text("project").filter(|name| !name.is_empty()),
            default_target_environment: read.name("default_target_environment").unwrap_or("prod".into()).to_lowercase(),
            environment_ttl: read.lifetime("environment_ttl", "in 1 week"),
            snapshot_ttl: read.lifetime("snapshot_ttl", "in 1 week"),
            history_ttl: read.lifetime("history_ttl", "in 30 days"),
            keep_failing_rows: read.keep_failing_rows(),
            pinned_environments: read.names("pinned_environments").into_iter().collect(),
            suffix_target: read.suffix_target(),
            table_naming: read.table_naming(),
            mode: read.mode(),
            gateway_managed: read.flag("gateway_managed_virtual_layer").unwrap_or(false),
            environment_catalog_mapping: read.mapping("environment_catalog_mapping", ""),
            physical_schema_mapping: read.physical_schema_mapping(),
            plan: read.plan(),
            savings: Savings {
                skip_unchanged: read.flag("run.skip_unchanged"),
                follow_late_data: read.flag("run.follow_late_data"),
            },
            lock_wait: read.lock_wait(),
            log_limit: read.log_limit(),
            warn_on_delete_failure: read.flag("janitor.warn_on_delete_failure").unwrap_or(false),
            linter: read.linter(),
            style: Style::read(tree),
            listeners,
            expanded: layers.expanded(&gateway),
            gateway: gateway.name,
            environment: layers.environment.clone(),
            warnings: Vec::new(),
            layers: layers.clone(),
        };
        Error::check(report.errors)?;
        Ok(Self { warnings: report.warnings, ..config })
    }

    /// The names of all of its gateways, in lower case.
    pub(crate) fn gateways(&self) -> Vec<String> {
        gateway::all(&self.layers.tree).unwrap_or_default().into_iter().map(|(name, _)| name).collect()
    }

    /// The same project's configuration for another of its gateways.
    pub(crate) fn for_gateway(&self, name: &str) -> Result<Self> {
        let gateway = Gateway::select(&self.layers.tree, Some(name))?;
        Self::of_gateway(&self.root, &self.layers, gateway, Report::default())
    }

    pub(crate) fn skips_unchanged(&self, model: &Model) -> bool {
        model.savings.skip_unchanged.or(self.savings.skip_unchanged).unwrap_or(false)
    }

    pub(crate) fn follows_late_data(&self, model: &Model) -> bool {
        model.savings.follow_late_data.or(self.savings.follow_late_data).unwrap_or(false)
    }

    /// Parses another YAML file of the project, in which `env_var()`, `user()` and `var()` work.
    pub(crate) fn parse_yaml(&self, file: &Fragment) -> Result<Node> {
        template::render(file, &self.environment, &self.variables)?.parse()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("root", &self.root).field("gateway", &self.gateway).finish_non_exhaustive()
    }
}

/// What is wrong so far, so that one run reports all of it.
#[derive(Default)]
struct Report {
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

impl Report {
    fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.errors.push(error)).ok()
    }

    fn into_error(self) -> Error {
        Error::check(self.errors).err().unwrap_or_else(|| Error::project("the configuration is not valid"))
    }
}
