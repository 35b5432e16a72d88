//! Rows given as CSV.

use std::collections::HashSet;

use super::csv_settings::{CsvColumn, Settings};
use super::data::{Dataset, TestValue};
use crate::base::source::Fragment;
use crate::project::seed::text::{self, TextRow};
use crate::project::yaml::{Node, Scalar, ScalarKind};
use crate::{Error, Location, Result};

pub(super) fn read(file: &Fragment, settings: Option<&Node>) -> Result<Dataset> {
    let settings = Settings::new(settings)?;
    let place = |row: &TextRow| file.location(row.start..file.text.len());
    let (header, rows) = rows(file, &settings)?;
    let (names, location) = match (settings.get("names"), &header) {
        (Some(names), _) => (settings.texts("names")?, names.location()),
        (None, Some(header)) => (header.cells.iter().map(|name| name.trim()).collect(), place(header)),
        (None, None) => return Ok(Dataset::default()),
    };
    check_names(&names, &location, &settings)?;
    let is_blank_from = |row: &TextRow, index| row.cells.iter().skip(index).all(|cell: &String| cell.trim().is_empty());
    if let Some(row) = rows.iter().find(|row| !is_blank_from(row, names.len())) {
        let hint = match rows.iter().any(|row| is_blank_from(row, names.len())) {
            true => "put a cell that has the delimiter in quotes. A space before them needs `skipinitialspace`",
            false => "put a cell that has the delimiter in quotes, or skip what is above the header with `skiprows`",
        };
        return Err(Error::project(format!(
            "the row has {} cells, and the header has {}",
            row.cells.len(),
            names.len()
        ))
        .at(place(row))
        .with_hint(hint));
    }

    let mut table = Dataset { columns: Vec::new(), rows: vec![Vec::new(); rows.len()] };
    for column in chosen(&names, &settings)? {
        let values = values(&rows, column, &settings)?;
        if column.name.is_empty() && values.iter().all(|value| *value == TestValue::Null) {
            continue;
        }
        table.columns.push((column.name.to_owned(), location.clone()));
        table.rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
    }
    Ok(table)
}

/// The header and the rows under it, less those that the settings leave out.
fn rows(file: &Fragment, settings: &Settings<'_>) -> Result<(Option<TextRow>, Vec<TextRow>)> {
    let (delimiter, syntax) = settings.syntax()?;
    let keeps_blanks = !settings.flag("skip_blank_lines", true)?;
    let mut all = text::split(file, &delimiter, syntax)?;
    all.truncate(all.len().saturating_sub(settings.count("skipfooter")?.unwrap_or(0)));
    let mut rows = Vec::new();
    for (position, row) in all.into_iter().enumerate() {
        let is_blank = match row.cells.as_slice() {
            [] => !keeps_blanks || rows.is_empty(),
            [only] => only.trim().is_empty() && !file.text[row.start..].starts_with(syntax.quote),
            _ => false,
        };
        if !is_blank && !settings.skips(position)? {
            rows.push(row);
        }
    }
    while rows.pop_if(|row| row.cells.is_empty()).is_some() {}
    let mut rows = rows.into_iter();
    let header = settings.header()?.and_then(|position| rows.nth(position));
    Ok((header, rows.take(settings.count("nrows")?.unwrap_or(usize::MAX)).collect()))
}

fn check_names(names: &[&str], location: &Location, settings: &Settings<'_>) -> Result<()> {
    let error = |message: String| Error::project(message).at(location.clone());
    if let ([only], None) = (names, settings.separator()?)
        && let Some(mark) = only.chars().find(|mark| ";\t".contains(*mark))
    {
        let hint = format!("add `csv_settings: {{sep: \"{}\"}}`", mark.escape_default());
        return Err(error("the header is not divided by commas".into()).with_hint(hint));
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(**name)) {
        Some(name) => Err(error(format!("the header repeats `{name}`")).with_hint("rename or remove one of them")),
        None => Ok(()),
    }
}

/// The columns that `usecols` lists, or else all.
fn chosen<'a>(names: &[&'a str], settings: &Settings<'_>) -> Result<Vec<CsvColumn<'a>>> {
    let mut columns: Vec<_> = names.iter().enumerate().map(|(index, name)| CsvColumn { index, name }).collect();
    if let Some(listed) = settings.get("usecols") {
        let unknown = listed.one_or_many().iter().filter(|item| !columns.iter().any(|column| column.is_meant_by(item)));
        Error::check(unknown.map(|item| item.error("the header has no such column")))?;
        columns.retain(|column| settings.lists("usecols", *column));
    }
    Ok(columns)
}

