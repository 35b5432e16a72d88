//! The Snowflake adapter of sqlweir.

mod cells;
mod config;
mod connection;
mod dynamic;
mod iceberg;
mod login;
mod reply;
mod session;
mod statements;
mod transport;
mod widen;

use std::sync::Arc;

use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Connection, Dialect, Driver, IdentifierCase, Operation, Settings, Storage,
    Templates, TimeFormat,
};
use sqlweir_core::{Error, ErrorKind, Result};

use crate::config::Config;
use crate::connection::SnowflakeConnection;
use crate::transport::Transport;

/// The driver of connections whose `type` is `snowflake`.
pub struct Snowflake;

impl Driver for Snowflake {
    fn name(&self) -> &str {
        "snowflake"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.supports_materialized_views = true;
        capabilities.supports_managed_tables = true;
        capabilities.transactions_span_catalogs = true;
        capabilities.supports_cloning = true;
        capabilities.supports_merge = true;
        capabilities.supports_comments = true;
        capabilities.supports_grants = true;
        capabilities.needs_schema_usage = true;
        capabilities.session_properties = true;
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        let config = Config::read(settings)?;
        let dialect = dialect();
        Ok(Arc::new(Account {
            catalog: config.database.as_deref().map(|database| stored_name(&dialect, database).into()),
            transport: Arc::new(Transport::new(config.endpoint.clone())?),
            config: Arc::new(config),
            dialect: Arc::new(dialect),
            capabilities: self.capabilities(),
        }))
    }
}

/// One configured account.
#[derive(Clone)]
struct Account {
    config: Arc<Config>,
    transport: Arc<Transport>,
    catalog: Option<Arc<str>>,
    dialect: Arc<Dialect>,
    capabilities: Capabilities,
}

impl Adapter for Account {
    fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        self.catalog.as_deref()
    }

    fn connect(&self, _access: Access) -> Result<Box<dyn Connection>> {
        Ok(Box::new(SnowflakeConnection::open(self.clone())?))
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        statements::statements(self, operation)
    }

    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        statements::check_storage(storage)
    }
}

fn dialect() -> Dialect {
    let mut dialect = Dialect::default();
    dialect.mends.single_string_intervals = true;
    dialect.mends.star_exclude = true;
    dialect.name = "snowflake".into();
    dialect.identifier_case = IdentifierCase::Upper;
    dialect.backslash_escapes = true;
    dialect.slash_comments = true;
    dialect.nested_comments = false;
    dialect.stage_references = true;
    dialect.templates = templates();
    dialect.time_format = TimeFormat::ToChar;
    dialect.type_changes.keeps_larger_sizes = true;
    dialect.types.text = "VARCHAR".into();
    dialect.types.integer = "NUMBER(38,0)".into();
    dialect.types.wide_integer = "NUMBER(38,0)".into();
    dialect.types.bare_decimal = Some((38, 0));
    dialect.types.double = "FLOAT".into();
    dialect.types.timestamp = "TIMESTAMP_NTZ".into();
    dialect.types.timestamp_tz = "TIMESTAMP_TZ".into();
    let aliases = [
        ("BLOB", "BINARY"),
        ("BOOL", "BOOLEAN"),
        ("BYTEA", "BINARY"),
        ("FLOAT64", "FLOAT"),
        ("INT2", "SMALLINT"),
        ("INT4", "INT"),
        ("INT64", "BIGINT"),
        ("JSON", "VARIANT"),
        ("LONG", "BIGINT"),
    ];
    dialect.type_aliases = aliases.into_iter().map(|(alias, name)| (alias.into(), name.into())).collect();
    dialect
}

fn templates() -> Templates {
    let mut templates = Templates::default();
    templates.hashes = [256, 512].map(|bits| (format!("SHA{bits}"), format!("SHA2({{text}}, {bits})"))).into();
    // REGEXP_LIKE matches only the whole text.
    templates.regexp_search = "REGEXP_COUNT({text}, {pattern}) > 0".into();
    templates.date_series = "SELECT * FROM (\
        SELECT CAST(DATEADD({unit}, CAST(value AS INT) * {count}, {start}) AS DATE) AS {column} \
        FROM TABLE(FLATTEN(INPUT => ARRAY_GENERATE_RANGE(0, DATEDIFF({unit}, {start}, {end}) + 1)))\
        ) WHERE {column} <= {end}"
        .into();
    templates.user_functions = Some("SELECT FUNCTION_NAME FROM INFORMATION_SCHEMA.FUNCTIONS".into());
    templates.row_hash = Some("HASH({columns})".into());
    templates.parse_json = "PARSE_JSON({text})".into();
    templates.map = "OBJECT_CONSTRUCT({pairs})".into();
    templates
}

/// The name that Snowflake stores for one that is written bare or in double quotes.
fn stored_name(dialect: &Dialect, written: &str) -> String {
    match written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(exact) => exact.replace("\"\"", "\""),
        None => dialect.fold_unquoted(written),
    }
}

/// The name of a parameter cannot be quoted, so anything but a word is refused.
fn parameter_sql(name: &str) -> Result<String> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(Error::new(ErrorKind::Project, format!("`{name}` is not the name of a Snowflake parameter")));
    }
    Ok(name.to_ascii_uppercase())
}
