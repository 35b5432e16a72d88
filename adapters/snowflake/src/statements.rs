//! The operations that Snowflake spells in its own way.

use sqlweir_core::adapter::{Adapter, Column, ObjectKind, Operation, Row, Storage, queries, standard};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result};
use sqlweir_remote::{text_cells, unquote};

use crate::{dynamic, iceberg, parameter_sql, stored_name};

/// The most rows that every account allows in one `VALUES`.
const MOST_VALUES: usize = 16_384;
/// With this a transient table costs nothing once it is dropped.
const NO_HISTORY: &str = "DATA_RETENTION_TIME_IN_DAYS = 0";
/// Properties that no view has. A project's defaults give them to its views too.
const TABLES_ONLY: [&str; 9] = [
    "base_location",
    "catalog",
    "catalog_sync",
    "external_volume",
    "storage_serialization_policy",
    "data_retention_time_in_days",
    "max_data_extension_time_in_days",
    "default_ddl_collation",
    "enable_schema_evolution",
];

pub(crate) fn statements(account: &dyn Adapter, operation: &Operation) -> Result<Vec<String>> {
    let dialect = account.dialect();
    let sql = |name| account.object_sql(name);
    let statement = match operation {
        Operation::CreateTable { name, columns, .. } if standard::is_scratch(name) => {
            let columns = standard::column_definitions(dialect, columns);
            format!("CREATE TRANSIENT TABLE {} ({columns}) {NO_HISTORY}", sql(name))
        }
        Operation::CloneTable { name, source } if standard::is_scratch(name) => {
            format!("CREATE TRANSIENT TABLE {} CLONE {}", sql(name), sql(source))
        }
        Operation::CreateTable { name, columns, storage } => {
            let (kind, options) = shape(ObjectKind::Table, storage)?;
            let stored = if iceberg::is_asked_for(storage) { iceberg::column } else { Column::clone };
            let columns = standard::column_definitions(dialect, &Vec::from_iter(columns.iter().map(stored)));
            format!("CREATE {kind} {} ({columns}){options}", sql(name))
        }
        Operation::CreateTableAs { name, query, storage } => {
            let (kind, options) = shape(ObjectKind::Table, storage)?;
            format!("CREATE {kind} {}{options} AS {query}", sql(name))
        }
        Operation::CreateView(view) => {
            // A view looks for a schema in its own database.
            let is_elsewhere = view.name.schema().catalog().is_some();
            let query = if is_elsewhere { queries::with_catalog(account, &view.query) } else { view.query.clone() };
            if view.kind == ObjectKind::ManagedTable {
                let (kind, options) = shape(view.kind, &dynamic::storage(dialect, &view.storage)?)?;
                format!("CREATE OR REPLACE {kind} {}{options} COPY GRANTS AS {query}", sql(&view.name))
            } else {
                let (kind, options) = shape(view.kind, &view.storage)?;
                format!("CREATE OR REPLACE {kind} {} COPY GRANTS{options} AS {query}", sql(&view.name))
            }
        }
        Operation::Refresh(name) => format!("ALTER DYNAMIC TABLE {} REFRESH", sql(name)),
        Operation::Drop { name, kind } => format!("DROP {} IF EXISTS {}", keyword(*kind), sql(name)),
        // A bare new name would move the table to the session's current schema.
        Operation::RenameTable { name, to } => {
            format!("ALTER TABLE {} RENAME TO {}", sql(name), account.object_sql(&name.schema().object(to)))
        }
        Operation::Comment { name, kind, description, columns } => {
            let own = description.as_ref().map(|text| format!("SET COMMENT = {}", dialect.string(text)));
            let each = |(column, text): &(String, String)| {
                format!("COLUMN {} COMMENT {}", dialect.quote(column), dialect.string(text))
            };
            let columns: Vec<_> = columns.iter().map(each).collect();
            let columns = (!columns.is_empty()).then(|| format!("ALTER {}", columns.join(", ")));
            let alter = |change| format!("ALTER {} {} {change}", keyword(*kind), sql(name));
            return Ok(own.into_iter().chain(columns).map(alter).collect());
        }
        Operation::Grant { name, kind, privilege, grantee } => {
            let privilege = standard::privilege_sql(privilege)?;
            let role = dialect.quote(&stored_name(dialect, grantee));
            format!("GRANT {privilege} ON {} {} TO ROLE {role}", keyword(*kind), sql(name))
        }
        Operation::GrantUsage { schema, grantee } => {
            let role = dialect.quote(&stored_name(dialect, grantee));
            format!("GRANT USAGE ON SCHEMA {} TO ROLE {role}", account.schema_sql(schema))
        }
        Operation::Revoke { name, kind, privilege, grantee } => {
            let privilege = standard::privilege_sql(privilege)?;
            let role = dialect.quote(&stored_name(dialect, grantee));
            format!("REVOKE {privilege} ON {} {} FROM ROLE {role}", keyword(*kind), sql(name))
        }
        _ => return standard::statements(account, operation),
    };
    Ok(vec![statement])
}

