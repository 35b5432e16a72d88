//! The variables that come from the context: times, the stage, the model and the environment.

use super::expander::Expander;
use super::{Context, RuntimeStage};
use crate::adapter::Dialect;
use crate::base::time::{DAY, HOUR};
use crate::{Error, Result, Timestamp};

const MOMENTS: [&str; 4] = ["start", "end", "execution", "latest"];
const FORMS: [&str; 9] = ["dt", "dtntz", "date", "ds", "ts", "tstz", "epoch", "millis", "hour"];
const RUNTIME: [&str; 6] = ["runtime_stage", "this_model", "this_env", "model_kind_name", "schemas", "views"];

pub(super) enum Predefined {
    Time(Timestamp, TimeType),
    Text(String),
    Integer(i64),
    Float(f64),
    /// A quoted name.
    Table(String),
    Texts(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TimeType {
    Date,
    Timestamp,
    TimestampTz,
}

impl TimeType {
    pub(super) fn text(self, time: Timestamp) -> String {
        match self {
            Self::Date => time.date(),
            Self::Timestamp => time.date_time(),
            Self::TimestampTz => time.date_time() + "+00:00",
        }
    }

    pub(super) fn sql(self, time: Timestamp, dialect: &Dialect) -> String {
        let data_type = match self {
            Self::Date => &dialect.types.date,
            Self::Timestamp => &dialect.types.timestamp,
            Self::TimestampTz => &dialect.types.timestamp_tz,
        };
        format!("CAST({} AS {data_type})", dialect.string(&self.text(time)))
    }
}

impl Predefined {
    pub(super) fn sql(self, dialect: &Dialect) -> String {
        match self {
            Self::Time(time, time_type) => time_type.sql(time, dialect),
            Self::Text(text) => dialect.string(&text),
            Self::Integer(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Table(name) => name,
            Self::Texts(texts) => {
                format!("({})", texts.iter().map(|text| dialect.string(text)).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub(crate) fn names() -> impl Iterator<Item = String> {
    let times = MOMENTS.into_iter().flat_map(|moment| FORMS.map(|form| format!("{moment}_{form}")));
    times.chain(RUNTIME.map(str::to_owned))
}

pub(super) fn midnight(time: Timestamp) -> Timestamp {
    time.plus(-time.micros().rem_euclid(DAY))
}

fn time(name: &str, context: &Context) -> Option<Predefined> {
    let (moment, form) = name.split_once('_')?;
    let time = match moment {
        "start" => context.range.start,
        "end" => context.range.last(),
        "execution" | "latest" => context.execution_time,
        _ => return None,
    };
    let millis = time.micros().div_euclid(1000);
    Some(match form {
        "dt" => Predefined::Time(time, TimeType::TimestampTz),
        "dtntz" => Predefined::Time(time, TimeType::Timestamp),
        "date" => Predefined::Time(midnight(time), TimeType::Date),
        "ds" => Predefined::Text(TimeType::Date.text(time)),
        "ts" => Predefined::Text(TimeType::Timestamp.text(time)),
        "tstz" => Predefined::Text(TimeType::TimestampTz.text(time)),
        "epoch" => Predefined::Float(millis as f64 / 1000.0),
        "millis" => Predefined::Integer(millis),
        "hour" => Predefined::Integer(time.micros().rem_euclid(DAY) / HOUR),
        _ => return None,
    })
}

impl Expander<'_> {
    pub(super) fn predefined(&mut self, name: &str) -> Result<Option<Predefined>> {
        let context = self.context;
        let stand_in = (context.stage == RuntimeStage::Loading).then_some(name);
        let text = |text: Option<&str>| text.or(stand_in).map(|text| Predefined::Text(text.to_owned()));
        let value = match name {
            "runtime_stage" if self.is_stage_final => return Ok(text(Some(context.stage.name()))),
            "runtime_stage" => text(Some(context.stage.name())),
            "this_env" => text(context.environment),
            "model_kind_name" => text(context.kind_name),
            "schemas" => Some(Predefined::Texts(context.schemas.to_vec())),
            "views" => Some(Predefined::Texts(context.views.to_vec())),
            "this_model" => {
                let table = context.this_model.map(|table| context.names.sql(table));
                table.or_else(|| stand_in.map(|name| self.dialect.quote(name))).map(Predefined::Table)
            }
            _ => {
                let value = time(name, context);
                self.unstable_reads += usize::from(value.is_some());
                // An hour while loading is a number that someone could well write in its place.
                self.varies |= value.is_some() && name.ends_with("_hour");
                return Ok(value);
            }
        };
        self.unstable_reads += 1;
        self.varies |= name != "this_model";
        value
            .map(Some)
            .ok_or_else(|| Error::project(format!("`@{name}` has no value at the stage `{}`", context.stage.name())))
    }
}
