//! Finds the tables that SQL names, and puts other tables or queries in their place.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Names;
use super::dialect::Dialect;
use super::edits::Edits;
use super::lexer::{self, Kind};
use super::outline::{Outline, Position, TableMention};
use crate::{ObjectName, Result};

/// A table with a schema, and the bytes that name it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub(crate) name: ObjectName,
    pub(crate) span: Range<usize>,
}

/// What stands in for a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Object(ObjectName),
    Query(String),
}

/// Every mention of a table with a schema, in order, in a query or statement without macros.
pub(crate) fn references(sql: &str, names: Names<'_>) -> Vec<Reference> {
    let Outline { tokens, tables, .. } = Outline::new(sql, names);
    let reference =
        |table: TableMention| Some(Reference { name: table.name?, span: lexer::span(&tokens[table.tokens]) });
    tables.into_iter().filter_map(reference).collect()
}

/// Replaces each table for which `resolve` has a relation. It is asked once for each name.
pub(crate) fn splice(
    sql: &str,
    names: Names<'_>,
    resolve: &mut dyn FnMut(&ObjectName) -> Result<Option<Relation>>,
) -> Result<String> {
    let outline = Outline::new(sql, names);
    let mut relations = HashMap::new();
    for name in outline.tables.iter().filter_map(|table| table.name.as_ref()) {
        if !relations.contains_key(name) {
            relations.insert(name, resolve(name)?.map(|relation| Replacement::new(relation, names)));
        }
    }
    let replacement = |table: &TableMention| relations.get(table.name.as_ref()?)?.as_ref();
    let columns: Vec<_> = outline.columns.iter().filter_map(|&at| Qualified::find(&outline, at, names)).collect();
    let shadowed: BTreeSet<_> = columns.iter().filter(|column| column.is_shadowed).map(|column| column.table).collect();
    // The old last name will not do where another table answers to it.
    let fresh_alias = |index: usize| {
        let table = &outline.tables[index];
        let namesakes = outline.scopes[table.scope].tables.get(&table.qualifier).map_or(0, Vec::len);
        (namesakes > 1 || shadowed.contains(&index)).then(|| format!("_{}_{}", index + 1, table.qualifier))
    };
    let alias = |index: usize| {
        let old = || outline.tables[index].name.as_ref().map_or("", ObjectName::name).to_owned();
        names.dialect.quote(&fresh_alias(index).unwrap_or_else(old))
    };

    let mut edits = Edits::default();
    for (index, table) in outline.tables.iter().enumerate() {
        let Some(replacement) = replacement(table) else { continue };
        let drops_keyword = replacement.is_query
            && (table.position == Position::Query || outline.tokens.follows(table.tokens.start, &["ONLY"]));
        let span = lexer::span(&outline.tokens[table.tokens.start - usize::from(drops_keyword)..table.tokens.end]);
        if table.position == Position::Source && !table.has_alias {
            edits.replace(span, format!("{} AS {}", replacement.sql, alias(index)));
        } else {
            edits.replace(span, &replacement.sql);
        }
    }
    for column in columns {
        let table = &outline.tables[column.table];
        let Some(replacement) = replacement(table) else { continue };
        if table.position != Position::Source {
            edits.replace(column.span, &replacement.sql);
        } else if column.has_schema || fresh_alias(column.table).is_some() {
            edits.replace(column.span, alias(column.table));
        }
    }
    Ok(edits.apply(sql))
}

/// A query in which each table that was named by its schema alone is named in full.
pub(crate) fn with_catalog(query: &str, names: Names<'_>) -> String {
    let Outline { tokens, tables, .. } = Outline::new(query, Names { default_catalog: None, ..names });
    let mut edits = Edits::default();
    for table in tables.into_iter().filter(|table| table.position == Position::Source) {
        if let Some(name) = table.name.filter(|name| name.schema().catalog().is_none()) {
            edits.replace(lexer::span(&tokens[table.tokens]), names.sql(&name));
        }
    }
    edits.apply(query)
}

struct Replacement {
    sql: String,
    is_query: bool,
}

impl Replacement {
    fn new(relation: Relation, names: Names<'_>) -> Self {
        match relation {
            Relation::Object(name) => Self { sql: names.sql(&name), is_query: false },
            Relation::Query(query) => Self { sql: format!("({})", one_line(&query, names)), is_query: true },
        }
    }
}

