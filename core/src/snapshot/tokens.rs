//! Hashes SQL without its layout, its comments or the case of its keywords.
//!
//! The lists here are frozen. Adding a word would change the hash of every model that spells it in lower case.

use crate::adapter::Dialect;
use crate::base::digest::Hasher;
use crate::sql::lexer::{self, Kind, Token};

#[rustfmt::skip]
const RESERVED: [&str; 69] = [
    "ALL", "AND", "ANY", "AS", "ASC", "BETWEEN", "BY", "CASE", "CAST", "CREATE", "CROSS", "CURRENT", "CURRENT_DATE",
    "CURRENT_TIMESTAMP", "DELETE", "DESC", "DISTINCT", "ELSE", "END", "EXCEPT", "EXISTS", "FALSE", "FOLLOWING", "FROM",
    "FULL", "GROUP", "HAVING", "ILIKE", "IN", "INNER", "INSERT", "INTERSECT", "INTERVAL", "INTO", "IS", "JOIN",
    "LATERAL", "LEFT", "LIKE", "LIMIT", "NATURAL", "NOT", "NULL", "NULLS", "OFFSET", "ON", "OR", "ORDER", "OUTER",
    "OVER", "PARTITION", "PRECEDING", "QUALIFY", "RECURSIVE", "RIGHT", "ROWS", "SELECT", "SET", "TABLE", "THEN", "TRUE",
    "UNBOUNDED", "UNION", "UPDATE", "USING", "VALUES", "WHEN", "WHERE", "WITH",
];

/// Reserved only in front of a bracket.
#[rustfmt::skip]
const FUNCTIONS: [&str; 40] = [
    "ABS", "ANY_VALUE", "ARRAY_AGG", "AVG", "CEIL", "COALESCE", "CONCAT", "COUNT", "DATE", "DATE_TRUNC", "DENSE_RANK",
    "EXTRACT", "FILTER", "FIRST_VALUE", "FLOOR", "GREATEST", "IF", "IFNULL", "LAG", "LAST_VALUE", "LEAD", "LEAST",
    "LENGTH", "LOWER", "MAX", "MD5", "MIN", "NOW", "NULLIF", "RANK", "REPLACE", "ROUND", "ROW_NUMBER", "STRING_AGG",
    "SUBSTRING", "SUM", "TRIM", "TRY_CAST", "UNNEST", "UPPER",
];

/// Reserved only as the type of a cast or of a literal.
#[rustfmt::skip]
const TYPES: [&str; 19] = [
    "BIGINT", "BOOL", "BOOLEAN", "DATE", "DATETIME", "DECIMAL", "DOUBLE", "FLOAT", "FLOAT64", "INT", "INT64", "INTEGER",
    "NUMERIC", "SMALLINT", "STRING", "TEXT", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR",
];

pub(super) fn hash(mut hasher: Hasher, sql: &str, dialect: &Dialect) -> Hasher {
    let tokens = lexer::tokenize(sql, dialect);
    for (index, token) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map(|index| &tokens[index]);
        let next = tokens.get(index + 1);
        hasher = match token.kind {
            Kind::Word => hasher.text(reserved(token, previous, next).unwrap_or(token.text)),
            Kind::Macro => hasher.text(&token.text.to_ascii_lowercase()),
            Kind::Symbol if token.is(",") && next.is_none_or(|next| next.is("FROM")) => hasher,
            _ => hasher.text(token.text),
        };
    }
    hasher.text("")
}

/// The word in upper case, if its case does not count.
pub(crate) fn reserved(
    token: &Token<'_>,
    previous: Option<&Token<'_>>,
    next: Option<&Token<'_>>,
) -> Option<&'static str> {
    let follows = |texts: &[&str]| previous.is_some_and(|previous| previous.is_any(texts));
    let precedes = |texts: &[&str]| next.is_some_and(|next| next.is_any(texts));
    let among = |list: &[&'static str]| list.iter().copied().find(|word| token.text.eq_ignore_ascii_case(word));
    if follows(&[".", ":"]) || precedes(&[".", ":"]) {
        return None;
    }
    let is_type = follows(&["::"])
        || (follows(&["AS"]) && precedes(&["(", ")"]))
        || next.is_some_and(|next| next.kind == Kind::String);
    among(&RESERVED)
        .or_else(|| precedes(&["("]).then(|| among(&FUNCTIONS)).flatten())
        .or_else(|| is_type.then(|| among(&TYPES)).flatten())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn same(left: &str, right: &str) -> bool {
        let digest = |sql| hash(Hasher::new("test"), sql, &Dialect::default()).finish();
        digest(left) == digest(right)
    }

    #[test]
    fn layout_comments_and_keyword_case_do_not_count() {
        assert!(same("SELECT SUM(a)::INT, @Start_DS FROM t", "select -- all\n sum( a )::int ,@start_ds,\nfrom /**/ t"));
        assert!(same("CAST(a AS DATE) > DATE '2024-01-01'", "cast(a as date) > date '2024-01-01'"));
    }

    #[test]
    fn names_paths_and_strings_do() {
        assert!(!same("SELECT name", "SELECT NAME"));
        assert!(!same("SELECT 1 AS count", "SELECT 1 AS COUNT"));
        assert!(!same("SELECT v:end, v.order", "SELECT v:END, v.order"));
        assert!(!same("SELECT v.order", "SELECT v.ORDER"));
        assert!(!same("SELECT 'a b'", "SELECT 'a  b'"));
    }
}
