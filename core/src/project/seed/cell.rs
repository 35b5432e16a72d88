//! Checks one cell against its column's type, and gives it one plain spelling.

use std::fmt::Write;

use jiff::civil::Time;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::date::{self, Moment, Order};
use super::layout::SeedFile;
use super::number::Marks;
use super::remark::Remark;
use super::spelling;
use super::types::Type;

/// What programs write for a missing value.
const NULL_MARKERS: [&str; 14] = [
    "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>", "#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN",
    "-1.#QNAN",
];
/// These are missing values too, though a person may have meant the word.
const NULL_WORDS: [&str; 3] = ["N/A", "n/a", "None"];

/// Why a cell cannot be loaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Invalid,
    OutOfRange,
    AmbiguousNumber,
    AmbiguousDate,
    ShortYear,
    /// The column's decimal mark is this one, and the cell's is not.
    OtherMark(char),
    OtherOrder(Order),
}

impl Fault {
    /// What is wrong with a value of a type, and what to do about it.
    pub(super) fn describe(self, data_type: &str) -> (String, &'static str) {
        let mark = "set `decimal = '.'` or `decimal = ','` in csv_settings";
        let order = "write dates like 2024-01-31, or set `dayfirst = true` or `dayfirst = false` in csv_settings";
        match self {
            Self::Invalid => (format!("is not a valid {data_type}"), "correct it, or change the type in `columns`"),
            Self::OutOfRange => (format!("does not fit in {data_type}"), "declare a wider type in `columns`"),
            Self::AmbiguousNumber => ("is ambiguous: its mark could set off thousands or decimals".into(), mark),
            Self::AmbiguousDate => ("is ambiguous: the day or the month could come first".into(), order),
            Self::ShortYear => (
                "is ambiguous: it has no year of four digits".into(),
                "write dates like 2024-01-31, or set a format like `date_format = '%d/%m/%y'` in csv_settings",
            ),
            Self::OtherMark(point) => {
                (format!("does not go with the column's decimal mark, `{point}`"), "write all of its numbers alike")
            }
            Self::OtherOrder(known) => {
                let first = if known == Order::DayFirst { "day" } else { "month" };
                (format!("does not have the {first} first, as the column does"), "write all of its dates alike")
            }
        }
    }
}

/// The spellings of NULL in one column.
pub(super) struct Nulls<'a> {
    named: Vec<&'a str>,
    keep_defaults: Option<bool>,
}

impl<'a> Nulls<'a> {
    pub(super) fn new(table: &'a SeedFile, column: &str) -> Self {
        let applies = |only: &Option<String>| only.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(column));
        let named = table.settings.na_values.iter().filter(|(only, _)| applies(only));
        Self { named: named.map(|(_, null)| null.as_str()).collect(), keep_defaults: table.settings.keep_default_na }
    }

    fn in_text(&self, cell: &str) -> bool {
        let is_default = || match cell {
            "" => true,
            "NA" => self.keep_defaults == Some(true),
            _ if ends_in_digit(cell) => false,
            _ => NULL_MARKERS.contains(&cell) || NULL_WORDS.contains(&cell),
        };
        self.named.contains(&cell) || (self.keep_defaults != Some(false) && is_default())
    }

    /// In a column of another type than text, an empty cell and `NA` can mean nothing else.
    pub(super) fn in_typed(&self, trimmed: &str) -> bool {
        trimmed.is_empty() || self.in_text(trimmed) || (trimmed == "NA" && self.keep_defaults.is_none())
    }

    fn remark(&self, cell: &str) -> Option<Remark> {
        let remark = if cell == "NA" {
            Some(Remark::NaIsText)
        } else {
            NULL_WORDS.contains(&cell).then_some(Remark::WordIsNull)
        };
        remark.filter(|_| self.keep_defaults.is_none() && !self.named.contains(&cell))
    }
}

/// What a column's cells have shown about how it is written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits {
    pub(super) marks: Marks,
    pub(super) order: Option<Order>,
}

impl Habits {
    pub(super) fn new(table: &SeedFile) -> Self {
        let marks = Marks { point: table.settings.point, doubts_point: table.doubts_point() };
        Self { marks, order: table.settings.order }
    }
}

pub(super) struct Reader<'a> {
    pub(super) kind: Type,
    nulls: Nulls<'a>,
    date_format: Option<&'a str>,
    pub(super) habits: Habits,
    /// About the last cell.
    pub(super) remark: Option<Remark>,
    plain: String,
}

impl<'a> Reader<'a> {
    pub(super) fn new(table: &'a SeedFile, column: &str, kind: Type) -> Self {
        let nulls = Nulls::new(table, column);
        let date_format = table.settings.date_format.as_deref();
        Self { kind, nulls, date_format, habits: Habits::new(table), remark: None, plain: String::new() }
    }

