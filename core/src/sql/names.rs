//! Between names as SQL spells them and names as sqlweir holds them.

use super::dialect::{Dialect, FullNames};
use super::lexer::{self, Kind};
use crate::{ObjectName, SchemaName};

/// Names in this schema never reach a warehouse: something is spliced in for them first.
pub(crate) const PLACEHOLDER_SCHEMA: &str = "sqlweir placeholder";

/// What it takes to read and write names for one connection.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub(crate) dialect: &'a Dialect,
    pub(crate) default_catalog: Option<&'a str>,
}

impl Names<'_> {
    /// The same for the warehouse's own dialect.
    pub(crate) fn warehouse(self) -> Self {
        Self { dialect: self.dialect.warehouse(), ..self }
    }

    /// Reads `schema.name` or `catalog.schema.name`, with quotes or without.
    pub(crate) fn parse(&self, text: &str) -> Option<ObjectName> {
        let mut parts = vec![String::new()];
        let mut previous_end = None;
        for token in lexer::tokenize(text, self.dialect) {
            let part = parts.last_mut()?;
            let continues = previous_end == Some(token.start) && self.dialect.path_names;
            match token.kind {
                Kind::Symbol if token.is(".") => parts.push(String::new()),
                Kind::QuotedIdentifier if self.dialect.path_names && part.is_empty() => {
                    parts.pop();
                    parts.extend(token.identifier(self.dialect)?.split('.').map(str::to_owned));
                }
                _ if part.is_empty() && token.is_identifier() => *part = token.identifier(self.dialect)?,
                Kind::Word | Kind::Number if continues => part.push_str(token.text),
                Kind::Symbol if continues && token.is("-") => part.push('-'),
                _ => return None,
            }
            previous_end = Some(token.end());
        }
        self.object(&parts)
    }

    /// The schema of a model whose name has none.
    pub(crate) fn default_schema(&self) -> String {
        self.dialect.fold_unquoted("default")
    }

    /// Reads a name of one part as that of a model.
    pub(crate) fn parse_bare(&self, text: &str) -> Option<ObjectName> {
        let [token] = lexer::tokenize(text, self.dialect)[..] else { return None };
        let name = token.identifier(self.dialect).filter(|name| token.is_identifier() && !name.contains('.'))?;
        self.object(&[self.default_schema(), name])
    }

    /// Reads a name that has a schema, or else one that is known without it.
    pub(crate) fn parse_among(&self, text: &str, is_known: impl Fn(&ObjectName) -> bool) -> Option<ObjectName> {
        self.parse(text).or_else(|| self.parse_bare(text).filter(is_known))
    }

    /// The name with these two or three parts, whose case rules are already applied.
    pub(crate) fn object(&self, parts: &[String]) -> Option<ObjectName> {
        match parts {
            _ if parts.iter().any(String::is_empty) => None,
            [schema, name] => Some(ObjectName::new(schema, name)),
            [catalog, schema, name] => Some(self.schema(Some(catalog), schema).object(name)),
            _ => None,
        }
    }

    /// Names a schema, leaving the catalog out where it is the default one.
    pub(crate) fn schema(&self, catalog: Option<&str>, schema: &str) -> SchemaName {
        let default = self.default_catalog.map(|default| self.dialect.fold_quoted(default));
        SchemaName::new(catalog.filter(|catalog| Some(*catalog) != default.as_deref()), schema)
    }

    /// A name as a person would write it, which [`Names::parse`] reads back.
    pub(crate) fn written(&self, name: &ObjectName) -> String {
        let parts = name.schema().catalog().into_iter().chain([name.schema().name(), name.name()]);
        parts.map(|part| self.dialect.written(part)).collect::<Vec<_>>().join(".")
    }

    /// A name in SQL: quoted, and in full.
    pub(crate) fn sql(&self, name: &ObjectName) -> String {
        if self.dialect.flat_names && name.schema().name() != PLACEHOLDER_SCHEMA {
            return self.dialect.quote(&name.to_string());
        }
        let default = self.default_catalog.filter(|_| self.dialect.full_names != FullNames::Never);
        let catalog = name.schema().catalog().or(default);
        let parts = catalog.into_iter().chain([name.schema().name(), name.name()]);
        parts.map(|part| self.dialect.quote(part)).collect::<Vec<_>>().join(".")
    }
}
