//! Finds where a query compares a column with a date macro, and where it gives a column a new value.
//!
//! It reads the query as expanded for loading, where each time is one that nobody would write. So it finds a macro
//! however it was spelt.

use std::collections::HashMap;

use crate::Location;
use crate::macros::Context;
use crate::model::Model;
use crate::sql::Names;
use crate::sql::lexer::{self, Kind, Token};

const FILTERS: [&str; 4] = ["WHERE", "ON", "HAVING", "QUALIFY"];
const OTHER_CLAUSES: [&str; 7] = ["SELECT", "FROM", "JOIN", "GROUP", "ORDER", "WHEN", "FILTER"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Start,
    End,
}

/// A filter that keeps a column's values after the batch's start, or before its end.
pub(super) struct Bound {
    pub(super) side: Side,
    /// The macro gives a day, without a time.
    pub(super) is_date: bool,
    /// The macro's own value is left out.
    pub(super) is_strict: bool,
    pub(super) column: String,
    /// The column is compared as it is, not cast or through a function.
    pub(super) is_bare: bool,
    /// Which `SELECT` it belongs to.
    pub(super) select: usize,
    line: usize,
}

/// An item of a select list that is more than a column under its own name.
pub(super) struct Definition<'a> {
    pub(super) select: usize,
    pub(super) value: Vec<Token<'a>>,
}

pub(super) struct Query<'a> {
    pub(super) model: &'a Model,
    pub(super) sql: &'a str,
    pub(super) bounds: Vec<Bound>,
    /// By the lower-case name that they give.
    definitions: HashMap<String, Vec<Definition<'a>>>,
}

/// Where a token stands.
#[derive(Clone, Copy, Default)]
struct Position {
    select: usize,
    is_filter: bool,
    /// The brackets around it are those of a `FILTER`, whose `WHERE` drops no row.
    is_aggregate: bool,
    /// The start of the item, directly in a select list.
    item: Option<usize>,
}

impl<'a> Query<'a> {
    pub(super) fn read(model: &'a Model, sql: &'a str, names: Names<'_>) -> Self {
        let range = Context::loading_range();
        let days = [(Side::Start, range.start.date()), (Side::End, range.last().date())];
        let tokens = lexer::tokenize(sql, names.dialect);
        let line_ends: Vec<_> = sql.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut query = Self { model, sql, bounds: Vec::new(), definitions: HashMap::new() };
        let mut here = Position::default();
        let mut outer = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if token.nesting() < 0 || token.is_any(&[",", "FROM", "UNION"]) {
                query.define(here.item.map_or(&[], |start| &tokens[start..index]), here.select, names);
                here.item = here.item.filter(|_| token.is(",")).map(|_| index + 1);
            }
            if token.nesting() > 0 {
                outer.push(here);
                here.is_aggregate = index > 0 && tokens[index - 1].is("FILTER");
                let replaces = matches!(&tokens[..index], [.., star, word] if star.is("*") && word.is("REPLACE"));
                here.item = replaces.then_some(index + 1);
            } else if token.nesting() < 0 {
                here = outer.pop().unwrap_or_default();
            } else if token.is("SELECT") {
                here = Position { select: index, item: Some(index + 1), ..Position::default() };
            } else if token.is_any(&FILTERS) || token.is_any(&OTHER_CLAUSES) {
                here.is_filter = token.is_any(&FILTERS) && !here.is_aggregate;
            } else if token.kind == Kind::String && here.is_filter {
                let text = token.unquoted(names.dialect).unwrap_or_default();
                let Some((side, day)) = days.iter().find(|(_, day)| text.starts_with(day)) else { continue };
                let Some(found) = comparison(&tokens, index).filter(|found| found.side == *side) else { continue };
                let Some((column, is_bare)) = found.column else { continue };
                query.bounds.push(Bound {
                    side: *side,
                    is_date: text == *day,
                    is_strict: found.is_strict,
                    column: column.identifier(names.dialect).unwrap_or_default(),
                    is_bare,
                    select: here.select,
                    line: line_ends.partition_point(|end| *end < token.start),
                });
            }
        }
        query.define(here.item.map_or(&[], |start| &tokens[start..]), here.select, names);
        query
    }

    fn define(&mut self, item: &[Token<'a>], select: usize, names: Names<'_>) {
        let item = if item.first().is_some_and(|first| first.is("DISTINCT")) { &item[1..] } else { item };
        let (name, value) = match item {
            [value @ .., word, alias] if word.is("AS") => (Some(*alias), value),
            [value @ .., last, alias] if last.nesting() < 0 && alias.is_identifier() => {
                (Some(*alias), &item[..=value.len()])
            }
            _ => (column_from(item).map(|(column, _)| column), item),
        };
        let Some(name) = name.and_then(|name| name.identifier(names.dialect)) else { return };
        let is_itself = |(column, is_bare): (Token<'_>, bool)| {
            is_bare && value.last() == Some(&column) && column.identifier(names.dialect).as_ref() == Some(&name)
        };
        if !column_from(value).is_some_and(is_itself) {
            self.definitions.entry(name.to_lowercase()).or_default().push(Definition { select, value: value.to_vec() });
        }
    }

    pub(super) fn definitions(&self, name: &str) -> &[Definition<'a>] {
        self.definitions.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// The macro of a bound as the file has it, and its place. Expansion keeps lines, apart from Jinja's.
    pub(super) fn spelling(&self, bound: &Bound) -> (String, Location) {
        let fragment = self.model.query.as_ref().unwrap_or(&self.model.header);
        let text = fragment.text.to_ascii_lowercase();
        let words = match bound.side {
            Side::Start => ["start_date", "start_ds"],
            Side::End => ["end_date", "end_ds"],
        };
        let first_after =
            |from: usize| words.iter().filter_map(|word| Some((from + text[from..].find(word)?, *word))).min();
        let line_start = text.split_inclusive('\n').take(bound.line).map(str::len).sum();
        match first_after(line_start).or_else(|| first_after(0)) {
            Some((start, word)) => (format!("@{word}"), fragment.location(start..start + word.len())),
            None => (format!("@{}", words[0]), fragment.start()),
        }
    }
}

struct Comparison<'a> {
    /// The end of the column's values at which the literal stands.
    side: Side,
    is_strict: bool,
    column: Option<(Token<'a>, bool)>,
}

/// The comparison of which a literal, with any casts around it, is one whole side.
fn comparison<'a>(tokens: &[Token<'a>], literal: usize) -> Option<Comparison<'a>> {
    let (before, after) = around_value(tokens, literal);
    let is_operator = |token: &Token<'_>| token.is_any(&["+", "-", "||", "AT"]);
    if before.last().is_some_and(is_operator) || after.first().is_some_and(is_operator) {
        return None;
    }
    let side = |is_upper: bool| if is_upper { Side::End } else { Side::Start };
    match (before, after) {
        ([left @ .., sign], _) if sign.is_any(&["<", "<=", ">", ">="]) => Some(Comparison {
            side: side(sign.text.starts_with('<')),
            is_strict: sign.text.len() == 1,
            column: column_until(left),
        }),
        (_, [sign, right @ ..]) if sign.is_any(&["<", "<=", ">", ">="]) => Some(Comparison {
            side: side(sign.text.starts_with('>')),
            is_strict: sign.text.len() == 1,
            column: column_from(right),
        }),
        ([.., word], _) if word.is_any(&["BETWEEN", "AND"]) => {
            let lower = &before[..before.len() - usize::from(word.is("AND"))];
            let between = lower.iter().rposition(|token| token.is_any(&["BETWEEN", "AND", "OR", "WHERE"]))?;
            let column = column_until(&before[..between]).filter(|_| lower[between].is("BETWEEN"));
            Some(Comparison { side: side(word.is("AND")), is_strict: false, column })
        }
        _ => None,
    }
}

