//! Finds a file's delimiter and header, and the declared columns in it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::lines::Source;
use super::quoted;
use super::records::{Delimiter, Record, Records, WHOLE_ROW};
use super::scan::MAX_PROBLEMS;
use super::settings::Settings;
use crate::adapter::Column;
use crate::{Error, Result};

const DELIMITERS: [char; 4] = [',', ';', '\t', '|'];
const MAX_COLUMNS: usize = 10_000;
const MAX_TITLE_ROWS: usize = 20;
const SAMPLE_ROWS: usize = 50;
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) struct SeedFile<'a> {
    pub(super) source: Source,
    pub(super) settings: &'a Settings,
    pub(super) delimiter: Delimiter,
    pub(super) header: Record,
}

impl<'a> SeedFile<'a> {
    pub(super) fn open(
        root: &Path,
        path: &str,
        settings: &'a Settings,
        declared: &[Column],
        warnings: &mut Vec<Error>,
    ) -> Result<Self> {
        let source = Source::open(root, path, settings.encoding, warnings)?;
        let mut first_line = String::new();
        source.lines(settings.syntax.terminator)?.append(&mut first_line)?;
        let announced = first_line.trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.chars().next());
        let named = settings.delimiter.clone().or(announced.map(Delimiter::Character));

        let mut samples = Vec::new();
        for delimiter in named.map_or_else(|| DELIMITERS.map(Delimiter::Character).into(), |named| vec![named]) {
            let mut sample = Sample::take(&source, delimiter, settings)?;
            sample.rows.retain(|row| announced.is_none() || row.line > 1);
            samples.push(sample);
        }
        // The last of equals wins, and that must be the comma.
        let best = samples.iter().rev().filter(|sample| !sample.rows.is_empty()).max_by_key(|sample| sample.fit());
        let Some(best) = best else {
            let empty = || source.error(1, "the seed is empty").with_hint("its first row must name the columns");
            return Err(samples.into_iter().find_map(|sample| sample.failure).unwrap_or_else(empty));
        };
        let likely = (best, &best.rows[best.header()]);
        if declared.is_empty() && best.header() > 0 {
            let warning =
                likely.1.error(&source, WHOLE_ROW, "this row is taken as the header, and those above as a title");
            warnings.push(warning.with_hint("remove the title, or declare `columns` in the model"));
        }
        // The likely header comes first, so that columns which were inferred from it find it again.
        let others =
            samples.iter().flat_map(|sample| sample.rows.iter().take(MAX_TITLE_ROWS + 1).map(move |row| (sample, row)));
        let has_columns = |(_, row): &(_, &Record)| find(row, declared).iter().all(|found| !found.is_empty());
        let (sample, header) = std::iter::once(likely).chain(others).find(has_columns).unwrap_or(likely);
        Ok(Self { source, settings, delimiter: sample.delimiter.clone(), header: header.clone() })
    }

    /// The records under the header.
    pub(super) fn records(&self) -> Result<Records<'_>> {
        let mut records = Records::new(&self.source, &self.delimiter, self.settings.syntax)?;
        let mut record = Record::default();
        while records.read(&mut record)? && record.line < self.header.line {}
        Ok(records)
    }

    /// Where each column stands in a row.
    pub(super) fn positions(&self, columns: &[Column]) -> Result<Vec<usize>> {
        let found = find(&self.header, columns);
        let problems = columns.iter().zip(&found).filter_map(|(column, found)| match found.as_slice() {
            [_] => None,
            [] => {
                let names: Vec<_> = self.header.cells().take(20).map(quoted).collect();
                let error = self.error(WHOLE_ROW, format!("the header has no column `{}`", column.name));
                Some(error.with_hint(format!("it has {}", names.join(", "))).suggest(&column.name, self.header.cells()))
            }
            [.., last] => {
                Some(self.error(*last, format!("the header repeats `{}`", column.name)).with_hint("rename one of them"))
            }
        });
        let mut seen = HashSet::new();
        Error::check(problems.filter(|problem| seen.insert(problem.message().to_owned())).take(MAX_PROBLEMS))?;
        Ok(found.into_iter().flatten().collect())
    }

    /// A warning if the header names columns that are not declared.
    pub(super) fn unused(&self, declared: &[Column]) -> Option<Error> {
        let used: HashSet<_> = find(&self.header, declared).into_iter().flatten().collect();
        let is_unused = |index: &usize| !used.contains(index) && !self.header.cell(*index).trim().is_empty();
        let unused: Vec<_> = (0..self.header.len()).filter(is_unused).collect();
        let more = if unused.len() > 1 { format!(", nor are {} more", unused.len() - 1) } else { String::new() };
        let first = *unused.first()?;
        let message =
            format!("{} is not among the model's columns, and is not loaded{more}", quoted(self.header.cell(first)));
        Some(self.error(first, message))
    }

    /// A warning if the file has a space after each delimiter, which its text then keeps.
    pub(super) fn spaced(&self) -> Option<Error> {
        let is_spaced = self.header.len() > 1 && self.header.cells().skip(1).all(|cell| cell.starts_with(' '));
        let warning = || self.error(1, "a space follows each delimiter, and is kept in cells of text".to_owned());
        is_spaced.then(|| warning().with_hint("set `skipinitialspace = true` in csv_settings to drop it"))
    }

    /// Warnings for the columns that `na_values` names and the seed lacks.
    pub(super) fn unknown_in_na_values(&self, columns: &[Column]) -> Vec<Error> {
        let names = || columns.iter().map(|column| column.name.as_str());
        let known: HashSet<_> = names().chain(self.header.cells()).map(str::to_ascii_lowercase).collect();
        let named: BTreeSet<_> = self.settings.na_values.iter().filter_map(|(column, _)| column.as_deref()).collect();
        let warning = |name: &str| {
            Error::project(format!("`na_values` names {}, which is not a column of the seed", quoted(name)))
                .with_hint("name one of its columns, or remove the entry")
                .suggest(name, names())
        };
        let unknown = named.into_iter().filter(|name| !known.contains(&name.to_ascii_lowercase()));
        unknown.take(MAX_PROBLEMS).map(warning).collect()
    }

    /// Refuses more columns than a seed may load.
    pub(super) fn check_width(&self, columns: usize) -> Result<()> {
        if columns <= MAX_COLUMNS {
            return Ok(());
        }
        let error = self.error(WHOLE_ROW, format!("the seed has {columns} columns, and the limit is {MAX_COLUMNS}"));
        Err(error.with_hint("check the delimiter and the line endings, or declare in `columns` those that you need"))
    }

    /// A spreadsheet chooses semicolons where the comma is a decimal mark.
    pub(super) fn has_semicolons(&self) -> bool {
        matches!(self.delimiter, Delimiter::Character(';'))
    }

    /// Whether `1.234` cannot be read until the decimal mark is known.
    pub(super) fn doubts_point(&self) -> bool {
        self.settings.delimiter.is_none() && self.has_semicolons()
    }

    /// Whether each line of a record would be a whole row, if the quotes around this cell were plain characters.
    pub(super) fn joins_rows(&self, record: &Record, index: usize) -> bool {
        let Delimiter::Character(delimiter) = self.delimiter else { return false };
        let terminator = self.settings.syntax.terminator;
        let cell = record.cell(index);
        // In prose, a space follows a comma.
        let is_tight = || cell.split(delimiter).skip(1).all(|rest| !rest.starts_with(' '));
        let is_row = |line: &str| line.split(delimiter).count() == self.header.len();
        cell.contains(terminator) && cell.contains(delimiter) && is_tight() && record.raw.split(terminator).all(is_row)
    }

    fn error(&self, index: usize, message: String) -> Error {
        self.header.error(&self.source, index, message)
    }
}

