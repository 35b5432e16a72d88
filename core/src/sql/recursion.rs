//! Rewrites a `WITH RECURSIVE` in a subquery, which some warehouses want at the top, or under names of its own.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use super::cursor::Tokens;
use super::dialect::Dialect;
use super::edits::Edits;
use super::outline::Outline;
use super::{Names, lexer};

const RECURSIVE: [&str; 2] = ["WITH", "RECURSIVE"];

pub(crate) fn is_recursive(query: &str, dialect: &Dialect) -> bool {
    let tokens = Tokens::new(query, dialect);
    (0..tokens.len()).any(|index| tokens.spells(index, &RECURSIVE))
}

/// The same query with no `WITH RECURSIVE` in a subquery. Any other statement is left alone.
pub(crate) fn lifted<'a>(query: &'a str, dialect: &Dialect) -> Cow<'a, str> {
    let mut query = Cow::Borrowed(query);
    if may_recur(&query) {
        while let Some(next) = lift_first(&query, dialect) {
            query = Cow::Owned(next);
        }
    }
    query
}

/// The same statement, in which no `WITH RECURSIVE` in a subquery hides a name from outside it.
pub(crate) fn unshadowed<'a>(statement: &'a str, dialect: &Dialect) -> Cow<'a, str> {
    let mut statement = Cow::Borrowed(statement);
    if may_recur(&statement) {
        for clause in 0.. {
            let Some(next) = with_own_names(&statement, clause, dialect) else { break };
            statement = Cow::Owned(next);
        }
    }
    statement
}

fn may_recur(sql: &str) -> bool {
    sql.as_bytes().windows("recursive".len()).any(|word| word.eq_ignore_ascii_case(b"recursive"))
}

fn lift_first(query: &str, dialect: &Dialect) -> Option<String> {
    let query = &with_own_names(query, 0, dialect)?;
    let tokens = Tokens::new(query, dialect);
    let with = nested(&tokens, 0).filter(|_| tokens.at(0, &["SELECT", "WITH", "("]))?;
    let moved = definitions(&tokens, with)?;
    let end = moved.last()?.end;
    let text = &query[lexer::span(&tokens[moved.first()?.start..end])];
    let mut edits = Edits::default();
    edits.replace(lexer::span(&tokens[with..end]), "");
    if !tokens.at(0, &["WITH"]) {
        return Some(format!("WITH RECURSIVE {text}\n{}", edits.apply(query)));
    }
    if !tokens.spells(0, &RECURSIVE) {
        edits.insert(tokens[0].end(), " RECURSIVE");
    }
    // They come after all that they could read, and before what reads them.
    let outer = definitions(&tokens, 0)?;
    match outer.iter().find(|definition| definition.contains(&with)) {
        Some(reader) => edits.insert(tokens[reader.start].start, format!("{text}, ")),
        None => edits.insert(tokens[outer.last()?.end - 1].end(), format!(", {text} ")),
    }
    Some(edits.apply(query))
}

/// Where one of the clauses in subqueries starts, counting them from 0.
fn nested(tokens: &Tokens<'_>, clause: usize) -> Option<usize> {
    let is_nested = |&index: &usize| tokens.follows(index, &["("]) && tokens.spells(index, &RECURSIVE);
    (0..tokens.len()).filter(is_nested).nth(clause)
}

/// The tokens of each `name (columns) AS (query)` in the clause that starts at `with`.
fn definitions(tokens: &Tokens<'_>, with: usize) -> Option<Vec<Range<usize>>> {
    let mut found = Vec::new();
    let mut start = with + if tokens.spells(with, &RECURSIVE) { 2 } else { 1 };
    loop {
        let keyword = if tokens.at(start + 1, &["("]) { tokens.skip(start + 1) } else { start + 1 };
        if !tokens.is_identifier(start) || !tokens.spells(keyword, &["AS", "("]) {
            return None;
        }
        let end = tokens.partner(keyword + 1)? + 1;
        found.push(start..end);
        if !tokens.at(end, &[","]) {
            return Some(found);
        }
        start = end + 1;
    }
}

