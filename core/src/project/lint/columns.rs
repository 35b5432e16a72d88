//! The columns of each model, as far as the project's files settle them.

use std::collections::HashMap;

use crate::ObjectName;
use crate::adapter::Column;
use crate::macros::{self, Context, Expansion, Language, RuntimeStage};
use crate::model::Model;
use crate::project::Project;
use crate::sql::outputs::SelectList;
use crate::sql::{self, Names, analysis, lexer};

#[derive(PartialEq)]
pub(crate) enum Columns {
    Known(Vec<String>),
    /// They come, by `*`, from this table, whose columns nothing declares.
    Undeclared(ObjectName),
    /// The query is beyond analysis, which is no fault of the project.
    Unknown,
}

#[derive(Default)]
pub(crate) struct KnownColumns {
    found: HashMap<ObjectName, Columns>,
    /// With their types, for the models that declare them.
    declared: HashMap<ObjectName, Vec<Column>>,
}

impl KnownColumns {
    pub(crate) fn new(project: &Project, language: Language<'_>) -> Self {
        let mut catalog = Self::default();
        for model in &project.models {
            let columns = catalog.find(model, language);
            catalog.set(model, columns);
        }
        catalog
    }

    /// Gives whether that is a change.
    pub(crate) fn set(&mut self, model: &Model, columns: Columns) -> bool {
        match model.columns.is_empty() {
            true => self.declared.remove(&model.name),
            false => self.declared.insert(model.name.clone(), model.columns.clone()),
        };
        let is_changed = self.found.get(&model.name) != Some(&columns);
        self.found.insert(model.name.clone(), columns);
        is_changed
    }

    /// Gives whether it was there.
    pub(crate) fn remove(&mut self, model: &ObjectName) -> bool {
        self.declared.remove(model);
        self.found.remove(model).is_some()
    }

    pub(super) fn has(&self, model: &ObjectName) -> bool {
        self.found.contains_key(model)
    }

    /// A model's columns, given those of its parents.
    pub(crate) fn find(&self, model: &Model, language: Language<'_>) -> Columns {
        let mut columns = self.returned(model, language);
        if let Columns::Known(known) = &mut columns {
            for added in model.managed_columns() {
                known.retain(|name| !language.names.dialect.same_column(name, &added.name));
                known.push(added.name);
            }
        }
        columns
    }

    fn returned(&self, model: &Model, language: Language<'_>) -> Columns {
        let names = model.names(language.names);
        if !model.columns.is_empty() {
            return Columns::Known(model.columns.iter().map(|column| column.name.clone()).collect());
        }
        if model.query.is_none() {
            return Columns::Undeclared(model.name.clone());
        }
        let Some(Expansion { sql, varies: false }) = self.expand(model, language) else { return Columns::Unknown };
        let tokens = lexer::tokenize(&sql, names.dialect);
        if let Some(listed) = SelectList::find(&tokens, names.dialect).and_then(|list| list.all_names()) {
            return Columns::Known(listed);
        }
        match self.outputs(&sql, names) {
            Some(outputs) if !outputs.iter().any(String::is_empty) => Columns::Known(outputs),
            None if sql::has_star(&sql, names.dialect) => {
                self.undeclared(&sql, names).map_or(Columns::Unknown, Columns::Undeclared)
            }
            _ => Columns::Unknown,
        }
    }

    /// A model's query, whose Python macros are given the columns that are known.
    pub(crate) fn expand(&self, model: &Model, language: Language<'_>) -> Option<Expansion> {
        let columns = |table: &ObjectName| {
            let names = self.columns(table).filter(|_| !model.macros.python.is_empty())?;
            let untyped = || names.into_iter().map(|name| Column::new(name, "")).collect();
            Some(self.declared.get(table).cloned().unwrap_or_else(untyped))
        };
        let context = Context { columns: &columns, ..context(model, language) };
        macros::expand_for(RuntimeStage::Evaluating, model.query.as_ref()?, &context).ok()
    }

    pub(crate) fn columns(&self, table: &ObjectName) -> Option<Vec<String>> {
        if let Some(Columns::Known(columns)) = self.found.get(table) { Some(columns.clone()) } else { None }
    }

    /// The names of a query's columns, with an empty one for each that it does not name.
    pub(super) fn outputs(&self, sql: &str, names: Names<'_>) -> Option<Vec<String>> {
        let lineage = analysis::lineage(sql, names, &|table| self.columns(table))?;
        Some(lineage.into_iter().map(|(name, _)| name).collect())
    }

    /// A table that the query depends on and whose columns nothing declares.
    pub(super) fn undeclared(&self, sql: &str, names: Names<'_>) -> Option<ObjectName> {
        sql::references(sql, names).into_iter().find_map(|table| match self.found.get(&table.name) {
            None => Some(table.name),
            Some(Columns::Undeclared(source)) => Some(source.clone()),
            Some(_) => None,
        })
    }
}

pub(super) fn expand(model: &Model, language: Language<'_>) -> Option<Expansion> {
    macros::expand(model.query.as_ref()?, &context(model, language)).ok()
}

fn context<'a>(model: &'a Model, language: Language<'a>) -> Context<'a> {
    let loading = Context::loading(language, &model.macros);
    Context { this_model: Some(&model.name), kind_name: Some(model.kind.name()), ..loading }
}
