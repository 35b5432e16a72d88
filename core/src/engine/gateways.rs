//! The warehouses that a command can work through: the selected gateway's, and the others once a model names them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::{Engine, read_catalog};
use crate::adapter::sessions::{Interrupt, Sessions};
use crate::adapter::{Adapter, Capabilities, Settings};
use crate::base::secrets::Expanded;
use crate::model::Model;
use crate::project::config::{Config, ConnectionConfig};
use crate::snapshot::{Layout, Targets};
use crate::sql::{GatewayNames, Names};
use crate::stages::catalog::Catalog;
use crate::state::{Collection, Home, Table};
use crate::translation::Sources;
use crate::{Error, Result, Secrets};

/// Makes the adapter of a connection that turns out to be needed only after the workspace has been opened.
pub type OpenGateway = Arc<dyn Fn(&Settings) -> Result<Arc<dyn Adapter>> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Warehouse {
    pub(super) sessions: Arc<Sessions>,
    pub(super) sources: Arc<Sources>,
    /// The adapter's, with the connection's overrides.
    pub(super) capabilities: Capabilities,
    pub(super) workers: usize,
    settings: Settings,
    /// What the environment has put into the gateway's own variables.
    secrets: (Vec<Expanded>, BTreeMap<String, serde_json::Value>),
}

impl Warehouse {
    pub(super) fn new(config: &Config, sessions: Arc<Sessions>) -> Self {
        let ConnectionConfig { settings, concurrent_tasks, register_comments, .. } = &config.connection;
        let mut capabilities = sessions.adapter().capabilities().clone();
        capabilities.supports_comments &= register_comments;
        if let Some(recreate) = config.connection.recreate_view_on_evaluation {
            capabilities.recreate_view_on_evaluation = recreate;
        }
        if let Some(recreate) = config.connection.recreate_materialized_view_on_evaluation {
            capabilities.recreate_materialized_view_on_evaluation = recreate;
        }
        Self {
            sources: Arc::new(Sources::new(sessions.clone())),
            workers: concurrent_tasks.unwrap_or(capabilities.default_concurrency).max(1),
            settings: settings.clone(),
            secrets: (config.expanded.clone(), config.variables.clone()),
            sessions,
            capabilities,
        }
    }
}

pub(crate) struct Gateways {
    selected: (String, Warehouse),
    /// Each with the first configuration that has it.
    others: BTreeMap<String, (Config, OnceLock<Result<Warehouse>>)>,
    open: Option<OpenGateway>,
    is_writing: AtomicBool,
}

impl Gateways {
    pub(super) fn new(first: &Config, rest: &[Config], selected: Warehouse, open: Option<OpenGateway>) -> Self {
        let mut others = BTreeMap::new();
        for config in [first].into_iter().chain(rest) {
            for name in config.gateways().into_iter().filter(|name| *name != first.gateway) {
                others.entry(name).or_insert_with(|| (config.clone(), OnceLock::new()));
            }
        }
        Self { selected: (first.gateway.clone(), selected), others, open, is_writing: AtomicBool::new(false) }
    }

    fn get(&self, gateway: Option<&str>) -> Result<&Warehouse> {
        let Some(name) = gateway.filter(|name| *name != self.selected.0) else { return Ok(&self.selected.1) };
        let (config, warehouse) = self.others.get(name).ok_or_else(|| {
            Error::project(format!("there is no gateway `{name}`"))
                .with_hint("a model or a table in the state has it; add it under `gateways` in config.yaml")
        })?;
        let open = || self.open(config, name).map_err(|error| error.context(format!("the gateway `{name}`")));
        warehouse.get_or_init(open).as_ref().map_err(Error::clone)
    }

    fn open(&self, config: &Config, name: &str) -> Result<Warehouse> {
        let config = config.for_gateway(name)?;
        let selected = &self.selected.1;
        let mut sessions = self.connect(&config.connection.settings, selected.sessions.interrupt.clone())?;
        let catalog = |adapter: &dyn Adapter| Some(adapter.dialect().fold_quoted(adapter.default_catalog()?));
        let own = catalog(sessions.adapter());
        sessions.local_catalog = own.clone().filter(|_| own != catalog(selected.sessions.adapter()));
        // Settings are equal whatever the order of their catalogs, and the first is the default.
        if config.connection.settings == selected.settings && sessions.local_catalog.is_none() {
            return Ok(Warehouse::new(&config, selected.sessions.clone()));
        }
        if self.is_writing.load(Ordering::SeqCst) {
            sessions.allow_writes();
        }
        Ok(Warehouse::new(&config, Arc::new(sessions)))
    }

    pub(crate) fn connect(&self, settings: &Settings, interrupt: Interrupt) -> Result<Sessions> {
        let open = self.open.as_ref().ok_or_else(|| Error::unsupported("this program opens only one gateway"))?;
        Ok(Sessions::new(open(settings)?, interrupt, Collection::is_named_in))
    }

    pub(super) fn names_of<'a>(&'a self, sessions: &'a Sessions) -> Names<'a> {
        Names {
            dialect: sessions.adapter().dialect(),
            default_catalog: self.selected.1.sessions.adapter().default_catalog(),
            local_catalog: sessions.local_catalog.as_deref(),
            gateways: Some(self),
        }
    }

