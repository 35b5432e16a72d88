//! The selected gateway, opened: its configuration, its warehouse and its state, and the way to the other gateways.

mod describe;
mod estimate;
mod gateways;
mod misplaced;
mod pending;
mod projects;
pub(crate) mod signals;

use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) use describe::describe_model;
pub(crate) use estimate::{estimate, task_seconds};
pub(crate) use gateways::Engines;
pub use gateways::OpenGateway;
use gateways::{Gateways, Warehouse};
pub(crate) use pending::PendingWork;
pub(crate) use projects::ProjectHooks;

use crate::adapter::sessions::{Interrupt, Sessions};
use crate::adapter::{Adapter, Capabilities, Connection, Settings};
use crate::macros::Language;
use crate::project::config::Config;
use crate::python::Python;
use crate::python::host::{OpenPython, OpenTranslator};
use crate::python::warehouse::Link;
use crate::snapshot::{Naming, Target};
use crate::sql::Names;
use crate::stages::catalog::Catalog;
use crate::state::{Claim, Collection, Found, Locks, Store};
use crate::translation::{Sources, Translation};
use crate::{Error, ErrorKind, Event, Observer, Result, SchemaName, Timestamp};

/// Makes the adapter for a connection. The caller knows which adapters there are; core does not.
pub type OpenAdapter<'a> = &'a dyn Fn(&Settings) -> Result<Arc<dyn Adapter>>;

/// How the caller reaches what core does not link.
pub(crate) struct Openers<'a> {
    pub(crate) adapter: OpenAdapter<'a>,
    pub(crate) gateway: Option<OpenGateway>,
    pub(crate) python: Option<&'a OpenPython>,
    pub(crate) translator: Option<&'a OpenTranslator>,
}

#[derive(Clone)]
pub(crate) struct Engine {
    pub(crate) config: Arc<Config>,
    pub(crate) other_configs: Arc<[Config]>,
    pub(crate) gateways: Arc<Gateways>,
    /// The gateway that `warehouse`, `sources`, `capabilities` and `workers` belong to, unless it is the selected one.
    pub(crate) gateway: Option<String>,
    pub(crate) warehouse: Arc<Sessions>,
    pub(crate) store: Arc<Store>,
    pub(crate) python: Arc<Python>,
    pub(crate) translation: Arc<Translation>,
    pub(crate) sources: Arc<Sources>,
    /// The adapter's, with the connection's overrides.
    pub(crate) capabilities: Capabilities,
    pub(crate) workers: usize,
    pub(crate) now: Timestamp,
    /// Who is running the command, for locks and the history.
    pub(crate) user: String,
}

impl Engine {
    pub(crate) fn open(
        config: Config,
        other_configs: Vec<Config>,
        now: Timestamp,
        user: String,
        open: Openers<'_>,
    ) -> Result<Self> {
        let connection = &config.connection;
        let interrupt = Interrupt::default();
        let mut site = projects::site(&config, now);
        site.secrets =
            other_configs.iter().fold(site.secrets, |all, other| all.and(&projects::site(other, now).secrets));
        let translator = open.translator.map(|open| open(site.setting()));
        let translation =
            Arc::new(Translation::new(translator, site.cache_folder, site.secrets.clone(), interrupt.clone()));
        let python = Arc::new(projects::python(&config, &other_configs, open.python, now, &interrupt));
        let adapter = (open.adapter)(&connection.settings)?;
        let warehouse = Arc::new(Sessions::new(adapter, interrupt.clone(), Collection::is_named_in));
        let state = match config.state_connection.as_ref().filter(|state| state.settings != connection.settings) {
            Some(state) => {
                Arc::new(Sessions::new((open.adapter)(&state.settings)?, interrupt, Collection::is_named_in))
            }
            None => warehouse.clone(),
        };
        if state.adapter().capabilities().single_statement_commits {
            return Err(Error::project("the state cannot be kept in a warehouse that has no transactions")
                .with_hint("give the gateway a `state_connection` to a transactional database"));
        }
        let store = Arc::new(Store::new(state, &config.state_schema));
        let selected = Warehouse::new(&config, warehouse.clone());
        let Warehouse { sources, capabilities, workers, .. } = selected.clone();
        let gateways = Arc::new(Gateways::new(&config, &other_configs, selected, open.gateway));
        Ok(Self {
            config: Arc::new(config),
            other_configs: other_configs.into(),
            gateways,
            gateway: None,
            warehouse,
            store,
            python,
            translation,
            sources,
            capabilities,
            workers,
            now,
            user,
        })
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        self.warehouse.adapter()
    }

    pub(crate) fn names(&self) -> Names<'_> {
        self.gateways.names_of(&self.warehouse)
    }

    pub(crate) fn language(&self) -> Language<'_> {
        Language {
            names: self.names(),
            python: &self.python,
            translation: &self.translation,
            sources: Some(&self.sources),
        }
    }

    /// Lets Python use the warehouse outside any batch.
    pub(crate) fn link(&self) -> Option<Link<'_>> {
        Some(Link::pooled(&self.warehouse))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        let naming = Naming {
            config: &self.config,
            names: self.names(),
            max_length: self.capabilities.max_identifier_length,
            own_schema: None,
        };
        Target { naming, capabilities: &self.capabilities, language: self.language(), others: &*self.gateways }
    }

    pub(crate) fn state_is_apart(&self) -> bool {
        !Arc::ptr_eq(&self.warehouse, &self.store.sessions)
    }

    /// Creates the state, or brings it up to this release's format. It comes before any other write to it.
    pub(crate) fn prepare_state(&self, observer: &dyn Observer) -> Result<()> {
        self.allow_writes();
        let found = self.store.find()?;
        if found == Found::Current {
            return Ok(());
        }
        if found == Found::Older && self.locks("upgrade").busy()? != Claim::default() {
            return Err(Error::new(
                ErrorKind::Contention,
                "the state needs an upgrade, and an older sqlweir is using it",
            )
            .with_hint("try again when that command has ended"));
        }
        self.store.upgrade()?;
        if found == Found::Nothing && !self.capabilities.writes_quickly() && !self.state_is_apart() {
            let advice = Error::state("the state is kept in the warehouse, where small writes are slow and take turns")
                .with_hint("for production, give the gateway a `state_connection` to a transactional database");
            observer.notify(&Event::Warning(advice));
        }
        Ok(())
    }

    /// Closes every session, and lets go of any files. No session may be in use.
    pub(crate) fn suspend(&self) -> Result<()> {
        // Several may have sessions on one file.
        let pools: Vec<_> = self.gateways.pools().chain([&self.store.sessions]).collect();
        pools.iter().for_each(|pool| pool.close_idle());
        pools.iter().try_for_each(|pool| pool.adapter().suspend())
    }

    pub(crate) fn allow_writes(&self) {
        self.gateways.allow_writes();
        self.store.sessions.allow_writes();
    }

    /// `command` is what those who have to wait will be told is running.
    pub(crate) fn locks(&self, command: &str) -> Locks<'_> {
        let description = format!("`sqlweir {command}` by {} (process {})", self.user, std::process::id());
        Locks { store: &self.store, description, patience: self.config.lock_wait }
    }
}

/// Asks the warehouse what it holds in some schemas.
pub(crate) fn read_catalog(connection: &mut dyn Connection, schemas: BTreeSet<SchemaName>) -> Result<Catalog> {
    if schemas.is_empty() {
        return Ok(Catalog::default());
    }
    let found = connection.schemas(&Vec::from_iter(schemas))?;
    Ok(Catalog::new(found, connection.adapter().dialect()))
}
