//! Lays out a query: a line for each clause, with its items under it. A wrong guess here costs only looks.

use std::ops::Range;

use super::atoms::Atoms;
use super::expressions::{Chain, MAX_DEPTH};
use super::printer::Break;
use super::writer::{Blank, Writer};
use crate::sql::lexer::Kind;

/// Where a query stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Where the names of its columns are seen: as a statement, a CTE or a table.
    Table,
    /// After a set operator.
    Branch,
    /// In an expression, where a short one stays on its line.
    Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// What comes before the first clause.
    Start,
    With,
    Select,
    Values,
    From,
    Join,
    Condition,
    List,
    SetOperator,
}

struct Clause {
    shape: Shape,
    head: Range<usize>,
    body: Range<usize>,
}

/// The index after the `JOIN` of a phrase such as `LEFT OUTER JOIN` that starts here.
pub(super) fn join_end(atoms: &Atoms<'_>, start: usize) -> Option<usize> {
    for index in start..start + 4 {
        match atoms[index].key {
            "JOIN" => return Some(index + 1),
            "APPLY" if index > start => return Some(index + 1),
            "@JOIN" if atoms[index + 1].key == "(" => return Some(atoms.skip(index + 1)),
            "LEFT" | "RIGHT" | "FULL" | "INNER" | "OUTER" | "CROSS" | "NATURAL" | "SEMI" | "ANTI" | "ASOF"
            | "POSITIONAL" => {}
            _ => return None,
        }
    }
    None
}

fn select_end(atoms: &Atoms<'_>, select: usize) -> usize {
    let mut end = select + 1 + usize::from(matches!(atoms[select + 1].key, "DISTINCT" | "ALL"));
    match (atoms[end].key, atoms[end + 1].key) {
        ("ON" | "TOP", "(") => end = atoms.skip(end + 1),
        ("AS", "STRUCT" | "VALUE") => end += 2,
        ("TOP", _) if atoms[end + 1].token.kind == Kind::Number => end += 2,
        _ => {}
    }
    end
}

/// The clause that starts here, and the index after its keywords.
fn head(atoms: &Atoms<'_>, index: usize, is_first: bool) -> Option<(Shape, usize)> {
    let previous = atoms.before(index);
    let next = &atoms[index + 1];
    let follows_star = previous.key == "*" && !previous.is_infix;
    let follows_item = previous.ends_operand() || follows_star;
    Some(match (atoms[index].key, next.key) {
        ("WITH", _) if is_first => (Shape::With, index + 1 + usize::from(next.key == "RECURSIVE")),
        ("SELECT", _) => (Shape::Select, select_end(atoms, index)),
        ("VALUES", _) if is_first => (Shape::Values, index + 1),
        ("FROM", _) if previous.key != "DISTINCT" => (Shape::From, index + 1),
        ("WHERE" | "HAVING", _) => (Shape::Condition, index + 1),
        ("QUALIFY", _) if follows_item && next.starts_operand() => (Shape::Condition, index + 1),
        ("START", "WITH") | ("CONNECT", "BY") => (Shape::Condition, index + 2),
        ("GROUP" | "ORDER" | "CLUSTER" | "DISTRIBUTE" | "SORT", "BY") => (Shape::List, index + 2),
        ("WINDOW", _) if follows_item && atoms[index + 2].key == "AS" => (Shape::List, index + 1),
        ("LIMIT", _) if follows_item && next.starts_operand() => (Shape::From, index + 1),
        ("OFFSET", _) if follows_item && matches!(next.token.kind, Kind::Number | Kind::Macro) => {
            (Shape::From, index + 1)
        }
        ("FETCH", "FIRST" | "NEXT") | ("LATERAL", "VIEW") => (Shape::From, index + 2),
        ("EXCEPT", "(") if follows_star => return None,
        ("UNION" | "INTERSECT" | "EXCEPT", _) | ("MINUS", "SELECT") => {
            let is_option = |index: &usize| matches!(atoms[*index].key, "ALL" | "DISTINCT" | "BY" | "NAME");
            (Shape::SetOperator, index + 1 + (index + 1..index + 4).take_while(is_option).count())
        }
        ("@WITH", "(") => (Shape::With, atoms.skip(index + 1)),
        ("@WHERE" | "@HAVING", "(") => (Shape::Condition, atoms.skip(index + 1)),
        ("@GROUP_BY" | "@ORDER_BY" | "@LIMIT", "(") => (Shape::List, atoms.skip(index + 1)),
        _ => (Shape::Join, join_end(atoms, index)?),
    })
}

fn clauses(atoms: &Atoms<'_>, range: Range<usize>) -> Vec<Clause> {
    let mut clauses = vec![Clause { shape: Shape::Start, head: range.start..range.start, body: range.clone() }];
    let mut index = range.start;
    while index < range.end {
        let Some((shape, end)) = head(atoms, index, index == range.start).filter(|(_, end)| *end <= range.end) else {
            index = atoms.skip(index);
            continue;
        };
        if let Some(previous) = clauses.last_mut() {
            previous.body.end = index;
        }
        clauses.push(Clause { shape, head: index..end, body: end..range.end });
        index = end;
    }
    clauses.retain(|clause| clause.head.start < clause.body.end);
    clauses
}

