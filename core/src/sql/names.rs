//! Between names as SQL spells them and names as sqlweir holds them.

use super::dialect::{Dialect, FullNames};
use super::lexer::{self, Kind};
use crate::{ObjectName, Result, SchemaName};

/// Names in this schema never reach a warehouse: something is spliced in for them first.
pub(crate) const PLACEHOLDER_SCHEMA: &str = "sqlweir placeholder";

/// What it takes to read and write names for one connection.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub(crate) dialect: &'a Dialect,
    /// The catalog of the names that sqlweir holds without one. It is the selected gateway's.
    pub(crate) default_catalog: Option<&'a str>,
    /// The catalog of the names that SQL writes without one, on a gateway where that is another.
    pub(crate) local_catalog: Option<&'a str>,
    pub(crate) gateways: Option<&'a dyn GatewayNames>,
}

/// Knows how each gateway reads names. `None` is the selected one.
pub(crate) trait GatewayNames: Sync {
    fn names(&self, gateway: Option<&str>) -> Result<Names<'_>>;
}

impl<'a> Names<'a> {
    pub(crate) fn new(dialect: &'a Dialect, default_catalog: Option<&'a str>) -> Self {
        Self { dialect, default_catalog, local_catalog: None, gateways: None }
    }

    /// The same for a gateway. Whatever would use one that cannot be opened is refused elsewhere.
    pub(crate) fn on(self, gateway: Option<&str>) -> Self {
        self.gateways.and_then(|all| all.names(gateway).ok()).unwrap_or(self)
    }

    /// Whether SQL that is written for the one means the same on the other.
    pub(crate) fn reads_like(self, other: Self) -> bool {
        self.dialect.warehouse().name == other.dialect.warehouse().name && self.local_catalog == other.local_catalog
    }

    /// A name's catalog as SQL on this gateway has to give it, unless it can be left out.
    pub(crate) fn written_catalog<'n>(&self, name: &'n ObjectName) -> Option<&'n str>
    where
        'a: 'n,
    {
        match (name.schema().catalog(), self.local_catalog) {
            (None, Some(_)) => self.default_catalog,
            (catalog, local) => catalog.filter(|_| catalog != local),
        }
    }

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
            [schema, name] if schema == PLACEHOLDER_SCHEMA => Some(ObjectName::new(schema, name)),
            [schema, name] => Some(SchemaName::new(self.local_catalog, schema).object(name)),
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
        let parts = self.written_catalog(name).into_iter().chain([name.schema().name(), name.name()]);
        parts.map(|part| self.dialect.written(part)).collect::<Vec<_>>().join(".")
    }

    /// A name in SQL: quoted, and in full.
    pub(crate) fn sql(&self, name: &ObjectName) -> String {
        if self.dialect.flat_names && name.schema().name() != PLACEHOLDER_SCHEMA {
            return self.dialect.quote(&name.to_string());
        }
        let catalog = match self.dialect.full_names {
            FullNames::Never => self.written_catalog(name),
            _ => name.schema().catalog().or(self.default_catalog),
        };
        let parts = catalog.into_iter().chain([name.schema().name(), name.name()]);
        parts.map(|part| self.dialect.quote(part)).collect::<Vec<_>>().join(".")
    }
}
