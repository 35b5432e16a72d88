//! One connection: the keys that core handles, and the rest for its adapter.

use std::path::Path;

use serde_json::{Map, Value};

use super::{Report, keys};
use crate::adapter::Settings;
use crate::project::yaml::{Node, Scalar};

#[derive(Clone, Debug)]
pub(crate) struct ConnectionConfig {
    pub(crate) settings: Settings,
    /// Never zero.
    pub(crate) concurrent_tasks: Option<usize>,
    pub(crate) register_comments: bool,
    pub(crate) recreate_view_on_evaluation: Option<bool>,
    pub(crate) recreate_materialized_view_on_evaluation: Option<bool>,
    /// A forward-only change that widens a column needs the leave that dropping one needs.
    pub(crate) widening_is_destructive: bool,
}

impl ConnectionConfig {
    /// A connection that has a type and no other key.
    pub(crate) fn bare(kind: &str, root: &Path) -> Self {
        Self {
            settings: Settings::new(kind, Map::new(), root),
            concurrent_tasks: None,
            register_comments: true,
            recreate_view_on_evaluation: None,
            recreate_materialized_view_on_evaluation: None,
            widening_is_destructive: false,
        }
    }

    pub(super) fn read(node: &Node, root: &Path, report: &mut Report) -> Self {
        let kind = node.require("type").and_then(Node::text).map_err(|error| error.context("connection"));
        let kind = report.keep(kind).unwrap_or_default().to_lowercase();
        let mut connection = Self::bare(&kind, root);
        let mut values = Map::new();
        for entry in node.entries().unwrap_or_default().iter().filter(|entry| !entry.value.is_null()) {
            let key = entry.key.as_str();
            let value = &entry.value;
            let mut flag = || report.keep(value.boolean().map_err(|error| error.context(format!("`{key}`"))));
            match key {
                "register_comments" => connection.register_comments = flag().unwrap_or(true),
                "recreate_view_on_evaluation" => connection.recreate_view_on_evaluation = flag(),
                "recreate_materialized_view_on_evaluation" => {
                    connection.recreate_materialized_view_on_evaluation = flag();
                }
                "concurrent_tasks" => {
                    let tasks = value.integer().ok().filter(|tasks| *tasks > 0);
                    let invalid = || value.error("`concurrent_tasks` must be a whole number above 0");
                    connection.concurrent_tasks = report.keep(tasks.ok_or_else(invalid));
                }
                "schema_differ_overrides" => connection.widening_is_destructive = differ_overrides(value, report),
                // Only an engine of many sorts of catalog has a use for it, and no other adapter knows the key.
                "catalog_type_overrides" if kind != "trino" => {
                    report.warnings.push(entry.error(format!("`{key}` has no effect on a {kind} connection")));
                }
                _ if keys::CONNECTION.contains(&key) => {}
                _ => drop(values.insert(key.to_owned(), value.to_json_with(&verbatim))),
            }
        }
        Self { settings: Settings::new(kind, values, root), ..connection }
    }
}

/// Whether a change of type counts as destructive. The other keys describe a warehouse, which is for its adapter to do.
fn differ_overrides(node: &Node, report: &mut Report) -> bool {
    const KEY: &str = "treat_alter_data_type_as_destructive";
    for entry in report.keep(node.entries()).unwrap_or_default().iter().filter(|entry| entry.key != KEY) {
        let warning = entry.error(format!("`schema_differ_overrides.{}` has no effect", entry.key));
        report
            .warnings
            .push(warning.with_hint(format!("only `{KEY}` has: the adapter knows what a column can become")));
    }
    node.get(KEY).and_then(|flag| report.keep(flag.boolean())).unwrap_or(false)
}

/// A scalar that JSON would spell differently stays text, so that the password `007` is not `7`.
fn verbatim(scalar: &Scalar) -> Value {
    let value = scalar.to_json();
    let respelt = value.as_number().is_some_and(|number| number.to_string() != scalar.text);
    if respelt { Value::String(scalar.text.clone()) } else { value }
}
