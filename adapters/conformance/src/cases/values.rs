//! `Connection::query`: every value arrives as exact text, in order.

use sqlweir_core::adapter::Rows;

use super::{ITEMS, ODD_TEXT, cases};
use crate::outcome::{Outcome, ensure, same};
use crate::scratch::{Scratch, create_table_as, row};

cases![
    text,
    integers,
    wide_integers,
    doubles,
    decimals,
    booleans,
    dates,
    timestamps,
    instants,
    nulls,
    empty_result_has_columns,
    repeated_column_names,
    large_result_is_in_order,
];

/// Checks that text cast to a type comes back unchanged.
#[track_caller]
fn survive(scratch: &mut Scratch, data_type: &str, values: &[&str]) -> Outcome {
    let casts: Vec<_> = values.iter().map(|value| scratch.cast(value, data_type)).collect();
    same(data_type, scratch.query(&format!("SELECT {}", casts.join(", ")))?.rows, [row(values)])
}

fn text(scratch: &mut Scratch) -> Outcome {
    let values: Vec<_> = ODD_TEXT.iter().map(|(_, text)| *text).collect();
    survive(scratch, &scratch.dialect.types.text.clone(), &values)
}

fn integers(scratch: &mut Scratch) -> Outcome {
    let values = ["0", "-1", "9007199254740993", "9223372036854775807", "-9223372036854775808"];
    survive(scratch, &scratch.dialect.types.integer.clone(), &values)
}

fn wide_integers(scratch: &mut Scratch) -> Outcome {
    survive(scratch, &scratch.dialect.types.wide_integer.clone(), &[&"9".repeat(38), "-9223372036854775809"])
}

fn doubles(scratch: &mut Scratch) -> Outcome {
    for text in ["0.1", "-2.5", "0.30000000000000004", "1e100"] {
        let found = scratch.value(&format!("SELECT {}", scratch.cast(text, &scratch.dialect.types.double)))?;
        same("a double", found.and_then(|found| found.parse::<f64>().ok()), text.parse().ok())?;
    }
    Ok(())
}

fn decimals(scratch: &mut Scratch) -> Outcome {
    // Not every warehouse takes a precision in CAST, so the type to cast to is the one that it describes.
    let table = scratch.empty_table("amounts", &[scratch.column("amount", "DECIMAL(38,9)")])?;
    let data_type: String = scratch.columns_of(&table)?.into_iter().map(|column| column.data_type).collect();
    survive(scratch, &data_type, &["12345678901234567890123456789.123456789", "-0.000000001"])
}

fn booleans(scratch: &mut Scratch) -> Outcome {
    let boolean = &scratch.dialect.types.boolean;
    let table = scratch.empty_table("flags", &[scratch.column("yes", boolean), scratch.column("no", boolean)])?;
    let insert = format!("INSERT INTO {} SELECT 1 = 1, 1 = 0", scratch.sql(&table)?);
    scratch.session()?.execute(&insert)?;
    same("booleans", scratch.contents(&table)?.rows, [row(&["true", "false"])])
}

fn dates(scratch: &mut Scratch) -> Outcome {
    survive(scratch, &scratch.dialect.types.date.clone(), &["2024-02-29", "1969-12-31", "0001-01-01", "9999-12-31"])
}

fn timestamps(scratch: &mut Scratch) -> Outcome {
    let values = [
        "2024-01-31 00:00:00",
        "2024-01-31 06:00:00.5",
        "2024-01-31 23:59:59.999999",
        "1969-12-31 23:59:59.000001",
        "9999-12-31 23:59:59.999999",
    ];
    survive(scratch, &scratch.dialect.types.timestamp.clone(), &values)
}

fn instants(scratch: &mut Scratch) -> Outcome {
    let instant = scratch.cast("2024-01-31 06:00:00.5+00:00", &scratch.dialect.types.timestamp_tz);
    let found = scratch.value(&format!("SELECT {instant}"))?.unwrap_or_default();
    let zone = found.strip_prefix("2024-01-31 06:00:00.5");
    ensure(matches!(zone, Some("" | "+00" | "+00:00")), format_args!("{instant} came back as `{found}`"))
}

fn nulls(scratch: &mut Scratch) -> Outcome {
    let query = super::describe::nulls_query(scratch, &super::describe::every_type(scratch));
    let table = scratch.object("nulls")?;
    scratch.apply(create_table_as(&table, &query))?;
    let expected = [vec![None; super::describe::every_type(scratch).len()]];
    same("NULL of each type", scratch.query(&query)?.rows, expected.clone())?;
    same("stored NULL of each type", scratch.contents(&table)?.rows, expected)
}

fn empty_result_has_columns(scratch: &mut Scratch) -> Outcome {
    let query = format!("SELECT * FROM ({}) AS {} WHERE 1 = 0", scratch.items_query(ITEMS), scratch.quoted("items"));
    same("an empty result", scratch.query(&query)?, Rows::new(scratch.item_names(), Vec::new()))
}

fn repeated_column_names(scratch: &mut Scratch) -> Outcome {
    let id = scratch.quoted("id");
    same("two columns of one name", scratch.query(&format!("SELECT 1 AS {id}, 2 AS {id}"))?.rows, [row(&["1", "2"])])
}

fn large_result_is_in_order(scratch: &mut Scratch) -> Outcome {
    let (from, number) = scratch.numbers(5)?;
    let rows = scratch.query(&format!("SELECT {number} AS {} FROM {from} ORDER BY 1 DESC", scratch.quoted("n")))?.rows;
    same("the number of rows", rows.len(), 100_000)?;
    let mut numbered = rows.into_iter().zip((0..100_000).rev());
    numbered.try_for_each(|(found, number)| same("the next row", found, row(&[&number.to_string()])))
}
