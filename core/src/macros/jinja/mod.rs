//! Jinja blocks, and the `{% macro %}`s that they call.

mod lists;
mod printing;
mod scan;
pub(crate) mod size;
pub(crate) mod source;
pub(crate) mod stack;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use minijinja::value::Kwargs;
use minijinja::{AutoEscape, Environment, ErrorKind, Value as Jinja};
pub(crate) use scan::{tags, words};
use source::Source;
use stack::{check_tags, on_large_stack};
use values::{from_json, from_predefined};

use super::expander::{Bindings, Expander};
use super::value::{self, MacroValue};
use super::variables::Layer;
use crate::base::source::Fragment;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result};

const FUEL: u64 = 2_000_000;
const RECURSION_LIMIT: usize = 150;

/// The `{% macro %}` blocks of a file in the project's `macros` folder, by name.
pub(crate) fn jinja_macros(file: &Fragment) -> Result<Vec<(String, Fragment)>> {
    check_tags(file)?;
    let mut blocks = Vec::new();
    let mut open = Vec::new();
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
            let mut source = Source::default();
            source.add(block, Vec::new());
            Some(locate(&environment.template_from_str(&block.text).err()?, &source))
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
pub(super) fn expand(expander: &mut Expander, block: &Token, scope: Bindings) -> Result<MacroValue> {
    let inside = block.text.trim_start_matches(value::is_word_character);
    let inside = inside.trim_start_matches([' ', '\t']).strip_prefix(';').unwrap_or(inside);
    let end = block.end().saturating_sub("JINJA_END".len());
    let template = scope.source.slice((block.end() - inside.len()).min(end)..end);
    let mut text = render(expander, &template)?;
    expander.spend(text.len())?;
    let code = lexer::scan(&text, expander.dialect).filter(|token| token.kind != Kind::Comment && !token.is(";"));
    let Some(last) = code.last() else { return Ok(MacroValue::NOTHING) };
    if last.kind == Kind::Unterminated {
        return Err(Error::project("the SQL that this Jinja block gives has a quote or comment that is never closed"));
    }
    text.truncate(last.end());
    let source = Fragment::new("", text);
    let tokens = lexer::tokenize(&source.text, expander.dialect);
    expander.walk(&tokens, 0..source.text.len(), Bindings { source: &source, ..scope }).map(MacroValue::Sql)
}

fn render(expander: &mut Expander, template: &Fragment) -> Result<String> {
    check_tags(template)?;
    let macros = expander.context.macros;
    let mut source = Source::default();
    for part in macros.jinja.values().chain([template]) {
        source.add(part, lists::make_growable(&part.text).into_iter().chain(size::checks(&part.text)).collect());
    }
    let text = source.text();
    let mut globals = BTreeMap::new();
    let mut unsteady = Vec::new();
    for word in BTreeSet::from_iter(tags(text).flat_map(|span| words(&text[span])).map(|(_, word)| word)) {
        let before = expander.unstable_reads;
        if let Ok(Some(value)) = expander.predefined(word) {
            globals.insert(word, from_predefined(value));
        }
        unsteady.extend((expander.unstable_reads != before).then_some(word));
    }
    let printed: Option<Vec<_>> = unsteady.iter().map(|word| globals.get(word).map(Jinja::to_string)).collect();
    let mut blueprint = BTreeMap::new();
    for name in macros.blueprint.keys().filter(|_| text.contains("blueprint_var")) {
        let sql = expander.shaping(|expander| expander.layered(Layer::Blueprint, name))?;
        blueprint.insert(name.clone(), Jinja::from(sql.map(MacroValue::into_sql).unwrap_or_default()));
    }
    for name in expander.arguments.keys() {
        let sql = expander.shaping(|expander| expander.layered(Layer::Argument, name))?.map(MacroValue::into_sql);
        globals.extend(sql.map(|sql| (name.as_str(), Jinja::from(sql))));
    }
    let variables: BTreeMap<_, _> =
        macros.variables.iter().map(|(name, json)| (name.clone(), from_json(json))).collect();
    let gateway = variables.get("gateway").cloned().unwrap_or(Jinja::from(()));

    let mut environment = Environment::new();
    environment.set_fuel(Some(FUEL));
    size::enforce(&mut environment);
    environment.set_recursion_limit(RECURSION_LIMIT);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function(lists::GROWABLE, lists::growable);
    environment.add_function("joiner", minijinja_contrib::globals::joiner);
    environment.add_function("gateway", move || gateway.clone());
    environment.add_global("var", lookup(variables));
    environment.add_global("blueprint_var", lookup(blueprint));
    let sql = on_large_stack(|| {
        environment.render_str(text, Jinja::from_pairs(globals)).map_err(|error| locate(&error, &source))
    })??;
    let is_steady = unsteady.is_empty()
        || (printing::only_prints(template, &macros.jinja, &unsteady)
            && printed.is_some_and(|values| printing::are_mere_values(&sql, &values, expander.dialect)));
    expander.varies |= !is_steady;
    Ok(sql)
}

/// A function like `var(name, default)`.
fn lookup(values: BTreeMap<String, Jinja>) -> Jinja {
    Jinja::from_function(move |name: &str, default: Option<Jinja>, named: Kwargs| {
        let default = default.or(named.get("default")?);
        named.assert_all_used()?;
        Ok::<_, minijinja::Error>(values.get(&name.to_lowercase()).cloned().or(default).unwrap_or(Jinja::from(())))
    })
}

fn locate(error: &minijinja::Error, source: &Source) -> Error {
    let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
    let located = match error.kind() {
        ErrorKind::OutOfFuel => Error::project("the Jinja block takes too many steps, or makes too much text")
            .with_hint("look for loops within loops, or put long lists in a seed"),
        ErrorKind::UnknownFunction => Error::project(format!("Jinja: {}{detail}", error.kind()))
            .with_hint("define it in `macros/*.sql`: Python macros and dbt's functions are not supported"),
        _ if size::is_passed(error) => Error::project(format!("Jinja{detail}"))
            .with_hint("look for a loop or a macro that puts a list into itself, or adds it to itself"),
        kind => Error::project(format!("Jinja: {kind}{detail}")),
    };
    match error.range().and_then(|span| source.origin(span)) {
        Some((template, span)) => Bindings::of(template).locate(located, span),
        None => located,
    }
}
