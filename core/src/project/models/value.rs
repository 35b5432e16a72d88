//! The values of properties: SQL tokens read as text, numbers, names, lists and pairs.

use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::sql::Names;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Location, ObjectName, Result};

/// SQL that is yet to be read as a value.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) sql: Fragment,
    /// Where errors point if the SQL is not what the file says, because a macro made it or it was YAML.
    pub(super) origin: Option<Location>,
}

impl Source {
    pub(super) fn written(sql: Fragment) -> Self {
        Self { sql, origin: None }
    }

    pub(super) fn derived(sql: String, origin: Location) -> Self {
        Self { sql: Fragment::new(origin.path.as_str(), sql), origin: Some(origin) }
    }

    pub(super) fn location(&self) -> Location {
        self.origin.clone().unwrap_or_else(|| self.sql.start())
    }

    pub(super) fn read<T>(&self, dialect: &Dialect, read: impl FnOnce(PropertyValue<'_>) -> T) -> T {
        read(PropertyValue { source: self, tokens: &lexer::tokenize(&self.sql.text, dialect), dialect })
    }
}

#[derive(Clone, Copy)]
pub(super) struct PropertyValue<'a> {
    source: &'a Source,
    pub(super) tokens: &'a [Token<'a>],
    pub(super) dialect: &'a Dialect,
}

