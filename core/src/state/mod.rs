//! What sqlweir remembers between commands, and the locks that guard it.

mod documents;
mod format;
mod lock;
mod ranges;
mod records;
mod reuse;
mod routed;
pub(crate) mod runs;
mod store;
pub(crate) mod transfer;

use std::collections::{BTreeMap, BTreeSet, HashSet};

pub(crate) use documents::{Collection, Document, Documents};
pub(crate) use format::Found;
pub(crate) use lock::{Claim, HEARTBEAT, Lease, Locks};
pub(crate) use records::{
    Announced, Audited, Built, ChosenCategory, ForwardOnly, Header, History, PendingSwitch, Preview, Publication,
    Status, Table, Tables, Unseen, Update, ViewRecord,
};
pub(crate) use reuse::{Mark, Reuse};
pub(crate) use routed::{Home, Routed};
pub(crate) use store::{Store, ensure, overtaken};

use crate::base::digest::Digest;
use crate::base::error::closest;
use crate::snapshot::{Environment, PROD, looks_like_prod};
use crate::{Error, Result};

/// The state as one query saw it.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    /// Whether the state's own tables exist.
    pub(crate) initialized: bool,
    /// Every environment that there has ever been.
    pub(crate) headers: BTreeMap<String, Header>,
    /// The current record of the environments that were asked for.
    pub(crate) environments: BTreeMap<String, Environment>,
    /// What each of those environments has published.
    pub(crate) publications: BTreeMap<String, Vec<Publication>>,
    pub(crate) audited: BTreeMap<String, Audited>,
    pub(crate) tables: Tables,
    pub(crate) pending: Vec<PendingSwitch>,
    /// The schemas that sqlweir created.
    pub(crate) schemas: BTreeSet<Home>,
}

impl State {
    pub(crate) fn prod(&self) -> Option<&Environment> {
        self.environments.get(PROD)
    }

    /// The tables that prod reads now.
    pub(crate) fn live_tables(&self) -> HashSet<Digest> {
        self.prod().iter().flat_map(|prod| &prod.snapshots).map(|snapshot| snapshot.version).collect()
    }

    /// How many entries an environment's history has.
    pub(crate) fn sequence(&self, environment: &str) -> u64 {
        self.headers.get(environment).map_or(0, |header| header.sequence)
    }

    pub(crate) fn published(&self, environment: &str) -> &[Publication] {
        self.publications.get(environment).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn existing(&self) -> impl Iterator<Item = &Header> {
        self.headers.values().filter(|header| !header.removed)
    }

    pub(crate) fn environment(&self, name: &str) -> Result<&Environment> {
        self.environments.get(name).ok_or_else(|| {
            let error = Error::usage(format!("there is no environment `{name}`"));
            match self.meant_by(name) {
                Some(meant) => error.with_hint(format!("did you mean `{meant}`?")),
                None => error.with_hint(format!("`sqlweir plan {name}` creates it")),
            }
        })
    }

    /// The environment that a name which none has is likely to be a slip for.
    pub(crate) fn meant_by(&self, name: &str) -> Option<&str> {
        let others = self.existing().map(|header| header.name.as_str()).filter(|other| *other != name);
        closest(name, others).or(looks_like_prod(name).then_some(PROD))
    }
}
