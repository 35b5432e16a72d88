//! The DuckDB adapter: an embedded database, shared by every session of the process.

mod buffers;
mod catalog;
mod checkpoints;
mod error;
mod filesystems;
mod hash;
mod indexes;
mod instance;
mod lake;
mod load;
mod marker;
mod motherduck;
mod options;
mod rows;
mod session;
mod settings;

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use sqlweir_core::Result;
use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Connection, Dialect, Driver, IdentifierCase, ObjectKind, Operation, Settings,
    standard,
};

use crate::checkpoints::Checkpoints;
use crate::instance::Lease;
pub use crate::motherduck::MotherDuck;
use crate::options::Options;
use crate::session::Session;

const FUNCTIONS: &[(&str, &str)] = &[
    ("ADD_MONTHS", "(({}) + TO_MONTHS(CAST({} AS INT)))"),
    ("APPROX_DISTINCT", "APPROX_COUNT_DISTINCT({})"),
    ("ARRAY_JOIN", "ARRAY_TO_STRING({},{})"),
    ("ARRAY_SIZE", "ARRAY_LENGTH({})"),
    ("CHARINDEX", "POSITION(({}) IN ({}))"),
    ("DATEFROMPARTS", "MAKE_DATE({},{},{})"),
    ("DATE_FROM_PARTS", "MAKE_DATE({},{},{})"),
    ("ENDSWITH", "ENDS_WITH({},{})"),
    ("EXPLODE", "UNNEST({})"),
    ("IF", "IF({},{}, NULL)"),
    ("IIF", "IF({},{},{})"),
    ("INITCAP", INITCAP),
    ("JSON_EXTRACT_SCALAR", "JSON_EXTRACT_STRING({},{})"),
    ("LOCATE", "POSITION(({}) IN ({}))"),
    ("LOGICAL_AND", "BOOL_AND({})"),
    ("LOGICAL_OR", "BOOL_OR({})"),
    ("NVL2", "IF(({}) IS NOT NULL,{},{})"),
    ("PARSE_JSON", "JSON({})"),
    ("RAND", "RANDOM()"),
    ("REGEXP_LIKE", "REGEXP_MATCHES({},{})"),
    ("SAFE_CAST", "TRY_CAST({})"),
    ("SAFE_DIVIDE", "(({}) / NULLIF({}, 0))"),
    ("STARTSWITH", "STARTS_WITH({},{})"),
    ("STR_TO_DATE", "CAST(STRPTIME({},{}) AS DATE)"),
    ("STR_TO_TIME", "STRPTIME({},{})"),
    ("TIME_STR_TO_TIME", "CAST({} AS TIMESTAMP)"),
    ("TIME_TO_STR", "STRFTIME({},{})"),
    ("TIME_TO_UNIX", "EPOCH({})"),
    ("TRUNCATE", "TRUNC({},{})"),
    ("TS_OR_DS_TO_DATE", "CAST({} AS DATE)"),
    ("UNIX_TO_TIME", "TO_TIMESTAMP({})"),
    ("VARIANCE_POP", "VAR_POP({})"),
];
const INITCAP: &str = "ARRAY_TO_STRING([UPPER(_word[1]) || LOWER(_word[2:]) \
    FOR _word IN REGEXP_EXTRACT_ALL({}, '[\\pL\\pN]+|[^\\pL\\pN]+')], '')";

static DIALECT: LazyLock<Dialect> = LazyLock::new(|| {
    let mut dialect = Dialect::default();
    dialect.name = "duckdb".into();
    dialect.identifier_case = IdentifierCase::Insensitive;
    // As `describe` spells them.
    dialect.types.text = "VARCHAR".into();
    dialect.types.double = "DOUBLE".into();
    dialect.types.bare_decimal = Some((18, 3));
    dialect.templates.regexp_search = "REGEXP_MATCHES({text}, {pattern})".into();
    dialect.templates.record = "STRUCT_PACK({fields})".into();
    dialect.templates.field = "{name} := {value}".into();
    dialect.templates.parse_json = "CAST({text} AS JSON)".into();
    dialect.templates.user_functions =
        Some("SELECT DISTINCT function_name FROM system.main.duckdb_functions() WHERE NOT internal".into());
    hash::set_templates(&mut dialect.templates);
    dialect.type_changes.structs_gain_fields = true;
    dialect.values_lists = true;
    dialect.mends.quoted_date_parts = true;
    dialect.mends.star_exclude = true;
    dialect.mends.replace_functions(FUNCTIONS);
    let aliases = [
        ("NUMBER", "DECIMAL"),
        ("FLOAT64", "DOUBLE"),
        ("TIMESTAMP_NTZ", "TIMESTAMP"),
        ("TIMESTAMPNTZ", "TIMESTAMP"),
        ("TIMESTAMP_LTZ", "TIMESTAMPTZ"),
        ("TIMESTAMPLTZ", "TIMESTAMPTZ"),
        ("VARCHAR2", "VARCHAR"),
    ];
    dialect.type_aliases = aliases.into_iter().map(|(alias, name)| (alias.into(), name.into())).collect();
    dialect
});

