//! Turns what a command intends into the work that is left to do, given the state. It does no I/O.
//!
//! Work comes in three stages. *Before* the switch only tables that prod does not read are written. The *switch* is
//! the commit point. *After* it come the writes to tables that prod was already reading.

mod audits;
pub(crate) mod catalog;
pub(crate) mod clear;
pub(crate) mod dependents;
mod gaps;
pub(crate) mod migration;
mod missing;
mod prepare;
mod preview;
mod schedule;
pub(crate) mod switch;
mod task;
#[cfg(test)]
mod tests;
pub(crate) mod view_strategy;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use catalog::Catalog;
use clear::Clears;
use migration::{Migration, Permits};
pub(crate) use missing::{Calendar, Limits};
pub(crate) use task::{Phase, Task};

use crate::adapter::{Capabilities, Column};
use crate::digest::Digest;
use crate::render;
use crate::snapshot::{Definitions, Environment, Layout, Naming, Node};
use crate::state::{Claim, Header, Judgement, State, Table, Tables};
use crate::{Error, ObjectName, RangeSet, Result, SchemaName, Timestamp};

/// The warehouse that work is being arranged for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) naming: Naming<'a>,
    /// With the connection's overrides applied.
    pub(crate) capabilities: &'a Capabilities,
}

/// Everything that a command has decided. The same intent gives less work once some of it has been done.
///
/// Saved plans hold it as JSON, so a field is never renamed or removed, and a new one has a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Intent {
    /// The environment as it is to be.
    pub(crate) environment: Environment,
    /// Present when `environment` is a new entry for the history.
    pub(crate) header: Option<Header>,
    pub(crate) definitions: Definitions,
    pub(crate) limits: Limits,
    /// What the warehouse said each changed model's query returns.
    pub(crate) columns: BTreeMap<ObjectName, Vec<Column>>,
    pub(crate) clears: Clears,
    /// The clears that also apply to tables which neither the environment nor prod uses.
    #[serde(default)]
    pub(crate) clears_elsewhere: Clears,
    /// Models whose tables gain history before their first interval, which `clears` allows for.
    #[serde(default)]
    pub(crate) starts_earlier: BTreeSet<ObjectName>,
    pub(crate) effective_from: Option<Timestamp>,
    pub(crate) judgements: BTreeMap<ObjectName, Judgement>,
    /// Models that are new to the environment or differ in it, whose audits may not have seen their rows.
    pub(crate) changed: BTreeSet<ObjectName>,
    /// Models whose `auto_restatement_cron` has fired.
    pub(crate) auto_restated: BTreeSet<ObjectName>,
    pub(crate) permits: Permits,
    /// No table may be published that lacks intervals which the one it replaces has.
    pub(crate) no_gaps: bool,
    /// Present in a plan that was read from a file.
    #[serde(skip)]
    pub(crate) saved: Option<std::sync::Arc<crate::plan::saved::Saved>>,
}

impl Intent {
    /// Brings an environment up to date without changing what it is.
    pub(crate) fn keeping(environment: Environment, definitions: Definitions, limits: Limits) -> Self {
        Self {
            environment,
            header: None,
            definitions,
            limits,
            columns: BTreeMap::new(),
            clears: Clears::new(),
            clears_elsewhere: Clears::new(),
            starts_earlier: BTreeSet::new(),
            effective_from: None,
            judgements: BTreeMap::new(),
            changed: BTreeSet::new(),
            auto_restated: BTreeSet::new(),
            permits: Permits::default(),
            no_gaps: false,
            saved: None,
        }
    }

    pub(crate) fn layout(&self, state: &State) -> Result<Layout> {
        Layout::resolve(&self.environment, &self.definitions, state.prod(), &state.tables)
    }
}

/// A change to a table's record that commits with the switch.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Forget {
        ranges: RangeSet,
        start_over: bool,
    },
    Migrate {
        revision: Digest,
        migration: Migration,
    },
    /// The environment takes it up, with this basis.
    Adopt {
        basis: Digest,
        protected: bool,
        fed_by: BTreeSet<Digest>,
    },
    StartEarlier(Timestamp),
    /// The environment stops using it, which starts its TTL.
    Release,
    AutoRestated,
}

impl Edit {
    pub(crate) fn apply(&self, table: &mut Table, now: Timestamp) {
        match self {
            Self::Forget { ranges, start_over } => {
                table.forget(ranges);
                table.built.start_over |= start_over;
            }
            Self::Migrate { revision, migration } => {
                table.revise(*revision);
                table.built.columns.clone_from(&migration.columns);
                table.built.unfilled.clone_from(&migration.unfilled);
            }
            Self::Adopt { basis, protected, fed_by } => {
                table.add_basis(*basis);
                table.fed_by.clone_from(fed_by);
                (table.protected, table.used_at) = (*protected, now);
            }
            Self::StartEarlier(start) => table.start = Some(*start),
            Self::Release => table.used_at = now,
            Self::AutoRestated => table.restated_at = now,
        }
    }
}

