//! Finds the dialect of a definition, and translates what core needs of it before it runs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::context::ReadContext;
use super::properties::Properties;
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::model::{Kind, Macros, Model};
use crate::sql::{self, lexer};
use crate::translation::{Form, Request};
use crate::{Error, Location};

/// The scope's macros in the dialect that a file's first block names, if that is another. It decides how to split it.
pub(super) fn of_file(file: &Fragment, scope: &ReadContext<'_>) -> Option<Macros> {
    with_dialect(named_in(&file.text, scope.dialect())?, scope)
}

/// The dialect that the first block of a text names, in the form that is stored.
pub(super) fn named_in(text: &str, default: &Dialect) -> Option<Option<String>> {
    static NAMED: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"(?i-u)\bdialect\s+['"]?(\w+)"#).ok());
    let mut candidates = NAMED.iter().flat_map(|named| named.captures_iter(text));
    candidates.find_map(|found| {
        let chosen = default.choose(&found[1]).ok()?;
        let start = found.get(0)?.start();
        let mut depth = 0;
        let tokens = lexer::scan(text, default.source(chosen.as_deref()));
        let mut header = tokens.take_while(|token| !token.is(";")).inspect(|token| depth += token.nesting());
        (header.any(|token| token.start == start && token.is("dialect")) && depth == 1).then_some(chosen)
    })
}

/// The scope's macros in the dialect of a `dialect` property, if that is another.
pub(super) fn of_block(properties: &Properties<'_>, scope: &ReadContext<'_>) -> Option<Macros> {
    with_dialect(properties.own("dialect")?.read(scope, |value| scope.dialect().choose(&value.text()?))?, scope)
}

pub(super) fn with_dialect(dialect: Option<String>, scope: &ReadContext<'_>) -> Option<Macros> {
    (dialect != scope.macros.dialect).then(|| Macros { dialect, ..scope.macros.clone() })
}

/// Puts a model's types and keys in the warehouse's dialect, and notes how they were written.
pub(super) fn translate_terms(model: &mut Model, scope: &ReadContext<'_>) {
    let source = scope.names();
    let warehouse = source.dialect.warehouse();
    if !source.dialect.is_foreign() {
        return;
    }
    let header = model.header.clone();
    let is_external = model.kind == Kind::External;
    let mut written = std::mem::take(&mut model.written);
    for term in model.terms() {
        let form = if term.is_type { Form::Type } else { Form::Expression };
        let translated = if term.is_type && source.dialect.name == warehouse.name {
            continue;
        } else if !term.is_type && sql::is_plain(term.sql, source.dialect) {
            sql::requote(term.sql, source.dialect, warehouse)
        } else {
            match scope.shared.language.translation.translate(Request::term(term.sql, form, source, warehouse, &header))
            {
                // The table itself will be asked for its types.
                Ok(translated) if is_external => translated.sql,
                Err(_) if is_external && term.is_type => continue,
                Ok(translated) => {
                    translated.warnings.into_iter().for_each(|warning| scope.warn(warning));
                    translated.sql
                }
                Err(error) => {
                    scope.fail(error);
                    continue;
                }
            }
        };
        let translated = if term.is_type { sql::rewrite_type(&translated, warehouse) } else { translated };
        written.insert(term.slot, std::mem::replace(term.sql, translated));
    }
    model.written = written;
}

/// The dialect in which a built-in audit is expanded. Plain arguments need no translator.
pub(super) fn of_built_in(arguments: &BTreeMap<String, String>, scope: &ReadContext<'_>) -> Option<String> {
    let is_plain = || arguments.values().all(|sql| sql::is_plain(sql, scope.dialect()));
    scope.macros.dialect.clone().filter(|_| !is_plain())
}

/// Writes an argument that a model gives with the quotes of the audit's dialect.
pub(super) fn argument(sql: &str, to: Option<&str>, place: &dyn Fn() -> Location, scope: &ReadContext<'_>) -> String {
    let from = scope.dialect();
    if to == scope.macros.dialect.as_deref() {
        return sql.to_owned();
    }
    let to = from.source(to);
    if !sql::is_plain(sql, from) {
        let warning = Error::project(format!("`{sql}` is read in the audit's dialect, {}", to.name)).at(place());
        scope.warn(warning.with_hint(format!("check that it means the same there as in {}", from.name)));
    }
    sql::requote(sql, from, to)
}
