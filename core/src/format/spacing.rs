//! Decides which tokens have a space between them. Where that could matter to a warehouse or a macro, it stays as it is.

use std::ops::Range;

use super::atoms::{Atom, Atoms, Spacing};
use super::case;
use crate::adapter::Dialect;
use crate::sql::lexer::Kind;

pub(super) fn of_sql(atoms: &mut Atoms<'_>, statement: Range<usize>, dialect: &Dialect) {
    let paths = paths(atoms, statement.clone(), dialect.path_names, dialect.stage_references);
    settle(atoms, statement, &paths);
}

pub(super) fn of_header(atoms: &mut Atoms<'_>, statement: Range<usize>) {
    let paths = paths(atoms, statement.clone(), true, false);
    settle(atoms, statement.clone(), &paths);
    let open = statement.start + 1;
    atoms[open].spacing = Spacing::Space;
    for name in properties(atoms, open) {
        set_apart(atoms, name);
        if atoms[name].key == "KIND" && atoms[name + 2].key == "(" {
            set_apart(atoms, name + 1);
            properties(atoms, name + 2).into_iter().for_each(|option| set_apart(atoms, option));
        }
    }
}

/// The first atom of each item in the brackets at `open`.
pub(super) fn properties(atoms: &Atoms<'_>, open: usize) -> Vec<usize> {
    let inside = atoms.outermost(open + 1..atoms.closer(open).unwrap_or(open));
    inside.filter(|&index| index == open + 1 || atoms.before(index).key == ",").collect()
}

fn set_apart(atoms: &mut Atoms<'_>, name: usize) {
    let value = &atoms[name + 1];
    if atoms[name].token.kind == Kind::Word && (value.token.nesting() > 0 || value.token.kind == Kind::String) {
        atoms[name + 1].spacing = Spacing::Space;
    }
}

/// For each atom, whether it continues a name such as `my-project` or `@stage/2024/a.csv`.
fn paths(atoms: &Atoms<'_>, statement: Range<usize>, has_dashes: bool, has_stages: bool) -> Vec<bool> {
    let joins = |dash: usize| {
        let is_part = |atom: &Atom<'_>| !atom.is_symbol() && atom.token.kind != Kind::String;
        let touches = atoms[dash].touches && atoms[dash + 1].touches;
        atoms[dash].key == "-" && touches && is_part(atoms.before(dash)) && is_part(&atoms[dash + 1])
    };
    let mut in_stage = false;
    let continues = |index: usize| {
        let atom = &atoms[index];
        let previous = atoms.before(index);
        let starts_stage = previous.key == "@" || matches!(previous.token.kind, Kind::Macro | Kind::Template);
        let is_boundary = atom.token.nesting() != 0 || matches!(atom.key, "," | ";");
        let is_path = in_stage || (has_stages && starts_stage && matches!(atom.key, "/" | "." | "~" | "%"));
        in_stage = is_path && atom.touches && !is_boundary;
        in_stage || (has_dashes && (joins(index) || joins(index.saturating_sub(1))))
    };
    statement.map(continues).collect()
}

fn settle(atoms: &mut Atoms<'_>, statement: Range<usize>, paths: &[bool]) {
    for (index, &in_path) in statement.clone().zip(paths) {
        if in_path && atoms[index].partner.is_none() {
            atoms[index].key = "";
        }
        atoms[index].is_infix = is_infix(atoms, index);
    }
    for (index, &in_path) in statement.zip(paths).skip(1) {
        atoms[index].spacing = if in_path { Spacing::Glued } else { before(atoms, index) };
    }
}

/// Symbols that touch may be one operator, such as `<=>` or `@>`. Only a sign is told apart, as in `a=-1`.
fn is_infix(atoms: &Atoms<'_>, index: usize) -> bool {
    let atom = &atoms[index];
    let fuses = |right: usize| atoms[right].touches && atoms[right].is_operator() && atoms.before(right).is_operator();
    let is_known = match atom.key {
        "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=" | "||" | "->" | "->>" | "=>" | ":=" => atom.partner.is_none(),
        "+" | "-" | "*" | "/" | "%" => atoms.before(index).ends_operand(),
        _ => false,
    };
    let precedes_sign = || matches!(atoms[index + 1].key, "+" | "-") && !fuses(index + 2);
    is_known && !fuses(index) && (!fuses(index + 1) || precedes_sign())
}

fn before(atoms: &Atoms<'_>, index: usize) -> Spacing {
    let left = atoms.before(index);
    let right = &atoms[index];
    let as_written = if right.touches { Spacing::Glued } else { Spacing::Space };
    let opens = left.is_symbol() && atoms.closer(index - 1).is_some();
    let closes = right.is_symbol() && atoms.closes(index);
    let is_macro = |atom: &Atom<'_>| matches!(atom.token.kind, Kind::Macro | Kind::Template);
    let is_sign = || {
        let earlier = atoms.before(index - 1);
        matches!(left.key, "+" | "-") && (earlier.is_infix || !(left.touches && earlier.is_operator()))
    };
    match (left.key, right.key) {
        // Some warehouses join two strings only across a line.
        _ if left.token.kind == Kind::String && right.token.kind == Kind::String && right.origin.is_below => {
            Spacing::Newline
        }
        _ if opens || closes => Spacing::Closed,
        (_, ",") => Spacing::Closed,
        (",", _) => Spacing::Space,
        _ if left.is_infix || right.is_infix => Spacing::Space,
        _ if left.is_operator() && right.is_operator() => as_written,
        ("::", _) | (_, "::") | (")", ".") => Spacing::Glued,
        _ if is_sign() && !is_macro(right) && !right.leads_operand() => Spacing::Glued,
        _ if left.leads_operand() => Spacing::Space,
        ("OVER" | "EXISTS" | "EXCLUDE" | "GROUP" | "MATERIALIZED" | "SETS", "(") => Spacing::Space,
        ("FILTER" | "REPLACE" | "ALL", "(") if follows_operand(atoms, index - 1) => Spacing::Space,
        (_, "(") if left.key == "CAST" || case::is_function(atoms, index - 1) => Spacing::Glued,
        (")" | "]", _) if right.token.kind == Kind::Word => Spacing::Space,
        _ if (right.leads_operand() || right.key == "END") && (!left.is_symbol() || left.key == "*") => Spacing::Space,
        _ => as_written,
    }
}

/// Whether a word before a bracket goes on from what is before it, as in `* REPLACE (...)`, and so is no call.
fn follows_operand(atoms: &Atoms<'_>, word: usize) -> bool {
    let previous = atoms.before(word);
    matches!(previous.key, ")" | "UNION") || (previous.key == "*" && !previous.is_infix)
}
