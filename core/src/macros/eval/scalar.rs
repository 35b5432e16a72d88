//! The values of constant expressions, and what can be done with them.

use std::cmp::Ordering;

use crate::adapter::Dialect;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND};
use crate::macros::predefined::{TimeType, midnight};
use crate::{Error, Result, Timestamp};

#[derive(Clone, Debug, PartialEq)]
pub(in crate::macros) enum Scalar {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    Time(Timestamp, TimeType),
    /// A length of time, in months and microseconds.
    Interval(i64, i64),
    /// An identifier, which equals only itself.
    Name(String),
    List(Vec<Scalar>),
}

use Scalar::{Boolean, Float, Integer, Interval, List, Name, Null, Text, Time};

pub(super) fn finite(number: f64) -> Result<Scalar> {
    if number.is_finite() { Ok(Float(number)) } else { Err(Error::project("the result is not a finite number")) }
}

pub(super) fn whole(number: f64) -> Result<Scalar> {
    if number.abs() < 9e18 { Ok(Integer(number as i64)) } else { Err(too_large()) }
}

pub(super) fn too_large() -> Error {
    Error::project("the number is too large")
}

impl Scalar {
    pub(super) fn number(text: &str) -> Result<Self> {
        let digits = text.trim().replace('_', "");
        if digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.is_empty() {
            return digits.parse().map(Integer).map_err(|_| too_large());
        }
        let float = || digits.parse().map_err(|_| Error::project(format!("`{text}` is not a number"))).and_then(finite);
        digits.parse().map(Integer).or_else(|_| float())
    }

    /// So many of a unit such as `day` or `WEEKS`.
    pub(super) fn interval(count: i64, unit: &str) -> Result<Self> {
        let (months, micros) = match unit.to_uppercase().trim_end_matches('S') {
            "YEAR" => (12, 0),
            "QUARTER" => (3, 0),
            "MONTH" => (1, 0),
            "WEEK" => (0, 7 * DAY),
            "DAY" => (0, DAY),
            "HOUR" => (0, HOUR),
            "MINUTE" => (0, MINUTE),
            "SECOND" => (0, SECOND),
            _ => return Err(Error::project(format!("`{unit}` is not a unit of time"))),
        };
        let micros = count.checked_mul(micros).filter(|_| count.unsigned_abs() < 1 << 40).ok_or_else(too_large)?;
        Ok(Interval(count * months, micros))
    }

    /// Anything is true but false, NULL, zero and what is empty.
    pub(in crate::macros) fn is_true(&self) -> bool {
        match self {
            Null => false,
            Text(text) => !text.is_empty(),
            List(items) => !items.is_empty(),
            Interval(0, 0) => false,
            _ => self.float() != Some(0.0),
        }
    }

    pub(in crate::macros) fn sql(&self, dialect: &Dialect) -> String {
        match self {
            Text(text) => dialect.string(text),
            Time(time, time_type) => time_type.sql(*time, dialect),
            List(items) => format!("({})", items.iter().map(|item| item.sql(dialect)).collect::<Vec<_>>().join(", ")),
            _ => self.text(),
        }
    }

    pub(super) fn text(&self) -> String {
        match self {
            Null => "NULL".to_owned(),
            Boolean(truth) => truth.to_string().to_uppercase(),
            Integer(number) => number.to_string(),
            Float(number) => format!("{number:?}"),
            Text(text) | Name(text) => text.clone(),
            Time(time, time_type) => time_type.text(*time),
            Interval(0, micros) if micros % DAY == 0 => format!("INTERVAL '{}' DAY", micros / DAY),
            Interval(0, micros) => format!("INTERVAL '{}' SECOND", *micros as f64 / SECOND as f64),
            Interval(months, _) => format!("INTERVAL '{months}' MONTH"),
            List(items) => items.iter().map(Self::text).collect::<Vec<_>>().join(", "),
        }
    }

    fn float(&self) -> Option<f64> {
        match self {
            Boolean(truth) => Some(f64::from(*truth)),
            Integer(number) => Some(*number as f64),
            Float(number) => Some(*number),
            _ => None,
        }
    }

    pub(super) fn require_float(&self) -> Result<f64> {
        self.float().ok_or_else(|| Error::project(format!("`{}` is not a number", self.text())))
    }

    pub(super) fn time(&self) -> Result<Timestamp> {
        match self {
            Time(time, _) => Ok(*time),
            _ => self.text().parse().map_err(|_| Error::project(format!("`{}` is not a date", self.text()))),
        }
    }

    pub(super) fn into_list(self) -> Vec<Self> {
        if let List(items) = self { items } else { vec![self] }
    }

