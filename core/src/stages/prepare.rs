//! Gives every placement a table record, and works out how records change at the switch.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::catalog::Catalog;
use super::edit::Uptake;
use super::{Calendar, Edit, Intent, clear, late, migration, view_strategy};
use crate::adapter::ObjectKind;
use crate::base::digest::{Digest, Hasher};
use crate::model::Kind;
use crate::snapshot::{Layout, Node, Placement, Target};
use crate::state::{Built, History, State, Table, Tables};
use crate::{Error, ObjectName, RangeSet, Result, Timestamp};

pub(super) struct Prepared {
    pub(super) tables: Tables,
    pub(super) registered: BTreeSet<Digest>,
    pub(super) copies: BTreeMap<Digest, Digest>,
    pub(super) edits: Vec<(Digest, Edit)>,
    pub(super) warnings: Vec<Error>,
}

pub(super) struct Preparer<'a, 'c> {
    pub(super) intent: &'a Intent,
    pub(super) state: &'a State,
    pub(super) layout: &'a Layout,
    catalog: Option<&'a Catalog>,
    pub(super) target: Target<'a>,
    pub(super) calendar: &'a mut Calendar<'c>,
    pub(super) out: Prepared,
}

pub(super) fn prepare(
    intent: &Intent,
    state: &State,
    layout: &Layout,
    catalog: Option<&Catalog>,
    target: Target<'_>,
    calendar: &mut Calendar<'_>,
) -> Result<Prepared> {
    let out = Prepared {
        tables: state.tables.clone(),
        registered: BTreeSet::new(),
        copies: BTreeMap::new(),
        edits: Vec::new(),
        warnings: Vec::new(),
    };
    let mut preparer = Preparer { intent, state, layout, catalog, target, calendar, out };
    let mut window_starts: Vec<Option<Timestamp>> = Vec::new();
    let mut refusals = Vec::new();
    for node in &layout.nodes {
        let inherited = node.parents.iter().filter_map(|&parent| window_starts[parent]).max();
        refusals.extend(preparer.provide(node, inherited).and_then(|()| preparer.migrate(node)).err());
        let is_reprinted = intent.reprinted.contains(node.name());
        for id in node.placement.table().into_iter().filter(|_| is_reprinted) {
            preparer.out.tables.entry(id).and_modify(|table| table.built.reprinted = true);
        }
        let table = node.placement.table().and_then(|id| preparer.out.tables.get(&id));
        window_starts.push(table.map_or(inherited, Table::window_start));
    }
    Error::check(refusals)?;
    preparer.disown_rebuilt_inputs();
    preparer.clear();
    layout.nodes.iter().for_each(|node| preparer.adopt(node));
    preparer.release();
    Ok(preparer.out)
}

impl Preparer<'_, '_> {
    pub(super) fn is_there(&self, table: &Table) -> bool {
        table.exists() && self.catalog.is_none_or(|catalog| catalog.on(table.gateway()).kind(&table.name).is_some())
    }

    /// Makes sure that a placement which is written has a record that agrees with the warehouse.
    fn provide(&mut self, node: &Node, inherited_window: Option<Timestamp>) -> Result<()> {
        let Some(id) = node.placement.writable().map(|table| table.id()) else { return Ok(()) };
        self.check_gateway(node)?;
        let mut known = self.out.tables.get(&id).cloned();
        if let Some(mut table) = known.take_if(|table| self.is_there(table)) {
            if table.history == History::Accumulated && table.built.provisional {
                table.start_over();
                self.register(table.clone());
            }
            return self.widen_window(node, table);
        }
        let mut table = self.blank(node, id, known.as_ref());
        if known.is_none() {
            self.check_vacant(&table)?;
        } else if let Some(known) = known.as_ref().filter(|known| known.exists()) {
            self.check_selected_gateway(known)?;
            let message = format!("{} has gone from the warehouse, so {} is built again", table.name, node.name());
            let hint = match table.kind {
                ObjectKind::Table => format!(
                    "it gets what its sources hold now; `sqlweir plan --restate-model {}` takes that on to its readers",
                    node.name()
                ),
                _ => "nothing is lost with a view".to_owned(),
            };
            self.out.warnings.push(Error::state(message).with_hint(hint));
        }
        if let Some(known) = known.filter(|_| node.is_live()) {
            // It has to reach as far as it did.
            table.built.stale = known.reach();
        }
        if let Placement::Preview(_, reason) = node.placement {
            self.start_preview(node, reason, inherited_window, &mut table)?;
        }
        self.register(table);
        Ok(())
    }

