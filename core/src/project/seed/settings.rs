//! A seed's `csv_settings`.

use std::collections::BTreeMap;

use encoding_rs::Encoding;
use serde_json::Value;

use super::date::Order;
use super::records::{Delimiter, Syntax};
use crate::{Error, Result};

const KEYS: [&str; 13] = [
    "delimiter",
    "quotechar",
    "doublequote",
    "escapechar",
    "skipinitialspace",
    "lineterminator",
    "encoding",
    "na_values",
    "keep_default_na",
    "decimal",
    "thousands",
    "dayfirst",
    "date_format",
];

#[derive(Default)]
pub(super) struct Settings {
    pub(super) delimiter: Option<Delimiter>,
    pub(super) syntax: Syntax,
    pub(super) encoding: Option<&'static Encoding>,
    /// Each spelling of NULL, with the column it is for, if it is not for all.
    pub(super) na_values: Vec<(Option<String>, String)>,
    pub(super) keep_default_na: Option<bool>,
    /// The decimal mark.
    pub(super) point: Option<char>,
    pub(super) order: Option<Order>,
    pub(super) date_format: Option<String>,
}

impl Settings {
    pub(super) fn parse(values: &BTreeMap<String, Value>) -> Result<Self> {
        let mut settings = Self::default();
        let given = values.iter().filter(|(_, value)| !value.is_null());
        Error::check(given.filter_map(|(key, value)| settings.set(key, value).err()))?;
        Ok(settings)
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let expected = |what: &str| Error::project(format!("`{key}` in csv_settings must be {what}"));
        let text = || value.as_str().filter(|text| !text.is_empty()).map(unescape).ok_or_else(|| expected("a string"));
        let character = || text()?.parse::<char>().map_err(|_| expected("one character"));
        let flag = || match spelling(value).to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(expected("true or false")),
        };
        match key {
            "delimiter" => self.delimiter = Some(Delimiter::new(text()?)),
            "quotechar" => self.syntax.quote = character()?,
            "doublequote" => self.syntax.double_quote = flag()?,
            "escapechar" => self.syntax.escape = Some(character()?),
            "skipinitialspace" => self.syntax.skip_initial_space = flag()?,
            "lineterminator" if matches!(text()?, "\r" | "\r\n") => {}
            "lineterminator" => self.syntax.terminator = character()?,
            "encoding" => {
                let known = || expected("an encoding such as 'utf-8', 'utf-16' or 'windows-1252'");
                self.encoding = Some(encoding(text()?).ok_or_else(known)?);
            }
            "na_values" => match value {
                Value::Object(columns) => columns.iter().for_each(|(name, nulls)| self.add_nulls(Some(name), nulls)),
                nulls => self.add_nulls(None, nulls),
            },
            "keep_default_na" => self.keep_default_na = Some(flag()?),
            "decimal" | "thousands" => {
                let point = match (key, character()?) {
                    ("decimal", '.') | ("thousands", ',') => '.',
                    ("decimal", ',') | ("thousands", '.') => ',',
                    ("thousands", ' ' | '\'') => return Ok(()),
                    _ => return Err(expected("'.' or ','")),
                };
                if self.point.replace(point).is_some_and(|earlier| earlier != point) {
                    return Err(expected("different from `decimal`"));
                }
            }
            "dayfirst" => self.order = Some(if flag()? { Order::DayFirst } else { Order::MonthFirst }),
            "date_format" => self.date_format = Some(text()?.to_owned()),
            _ => {
                let error = Error::project(format!("csv_settings has no key `{key}`"));
                return Err(error.with_hint(format!("its keys are {}", KEYS.join(", "))).suggest(key, KEYS));
            }
        }
        Ok(())
    }

    fn add_nulls(&mut self, column: Option<&String>, nulls: &Value) {
        for null in nulls.as_array().map_or(std::slice::from_ref(nulls), Vec::as_slice) {
            let spellings = match null {
                Value::Null => vec!["None".to_owned()],
                Value::Bool(true) => ["true", "True", "TRUE"].map(str::to_owned).into(),
                Value::Bool(false) => ["false", "False", "FALSE"].map(str::to_owned).into(),
                Value::Number(number) if !number.is_f64() => vec![number.to_string(), format!("{number}.0")],
                _ => vec![spelling(null)],
            };
            self.na_values.extend(spellings.into_iter().map(|spelling| (column.cloned(), spelling)));
        }
    }
}

fn spelling(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Not every dialect reads escapes in a string.
fn unescape(text: &str) -> &str {
    match text {
        "\\t" => "\t",
        "\\n" => "\n",
        "\\r" => "\r",
        "\\r\\n" => "\r\n",
        "\\\\" => "\\",
        _ => text,
    }
}

/// Takes Python's names for encodings, as well as the web's.
fn encoding(name: &str) -> Option<&'static Encoding> {
    let dashed = name.to_lowercase().replace('_', "-");
    let joined = dashed.replace('-', "");
    let alias = match joined.as_str() {
        "utf8sig" => "utf-8",
        "utf16" | "utf16le" => "utf-16le",
        "utf16be" => "utf-16be",
        "macroman" => "macintosh",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        other => other,
    };
    [name, &dashed, alias].into_iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
}
