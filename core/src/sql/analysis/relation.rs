//! What is known of a table or query: digests of its rows and of each column.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use crate::ObjectName;
use crate::sql::dialect::Dialect;

/// A table, and one of its columns or else those that are not known.
pub(super) type Source = (ObjectName, Option<String>);

/// How something is computed. Digests are compared within one run, and never stored.
#[derive(Clone, Default)]
pub(super) struct Derivation {
    pub(super) digest: u64,
    /// The upstream columns that it is computed from, where lineage is wanted.
    pub(super) sources: Rc<BTreeSet<Source>>,
    /// The upstream columns that decide which rows it has or is computed from, where lineage is wanted.
    pub(super) filters: Rc<BTreeSet<Source>>,
    /// It is its source under another name or type at most, where lineage is wanted.
    pub(super) passes_through: bool,
    /// The upstream tables and columns that can change it in any way, filters and joins included, where that is wanted.
    pub(super) reads: Rc<BTreeSet<Source>>,
    /// The upstream column whose values it has as they are, but for the casts, where that is wanted.
    pub(super) copy_of: Option<Rc<Source>>,
    /// The types to which such a copy has been cast.
    pub(super) casts: Rc<BTreeSet<String>>,
    /// The first upstream change that reaches it.
    pub(super) cause: Option<Rc<Source>>,
}

impl Derivation {
    pub(super) fn of(fact: impl Hash) -> Self {
        Self::default().with(fact)
    }

    pub(super) fn with(mut self, fact: impl Hash) -> Self {
        self.note(fact);
        self
    }

    pub(super) fn note(&mut self, fact: impl Hash) {
        let mut hasher = DefaultHasher::new();
        (self.digest, fact).hash(&mut hasher);
        self.digest = hasher.finish();
    }

    /// Makes this change whenever `other` does.
    pub(super) fn depend_on(&mut self, other: &Self) {
        self.note(other.digest);
        self.copy_of = None;
        self.passes_through = false;
        unite(&mut self.filters, &other.filters);
        self.cause = self.cause.take().or_else(|| other.cause.clone());
        unite(&mut self.reads, &other.reads);
    }

    /// Makes these rows the ones that `other` picks, pairs or groups.
    pub(super) fn decide_by(&mut self, other: &Self) {
        self.depend_on(other);
        unite(&mut self.filters, &other.sources);
    }

    /// Makes this computed from `other`.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.depend_on(other);
        self.add_sources(other);
    }

    pub(super) fn add_sources(&mut self, other: &Self) {
        unite(&mut self.sources, &other.sources);
    }
}

fn unite(set: &mut Rc<BTreeSet<Source>>, other: &Rc<BTreeSet<Source>>) {
    if set.is_empty() {
        *set = other.clone();
    } else if !other.is_subset(set) {
        Rc::make_mut(set).extend(other.iter().cloned());
    }
}

/// The name of a column, an alias or a CTE.
#[derive(Clone, Hash)]
pub(super) struct Name {
    /// As the warehouse stores it.
    pub(super) text: Rc<str>,
    /// As the warehouse compares it.
    pub(super) key: Rc<str>,
}

impl Name {
    pub(super) fn new(text: &str, dialect: &Dialect) -> Self {
        Self { text: text.into(), key: dialect.column_key(text).into() }
    }

    /// The keys that this could have been made from. A warehouse may rename the second column `a` to `a_1` or `a:1`.
    pub(super) fn stems(&self) -> impl Iterator<Item = &str> {
        let stems = std::iter::successors(Some(&*self.key), |key| {
            key.rsplit_once(['_', ':']).filter(|(_, number)| number.parse::<usize>().is_ok()).map(|(stem, _)| stem)
        });
        stems.skip(1)
    }
}

/// How far a column's index in the list can be trusted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Known,
    /// It is not known, but the same query puts it in the same place.
    Steady,
    /// A change upstream may have put it anywhere among the columns of its table.
    Moved,
}

/// A column, or a run of columns.
#[derive(Clone)]
pub(super) struct Output {
    /// `None` where the warehouse chooses the name, or the columns are not known.
    pub(super) name: Option<Name>,
    pub(super) value: Derivation,
    pub(super) place: Place,
    /// It may be any number of columns, with any names.
    pub(super) is_open: bool,
}

impl Output {
    pub(super) fn column(name: Option<Name>, value: Derivation) -> Self {
        Self { name, value, place: Place::Known, is_open: false }
    }

    pub(super) fn unknown_columns(value: Derivation) -> Self {
        let value = Derivation { passes_through: false, ..value };
        Self { name: None, value, place: Place::Steady, is_open: true }
    }

    pub(super) fn key(&self) -> Option<&str> {
        self.name.as_ref().map(|name| &*name.key)
    }