    pub(super) fn register(&mut self, mut table: Table) {
        if self.out.registered.insert(table.id) {
            table.sequence += 1;
        }
        self.out.tables.insert(table.id, table);
    }

    fn check_gateway(&self, node: &Node) -> Result<()> {
        if self.out.tables.get(&node.snapshot.version).is_none_or(|table| table.gateway() == node.model.gateway()) {
            return Ok(());
        }
        Err(Error::refused(format!("{} cannot keep its table and move to another gateway", node.name()))
            .at(node.model.header.start())
            .with_hint("plan the move as a breaking change, without `forward_only`"))
    }

    /// To build a table again in another warehouse would have its record count rows that the real one never gets.
    fn check_selected_gateway(&self, missing: &Table) -> Result<()> {
        let selected = &self.target.naming.config.gateway;
        let other = missing.created_through.as_ref().filter(|then| *then != selected);
        let Some(then) = other.filter(|_| !self.intent.permits.replace_existing) else { return Ok(()) };
        Err(Error::refused(format!(
            "the table of {} was built through the gateway `{then}`, and `{selected}` does not have it",
            missing.model
        ))
        .with_hint(format!(
            "select `{then}`, or give each gateway a state of its own; if the table is lost for good, \
             `plan --replace-existing` builds it here"
        )))
    }

    fn check_vacant(&self, table: &Table) -> Result<()> {
        if self.intent.permits.replace_existing
            || self.catalog.is_none_or(|found| found.on(table.gateway()).kind(&table.name).is_none())
        {
            return Ok(());
        }
        Err(Error::refused(format!("{} already exists, and the state has no record of it", table.name))
            .with_hint("another sqlweir state may own it; if none does, `plan --replace-existing` replaces it"))
    }

    fn blank(&self, node: &Node, id: Digest, known: Option<&Table>) -> Table {
        let model = &node.model;
        let Target { naming, capabilities, .. } = self.target.on(model.gateway());
        let naming = naming.of(model);
        let now = self.intent.limits.now;
        let name = match (known, node.placement) {
            (Some(known), _) => known.name.clone(),
            (None, Placement::Preview(..)) => naming.preview(node.name(), id),
            (None, _) if self.layout.is_plain() => naming.replacement(&node.snapshot),
            (None, _) => {
                let pinned = node.snapshot.pin.as_ref().and_then(|pin| naming.pinned(node.name(), pin));
                // Two versions never share a table, whatever they are pinned to.
                let is_free = |name: &ObjectName| self.out.tables.values().all(|table| table.name != *name);
                pinned.filter(is_free).unwrap_or_else(|| naming.table(node.name(), &id))
            }
        };
        Table {
            id,
            sequence: known.map_or(0, |known| known.sequence),
            model: node.name().clone(),
            name,
            gateway: model.macros.gateway.clone(),
            created_through: model.gateway().is_none().then(|| naming.config.gateway.clone()),
            kind: match &model.kind {
                Kind::View(options) => view_strategy::object_kind(options, node.placement, capabilities),
                _ => ObjectKind::Table,
            },
            history: History::of(model),
            unit: model.schedule.unit,
            start: Some(node.snapshot.start),
            sources: self.sources(node),
            fed_by: self.parent_tables(node),
            revision: node.snapshot.revision,
            past_revisions: Vec::new(),
            holds: Vec::new(),
            spellings: Vec::new(),
            preview: None,
            chosen_category: self.intent.chosen_categories.get(node.name()).copied(),
            protected: model.policy.disable_restatement,
            used_at: now,
            restated_at: now,
            announced: None,
            built: Built {
                columns: self.intent.columns.get(node.name()).cloned().unwrap_or_default(),
                ..Built::default()
            },
        }
    }

    fn sources(&self, node: &Node) -> Vec<ObjectName> {
        let readers = self.layout.with_embedded(node);
        let sources: BTreeSet<_> = readers.iter().flat_map(|reader| &reader.model.reads).collect();
        sources.into_iter().cloned().collect()
    }

    fn parent_tables(&self, node: &Node) -> BTreeSet<Digest> {
        let parents = self.layout.with_embedded(node).into_iter().flat_map(|reader| self.layout.parents(reader));
        parents.filter_map(|parent| parent.placement.table()).collect()
    }

    /// Checks a forward-only change against prod's table, in dev too, and in prod has the switch make it.
    fn migrate(&mut self, node: &Node) -> Result<()> {
        let dialect = self.target.on(node.model.gateway()).naming.names.dialect;
        let Some(migration) = migration::pending(node, &self.out.tables, self.intent, dialect) else { return Ok(()) };
        if self.intent.changed.contains(node.name()) {
            let widening_is_destructive = self.target.naming.config.connection.widening_is_destructive;
            self.out.warnings.extend(migration.check(&node.model, &self.intent.permits, widening_is_destructive)?);
        }
        if self.layout.is_prod() {
            self.out.edits.push((node.snapshot.version, Edit::Migrate { revision: node.snapshot.revision, migration }));
        }
        Ok(())
    }