/// The driver for connections of type `duckdb`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DuckDb;

impl Driver for DuckDb {
    fn name(&self) -> &str {
        "duckdb"
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.recreate_view_on_evaluation = false;
        capabilities.recreate_materialized_view_on_evaluation = false;
        capabilities.transactional_ddl = true;
        capabilities.survives_rejection = true;
        capabilities.supports_merge = true;
        capabilities.supports_comments = true;
        capabilities.single_process = true;
        capabilities.shared_settings = true;
        capabilities.opens_in_memory = true;
        capabilities.max_text_length = 1 << 30;
        capabilities.max_statement_length = 1 << 30;
        capabilities.default_concurrency = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
        capabilities
    }

    fn open(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        open(settings, self.capabilities())
    }
}

fn open(settings: &Settings, mut capabilities: Capabilities) -> Result<Arc<dyn Adapter>> {
    let options = Arc::new(Options::read(settings)?);
    // The default catalog holds the state, so its file's lock is what keeps other commands out.
    capabilities.single_process = !options.catalogs[0].is_shared();
    if options.writes_to_lake() {
        // Transactions that change one table of a lake conflict, and every batch changes the ledger's.
        capabilities.default_concurrency = 1;
    }
    Ok(Arc::new(Warehouse { options, capabilities, lease: Arc::default(), checkpoints: Arc::default() }))
}

/// The files stay open, and locked, from the first session until the adapter is suspended, or dropped with all its
/// sessions.
#[derive(Clone)]
struct Warehouse {
    options: Arc<Options>,
    capabilities: Capabilities,
    lease: Arc<Mutex<Option<Lease>>>,
    checkpoints: Arc<Checkpoints>,
}

impl Adapter for Warehouse {
    fn dialect(&self) -> &Dialect {
        &DIALECT
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        Some(self.options.default_catalog())
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        match operation {
            // To update one compressed value, DuckDB unpacks the 2,048 around it. A lake refuses the clause.
            Operation::CreateTable { name, columns, storage }
                if storage.updated_by_row && self.options.is_own_storage(name.schema().catalog()) =>
            {
                let mut columns = columns.clone();
                columns.iter_mut().for_each(|column| column.data_type += " USING COMPRESSION uncompressed");
                standard::statements(
                    self,
                    &Operation::CreateTable { name: name.clone(), columns, storage: storage.clone() },
                )
            }
            // In a lake, the columns of a view take no comments.
            Operation::Comment { name, kind: ObjectKind::View, description, .. }
                if self.options.is_lake(name.schema().catalog()) =>
            {
                let name = name.clone();
                let description = description.clone();
                standard::statements(
                    self,
                    &Operation::Comment { name, kind: ObjectKind::View, description, columns: Vec::new() },
                )
            }
            _ => standard::statements(self, operation),
        }
    }

    fn suspend(&self) -> Result<()> {
        self.lease.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map_or(Ok(()), Lease::suspend)
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        let _loading = self.options.writes_to_lake().then(lake::outside_transaction);
        let _steady = buffers::steady();
        let mut slot = self.lease.lock().unwrap_or_else(PoisonError::into_inner);
        let lease = match &mut *slot {
            Some(lease) => lease,
            empty => empty.insert(Lease::take(&self.options)?),
        };
        Ok(Box::new(Session::new(lease.connect(&self.options, access)?, self.clone())))
    }
}
