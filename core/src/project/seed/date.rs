//! Reads dates and times in the spellings that have one meaning.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::cell::Fault;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The order of `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

pub(super) struct Moment {
    pub(super) local: DateTime,
    pub(super) offset: Option<Offset>,
}

/// `order` is what is known of the column. A date that can be read in only one order settles it.
pub(super) fn moment(text: &str, order: &mut Option<Order>, format: Option<&str>) -> Result<Moment, Fault> {
    if let Some(parsed) = format.and_then(|format| jiff::fmt::strtime::parse(format, text).ok())
        && let Ok(local) = parsed.to_datetime()
    {
        // `%Y` takes `24` for the year 24.
        let is_short = local.year() < 100 && !text.contains(&format!("{:04}", local.year()));
        return if is_short { Err(Fault::ShortYear) } else { Ok(Moment { local, offset: parsed.offset() }) };
    }
    let (day, clock) = match text.find(':') {
        Some(colon) => text.split_at(text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len()),
        None => (text, ""),
    };
    let (time, offset) = if clock.is_empty() { (Time::midnight(), None) } else { time(clock).ok_or(Fault::Invalid)? };
    let day = day.strip_suffix('T').filter(|_| !clock.is_empty()).unwrap_or(day);
    Ok(Moment { local: date(day, order)?.to_datetime(time), offset })
}

/// Whether it is a date in the plain spelling, like `2024-01-31`.
pub(super) fn is_plain(text: &str) -> bool {
    let is_in_place = |(at, byte): (usize, u8)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() };
    let date = || Date::new(text[..4].parse().ok()?, text[5..7].parse().ok()?, text[8..].parse().ok()?).ok();
    text.len() == 10 && text.bytes().enumerate().all(is_in_place) && date().is_some_and(|date| date.year() >= 1)
}

fn date(text: &str, known: &mut Option<Order>) -> Result<Date, Fault> {
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (first, second, third) = match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(digits), None, ..] if digits.len() == 8 && digits.is_ascii() => {
            (&digits[..4], &digits[4..6], &digits[6..])
        }
        [Some(first), Some(second), Some(third), None] if !text.starts_with('-') => (first, second, third),
        _ => return Err(Fault::Invalid),
    };
    let is_year = |part: &str| part.len() == 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    if is_year(first) {
        return civil(first, second, third).ok_or(Fault::Invalid);
    }
    let readings = (civil(third, second, first), civil(third, first, second));
    if !is_year(third) {
        return Err(if third.len() == 2 && readings != (None, None) { Fault::ShortYear } else { Fault::Invalid });
    }
    let (order, date) = match (readings, *known) {
        ((None, None), _) => return Err(Fault::Invalid),
        ((Some(date), _) | (_, Some(date)), _) if text.contains(char::is_alphabetic) => return Ok(date),
        ((Some(one), Some(other)), _) if one == other => return Ok(one),
        ((Some(_), Some(_)), None) => return Err(Fault::AmbiguousDate),
        ((Some(date), _), None | Some(Order::DayFirst)) => (Order::DayFirst, date),
        ((_, Some(date)), None | Some(Order::MonthFirst)) => (Order::MonthFirst, date),
        (_, Some(order)) => return Err(Fault::OtherOrder(order)),
    };
    *known = Some(order);
    Ok(date)
}

fn civil(year: &str, month: &str, day: &str) -> Option<Date> {
    let named = || {
        let name = month.to_lowercase();
        (1..).zip(MONTHS).find(|(_, full)| name.len() >= 3 && full.starts_with(&name)).map(|(number, _)| number)
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day);
    Date::new(year.parse().ok()?, month.parse().ok().or_else(named)?, day.parse().ok()?).ok()
}

static CLOCK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?\s?(?:([ap])m)?";
    Regex::new(&format!(r"(?i)^{time}\s?(z|utc|gmt)?(?:([+-])([0-9]{{2}})(?::?([0-5][0-9]))?)?$")).ok()
});

pub(super) fn time(text: &str) -> Option<(Time, Option<Offset>)> {
    if text.len() == 8
        && !text.ends_with("60")
        && text.as_bytes()[5] == b':'
        && let Ok(time) = text.parse()
    {
        return Some((time, None));
    }
    let found = CLOCK.as_ref()?.captures(text)?;
    let group = |index: usize| found.get(index).map(|group| group.as_str());
    let number = |index: usize| group(index).and_then(|digits| digits.parse::<i8>().ok()).unwrap_or(0);
    let hour = match group(5) {
        None => number(1),
        Some(_) if number(1) > 12 => return None,
        Some(half) => number(1) % 12 + if half.eq_ignore_ascii_case("p") { 12 } else { 0 },
    };
    let nanoseconds = format!("{:0<9}", group(4).unwrap_or_default()).parse().ok()?;
    let seconds = (i32::from(number(8)) * 60 + i32::from(number(9))) * if group(7) == Some("-") { -60 } else { 60 };
    let offset = group(6).or(group(7)).map(|_| Offset::from_seconds(seconds)).transpose().ok()?;
    Some((Time::new(hour, number(2), number(3), nanoseconds).ok()?, offset))
}
