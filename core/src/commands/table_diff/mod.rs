//! Compares two tables inside the warehouse. It only reads.
//!
//! `columns` lines up the two schemas, and `rows` writes and runs the queries. `across` brings the tables of two
//! gateways together.

mod across;
mod columns;
mod command;
mod rows;

use serde::Serialize;

use crate::adapter::{Column, Connection, Row, Rows};
use crate::{Error, ObjectName, Result};

/// The options of `sqlweir table_diff`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableDiffOptions {
    /// The model to compare.
    pub model: Option<String>,
    /// Selectors for more models. With neither, two environments are compared whole.
    pub select: Vec<String>,
    /// The columns or expressions that identify a row, or else the model's grain.
    pub on: Vec<String>,
    /// Columns to leave out.
    pub skip_columns: Vec<String>,
    /// A condition that the rows of both sides must meet.
    pub filter: Option<String>,
    /// The most rows in each sample, if samples are wanted.
    pub sample: Option<u64>,
    /// The decimal places to which floating-point numbers are rounded.
    pub decimals: u8,
    /// Whether a chosen model without a grain has only its schemas and its numbers of rows compared, and is no error.
    pub allow_missing_grain: bool,
    /// Whether columns whose names differ only in case are the same column.
    pub ignore_case: bool,
    /// The `type` of a connection that needs no other key, in whose memory the tables of two gateways are compared.
    pub engine: Option<String>,
}

impl Default for TableDiffOptions {
    fn default() -> Self {
        let (model, select, on, skip_columns, filter, sample, allow_missing_grain, ignore_case) = Default::default();
        Self {
            model,
            select,
            on,
            skip_columns,
            filter,
            sample,
            decimals: 3,
            allow_missing_grain,
            ignore_case,
            engine: None,
        }
    }
}

/// How two environments or two tables differ.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TableDiffs {
    /// The first environment or table.
    pub source: String,
    /// The second one.
    pub target: String,
    /// The tables that were compared.
    pub diffs: Vec<TableDiff>,
    /// Models for which both environments read the same table.
    pub same_table: Vec<ObjectName>,
    /// Models that only the first environment has.
    pub source_only: Vec<ObjectName>,
    /// Models that only the second one has.
    pub target_only: Vec<ObjectName>,
    /// What was amiss in the options.
    #[serde(skip)]
    pub warnings: Vec<Error>,
}

/// How two tables differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableDiff {
    /// The model whose tables they are.
    pub model: Option<ObjectName>,
    /// The first table.
    pub source: DiffSide,
    /// The second table.
    pub target: DiffSide,
    /// How their columns differ.
    pub schema: SchemaDiff,
    /// How their rows differ, unless nothing identifies a row.
    pub rows: Option<RowDiff>,
}

/// One of the two tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffSide {
    /// Its name in the warehouse.
    pub table: ObjectName,
    /// Whether it is a preview, which may hold only part of the model's history.
    #[serde(rename = "preview")]
    pub is_preview: bool,
    /// How many of its rows meet the filter.
    pub row_count: u64,
}

/// How the target's columns differ from the source's.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SchemaDiff {
    /// Those that only the target has.
    pub added: Vec<Column>,
    /// Those that only the source has.
    pub removed: Vec<Column>,
    /// Those whose types differ.
    pub retyped: Vec<Retyped>,
}

/// A column with a different type on each side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Retyped {
    /// Its name.
    pub name: String,
    /// Its type in the source.
    pub source: String,
    /// Its type in the target.
    pub target: String,
}

/// How the rows differ. Each row is paired with at most one of the other side.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowDiff {
    /// The columns or expressions by which rows were paired.
    pub key: Vec<String>,
    /// The source's rows.
    pub source: RowCounts,
    /// The target's rows.
    pub target: RowCounts,
    /// The pairs that are the same in every compared column.
    pub same: u64,
    /// The pairs that are not.
    pub changed: u64,
    /// The compared columns.
    pub columns: Vec<ColumnDiff>,
    /// The columns that both sides have, and whose types cannot be compared.
    pub not_compared: Vec<String>,
    /// Some of the differences, if they were asked for.
    pub sample: Option<DiffSample>,
}

/// The rows of one side.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// All of them.
    pub total: u64,
    /// Those without a partner on the other side.
    pub only: u64,
    /// Those that share their key with another.
    pub duplicate_keys: u64,
    /// Those with a NULL in their key.
    pub null_keys: u64,
}

/// One column, over the paired rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnDiff {
    /// Its name.
    pub name: String,
    /// In how many pairs it differs.
    pub changed: u64,
}

/// The first differences, in the order of the key.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffSample {
    /// Values that differ between paired rows.
    pub changed: Vec<ChangedValue>,
    /// Rows that only the source has.
    pub source_only: Rows,
    /// Rows that only the target has.
    pub target_only: Rows,
}

/// A value that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ChangedValue {
    /// The key of its row.
    pub key: Row,
    /// Its column.
    pub column: String,
    /// The source's value.
    pub source: Option<String>,
    /// The target's value.
    pub target: Option<String>,
}

/// Two tables to compare.
pub(crate) struct Pair {
    pub(crate) model: Option<ObjectName>,
    /// The source and the target.
    pub(crate) sides: [DiffSide; 2],
    /// Those that keep them. `None` is the selected one.
    pub(crate) gateways: [Option<String>; 2],
    /// Columns or expressions, as SQL. Without any, rows are only counted.
    pub(crate) key: Vec<String>,
}

/// The differences, and those of the columns to skip that either table has.
pub(crate) fn compare<'o>(
    connection: &mut dyn Connection,
    pair: &Pair,
    options: &'o TableDiffOptions,
) -> Result<(TableDiff, Vec<&'o String>)> {
    let tables = columns::Tables::describe(connection, pair, options)?;
    let rows = match pair.key.is_empty() {
        true => None,
        false => Some(rows::compare(connection, &tables, &pair.key, options)?),
    };
    let [mut source, mut target] = pair.sides.clone();
    source.row_count =
        rows.as_ref().map_or_else(|| rows::count(connection, &tables, 0, options), |rows| Ok(rows.source.total))?;
    target.row_count =
        rows.as_ref().map_or_else(|| rows::count(connection, &tables, 1, options), |rows| Ok(rows.target.total))?;
    Ok((TableDiff { model: pair.model.clone(), source, target, schema: tables.schema(), rows }, tables.skipped))
}
