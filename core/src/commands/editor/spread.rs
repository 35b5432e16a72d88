//! How far a column's name reaches: into each model that hands it on as it is, and each audit of those.

use std::collections::BTreeSet;

use super::sketch::{ColumnMention, Origin, Span, audited};
use super::{Editor, Shown, View};
use crate::ObjectName;
use crate::model::Kind;
use crate::project::live::Content;

/// One column under one name, wherever it goes.
pub(super) struct Spread {
    pub(super) name: String,
    /// The item of a select list from which on it has that name, with its file.
    pub(super) item: Option<(Shown, Span)>,
    /// The table that has it first. A CTE's column that no model returns has none.
    pub(super) first: Option<ObjectName>,
    /// That table, and all that have it from there.
    pub(super) tables: BTreeSet<ObjectName>,
}

impl Spread {
    /// Whether a column of that name in some file is this one.
    pub(super) fn has(&self, path: &str, origin: &Origin) -> bool {
        origin.table.as_ref().is_some_and(|table| self.tables.contains(table))
            || self.item.as_ref().is_some_and(|(own, item)| **own == *path && origin.items.contains(item))
    }
}

/// The item at which a column gets its name, or else the last that hands on a table's.
fn naming_item(origin: &Origin) -> Option<&Span> {
    if origin.table.is_some() { origin.items.first() } else { origin.items.last() }
}

impl Editor<'_> {
    /// The column that a name reads or gives.
    pub(super) fn spread(&self, view: &View<'_>, column: &ColumnMention) -> Option<Spread> {
        let origin = column.origins.first()?;
        let name = column.name.clone();
        if let Some(table) = &origin.table {
            return Some(self.spread_from(self.first_to_name(&self.real_table(table, &name), &name), name));
        }
        let item = origin.items.last()?;
        let returned = view.sketch.outputs.find(&name, self.names(Some(view.document)).dialect);
        let own = view.document.models().find(|model| model.kind != Kind::Audit);
        Some(match own.filter(|_| returned.iter().any(|origin| origin.items.contains(item))) {
            Some(model) => self.spread_from(model.name.clone(), name),
            None => {
                Spread { name, item: Some((view.path.clone(), item.clone())), first: None, tables: BTreeSet::new() }
            }
        })
    }

    /// For an audited table, the first model that it can be and that has the column.
    pub(super) fn real_table(&self, table: &ObjectName, column: &str) -> ObjectName {
        let dialect = self.language.names.dialect;
        let has_it = |names: Vec<String>| names.iter().any(|name| dialect.same_column(name, column));
        let appliers = if table.schema().name().is_empty() { self.appliers(table.name()) } else { Vec::new() };
        let mut names = appliers.into_iter().map(|model| &model.name);
        names.find(|name| self.columns(name).is_none_or(has_it)).unwrap_or(table).clone()
    }

    /// How a model's own file returns one of its columns.
    pub(super) fn returned(&self, table: &ObjectName, column: &str) -> Option<(View<'_>, Origin)> {
        let model = self.models.get(table)?;
        let view = self.view(&model.header.path)?;
        let origin = view.sketch.outputs.find(column, self.names(Some(view.document)).dialect).into_iter().next()?;
        Some((view, origin))
    }

    /// Follows a column up through the models that have it only by `*`.
    pub(super) fn first_to_name(&self, table: &ObjectName, column: &str) -> ObjectName {
        let mut seen = BTreeSet::new();
        let mut table = table.clone();
        while let Some((_, Origin { items, table: Some(parent) })) = self.returned(&table, column)
            && items.is_empty()
            && self.models.contains_key(&parent)
            && seen.insert(parent.clone())
        {
            table = parent;
        }
        table
    }

    pub(super) fn spread_from(&self, first: ObjectName, name: String) -> Spread {
        let returned = self.returned(&first, &name);
        let item = returned.and_then(|(view, origin)| Some((view.path.clone(), naming_item(&origin)?.clone())));
        let mut tables = BTreeSet::from([first.clone()]);
        let mut pending = vec![first.clone()];
        while let Some(table) = pending.pop() {
            let audits = self.models.get(&table).into_iter().flat_map(|model| &model.audits);
            tables.extend(audits.filter(|audit| audit.query.is_some()).map(|audit| audited(&audit.name)));
            let files = self.readers.get(&table).into_iter().flatten().filter_map(|path| self.documents.get(path));
            for reader in files.flat_map(|document| document.models()) {
                let dialect = reader.names(self.language.names).dialect;
                let hands_on = || {
                    let declares = |column: &crate::adapter::Column| dialect.same_column(&column.name, &name);
                    let origins = self.expanded(reader).map(|(_, sketch)| sketch.outputs.find(&name, dialect));
                    origins.iter().flatten().any(|origin| origin.table.as_ref() == Some(&table))
                        && (reader.columns.is_empty() || reader.columns.iter().any(declares))
                };
                if !tables.contains(&reader.name) && hands_on() {
                    tables.insert(reader.name.clone());
                    pending.push(reader.name.clone());
                }
            }
        }
        Spread { name, item, first: Some(first), tables }
    }

    /// The files that define or read any of some tables, and those of audits.
    pub(super) fn files_near<'t>(&self, tables: impl IntoIterator<Item = &'t ObjectName>) -> BTreeSet<Shown> {
        let audits = self.documents.iter().filter(|(_, document)| document.content == Some(Content::Audits));
        let mut paths: BTreeSet<_> = audits.map(|(path, _)| path.clone()).collect();
        for table in tables {
            paths.extend(self.models.get(table).map(|model| model.header.path.clone()));
            paths.extend(self.readers.get(table).into_iter().flatten().cloned());
        }
        paths
    }

    /// The files in which a column may be named.
    pub(super) fn files_of(&self, spread: &Spread) -> BTreeSet<Shown> {
        let mut paths = self.files_near(&spread.tables);
        paths.extend(spread.item.iter().map(|(path, _)| path.clone()));
        paths
    }
}
