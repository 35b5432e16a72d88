//! Dates, times and their differences, as Python's `datetime` has them. The only zone is UTC.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{DynObject, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};

use super::arguments::bind;
use super::globals::{Module, function};
use super::{Result, invalid, operators};
use crate::Timestamp;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND};
use crate::macros::predefined::{TimeType, midnight};

const UTC: &str = "UTC";
/// The parts of a time, each with its `strftime` code. A date has the first three.
const PARTS: [(&str, &str); 7] = [
    ("year", "%Y"),
    ("month", "%m"),
    ("day", "%d"),
    ("hour", "%H"),
    ("minute", "%M"),
    ("second", "%S"),
    ("microsecond", "%f"),
];

#[derive(Debug)]
pub(in crate::macros::jinja) struct Time(pub(in crate::macros::jinja) Timestamp, pub(in crate::macros::jinja) TimeType);

/// A `timedelta`, in microseconds.
#[derive(Debug)]
struct Span(i64);

/// What `isocalendar` gives: a sequence whose items also have names.
#[derive(Debug)]
struct Week([i64; 3]);

fn out_of_range() -> Error {
    invalid("there is no such date or time")
}

impl Time {
    fn at(micros: i128, of: TimeType) -> Result {
        let time = Timestamp::from_micros(i64::try_from(micros).map_err(|_| out_of_range())?);
        if i128::from(time.micros()) != micros {
            return Err(out_of_range());
        }
        Ok(Value::from_object(Self(if of == TimeType::Date { midnight(time) } else { time }, of)))
    }

    /// Takes the parts that the arguments leave out from another time. Without one, a date must be given.
    fn build(arguments: &[Value], like: Option<&Self>, of: TimeType) -> Result {
        let [parts @ .., zone] =
            bind(arguments, ["year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo"])?;
        if of == TimeType::Date && parts[3..].iter().chain([&zone]).any(|part| part.given.is_some()) {
            return Err(invalid("a date has only `year`, `month` and `day`"));
        }
        let mut numbers = [0; 7];
        for (index, part) in parts.iter().enumerate() {
            let default = like.map(|time| time.number(PARTS[index].1)).or((index > 2).then_some(0));
            numbers[index] = part.optional_integer()?.or(default).map_or_else(|| part.integer(), Ok)?;
        }
        let [year, month, day, hour, minute, second, microsecond] = numbers;
        let text = format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}");
        let is_valid = second < 60 && (0..SECOND).contains(&microsecond);
        let civil = text.parse().ok().filter(|_| is_valid).ok_or_else(out_of_range)?;
        let of = zone.given.as_ref().map_or(Ok(of), zoned)?;
        Self::at(micros_of(civil) + i128::from(microsecond), of)
    }

    fn number(&self, code: &str) -> i64 {
        self.0.format(code).and_then(|digits| digits.parse().ok()).unwrap_or_default()
    }

    pub(super) fn strftime(&self, pattern: &str) -> Result<String> {
        let mut written = String::new();
        let mut rest = pattern;
        while let Some(at) = rest.find('%') {
            let (before, from) = rest.split_at(at);
            let last = from[1..].find(|next: char| next.is_ascii_alphabetic() || next == '%');
            let (code, after) = from.split_at(last.map_or(from.len(), |last| last + 2));
            let code = match code {
                "%c" => "%a %b %e %H:%M:%S %Y",
                "%x" => "%m/%d/%y",
                "%X" => "%H:%M:%S",
                "%z" | "%Z" if self.1 != TimeType::TimestampTz => "",
                other => other,
            };
            written += before;
            written += &self.0.format(code).ok_or_else(|| invalid(format!("`{code}` is not a `strftime` code")))?;
            rest = after;
        }
        Ok(written + rest)
    }

    fn isoformat(&self, arguments: &[Value]) -> Result {
        let [separator, precision] = bind(arguments, ["sep", "timespec"])?;
        let clock = match precision.optional_text()?.unwrap_or("auto") {
            _ if self.1 == TimeType::Date => return Ok(self.0.date().into()),
            "hours" => "%H",
            "minutes" => "%H:%M",
            "auto" if self.number("%f") == 0 => "%H:%M:%S",
            "seconds" => "%H:%M:%S",
            "milliseconds" => "%H:%M:%S.%3f",
            "auto" | "microseconds" => "%H:%M:%S.%f",
            _ => return Err(precision.wrong("a unit such as `seconds`")),
        };
        let zone = if self.1 == TimeType::TimestampTz { "+00:00" } else { "" };
        Ok([&self.0.date(), separator.optional_text()?.unwrap_or("T"), &self.strftime(clock)?, zone].concat().into())
    }

    fn timetuple(&self) -> Value {
        let names = ["tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec"];
        let parts = names.into_iter().zip(PARTS).map(|(name, (_, code))| (name, self.number(code)));
        let others = [("tm_wday", self.number("%u") - 1), ("tm_yday", self.number("%j"))];
        Module::of(parts.chain(others).map(|(name, number)| (name, number.into())))
    }
}

