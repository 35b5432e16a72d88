//! The expanded arguments of a built-in audit, and the parts of a query that they make.

use std::collections::BTreeMap;

use crate::adapter::Dialect;
use crate::macros::eval;
use crate::macros::expander::Expander;
use crate::macros::place::operand;
use crate::macros::value::{self, MacroValue};
use crate::macros::variables::Layer;
use crate::{Error, Result};

pub(super) struct Arguments<'a> {
    pub(super) dialect: &'a Dialect,
    table: String,
    values: BTreeMap<&'a str, MacroValue>,
}

impl<'a> Arguments<'a> {
    pub(super) fn read(expander: &mut Expander<'a>, parameters: &[&str]) -> Result<Self> {
        let mut values = BTreeMap::new();
        for name in expander.arguments.keys().filter(|name| parameters.contains(&name.as_str())) {
            let value = expander.layered(Layer::Argument, name)?.unwrap_or(MacroValue::NOTHING);
            if !matches!(&value, MacroValue::Sql(sql) if value::is_null(sql)) && value != MacroValue::NOTHING {
                values.insert(name.as_str(), value);
            }
        }
        let table = expander.predefined("this_model")?.map(|table| table.sql(expander.dialect)).unwrap_or_default();
        Ok(Self { dialect: expander.dialect, table, values })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    fn require(&self, name: &str) -> Result<MacroValue> {
        let missing =
            || Error::project(format!("the argument `{name}` is missing")).with_hint(format!("add `{name} := ...`"));
        self.values.get(name).cloned().ok_or_else(missing)
    }

    /// One expression, safe beside any operator.
    pub(super) fn one(&self, name: &str) -> Result<String> {
        match self.require(name)?.into_list(self.dialect).as_slice() {
            [sql] => Ok(operand(sql, self.dialect)),
            _ => Err(Error::project(format!("`{name}` takes one value, not a list"))),
        }
    }

    pub(super) fn optional(&self, name: &str) -> Result<Option<String>> {
        self.has(name).then(|| self.one(name)).transpose()
    }

    /// One or more expressions, each safe beside any operator.
    pub(super) fn list(&self, name: &str) -> Result<Vec<String>> {
        let items = self.require(name)?.into_list(self.dialect);
        if items.is_empty() {
            return Err(Error::project(format!("`{name}` is empty")));
        }
        Ok(items.iter().map(|item| operand(item, self.dialect)).collect())
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.optional(name)?.map(|sql| eval::evaluate(&sql, self.dialect, &|| None)) {
            None => Ok(default),
            Some(Ok(eval::Scalar::Boolean(truth))) => Ok(truth),
            Some(_) => Err(Error::project(format!("`{name}` must be true or false"))),
        }
    }

    /// `FROM ... WHERE ...` for the rows that meet `condition` and, if there is one, the test.
    pub(super) fn from(&self, test: Option<&str>) -> Result<String> {
        let table = &self.table;
        Ok(match (self.optional("condition")?, test) {
            (None, None) => format!("FROM {table}"),
            (Some(condition), None) => format!("FROM {table} WHERE {condition}"),
            (None, Some(test)) => format!("FROM {table} WHERE {test}"),
            (Some(condition), Some(test)) => format!("FROM {table} WHERE {condition} AND ({test})"),
        })
    }

    /// The rows for which the test is true.
    pub(super) fn rows_where(&self, test: &str) -> Result<String> {
        Ok(format!("SELECT * {}", self.from(Some(test))?))
    }

    /// Selects over the audited rows, and keeps the results for which the test is true.
    pub(super) fn derived_where(&self, selection: &str, test: &str) -> Result<String> {
        Ok(format!("SELECT * FROM (SELECT {selection} {}) AS audited WHERE {test}", self.from(None)?))
    }

    /// A test that a value lies outside `min_v` and `max_v`.
    pub(super) fn out_of_range(&self, value: &str) -> Result<String> {
        let (below, above) = if self.flag("inclusive", true)? { ("<", ">") } else { ("<=", ">=") };
        let low = self.optional("min_v")?.map(|min| format!("{value} {below} {min}"));
        let high = self.optional("max_v")?.map(|max| format!("{value} {above} {max}"));
        let tests: Vec<_> = low.into_iter().chain(high).collect();
        if tests.is_empty() {
            return Err(Error::project("it needs `min_v`, `max_v` or both"));
        }
        Ok(tests.join(" OR "))
    }
}
