//! The methods of text that the engine's own set lacks, or has with fewer arguments. Positions count characters.

use minijinja::{ErrorKind, Value};

use super::arguments::{Argument, bind, split};
use super::collections::{dictionary, list};
use super::formatting::Fields;
use super::printing::{self, is_printable};
use super::{Result, invalid, items, meter, tuple};
use crate::base::words::is_word_character;

pub(super) fn call_method(text: &str, method: &str, arguments: &[Value]) -> Result {
    meter::spend_on_text(text.len())?;
    let only = || bind(arguments, ["text"]).and_then(|[argument]| argument.text().map(str::to_owned));
    Ok(match method {
        "format" => {
            let (positional, named) = split(arguments);
            Fields { positional, named: dictionary(named)?, taken: 0 }.fill(text)?.into()
        }
        "format_map" => {
            let [mapping] = bind(arguments, ["mapping"])?;
            Fields { positional: &[], named: mapping.value()?, taken: 0 }.fill(text)?.into()
        }
        "join" => bind(arguments, ["iterable"]).and_then(|[parts]| join(text, &items(&parts.value()?)?))?,
        "center" | "ljust" | "rjust" => {
            let [width, fill] = bind(arguments, ["width", "fillchar"])?;
            let filler = fill.optional_text()?.unwrap_or(" ").parse().map_err(|_| fill.wrong("one character"))?;
            pad(text, method, width.size(None)?, filler)?.into()
        }
        "zfill" => {
            let [width] = bind(arguments, ["width"])?;
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            format!("{sign}{}", pad(digits, "rjust", width.size(None)?.saturating_sub(sign.len()), '0')?).into()
        }
        "partition" | "rpartition" => {
            let separator = only()?;
            let parts = match method {
                "partition" => text.split_once(&separator).map_or([text, "", ""], |(a, b)| [a, &separator, b]),
                _ => text.rsplit_once(&separator).map_or(["", "", text], |(a, b)| [a, &separator, b]),
            };
            tuple(parts.map(Value::from).into())
        }
        "split" | "rsplit" => {
            let [separator, most] = bind(arguments, ["sep", "maxsplit"])?;
            let most = most.optional_integer()?.and_then(|most| usize::try_from(most).ok()).unwrap_or(text.len());
            list(
                pieces(text, separator.optional_text()?, most, method == "rsplit")?
                    .into_iter()
                    .map(Value::from)
                    .collect(),
            )?
        }
        "splitlines" => {
            let [keeps_ends] = bind(arguments, ["keepends"])?;
            list(lines(text, keeps_ends.flag(false)).into_iter().map(Value::from).collect())?
        }
        "removeprefix" => text.strip_prefix(&only()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(&only()?).unwrap_or(text).into(),
        "find" | "rfind" | "index" | "rindex" | "count" | "startswith" | "endswith" => search(text, method, arguments)?,
        "expandtabs" => bind(arguments, ["tabsize"]).and_then(|[size]| expand_tabs(text, size.size(Some(8))?))?.into(),
        _ => {
            let outcome = without_arguments(text, method).ok_or(ErrorKind::UnknownMethod)?;
            bind(arguments, []).map(|[]| outcome)?
        }
    })
}

fn without_arguments(text: &str, method: &str) -> Option<Value> {
    let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
    let swapped = |letter: char| -> String {
        if letter.is_uppercase() { letter.to_lowercase().collect() } else { letter.to_uppercase().collect() }
    };
    Some(match method {
        "title" => title(text).into(),
        "swapcase" => text.chars().map(swapped).collect::<String>().into(),
        "casefold" => text.to_uppercase().to_lowercase().into(),
        "istitle" => (text.contains(char::is_uppercase) && title(text) == text).into(),
        "islower" => (text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)).into(),
        "isupper" => (text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)).into(),
        "isdecimal" => all(|character| character.is_ascii_digit()).into(),
        "isdigit" | "isnumeric" => all(char::is_numeric).into(),
        "isalpha" => all(char::is_alphabetic).into(),
        "isalnum" => all(char::is_alphanumeric).into(),
        "isspace" => all(char::is_whitespace).into(),
        "isprintable" => text.chars().all(is_printable).into(),
        "isidentifier" => {
            (text.starts_with(|first: char| !first.is_numeric()) && text.chars().all(is_word_character)).into()
        }
        _ => return None,
    })
}