fn micros_of(civil: jiff::civil::DateTime) -> i128 {
    civil.duration_since(jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0)).as_micros()
}

fn zoned(zone: &Value) -> Result<TimeType> {
    match zone.as_str() {
        Some(UTC) => Ok(TimeType::TimestampTz),
        _ if zone.is_none() => Ok(TimeType::Timestamp),
        _ => Err(invalid("the only time zone is UTC")),
    }
}

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match key.as_str()? {
            "tzinfo" => Some((self.1 == TimeType::TimestampTz).then_some(UTC).into()),
            name => PARTS.iter().find(|(part, _)| *part == name).map(|(_, code)| self.number(code).into()),
        }
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result {
        let micros = self.0.micros();
        Ok(match (method, arguments) {
            ("strftime", _) => bind(arguments, ["format"]).and_then(|[pattern]| self.strftime(pattern.text()?))?.into(),
            ("isoformat", _) => self.isoformat(arguments)?,
            ("replace", _) => Self::build(arguments, Some(self), self.1)?,
            ("astimezone", [zone]) => zoned(zone).and_then(|_| Self::at(micros.into(), TimeType::TimestampTz))?,
            ("ctime", []) => self.strftime("%c")?.into(),
            ("date", []) => Self::at(micros.into(), TimeType::Date)?,
            ("time", []) => self.0.date_time().split(' ').next_back().into(),
            ("timestamp", []) => (micros as f64 / SECOND as f64).into(),
            ("timetuple", []) => self.timetuple(),
            ("toordinal", []) => ((micros - Timestamp::MIN.micros()) / DAY + 1).into(),
            ("isocalendar", []) => Value::from_object(Week(["%G", "%V", "%u"].map(|code| self.number(code)))),
            ("isoweekday", []) => self.number("%u").into(),
            ("weekday", []) => (self.number("%u") - 1).into(),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        })
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1.text(self.0))
    }
}

impl Object for Week {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let named = || ["year", "week", "weekday"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(key.as_usize().or_else(named)?).map(|number| (*number).into())
    }

    fn enumerate(self: &Arc<Self>) -> minijinja::value::Enumerator {
        minijinja::value::Enumerator::Seq(self.0.len())
    }
}

impl Span {
    fn of(micros: Option<i128>) -> Result {
        let micros = micros.and_then(|micros| i64::try_from(micros).ok());
        micros.map(|micros| Value::from_object(Self(micros))).ok_or_else(|| invalid("the timedelta is out of range"))
    }

    fn build(arguments: &[Value]) -> Result {
        let parts = bind(arguments, ["days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"])?;
        let mut micros = Some(0);
        for (part, unit) in parts.iter().zip([DAY, SECOND, 1, 1000, MINUTE, HOUR, 7 * DAY]) {
            let Some(count) = &part.given else { continue };
            operators::float(count).ok_or_else(|| part.wrong("a number"))?;
            micros = micros.zip(scaled(unit.into(), count)).and_then(|(sum, more): (i128, _)| sum.checked_add(more));
        }
        Self::of(micros)
    }

