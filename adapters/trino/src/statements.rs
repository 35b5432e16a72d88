//! The operations that Trino spells in its own way.

use sqlweir_core::adapter::{Adapter, Column, Dialect, Operation, Replace, Row, Storage, standard};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};
use sqlweir_remote::unquote;

use crate::{Cluster, types};

/// The message with which an append fails if it finds rows that it should have replaced.
pub(crate) const OCCUPIED: &str = "sqlweir: the range has rows already, so they will be replaced";

/// What a session puts into a rewrite, once it has read the table's definition.
const KEPT: &str = "with the types, comment and properties that it has, or a MERGE if a column cannot be made again";

const IGNORED: [&str; 1] = ["creatable_type"];

pub(crate) fn statements(cluster: &Cluster, operation: &Operation) -> Result<Vec<String>> {
    let adapter: &dyn Adapter = cluster;
    let dialect = adapter.dialect();
    let sql = |name: &ObjectName| adapter.object_sql(name);
    let stored = |column: &Column| Column::new(&column.name, types::stored(&column.data_type));
    let statement = match operation {
        Operation::CreateSchema(name) => {
            let location =
                location(cluster, name).map(|place| format!(" WITH (location = {})", dialect.string(&place)));
            format!("CREATE SCHEMA IF NOT EXISTS {}{}", adapter.schema_sql(name), location.unwrap_or_default())
        }
        Operation::CreateTable { name, columns, storage } => {
            let definitions = standard::column_definitions(dialect, &Vec::from_iter(columns.iter().map(stored)));
            format!("CREATE TABLE {} ({definitions}){}", sql(name), properties(dialect, name, storage, columns)?)
        }
        Operation::CreateTableAs { name, query, storage } => {
            format!("CREATE TABLE {}{} AS {query}", sql(name), properties(dialect, name, storage, &[])?)
        }
        Operation::CreateFilled { name, columns, query, storage } => {
            let names = Vec::from_iter(columns.iter().map(|column| dialect.quote(&column.name)));
            let cast =
                |(name, column): (&String, &Column)| format!("CAST({name} AS {}) AS {name}", stored(column).data_type);
            format!(
                "CREATE TABLE {}{} AS SELECT {} FROM {}",
                sql(name),
                properties(dialect, name, storage, columns)?,
                names.iter().zip(columns).map(cast).collect::<Vec<_>>().join(", "),
                named_rows(query, &names),
            )
        }
        Operation::RenameTable { name, to } => {
            format!("ALTER TABLE {} RENAME TO {}", sql(name), sql(&name.schema().object(to)))
        }
        Operation::AddColumn { table, column } => {
            return standard::statements(
                adapter,
                &Operation::AddColumn { table: table.clone(), column: stored(column) },
            );
        }
        Operation::WidenColumn { table, column } => {
            let widen = Operation::WidenColumn { table: table.clone(), column: stored(column) };
            return standard::statements(adapter, &widen);
        }
        Operation::Replace(replace) => match Way::of(replace) {
            Way::Rewrite => format!(
                "CREATE OR REPLACE TABLE {} /* {KEPT} */ AS SELECT * FROM {}",
                sql(&replace.table),
                new_rows(dialect, replace)
            ),
            Way::Append(filter) => append(adapter, replace, filter),
            Way::Merge => merge(adapter, replace),
        },
        _ => return standard::statements(adapter, operation),
    };
    Ok(vec![statement])
}

fn location(cluster: &Cluster, schema: &SchemaName) -> Option<String> {
    let catalog = schema.catalog().unwrap_or(&cluster.config.catalog);
    let names = [format!("{catalog}.{}", schema.name()), schema.name().to_owned()];
    let mut mapping = cluster.config.schema_locations.iter();
    let (_, location) = mapping.find(|(pattern, _)| names.iter().any(|name| pattern.is_match(name)))?;
    Some(location.replace("@{schema_name}", schema.name()).replace("@{catalog_name}", catalog))
}

