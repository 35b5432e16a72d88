//! Compares SQL from a file with SQL that SQLMesh has parsed and printed again, as it does with a model's properties.

use std::ops::ControlFlow;

use sqlparser::ast::{CastKind, Expr, UnaryOperator, visit_expressions_mut};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

use crate::adapter::Dialect;
use crate::base::words::is_word_character;
use crate::snapshot::fingerprint;
use crate::sql;
use crate::sql::lexer::{self, Kind};

/// Longer SQL is not parsed, since its tree could be too deep to walk.
const MAX_WORDS: usize = 500;
/// Unquoted, these are not the columns of the same name.
const VALUES: [&str; 9] = [
    "TRUE",
    "FALSE",
    "NULL",
    "USER",
    "CURRENT_USER",
    "CURRENT_DATE",
    "CURRENT_TIME",
    "CURRENT_TIMESTAMP",
    "LOCALTIMESTAMP",
];

/// Whether they differ at most in what no plan would count as a change.
pub(super) fn is_same(left: &str, right: &str, dialect: &Dialect) -> bool {
    match (template(left, dialect), template(right, dialect)) {
        (Some(left), Some(right)) => left == right,
        _ => fingerprint::of_sql(left, dialect) == fingerprint::of_sql(right, dialect),
    }
}

/// What stands between the markers of a Jinja block.
fn template<'a>(sql: &'a str, dialect: &Dialect) -> Option<&'a str> {
    let tokens = lexer::tokenize(sql, dialect);
    let block =
        tokens.first().filter(|block| block.kind == Kind::Jinja && tokens[1..].iter().all(|rest| rest.is(";")))?;
    let is_marker = |found: char| found.is_ascii_alphabetic() || found == '_';
    let body = block.text.trim_end_matches(';').trim_start_matches(is_marker).trim_end_matches(is_marker);
    Some(body.trim_start().trim_start_matches(';').trim())
}

/// Whether they differ at most in that, in the case and quoting of names, and in how a few operators are written.
pub(super) fn is_alike(left: &str, right: &str, dialect: &Dialect) -> bool {
    if is_same(left, right, dialect) {
        return true;
    }
    let [left, right] = [left, right].map(|sql| words(sql, dialect));
    left == right || reprinted(&left).is_some_and(|left| Some(left) == reprinted(&right))
}

fn words(sql: &str, dialect: &Dialect) -> Vec<String> {
    let sql = sql::rewrite(sql, dialect);
    let tokens = lexer::tokenize(&sql, dialect);
    let word = |(index, token): (usize, &lexer::Token<'_>)| {
        let follows = |text| index.checked_sub(1).is_some_and(|previous| tokens[previous].is(text));
        match (token.kind, token.identifier(dialect)) {
            // A step of a JSON path keeps its case.
            _ if follows(":") => token.text.to_owned(),
            (Kind::Word, _) => dialect.column_key(&dialect.fold_unquoted(token.text)),
            (_, Some(name)) if is_bare(&name) && dialect.same_column(&name, &dialect.fold_unquoted(&name)) => {
                dialect.column_key(&name)
            }
            (Kind::Number, _) if follows("INTERVAL") => format!("'{}'", token.text),
            (Kind::Macro, _) => token.text.to_lowercase(),
            _ if token.is("!=") => "<>".to_owned(),
            _ => token.text.to_owned(),
        }
    };
    with_plain_arrays(tokens.iter().enumerate().map(word))
}

/// Turns `ARRAY(a, b)` and `ARRAY[a, b]` into `[a, b]`, and drops a comma at the end of a list.
fn with_plain_arrays(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut plain = Vec::<String>::new();
    let mut closers = Vec::new();
    for word in words {
        let bracket = match word.as_str() {
            "(" | "[" => {
                let is_array = plain.pop_if(|last| last.eq_ignore_ascii_case("ARRAY")).is_some() || word == "[";
                closers.push(if is_array { "]" } else { ")" });
                Some(if is_array { "[" } else { "(" })
            }
            ")" | "]" => {
                plain.pop_if(|last| last == ",");
                closers.pop()
            }
            _ => None,
        };
        plain.push(bracket.map_or(word, str::to_owned));
    }
    plain
}

fn is_bare(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(is_word_character)
        && !VALUES.iter().any(|value| name.eq_ignore_ascii_case(value))
}

/// An expression or some `WHEN` clauses, with casts and negations in one form each. It is compared, and never run.
fn reprinted(words: &[String]) -> Option<String> {
    let is_merge = words.first().filter(|_| words.len() <= MAX_WORDS)?.eq_ignore_ascii_case("WHEN");
    let frame = if is_merge { "MERGE INTO t USING s ON TRUE" } else { "SELECT" };
    let mut statements = Parser::parse_sql(&GenericDialect, &format!("{frame} {}", words.join(" "))).ok()?;
    let _ = visit_expressions_mut(&mut statements, |expression| {
        match expression {
            Expr::Cast { kind: kind @ CastKind::DoubleColon, .. } => *kind = CastKind::Cast,
            Expr::UnaryOp { op: UnaryOperator::Not, expr: operand } => {
                if let Some(negation) = negation(operand) {
                    *expression = negation;
                }
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    Some(statements.iter().map(ToString::to_string).collect())
}

fn negation(operand: &Expr) -> Option<Expr> {
    let mut negation = operand.clone();
    match &mut negation {
        Expr::IsNull(value) => return Some(Expr::IsNotNull(value.clone())),
        Expr::In { negated, .. }
        | Expr::Between { negated, .. }
        | Expr::Like { negated, .. }
        | Expr::ILike { negated, .. } => *negated = !*negated,
        _ => return None,
    }
    Some(negation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forgives_reprinting_and_nothing_else() {
        let alike = |left, right| is_alike(left, right, &Dialect::default());
        assert!(alike(
            "JINJA_QUERY_BEGIN;\n\nSELECT {{ a }}\n\nJINJA_END",
            "JINJA_QUERY_BEGIN;\nSELECT {{ a }}\nJINJA_END"
        ));
        assert!(alike("[a, f(b) > 0,]", "ARRAY(a, F(b) > 0)"));
        assert!(alike("Zone", "\"zone\""));
        assert!(alike("a::int != 0 and b is not null", "CAST(\"a\" AS INT) <> 0 AND NOT \"b\" IS NULL"));
        assert!(alike("d > @start_date - interval 7 day", "\"d\" > @start_date - INTERVAL '7' DAY"));
        assert!(alike(
            "when matched and a not in (1) then update set b = ifnull(c, 0)",
            "WHEN MATCHED AND NOT \"a\" IN (1) THEN UPDATE SET \"b\" = COALESCE(\"c\", 0)"
        ));
        for (left, right) in [
            ("zone", "\"Zone\""),
            ("[a]", "(a)"),
            ("true", "\"true\""),
            ("a = 'x'", "a = 'X'"),
            ("a IS NULL", "NOT a IS NULL"),
            ("a + b::int", "CAST(a + b AS INT)"),
            ("(a OR b) AND c", "a OR b AND c"),
        ] {
            assert!(!alike(left, right), "{left}");
        }
    }
}
