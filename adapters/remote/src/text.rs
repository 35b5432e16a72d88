//! Numbers and times as the text of a cell, without passing through floating point.

use jiff::SignedDuration;
use jiff::civil::date;

const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// How much of a time a cell shows.
#[derive(Clone, Copy, Debug)]
pub enum TimeStyle {
    /// Like `2024-01-31`.
    Date,
    /// Like `06:00:00.5`.
    Time,
    /// Like `2024-01-31 06:00:00.5`.
    Timestamp,
    /// Like `2024-01-31 06:00:00.5+00`.
    Instant,
}

/// A time that is given in nanoseconds since 1970, or `None` beyond the year 9999.
pub fn time_text(nanos: i128, style: TimeStyle) -> Option<String> {
    let seconds = i64::try_from(nanos / NANOS_PER_SECOND).ok()?;
    let since = SignedDuration::new(seconds, i32::try_from(nanos % NANOS_PER_SECOND).ok()?);
    let time = date(1970, 1, 1).at(0, 0, 0, 0).checked_add(since).ok()?;
    Some(match style {
        TimeStyle::Date => time.date().to_string(),
        TimeStyle::Time => time.time().to_string(),
        TimeStyle::Timestamp => format!("{} {}", time.date(), time.time()),
        TimeStyle::Instant => format!("{} {}+00", time.date(), time.time()),
    })
}

/// A whole number with its last `scale` digits put after a decimal point.
pub fn decimal_text(digits: i128, scale: u8) -> String {
    let mut text = format!("{:0>width$}", digits.unsigned_abs(), width = usize::from(scale) + 1);
    if scale > 0 {
        text.insert(text.len() - usize::from(scale), '.');
    }
    if digits < 0 { format!("-{text}") } else { text }
}

/// A decimal such as `-1.5` or `1.7E9`, times ten to the power of `scale`, without any fraction that remains.
pub fn scaled(number: &str, scale: i32) -> Option<i128> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let shift = exponent.parse::<i32>().ok()?.checked_add(scale)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift < 0 { Some(digits / factor) } else { digits.checked_mul(factor) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_exact_from_the_first_year_to_the_last() {
        let text = |seconds| time_text(scaled(seconds, 9)?, TimeStyle::Timestamp);
        assert_eq!(text("1.7066808005E9").unwrap(), "2024-01-31 06:00:00.5");
        assert_eq!(text("-0.25").unwrap(), "1969-12-31 23:59:59.75");
        assert_eq!(text("-62135596800").unwrap(), "0001-01-01 00:00:00");
        assert_eq!(text("253402300799.999999999").unwrap(), "9999-12-31 23:59:59.999999999");
        assert_eq!([text("253402300800"), text("1e99"), text("soon")], [None, None, None]);
    }

    #[test]
    fn decimals_keep_every_digit() {
        assert_eq!([decimal_text(-5, 2), decimal_text(1250, 2), decimal_text(0, 0)], ["-0.05", "12.50", "0"]);
    }
}