    /// The value that it has if it turns out to hold a column of this name.
    fn guess(&self, name: &Name) -> Derivation {
        let mut value = self.value.clone().with(&name.key);
        if value.sources.iter().any(|(_, column)| column.is_none()) {
            let named = |(table, column): &Source| (table.clone(), column.clone().or(Some(name.text.to_string())));
            value.sources = Rc::new(value.sources.iter().map(named).collect());
        }
        value
    }
}

/// The columns that a name could mean.
#[derive(Default)]
pub(super) struct Matches {
    /// Those that have the name.
    pub(super) named: Vec<Derivation>,
    /// Those that might.
    pub(super) guessed: Vec<Derivation>,
}

impl Matches {
    pub(super) fn extend(&mut self, other: Self) {
        self.named.extend(other.named);
        self.guessed.extend(other.guessed);
    }

    pub(super) fn len(&self) -> usize {
        self.named.len() + self.guessed.len()
    }

    /// A value that changes with any of them, and has the sources of the likeliest.
    pub(super) fn value(&self) -> Derivation {
        let all = || self.named.iter().chain(&self.guessed);
        let mut value = all().next().cloned().unwrap_or_default();
        let passes_through = value.passes_through;
        if all().any(|other| other.digest != value.digest) {
            all().for_each(|other| value.depend_on(other));
        }
        value.passes_through = passes_through;
        if self.named.is_empty() {
            self.guessed.iter().for_each(|other| value.add_sources(other));
        }
        value
    }
}

/// Columns in order, with an index by name.
#[derive(Clone, Default)]
pub(super) struct Columns {
    list: Vec<Output>,
    by_key: HashMap<Rc<str>, Vec<usize>>,
    /// The indexes of those that could have any name.
    nameless: Vec<usize>,
    /// How many at the start are single columns in known places.
    placed: usize,
    whole: OnceCell<Derivation>,
}

impl std::ops::Deref for Columns {
    type Target = [Output];

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl FromIterator<Output> for Columns {
    fn from_iter<I: IntoIterator<Item = Output>>(outputs: I) -> Self {
        let mut columns = Self::default();
        outputs.into_iter().for_each(|output| columns.push(output));
        columns
    }
}

impl Columns {
    pub(super) fn push(&mut self, output: Output) {
        let index = self.list.len();
        if let Some(name) = &output.name {
            self.by_key.entry(name.key.clone()).or_default().push(index);
        }
        if output.name.is_none() || output.is_open {
            self.nameless.push(index);
        }
        self.placed += usize::from(self.placed == index && output.place == Place::Known && !output.is_open);
        self.whole.take();
        self.list.push(output);
    }

    pub(super) fn named(&self, key: &str) -> impl Iterator<Item = &Output> {
        self.by_key.get(key).into_iter().flatten().map(|&index| &self.list[index])
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.by_key.contains_key(key)
    }

    pub(super) fn has_duplicates(&self) -> bool {
        self.by_key.values().any(|indexes| indexes.len() > 1)
    }

    pub(super) fn are_all_named(&self) -> bool {
        self.nameless.is_empty()
    }

    pub(super) fn find(&self, name: &Name) -> Matches {
        let named = self.named(&name.key).map(|output| output.value.clone()).collect();
        let mut guessed: Vec<_> = self.nameless.iter().map(|&index| self.list[index].guess(name)).collect();
        for stem in name.stems() {
            if !self.are_all_named() || self.named(stem).count() > 1 {
                guessed.extend(self.named(stem).map(|output| output.value.clone().with(&name.key)));
            }
        }
        Matches { named, guessed }
    }

    /// Whether the first `count` columns are certainly the first `count` in the list.
    pub(super) fn are_placed(&self, count: usize) -> bool {
        count <= self.placed
    }

    /// The column at an index, or all of them if that cannot be told.
    pub(super) fn at(&self, index: usize) -> Derivation {
        if index < self.placed { self.list[index].value.clone() } else { self.whole().clone().with(index) }
    }

    /// The whole row, with its names and their order.
    pub(super) fn whole(&self) -> &Derivation {
        self.whole.get_or_init(|| {
            self.list.iter().fold(Derivation::default(), |mut whole, output| {
                whole.absorb(&output.value);
                whole.with((&output.name, output.place, output.is_open))
            })
        })
    }

    pub(super) fn map(&self, mut change: impl FnMut(usize, &mut Output)) -> Self {
        let changed = |(index, mut output)| {
            change(index, &mut output);
            output
        };
        self.list.iter().cloned().enumerate().map(changed).collect()
    }
}

/// Where two relations have equal `rows`, their rows pair up so that columns with equal digests agree.
#[derive(Clone, Default)]
pub(super) struct Relation {
    pub(super) rows: Derivation,
    pub(super) columns: Columns,
}

impl Relation {
    /// A relation of which nothing is known but what it is computed from.
    pub(super) fn opaque(value: Derivation) -> Self {
        Self { columns: [Output::unknown_columns(value.clone())].into_iter().collect(), rows: value }
    }

    /// Makes the rows depend on every column.
    pub(super) fn compare_rows(&mut self) {
        self.rows.decide_by(self.columns.whole());
    }
}
