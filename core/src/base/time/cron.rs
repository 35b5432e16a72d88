//! When a model runs.

use jiff::tz::TimeZone;

use super::{SECOND, Timestamp, Unit};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Cron {
    pattern: croner::Cron,
    zone: TimeZone,
}

impl Cron {
    /// Reads five cron fields or an alias such as `@daily`, in the named time zone or else in UTC.
    pub(crate) fn parse(expression: &str, zone: Option<&str>) -> Result<Self> {
        let invalid = |reason: &dyn std::fmt::Display| {
            Error::project(format!("`{expression}` is not a cron expression: {reason}"))
                .with_hint("write five fields, like '0 5 * * *', or one of @hourly, @daily, @weekly, @monthly, @yearly")
        };
        let text = if expression.trim().eq_ignore_ascii_case("@midnight") { "@daily" } else { expression.trim() };
        let parser = croner::parser::CronParser::builder().seconds(croner::parser::Seconds::Disallowed);
        let pattern = parser.sloppy_ranges(true).build().parse(&unwrapped(text)).map_err(|error| invalid(&error))?;
        let zone = match zone {
            None => TimeZone::UTC,
            Some(name) => TimeZone::get(name).map_err(|_| {
                Error::project(format!("`{name}` is not a time zone")).with_hint("use a name like 'Europe/Paris'")
            })?,
        };
        Ok(Self { pattern, zone })
    }

    /// The latest time at which it fired, up to and including `time`.
    pub(crate) fn floor(&self, time: Timestamp) -> Timestamp {
        let second = time.plus(-time.0.rem_euclid(SECOND)).zoned(self.zone.clone());
        let found = self.pattern.find_previous_occurrence(&second, true);
        found.map_or(Timestamp::MIN, |found| Timestamp::from_micros(found.timestamp().as_microsecond()).min(time))
    }

    /// The earliest time at which it fires, from `time` on.
    pub(crate) fn ceil(&self, time: Timestamp) -> Timestamp {
        if self.floor(time) == time { time } else { self.next_in(time, &self.zone) }
    }

    fn next_in(&self, time: Timestamp, zone: &TimeZone) -> Timestamp {
        let found = self.pattern.find_next_occurrence(&time.zoned(zone.clone()), false);
        found.map_or(Timestamp::MAX, |found| Timestamp::from_micros(found.timestamp().as_microsecond()))
    }

    /// The longest unit that fits between any two runs.
    pub(crate) fn unit(&self) -> Result<Unit> {
        // Sampled in UTC from a fixed date, so that neither today's date nor a clock change alters the answer.
        let runs = std::iter::successors(Some(Timestamp::EPOCH), |time| Some(self.next_in(*time, &TimeZone::UTC)));
        let runs: Vec<_> = runs.skip(1).take(16).take_while(|time| *time < Timestamp::MAX).collect();
        let text = self.pattern.as_str();
        let gap = runs.windows(2).map(|pair| pair[1].0 - pair[0].0).min();
        let gap = gap.ok_or_else(|| Error::project(format!("the cron expression `{text}` never fires")))?;
        Unit::ALL.into_iter().rfind(|unit| unit.shortest() <= gap).ok_or_else(|| {
            Error::project(format!("the cron expression `{text}` fires more often than every five minutes"))
                .with_hint("five minutes is the shortest interval")
        })
    }
}

/// Writes each range of numbers that wraps around, like the hours `22-2`, as two that do not.
fn unwrapped(expression: &str) -> String {
    const LIMITS: [(u8, u8); 5] = [(0, 59), (0, 23), (1, 31), (1, 12), (0, 7)];
    let halves = |item: &str, (least, most): (u8, u8)| {
        let (from, to) = item.split_once('-')?;
        (from.parse::<u8>().ok()? > to.parse().ok()?).then(|| format!("{from}-{most},{least}-{to}"))
    };
    let field = |(index, field): (usize, &str)| {
        let item = |item| LIMITS.get(index).and_then(|limits| halves(item, *limits)).unwrap_or_else(|| item.to_owned());
        field.split(',').map(item).collect::<Vec<_>>().join(",")
    };
    expression.split_whitespace().enumerate().map(field).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    #[test]
    fn the_unit_is_the_longest_that_fits() {
        for (expression, unit) in [
            ("@daily", Unit::Day),
            ("@weekly", Unit::Day),
            ("@monthly", Unit::Month),
            ("@yearly", Unit::Year),
            ("0 5,17 * * *", Unit::Hour),
            ("0/20 * * * *", Unit::QuarterHour),
        ] {
            assert_eq!(Cron::parse(expression, Some("America/New_York")).unwrap().unit().unwrap(), unit);
        }
        assert!(Cron::parse("* * * * *", None).unwrap().unit().is_err());
        assert!(Cron::parse("daily", None).is_err());
    }

    #[test]
    fn a_range_can_wrap_around() {
        let nights = Cron::parse("0 22-2 * * *", None).unwrap();
        assert_eq!(nights.floor(at("2024-01-04T12:00:00")), at("2024-01-04T02:00:00"));
        assert_eq!(nights.ceil(at("2024-01-04T12:00:00")), at("2024-01-04T22:00:00"));
        let weekends = Cron::parse("0 0 * * 6-1", None).unwrap();
        assert_eq!(weekends.floor(at("2024-01-04T12:00:00")), at("2024-01-01"));
        assert_eq!(weekends.ceil(at("2024-01-06T12:00:00")), at("2024-01-07"));
    }

    #[test]
    fn floor_follows_the_time_zone() {
        let cron = Cron::parse("0 5 * * *", Some("America/New_York")).unwrap();
        assert_eq!(cron.floor(at("2024-01-04T10:00:00.5")), at("2024-01-04T10:00:00"));
        assert_eq!(cron.floor(at("2024-07-04T08:59:59")), at("2024-07-03T09:00:00"));
    }
}
