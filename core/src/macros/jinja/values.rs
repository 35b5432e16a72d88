//! A project's variables as templates see them.

use minijinja::Value as Jinja;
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

pub(super) fn from_predefined(value: Predefined) -> Jinja {
    match value {
        Predefined::Time(time, time_type) => Jinja::from_object(Time(time, time_type)),
        Predefined::Text(text) | Predefined::Table(text) => Jinja::from(text),
        Predefined::Integer(number) => Jinja::from(number),
        Predefined::Float(number) => Jinja::from(number),
        Predefined::Texts(texts) => texts.into_iter().collect(),
    }
}
