//! The filters that are meant for HTML and addresses.

use std::sync::LazyLock;

use minijinja::Value;
use minijinja::value::ValueKind;
use regex::{Captures, Regex};

use super::arguments::pairs;
use super::collections::entries;
use super::printing::text;
use super::{Result, invalid};

type Pattern = LazyLock<std::result::Result<Regex, regex::Error>>;

fn replace_all(pattern: &Pattern, text: &str, with: impl FnMut(&Captures<'_>) -> String) -> Result<String> {
    let pattern = pattern.as_ref().map_err(|error| invalid(error.to_string()))?;
    Ok(pattern.replace_all(text, with).into_owned())
}

pub(super) fn force_escape(value: &Value) -> Result {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    let escaped = entities.into_iter().fold(text(value)?, |text, (character, entity)| text.replace(character, entity));
    Ok(Value::from_safe_string(escaped))
}

pub(super) fn escape(value: &Value) -> Result {
    if value.is_safe() { Ok(value.clone()) } else { force_escape(value) }
}

pub(super) fn strip_tags(value: &Value) -> Result {
    static TAG: Pattern = LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|<[^>]*>"));
    static ENTITY: Pattern = LazyLock::new(|| Regex::new(r"&(#?[0-9a-zA-Z]+);"));
    let plain = replace_all(&TAG, &text(value)?, |_| String::new())?;
    let character = |name: &str| match name {
        "amp" => Some('&'),
        "lt" => Some('<'),
        "gt" => Some('>'),
        "quot" => Some('"'),
        "apos" => Some('\''),
        "nbsp" => Some('\u{a0}'),
        _ => match name.strip_prefix('#')?.split_at_checked(1)? {
            ("x" | "X", digits) => char::from_u32(u32::from_str_radix(digits, 16).ok()?),
            _ => char::from_u32(name[1..].parse().ok()?),
        },
    };
    let plain = Vec::from_iter(plain.split_whitespace()).join(" ");
    replace_all(&ENTITY, &plain, |found| character(&found[1]).map_or_else(|| found[0].into(), String::from))
        .map(Value::from)
}

pub(super) fn url_encode(value: &Value) -> Result {
    let encoded = |value: &Value, is_in_query: bool| -> Result<String> {
        let byte = |byte: u8| match byte {
            b' ' if is_in_query => "+".to_owned(),
            b'/' if !is_in_query => "/".to_owned(),
            _ if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        Ok(text(value)?.bytes().map(byte).collect())
    };
    if !matches!(value.kind(), ValueKind::Map | ValueKind::Seq | ValueKind::Iterable) {
        return encoded(value, false).map(Value::from);
    }
    let pair = |(key, value): &(Value, Value)| Ok(format!("{}={}", encoded(key, true)?, encoded(value, true)?));
    Ok(entries(std::slice::from_ref(value))?.iter().map(pair).collect::<Result<Vec<_>>>()?.join("&").into())
}

pub(super) fn attributes(mapping: &Value, has_leading_space: bool) -> Result {
    let mut written = String::new();
    for (name, value) in pairs(mapping).iter().filter(|(_, value)| !value.is_none() && !value.is_undefined()) {
        written += &format!(" {}=\"{}\"", escape(name)?, escape(value)?);
    }
    Ok(if has_leading_space { written.as_str() } else { written.trim_start() }.into())
}

/// Makes links of the addresses that start with `http`, `https` or `www`, and of those for mail.
pub(super) fn link(value: &Value) -> Result {
    static ADDRESS: Pattern = LazyLock::new(|| {
        Regex::new(r"(https?://|www\.)[^ \t\r\n]*[^ \t\r\n.,)]|[0-9A-Za-z._+-]+@[0-9A-Za-z.-]+\.[0-9A-Za-z]+")
    });
    let link = |found: &Captures<'_>| {
        let address = &found[0];
        match found.get(1).map(|start| start.as_str()) {
            Some("www.") => format!("<a href=\"https://{address}\" rel=\"noopener\">{address}</a>"),
            Some(_) => format!("<a href=\"{address}\" rel=\"noopener\">{address}</a>"),
            None => format!("<a href=\"mailto:{address}\">{address}</a>"),
        }
    };
    replace_all(&ADDRESS, &escape(value)?.to_string(), link).map(Value::from)
}
