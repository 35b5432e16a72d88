//! The rows of an input or an output, however the test gives them.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::base::source::Fragment;
use crate::project::config::Config;
use crate::project::text;
use crate::project::yaml::{self, Entry, Node, Scalar, ScalarKind};
use crate::{Error, Location, Result};

const KEYS: &[&str] = &["rows", "query", "format", "path", "csv_settings", "columns", "partial"];

pub(super) enum Data {
    Rows(Dataset),
    Query(Fragment),
}

#[derive(Default)]
pub(super) struct Dataset {
    /// Each name as it is written, and where it first stands.
    pub(super) columns: Vec<(String, Location)>,
    /// A row may be shorter than `columns`.
    pub(super) rows: Vec<Vec<TestValue>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TestValue {
    Null,
    Scalar(Scalar),
    List(Vec<TestValue>),
    Map(Vec<(String, TestValue)>),
}

impl Data {
    pub(super) fn read(entry: &Entry, config: &Config, warnings: &mut Vec<Error>) -> Result<Self> {
        let node = &entry.value;
        match node.value {
            yaml::YamlValue::List(_) => return Dataset::from_yaml(node).map(Self::Rows),
            yaml::YamlValue::Map(_) => warnings.extend(node.allow_only(&format!("`{}`", entry.key), KEYS).err()),
            yaml::YamlValue::Scalar(_) => {}
        }
        let is_csv = match node.get("format").map(|format| (format.text(), format)) {
            None | Some((Ok("yaml"), _)) => false,
            Some((Ok("csv"), _)) => true,
            Some((_, format)) => return Err(format.error("`format` must be `yaml` or `csv`")),
        };
        let csv = |text: &Fragment| super::csv::read(text, node.get("csv_settings"));
        let table = match (node.get("query"), node.get("path"), node.get("rows")) {
            (Some(query), None, None) => return query.fragment().map(Self::Query),
            (Some(query), ..) => return Err(query.error("`query` cannot go with `rows` or `path`")),
            (None, Some(path), _) if is_csv => csv(&file(path, config)?),
            (None, Some(path), _) => {
                let tree = config.parse_yaml(&file(path, config)?)?;
                Dataset::from_yaml(tree.get("rows").unwrap_or(&tree))
            }
            (None, None, Some(rows)) if is_csv => csv(&rows.fragment()?),
            (None, None, Some(rows)) => Dataset::from_yaml(rows),
            (None, None, None) => Err(entry
                .error(format!("`{}` has no rows", entry.key))
                .with_hint("give a list of rows, or `rows`, `path` or `query`; `[]` is an empty table")),
        };
        table.map(Self::Rows)
    }
}

/// The file that `path` names, from the project's folder or else from the test's.
fn file(node: &Node, config: &Config) -> Result<Fragment> {
    let path = Path::new(node.text()?);
    let location = node.location();
    let beside = Path::new(&location.path).with_file_name(path);
    let is_beside = !config.root.join(path).exists() && config.root.join(&beside).exists();
    text::read(&config.root, if is_beside { &beside } else { path }).map_err(|error| error.at(location))
}

impl Dataset {
    fn from_yaml(node: &Node) -> Result<Self> {
        let hint = "write each row as `- column: value`, or add `format: csv`";
        let mut table = Self::default();
        let mut index = HashMap::new();
        for item in node.list().map_err(|error| error.with_hint(hint))? {
            let mut row = vec![TestValue::Null; table.columns.len()];
            for entry in item.entries().map_err(|error| error.with_hint(hint))? {
                let column = *index.entry(entry.key.as_str()).or_insert_with(|| {
                    table.columns.push((entry.key.clone(), entry.location()));
                    row.push(TestValue::Null);
                    row.len() - 1
                });
                row[column] = TestValue::from_yaml(&entry.value);
            }
            table.rows.push(row);
        }
        Ok(table)
    }

    /// The values of the written columns that mean one column: rows may spell its name differently.
    pub(super) fn values<'a>(&'a self, sources: &'a [usize]) -> impl Iterator<Item = &'a TestValue> + Clone {
        self.rows.iter().map(move |row| {
            let mut values = sources.iter().filter_map(|&source| row.get(source));
            values.find(|value| **value != TestValue::Null).unwrap_or(&TestValue::Null)
        })
    }
}

impl TestValue {
    fn from_yaml(node: &Node) -> Self {
        match &node.value {
            _ if node.is_null() => Self::Null,
            yaml::YamlValue::Scalar(scalar) => Self::Scalar(scalar.clone()),
            yaml::YamlValue::List(items) => Self::List(items.iter().map(Self::from_yaml).collect()),
            yaml::YamlValue::Map(entries) => {
                Self::Map(entries.iter().map(|entry| (entry.key.clone(), Self::from_yaml(&entry.value))).collect())
            }
        }
    }

    pub(super) fn from_cell(cell: Option<String>) -> Self {
        cell.map_or(Self::Null, |text| Self::Scalar(Scalar { text, kind: ScalarKind::Text }))
    }

    /// As it is written, with lists and mappings in JSON.
    pub(super) fn to_cell(&self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Scalar(scalar) if scalar.kind == ScalarKind::Boolean => Some(scalar.text.to_lowercase()),
            Self::Scalar(scalar) => Some(scalar.text.clone()),
            nested => Some(nested.to_json().to_string()),
        }
    }

    pub(super) fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Scalar(scalar) => scalar.to_json(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (key.clone(), value.to_json())).collect(),
        }
    }
}

/// A YAML number as SQL and Rust read it, or `None` for anything else. `.nan` is `nan`, and `.inf` is `infinity`.
pub(super) fn number(scalar: &Scalar) -> Option<String> {
    match scalar.kind {
        ScalarKind::Integer => Some(scalar.integer().map_or_else(|| scalar.text.replace('_', ""), |n| n.to_string())),
        ScalarKind::Float => {
            Some(scalar.text.to_lowercase().replace('_', "").replace(".nan", "nan").replace(".inf", "infinity"))
        }
        _ => None,
    }
}
