//! The filters and tests of Jinja2 that the engine lacks, or has with other arguments or results.

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, State, Value, filters as engine};

use super::arguments::{Argument, bind, split};
use super::printing::{self, text};
use super::{
    Result, collections, formatting, globals, invalid, items, markup, meter, operators, rewrite, strings, tuple,
};

type Filter = fn(&State, &Value, &[Value]) -> Result;
type Plain = fn(&Value) -> Result;

const FILTERS: &[(&str, Filter)] = &[
    ("batch", |state, value, arguments| {
        let [count, filler] = bind(arguments, ["linecount", "fill_with"])?;
        lists(&engine::batch(state, value.clone(), counted(&count)?, filler.optional().cloned())?)
    }),
    ("center", |_, value, arguments| {
        let [width] = bind(arguments, ["width"])?;
        strings::pad(&text(value)?, "center", width.size(Some(80))?, ' ').map(Value::from)
    }),
    ("d", default),
    ("default", default),
    ("dictsort", |_, value, arguments| engine::dictsort(value, named(arguments, ["case_sensitive", "by", "reverse"])?)),
    ("filesizeformat", file_size),
    ("float", float),
    ("format", |_, value, arguments| {
        let values = match split(arguments) {
            (positional, named) if named.is_empty() => tuple(positional.to_vec()),
            (_, named) => collections::dictionary(named)?,
        };
        formatting::percent(&text(value)?, &values).map(Value::from)
    }),
    ("groupby", |_, value, arguments| {
        engine::groupby(value.clone(), None, named(arguments, ["attribute", "default", "case_sensitive"])?)
    }),
    ("indent", indent),
    ("int", integer),
    ("join", |_, value, arguments| {
        let [separator, attribute] = bind(arguments, ["d", "attribute"])?;
        strings::join(&separator.given.as_ref().map_or(Ok(String::new()), text)?, &picked(value, &attribute)?)
    }),
    ("max", |state, value, arguments| engine::max(state, value.clone(), named(arguments, CASE_AND_ATTRIBUTE)?)),
    ("min", |state, value, arguments| engine::min(state, value.clone(), named(arguments, CASE_AND_ATTRIBUTE)?)),
    ("replace", |_, value, arguments| {
        let [old, new, count] = bind(arguments, ["old", "new", "count"])?;
        let [whole, old, new] = [text(value)?, text(&old.value()?)?, text(&new.value()?)?];
        let count = count.optional_integer()?.and_then(|count| usize::try_from(count).ok()).unwrap_or(usize::MAX);
        meter::spend_on_text(whole.matches(&old).take(count).count().saturating_mul(new.len()))?;
        Ok(whole.replacen(&old, &new, count).into())
    }),
    ("slice", |state, value, arguments| {
        let [count, filler] = bind(arguments, ["slices", "fill_with"])?;
        lists(&engine::slice(state, value.clone(), counted(&count)?, filler.optional().cloned())?)
    }),
    ("sort", |state, value, arguments| {
        engine::sort(state, value.clone(), named(arguments, ["reverse", "case_sensitive", "attribute"])?)
    }),
    ("sum", |_, value, arguments| {
        let [attribute, start] = bind(arguments, ["attribute", "start"])?;
        let start = start.given.unwrap_or_else(|| 0.into());
        picked(value, &attribute)?.iter().try_fold(start, |sum, item| operators::apply(&sum, "+", item))
    }),
    ("tojson", |_, value, arguments| {
        let [indent] = bind(arguments, ["indent"])?;
        let width = indent.optional().map(|_| indent.size(None)).transpose()?;
        printing::json(value, width).map(Value::from_safe_string)
    }),
    ("trim", |_, value, arguments| {
        let [characters] = bind(arguments, ["chars"])?;
        let text = text(value)?;
        Ok(characters.optional_text()?.map_or(text.trim(), |set| text.trim_matches(|next| set.contains(next))).into())
    }),
    ("truncate", truncate),
    ("unique", |state, value, arguments| engine::unique(state, value.clone(), named(arguments, CASE_AND_ATTRIBUTE)?)),
    ("wordwrap", wrap),
    ("xmlattr", |_, value, arguments| {
        bind(arguments, ["autospace"]).and_then(|[space]| markup::attributes(value, space.flag(true)))
    }),
];

