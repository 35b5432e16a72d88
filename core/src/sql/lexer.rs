//! Splits SQL into tokens with byte spans.
//!
//! Fingerprints hash these tokens, so the way a text splits is frozen: that is why no library does it. It never fails.
//! What it does not recognise is a one-character symbol, left for the warehouse to judge.

use std::ops::Range;

use super::dialect::Dialect;
use crate::base::words::is_word_character;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or an unquoted identifier.
    Word,
    QuotedIdentifier,
    /// A string literal with its quotes and any prefix.
    String,
    Number,
    Symbol,
    Comment,
    /// `@name`.
    Macro,
    /// A word with macros in it, such as `item_@{n}`, `@{schema}` or `item_@n`.
    Template,
    /// From `JINJA_QUERY_BEGIN` or `JINJA_STATEMENT_BEGIN` to the end of `JINJA_END`.
    Jinja,
    /// A string, quoted identifier, comment or Jinja block that runs to the end of the text.
    Unterminated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub(crate) kind: Kind,
    pub(crate) text: &'a str,
    pub(crate) start: usize,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn span(&self) -> Range<usize> {
        self.start..self.end()
    }

    /// Whether this is the given symbol, or the given keyword in any case.
    #[inline]
    pub(crate) fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    #[inline]
    pub(crate) fn is_any(&self, texts: &[&str]) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && texts.iter().any(|text| self.text.eq_ignore_ascii_case(text))
    }

    pub(crate) fn is_identifier(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::QuotedIdentifier)
    }

    /// 1 for an opening bracket of any shape, -1 for a closing one, else 0.
    #[inline]
    pub(crate) fn nesting(&self) -> isize {
        match (self.kind, self.text) {
            (Kind::Symbol, "(" | "[" | "{") => 1,
            (Kind::Symbol, ")" | "]" | "}") => -1,
            _ => 0,
        }
    }

    /// The name that an identifier stands for, with the dialect's case rules applied.
    pub(crate) fn identifier(&self, dialect: &Dialect) -> Option<String> {
        match self.kind {
            Kind::Word => Some(dialect.fold_unquoted(self.text)),
            Kind::QuotedIdentifier => Some(dialect.fold_quoted(&unquote(self.text, dialect.backslash_identifiers))),
            _ => None,
        }
    }

    /// The value of a string literal, or the text between the quotes of an identifier.
    pub(crate) fn unquoted(&self, dialect: &Dialect) -> Option<String> {
        match self.kind {
            Kind::QuotedIdentifier => Some(unquote(self.text, dialect.backslash_identifiers)),
            Kind::String if self.text.starts_with('$') => {
                let tag = self.text[1..].find('$')? + 2;
                self.text.get(tag..self.text.len() - tag).map(str::to_owned)
            }
            Kind::String => {
                let (prefix, literal) = self.text.split_at(self.text.find(['\'', '"'])?);
                let triple = literal.len() >= 6 && is_triple(literal, dialect);
                let literal = if triple { &literal[2..literal.len() - 2] } else { literal };
                Some(unquote(literal, has_escapes(prefix, dialect) && !prefix.contains(['r', 'R'])))
            }
            _ => None,
        }
    }
}

/// The tokens of a text, without comments.
pub(crate) fn tokenize<'a>(text: &'a str, dialect: &Dialect) -> Vec<Token<'a>> {
    let mut tokens = Vec::with_capacity((text.len() / 3).min(1024));
    tokens.extend(scan(text, dialect).filter(|token| token.kind != Kind::Comment));
    tokens
}

/// The tokens of a text, with comments.
pub(crate) fn scan<'a>(text: &'a str, dialect: &Dialect) -> impl Iterator<Item = Token<'a>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let rest = text[offset..].trim_start();
        let start = text.len() - rest.len();
        let (kind, length) = next(rest, rest.chars().next()?, dialect);
        let (kind, length) = length.map_or((Kind::Unterminated, rest.len()), |length| (kind, length));
        offset = start + length;
        Some(Token { kind, text: &rest[..length], start })
    })
}

/// The index of the bracket that closes the one at `open`.
pub(crate) fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&index| {
        depth += tokens[index].nesting();
        depth == 0
    })
}