/// A query without its comments, final semicolon and line breaks, so that the lines around it keep their numbers.
fn one_line(query: &str, names: Names<'_>) -> String {
    let mut tokens = lexer::tokenize(query, names.dialect);
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    let mut line = String::with_capacity(query.len());
    for (index, token) in tokens.iter().enumerate() {
        if let Some(previous) = tokens[..index].last().filter(|previous| previous.end() < token.start) {
            // Two strings are joined into one only across a line break.
            line.push(if previous.kind == Kind::String && token.kind == Kind::String { '\n' } else { ' ' });
        }
        line.push_str(token.text);
    }
    line
}

/// The part of a column reference that names a table without an alias.
struct Qualified {
    span: Range<usize>,
    table: usize,
    has_schema: bool,
    /// The last name alone would mean a table in a nearer scope.
    is_shadowed: bool,
}

impl Qualified {
    fn find(outline: &Outline<'_>, (start, scope): (usize, usize), names: Names<'_>) -> Option<Self> {
        let tokens = &outline.tokens;
        let mut parts = Vec::new();
        let mut prefixes = Vec::new();
        for last in (start..tokens.dotted_end(start)).step_by(2).take(3).filter(|last| tokens.at(last + 1, &["."])) {
            let part = tokens[last].identifier(names.dialect)?;
            if names.dialect.path_names {
                parts.extend(part.split('.').map(str::to_owned));
            } else {
                parts.push(part);
            }
            prefixes.push((last, names.object(&parts), names.dialect.column_key(parts.last()?)));
        }
        prefixes.into_iter().rev().find_map(|(last, name, qualifier)| {
            let has_schema = name.is_some();
            let mut is_shadowed = false;
            for namesakes in outline.enclosing(scope).filter_map(|scope| scope.tables.get(&qualifier)) {
                let mut tables = namesakes.iter().map(|&index| (index, &outline.tables[index]));
                let found = if has_schema {
                    tables.find(|(_, table)| !table.has_alias && table.name == name)
                } else if last > start || tables.clone().any(|(_, table)| table.has_alias || table.name.is_none()) {
                    return None;
                } else {
                    tables.next()
                };
                if let Some((table, _)) = found {
                    return Some(Self { span: lexer::span(&tokens[start..=last]), table, has_schema, is_shadowed });
                }
                is_shadowed = true;
            }
            None
        })
    }
}

/// Whether a query takes columns anywhere without naming them, so that its own depend on those of its tables.
pub(crate) fn has_star(sql: &str, dialect: &Dialect) -> bool {
    let Outline { tokens, scopes, .. } = Outline::new(sql, Names::new(dialect, None));
    let is_star = |index: usize| {
        let follows_distinct_on = tokens
            .partner(index.wrapping_sub(1))
            .is_some_and(|open| tokens.spells(open.wrapping_sub(2), &["DISTINCT", "ON"]));
        tokens.follows(index, &[".", ",", "SELECT", "DISTINCT", "ALL", "RETURNING"])
            || tokens.at(index + 1, &["FROM", ",", "EXCLUDE", "EXCEPT", "RENAME", "LIKE", "ILIKE", "GLOB", "SIMILAR"])
            || follows_distinct_on
    };
    scopes.iter().any(|scope| scope.selects_all)
        || (0..tokens.len())
            .any(|index| tokens.spells(index, &["COLUMNS", "("]) || (tokens.at(index, &["*"]) && is_star(index)))
}

/// Whether each row of a table can bear only on the rows of a query's result that are made from it: the query reads it
/// once, and has nothing that looks from one row to others, apart from grouping.
pub(crate) fn reads_row_by_row(sql: &str, names: Names<'_>, table: &ObjectName) -> bool {
    const ACROSS_ROWS: [&str; 12] = [
        "OVER",
        "QUALIFY",
        "LIMIT",
        "OFFSET",
        "FETCH",
        "TOP",
        "RECURSIVE",
        "ASOF",
        "POSITIONAL",
        "ROLLUP",
        "CUBE",
        "SETS",
    ];
    let Outline { tokens, tables, .. } = Outline::new(sql, names);
    let looks_across = |index: usize| tokens.at(index, &ACROSS_ROWS) || tokens.spells(index, &["DISTINCT", "ON"]);
    // One that is named twice may hold the table.
    let mut ctes = BTreeSet::new();
    let unnamed = tables.iter().filter(|other| other.name.is_none() && other.tokens.len() == 1);
    let mut cte_names = unnamed.filter_map(|other| tokens[other.tokens.start].identifier(names.dialect));
    tables.iter().filter(|other| other.name.as_ref() == Some(table)).count() == 1
        && cte_names.all(|name| ctes.insert(names.dialect.column_key(&name)))
        && !(0..tokens.len()).any(looks_across)
}
