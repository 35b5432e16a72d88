//! Tells, from how a whole column spells its numbers, which of them may mean something else.

use std::collections::HashMap;

use super::cell;
use super::number::Number;
use super::remark::Remark;

/// How many of a column's fractions are remembered, to notice one that is spelt in two ways.
const MAX_FRACTIONS: usize = 1000;
/// Versions and codes are no longer than this.
const MAX_CODE_BYTES: usize = 12;

/// What the cells of a column of numbers have shown.
#[derive(Default)]
pub(super) struct Spellings {
    has_whole: bool,
    /// A whole number of four digits or more has no mark.
    has_ungrouped: bool,
    has_fraction: bool,
    has_negative: bool,
    /// A number that could be thousands ends in a zero, like `1.500`.
    pub(super) has_round_group: bool,
    /// Each fraction without the zeros at its end, and its length with them.
    fractions: HashMap<String, usize>,
}

impl Spellings {
    /// Notes a cell that was read as a number. The remark holds only if the whole column bears it out.
    pub(super) fn add(&mut self, text: &str) -> Option<Remark> {
        let unsigned = text.trim_start_matches(['+', '-']);
        self.has_negative |= text.starts_with('-');
        let plus = text.starts_with('+').then_some(Remark::PlusDropped);
        if is_digits(unsigned) {
            self.has_whole = true;
            self.has_ungrouped |= unsigned.len() > 3;
            return plus;
        }
        if cell::non_finite(text).is_some() {
            return (unsigned == "INF").then_some(Remark::MaybeCode);
        }
        let mark = unsigned.bytes().position(|byte| matches!(byte, b'e' | b'E'));
        match mark.map(|at| (&unsigned[..at], &unsigned[at + 1..])) {
            Some((mantissa, exponent)) if is_digits(mantissa) && is_digits(exponent) => Some(Remark::MaybeCode),
            Some((_, exponent)) if !exponent.starts_with('-') => Some(Remark::MaybeShortened),
            Some(_) => {
                self.has_fraction = true;
                None
            }
            None => {
                self.has_fraction = true;
                self.add_fraction(text)
            }
        }
    }

    fn add_fraction(&mut self, text: &str) -> Option<Remark> {
        if could_be_thousands(text) {
            self.has_round_group |= text.ends_with('0');
            return Some(Remark::MaybeThousands);
        }
        let shortest = text.trim_end_matches('0');
        if text.len() > MAX_CODE_BYTES || shortest.ends_with('.') || text.bytes().all(|byte| byte != b'.') {
            return None;
        }
        if let Some(length) = self.fractions.get(shortest) {
            return (*length != text.len()).then_some(Remark::ZeroDropped);
        }
        if self.fractions.len() < MAX_FRACTIONS {
            self.fractions.insert(shortest.to_owned(), text.len());
        }
        None
    }

    /// Whether a column without a declared type may hold codes of the kind that the remark is about.
    pub(super) fn suggests_codes(&self, remark: Remark) -> bool {
        match remark {
            Remark::MaybeCode => !self.has_fraction,
            Remark::MaybeShortened => !self.has_fraction && self.has_whole,
            Remark::PlusDropped => !self.has_fraction && !self.has_negative,
            _ => remark == Remark::ZeroDropped,
        }
    }

    /// A program that wrote the fraction `1.500` would write `250.000`, and one that wrote `250` would write `1.5`.
    pub(super) fn suggests_thousands(&self) -> bool {
        self.has_round_group && self.has_whole && !self.has_ungrouped
    }
}

/// Whether the text is a number with one point, which three digits follow.
pub(super) fn could_be_thousands(text: &str) -> bool {
    let point = text.bytes().position(|byte| byte == b'.');
    let has_one_group = point.is_some_and(|at| text.len() == at + 4 && is_digits(&text[at + 1..]));
    has_one_group && !text.contains(',') && Number::parse(text, ',').is_some()
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
