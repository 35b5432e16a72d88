//! Gives a test's inputs to Python, and turns a model's frames into a query.

use std::cell::RefCell;

use super::fixture;
use super::query::Splicer;
use crate::adapter::{Column, Dialect};
use crate::macros::python::{Deployment, Sink};
use crate::macros::{self, Context};
use crate::model::{Code, Model};
use crate::python::warehouse::Link;
use crate::{ObjectName, Result, render, sql};

/// A model keeps its own name, and its input takes the place of that name in each query.
pub(super) struct Inputs<'a, 's> {
    pub(super) splicer: RefCell<&'a mut Splicer<'s>>,
    pub(super) model: &'a Model,
    pub(super) link: Link<'a>,
    pub(super) depth: usize,
}

impl Deployment for Inputs<'_, '_> {
    fn table(&self, name: &ObjectName) -> Result<ObjectName> {
        Ok(name.clone())
    }

    fn splice(&self, sql: &str) -> Result<String> {
        self.splicer.borrow_mut().splice(sql, self.depth)
    }

    fn link(&self) -> Option<Link<'_>> {
        Some(self.link)
    }

    fn parents(&self) -> Vec<ObjectName> {
        self.model.reads.iter().cloned().collect()
    }

    fn models(&self) -> Vec<ObjectName> {
        let bench = self.splicer.borrow().bench;
        self.model.reads.iter().chain([&self.model.name]).filter(|name| bench.model(name).is_some()).cloned().collect()
    }

    fn snapshot(&self, name: &ObjectName) -> serde_json::Value {
        let bench = self.splicer.borrow().bench;
        let full_name = |name| macros::python::full_name(name, bench.names);
        let Some(model) = bench.model(name) else { return serde_json::Value::Null };
        let parents = Vec::from_iter(model.reads.iter().filter(|parent| bench.model(parent).is_some()).map(full_name));
        let model = crate::project::facts::of(model, None, model.names(bench.names));
        serde_json::json!({"name": full_name(name), "version": null, "parents": parents, "intervals": [], "model": model})
    }
}

/// Runs a model, and gives a query of the rows that it returned.
pub(super) fn frames(model: &Model, code: &Code, context: &Context<'_>, dialect: &Dialect) -> Result<String> {
    let columns = model.returned_columns(dialect);
    let mut rows = Vec::new();
    macros::python::frames(context, code, Sink::Memory { columns: &columns, rows: &mut rows, limit: usize::MAX })?;
    if rows.is_empty() {
        return Ok(render::without_rows(&columns, dialect));
    }
    let literals = |(index, column): (usize, &Column)| {
        let cells =
            rows.iter().map(|row| row[index].as_deref().map_or_else(|| "NULL".into(), |text| dialect.string(text)));
        cells.map(|cell| format!("CAST({cell} AS {})", sql::cast_type(&column.data_type, dialect))).collect()
    };
    let values: Vec<_> = columns.iter().enumerate().map(literals).collect();
    let names: Vec<_> = columns.iter().map(|column| column.name.clone()).collect();
    Ok(fixture::select("*", &names, &values, dialect))
}
