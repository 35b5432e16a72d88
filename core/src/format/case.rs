//! Chooses the words whose case changes: those that a fingerprint folds, where they cannot be a name.

use std::ops::Range;

use super::atoms::{Atoms, Case};
use super::{queries, spacing};
use crate::project::config::Style;
use crate::snapshot::tokens;
use crate::sql::lexer::Kind;

pub(super) fn of_sql(atoms: &mut Atoms<'_>, statement: Range<usize>, style: &Style) {
    let mut macro_end = 0;
    for index in statement {
        let atom = &atoms[index];
        let previous = atoms.before(index);
        let next = &atoms[index + 1];
        if atom.token.kind == Kind::Macro && next.key == "(" {
            macro_end = macro_end.max(atoms.skip(index + 1));
        }
        // A macro can put a lone word into a name or a string.
        let is_argument =
            index < macro_end && matches!(previous.key, "(" | "[" | ",") && matches!(next.key, ")" | "]" | ",");
        if atom.token.kind != Kind::Word || is_argument || !is_folded(atoms, index) {
            continue;
        }
        atoms[index].case = if is_type(atoms, index) || is_keyword(atoms, index) {
            Case::Upper
        } else if !is_function(atoms, index) {
            Case::Keep
        } else if style.lower_case_functions {
            Case::Lower
        } else {
            Case::Upper
        };
    }
}

/// The words of a block are values, apart from its first and the name of a kind.
pub(super) fn of_header(atoms: &mut Atoms<'_>, statement: Range<usize>) {
    atoms[statement.start].case = Case::Upper;
    for name in spacing::properties(atoms, statement.start + 1) {
        if atoms[name].key == "KIND" && atoms[name + 1].token.kind == Kind::Word {
            atoms[name + 1].case = Case::Upper;
        }
    }
}

fn is_folded(atoms: &Atoms<'_>, index: usize) -> bool {
    tokens::reserved(&atoms[index].token, Some(&atoms.before(index).token), Some(&atoms[index + 1].token)).is_some()
}

/// Whether this is a call of one of the functions that a fingerprint knows.
pub(super) fn is_function(atoms: &Atoms<'_>, index: usize) -> bool {
    let after = atoms.skip(index + 1);
    let names_query = atoms[after].key == "AS" && matches!(atoms[after + 1].key, "(" | "MATERIALIZED" | "NOT");
    let previous = atoms.before(index);
    let is_alias = previous.ends_operand() && !matches!(previous.key, ")" | "ALL");
    let is_call = atoms[index + 1].key == "(" && !atoms[index].key.is_empty() && !names_query && !is_alias;
    is_call && is_folded(atoms, index) && !is_keyword(atoms, index)
}

fn is_type(atoms: &Atoms<'_>, index: usize) -> bool {
    let next = &atoms[index + 1];
    let is_cast = match atoms.before(index).key {
        "::" => true,
        "AS" => {
            let end = if next.key == "(" { atoms.skip(index + 1) } else { index + 1 };
            let call = atoms[end].partner.filter(|open| *open < end).map(|open| atoms.before(open).key);
            matches!(call, Some("CAST" | "TRY_CAST" | "SAFE_CAST"))
        }
        _ => next.token.kind == Kind::String && matches!(atoms[index].key, "DATE" | "TIMESTAMP" | "DATETIME"),
    };
    // The rest of `double precision` or `timestamp with time zone` could not follow suit.
    is_cast && !matches!(next.key, "PRECISION" | "WITH" | "WITHOUT")
}

/// A phrase of which only one word is folded, such as `nulls last`, is left whole.
fn is_keyword(atoms: &Atoms<'_>, index: usize) -> bool {
    let atom = &atoms[index];
    let previous = atoms.before(index);
    let next = &atoms[index + 1];
    match atom.key {
        "NULL" | "TRUE" | "FALSE" | "CURRENT_DATE" | "CURRENT_TIMESTAMP" | "ASC" | "DESC" => true,
        "CASE" | "END" => atom.partner.is_some(),
        "GROUP" | "ORDER" | "PARTITION" => next.key == "BY",
        "BY" => matches!(previous.key, "GROUP" | "ORDER" | "PARTITION"),
        "WITH" => !previous.ends_operand(),
        "RECURSIVE" => previous.key == "WITH",
        "LEFT" | "RIGHT" | "FULL" | "INNER" | "OUTER" | "CROSS" | "NATURAL" => {
            queries::join_end(atoms, index).is_some()
        }
        "ALL" => next.key == "(" || matches!(previous.key, "UNION" | "INTERSECT" | "EXCEPT" | "BY" | "SELECT"),
        "ANY" | "CAST" | "EXISTS" | "TABLE" | "USING" | "VALUES" => next.key == "(",
        "OVER" => matches!(previous.key, ")" | "NULLS") && next.starts_operand(),
        "ROWS" => matches!(next.key, "BETWEEN" | "UNBOUNDED") || next.token.kind == Kind::Number,
        "UNBOUNDED" => matches!(next.key, "PRECEDING" | "FOLLOWING"),
        "PRECEDING" | "FOLLOWING" => previous.ends_operand() && matches!(next.key, "AND" | ")" | "EXCLUDE"),
        "OFFSET" => previous.ends_operand() && matches!(next.token.kind, Kind::Number | Kind::Macro),
        "EXCEPT" | "INTERSECT" => next.starts_operand() || next.key == "DISTINCT",
        "INTERVAL" | "LIMIT" | "QUALIFY" | "LATERAL" | "ILIKE" => next.starts_operand(),
        _ => atom.leads_operand(),
    }
}
