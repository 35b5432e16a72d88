//! Looking around in a list of tokens without running off its ends.

use std::ops::{Deref, Range};

use super::dialect::Dialect;
use super::lexer::{self, Kind, Token};

/// The tokens of a text, with their brackets paired.
pub(crate) struct Tokens<'a> {
    tokens: Vec<Token<'a>>,
    partners: Vec<Option<usize>>,
}

impl<'a> Deref for Tokens<'a> {
    type Target = [Token<'a>];

    fn deref(&self) -> &Self::Target {
        &self.tokens
    }
}

impl<'a> Tokens<'a> {
    /// `CASE` and `END` are a pair too.
    pub(super) fn new(sql: &'a str, dialect: &Dialect) -> Self {
        let tokens = lexer::tokenize(sql, dialect);
        let mut partners = vec![None; tokens.len()];
        let mut brackets = Vec::new();
        let mut cases = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let is_name = index > 0 && (tokens[index - 1].is(".") || tokens[index - 1].is("AS"));
            let open = match token.nesting() {
                1 => {
                    brackets.push(index);
                    None
                }
                -1 => brackets.pop(),
                _ if is_name => None,
                _ if token.is("CASE") => {
                    cases.push(index);
                    None
                }
                _ => cases.pop_if(|_| token.is("END")),
            };
            if let Some(open) = open {
                partners[open] = Some(index);
                partners[index] = Some(open);
            }
        }
        Self { tokens, partners }
    }

    /// For a text that is being written: only brackets pair, and none across a `;`.
    pub(crate) fn unfinished(tokens: Vec<Token<'a>>) -> Self {
        let mut partners = vec![None; tokens.len()];
        let mut open = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            if token.nesting() > 0 {
                open.push(index);
            } else if token.is(";") {
                open.clear();
            } else if let Some(opener) = open.pop_if(|_| token.nesting() < 0) {
                partners[opener] = Some(index);
                partners[index] = Some(opener);
            }
        }
        Self { tokens, partners }
    }

    /// The other end of a pair.
    pub(crate) fn partner(&self, index: usize) -> Option<usize> {
        *self.partners.get(index)?
    }

    /// The index after this token, or after the whole pair that it opens.
    pub(super) fn skip(&self, index: usize) -> usize {
        self.partner(index).map_or(index, |partner| partner.max(index)) + 1
    }

    /// The indexes in a range that are inside none of its pairs.
    pub(super) fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&index| Some(self.skip(index)))
            .take_while(move |&index| index < range.end)
    }

    /// Whether the token at `index` is one of these symbols or keywords.
    #[inline]
    pub(crate) fn at(&self, index: usize, texts: &[&str]) -> bool {
        self.get(index).is_some_and(|token| token.is_any(texts))
    }

    /// Whether the token before `index` is one of these symbols or keywords.
    #[inline]
    pub(crate) fn follows(&self, index: usize, texts: &[&str]) -> bool {
        self.at(index.wrapping_sub(1), texts)
    }

    /// Whether these symbols or keywords start at `index`, in this order.
    pub(super) fn spells(&self, index: usize, phrase: &[&str]) -> bool {
        phrase.iter().enumerate().all(|(offset, text)| self.at(index.saturating_add(offset), &[text]))
    }

    pub(crate) fn is_identifier(&self, index: usize) -> bool {
        self.get(index).is_some_and(Token::is_identifier)
    }

    pub(crate) fn is_kind(&self, index: usize, kind: Kind) -> bool {
        self.get(index).is_some_and(|token| token.kind == kind)
    }

    /// The index after the dotted name that starts at `index`.
    pub(super) fn dotted_end(&self, index: usize) -> usize {
        let mut end = index + 1;
        while self.at(end, &["."]) && self.is_identifier(end + 1) {
            end += 2;
        }
        end
    }

    /// Whether the token at `index` is the `FROM` of a clause, as far as its neighbours tell.
    pub(super) fn is_from(&self, index: usize) -> bool {
        let compares = self.follows(index, &["DISTINCT"]) && self.follows(index - 1, &["IS", "NOT"]);
        let counts = self.at(index + 1, &["FIRST", "LAST"]) && self.at(index + 2, &["OVER", "IGNORE", "RESPECT"]);
        self.at(index, &["FROM"]) && !compares && !counts
    }
}

pub(super) const SET_OPERATORS: &[&str] = &["UNION", "INTERSECT", "EXCEPT"];

/// The words that start a clause after `FROM`.
pub(super) const LATER_CLAUSES: &[&str] = &["WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT"];
