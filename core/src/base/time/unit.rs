//! The length of a model's intervals.

use serde::{Deserialize, Serialize};

use super::{DAY, HOUR, MINUTE, TimeRange, Timestamp};

/// Ordered from shortest to longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unit {
    FiveMinute,
    QuarterHour,
    HalfHour,
    Hour,
    Day,
    Month,
    Year,
}

enum Length {
    Micros(i64),
    Months(i64),
}

impl Unit {
    pub(crate) const ALL: [Self; 7] =
        [Self::FiveMinute, Self::QuarterHour, Self::HalfHour, Self::Hour, Self::Day, Self::Month, Self::Year];

    /// The name that `interval_unit` takes.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::FiveMinute => "five_minute",
            Self::QuarterHour => "quarter_hour",
            Self::HalfHour => "half_hour",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    fn length(self) -> Length {
        match self {
            Self::FiveMinute => Length::Micros(5 * MINUTE),
            Self::QuarterHour => Length::Micros(15 * MINUTE),
            Self::HalfHour => Length::Micros(30 * MINUTE),
            Self::Hour => Length::Micros(HOUR),
            Self::Day => Length::Micros(DAY),
            Self::Month => Length::Months(1),
            Self::Year => Length::Months(12),
        }
    }

    /// The least time that one interval can take, in microseconds.
    pub(super) fn shortest(self) -> i64 {
        match self.length() {
            Length::Micros(micros) => micros,
            Length::Months(1) => 28 * DAY,
            Length::Months(_) => 365 * DAY,
        }
    }

    /// Intervals are numbered, so that moving by any count of them is one addition.
    fn number(self, time: Timestamp) -> i64 {
        match self.length() {
            Length::Micros(micros) => time.0.div_euclid(micros),
            Length::Months(months) => {
                let civil = time.civil();
                (i64::from(civil.year()) * 12 + i64::from(civil.month()) - 1) / months
            }
        }
    }

    fn start_of(self, number: i64) -> Timestamp {
        match self.length() {
            Length::Micros(micros) => Timestamp::from_micros(number.saturating_mul(micros)),
            Length::Months(months) => {
                let month = number.saturating_mul(months).max(12);
                let date = i16::try_from(month / 12)
                    .ok()
                    .and_then(|year| jiff::civil::Date::new(year, i8::try_from(month % 12 + 1).ok()?, 1).ok());
                date.map_or(Timestamp::MAX, |date| Timestamp::from_civil(date.into()))
            }
        }
    }

    /// The start of the interval that is `count` after the one that holds `time`.
    pub(crate) fn shift(self, time: Timestamp, count: i64) -> Timestamp {
        self.start_of(self.number(time).saturating_add(count))
    }

    pub(crate) fn floor(self, time: Timestamp) -> Timestamp {
        self.shift(time, 0)
    }

    pub(crate) fn ceil(self, time: Timestamp) -> Timestamp {
        if self.floor(time) == time { time } else { self.shift(time, 1) }
    }

    /// The latest interval that has ended by a time.
    pub(crate) fn latest_whole(self, time: Timestamp) -> TimeRange {
        TimeRange::new(self.shift(time, -1), self.floor(time))
    }

    /// The intervals that the range touches.
    pub(crate) fn widen(self, range: TimeRange) -> TimeRange {
        if range.is_empty() { range } else { TimeRange::new(self.floor(range.start), self.ceil(range.end)) }
    }

    /// A range in order, in pieces of at most `size` intervals. There can be millions, so they are not collected.
    pub(crate) fn cut(self, range: TimeRange, size: Option<u64>) -> impl Iterator<Item = TimeRange> {
        let size = size.and_then(|size| i64::try_from(size).ok());
        let from = move |start: Timestamp| {
            let end = size.map_or(range.end, |size| self.shift(start, size).min(range.end));
            Some(TimeRange::new(start, end)).filter(|piece| !piece.is_empty())
        };
        std::iter::successors(from(range.start), move |piece| from(piece.end))
    }

    /// How many intervals the range touches.
    pub(crate) fn count(self, range: TimeRange) -> u64 {
        if range.is_empty() { 0 } else { self.number(range.last()).abs_diff(self.number(range.start)) + 1 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::at;

    #[test]
    fn months_and_years_follow_the_calendar() {
        assert_eq!(Unit::Month.shift(at("2024-01-31T06:00:00"), 1), at("2024-02-01"));
        assert_eq!(Unit::Year.shift(at("2024-05-05"), -2), at("2022-01-01"));
        assert_eq!(Unit::Month.count(TimeRange::new(at("2023-11-01"), at("2024-03-01"))), 4);
        assert_eq!(Unit::Month.shift(at("2024-01-01"), i64::MAX), Timestamp::MAX);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn every_instant_is_in_one_interval(micros in -40_000 * DAY..40_000 * DAY, unit in 0..7usize, count in 1..50u32) {
            let time = Timestamp::from_micros(micros);
            let unit = Unit::ALL[unit];
            prop_assert!(unit.floor(time) <= time && time < unit.shift(time, 1));
            let range = TimeRange::new(unit.floor(time), unit.shift(time, count.into()));
            prop_assert_eq!(unit.count(range), u64::from(count));
            prop_assert_eq!(unit.widen(range), range);
        }
    }
}
