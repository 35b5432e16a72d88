//! The operators that write expressions.

use super::call::Call;
use super::expander::{Bindings, Expander, check_size};
use super::place::operand;
use super::value::{self, MacroValue};
use crate::Result;
use crate::adapter::Dialect;
use crate::base::words::is_word_character;
use crate::sql::lexer;

pub(super) fn and(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    connect(expander, call, scope, " AND ")
}

pub(super) fn or(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    connect(expander, call, scope, " OR ")
}

fn connect(expander: &mut Expander, call: &Call, scope: Bindings, connective: &str) -> Result<MacroValue> {
    call.options([])?;
    let mut conditions = expander.expressions(call, scope)?;
    conditions.retain(|condition| !value::is_null(condition));
    Ok(MacroValue::Sql(match conditions.as_slice() {
        [] => "TRUE".to_owned(),
        [only] => only.clone(),
        _ => join(&conditions, connective, |condition| operand(condition, expander.dialect)),
    }))
}

pub(super) fn join<S: AsRef<str>>(items: &[S], separator: &str, write: impl Fn(&str) -> String) -> String {
    items.iter().map(|item| write(item.as_ref())).collect::<Vec<_>>().join(separator)
}

fn fields(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<Vec<String>> {
    let fields = expander.expressions(call, scope)?;
    if fields.is_empty() { Err(call.error("needs at least one value")) } else { Ok(fields) }
}

pub(super) fn safe_add(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    safe_sum(expander, call, scope, " + ")
}

pub(super) fn safe_sub(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    safe_sum(expander, call, scope, " - ")
}

fn safe_sum(expander: &mut Expander, call: &Call, scope: Bindings, operator: &str) -> Result<MacroValue> {
    call.options([])?;
    let fields = fields(expander, call, scope)?;
    let all_null = join(&fields, " AND ", |field| format!("{} IS NULL", operand(field, expander.dialect)));
    let sum = join(&fields, operator, |field| format!("COALESCE({field}, 0)"));
    Ok(MacroValue::Sql(format!("CASE WHEN {all_null} THEN NULL ELSE {sum} END")))
}

pub(super) fn safe_div(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [numerator, denominator] = call.bind_all(["numerator", "denominator"])?;
    let numerator = expander.expression(numerator, scope)?;
    let denominator = expander.expression(denominator, scope)?;
    let dialect = expander.dialect;
    let truncates = dialect.integer_division && !is_cast_to_fraction(&numerator, dialect);
    let numerator = if truncates { double(&numerator, dialect) } else { operand(&numerator, dialect) };
    Ok(MacroValue::Sql(format!("{numerator} / NULLIF({denominator}, 0)")))
}

/// Whether an expression ends in a cast to a type that has fractions, and so needs no other.
fn is_cast_to_fraction(sql: &str, dialect: &Dialect) -> bool {
    const TYPES: [&str; 7] = ["DECIMAL", "NUMERIC", "REAL", "FLOAT", "FLOAT4", "FLOAT8", "DOUBLE"];
    let tokens = lexer::tokenize(sql, dialect);
    let is_function =
        tokens.first().is_some_and(|first| first.is("CAST")) && lexer::closing(&tokens, 1) == Some(tokens.len() - 1);
    let parts = if is_function {
        lexer::split(tokens.get(2..tokens.len() - 1).unwrap_or_default(), "AS")
    } else {
        lexer::split(&tokens, "::")
    };
    matches!(parts.as_slice(), [_, .., [data_type, ..]] if data_type.is_any(&TYPES))
}

pub(super) fn double(sql: &str, dialect: &Dialect) -> String {
    format!("CAST({sql} AS {})", dialect.types.double)
}

pub(super) fn surrogate_key(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    // Keys that SQLMesh has already handed out depend on this marker and on the separator.
    const NULL_MARKER: &str = "'_sqlmesh_surrogate_key_null_'";
    let [function] = call.options(["hash_function"])?;
    let function = expander.text_or(function, "MD5", scope)?;
    let dialect = expander.dialect;
    let separator = if dialect.pipes_join_text { " || '|' || " } else { ", '|', " };
    let parts = join(&fields(expander, call, scope)?, separator, |field| {
        format!("COALESCE(CAST({field} AS {}), {NULL_MARKER})", dialect.types.text)
    });
    let text = if dialect.pipes_join_text { parts } else { format!("CONCAT({parts})") };
    Ok(MacroValue::Sql(match dialect.templates.hashes.get(&function.to_uppercase()) {
        Some(template) => value::fill(template, &[("text", &text)]),
        None => format!("{}({text})", function_name(&function, call)?),
    }))
}

fn function_name<'a>(name: &'a str, call: &Call) -> Result<&'a str> {
    if name.split('.').all(|part| !part.is_empty() && part.chars().all(is_word_character)) {
        return Ok(name);
    }
    Err(call.error(format_args!("needs the name of a function, not `{name}`")))
}

