//! Tables, subqueries and joins.

use std::rc::Rc;

use super::query::{MOST_DEPTH, renamed};
use super::scope::{Naming, Relation, Scope, Source};
use super::tokens::Indexes;
use super::{Meaning, Reader};

#[rustfmt::skip]
const NOT_ALIASES: &[&str] = &[
    "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ASOF", "POSITIONAL", "SEMI", "ANTI", "TABLESAMPLE", "PIVOT",
    "UNPIVOT", "MATCH_RECOGNIZE", "OFFSET", "FETCH", "AT", "SAMPLE",
];

/// What has been found in a `FROM`. Its expressions are read once all of its tables are known.
#[derive(Default)]
struct Joined {
    sources: Vec<Source>,
    conditions: Vec<Indexes>,
    /// The columns of each `USING`, with the number of sources up to there.
    keys: Vec<(Indexes, usize)>,
}

impl Reader<'_> {
    pub(super) fn from(&mut self, range: Indexes, parent: Option<&Rc<Scope>>) -> Rc<Scope> {
        let mut joined = Joined::default();
        self.join(range, parent, &mut joined);
        let scope = Scope::new(joined.sources, parent);
        for condition in joined.conditions {
            self.expression(condition, &scope);
        }
        for (keys, count) in joined.keys {
            for key in self.tokens.list(keys) {
                let name = self.name(key.start);
                let sides = scope.sources[..count].iter().flat_map(|side| side.relation.find(&name, self.dialect()));
                self.column(key.start, None, sides.collect(), &scope);
            }
        }
        scope
    }

    fn join(&mut self, range: Indexes, parent: Option<&Rc<Scope>>, joined: &mut Joined) {
        let tokens = &self.tokens;
        for part in tokens.split(range, |index| tokens.is_clause(index, &[",", "JOIN"])) {
            let after = self.source(part.clone(), parent, joined);
            let tokens = &self.tokens;
            for index in tokens.outer(after..part.end) {
                if tokens.at(index, &["ON"]) {
                    joined.conditions.push(index + 1..part.end);
                    break;
                } else if tokens.at(index, &["("]) && tokens.follows(index, &["USING"]) {
                    joined.keys.push((tokens.inside(index, part.end), joined.sources.len()));
                } else if tokens.at(index, &["("]) {
                    joined.conditions.push(tokens.inside(index, part.end));
                } else if tokens.at(index, &["PIVOT", "UNPIVOT"]) {
                    joined.sources.push(Source::of("", None, Relation::unknown()));
                }
            }
        }
    }

    /// Reads a table with its alias, and gives the index after both.
    fn source(&mut self, part: Indexes, parent: Option<&Rc<Scope>>, joined: &mut Joined) -> usize {
        let is_lateral = self.tokens.at(part.start, &["LATERAL"]);
        let start = part.start + usize::from(is_lateral || self.tokens.at(part.start, &["ONLY"]));
        if start >= part.end {
            return part.end;
        }
        let mut end = self.name_end(start).min(part.end);
        let mut source = if self.tokens.at(start, &["("]) {
            let inside = self.tokens.inside(start, part.end);
            end = self.tokens.after(start, part.end);
            if !self.tokens.starts_query(inside.start) {
                self.depth += 1;
                if self.depth < MOST_DEPTH {
                    self.join(inside, parent, joined);
                }
                self.depth -= 1;
                return end;
            }
            let beside = is_lateral.then(|| Scope::new(joined.sources.clone(), parent));
            Source::of("", None, self.query(inside, beside.as_ref().or(parent), None))
        } else if self.tokens.at(end, &["("]) {
            joined.conditions.push(self.tokens.inside(end, part.end));
            let source = Source::of(&self.name(end - 1), None, Relation::unknown());
            end = self.tokens.after(end, part.end);
            source
        } else {
            self.named(start..end)
        };
        let has_keyword = self.tokens.at(end, &["AS"]);
        let alias = end + usize::from(has_keyword);
        if alias < part.end && self.tokens.is_name(alias) && (has_keyword || !self.tokens.at(alias, NOT_ALIASES)) {
            let span = self.tokens.span(alias..alias + 1);
            self.mention(alias..alias + 1, Meaning::Alias(span.clone()), true);
            let listed = self.listed_names(alias + 1, part.end);
            end = if listed.is_empty() { alias + 1 } else { self.tokens.after(alias + 1, part.end) };
            source = Source::of(&self.name(alias), Some(Naming::Alias(span)), renamed(source.relation, &listed));
        }
        joined.sources.push(source);
        end
    }

    /// Where names are paths, they may have hyphens.
    fn name_end(&self, start: usize) -> usize {
        let tokens = &self.tokens;
        let mut end = tokens.path_end(start);
        while self.dialect().path_names && tokens.at(end, &["-"]) && end + 1 < tokens.len() {
            end = tokens.path_end(end + 1);
        }
        end
    }

    fn named(&mut self, name: Indexes) -> Source {
        if let Some(table) = self.object(name.clone()) {
            self.mention(name, Meaning::Table(table.clone()), false);
            return Source::of(table.name(), Some(Naming::Table(table.clone())), self.table(&table));
        }
        if self.tokens.is_this_model(name.start) {
            return Source::of("", None, self.this_table());
        }
        let last = self.name(name.end - 1);
        let cte = self.ctes.iter().rfind(|cte| name.len() == 1 && self.dialect().same_column(&cte.name, &last));
        if let Some((span, relation)) = cte.map(|cte| (cte.span.clone(), cte.relation.clone())) {
            self.mention(name, Meaning::Cte(span.clone()), false);
            return Source::of(&last, Some(Naming::Cte(span)), relation);
        }
        if name.len() == 1 && self.tokens.is_identifier(name.start) {
            self.mention(name, Meaning::BareTable, false);
        }
        Source::of(&last, None, Relation::unknown())
    }
}
