//! Turns the properties and the body of one definition into a model.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::audits::{self, Definition};
use super::context::ReadContext;
use super::kind::{self, Declared};
use super::properties::{Owner, Properties};
use super::statements::Statement;
use super::value::{PropertyValue, Source};
use super::{dialects, schedule, signals, storage};
use crate::adapter::Column;
use crate::base::source::Fragment;
use crate::macros::{self, RuntimeStage};
use crate::model::{About, Code, GrantLayer, Grants, Kind, Macros, Model, Savings, Statements};
use crate::project::{Loaded, seed};
use crate::sql::outputs::SelectList;
use crate::sql::{self, lexer};
use crate::{Error, ObjectName, Result};

#[rustfmt::skip]
pub(crate) const PROPERTIES: &[&[&str]] = &[&[
    "name", "kind", "cron", "cron_tz", "interval_unit", "start", "end", "allow_partials", "columns", "depends_on",
    "audits", "enabled", "stamp", "blueprints", "dialect", "gateway", "owner", "description", "column_descriptions",
    "tags", "grain", "grains", "references", "project", "ignored_rules", "partitioned_by", "clustered_by",
    "table_format", "storage_format", "physical_properties", "table_properties", "virtual_properties",
    "session_properties", "grants", "grants_target_layer", "physical_version", "signals", "optimize_query",
    "validate_query", "formatting", "retention", "skip_unchanged", "follow_late_data", "physical_schema_override",
]];

pub(super) const MODEL: Owner<'static> = Owner {
    noun: "a model",
    accepts: PROPERTIES,
    misplaced: (kind::OPTIONS, "it is an option of a kind, so it goes in brackets after the kind's name"),
};

/// What follows the properties in a model's file.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) query: Option<Fragment>,
    pub(super) python: Option<Arc<Code>>,
    /// What stands after the query's last token, where the last column's comment can be.
    pub(super) after_query: String,
    pub(super) statements: Statements,
    pub(super) audits: Vec<Definition>,
    pub(super) description: Option<String>,
}

/// The properties of `MODEL (...)` or `AUDIT (...)`.
pub(super) fn block(statement: &Statement, owner: Owner<'_>, scope: &ReadContext<'_>) -> Option<Properties<'static>> {
    Source::written(statement.sql.clone()).read(scope.dialect(), |block| {
        let list = block.call().and_then(|(_, list)| list.inside());
        let example = format!("`{} (name ...);`", block.tokens.first().map_or("", |word| word.text));
        let list = scope.check(list.ok_or_else(|| block.expected("properties in brackets", &example)))?;
        Some(Properties::parse(list, owner, scope))
    })
}