    /// Values of different types are not the same.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Name(left), Name(right)) => left.eq_ignore_ascii_case(right),
            (Null | Name(_) | List(_), _) | (_, Null | Name(_) | List(_)) => self == other,
            _ => matches!(self.order(other), Ok(Some(Ordering::Equal))),
        }
    }

    pub(super) fn equals(&self, other: &Self) -> Option<bool> {
        (*self != Null && *other != Null).then(|| self.is_same(other))
    }

    pub(super) fn order(&self, other: &Self) -> Result<Option<Ordering>> {
        Ok(match (self, other) {
            (Null, _) | (_, Null) => None,
            (Integer(left), Integer(right)) => Some(left.cmp(right)),
            (Text(left), Text(right)) => Some(left.cmp(right)),
            (Interval(0, left), Interval(0, right)) | (Interval(left, 0), Interval(right, 0)) => Some(left.cmp(right)),
            (Time(..), _) | (_, Time(..)) => Some(self.time()?.cmp(&other.time()?)),
            _ => self.require_float()?.partial_cmp(&other.require_float()?),
        })
    }

    pub(super) fn is_like(&self, pattern: &Self, flags: &str) -> Result<Option<bool>> {
        if *self == Null || *pattern == Null {
            return Ok(None);
        }
        let pattern = regex::escape(&pattern.text()).replace('%', ".*").replace('_', ".");
        let regex = regex::Regex::new(&format!("{flags}(?s)^{pattern}$"))
            .map_err(|_| Error::project("the pattern is too long"))?;
        Ok(Some(regex.is_match(&self.text())))
    }

    /// Division never truncates, and a remainder has the sign of the divisor.
    pub(super) fn combine(self, operator: &str, other: Self) -> Result<Self> {
        let checked = |result: Option<i64>| result.map(Integer).ok_or_else(too_large);
        match (self, operator, other) {
            (Null, _, _) | (_, _, Null) => Ok(Null),
            (Text(left), "||", right) => Ok(Text(left + &right.text())),
            (left, "||", right) => Ok(Text(left.text() + &right.text())),
            (Text(left), "+", Text(right)) => Ok(Text(left + &right)),
            (Time(left, _), "-", Time(right, _)) => Ok(Interval(0, left.micros() - right.micros())),
            (Time(time, time_type), "+" | "-", Interval(months, micros)) => {
                let sign = if operator == "-" { -1 } else { 1 };
                let time = time.plus_months(sign * months).ok_or_else(too_large)?.plus(micros.saturating_mul(sign));
                let is_widened = time_type == TimeType::Date && micros % DAY != 0;
                Ok(Time(time, if is_widened { TimeType::Timestamp } else { time_type }))
            }
            (interval @ Interval(..), "+", time @ Time(..)) => time.combine("+", interval),
            (Integer(left), "&", Integer(right)) => Ok(Integer(left & right)),
            (Integer(left), "|", Integer(right)) => Ok(Integer(left | right)),
            (_, "&" | "|", _) => Err(Error::project(format!("`{operator}` takes whole numbers"))),
            (_, "/" | "%", right) if right.float() == Some(0.0) => Err(Error::project("division by zero")),
            (Integer(left), "+", Integer(right)) => checked(left.checked_add(right)),
            (Integer(left), "-", Integer(right)) => checked(left.checked_sub(right)),
            (Integer(left), "*", Integer(right)) => checked(left.checked_mul(right)),
            (Integer(left), "%", Integer(right)) => {
                checked(left.checked_rem(right).and_then(|rest| rest.checked_add(right)?.checked_rem(right)))
            }
            (left, _, right) => {
                let left = left.require_float()?;
                let right = right.require_float()?;
                finite(match operator {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left * right,
                    "/" => left / right,
                    _ => left - right * (left / right).floor(),
                })
            }
        }
    }

    pub(super) fn cast(self, data_type: &str) -> Result<Self> {
        let number = |value: Self| if let Text(text) = &value { Self::number(text) } else { Ok(value) };
        match data_type {
            _ if self == Null => Ok(Null),
            "TEXT" | "STRING" | "VARCHAR" | "CHAR" => Ok(Text(self.text())),
            "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" | "INT64" => match number(self)? {
                Integer(number) => Ok(Integer(number)),
                other => whole(other.require_float()?),
            },
            "DOUBLE" | "FLOAT" | "REAL" | "FLOAT64" | "DECIMAL" | "NUMERIC" => finite(number(self)?.require_float()?),
            "BOOL" | "BOOLEAN" => Ok(Boolean(self.is_true() && !self.text().eq_ignore_ascii_case("false"))),
            "DATE" => Ok(Time(midnight(self.time()?), TimeType::Date)),
            "TIMESTAMP" | "DATETIME" | "TIMESTAMP_NTZ" | "TIMESTAMPNTZ" => Ok(Time(self.time()?, TimeType::Timestamp)),
            "TIMESTAMPTZ" | "TIMESTAMP_TZ" | "TIMESTAMP_LTZ" => Ok(Time(self.time()?, TimeType::TimestampTz)),
            _ => Err(Error::project(format!("`{data_type}` is not supported here"))),
        }
    }
}