/// Splits at each separator that is outside all brackets. Empty pieces are left out.
pub(crate) fn split<'t, 'a>(tokens: &'t [Token<'a>], separator: &str) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let pieces = tokens.split(|token| {
        depth += token.nesting();
        depth == 0 && token.is(separator)
    });
    pieces.filter(|piece| !piece.is_empty()).collect()
}

/// The name at the start, with all of its parts.
pub(crate) fn dotted<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let qualifiers = tokens.chunks_exact(2).take_while(|pair| pair[1].is(".")).count();
    &tokens[..tokens.len().min(2 * qualifiers + 1)]
}

/// The bytes from the first token to the last.
pub(crate) fn span(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().map_or(0, |token| token.start)..tokens.last().map_or(0, Token::end)
}

const LONG_SYMBOLS: [&str; 11] = ["->>", "::", ":=", "->", "=>", "<=", ">=", "<>", "!=", "||", "@@"];

/// The kind and length of the token that starts `rest`. The length is `None` if it never ends.
fn next(rest: &str, first: char, dialect: &Dialect) -> (Kind, Option<usize>) {
    // Most of any text is made of these.
    match first {
        ',' | '(' | ')' => return (Kind::Symbol, Some(1)),
        '0'..='9' => return (Kind::Number, Some(number(rest))),
        'a'..='z' | 'A'..='Z' => return word(rest, dialect),
        _ => {}
    }
    let after_first = &rest[first.len_utf8()..];
    if rest.starts_with("--")
        || (dialect.hash_comments && first == '#')
        || (dialect.slash_comments && rest.starts_with("//"))
    {
        (Kind::Comment, Some(rest.find('\n').unwrap_or(rest.len())))
    } else if rest.starts_with("/*") {
        (Kind::Comment, block_comment(rest, dialect))
    } else if let Some(inside) = rest.strip_prefix("{#") {
        (Kind::Comment, inside.find("#}").map(|length| length + 4))
    } else if first == '[' && dialect.opens_name(first) && after_first.starts_with(starts_word) {
        (Kind::QuotedIdentifier, quoted(rest, false))
    } else if first != '[' && dialect.opens_name(first) {
        (Kind::QuotedIdentifier, quoted(rest, dialect.backslash_identifiers))
    } else if starts_string(rest, dialect) {
        (Kind::String, string("", rest, dialect))
    } else if let Some(tag) = dollar_tag(rest).filter(|_| dialect.dollar_quotes) {
        (Kind::String, rest[tag.len()..].find(tag).map(|inside| inside + 2 * tag.len()))
    } else if first == '.' && starts_fraction(after_first) {
        (Kind::Number, Some(number(rest)))
    } else if starts_word(first) || macro_part(rest).is_some() {
        word(rest, dialect)
    } else {
        let long = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
        (Kind::Symbol, Some(long.map_or(first.len_utf8(), |symbol| symbol.len())))
    }
}

