//! A model in another dialect than the warehouse's.
//!
//! Its queries and statements are kept as they were written, and translated when they run. Its types and keys are
//! read all over core, so they are translated once, when the model is loaded.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Kind, Macros, Model, Scd2Change};
use crate::sql::Names;

/// A declared type, or an expression over the model's columns.
pub(crate) struct Term<'a> {
    /// Where in the model it stands. It is stored.
    pub(crate) slot: String,
    pub(crate) is_type: bool,
    pub(crate) sql: &'a mut String,
}

impl Macros {
    /// How to read the SQL that these belong to.
    pub(crate) fn names<'a>(&self, warehouse: Names<'a>) -> Names<'a> {
        let warehouse = self.gateway.as_deref().map_or(warehouse, |gateway| warehouse.on(Some(gateway)));
        Names { dialect: warehouse.dialect.source(self.dialect.as_deref()), ..warehouse }
    }
}

impl Model {
    /// How to read its query and its statements.
    pub(crate) fn names<'a>(&self, warehouse: Names<'a>) -> Names<'a> {
        self.macros.names(warehouse)
    }

    pub(crate) fn terms(&mut self) -> Vec<Term<'_>> {
        let mut terms = Vec::new();
        for column in &mut self.columns {
            terms.push(Term { slot: format!("column {}", column.name), is_type: true, sql: &mut column.data_type });
        }
        let mut lists = vec![
            ("partitioned_by", &mut self.storage.partitioned_by),
            ("clustered_by", &mut self.storage.clustered_by),
            ("references", &mut self.about.references),
        ];
        match &mut self.kind {
            Kind::UniqueKey(unique) => lists.push(("key", &mut unique.key)),
            Kind::Scd2(scd) => {
                terms.push(Term { slot: "time_type".into(), is_type: true, sql: &mut scd.time_type });
                lists.push(("key", &mut scd.key));
                if let Scd2Change::ByColumn { columns, .. } = &mut scd.change {
                    lists.push(("compared", columns));
                }
            }
            _ => {}
        }
        let grains = self.about.grains.iter_mut().enumerate().map(|(index, grain)| (format!("grain {index}"), grain));
        for (name, list) in lists.into_iter().map(|(name, list)| (name.to_owned(), list)).chain(grains) {
            let term = |(index, sql)| Term { slot: format!("{name} {index}"), is_type: false, sql };
            terms.extend(list.iter_mut().enumerate().map(term));
        }
        terms
    }

    /// After taking some of its parts from another model, notes how that one wrote the terms that have changed.
    pub(crate) fn follow_terms(&mut self, before: &Self, other: &Self) {
        let mut before = before.clone();
        let old: BTreeMap<_, _> = before.terms().into_iter().map(|term| (term.slot, term.sql.clone())).collect();
        let written = self.terms().into_iter().filter_map(|term| {
            let source = if old.get(&term.slot) == Some(term.sql) { &before } else { other };
            Some((term.slot.clone(), source.written.get(&term.slot)?.clone()))
        });
        self.written = written.collect();
    }

    /// The model with its terms as they were written, so that nothing in it depends on a translator.
    pub(crate) fn as_written(&self) -> Cow<'_, Self> {
        if self.written.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut model = self.clone();
        let mut written = std::mem::take(&mut model.written);
        for term in model.terms() {
            written.remove(&term.slot).into_iter().for_each(|sql| *term.sql = sql);
        }
        Cow::Owned(model)
    }
}
