//! What PostgreSQL can do, and how it spells each operation.

use std::sync::Arc;

use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Connection, Dialect, Driver, FullNames, ObjectKind, Operation, Settings, TimeFormat,
    standard,
};
use sqlweir_core::{Error, ErrorKind, Result, SchemaName};

use crate::connection::PostgresConnection;
use crate::libpq;
use crate::pooled::PooledConnection;
use crate::route::Router;
use crate::wire::Endpoint;

const KEYS: &[&str] = &[
    "host",
    "port",
    "user",
    "password",
    "database",
    "role",
    "application_name",
    "connect_timeout",
    "keepalives_idle",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslcrl",
    "sslcrldir",
    "channel_binding",
    "hostaddr",
    "options",
    "passfile",
    "service",
    "enable_merge",
    "pool_mode",
];

const TYPE_ALIASES: &[(&str, &str)] = &[
    ("BINARY", "BYTEA"),
    ("BLOB", "BYTEA"),
    ("BYTES", "BYTEA"),
    ("DATETIME", "TIMESTAMP"),
    ("DOUBLE", "DOUBLE PRECISION"),
    ("FLOAT64", "DOUBLE PRECISION"),
    ("INT64", "BIGINT"),
    ("LONG", "BIGINT"),
    ("NUMBER", "NUMERIC"),
    ("NVARCHAR", "VARCHAR"),
    ("STRING", "TEXT"),
    ("TIMESTAMPLTZ", "TIMESTAMPTZ"),
    ("TIMESTAMPNTZ", "TIMESTAMP"),
    ("TIMESTAMP_LTZ", "TIMESTAMPTZ"),
    ("TIMESTAMP_NTZ", "TIMESTAMP"),
    ("TIMESTAMP_TZ", "TIMESTAMPTZ"),
    ("TINYINT", "SMALLINT"),
    ("VARBINARY", "BYTEA"),
];

const FUNCTIONS: &[(&str, &str)] = &[
    ("ARRAY_SIZE", "ARRAY_LENGTH({}, 1)"),
    ("COUNTIF", "SUM(CASE WHEN {} THEN 1 ELSE 0 END)"),
    ("COUNT_IF", "SUM(CASE WHEN {} THEN 1 ELSE 0 END)"),
    ("IF", "CASE WHEN {} THEN {} ELSE {} END"),
    ("IIF", "CASE WHEN {} THEN {} ELSE {} END"),
    ("INSTR", "STRPOS({},{})"),
    ("LEN", "LENGTH({})"),
    ("MEDIAN", "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY {})"),
    ("NVL2", "CASE WHEN ({}) IS NOT NULL THEN {} ELSE {} END"),
    ("RAND", "RANDOM()"),
    // Only a NUMERIC can be rounded to a number of places.
    ("ROUND", "ROUND(CAST({} AS NUMERIC),{})"),
    ("SAFE_DIVIDE", "(CAST({} AS DOUBLE PRECISION) / NULLIF({}, 0))"),
    ("STARTSWITH", "STARTS_WITH({},{})"),
    ("UUID", "GEN_RANDOM_UUID()"),
];

/// The driver for connections of type `postgres`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Postgres;

