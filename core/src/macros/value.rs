//! What a macro gives, and the ways to read it.

use crate::adapter::Dialect;
use crate::base::words::is_word_character;
use crate::sql::lexer::{self, Kind, Token};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum MacroValue {
    /// One piece of SQL without macros.
    Sql(String),
    /// Items that take their place in the list around them. With none, the macro vanishes.
    Items(Vec<String>),
}

impl MacroValue {
    pub(super) const NOTHING: Self = Self::Items(Vec::new());

    pub(super) fn into_items(self) -> Vec<String> {
        match self {
            Self::Sql(sql) => vec![sql],
            Self::Items(items) => items,
        }
    }

    pub(super) fn into_sql(self) -> String {
        match self {
            Self::Sql(sql) => sql,
            Self::Items(items) => items.join(", "),
        }
    }

    /// The value as a list: what is inside its brackets, or else the value alone.
    pub(super) fn into_list(self, dialect: &Dialect) -> Vec<String> {
        match self {
            Self::Sql(sql) => elements(&sql, dialect).unwrap_or_else(|| vec![sql]),
            Self::Items(items) => items,
        }
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Sql(sql) => sql.len(),
            Self::Items(items) => items.iter().map(|item| item.len() + 2).sum(),
        }
    }
}

/// The elements of `[a, b]`, `(a, b)` or `ARRAY[a, b]`.
pub(super) fn elements(sql: &str, dialect: &Dialect) -> Option<Vec<String>> {
    let tokens = lexer::tokenize(sql, dialect);
    let open = usize::from(tokens.first()?.is("ARRAY"));
    if !tokens.get(open)?.is_any(&["(", "["]) || lexer::closing(&tokens, open)? + 1 != tokens.len() {
        return None;
    }
    let inside = &tokens[open + 1..tokens.len() - 1];
    if inside.first().is_some_and(starts_query) {
        return None;
    }
    Some(lexer::split(inside, ",").into_iter().map(|element| sql[lexer::span(element)].to_owned()).collect())
}

pub(super) fn only_token<'a>(sql: &'a str, dialect: &Dialect) -> Option<Token<'a>> {
    let mut tokens = lexer::scan(sql, dialect).filter(|token| token.kind != Kind::Comment);
    tokens.next().filter(|_| tokens.next().is_none())
}

/// The value of SQL that is one string literal.
pub(super) fn string_value(sql: &str, dialect: &Dialect) -> Option<String> {
    only_token(sql, dialect).filter(|token| token.kind == Kind::String)?.unquoted(dialect)
}

/// A string or quoted identifier without its quotes, and anything else as it is written.
pub(super) fn bare(sql: &str, dialect: &Dialect) -> String {
    only_token(sql, dialect).and_then(|token| token.unquoted(dialect)).unwrap_or_else(|| sql.to_owned())
}

/// The last part of a dotted name, as it is written.
pub(super) fn last_part<'a>(sql: &'a str, dialect: &Dialect) -> &'a str {
    match lexer::tokenize(sql, dialect).as_slice() {
        [.., dot, last] if dot.is(".") && last.is_identifier() => last.text,
        _ => sql,
    }
}

pub(super) fn is_null(sql: &str) -> bool {
    sql.eq_ignore_ascii_case("NULL")
}

const RESERVED: &str = "all analyze and any array as asc between both by case cast check collate column constraint \
    create cross default desc describe distinct do else end except exists false fetch for foreign from full grant \
    group having in inner intersect interval into is join lateral leading left like limit natural not null offset on \
    only or order outer over partition pivot primary qualify range references returning right row rows select set \
    show some table then to trailing true union unique user using values when where window with";

/// An identifier that follows the dialect's case rules as if it had been written without quotes, where it could be.
pub(super) fn identifier(name: &str, dialect: &Dialect) -> String {
    if !name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        || !name.chars().all(|character| character.is_ascii() && is_word_character(character))
    {
        dialect.quote(name)
    } else if RESERVED.split(' ').any(|word| word.eq_ignore_ascii_case(name)) {
        dialect.quote(&dialect.fold_unquoted(name))
    } else {
        name.to_owned()
    }
}

pub(super) fn starts_query(token: &Token) -> bool {
    token.is_any(&["SELECT", "WITH"])
}

const COMMANDS: [&str; 29] = [
    "ALTER", "ANALYZE", "ATTACH", "CALL", "COMMENT", "COPY", "CREATE", "DELETE", "DETACH", "DO", "DROP", "EXECUTE",
    "EXPORT", "GRANT", "INSERT", "INSTALL", "LOAD", "LOCK", "MERGE", "PRAGMA", "REFRESH", "RESET", "REVOKE", "SET",
    "TRUNCATE", "UNLOAD", "UPDATE", "USE", "VACUUM",
];

/// Whether the tokens start a statement other than a query, and not an expression over a column such as `comment`.
pub(crate) fn starts_command(tokens: &[Token]) -> bool {
    matches!(tokens, [first, second, ..] if first.is_any(&COMMANDS)
        && second.kind != Kind::Symbol
        && !second.is_any(&["AS", "IS", "IN", "NOT", "AND", "LIKE", "ILIKE", "BETWEEN", "ASC", "DESC"])
        && (first.is("CREATE") || !second.is("OR")))
}

/// Puts values in place of the `{name}`s of a template from the dialect.
pub(crate) fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece
            .split_once('}')
            .and_then(|(name, rest)| values.iter().find(|(known, _)| *known == name).map(|(_, value)| [*value, rest]));
        sql.extend(filled.unwrap_or(["{", piece]));
    }
    sql
}
