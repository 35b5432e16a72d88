//! Gives every placement a table record, and works out how records change at the switch.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::catalog::Catalog;
use super::clear::{self, Clear};
use super::migration;
use super::{Calendar, Edit, Intent, Target, view_strategy};
use crate::adapter::ObjectKind;
use crate::digest::Digest;
use crate::project::model::Kind;
use crate::snapshot::{Layout, Node, Placement};
use crate::state::{Built, History, State, Table, Tables};
use crate::{Error, Result, TimeRange, Timestamp};

pub(super) struct Prepared {
    pub(super) tables: Tables,
    pub(super) registered: BTreeSet<Digest>,
    pub(super) copies: BTreeMap<Digest, Digest>,
    pub(super) edits: Vec<(Digest, Edit)>,
    pub(super) warnings: Vec<Error>,
}

pub(super) struct Preparer<'a, 'c> {
    pub(super) intent: &'a Intent,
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
    let mut preparer = Preparer { intent, layout, catalog, target, calendar, out };
    let (mut window_starts, mut refusals): (Vec<Option<Timestamp>>, _) = (Vec::new(), Vec::new());
    for node in &layout.nodes {
        let inherited = node.parents.iter().filter_map(|&parent| window_starts[parent]).max();
        refusals.extend(preparer.provide(node, inherited).and_then(|()| preparer.migrate(node)).err());
        let table = node.placement.table().and_then(|id| preparer.out.tables.get(&id));
        window_starts.push(table.map_or(inherited, Table::window_start));
    }
    Error::check(refusals)?;
    preparer.clear(state);
    layout.nodes.iter().for_each(|node| preparer.take_up(node));
    preparer.release(state);
    Ok(preparer.out)
}

impl Preparer<'_, '_> {
    pub(super) fn is_there(&self, table: &Table) -> bool {
        table.exists() && self.catalog.is_none_or(|catalog| catalog.kind(&table.name).is_some())
    }

