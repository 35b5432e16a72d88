//! The rows of CSV that is already text, such as that of a unit test.

use super::lines::Source;
use super::records::{Delimiter, Record, Records, Syntax};
use crate::base::source::Fragment;
use crate::{Error, Result};

pub(crate) struct TextRow {
    /// Where its first line starts in the text.
    pub(crate) start: usize,
    /// An empty line has none.
    pub(crate) cells: Vec<String>,
}

pub(crate) fn split(text: &Fragment, delimiter: &Delimiter, syntax: Syntax) -> Result<Vec<TextRow>> {
    let line_starts: Vec<_> = [0].into_iter().chain(text.text.match_indices('\n').map(|(end, _)| end + 1)).collect();
    let start_of = |line: usize| line_starts.get(line.saturating_sub(1)).copied().unwrap_or(text.text.len());
    // The text may stand in the middle of a file.
    let placed = |error: Error| {
        let start = error.location().map_or(0, |location| start_of(location.line));
        let placed = Error::project(error.message()).at(text.location(start..text.text.len()));
        error.hint().into_iter().fold(placed, Error::with_hint)
    };
    let source = Source::of_text(&text.path, &text.text);
    let mut records = Records::new(&source, delimiter, syntax)?;
    let mut record = Record::default();
    let mut rows = Vec::new();
    while records.read_any(&mut record).map_err(placed)? {
        let cells = record.cells().filter(|_| !record.raw.is_empty()).map(str::to_owned).collect();
        rows.push(TextRow { start: start_of(record.line), cells });
    }
    Ok(rows)
}