impl<'a> PropertyValue<'a> {
    pub(super) fn part(self, tokens: &'a [Token<'a>]) -> Self {
        Self { tokens, ..self }
    }

    pub(super) fn sql(self) -> &'a str {
        &self.source.sql.text[lexer::span(self.tokens)]
    }

    pub(super) fn to_source(self) -> Source {
        Source { sql: self.source.sql.slice(lexer::span(self.tokens)), origin: self.source.origin.clone() }
    }

    pub(super) fn location(self) -> Location {
        self.source.origin.clone().unwrap_or_else(|| self.source.sql.location(lexer::span(self.tokens)))
    }

    pub(super) fn error(self, message: impl Into<String>) -> Error {
        Error::project(message).at(self.location())
    }

    pub(super) fn expected(self, what: &str, example: &str) -> Error {
        let found: String = self.sql().lines().next().unwrap_or_default().chars().take(60).collect();
        let found = if found.is_empty() { "nothing".into() } else { format!("`{found}`") };
        self.error(format!("expected {what}, found {found}")).with_hint(format!("write it like {example}"))
    }

    /// Whether it stands for no value at all.
    pub(super) fn is_null(self) -> bool {
        match self.bare().tokens {
            [] => self.tokens.is_empty(),
            tokens => matches!(tokens, [word] if word.is_any(&["NULL", "None"])),
        }
    }

    pub(super) fn starts_with_macro(self) -> bool {
        self.tokens.first().is_some_and(|token| matches!(token.kind, Kind::Macro | Kind::Template))
    }

    pub(super) fn has_macros(self) -> bool {
        self.tokens.iter().any(|token| matches!(token.kind, Kind::Macro | Kind::Template) || token.is("@"))
    }

    /// What is inside the brackets, if one pair of them holds everything.
    pub(super) fn inside(self) -> Option<Self> {
        let tokens = match self.tokens {
            [array, rest @ ..] if array.is("ARRAY") => rest,
            tokens => tokens,
        };
        let is_enclosed = tokens.first()?.nesting() == 1 && lexer::closing(tokens, 0)? == tokens.len() - 1;
        is_enclosed.then(|| self.part(&tokens[1..tokens.len() - 1]))
    }

    pub(super) fn bare(self) -> Self {
        self.inside().unwrap_or(self)
    }

    /// The items of a list in brackets of any shape. Anything else is a list of one.
    pub(super) fn items(self) -> Vec<Self> {
        lexer::split(self.bare().tokens, ",").into_iter().map(|tokens| self.part(tokens)).collect()
    }

    pub(super) fn list<T>(self, read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.items().into_iter().map(read).collect()
    }

    /// The keys and values of `(a = 1, b := 2)`. A value may be empty.
    pub(super) fn pairs(self) -> Result<Vec<(Self, Self)>> {
        self.list(|item| match item.tokens.iter().position(|token| token.is_any(&["=", ":=", "=>"])) {
            Some(sign) if sign > 0 => Ok((item.part(&item.tokens[..sign]), item.part(&item.tokens[sign + 1..]))),
            _ => Err(item.expected("a name and a value", "`name := value`")),
        })
    }

    /// Pairs with lower-case names, of which none is repeated or lacks a value.
    pub(super) fn arguments(self) -> Result<std::collections::BTreeMap<String, Self>> {
        let mut arguments = std::collections::BTreeMap::new();
        for (key, value) in self.pairs()? {
            let name = key.text()?.to_lowercase();
            if value.tokens.is_empty() {
                return Err(key.error(format!("`{name}` has no value")).with_hint("write it like `name := value`"));
            }
            if arguments.insert(name, value).is_some() {
                return Err(key.error(format!("`{}` is given twice", key.sql())).with_hint("remove one of them"));
            }
        }
        Ok(arguments)
    }

    /// The two parts of `name` or `name (...)`. The second keeps its brackets, or is empty.
    pub(super) fn call(self) -> Option<(Self, Self)> {
        let (name, rest) = self.tokens.split_at_checked(1)?;
        let name = self.part(name);
        let rest = self.part(rest);
        (name.text().is_ok() && (rest.tokens.is_empty() || rest.inside().is_some())).then_some((name, rest))
    }

    /// A string, a number, or a name with or without dots.
    pub(super) fn text(self) -> Result<String> {
        let tokens = self.bare().tokens;
        let word = |token: &Token<'_>| match token.kind {
            Kind::Word | Kind::Number => Some(token.text.to_owned()),
            _ => token.unquoted(self.dialect),
        };
        let text = if tokens.iter().all(|token| token.kind == Kind::String) {
            tokens.iter().map(word).collect::<Option<String>>()
        } else if tokens.len() % 2 == 1 && tokens.iter().skip(1).step_by(2).all(|token| token.is(".")) {
            tokens.iter().step_by(2).map(word).collect::<Option<Vec<_>>>().map(|parts| parts.join("."))
        } else {
            None
        };
        text.filter(|_| !tokens.is_empty()).ok_or_else(|| self.expected("a word or a string", "`'text in quotes'`"))
    }

    pub(super) fn flag(self) -> Result<bool> {
        match self.text().unwrap_or_default().to_lowercase().as_str() {
            "true" | "1" | "yes" => Ok(true),
            "false" | "0" | "no" => Ok(false),
            _ => Err(self.expected("true or false", "`true`")),
        }
    }

    pub(super) fn at_least(self, least: u32) -> Result<u32> {
        let number = self.text().ok().and_then(|text| text.parse().ok()).filter(|number| *number >= least);
        number.ok_or_else(|| self.expected(&format!("a whole number of at least {least}"), "`7`"))
    }

    pub(super) fn choice<T: Copy>(self, what: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.error(format!("unknown {what} `{text}`"))
                .with_hint(format!("use one of {}", names.join(", ")))
                .suggest(&text, names)
        })
    }

    /// A column's name as the warehouse stores it.
    pub(super) fn column(self) -> Result<String> {
        let name = match self.bare().tokens {
            [token] if token.kind == Kind::String => {
                token.unquoted(self.dialect).map(|name| self.dialect.fold_unquoted(&name))
            }
            [token] => token.identifier(self.dialect),
            _ => None,
        };
        name.filter(|name| !name.is_empty()).ok_or_else(|| self.expected("a column's name", "`order_date`"))
    }

    /// An expression over columns, as SQL. A string stands for the column of that name.
    pub(super) fn expression(self) -> Result<String> {
        match self.tokens {
            [token] if token.kind == Kind::String => Ok(self.dialect.quote(&self.column()?)),
            [first, second, ..] if first.is_identifier() && second.is_identifier() && !is_operator(first, second) => {
                Err(self.expected("a column or an expression", "`(id, order_date)`, with commas"))
            }
            _ => Ok(self.sql().to_owned()),
        }
    }

    /// One or more expressions.
    pub(super) fn expressions(self) -> Result<Vec<String>> {
        let expressions = self.list(Self::expression)?;
        if expressions.is_empty() { Err(self.expected("at least one column", "`(id, day)`")) } else { Ok(expressions) }
    }

    /// The name of a model or a table. It may be in a string, as may each part.
    pub(super) fn object(self, names: Names<'_>) -> Result<ObjectName> {
        names
            .parse(&self.name_text())
            .ok_or_else(|| self.expected("a name with a schema", "`shop.orders` or `catalog.shop.orders`"))
    }

    /// The name of a model, if it is written without a schema.
    pub(super) fn bare_object(self, names: Names<'_>) -> Option<ObjectName> {
        names.parse_bare(&self.name_text())
    }

    fn name_text(self) -> String {
        let bare = self.bare();
        let unquoted = || {
            let part = |token: &Token<'_>| token.unquoted(self.dialect).filter(|_| token.kind == Kind::String);
            let text = bare.tokens.iter().map(|token| part(token).unwrap_or_else(|| token.text.to_owned()));
            bare.tokens.iter().any(|token| token.kind == Kind::String).then(|| text.collect::<String>())
        };
        unquoted().unwrap_or_else(|| bare.sql().to_owned())
    }
}

/// Whether two words in a row can start an expression.
fn is_operator(first: &Token<'_>, second: &Token<'_>) -> bool {
    first.is_any(&["CASE", "NOT"])
        || second.is_any(&["AS", "AND", "OR", "IS", "IN", "NOT", "LIKE", "BETWEEN", "AT", "COLLATE", "ASC", "DESC"])
}