/// The tokens before and after a literal and the casts and brackets around it.
fn around_value<'t, 'a>(tokens: &'t [Token<'a>], literal: usize) -> (&'t [Token<'a>], &'t [Token<'a>]) {
    const CASTS: [&str; 5] = ["CAST", "DATE", "TO_DATE", "TIMESTAMP", "DATETIME"];
    let mut before = &tokens[..literal];
    let mut after = &tokens[literal + 1..];
    loop {
        (before, after) = match (before, after) {
            (_, [cast, _, rest @ ..]) if cast.is("::") => (before, rest),
            ([rest @ .., open], [word, cast @ ..]) if open.is("(") && word.is("AS") => {
                match &cast[cast.iter().take_while(|token| token.is_identifier()).count()..] {
                    [close, more @ ..] if close.is(")") => (rest, more),
                    _ => return (before, after),
                }
            }
            ([rest @ .., open], [close, more @ ..]) if open.is("(") && close.is(")") => (rest, more),
            ([rest @ .., word], _) if word.is_any(&CASTS) && rest.last().is_some_and(|token| !token.is(".")) => {
                (rest, after)
            }
            _ => return (before, after),
        };
    }
}

/// The column with which the tokens end, and whether it is bare: `t.day`, `day::DATE`, `CAST(day AS DATE)`, `DATE(day)`.
fn column_until<'a>(tokens: &[Token<'a>]) -> Option<(Token<'a>, bool)> {
    let (column, is_bare) = match tokens {
        [.., column, cast, _] if cast.is("::") => (column, false),
        [.., column, word, _, close] if word.is("AS") && close.is(")") => (column, false),
        [.., column, close] if close.is(")") => (column, false),
        [.., column] => (column, true),
        [] => return None,
    };
    let is_interval = tokens.iter().rev().take(3).any(|token| token.is("INTERVAL"));
    (column.is_identifier() && !column.is_any(&["NOT", "END"]) && !is_interval).then_some((*column, is_bare))
}

/// The same for the column with which they start.
fn column_from<'a>(tokens: &[Token<'a>]) -> Option<(Token<'a>, bool)> {
    let is_wrapped = matches!(tokens, [word, open, ..] if word.is_any(&["CAST", "DATE"]) && open.is("("));
    let mut path = if is_wrapped { &tokens[2..] } else { tokens };
    while let [_, dot, rest @ ..] = path
        && dot.is(".")
    {
        path = rest;
    }
    let (column, rest) = path.split_first().filter(|(column, _)| column.is_identifier())?;
    match rest.first() {
        Some(next) if next.is_any(&["(", "+", "-"]) => None,
        next => Some((*column, !is_wrapped && !next.is_some_and(|next| next.is("::")))),
    }
}
