//! The BigQuery adapter of sqlweir.

mod api;
mod cells;
mod config;
mod connection;
mod credentials;
mod jobs;
mod statements;
mod task;
mod widen;

use std::sync::Arc;

use sqlweir_core::Result;
use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Connection, Dialect, Driver, IdentifierCase, Operation, Settings, Storage,
    Templates, queries,
};

use crate::api::Api;
use crate::config::Config;
use crate::connection::BigQueryConnection;

/// The driver of connections whose `type` is `bigquery`.
pub struct BigQuery;

impl Driver for BigQuery {
    fn name(&self) -> &str {
        "bigquery"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.limits_clones = true;
        capabilities.max_identifier_length = 1024;
        capabilities.prunes_by_constants = true;
        capabilities.session_properties = true;
        capabilities.supports_cloning = true;
        capabilities.supports_comments = true;
        capabilities.supports_grants = true;
        capabilities.supports_materialized_views = true;
        capabilities.supports_merge = true;
        capabilities.transactions_span_catalogs = true;
        capabilities.writers_conflict = true;
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        let api = Api::new(Config::read(settings)?)?;
        Ok(Arc::new(Project { api: Arc::new(api), dialect: Arc::new(dialect()), capabilities: self.capabilities() }))
    }
}

/// One configured project.
#[derive(Clone)]
struct Project {
    api: Arc<Api>,
    dialect: Arc<Dialect>,
    capabilities: Capabilities,
}

impl Adapter for Project {
    fn default_catalog(&self) -> Option<&str> {
        Some(&self.api.config.project)
    }

    fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn connect(&self, _access: Access) -> Result<Box<dyn Connection>> {
        self.api.log_in()?;
        Ok(Box::new(BigQueryConnection::new(self.clone())))
    }

    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        statements::check_storage(storage)
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        let mut operation = queries::lift_recursion_in(&self.dialect, operation);
        let config = &self.api.config;
        // A view looks for a dataset in its own project, and only if that project ran the statement that made it.
        if let Operation::CreateView(view) = &mut operation
            && (view.name.schema().catalog().is_some() || config.project != config.execution_project)
        {
            view.query = queries::with_catalog(self, &view.query);
        }
        statements::statements(self, &operation)
    }
}

fn dialect() -> Dialect {
    let mut dialect = Dialect::default();
    dialect.name = "bigquery".into();
    dialect.identifier_quote = '`';
    dialect.identifier_case = IdentifierCase::ExactTables;
    dialect.backslash_identifiers = true;
    dialect.backslash_escapes = true;
    dialect.double_quoted_strings = true;
    dialect.dollar_quotes = false;
    dialect.hash_comments = true;
    dialect.nested_comments = false;
    dialect.path_names = true;
    dialect.double_colon_casts = false;
    dialect.mends.casts_without_parameters = true;
    dialect.union_needs_quantifier = true;
    dialect.templates = templates();
    dialect.type_changes = widen::type_changes();
    dialect.types.text = "STRING".into();
    dialect.types.integer = "INT64".into();
    dialect.types.wide_integer = "BIGNUMERIC".into();
    dialect.types.bare_decimal = Some((38, 9));
    dialect.types.double = "FLOAT64".into();
    dialect.types.boolean = "BOOL".into();
    dialect.types.timestamp = "DATETIME".into();
    dialect.types.timestamp_tz = "TIMESTAMP".into();
    let aliases: [(&str, &[&str]); 6] = [
        ("STRING", &["CHAR", "NCHAR", "NVARCHAR", "TEXT", "UUID", "VARCHAR"]),
        ("FLOAT64", &["DOUBLE", "DOUBLE PRECISION", "FLOAT", "FLOAT4", "FLOAT8", "REAL"]),
        ("INT64", &["INT2", "INT4", "INT8", "LONG"]),
        ("BYTES", &["BINARY", "BLOB", "BYTEA", "VARBINARY"]),
        ("TIMESTAMP", &["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ"]),
        ("DATETIME", &["TIMESTAMP WITHOUT TIME ZONE", "TIMESTAMP_NTZ"]),
    ];
    for (name, aliases) in aliases {
        dialect.type_aliases.extend(aliases.iter().map(|&alias| (alias.into(), name.into())));
    }
    dialect
}

fn templates() -> Templates {
    let mut templates = Templates::default();
    // The SHA functions stay BYTES, so that keys match those that SQLMesh wrote.
    templates.hashes.insert("MD5".into(), "TO_HEX(MD5({text}))".into());
    templates.regexp_search = "REGEXP_CONTAINS({text}, {pattern})".into();
    templates.date_series =
        "SELECT {column} FROM UNNEST(GENERATE_DATE_ARRAY({start}, {end}, INTERVAL {count} {unit})) AS {column}".into();
    // An outer join and a correlated EXISTS need an equality, which IS NOT DISTINCT FROM is not.
    templates.same_value = "(TO_JSON_STRING(STRUCT({left} AS v)) = TO_JSON_STRING(STRUCT({right} AS v)))".into();
    templates.row_hash = Some("FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({columns})))".into());
    templates.parse_json = "PARSE_JSON({text})".into();
    templates.map = "JSON_OBJECT({pairs})".into();
    templates
}
