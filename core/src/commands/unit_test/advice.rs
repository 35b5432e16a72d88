//! Hints for tests that fail because of something that they leave out.

use super::case::{Input, TestFields, Vars};
use super::data::{Data, TestValue};
use super::position;
use super::shape::Shape;
use crate::model::Model;
use crate::project::yaml::ScalarKind;
use crate::{Error, ErrorKind};

pub(super) const TIMES: &str = "the test's interval is 1970-01-01: give it `start` and `end` under `vars`";

/// Whether the query takes its interval from macros.
pub(super) fn reads_times(model: &Model) -> bool {
    let text = model.query.as_ref().map(|query| query.text.to_lowercase()).unwrap_or_default();
    ["@start_", "@end_", "{{ start_", "{{ end_"].iter().any(|time| text.contains(time))
}

pub(super) fn lacks_times(model: &Model, vars: &Vars) -> bool {
    vars.range == Vars::default().range && reads_times(model)
}

/// Points a complaint about types to a column of dates that is text only because nothing gives its type.
pub(super) fn on_dates_as_text<'s>(
    error: Error,
    body: &TestFields,
    shape: &dyn Fn(&Input) -> Option<&'s Shape>,
) -> Error {
    let headline = error.message().lines().next().unwrap_or_default().to_lowercase();
    let is_about_text = ["varchar", "text", "string"].iter().any(|name| headline.contains(name));
    if error.kind() != ErrorKind::Warehouse || error.hint().is_some() || !is_about_text {
        return error;
    }
    match body.inputs.iter().find_map(|input| Some((input, untyped_dates(input, shape(input))?))) {
        Some((input, column)) => error.with_hint(format!(
            "`{column}` of {} is read as text: give its type under `columns`, or run `sqlweir create_external_models`",
            input.name
        )),
        None => error,
    }
}

fn untyped_dates<'i>(input: &'i Input, shape: Option<&Shape>) -> Option<&'i str> {
    let Data::Rows(table) = &input.data else { return None };
    let known = shape.iter().flat_map(|shape| &shape.columns).filter(|(_, data_type)| data_type.is_some());
    let typed: Vec<_> = known.map(|(name, _)| name).chain(input.columns.iter().map(|(name, _)| name)).collect();
    let is_date = |value: &TestValue| match value {
        TestValue::Scalar(scalar) if scalar.kind == ScalarKind::Text => {
            scalar.text.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok())
        }
        _ => false,
    };
    let mut untyped = table.columns.iter().enumerate().filter(|(_, (name, _))| position(&typed, name).is_none());
    untyped.find(|(index, _)| table.values(&[*index]).any(is_date)).map(|(_, (name, _))| name.as_str())
}
