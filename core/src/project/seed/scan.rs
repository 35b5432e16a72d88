//! One pass over a seed's rows, which checks and hashes them.

use std::collections::HashSet;

use super::cell::{Habits, Reader, trim};
use super::chunks::overwrite;
use super::layout::SeedFile;
use super::quoted;
use super::records::{Record, WHOLE_ROW};
use super::remark::Remark;
use super::spelling::Spellings;
use super::types::Type;
use crate::adapter::{Column, Dialect, Row};
use crate::model::SeedListing;
use crate::{Error, Result};

pub(super) const MAX_PROBLEMS: usize = 10;

/// Takes a row, and may leave any other in its place.
pub(super) type RowSink<'s> = &'s mut dyn FnMut(&mut Row) -> Result<()>;

/// Where the types of the columns come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Typing {
    Declared,
    Inferred,
}

pub(super) struct Scanner<'a> {
    table: &'a SeedFile<'a>,
    fields: Vec<Field<'a>>,
    /// The rows of the last check.
    pub(super) listing: SeedListing,
}

struct Field<'a> {
    column: &'a Column,
    position: usize,
    reader: Reader<'a>,
    /// Its cells in the last check.
    content: Content,
    spellings: Spellings,
    remarks: Vec<Remarked>,
}

/// The cells of one column that have the same remark.
struct Remarked {
    remark: Remark,
    first: Error,
    others: usize,
}

impl Remarked {
    fn into_warning(self) -> Error {
        match self.others {
            0 => self.first,
            others => self.first.context(format_args!("the first of {} such cells", others + 1)),
        }
    }
}

impl Field<'_> {
    fn error(&self, table: &SeedFile, record: &Record, (problem, hint): (String, &str)) -> Error {
        let is_changed = record.has_text_after_quotes(self.position);
        let cell = if is_changed { record.written(self.position) } else { record.cell(self.position) };
        let message = format!("{} in column `{}` {problem}", quoted(cell), self.column.name);
        record.error(&table.source, self.position, message).with_hint(hint)
    }

    /// Notes what there is to say about the cell that has just been read.
    fn note(&mut self, table: &SeedFile, record: &Record, is_number: bool) {
        let spelling = if is_number { self.spellings.add(trim(record.cell(self.position))) } else { None };
        if record.is_plain && spelling.is_none() && self.reader.remark.is_none() {
            return;
        }
        let quoting = match record.has_text_after_quotes(self.position) {
            true => Some(Remark::QuotesDropped),
            false => table.joins_rows(record, self.position).then_some(Remark::RowsJoined),
        };
        for remark in [quoting, spelling, self.reader.remark].into_iter().flatten() {
            if let Some(known) = self.remarks.iter_mut().find(|known| known.remark == remark) {
                known.others += 1;
            } else {
                let first = self.error(table, record, remark.describe(&self.column.data_type));
                self.remarks.push(Remarked { remark, first, others: 0 });
            }
        }
    }

    /// Whether its numbers like `1.000` may be thousands. `points` are the decimal marks that the file's columns have.
    fn may_have_thousands(&self, table: &SeedFile, points: &HashSet<char>) -> bool {
        let is_likely = table.has_semicolons() || self.spellings.suggests_thousands();
        let is_doubtful = points.contains(&',') || (is_likely && !points.contains(&'.'));
        // A type that drops a digit of `1.234` says so already, but it drops nothing of `1.000`.
        let is_cut_silently = self.spellings.has_round_group && !self.reader.kind.keeps_thousandths();
        self.reader.habits.marks.point.is_none() && (is_doubtful || is_cut_silently)
    }
}

impl<'a> Scanner<'a> {
    pub(super) fn new(table: &'a SeedFile, columns: &'a [Column], dialect: &Dialect) -> Result<Self> {
        let positions = table.positions(columns)?;
        let mut taken = HashSet::new();
        if let Some((column, at)) = columns.iter().zip(&positions).find(|(_, position)| !taken.insert(**position)) {
            let error = table.header.error(&table.source, *at, format!("two columns are named `{}`", column.name));
            return Err(error.with_hint("rename one of them"));
        }
        let field = |(column, position): (&'a Column, usize)| {
            let reader = Reader::new(table, &column.name, Type::parse(&column.data_type, dialect));
            Field {
                column,
                position,
                reader,
                content: Content::default(),
                spellings: Spellings::default(),
                remarks: Vec::new(),
            }
        };
        Ok(Self { table, fields: columns.iter().zip(positions).map(field).collect(), listing: SeedListing::empty() })
    }

    /// Checks every cell, and gives the hash. A late cell can settle how earlier ones are read, which takes a second pass.
    pub(super) fn check(&mut self) -> Result<String> {
        let before = self.habits();
        let first = self.pass(None);
        let learnt_comma = |(after, before): (&Habits, _)| after != before && after.marks.point == Some(',');
        let after = self.habits();
        let is_stale = if first.is_ok() { after.iter().zip(&before).any(learnt_comma) } else { after != before };
        if is_stale { self.pass(None) } else { first }
    }

    pub(super) fn habits(&self) -> Vec<Habits> {
        self.fields.iter().map(|field| field.reader.habits).collect()
    }

    /// Takes the seed as checked, by a scanner that ended with these habits.
    pub(super) fn assume(&mut self, habits: Vec<Habits>) {
        self.fields.iter_mut().zip(habits).for_each(|(field, habits)| field.reader.habits = habits);
    }

