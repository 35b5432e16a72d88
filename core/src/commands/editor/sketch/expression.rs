//! Tells the columns in an expression from its functions, types, units and keywords.

use std::rc::Rc;

use super::scope::{Naming, Origin, Relation, Scope};
use super::tokens::Indexes;
use super::{ColumnMention, Meaning, Reader};
use crate::sql::lexer::Kind;

/// Functions whose first argument is a unit of time when they have this many.
const UNIT_FIRST: [(&[&str], usize); 2] = [
    (&["DATEADD", "DATEDIFF", "DATE_DIFF", "TIMEADD", "TIMEDIFF", "TIMESTAMPADD", "TIMESTAMPDIFF"], 3),
    (&["DATE_PART", "DATEPART", "DATE_TRUNC"], 2),
];
/// Where names are paths, the last argument of these is one.
const UNIT_LAST: &[&str] =
    &["DATE_DIFF", "DATE_TRUNC", "DATETIME_DIFF", "DATETIME_TRUNC", "TIMESTAMP_DIFF", "TIMESTAMP_TRUNC"];

impl Reader<'_> {
    pub(super) fn expression(&mut self, range: Indexes, scope: &Rc<Scope>) {
        // The brackets that are open, so that nothing here recurses but a subquery.
        let mut open = Vec::new();
        let mut index = range.start;
        while index < range.end {
            let token = self.tokens[index];
            let is_first = self.tokens.follows(index, &["(", ","]);
            let next = if token.is("SELECT") || (is_first && token.is_any(&["WITH", "FROM"])) {
                let end = open.last().map_or(range.end, |&open| self.tokens.inside(open, range.end).end);
                self.query(index..end, Some(scope), None);
                end
            } else if token.is_identifier() {
                let path = index..self.tokens.path_end(index).min(range.end);
                let follows_value = index > range.start && self.tokens.ends_value(index - 1);
                self.path(path.clone(), scope, follows_value || self.is_unit(index, open.last().copied()));
                path.end
            } else {
                open.pop_if(|_| token.nesting() < 0);
                open.extend((token.nesting() > 0).then_some(index));
                index + 1
            };
            index = next.max(index + 1);
        }
    }

    fn path(&mut self, path: Indexes, scope: &Rc<Scope>, is_no_column: bool) {
        let tokens = &self.tokens;
        let dialect = self.dialect();
        if tokens.follows(path.start, &["."]) {
            return;
        }
        if path.len() > 1
            && scope.source(&self.name(path.start), dialect).is_none()
            && let Some(table) = self.object(path.clone()).filter(|name| (self.world.is_model)(name))
        {
            return self.mention(path, Meaning::Table(table), false);
        }
        let is_call = tokens.at(path.end, &["("]);
        if path.len() == 1 {
            let is_other = is_no_column
                || is_call
                || !tokens.is_name(path.start)
                || tokens.follows(path.start, &["::", "AS"])
                || tokens.at(path.end, &[":=", "=>"])
                || (tokens.at(path.end, &[":"]) && tokens.follows(path.start, &["{", ","]))
                || tokens.is_kind(path.end, Kind::String);
            if is_other {
                return;
            }
        }
        // A table answers to one of the first three parts, or else the first is a column with fields.
        let last = if tokens.at(path.end, &["."]) { path.end } else { path.end - 1 };
        let parts = (path.start..last).step_by(2).take(3);
        let answers = |part: &usize| scope.source(&self.name(*part), dialect).is_some();
        match parts.into_iter().find(answers) {
            Some(part) => {
                let Some(relation) = self.qualifier(path.start..part + 1, scope) else { return };
                if self.tokens.is_identifier(part + 2) {
                    let origins = relation.find(&self.name(part + 2), dialect);
                    self.column(part + 2, Some(self.name(part)), origins, scope);
                }
            }
            None => self.column(path.start, None, scope.find(&self.name(path.start), dialect), scope),
        }
    }

    /// Notes the name before a column or a star, and gives what its table has.
    pub(super) fn qualifier(&mut self, name: Indexes, scope: &Scope) -> Option<Rc<Relation>> {
        let source = scope.source(&self.name(name.end - 1), self.dialect())?;
        let meaning = source.naming.clone().map(|naming| match naming {
            Naming::Table(table) if name.len() > 1 => Meaning::Table(table),
            Naming::Table(table) => Meaning::Qualifier(table),
            Naming::Cte(span) => Meaning::Cte(span),
            Naming::Alias(span) => Meaning::Alias(span),
        });
        if let Some(meaning) = meaning {
            self.mention(name, meaning, false);
        }
        Some(source.relation.clone())
    }

    pub(super) fn column(&mut self, index: usize, qualifier: Option<String>, origins: Vec<Origin>, scope: &Rc<Scope>) {
        let name = self.name(index);
        let column = ColumnMention { name, qualifier, origins, scope: scope.clone(), is_required: false };
        self.mention(index..index + 1, Meaning::Column(column), false);
    }

    /// Whether a word is the `day` of `EXTRACT(day FROM t)` or `DATEADD(day, 1, t)`. `open` is the bracket around it.
    fn is_unit(&self, index: usize, open: Option<usize>) -> bool {
        let tokens = &self.tokens;
        let Some(open) = open else { return false };
        let is_first = index == open + 1;
        let arguments = || tokens.list(tokens.inside(open, tokens.len())).len();
        match self.dialect().path_names {
            _ if tokens.follows(open, &["EXTRACT"]) => is_first,
            true => tokens.follows(open, UNIT_LAST) && tokens.follows(index, &[","]) && tokens.at(index + 1, &[")"]),
            false => {
                let takes_unit =
                    |(names, count): &(&[&str], usize)| tokens.follows(open, names) && arguments() == *count;
                is_first && tokens.at(index + 1, &[","]) && UNIT_FIRST.iter().any(takes_unit)
            }
        }
    }
}
