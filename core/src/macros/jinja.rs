//! Jinja blocks, and the `{% macro %}`s that they call.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use minijinja::value::{DynObject, Kwargs, Object, ObjectRepr};
use minijinja::{AutoEscape, Environment, ErrorKind, State, Value as Jinja};
use serde_json::Value as Json;

use super::expander::{Expander, Scope};
use super::predefined::{Predefined, TimeType};
use super::value::{self, Value};
use super::variables::Layer;
use crate::source::Fragment;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result, Timestamp};

const FUEL: u64 = 2_000_000;
const RECURSION_LIMIT: usize = 150;
/// A chain of operators is parsed into a tree as deep as the chain is long.
const MAX_OPERATORS: usize = 500;

/// The `{% macro %}` blocks of a file in the project's `macros` folder, by name.
pub(crate) fn jinja_macros(file: &Fragment) -> Result<Vec<(String, Fragment)>> {
    check_tags(file)?;
    let (mut blocks, mut open) = (Vec::new(), Vec::new());
    for span in tags(&file.text).filter(|span| file.text[span.clone()].starts_with("{%")) {
        let mut words = words(&file.text[span.clone()]).map(|(_, word)| word);
        match words.next() {
            Some("macro") => open.push((words.next().unwrap_or_default(), span)),
            Some("endmacro") => {
                if let Some((name, start)) = open.pop().filter(|_| open.is_empty()) {
                    blocks.push((name.to_owned(), file.slice(start.start..span.end)));
                }
            }
            _ => {}
        }
    }
    let environment = Environment::new();
    let broken = blocks
        .iter()
        .filter_map(|(_, block)| Some(locate(&environment.template_from_str(&block.text).err()?, &[block])));
    let unclosed = open.first().map(|(name, span)| {
        Error::project(format!("the Jinja macro `{name}` has no `{{% endmacro %}}`")).at(file.location(span.clone()))
    });
    Error::check(broken.chain(unclosed))?;
    Ok(blocks)
}

/// Renders a block, and then expands the macros in what it gave.
pub(super) fn expand(expander: &mut Expander, block: &Token, scope: Scope) -> Result<Value> {
    let inside = block.text.trim_start_matches(value::is_word_character);
    let inside = inside.trim_start_matches([' ', '\t']).strip_prefix(';').unwrap_or(inside);
    let end = block.end().saturating_sub("JINJA_END".len());
    let template = scope.source.slice((block.end() - inside.len()).min(end)..end);
    let mut text = expander.shaping(|expander| render(expander, &template))?;
    expander.spend(text.len())?;
    let mut code =
        lexer::scan(&text, expander.dialect).filter(|token| token.kind != Kind::Comment && !token.is(";")).last();
    let Some(last) = code.take() else { return Ok(Value::NOTHING) };
    if last.kind == Kind::Unterminated {
        return Err(Error::project("the SQL that this Jinja block gives has a quote or comment that is never closed"));
    }
    text.truncate(last.end());
    let source = Fragment::new("", text);
    let tokens = lexer::tokenize(&source.text, expander.dialect);
    expander.walk(&tokens, 0..source.text.len(), Scope { source: &source, ..scope }).map(Value::Sql)
}

fn render(expander: &mut Expander, template: &Fragment) -> Result<String> {
    check_tags(template)?;
    let macros = expander.context.macros;
    let parts: Vec<&Fragment> = macros.jinja.values().chain([template]).collect();
    let source: String = parts.iter().map(|part| part.text.as_str()).collect();
    let mut globals = BTreeMap::new();
    for (_, word) in tags(&source).flat_map(|span| words(&source[span])) {
        if !globals.contains_key(word)
            && let Ok(Some(value)) = expander.predefined(word)
        {
            globals.insert(word, from_predefined(value));
        }
    }
    let mut blueprint = BTreeMap::new();
    for name in macros.blueprint.keys().filter(|_| source.contains("blueprint_var")) {
        let sql = expander.layered(Layer::Blueprint, name)?.map(Value::into_sql).unwrap_or_default();
        blueprint.insert(name.clone(), Jinja::from(sql));
    }
    for name in expander.arguments.keys() {
        let sql = expander.layered(Layer::Argument, name)?.map(Value::into_sql);
        globals.extend(sql.map(|sql| (name.as_str(), Jinja::from(sql))));
    }
    let variables: BTreeMap<_, _> =
        macros.variables.iter().map(|(name, json)| (name.clone(), from_json(json))).collect();
    let gateway = variables.get("gateway").cloned().unwrap_or(Jinja::from(()));

    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    environment.set_recursion_limit(RECURSION_LIMIT);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("gateway", move || gateway.clone());
    environment.add_global("var", lookup(variables));
    environment.add_global("blueprint_var", lookup(blueprint));
    environment.render_str(&source, Jinja::from_pairs(globals)).map_err(|error| locate(&error, &parts))
}

/// A function like `var(name, default)`.
fn lookup(values: BTreeMap<String, Jinja>) -> Jinja {
    Jinja::from_function(move |name: &str, default: Option<Jinja>, named: Kwargs| {
        let default = default.or(named.get("default")?);
        named.assert_all_used()?;
        Ok::<_, minijinja::Error>(values.get(&name.to_lowercase()).cloned().or(default).unwrap_or(Jinja::from(())))
    })
}

