//! Makes the snapshot of each model, and decides which table will hold its data.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::compare::Baseline;
use super::{Category, PlanOptions};
use crate::digest::{Digest, Hasher};
use crate::project::model::{Kind, Model};
use crate::snapshot::Snapshot;
use crate::snapshot::fingerprint::Fingerprint;
use crate::state::{ForwardOnly, Judgement, Table, Tables};
use crate::time::Cron;
use crate::{ObjectName, Result, Timestamp};

pub(super) struct Versions<'a> {
    pub(super) prod: Baseline<'a>,
    /// The environment being changed or started from, where that is not prod.
    pub(super) base: Option<Baseline<'a>>,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) judgements: BTreeMap<ObjectName, Judgement>,
    /// The date that was given when a forward-only change was previewed.
    pub(super) effective_from: Option<Timestamp>,
    options: &'a PlanOptions,
    tables: &'a Tables,
    by_model: HashMap<&'a ObjectName, Vec<&'a Table>>,
    positions: HashMap<ObjectName, usize>,
    /// Models whose difference from prod applies only from now on.
    forward: HashSet<ObjectName>,
    dev_only: bool,
    now: Timestamp,
}

impl<'a> Versions<'a> {
    pub(super) fn new(
        (prod, base): (Baseline<'a>, Option<Baseline<'a>>),
        tables: &'a Tables,
        options: &'a PlanOptions,
        dev_only: bool,
        now: Timestamp,
    ) -> Self {
        let mut by_model: HashMap<_, Vec<_>> = HashMap::new();
        tables.values().for_each(|table| by_model.entry(&table.model).or_default().push(table));
        let (snapshots, judgements, positions, forward) = Default::default();
        Self {
            prod,
            base,
            snapshots,
            judgements,
            effective_from: None,
            options,
            tables,
            by_model,
            positions,
            forward,
            dev_only,
            now,
        }
    }

