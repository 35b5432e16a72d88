//! The tokens of a text whose brackets need not close.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use super::Span;
use crate::adapter::Dialect;
use crate::macros::jinja;
use crate::sql::cursor;
use crate::sql::lexer::{self, Kind, Token};

/// Indexes of tokens.
pub(super) type Indexes = Range<usize>;

/// Words that are no column, and after which one can come.
#[rustfmt::skip]
const OPERATORS: &[&str] = &[
    "ALL", "AND", "ANY", "AS", "BETWEEN", "BY", "CASE", "DISTINCT", "DIV", "ELSE", "EXCEPT", "EXISTS", "FOR", "FROM",
    "GLOB", "GROUP", "HAVING", "ILIKE", "IN", "INTERSECT", "INTERVAL", "IS", "JOIN", "LIKE", "LIMIT", "NOT", "ON", "OR",
    "ORDER", "PARTITION", "QUALIFY", "REGEXP", "RLIKE", "SELECT", "SET", "THEN", "TO", "UNION", "USING", "WHEN", "WHERE",
    "WITH", "XOR",
];
/// Words that are no column, and end a value.
const VALUES: &[&str] = &["END", "FALSE", "NULL", "TRUE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"];
/// The macros that keep or drop a clause, each with the clause's first word.
const CLAUSES: [(&str, &str); 7] = [
    ("@WITH", "WITH"),
    ("@JOIN", "JOIN"),
    ("@WHERE", "WHERE"),
    ("@GROUP_BY", "GROUP"),
    ("@HAVING", "HAVING"),
    ("@ORDER_BY", "ORDER"),
    ("@LIMIT", "LIMIT"),
];

pub(in crate::commands::editor) fn is_keyword(word: &str) -> bool {
    OPERATORS.iter().chain(VALUES).any(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// A text of the same length in which Jinja blocks are plain SQL, and the places of their tags. A tag that prints
/// becomes a macro.
pub(in crate::commands::editor) fn without_jinja<'t>(text: &'t str, dialect: &Dialect) -> (Cow<'t, str>, Vec<Span>) {
    let mut plain = Cow::Borrowed(text);
    let mut tags = Vec::new();
    let is_block = |token: &Token<'_>| {
        token.kind == Kind::Jinja || (token.kind == Kind::Unterminated && token.text.starts_with(['j', 'J']))
    };
    for block in lexer::scan(text, dialect).filter(is_block) {
        let mut put = |span: Span, first: &str, filler: &str| {
            let filled = first.to_owned() + &filler.repeat(span.len() - first.len());
            plain.to_mut().replace_range(span, &filled);
        };
        let opening = jinja::words(block.text).next().map_or(0, |(_, word)| word.len());
        let closing = if block.kind == Kind::Jinja { "JINJA_END".len() } else { 0 };
        let inside = block.start + opening..(block.end() - closing).max(block.start + opening);
        put(block.start..inside.start, ";", " ");
        put(inside.end..block.end(), "", " ");
        for tag in jinja::tags(&text[inside.clone()]).map(|tag| inside.start + tag.start..inside.start + tag.end) {
            match text[tag.clone()].starts_with("{{") {
                true => put(tag.clone(), "@", "_"),
                false => put(tag.clone(), "", " "),
            }
            tags.push(tag);
        }
    }
    (plain, tags)
}

pub(super) struct Tokens<'a>(cursor::Tokens<'a>);

impl<'a> Deref for Tokens<'a> {
    type Target = cursor::Tokens<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a> Tokens<'a> {
    /// A macro that stands for a clause becomes that clause, without its condition.
    pub(super) fn new(written: Vec<Token<'a>>) -> Self {
        let written = cursor::Tokens::unfinished(written);
        let mut tokens = Vec::with_capacity(written.len());
        let mut index = 0;
        while let Some(&token) = written.get(index) {
            let is_its_macro = |(name, _): &&(&str, &str)| token.text.eq_ignore_ascii_case(name);
            match CLAUSES.iter().find(is_its_macro).zip(written.partner(index + 1).filter(|close| *close > index)) {
                Some(((_, word), close)) => {
                    tokens.push(Token { kind: Kind::Word, text: word, ..token });
                    index = close;
                }
                None => tokens.push(token),
            }
            index += 1;
        }
        Self(cursor::Tokens::unfinished(tokens))
    }

