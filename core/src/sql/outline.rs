//! Finds the tables of a query or statement, and the scopes that they are in, from tokens alone.

use std::collections::HashMap;
use std::ops::Range;

use super::Names;
use super::cursor::{LATER_CLAUSES, SET_OPERATORS, Tokens};
use super::lexer::{self, Kind};
use crate::ObjectName;

/// What the grammar allows where a table is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    /// It can take an alias, and a bracket after it makes it a function.
    Source,
    /// It can take no alias, and a list of columns may follow.
    Target,
    /// It is the whole query, as in `TABLE name`.
    Query,
    /// The name of one of its columns follows.
    Column,
}

/// A table, CTE, subquery or table function in a scope.
pub(super) struct TableMention {
    /// Only a table with a schema has a name.
    pub(super) name: Option<ObjectName>,
    /// The indexes of the name's tokens.
    pub(super) tokens: Range<usize>,
    pub(super) position: Position,
    pub(super) has_alias: bool,
    /// What its columns are qualified with: the alias, or else the last part of the name.
    pub(super) qualifier: String,
    pub(super) scope: usize,
}

/// One `SELECT`, or one statement.
#[derive(Default)]
pub(super) struct QueryBlock {
    parent: Option<usize>,
    /// It is a subquery in its parent's `FROM`.
    is_derived: bool,
    /// It is a query without a select list.
    pub(super) selects_all: bool,
    /// Indexes of tables, by qualifier.
    pub(super) tables: HashMap<String, Vec<usize>>,
}

pub(super) struct Outline<'a> {
    pub(super) tokens: Tokens<'a>,
    pub(super) tables: Vec<TableMention>,
    pub(super) scopes: Vec<QueryBlock>,
    /// Where each dotted name outside table position starts, and its scope.
    pub(super) columns: Vec<(usize, usize)>,
    /// The first token that stands for a source and is no name, as a file's path is.
    pub(super) unnamed_source: Option<usize>,
}

/// No warehouse nests queries deeper than this.
const SCOPES_SEARCHED: usize = 1000;

impl<'a> Outline<'a> {
    pub(super) fn new(sql: &'a str, names: Names<'_>) -> Self {
        let tokens = Tokens::new(sql, names.dialect);
        let scopes = vec![QueryBlock::default()];
        let outline = Outline { tokens, tables: Vec::new(), scopes, columns: Vec::new(), unnamed_source: None };
        let mut reader = Reader { sql, names, outline, frame: Frame::default(), outer: Vec::new(), statement: 0 };
        let mut index = 0;
        while index < reader.outline.tokens.len() {
            index = reader.step(index);
        }
        let mut outline = reader.outline;
        if names.dialect.path_names {
            outline.forget_array_paths(names);
        }
        outline
    }

    /// A scope and those around it, from the inside out.
    pub(super) fn enclosing(&self, scope: usize) -> impl Iterator<Item = &QueryBlock> {
        let parent = |scope: &&QueryBlock| scope.parent.map(|parent| &self.scopes[parent]);
        std::iter::successors(self.scopes.get(scope), parent).take(SCOPES_SEARCHED)
    }

    /// In `FROM shop.orders AS o, o.items`, the second name is a column. Where names are not paths it is a table.
    fn forget_array_paths(&mut self, names: Names<'_>) {
        for index in 0..self.tables.len() {
            let table = &self.tables[index];
            let Some(name) = table.name.as_ref().filter(|_| table.position == Position::Source) else { continue };
            let first = names.dialect.column_key(name.schema().catalog().unwrap_or(name.schema().name()));
            let mut is_hidden = false;
            let is_path = self.enclosing(table.scope).enumerate().any(|(level, scope)| {
                let mut others = scope.tables.get(&first).into_iter().flatten();
                let sees =
                    |&other: &usize| self.tables[other].position == Position::Source && (level > 0 || other < index);
                !std::mem::replace(&mut is_hidden, scope.is_derived) && others.any(sees)
            });
            if is_path && self.tokens.at(table.tokens.start + 1, &["."]) {
                self.tables[index].name = None;
            }
        }
    }
}