fn values(rows: &[TextRow], column: CsvColumn<'_>, settings: &Settings<'_>) -> Result<Vec<TestValue>> {
    let nulls = settings.nulls(column)?;
    let cells =
        rows.iter().map(|row| row.cells.get(column.index).map(String::as_str).filter(|cell| !nulls.contains(cell)));
    // A column is read in the first way that suits all of its cells.
    let all = |read: &dyn Fn(&str) -> Option<Scalar>| {
        let value = |cell: Option<&str>| cell.map_or(Some(TestValue::Null), |cell| read(cell).map(TestValue::Scalar));
        cells.clone().map(value).collect::<Option<Vec<_>>>()
    };
    let spelt =
        |cell: &str, kind| Scalar { text: if kind == ScalarKind::Text { cell } else { cell.trim() }.into(), kind };
    let (yes, no) = (settings.texts("true_values")?, settings.texts("false_values")?);
    let boolean = |cell: &str| match cell {
        _ if yes.contains(&cell) => Some(spelt("true", ScalarKind::Boolean)),
        _ if no.contains(&cell) => Some(spelt("false", ScalarKind::Boolean)),
        _ => (kind_of(cell.trim()) == ScalarKind::Boolean).then(|| spelt(cell, ScalarKind::Boolean)),
    };
    let (thousands, point) = (settings.character("thousands")?, settings.character("decimal")?.unwrap_or('.'));
    let number = |cell: &str| {
        let plain = cell.trim().replace(thousands.as_slice(), "").replace(point, ".");
        let kind = kind_of(&plain);
        matches!(kind, ScalarKind::Integer | ScalarKind::Float).then_some(Scalar { text: plain, kind })
    };
    let values = match () {
        () if settings.is_text(column) => all(&|cell| Some(spelt(cell, ScalarKind::Text))),
        () if settings.lists("parse_dates", column) => all(&|cell| Some(spelt(cell, ScalarKind::Timestamp))),
        () => all(&number).or_else(|| all(&boolean)).or_else(|| all(&|cell| Some(spelt(cell, kind_of(cell.trim()))))),
    };
    Ok(values.unwrap_or_default())
}

fn kind_of(cell: &str) -> ScalarKind {
    match cell {
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => ScalarKind::Boolean,
        _ if cell.parse::<i128>().is_ok() => ScalarKind::Integer,
        _ if cell.parse().is_ok_and(f64::is_finite) => ScalarKind::Float,
        _ => ScalarKind::Text,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The header and the rows, with `|` between cells and `/` between rows. Text is in quotes.
    fn shown(text: &str, settings: &str) -> String {
        let settings = crate::project::yaml::parse(&Fragment::new("test.yaml", format!("{{{settings}}}"))).unwrap();
        let cell = |value: &TestValue| match value {
            TestValue::Scalar(Scalar { text, kind: ScalarKind::Text }) => format!("'{text}'"),
            other => other.to_cell().unwrap_or("NULL".into()),
        };
        match read(&Fragment::new("a.csv", text), Some(&settings)) {
            Ok(table) => {
                let header = Vec::from_iter(table.columns.into_iter().map(|(name, _)| name)).join("|");
                let rows = table.rows.iter().map(|row| Vec::from_iter(row.iter().map(cell)).join("|"));
                Vec::from_iter([header].into_iter().chain(rows)).join("/")
            }
            Err(error) => format!("{}: {}", error.message(), error.hint().unwrap_or_default()),
        }
    }

    #[test]
    fn settings_choose_the_rows_and_spell_the_values() {
        for (text, settings, expected) in [
            ("a::b\n1::x", "sep: '::', engine: python", "a|b/1|'x'"),
            ("  a  b\n  1   x \n", r"sep: '\s+'", "a|b/1|'x'"),
            ("a\tb\n1 x", "delim_whitespace: true", "a|b/1|'x'"),
            ("#top\na,b\n1,2# why\n#c\n3,\"#4\"", "comment: '#'", "a|b/1|2/3|'#4'"),
            ("a,b\n\"1,x\"", "quoting: 3", "a|b/'\"1'|'x\"'"),
            ("Title\n\na,b\n1,2\nTotal", "skiprows: 2, skipfooter: 1", "a|b/1|2"),
            ("a,b\nm,s\n1,2\n3,4", "skiprows: [1], nrows: 1", "a|b/1|2"),
            ("Title\n\na,b\n1,2", "header: 1", "a|b/1|2"),
            ("1,2", "header: null, names: [x, y]", "x|y/1|2"),
            ("a,b\n1,2", "header: 0, names: [x, y]", "x|y/1|2"),
            ("a,b,c\n1,2,3", "usecols: [c, a], index_col: false", "a|c/1|3"),
            ("a,b,c\n1,2,3", "usecols: [1]", "b/2"),
            ("a,b\n-,-\n-nan,#NA", "na_values: {a: '-'}", "a|b/NULL|'-'/NULL|NULL"),
            ("a,b\nja,ja\nnein,Jan", "true_values: [ja], false_values: [nein]", "a|b/true|'ja'/false|'Jan'"),
            ("a;b\n1.234,5;1,5\n2;x", "sep: ';', decimal: ',', thousands: '.'", "a|b/1234.5|'1,5'/2|'x'"),
            ("a\n1\n\n2\n", "skip_blank_lines: false", "a/1/NULL/2"),
            ("a,b,\n1,2,", "", "a|b/1|2"),
        ] {
            assert_eq!(shown(text, settings), expected, "{settings}");
        }
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for (text, settings, expected) in [
            ("a,a\n1,2", "", "repeats `a`"),
            ("a;b\n1;2", "", "{sep: \";\"}"),
            ("a\tb\n1\t2", "", r#"{sep: "\t"}"#),
            ("Title\na,b\n1,2", "", "`skiprows`"),
            ("1,2", "header: null", "`names`"),
            ("a,b\n1,2", "usecols: [c]", "no such column"),
            ("a,b\n1,2", "index_col: 0", "`usecols`"),
        ] {
            assert!(shown(text, settings).contains(expected), "{}", shown(text, settings));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn any_text_gives_rows_within_the_header_or_a_placed_error(text in "[aé1,\"\n\r ]{0,24}") {
            match read(&Fragment::new("a.csv", text), None) {
                Ok(table) => prop_assert!(table.rows.iter().all(|row| row.len() <= table.columns.len())),
                Err(error) => prop_assert!(error.location().is_some()),
            }
        }
    }
}
