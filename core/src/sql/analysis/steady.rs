//! Whether a query gives the same result for as long as the tables that it names hold the same rows.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::functions;
use crate::ObjectName;
use crate::base::words::is_word_character;
use crate::sql::Names;
use crate::sql::cursor::Tokens;
use crate::sql::lexer::{self, Kind};
use crate::sql::outline::Outline;

/// Texts that a cast to a time takes from the clock.
const MOMENTS: [&str; 4] = ["now", "today", "tomorrow", "yesterday"];

/// The tables that a query names or else, as it is written, the first thing in it that can change by itself.
/// `user_functions` are in lower case.
pub(crate) fn steady_reads(
    sql: &str,
    names: Names<'_>,
    user_functions: &BTreeSet<String>,
) -> Result<BTreeSet<ObjectName>, String> {
    let Outline { tokens, tables, unnamed_source, .. } = Outline::new(sql, names);
    let ctes = ctes(&tokens, names);
    let aliases = tables.iter().map(|table| table.tokens.end).filter(|&after| names_columns(&tokens, after));
    let new_names: BTreeSet<_> = ctes.values().flatten().map(|cte| cte.name).chain(aliases).collect();
    let is_unsteady = |index: &usize| !new_names.contains(index) && is_unsteady(&tokens, *index, names, user_functions);
    if let Some(index) = unnamed_source.or_else(|| (0..tokens.len()).find(is_unsteady)) {
        return Err(tokens[index].text.to_owned());
    }
    for table in tables.iter().filter(|table| table.name.is_none() && tokens.is_identifier(table.tokens.start)) {
        let start = table.tokens.start;
        let mut namesakes = key(&tokens, start, names).and_then(|key| ctes.get(&key)).into_iter().flatten();
        if table.tokens.len() > 1 || !namesakes.any(|cte| cte.visible.contains(&start)) {
            return Err(sql[lexer::span(&tokens[table.tokens.clone()])].to_owned());
        }
    }
    Ok(tables.into_iter().filter_map(|table| table.name).collect())
}

fn is_unsteady(tokens: &Tokens<'_>, index: usize, names: Names<'_>, user_functions: &BTreeSet<String>) -> bool {
    let token = tokens[index];
    let is_users = || {
        let name = token.identifier(names.dialect);
        name.is_some_and(|name| user_functions.contains(&name.to_lowercase()))
    };
    match token.kind {
        _ if is_call(tokens, index) => {
            let is_qualified = token.kind != Kind::Word || tokens.follows(index, &["."]);
            is_qualified || is_users() || !functions::is_steady(token.text, tokens.at(index + 2, &[")"]))
        }
        // To PostgreSQL, `(price).taxed` can mean `taxed(price)`.
        _ if tokens.follows(index, &["."]) && is_users() => true,
        Kind::Word => functions::is_unsteady_word(token.text),
        Kind::QuotedIdentifier => {
            token.identifier(names.dialect).is_none_or(|name| functions::is_unsteady_in_quotes(&name))
        }
        Kind::String => token.unquoted(names.dialect).is_none_or(|text| text.split(',').any(may_be_moment)),
        Kind::Number => false,
        Kind::Symbol => token.is_any(&["$", "@", "@@"]) && tokens.is_identifier(index + 1),
        Kind::Comment | Kind::Macro | Kind::Template | Kind::Jinja | Kind::Unterminated => true,
    }
}

/// Whether a text, or an item of a list or range in one, could be a time like `today 10:00`. `Buy now` cannot.
fn may_be_moment(text: &str) -> bool {
    let mut words = text.split(|character| !is_word_character(character));
    let first = words.find(|word| word.starts_with(char::is_alphabetic));
    first.is_some_and(|word| MOMENTS.iter().any(|moment| word.eq_ignore_ascii_case(moment)))
}

/// A type's size and an alias's columns are in brackets too.
fn is_call(tokens: &Tokens<'_>, index: usize) -> bool {
    let opening = tokens.follows(index, &[")"]).then(|| tokens.partner(index - 1)).flatten();
    let follows_source =
        tokens.follows(index, &["ORDINALITY"]) || opening.is_some_and(|opening| !tokens.follows(opening, &["ON"]));
    let is_alias = tokens.follows(index, &["AS"]) || (follows_source && names_columns(tokens, index));
    tokens.is_identifier(index) && tokens.at(index + 1, &["("]) && !is_alias && !tokens.follows(index, &["::"])
}

/// Whether a name is followed by a list of plain names in brackets.
fn names_columns(tokens: &Tokens<'_>, name: usize) -> bool {
    let is_listed = |index: usize| tokens.is_identifier(index) && tokens.at(index + 1, &[",", ")"]);
    let end = tokens.at(name + 1, &["("]).then(|| tokens.partner(name + 1)).flatten();
    end.is_some_and(|end| end > name + 2 && (name + 2..end).step_by(2).all(is_listed))
}

struct Cte {
    /// The index of its name.
    name: usize,
    /// The tokens in which that name means it, and no table.
    visible: Range<usize>,
}

