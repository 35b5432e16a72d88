//! Finds what a name stands for, and writes variables into identifiers and strings.

use std::ops::Range;
use std::rc::Rc;

use serde_json::Value as Json;

use super::call::{self, Call, Lambda};
use super::expander::{Bindings, Expander, check_size};
use super::place::Place;
use super::predefined::{self, Predefined};
use super::value::{self, MacroValue};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::sql::lexer::{self, Kind, Token};
use crate::{Error, Result};

/// A function's parameter with its argument.
#[derive(Clone)]
pub(super) struct Binding {
    pub(super) name: String,
    pub(super) value: Rc<MacroValue>,
    /// The argument is not the same in every context.
    pub(super) is_unstable: bool,
}

/// The variables whose values are SQL, which may hold macros in turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layer {
    Argument,
    Blueprint,
}

/// What one `@DEF` defines.
pub(super) struct Definition {
    pub(super) name: String,
    /// Present for a function.
    pub(super) parameters: Option<Vec<String>>,
    pub(super) body: Fragment,
}

impl Definition {
    pub(super) fn parse(statement: &Fragment, dialect: &Dialect) -> Result<Self> {
        let tokens = lexer::tokenize(&statement.text, dialect);
        let definition = match lexer::split(&tokens, ";").as_slice() {
            [call @ [name, open, inside @ .., _]]
                if open.is("(") && lexer::closing(call, 1) == Some(call.len() - 1) =>
            {
                Self::from_call(&Call::parse(name, inside, dialect), statement, dialect)
            }
            _ => Err(Error::project("expected `@DEF(name, value);`")),
        };
        definition.map_err(|error| error.at(statement.start()))
    }

    pub(super) fn from_call(call: &Call, source: &Fragment, dialect: &Dialect) -> Result<Self> {
        let [name, value] = call.bind_all(["name", "value"])?;
        let name = match name {
            [name] if name.is_identifier() || name.kind == Kind::String => call::parameter_name(name, dialect),
            _ => return Err(call.error("needs a plain name as its first argument")),
        };
        let (parameters, body) =
            Lambda::parse(value, dialect).map_or((None, value), |lambda| (Some(lambda.parameters), lambda.body));
        Ok(Self { name, parameters, body: source.slice(lexer::span(body)) })
    }
}

/// `@name` or `@{name}` within a word or a string.
pub(super) struct Mention<'a> {
    pub(super) name: &'a str,
    span: Range<usize>,
    is_braced: bool,
}

pub(super) fn mentions(text: &str) -> impl Iterator<Item = Mention<'_>> {
    text.match_indices('@').filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let (is_braced, rest) = rest.strip_prefix('{').map_or((false, rest), |rest| (true, rest));
        let (name, rest) = rest.split_at(rest.find(|character| !is_word_character(character)).unwrap_or(rest.len()));
        let span = start..start + name.len() + if is_braced { 3 } else { 1 };
        (!name.is_empty() && (!is_braced || rest.starts_with('}'))).then_some(Mention { name, span, is_braced })
    })
}

/// A configured value as SQL. Lists are tuples, as `IN` takes them.
fn json_tuple(json: &Json, dialect: &Dialect) -> String {
    match json {
        Json::Array(items) => format!("({})", join(items.iter().map(|item| json_tuple(item, dialect)))),
        _ => json_sql(json, dialect),
    }
}

