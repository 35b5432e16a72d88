//! The columns that can be named at some place, and where each has its name from.

use std::cell::RefCell;
use std::rc::Rc;

use super::Span;
use crate::ObjectName;
use crate::adapter::Dialect;

/// Each `SELECT *, *` doubles the columns. Beyond this many, the rest are not known.
const MOST_COLUMNS: usize = 5000;

/// The way that a column's name has come.
#[derive(Clone, Default, PartialEq)]
pub(in crate::commands::editor) struct Origin {
    /// The items of select lists that hand it on or give it, the nearest first.
    pub(in crate::commands::editor) items: Vec<Span>,
    /// The table that has a column of this name, unless the last item gives the name.
    pub(in crate::commands::editor) table: Option<ObjectName>,
}

#[derive(Clone)]
pub(in crate::commands::editor) struct Output {
    pub(in crate::commands::editor) name: String,
    pub(in crate::commands::editor) origin: Origin,
    /// Its name is new to its `SELECT`, whose later parts may use it.
    pub(super) is_alias: bool,
}

/// What a table or a query returns.
#[derive(Clone, Default)]
pub(in crate::commands::editor) struct Relation {
    pub(in crate::commands::editor) columns: Vec<Output>,
    /// Where it has columns from that are not known.
    pub(super) open: Vec<Origin>,
}

impl Relation {
    pub(super) fn unknown() -> Rc<Self> {
        Rc::new(Self { columns: Vec::new(), open: vec![Origin::default()] })
    }

    pub(super) fn of_table(table: &ObjectName, columns: Option<Vec<String>>) -> Self {
        let origin = Origin { items: Vec::new(), table: Some(table.clone()) };
        let output = |name| Output { name, origin: origin.clone(), is_alias: false };
        match columns {
            Some(names) => Self { columns: names.into_iter().map(output).collect(), open: Vec::new() },
            None => Self { columns: Vec::new(), open: vec![origin] },
        }
    }

    pub(super) fn append(&mut self, other: &Self) {
        let room = MOST_COLUMNS.saturating_sub(self.columns.len());
        let outputs = other.columns.iter().take(room);
        self.columns.extend(outputs.map(|output| Output { is_alias: false, ..output.clone() }));
        for origin in other.open.iter().chain((other.columns.len() > room).then_some(&Origin::default())) {
            if !self.open.contains(origin) {
                self.open.push(origin.clone());
            }
        }
    }

    pub(super) fn named(&self, name: &str, dialect: &Dialect) -> Vec<Origin> {
        let named = self.columns.iter().filter(|output| dialect.same_column(&output.name, name));
        named.map(|output| output.origin.clone()).collect()
    }

    /// The columns of that name, or else wherever one could come from.
    pub(in crate::commands::editor) fn find(&self, name: &str, dialect: &Dialect) -> Vec<Origin> {
        Some(self.named(name, dialect)).filter(|named| !named.is_empty()).unwrap_or_else(|| self.open.clone())
    }
}

/// Something in `FROM`.
#[derive(Clone)]
pub(in crate::commands::editor) struct Source {
    pub(in crate::commands::editor) qualifier: String,
    pub(super) naming: Option<Naming>,
    pub(in crate::commands::editor) relation: Rc<Relation>,
}

/// What gives a source its qualifier.
#[derive(Clone)]
pub(super) enum Naming {
    Table(ObjectName),
    Cte(Span),
    Alias(Span),
}

impl Source {
    pub(super) fn of(qualifier: &str, naming: Option<Naming>, relation: Rc<Relation>) -> Self {
        Self { qualifier: qualifier.to_owned(), naming, relation }
    }

    /// Whether the text gives it its qualifier.
    pub(in crate::commands::editor) fn is_written(&self) -> bool {
        self.naming.is_some()
    }
}

/// One `SELECT`.
pub(in crate::commands::editor) struct Scope {
    pub(in crate::commands::editor) sources: Vec<Source>,
    /// Its select list, as far as that has been read.
    pub(in crate::commands::editor) outputs: RefCell<Relation>,
    parent: Option<Rc<Scope>>,
}

impl Scope {
    pub(super) fn new(sources: Vec<Source>, parent: Option<&Rc<Self>>) -> Rc<Self> {
        Rc::new(Self { sources, outputs: RefCell::default(), parent: parent.cloned() })
    }

    /// This scope and those around it, from the inside out.
    pub(in crate::commands::editor) fn enclosing(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    pub(in crate::commands::editor) fn source(&self, qualifier: &str, dialect: &Dialect) -> Option<&Source> {
        let mut sources = self.enclosing().flat_map(|scope| &scope.sources);
        sources.find(|source| dialect.same_column(&source.qualifier, qualifier))
    }

    /// Each column that a name without a qualifier may be, the likeliest first.
    pub(super) fn find(&self, name: &str, dialect: &Dialect) -> Vec<Origin> {
        let mut guesses = Vec::new();
        for scope in self.enclosing() {
            let named: Vec<_> = scope.sources.iter().flat_map(|source| source.relation.named(name, dialect)).collect();
            if !named.is_empty() {
                return [guesses, named].concat();
            }
            guesses.extend(scope.sources.iter().flat_map(|source| source.relation.open.iter().cloned()));
            let outputs = scope.outputs.borrow();
            let is_named = |output: &&Output| output.is_alias && dialect.same_column(&output.name, name);
            if let Some(alias) = outputs.columns.iter().find(is_named) {
                return [vec![alias.origin.clone()], guesses].concat();
            }
        }
        guesses
    }

    /// Whether a table in scope is known to have a column of that name.
    pub(in crate::commands::editor) fn has(&self, qualifier: Option<&str>, name: &str, dialect: &Dialect) -> bool {
        let has = |source: &Source| !source.relation.named(name, dialect).is_empty();
        match qualifier {
            Some(qualifier) => self.source(qualifier, dialect).is_some_and(has),
            None => self.enclosing().flat_map(|scope| &scope.sources).any(has),
        }
    }
}
