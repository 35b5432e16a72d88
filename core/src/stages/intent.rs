//! What a command has decided to do.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Limits;
use super::clear::Clears;
use super::migration::Permits;
use crate::adapter::Column;
use crate::base::digest::Digest;
use crate::snapshot::{self, Definitions, Environment, Layout};
use crate::state::{ChosenCategory, Header, State};
use crate::{ObjectName, RangeSet, Result, Timestamp};

/// Everything that a command has decided. The same intent gives less work once some of it has been done.
///
/// Saved plans hold it as JSON, so a field is never renamed or removed, and a new one has a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Intent {
    /// The environment as it is to be.
    pub(crate) environment: Environment,
    /// Present when `environment` is a new entry for the history.
    pub(crate) header: Option<Header>,
    /// Those of its snapshots, and those that they replace where comments have to be taken back.
    pub(crate) definitions: Definitions,
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) selection: Selection,
    /// What the warehouse said each changed model's query returns.
    pub(crate) columns: BTreeMap<ObjectName, Vec<Column>>,
    /// The models whose queries it accepted only as the translator prints them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) reprinted: BTreeSet<ObjectName>,
    pub(crate) clears: Clears,
    /// The clears that also apply to tables which neither the environment nor prod uses.
    #[serde(default)]
    pub(crate) clears_elsewhere: Clears,
    /// Models whose tables gain history before their first interval, which `clears` allows for.
    #[serde(default)]
    pub(crate) starts_earlier: BTreeSet<ObjectName>,
    pub(crate) effective_from: Option<Timestamp>,
    #[serde(rename = "judgements")]
    pub(crate) chosen_categories: BTreeMap<ObjectName, ChosenCategory>,
    /// Models that are new to the environment or differ in it, whose audits may not have seen their rows.
    pub(crate) changed: BTreeSet<ObjectName>,
    /// Models whose `auto_restatement_cron` has fired.
    pub(crate) auto_restated: BTreeSet<ObjectName>,
    pub(crate) permits: Permits,
    /// No table may be published that lacks intervals which the one it replaces has.
    pub(crate) no_gaps: bool,
    /// The name that each renamed model has in prod.
    #[serde(default)]
    pub(crate) renamed: BTreeMap<ObjectName, ObjectName>,
    /// The data hashes that models would have, where they are taken for others that were only spelt otherwise.
    #[serde(default)]
    pub(crate) spellings: BTreeMap<ObjectName, Digest>,
    /// Models that get another table than prod's, by a change that cannot alter which rows they have.
    #[serde(default)]
    pub(crate) same_rows: BTreeSet<ObjectName>,
    /// Models that get another table than prod's, whose readers are computed again where the two turn out to differ.
    #[serde(default)]
    pub(crate) followed: BTreeSet<ObjectName>,
    /// Changed models that are built first and compared with prod's, as their descendants can stay if they are equal.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) refactorings: BTreeSet<ObjectName>,
    /// The models that had been found equal when the plan was made.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) identical: BTreeSet<ObjectName>,
    /// Models that a change reaches, and that keep prod's table only because it was spared that change or its reverse before.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) once_spared: BTreeSet<ObjectName>,
    #[serde(default)]
    pub(crate) is_undo: bool,
    /// The descriptions that each model's columns take from above. Without them, those that are published stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) inherited: Option<BTreeMap<ObjectName, Vec<(String, String)>>>,
}

impl Intent {
    /// Brings an environment up to date without changing what it is.
    pub(crate) fn keeping(environment: Environment, definitions: Definitions, limits: Limits) -> Self {
        Self {
            environment,
            header: None,
            definitions,
            limits,
            selection: Selection::default(),
            columns: BTreeMap::new(),
            reprinted: BTreeSet::new(),
            clears: Clears::new(),
            clears_elsewhere: Clears::new(),
            starts_earlier: BTreeSet::new(),
            effective_from: None,
            chosen_categories: BTreeMap::new(),
            changed: BTreeSet::new(),
            auto_restated: BTreeSet::new(),
            permits: Permits::default(),
            no_gaps: false,
            renamed: BTreeMap::new(),
            spellings: BTreeMap::new(),
            same_rows: BTreeSet::new(),
            followed: BTreeSet::new(),
            refactorings: BTreeSet::new(),
            identical: BTreeSet::new(),
            once_spared: BTreeSet::new(),
            is_undo: false,
            inherited: None,
        }
    }

    pub(crate) fn layout(&self, state: &State) -> Result<Layout> {
        let mut layout = Layout::resolve(&self.environment, &self.definitions, state.prod(), &state.tables)?;
        if !self.renamed.is_empty() {
            // A renamed model that is also rebuilt shares neither its name nor its table with prod's.
            let prod = snapshot::by_name(state.prod());
            for node in layout.nodes.iter_mut().filter(|node| node.prod.is_none()) {
                node.prod = self.renamed.get(node.name()).and_then(|name| prod.get(name).copied()).cloned();
            }
        }
        Ok(layout)
    }
}

/// What a plan was asked to restate and compute. What that comes to depends on how far the tables reach, and so is
/// worked out again once the locks are held.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Selection {
    /// The models and outside tables that are restated by name.
    pub(crate) restated: BTreeMap<ObjectName, RangeSet>,
    /// Nothing is computed but what the restatement needs.
    pub(crate) only_restated: bool,
    /// Nothing is computed but these models and their ancestors, unless there are none.
    pub(crate) only_models: BTreeSet<ObjectName>,
}