/// Renames those of a nested clause's tables whose names also occur outside its subquery.
fn with_own_names(query: &str, clause: usize, dialect: &Dialect) -> Option<String> {
    let Outline { tokens, tables, .. } = Outline::new(query, Names::new(dialect, None));
    let with = nested(&tokens, clause)?;
    let subquery = with..tokens.partner(with - 1)?;
    let key = |index: usize| Some(dialect.column_key(&tokens.get(index)?.identifier(dialect)?));
    let outside: HashSet<_> = (0..tokens.len()).filter(|index| !subquery.contains(index)).filter_map(key).collect();
    let mut taken: HashSet<_> = (0..tokens.len()).filter_map(key).collect();
    let clauses = subquery.clone().filter(|&index| tokens.at(index, &["WITH"]));
    let defined: Vec<_> = clauses.filter_map(|index| definitions(&tokens, index)).flatten().collect();
    let mut edits = Edits::default();
    for old in definitions(&tokens, with)?.into_iter().filter_map(|definition| key(definition.start)) {
        if !outside.contains(&old) {
            continue;
        }
        let mut fresh = (2..=tokens.len()).map(|number| format!("{old}_{number}"));
        let new = dialect.quote(&fresh.find(|name| taken.insert(name.clone()))?);
        let is_old = |index: usize| key(index).as_ref() == Some(&old);
        for definition in defined.iter().filter(|definition| is_old(definition.start)) {
            edits.replace(tokens[definition.start].span(), &new);
        }
        let mentions = tables.iter().filter(|table| table.tokens.len() == 1 && subquery.contains(&table.tokens.start));
        for table in mentions.filter(|table| is_old(table.tokens.start)) {
            let name = tokens[table.tokens.start];
            edits.replace(name.span(), if table.has_alias { new.clone() } else { format!("{new} AS {}", name.text) });
        }
    }
    Some(edits.apply(query))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(query: &str, expected: &str) {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(words(&lifted(query, &Dialect::default())), words(expected));
    }

    #[test]
    fn a_nested_clause_stops_hiding_an_outer_name() {
        let statement = |name: &str, mention: &str| {
            format!(
                "INSERT INTO t SELECT * FROM (WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) \
                 SELECT n FROM r WHERE n IN \
                 (WITH RECURSIVE {name} (n) AS (SELECT 2 UNION ALL SELECT r.n FROM {mention}) SELECT n FROM {mention}))"
            )
        };
        assert_eq!(unshadowed(&statement("r", "r"), &Dialect::default()), statement("\"r_2\"", "\"r_2\" AS r"));
    }

    #[test]
    fn a_clause_goes_after_what_it_reads_and_before_what_reads_it() {
        check(
            "SELECT n FROM (WITH RECURSIVE r (n) AS (SELECT 1 -- one\n), s AS (SELECT 2) SELECT n FROM r) AS q",
            "WITH RECURSIVE r (n) AS (SELECT 1 -- one\n), s AS (SELECT 2) SELECT n FROM ( SELECT n FROM r) AS q",
        );
        check(
            "WITH a AS (SELECT 1), b AS (WITH RECURSIVE r AS (SELECT * FROM a) SELECT * FROM r) SELECT * FROM b",
            "WITH RECURSIVE a AS (SELECT 1), r AS (SELECT * FROM a), b AS ( SELECT * FROM r) SELECT * FROM b",
        );
    }

    #[test]
    fn namesakes_stay_apart() {
        check(
            "SELECT * FROM (WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT r.n FROM r) SELECT x.n FROM r x) AS a, \
             (WITH RECURSIVE r AS (SELECT 2) SELECT * FROM r) AS b",
            r#"WITH RECURSIVE "r_2" AS (SELECT 1 AS n UNION ALL SELECT r.n FROM "r_2" AS r), "r_3" AS (SELECT 2)
               SELECT * FROM ( SELECT x.n FROM "r_2" x) AS a, ( SELECT * FROM "r_3" AS r) AS b"#,
        );
    }

    #[test]
    fn text_and_broken_queries_are_left_alone() {
        for query in [
            "WITH RECURSIVE r AS (SELECT 1) SELECT '(WITH RECURSIVE s AS (SELECT 1) SELECT 1)' FROM r",
            "DELETE FROM t WHERE n IN (WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r)",
            "SELECT * FROM (WITH RECURSIVE r AS (SELECT 1",
            "SELECT * FROM (WITH RECURSIVE)",
        ] {
            check(query, query);
        }
    }
}
