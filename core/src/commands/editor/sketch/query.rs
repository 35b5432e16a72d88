//! CTEs, set operations, clauses and select lists.

use std::rc::Rc;

use super::scope::{Origin, Output, Relation, Scope};
use super::tokens::Indexes;
use super::{ColumnMention, Cte, Item, Meaning, Reader};
use crate::sql::lexer::Kind;

/// A query that is nested deeper is not read.
pub(super) const MOST_DEPTH: usize = 64;
const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];
const CLAUSES: &[&str] = &["SELECT", "FROM", "WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT"];
/// The last words of types that have several.
const TYPE_ENDS: &[&str] = &["PRECISION", "VARYING", "ZONE"];

impl Reader<'_> {
    /// `recursive` is the index of the CTE that the query is the body of, if it can read that.
    pub(super) fn query(
        &mut self,
        range: Indexes,
        parent: Option<&Rc<Scope>>,
        recursive: Option<usize>,
    ) -> Rc<Relation> {
        if self.depth >= MOST_DEPTH {
            return Relation::unknown();
        }
        self.depth += 1;
        let outer_ctes = self.ctes.len();
        let start = self.with(range.clone(), parent);
        let tokens = &self.tokens;
        let divides = |index| tokens.is_clause(index, SET_OPERATORS) && !tokens.follows(index, &["*"]);
        let mut first: Option<Rc<Relation>> = None;
        for branch in tokens.split(start..range.end, divides) {
            let start = branch.clone().find(|&index| !self.tokens.at(index, &["ALL", "DISTINCT", "BY", "NAME"]));
            let relation = self.select(start.unwrap_or(branch.end)..branch.end, parent, first.as_deref());
            if let Some(cte) = recursive.filter(|_| first.is_none()) {
                self.ctes[cte].relation = relation.clone();
            }
            first.get_or_insert(relation);
        }
        self.ctes.truncate(outer_ctes);
        self.depth -= 1;
        first.unwrap_or_else(Relation::unknown)
    }

    /// Reads any CTEs, and gives the index after them.
    fn with(&mut self, Indexes { start, end }: Indexes, parent: Option<&Rc<Scope>>) -> usize {
        if !self.tokens.at(start, &["WITH"]) {
            return start;
        }
        let is_recursive = self.tokens.at(start + 1, &["RECURSIVE"]);
        let mut index = start + 1 + usize::from(is_recursive);
        loop {
            let is_body =
                |&open: &usize| self.tokens.at(open, &["("]) && self.tokens.follows(open, &["AS", "MATERIALIZED"]);
            let mut head = self.tokens.outer(index..end).take(8).take_while(|&at| !self.tokens.at(at, &["SELECT"]));
            let body = head.find(is_body);
            drop(head);
            let Some(body) = body else { return index.min(end) };
            self.cte(index, self.tokens.inside(body, end), parent, is_recursive);
            index = self.tokens.after(body, end);
            if !self.tokens.at(index, &[","]) {
                return index;
            }
            index += 1;
        }
    }

    fn cte(&mut self, name: usize, body: Indexes, parent: Option<&Rc<Scope>>, is_recursive: bool) {
        let span = self.tokens.span(name..name + 1);
        self.mention(name..name + 1, Meaning::Cte(span.clone()), true);
        let listed = self.listed_names(name + 1, body.start);
        let renamed = |relation: Rc<Relation>| renamed(relation, &listed);
        let text = self.name(name);
        let cte = |relation| Cte { name: text.clone(), span: span.clone(), relation };
        let slot = self.ctes.len();
        self.ctes.extend(is_recursive.then(|| cte(renamed(Relation::unknown()))));
        let relation = renamed(self.query(body, parent, (is_recursive && listed.is_empty()).then_some(slot)));
        self.ctes.truncate(slot);
        self.ctes.push(cte(relation.clone()));
        self.sketch.ctes.push((span, relation));
    }

    /// The columns that `(a, b)` after a CTE's name or an alias gives.
    pub(super) fn listed_names(&mut self, open: usize, end: usize) -> Vec<Output> {
        if !self.tokens.at(open, &["("]) {
            return Vec::new();
        }
        let scope = Scope::new(Vec::new(), None);
        let names = self.tokens.list(self.tokens.inside(open, end));
        names.into_iter().map(|name| self.alias(name.start, name, &scope)).collect()
    }

    /// One branch of a query. `first` is the first branch, whose names a last `ORDER BY` has.
    fn select(&mut self, range: Indexes, parent: Option<&Rc<Scope>>, first: Option<&Relation>) -> Rc<Relation> {
        let tokens = &self.tokens;
        let is_clause = |&index: &usize| {
            let compares = tokens.follows(index, &["DISTINCT"]) && tokens.follows(index - 1, &["IS", "NOT"]);
            tokens.is_clause(index, CLAUSES) && !compares && !tokens.follows(index, &["WITHIN"])
        };
        let starts: Vec<_> = tokens.outer(range.clone()).filter(is_clause).chain([range.end]).collect();
        let clauses: Vec<_> = starts.windows(2).map(|pair| (pair[0], pair[0] + 1..pair[1])).collect();
        let clause = |word| clauses.iter().find(|(at, _)| tokens.at(*at, &[word])).map(|(_, rest)| rest.clone());
        let list = clause("SELECT");
        let from = clause("FROM");

        let scope = self.from(from.clone().unwrap_or_default(), parent);
        match list {
            Some(list) => self.select_list(list, &scope),
            None if self.tokens.at(range.start, &["("]) => {
                let inner = self.query(self.tokens.inside(range.start, range.end), parent, None);
                scope.outputs.borrow_mut().append(&inner);
            }
            None if from.is_some() => {
                scope.sources.iter().for_each(|all| scope.outputs.borrow_mut().append(&all.relation))
            }
            None => {
                self.expression(range.start..starts[0], &scope);
                scope.outputs.borrow_mut().append(&Relation::unknown());
            }
        }
        let outputs = Rc::new(scope.outputs.borrow().clone());
        for (keyword, rest) in clauses {
            if self.tokens.at(keyword, &["ORDER"]) {
                self.order(rest, &scope, first.unwrap_or(&outputs));
            } else if !self.tokens.at(keyword, &["SELECT", "FROM"]) {
                self.expression(rest, &scope);
            }
        }
        outputs
    }

    /// A key that is only a name means an output before a table's column.
    fn order(&mut self, range: Indexes, scope: &Rc<Scope>, outputs: &Relation) {
        for key in self.tokens.list(range.start + usize::from(self.tokens.at(range.start, &["BY"]))..range.end) {
            let is_bare = key.len() == 1 || self.tokens.at(key.start + 1, &["ASC", "DESC", "NULLS"]);
            match outputs.named(&self.name(key.start), self.dialect()) {
                origins if is_bare && !origins.is_empty() => self.column(key.start, None, origins, scope),
                _ => self.expression(key, scope),
            }
        }
    }

    fn select_list(&mut self, Indexes { mut start, end }: Indexes, scope: &Rc<Scope>) {
        start += usize::from(self.tokens.at(start, &["DISTINCT", "ALL"]));
        let keys = self.tokens.at(start, &["ON"]).then(|| self.tokens.inside(start + 1, end));
        if keys.is_some() || (self.tokens.at(start, &["TOP"]) && self.tokens.is_kind(start + 1, Kind::Number)) {
            start = self.tokens.after(start + 1, end);
        }
        for item in self.tokens.list(start..end) {
            self.item(item, scope);
        }
        if let Some(keys) = keys {
            self.expression(keys, scope);
        }
    }

    fn item(&mut self, item: Indexes, scope: &Rc<Scope>) {
        let tokens = &self.tokens;
        let path_end = tokens.path_end(item.start);
        let star = if tokens.at(path_end, &["."]) { path_end + 1 } else { item.start };
        if tokens.at(star, &["*"]) && star < item.end {
            return self.star(star, item, scope);
        }
        let before = self.sketch.mentions.len();
        let alias = self.alias_of(item.clone());
        self.expression(alias.clone().map_or(item.clone(), |(_, value)| value), scope);
        let read = || {
            self.sketch.mentions[before..].iter().filter_map(|mention| match &mention.meaning {
                Meaning::Column(column) => Some((&mention.span, column)),
                _ => None,
            })
        };
        let output = match alias {
            Some((alias, _)) if self.tokens.is_identifier(alias) => {
                // `f(a) AS a` shows that a table has a column `a`, which hides the alias.
                let name = self.name(alias);
                let is_alias = !read().any(|(_, column)| self.dialect().same_column(&column.name, &name));
                Some(Output { is_alias, ..self.alias(alias, item.clone(), scope) })
            }
            Some(_) => None,
            None => {
                let span = self.natural_name(item.clone()).map(|name| self.tokens.span(name..name + 1));
                let output = read().find(|(at, _)| Some(*at) == span.as_ref()).map(|(at, column)| {
                    let mut origin = column.origins.first().cloned().unwrap_or_default();
                    origin.items.insert(0, at.clone());
                    Output { name: column.name.clone(), origin, is_alias: false }
                });
                let whole = self.tokens.span(item.clone());
                self.sketch.items.extend(span.map(|name| Item { name, whole }));
                output
            }
        };
        match output {
            Some(output) => scope.outputs.borrow_mut().columns.push(output),
            None if item.clone().any(|index| self.tokens.is_macro(index) || self.tokens.at(index, &["COLUMNS"])) => {
                scope.outputs.borrow_mut().append(&Relation::unknown());
            }
            None => {}
        }
    }

    /// The index of an item's alias, and those of its value.
    fn alias_of(&self, item: Indexes) -> Option<(usize, Indexes)> {
        let tokens = &self.tokens;
        let last = item.end - 1;
        let is_unit = || tokens.outer(item.clone()).any(|index| tokens.at(index, &["INTERVAL"]));
        match () {
            () if item.len() < 2 => None,
            () if tokens.at(last - 1, &["AS"]) => Some((last, item.start..last - 1)),
            () if tokens.at(item.start + 1, &[":"]) => Some((item.start, item.start + 2..item.end)),
            () if tokens.at(last, TYPE_ENDS) || tokens.at(last - 1, &["OVER"]) || is_unit() => None,
            () => (tokens.is_name(last) && tokens.ends_value(last - 1)).then_some((last, item.start..last)),
        }
    }

    /// The index of the column whose name an item without an alias has, through any casts.
    fn natural_name(&self, item: Indexes) -> Option<usize> {
        let tokens = &self.tokens;
        let is_cast = tokens.at(item.start, &["CAST", "TRY_CAST", "SAFE_CAST"])
            && tokens.partner(item.start + 1) == Some(item.end - 1);
        let end = tokens.path_end(if is_cast { item.start + 2 } else { item.start });
        let is_type =
            |index: usize| tokens[index].kind == Kind::Word || tokens[index].nesting() > 0 || tokens.at(index, &["::"]);
        let is_whole = match is_cast {
            true => tokens.at(end, &["AS"]),
            false => end == item.end || (tokens.at(end, &["::"]) && tokens.outer(end..item.end).all(is_type)),
        };
        is_whole.then_some(end - 1)
    }

    /// Notes a name that is given here.
    fn alias(&mut self, index: usize, item: Indexes, scope: &Rc<Scope>) -> Output {
        let span = self.tokens.span(index..index + 1);
        let origin = Origin { items: vec![span.clone()], table: None };
        let name = self.name(index);
        let column = ColumnMention {
            name: name.clone(),
            qualifier: None,
            origins: vec![origin.clone()],
            scope: scope.clone(),
            is_required: false,
        };
        self.mention(index..index + 1, Meaning::Column(column), true);
        self.sketch.items.push(Item { name: span, whole: self.tokens.span(item) });
        Output { name, origin, is_alias: true }
    }

    fn star(&mut self, star: usize, item: Indexes, scope: &Rc<Scope>) {
        let dialect = self.dialect();
        let mut all = Relation::default();
        if star == item.start {
            scope.sources.iter().for_each(|source| all.append(&source.relation));
        } else {
            let source = self.qualifier(item.start..star - 1, scope);
            all.append(&source.unwrap_or_else(Relation::unknown));
        }
        let mut index = star + 1;
        while self.tokens.at(index, &["EXCLUDE", "EXCEPT", "REPLACE", "RENAME"]) && index + 1 < item.end {
            let is_list = self.tokens.at(index + 1, &["("]);
            let list = if is_list { self.tokens.inside(index + 1, item.end) } else { index + 1..item.end };
            for part in self.tokens.list(list.clone()) {
                let is_replaced = self.tokens.at(index, &["REPLACE"]);
                let at = if is_replaced { part.end - 1 } else { self.tokens.path_end(part.start) - 1 };
                let name = self.name(at);
                self.column(at, None, all.find(&name, dialect), scope);
                if is_replaced {
                    self.expression(part.start..at, scope);
                    continue;
                }
                all.columns.retain(|output| !dialect.same_column(&output.name, &name));
                if self.tokens.at(index, &["RENAME"]) && self.tokens.follows(part.end - 1, &["AS"]) {
                    all.columns.push(self.alias(part.end - 1, part, scope));
                }
            }
            index = list.end + 1;
        }
        scope.outputs.borrow_mut().append(&all);
    }
}

/// A relation whose first columns have other names.
pub(super) fn renamed(relation: Rc<Relation>, listed: &[Output]) -> Rc<Relation> {
    if listed.is_empty() {
        return relation;
    }
    let rest = relation.columns.iter().skip(listed.len());
    Rc::new(Relation { columns: listed.iter().chain(rest).cloned().collect(), open: Vec::new() })
}