fn starts_word(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn word_length(text: &str) -> usize {
    let ascii = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')).count();
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    text.find(|character: char| !(character.is_alphanumeric() || character == '_' || character == '$'))
        .unwrap_or(text.len())
}

/// The length of a leading `@name` or `@{name}`.
fn macro_part(text: &str) -> Option<usize> {
    let name = text.strip_prefix('@')?;
    match name.strip_prefix('{') {
        Some(name) => Some(word_length(name)).filter(|&n| n > 0 && name[n..].starts_with('}')).map(|n| n + 3),
        None => name.starts_with(starts_word).then(|| word_length(name) + 1),
    }
}

fn word(rest: &str, dialect: &Dialect) -> (Kind, Option<usize>) {
    let plain = word_length(rest);
    if !rest.starts_with(['J', 'j']) && !matches!(rest.as_bytes().get(plain), Some(b'@' | b'\'' | b'"')) {
        return (Kind::Word, Some(plain));
    }
    let mut length = plain;
    let mut macros = 0;
    while let Some(part) = macro_part(&rest[length..]) {
        length += part + word_length(&rest[length + part..]);
        macros += 1;
    }
    let (text, after) = rest.split_at(length);
    let is = |names: &[&str]| names.iter().any(|name| text.eq_ignore_ascii_case(name));
    if macros == 1 && plain == 0 && !text.starts_with("@{") {
        (Kind::Macro, Some(length))
    } else if macros > 0 {
        (Kind::Template, Some(length))
    } else if starts_string(after, dialect) && is(&["e", "n", "x", "b", "r", "rb", "br"]) {
        (Kind::String, string(text, after, dialect).map(|literal| length + literal))
    } else if is(&["JINJA_QUERY_BEGIN", "JINJA_STATEMENT_BEGIN"]) {
        const END: &[u8] = b"JINJA_END";
        let end = rest.as_bytes().windows(END.len()).position(|window| window.eq_ignore_ascii_case(END));
        (Kind::Jinja, end.map(|end| end + END.len()))
    } else {
        (Kind::Word, Some(length))
    }
}

/// `.5` is a number, but the `.5day` of `logs.5day` is not.
fn starts_fraction(text: &str) -> bool {
    let after = text.trim_start_matches(|character: char| character.is_ascii_digit());
    after.len() < text.len() && (!after.starts_with(starts_word) || after.starts_with(['e', 'E']))
}

fn number(rest: &str) -> usize {
    let mut length = word_length(rest);
    if !matches!(rest.as_bytes().get(length), Some(b'.' | b'+' | b'-')) {
        return length;
    }
    let is_whole = rest[..length].bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if let Some(fraction) = rest[length..].strip_prefix('.')
        && is_whole
        && !fraction.starts_with(starts_word)
    {
        length += 1 + word_length(fraction);
    }
    if let Some(exponent) = rest[length..].strip_prefix(['+', '-'])
        && rest[..length].ends_with(['e', 'E'])
        && exponent.starts_with(|character: char| character.is_ascii_digit())
    {
        length += 1 + word_length(exponent);
    }
    length
}

fn block_comment(rest: &str, dialect: &Dialect) -> Option<usize> {
    let bytes = rest.as_bytes();
    let mut depth = 1;
    let mut index = 2;
    while depth > 0 {
        match bytes.get(index..index + 2)? {
            b"*/" => (depth, index) = (depth - 1, index + 2),
            b"/*" if dialect.nested_comments => (depth, index) = (depth + 1, index + 2),
            _ => index += 1,
        }
    }
    Some(index)
}

fn dollar_tag(rest: &str) -> Option<&str> {
    let inside = rest.strip_prefix('$')?;
    let length = inside.find(|character| !is_word_character(character))?;
    let is_parameter = inside.starts_with(|character: char| character.is_ascii_digit());
    (inside[length..].starts_with('$') && !is_parameter).then(|| &rest[..length + 2])
}

fn starts_string(text: &str, dialect: &Dialect) -> bool {
    text.starts_with('\'') || (dialect.double_quoted_strings && text.starts_with('"'))
}

fn has_escapes(prefix: &str, dialect: &Dialect) -> bool {
    dialect.backslash_escapes || prefix.eq_ignore_ascii_case("e")
}

fn is_triple(literal: &str, dialect: &Dialect) -> bool {
    let has_them = dialect.double_quoted_strings && dialect.triple_quotes;
    has_them && (literal.starts_with("'''") || literal.starts_with("\"\"\""))
}

fn string(prefix: &str, literal: &str, dialect: &Dialect) -> Option<usize> {
    if !is_triple(literal, dialect) {
        return quoted(literal, has_escapes(prefix, dialect));
    }
    let bytes = literal.as_bytes();
    let mut index = 3;
    while bytes.get(index..index + 3)? != &bytes[..3] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 3)
}

fn quoted(text: &str, backslashes: bool) -> Option<usize> {
    let mut characters = text.char_indices().peekable();
    let quote = closing_quote(characters.next()?.1);
    loop {
        match characters.next()? {
            (_, '\\') if backslashes => drop(characters.next()),
            (index, character) if character == quote && characters.next_if(|next| next.1 == quote).is_none() => {
                return Some(index + quote.len_utf8());
            }
            _ => {}
        }
    }
}

fn closing_quote(opening: char) -> char {
    if opening == '[' { ']' } else { opening }
}

fn unquote(text: &str, backslashes: bool) -> String {
    let mut characters = text.chars();
    let quote = characters.next().map(closing_quote);
    characters.next_back();
    let mut characters = characters.peekable();
    let mut value = String::with_capacity(text.len());
    while let Some(character) = characters.next() {
        if Some(character) == quote {
            characters.next_if_eq(&character);
        }
        value.push(match characters.next_if(|_| backslashes && character == '\\') {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(character),
        });
    }
    value
}

