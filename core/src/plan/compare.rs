//! How each model's data differs from what it is in some environment.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::identity::Predecessors;
use super::statements;
use crate::adapter::{Column, Dialect};
use crate::base::digest::Digest;
use crate::base::source::Fragment;
use crate::macros::{Expansion, Language, RuntimeStage};
use crate::model::{Category, Kind, Model, Seed};
use crate::snapshot::{self, Definitions, Snapshot, fingerprint};
use crate::sql::analysis::{self, Effect, Impact, Upstream};
use crate::sql::{self, types};
use crate::state::Tables;
use crate::{ObjectName, Result, Timestamp, macros, render};

const UNCHANGED: Impact = Impact { effect: Effect::None, cause: None };
const ANYTHING: Impact = Impact { effect: Effect::Rows, cause: None };

/// What to make of a query whose macros can expand otherwise at another time or stage.
#[derive(Clone, Copy, PartialEq)]
enum Varying {
    /// Nothing can be proved of it.
    Unknown,
    /// One expansion stands for all. That is enough to expect its history to stay, and not to keep a reader's table.
    Sampled,
}

/// An environment to compare with, and the differences found so far. Models are added parents first.
pub(super) struct Baseline<'a> {
    pub(super) predecessors: Predecessors<'a>,
    definitions: &'a Definitions,
    tables: &'a Tables,
    language: Language<'a>,
    now: Timestamp,
    impacts: HashMap<ObjectName, Impact>,
    edited: HashSet<ObjectName>,
    /// The models whose changes may alter which rows they have, whatever category the user gave them.
    altering_rows: HashSet<ObjectName>,
}

impl<'a> Baseline<'a> {
    pub(super) fn new(
        predecessors: Predecessors<'a>,
        definitions: &'a Definitions,
        tables: &'a Tables,
        language: Language<'a>,
        now: Timestamp,
    ) -> Self {
        Self {
            predecessors,
            definitions,
            tables,
            language,
            now,
            impacts: HashMap::new(),
            edited: HashSet::new(),
            altering_rows: HashSet::new(),
        }
    }

