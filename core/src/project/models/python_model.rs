//! Turns a function with `@model` into a model, or into one for each of its blueprints.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::json;

use super::context::ReadContext;
use super::definition::{self, Contents, MODEL};
use super::kind::{self, Declared};
use super::properties::{Properties, Property};
use super::value::Source;
use super::{blueprints, dialects, sql_model};
use crate::base::source::Fragment;
use crate::macros;
use crate::model::{Code, Kind, Macros, Statements};
use crate::project::Loaded;
use crate::project::python::{Argument, Decorated};
use crate::python::Reuse;
use crate::{Error, ObjectName, Result};

#[derive(Deserialize)]
struct Parents {
    names: Vec<String>,
    /// The places of the calls whose argument is known only when the model runs.
    unknown: Vec<String>,
}

pub(super) fn read(decorated: &Decorated, scope: &ReadContext<'_>) -> Vec<Loaded> {
    let header = Fragment::embedded(&decorated.header.sql, &decorated.header.location);
    let property = |argument: &Argument| Property {
        name: argument.name.clone(),
        key: Source::derived(argument.name.clone(), argument.location.clone()),
        value: Source::derived(argument.sql.clone(), argument.location.clone()),
    };
    let properties = Properties::new(decorated.properties.iter().map(property).collect(), MODEL, scope)
        .with_defaults(&scope.shared.defaults.properties);
    let chosen = dialects::of_block(&properties, scope);
    let scope = &scope.with_any(chosen.as_ref());
    let mut macros = Cow::Borrowed(scope.macros);
    let mut contents = Contents { statements: statements(decorated), ..Contents::default() };
    if decorated.is_sql {
        let name = decorated.function.to_lowercase();
        contents.query = Some(Fragment::embedded(&format!("@{name}()"), &decorated.header.location));
        macros.to_mut().python.insert(name, decorated.code.clone());
    } else {
        contents.python = Some(decorated.code.clone());
    }

    let mut loaded = Vec::new();
    for blueprint in variables(decorated, &header, &properties, scope) {
        if blueprint != Macros::default() {
            macros.to_mut().blueprint = blueprint.blueprint;
            macros.to_mut().blueprint_values = blueprint.blueprint_values;
        }
        loaded.extend(model(&header, &properties, &contents, &scope.with_macros(&macros)));
    }
    loaded
}

fn statements(decorated: &Decorated) -> Statements {
    let fragment = |one: &Argument| Fragment::embedded(one.sql.trim().trim_end_matches(';'), &one.location);
    Statements {
        pre: decorated.pre_statements.iter().map(fragment).collect(),
        post: decorated.post_statements.iter().map(fragment).collect(),
        on_virtual_update: decorated.on_virtual_update.iter().map(fragment).collect(),
    }
}

/// The blueprint variables of each model.
fn variables(
    decorated: &Decorated,
    header: &Fragment,
    properties: &Properties<'_>,
    scope: &ReadContext<'_>,
) -> Vec<Macros> {
    let Some(listed) = &decorated.blueprints else {
        let written = blueprints::read(header, properties, scope).into_iter();
        return written.map(|blueprint| Macros { blueprint, ..Macros::default() }).collect();
    };
    let bytes_of_each = header.text.len() + decorated.code.sources().map(str::len).sum::<usize>();
    if !blueprints::are_in_proportion(listed.len(), bytes_of_each, &header.start(), scope) {
        return Vec::new();
    }
    let each = listed.iter().map(|variables| Macros {
        blueprint: variables.iter().map(|(name, given)| (name.clone(), given.sql.clone())).collect(),
        blueprint_values: variables
            .iter()
            .filter_map(|(name, given)| Some((name.clone(), given.value.clone()?)))
            .collect(),
        ..Macros::default()
    });
    each.collect()
}

fn model(
    header: &Fragment,
    properties: &Properties<'_>,
    contents: &Contents,
    scope: &ReadContext<'_>,
) -> Option<Loaded> {
    let Some(code) = &contents.python else { return sql_model::model(header, properties, contents, scope) };
    if !sql_model::is_enabled(header, properties, scope) {
        return None;
    }
    let name = sql_model::name(header, properties, scope)?;
    let declared = match kind::read(properties, header, scope)? {
        Declared { kind: Kind::View(_), .. } if properties.own("kind").is_none() => Declared::plain(Kind::Full),
        declared => declared,
    };
    if matches!(declared.kind, Kind::View(_) | Kind::Seed(_) | Kind::Embedded | Kind::External) {
        let error =
            Error::project(format!("a model that returns frames cannot be of the kind {}", declared.kind.name()));
        let place = properties.location("kind").unwrap_or_else(|| header.start());
        scope.fail(error.with_hint("use FULL or an incremental kind, or return SQL with `is_sql=True`").at(place));
    }
    let faults = scope.faults();
    let mut loaded = definition::build(name, header, properties, &declared, contents, scope);
    let model = &mut loaded.model;
    if model.columns.is_empty() && scope.faults() == faults && !properties.is_misspelt("columns") {
        let error = Error::project("a model that returns frames needs `columns`").at(header.start());
        scope.fail(error.with_hint(r#"write them like `columns={"id": "int"}`"#));
    }
    if properties.own("depends_on").is_none() {
        let scope = scope.with_model(&model.name, None);
        let found = scope.check(parents(code, &scope).map_err(|error| error.at(header.start())));
        model.reads.extend(found.into_iter().flatten());
        model.reads_itself |= model.reads.remove(&model.name);
        loaded.statement_reads.retain(|table| !model.reads.contains(table));
    }
    Some(loaded)
}

/// The models that the code passes to `resolve_table`.
fn parents(code: &Code, scope: &ReadContext<'_>) -> Result<BTreeSet<ObjectName>> {
    if !code.sources().any(|source| source.contains("table")) {
        return Ok(BTreeSet::new());
    }
    let found: Parents =
        macros::python::ask(&scope.context(), "parents", code, json!({}), Reuse::InLaterCommands)?.read()?;
    if let Some(place) = found.unknown.first() {
        return Err(Error::project(format!("the table that is resolved at {place} is not known until the model runs"))
            .with_hint("list the model's parents in `depends_on`"));
    }
    let parse = |name: &String| {
        let error = || Error::project(format!("`{name}`, which it resolves, is not the name of a model"));
        scope
            .names()
            .parse_among(name, |bare| scope.macros.bare_models.contains(bare.name()))
            .ok_or_else(|| error().with_hint("write it as `schema.name`"))
    };
    found.names.iter().map(parse).collect()
}
