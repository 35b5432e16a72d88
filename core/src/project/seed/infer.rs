//! Gives names and types to the columns of a seed that declares none.

use super::cell::{self, Fault, Habits, Nulls};
use super::layout::{self, SeedFile};
use super::number::Number;
use super::records::Record;
use super::{date, quoted};
use crate::adapter::{Column, Dialect, IdentifierCase};
use crate::{Error, Result};

/// A sign and this many digits make a telephone number.
const TELEPHONE_DIGITS: usize = 8;
/// A column with more words than this among its numbers is meant to be text.
const MAX_STRAYS: usize = 3;
const WIDE_INTEGER_DIGITS: usize = 38;

/// It looks at no more than `limit` rows.
pub(super) fn columns(
    table: &SeedFile,
    dialect: &Dialect,
    limit: usize,
    warnings: &mut Vec<Error>,
) -> Result<Vec<Column>> {
    let header = &table.header;
    table.check_width(header.filled())?;
    let mut surveys: Vec<_> = (0..header.len()).map(|index| Survey::new(table, index)).collect();
    let mut records = table.records()?;
    let mut record = Record::default();
    let mut rows = 0;
    while rows < limit && records.read(&mut record)? {
        rows += 1;
        surveys.iter_mut().for_each(|survey| survey.add(table, &record));
    }
    // Spreadsheets save empty columns beside a table.
    surveys.retain(|survey| survey.seen != Seen::Nothing || !header.cell(survey.index).trim().is_empty());
    table.check_width(surveys.len())?;
    if surveys.is_empty() {
        return Err(header.error(&table.source, 0, "the header names no column"));
    }
    if let Some(unnamed) = surveys.iter().find(|survey| header.cell(survey.index).trim().is_empty()) {
        let message = format!("the column has no name, and is loaded as `{}`", layout::name(header, unnamed.index));
        warnings.push(header.error(&table.source, unnamed.index, message).with_hint("name it in the header"));
    }
    let types = &dialect.warehouse().types;
    let column = |survey: Survey| {
        let data_type = match survey.seen {
            Seen::Nothing if rows > 0 && !survey.has_na && table.settings.keep_default_na != Some(false) => {
                &types.double
            }
            Seen::Booleans => &types.boolean,
            Seen::Numbers if !survey.has_fractions && survey.has_wide => &types.wide_integer,
            Seen::Numbers if !survey.has_fractions => &types.integer,
            Seen::Numbers if !survey.has_inexact && !survey.needs_point() => &types.double,
            _ => &types.text,
        };
        warnings.extend(survey.doubt.filter(|_| *data_type == types.text && survey.seen != Seen::Text));
        warnings.extend(survey.stray.filter(|_| survey.strays <= MAX_STRAYS && survey.numbers >= 2 * survey.strays));
        Column::new(fold(&layout::name(header, survey.index), dialect), data_type)
    };
    Ok(surveys.into_iter().map(column).collect())
}

/// A name that could stand in SQL without quotes is treated as if it did.
fn fold(name: &str, dialect: &Dialect) -> String {
    let is_bare = name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '$'));
    match dialect.identifier_case {
        IdentifierCase::ExactTables => name.to_ascii_lowercase(),
        _ if is_bare => dialect.fold_unquoted(name),
        _ => dialect.fold_quoted(name),
    }
}

/// What all the cells so far are.
#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Nothing,
    Booleans,
    Numbers,
    /// Numbers, some of them with commas or spaces that no setting explains.
    MarkedNumbers,
    Dates,
    /// Digits that would lose something as a number, like `01234`.
    Codes,
    Text,
}

struct Survey<'a> {
    index: usize,
    nulls: Nulls<'a>,
    habits: Habits,
    seen: Seen,
    has_na: bool,
    has_fractions: bool,
    /// An integer needs more than 64 bits.
    has_wide: bool,
    /// A double cannot hold one of the integers.
    has_inexact: bool,
    /// The warning for a column that stays text because a cell could be read in two ways.
    doubt: Option<Error>,
    numbers: usize,
    /// How many cells are plain text, and the warning for the first.
    strays: usize,
    stray: Option<Error>,
}

impl<'a> Survey<'a> {
    fn new(table: &'a SeedFile, index: usize) -> Self {
        Self {
            index,
            nulls: Nulls::new(table, &layout::name(&table.header, index)),
            habits: Habits::new(table),
            seen: Seen::Nothing,
            has_na: false,
            has_fractions: false,
            has_wide: false,
            has_inexact: false,
            doubt: None,
            numbers: 0,
            strays: 0,
            stray: None,
        }
    }

