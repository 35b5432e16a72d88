//! What the `Dialect` says of the warehouse's SQL is true.

use super::cases;
use crate::outcome::{Outcome, Stop, same};
use crate::scratch::{Scratch, item_rows, row};

cases![
    comments,
    strings_and_casts,
    identifier_case,
    integer_division,
    hashes,
    row_hash,
    user_functions,
    change_marker,
    regexp_search,
    date_series,
    first_rows,
    same_value
];

#[track_caller]
fn yields(scratch: &mut Scratch, expression: &str, expected: &str) -> Outcome {
    let query = format!("SELECT {expression}\n");
    same(query.trim_end(), scratch.value(&query).map_err(|error| error.context(&query))?.as_deref(), Some(expected))
}

/// Checks that each expression whose syntax the dialect claims has the value 1.
fn claimed(scratch: &mut Scratch, expressions: &[(bool, &str)]) -> Outcome {
    let mut claimed = expressions.iter().filter(|(is_claimed, _)| *is_claimed);
    claimed.try_for_each(|(_, expression)| yields(scratch, expression, "1"))
}

fn fill(template: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(template.into(), |sql: String, (name, value)| sql.replace(&format!("{{{name}}}"), value))
}

fn comments(scratch: &mut Scratch) -> Outcome {
    let dialect = &scratch.dialect;
    let expressions = [
        (dialect.hash_comments, "1 # 2"),
        (dialect.slash_comments, "1 // 2"),
        (dialect.nested_comments, "/* /* */ 2 -- */ 1"),
        (!dialect.nested_comments, "/* /* */ 1 -- */ 2"),
    ];
    claimed(scratch, &expressions)
}