    /// Makes sure that a placement which is written has a record that agrees with the warehouse.
    fn provide(&mut self, node: &Node, inherited_window: Option<Timestamp>) -> Result<()> {
        let Some(id) = node.placement.writable().map(|table| table.id()) else { return Ok(()) };
        let known = self.out.tables.get(&id).cloned();
        if let Some(table) = known.as_ref().filter(|table| self.is_there(table)) {
            return self.widen_window(node, table.clone());
        }
        let mut table = self.blank(node, id, known.as_ref());
        if known.is_none() {
            self.check_vacant(&table)?;
        } else if known.is_some_and(|known| known.exists()) {
            let message = format!("{} has gone from the warehouse, so {} is built again", table.name, node.name());
            self.out.warnings.push(Error::state(message));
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

    fn check_vacant(&self, table: &Table) -> Result<()> {
        if self.intent.permits.replace_existing || self.catalog.is_none_or(|found| found.kind(&table.name).is_none()) {
            return Ok(());
        }
        Err(Error::refused(format!("{} already exists, and the state has no record of it", table.name))
            .with_hint("another sqlweir state may own it; if none does, `plan --replace-existing` replaces it"))
    }

    fn blank(&self, node: &Node, id: Digest, known: Option<&Table>) -> Table {
        let (model, naming, now) = (&node.model, self.target.naming, self.intent.limits.now);
        let name = match (known, node.placement) {
            (Some(known), _) => known.name.clone(),
            (None, Placement::Preview(..)) => naming.preview(node.name(), id),
            (None, _) if self.layout.is_plain() => naming.understudy(&node.snapshot),
            (None, _) => naming.physical(node.name(), id),
        };
        let readers = self.layout.with_embedded(node);
        let sources: BTreeSet<_> = readers.iter().flat_map(|reader| &reader.model.reads).cloned().collect();
        Table {
            id,
            sequence: known.map_or(0, |known| known.sequence),
            model: node.name().clone(),
            name,
            kind: match &model.kind {
                Kind::View(options) => view_strategy::object_kind(options, self.target.capabilities),
                _ => ObjectKind::Table,
            },
            history: History::of(model),
            unit: model.schedule.unit,
            start: Some(node.snapshot.start),
            sources: sources.into_iter().collect(),
            fed_by: self.parent_tables(node),
            revision: node.snapshot.revision,
            past_revisions: Vec::new(),
            holds: Vec::new(),
            preview: None,
            judgement: self.intent.judgements.get(node.name()).copied(),
            protected: model.policy.disable_restatement,
            used_at: now,
            restated_at: now,
            built: Built {
                columns: self.intent.columns.get(node.name()).cloned().unwrap_or_default(),
                ..Built::default()
            },
        }
    }

    fn parent_tables(&self, node: &Node) -> BTreeSet<Digest> {
        let parents = self.layout.with_embedded(node).into_iter().flat_map(|reader| self.layout.parents(reader));
        parents.filter_map(|parent| parent.placement.table()).collect()
    }

    /// Checks a forward-only change against prod's table, in dev too, and in prod has the switch make it.
    fn migrate(&mut self, node: &Node) -> Result<()> {
        let dialect = self.target.naming.names.dialect;
        let Some(migration) = migration::pending(node, &self.out.tables, self.intent, dialect) else { return Ok(()) };
        if self.intent.changed.contains(node.name()) {
            self.out.warnings.extend(migration.check(&node.model, &self.intent.permits)?);
        }
        if self.layout.is_prod() {
            self.out.edits.push((node.snapshot.version, Edit::Migrate { revision: node.snapshot.revision, migration }));
        }
        Ok(())
    }

    /// Tables that prod reads forget their intervals at the switch; all others forget theirs at once.
    fn clear(&mut self, state: &State) {
        let Intent { clears, clears_elsewhere, .. } = self.intent;
        let live = live_tables(state);
        let own = self.layout.nodes.iter().filter(|node| !node.is_borrowed(self.layout));
        let mut by_table: BTreeMap<_, _> =
            own.filter_map(|node| Some((node.placement.writable()?.id(), clears.get(node.name())?.clone()))).collect();
        if !(clears_elsewhere.is_empty() && by_table.is_empty()) {
            let mut used: HashSet<_> = self.layout.nodes.iter().filter_map(|node| node.placement.table()).collect();
            used.extend(live.iter().filter(|_| !self.layout.is_prod()));
            let others = self.out.tables.values().filter(|table| table.exists() && !used.contains(&table.id));
            let reached = [clear::elsewhere(clears_elsewhere, others.clone()), clear::downstream(&by_table, others)];
            reached.into_iter().flatten().for_each(|(id, clear)| by_table.entry(id).or_default().merge(&clear));
        }
        for (id, Clear { ranges, start_over, .. }) in by_table {
            let holds_any = |table: &&Table| {
                let unfinished = table.built.partial_until.map(|time| TimeRange::new(table.unit.floor(time), time));
                let held = table.built.ledger.union(&unfinished.into_iter().collect());
                (start_over && table.exists()) || table.is_current_whole() || !ranges.intersect(&held).is_empty()
            };
            let Some(mut table) = self.out.tables.get(&id).filter(holds_any).cloned() else { continue };
            let edit = Edit::Forget { ranges, start_over };
            if live.contains(&id) {
                self.out.edits.push((id, edit));
            } else {
                edit.apply(&mut table, self.intent.limits.now);
                self.register(table);
            }
        }
    }

    /// Notes what the environment brings to the tables that it writes. Dev leaves prod's records as they are.
    fn take_up(&mut self, node: &Node) {
        let id = node.placement.writable().filter(|_| !node.is_borrowed(self.layout));
        let Some(table) = id.and_then(|id| self.out.tables.get(&id.id())) else { return };
        let (new, protected, is_planned) =
            (&node.snapshot, node.model.policy.disable_restatement, self.intent.header.is_some());
        let is_news = || {
            !table.has_basis(new.basis)
                || table.protected != protected
                || !table.fed_by.is_superset(&self.parent_tables(node))
        };
        let adopt = || {
            let earlier = table.fed_by.iter().copied().filter(|id| self.out.tables.contains_key(id));
            Edit::Adopt { basis: new.basis, protected, fed_by: earlier.chain(self.parent_tables(node)).collect() }
        };
        let edits = [
            (is_planned && table.preview.is_none() && is_news()).then(adopt),
            self.intent.starts_earlier.contains(node.name()).then_some(Edit::StartEarlier(new.start)),
            self.intent.auto_restated.contains(node.name()).then_some(Edit::AutoRestated),
        ];
        self.out.edits.extend(edits.into_iter().flatten().map(|edit| (table.id, edit)));
    }

    /// Starts the TTL of the tables that the environment lets go.
    fn release(&mut self, state: &State) {
        let prods = if self.layout.is_prod() { HashSet::new() } else { live_tables(state) };
        let before = state.environments.get(&self.layout.environment).into_iter().flat_map(|old| &old.snapshots);
        let left =
            before.filter(|old| self.layout.node(&old.name).is_none_or(|new| new.snapshot.version != old.version));
        let released = left.map(|old| old.version).filter(|id| self.out.tables.contains_key(id) && !prods.contains(id));
        self.out.edits.extend(released.map(|id| (id, Edit::Release)));
    }
}

/// The tables that prod reads now.
fn live_tables(state: &State) -> HashSet<Digest> {
    state.prod().iter().flat_map(|prod| &prod.snapshots).map(|snapshot| snapshot.version).collect()
}
