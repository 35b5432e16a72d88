//! A project's variables as templates see them.

use minijinja::value::ValueKind;
use minijinja::{ErrorKind, Value as Jinja};
use serde_json::Value as Json;

use super::python::{self, Time};
use crate::macros::predefined::Predefined;

pub(super) fn from_json(json: &Json) -> Result<Jinja, minijinja::Error> {
    match json {
        Json::Null => Ok(Jinja::from(())),
        Json::Bool(truth) => Ok(Jinja::from(*truth)),
        Json::Number(number) => Ok(number.as_i128().map_or_else(|| Jinja::from(number.as_f64()), Jinja::from)),
        Json::String(text) => Ok(Jinja::from(text)),
        Json::Array(items) => python::list(items.iter().map(from_json).collect::<Result<_, _>>()?),
        Json::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| Ok((Jinja::from(key), from_json(value)?)));
            python::dictionary(entries.collect::<Result<_, minijinja::Error>>()?)
        }
    }
}

/// What JSON has no form for, such as a time, becomes its text.
pub(super) fn to_json(value: &Jinja) -> Result<Json, minijinja::Error> {
    let refuse =
        |what: &str| minijinja::Error::new(ErrorKind::InvalidOperation, format!("Python cannot be given {what}"));
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Json::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => i64::try_from(value.clone())?.into(),
        ValueKind::Number => f64::try_from(value.clone())?.into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| to_json(&item)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let entry = |key: Jinja| {
                let name = key.as_str().ok_or_else(|| refuse("a dictionary whose keys are not text"))?;
                Ok((name.to_owned(), to_json(&value.get_item(&key)?)?))
            };
            Json::Object(value.try_iter()?.map(entry).collect::<Result<_, minijinja::Error>>()?)
        }
        _ => value.to_string().into(),
    })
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
