//! The `name value` lists inside `MODEL (...)`, `AUDIT (...)` and a kind's brackets.

use super::context::ReadContext;
use super::value::{PropertyValue, Source};
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Location, Result};

/// Properties whose values are free SQL, in which a property's name can be a column's.
const FREE_SQL: [&str; 2] = ["when_matched", "merge_filter"];

/// Beyond this a list is not a list of properties, and its other faults are of no help.
const MOST_PROPERTIES: usize = 100;

#[derive(Clone, Debug)]
pub(super) struct Property {
    /// In lower case.
    pub(super) name: String,
    pub(super) key: Source,
    pub(super) value: Source,
}

/// What a list of properties belongs to.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a> {
    /// Like `a model`.
    pub(super) noun: &'a str,
    pub(super) accepts: &'a [&'a [&'a str]],
    /// Properties that belong somewhere close by, and a hint that says where.
    pub(super) misplaced: (&'a [&'a [&'a str]], &'a str),
}

impl Owner<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.accepts.iter().flat_map(|names| names.iter().copied())
    }

    fn accepts(&self, name: &str) -> bool {
        self.names().any(|known| known.eq_ignore_ascii_case(name))
    }

    fn unknown(&self, property: &Property) -> Error {
        let name = property.name.as_str();
        let error = Error::project(format!("unknown property `{name}` for {}", self.noun)).at(property.key.location());
        let (misplaced, hint) = self.misplaced;
        if misplaced.iter().any(|names| names.contains(&name)) {
            return error.with_hint(hint);
        }
        let known = self.names().collect::<Vec<_>>().join(", ");
        let hint = if known.is_empty() { "it takes none".into() } else { format!("it takes {known}") };
        error.with_hint(hint).suggest(name, self.names())
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Properties<'a> {
    own: Vec<Property>,
    defaults: &'a [Property],
    /// Names that were probably meant by misspelt ones, so that their absence is no second error.
    misspelt: Vec<String>,
}

impl<'a> Properties<'a> {
    /// Reads what is between the brackets.
    pub(super) fn parse(list: PropertyValue<'_>, owner: Owner<'_>, scope: &ReadContext<'_>) -> Self {
        let mut properties = Vec::new();
        for tokens in pieces(list, owner, scope).into_iter().take(MOST_PROPERTIES) {
            let (key, value) = tokens.split_at(1);
            let key = list.part(key);
            let mut value = list.part(value);
            let Ok(name) = key.text().map(|name| name.to_lowercase()) else {
                scope.fail(list.part(tokens).expected("a property", "`owner finance`"));
                continue;
            };
            if let [sign, rest @ ..] = value.tokens
                && sign.is_any(&["=", ":", ":="])
            {
                let error = value.part(&value.tokens[..1]).error(format!("unexpected `{}` after `{name}`", sign.text));
                scope.fail(error.with_hint("only a space goes between a property and its value"));
                value = value.part(rest);
            }
            let value = if value.tokens.is_empty() {
                Source::derived(String::new(), key.location())
            } else {
                value.to_source()
            };
            properties.push(Property { name, key: key.to_source(), value });
        }
        Self::new(properties, owner, scope)
    }

    /// Keeps the properties that the owner accepts, and reports the others.
    pub(super) fn new(properties: Vec<Property>, owner: Owner<'_>, scope: &ReadContext<'_>) -> Self {
        let mut kept = Self::default();
        for property in properties {
            let fault =
                |message: String, hint: &str| Error::project(message).with_hint(hint).at(property.key.location());
            let name = &property.name;
            if !owner.accepts(name) {
                scope.fail(owner.unknown(&property));
                kept.misspelt.extend(crate::base::error::closest(name, owner.names()).map(str::to_owned));
            } else if kept.own(name).is_some() {
                scope.fail(fault(format!("`{name}` is set twice"), "remove one of them"));
            } else if property.value.sql.text.is_empty() {
                scope.fail(fault(format!("`{name}` has no value"), "write its value after it, or remove it"));
                kept.misspelt.push(property.name);
            } else {
                kept.own.push(property);
            }
        }
        kept
    }

