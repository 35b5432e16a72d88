//! Reads the YAML files that describe tables which something else maintains.

use std::collections::HashSet;

use super::context::ReadContext;
use super::definition::{self, Contents};
use super::kind::Declared;
use super::properties::{Owner, Properties};
use super::{defaults, dialects};
use crate::base::source::Fragment;
use crate::model::{Freshness, Kind, Model};
use crate::project::{Loaded, yaml};
use crate::{Result, Timestamp};

#[rustfmt::skip]
const EXTERNAL: Owner<'static> = Owner {
    noun: "an external model",
    accepts: &[&[
        "name", "columns", "description", "column_descriptions", "gateway", "audits", "owner", "tags", "grain",
        "grains", "references", "cron", "cron_tz", "interval_unit", "start", "end", "stamp", "depends_on", "dialect",
        "enabled", "project", "ignored_rules", "freshness", "change_marker",
    ]],
    misplaced: (&[], ""),
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gateway {
    Any,
    Selected,
}

/// The file's models, apart from those of other gateways.
pub(super) fn read(file: &Fragment, scope: &ReadContext<'_>) -> Vec<(Gateway, Loaded)> {
    let Some(tree) = scope.check(yaml::parse(file)) else { return Vec::new() };
    let entries = tree.list().map_err(|error| error.with_hint("start each table with `- name: schema.table`"));
    scope.check(entries).unwrap_or_default().iter().filter_map(|entry| model(entry, scope)).collect()
}

fn model(node: &yaml::Node, scope: &ReadContext<'_>) -> Option<(Gateway, Loaded)> {
    let named = node.get("dialect").filter(|dialect| !dialect.is_null());
    let choose = |name: &yaml::Node| scope.dialect().choose(name.text()?).map_err(|error| error.at(name.location()));
    let chosen = scope.check(named.map(choose).transpose())?.and_then(|dialect| dialects::with_dialect(dialect, scope));
    let scope = &scope.with_any(chosen.as_ref());
    let is_property = |entry: &&yaml::Entry| !["freshness", "change_marker"].contains(&entry.key.as_str());
    let entries = scope.check(node.entries())?.iter().filter(|entry| !entry.value.is_null()).filter(is_property);
    let property =
        |entry: &yaml::Entry| defaults::property(&entry.key, entry.location(), &entry.value, scope.dialect());
    let properties =
        Properties::new(entries.filter_map(|entry| scope.check(property(entry))).collect(), EXTERNAL, scope);
    if !definition::is_for_gateway(&properties, scope) {
        return None;
    }
    let properties = properties.with_defaults(&scope.shared.defaults.properties);
    if properties.flag("enabled", scope) == Some(false) {
        return None;
    }
    let missing = || node.error("the external model has no name").with_hint("add `name: schema.table`");
    let name = properties.require("name", scope, missing, |value| value.object(scope.names()))?;
    let header = scope.check(node.require("name").and_then(yaml::Node::fragment))?;
    let mut loaded =
        definition::build(name, &header, &properties, &Declared::plain(Kind::External), &Contents::default(), scope);
    let declared = node.get("freshness").filter(|declared| !declared.is_null());
    loaded.model.about.freshness = declared.and_then(|declared| scope.check(freshness(declared, &loaded.model, scope)));
    let declared = node.get("change_marker").filter(|declared| !declared.is_null());
    loaded.model.about.change_marker = declared.and_then(|declared| scope.check(change_marker(declared)));
    Some((if properties.own("gateway").is_some() { Gateway::Selected } else { Gateway::Any }, loaded))
}

fn change_marker(node: &yaml::Node) -> Result<String> {
    let hint = "write it like `change_marker: MAX(loaded_at), COUNT(*)`, or leave it out";
    let is_constant = |sql: &str| sql.to_lowercase().parse::<bool>().is_ok() || sql.parse::<i64>().is_ok();
    match node.text().map(|sql| sql.trim().trim_end_matches(';')) {
        Ok(sql) if is_constant(sql) => Err(node.error(format!("`{sql}` would never show a change")).with_hint(hint)),
        Ok(sql) if !sql.is_empty() => Ok(sql.to_owned()),
        _ => Err(node.error("expected SQL").with_hint(hint)),
    }
}

fn freshness(node: &yaml::Node, model: &Model, scope: &ReadContext<'_>) -> Result<Freshness> {
    node.entries()
        .map_err(|error| error.with_hint("write it like `freshness: {column: loaded_at, max_age: 6 hours}`"))?;
    node.allow_only("`freshness`", &["column", "max_age"])?;
    let age = node.require("max_age")?;
    let max_age = age.text()?.to_owned();
    Timestamp::EPOCH.after(&max_age).map_err(|error| error.at(age.location()))?;
    let named = node.require("column")?;
    let name = named.text()?;
    let columns = || model.columns.iter().map(|column| &column.name);
    let column =
        match columns().find(|column| *column == name).or(columns().find(|column| column.eq_ignore_ascii_case(name))) {
            Some(column) => column.clone(),
            None if model.columns.is_empty() => scope.dialect().fold_unquoted(name),
            None => return Err(named.error(format!("`columns` has no `{name}`")).suggest(name, columns())),
        };
    Ok(Freshness { column, max_age })
}

/// Lets a definition for the selected gateway replace one for any gateway.
pub(super) fn for_gateway(models: Vec<(Gateway, Loaded)>) -> impl Iterator<Item = Loaded> {
    let selected = models.iter().filter(|(gateway, _)| *gateway == Gateway::Selected);
    let selected: HashSet<_> = selected.map(|(_, loaded)| loaded.model.name.clone()).collect();
    models.into_iter().filter_map(move |(gateway, loaded)| {
        (gateway == Gateway::Selected || !selected.contains(&loaded.model.name)).then_some(loaded)
    })
}