/// The text of a comment, without its marks.
pub(crate) fn comment_text<'a>(comment: &Token<'a>) -> &'a str {
    let text = comment.text;
    let block = text.strip_prefix("/*").and_then(|text| text.strip_suffix("*/"));
    let block = block.or_else(|| text.strip_prefix("{#")?.strip_suffix("#}"));
    block.or_else(|| ["--", "//", "#"].iter().find_map(|mark| text.strip_prefix(mark))).unwrap_or(text).trim()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn texts<'a>(text: &'a str, dialect: &Dialect) -> Vec<&'a str> {
        tokenize(text, dialect).iter().map(|token| token.text).collect()
    }

    fn backticks() -> Dialect {
        Dialect {
            identifier_quote: '`',
            backslash_escapes: true,
            backslash_identifiers: true,
            double_quoted_strings: true,
            hash_comments: true,
            ..Dialect::default()
        }
    }

    #[test]
    fn strings_and_comments_hide_what_is_in_them() {
        let sql = "a 'it''s -- @x' /* b /* c */ d */ $t$ ' $t$ E'\\'' -- e\n\"f\"\"g\"";
        assert_eq!(texts(sql, &Dialect::default()), ["a", "'it''s -- @x'", "$t$ ' $t$", "E'\\''", "\"f\"\"g\""]);
        assert_eq!(texts("`a.b` \"c\\\"\" '''d'e''' # f", &backticks()), ["`a.b`", "\"c\\\"\"", "'''d'e'''"]);
    }

    #[test]
    fn numbers_and_symbols_keep_together() {
        assert_eq!(texts("1.5e-3+.5::t->>x", &Dialect::default()), ["1.5e-3", "+", ".5", "::", "t", "->>", "x"]);
        assert_eq!(texts("p-1.d.t", &backticks()), ["p", "-", "1", ".", "d", ".", "t"]);
    }

    #[test]
    fn macros_and_jinja_are_single_tokens() {
        let tokens = tokenize("@a b_@{c}_d @{e} f_@g @> JINJA_QUERY_BEGIN; it's JINJA_END;", &Dialect::default());
        let kinds: Vec<_> = tokens.iter().map(|token| token.kind).collect();
        use Kind::{Jinja, Macro, Symbol, Template};
        assert_eq!(kinds, [Macro, Template, Template, Template, Symbol, Symbol, Jinja, Symbol]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn tokens_cover_any_text(text in "[a-ce1_é@{}'\"`$\\\\/*#. \n-]{0,24}") {
            for dialect in [Dialect::default(), backticks()] {
                let tokens: Vec<_> = scan(&text, &dialect).collect();
                tokens.iter().for_each(|token| drop(token.unquoted(&dialect)));
                let joined: String = tokens.iter().map(|token| token.text).collect();
                prop_assert!(joined.split_whitespace().collect::<String>() == text.split_whitespace().collect::<String>());
            }
        }

        #[test]
        fn tokens_of_any_unicode_are_in_order_and_in_place(
            text in "(\\PC|\\s|JINJA_QUERY_BEGIN|jinja_end|'{3}|\\$a\\$|/\\*|\\*/|\\{#|#\\}|@\\{|1e|[-+.,()'\"\\\\]|rb){0,16}",
        ) {
            for dialect in [Dialect::default(), backticks()] {
                let mut end = 0;
                for token in scan(&text, &dialect) {
                    prop_assert!(!token.text.is_empty() && text[end..token.start].trim().is_empty());
                    prop_assert_eq!(&text[token.span()], token.text);
                    drop((token.unquoted(&dialect), token.identifier(&dialect)));
                    end = token.end();
                }
                prop_assert!(text[end..].trim().is_empty());
            }
        }

        #[test]
        fn quoting_round_trips(value in "[a'\"`\\\\\n ]{0,8}") {
            for dialect in [Dialect::default(), backticks()] {
                for sql in [dialect.string(&value), dialect.quote(&value)] {
                    let values: Vec<_> = scan(&sql, &dialect).map(|token| token.unquoted(&dialect)).collect();
                    prop_assert_eq!(values, [Some(value.clone())]);
                }
            }
        }
    }
}
