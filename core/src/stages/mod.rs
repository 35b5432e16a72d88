//! Turns what a command intends into the work that is left to do, given the state. It does no I/O.
//!
//! Work comes in three stages. *Before* the switch only tables that prod does not read are written. The *switch* is
//! the commit point. *After* it come the writes to tables that prod was already reading.

pub(crate) mod audits;
pub(crate) mod catalog;
pub(crate) mod clear;
pub(crate) mod dependents;
mod edit;
mod gaps;
mod intent;
pub(crate) mod late;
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

use catalog::Catalog;
pub(crate) use edit::Edit;
pub(crate) use intent::{Intent, Selection};
use migration::Migration;
pub use missing::Backfill;
pub(crate) use missing::{Calendar, Limits};
pub(crate) use task::{Phase, Task, When};

use crate::base::digest::{Digest, Hasher};
use crate::snapshot::{Layout, Node, Target};
use crate::sql::Names;
use crate::state::{Claim, Home, State, Table, Tables};
use crate::{Error, Result, render};

pub(crate) struct Stages {
    pub(crate) layout: Layout,
    /// Every table's record as it is once `registered` are stored.
    pub(crate) tables: Tables,
    /// Records that are stored before anything is created, so that the state knows of all that sqlweir makes.
    pub(crate) registered: BTreeSet<Digest>,
    /// Previews that start as a copy, each with its source.
    pub(crate) copies: BTreeMap<Digest, Digest>,
    pub(crate) schemas: Vec<Home>,
    /// The schemas that sqlweir has created or is about to. Who may use any other is for its owner to say.
    pub(crate) own_schemas: BTreeSet<Home>,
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
        let prepare::Prepared { tables, registered, copies, mut edits, warnings } = prepared;

        let future = edited(tables.clone(), &edits, intent);
        let outdated_views = outdated_views(&layout, &future);
        let mut scheduler = schedule::Scheduler::new(intent, state, &layout, future, &copies, target, calendar);
        let before = scheduler.before_switch()?;
        let after = scheduler.after_switch()?;
        edits.append(&mut scheduler.edits);
        let mut stages = Self {
            layout,
            tables,
            registered,
            copies,
            schemas: Vec::new(),
            own_schemas: state.schemas.clone(),
            before,
            edits,
            after,
            outdated_views,
            warnings,
        };
        if let Some(catalog) = catalog {
            stages.schemas = stages
                .homes()
                .into_iter()
                .filter(|home| !catalog.on(home.gateway.as_deref()).has_schema(&home.schema))
                .collect();
            stages.own_schemas.extend(stages.schemas.iter().cloned());
        }
        Ok(stages)
    }

    /// The work after a switch that makes these edits, given the records as the work before it has left them.
    pub(crate) fn after_edits(
        &self,
        intent: &Intent,
        state: &State,
        tables: Tables,
        edits: &[(Digest, Edit)],
        target: Target<'_>,
    ) -> Result<Phase> {
        let future = edited(tables, edits, intent);
        let calendar = Calendar::new(&intent.limits);
        schedule::Scheduler::new(intent, state, &self.layout, future, &self.copies, target, calendar).after_switch()
    }

    /// The schemas of the environment's tables and views.
    pub(crate) fn homes(&self) -> BTreeSet<Home> {
        let tables = self.layout.nodes.iter().filter_map(|node| self.table(node)).map(Table::home);
        let view = |node: &Node| Some(Home::new(self.layout.view_gateway(node), node.snapshot.view.as_ref()?.schema()));
        tables.chain(self.layout.nodes.iter().filter_map(view)).collect()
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

    /// Until the switch, prod's tables and views are as they were. Work that is done before it reads these in their place:
    /// a table as it will be once migrated, or with `None` a view's new query.
    pub(crate) fn stand_ins_before_switch(&self, names: Names<'_>) -> BTreeMap<usize, Option<String>> {
        let migrations = self.migrations();
        let stand_ins = self.layout.nodes.iter().enumerate().filter_map(|(index, node)| {
            let table = self.table(node)?;
            if self.outdated_views[index] {
                return Some((index, None));
            }
            let migration = migrations.get(&table.id).filter(|migration| !migration.changes.is_empty())?;
            Some((index, Some(migration.preview(&names.sql(&table.name), names.dialect))))
        });
        stand_ins.collect()
    }

    /// The tables of the models that have tasks, of those that their audits read, and of all their ancestors.
    pub(crate) fn tables_read(&self) -> BTreeSet<Digest> {
        let nodes = &self.layout.nodes;
        let busy = self.phases().into_iter().flat_map(|phase| phase.tasks.keys()).map(|&index| &nodes[index]);
        let with_audited =
            busy.flat_map(|node| node.model.audits.iter().flat_map(|audit| &audit.reads).chain([node.name()]));
        let named: BTreeSet<_> = with_audited.collect();
        let is_read = self.layout.with_ancestors(|node| named.contains(node.name()));
        nodes
            .iter()
            .zip(is_read)
            .filter(|(_, is_read)| *is_read)
            .filter_map(|(node, _)| node.placement.table())
            .collect()
    }

    /// What no other command may touch while these stages and their switch are carried out.
    pub(crate) fn claim(&self, switch: &switch::Switch) -> Claim {
        let mut claim = Claim::environment(&self.layout.environment);
        claim.read.extend(self.layout.nodes.iter().filter_map(|node| node.placement.table()));
        claim.written.extend(self.registered.iter().chain(self.copies.values()));
        claim.written.extend(self.phases().into_iter().flat_map(Phase::tables));
        claim.written.extend(switch.update.tables.iter().map(|table| table.id));
        // Two versions can want a pinned name, and only the first to be recorded may have it.
        let pinned =
            self.layout.nodes.iter().filter(|node| node.snapshot.pin.is_some()).filter_map(|node| self.table(node));
        let new_names = pinned.filter(|table| self.registered.contains(&table.id)).map(|table| table.name.to_string());
        claim.written.extend(new_names.map(|name| Hasher::new("name").text(&name).finish()));
        claim.extend(claim_for(&self.edits));
        claim.altered.extend(&switch.update.dropped_tables);
        claim
    }
}

/// What it takes to make the edits.
pub(crate) fn claim_for(edits: &[(Digest, Edit)]) -> Claim {
    let mut claim = Claim::default();
    for (id, edit) in edits {
        if edit.alters() {
            claim.altered.insert(*id)
        } else {
            claim.written.insert(*id)
        };
    }
    claim
}

fn edited(mut tables: Tables, edits: &[(Digest, Edit)], intent: &Intent) -> Tables {
    for (id, edit) in edits {
        tables.entry(*id).and_modify(|table| edit.apply(table, intent.limits.now));
    }
    tables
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
