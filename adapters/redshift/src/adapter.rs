//! What Redshift can do, and how its SQL is spelt.

use std::sync::Arc;

use sqlweir_core::Result;
use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Connection, Dialect, Driver, FullNames, IdentifierCase, Operation, Settings,
    Storage, Templates, TimeFormat, queries, standard,
};

use crate::connection::RedshiftConnection;
use crate::keys::Login;
use crate::{layout, stand_in, statements};

/// Redshift takes `TEXT` to mean `VARCHAR(256)`.
const TEXT: &str = "VARCHAR(MAX)";

const TYPE_ALIASES: &[(&str, &str)] = &[
    ("BLOB", "VARBYTE"),
    ("BYTEA", "VARBYTE"),
    ("BYTES", "VARBYTE"),
    ("DATETIME", "TIMESTAMP"),
    ("DOUBLE", "DOUBLE PRECISION"),
    ("FLOAT64", "DOUBLE PRECISION"),
    ("INT64", "BIGINT"),
    ("NUMBER", "DECIMAL"),
    ("STRING", TEXT),
    ("TEXT", TEXT),
    ("TIMESTAMP_LTZ", "TIMESTAMPTZ"),
    ("TIMESTAMP_NTZ", "TIMESTAMP"),
    ("TINYINT", "SMALLINT"),
];

const SET_UP: &str = "SET timezone TO 'UTC'; SET datestyle TO 'ISO'; SET extra_float_digits TO 2";

/// The driver for connections of type `redshift`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Redshift;

impl Driver for Redshift {
    fn name(&self) -> &str {
        "redshift"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        // Its views are late-binding, so they stay current, and recreating one fails those who are reading it.
        capabilities.recreate_view_on_evaluation = false;
        capabilities.transactional_ddl = true;
        capabilities.writers_conflict = true;
        capabilities.supports_comments = true;
        capabilities.supports_grants = true;
        capabilities.needs_schema_usage = true;
        capabilities.max_identifier_length = 127;
        capabilities.max_text_length = 65_535;
        capabilities.max_statement_length = 15_000_000;
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        let login = Arc::new(Login::read(settings)?);
        let mut capabilities = self.capabilities();
        capabilities.supports_merge = settings.get("enable_merge")?.unwrap_or(false);
        capabilities.writers_conflict = !settings.get::<bool>("snapshot_isolation")?.unwrap_or(false);
        let mut dialect = Dialect::default();
        dialect.name = self.name().into();
        dialect.identifier_case = IdentifierCase::Insensitive;
        dialect.backslash_escapes = true;
        dialect.time_format = TimeFormat::ToChar;
        dialect.integer_division = true;
        // Only some of its statements are documented to take a database.
        dialect.full_names = FullNames::Never;
        dialect.mends.single_string_intervals = true;
        dialect.mends.star_exclude = true;
        dialect.templates = templates();
        dialect.type_changes.keeps_larger_sizes = true;
        dialect.types.text = TEXT.into();
        dialect.types.bare_decimal = Some((18, 0));
        dialect.type_aliases.extend(TYPE_ALIASES.iter().map(|&(alias, name)| (alias.into(), name.into())));
        Ok(Arc::new(RedshiftAdapter { database: settings.require("database")?, login, capabilities, dialect }))
    }
}

fn templates() -> Templates {
    let mut templates = Templates::default();
    templates.hashes.extend([256, 512].map(|bits| (format!("SHA{bits}"), format!("SHA2({{text}}, {bits})"))));
    templates.no_rows = format!("SELECT {{columns}} FROM {}", stand_in::NOTHING);
    let user_functions = "SELECT DISTINCT proname FROM pg_catalog.pg_proc AS p \
        JOIN pg_catalog.pg_namespace AS n ON n.oid = p.pronamespace \
        WHERE nspname NOT IN ('pg_catalog', 'information_schema')";
    templates.user_functions = Some(user_functions.into());
    templates.array = "ARRAY({items})".into();
    templates.parse_json = "JSON_PARSE({text})".into();
    templates.map = "OBJECT({pairs})".into();
    // Redshift does not document IS NOT DISTINCT FROM, and without an equality it joins by a nested loop.
    templates.same_value = "(COALESCE(FNV_HASH({left}), 0) = COALESCE(FNV_HASH({right}), 0) \
        AND COALESCE(({left}) = ({right}), ({left}) IS NULL AND ({right}) IS NULL))"
        .into();
    // GENERATE_SERIES runs only on the leader node, where it can fill no table. Five digits count 273 years of days.
    let digits = (0..10).map(|digit| format!("SELECT {digit} AS n")).collect::<Vec<_>>().join(" UNION ALL ");
    let places = ["a", "b", "c", "d", "e"].map(|place| format!("({digits}) AS {place}")).join(" CROSS JOIN ");
    let step = "DATEADD({unit}, (a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n) * {count}, {start})";
    templates.date_series = format!("SELECT CAST({step} AS DATE) AS {{column}} FROM {places} WHERE {step} <= {{end}}");
    templates
}

#[derive(Clone)]
pub(crate) struct RedshiftAdapter {
    database: String,
    login: Arc<Login>,
    capabilities: Capabilities,
    dialect: Dialect,
}

impl Adapter for RedshiftAdapter {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        Some(&self.database)
    }

    fn dialect(&self) -> &Dialect {
        &self.dialect
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        statements::statements(self, &queries::lift_recursion_in(&self.dialect, operation))
    }

    fn connect(&self, _access: Access) -> Result<Box<dyn Connection>> {
        let mut session = self.login.connect()?;
        session.execute(SET_UP)?;
        Ok(Box::new(RedshiftConnection::new(self.clone(), session)))
    }

    fn check_storage(&self, storage: &Storage) -> Result<Vec<String>> {
        layout::attributes(&self.dialect, storage)?;
        let mut ignored = storage.clone();
        ignored.properties.retain(|(name, _)| !layout::PROPERTIES.contains(&name.as_str()));
        Ok(standard::ignored_storage(&ignored))
    }
}
