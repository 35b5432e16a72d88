//! Mends the habits that SQLMesh forgives by printing a query anew, and that a warehouse may refuse.

use std::collections::HashMap;
use std::ops::Range;

use super::casts::{self, Cast};
use super::cursor::{LATER_CLAUSES, SET_OPERATORS, Tokens};
use super::edits::Edits;
use super::lexer::{self, Kind};
use crate::adapter::Dialect;

/// Words that look like columns and are values.
#[rustfmt::skip]
const CONSTANTS: &[&str] = &[
    "NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_DATETIME", "CURRENT_USER",
    "LOCALTIME", "LOCALTIMESTAMP",
];

/// A query or statement as the warehouse will take it. Every line keeps its number.
pub(crate) fn mend(sql: &str, dialect: &Dialect) -> String {
    let (tokens, mut edits) = (Tokens::new(sql, dialect), Edits::default());
    let casts = casts::find(&tokens);
    for cast in &casts {
        rename_types(&tokens, cast.data_type.clone(), dialect, &mut edits);
        if !dialect.double_colon_casts && tokens.at(cast.operand.end, &["::"]) {
            edits.insert(tokens[cast.whole.start].start, "CAST(");
            edits.replace(tokens[cast.operand.end].span(), " AS ");
            edits.insert(tokens[cast.whole.end - 1].end(), ")");
        }
    }
    name_cast_columns(&tokens, &casts, &mut edits);
    extras(&tokens).for_each(|span| edits.replace(span, ""));
    edits.apply(sql)
}

/// The text with spaces for its comments, trailing commas and final semicolon. Every other byte keeps its offset.
pub(crate) fn blank_extras(sql: &str, dialect: &Dialect) -> String {
    let comments = lexer::scan(sql, dialect).filter(|token| token.kind == Kind::Comment).map(|token| token.span());
    let mut text = sql.to_owned();
    for span in extras(&Tokens::new(sql, dialect)).chain(comments) {
        text.replace_range(span.clone(), &" ".repeat(span.len()));
    }
    text
}

fn extras<'t>(tokens: &'t Tokens<'_>) -> impl Iterator<Item = Range<usize>> + 't {
    let end = tokens.iter().rposition(|token| !token.is(";")).map_or(0, |last| last + 1);
    let is_extra = move |&index: &usize| index >= end || (tokens.at(index, &[","]) && is_trailing(tokens, index));
    (0..tokens.len()).filter(is_extra).map(|index| tokens[index].span())
}

/// A declared type, in the warehouse's own names.
pub(crate) fn mend_type(data_type: &str, dialect: &Dialect) -> String {
    let (tokens, mut edits) = (Tokens::new(data_type, dialect), Edits::default());
    rename_types(&tokens, 0..tokens.len(), dialect, &mut edits);
    edits.apply(data_type)
}

fn is_trailing(tokens: &Tokens<'_>, comma: usize) -> bool {
    let next = comma + 1;
    let follows_cte =
        tokens.partner(comma.wrapping_sub(1)).is_some_and(|open| tokens.follows(open, &["AS", "MATERIALIZED"]));
    tokens.at(next, &[","]) || (follows_cte && tokens.at(next, &["SELECT"])) || ends_list(tokens, next)
}

/// Whether a list of expressions cannot go on at `index`.
fn ends_list(tokens: &Tokens<'_>, index: usize) -> bool {
    let is_name = tokens.follows(index, &[".", "AS"])
        || tokens.at(index + 1, &[",", ".", ")", ":", "::", ":=", "=>", "=", "AS", "FROM"])
            && !tokens.at(index, SET_OPERATORS);
    let is_clause = tokens.is_from(index)
        || (tokens.at(index, LATER_CLAUSES) && !tokens.follows(index, &["WITHIN"]))
        || (tokens.at(index, SET_OPERATORS) && !tokens.follows(index, &["*"]));
    tokens.get(index).is_none_or(|token| token.nesting() < 0 || token.is(";")) || (is_clause && !is_name)
}

fn rename_types(tokens: &Tokens<'_>, range: Range<usize>, dialect: &Dialect, edits: &mut Edits) {
    if dialect.type_aliases.is_empty() {
        return;
    }
    let mut index = range.start;
    while index < range.end {
        if !tokens.is_kind(index, Kind::Word) {
            index += 1;
            continue;
        }
        let end = casts::zone_end(tokens, casts::type_name_end(tokens, index));
        let is_field = index > range.start
            && tokens.follows(index, &["<", "(", ","])
            && (tokens.at(end, &[":"]) || tokens.is_identifier(end) && !tokens.at(end, &["NOT"]));
        let words: Vec<_> = tokens[index..end].iter().map(|token| token.text.to_ascii_uppercase()).collect();
        let has_later_zone = tokens.at(end, &["("]) && casts::zone_end(tokens, tokens.skip(end)) > tokens.skip(end);
        if let Some(alias) = dialect.type_aliases.get(&words.join(" ")).filter(|_| !is_field && !has_later_zone) {
            edits.replace(lexer::span(&tokens[index..end]), alias);
        }
        index = end;
    }
}

/// Gives a cast of a column that column's name, wherever it is an item of a select list and has no alias.
fn name_cast_columns(tokens: &Tokens<'_>, casts: &[Cast], edits: &mut Edits) {
    if casts.is_empty() {
        return;
    }
    let operands: HashMap<_, _> = casts.iter().map(|cast| (cast.whole.clone(), cast.operand.clone())).collect();
    for select in (0..tokens.len()).filter(|&index| tokens.at(index, &["SELECT"])) {
        for item in select_items(tokens, select).into_iter().filter(|item| operands.contains_key(item)) {
            let mut inner = item.clone();
            loop {
                inner = match operands.get(&inner) {
                    Some(operand) => operand.clone(),
                    None if tokens.at(inner.start, &["("]) && tokens.partner(inner.start) == Some(inner.end - 1) => {
                        inner.start + 1..inner.end - 1
                    }
                    None => break,
                };
            }
            let is_column = tokens.is_identifier(inner.start) && tokens.dotted_end(inner.start) == inner.end;
            if is_column && !tokens.at(inner.start, CONSTANTS) {
                edits.insert(tokens[item.end - 1].end(), format!(" AS {}", tokens[inner.end - 1].text));
            }
        }
    }
}

fn select_items(tokens: &Tokens<'_>, select: usize) -> Vec<Range<usize>> {
    let mut start = select + 1 + usize::from(tokens.at(select + 1, &["DISTINCT", "ALL"]));
    if tokens.spells(start, &["ON", "("]) {
        start = tokens.skip(start + 1);
    } else if tokens.spells(start, &["AS", "STRUCT"]) {
        start += 2;
    }
    let (mut items, mut index) = (Vec::new(), start);
    loop {
        let is_last = ends_list(tokens, index) || tokens.at(index, &["SELECT"]);
        if is_last || tokens.at(index, &[","]) {
            items.push(start..index);
            start = index + 1;
        }
        if is_last {
            return items;
        }
        index = tokens.skip(index);
    }
}