/// Builds as much of a model as its faults allow, so that one run reports them all.
pub(super) fn build(
    name: ObjectName,
    header: &Fragment,
    properties: &Properties<'_>,
    declared: &Declared<'_>,
    body: &Contents,
    scope: &ReadContext<'_>,
) -> Loaded {
    let scope = &scope.with_model(&name, Some(declared.kind.name()));
    let mut schedule = schedule::read(properties, &declared.options, scope);
    if !declared.kind.is_incremental() {
        schedule.batch_size = None;
    }
    let mut model = Model {
        query: body.query.clone().filter(|_| declared.kind != Kind::External),
        python: body.python.clone(),
        signals: signals::applied(properties, scope),
        columns: properties.read("columns", scope, |list| columns(list, scope)).unwrap_or_default(),
        reads: depends_on(properties, scope).collect(),
        policy: declared.policy(scope),
        savings: Savings {
            skip_unchanged: properties.flag("skip_unchanged", scope),
            follow_late_data: properties.flag("follow_late_data", scope),
        },
        grants: grants(properties, &declared.kind, scope),
        stamp: properties.text("stamp", scope),
        about: about(properties, scope),
        ..Model::new(name.clone(), header.clone(), declared.kind.clone(), schedule)
    };
    model.about.description = model.about.description.or_else(|| body.description.clone());
    if model.kind != Kind::Embedded {
        model.audits = audits::applied(properties, &body.audits, scope);
    } else if let Some(audits) = properties.own("audits") {
        let error = Error::project("an EMBEDDED model has no data to audit").at(audits.key.location());
        scope.fail(error.with_hint("move the audits to a model that reads it, or use the kind VIEW"));
    }
    if model.kind.is_stored() {
        let join = |defaults: &[Fragment], own: &[Fragment]| [defaults, own].concat();
        let defaults = &scope.shared.defaults.statements;
        let own = &body.statements;
        model.statements = Statements {
            pre: join(&defaults.pre, &own.pre),
            post: join(&defaults.post, &own.post),
            on_virtual_update: join(&defaults.on_virtual_update, &own.on_virtual_update),
        };
    } else if let Some(statement) = all(&body.statements).next() {
        let warning = Error::project(format!("the statements of an {} model never run", model.kind.name()));
        scope.warn(warning.with_hint("remove them, or use another kind").at(statement.start()));
    }
    storage::read(&mut model, properties, &declared.options, scope);
    model.physical_version = physical_version(&model, properties, scope);
    check_others(properties, scope);
    dialects::translate_terms(&mut model, scope);
    inspect_seed(&mut model, &declared.options, scope);
    let mut statement_reads = read_query(&mut model, properties, declared, body, scope);
    model.reads_itself = model.reads.remove(&name) || statement_reads.contains(&name);
    statement_reads.extend(read_statements(&model, scope));
    statement_reads.retain(|table| *table != name && !model.reads.contains(table));
    model.macros = used_macros(&model, scope);
    let tables = model.reads.iter().chain(&statement_reads).chain([&name]).map(ObjectName::name);
    model.macros.bare_models =
        tables.filter(|table| scope.macros.bare_models.contains(*table)).map(str::to_owned).collect();
    let is_bare = properties.read("name", scope, |written| Ok(written.bare_object(scope.names()).is_some()));
    model.macros.bare_models.extend((is_bare == Some(true)).then(|| name.name().to_owned()));
    for audit in &mut model.audits {
        let is_named = |bare: &String| audit.reads.iter().chain([&name]).any(|table| table.name() == bare);
        audit.macros.bare_models.retain(is_named);
    }
    Loaded { model, statement_reads }
}

fn used_macros(model: &Model, scope: &ReadContext<'_>) -> Macros {
    let Statements { pre, post, on_virtual_update } = &model.statements;
    let for_data = || model.query.iter().chain(pre).chain(post).chain(merge_sql(&model.kind));
    let code = model.python.as_deref();
    let mut used = macros::used_with(code, for_data().chain(on_virtual_update), scope.macros, scope.dialect());
    if !(on_virtual_update.is_empty() || used.python.is_empty()) {
        let needed = macros::used_with(code, for_data(), scope.macros, scope.dialect()).python;
        for (_, code) in used.python.iter_mut().filter(|(name, _)| !needed.contains_key(*name)) {
            Arc::make_mut(code).metadata_only = true;
        }
    }
    used
}

fn all(statements: &Statements) -> impl Iterator<Item = &Fragment> {
    statements.pre.iter().chain(&statements.post).chain(&statements.on_virtual_update)
}

fn merge_sql(kind: &Kind) -> impl Iterator<Item = &Fragment> {
    let merge = if let Kind::UniqueKey(merge) = kind { Some(merge) } else { None };
    merge.into_iter().flat_map(|merge| merge.when_matched.iter().chain(&merge.merge_filter))
}

/// Takes what the query tells about the model, and gives the tables that it names only while it is being evaluated.
fn read_query(
    model: &mut Model,
    properties: &Properties<'_>,
    declared: &Declared<'_>,
    body: &Contents,
    scope: &ReadContext<'_>,
) -> BTreeSet<ObjectName> {
    let Some(query) = &model.query else { return BTreeSet::new() };
    let Some(expansion) = scope.expand(query) else { return BTreeSet::new() };
    let guarded = if expansion.varies { scope.reads_at(query, RuntimeStage::Evaluating).0 } else { Vec::new() };
    model.reads.extend(scope.tables(&expansion.sql));

    let sql = expansion.sql + &body.after_query;
    let mut tokens = lexer::tokenize(&sql, scope.dialect());
    if tokens.iter().all(|token| token.is(";")) {
        let error = Error::project("the query is empty once its macros are expanded").at(query.start());
        scope.fail(error.with_hint("to leave the model out, set `enabled false`"));
    }
    tokens.retain(|token| !token.is(";"));
    let list = SelectList::find(&tokens, scope.dialect());
    if let Some(list) = list.as_ref().filter(|_| properties.own("column_descriptions").is_none()) {
        model.about.column_descriptions = list.descriptions(&sql);
    }
    if let (Kind::TimeRange(time), Some(place)) = (&model.kind, declared.options.own("time_column"))
        && !time.name.is_empty()
    {
        let is_time = |column: &Column| scope.dialect().same_column(&column.name, &time.name);
        let (source, others): (_, Vec<_>) = match list {
            _ if !model.columns.is_empty() && !model.columns.iter().any(is_time) => {
                ("`columns`", model.columns.iter().map(|column| column.name.clone()).collect())
            }
            Some(list) if model.columns.is_empty() && !expansion.varies && list.lacks(&time.name) => {
                ("the query's select list", list.names().collect())
            }
            _ => return guarded.into_iter().collect(),
        };
        let error = Error::project(format!("the time column `{}` is not in {source}", time.name));
        let error = error.with_hint("add it there, or name another column").suggest(&time.name, others);
        scope.fail(error.at(place.value.location()));
    }
    guarded.into_iter().collect()
}

