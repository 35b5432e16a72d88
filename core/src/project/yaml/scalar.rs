//! The types of YAML 1.2's scalars, and dates.

use serde_json::Value as Json;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    /// As it was spelt, less quotes and escapes.
    pub(crate) text: String,
    pub(crate) kind: ScalarKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScalarKind {
    Null,
    Boolean,
    Integer,
    Float,
    Date,
    Timestamp,
    Text,
}

impl ScalarKind {
    /// The type of a scalar that has neither quotes nor a tag.
    pub(super) fn of_plain(text: &str) -> Self {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let is_date = |text: &str| text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Self::Boolean,
            _ if matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") => Self::Float,
            _ if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') => Self::Text,
            _ if digits(unsigned).is_some() => Self::Integer,
            _ if text.replace('_', "").parse::<f64>().is_ok() => Self::Float,
            _ if is_date(text) => Self::Date,
            _ if text.get(..10).is_some_and(is_date) && jiff::fmt::temporal::Pieces::parse(text).is_ok() => {
                Self::Timestamp
            }
            _ => Self::Text,
        }
    }
}

/// Text as a key or a value that reads back as the same text, also where the file is rendered as Jinja first.
pub(crate) fn quoted(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.chars().all(|character| character.is_alphanumeric() || "_.-(), []".contains(character))
        && !text.ends_with(' ')
        && ScalarKind::of_plain(text) == ScalarKind::Text;
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let opens_jinja = character == '{' && characters.peek().is_some_and(|next| "{%#".contains(*next));
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            _ if opens_jinja || character.is_control() || "\u{2028}\u{2029}\u{feff}".contains(character) => {
                quoted += &format!("\\u{:04x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// The digits of an unsigned integer, and their radix.
fn digits(text: &str) -> Option<(String, u32)> {
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", rest)) => (rest, 16),
        Some(("0o", rest)) => (rest, 8),
        Some(("0b", rest)) => (rest, 2),
        _ => (text, 10),
    };
    let digits = digits.replace('_', "");
    (!digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))).then_some((digits, radix))
}

impl Scalar {
    pub(crate) fn integer(&self) -> Option<i128> {
        let (digits, radix) = digits(self.text.strip_prefix(['-', '+']).unwrap_or(&self.text))?;
        let magnitude = i128::from_str_radix(&digits, radix).ok()?;
        Some(if self.text.starts_with('-') { -magnitude } else { magnitude })
    }

    pub(crate) fn to_json(&self) -> Json {
        let number = match self.kind {
            ScalarKind::Null => return Json::Null,
            ScalarKind::Boolean => return Json::Bool(self.text.eq_ignore_ascii_case("true")),
            ScalarKind::Integer => self.integer().and_then(serde_json::Number::from_i128),
            ScalarKind::Float => self.text.replace('_', "").parse().ok().and_then(serde_json::Number::from_f64),
            ScalarKind::Date | ScalarKind::Timestamp | ScalarKind::Text => None,
        };
        number.map_or_else(|| Json::String(self.text.clone()), Json::Number)
    }
}