    pub(super) fn matches_names(&self) -> Option<&'static str> {
        (0..self.len()).find_map(|index| match () {
            () if self.at(index, &["NATURAL"]) => Some("a NATURAL join"),
            () if self.at(index, &["BY"])
                && self.at(index + 1, &["NAME"])
                && self.follows(index, &["UNION", "ALL"]) =>
            {
                Some("UNION BY NAME")
            }
            () if self.at(index, &["COLUMNS"])
                && self.at(index + 1, &["("])
                && self.is_kind(index + 2, Kind::String) =>
            {
                Some("a pattern of COLUMNS")
            }
            () => None,
        })
    }

    /// Whether it is one of these keywords, and not a name that is spelt like one.
    pub(super) fn is_clause(&self, index: usize, words: &[&str]) -> bool {
        self.at(index, words) && !self.follows(index, &[".", "AS"])
    }

    /// Whether it is an identifier and no keyword.
    pub(super) fn is_name(&self, index: usize) -> bool {
        self.is_identifier(index) && !self.at(index, OPERATORS) && !self.at(index, VALUES)
    }

    pub(super) fn is_macro(&self, index: usize) -> bool {
        self.is_kind(index, Kind::Macro) || self.is_kind(index, Kind::Template)
    }

    pub(super) fn is_this_model(&self, index: usize) -> bool {
        self.get(index).is_some_and(|token| token.text.eq_ignore_ascii_case("@this_model"))
    }

    /// Whether a value can end with it, so that a word after it is an alias, a unit or a keyword.
    pub(super) fn ends_value(&self, index: usize) -> bool {
        self.get(index).is_some_and(|token| match token.kind {
            Kind::Symbol => token.nesting() < 0,
            _ => !token.is_any(OPERATORS),
        })
    }

    /// Whether a query starts here, behind any number of brackets.
    pub(super) fn starts_query(&self, index: usize) -> bool {
        let first = (index..self.len()).take(64).find(|&index| !self.at(index, &["("]));
        first.is_some_and(|first| self.at(first, &["SELECT", "WITH", "FROM", "VALUES"]))
    }

    /// The index after a token, or after the brackets that it opens. A subquery that never closes takes all the rest.
    pub(super) fn after(&self, index: usize, end: usize) -> usize {
        match self.partner(index) {
            Some(close) if close > index => (close + 1).min(end),
            None if self.at(index, &["("]) && self.starts_query(index + 1) => end,
            _ => index + 1,
        }
    }

    /// What is between a bracket and its partner, or else `end`.
    pub(super) fn inside(&self, open: usize, end: usize) -> Indexes {
        open + 1..self.partner(open).map_or(end, |close| close.min(end)).max(open + 1)
    }

    /// The indexes in a range that are inside none of its brackets.
    pub(super) fn outer(&self, range: Indexes) -> impl Iterator<Item = usize> {
        let indexes = std::iter::successors(Some(range.start), move |&index| Some(self.after(index, range.end)));
        indexes.take_while(move |&index| index < range.end)
    }

    /// The parts of a range between the outer tokens that divide it, less the empty ones.
    pub(super) fn split(&self, range: Indexes, divides: impl Fn(usize) -> bool) -> Vec<Indexes> {
        between(range.clone(), self.outer(range).filter(|&index| divides(index)))
    }

    pub(super) fn list(&self, range: Indexes) -> Vec<Indexes> {
        self.split(range, |index| self.at(index, &[","]))
    }

    pub(super) fn statements(&self) -> Vec<Indexes> {
        between(0..self.len(), (0..self.len()).filter(|&index| self.at(index, &[";"])))
    }

    /// The index after the dotted name that starts at `index`. A macro may be any part of it.
    pub(super) fn path_end(&self, index: usize) -> usize {
        let mut end = index + 1;
        while self.at(end, &["."]) && (self.is_identifier(end + 1) || self.is_macro(end + 1)) {
            end += 2;
        }
        end
    }

    pub(super) fn span(&self, range: Indexes) -> Span {
        lexer::span(self.get(range).unwrap_or_default())
    }
}

fn between(range: Indexes, dividers: impl Iterator<Item = usize>) -> Vec<Indexes> {
    let mut start = range.start;
    let parts = dividers.chain([range.end]).map(|end| std::mem::replace(&mut start, end + 1)..end);
    parts.filter(|part| !part.is_empty()).collect()
}
