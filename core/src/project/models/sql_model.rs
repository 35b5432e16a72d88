//! Reads one `.sql` file of the `models` folder.

use std::borrow::Cow;

use super::context::ReadContext;
use super::definition::{self, Contents, MODEL};
use super::kind::{self, Declared};
use super::properties::Properties;
use super::statements::{self, Role, Statement};
use super::{audits, blueprints, dialects, gateways};
use crate::base::source::Fragment;
use crate::model::Kind;
use crate::project::Loaded;
use crate::sql::lexer::{self, Token};
use crate::{Error, ObjectName};

/// The file's model, or one for each of its blueprints, and any standalone audits in it.
pub(super) fn read(file: &Fragment, scope: &ReadContext<'_>) -> Vec<Loaded> {
    let lexing = dialects::of_file(file, scope);
    let scope = &scope.with_any(lexing.as_ref());
    let Some(statements) = scope.check(statements::split(file, scope.dialect())) else { return Vec::new() };
    let Some((header, rest)) = statements.split_first() else {
        let warning = Error::project("the file defines no model").at(file.location(0..0));
        scope.warn(warning.with_hint("delete it, or list it in `ignore_patterns`"));
        return Vec::new();
    };
    if header.role != Role::Model {
        let error =
            header.error("the file does not start with a MODEL block", "start it with `MODEL (name schema.table);`");
        scope.fail(error.suggest(header.sql.text.split([' ', '(', '\n']).next().unwrap_or_default(), ["MODEL"]));
        return Vec::new();
    }
    let Some(properties) = definition::block(header, MODEL, scope) else { return Vec::new() };
    let chosen = dialects::of_block(&properties, scope);
    let scope = &scope.with_any(chosen.as_ref());
    let properties = properties.with_defaults(&scope.shared.defaults.properties);
    let (mut body, definitions) = body(file, rest, scope);
    body.description = statements::leading_comments(file, header, scope.dialect());

    let mut loaded: Vec<_> = body.audits.iter().filter_map(|audit| audit.to_node(scope)).collect();
    let mut macros = Cow::Borrowed(scope.macros);
    if !definitions.is_empty() {
        macros.to_mut().definitions = definitions;
    }
    let headers = blueprints::Headers::new(header, &properties);
    for blueprint in blueprints::read(file, &properties, scope) {
        let header = headers.of(&blueprint);
        // A deployed model comes with its variables, and without `blueprints`.
        let blueprint = if blueprint.is_empty() { scope.macros.blueprint.clone() } else { blueprint };
        if blueprint != macros.blueprint {
            macros.to_mut().blueprint = blueprint;
        }
        loaded.extend(model(&header.sql, &properties, &body, &scope.with_macros(&macros)));
    }
    loaded
}

/// Whether a model is loaded at all, and with the settings of the gateway that is being read.
pub(super) fn is_enabled(header: &Fragment, properties: &Properties<'_>, scope: &ReadContext<'_>) -> bool {
    // One that is plainly off needs no gateway.
    let is_off = properties.get("enabled").is_some_and(|flag| flag.value.sql.text.eq_ignore_ascii_case("false"));
    !is_off && gateways::is_due(header, properties, scope) && properties.flag("enabled", scope) != Some(false)
}

pub(super) fn model(
    header: &Fragment,
    properties: &Properties<'_>,
    body: &Contents,
    scope: &ReadContext<'_>,
) -> Option<Loaded> {
    if !is_enabled(header, properties, scope) {
        return None;
    }
    let name = name(header, properties, scope);
    let declared = kind::read(properties, header, scope);
    match (declared.as_ref().map(|declared| &declared.kind), &body.query) {
        (Some(Kind::Seed(_)), Some(query)) => {
            let error = Error::project("a SEED model has no query").at(query.start());
            scope.fail(error.with_hint("remove the query, or use another kind"));
        }
        (Some(Kind::External), Some(query)) => {
            let warning = Error::project("the query of an EXTERNAL model is never run").at(query.start());
            scope.warn(warning.with_hint("remove it, and declare the table's `columns`"));
        }
        (None | Some(Kind::Seed(_) | Kind::External), None) | (_, Some(_)) => {}
        (Some(_), None) => {
            let error = Error::project("the model has no query").with_hint("follow the MODEL block with one SELECT");
            let other = body.statements.pre.last().unwrap_or(header);
            scope.fail(
                error.suggest(other.text.split_whitespace().next().unwrap_or_default(), ["SELECT"]).at(other.start()),
            );
        }
    }
    // With stand-ins for a faulty name or kind, the rest is still checked.
    let declared = declared.unwrap_or_else(|| Declared::plain(Kind::Full));
    let stand_in = || ObjectName::new("unnamed", &header.path);
    let loaded = definition::build(name.clone().unwrap_or_else(stand_in), header, properties, &declared, body, scope);
    name.map(|_| loaded)
}

