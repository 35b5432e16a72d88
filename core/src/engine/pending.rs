//! What is left to do for an intent, given the state and what the warehouse holds.

use std::collections::BTreeSet;

use super::{Engine, misplaced, signals};
use crate::stages::catalog::Catalog;
use crate::stages::switch::{Switch, SwitchInputs};
use crate::stages::{Intent, Stages};
use crate::state::{Claim, Header, Home, Publication, State, Table};
use crate::{Result, Wait};

/// The work for an intent, as far as it can be known beforehand.
pub(crate) struct PendingWork {
    pub(crate) stages: Stages,
    pub(crate) switch: Switch,
    pub(crate) catalog: Option<Catalog>,
    /// For an undo, what is stored once all else is done, to say that it has run to its end.
    pub(crate) closing: Option<Header>,
}

impl PendingWork {
    /// Trusts the state, and asks the warehouse nothing.
    pub(crate) fn from_state(engine: &Engine, intent: &Intent, state: &State) -> Result<Self> {
        Self::new(engine, intent, state, None)
    }

    /// Also looks at what the warehouse holds.
    pub(crate) fn from_warehouse(engine: &Engine, intent: &Intent, state: &State) -> Result<Self> {
        Self::new(engine, intent, state, Some(catalog_for(engine, intent, state)?))
    }

    pub(crate) fn new(engine: &Engine, intent: &Intent, state: &State, catalog: Option<Catalog>) -> Result<Self> {
        let target = engine.target();
        let build = |state: &State| Stages::build(intent, state, catalog.as_ref(), target);
        let mut stages = match build(state) {
            // A table that seems to be a stranger's may have been made by another command since the state was read.
            Err(error) if error.kind() == crate::ErrorKind::Refused && catalog.is_some() => {
                let mut tables = engine.store.load(&[])?.tables;
                tables.extend(state.tables.clone());
                build(&State { tables, ..state.clone() })?
            }
            outcome => outcome?,
        };
        stages.warnings.extend(misplaced::warnings(engine, &stages));
        let layout = &stages.layout;
        let tables = &stages.tables;
        let publications = &state.publications;
        let switch = SwitchInputs {
            intent,
            layout,
            tables,
            publications,
            catalog: catalog.as_ref(),
            own_schemas: &stages.own_schemas,
            target,
            link: None,
        }
        .predict(&stages)?;
        let header = intent.header.as_ref().or(state.headers.get(&intent.environment.name));
        let header = header.filter(|header| intent.is_undo && header.unfinished_undo);
        let closing = header.map(|header| Header { unfinished_undo: false, ..header.clone() });
        Ok(Self { stages, switch, catalog, closing })
    }

    /// The same work, less what its models' signals hold back.
    pub(crate) fn signalled(self, engine: &Engine, intent: &mut Intent, state: &State) -> Result<Self> {
        match signals::ask(engine, intent, &self.stages, state)? {
            true => Self::new(engine, intent, state, self.catalog),
            false => Ok(self),
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        !self.stages.has_work() && self.switch.is_empty() && self.closing.is_none()
    }

    /// What it takes to do the work beside other runs in the environment, which only routine batches and audits can.
    pub(crate) fn claim_beside_others(&self) -> Claim {
        let Self { stages, switch, closing, .. } = self;
        let mut claim = stages.claim(switch);
        if switch.is_empty() && stages.edits.is_empty() && stages.registered.is_empty() && closing.is_none() {
            claim.shared = std::mem::take(&mut claim.environments);
            claim.steady = stages.tables_read();
        }
        claim
    }

    pub(crate) fn waits(&self) -> Vec<Wait> {
        self.stages.phases().iter().flat_map(|phase| phase.waits.clone()).collect()
    }
}

/// Lists every schema in which the intent has or will have something.
fn catalog_for(engine: &Engine, intent: &Intent, state: &State) -> Result<Catalog> {
    let layout = intent.layout(state)?;
    let mut homes = BTreeSet::new();
    for node in layout.nodes.iter().filter(|node| node.model.kind.is_stored()) {
        let known = [node.placement.table(), Some(node.snapshot.version)].map(|id| state.tables.get(&id?));
        homes.extend(known.into_iter().flatten().map(Table::home));
        homes.extend(node.snapshot.view.iter().map(|view| Home::new(layout.view_gateway(node), view.schema())));
        if known[0].is_none() {
            let gateway = node.model.gateway();
            let naming = engine.target().on(gateway).naming.of(&node.model);
            homes.insert(Home::new(gateway, &naming.physical_schema(node.name().schema())));
        }
    }
    homes.extend(state.published(&intent.environment.name).iter().map(Publication::home));
    engine.catalog(homes)
}