pub(crate) fn check_storage(storage: &Storage) -> Result<Vec<String>> {
    let mut ignored = Vec::new();
    if !storage.clustered_by.is_empty() {
        ignored.push("`clustered_by` does not change how Trino stores data; the property `sorted_by` does".into());
    }
    for (name, value) in &storage.properties {
        if name == "table_format" && !unquote(value).eq_ignore_ascii_case("iceberg") {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("the table format {value} is not supported on Trino"),
            )
            .with_hint("use `table_format iceberg`, in a catalog of the Iceberg connector"));
        } else if name == "location" {
            given_location(value)?;
        } else if IGNORED.contains(&name.as_str()) {
            ignored.push(format!("`{name}` does not change how Trino stores data"));
        }
    }
    Ok(ignored)
}

fn given_location(value: &str) -> Result<String> {
    let text = unquote(value);
    if text == value || text.trim_matches('/').is_empty() || text.replace("''", "").contains('\'') {
        return Err(Error::new(ErrorKind::Project, "`location` must be one text in quotes")
            .with_hint("write it like `location = 's3://bucket/shop/orders'`"));
    }
    Ok(text.replace("''", "'"))
}

/// Dropping a table deletes its folder. So each version has its own, beside the given one, which may be a table's too.
fn table_location(given: &str, table: &ObjectName) -> String {
    let given = given.trim_end_matches('/');
    let is_bucket = given.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'));
    let name = format!("{}-{}", table.schema().name(), table.name());
    let name = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    format!("{given}{}{name}", if is_bucket { '/' } else { '-' })
}

fn properties(dialect: &Dialect, table: &ObjectName, storage: &Storage, columns: &[Column]) -> Result<String> {
    check_storage(storage)?;
    let mut properties = Vec::new();
    for (name, value) in &storage.properties {
        match name.as_str() {
            "storage_format" => properties.push(format!("format = {}", value.to_ascii_uppercase())),
            "location" => {
                let location = table_location(&given_location(value)?, table);
                properties.push(format!("location = {}", dialect.string(&location)));
            }
            _ if name == "table_format" || IGNORED.contains(&name.as_str()) => {}
            _ => properties.push(format!("{} = {value}", dialect.quote(name))),
        }
    }
    let mut partitions = storage.partitioned_by.clone();
    if partitions.is_empty() && storage.properties.iter().all(|(name, _)| name != "partitioning") {
        partitions.extend(by_month(dialect, storage, columns));
    }
    if !partitions.is_empty() {
        let items: Vec<_> = partitions.iter().map(|expression| dialect.string(&expression.to_lowercase())).collect();
        properties.push(format!("partitioning = ARRAY[{}]", items.join(", ")));
    }
    Ok(if properties.is_empty() { String::new() } else { format!(" WITH ({})", properties.join(", ")) })
}

/// One statement writes at most 100 partitions, so by day a first backfill could not be much longer than a quarter.
fn by_month(dialect: &Dialect, storage: &Storage, columns: &[Column]) -> Option<String> {
    let name = storage.time_column.as_ref()?;
    let column = columns.iter().find(|column| column.name.eq_ignore_ascii_case(name))?;
    let is_time = matches!(types::name(&column.data_type).as_str(), "date" | "timestamp");
    is_time.then(|| format!("month({})", dialect.quote(&column.name)))
}

/// How rows are replaced. A `MERGE` comes last: it holds its new rows in memory, and leaves the deleted ones in their
/// files for every reader to skip.
pub(crate) enum Way<'a> {
    Rewrite,
    /// No row should match this filter.
    Append(&'a str),
    Merge,
}

impl<'a> Way<'a> {
    pub(crate) fn of(replace: &'a Replace) -> Self {
        match &replace.filter {
            _ if !replace.keys.is_empty() => Self::Merge,
            None => Self::Rewrite,
            Some(filter) if replace.seems_vacant => Self::Append(filter),
            Some(_) => Self::Merge,
        }
    }
}

fn named_rows(query: &str, names: &[String]) -> String {
    format!("(\n{query}\n) AS \"rows\" ({})", names.join(", "))
}

fn quoted(dialect: &Dialect, replace: &Replace) -> Vec<String> {
    replace.columns.iter().map(|column| dialect.quote(column)).collect()
}

pub(crate) fn new_rows(dialect: &Dialect, replace: &Replace) -> String {
    named_rows(&replace.query, &quoted(dialect, replace))
}