fn key(tokens: &Tokens<'_>, index: usize, names: Names<'_>) -> Option<String> {
    tokens[index].identifier(names.dialect).map(|name| names.dialect.column_key(&name))
}

fn ctes(tokens: &Tokens<'_>, names: Names<'_>) -> HashMap<String, Vec<Cte>> {
    let is_recursive = tokens.iter().any(|token| token.is("RECURSIVE"));
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    let mut ends = Vec::new();
    for index in 0..tokens.len() {
        match tokens[index].nesting() {
            1 => ends.push(tokens.skip(index)),
            -1 => drop(ends.pop()),
            _ => {}
        }
        let Some((body, key)) = cte_body(tokens, index).and_then(|body| Some((body, key(tokens, index, names)?)))
        else {
            continue;
        };
        let after = tokens.skip(body);
        let union = tokens.outermost(body + 1..after).find(|&inner| is_recursive && tokens.at(inner, &["UNION"]));
        let visible = union.unwrap_or(after)..ends.last().copied().unwrap_or(tokens.len());
        found.entry(key).or_default().push(Cte { name: index, visible });
    }
    found
}

/// The opening bracket of the query of the CTE that is named here, if one is.
fn cte_body(tokens: &Tokens<'_>, name: usize) -> Option<usize> {
    if !tokens.is_identifier(name) || !tokens.follows(name, &["WITH", "RECURSIVE", ","]) {
        return None;
    }
    let keyword = if tokens.at(name + 1, &["("]) { tokens.skip(name + 1) } else { name + 1 };
    let body = (keyword + 1..).find(|&index| !tokens.at(index, &["NOT", "MATERIALIZED"]))?;
    let is_query = tokens.at(body + 1, &["SELECT", "FROM", "WITH", "VALUES", "TABLE", "("]);
    (tokens.at(keyword, &["AS"]) && tokens.at(body, &["("]) && is_query).then_some(body)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::Dialect;

    fn reads(sql: &str) -> Result<Vec<String>, String> {
        let tables = steady_reads(sql, Names::new(&Dialect::default(), None), &["taxed".to_owned()].into())?;
        Ok(tables.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn plain_queries_are_steady() {
        for sql in [
            "SELECT CAST(a AS DECIMAL(9, 2)), b::VARCHAR(3), current_price FROM s.t WHERE a IN (1) AND NOT (b = 'Buy now')",
            "SELECT ROW_NUMBER() OVER (PARTITION BY (a) ORDER BY b), COUNT(*) FILTER (WHERE c) FROM s.t",
            "WITH x (a) AS (SELECT 1 FROM s.t), y AS MATERIALIZED (SELECT * FROM x) SELECT * FROM y JOIN x USING (a)",
            "WITH RECURSIVE n AS (SELECT 1 AS a FROM s.t UNION ALL SELECT a + 1 FROM n) SELECT * FROM n",
            "SELECT EXTRACT(DAY FROM d) FROM s.t, (VALUES (1, 'a'), (2, 'b')) AS v (k, l), UNNEST(t.list) AS u (e)",
            "SELECT \"user\" FROM s.t x(a), (VALUES (1, 2)) v(k, l), UNNEST([1]) WITH ORDINALITY u(e, n) LIMIT (1)",
            "SELECT jsonb_array_elements(a), MODE() WITHIN GROUP (ORDER BY b AT TIME ZONE (c)) FROM s.t",
        ] {
            assert_eq!(reads(sql), Ok(vec!["s.t".to_owned()]), "{sql}");
        }
    }

    #[test]
    fn what_can_change_by_itself_is_named() {
        for (sql, cause) in [
            ("SELECT current_date", "current_date"),
            ("SELECT NOW()", "NOW"),
            ("SELECT AGE(born) FROM s.t", "AGE"),
            ("SELECT DATE()", "DATE"),
            ("SELECT 'Today'::DATE", "'Today'"),
            ("SELECT '[today,)'::DATERANGE", "'[today,)'"),
            ("SELECT '(-infinity,10:00 today]'::TSRANGE", "'(-infinity,10:00 today]'"),
            ("SELECT nextval('ids')", "nextval"),
            ("SELECT util.round(1)", "round"),
            ("SELECT \"round\"(1)", "\"round\""),
            ("SELECT DISTINCT ON (a) mine(b) FROM s.t", "mine"),
            ("SELECT (a).Taxed FROM s.t", "Taxed"),
            ("SELECT \"current_timestamp\"", "\"current_timestamp\""),
            ("SELECT * FROM s.t SAMPLE (10)", "SAMPLE"),
            ("SELECT rowid FROM s.t", "rowid"),
            ("SELECT * FROM s.t USING SAMPLE 5", "SAMPLE"),
            ("SELECT * FROM read_csv('a.csv')", "read_csv"),
            ("SELECT * FROM s.t, 'a.csv'", "'a.csv'"),
            ("SELECT * FROM events", "events"),
            ("WITH events AS (SELECT * FROM events) SELECT * FROM events", "events"),
            ("SELECT * FROM (WITH events AS (SELECT 1) SELECT * FROM events) AS a, events", "events"),
        ] {
            assert_eq!(reads(sql), Err(cause.to_owned()), "{sql}");
        }
    }
}
