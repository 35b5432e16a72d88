//! Jinja blocks, and the `{% macro %}`s that they call.

mod lists;
mod scan;
mod values;

use std::collections::BTreeMap;
use std::fmt;

use minijinja::value::Kwargs;
use minijinja::{AutoEscape, Environment, ErrorKind, Value as Jinja};
pub(super) use scan::{tags, words};
use values::{from_json, from_predefined};

use super::expander::{Expander, Scope};
use super::value::{self, Value};
use super::variables::Layer;
use crate::source::Fragment;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result};

const FUEL: u64 = 2_000_000;
const RECURSION_LIMIT: usize = 150;
/// A chain of operators is parsed into a tree as deep as the chain is long.
const MAX_OPERATORS: usize = 5000;
/// So is a chain of `elif`s.
const MAX_BRANCHES: usize = 5000;
const STACK_BYTES: usize = 256 << 20;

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
    let broken = on_large_stack(|| {
        let error = |block: &Fragment| {
            Some(locate(&environment.template_from_str(&block.text).err()?, std::slice::from_ref(block)))
        };
        blocks.iter().filter_map(|(_, block)| error(block)).collect::<Vec<_>>()
    })?;
    let unclosed = open.first().map(|(name, span)| {
        Error::project(format!("the Jinja macro `{name}` has no `{{% endmacro %}}`")).at(file.location(span.clone()))
    });
    Error::check(broken.into_iter().chain(unclosed))?;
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
    let code = lexer::scan(&text, expander.dialect).filter(|token| token.kind != Kind::Comment && !token.is(";"));
    let Some(last) = code.last() else { return Ok(Value::NOTHING) };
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
    let parts: Vec<_> = macros.jinja.values().chain([template]).flat_map(lists::make_growable).collect();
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
    environment.add_function(lists::GROWABLE, lists::growable);
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    environment.add_function("gateway", move || gateway.clone());
    environment.add_global("var", lookup(variables));
    environment.add_global("blueprint_var", lookup(blueprint));
    on_large_stack(|| {
        environment.render_str(&source, Jinja::from_pairs(globals)).map_err(|error| locate(&error, &parts))
    })?
}

/// Within its limits, the template engine can recurse further than an ordinary thread's stack allows.
fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let failed = |reason: &dyn fmt::Display| Error::new(crate::ErrorKind::Other, format!("cannot run Jinja: {reason}"));
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.map_err(|error| failed(&error))?.join().map_err(|_| failed(&"the template engine failed"))
    })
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
fn locate(error: &minijinja::Error, parts: &[Fragment]) -> Error {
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
    let mut branches = 0;
    for span in tags(&template.text) {
        let tag = &template.text[span.clone()];
        branches += usize::from(words(tag).next().is_some_and(|(_, word)| word == "elif"));
        let problem = if operators(tag) > MAX_OPERATORS {
            format!("a Jinja expression has more than {MAX_OPERATORS} operators")
        } else if branches > MAX_BRANCHES {
            format!("a Jinja template has more than {MAX_BRANCHES} `elif`s")
        } else {
            continue;
        };
        return Err(Scope::of(template).locate(Error::project(problem), span));
    }
    Ok(())
}