    fn needs_point(&self) -> bool {
        self.doubt.is_some() && self.habits.marks.point.is_none()
    }

    fn add(&mut self, table: &SeedFile, record: &Record) {
        if self.strays > MAX_STRAYS {
            return;
        }
        let text = cell::trim(record.cell(self.index));
        if self.nulls.in_typed(text) {
            self.has_na |= text == "NA";
            return;
        }
        let (seen, doubt) = self.classify(text, table);
        self.seen = match (self.seen, seen) {
            (earlier, _) if earlier == Seen::Nothing || earlier == seen => seen,
            (Seen::Numbers, Seen::MarkedNumbers) | (Seen::MarkedNumbers, Seen::Numbers) => Seen::MarkedNumbers,
            _ => Seen::Text,
        };
        self.numbers += usize::from(seen == Seen::Numbers);
        self.strays += usize::from(seen == Seen::Text);
        if seen == Seen::Text && self.stray.is_none() {
            let message = format!("a column of numbers is loaded as text, since it holds {}", quoted(text));
            let warning = record.error(&table.source, self.index, message);
            self.stray = Some(warning.with_hint("correct the cell, add it to `na_values`, or declare `columns`"));
        }
        if let Some(fault) = doubt.filter(|_| self.doubt.is_none()) {
            let (problem, hint) = match fault {
                Fault::AmbiguousNumber if seen == Seen::MarkedNumbers => {
                    ("looks like a number, but no setting explains its marks".to_owned(), fault.describe("").1)
                }
                Fault::AmbiguousNumber => fault.describe(""),
                _ => (fault.describe("").0, "declare a date in `columns` and set `dayfirst`, or declare it as text"),
            };
            let message = format!("the column is loaded as text, since {} {problem}", quoted(text));
            self.doubt = Some(record.error(&table.source, self.index, message).with_hint(hint));
        }
    }

    fn classify(&mut self, text: &str, table: &SeedFile) -> (Seen, Option<Fault>) {
        if let Some((_, fraction)) = self.habits.marks.plain(text).filter(|_| text.len() <= f64::DIGITS as usize) {
            self.has_fractions |= !fraction.is_empty();
            return (Seen::Numbers, None);
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return (Seen::Booleans, None);
        }
        if cell::non_finite(text).is_some_and(|special| special != "NaN") {
            self.has_fractions = true;
            return (Seen::Numbers, None);
        }
        let unsigned = text.trim_start_matches(['+', '-']).as_bytes();
        let is_telephone = text.starts_with('+') && unsigned.len() >= TELEPHONE_DIGITS && !text.contains(['.', ',']);
        let is_code = is_telephone || matches!(unsigned, [b'0', b'0'..=b'9', ..]);
        let read = self.habits.marks.read(text);
        let point = self.habits.marks.point.unwrap_or('.');
        let is_plain = table.settings.point.is_some()
            || (table.doubts_point()
                && (text.matches(',').count() == 1 || (point == ',' && text.matches('.').count() == 1)))
            || (text.is_ascii() && !text.contains([',', ' ', '\'']) && (point == '.' || !text.contains('.')));
        match read {
            Ok(_) | Err(Fault::AmbiguousNumber) if is_code => (Seen::Codes, None),
            Ok(_) | Err(Fault::AmbiguousNumber) if !is_plain => (Seen::MarkedNumbers, Some(Fault::AmbiguousNumber)),
            Ok(number) => (self.measure(&number, text.contains([point, 'e', 'E'])), None),
            Err(Fault::AmbiguousNumber) => {
                self.has_fractions = true;
                (Seen::Numbers, Some(Fault::AmbiguousNumber))
            }
            Err(_) => match date::moment(text, &mut self.habits.order, None) {
                Err(Fault::AmbiguousDate) => (Seen::Dates, Some(Fault::AmbiguousDate)),
                // Any other date is text already, and needs no warning.
                _ => (Seen::Text, None),
            },
        }
    }

    fn measure(&mut self, number: &Number, is_float: bool) -> Seen {
        self.has_fractions |= is_float;
        if !is_float && number.whole.len() > f64::DIGITS as usize {
            let magnitude = number.whole.parse::<u64>().unwrap_or(u64::MAX);
            self.has_inexact |= magnitude > 1 << f64::MANTISSA_DIGITS;
            self.has_wide |= magnitude > i64::MAX.unsigned_abs() + u64::from(number.negative);
        }
        let limit = if is_float { f64::MAX_10_EXP as usize } else { WIDE_INTEGER_DIGITS };
        if number.whole.len() > limit { Seen::Codes } else { Seen::Numbers }
    }
}
