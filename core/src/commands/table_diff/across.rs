//! Compares the tables of two gateways, by copying their rows into a database in memory.

use super::columns::Tables;
use super::{DiffSide, Pair, TableDiff, TableDiffOptions, compare, rows};
use crate::adapter::{Column, Dialect, Operation, Row, Settings, Storage};
use crate::engine::Engine;
use crate::sql::types::{self, Family};
use crate::{Error, Result, SchemaName};

/// The most digits that a decimal type has everywhere.
const MOST_DIGITS: usize = 38;

/// How many values of one table are copied. Each takes about 100 bytes until the comparison is over.
const MOST_VALUES: u64 = 10_000_000;

struct Fetched {
    columns: Vec<Column>,
    rows: Vec<Row>,
}

/// As [`compare`].
pub(super) fn compare_copies<'o>(
    engine: &Engine,
    pair: &Pair,
    options: &'o TableDiffOptions,
) -> Result<(TableDiff, Vec<&'o String>)> {
    let unsupported = || Error::unsupported("this program cannot compare the tables of two gateways");
    let settings =
        Settings::new(options.engine.as_ref().ok_or_else(unsupported)?, Default::default(), &engine.config.root);
    let memory = engine.gateways.connect(&settings, engine.warehouse.interrupt.clone());
    let memory = memory.map_err(|error| error.context("the tables of two gateways are compared in memory"))?;
    memory.allow_writes();
    let [source, target] = [0, 1].map(|side| {
        let engine = engine.through(pair.gateways[side].as_deref())?;
        fetch(&engine, &pair.sides[side], options).map_err(|error| engine.blame(error))
    });
    let fetched = [source?, target?];
    let dialect = memory.adapter().dialect();
    let schema = SchemaName::new(None, "copies");
    let copies =
        ["source", "target"].map(|name| DiffSide { table: schema.object(name), is_preview: false, row_count: 0 });
    let unfiltered = TableDiffOptions { filter: None, ..options.clone() };
    let mut diff = memory.with(|connection| {
        connection.apply(&[Operation::CreateSchema(schema.clone())])?;
        for (side, DiffSide { table, .. }) in fetched.iter().zip(&copies) {
            let copied = |column: &Column| Column::new(&column.name, type_of_copy(column, &fetched, dialect));
            let columns: Vec<_> = side.columns.iter().map(copied).collect();
            let storage = Storage::default();
            connection.apply(&[Operation::CreateTable { name: table.clone(), columns: columns.clone(), storage }])?;
            connection.load(table, &columns, &side.rows)?;
        }
        let copies =
            Pair { model: pair.model.clone(), sides: copies.clone(), gateways: [None, None], key: pair.key.clone() };
        Ok(compare(connection, &copies, &unfiltered)?.0)
    })?;
    diff.source = DiffSide { row_count: diff.source.row_count, ..pair.sides[0].clone() };
    diff.target = DiffSide { row_count: diff.target.row_count, ..pair.sides[1].clone() };
    let originals = Tables::new(dialect.clone(), fetched.map(|side| (String::new(), side.columns)), options);
    diff.schema = originals.schema();
    // Two engines have different names for one type.
    diff.schema.retyped.retain(|column| match [&column.source, &column.target].map(|name| types::family(name)) {
        [Family::Other, Family::Other] => true,
        [source, target] => source != target,
    });
    Ok((diff, originals.skipped))
}

fn fetch(engine: &Engine, side: &DiffSide, options: &TableDiffOptions) -> Result<Fetched> {
    let query = format!("SELECT * FROM {}{}", engine.names().sql(&side.table), rows::filter(options));
    let count = format!("SELECT COUNT(*) FROM ({query}) AS {}", engine.names().dialect.quote("counted"));
    let fetched = engine.warehouse.with(|connection| {
        let columns = connection.describe(&query)?;
        let rows = rows::counts(connection, &count, 1)?[0];
        let most = MOST_VALUES / columns.len().max(1) as u64;
        if rows > most {
            return Err(Error::refused(format!("it has {rows} rows, and at most {most} of them fit in memory"))
                .with_hint(
                    "the tables of two gateways are copied to be compared; take a part at a time with `--where`",
                ));
        }
        Ok(Fetched { columns, rows: connection.query(&query)?.rows })
    });
    fetched.map_err(|error| error.context(&side.table))
}

/// A type that loses nothing of the column's values. What engines do not spell alike is compared as text.
fn type_of_copy(column: &Column, both: &[Fetched; 2], dialect: &Dialect) -> String {
    match types::family(&column.data_type) {
        Family::Integer { .. } | Family::Decimal { .. } => {
            exact_type(&column.name, both).unwrap_or_else(|| dialect.types.text.clone())
        }
        Family::Float { .. } => dialect.types.double.clone(),
        Family::Date => "DATE".into(),
        Family::Timestamp { precision: ..=6, .. } => "TIMESTAMP".into(),
        _ => dialect.types.text.clone(),
    }
}

/// The decimal type that holds the exact numbers which either side has under a name, if one does.
fn exact_type(name: &str, both: &[Fetched; 2]) -> Option<String> {
    let is_meant = |column: &Column| {
        let is_exact = matches!(types::family(&column.data_type), Family::Integer { .. } | Family::Decimal { .. });
        is_exact && column.name.eq_ignore_ascii_case(name)
    };
    let mut whole = 1;
    let mut fraction = 0;
    for side in both {
        let Some(position) = side.columns.iter().position(is_meant) else { continue };
        for cell in side.rows.iter().filter_map(|row| row.get(position)?.as_deref()) {
            let digits = cell.trim_start_matches('-');
            let (before, after) = digits.split_once('.').unwrap_or((digits, ""));
            if !before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit()) {
                return None;
            }
            whole = whole.max(before.len());
            fraction = fraction.max(after.trim_end_matches('0').len());
        }
    }
    (whole + fraction <= MOST_DIGITS).then(|| format!("DECIMAL({}, {fraction})", whole + fraction))
}
