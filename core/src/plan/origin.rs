//! What a saved plan was made for. Whatever comes from the configuration may hold a secret, so it is kept as a hash.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::adapter::Settings;
use crate::base::digest::{Digest, Hasher};
use crate::engine::Engine;
use crate::model::Macros;
use crate::project::config::{SuffixTarget, VirtualMode};
use crate::snapshot::PROD;
use crate::state::State;
use crate::{Error, ErrorKind, Result, macros};

/// The keys of a connection that say where it leads. Who logs in, and how, may differ between planning and applying.
const ADDRESS: [&str; 5] = ["account", "project", "host", "port", "database"];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    gateway: String,
    warehouse: Digest,
    /// Where the other gateways that are in use lead.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    other_gateways: BTreeMap<String, Digest>,
    naming: Digest,
    statements: Digest,
    /// The plan's environment and prod.
    environments: BTreeMap<String, Digest>,
}

impl Origin {
    pub(crate) fn new(engine: &Engine, state: &State, environment: &str) -> Self {
        Self {
            gateway: engine.config.gateway.clone(),
            warehouse: warehouse(engine),
            other_gateways: engine.in_use().iter().filter_map(|one| Some((one.gateway.clone()?, place(one)))).collect(),
            naming: naming(engine),
            statements: statements(engine),
            environments: [environment, PROD].map(|name| (name.to_owned(), position(state, name))).into(),
        }
    }

    /// It contacts no warehouse.
    pub(crate) fn check_configuration(&self, engine: &Engine) -> Result<()> {
        if self.gateway != engine.config.gateway {
            let then = &self.gateway;
            let now = &engine.config.gateway;
            return Err(Error::refused(format!("the plan was made for the gateway `{then}`, not for `{now}`"))
                .with_hint("choose that one with `--gateway`, or plan again"));
        }
        let is_unmoved =
            |(name, then): (&String, &Digest)| engine.through(Some(name)).is_ok_and(|now| place(&now) == *then);
        let checks = [
            (self.other_gateways.iter().all(is_unmoved), "a model's gateway has changed since the plan was made"),
            (self.warehouse == warehouse(engine), "the plan was made for another warehouse or another state"),
            (
                self.naming == naming(engine),
                "the settings that name tables and views have changed since the plan was made",
            ),
            (self.statements == statements(engine), "`before_all` or `after_all` has changed since the plan was made"),
        ];
        Error::check(checks.into_iter().filter(|(is_same, _)| !is_same).map(|(_, message)| {
            Error::refused(message).with_hint(
                "apply it with the configuration and the environment variables that it was made with, or plan again",
            )
        }))
    }

    pub(crate) fn check_state(&self, state: &State) -> Result<()> {
        let moved = self.environments.iter().find(|(name, then)| position(state, name) != **then);
        moved.map_or(Ok(()), |(name, _)| Err(outdated(name)))
    }
}

pub(crate) fn outdated(environment: &str) -> Error {
    Error::new(ErrorKind::Outdated, format!("`{environment}` has changed since this plan was made"))
        .with_hint(format!("nothing was applied; `sqlweir history {environment}` shows what happened. Plan again"))
}

fn address(hasher: Hasher, settings: &Settings) -> Hasher {
    let value = |key: &str| Some(format!("{key}={}", settings.get::<String>(key).ok()??));
    hasher.text(settings.kind()).texts("address", ADDRESS.into_iter().filter_map(value))
}

/// Where the connection of an engine's gateway leads.
pub(super) fn place(engine: &Engine) -> Digest {
    address(Hasher::new("place"), engine.settings()).texts("catalog", engine.adapter().default_catalog()).finish()
}

fn warehouse(engine: &Engine) -> Digest {
    let config = &engine.config;
    address(Hasher::new("warehouse"), &config.connection.settings)
        .texts("catalog", engine.names().default_catalog)
        .each("state", config.state_connection.iter().map(|state| &state.settings), address)
        .text(&config.state_schema)
        .finish()
}

fn naming(engine: &Engine) -> Digest {
    let config = &engine.config;
    let pair = |hasher: Hasher, (pattern, name): &(regex::Regex, String)| hasher.text(pattern.as_str()).text(name);
    Hasher::new("naming")
        .flag("table", config.suffix_target == SuffixTarget::Table)
        .flag("catalog", config.suffix_target == SuffixTarget::Catalog)
        .flag("dev_only", config.mode == VirtualMode::DevOnly)
        .each("catalogs", &config.environment_catalog_mapping, pair)
        .each("schemas", &config.physical_schema_mapping, pair)
        .finish()
}

fn statements(engine: &Engine) -> Digest {
    let mut configs: Vec<_> = engine.configs().collect();
    configs.sort_by_key(|config| &config.project);
    let hasher = configs.into_iter().fold(Hasher::new("statements"), |hasher, config| {
        let all = Macros { variables: config.variables.clone(), ..Macros::default() };
        let used = macros::used(config.before_all.iter().chain(&config.after_all), &all, engine.names().dialect);
        hasher
            .texts("before", config.before_all.iter().map(|statement| &statement.text))
            .texts("after", config.after_all.iter().map(|statement| &statement.text))
            .texts("variable", used.variables.iter().map(|(name, value)| format!("{name}={value}")))
    });
    hasher.finish()
}

/// Changes with every plan, and when the environment is invalidated or removed. A run leaves it as it is.
fn position(state: &State, name: &str) -> Digest {
    let header = state.headers.get(name);
    let record = state.environments.get(name);
    let times = [header.and_then(|header| header.expires_at), record.map(|record| record.applied_at)];
    Hasher::new("position")
        .number(state.sequence(name))
        .texts("time", times.into_iter().flatten().map(|time| time.micros().to_string()))
        .each("snapshot", record.iter().flat_map(|record| &record.snapshots), |hasher, snapshot| {
            hasher.digest(snapshot.id).digest(snapshot.version).digest(snapshot.revision)
        })
        .finish()
}