pub(crate) fn check_storage(storage: &Storage) -> Result<Vec<String>> {
    shape(ObjectKind::Table, storage)?;
    let mut ignored = Vec::new();
    if !storage.partitioned_by.is_empty() {
        ignored.push("`partitioned_by` is ignored, as Snowflake partitions tables itself; use `clustered_by`".into());
    }
    if storage.properties.iter().any(|(name, _)| name == "storage_format") {
        ignored.push("`storage_format` does not change how Snowflake stores data".into());
    }
    Ok(ignored)
}

fn keyword(kind: ObjectKind) -> &'static str {
    if kind == ObjectKind::ManagedTable { "DYNAMIC TABLE" } else { kind.keyword() }
}

/// The keywords before an object's name, and the options after it.
fn shape(kind: ObjectKind, storage: &Storage) -> Result<(String, String)> {
    let mut keywords = keyword(kind).to_owned();
    let mut options = String::new();
    if kind != ObjectKind::View && !storage.clustered_by.is_empty() {
        options = format!(" CLUSTER BY ({})", storage.clustered_by.join(", "));
    }
    let is_table = matches!(kind, ObjectKind::Table | ObjectKind::ManagedTable);
    let is_iceberg = is_table && iceberg::is_asked_for(storage);
    if is_iceberg {
        keywords = keywords.replace("TABLE", "ICEBERG TABLE");
        // An account's default may be another catalog, in whose tables sqlweir cannot work.
        options.push_str(" CATALOG = 'SNOWFLAKE'");
    }
    for (name, value) in &storage.properties {
        let word = unquote(value).trim_matches('"').to_ascii_uppercase();
        match (name.as_str(), word.as_str(), is_table) {
            ("creatable_type", "TRANSIENT", true) | ("creatable_type", "SECURE", false) => {
                keywords = format!("{word} {keywords}");
            }
            ("creatable_type", "TRANSIENT" | "SECURE", _) | ("storage_format", ..) => {}
            ("table_format", "ICEBERG", _) => {}
            ("catalog", "SNOWFLAKE", true) if is_iceberg => {}
            ("creatable_type" | "table_format", ..) | ("catalog", _, true) => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("{name} {value} is not supported on Snowflake"),
                )
                .with_hint("sqlweir makes ordinary and TRANSIENT tables, Iceberg tables in Snowflake's own catalog, and ordinary and SECURE views"));
            }
            (name, _, false) if TABLES_ONLY.contains(&name) => {}
            (name, ..) => options.push_str(&format!(" {} = {value}", parameter_sql(name)?)),
        }
    }
    Ok((keywords, options))
}

/// `VALUES` cannot hold calls such as `PARSE_JSON`, so it holds text, which a `SELECT` converts.
pub(crate) fn load(
    account: &dyn Adapter,
    table: &ObjectName,
    columns: &[Column],
    rows: &[Row],
    execute: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let dialect = account.dialect();
    let convert = |(column, position): (&Column, usize)| {
        let data_type = column.data_type.to_ascii_uppercase();
        let is_json = ["VARIANT", "OBJECT", "ARRAY", "MAP", "VECTOR"].iter().any(|name| data_type.starts_with(name));
        match data_type.as_str() {
            "GEOGRAPHY" | "GEOMETRY" => format!("TO_{data_type}(COLUMN{position})"),
            _ if is_json => format!("CAST(PARSE_JSON(COLUMN{position}) AS {})", column.data_type),
            _ => format!("CAST(COLUMN{position} AS {})", column.data_type),
        }
    };
    let names = columns.iter().map(|column| dialect.quote(&column.name)).collect::<Vec<_>>().join(", ");
    let values = columns.iter().zip(1..).map(convert).collect::<Vec<_>>().join(", ");
    let head = format!("INSERT INTO {} ({names}) SELECT {values} FROM VALUES ", account.object_sql(table));
    let tuples = rows.iter().map(|row| format!("({})", text_cells(dialect, row)));
    standard::pack((&head, ""), tuples, account.capabilities().max_statement_length, MOST_VALUES).try_for_each(execute)
}
