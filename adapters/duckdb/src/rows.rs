//! Results as text.
//!
//! DuckDB itself casts the cells of a query. Any other statement cannot be put inside a cast, so its results are
//! spelt here. The client's row and batch iterators panic on types and failures that they do not expect, and are
//! not used.

use duckdb::arrow::array::{Array, AsArray};
use duckdb::arrow::compute::cast;
use duckdb::arrow::datatypes::{DataType, Decimal128Type};
use duckdb::arrow::error::ArrowError;
use duckdb::arrow::util::display::{ArrayFormatter, FormatOptions};
use duckdb::{Connection, Statement};
use sqlweir_core::adapter::Rows;
use sqlweir_core::{Error, ErrorKind, Result};

use crate::DIALECT;
use crate::error::rejected;

const FORMAT: FormatOptions =
    FormatOptions::new().with_display_error(false).with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));

/// Runs any statement.
pub(crate) fn as_text(client: &Connection, sql: &str) -> Result<Rows> {
    let Some(statement) = prepare_cast(client, sql)? else { return as_given(client, sql) };
    let mut rows = fetch(statement)?;
    // A subquery renames the second `a` to `a_1`.
    let stem = |name: &str| name.rsplit_once('_').filter(|(_, n)| n.parse::<u32>().is_ok()).map(|(stem, _)| stem.len());
    if rows.columns.iter().any(|name| stem(name).is_some())
        && let Ok(described) = as_given(client, &format!("DESCRIBE {sql}"))
        && described.rows.len() == rows.columns.len()
    {
        rows.columns = described.rows.into_iter().filter_map(|row| row.into_iter().next().flatten()).collect();
    }
    Ok(rows)
}

/// Runs a statement without asking DuckDB to cast its result.
pub(crate) fn as_given(client: &Connection, sql: &str) -> Result<Rows> {
    fetch(client.prepare(sql).map_err(rejected)?)
}

/// The query with each column cast to text. `None` if it is no query, or has a mistake that is better reported
/// against its own text.
fn prepare_cast<'a>(client: &'a Connection, sql: &str) -> Result<Option<Statement<'a>>> {
    let prepare = |source: String| client.prepare(&format!("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM {source}"));
    let is = |error: &duckdb::Error, class: &str| error.to_string().starts_with(class);
    let prepared = prepare(format!("(\n{}\n)", sql.trim_end().trim_end_matches(';'))).or_else(|error| {
        // `query` takes a comment after the semicolon, but not every PIVOT.
        if is(&error, "Parser") { prepare(format!("query({})", DIALECT.string(sql))) } else { Err(error) }
    });
    match prepared {
        Ok(statement) => Ok(Some(statement)),
        // These leave a transaction usable.
        Err(error) if ["Parser", "Binder", "Catalog"].iter().any(|class| is(&error, class)) => Ok(None),
        Err(error) => Err(rejected(error)),
    }
}

fn fetch(mut statement: Statement<'_>) -> Result<Rows> {
    statement.execute([]).map_err(rejected)?;
    let mut rows = Rows::new(statement.column_names(), Vec::new());
    while let Some(batch) = statement.step().map_err(rejected)? {
        for index in 0..batch.len() {
            let row = batch.columns().iter().map(|column| cell(column, index)).collect::<Result<_, _>>();
            rows.rows.push(row.map_err(|error| {
                Error::new(
                    ErrorKind::Unsupported,
                    format!("the statement ran, but its result cannot be shown: {error}"),
                )
            })?);
        }
    }
    Ok(rows)
}

fn cell(array: &dyn Array, index: usize) -> Result<Option<String>, ArrowError> {
    if array.is_null(index) || array.data_type().is_null() {
        return Ok(None);
    }
    let formatted = |array: &dyn Array, index| ArrayFormatter::try_new(array, &FORMAT)?.value(index).try_to_string();
    Ok(Some(match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(index).to_owned(),
        // A HUGEINT arrives as this, with a digit more than Arrow would print.
        DataType::Decimal128(_, 0) => array.as_primitive::<Decimal128Type>().value(index).to_string(),
        DataType::Timestamp(unit, zone) => {
            let text = formatted(&cast(&array.slice(index, 1), &DataType::Timestamp(*unit, None))?, 0)?;
            let text = if text.contains('.') { text.trim_end_matches('0') } else { &text };
            format!("{text}{}", if zone.is_some() { "+00" } else { "" })
        }
        DataType::List(_) => list(&array.as_list::<i32>().value(index))?,
        DataType::FixedSizeList(..) => list(&array.as_fixed_size_list().value(index))?,
        DataType::Struct(fields) => {
            let entries = fields.iter().zip(array.as_struct().columns());
            let entries = entries.map(|(field, values)| Ok(format!("'{}': {}", field.name(), item(values, index)?)));
            format!("{{{}}}", entries.collect::<Result<Vec<_>, ArrowError>>()?.join(", "))
        }
        _ => formatted(array, index)?,
    }))
}

fn list(items: &dyn Array) -> Result<String, ArrowError> {
    let items = (0..items.len()).map(|index| item(items, index)).collect::<Result<Vec<_>, _>>()?;
    Ok(format!("[{}]", items.join(", ")))
}

/// A value inside a list or struct, in quotes where it could be misread.
fn item(array: &dyn Array, index: usize) -> Result<String, ArrowError> {
    let Some(text) = cell(array, index)? else { return Ok("NULL".into()) };
    let punctuated = text.contains([',', ':', '=', '\'', '"', '(', ')', '[', ']', '{', '}']);
    let unclear = punctuated || text.is_empty() || text.trim() != text || text.eq_ignore_ascii_case("null");
    if unclear && !array.data_type().is_nested() {
        return Ok(format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")));
    }
    Ok(text)
}