/// Those without arguments.
const PLAIN: &[(&str, Plain)] = &[
    (rewrite::OWN, collections::own),
    (
        rewrite::LOOPED,
        |value| if value.as_str().is_some() { collections::list(items(value)?) } else { Ok(value.clone()) },
    ),
    ("abs", |value| match value.get_attr("days").ok().and_then(|days| days.as_i64()) {
        Some(days) => operators::apply(value, "*", &Value::from(if days < 0 { -1 } else { 1 })),
        None => engine::abs(value.clone()),
    }),
    ("e", markup::escape),
    ("escape", markup::escape),
    ("forceescape", markup::force_escape),
    ("pprint", |value| printing::pretty(value).map(Value::from)),
    ("random", |_| Err(invalid("`random` is not supported, as a model must give the same SQL each time"))),
    ("string", |value| text(value).map(Value::from)),
    ("striptags", markup::strip_tags),
    ("urlencode", markup::url_encode),
    ("urlize", markup::link),
    ("wordcount", |value| {
        let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
        Ok(text(value)?.split(is_gap).filter(|word| !word.is_empty()).count().into())
    }),
];

const CASE_AND_ATTRIBUTE: [&str; 2] = ["case_sensitive", "attribute"];

pub(super) fn install(environment: &mut Environment<'_>) {
    for &(name, filter) in FILTERS {
        environment.add_filter(name, move |state: &State, value: Value, rest: Rest<ValueOrKwargs>| {
            filter(state, &value, &rest.into_values())
        });
    }
    for &(name, filter) in PLAIN {
        environment.add_filter(name, move |value: Value| filter(&value));
    }
    environment.add_filter(rewrite::ORDER, operators::order);
    environment.add_test("callable", |value: Value| globals::is_callable(&value));
    environment.add_test("mapping", |value: Value| is_mapping(&value));
    environment.add_test("number", |value: Value| operators::float(&value).is_some());
    environment.add_test("iterable", |value: Value| value.is_undefined() || is_collection(&value));
    environment.add_test("sequence", |value: Value| value.is_undefined() || is_collection(&value));
    for name in ["lower", "upper"] {
        environment.add_test(name, move |value: Value| -> Result<bool> {
            Ok(strings::call_method(&text(&value)?, &format!("is{name}"), &[])?.is_true())
        });
    }
}

/// To the engine a macro is a mapping too.
fn is_mapping(value: &Value) -> bool {
    value.kind() == ValueKind::Map && !globals::is_macro(value)
}

fn is_collection(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::String | ValueKind::Seq | ValueKind::Iterable) || is_mapping(value)
}