    /// The others that have been opened so far.
    fn opened(&self) -> impl Iterator<Item = (&str, &Warehouse)> {
        self.others.iter().filter_map(|(name, (_, opened))| Some((name.as_str(), opened.get()?.as_ref().ok()?)))
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = &Arc<Sessions>> {
        self.opened().map(|(_, warehouse)| warehouse).chain([&self.selected.1]).map(|warehouse| &warehouse.sessions)
    }

    pub(super) fn allow_writes(&self) {
        self.is_writing.store(true, Ordering::SeqCst);
        self.pools().for_each(|pool| pool.allow_writes());
    }

    /// Those of the other gateways that are in use.
    pub(crate) fn secrets(&self, is_public: impl Fn(&str) -> bool + Copy) -> impl Iterator<Item = Secrets> {
        self.opened().map(move |(_, Warehouse { secrets, .. })| Secrets::new(&secrets.0, &secrets.1, is_public))
    }
}

impl GatewayNames for Gateways {
    fn names(&self, gateway: Option<&str>) -> Result<Names<'_>> {
        Ok(self.names_of(&self.get(gateway)?.sessions))
    }
}

impl Targets for Gateways {
    fn facts(&self, gateway: Option<&str>) -> Option<(&Capabilities, &Sources)> {
        self.get(gateway).ok().map(|warehouse| (&warehouse.capabilities, &*warehouse.sources))
    }
}

/// An engine for each gateway that the models of a layout have.
pub(crate) struct Engines<'a> {
    selected: &'a Engine,
    others: BTreeMap<&'a str, Cow<'a, Engine>>,
}

impl Engines<'_> {
    pub(crate) fn of(&self, model: &Model) -> &Engine {
        model.gateway().and_then(|name| self.others.get(name)).map_or(self.selected, |engine| engine)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Engine> {
        self.others.values().map(|engine| &**engine).chain([self.selected])
    }
}

impl Engine {
    /// The same engine and state, with the warehouse of a gateway. `None` is the selected one.
    pub(crate) fn through(&self, gateway: Option<&str>) -> Result<Cow<'_, Self>> {
        if gateway == self.gateway.as_deref() {
            return Ok(Cow::Borrowed(self));
        }
        let Warehouse { sessions, sources, capabilities, workers, .. } = self.gateways.get(gateway)?;
        Ok(Cow::Owned(Self {
            gateway: gateway.map(str::to_owned),
            warehouse: sessions.clone(),
            sources: sources.clone(),
            capabilities: capabilities.clone(),
            workers: *workers,
            ..self.clone()
        }))
    }

    pub(crate) fn of(&self, model: &Model) -> Result<Cow<'_, Self>> {
        self.through(model.gateway()).map_err(|error| error.context(&model.name))
    }

    pub(crate) fn engines<'a>(&'a self, layout: &'a Layout) -> Result<Engines<'a>> {
        let mut others = BTreeMap::new();
        for node in &layout.nodes {
            if let Some(name) = node.model.gateway().filter(|name| !others.contains_key(name)) {
                others.insert(name, self.of(&node.model)?);
            }
        }
        Ok(Engines { selected: self, others })
    }

    /// The selected gateway, and the others that the command has used so far.
    pub(crate) fn in_use(&self) -> Vec<Cow<'_, Self>> {
        let names = [None].into_iter().chain(self.gateways.opened().map(|(name, _)| Some(name)));
        names.filter_map(|name| self.through(name).ok()).collect()
    }

    /// The keys of the warehouse's connection.
    pub(crate) fn settings(&self) -> &Settings {
        &self.gateways.get(self.gateway.as_deref()).unwrap_or(&self.gateways.selected.1).settings
    }

    /// Tables by their gateways. Those of a gateway that cannot be opened are left out: nothing can touch them.
    pub(crate) fn by_gateway<'t>(
        &self,
        tables: impl IntoIterator<Item = &'t Table>,
    ) -> Vec<(Cow<'_, Self>, Vec<&'t Table>)> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        tables.into_iter().for_each(|table| groups.entry(table.gateway()).or_default().push(table));
        groups.into_iter().filter_map(|(gateway, tables)| Some((self.through(gateway).ok()?, tables))).collect()
    }

    /// Asks each gateway what it holds in some schemas.
    pub(crate) fn catalog(&self, homes: impl IntoIterator<Item = Home>) -> Result<Catalog> {
        let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for home in homes {
            groups.entry(home.gateway).or_default().insert(home.schema);
        }
        let mut catalog = Catalog::default();
        for (gateway, schemas) in groups {
            let engine = self.through(gateway.as_deref())?;
            let found = engine.warehouse.with(|connection| read_catalog(connection, schemas));
            catalog.add_gateway(gateway.as_deref(), found.map_err(|error| engine.blame(error))?);
        }
        Ok(catalog)
    }

    /// Has an error name the gateway, unless it is the selected one.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.gateway.iter().fold(error, |error, name| error.context(format!("the gateway `{name}`")))
    }
}