impl Driver for Postgres {
    fn name(&self) -> &str {
        "postgres"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.has_view_binding = true;
        capabilities.recreate_view_on_evaluation = false;
        capabilities.recreate_materialized_view_on_evaluation = false;
        capabilities.transactional_ddl = true;
        capabilities.supports_savepoints = true;
        capabilities.supports_merge = true;
        capabilities.supports_comments = true;
        capabilities.supports_grants = true;
        capabilities.needs_schema_usage = true;
        capabilities.session_locks = true;
        capabilities.max_identifier_length = 63;
        capabilities.max_text_length = 16_000_000;
        capabilities.max_statement_length = 64_000_000;
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        settings.allow_only(KEYS)?;
        let libpq::Completed { settings, password_hint } = &libpq::complete(settings)?;
        let mut dialect = Dialect::default();
        dialect.values_lists = true;
        dialect.name = self.name().into();
        dialect.time_format = TimeFormat::ToChar;
        dialect.type_aliases = TYPE_ALIASES.iter().map(|&(alias, name)| (alias.into(), name.into())).collect();
        dialect.integer_division = true;
        dialect.full_names = FullNames::Objects;
        dialect.mends.single_string_intervals = true;
        dialect.mends.quoted_date_parts = true;
        dialect.mends.replace_functions(FUNCTIONS);
        let templates = &mut dialect.templates;
        let hex = |name: &str| (name.to_owned(), format!("ENCODE({name}(CONVERT_TO({{text}}, 'UTF8')), 'hex')"));
        templates.hashes = ["SHA224", "SHA256", "SHA384", "SHA512"].map(hex).into();
        templates.first_rows = "SELECT DISTINCT ON ({keys}) * FROM {relation} ORDER BY {keys}, {order}".into();
        // Arrays compare NULLs as equal, and unlike IS NOT DISTINCT FROM they can be joined by hashing. The second test
        // is for values that are arrays themselves, where nesting makes NULL and empty the same.
        templates.same_value = "(ARRAY[{left}] = ARRAY[{right}] AND (({left}) IS NULL) = (({right}) IS NULL))".into();
        templates.row_hash =
            Some("CAST(CAST('x' || LEFT(MD5(CAST(ROW({columns}) AS TEXT)), 16) AS BIT(64)) AS BIGINT)".into());
        // An extension adds built-in names, such as `max`, for its own types.
        let user_functions = "SELECT DISTINCT proname FROM pg_catalog.pg_proc AS p \
            WHERE CAST(CAST(pronamespace AS REGNAMESPACE) AS TEXT) NOT IN ('pg_catalog', 'information_schema') \
            AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend \
                WHERE classid = CAST('pg_catalog.pg_proc' AS REGCLASS) AND objid = p.oid AND deptype = 'e')";
        templates.user_functions = Some(user_functions.into());
        templates.array = "ARRAY[{items}]".into();
        templates.map = "JSONB_BUILD_OBJECT({pairs})".into();
        let mut capabilities = self.capabilities();
        capabilities.supports_merge = settings.get("enable_merge")?.unwrap_or(true);
        Ok(Arc::new(PostgresAdapter {
            router: Arc::new(Router::new(
                Endpoint::new(settings)?.with_password_hint(password_hint.clone()),
                settings,
            )?),
            database: settings.require("database")?,
            dialect,
            capabilities,
        }))
    }
}

#[derive(Clone)]
pub(crate) struct PostgresAdapter {
    pub(crate) router: Arc<Router>,
    database: String,
    dialect: Dialect,
    capabilities: Capabilities,
}

impl PostgresAdapter {
    /// Whether a schema would be in the one database that a session can reach.
    pub(crate) fn reaches(&self, schema: &SchemaName) -> bool {
        schema.catalog().is_none_or(|catalog| catalog == self.database)
    }

    /// Refuses a name that the server would cut short without a word, or could not reach.
    fn check_new_name(&self, schema: &SchemaName, name: &str) -> Result<()> {
        if !self.reaches(schema) {
            let message = format!("schema {schema} is outside the connection's database, {}", self.database);
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_hint("PostgreSQL cannot work across databases: leave the catalog out of the name"));
        }
        let limit = self.capabilities.max_identifier_length;
        if name.len() > limit {
            let message = format!("the name {name} is longer than the {limit} bytes that PostgreSQL keeps");
            return Err(Error::new(ErrorKind::Unsupported, message).with_hint("choose a shorter name"));
        }
        Ok(())
    }
}

impl Adapter for PostgresAdapter {
    fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        Some(&self.database)
    }

    fn connect(&self, _access: Access) -> Result<Box<dyn Connection>> {
        let (session, pooled) = self.router.connect()?;
        let connection = PostgresConnection::new(self.clone(), session);
        Ok(match pooled {
            Some(parameters) => Box::new(PooledConnection::new(connection, parameters)),
            None => Box::new(connection),
        })
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        match operation {
            Operation::CreateView(view) if view.kind != ObjectKind::View => {
                let message = format!("{} cannot be a materialized view on PostgreSQL", view.name);
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint("make it a FULL model"));
            }
            Operation::CreateSchema(schema) => self.check_new_name(schema, schema.name())?,
            Operation::CreateView(view) => self.check_new_name(view.name.schema(), view.name.name())?,
            Operation::RenameTable { name, to } => self.check_new_name(name.schema(), to)?,
            Operation::CreateTable { name, .. }
            | Operation::CreateTableAs { name, .. }
            | Operation::CloneTable { name, .. } => self.check_new_name(name.schema(), name.name())?,
            _ => {}
        }
        standard::statements(self, operation)
    }
}
