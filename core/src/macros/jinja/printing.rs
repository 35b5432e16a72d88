//! Tells a template that only prints a time, as `'{{ start_ds }}'` does, from one whose SQL could take another shape.
//!
//! The first gives the same query at all times, apart from its literals, so one rendering stands for all. Whatever is
//! not plainly of that sort counts as the second.

use std::collections::{BTreeMap, BTreeSet};

use super::scan::{tags, words};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::sql::lexer::{self, Kind, Token};

/// With these a template can get hold of what it has printed, or of variables that it does not name.
const CAPTURING: [&str; 6] = ["block", "call", "debug", "endfilter", "endset", "recursive"];

/// Whether the variables are only ever printed, by the template or by macros whose results are only ever printed.
pub(super) fn only_prints(template: &Fragment, macros: &BTreeMap<String, Fragment>, variables: &[&str]) -> bool {
    let mut unsteady: BTreeSet<&str> = variables.iter().copied().collect();
    let mut readers: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (name, body) in macros {
        tag_texts(body).flat_map(words).for_each(|(_, word)| readers.entry(word).or_default().push(name));
    }
    let mut pending = variables.to_vec();
    while let Some(word) = pending.pop() {
        pending.extend(readers.remove(word).into_iter().flatten().filter(|name| unsteady.insert(name)));
    }
    // A macro's first tag only names it, unless a default reads something.
    let is_harmless = |tag: &str, is_heading: bool| {
        let mut all = words(tag).map(|(_, word)| word).skip(if is_heading { 2 } else { 0 }).peekable();
        if all.peek().is_some_and(|first| unsteady.contains(first)) && !is_heading && is_plain_print(tag) {
            all.next();
        }
        all.all(|word| !unsteady.contains(word) && !CAPTURING.contains(&word) && word != "macro")
    };
    let is_harmless_macro = |body| tag_texts(body).enumerate().all(|(index, tag)| is_harmless(tag, index == 0));
    tag_texts(template).all(|tag| is_harmless(tag, false)) && macros.values().all(is_harmless_macro)
}

fn tag_texts(fragment: &Fragment) -> impl Iterator<Item = &str> {
    tags(&fragment.text).map(|span| &fragment.text[span])
}

/// Whether a tag is `{{ name }}`, or `{{ name(arguments) }}` with no other brackets.
fn is_plain_print(tag: &str) -> bool {
    let Some(inside) = tag.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}")) else { return false };
    let inside = inside.strip_prefix(['-', '+']).unwrap_or(inside);
    let inside = inside.strip_suffix(['-', '+']).unwrap_or(inside).trim();
    let rest = inside.trim_start_matches(is_word_character).trim_start();
    let arguments = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    rest.len() < inside.len() && (rest.is_empty() || arguments.is_some_and(|text| !text.contains(['(', ')'])))
}

/// Whether each of the values stands in the SQL only within a literal or as a whole name, where no macro can read it.
pub(super) fn are_mere_values(sql: &str, values: &[String], dialect: &Dialect) -> bool {
    let tokens: Vec<_> = lexer::scan(sql, dialect).collect();
    let is_inert = |(index, token): (usize, &Token<'_>)| match token.kind {
        Kind::Macro => {
            !tokens[index + 1..].iter().find(|next| next.kind != Kind::Comment).is_some_and(|next| next.is("("))
        }
        Kind::Template | Kind::Jinja => false,
        Kind::QuotedIdentifier | Kind::Symbol => !token.text.contains('@'),
        _ => true,
    };
    let is_value = |(start, value): (usize, &str)| {
        let Some(token) = tokens.get(tokens.partition_point(|token| token.end() <= start)) else { return false };
        let is_name = !value.starts_with(|first: char| first.is_ascii_digit());
        match token.kind {
            Kind::Comment | Kind::String if start + value.len() > token.end() => false,
            Kind::Comment => true,
            Kind::String => !is_name,
            Kind::Number => token.text == value,
            Kind::QuotedIdentifier => is_name && token.start == start,
            _ => false,
        }
    };
    tokens.iter().enumerate().all(is_inert) && values.iter().flat_map(|value| sql.match_indices(value)).all(is_value)
}