fn read_statements(model: &Model, scope: &ReadContext<'_>) -> Vec<ObjectName> {
    let mut tables = Vec::new();
    let Statements { pre, post, on_virtual_update } = &model.statements;
    for statement in pre.iter().chain(post).chain(merge_sql(&model.kind)) {
        let (evaluating, varies) = scope.reads_at(statement, RuntimeStage::Evaluating);
        tables.extend(evaluating);
        if varies {
            tables.extend(scope.reads_at(statement, RuntimeStage::Creating).0);
        }
    }
    tables.extend(on_virtual_update.iter().flat_map(|statement| scope.reads_at(statement, RuntimeStage::Promoting).0));
    tables
}

fn inspect_seed(model: &mut Model, options: &Properties<'_>, scope: &ReadContext<'_>) {
    let (Kind::Seed(file), Some(place)) = (&mut model.kind, options.own("path")) else { return };
    if file.path.is_empty() {
        return;
    }
    let seeds = seed::CachedSeeds::new(scope.shared.config);
    let inspection = seeds.inspect(&file.path, &file.settings, &model.columns, scope.dialect());
    let place = options.own("csv_settings").unwrap_or(place);
    if let Some(inspection) = scope.check(inspection.map_err(|error| error.at(place.value.location()))) {
        model.columns = inspection.columns;
        file.content = inspection.content;
        file.by_column = inspection.by_column;
        file.listing = Some(inspection.listing);
        inspection.warnings.into_iter().for_each(|warning| scope.warn(warning.at(place.value.location())));
    }
}

fn columns(list: PropertyValue<'_>, scope: &ReadContext<'_>) -> Result<Vec<Column>> {
    const CONSTRAINTS: [&str; 10] =
        ["NOT", "NULL", "PRIMARY", "UNIQUE", "DEFAULT", "CHECK", "REFERENCES", "COMMENT", "OPTIONS", "ENCODE"];
    let mut seen = BTreeSet::new();
    let mut nesting = 0;
    let items = list.bare().tokens.split(|token| {
        nesting += depth_change(token);
        nesting == 0 && token.is(",")
    });
    let column = |item: PropertyValue<'_>| {
        let (name, rest) = item.tokens.split_at(1);
        let mut depth = 0;
        let length = rest.iter().position(|token| {
            depth += depth_change(token);
            depth == 0 && token.is_any(&CONSTRAINTS)
        });
        let (data_type, constraints) = rest.split_at(length.unwrap_or(rest.len()));
        if !constraints.is_empty() {
            let warning = item.part(constraints).error("only a column's name and type are used");
            scope.warn(warning.with_hint("state a rule with an audit, such as `not_null`"));
        }
        let name = item.part(name).column()?;
        let data_type = item.part(data_type);
        if data_type.tokens.is_empty() {
            Err(item.expected("a column and its type", "`id INT`"))
        } else if !seen.insert(name.clone()) {
            Err(item.error(format!("the column `{name}` is declared twice")).with_hint("remove or rename one of them"))
        } else {
            Ok(Column::new(name, sql::rewrite_type(data_type.sql(), item.dialect)))
        }
    };
    items.filter(|tokens| !tokens.is_empty()).map(|tokens| list.part(tokens)).map(column).collect()
}