    fn parts(&self) -> [(&'static str, i64); 3] {
        let rest = self.0.rem_euclid(DAY);
        [("days", self.0.div_euclid(DAY)), ("seconds", rest / SECOND), ("microseconds", rest % SECOND)]
    }
}

fn rounded(micros: f64) -> Option<i128> {
    micros.is_finite().then(|| micros.round_ties_even() as i128)
}

fn scaled(micros: i128, factor: &Value) -> Option<i128> {
    match operators::integer(factor) {
        Some(whole) => micros.checked_mul(whole),
        None => rounded(micros as f64 * operators::float(factor)?),
    }
}

impl Object for Span {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0 != 0
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.parts().into_iter().find(|(name, _)| key.as_str() == Some(name)).map(|(_, number)| number.into())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result {
        match (method, arguments) {
            ("total_seconds", []) => Ok((self.0 as f64 / SECOND as f64).into()),
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [days, seconds, micros] = self.parts().map(|(_, number)| number);
        if days != 0 {
            write!(f, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(f, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if micros == 0 { Ok(()) } else { write!(f, ".{micros:06}") }
    }
}

/// The outcome of an operator, if it works on these.
pub(super) fn apply(left: &Value, sign: &str, right: &Value) -> Option<Result> {
    let span = |value: &Value| value.downcast_object_ref::<Span>().map(|span| i128::from(span.0));
    if let Some(Time(time, of)) = left.downcast_object_ref::<Time>() {
        let micros = i128::from(time.micros());
        if let Some(other) = right.downcast_object_ref::<Time>() {
            return (sign == "-").then(|| Span::of(Some(micros - i128::from(other.0.micros()))));
        }
        // A date moves by whole days.
        let step = span(right)?;
        let step = if *of == TimeType::Date { step - step.rem_euclid(DAY.into()) } else { step };
        return ["+", "-"]
            .contains(&sign)
            .then(|| Time::at(if sign == "+" { micros + step } else { micros - step }, *of));
    }
    Some(match (span(left), sign, span(right)) {
        (Some(first), "+" | "-" | "%", Some(second)) => Span::of(operators::on_integers(first, sign, second)),
        (Some(first), "/" | "//", Some(second)) => operators::apply(&first.into(), sign, &second.into()),
        (Some(_), "+", None) if right.downcast_object_ref::<Time>().is_some() => return apply(right, sign, left),
        (Some(micros), "*", None) if right.is_number() => Span::of(scaled(micros, right)),
        (None, "*", Some(micros)) if left.is_number() => Span::of(scaled(micros, left)),
        (Some(micros), "/", None) => Span::of(rounded(micros as f64 / operators::float(right)?)),
        (Some(micros), "//", None) => Span::of(operators::on_integers(micros, sign, operators::integer(right)?)),
        _ => return None,
    })
}

/// How Python shows a time or a difference within a list.
pub(super) fn repr(value: &Value) -> Option<String> {
    if let Some(span) = value.downcast_object_ref::<Span>() {
        let parts = span.parts().into_iter().filter(|(_, number)| *number != 0);
        let parts: Vec<_> = parts.map(|(name, number)| format!("{name}={number}")).collect();
        return Some(format!("datetime.timedelta({})", if parts.is_empty() { "0".into() } else { parts.join(", ") }));
    }
    let time = value.downcast_object_ref::<Time>()?;
    let numbers = PARTS.map(|(_, code)| time.number(code));
    let count = numbers.iter().rposition(|number| *number != 0).map_or(0, |last| last + 1).max(5);
    let listed = |count: usize| numbers[..count].iter().map(i64::to_string).collect::<Vec<_>>().join(", ");
    Some(match time.1 {
        TimeType::Date => format!("datetime.date({})", listed(3)),
        TimeType::Timestamp => format!("datetime.datetime({})", listed(count)),
        TimeType::TimestampTz => format!("datetime.datetime({}, tzinfo=datetime.timezone.utc)", listed(count)),
    })
}

fn from_text(arguments: &[Value], is_date: bool) -> Result {
    let [text] = bind(arguments, ["date_string"])?;
    let text = text.text()?;
    let in_utc = text.strip_suffix("+00:00").or_else(|| text.strip_suffix('Z'));
    let local = in_utc.unwrap_or(text);
    if local.get(10..).is_some_and(|clock| clock.contains(['+', '-'])) {
        return Err(invalid("the only time zone is UTC"));
    }
    let of = if in_utc.is_some() { TimeType::TimestampTz } else { TimeType::Timestamp };
    Time::at(micros_of(local.parse().map_err(|_| out_of_range())?), if is_date { TimeType::Date } else { of })
}

fn strptime(arguments: &[Value]) -> Result {
    let [text, pattern] = bind(arguments, ["date_string", "format"])?;
    let unreadable = |_| invalid("the text is no time in that format");
    let mut parts = jiff::fmt::strtime::parse(pattern.text()?, text.text()?).map_err(unreadable)?;
    if parts.to_date().is_err() {
        parts.set_year(parts.year().or(Some(1900))).map_err(unreadable)?;
        parts.set_month(parts.month().or(Some(1))).map_err(unreadable)?;
        parts.set_day(parts.day().or(Some(1))).map_err(unreadable)?;
    }
    let of = match parts.offset() {
        Some(offset) if offset.is_zero() => TimeType::TimestampTz,
        Some(_) => return Err(invalid("the only time zone is UTC")),
        None => TimeType::Timestamp,
    };
    Time::at(micros_of(parts.to_datetime().map_err(unreadable)?), of)
}

/// `modules.datetime`, as dbt offers it.
pub(super) fn module() -> Value {
    let clock = || function(|_| Err(invalid("a model cannot read the clock; use `execution_dt` or `execution_date`")));
    let date = [("fromisoformat", function(|arguments| from_text(arguments, true))), ("today", clock())];
    let datetime = [
        ("fromisoformat", function(|arguments| from_text(arguments, false))),
        ("strptime", function(strptime)),
        ("now", clock()),
        ("today", clock()),
        ("utcnow", clock()),
    ];
    Module::of([
        ("date", Module::class(Some(|arguments| Time::build(arguments, None, TimeType::Date)), date)),
        ("datetime", Module::class(Some(|arguments| Time::build(arguments, None, TimeType::Timestamp)), datetime)),
        ("timedelta", function(Span::build)),
        ("timezone", Module::of([("utc", UTC.into())])),
    ])
}