/// Whether some atoms in brackets are a query or a join.
pub(super) fn is_query(atoms: &Atoms<'_>, inside: Range<usize>) -> bool {
    let combines = |index| matches!(head(atoms, index, false), Some((Shape::SetOperator | Shape::Join, _)));
    matches!(atoms[inside.start].key, "SELECT" | "WITH" | "FROM" | "VALUES" | "@WITH")
        || atoms.outermost(inside).take_while(|&index| atoms[index].key != ",").any(combines)
}

/// Whether an item of a select list gives its column a name. If not, some warehouses name it after its exact text.
fn is_named(atoms: &Atoms<'_>, item: Range<usize>) -> bool {
    let first = &atoms[item.start];
    let last = atoms.before(item.end);
    let is_whole_call = atoms[item.start + 1].key == "(" && atoms.skip(item.start + 1) == item.end;
    let after_column = atoms.dotted_end(item.start);
    let has = |test: &dyn Fn(usize) -> bool| atoms.outermost(item.clone()).any(test);
    let casts_column = match first.key {
        "CAST" | "TRY_CAST" | "SAFE_CAST" => is_whole_call && atoms[atoms.dotted_end(item.start + 2)].key == "AS",
        _ => first.token.is_identifier() && atoms[after_column].key == "::" && !has(&|index| atoms[index].is_infix),
    };
    let has_bare_alias = item.len() > 1
        && (last.token.is_identifier() || last.token.kind == Kind::Template)
        && last.partner.is_none()
        && atoms.before(item.end - 1).ends_operand()
        && atoms.before(item.end - 2).key != "INTERVAL";
    let has_alias = has(&|index| atoms[index].key == "AS") || atoms[item.start + 1].key == ":" || has_bare_alias;
    let is_star = first.key == "*" || (atoms[after_column].key == "." && atoms[after_column + 1].key == "*");
    has_alias || is_star || casts_column || (first.token.kind == Kind::Macro && is_whole_call)
}

impl Writer<'_> {
    pub(super) fn query(&mut self, range: Range<usize>, mut place: Place) {
        if self.depth >= MAX_DEPTH {
            return self.tokens(range);
        }
        let atoms = self.atoms;
        let clauses = clauses(atoms, range);
        let is_simple = |clause: &Clause| match clause.shape {
            Shape::With | Shape::Join | Shape::SetOperator => false,
            _ => !atoms.outermost(clause.body.clone()).any(|index| matches!(atoms[index].key, "," | "AND" | "OR")),
        };
        let is_block = place != Place::Value || !clauses.iter().all(is_simple);
        self.depth += 1;
        self.group(is_block, |this| {
            let mut previous = Shape::Start;
            for clause in &clauses {
                let is_set_off =
                    clause.shape == Shape::SetOperator || matches!(previous, Shape::With | Shape::SetOperator);
                this.spaced_line(Break::WithGroup, 0, if is_set_off { Blank::AsWritten } else { Blank::Never });
                if clause.shape == Shape::SetOperator && atoms.before(clause.head.end).key != "NAME" {
                    place = Place::Branch;
                }
                this.clause(clause, place);
                previous = clause.shape;
            }
        });
        self.depth -= 1;
    }

    fn clause(&mut self, clause: &Clause, place: Place) {
        let atoms = self.atoms;
        let pad = self.style.pad;
        let body = clause.body.clone();
        let items = self.items(body.clone());
        let is_broken = match clause.shape {
            Shape::Select | Shape::Values => items.len() > 1,
            Shape::Condition => self.has_connectives(body.clone()),
            Shape::With | Shape::SetOperator => true,
            _ => false,
        };
        self.group(is_broken, |this| {
            this.sequence(clause.head.clone(), Place::Value);
            match clause.shape {
                Shape::Start | Shape::SetOperator => {
                    this.line(Break::WithGroup, 0);
                    this.sequence(body, if place == Place::Value { Place::Branch } else { place });
                }
                Shape::With => {
                    this.line(Break::IfNeeded, 0);
                    this.separated(&items, body.end, Break::WithGroup, 0, Self::table);
                }
                Shape::Select => {
                    this.line(Break::WithGroup, pad);
                    this.separated(&items, body.end, Break::WithGroup, pad, |this, item| {
                        match place == Place::Table && !is_named(atoms, item.clone()) {
                            true => this.verbatim(item),
                            false => this.expression(item, Chain::Hanging),
                        }
                    });
                }
                Shape::From => {
                    if items.len() > 1 {
                        this.line(Break::WithGroup, pad);
                    }
                    this.separated(&items, body.end, Break::WithGroup, pad, Self::table);
                }
                Shape::Join => this.join(body),
                Shape::Condition => {
                    this.line(Break::WithGroup, pad);
                    this.expression(body, Chain::Stacked);
                }
                Shape::Values | Shape::List => {
                    this.line(Break::WithGroup, pad);
                    this.list(body, pad);
                }
            }
        });
    }

    fn table(&mut self, range: Range<usize>) {
        self.group(false, |this| this.sequence(range, Place::Table));
    }

    fn join(&mut self, body: Range<usize>) {
        let on = self.atoms.outermost(body.clone()).find(|&index| self.atoms[index].key == "ON");
        self.table(body.start..on.unwrap_or(body.end));
        if let Some(on) = on {
            self.line(Break::Always, self.style.pad);
            self.token(on);
            self.expression(on + 1..body.end, Chain::Flush);
        }
    }
}