    pub(super) fn snapshot(&self, name: &ObjectName) -> Option<&'a Snapshot> {
        self.predecessors.snapshot(name)
    }

    pub(super) fn model(&self, name: &ObjectName) -> Option<&'a Model> {
        self.predecessors.model(name)
    }

    pub(super) fn is_edited(&self, name: &ObjectName) -> bool {
        self.edited.contains(name)
    }

    pub(super) fn may_alter_rows(&self, name: &ObjectName) -> bool {
        self.altering_rows.contains(name)
    }

    pub(super) fn impact(&self, name: &ObjectName) -> &Impact {
        self.impacts.get(name).unwrap_or(&UNCHANGED)
    }

    pub(super) fn is_affected(&self, name: &ObjectName) -> bool {
        self.impact(name).effect != Effect::None
    }

    /// The environment's snapshot of the model, if its table has the data that the new one asks for.
    pub(super) fn equivalent(&self, new: &Snapshot) -> Option<&'a Snapshot> {
        self.snapshot(&new.name).filter(|_| !self.is_edited(&new.name) && !self.is_affected(&new.name))
    }

    /// Compares a model. A category that the user chose overrides what the analysis finds.
    pub(super) fn add(&mut self, model: &Model, new: &Snapshot, chosen: Option<Category>) -> Result<()> {
        let is_edited = self.predecessors.is_edited(model, new);
        self.edited.extend(is_edited.then(|| model.name.clone()));
        let mut seems_to_keep_rows = false;
        let mut impact = match self.snapshot(&model.name) {
            None if model.kind == Kind::External => UNCHANGED,
            None => ANYTHING,
            Some(old) if old.id == new.id => UNCHANGED,
            Some(old) => {
                let before = snapshot::definition(self.definitions, old)?;
                let impact = self.compare(before, model, is_edited, Varying::Unknown)?;
                seems_to_keep_rows = impact.effect == Effect::Rows
                    && model.query.as_ref().is_some_and(|query| self.varies(model, query))
                    && self.compare(before, model, is_edited, Varying::Sampled)?.effect != Effect::Rows;
                // A table that is built anew with more history has more rows.
                let starts_earlier = || before.schedule.start != model.schedule.start && self.starts_before(model, old);
                let is_rebuilt = is_edited || impact.effect != Effect::None;
                if is_rebuilt && starts_earlier() { Impact { effect: Effect::Rows, ..impact } } else { impact }
            }
        };
        self.altering_rows.extend((impact.effect == Effect::Rows && !seems_to_keep_rows).then(|| model.name.clone()));
        match (chosen, &mut impact.effect) {
            (Some(Category::Breaking), effect) => *effect = Effect::Rows,
            (Some(Category::NonBreaking), Effect::Columns { changed, .. }) => changed.clear(),
            (Some(Category::NonBreaking), effect) if self.changed_parent(model).is_none() => *effect = Effect::None,
            _ => {}
        }
        self.impacts.extend((impact != UNCHANGED).then(|| (model.name.clone(), impact)));
        Ok(())
    }

    /// Takes a model's data for the same, whatever its change could have done.
    pub(super) fn take_as_same(&mut self, name: &ObjectName) {
        self.impacts.remove(name);
    }

    fn varies(&self, model: &Model, query: &Fragment) -> bool {
        self.expand(model, query).is_ok_and(|expansion| expansion.varies)
    }

    /// A query gives its rows at one stage, unless it is embedded and so runs at the stages of its readers.
    fn expand(&self, model: &Model, query: &Fragment) -> Result<Expansion> {
        let context = macros::Context::loading(self.language, &model.macros);
        match model.kind {
            Kind::Embedded => macros::expand(query, &context),
            _ => macros::expand_for(RuntimeStage::Evaluating, query, &context),
        }
    }

    fn starts_before(&self, model: &Model, old: &Snapshot) -> bool {
        let start = model.schedule.start.as_deref().and_then(|start| Timestamp::parse(start, self.now).ok());
        start.is_some_and(|start| start < old.start)
    }

    fn changed_parent<'m>(&self, model: &'m Model) -> Option<&'m ObjectName> {
        model.reads.iter().find(|name| self.is_affected(name))
    }

    fn compare(&self, old: &Model, new: &Model, is_edited: bool, varying: Varying) -> Result<Impact> {
        let names = new.names(self.language.names);
        let dialect = names.dialect;
        let parent = self.changed_parent(new);
        if !is_edited && parent.is_none() {
            return Ok(UNCHANGED);
        }
        let anything = Impact { effect: Effect::Rows, cause: parent.map(|name| (name.clone(), None)) };
        let effect_on = |name: &ObjectName| &self.impact(name).effect;
        if frame(old, dialect) != frame(new, dialect) || statements::may_differ((old, new), self.language, effect_on) {
            return Ok(anything);
        }
        // Audits are run on what is computed, and this one could now fail.
        if let Some(cause) = statements::audited_column(new, effect_on) {
            return Ok(Impact { effect: Effect::Rows, cause: Some(cause) });
        }
        let declared = compare_columns(&old.columns, &new.columns, dialect);
        let (Some(before), Some(after)) = (&old.query, &new.query) else {
            return Ok(match new.kind {
                // Its code is not analysed. As in SQLMesh, a column that a parent gains is taken not to matter to it.
                _ if new.python.is_some() && !is_edited && new.reads.iter().map(effect_on).all(is_harmless) => {
                    UNCHANGED
                }
                Kind::External if old.columns.is_empty() || new.columns.is_empty() => UNCHANGED,
                Kind::External => Impact { effect: declared, cause: None },
                Kind::Seed(_) if parent.is_none() => {
                    let effect = combine(compare_cells(old, new, dialect), declared);
                    Impact {
                        effect: if survives_kind(&effect, new, self.language) { effect } else { Effect::Rows },
                        cause: None,
                    }
                }
                _ => anything,
            });
        };
        // An old definition that no longer expands is simply one about which nothing can be proved.
        let (Ok(before), after) = (self.expand(old, before), self.expand(new, after)?) else { return Ok(anything) };
        let named: BTreeSet<_> = sql::references(&after.sql, names).into_iter().map(|found| found.name).collect();
        let is_read_unseen = new.reads.iter().any(|name| self.is_affected(name) && !named.contains(name));
        if (varying == Varying::Unknown && (before.varies || after.varies)) || is_read_unseen {
            return Ok(anything);
        }
        let before = as_published(old, before.sql, dialect);
        let after = as_published(new, after.sql, dialect);
        let impact = analysis::impact(&before, &after, names, &|name| self.upstream(name, new));
        let effect = combine(impact.effect, declared);
        let effect = if survives_kind(&effect, new, self.language) { effect } else { Effect::Rows };
        Ok(Impact { cause: impact.cause.or(anything.cause.filter(|_| !is_edited && effect != Effect::None)), effect })
    }

    fn upstream(&self, name: &ObjectName, reader: &Model) -> Option<Upstream<'_>> {
        if *name == reader.name || !(self.snapshot(name).is_some() || self.impacts.contains_key(name)) {
            return None;
        }
        let stored = self
            .snapshot(name)
            .and_then(|old| self.tables.get(&old.version).filter(|table| table.revision == old.revision));
        let columns = stored.map(|table| table.built.columns.as_slice()).filter(|columns| !columns.is_empty());
        Some(Upstream { effect: &self.impact(name).effect, columns })
    }
}

