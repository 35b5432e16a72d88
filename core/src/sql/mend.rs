//! Mends the habits that SQLMesh forgives by printing a query anew, and that a warehouse may refuse.

use std::collections::HashMap;
use std::ops::Range;

use super::casts;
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

/// Common aliases that some warehouses take only after `AS`.
#[rustfmt::skip]
const KEYWORD_ALIASES: &[&str] = &[
    "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "YEARS", "MONTHS", "WEEKS", "DAYS", "HOURS",
    "MINUTES", "SECONDS", "TIME", "TIMESTAMP", "NAME", "VALUE", "KEY", "TYPE", "TEXT", "ROWS", "LABEL", "LEVEL", "VERSION",
    "POSITION", "LOCATION", "LANGUAGE", "COMMENT", "ACTION", "ROLE", "OWNER", "PERCENT", "SHARE", "FIRST", "LAST", "COST",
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
    let operands: HashMap<_, _> = casts.into_iter().map(|cast| (cast.whole, cast.operand)).collect();
    for index in 0..tokens.len() {
        if tokens.at(index, &["SELECT"]) {
            select_items(&tokens, index).into_iter().for_each(|item| name_item(&tokens, item, &operands, &mut edits));
        } else if tokens.at(index + 1, &["("]) && !tokens.follows(index, &[".", "MACRO", "FUNCTION", "EXISTS"]) {
            standardise_call(&tokens, index, &mut edits);
        }
    }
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

fn standardise_call(tokens: &Tokens<'_>, name: usize, edits: &mut Edits) {
    if tokens.at(name, &["NVL", "IFNULL"]) {
        edits.replace(tokens[name].span(), "COALESCE");
    } else if tokens.at(name, &["CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"]) && tokens.at(name + 2, &[")"]) {
        edits.replace(tokens[name + 1].start..tokens[name + 2].end(), "");
    }
}

/// The operand of each cast, by the tokens of the whole cast.
type Operands = HashMap<Range<usize>, Range<usize>>;

/// Gives a cast of a column that column's name, and puts `AS` before an alias that is a keyword.
fn name_item(tokens: &Tokens<'_>, item: Range<usize>, operands: &Operands, edits: &mut Edits) {
    let is_column =
        |range: &Range<usize>| tokens.is_identifier(range.start) && tokens.dotted_end(range.start) == range.end;
    let mut inner = item.clone();
    let mut is_cast = false;
    loop {
        if let Some(operand) = operands.get(&inner) {
            (inner, is_cast) = (operand.clone(), true);
        } else if tokens.at(inner.start, &["("]) && tokens.partner(inner.start) == Some(inner.end - 1) {
            inner = inner.start + 1..inner.end - 1;
        } else {
            break;
        }
    }
    let last = item.end - 1;
    if is_cast && is_column(&inner) && !tokens.at(inner.start, CONSTANTS) {
        edits.insert(tokens[last].end(), format!(" AS {}", tokens[inner.end - 1].text));
    } else if last > item.start && tokens.at(last, KEYWORD_ALIASES) {
        let value = item.start..last;
        let is_complete = tokens.follows(last, &[")", "]", "END"])
            || operands.contains_key(&value)
            || (is_column(&value) && !tokens.at(value.start, &["NOT"]));
        let mut outermost = tokens.outermost(value);
        if is_complete && !outermost.any(|index| tokens.at(index, &["INTERVAL", "TOP", "OPERATOR"])) {
            edits.insert(tokens[last].start, "AS ");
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
