//! The names of physical tables and of an environment's views.

use md5::{Digest as _, Md5};
use regex::Regex;

use super::{PROD, Snapshot};
use crate::adapter::Capabilities;
use crate::base::digest::{Digest, Hasher};
use crate::macros::Language;
use crate::model::Model;
use crate::project::config::{Config, SuffixTarget, TableNaming};
use crate::sql::Names;
use crate::translation::Sources;
use crate::{Error, ObjectName, Result, SchemaName};

/// The warehouse that work is being arranged for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) naming: Naming<'a>,
    /// With the connection's overrides applied.
    pub(crate) capabilities: &'a Capabilities,
    pub(crate) language: Language<'a>,
    pub(crate) others: &'a dyn Targets,
}

/// Knows the warehouse of each gateway. `None` is the selected one.
pub(crate) trait Targets: Sync {
    fn facts(&self, gateway: Option<&str>) -> Option<(&Capabilities, &Sources)>;
}

impl Target<'_> {
    /// The same for a gateway. Whatever would use one that cannot be opened is refused elsewhere.
    pub(crate) fn on(self, gateway: Option<&str>) -> Self {
        let Some((capabilities, sources)) = self.others.facts(gateway) else { return self };
        let names = self.naming.names.on(gateway);
        let naming = Naming { names, max_length: capabilities.max_identifier_length, ..self.naming };
        Self { naming, capabilities, language: Language { names, sources: Some(sources), ..self.language }, ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Naming<'a> {
    pub(crate) config: &'a Config,
    pub(crate) names: Names<'a>,
    pub(crate) max_length: usize,
    /// The schema that a model names for its own tables.
    pub(crate) own_schema: Option<&'a str>,
}

impl<'a> Naming<'a> {
    /// The same for the tables of one model.
    pub(crate) fn of(self, model: &'a Model) -> Self {
        Self { own_schema: model.physical_schema.as_deref(), ..self }
    }

    /// A new table or view for one version of a model. One that has a record keeps the name that it has there.
    pub(crate) fn table(&self, model: &ObjectName, version: &dyn std::fmt::Display) -> ObjectName {
        self.by_convention(model, &format!("__{version}"), "")
    }

    /// The same for a `physical_version`, unless that leaves no room for the model's name.
    pub(crate) fn pinned(&self, model: &ObjectName, pin: &str) -> Option<ObjectName> {
        (pin.len() < self.max_length / 2).then(|| self.table(model, &pin))
    }

    fn by_convention(&self, model: &ObjectName, version: &str, ending: &str) -> ObjectName {
        let suffix = format!("{version}{ending}");
        let name = match self.config.table_naming {
            TableNaming::TableOnly => self.suffixed(model.name(), &suffix),
            TableNaming::SchemaAndTable => {
                self.suffixed(&format!("{}__{}", model.schema().name(), model.name()), &suffix)
            }
            TableNaming::HashMd5 => {
                let hash = Md5::digest(format!("{model}{suffix}"));
                let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
                self.suffixed("", &format!("sqlweir_md5__{hex}{ending}"))
            }
        };
        self.physical_schema(model.schema()).object(&name)
    }

    /// A name in a model's physical schema that no setting changes.
    pub(crate) fn physical(&self, model: &ObjectName, version: Digest) -> ObjectName {
        self.physical_schema(model.schema()).object(&self.suffixed(model.name(), &format!("__{version}")))
    }

    /// Where `dev_only` mode builds a table that will take the model's own name: tables cannot change schema.
    pub(crate) fn replacement(&self, snapshot: &Snapshot) -> ObjectName {
        snapshot.name.schema().object(&self.suffixed(snapshot.name.name(), &format!("__{}", snapshot.version)))
    }

    pub(crate) fn preview(&self, model: &ObjectName, table: Digest) -> ObjectName {
        self.by_convention(model, &format!("__{table}"), "__dev")
    }

    /// A table that exists only while a batch is being written to another.
    pub(crate) fn scratch(&self, beside: &ObjectName, table: Digest, purpose: &str) -> ObjectName {
        beside.schema().object(&self.suffixed("sqlweir", &format!("_{purpose}__{table}")))
    }

    /// The name under which an environment publishes a model.
    pub(crate) fn view(&self, model: &ObjectName, environment: &str) -> Result<ObjectName> {
        let suffix = |target| match self.config.suffix_target == target && environment != PROD {
            true => self.names.dialect.fold_unquoted(&format!("__{environment}")),
            false => String::new(),
        };
        let mapped = self.mapped(&self.config.environment_catalog_mapping, environment);
        let mut catalog = mapped.or(model.schema().catalog().map(str::to_owned));
        if !suffix(SuffixTarget::Catalog).is_empty() {
            let base = catalog.as_deref().or(self.names.default_catalog).ok_or_else(|| {
                Error::project("`environment_suffix_target: catalog` needs a connection that has a default catalog")
            })?;
            catalog = Some(format!("{base}{}", suffix(SuffixTarget::Catalog)));
        }
        let schema = format!("{}{}", model.schema().name(), suffix(SuffixTarget::Schema));
        let name = format!("{}{}", model.name(), suffix(SuffixTarget::Table));
        if let Some(long) = [&schema, &name].into_iter().find(|part| part.len() > self.max_length) {
            return Err(Error::refused(format!("`{long}` is longer than the warehouse's {} bytes", self.max_length))
                .with_hint("shorten the name of the model or of the environment"));
        }
        Ok(self.names.schema(catalog.as_deref(), &schema).object(&name))
    }

    pub(crate) fn physical_schema(&self, schema: &SchemaName) -> SchemaName {
        let own = self.own_schema.map(str::to_owned);
        let name =
            own.or_else(|| self.mapped(&self.config.physical_schema_mapping, schema.name())).unwrap_or_else(|| {
                let name = format!("{}{}", self.names.dialect.fold_unquoted("sqlweir__"), schema.name());
                if name.len() <= self.max_length {
                    return name;
                }
                self.suffixed(&name, &format!("_{}", Hasher::new("schema").text(&name).finish()))
            });
        SchemaName::new(schema.catalog(), &name)
    }

    /// The name given by the first pattern that matches.
    fn mapped(&self, mapping: &[(Regex, String)], text: &str) -> Option<String> {
        let (_, name) = mapping.iter().find(|(pattern, _)| pattern.is_match(text))?;
        Some(self.names.dialect.fold_unquoted(name))
    }

    /// Shortens the stem, and never the suffix, to fit the warehouse's limit.
    pub(crate) fn suffixed(&self, stem: &str, suffix: &str) -> String {
        let end = stem.floor_char_boundary(self.max_length.saturating_sub(suffix.len()));
        format!("{}{}", &stem[..end], self.names.dialect.fold_unquoted(suffix))
    }
}
