//! Reads numbers as digits, never through a float.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::cell::Fault;

const MAX_EXPONENT: u32 = 1000;
/// Marks that can only stand between groups of digits.
const SPACERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// A number without an exponent, and without zeros before its whole part.
pub(super) struct Number<'a> {
    pub(super) negative: bool,
    pub(super) whole: Cow<'a, str>,
    pub(super) fraction: Cow<'a, str>,
}

/// What is known of how one column writes numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Marks {
    /// The decimal mark, from the settings or from a cell that can be read in only one way.
    pub(super) point: Option<char>,
    /// Until the mark is known, `1.234` is as doubtful as `1,234`.
    pub(super) doubts_point: bool,
}

impl Marks {
    /// The digits on either side of the point, for a number like `-12.5` that can teach the column nothing.
    pub(super) fn plain(self, text: &str) -> Option<(&str, &str)> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, rest) = unsigned.split_at(unsigned.bytes().take_while(u8::is_ascii_digit).count());
        let fraction = match rest.strip_prefix('.') {
            Some(fraction) if self.point == Some('.') && !fraction.is_empty() && is_digits(fraction) => fraction,
            None if rest.is_empty() => "",
            _ => return None,
        };
        matches!(whole.as_bytes(), [b'0'] | [b'1'..=b'9', ..]).then_some((whole, fraction))
    }

    pub(super) fn read<'a>(&mut self, text: &'a str) -> Result<Number<'a>, Fault> {
        if let Some((whole, fraction)) = self.plain(text) {
            let whole = Cow::Borrowed(if whole == "0" { "" } else { whole });
            return Ok(Number { negative: text.starts_with('-'), whole, fraction: fraction.into() });
        }
        if !text.bytes().any(|byte| matches!(byte, b'.' | b',')) {
            return Number::parse(text, '.').ok_or(Fault::Invalid);
        }
        if let Some(point) = self.point {
            let other = || Number::parse(text, other_mark(point)).map_or(Fault::Invalid, |_| Fault::OtherMark(point));
            return Number::parse(text, point).ok_or_else(other);
        }
        let (point, number) = match (Number::parse(text, '.'), Number::parse(text, ',')) {
            (Some(number), Some(_)) if !self.doubts_point && !text.contains(',') => return Ok(number),
            (Some(_), Some(_)) => return Err(Fault::AmbiguousNumber),
            (Some(number), None) => ('.', number),
            (None, Some(number)) => (',', number),
            (None, None) => return Err(Fault::Invalid),
        };
        self.point = Some(point);
        Ok(number)
    }
}

fn other_mark(point: char) -> char {
    if point == '.' { ',' } else { '.' }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Number<'a> {
    pub(super) fn parse(text: &'a str, point: char) -> Option<Self> {
        let magnitude = text.strip_prefix(['-', '−']);
        let negative = magnitude.is_some();
        let text = magnitude.or(text.strip_prefix('+')).unwrap_or(text);
        let (mantissa, exponent) = match text.bytes().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&text[..at], text[at + 1..].parse::<i32>().ok().filter(|e| e.unsigned_abs() <= MAX_EXPONENT)?),
            None => (text, 0),
        };
        let (whole, fraction) = mantissa.split_once(point).unwrap_or((mantissa, ""));
        if !is_digits(fraction) || whole.len() + fraction.len() == 0 {
            return None;
        }
        let whole = match is_digits(whole) {
            true => Cow::Borrowed(whole.trim_start_matches('0')),
            false => Cow::Owned(ungroup(whole, other_mark(point))?),
        };
        let number = Self { negative, whole, fraction: fraction.into() };
        Some(if exponent == 0 { number } else { number.shifted(exponent) })
    }

    fn shifted(self, exponent: i32) -> Self {
        let places = exponent.unsigned_abs() as usize;
        let (digits, point) = match exponent > 0 {
            true => (format!("{}{:0<places$}", self.whole, self.fraction), self.whole.len() + places),
            false => (format!("{:0>places$}{}", self.whole, self.fraction), self.whole.len().saturating_sub(places)),
        };
        let (whole, fraction) = digits.split_at(point);
        Self { whole: whole.trim_start_matches('0').to_owned().into(), fraction: fraction.to_owned().into(), ..self }
    }

    /// The fraction without the zeros at its end.
    pub(super) fn significant(&self) -> &str {
        self.fraction.trim_end_matches('0')
    }

    pub(super) fn write(&self, fraction: &str, out: &mut String) {
        if self.negative && !(self.whole.is_empty() && self.significant().is_empty()) {
            out.push('-');
        }
        out.push_str(if self.whole.is_empty() { "0" } else { &self.whole });
        if !fraction.is_empty() {
            out.push('.');
            out.push_str(fraction);
        }
    }
}

/// The digits of `1,234,567`, or of `12,34,567` as India writes it.
fn ungroup(text: &str, mark: char) -> Option<String> {
    let mark = text.chars().find(|character| *character == mark || SPACERS.contains(character))?;
    let groups: Vec<_> = text.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let is_even = |size: usize| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    let is_grouped = last.len() == 3 && !first.starts_with('0') && (is_even(3) || is_even(2));
    Some(groups.concat()).filter(|digits| is_grouped && is_digits(digits))
}