pub(crate) struct Stages {
    pub(crate) layout: Layout,
    /// Every table's record as it is once `registered` are stored.
    pub(crate) tables: Tables,
    /// Records that are stored before anything is created, so that the state knows of all that sqlweir makes.
    pub(crate) registered: BTreeSet<Digest>,
    /// Previews that start as a copy, each with its source.
    pub(crate) copies: BTreeMap<Digest, Digest>,
    pub(crate) schemas: Vec<SchemaName>,
    pub(crate) before: Phase,
    pub(crate) edits: Vec<(Digest, Edit)>,
    pub(crate) after: Phase,
    /// Views that, until the switch, show something other than what the plan means by them.
    pub(crate) outdated_views: Vec<bool>,
    pub(crate) warnings: Vec<Error>,
}

impl Stages {
    /// Without a catalog, the warehouse is taken to hold what the state says.
    pub(crate) fn build(intent: &Intent, state: &State, catalog: Option<&Catalog>, target: Target<'_>) -> Result<Self> {
        let layout = intent.layout(state)?;
        let mut calendar = Calendar::new(&intent.limits);
        let prepared = prepare::prepare(intent, state, &layout, catalog, target, &mut calendar)?;
        let prepare::Prepared { tables, registered, copies, edits, warnings } = prepared;

        let mut future = tables.clone();
        for (id, edit) in &edits {
            future.entry(*id).and_modify(|table| edit.apply(table, intent.limits.now));
        }
        let outdated_views = outdated_views(&layout, &future);
        let mut scheduler = schedule::Scheduler::new(intent, state, &layout, future, &copies, target, calendar);
        let (before, after) = (scheduler.before_switch()?, scheduler.after_switch()?);
        let mut stages = Self {
            layout,
            tables,
            registered,
            copies,
            schemas: Vec::new(),
            before,
            edits,
            after,
            outdated_views,
            warnings,
        };
        if let Some(catalog) = catalog {
            stages.schemas = stages.homes().into_iter().filter(|schema| !catalog.has_schema(schema)).collect();
        }
        Ok(stages)
    }

    /// The schemas of the environment's tables and views.
    pub(crate) fn homes(&self) -> BTreeSet<SchemaName> {
        let tables = self.layout.nodes.iter().filter_map(|node| self.table(node)).map(|table| &table.name);
        let views = self.layout.nodes.iter().filter_map(|node| node.snapshot.view.as_ref());
        tables.chain(views).map(|name| name.schema().clone()).collect()
    }

    pub(crate) fn table(&self, node: &Node) -> Option<&Table> {
        self.tables.get(&node.placement.table()?)
    }

    pub(crate) fn phases(&self) -> [&Phase; 2] {
        [&self.before, &self.after]
    }

    pub(crate) fn has_work(&self) -> bool {
        !(self.registered.is_empty() && self.edits.is_empty() && self.before.is_empty() && self.after.is_empty())
    }

    /// The migration that the switch gives each table.
    pub(crate) fn migrations(&self) -> BTreeMap<Digest, &Migration> {
        let migrations = self.edits.iter().filter_map(|(id, edit)| match edit {
            Edit::Migrate { migration, .. } => Some((*id, migration)),
            _ => None,
        });
        migrations.collect()
    }

    /// What no other command may touch while these stages and their switch are carried out.
    pub(crate) fn claim(&self, switch: &switch::Switch) -> Claim {
        let mut claim = Claim::environment(&self.layout.environment);
        claim.read.extend(self.layout.nodes.iter().filter_map(|node| node.placement.table()));
        claim.written.extend(self.registered.iter().chain(self.copies.values()));
        claim.written.extend(self.phases().into_iter().flat_map(Phase::tables));
        claim.written.extend(switch.update.tables.iter().map(|table| table.id));
        let alters = |edit: &Edit| matches!(edit, Edit::Forget { .. } | Edit::Migrate { .. });
        claim.altered.extend(self.edits.iter().filter(|(_, edit)| alters(edit)).map(|(id, _)| id));
        claim.altered.extend(&switch.update.dropped_tables);
        claim
    }
}

fn outdated_views(layout: &Layout, future: &Tables) -> Vec<bool> {
    let mut outdated: Vec<bool> = Vec::with_capacity(layout.nodes.len());
    for node in &layout.nodes {
        let table = node.placement.table().and_then(|id| future.get(&id));
        let is_repointed = layout.is_prod() && node.is_live() && render::is_stale_view(layout, node, future);
        let over_outdated = node.is_transparent() && node.parents.iter().any(|&parent| outdated[parent]);
        outdated.push(is_repointed || (over_outdated && table.is_none_or(Table::exists)));
    }
    outdated
}