/// Places an error from a template that was made of these parts.
fn locate(error: &minijinja::Error, parts: &[&Fragment]) -> Error {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    let located = match error.kind() {
        ErrorKind::OutOfFuel => Error::project("the Jinja block takes too many steps, or makes too much text"),
        ErrorKind::UnknownFunction => Error::project(format!("Jinja: {}{detail}", error.kind()))
            .with_hint("define it in `macros/*.sql`: Python macros and dbt's functions are not supported"),
        kind => Error::project(format!("Jinja: {kind}{detail}")),
    };
    let Some(mut span) = error.range() else { return located };
    for (index, part) in parts.iter().enumerate() {
        let length = part.text.len();
        if span.start < length || index + 1 == parts.len() {
            return Scope::of(part).locate(located, span.start.min(length)..span.end.min(length));
        }
        span = span.start - length..span.end.saturating_sub(length);
    }
    located
}

fn check_tags(template: &Fragment) -> Result<()> {
    let operators = |tag: &str| {
        let symbols = tag.chars().filter(|character| "+-*/%~|.([<>=".contains(*character)).count();
        symbols + words(tag).filter(|(_, word)| ["and", "or", "not", "if", "is", "in"].contains(word)).count()
    };
    let is_long =
        |tag: &str| tag.split(',').any(|part| operators(part) > MAX_OPERATORS) || operators(tag) > 8 * MAX_OPERATORS;
    match tags(&template.text).find(|span| is_long(&template.text[span.clone()])) {
        Some(span) => {
            let error = Error::project(format!("a Jinja expression has more than {MAX_OPERATORS} operators"));
            Err(Scope::of(template).locate(error, span))
        }
        None => Ok(()),
    }
}

/// Where the `{{ }}` and `{% %}` tags are, apart from those in comments.
pub(super) fn tags(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        loop {
            let start = offset + text[offset..].find('{')?;
            let rest = &text[start..];
            match rest.as_bytes().get(1) {
                Some(b'#') => offset = start + rest.find("#}")? + 2,
                Some(b'{' | b'%') => {
                    offset = start + tag_length(rest.as_bytes());
                    return Some(start..offset);
                }
                _ => offset = start + 1,
            }
        }
    })
}

fn tag_length(tag: &[u8]) -> usize {
    let close: &[u8] = if tag[1] == b'%' { b"%}" } else { b"}}" };
    let (mut index, mut quote, mut braces) = (2, None, 0_usize);
    while let Some(&byte) = tag.get(index) {
        match (quote, byte) {
            (Some(_), b'\\') => index += 1,
            (Some(open), _) => quote = (byte != open).then_some(open),
            (None, _) if braces == 0 && tag[index..].starts_with(close) => return index + 2,
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'{') => braces += 1,
            (None, b'}') => braces = braces.saturating_sub(1),
            (None, _) => {}
        }
        index += 1;
    }
    tag.len()
}

/// Each run of letters, digits and underscores, with its offset.
pub(super) fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let start = offset + text[offset..].find(value::is_word_character)?;
        offset =
            text[start..].find(|character| !value::is_word_character(character)).map_or(text.len(), |end| start + end);
        Some((start, &text[start..offset]))
    })
}

fn from_json(json: &Json) -> Jinja {
    match json {
        Json::Null => Jinja::from(()),
        Json::Bool(truth) => Jinja::from(*truth),
        Json::Number(number) => number.as_i128().map_or_else(|| Jinja::from(number.as_f64()), Jinja::from),
        Json::String(text) => Jinja::from(text),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(entries) => Jinja::from_pairs(entries.iter().map(|(key, value)| (key, from_json(value)))),
    }
}

fn from_predefined(value: Predefined) -> Jinja {
    match value {
        Predefined::Time(time, time_type) => Jinja::from_object(Time(time, time_type)),
        Predefined::Text(text) | Predefined::Table(text) => Jinja::from(text),
        Predefined::Integer(number) => Jinja::from(number),
        Predefined::Float(number) => Jinja::from(number),
        Predefined::Texts(texts) => texts.into_iter().collect(),
    }
}

/// A time with the commonest attributes and methods of Python's dates.
#[derive(Debug)]
struct Time(Timestamp, TimeType);

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let code = match key.as_str()? {
            "year" => "%Y",
            "month" => "%m",
            "day" => "%d",
            "hour" => "%H",
            "minute" => "%M",
            "second" => "%S",
            "microsecond" => "%f",
            _ => return None,
        };
        self.0.format(code)?.parse::<i64>().ok().map(Jinja::from)
    }

    fn call_method(
        self: &Arc<Self>,
        _: &mut State<'_, '_>,
        method: &str,
        arguments: &[Jinja],
    ) -> Result<Jinja, minijinja::Error> {
        let weekday = || self.0.format("%u")?.parse::<i64>().ok();
        let result = match (method, arguments) {
            ("strftime", [pattern]) => pattern.as_str().and_then(|pattern| self.0.format(pattern)).map(Jinja::from),
            ("isoformat", []) => Some(Jinja::from(self.1.text(self.0).replace(' ', "T"))),
            ("date", []) => Some(Jinja::from_object(Self(super::predefined::midnight(self.0), TimeType::Date))),
            ("isoweekday", []) => weekday().map(Jinja::from),
            ("weekday", []) => weekday().map(|day| Jinja::from(day - 1)),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        };
        result.ok_or_else(|| minijinja::Error::new(ErrorKind::InvalidOperation, "not a `strftime` format"))
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.0.cmp(&other.downcast_ref::<Self>()?.0))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1.text(self.0))
    }
}