fn is_harmless(effect: &Effect) -> bool {
    *effect == Effect::None || only_adds(effect)
}

pub(super) fn only_adds(effect: &Effect) -> bool {
    matches!(effect, Effect::Columns { changed, added, removed } if changed.is_empty() && removed.is_empty() && !added.is_empty())
}

/// A seed's cells are left out, since they are compared column by column.
fn frame(model: &Model, dialect: &Dialect) -> Digest {
    match model.kind {
        Kind::Seed(_) => fingerprint::frame(&Model { kind: Kind::Seed(Seed::default()), ..model.clone() }, dialect),
        _ => fingerprint::frame(model, dialect),
    }
}

/// Of the columns that two seeds share, those whose cells differ. One that is the same shows that the rows pair up.
fn compare_cells(old: &Model, new: &Model, dialect: &Dialect) -> Effect {
    let (Kind::Seed(before), Kind::Seed(after)) = (&old.kind, &new.kind) else { return Effect::Rows };
    let before: HashMap<_, _> =
        old.columns.iter().map(|column| dialect.column_key(&column.name)).zip(&before.by_column).collect();
    let mut changed = BTreeSet::new();
    let mut is_paired = false;
    for (column, cells) in new.columns.iter().zip(&after.by_column) {
        match before.get(&dialect.column_key(&column.name)) {
            Some(was) if *was == cells => is_paired = true,
            was => changed.extend(was.map(|_| column.name.clone())),
        }
    }
    match () {
        () if !is_paired => Effect::Rows,
        () if changed.is_empty() => Effect::None,
        () => Effect::Columns { changed, added: BTreeSet::new(), removed: BTreeSet::new() },
    }
}

/// A view's `columns` can rename those of its query, and readers know only the new names.
fn as_published(model: &Model, query: String, dialect: &Dialect) -> String {
    if !matches!(model.kind, Kind::View(_)) || model.columns.is_empty() {
        return query;
    }
    render::renamed(sql::name_outputs(&sql::rewrite(&query, dialect), dialect), &model.columns, dialect)
}

/// Whether the table differs only as the query does, given how the kind writes it.
fn survives_kind(effect: &Effect, model: &Model, language: Language<'_>) -> bool {
    let dialect = model.names(language.names).dialect;
    let Effect::Columns { changed, removed, .. } = effect else { return true };
    match &model.kind {
        Kind::Scd2(_) => false,
        _ if model.reads_itself || !statements::keep_rows(model, effect, language) => false,
        _ if model.kind.accumulates() => only_adds(effect),
        Kind::TimeRange(time) => !changed.iter().chain(removed).any(|column| dialect.same_column(column, &time.name)),
        _ => true,
    }
}

fn compare_columns(old: &[Column], new: &[Column], dialect: &Dialect) -> Effect {
    let keyed =
        |columns: &[Column]| -> Vec<_> { columns.iter().map(|column| dialect.column_key(&column.name)).collect() };
    let old_keys = keyed(old);
    let new_keys = keyed(new);
    let types: HashMap<_, _> = old_keys.iter().zip(old).map(|(key, column)| (key, &column.data_type)).collect();
    let remaining: BTreeSet<_> = new_keys.iter().collect();
    let mut changed = BTreeSet::new();
    let mut added = BTreeSet::new();
    for (key, column) in new_keys.iter().zip(new) {
        match types.get(key) {
            None => added.insert(column.name.clone()),
            Some(old) => !types::are_equal(old, &column.data_type) && changed.insert(column.name.clone()),
        };
    }
    let removed = old_keys.iter().zip(old).filter(|(key, _)| !remaining.contains(key)).map(|(_, old)| old.name.clone());
    let is_in_order =
        old_keys.iter().filter(|key| remaining.contains(key)).eq(new_keys.iter().filter(|key| types.contains_key(key)));
    match removed.collect::<BTreeSet<_>>() {
        _ if old.is_empty() != new.is_empty() || !is_in_order => Effect::Rows,
        removed if removed.is_empty() && changed.is_empty() && added.is_empty() => Effect::None,
        removed => Effect::Columns { changed, added, removed },
    }
}

fn combine(query: Effect, declared: Effect) -> Effect {
    match (query, declared) {
        (effect, Effect::None) | (Effect::None, effect) => effect,
        (Effect::Columns { changed, added, removed }, Effect::Columns { changed: c, added: a, removed: r })
            if !(changed.is_empty() && added.is_empty() && removed.is_empty()) =>
        {
            Effect::Columns { changed: &changed | &c, added: &added | &a, removed: &removed | &r }
        }
        _ => Effect::Rows,
    }
}