/// A configured value as SQL, with lists as arrays.
pub(super) fn json_sql(json: &Json, dialect: &Dialect) -> String {
    let sql = |json| json_sql(json, dialect);
    match json {
        Json::Null => "NULL".to_owned(),
        Json::Bool(truth) => truth.to_string().to_uppercase(),
        Json::Number(number) => number.to_string(),
        Json::String(text) => dialect.string(text),
        Json::Array(items) => value::fill(&dialect.templates.array, &[("items", &join(items.iter().map(sql)))]),
        Json::Object(entries) => {
            let keys = join(entries.keys().map(|key| dialect.string(key)));
            let pairs = join(entries.iter().map(|(key, value)| format!("{}, {}", dialect.string(key), sql(value))));
            let values = join(entries.values().map(sql));
            value::fill(&dialect.templates.map, &[("keys", &keys), ("values", &values), ("pairs", &pairs)])
        }
    }
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Expander<'_> {
    /// The value of a variable by its lower-case name. The most local one wins.
    pub(super) fn variable(&mut self, name: &str, scope: Bindings) -> Result<Option<MacroValue>> {
        if let Some(value) = self.defined(name, scope)? {
            return Ok(Some(value));
        }
        if let Some(value) = self.predefined(name)? {
            return Ok(Some(MacroValue::Sql(Predefined::sql(value, self.dialect))));
        }
        if let Some(value) = self.layered(Layer::Blueprint, name)? {
            return Ok(Some(value));
        }
        Ok(self.context.macros.variables.get(name).map(|json| MacroValue::Sql(json_tuple(json, self.dialect))))
    }

    /// The value of a parameter, an argument or a `@DEF`.
    pub(super) fn defined(&mut self, name: &str, scope: Bindings) -> Result<Option<MacroValue>> {
        if let Some(value) = self.bound(name, scope) {
            return Ok(Some(value));
        }
        if let Some(value) = self.layered(Layer::Argument, name)? {
            return Ok(Some(value));
        }
        let visible = &self.definitions[..scope.definitions.min(self.definitions.len())];
        if let Some(index) = visible.iter().rposition(|known| known.name == name && known.parameters.is_none()) {
            let definition = Rc::clone(&visible[index]);
            return self.value_of(Bindings { definitions: index, ..Bindings::of(&definition.body) }).map(Some);
        }
        Ok(None)
    }

    pub(super) fn layered(&mut self, layer: Layer, name: &str) -> Result<Option<MacroValue>> {
        let variables = match layer {
            Layer::Argument => self.arguments,
            Layer::Blueprint => &self.context.macros.blueprint,
        };
        let is_open = self.resolving.iter().any(|open| open.0 == layer && open.1 == name);
        let Some(sql) = variables.get(name).filter(|_| !is_open) else { return Ok(None) };
        self.resolving.push((layer, name.to_owned()));
        let value = self.value_of(Bindings::of(&Fragment::new("", sql)));
        self.resolving.pop();
        value.map(Some)
    }

    /// The `@DEF` function of that name.
    pub(super) fn function(&self, name: &str) -> Option<Rc<Definition>> {
        self.definitions.iter().rfind(|known| known.name == name && known.parameters.is_some()).cloned()
    }

    fn bound(&mut self, name: &str, scope: Bindings) -> Option<MacroValue> {
        let binding = scope.bindings.iter().rfind(|binding| binding.name == name)?;
        self.unstable_reads += usize::from(binding.is_unstable);
        Some(MacroValue::clone(&binding.value))
    }

    /// The argument that a word stands for, if it is a function's parameter written without `@`.
    pub(super) fn parameter(&mut self, token: &Token, place: &Place, scope: Bindings) -> Option<MacroValue> {
        if scope.bindings.is_empty() || !token.is_identifier() || !place.takes_parameter() {
            return None;
        }
        self.bound(&call::parameter_name(token, self.dialect), scope)
    }

    pub(super) fn unknown_variable(&self, name: &str, scope: Bindings) -> Error {
        if ["hourly", "daily", "weekly", "monthly", "yearly"].contains(&name) {
            let hint = format!("a cron goes in plain quotes, as in `cron '@{name}'`");
            return Error::project(format!("unknown macro variable `@{name}`")).with_hint(hint);
        }
        let macros = self.context.macros;
        let local =
            scope.bindings.iter().map(|binding| &binding.name).chain(self.definitions.iter().map(|known| &known.name));
        let known = local.chain(self.arguments.keys()).chain(macros.blueprint.keys()).chain(macros.variables.keys());
        let known = known.cloned().chain(predefined::names()).filter(|known| !known.eq_ignore_ascii_case(name));
        Error::project(format!("unknown macro variable `@{name}`"))
            .with_hint("set it under `variables` in the config, in a blueprint, as an audit's argument, or with `@DEF` before it is used")
            .suggest(&format!("@{name}"), known.map(|known| format!("@{known}")))
    }

    /// Writes variables into a text, without their quotes. An `@word` that is no variable stays, as in an address.
    pub(super) fn interpolate(&mut self, text: &str, scope: Bindings) -> Result<String> {
        self.interpolate_with(text, scope, value::bare)
    }

    fn interpolate_with(
        &mut self,
        text: &str,
        scope: Bindings,
        spell: impl Fn(&str, &Dialect) -> String,
    ) -> Result<String> {
        let mut result = String::new();
        let mut copied = 0;
        for Mention { name, span, is_braced } in mentions(text) {
            match self.shaping(|this| this.variable(&name.to_lowercase(), scope))? {
                Some(value) => {
                    result.push_str(&text[copied..span.start]);
                    result.push_str(&spell(&value.into_sql(), self.dialect));
                    copied = span.end;
                    check_size(result.len())?;
                }
                None if is_braced => return Err(self.unknown_variable(name, scope)),
                None => {}
            }
        }
        Ok(result + &text[copied..])
    }

    /// `item_@{n}`, or the same in quotes.
    pub(super) fn templated_identifier(&mut self, token: &Token, scope: Bindings) -> Result<String> {
        // Within a longer name a parameter's column counts without its table, so that `t.a` makes `sum_a`.
        let names_parameter =
            |mention: Mention| scope.bindings.iter().any(|known| known.name.eq_ignore_ascii_case(mention.name));
        let shortens = mentions(token.text).all(names_parameter);
        let spell = |sql: &str, dialect: &Dialect| {
            value::bare(if shortens { value::last_part(sql, dialect) } else { sql }, dialect)
        };
        if let Some(text) = token.unquoted(self.dialect) {
            let name = self.interpolate_with(&text, scope, spell)?;
            return Ok(if name == text { token.text.to_owned() } else { self.dialect.quote(&name) });
        }
        for Mention { name, .. } in mentions(token.text).filter(|mention| !mention.is_braced) {
            if self.variable(&name.to_lowercase(), scope)?.is_none() {
                return Err(self
                    .unknown_variable(name, scope)
                    .with_hint("write `@{name}` to show where a variable's name ends"));
            }
        }
        let name = self.interpolate_with(token.text, scope, spell)?;
        Ok(if name == "TRUE" || name == "FALSE" { name } else { value::identifier(&name, self.dialect) })
    }
}
