//! A connection's keys, checked and turned into what DuckDB is told when it starts.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, Result};

use crate::DIALECT;
use crate::catalog::{Catalog, Place};
use crate::error::{self, invalid};
use crate::lake::Lake;
use crate::motherduck::{self, Login};

const KEYS: &[&str] = &["database", "catalogs", "extensions", "connector_config", "secrets", "filesystems", "token"];

pub(crate) struct Options {
    /// The first is the default catalog. There is always one.
    pub(crate) catalogs: Vec<Catalog>,
    pub(crate) extensions: Vec<Extension>,
    /// `connector_config`, with names in lower case.
    pub(crate) settings: Vec<(String, Value)>,
    pub(crate) secrets: Vec<Statement>,
    pub(crate) motherduck: Option<Login>,
    pub(crate) project_dir: PathBuf,
}

pub(crate) struct Extension {
    pub(crate) name: String,
    pub(crate) install: Statement,
    pub(crate) reinstall: bool,
}

/// A statement made from the configuration, whose errors must not show what it holds.
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) hidden: Vec<String>,
}

impl Statement {
    pub(crate) fn plain(sql: String) -> Self {
        Self { sql, hidden: Vec::new() }
    }

    pub(crate) fn run(&self, connection: &duckdb::Connection) -> Result<()> {
        connection.execute_batch(&self.sql).map_err(|error| error::redacted(&error, &self.hidden))
    }
}

impl Options {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        settings.allow_only(KEYS)?;
        let mut secrets = secrets(settings.get("secrets")?)?;
        for (index, filesystem) in settings.get::<Vec<Value>>("filesystems")?.iter().flatten().enumerate() {
            let name = format!("sqlweir_filesystem_{index}");
            secrets.extend(crate::filesystems::secret(filesystem)?.map(|keys| secret(&name, &keys)).transpose()?);
        }
        let project_dir = settings.project_dir();
        // DuckDB joins paths with `/` to this. Windows refuses those after the `\\?\` that std would put in front.
        let project_dir = dunce::canonicalize(project_dir).unwrap_or_else(|_| project_dir.into());
        let mut extensions = settings.get::<Vec<Value>>("extensions")?.unwrap_or_default();
        let config = settings.get::<Map<String, Value>>("connector_config")?.unwrap_or_default();
        let mut config = config.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
        let catalogs = catalogs(settings, &project_dir)?;
        let motherduck = Login::read(settings, &catalogs, &mut config)?;
        extensions.extend(motherduck.is_some().then(|| motherduck::NAME.into()));
        Ok(Self {
            catalogs,
            motherduck,
            extensions: extensions.iter().map(extension).collect::<Result<_>>()?,
            settings: config,
            secrets,
            project_dir,
        })
    }

    pub(crate) fn default_catalog(&self) -> &str {
        &self.catalogs[0].name
    }

    /// Whether a catalog, or else the default one, is a DuckLake.
    pub(crate) fn is_lake(&self, catalog: Option<&str>) -> bool {
        let name = catalog.unwrap_or(self.default_catalog());
        self.catalogs.iter().any(|catalog| catalog.name == name && catalog.lake.is_some())
    }

    /// Whether it is neither a lake nor in MotherDuck, which compress and checkpoint in their own ways.
    pub(crate) fn is_own_storage(&self, catalog: Option<&str>) -> bool {
        let name = catalog.unwrap_or(self.default_catalog());
        !self.is_lake(catalog) && !self.catalogs.iter().any(|other| other.name == name && motherduck::keeps(other))
    }

    pub(crate) fn writes_to_lake(&self) -> bool {
        self.written_lakes().next().is_some()
    }

    /// An error without the connection strings, which an extension repeats when it cannot connect again.
    pub(crate) fn conceal(&self, error: Error) -> Error {
        let mut message = error.message().to_owned();
        for catalog in &self.catalogs {
            if let Place::Remote(address) = &catalog.place
                && address.contains(['=', '@'])
            {
                let bare = ["postgres:", "mysql:"].iter().find_map(|scheme| address.strip_prefix(scheme));
                message = message.replace(bare.unwrap_or(address), "***");
            }
        }
        if let Some(token) = self.motherduck.as_ref().and_then(Login::token) {
            message = message.replace(token, "***");
        }
        if message == error.message() { error } else { Error::new(error.kind(), message) }
    }

    /// The lakes that are not `read_only`, with their names.
    pub(crate) fn written_lakes(&self) -> impl Iterator<Item = (&str, &Lake)> {
        let written = self.catalogs.iter().filter(|catalog| !catalog.read_only);
        written.filter_map(|catalog| Some((catalog.name.as_str(), catalog.lake.as_ref()?)))
    }
}

