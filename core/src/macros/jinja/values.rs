//! Variables as templates see them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{DynObject, Object, ObjectRepr};
use minijinja::{ErrorKind, State, Value as Jinja};
use serde_json::Value as Json;

use crate::Timestamp;
use crate::macros::predefined::{Predefined, TimeType, midnight};

pub(super) fn from_json(json: &Json) -> Jinja {
    match json {
        Json::Null => Jinja::from(()),
        Json::Bool(truth) => Jinja::from(*truth),
        Json::Number(number) => number.as_i128().map_or_else(|| Jinja::from(number.as_f64()), Jinja::from),
        Json::String(text) => Jinja::from(text),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(entries) => Jinja::from_pairs(entries.iter().map(|(key, value)| (key, from_json(value)))),
    }
}

pub(super) fn from_predefined(value: Predefined) -> Jinja {
    match value {
        Predefined::Time(time, time_type) => Jinja::from_object(Time(time, time_type)),
        Predefined::Text(text) | Predefined::Table(text) => Jinja::from(text),
        Predefined::Integer(number) => Jinja::from(number),
        Predefined::Float(number) => Jinja::from(number),
        Predefined::Texts(texts) => texts.into_iter().collect(),
    }
}

/// A time with the commonest attributes and methods of Python's dates.
#[derive(Debug)]
struct Time(Timestamp, TimeType);

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let code = match key.as_str()? {
            "year" => "%Y",
            "month" => "%m",
            "day" => "%d",
            "hour" => "%H",
            "minute" => "%M",
            "second" => "%S",
            "microsecond" => "%f",
            _ => return None,
        };
        self.0.format(code)?.parse::<i64>().ok().map(Jinja::from)
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        arguments: &[Jinja],
    ) -> Result<Jinja, minijinja::Error> {
        let weekday = || self.0.format("%u")?.parse::<i64>().ok();
        let result = match (method, arguments) {
            ("strftime", [pattern]) => pattern.as_str().and_then(|pattern| self.0.format(pattern)).map(Jinja::from),
            ("isoformat", []) => Some(Jinja::from(self.1.text(self.0).replace(' ', "T"))),
            ("date", []) => Some(Jinja::from_object(Self(midnight(self.0), TimeType::Date))),
            ("isoweekday", []) => weekday().map(Jinja::from),
            ("weekday", []) => weekday().map(|day| Jinja::from(day - 1)),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        };
        result.ok_or_else(|| minijinja::Error::new(ErrorKind::InvalidOperation, "not a `strftime` format"))
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1.text(self.0))
    }
}
