//! Macros that stand where they do not do what their author meant.

use super::{Query, place};
use crate::base::words::is_word_character;
use crate::engine::Engine;
use crate::model::{Kind, Model};
use crate::plan::warnings::query::Side;
use crate::sql::Names;
use crate::sql::lexer;
use crate::{Error, macros};

pub(super) fn may_have(model: &Model) -> bool {
    model.query.as_ref().is_some_and(|query| query.text.contains('@') || query.text.contains("{{"))
}

/// `sql` is the model's expanded query.
pub(super) fn check(model: &Model, sql: &str, engine: &Engine) -> Vec<Error> {
    let names = model.names(engine.names());
    let strings = lexer::scan(sql, names.dialect).filter(|token| token.kind == lexer::Kind::String);
    let quoted = strings.filter_map(|token| in_quotes(&token.unquoted(names.dialect)?, model, engine)).take(1);
    let warnings = quoted.chain(unknown_in_jinja(model, names)).chain(outside_increments(model, sql, names));
    warnings.map(|warning| warning.context(&model.name)).collect()
}

fn unknown_in_jinja(model: &Model, names: Names<'_>) -> Vec<Error> {
    let Some(query) = &model.query else { return Vec::new() };
    let blocks = lexer::scan(&query.text, names.dialect).filter(|token| token.kind == lexer::Kind::Jinja);
    blocks
        .flat_map(|block| macros::jinja::unknown_names(&query.slice(block.start..block.end()), &model.macros))
        .collect()
}

/// A string of the expanded query that is nothing but a variable, or that starts with a time.
fn in_quotes(text: &str, model: &Model, engine: &Engine) -> Option<Error> {
    let is_jinja = text.starts_with("{{");
    let rest =
        text.strip_prefix("{{").or_else(|| text.strip_prefix("@{")).or_else(|| text.strip_prefix('@'))?.trim_start();
    let (word, after) = rest.split_at(rest.find(|character| !is_word_character(character)).unwrap_or(rest.len()));
    let name = word.to_lowercase();
    let is_variable = engine.config.variables.contains_key(&name) || model.macros.blueprint.contains_key(&name);
    let is_own = !is_jinja && is_variable && matches!(after, "" | "}");
    if !is_own && !macros::predefined_names().any(|known| known == name) {
        return None;
    }
    let hint = match is_jinja {
        true => {
            format!("write `@{word}` without quotes, or put the query between `JINJA_QUERY_BEGIN;` and `JINJA_END;`")
        }
        false => format!("write `@{word}` without quotes, or `@'...'` for a string with variables in it"),
    };
    let query = model.query.as_ref()?;
    let location = query.text.find(text).map(|start| query.location(start..start + text.len()));
    let location = location.or_else(|| place([query], word)).unwrap_or_else(|| query.start());
    Some(
        Error::project(format!("`{word}` is in an ordinary string, so it is not replaced"))
            .with_hint(hint)
            .at(location),
    )
}

/// A filter on the batch's start, in a model whose every batch takes the place of all of its rows.
fn outside_increments(model: &Model, sql: &str, names: Names<'_>) -> Option<Error> {
    if !matches!(model.kind, Kind::Full | Kind::View { .. }) {
        return None;
    }
    let query = Query::read(model, sql, names);
    let bound = query.bounds.iter().find(|bound| bound.side == Side::Start)?;
    let times = ["start_dt", "start_dtntz", "start_ts", "start_tstz"];
    let of_time = times.into_iter().filter(|_| !bound.is_date).find_map(|word| place(&model.query, word));
    let kind = model.kind.name();
    let message =
        format!("a {kind} model that filters by the start of its batch keeps only the rows of its latest run");
    let hint = format!(
        "to keep them all, set `kind INCREMENTAL_BY_TIME_RANGE (time_column {})`, or remove the filter",
        bound.column
    );
    Some(Error::project(message).with_hint(hint).at(of_time.unwrap_or_else(|| query.spelling(bound).1)))
}
