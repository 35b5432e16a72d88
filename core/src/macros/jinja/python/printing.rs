//! Values as Python's `str`, `repr` and `json.dumps` write them.

use std::fmt::Write;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::arguments::pairs;
use super::{Result, invalid, items, meter, time};
use crate::macros::jinja::size;

pub(super) fn text(value: &Value) -> Result<String> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map | ValueKind::Number => repr(value),
        _ => meter::spend_on_text(value.as_str().map_or(0, str::len)).map(|()| value.to_string()),
    }
}

pub(super) fn repr(value: &Value) -> Result<String> {
    size::measure(value).and_then(|_| written(value, false))
}

/// With the keys of dictionaries in order, on one line.
pub(super) fn pretty(value: &Value) -> Result<String> {
    size::measure(value).and_then(|_| written(value, true))
}

fn written(value: &Value, is_sorted: bool) -> Result<String> {
    let inner = |value: &Value| written(value, is_sorted);
    let text = match value.kind() {
        ValueKind::Undefined => "Undefined".to_owned(),
        ValueKind::String => quoted(value.as_str().unwrap_or_default()),
        ValueKind::Number if !value.is_integer() => float(f64::try_from(value.clone())?),
        ValueKind::Seq | ValueKind::Iterable => {
            let items = items(value)?.iter().map(inner).collect::<Result<Vec<_>>>()?;
            match (value.is_tuple(), items.as_slice()) {
                (true, [only]) => format!("({only},)"),
                (true, _) => format!("({})", items.join(", ")),
                (false, _) => format!("[{}]", items.join(", ")),
            }
        }
        ValueKind::Map => {
            let entry = |(key, value): &(Value, Value)| Ok(format!("{}: {}", inner(key)?, inner(value)?));
            format!("{{{}}}", entries(value, is_sorted).iter().map(entry).collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => time::repr(value).unwrap_or_else(|| value.to_string()),
    };
    meter::spend_on_text(text.len()).map(|()| text)
}

fn entries(mapping: &Value, is_sorted: bool) -> Vec<(Value, Value)> {
    let mut entries = pairs(mapping);
    if is_sorted {
        entries.sort_by(|left, right| left.0.cmp(&right.0));
    }
    entries
}

fn float(number: f64) -> String {
    // Rust turns to an exponent at the same sizes as Python does.
    let text = format!("{number:?}").to_lowercase();
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

pub(super) fn is_printable(character: char) -> bool {
    character == ' ' || !(character.is_control() || character.is_whitespace())
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = |character: char| match character {
        '\n' => "\\n".to_owned(),
        '\r' => "\\r".to_owned(),
        '\t' => "\\t".to_owned(),
        _ if character == quote || character == '\\' => format!("\\{character}"),
        _ if is_printable(character) => character.to_string(),
        '\0'..='\u{ff}' => format!("\\x{:02x}", u32::from(character)),
        _ => format!("\\u{:04x}", u32::from(character)),
    };
    format!("{quote}{}{quote}", text.chars().map(escaped).collect::<String>())
}

/// As `tojson` has it: with the keys in order, and in ASCII that means nothing to HTML.
pub(super) fn json(value: &Value, indent: Option<usize>) -> Result<String> {
    size::measure(value).and_then(|_| json_at(value, indent, 0))
}

fn json_at(value: &Value, indent: Option<usize>, depth: usize) -> Result<String> {
    let inner = |value: &Value| json_at(value, indent, depth + 1);
    let (open, parts, close) = match value.kind() {
        ValueKind::None => return Ok("null".into()),
        ValueKind::Bool => return Ok(value.is_true().to_string()),
        ValueKind::Number => return Ok(written(value, false)?.replace("nan", "NaN").replace("inf", "Infinity")),
        ValueKind::String => return json_text(value.as_str().unwrap_or_default()),
        ValueKind::Seq | ValueKind::Iterable => {
            ('[', items(value)?.iter().map(inner).collect::<Result<Vec<_>>>()?, ']')
        }
        ValueKind::Map => {
            let key = |key: &Value| key.as_str().map_or_else(|| json_text(&inner(key)?), json_text);
            let entry = |(name, value): &(Value, Value)| Ok(format!("{}: {}", key(name)?, inner(value)?));
            ('{', entries(value, true).iter().map(entry).collect::<Result<Vec<_>>>()?, '}')
        }
        kind => return Err(invalid(format!("JSON has no {kind}"))),
    };
    let Some(width) = indent.filter(|_| !parts.is_empty()) else {
        return Ok(format!("{open}{}{close}", parts.join(", ")));
    };
    meter::spend_on_text(width.saturating_mul(depth + 1).saturating_mul(parts.len() + 1))?;
    let [outer, line] = [depth, depth + 1].map(|depth| format!("\n{}", " ".repeat(width * depth)));
    Ok(format!("{open}{line}{}{outer}{close}", parts.join(&format!(",{line}"))))
}

fn json_text(text: &str) -> Result<String> {
    meter::spend_on_text(text.len())?;
    let mut escaped = String::new();
    for character in serde_json::Value::from(text).to_string().chars() {
        if character.is_ascii() && !"<>&'".contains(character) {
            escaped.push(character);
        } else {
            character.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(escaped, "\\u{unit:04x}"))?;
        }
    }
    Ok(escaped)
}
