//! Lays out a file statement by statement. What is no block, query or macro call stays as it is written.

use std::ops::Range;

use super::atoms::{Atoms, Spacing};
use super::printer::{self, Break};
use super::queries::Place;
use super::writer::{Blank, Writer};
use super::{case, spacing};
use crate::adapter::Dialect;
use crate::project::config::Style;
use crate::project::models::outline::{Outline, Part};
use crate::sql::lexer::Kind;

/// The text without a line ending after it.
pub(super) fn lay_out(source: &str, outline: &Outline<'_>, style: &Style) -> String {
    let upper = source.to_ascii_uppercase();
    let mut atoms = Atoms::new(source, &upper, outline.dialect);
    let mut statements = Vec::new();
    for (part, bytes) in &outline.statements {
        let range = atoms.within(bytes);
        let is_laid_out = can_lay_out(&atoms, *part, range.clone(), outline.dialect);
        if is_laid_out && *part == Part::Header {
            spacing::of_header(&mut atoms, range.clone());
            case::of_header(&mut atoms, range.clone());
        } else if is_laid_out {
            spacing::of_sql(&mut atoms, range.clone(), outline.dialect);
            case::of_sql(&mut atoms, range.clone(), style);
        }
        statements.push((*part, range, is_laid_out));
    }
    for index in 0..atoms.last() {
        if atoms[index].key == ";" {
            atoms[index].spacing = Spacing::Closed;
        }
    }

    let mut writer = Writer::new(&atoms, style);
    let mut written = 0;
    let mut follows_main_part = false;
    for (part, range, is_laid_out) in statements {
        let is_main_part = matches!(part, Part::Header | Part::Query);
        writer.tokens(written..range.start);
        written = range.end;
        writer.spaced_line(
            Break::Always,
            0,
            if is_main_part || follows_main_part { Blank::Always } else { Blank::AsWritten },
        );
        follows_main_part = is_main_part;
        match part {
            _ if !is_laid_out => writer.verbatim(range),
            Part::Header => writer.header(range),
            _ => writer.query(range, Place::Table),
        }
    }
    writer.tokens(written..atoms.last());
    printer::print(&writer.finish(), style.width)
}

fn can_lay_out(atoms: &Atoms<'_>, part: Part, range: Range<usize>, dialect: &Dialect) -> bool {
    let is_foreign_syntax = |index: usize| {
        let next = &atoms[index + 1];
        match (atoms[index].key, next.key) {
            // Jinja outside its block, and a query that is a chain of pipes.
            ("{", "{" | "%") | ("|", ">") => next.touches,
            // It may start a quoted name that the lexer does not see as one, such as `[2024  sales]`.
            ("[", _) => dialect.opens_name('[') && part != Part::Header,
            _ => atoms[index].token.kind == Kind::Jinja,
        }
    };
    // Each warehouse has its own syntax for these.
    let starts_command = |index: usize| {
        let previous = atoms.before(index);
        matches!(previous.key, "," | "(" | "->")
            && crate::macros::starts_command(&[atoms[index].token, atoms[index + 1].token])
    };
    let is_known = match part {
        Part::Header => atoms[range.start + 1].key == "(" && atoms.skip(range.start + 1) == range.end,
        Part::Query => true,
        Part::Macro => !range.clone().any(starts_command),
        Part::Other => false,
    };
    is_known && !range.into_iter().any(is_foreign_syntax)
}