/// The state of reading inside one pair of brackets.
#[derive(Default)]
struct Frame {
    scope: usize,
    /// The scope was opened in this frame, by the query now being read.
    owns_scope: bool,
    expects: Option<Position>,
    /// What a comma is followed by.
    lists: Option<Position>,
    role: Role,
    /// `USING` is still to come, and a table will follow it.
    awaits_using: bool,
    /// `ON` is still to come, and a table will follow it.
    awaits_on: bool,
    /// An alias came before the table, as in `FROM o: shop.orders`.
    alias: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Other,
    /// A subquery or join in `FROM`.
    Derived,
    /// The arguments of a table function.
    TableArguments,
    /// The arguments of a function that has `FROM` among them.
    KeywordArguments,
}

const QUERY_STARTS: &[&str] =
    &["SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "SUMMARIZE", "SHOW"];
const BEFORE_NAME: &[&str] = &["ONLY", "LATERAL", "IF", "NOT", "EXISTS", "VERBOSE", "FULL", "INTO"];
const KEYWORD_FUNCTIONS: &[&str] = &["EXTRACT", "TRIM", "SUBSTRING", "SUBSTR", "OVERLAY", "POSITION"];
#[rustfmt::skip]
const NOT_ALIASES: &[&str] = &[
    "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "ASOF", "POSITIONAL", "SEMI", "ANTI", "ON", "USING",
    "TABLESAMPLE", "PIVOT", "UNPIVOT", "MATCH_RECOGNIZE", "SELECT", "FROM", "SET", "RETURNING", "WITH", "FOR", "OFFSET",
    "FETCH", "INTO", "WHEN",
];

struct Reader<'a, 'n> {
    sql: &'a str,
    names: Names<'n>,
    outline: Outline<'a>,
    frame: Frame,
    outer: Vec<Frame>,
    /// The index of the statement's first token.
    statement: usize,
}

impl Reader<'_, '_> {
    /// Reads from `index`, and returns the index to go on from.
    fn step(&mut self, index: usize) -> usize {
        let tokens = &self.outline.tokens;
        let token = tokens[index];
        let expected = self.frame.expects.take();
        if token.nesting() > 0 {
            self.open(index, expected);
        } else if token.nesting() < 0 {
            let inner = std::mem::replace(&mut self.frame, self.outer.pop().unwrap_or_default());
            if matches!(inner.role, Role::Derived | Role::TableArguments) {
                return self.add_table(index..index + 1, None, Position::Source);
            }
        } else if token.is(";") {
            self.outer.clear();
            self.frame = Frame { scope: self.outline.scopes.len(), ..Frame::default() };
            self.outline.scopes.push(QueryBlock::default());
            self.statement = index + 1;
        } else if token.is(",") {
            self.frame.expects = self.frame.lists;
        } else if token.is_identifier() && !tokens.follows(index, &["."]) {
            if let Some(next) = expected.and_then(|position| self.table(index, position)) {
                return next;
            }
            let end = self.outline.tokens.dotted_end(index);
            if self.outline.tokens.at(index + 1, &["."]) {
                self.outline.columns.push((index, self.frame.scope));
            } else if token.kind == Kind::Word {
                self.query_keyword(index);
                self.statement_keyword(index);
            }
            return end;
        } else if expected == Some(Position::Source) {
            self.outline.unnamed_source.get_or_insert(index);
        }
        index + 1
    }

    fn open(&mut self, index: usize, expected: Option<Position>) {
        let tokens = &self.outline.tokens;
        let mut inner = Frame { scope: self.frame.scope, ..Frame::default() };
        if expected == Some(Position::Source) && tokens.follows(index, &["LATERAL"]) {
            inner.role = Role::TableArguments;
            inner.expects = expected;
        } else if expected == Some(Position::Source) {
            inner.role = Role::Derived;
            inner.expects = expected;
            inner.lists = expected;
        } else if tokens.follows(index, KEYWORD_FUNCTIONS) {
            inner.role = Role::KeywordArguments;
        }
        self.outer.push(std::mem::replace(&mut self.frame, inner));
    }

    /// Reads what stands where a table is expected. `None` leaves it to be read as a keyword.
    fn table(&mut self, index: usize, position: Position) -> Option<usize> {
        let tokens = &self.outline.tokens;
        let end = self.name_end(index);
        if end == index + 1 && tokens[index].kind == Kind::Word {
            if tokens.at(index, BEFORE_NAME) {
                self.frame.expects = Some(position);
                return Some(end);
            } else if tokens.at(index, QUERY_STARTS) || tokens.at(index, LATER_CLAUSES) {
                self.frame.lists.take_if(|listed| *listed == Position::Source);
                return None;
            } else if position != Position::Source {
                return None;
            }
        }
        if position == Position::Source && tokens.at(end, &[":"]) {
            self.frame.alias = Some(index);
            self.frame.expects = Some(position);
            return Some(end + 1);
        } else if position == Position::Source && tokens.at(end, &["("]) {
            self.open(end, None);
            self.frame.role = Role::TableArguments;
            return Some(end + 1);
        }
        let end = if position == Position::Column && end > index + 2 { end - 2 } else { end };
        let name = self.names.parse(&self.sql[lexer::span(&tokens[index..end])]);
        Some(self.add_table(index..end, name, position))
    }

    fn name_end(&self, index: usize) -> usize {
        let tokens = &self.outline.tokens;
        let mut end = tokens.dotted_end(index);
        while self.names.dialect.path_names
            && tokens.get(end).is_some_and(|next| next.start == tokens[end - 1].end())
            && (tokens.at(end, &["-"]) || (tokens.follows(end, &["-"]) && tokens[end].kind != Kind::Symbol))
        {
            end = tokens.dotted_end(end);
        }
        end
    }

    /// Records a table with its alias, and returns the index after both.
    fn add_table(&mut self, span: Range<usize>, name: Option<ObjectName>, position: Position) -> usize {
        let tokens = &self.outline.tokens;
        let dialect = self.names.dialect;
        let end = span.end;
        let is_keyword = [NOT_ALIASES, LATER_CLAUSES, SET_OPERATORS].iter().any(|words| tokens.at(end, words))
            || (tokens.at(end, &["AT", "SAMPLE"]) && tokens.at(end + 1, &["("]));
        let written = match position {
            Position::Source if tokens.at(end, &["AS"]) => Some(end + 1).filter(|&alias| alias < tokens.len()),
            Position::Source if tokens.is_identifier(end) && !is_keyword => Some(end),
            _ => None,
        };
        let alias = self.frame.alias.take().or(written);
        let visible = match (alias, &name) {
            (None, Some(name)) => Some(name.name().to_owned()),
            _ => tokens[alias.unwrap_or(end - 1)].identifier(dialect),
        };
        if let Some(visible) = visible {
            let scope = self.frame.scope;
            let qualifier = dialect.column_key(&visible);
            self.outline.scopes[scope].tables.entry(qualifier.clone()).or_default().push(self.outline.tables.len());
            let has_alias = alias.is_some();
            self.outline.tables.push(TableMention { name, tokens: span, position, has_alias, qualifier, scope });
        }
        written.map_or(end, |alias| if self.outline.tokens.is_identifier(alias) { alias + 1 } else { alias })
    }

    fn begin_query(&mut self, selects_all: bool) {
        if !self.frame.owns_scope {
            let parent = Some(self.frame.scope);
            let is_derived = self.frame.role == Role::Derived;
            self.frame.scope = self.outline.scopes.len();
            self.frame.owns_scope = true;
            self.outline.scopes.push(QueryBlock { parent, is_derived, selects_all, tables: HashMap::new() });
        }
        self.outline.scopes[self.frame.scope].selects_all &= selects_all;
    }

    fn query_keyword(&mut self, index: usize) {
        let tokens = &self.outline.tokens;
        let token = tokens[index];
        let starts_query = !self.frame.owns_scope
            && (index == self.statement
                || tokens.follows(index, &["(", ")", ",", "AS", "ALL", "DISTINCT", "NAME", "DESCRIBE", "SUMMARIZE"])
                || tokens.follows(index, SET_OPERATORS)
                || tokens.at(self.statement, &["INSERT"]));
        if token.is("SELECT") && !self.frame.awaits_on {
            self.frame.lists = None;
            self.begin_query(false);
        } else if tokens.is_from(index) {
            let is_argument = self.frame.role == Role::KeywordArguments && !self.frame.owns_scope;
            if !is_argument && !tokens.at(self.statement, &["REVOKE"]) {
                self.begin_query(true);
                self.frame.expects = Some(Position::Source);
                self.frame.lists = Some(Position::Source);
            }
        } else if token.is("JOIN") {
            self.frame.expects = Some(Position::Source);
        } else if token.is_any(SET_OPERATORS) && !tokens.follows(index, &["*", "AS"]) {
            if std::mem::take(&mut self.frame.owns_scope) {
                self.frame.scope = self.outline.scopes[self.frame.scope].parent.unwrap_or_default();
            }
            self.frame.lists = None;
        } else if token.is_any(LATER_CLAUSES) || token.is_any(&["RETURNING", "CONFLICT"]) {
            self.frame.lists = None;
        } else if token.is("TABLE") {
            self.frame.expects = Some(if starts_query { Position::Query } else { Position::Target });
            if starts_query && !tokens.at(index + 1, &["("]) {
                self.begin_query(true);
            }
        } else if token.is_any(&["PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER"]) && starts_query {
            let is_subquery = tokens.at(index + 2, QUERY_STARTS);
            if !tokens.at(index + 1, &["(", "INCLUDE", "EXCLUDE"]) || is_subquery {
                self.begin_query(true);
                self.frame.expects = Some(Position::Source);
            }
        } else if token.is_any(&["DESCRIBE", "DESC", "SUMMARIZE", "SHOW"]) && starts_query {
            self.frame.expects = Some(Position::Target);
        }
    }

    fn statement_keyword(&mut self, index: usize) {
        let tokens = &self.outline.tokens;
        let token = tokens[index];
        let is_first = index == self.statement;
        let is_verb = !self.frame.owns_scope && (is_first || tokens.follows(index, &["(", ")"]));
        let defines = self.outer.is_empty() && !self.frame.owns_scope;
        if is_verb && token.is_any(&["UPDATE", "DELETE", "MERGE"]) {
            self.frame.expects = Some(Position::Source);
            self.frame.awaits_using = !token.is("UPDATE");
            self.begin_query(false);
        } else if token.is("USING") && std::mem::take(&mut self.frame.awaits_using) {
            self.frame.lists = self.frame.lists.and(Some(Position::Source));
            self.frame.expects = Some(Position::Source);
        } else if (token.is("ON") && std::mem::take(&mut self.frame.awaits_on))
            || (is_first && token.is_any(&["TRUNCATE", "ANALYZE", "VACUUM", "DROP", "LOCK"]))
        {
            self.frame.expects = Some(Position::Target);
            self.frame.lists = Some(Position::Target);
        } else if defines && token.is_any(&["GRANT", "REVOKE", "INDEX", "POLICY", "TRIGGER"]) {
            self.frame.awaits_on = true;
        } else if token.is("COLUMN") && tokens.follows(index, &["ON"]) {
            self.frame.expects = Some(Position::Column);
        } else if token.is_any(&["INTO", "REFERENCES"])
            || (is_verb && token.is_any(&["INSERT", "COPY", "CLUSTER"]))
            || (defines && token.is_any(&["VIEW", "ANALYZE", "LIKE", "CLONE"]))
            || (token.is("LIKE") && tokens.follows(index, &["(", ","]))
        {
            self.frame.expects = Some(Position::Target);
        }
    }
}