pub(super) fn name(header: &Fragment, properties: &Properties<'_>, scope: &ReadContext<'_>) -> Option<ObjectName> {
    let error = |message: &str, hint: &str| Error::project(message).with_hint(hint).at(header.start());
    if scope.shared.config.infer_names && properties.own("name").is_none() {
        let path = header.path.rsplit_once('.').map_or("", |(stem, _)| stem);
        let parts: Vec<_> = path.split('/').skip(1).map(|part| scope.dialect().fold_unquoted(part)).collect();
        let hint = "move the file to a folder that is named after its schema, or give it a `name`";
        let name = scope.names().object(&parts[parts.len().saturating_sub(3)..]);
        return scope.check(name.ok_or_else(|| error("the model's schema cannot be inferred from its path", hint)));
    }
    let missing = || error("the model has no name", "add a property like `name shop.orders`");
    properties.require("name", scope, missing, |value| {
        value.bare_object(scope.names()).map_or_else(|| value.object(scope.names()), Ok)
    })
}

/// Sorts the statements after the `MODEL` block. The second result is the `@DEF` statements.
fn body(file: &Fragment, statements: &[Statement], scope: &ReadContext<'_>) -> (Contents, Vec<Fragment>) {
    let mut body = Contents::default();
    let mut definitions = Vec::new();
    let mut own = Vec::new();
    let mut virtual_update = None;
    let mut index = 0;
    while let Some(statement) = statements.get(index) {
        index += 1;
        match (statement.role, virtual_update) {
            (Role::Audit, _) => {
                let rest = &statements[index..];
                let count = rest.iter().take_while(|next| next.role == Role::Definition).count();
                let count = count + usize::from(rest.get(count).is_some_and(|next| next.role != Role::Audit));
                for audit in audits::definitions(&statements[index - 1..index + count], scope) {
                    match body.audits.iter().find(|earlier| earlier.name == audit.name) {
                        Some(earlier) => scope.fail(audits::duplicate(earlier, &audit)),
                        None => body.audits.push(audit),
                    }
                }
                index += count;
            }
            (Role::Model, _) => {
                scope.fail(statement.error("the file has a second MODEL block", "give each model a file of its own"));
                break;
            }
            (Role::Definition, _) => definitions.push(statement.sql.clone()),
            (Role::VirtualUpdateBegin, None) => virtual_update = Some(statement),
            (Role::VirtualUpdateEnd, Some(_)) => virtual_update = None,
            (Role::VirtualUpdateBegin | Role::VirtualUpdateEnd, _) => {
                let hint = "put the statements between one ON_VIRTUAL_UPDATE_BEGIN and one ON_VIRTUAL_UPDATE_END";
                scope.fail(statement.error(format!("unexpected `{}`", statement.sql.text), hint));
            }
            (_, Some(_)) => body.statements.on_virtual_update.push(statement.sql.clone()),
            (_, None) => own.push(statement),
        }
    }
    if let Some(begin) = virtual_update {
        scope.fail(begin.error("this block never ends", "end it with `ON_VIRTUAL_UPDATE_END;`"));
    }

    let mut queries = (0..own.len()).filter(|&index| matches!(own[index].role, Role::Query | Role::InsertSeed));
    let position = queries.next().or_else(|| own.iter().position(|statement| gives_query(statement, scope)));
    if let Some(second) = queries.next() {
        let hint = "a model has one query: join them with UNION ALL, or give each a file of its own";
        scope.fail(own[second].error("the model has a second query", hint));
    }
    let sql = |statements: &[&Statement]| statements.iter().map(|statement| statement.sql.clone()).collect();
    let (pre, rest) = own.split_at(position.unwrap_or(own.len()));
    body.statements.pre = sql(pre);
    if let Some((query, post)) = rest.split_first() {
        body.statements.post = sql(post);
        body.query = Some(query.sql.clone()).filter(|_| query.role != Role::InsertSeed);
        body.after_query = file.text[query.after.clone()].to_owned();
    }
    (body, definitions)
}

/// Whether a macro call, such as `@IF(..., SELECT ..., SELECT ...)`, stands for the query.
fn gives_query(statement: &Statement, scope: &ReadContext<'_>) -> bool {
    let tokens = lexer::tokenize(&statement.sql.text, scope.dialect());
    let arguments = lexer::split(tokens.get(2..tokens.len() - 1).unwrap_or_default(), ",");
    let starts_query = |argument: &&[Token<'_>]| {
        argument.iter().find(|token| !token.is("(")).is_some_and(|first| first.is_any(&["SELECT", "WITH", "FROM"]))
    };
    statement.role == Role::Call
        && (!tokens[0].text.eq_ignore_ascii_case("@IF") || arguments.get(1).is_some_and(starts_query))
}
