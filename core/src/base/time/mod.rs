//! Instants, ranges of time, and the schedules that cut time into intervals. Everything is UTC.

mod cron;
mod parse;
mod range;
mod unit;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use cron::Cron;
pub use range::{RangeSet, TimeRange};
pub(crate) use unit::Unit;

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// An instant between the years 1 and 9999, to the microsecond.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Timestamp(i64);

impl Timestamp {
    pub(crate) const EPOCH: Self = Self(0);
    pub(crate) const MIN: Self = Self(-719_162 * DAY);
    pub(crate) const MAX: Self = Self(2_932_894 * DAY);

    /// The instant that many microseconds after 1970 began, or the nearest one that can be held.
    pub fn from_micros(micros: i64) -> Self {
        Self(micros.clamp(Self::MIN.0, Self::MAX.0))
    }

    /// The microseconds since 1970 began.
    pub fn micros(self) -> i64 {
        self.0
    }

    /// The real time, for locks and the history of runs. All else goes by the execution time.
    pub(crate) fn clock() -> Self {
        let elapsed = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self::from_micros(i64::try_from(elapsed.as_micros()).unwrap_or(i64::MAX))
    }

    pub(crate) fn plus(self, micros: i64) -> Self {
        Self::from_micros(self.0.saturating_add(micros))
    }

    /// The same day and time so many months later, or that month's last day.
    pub(crate) fn plus_months(self, months: i64) -> Option<Self> {
        self.civil().checked_add(jiff::Span::new().try_months(months).ok()?).ok().map(Self::from_civil)
    }

    /// Formats by `strftime` codes, or gives `None` for a code that does not exist.
    pub(crate) fn format(self, pattern: &str) -> Option<String> {
        // As in Python, `%f` is always six digits.
        let pattern = pattern.replace("%f", "%6f");
        jiff::fmt::strtime::format(&pattern, &self.zoned(jiff::tz::TimeZone::UTC)).ok()
    }

    /// Like `2024-01-31`.
    pub(crate) fn date(self) -> String {
        self.civil().date().to_string()
    }

    /// Like `2024-01-31 06:00:00`, with microseconds where there are any.
    pub(crate) fn date_time(self) -> String {
        let pattern = if self.0 % SECOND == 0 { "%Y-%m-%d %H:%M:%S" } else { "%Y-%m-%d %H:%M:%S.%6f" };
        self.civil().strftime(pattern).to_string()
    }

    fn is_midnight(self) -> bool {
        self.0 % DAY == 0
    }

    fn zoned(self, zone: jiff::tz::TimeZone) -> jiff::ZonedDateTime {
        jiff::Timestamp::from_microsecond(self.0).unwrap_or_default().to_zoned_datetime(zone)
    }

    fn civil(self) -> jiff::civil::DateTime {
        self.zoned(jiff::tz::TimeZone::UTC).datetime()
    }

    fn from_civil(civil: jiff::civil::DateTime) -> Self {
        let micros = civil.duration_since(Self::EPOCH.civil()).as_micros();
        Self::from_micros(i64::try_from(micros).unwrap_or_default())
    }
}

impl From<i64> for Timestamp {
    fn from(micros: i64) -> Self {
        Self::from_micros(micros)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.date_time())
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