pub(super) fn haversine_distance(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    const PARAMETERS: [&str; 5] = ["lat1", "lon1", "lat2", "lon2", "unit"];
    let arguments = call.bind(PARAMETERS)?;
    let dialect = expander.dialect;
    let mut coordinate = |index: usize| {
        expander.expression(call.require(arguments[index], PARAMETERS[index])?, scope).map(|sql| operand(&sql, dialect))
    };
    let lat1 = coordinate(0)?;
    let lon1 = coordinate(1)?;
    let lat2 = coordinate(2)?;
    let lon2 = coordinate(3)?;
    let per_mile = match expander.text_or(arguments[4], "mi", scope)?.as_str() {
        "mi" => "1.0",
        "km" => "1.60934",
        unit => return Err(call.error(format_args!("has no unit `{unit}`")).with_hint("use 'mi' or 'km'")),
    };
    // Not every warehouse has RADIANS or PI.
    let radians = |degrees: &str| format!("{} * (ACOS(-1) / 180)", double(degrees, dialect));
    let haversine = |from: &str, to: &str| format!("POWER(SIN({} / 2), 2)", radians(&format!("{to} - {from}")));
    let north = haversine(&lat1, &lat2);
    let east = haversine(&lon1, &lon2);
    let lat1 = radians(&lat1);
    let lat2 = radians(&lat2);
    Ok(MacroValue::Sql(format!("7922 * ASIN(SQRT({north} + COS({lat1}) * COS({lat2}) * {east})) * {per_mile}")))
}

pub(super) fn pivot(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    const COMPARISONS: [&str; 13] = [
        "=",
        "<>",
        "!=",
        "<",
        "<=",
        ">",
        ">=",
        "LIKE",
        "ILIKE",
        "NOT LIKE",
        "IS",
        "IS DISTINCT FROM",
        "IS NOT DISTINCT FROM",
    ];
    let [column, values, alias, aggregate, comparison, prefix, suffix, then, otherwise, quote, distinct] =
        call.bind([
            "column",
            "values",
            "alias",
            "agg",
            "cmp",
            "prefix",
            "suffix",
            "then_value",
            "else_value",
            "quote",
            "distinct",
        ])?;
    let dialect = expander.dialect;
    let column = operand(&expander.expression(call.require(column, "column")?, scope)?, dialect);
    let values = expander.shaping(|expander| expander.list(call.require(values, "values")?, scope))?;
    let aggregate = expander.text_or(aggregate, "SUM", scope)?;
    let aggregate = function_name(&aggregate, call)?;
    let comparison = expander.text_or(comparison, "=", scope)?.to_uppercase();
    if !COMPARISONS.contains(&comparison.as_str()) {
        let error = call.error(format_args!("cannot compare with `{comparison}`"));
        return Err(error.with_hint(format!("use one of {}", COMPARISONS.join(", "))));
    }
    let prefix = expander.text_or(prefix, "", scope)?;
    let suffix = expander.text_or(suffix, "", scope)?;
    let then = then.map_or(Ok("1".to_owned()), |then| expander.expression(then, scope))?;
    let otherwise = otherwise.map_or(Ok("0".to_owned()), |otherwise| expander.expression(otherwise, scope))?;
    let alias = expander.condition_or(alias, true, scope)?;
    let quote = expander.condition_or(quote, true, scope)?;
    let distinct = if expander.condition_or(distinct, false, scope)? { "DISTINCT " } else { "" };
    check_size(values.len().saturating_mul(column.len() + then.len() + otherwise.len() + prefix.len() + suffix.len()))?;
    let columns = values.iter().map(|pivoted| {
        let test = format!("{column} {comparison} {}", operand(pivoted, dialect));
        let sql = format!("{aggregate}({distinct}CASE WHEN {test} THEN {then} ELSE {otherwise} END)");
        let name = format!("{prefix}{}{suffix}", value::bare(value::last_part(pivoted, dialect), dialect));
        match (alias, quote) {
            (false, _) => sql,
            (true, true) => format!("{sql} AS {}", dialect.quote(&name)),
            (true, false) => format!("{sql} AS {}", value::identifier(&name, dialect)),
        }
    });
    Ok(MacroValue::Items(columns.collect()))
}