fn catalogs(settings: &Settings, project_dir: &Path) -> Result<Vec<Catalog>> {
    let database = settings.get::<String>("database")?;
    let entries = settings.get::<Map<String, Value>>("catalogs")?.unwrap_or_default();
    if entries.is_empty() {
        return Ok(vec![Catalog::of_database(&database.unwrap_or_default(), project_dir)]);
    }
    if database.is_some() {
        let problem = invalid("a duckdb connection cannot have both `database` and `catalogs`");
        return Err(problem.with_hint("make the database the first of the catalogs"));
    }
    let mut catalogs: Vec<Catalog> = Vec::new();
    for (name, entry) in &entries {
        let catalog = Catalog::of_entry(name, entry, project_dir)?;
        if catalogs.iter().any(|other| other.name == catalog.name) {
            return Err(invalid(format!("two catalogs are called `{}`", catalog.name)));
        }
        catalogs.push(catalog);
    }
    Ok(catalogs)
}

fn extension(entry: &Value) -> Result<Extension> {
    let known = |key: &String| ["name", "repository", "force_install"].contains(&key.as_str());
    let name = match entry {
        Value::Object(keys) if keys.keys().all(known) => entry["name"].as_str(),
        _ => entry.as_str(),
    };
    let name = name.ok_or_else(|| {
        invalid("an extension must be a name, or have `name` and optionally `repository` and `force_install`")
    })?;
    let reinstall = entry["force_install"] == true;
    let mut sql = format!("{}INSTALL {}", if reinstall { "FORCE " } else { "" }, DIALECT.string(name));
    if let Some(repository) = entry["repository"].as_str().map(|text| text.trim_matches('\'')) {
        let is_alias = repository.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        sql.extend([" FROM ", &if is_alias { DIALECT.quote(repository) } else { DIALECT.string(repository) }]);
    }
    Ok(Extension { name: name.into(), install: Statement::plain(sql), reinstall })
}

fn secrets(value: Option<Value>) -> Result<Vec<Statement>> {
    match value {
        None => Ok(Vec::new()),
        Some(Value::Array(unnamed)) => unnamed.iter().map(|keys| secret("", keys)).collect(),
        Some(Value::Object(named)) => named.iter().map(|(name, keys)| secret(&DIALECT.quote(name), keys)).collect(),
        Some(_) => Err(invalid("`secrets` must be a list of secrets, or a mapping from names to secrets")),
    }
}

fn secret(quoted_name: &str, keys: &Value) -> Result<Statement> {
    let keys = keys.as_object().filter(|keys| keys.keys().any(|key| key.eq_ignore_ascii_case("type")));
    let keys = keys.ok_or_else(|| invalid("each of `secrets` must be a mapping with a `type`"))?;
    let options: Vec<_> =
        keys.iter().map(|(key, value)| format!("{} {}", DIALECT.quote(key), literal(value))).collect();
    let private = keys.iter().filter(|(key, _)| !["type", "provider"].contains(&key.to_ascii_lowercase().as_str()));
    Ok(Statement {
        sql: format!("CREATE OR REPLACE SECRET {quoted_name} ({})", options.join(", ")),
        hidden: private.flat_map(|(_, value)| leaves(value)).collect(),
    })
}

/// A value from the configuration, in SQL. DuckDB converts text to the type that it needs.
pub(crate) fn literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Array(items) => format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", ")),
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}: {}", DIALECT.string(key), literal(value)));
            format!("MAP {{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        scalar => DIALECT.string(&leaves(scalar).concat()),
    }
}

/// The text of every scalar in a value.
pub(crate) fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(entries) => entries.values().flat_map(leaves).collect(),
        Value::Bool(_) | Value::Number(_) => vec![value.to_string()],
    }
}
