//! Makes the snapshot of each model, and decides which table will hold its data.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::PlanOptions;
use super::compare::Baseline;
use crate::base::digest::{Digest, Hasher};
use crate::base::time::Cron;
use crate::model::{Category, Kind, Model};
use crate::snapshot::Snapshot;
use crate::snapshot::fingerprint::Fingerprint;
use crate::state::{ChosenCategory, ForwardOnly, Table, Tables};
use crate::{ObjectName, Result, Timestamp};

pub(super) struct Versions<'a> {
    pub(super) prod: Baseline<'a>,
    /// The environment being changed or started from, where that is not prod.
    pub(super) base: Option<Baseline<'a>>,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) chosen_categories: BTreeMap<ObjectName, ChosenCategory>,
    /// The date that was given when a forward-only change was previewed.
    pub(super) effective_from: Option<Timestamp>,
    /// See [`Intent::spellings`](crate::stages::Intent::spellings).
    pub(super) spellings: BTreeMap<ObjectName, Digest>,
    /// The models whose descendants may keep their tables if their data turns out the same.
    pub(super) may_be_refactored: HashSet<&'a ObjectName>,
    /// Those of them that are changed, and get another table than prod's.
    pub(super) refactorings: BTreeSet<ObjectName>,
    /// Those of these whose table has been found to equal prod's.
    pub(super) identical: BTreeSet<ObjectName>,
    options: &'a PlanOptions,
    /// The names of all of the plan's models.
    planned: HashSet<&'a ObjectName>,
    /// The versions that have been given out.
    taken: HashSet<Digest>,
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
        planned: HashSet<&'a ObjectName>,
        tables: &'a Tables,
        options: &'a PlanOptions,
        dev_only: bool,
        now: Timestamp,
    ) -> Self {
        let mut by_model: HashMap<_, Vec<_>> = HashMap::new();
        tables.values().for_each(|table| by_model.entry(&table.model).or_default().push(table));
        Self {
            prod,
            base,
            snapshots: Vec::new(),
            chosen_categories: BTreeMap::new(),
            effective_from: None,
            spellings: BTreeMap::new(),
            may_be_refactored: HashSet::new(),
            refactorings: BTreeSet::new(),
            identical: BTreeSet::new(),
            options,
            planned,
            taken: HashSet::new(),
            tables,
            by_model,
            positions: HashMap::new(),
            forward: HashSet::new(),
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

    fn tables_of<'s>(&'s self, name: &'s ObjectName) -> impl Iterator<Item = &'a Table> + 's {
        let baselines = [Some(&self.prod), self.base.as_ref()].into_iter().flatten();
        let earlier = baselines.filter_map(|baseline| baseline.predecessors.renames.get(name));
        let names = std::iter::once(name).chain(earlier);
        names.filter_map(|name| self.by_model.get(name)).flatten().copied()
    }

    /// The data hash of an earlier definition that this one only respells, or else its own.
    fn data(&self, model: &Model, fingerprint: Fingerprint) -> Digest {
        let mut baselines = [Some(&self.prod), self.base.as_ref()].into_iter().flatten();
        let remembered = || {
            let mut spellings = self.tables_of(&model.name).flat_map(|table| &table.spellings);
            spellings.find(|(own, _)| *own == fingerprint.data).map(|(_, taken_for)| *taken_for)
        };
        let inherited = baselines.find_map(|baseline| baseline.predecessors.data(model, fingerprint));
        inherited.or_else(remembered).unwrap_or(fingerprint.data)
    }

    /// Whether a table is free for the model. After a rename, a new model with the old name must not share it.
    fn is_free(&self, version: Digest, name: &ObjectName) -> bool {
        let is_another = |table: &Table| table.model != *name && self.planned.contains(&table.model);
        !self.taken.contains(&version) && !self.tables.get(&version).is_some_and(is_another)
    }

    /// Adds a model whose parents have been added.
    pub(super) fn add(&mut self, model: &Model, fingerprint: Fingerprint) -> Result<()> {
        let id = Hasher::new("snapshot").digest(fingerprint.definition);
        let new_pin = self.new_pin(model);
        let data = match new_pin {
            Some(pin) => Hasher::new("pinned").digest(fingerprint.data).text(pin).finish(),
            None => self.data(model, fingerprint),
        };
        let is_respelt = data != fingerprint.data && new_pin.is_none();
        self.spellings.extend(is_respelt.then(|| (model.name.clone(), fingerprint.data)));
        let basis = Hasher::new("basis").digest(data).flag("dev_only", self.dev_only);
        let basis = basis
            .each("parent", self.parents(model), |basis, parent| basis.digest(parent.basis).digest(parent.version))
            .finish();
        let mut snapshot = Snapshot {
            id: id.each("parent", self.parents(model), |id, parent| id.digest(parent.id)).finish(),
            definition: fingerprint.definition,
            data,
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
        let is_forward = new_pin.is_none() && self.is_forward_only(model, &snapshot, chosen);
        self.forward.extend(is_forward.then(|| model.name.clone()));
        if model.kind.is_stored() {
            (snapshot.version, snapshot.revision) = self.table_for(&snapshot, is_forward, new_pin.is_some());
            let baselines = [Some(&self.prod), self.base.as_ref()].into_iter().flatten();
            let mut earlier = baselines.filter_map(|baseline| baseline.snapshot(&model.name));
            let same_table = earlier.find(|old| old.version == snapshot.version);
            snapshot.pin = same_table.map_or(&model.physical_version, |old| &old.pin).clone();
        }
        snapshot.start = self.start(model, &snapshot)?;
        if let Some(then) = self.options.restoration.as_ref().and_then(|entry| entry.snapshots.get(&model.name)) {
            snapshot.version = then.version;
            snapshot.revision = then.revision;
            snapshot.start = then.start;
            snapshot.pin.clone_from(&then.pin);
        }
        if chosen.is_none() && self.may_be_refactored.contains(&model.name) {
            self.note_refactoring(model, &snapshot);
        }
        self.taken.insert(snapshot.version);
        self.positions.insert(model.name.clone(), self.snapshots.len());
        self.snapshots.push(snapshot);
        Ok(())
    }

    /// The model's `physical_version`, if prod's table was built under another. It then needs a new table.
    fn new_pin<'m>(&self, model: &'m Model) -> Option<&'m str> {
        let old = self.prod.snapshot(&model.name)?.pin.as_deref()?;
        model.physical_version.as_deref().filter(|new| *new != old)
    }

    fn note_refactoring(&mut self, model: &Model, new: &Snapshot) {
        let name = &model.name;
        let Some(old) = self.prod.snapshot(name).filter(|old| old.version != new.version) else { return };
        let takes_in = |parent| {
            self.prod.is_affected(parent) && self.prod.model(parent).is_some_and(|it| it.kind == Kind::Embedded)
        };
        let is_changed = self.prod.is_edited(name) || model.reads.iter().any(takes_in);
        if !(is_changed && model.kind.is_stored() && self.prod.is_affected(name)) {
            return;
        }
        // What it does besides filling its table, such as defining a function, no comparison of rows can show.
        let acts = |model: &Model| model.has_batch_statements() || model.python.is_some() || model.macros.act();
        if acts(model) || self.prod.model(name).is_some_and(acts) {
            return;
        }
        self.refactorings.insert(name.clone());
        let tables = self.tables.get(&new.version).zip(self.tables.get(&old.version));
        if tables.is_some_and(|(new, old)| new.is_identical_to(old)) {
            self.identical.insert(name.clone());
            self.prod.take_as_same(name);
        }
    }

    /// The category that the user gave this edit, now or when it was planned in another environment.
    fn chosen_category(&mut self, new: &Snapshot) -> Option<Category> {
        let from = self.prod.snapshot(&new.name).or(self.shown().snapshot(&new.name))?.data;
        let earlier = self
            .tables_of(&new.name)
            .filter_map(|table| table.chosen_category)
            .find(|found| (found.from, found.to) == (from, new.data));
        let for_all = (self.options.rebuild_descendants && from != new.data).then_some(Category::Breaking);
        let earlier = earlier.map(|found| found.category);
        // A model whose change was called forward-only keeps its table, and so its descendants keep theirs.
        let unasked = earlier.filter(|earlier| *earlier == Category::ForwardOnly).or(for_all).or(earlier);
        let category = self.options.categories.get(&new.name).copied().or(unasked)?;
        self.chosen_categories.insert(new.name.clone(), ChosenCategory { from, to: new.data, category });
        Some(category)
    }

    fn is_forward_only(&mut self, model: &Model, new: &Snapshot, chosen: Option<Category>) -> bool {
        let (Some(old), Some(before)) = (self.prod.snapshot(&new.name), self.prod.model(&new.name)) else {
            return false;
        };
        if self.prod.equivalent(new).is_some() || !can_keep_table(before, model) {
            return false;
        }
        let is_edited = self.prod.is_edited(&new.name);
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
    fn table_for(&self, new: &Snapshot, is_forward: bool, leaves_prods: bool) -> (Digest, Digest) {
        let in_base = self
            .base
            .as_ref()
            .filter(|_| !(self.options.forward_only && is_forward))
            .and_then(|base| base.equivalent(new));
        // Whether prod's table will do is for the comparison with prod to say, as it will when this is promoted.
        let in_prod = self.prod.snapshot(&new.name).map(|old| (old.version, old.revision));
        let in_base = in_base.filter(|same| Some((same.version, same.revision)) != in_prod);
        let in_base = in_base.filter(|same| self.is_free(same.version, &new.name));
        if let Some(same) = self.prod.equivalent(new).filter(|_| !leaves_prods).or(in_base) {
            return (same.version, same.revision);
        }
        if let Some(old) = self.prod.snapshot(&new.name).filter(|_| is_forward) {
            return (old.version, revision_after(old, new));
        }
        let has_its_data = |table: &&Table| {
            let is_left = leaves_prods && in_prod.is_some_and(|(version, _)| version == table.id);
            table.preview.is_none() && table.has_basis(new.basis) && !is_left
        };
        if let Some(table) =
            self.tables_of(&new.name).filter(has_its_data).find(|table| !self.taken.contains(&table.id))
        {
            return (table.id, table.revision);
        }
        // The table that this basis first had may since have been moved on to another definition.
        let mut version = new.basis;
        while self.tables.get(&version).is_some_and(|table| table.revision != version)
            || !self.is_free(version, &new.name)
        {
            version = Hasher::new("again").digest(version).finish();
        }
        (version, version)
    }

    /// A relative start is fixed when a table is first built, and holds through changes that cannot alter rows. A model
    /// without one starts with its parents, or else one run ago, and never later than it did before.
    fn start(&self, model: &Model, new: &Snapshot) -> Result<Timestamp> {
        let earlier = [Some(&self.prod), self.base.as_ref()].into_iter().flatten();
        let mut earlier =
            earlier.filter_map(|baseline| Some((baseline.snapshot(&new.name)?, baseline.model(&new.name)?)));
        if let Some(text) = &model.schedule.start {
            let has_same_rows = |old: &Snapshot| {
                old.version == new.version
                    || (self.prod.snapshot(&new.name) == Some(old) && !self.prod.may_alter_rows(&new.name))
            };
            let kept =
                earlier.find(|(old, before)| has_same_rows(old) && before.schedule.start == model.schedule.start);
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
        (Kind::View(old), Kind::View(new)) => old.materialized == new.materialized && old.managed == new.managed,
        (Kind::Scd2(_), Kind::Scd2(_)) => true,
        (Kind::Scd2(_), _) | (_, Kind::Scd2(_)) => false,
        (old, new) => old.name() == new.name() || (old.is_incremental() && new.is_incremental()),
    }
}
