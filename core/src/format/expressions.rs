//! Lays out expressions, lists and brackets. What fits on a line stays there, and the rest wraps from the outside in.

use std::ops::Range;

use super::printer::Break;
use super::queries::{self, Place};
use super::writer::{Blank, Writer};
use crate::sql::lexer::Kind;

/// What is nested deeper goes on one line. This bounds both the stack and the indentation.
pub(super) const MAX_DEPTH: usize = 48;

/// A list of literals that are no longer than this fills its lines.
const SHORT_LITERAL_BYTES: usize = 12;

/// How the operands of an expression's loosest operator line up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chain {
    /// Later ones are indented, since the expression is one of several.
    Hanging,
    Flush,
    /// Flush, and each condition has a line even if all would fit on one.
    Stacked,
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Or,
    And,
    Comparison,
    Sum,
    Product,
}

impl Writer<'_> {
    /// `MODEL (...)` or `AUDIT (...)`.
    pub(super) fn header(&mut self, range: Range<usize>) {
        let atoms = self.atoms;
        let open = range.start + 1;
        let close = range.end - 1;
        self.in_header = true;
        self.token(range.start);
        self.enclosed(open, close, true, |this| {
            let properties = this.items(open + 1..close);
            this.separated(&properties, close, Break::WithGroup, this.style.indent, |this, property| {
                let list = atoms.before(property.end).partner.filter(|open| property.contains(open));
                // A list of options, columns or audits has a line for each, unless they are only names.
                let is_long = |open: &usize| {
                    let items = this.items(open + 1..property.end - 1);
                    let follows_name = *open == property.start + 1 || atoms[property.start].key == "KIND";
                    follows_name && items.len() > 1 && items.iter().any(|item| atoms.dotted_end(item.start) < item.end)
                };
                match list.filter(is_long) {
                    Some(open) => this.group(false, |this| {
                        this.sequence(property.start..open, Place::Value);
                        let close = property.end - 1;
                        this.enclosed(open, close, true, |this| this.list(open + 1..close, this.style.indent));
                    }),
                    None => this.expression(property, Chain::Hanging),
                }
            });
        });
        self.in_header = false;
    }

    /// Splits at commas. A query that is a macro's argument keeps its own. An item is empty where two commas meet.
    pub(super) fn items(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let starts_query = |index: usize| matches!(self.atoms[index].key, "SELECT" | "WITH");
        let mut items = Vec::new();
        let mut start = range.start;
        for comma in self.atoms.outermost(range.clone()).filter(|&index| self.atoms[index].key == ",") {
            if !starts_query(start) || starts_query(comma + 1) {
                items.push(start..comma);
                start = comma + 1;
            }
        }
        items.extend((start < range.end).then_some(start..range.end));
        items
    }

    /// Items with their commas. The list ends at `end`, which may be after a last comma.
    pub(super) fn separated(
        &mut self,
        items: &[Range<usize>],
        end: usize,
        when: Break,
        indent: usize,
        mut write: impl FnMut(&mut Self, Range<usize>),
    ) {
        for (position, item) in items.iter().enumerate() {
            if !item.is_empty() {
                write(self, item.clone());
            }
            if items.get(position + 1).is_some_and(|next| !next.is_empty()) {
                self.comma(item.end, when, indent);
            } else if item.end < end {
                self.token(item.end);
            }
        }
    }

    pub(super) fn list(&mut self, range: Range<usize>, indent: usize) {
        let items = self.items(range.clone());
        let is_short = |item: &Range<usize>| {
            let token = &self.atoms.before(item.end).token;
            let is_alone = item.len() == 1 || (item.len() == 2 && self.atoms[item.start].key == "-");
            is_alone && matches!(token.kind, Kind::Number | Kind::String) && token.text.len() <= SHORT_LITERAL_BYTES
        };
        let has_comments = || range.clone().any(|index| !self.atoms.comments(index + 1).is_empty());
        let when = if items.iter().all(is_short) && !has_comments() { Break::IfNeeded } else { Break::WithGroup };
        let chain = if items.len() == 1 { Chain::Flush } else { Chain::Hanging };
        self.separated(&items, range.end, when, indent, |this, item| this.expression(item, chain));
    }

    fn operators(&self, range: Range<usize>) -> Vec<(usize, Level)> {
        let mut in_between = false;
        let level = |index: usize| {
            let atom = &self.atoms[index];
            in_between |= atom.key == "BETWEEN";
            let level = match atom.key {
                "OR" => Level::Or,
                "AND" if std::mem::take(&mut in_between) => Level::Comparison,
                "AND" => Level::And,
                _ if !atom.is_infix => return None,
                // There it gives a key its value.
                "=" if self.in_header => return None,
                "=" | "<" | ">" | "<=" | ">=" | "<>" | "!=" => Level::Comparison,
                "+" | "-" | "||" => Level::Sum,
                "*" | "/" | "%" => Level::Product,
                _ => return None,
            };
            (index > range.start).then_some((index, level))
        };
        self.atoms.outermost(range.clone()).filter_map(level).collect()
    }

    pub(super) fn has_connectives(&self, range: Range<usize>) -> bool {
        self.operators(range).iter().any(|(_, level)| *level <= Level::And)
    }

    pub(super) fn expression(&mut self, range: Range<usize>, chain: Chain) {
        if !range.is_empty() && matches!(self.atoms[range.start].key, "SELECT" | "WITH") {
            return self.query(range, Place::Table);
        }
        self.chain(range.clone(), &self.operators(range), chain);
    }

    fn chain(&mut self, range: Range<usize>, operators: &[(usize, Level)], chain: Chain) {
        let Some(loosest) = operators.iter().map(|(_, level)| *level).min() else {
            return self.group(false, |this| this.sequence(range, Place::Value));
        };
        let is_loosest = |operator: &(usize, Level)| operator.1 == loosest;
        let splits: Vec<_> =
            operators.iter().filter(|operator| is_loosest(operator)).map(|(index, _)| *index).collect();
        let is_logic = loosest <= Level::And;
        let is_list = is_logic || (loosest == Level::Sum && splits.len() > 1);
        let when = if is_list { Break::WithGroup } else { Break::IfNeeded };
        let indent = if chain == Chain::Hanging || loosest == Level::Comparison { self.style.pad } else { 0 };
        self.group(is_logic && chain == Chain::Stacked, |this| {
            for (position, tighter) in operators.split(is_loosest).enumerate() {
                let end = splits.get(position).copied().unwrap_or(range.end);
                let Some(operator) = position.checked_sub(1).map(|previous| splits[previous]) else {
                    this.chain(range.start..end, tighter, Chain::Hanging);
                    continue;
                };
                this.line(when, indent);
                this.group(false, |this| {
                    this.token(operator);
                    this.chain(operator + 1..end, tighter, Chain::Hanging);
                });
            }
        });
    }

    /// Tokens side by side, where a line can end only inside a pair.
    pub(super) fn sequence(&mut self, range: Range<usize>, place: Place) {
        let atoms = self.atoms;
        for index in atoms.outermost(range) {
            match atoms.closer(index) {
                None => self.token(index),
                Some(close) if self.depth >= MAX_DEPTH => self.tokens(index..close + 1),
                Some(close) => {
                    self.depth += 1;
                    match atoms[index].key {
                        "CASE" => self.case(index, close),
                        _ => self.brackets(index, close, place),
                    }
                    self.depth -= 1;
                }
            }
        }
    }

    fn enclosed(&mut self, open: usize, close: usize, is_broken: bool, write: impl FnOnce(&mut Self)) {
        self.group(is_broken, |this| {
            this.token(open);
            this.line(Break::WithGroup, this.style.indent);
            write(this);
            this.line(Break::WithGroup, 0);
            this.token(close);
        });
    }

    fn brackets(&mut self, open: usize, close: usize, place: Place) {
        let atoms = self.atoms;
        let whole = open..close + 1;
        let inside = open + 1..close;
        if self.is_described_macro(open, close) {
            return if atoms.text(whole.clone()).contains('\n') { self.verbatim(whole) } else { self.tokens(whole) };
        }
        let is_number = |index: usize| atoms[index].token.kind == Kind::Number;
        let is_small = inside.is_empty()
            || atoms.dotted_end(inside.start) == close
            || (inside.len() == 3 && is_number(inside.start) && is_number(close - 1));
        let is_plain = |index| atoms.comments(index).is_empty() && !matches!(atoms[index].token.kind, Kind::String);
        if is_small && (inside.start..=close).all(is_plain) {
            self.tokens(whole);
        } else if queries::is_query(atoms, inside.clone()) {
            self.enclosed(open, close, false, |this| this.query(inside, place));
        } else {
            self.enclosed(open, close, false, |this| this.parts(inside));
        }
    }

    /// Expansion keeps a call's count of lines, which so decides what a comment beside its end describes.
    fn is_described_macro(&self, open: usize, close: usize) -> bool {
        let has_comment = |index| self.atoms.comments(index).first().is_some_and(|comment| !comment.origin.is_below);
        let is_separated = matches!(self.atoms[close + 1].key, "," | ";");
        self.atoms.before(open).token.kind == Kind::Macro
            && (has_comment(close + 1) || (is_separated && has_comment(close + 2)))
    }

    /// What is in brackets: a list, and any clauses of a window, an aggregate, a pivot or a merge.
    fn parts(&mut self, inside: Range<usize>) {
        let atoms = self.atoms;
        let is_call_of_macro = atoms.before(inside.start - 1).token.kind == Kind::Macro;
        let head_length = |index: usize| match (atoms[index].key, atoms[index + 1].key) {
            _ if is_call_of_macro => None,
            ("PARTITION" | "ORDER" | "GROUP", "BY") => Some(2),
            ("ROWS" | "RANGE" | "GROUPS", "BETWEEN" | "UNBOUNDED") if atoms.before(index).ends_operand() => Some(0),
            ("FOR", _) if atoms[index + 2].key == "IN" => Some(0),
            ("WHEN", _) => {
                let mut rest = atoms.outermost(index + 1..inside.end).take_while(|&next| atoms[next].key != "WHEN");
                Some(rest.find(|&next| atoms[next].key == "SET").map_or(0, |set| set + 1 - index))
            }
            _ => None,
        };
        let mut starts: Vec<_> =
            atoms.outermost(inside.clone()).filter(|&index| head_length(index).is_some()).collect();
        starts.push(inside.end);
        let indent = self.style.indent;
        let pad = self.style.pad;
        self.list(inside.start..starts[0], indent);
        for part in starts.windows(2) {
            let body = part[0] + head_length(part[0]).unwrap_or(0)..part[1];
            self.line(Break::WithGroup, indent);
            self.group(false, |this| {
                this.sequence(part[0]..body.start, Place::Value);
                this.line(Break::WithGroup, pad);
                this.list(body, pad);
            });
        }
    }

    fn case(&mut self, open: usize, close: usize) {
        let atoms = self.atoms;
        let pad = self.style.pad;
        let is_arm = |index: &usize| matches!(atoms[*index].key, "WHEN" | "ELSE");
        let mut arms: Vec<_> = atoms.outermost(open + 1..close).filter(is_arm).collect();
        let has_several = arms.iter().filter(|&&index| atoms[index].key == "WHEN").count() > 1;
        arms.push(close);
        self.group(has_several, |this| {
            this.token(open);
            this.expression(open + 1..arms[0], Chain::Hanging);
            for arm in arms.windows(2) {
                let then = atoms.outermost(arm[0]..arm[1]).find(|&index| atoms[index].key == "THEN");
                this.spaced_line(
                    Break::WithGroup,
                    pad,
                    if arm[0] == arms[0] { Blank::Never } else { Blank::AsWritten },
                );
                this.group(false, |this| {
                    this.token(arm[0]);
                    this.expression(arm[0] + 1..then.unwrap_or(arm[1]), Chain::Hanging);
                    if let Some(then) = then {
                        this.line(Break::WithGroup, pad);
                        this.token(then);
                        this.expression(then + 1..arm[1], Chain::Hanging);
                    }
                });
            }
            this.line(Break::WithGroup, 0);
            this.token(close);
        });
    }
}