    /// A table that is built again under its old id is no longer what other tables were computed from.
    fn disown_rebuilt_inputs(&mut self) {
        let is_new = |id: &Digest| self.out.tables.get(id).is_some_and(|table| !table.exists());
        let rebuilt: BTreeSet<_> = self.out.registered.iter().copied().filter(is_new).collect();
        if rebuilt.is_empty() {
            return;
        }
        let live = self.state.live_tables();
        let readers = self.out.tables.values().filter(|table| !table.built.inputs.is_disjoint(&rebuilt));
        for mut table in Vec::from_iter(readers.filter(|table| !live.contains(&table.id)).cloned()) {
            table.built.inputs.retain(|id| !rebuilt.contains(id));
            table.built.inputs.insert(Hasher::new("gone").finish());
            self.register(table);
        }
        // Its log of rewrites starts again too, and does not say how it differs from what its followers have read.
        let has_followed = |table: &&Table| table.built.reuse.seen.keys().any(|id| rebuilt.contains(id));
        for mut table in Vec::from_iter(self.out.tables.values().filter(has_followed).cloned()) {
            table.built.reuse.seen.retain(|id, _| !rebuilt.contains(id));
            table.built.reuse.in_step = RangeSet::default();
            self.register(table);
        }
    }

    /// Tables that prod reads go stale at the switch, and all others at once.
    fn clear(&mut self) {
        let Intent { clears, clears_elsewhere, .. } = self.intent;
        let live = self.state.live_tables();
        let in_doubt = late::in_doubt(self.intent, self.layout, self.target.naming.config);
        for (id, edit) in clear::edits(self.layout, &self.out.tables, &live, clears, clears_elsewhere) {
            if live.contains(&id) {
                self.out.edits.push(match edit {
                    Edit::Stale { ranges, start_over: false } if in_doubt.contains(&id) => (id, Edit::Doubt(ranges)),
                    edit => (id, edit),
                });
            } else if let Some(mut table) = self.out.tables.get(&id).cloned() {
                edit.apply(&mut table, self.intent.limits.now);
                self.register(table);
            }
        }
    }

    /// Notes what the environment brings to the tables that it writes. Dev leaves prod's records as they are.
    fn adopt(&mut self, node: &Node) {
        let id = node.placement.writable().filter(|_| !node.is_borrowed(self.layout));
        let Some(table) = id.and_then(|id| self.out.tables.get(&id.id())) else { return };
        let intent = self.intent;
        let is_planned = intent.header.is_some();
        let uptake = (is_planned && table.preview.is_none()).then(|| self.uptake(node, table));
        let edits = [
            (is_planned && table.model != *node.name()).then(|| Edit::Rename(node.name().clone())),
            uptake.filter(|uptake| uptake.is_news_to(table)).map(Edit::TakeUp),
            intent.starts_earlier.contains(node.name()).then_some(Edit::StartEarlier(node.snapshot.start)),
            intent.auto_restated.contains(node.name()).then_some(Edit::AutoRestated),
        ];
        self.out.edits.extend(edits.into_iter().flatten().map(|edit| (table.id, edit)));
    }

    fn uptake(&self, node: &Node, table: &Table) -> Uptake {
        let earlier = table.fed_by.iter().copied().filter(|id| self.out.tables.contains_key(id));
        Uptake {
            basis: node.snapshot.basis,
            protected: node.model.policy.disable_restatement,
            sources: self.sources(node),
            fed_by: earlier.chain(self.parent_tables(node)).collect(),
            spelling: self.intent.spellings.get(node.name()).map(|own| (*own, node.snapshot.data)),
            chosen_category: self.intent.chosen_categories.get(node.name()).copied().filter(|_| !node.is_live()),
        }
    }

    /// Starts the TTL of the tables that the environment lets go.
    fn release(&mut self) {
        let prods = if self.layout.is_prod() { HashSet::new() } else { self.state.live_tables() };
        let before = self.state.environments.get(&self.layout.environment).into_iter().flat_map(|old| &old.snapshots);
        let left =
            before.filter(|old| self.layout.node(&old.name).is_none_or(|new| new.snapshot.version != old.version));
        let released = left.map(|old| old.version).filter(|id| self.out.tables.contains_key(id) && !prods.contains(id));
        self.out.edits.extend(released.map(|id| (id, Edit::Release)));
    }
}