fn title(text: &str) -> String {
    let mut titled = String::new();
    let mut is_in_word = false;
    for character in text.chars() {
        if is_in_word {
            titled.extend(character.to_lowercase())
        } else {
            titled.extend(character.to_uppercase())
        }
        is_in_word = character.is_lowercase() || character.is_uppercase();
    }
    titled
}

pub(super) fn join(separator: &str, parts: &[Value]) -> Result {
    meter::spend_on_text(separator.len().saturating_mul(parts.len()))?;
    Ok(parts.iter().map(printing::text).collect::<Result<Vec<_>>>()?.join(separator).into())
}

pub(super) fn pad(text: &str, method: &str, width: usize, filler: char) -> Result<String> {
    meter::spend_on_text(width.saturating_mul(filler.len_utf8()))?;
    let room = width.saturating_sub(text.chars().count());
    let before = match method {
        "ljust" => 0,
        "rjust" => room,
        _ => room / 2 + (room & width & 1),
    };
    let fill = |count: usize| filler.to_string().repeat(count);
    Ok([&fill(before), text, &fill(room - before)].concat())
}

pub(super) fn lines(text: &str, keeps_ends: bool) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let end = rest.find(['\n', '\r']).unwrap_or(rest.len());
        let next = (end + 1 + usize::from(rest[end..].starts_with("\r\n"))).min(rest.len());
        lines.push(&rest[..if keeps_ends { next } else { end }]);
        rest = &rest[next..];
    }
    lines
}

fn pieces<'t>(text: &'t str, separator: Option<&str>, most: usize, is_from_end: bool) -> Result<Vec<&'t str>> {
    meter::spend(text.len())?;
    let mut pieces = Vec::new();
    match separator {
        Some("") => return Err(invalid("the separator is empty")),
        Some(separator) if is_from_end => pieces.extend(text.rsplitn(most.saturating_add(1), separator)),
        Some(separator) => pieces.extend(text.splitn(most.saturating_add(1), separator)),
        None => {
            let trim = if is_from_end { str::trim_end } else { str::trim_start };
            let mut rest = trim(text);
            while !rest.is_empty() {
                let cut = match is_from_end {
                    _ if pieces.len() == most => None,
                    true => rest.rsplit_once(char::is_whitespace).map(|(before, word)| (word, before)),
                    false => rest.split_once(char::is_whitespace),
                };
                let (piece, other) = cut.unwrap_or((rest, ""));
                pieces.push(piece);
                rest = trim(other);
            }
        }
    }
    if is_from_end {
        pieces.reverse();
    }
    Ok(pieces)
}

fn search(text: &str, method: &str, arguments: &[Value]) -> Result {
    let [wanted, start, end] = bind(arguments, ["sub", "start", "end"])?;
    let offset = |bound: &Argument, default: usize| -> Result<usize> {
        let Some(index) = bound.optional_integer()? else { return Ok(default) };
        let count = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
        let mut offsets = text.char_indices().map(|(offset, _)| offset);
        Ok(if index < 0 { offsets.nth_back(count - 1).unwrap_or(0) } else { offsets.nth(count).unwrap_or(text.len()) })
    };
    let from = offset(&start, 0)?;
    let within = &text[from..offset(&end, text.len())?.max(from)];
    let found = match method {
        "startswith" | "endswith" => {
            let value = wanted.value()?;
            let choices = if value.as_str().is_some() { vec![value] } else { items(&value)? };
            let choices: Option<Vec<_>> = choices.iter().map(Value::as_str).collect();
            let is_there =
                |edge: &str| if method == "startswith" { within.starts_with(edge) } else { within.ends_with(edge) };
            return Ok(choices.ok_or_else(|| wanted.wrong("text"))?.into_iter().any(is_there).into());
        }
        "count" => return Ok(within.matches(wanted.text()?).count().into()),
        "find" | "index" => within.find(wanted.text()?),
        _ => within.rfind(wanted.text()?),
    };
    match found {
        Some(at) => Ok(text[..from + at].chars().count().into()),
        None if method.ends_with("find") => Ok((-1).into()),
        None => Err(invalid("the text does not have what is looked for")),
    }
}

fn expand_tabs(text: &str, size: usize) -> Result<String> {
    meter::spend_on_text(size.saturating_mul(text.matches('\t').count()))?;
    let mut expanded = String::new();
    let mut column = 0_usize;
    for character in text.chars() {
        let (shown, count) = match character {
            '\t' => (' ', column.checked_rem(size).map_or(0, |past| size - past)),
            other => (other, 1),
        };
        expanded.extend(std::iter::repeat_n(shown, count));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + count };
    }
    Ok(expanded)
}