    /// The plain spelling, or `None` for NULL.
    pub(super) fn read<'c>(&'c mut self, cell: &'c str) -> Result<Option<&'c str>, Fault> {
        self.remark = None;
        if let Type::Text { length } = self.kind {
            let is_long = length.is_some_and(|length| cell.len() > length && cell.chars().count() > length);
            let is_null = self.nulls.in_text(cell);
            self.remark = self.nulls.remark(cell).or((is_long && !is_null).then_some(Remark::Long));
            return Ok((!is_null).then_some(cell));
        }
        let text = trim(cell);
        if self.nulls.in_typed(text) && (self.kind != Type::Other || text != "NA" || self.nulls.in_text(text)) {
            return Ok(None);
        }
        self.plain.clear();
        match self.kind {
            Type::Text { .. } | Type::Other => return Ok(Some(cell)),
            Type::Json => {
                return serde_json::from_str(text).map(|serde::de::IgnoredAny| Some(text)).or(Err(Fault::Invalid));
            }
            Type::Uuid => {
                let digits = || text.trim_matches(['{', '}']).bytes().filter(|byte| *byte != b'-');
                let is_valid = digits().count() == 32 && digits().all(|byte| byte.is_ascii_hexdigit());
                return if is_valid { Ok(Some(text)) } else { Err(Fault::Invalid) };
            }
            Type::Boolean => return boolean(text).map(Some),
            Type::Integer { .. } | Type::Decimal(_) | Type::Float(_) => self.number(text)?,
            Type::Time => {
                let (time, _) = date::time(text).filter(|(_, offset)| offset.is_none()).ok_or(Fault::Invalid)?;
                write!(self.plain, "{time}").or(Err(Fault::Invalid))?;
            }
            Type::Date if self.date_format.is_none() && date::is_plain(text) => return Ok(Some(text)),
            Type::Date | Type::Timestamp | Type::Instant if matches!(text, "infinity" | "-infinity") => {
                return Ok(Some(text));
            }
            Type::Date | Type::Timestamp | Type::Instant => self.moment(text)?,
        }
        Ok(Some(&self.plain))
    }

    fn number(&mut self, text: &str) -> Result<(), Fault> {
        if matches!(self.kind, Type::Float(_))
            && let Some(special) = non_finite(text)
        {
            self.plain.push_str(special);
            return Ok(());
        }
        let number = self.habits.marks.read(text)?;
        // A decimal without a scale keeps that of each value.
        let fraction = if self.kind == Type::Decimal(None) { &number.fraction } else { number.significant() };
        number.write(fraction, &mut self.plain);
        let fits = match self.kind {
            Type::Integer { .. } if !fraction.is_empty() => {
                let is_ambiguous = self.habits.marks.point.is_none() && spelling::could_be_thousands(text);
                return Err(if is_ambiguous { Fault::AmbiguousNumber } else { Fault::Invalid });
            }
            Type::Integer { least, greatest } => {
                let value = self.plain.parse::<i64>().map(i128::from).or_else(|_| self.plain.parse());
                value.is_ok_and(|value| (least..=greatest).contains(&value))
            }
            Type::Decimal(Some((precision, scale))) => {
                self.remark = (fraction.len() > scale).then_some(Remark::Rounded);
                let carries = fraction.as_bytes().get(scale).is_some_and(|digit| *digit >= b'5')
                    && number.whole.bytes().chain(fraction.bytes().take(scale)).all(|digit| digit == b'9');
                number.whole.len() + usize::from(carries) <= precision.saturating_sub(scale)
            }
            Type::Float(precision) => {
                self.remark = precision.loss(&self.plain);
                number.whole.len() < 309 || self.plain.parse().is_ok_and(f64::is_finite)
            }
            _ => true,
        };
        if fits { Ok(()) } else { Err(Fault::OutOfRange) }
    }

    fn moment(&mut self, text: &str) -> Result<(), Fault> {
        let Moment { mut local, offset } = date::moment(text, &mut self.habits.order, self.date_format)?;
        if let (Type::Timestamp, Some(offset)) = (self.kind, offset) {
            local = local.checked_sub(offset.duration_since(Offset::UTC)).or(Err(Fault::OutOfRange))?;
        }
        if local.year() < 1 {
            return Err(Fault::OutOfRange);
        }
        let written = match (self.kind, offset) {
            (Type::Date, _) => {
                self.remark = (local.time() != Time::midnight()).then_some(Remark::TimeDropped);
                write!(self.plain, "{}", local.date())
            }
            (Type::Instant, Some(offset)) => {
                let sign = if offset.is_negative() { '-' } else { '+' };
                let minutes = offset.seconds().abs() / 60;
                write!(self.plain, "{} {}{sign}{:02}:{:02}", local.date(), local.time(), minutes / 60, minutes % 60)
            }
            _ => write!(self.plain, "{} {}", local.date(), local.time()),
        };
        written.or(Err(Fault::Invalid))
    }
}

fn boolean(text: &str) -> Result<&'static str, Fault> {
    let among = |spellings: [&str; 7]| spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(text));
    let truth = among(["true", "t", "yes", "y", "on", "1", "1.0"]).then_some("true");
    truth.or_else(|| among(["false", "f", "no", "n", "off", "0", "0.0"]).then_some("false")).ok_or(Fault::Invalid)
}

/// No word for NULL or for infinity does.
fn ends_in_digit(text: &str) -> bool {
    text.as_bytes().last().is_some_and(u8::is_ascii_digit)
}

/// `str::trim`, which few cells need.
pub(super) fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => cell,
        _ => cell.trim(),
    }
}

pub(super) fn non_finite(text: &str) -> Option<&'static str> {
    if ends_in_digit(text) {
        return None;
    }
    let is = |name: &str| text.strip_prefix(['+', '-']).unwrap_or(text).eq_ignore_ascii_case(name);
    let infinity = if text.starts_with('-') { "-Infinity" } else { "Infinity" };
    (is("inf") || is("infinity")).then_some(infinity).or(is("nan").then_some("NaN"))
}
