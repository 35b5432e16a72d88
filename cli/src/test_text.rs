//! A failed unit test's rows, as a diff.

use sqlweir_core::Mismatch;
use sqlweir_core::adapter::Row;

use crate::console::{BOLD, DIM, GREEN, RED, count};

const BRIEF_ROWS: usize = 20;
const BRIEF_COLUMNS: usize = 8;
const BRIEF_WIDTH: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Brief,
    Everything,
}

/// A table with `-` before each expected row, `+` before each actual one, and `^` under the cells that differ.
pub(crate) fn differences(mismatch: &Mismatch, description: Option<&str>, detail: Detail) -> String {
    let limit = |brief: usize| if detail == Detail::Brief { brief } else { usize::MAX };
    let shown = &mismatch.differences[..mismatch.differences.len().min(limit(BRIEF_ROWS))];
    let mut columns: Vec<_> = (0..mismatch.columns.len()).collect();
    columns.sort_by_cached_key(|column| *column > 0 && !shown.iter().any(|row| row.differing.contains(column)));
    columns.truncate(limit(BRIEF_COLUMNS));
    columns.sort_unstable();

    let cells = |row: &Row| columns.iter().map(|&column| cell(row[column].as_deref(), limit(BRIEF_WIDTH))).collect();
    let header: Vec<_> = columns.iter().map(|&column| mismatch.columns[column].clone()).collect();
    let mut lines = vec![(BOLD, ' ', header)];
    for row in shown {
        lines.extend(row.expected.iter().map(|row| (RED, '-', cells(row))));
        lines.extend(row.actual.iter().map(|row| (GREEN, '+', cells(row))));
        let marks = columns.iter().map(|column| if row.differing.contains(column) { "^" } else { "" }.to_owned());
        lines.extend((!row.differing.is_empty() && columns.len() > 1).then(|| (DIM, ' ', marks.collect())));
    }
    let width = |at: usize| lines.iter().map(|(.., cells)| cells[at].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..columns.len()).map(width).collect();
    let mut text: String = description.iter().flat_map(|text| text.lines()).map(|line| format!("  {line}\n")).collect();
    for (style, sign, cells) in &lines {
        let padded =
            cells.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        text += &format!("  {style}{sign} {}{style:#}\n", padded.collect::<Vec<_>>().join("  ").trim_end());
    }
    let hidden = [
        (mismatch.differences.len() - shown.len(), "more difference", "more differences"),
        (mismatch.columns.len() - columns.len(), "more column", "more columns"),
    ];
    let hidden = hidden.iter().filter(|(number, ..)| *number > 0).map(|(number, one, many)| count(*number, one, many));
    let hidden: Vec<_> = hidden.collect();
    let more =
        if hidden.is_empty() { String::new() } else { format!("; `sqlweir test -v` shows {}", hidden.join(" and ")) };
    format!("{text}  {DIM}- expected, + actual{more}{DIM:#}\n")
}

/// In quotes where it could be mistaken for another value.
fn cell(value: Option<&str>, width: usize) -> String {
    let Some(text) = value else { return "NULL".into() };
    let is_unclear = text.is_empty() || text == "NULL" || text.trim() != text || text.contains(char::is_control);
    let text = if is_unclear { format!("{text:?}") } else { text.to_owned() };
    match text.char_indices().nth(width) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
