//! Jinja blocks in a project's SQL, and the variables that they see. `engine` renders them.

mod calls;
mod engine;
mod printing;
mod python;
mod scan;
pub(crate) mod size;
pub(crate) mod source;
pub(crate) mod stack;
mod unknown;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use calls::called;
pub(crate) use engine::{are_same_import, jinja_macros};
use minijinja::Value as Jinja;
use minijinja::value::Kwargs;
pub(crate) use scan::{tags, words};
pub(crate) use unknown::{unknown_names, unread_variables};
use values::{from_json, from_predefined};

use super::expander::{Bindings, Expander};
use super::value::MacroValue;
use super::variables::Layer;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result};

/// Renders a block, and then expands the macros in what it gave.
pub(super) fn expand(expander: &mut Expander, block: &Token, scope: Bindings) -> Result<MacroValue> {
    let inside = block.text.trim_start_matches(is_word_character);
    let inside = inside.trim_start_matches([' ', '\t']).strip_prefix(';').unwrap_or(inside);
    let end = block.end().saturating_sub("JINJA_END".len());
    let template = scope.source.slice((block.end() - inside.len()).min(end)..end);
    let mut text = render(expander, &template, scope)?;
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

fn render(expander: &mut Expander, template: &Fragment, scope: Bindings) -> Result<String> {
    let macros = expander.context.macros;
    let named: BTreeSet<_> = macros.jinja.values().chain([template]).flat_map(engine::names).collect();
    let mut globals = BTreeMap::new();
    let mut unsteady = Vec::new();
    for &word in &named {
        let before = expander.unstable_reads;
        if let Ok(Some(value)) = expander.predefined(word) {
            globals.insert(word, from_predefined(value));
        }
        unsteady.extend((expander.unstable_reads != before).then_some(word));
    }
    let printed: Option<Vec<_>> = unsteady.iter().map(|word| globals.get(word).map(Jinja::to_string)).collect();
    let mut blueprint = BTreeMap::new();
    for name in macros.blueprint.keys().filter(|_| named.contains("blueprint_var")) {
        let sql = expander.shaping(|expander| expander.layered(Layer::Blueprint, name))?;
        blueprint.insert(name.clone(), Jinja::from(sql.map(MacroValue::into_sql).unwrap_or_default()));
    }
    for name in expander.arguments.keys() {
        let sql = expander.shaping(|expander| expander.layered(Layer::Argument, name))?.map(MacroValue::into_sql);
        globals.extend(sql.map(|sql| (name.as_str(), Jinja::from(sql))));
    }
    let sql = calls::serving(expander, template, scope, |python_macros| {
        engine::render(template, &macros.jinja, || {
            let variables = macros.variables.iter().map(|(name, json)| Ok((name.clone(), from_json(json)?)));
            let variables = variables.collect::<Result<BTreeMap<_, _>, minijinja::Error>>()?;
            let gateway = variables.get("gateway").cloned().unwrap_or(Jinja::from(()));
            let gateway = Jinja::from_function(move || gateway.clone());
            let functions = [("gateway", gateway), ("var", lookup(variables)), ("blueprint_var", lookup(blueprint))];
            Ok(functions.into_iter().chain(python_macros).chain(globals).collect())
        })
    })?;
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
