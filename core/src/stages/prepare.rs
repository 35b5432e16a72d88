//! Gives every placement a table record, and works out how records change at the switch.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::catalog::Catalog;
use super::clear::{self, Clear};
use super::migration;
use super::{Calendar, Edit, Intent, Target, view_strategy};
use crate::adapter::ObjectKind;
use crate::digest::Digest;
use crate::project::model::Kind;
use crate::snapshot::{Layout, Node, Placement, PreviewReason, by_name};
use crate::state::{Built, ForwardOnly, History, Preview, State, Status, Table, Tables};
use crate::time::DAY;
use crate::{Error, RangeSet, Result, TimeRange, Timestamp};

pub(super) struct Prepared {
    pub(super) tables: Tables,
    pub(super) registered: BTreeSet<Digest>,
    pub(super) copies: BTreeMap<Digest, Digest>,
    pub(super) edits: Vec<(Digest, Edit)>,
    pub(super) warnings: Vec<Error>,
}

struct Preparer<'a, 'c> {
    intent: &'a Intent,
    layout: &'a Layout,
    catalog: Option<&'a Catalog>,
    target: Target<'a>,
    calendar: &'a mut Calendar<'c>,
    out: Prepared,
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
    preparer.hand_over(state);
    Ok(preparer.out)
}

impl Preparer<'_, '_> {
    fn is_there(&self, table: &Table) -> bool {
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

    fn register(&mut self, mut table: Table) {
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
            sources: sources.into_iter().collect(),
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

    fn start_preview(
        &mut self,
        node: &Node,
        reason: PreviewReason,
        inherited_window: Option<Timestamp>,
        table: &mut Table,
    ) -> Result<()> {
        let is_revised = matches!(reason, PreviewReason::ForwardOnly | PreviewReason::Superseded);
        let until = self.calendar.until(node, false)?;
        let window = match self.calendar.window_start(node, until) {
            None if is_revised && node.model.kind.is_incremental() => Some(self.default_window(node, until)),
            window => window,
        };
        let is_copied = match table.history {
            History::Whole => false,
            History::Fixed => true,
            _ => reason.rewrites_history() || (is_revised && self.target.capabilities.supports_cloning),
        };
        let source = self.out.tables.get(&node.snapshot.version).filter(|source| {
            is_copied
                && self.is_there(source)
                && source.built.status == Status::Filled
                && source.kind == ObjectKind::Table
        });
        let mut from = window.max(inherited_window);
        if let Some(source) = source {
            table.built = Built { status: Status::Planned, grants: BTreeSet::new(), ..source.built.clone() };
            if let Some(start) = from.take().filter(|_| is_revised) {
                table.forget(&TimeRange::new(start, Timestamp::MAX).into());
            }
            self.out.copies.insert(table.id, source.id);
        }
        let forward_only = node.prod.as_ref().filter(|_| node.is_forward_only()).map(|prod| ForwardOnly {
            data: node.snapshot.data,
            over: prod.revision,
            effective_from: self.intent.effective_from,
        });
        let (environment, version) = (self.layout.environment.clone(), node.snapshot.version);
        table.preview = Some(Preview { environment, version, from, forward_only });
        Ok(())
    }

    /// Without `--start`, a forward-only change is previewed on its last day, or its last interval if that is longer.
    fn default_window(&self, node: &Node, until: Timestamp) -> Timestamp {
        let unit = node.model.schedule.unit;
        match self.intent.effective_from {
            _ if self.intent.limits.no_preview => until,
            Some(from) => unit.floor(from),
            None => unit.floor(until.plus(-DAY)).min(unit.shift(until, -1)),
        }
    }

    /// A later plan can ask a preview for more history, or give it an effective date.
    fn widen_window(&mut self, node: &Node, mut table: Table) -> Result<()> {
        let Some(mut preview) = table.preview.clone() else { return Ok(()) };
        let until = self.calendar.until(node, false)?;
        let start = self.calendar.window_start(node, until).or(self.intent.effective_from);
        if let (Some(start), Some(from)) = (start, preview.from)
            && start < from
        {
            preview.from = Some(start);
            if node.model.depends_on_past() {
                table.forget(&TimeRange::ALL.into());
                table.built.start_over = true;
            }
        }
        if let Some(change) = &mut preview.forward_only {
            change.effective_from = self.intent.effective_from.or(change.effective_from);
        }
        if table.preview.as_ref() != Some(&preview) {
            self.register(Table { preview: Some(preview), ..table });
        }
        Ok(())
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
        let mut own = BTreeMap::new();
        for node in &self.layout.nodes {
            if let (Some(table), Some(clear)) = (node.placement.writable(), self.intent.clears.get(node.name())) {
                own.insert(table.id(), clear.clone());
            }
        }
        let live: HashSet<_> =
            state.prod().iter().flat_map(|prod| &prod.snapshots).map(|found| found.version).collect();
        if self.layout.is_prod() && !self.intent.clears.is_empty() {
            let used: HashSet<_> = self.layout.nodes.iter().filter_map(|node| node.placement.table()).collect();
            let others = self.out.tables.values().filter(|table| table.exists() && !used.contains(&table.id));
            own.extend(clear::elsewhere(&self.intent.clears, others));
        }
        for (id, Clear { ranges, start_over, .. }) in own {
            let holds_any = |table: &&Table| ranges.intersect(&table.built.ledger) != RangeSet::default() || start_over;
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

    /// Notes which tables the environment takes up and which it lets go.
    fn hand_over(&mut self, state: &State) {
        let mut released = by_name(state.environments.get(&self.layout.environment));
        for node in &self.layout.nodes {
            released.remove(node.name()).into_iter().filter(|old| old.version != node.snapshot.version).for_each(
                |old| {
                    self.out.edits.extend(self.releases(state, old.version));
                },
            );
            let Placement::Owned(table) = node.placement else { continue };
            let Some(table) = self.out.tables.get(&table.id()) else { continue };
            let (basis, protected) = (node.snapshot.basis, node.model.policy.disable_restatement);
            let is_ours = self.layout.is_prod() || !node.is_live();
            if self.intent.header.is_some() && is_ours && (!table.has_basis(basis) || table.protected != protected) {
                self.out.edits.push((table.id, Edit::Adopt { basis, protected }));
            }
            if self.intent.auto_restated.contains(node.name()) {
                self.out.edits.push((table.id, Edit::AutoRestated));
            }
        }
        let mut removed: Vec<_> = released.values().map(|old| old.version).collect();
        removed.sort();
        for version in removed {
            self.out.edits.extend(self.releases(state, version));
        }
    }

    /// Dev does not touch the record of a table that prod still reads.
    fn releases(&self, state: &State, version: Digest) -> Option<(Digest, Edit)> {
        let table = self.out.tables.get(&version)?;
        let prod = self.layout.node(&table.model).and_then(|node| node.prod.as_ref());
        let is_prods = prod.map_or(state.prod().is_some(), |prod| prod.version == version);
        (self.layout.is_prod() || !is_prods).then_some((version, Edit::Release))
    }
}
