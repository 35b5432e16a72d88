//! Reads `model_defaults`, and turns properties that are written in YAML into the SQL that a `MODEL` block would hold.

use super::properties::Property;
use super::value::Source;
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::model::Statements;
use crate::project::config::Config;
use crate::project::text;
use crate::project::yaml::{self, Node, ScalarKind};
use crate::{Error, Location, Result};

const CRON_ALIASES: [&str; 7] = ["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"];

#[derive(Default)]
pub(super) struct Defaults {
    pub(super) properties: Vec<Property>,
    pub(super) kind_options: Vec<Property>,
    /// The project's, unless it is the warehouse's own.
    pub(super) dialect: Option<String>,
    pub(super) statements: Statements,
}

impl Defaults {
    pub(super) fn read(config: &Config, dialect: &Dialect, errors: &mut Vec<Error>) -> Self {
        let mut defaults = Self::default();
        match config.chosen_dialect(dialect) {
            Ok(chosen) => defaults.dialect = chosen,
            Err(error) => errors.push(error.at(dialect_location(config))),
        }
        let dialect = dialect.source(defaults.dialect.as_deref());
        for (name, node) in &config.model_defaults {
            errors.extend(defaults.add(name, node, dialect).err());
        }
        defaults
    }

    fn add(&mut self, name: &str, node: &Node, dialect: &Dialect) -> Result<()> {
        let statements = || node.one_or_many().iter().map(statement).collect::<Result<Vec<_>>>();
        match name {
            "pre_statements" => self.statements.pre = statements()?,
            "post_statements" => self.statements.post = statements()?,
            "on_virtual_update" => self.statements.on_virtual_update = statements()?,
            "on_destructive_change" | "on_additive_change" | "batch_concurrency" => {
                self.kind_options.push(property(name, node.location(), node, dialect)?);
            }
            _ => self.properties.push(property(name, node.location(), node, dialect)?),
        }
        Ok(())
    }
}

fn statement(node: &Node) -> Result<Fragment> {
    let sql = node.fragment().map_err(|error| error.with_hint("put the statement in quotes"))?;
    Ok(sql.slice(0..sql.text.trim_end().trim_end_matches(';').len()))
}

/// Where the project's file sets the dialect, or else its top. The line is not shown, since it could hold a secret.
fn dialect_location(config: &Config) -> Location {
    let file =
        ["config.yaml", "config.yml", "config.py"].iter().find_map(|name| text::read(&config.root, name.as_ref()).ok());
    let file = file.unwrap_or_else(|| Fragment::new("config.yaml", ""));
    let start = file.text.find("dialect:").or_else(|| file.text.find("dialect")).unwrap_or(0);
    Location { text: None, ..file.location(start..start) }
}

pub(super) fn property(name: &str, key: Location, node: &Node, dialect: &Dialect) -> Result<Property> {
    let sql = match (name, &node.value) {
        ("kind", yaml::YamlValue::Map(_)) => kind(node, dialect)?,
        ("audits", _) => list(node.one_or_many().iter().map(audit))?,
        ("columns", _) => list(
            node.entries()?
                .iter()
                .map(|column| Ok(format!("{} {}", column_name(&column.key, dialect), column.value.text()?))),
        )?,
        ("description", _) => dialect.string(node.text()?),
        ("enabled" | "allow_partials" | "optimize_query" | "formatting", _) => {
            node.boolean().map_or_else(|_| constant(node, dialect), |flag| flag.to_string())
        }
        ("kind" | "grain" | "grains" | "references", _) => verbatim(node)?,
        _ => constant(node, dialect),
    };
    let key = Source::derived(name.to_owned(), key);
    Ok(Property { name: name.to_lowercase(), key, value: Source::derived(sql, node.location()) })
}

fn list(items: impl Iterator<Item = Result<String>>) -> Result<String> {
    Ok(format!("({})", items.collect::<Result<Vec<_>>>()?.join(", ")))
}

/// A plain word follows the dialect's case rules, as does a name in its quotes. Any other name is exact.
fn column_name(key: &str, dialect: &Dialect) -> String {
    let is_word =
        key.starts_with(|first: char| first.is_alphabetic() || first == '_') && key.chars().all(is_word_character);
    if is_word || key.starts_with(dialect.identifier_quote) { key.to_owned() } else { dialect.quote(key) }
}

/// Text that is SQL already.
fn verbatim(node: &Node) -> Result<String> {
    match &node.value {
        yaml::YamlValue::List(items) => list(items.iter().map(verbatim)),
        _ => node.text().map(str::to_owned),
    }
}

/// A value as a constant of SQL, unless it is a macro.
fn constant(node: &Node, dialect: &Dialect) -> String {
    match &node.value {
        yaml::YamlValue::Scalar(_) if node.is_null() => "NULL".into(),
        yaml::YamlValue::Scalar(scalar) => match scalar.to_json() {
            serde_json::Value::String(text) if is_macro(&text) && scalar.kind == ScalarKind::Text => text,
            serde_json::Value::String(text) => dialect.string(&text),
            other => other.to_string(),
        },
        yaml::YamlValue::List(items) => {
            format!("[{}]", items.iter().map(|item| constant(item, dialect)).collect::<Vec<_>>().join(", "))
        }
        yaml::YamlValue::Map(entries) => {
            let pair =
                |entry: &yaml::Entry| format!("{} = {}", dialect.string(&entry.key), constant(&entry.value, dialect));
            format!("({})", entries.iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    }
}

fn is_macro(text: &str) -> bool {
    let is_call = text.trim_end().ends_with([')', '\'']);
    let is_variable = text.chars().all(|character| character.is_alphanumeric() || "@_{}".contains(character));
    text.starts_with('@') && (is_call || is_variable) && !CRON_ALIASES.contains(&text.to_lowercase().as_str())
}

/// `{name: VIEW, materialized: true}`.
fn kind(node: &Node, dialect: &Dialect) -> Result<String> {
    let option = |entry: &yaml::Entry| {
        let value = match (entry.key.as_str(), entry.value.get("column")) {
            ("time_column", Some(column)) => {
                let format = entry.value.get("format").map(|format| Ok(constant(format, dialect)));
                list([verbatim(column)].into_iter().chain(format))?
            }
            ("unique_key" | "columns" | "when_matched" | "merge_filter", _) => verbatim(&entry.value)?,
            _ => constant(&entry.value, dialect),
        };
        Ok(format!("{} {value}", entry.key))
    };
    let options = node.entries()?.iter().filter(|entry| entry.key != "name");
    Ok(format!("{} {}", node.require("name")?.text()?, list(options.map(option))?))
}

/// `not_null(columns := (id))`, or `{name: not_null, columns: "(id)"}`.
fn audit(node: &Node) -> Result<String> {
    let yaml::YamlValue::Map(entries) = &node.value else { return verbatim(node) };
    let arguments = entries.iter().filter(|entry| entry.key != "name");
    let arguments = list(arguments.map(|entry| Ok(format!("{} := {}", entry.key, verbatim(&entry.value)?))))?;
    Ok(format!("{}{arguments}", node.require("name")?.text()?))
}