/// An insert that fails if the table has a row which matches the filter.
fn append(adapter: &dyn Adapter, replace: &Replace, filter: &str) -> String {
    let dialect = adapter.dialect();
    format!(
        "INSERT INTO {table} ({list}) SELECT * FROM {rows}\nUNION ALL SELECT FAIL({message}){nulls} FROM {table} WHERE {filter}",
        table = adapter.object_sql(&replace.table),
        list = quoted(dialect, replace).join(", "),
        rows = new_rows(dialect, replace),
        message = dialect.string(OCCUPIED),
        nulls = ", NULL".repeat(replace.columns.len().saturating_sub(1)),
    )
}

/// Deletes and inserts in one `MERGE`. Its source has a row for each key to delete, marked 1, which matches all of that
/// key's rows, and the new rows, which match nothing.
///
/// The mark is compared with an expression of the table's, so that the join is hashed on it. The new rows have various
/// marks, so that they are spread over the workers.
pub(crate) fn merge(adapter: &dyn Adapter, replace: &Replace) -> String {
    let dialect = adapter.dialect();
    let columns = quoted(dialect, replace);
    let list = columns.join(", ");
    let rows = new_rows(dialect, replace);
    let numbered = |stem: &str, count| Vec::from_iter((0..count).map(|index| format!("sqlweir_{stem}_{index}")));
    let key_names = numbered("key", replace.keys.len());
    let value_names = numbered("value", columns.len());
    let nulls = |count: usize| ", NULL".repeat(count);
    let doomed = match replace.keys.is_empty() {
        true => format!("SELECT 1{}", nulls(columns.len())),
        false => {
            let keys = replace.keys.join(", ");
            format!("SELECT 1, *{} FROM (SELECT DISTINCT {keys} FROM {rows})", nulls(columns.len()))
        }
    };
    let first = columns.first().map_or("NULL", String::as_str);
    let mut conditions = vec![format!("sqlweir_mark = CARDINALITY(ARRAY[{first}])")];
    conditions.extend(replace.filter.iter().map(|filter| format!("({filter}\n)")));
    let same =
        |(key, name): (&String, &String)| dialect.templates.same_value.replace("{right}", name).replace("{left}", key);
    conditions.extend(replace.keys.iter().zip(&key_names).map(same));
    format!(
        "MERGE INTO {table} USING (\n{doomed}\nUNION ALL\nSELECT -1 - RANDOM(1024){no_keys}, {list} FROM {rows}\n\
         ) AS sqlweir_source (sqlweir_mark, {names}) ON {conditions}\n\
         WHEN MATCHED THEN DELETE\nWHEN NOT MATCHED AND sqlweir_mark < 0 THEN INSERT ({list}) VALUES ({values})",
        table = adapter.object_sql(&replace.table),
        no_keys = nulls(key_names.len()),
        names = [key_names.as_slice(), &value_names].concat().join(", "),
        conditions = conditions.join(" AND "),
        values = value_names.join(", "),
    )
}

/// The rows are one literal of JSON, which Trino plans much faster than a list of values.
pub(crate) fn load(
    adapter: &dyn Adapter,
    table: &ObjectName,
    columns: &[Column],
    rows: &[Row],
    execute: impl FnMut(String) -> Result<()>,
) -> Result<()> {
    let names: Vec<_> = columns.iter().map(|column| adapter.dialect().quote(&column.name)).collect();
    let value =
        |(index, column): (usize, &Column)| types::from_text(&format!("cells[{}]", index + 1), &column.data_type);
    let head = format!(
        "INSERT INTO {} ({}) SELECT {} FROM UNNEST(CAST(JSON_PARSE('[",
        adapter.object_sql(table),
        names.join(", "),
        columns.iter().enumerate().map(value).collect::<Vec<_>>().join(", "),
    );
    let tail = "]') AS ARRAY(ARRAY(VARCHAR)))) AS loaded (cells)";
    let tuples = rows.iter().map(|row| serde_json::json!(row).to_string().replace('\'', "''"));
    standard::pack((&head, tail), tuples, adapter.capabilities().max_statement_length, usize::MAX).try_for_each(execute)
}