/// A type such as `STRUCT<a INT, b INT>` has commas within its angle brackets.
fn depth_change(token: &lexer::Token<'_>) -> isize {
    token.nesting() + isize::from(token.is("<")) - isize::from(token.is(">"))
}

pub(super) fn depends_on(
    properties: &Properties<'_>,
    scope: &ReadContext<'_>,
) -> impl Iterator<Item = ObjectName> + use<> {
    let table = |item: PropertyValue<'_>| {
        let model = item.bare_object(scope.names()).filter(|name| scope.macros.bare_models.contains(name.name()));
        model.map_or_else(|| item.object(scope.names()), Ok)
    };
    properties.read("depends_on", scope, |list| list.list(table)).into_iter().flatten()
}

pub(super) fn about(properties: &Properties<'_>, scope: &ReadContext<'_>) -> About {
    let texts = |name| properties.read(name, scope, |list| list.list(PropertyValue::text)).unwrap_or_default();
    let grain = properties.read("grain", scope, |grain| grain.list(PropertyValue::expression));
    let grains = properties.read("grains", scope, |grains| grains.list(PropertyValue::expressions));
    let column_descriptions = properties.read("column_descriptions", scope, |pairs| {
        let name = |key: PropertyValue<'_>| key.column().or_else(|_| key.text());
        pairs.pairs()?.into_iter().map(|(key, value)| Ok((name(key)?, value.text()?))).collect()
    });
    About {
        freshness: None,
        change_marker: None,
        owner: properties.text("owner", scope),
        description: properties.text("description", scope),
        column_descriptions: column_descriptions.unwrap_or_default(),
        tags: texts("tags"),
        grains: grain.into_iter().chain(grains.into_iter().flatten()).filter(|grain| !grain.is_empty()).collect(),
        references: properties
            .read("references", scope, |list| list.list(PropertyValue::expression))
            .unwrap_or_default(),
        project: scope.shared.config.project.clone().or(properties.text("project", scope)),
        ignored_rules: texts("ignored_rules").iter().map(|rule| rule.to_lowercase()).collect(),
    }
}

fn grants(properties: &Properties<'_>, kind: &Kind, scope: &ReadContext<'_>) -> Grants {
    const LAYERS: [(&str, GrantLayer); 3] =
        [("virtual", GrantLayer::Virtual), ("physical", GrantLayer::Physical), ("all", GrantLayer::All)];
    let privileges = properties.read("grants", scope, |pairs| {
        if !kind.is_stored() {
            let error = pairs.error(format!("an {} model has no table or view to grant access to", kind.name()));
            return Err(error.with_hint("remove this property"));
        }
        let grantees = |list: PropertyValue<'_>| {
            list.items()
                .into_iter()
                .filter(|item| !item.is_null())
                .map(PropertyValue::text)
                .collect::<Result<BTreeSet<_>>>()
        };
        pairs.pairs()?.into_iter().map(|(privilege, list)| Ok((privilege.text()?, grantees(list)?))).collect()
    });
    let layer = properties.read("grants_target_layer", scope, |value| value.choice("layer", &LAYERS));
    Grants { privileges: privileges.unwrap_or_default(), layer: layer.unwrap_or_default() }
}

/// Checks the properties that leave no trace in a model.
fn check_others(properties: &Properties<'_>, scope: &ReadContext<'_>) {
    for name in ["optimize_query", "validate_query", "formatting"] {
        properties.flag(name, scope);
    }
    properties.read("retention", scope, |value| value.at_least(0));
}

/// It becomes a part of a name, so it is held to what any warehouse allows there.
fn physical_version(model: &Model, properties: &Properties<'_>, scope: &ReadContext<'_>) -> Option<String> {
    properties.read("physical_version", scope, |value| {
        if !model.policy.forward_only {
            return Err(value.error("only a forward-only model can set it").with_hint("remove this property"));
        }
        let text = value.text().unwrap_or_else(|_| value.sql().to_owned());
        Ok(text.replace(|character: char| !character.is_ascii_alphanumeric(), "_"))
    })
}

/// Whether a model is for the selected gateway, or names none.
pub(super) fn is_for_gateway(properties: &Properties<'_>, scope: &ReadContext<'_>) -> bool {
    properties.text("gateway", scope).is_none_or(|gateway| gateway.eq_ignore_ascii_case(&scope.shared.config.gateway))
}