    /// What the changes are shown against.
    pub(super) fn shown(&self) -> &Baseline<'a> {
        self.base.as_ref().unwrap_or(&self.prod)
    }

    fn parents<'s>(&'s self, model: &'s Model) -> impl Iterator<Item = &'s Snapshot> {
        model.reads.iter().filter_map(|name| self.positions.get(name)).map(|&index| &self.snapshots[index])
    }

    fn tables_of(&self, name: &ObjectName) -> impl Iterator<Item = &'a Table> {
        self.by_model.get(name).into_iter().flatten().copied()
    }

    /// Adds a model whose parents have been added.
    pub(super) fn add(&mut self, model: &Model, fingerprint: Fingerprint) -> Result<()> {
        let id = Hasher::new("snapshot").digest(fingerprint.definition);
        let basis = Hasher::new("basis").digest(fingerprint.data).flag("dev_only", self.dev_only);
        let basis = basis
            .each("parent", self.parents(model), |basis, parent| basis.digest(parent.basis).digest(parent.version))
            .finish();
        let mut snapshot = Snapshot {
            id: id.each("parent", self.parents(model), |id, parent| id.digest(parent.id)).finish(),
            definition: fingerprint.definition,
            data: fingerprint.data,
            basis,
            version: basis,
            revision: basis,
            ..Snapshot::blank(model.name.clone())
        };
        let chosen = self.chosen_category(&snapshot);
        self.prod.add(model, &snapshot, chosen)?;
        if let Some(base) = &mut self.base {
            base.add(model, &snapshot, chosen)?;
        }
        let is_forward = self.is_forward_only(model, &snapshot, chosen);
        self.forward.extend(is_forward.then(|| model.name.clone()));
        if model.kind.is_stored() {
            (snapshot.version, snapshot.revision) = self.table_for(&snapshot, is_forward);
        }
        snapshot.start = self.start(model, &snapshot)?;
        if let Some(then) = self.options.restoration.as_ref().and_then(|entry| entry.snapshots.get(&model.name)) {
            (snapshot.version, snapshot.revision, snapshot.start) = (then.version, then.revision, then.start);
        }
        self.positions.insert(model.name.clone(), self.snapshots.len());
        self.snapshots.push(snapshot);
        Ok(())
    }

    /// The category that the user gave this edit, now or when it was planned in another environment.
    fn chosen_category(&mut self, new: &Snapshot) -> Option<Category> {
        let from = self.prod.snapshot(&new.name).or(self.shown().snapshot(&new.name))?.data;
        let earlier = self
            .tables_of(&new.name)
            .filter_map(|table| table.judgement)
            .find(|found| (found.from, found.to) == (from, new.data));
        let category = self.options.categories.get(&new.name).copied().or(earlier.map(|found| found.category))?;
        self.judgements.insert(new.name.clone(), Judgement { from, to: new.data, category });
        Some(category)
    }

    fn is_forward_only(&mut self, model: &Model, new: &Snapshot, chosen: Option<Category>) -> bool {
        let (Some(old), Some(before)) = (self.prod.snapshot(&new.name), self.prod.model(&new.name)) else {
            return false;
        };
        if self.prod.equivalent(new).is_some() || !can_keep_table(before, model) {
            return false;
        }
        let is_edited = old.data != new.data;
        let is_this_change = |table: &Table, change: &ForwardOnly| {
            table.revision == revision_after(old, new)
                || (is_edited && (change.data, change.over) == (new.data, old.revision))
        };
        let previewed = self
            .tables_of(&new.name)
            .find_map(|table| table.preview.as_ref()?.forward_only.filter(|change| is_this_change(table, change)));
        self.effective_from = self.effective_from.or(previewed.and_then(|change| change.effective_from));
        let follows_parents = || {
            let mut causes = model.reads.iter().filter(|name| self.prod.is_affected(name));
            !is_edited && causes.all(|name| self.forward.contains(name))
        };
        self.options.forward_only
            || chosen == Some(Category::ForwardOnly)
            || model.policy.forward_only
            || (self.dev_only && model.kind.is_incremental())
            || previewed.is_some()
            || follows_parents()
    }

    /// The version and revision. The first rule that applies wins.
    fn table_for(&self, new: &Snapshot, is_forward: bool) -> (Digest, Digest) {
        let in_base = self
            .base
            .as_ref()
            .filter(|_| !(self.options.forward_only && is_forward))
            .and_then(|base| base.equivalent(new));
        // Whether prod's table will do is for the comparison with prod to say, as it will when this is promoted.
        let in_prod = self.prod.snapshot(&new.name).map(|old| (old.version, old.revision));
        let in_base = in_base.filter(|same| Some((same.version, same.revision)) != in_prod);
        if let Some(same) = self.prod.equivalent(new).or(in_base) {
            return (same.version, same.revision);
        }
        if let Some(old) = self.prod.snapshot(&new.name).filter(|_| is_forward) {
            return (old.version, revision_after(old, new));
        }
        if let Some(table) =
            self.tables_of(&new.name).find(|table| table.preview.is_none() && table.has_basis(new.basis))
        {
            return (table.id, table.revision);
        }
        // The table that this basis first had may since have been moved on to another definition.
        let mut version = new.basis;
        while self.tables.get(&version).is_some_and(|table| table.revision != version) {
            version = Hasher::new("again").digest(version).finish();
        }
        (version, version)
    }

    /// A relative start is fixed when a table is first built. A model without one starts with its parents, or else one
    /// run ago, and never later than it did before.
    fn start(&self, model: &Model, new: &Snapshot) -> Result<Timestamp> {
        let earlier = [Some(&self.prod), self.base.as_ref()].into_iter().flatten();
        let mut earlier =
            earlier.filter_map(|baseline| Some((baseline.snapshot(&new.name)?, baseline.model(&new.name)?)));
        if let Some(text) = &model.schedule.start {
            let kept = earlier
                .find(|(old, before)| old.version == new.version && before.schedule.start == model.schedule.start);
            return kept.map_or_else(|| Timestamp::parse(text, self.now), |(old, _)| Ok(old.start));
        }
        let known =
            self.parents(model).map(|parent| parent.start).chain(earlier.next().map(|(old, _)| old.start)).min();
        known.map_or_else(
            || {
                let cron = Cron::parse(&model.schedule.cron, model.schedule.cron_tz.as_deref())?;
                Ok(model.schedule.unit.floor(cron.floor(cron.floor(self.now).plus(-1))))
            },
            Ok,
        )
    }
}

fn revision_after(old: &Snapshot, new: &Snapshot) -> Digest {
    Hasher::new("revision").digest(old.revision).digest(new.basis).finish()
}

/// Whether the old model's table or view can go on under the new definition.
fn can_keep_table(old: &Model, new: &Model) -> bool {
    match (&old.kind, &new.kind) {
        (Kind::Seed(_), _) | (_, Kind::Seed(_)) => false,
        (Kind::View(old), Kind::View(new)) => old.materialized == new.materialized,
        (Kind::Scd2(_), Kind::Scd2(_)) => true,
        (Kind::Scd2(_), _) | (_, Kind::Scd2(_)) => false,
        (old, new) => old.name() == new.name() || (old.is_incremental() && new.is_incremental()),
    }
}