    pub(super) fn with_defaults(self, defaults: &'a [Property]) -> Self {
        Self { defaults, ..self }
    }

    pub(super) fn own(&self, name: &str) -> Option<&Property> {
        self.own.iter().find(|property| property.name == name)
    }

    pub(super) fn default_of(&self, name: &str) -> Option<&'a Property> {
        self.defaults.iter().find(|property| property.name == name)
    }

    pub(super) fn get(&self, name: &str) -> Option<&Property> {
        self.own(name).or(self.default_of(name))
    }

    pub(super) fn is_misspelt(&self, name: &str) -> bool {
        self.misspelt.iter().any(|meant| meant == name)
    }

    /// Where a property's value is, if it is set.
    pub(super) fn location(&self, name: &str) -> Option<Location> {
        self.get(name).map(|property| property.value.location())
    }

    /// A property's value after its macros are expanded. A fault is reported, and reads as no value.
    pub(super) fn read<T>(
        &self,
        name: &str,
        scope: &ReadContext<'_>,
        read: impl FnOnce(PropertyValue<'_>) -> Result<T>,
    ) -> Option<T> {
        self.get(name)?.read(scope, read)
    }

    pub(super) fn text(&self, name: &str, scope: &ReadContext<'_>) -> Option<String> {
        self.read(name, scope, |value| value.text())
    }

    pub(super) fn flag(&self, name: &str, scope: &ReadContext<'_>) -> Option<bool> {
        self.read(name, scope, |value| value.flag())
    }

    /// Like [`Self::read`], for a property that must have a value.
    pub(super) fn require<T>(
        &self,
        name: &str,
        scope: &ReadContext<'_>,
        missing: impl FnOnce() -> Error,
        read: impl FnOnce(PropertyValue<'_>) -> Result<T>,
    ) -> Option<T> {
        let faults = scope.faults();
        let value = self.read(name, scope, read);
        if value.is_none() && scope.faults() == faults && !self.is_misspelt(name) {
            scope.fail(missing());
        }
        value
    }
}

impl Property {
    pub(super) fn read<T>(
        &self,
        scope: &ReadContext<'_>,
        read: impl FnOnce(PropertyValue<'_>) -> Result<T>,
    ) -> Option<T> {
        let read = |value: PropertyValue<'_>| {
            let read = if value.is_null() { None } else { Some(read(value)) };
            scope.check(read?.map_err(|error| error.at(value.location()).context(format_args!("`{}`", self.name))))
        };
        self.value.read(scope.dialect(), |value| scope.expanded(value, read)).flatten()
    }
}

/// Splits at commas, and where one was forgotten.
fn pieces<'v>(list: PropertyValue<'v>, owner: Owner<'_>, scope: &ReadContext<'_>) -> Vec<&'v [Token<'v>]> {
    let tokens = list.tokens;
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate() {
        let is_free = tokens[start].is_any(&FREE_SQL);
        let previous = tokens[index.saturating_sub(1)];
        let after = &tokens[index + 1..];
        if depth == 0 && token.is(",") {
            let continues_clauses = is_free && after.get(1).is_some_and(|next| next.is_any(&[".", "=", "MATCHED"]));
            if !continues_clauses {
                pieces.push(&tokens[start..index]);
                start = index + 1;
            }
        } else if depth == 0
            && !is_free
            && index > start + 1
            && token.kind == Kind::Word
            && (previous.kind != Kind::Symbol || previous.nesting() < 0)
            && !previous.is("AS")
            && after.first().is_some_and(|next| !next.is(","))
            && owner.accepts(token.text)
            && pieces.len() < MOST_PROPERTIES
        {
            let error = list.part(&tokens[index..=index]).error(format!("a comma is missing before `{}`", token.text));
            scope.fail(error.with_hint("put a comma after each property"));
            pieces.push(&tokens[start..index]);
            start = index;
        }
        depth += token.nesting();
    }
    pieces.push(&tokens[start..]);
    pieces.retain(|piece| !lexer::span(piece).is_empty());
    pieces
}