fn strings_and_casts(scratch: &mut Scratch) -> Outcome {
    let dialect = &scratch.dialect;
    let cast = format!("'01'::{}", dialect.types.integer);
    let expressions = [
        (dialect.dollar_quotes, "$$1$$"),
        (dialect.double_quoted_strings, r#""1""#),
        (dialect.double_quoted_strings && !dialect.triple_quotes, "LENGTH('''')"),
        (dialect.pipes_join_text, "LENGTH('' || 'a')"),
        (!dialect.pipes_join_text, "LENGTH(CONCAT('', 'a'))"),
        (dialect.double_colon_casts, &cast),
        (dialect.backslash_escapes, r"LENGTH('\\')"),
        (!dialect.backslash_escapes, r"LENGTH('\')"),
    ];
    claimed(scratch, &expressions)
}

fn identifier_case(scratch: &mut Scratch) -> Outcome {
    let stored = scratch.query("SELECT 1 AS MixedCase")?.columns.concat();
    same("the name of an unquoted alias", scratch.dialect.fold_quoted(&stored), scratch.name("MixedCase"))
}

fn integer_division(scratch: &mut Scratch) -> Outcome {
    let drops_fraction = scratch.value("SELECT 1 / 2")?.and_then(|half| half.parse().ok()) == Some(0.0);
    same("whether 1 / 2 is 0 (`integer_division`)", drops_fraction, scratch.dialect.integer_division)
}

fn hashes(scratch: &mut Scratch) -> Outcome {
    let digests = [
        ("MD5", "900150983cd24fb0d6963f7d28e17f72"),
        ("SHA256", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
    ];
    for (name, digest) in digests {
        let template = scratch.dialect.templates.hashes.get(name).cloned().unwrap_or(format!("{name}({{text}})"));
        let text = scratch.cast("abc", &scratch.dialect.types.text);
        yields(scratch, &fill(&template, &[("text", &text)]), digest)?;
    }
    Ok(())
}

/// Rows that differ only in where a value or a NULL stands have other hashes.
fn row_hash(scratch: &mut Scratch) -> Outcome {
    let templates = scratch.dialect.templates.clone();
    let Some(template) = &templates.row_hash else { return Err(Stop::Skipped("it has no `row_hash`".into())) };
    let text = scratch.dialect.types.text.clone();
    let value = |cell: Option<&str>| {
        let value = cell.map_or_else(|| format!("CAST(NULL AS {text})"), |cell| scratch.cast(cell, &text));
        templates.hashed_value.as_ref().map_or_else(|| value.clone(), |hashed| fill(hashed, &[("value", &value)]))
    };
    let rows = [[Some("a"), Some("")], [Some(""), Some("a")], [Some("a"), None], [None, Some("a")]];
    let hashes = rows.map(|row| fill(template, &[("columns", &format!("1, {}", row.map(value).join(", ")))]));
    let found = scratch.query(&format!("SELECT {}", hashes.join(", ")))?.rows.concat();
    let numbers = found.iter().filter_map(|hash| hash.as_ref()?.parse::<i128>().ok());
    same("distinct hashes of four rows", std::collections::BTreeSet::from_iter(numbers).len(), rows.len())
}

/// The query runs, and leaves out what is built in.
fn user_functions(scratch: &mut Scratch) -> Outcome {
    let query = scratch.dialect.templates.user_functions.clone();
    let query = query.ok_or_else(|| Stop::Skipped("it has no `user_functions`".into()))?;
    let names = scratch.query(&query)?.rows.concat();
    same("`sum` is among them", names.iter().flatten().any(|name| name.eq_ignore_ascii_case("sum")), false)
}

/// Where a table has a marker, a write changes it and a read does not.
fn change_marker(scratch: &mut Scratch) -> Outcome {
    let table = scratch.table("watched", &[(1, "a")])?;
    let before = match scratch.session()?.change_marker(&table) {
        Ok(Some(marker)) => Some(marker),
        Ok(None) => return Err(Stop::Skipped("its tables have no marker".into())),
        Err(error) => return Err(Stop::Skipped(format!("no marker can be read: {error}"))),
    };
    scratch.contents(&table)?;
    same("the marker after a read", &scratch.session()?.change_marker(&table)?, &before)?;
    scratch.apply(scratch.insert(&table, &[(2, "b")]))?;
    same("a write changes the marker", scratch.session()?.change_marker(&table)? != before, true)
}

fn regexp_search(scratch: &mut Scratch) -> Outcome {
    for (pattern, expected) in [("'b+'", "yes"), ("'^a.*c$'", "yes"), ("'^b'", "no")] {
        let search = fill(&scratch.dialect.templates.regexp_search, &[("text", "'abbc'"), ("pattern", pattern)]);
        yields(scratch, &format!("CASE WHEN {search} THEN 'yes' ELSE 'no' END"), expected)?;
    }
    Ok(())
}

fn date_series(scratch: &mut Scratch) -> Outcome {
    let series = [
        ("7", "DAY", ["2024-02-22", "2024-02-29", "2024-03-07"]),
        ("3", "MONTH", ["2023-10-01", "2024-01-01", "2024-04-01"]),
    ];
    for (count, unit, dates) in series {
        let [start, _, end] = dates.map(|date| scratch.cast(date, &scratch.dialect.types.date));
        let values = [("column", "date_step"), ("start", &start), ("end", &end), ("count", count), ("unit", unit)];
        let series = fill(&scratch.dialect.templates.date_series, &values);
        let query = format!("SELECT date_step FROM ({series}) AS series ORDER BY 1");
        same(&series, scratch.query(&query)?.rows, dates.map(|date| row(&[date])))?;
    }
    Ok(())
}

fn first_rows(scratch: &mut Scratch) -> Outcome {
    let table = scratch.table("items", &[(1, "a"), (1, "c"), (1, "b"), (2, "a")])?;
    let relation = scratch.sql(&table)?;
    let keys = scratch.quoted("id");
    let order = format!("{} DESC", scratch.quoted("label"));
    let values = [("relation", relation.as_str()), ("keys", &keys), ("order", &order)];
    let first = fill(&scratch.dialect.templates.first_rows, &values);
    let query = format!("SELECT * FROM ({first}) AS firsts ORDER BY 1");
    same(&first, scratch.query(&query)?.rows, item_rows(&[(1, "c"), (2, "a")]))
}

/// In an outer join and in a correlated `EXISTS`, which is where warehouses are choosy about conditions.
fn same_value(scratch: &mut Scratch) -> Outcome {
    let types = scratch.dialect.types.clone();
    let samples = [
        ("word", &types.text, ["", "null"]),
        ("whole", &types.integer, ["0", "1"]),
        ("flag", &types.boolean, ["false", "true"]),
        ("moment", &types.timestamp, ["2024-01-31 06:00:00", "2024-01-31 06:00:00.5"]),
    ];
    let mut columns = vec![scratch.column("id", &types.integer)];
    let mut rows = [row(&["0"]), row(&["1"]), row(&["2"])];
    for (name, data_type, [first, second]) in samples {
        columns.push(scratch.column(name, data_type));
        rows.iter_mut().zip([None, Some(first), Some(second)]).for_each(|(row, cell)| row.push(cell.map(Into::into)));
    }
    let table = scratch.empty_table("samples", &columns)?;
    scratch.session()?.load(&table, &columns, &rows)?;
    let table = scratch.sql(&table)?;
    for (name, ..) in samples {
        let left = format!("a.{name}");
        let right = format!("b.{name}");
        let is_same = fill(&scratch.dialect.templates.same_value, &[("left", &left), ("right", &right)]);
        let query = format!(
            "SELECT a.id AS one, b.id AS other FROM (SELECT * FROM {table} AS a \
             WHERE EXISTS (SELECT 1 FROM {table} AS b WHERE {is_same})) AS a \
             LEFT JOIN {table} AS b ON {is_same} ORDER BY 1"
        );
        same(&is_same, scratch.query(&query)?.rows, ["0", "1", "2"].map(|id| row(&[id, id])))?;
    }
    Ok(())
}