/// The name of a column of the header, before the dialect's case rules.
pub(super) fn name(header: &Record, index: usize) -> String {
    match header.cell(index).trim().trim_matches(['"', '\u{feff}']) {
        "" => format!("Unnamed: {index}"),
        name => name.to_owned(),
    }
}

/// For each column, the cells that spell its name in any case. Among several, those that spell it exactly.
fn find(header: &Record, columns: &[Column]) -> Vec<Vec<usize>> {
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for index in 0..header.len() {
        by_name.entry(name(header, index).to_lowercase()).or_default().push(index);
    }
    let matching = |column: &Column| {
        let all = by_name.get(&column.name.to_lowercase()).map_or(&[][..], Vec::as_slice);
        let exact: Vec<_> = all.iter().copied().filter(|index| name(header, *index) == column.name).take(2).collect();
        if exact.is_empty() { all.iter().copied().take(2).collect() } else { exact }
    };
    columns.iter().map(matching).collect()
}

/// The first rows, as one delimiter splits them.
struct Sample {
    delimiter: Delimiter,
    rows: Vec<Record>,
    /// What cut it short.
    failure: Option<Error>,
}

impl Sample {
    fn take(source: &Source, delimiter: Delimiter, settings: &Settings) -> Result<Self> {
        let mut records = Records::new(source, &delimiter, settings.syntax)?;
        let mut rows = Vec::new();
        let mut bytes = 0;
        let mut failure = None;
        while rows.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
            let mut row = Record::default();
            if !records.read(&mut row).map_err(|error| failure = Some(error)).unwrap_or(false) {
                break;
            }
            bytes += row.raw.len();
            rows.push(row);
        }
        Ok(Self { delimiter, rows, failure })
    }

    /// The first row is the header, unless it is plainly a title above a row of names that spans the table.
    fn header(&self) -> usize {
        let rows = &self.rows;
        let frequency = |length: &usize| rows.iter().filter(|row| row.len() == *length).count();
        let width = rows.iter().map(Record::len).max_by_key(frequency).unwrap_or(0);
        let spans = |row: &Record| row.len() >= width && row.filled() >= 2 && 2 * row.filled() > row.width();
        let has_gap = |index: usize| rows.get(index).is_some_and(|row| row.follows_gap);
        let is_phrase = |row: &Record| row.len() > 1 || row.cell(0).trim().contains(' ');
        let is_name = |cell: &str| cell.trim().is_empty() || cell.contains(char::is_alphabetic);
        let is_header = |index: usize| {
            let above = &rows[..index];
            let row = &rows[index];
            let set_apart =
                has_gap(index) && !has_gap(index + 1) && above.iter().all(|title| title.filled() < row.filled());
            // One word could be the header of one column, unless the rows below look like names over numbers.
            let heads_numbers = !rows[index + 1].cells().all(is_name);
            let is_title = |title: &Record| title.width() == 1 && (heads_numbers || is_phrase(title));
            spans(row) && row.cells().all(is_name) && (set_apart || above.iter().all(is_title))
        };
        let first_is_full = rows.first().is_some_and(|row| row.len() >= width && row.filled() == row.len());
        let candidates = 1..rows.len().saturating_sub(1).min(MAX_TITLE_ROWS + 1);
        candidates.into_iter().find(|index| !first_is_full && is_header(*index)).unwrap_or(0)
    }

    /// Greater for the delimiter that makes the better table: even rows, then more columns. One column is none.
    fn fit(&self) -> (usize, usize) {
        let table = &self.rows[self.header()..];
        let width = table[0].width();
        let even = table.iter().filter(|row| row.len() >= width && row.width() <= width).count();
        if width > 1 { (100 * even / table.len(), width) } else { (0, 0) }
    }
}