/// For a filter of the engine's that takes its arguments only by name.
fn named<const N: usize>(arguments: &[Value], names: [&'static str; N]) -> Result<Kwargs> {
    let entry = |argument: &Argument| {
        let value = argument.optional()?;
        // It takes the position of an item as text.
        Some((argument.name(), if argument.name() == "attribute" { value.to_string().into() } else { value.clone() }))
    };
    Ok(bind(arguments, names)?.iter().filter_map(entry).collect())
}

/// Rows as lists that can be changed.
fn lists(rows: &Value) -> Result {
    collections::list(rows.try_iter()?.map(|row| collections::own(&row)).collect::<Result<_>>()?)
}

fn counted(count: &Argument) -> Result<usize> {
    let count = count.size(None)?;
    crate::macros::jinja::size::check_length(count).and_then(|()| meter::spend(count)).map(|()| count)
}

/// The items, or an attribute of each, such as `a.b` or `0`.
fn picked(value: &Value, attribute: &Argument) -> Result<Vec<Value>> {
    let Some(path) = attribute.optional().map(Value::to_string) else { return items(value) };
    let key = |name: &str| name.parse::<i64>().map_or_else(|_| name.into(), Value::from);
    items(value)?
        .into_iter()
        .map(|item| path.split('.').try_fold(item, |item, name| item.get_item(&key(name))))
        .collect()
}

fn default(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [other, also_if_false] = bind(arguments, ["default_value", "boolean"])?;
    let is_missing = value.is_undefined() || (also_if_false.flag(false) && !value.is_true());
    Ok(if is_missing { other.given.unwrap_or_else(|| "".into()) } else { value.clone() })
}

fn as_float(value: &Value) -> Option<f64> {
    operators::float(value).or_else(|| value.as_str()?.trim().replace('_', "").parse().ok())
}

fn float(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [default] = bind(arguments, ["default"])?;
    Ok(as_float(value).map(Value::from).or(default.given).unwrap_or_else(|| 0.0.into()))
}

fn integer(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [default, base] = bind(arguments, ["default", "base"])?;
    let radix = u32::try_from(base.size(Some(10))?).ok().filter(|radix| (2..=36).contains(radix));
    let radix = radix.ok_or_else(|| base.wrong("from 2 to 36"))?;
    let parsed = || {
        let digits = value.as_str()?.trim().to_ascii_lowercase().replace('_', "");
        let prefix = [(2, "0b"), (8, "0o"), (16, "0x")].into_iter().find(|(of, _)| *of == radix);
        i128::from_str_radix(prefix.and_then(|(_, prefix)| digits.strip_prefix(prefix)).unwrap_or(&digits), radix).ok()
    };
    let cut = || as_float(value).filter(|number| number.is_finite()).map(operators::truncated);
    let whole = operators::integer(value).or_else(parsed).map(Ok).or_else(cut).transpose()?;
    Ok(whole.map(operators::from_integer).or(default.given).unwrap_or_else(|| 0.into()))
}

fn file_size(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [binary] = bind(arguments, ["binary"])?;
    let mut size = as_float(value).ok_or_else(|| invalid("a size must be a number"))?;
    let (base, prefixes, unit) =
        if binary.flag(false) { (1024.0, "KMGTPEZY", "iB") } else { (1000.0, "kMGTPEZY", "B") };
    let mut shown = if size == 1.0 { "1 Byte".to_owned() } else { format!("{} Bytes", size.trunc()) };
    for prefix in prefixes.chars() {
        if size < base {
            break;
        }
        size /= base;
        shown = format!("{size:.1} {prefix}{unit}");
    }
    Ok(shown.into())
}

fn indent(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [width, first, blank] = bind(arguments, ["width", "first", "blank"])?;
    let margin = match width.optional().and_then(Value::as_str) {
        Some(margin) => margin.to_owned(),
        None => strings::pad("", "ljust", width.size(Some(4))?, ' ')?,
    };
    let text = text(value)? + "\n";
    let lines = strings::lines(&text, false);
    meter::spend_on_text(margin.len().saturating_mul(lines.len()))?;
    let indented = lines.iter().enumerate().map(|(index, line)| {
        let has_margin = if index == 0 { first.flag(false) } else { blank.flag(false) || !line.is_empty() };
        format!("{}{line}", if has_margin { margin.as_str() } else { "" })
    });
    Ok(indented.collect::<Vec<_>>().join("\n").into())
}

fn truncate(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [length, cuts_words, end, leeway] = bind(arguments, ["length", "killwords", "end", "leeway"])?;
    let text = text(value)?;
    let ending = end.optional_text()?.unwrap_or("...");
    let longest = length.size(Some(255))?;
    let room = longest.checked_sub(ending.chars().count()).ok_or_else(|| length.wrong("at least that of `end`"))?;
    if text.chars().count() <= longest.saturating_add(leeway.size(Some(5))?) {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').filter(|_| !cuts_words.flag(false));
    Ok([whole_words.map_or(kept.as_str(), |(words, _)| words), ending].concat().into())
}

fn wrap(_: &State, value: &Value, arguments: &[Value]) -> Result {
    let [width, breaks_words, separator, breaks_at_hyphens] =
        bind(arguments, ["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let width = Some(width.size(Some(79))?).filter(|width| *width > 0).ok_or_else(|| width.wrong("above 0"))?;
    let mut wrapped = Vec::new();
    for paragraph in strings::lines(&text(value)?, false) {
        let characters: Vec<_> = paragraph.chars().collect();
        meter::spend(characters.len())?;
        let belong_together = |left: &char, right: &char| {
            left.is_whitespace() == right.is_whitespace()
                && !(breaks_at_hyphens.flag(true) && *left == '-' && right.is_alphabetic())
        };
        let lines = fill_lines(characters.chunk_by(belong_together), width, breaks_words.flag(true));
        wrapped.extend(lines.iter().map(|line| Value::from(String::from_iter(line).trim_end())));
    }
    strings::join(separator.optional_text()?.unwrap_or("\n"), &wrapped)
}

/// Puts words, and the gaps between them, on as few lines as they fit. There is at least one.
fn fill_lines<'a>(chunks: impl Iterator<Item = &'a [char]>, width: usize, breaks_words: bool) -> Vec<Vec<char>> {
    let mut lines = Vec::new();
    let mut line = Vec::new();
    for mut chunk in chunks {
        let is_gap = chunk.iter().all(|character| character.is_whitespace());
        // A gap is dropped where a line was broken.
        while !(chunk.is_empty() || (is_gap && line.is_empty() && !lines.is_empty())) {
            let room = width.saturating_sub(line.len());
            let taken = match chunk.len() {
                length if length <= room => length,
                length if length > width && breaks_words => room,
                length if line.is_empty() => length,
                _ => 0,
            };
            line.extend(&chunk[..taken]);
            chunk = &chunk[taken..];
            lines.extend((!chunk.is_empty()).then(|| std::mem::take(&mut line)));
        }
    }
    lines.extend((!line.is_empty() || lines.is_empty()).then_some(line));
    lines
}
