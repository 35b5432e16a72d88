//! What the tokens of a query tell about the columns that it returns.

use super::script::comment_text;
use crate::adapter::Dialect;
use crate::sql::lexer::{self, Kind, Token};

const CLAUSES: [&str; 11] =
    ["FROM", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT"];

/// The outermost select list of a query, or of its first branch.
pub(super) struct SelectList<'t, 'a> {
    tokens: &'t [Token<'a>],
    items: Vec<&'t [Token<'a>]>,
    dialect: &'t Dialect,
}

impl<'t, 'a> SelectList<'t, 'a> {
    pub(super) fn find(tokens: &'t [Token<'a>], dialect: &'t Dialect) -> Option<Self> {
        let select = outermost(tokens).find(|&index| tokens[index].is_any(&["SELECT", "UNION", "PIVOT", "UNPIVOT"]))?;
        let list = match &tokens[select..] {
            [select, ..] if !select.is("SELECT") => return None,
            [_, distinct, on, rest @ ..] if distinct.is("DISTINCT") && on.is("ON") => {
                &rest[lexer::closing(rest, 0)? + 1..]
            }
            [_, top, count, rest @ ..] if top.is("TOP") && count.kind == Kind::Number => rest,
            [_, word, ..] if word.is("AS") => return None,
            [_, word, rest @ ..] if word.is_any(&["DISTINCT", "ALL"]) => rest,
            other => &other[1..],
        };
        let end = outermost(list).find(|&index| {
            let continues = index > 0 && list[index - 1].is_any(&["DISTINCT", "WITHIN", "AS", ".", "*", ":"]);
            let is_from_after_star = list[index].is("FROM") && index > 0 && list[index - 1].is("*");
            list[index].is_any(&CLAUSES) && (!continues || is_from_after_star)
        });
        Some(Self { tokens, items: lexer::split(&list[..end.unwrap_or(list.len())], ","), dialect })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        self.items.iter().filter_map(|item| name(item, self.dialect))
    }

    /// Whether it has `*` or `table.*`.
    pub(super) fn has_star(&self) -> bool {
        self.items.iter().any(|item| {
            item[0].is("*")
                || item.windows(2).take(6).any(|pair| pair[0].is(".") && pair[1].is("*") && !item[1].is("("))
        })
    }

    /// Whether it is certain that the query returns no column of this name.
    pub(super) fn lacks(&self, column: &str) -> bool {
        let is_column = |name: String| name.eq_ignore_ascii_case(column);
        let could_be = |item: &&[Token<'_>]| match name(item, self.dialect) {
            _ if item.iter().any(|token| token.is("COLUMNS")) => true,
            Some(name) => self.dialect.same_column(&name, column),
            None => item.iter().any(|token| {
                token.is_any(&["UNNEST", "*"]) && !item[0].is("COUNT")
                    || token.identifier(self.dialect).or_else(|| token.unquoted(self.dialect)).is_some_and(is_column)
            }),
        };
        let is_by_name = self.tokens.windows(2).any(|pair| pair[0].is("BY") && pair[1].is("NAME") && self.has("UNION"));
        !(is_by_name || self.has_star() || self.items.is_empty() || self.items.iter().any(could_be))
    }

    fn has(&self, word: &str) -> bool {
        self.tokens.iter().any(|token| token.is(word))
    }

    /// Each column's comment: the last on the line where it ends, or else the last on the lines above it.
    pub(super) fn descriptions(&self, sql: &str) -> Vec<(String, String)> {
        let comments = |gap: &str| -> Vec<String> {
            let comments = lexer::scan(gap, self.dialect).filter(|token| token.kind == Kind::Comment);
            comments.map(|comment| comment_text(&comment).to_owned()).filter(|text| !text.is_empty()).collect()
        };
        // The text between two tokens, with any comma in it, cut where the first one's line ends.
        let gap = |start: usize, end: usize| {
            let gap = &sql[start..end];
            let mut previous = 0;
            let on_a_new_line = lexer::scan(gap, self.dialect).find(|token| {
                let is_new = gap[previous..token.start].contains('\n');
                previous = token.end();
                is_new
            });
            gap.split_at(on_a_new_line.map_or(gap.len(), |token| token.start))
        };
        let describe = |item: &&[Token<'_>]| {
            let span = lexer::span(item);
            let is_word = |token: &&Token<'_>| !token.is(",");
            let first = self.tokens.partition_point(|token| token.start < span.start);
            let previous = self.tokens[..first].iter().rfind(is_word).map_or(0, Token::end);
            let next = self.tokens[first + item.len()..].iter().find(is_word).map_or(sql.len(), |token| token.start);
            let beside = comments(gap(span.end, next).0).pop();
            Some((name(item, self.dialect)?, beside.or_else(|| comments(gap(previous, span.start).1).pop())?))
        };
        self.items.iter().filter_map(describe).collect()
    }
}

/// The indices of the tokens that are outside all brackets.
fn outermost(tokens: &[Token<'_>]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&index| {
        depth += tokens[index].nesting();
        depth == 0
    })
}

/// The name of the column that an item of a select list gives, where its spelling settles that.
fn name(item: &[Token<'_>], dialect: &Dialect) -> Option<String> {
    let column = |tokens: &[Token<'_>]| {
        let is_path = tokens.len() % 2 == 1
            && tokens.chunks(2).all(|pair| pair[0].is_identifier() && pair.get(1).is_none_or(|dot| dot.is(".")));
        tokens.last().filter(|_| is_path)?.identifier(dialect)
    };
    let before =
        |tokens: &'_ [Token<'_>], word: &str| column(&tokens[..tokens.iter().position(|token| token.is(word))?]);
    match item {
        [.., word, alias] if word.is("AS") => alias.identifier(dialect),
        [.., last, alias]
            if alias.is_identifier() && ends_value(last, item.len()) && !alias.is_any(&["END", "NULL"]) =>
        {
            alias
                .identifier(dialect)
                .filter(|_| !item[0].is("INTERVAL") && !item.iter().any(|token| token.is("INTERVAL")))
        }
        [cast, open, rest @ .., close] if cast.is_any(&["CAST", "TRY_CAST", "SAFE_CAST"]) && open.is("(") => {
            before(rest, "AS").filter(|_| close.is(")") && lexer::closing(item, 1) == Some(item.len() - 1))
        }
        _ => column(item).or_else(|| {
            let cast = item.iter().position(|token| token.is("::"))?;
            let is_type = match &item[cast + 1..] {
                [_] => true,
                [_, rest @ ..] => rest[0].nesting() > 0 && lexer::closing(rest, 0) == Some(rest.len() - 1),
                [] => false,
            };
            column(&item[..cast]).filter(|_| is_type)
        }),
    }
}

/// Whether a word after this token, at the end of an item of this length, can only be an alias.
fn ends_value(token: &Token<'_>, length: usize) -> bool {
    token.nesting() < 0
        || token.is("END")
        || matches!(token.kind, Kind::Number | Kind::String)
        || (length == 2 && token.is_identifier() && !token.is("NOT"))
}