    /// Hands over each row of a seed that has been checked, and gives the hash.
    pub(super) fn rows(&mut self, sink: RowSink) -> Result<String> {
        self.pass(Some(sink))
    }

    /// A short hash of each column of a seed that has been checked.
    pub(super) fn by_column(&mut self) -> Vec<String> {
        let hash = |field: &mut Field| std::mem::take(&mut field.content).finish().chars().take(16).collect();
        self.fields.iter_mut().map(hash).collect()
    }

    /// The remarks on a seed that has been checked, less those that later cells have answered.
    pub(super) fn into_warnings(self, typing: Typing) -> Vec<Error> {
        let points = self.fields.iter().filter_map(|field| field.reader.habits.marks.point).collect();
        let mut warnings = Vec::new();
        for mut field in self.fields {
            let remarks = std::mem::take(&mut field.remarks);
            let holds = |remarked: &Remarked| match remarked.remark {
                Remark::MaybeThousands => field.may_have_thousands(self.table, &points),
                remark @ (Remark::MaybeCode | Remark::MaybeShortened | Remark::PlusDropped | Remark::ZeroDropped) => {
                    typing == Typing::Inferred && field.spellings.suggests_codes(remark)
                }
                _ => true,
            };
            warnings.extend(remarks.into_iter().filter(holds).map(Remarked::into_warning));
        }
        warnings
    }

    fn pass(&mut self, mut sink: Option<RowSink>) -> Result<String> {
        let table = self.table;
        let mut content = Content::new(self.fields.iter().map(|field| field.column));
        let mut problems = Problems::default();
        self.listing = SeedListing::empty();
        let mut records = table.records()?;
        let mut record = Record::default();
        let mut row = Row::new();
        let width = self.fields.iter().map(|field| field.position + 1).fold(table.header.width(), usize::max);
        self.fields.iter_mut().for_each(|field| (field.content, field.spellings, field.remarks) = Default::default());
        while records.read(&mut record).map_err(|error| problems.shown.push(error)).unwrap_or(false) {
            if record.len() < width || (record.len() > width && record.width() > width) {
                problems.add(|| ragged(table, &record, width));
                continue;
            }
            if width > 1 && record.raw == table.header.raw {
                problems
                    .add(|| record.error(&table.source, WHOLE_ROW, "the header is repeated").with_hint("remove it"));
                continue;
            }
            row.resize(self.fields.len(), None);
            for (index, field) in self.fields.iter_mut().enumerate() {
                match field.reader.read(record.cell(field.position)) {
                    Ok(cell) => {
                        content.add(cell);
                        if sink.is_some() {
                            overwrite(&mut row[index], cell);
                        } else {
                            field.content.add(cell);
                            self.listing.add_cell(cell, index == 0);
                            let is_number = cell.is_some() && field.reader.kind.is_number();
                            field.note(table, &record, is_number);
                        }
                    }
                    Err(fault) => problems.add(|| field.error(table, &record, fault.describe(&field.column.data_type))),
                }
            }
            self.listing.end_row();
            if let Some(sink) = sink.as_mut().filter(|_| problems.shown.is_empty()) {
                sink(&mut row)?;
            }
        }
        let more = || Error::project(format!("{} has {} more bad cells or rows", table.source.shown, problems.hidden));
        Error::check(problems.shown.into_iter().chain((problems.hidden > 0).then(more)))?;
        Ok(content.finish())
    }
}

fn ragged(table: &SeedFile, record: &Record, width: usize) -> Error {
    let hint = match record.len() < width {
        true => "give it a delimiter for each empty cell, or remove it if it is a note or a total",
        false => "put quotes around a cell that holds the delimiter",
    };
    let cells = if record.len() == 1 { "1 cell".to_owned() } else { format!("{} cells", record.len()) };
    let message = format!("the row {} has {cells}, and the header has {width}", quoted(&record.raw));
    record.error(&table.source, width, message).with_hint(hint)
}

#[derive(Default)]
struct Problems {
    shown: Vec<Error>,
    hidden: usize,
}

impl Problems {
    fn add(&mut self, problem: impl FnOnce() -> Error) {
        if self.shown.len() < MAX_PROBLEMS { self.shown.push(problem()) } else { self.hidden += 1 }
    }
}

/// The hash of a seed, which fingerprints hold, so its format is frozen: the lower-case names, a NULL, and then the
/// cells row by row. Text is followed by the byte `FE`, and NULL is the byte `FF`. UTF-8 has neither.
#[derive(Default)]
struct Content {
    hasher: blake3::Hasher,
    pending: Vec<u8>,
}

impl Content {
    fn new<'c>(columns: impl Iterator<Item = &'c Column>) -> Self {
        let mut content = Self::default();
        columns.for_each(|column| content.add(Some(&column.name.to_ascii_lowercase())));
        content.add(None);
        content
    }

    fn add(&mut self, cell: Option<&str>) {
        self.pending.extend_from_slice(cell.unwrap_or_default().as_bytes());
        self.pending.push(if cell.is_some() { 0xFE } else { 0xFF });
        if self.pending.len() >= 1 << 16 {
            self.hasher.update(&self.pending);
            self.pending.clear();
        }
    }

    fn finish(mut self) -> String {
        self.hasher.update(&self.pending).finalize().to_hex().to_string()
    }
}
