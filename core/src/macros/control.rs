//! The operators that choose, repeat, compute and look up.

use std::cell::Cell;
use std::rc::Rc;

use super::RuntimeStage;
use super::call::{Call, Lambda, Tokens};
use super::eval::{self, Scalar};
use super::expander::{Bindings, Expander, check_size};
use super::value::{self, MacroValue};
use super::variables::{Binding, Definition, Layer, json_sql};
use crate::base::source::Fragment;
use crate::sql::lexer::{self, Kind};
use crate::{Error, Result};

/// Ways to read an argument.
impl Expander<'_> {
    /// An argument that must be one piece of SQL.
    pub(super) fn expression(&mut self, argument: Tokens, scope: Bindings) -> Result<String> {
        match <[String; 1]>::try_from(self.value(argument, scope)?.into_items()) {
            Ok([sql]) => Ok(sql),
            Err(items) => {
                let error = Error::project(format!("expected one value, but this gives {}", items.len()));
                Err(scope.locate(error, lexer::span(argument)))
            }
        }
    }

    /// All the arguments without a name, with those that give several values spread out.
    pub(super) fn expressions(&mut self, call: &Call, scope: Bindings) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for argument in &call.positional {
            all.extend(self.value(argument, scope)?.into_items());
        }
        Ok(all)
    }

    pub(super) fn list(&mut self, argument: Tokens, scope: Bindings) -> Result<Vec<String>> {
        Ok(self.value(argument, scope)?.into_list(self.dialect))
    }

    /// A word or a string that steers an operator.
    pub(super) fn text(&mut self, argument: Tokens, scope: Bindings) -> Result<String> {
        Ok(value::bare(&self.shaping(|this| this.expression(argument, scope))?, self.dialect))
    }

    pub(super) fn text_or(&mut self, argument: Option<Tokens>, default: &str, scope: Bindings) -> Result<String> {
        argument.map_or_else(|| Ok(default.to_owned()), |argument| self.text(argument, scope))
    }

    fn scalar(&mut self, argument: Tokens, scope: Bindings) -> Result<Scalar> {
        let sql = self.shaping(|this| this.value(argument, scope))?.into_sql();
        self.compute(&sql).map_err(|error| scope.locate(error, lexer::span(argument)))
    }

    /// The value of a constant expression without macros.
    pub(super) fn compute(&mut self, sql: &str) -> Result<Scalar> {
        let reads_clock = Cell::new(false);
        let now = || {
            reads_clock.set(true);
            Some(self.context.execution_time)
        };
        let value = eval::evaluate(sql, self.dialect, &now);
        self.unstable_reads += usize::from(reads_clock.get());
        self.varies |= reads_clock.get();
        value
    }

    pub(super) fn condition(&mut self, argument: Tokens, scope: Bindings) -> Result<bool> {
        Ok(self.scalar(argument, scope)?.is_true())
    }

    pub(super) fn condition_or(&mut self, argument: Option<Tokens>, default: bool, scope: Bindings) -> Result<bool> {
        argument.map_or(Ok(default), |argument| self.condition(argument, scope))
    }
}

/// The list and the function of `@EACH`, `@FILTER` or `@REDUCE`.
struct Loop<'t> {
    items: Vec<String>,
    lambda: Lambda<'t>,
    is_unstable: bool,
}

impl<'t> Loop<'t> {
    fn read(expander: &mut Expander, call: &Call<'t>, scope: Bindings) -> Result<Self> {
        call.options([])?;
        let parts = call.positional.split_last().filter(|(_, lists)| !lists.is_empty());
        let Some((lambda, lists)) =
            parts.and_then(|(last, lists)| Some((Lambda::parse(last, expander.dialect)?, lists)))
        else {
            return Err(call
                .error("needs a list and then a function")
                .with_hint("write it like `@EACH([a, b], x -> x + 1)`"));
        };
        let before = expander.unstable_reads;
        let mut items = Vec::new();
        for list in lists {
            let value = expander.value(list, scope)?;
            items.extend(if lists.len() == 1 { value.into_list(expander.dialect) } else { value.into_items() });
        }
        Ok(Self { items, lambda, is_unstable: expander.unstable_reads != before })
    }

    fn bind(&self, arguments: Vec<String>, scope: Bindings) -> Vec<Binding> {
        let own = self.lambda.parameters.iter().zip(arguments).map(|(name, sql)| Binding {
            name: name.clone(),
            value: Rc::new(MacroValue::Sql(sql)),
            is_unstable: self.is_unstable,
        });
        scope.bindings.iter().cloned().chain(own).collect()
    }

    /// A function with several parameters takes each item apart.
    fn bind_item(&self, item: &str, expander: &Expander, call: &Call, scope: Bindings) -> Result<Vec<Binding>> {
        let wanted = self.lambda.parameters.len();
        let arguments = if wanted == 1 {
            vec![item.to_owned()]
        } else {
            MacroValue::Sql(item.to_owned()).into_list(expander.dialect)
        };
        if arguments.len() < wanted {
            return Err(
                call.error(format_args!("has a function of {wanted} parameters, but an item of {}", arguments.len()))
            );
        }
        Ok(self.bind(arguments, scope))
    }
}

pub(super) fn each(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let each = Loop::read(expander, call, scope)?;
    let mut results = Vec::new();
    let mut size = 0;
    for item in &each.items {
        let bindings = each.bind_item(item, expander, call, scope)?;
        let value = expander.value(each.lambda.body, Bindings { bindings: &bindings, ..scope })?;
        size += value.size();
        check_size(size)?;
        results.extend(value.into_items());
    }
    Ok(MacroValue::Items(results))
}

pub(super) fn filter(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let filter = Loop::read(expander, call, scope)?;
    let mut kept = Vec::new();
    for item in &filter.items {
        let bindings = filter.bind_item(item, expander, call, scope)?;
        if expander.condition(filter.lambda.body, Bindings { bindings: &bindings, ..scope })? {
            kept.push(item.clone());
        }
    }
    Ok(MacroValue::Items(kept))
}

pub(super) fn reduce(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let mut reduce = Loop::read(expander, call, scope)?;
    if reduce.lambda.parameters.len() != 2 {
        return Err(call.error("needs a function of two parameters").with_hint("write it like `(x, y) -> x + y`"));
    }
    let mut items = std::mem::take(&mut reduce.items).into_iter();
    let Some(mut result) = items.next() else { return Ok(MacroValue::NOTHING) };
    for item in items {
        let before = expander.unstable_reads;
        let bindings = reduce.bind(vec![result, item], scope);
        result = expander.value(reduce.lambda.body, Bindings { bindings: &bindings, ..scope })?.into_sql();
        reduce.is_unstable |= expander.unstable_reads != before;
    }
    Ok(MacroValue::Sql(result))
}

pub(super) fn choose(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [condition, then, otherwise] = call.bind(["condition", "true", "false"])?;
    let condition = call.require(condition, "condition")?;
    let then = Some(call.require(then, "true")?);
    let before = expander.unstable_reads;
    let (taken, other) = if expander.condition(condition, scope)? { (then, otherwise) } else { (otherwise, then) };
    // A mistake in a branch that a later stage takes is reported before anything is written.
    if let Some(other) =
        other.filter(|_| expander.unstable_reads != before && expander.context.stage == RuntimeStage::Loading)
    {
        let defined = expander.definitions.len();
        expander.value(other, scope)?;
        expander.definitions.truncate(defined);
    }
    taken.map_or(Ok(MacroValue::NOTHING), |branch| expander.value(branch, scope))
}

pub(super) fn evaluate(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [expression] = call.bind_all(["expression"])?;
    match expander.scalar(expression, scope)? {
        Scalar::Text(sql) => as_sql(&sql, expander, call),
        scalar => Ok(MacroValue::Sql(scalar.sql(expander.dialect))),
    }
}

pub(super) fn sql(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [text, _] = call.bind(["sql", "into"])?;
    let text = expander.text(call.require(text, "sql")?, scope)?;
    let sql = expander.interpolate(&text, scope)?;
    let source = Fragment::new("", as_sql(&sql, expander, call)?.into_sql());
    expander.value_of(Bindings { source: &source, ..scope })
}

/// Text as SQL that cannot swallow what follows it.
pub(super) fn as_sql(text: &str, expander: &Expander, call: &Call) -> Result<MacroValue> {
    let tokens = lexer::tokenize(text, expander.dialect);
    match tokens.last() {
        None => Ok(MacroValue::NOTHING),
        Some(last) if last.kind == Kind::Unterminated => {
            Err(call.error("gives SQL with a quote or comment that is never closed"))
        }
        Some(_) => Ok(MacroValue::Sql(text[lexer::span(&tokens)].to_owned())),
    }
}

pub(super) fn var(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    look_up(expander, call, scope, |expander, name| {
        Ok(expander.context.macros.variables.get(name).map(|json| MacroValue::Sql(json_sql(json, expander.dialect))))
    })
}

pub(super) fn blueprint_var(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    look_up(expander, call, scope, |expander, name| expander.layered(Layer::Blueprint, name))
}

fn look_up(
    expander: &mut Expander,
    call: &Call,
    scope: Bindings,
    find: fn(&mut Expander, &str) -> Result<Option<MacroValue>>,
) -> Result<MacroValue> {
    let [name, default] = call.bind(["var_name", "default"])?;
    let name = expander.shaping(|expander| expander.expression(call.require(name, "var_name")?, scope))?;
    let name = value::string_value(&name, expander.dialect)
        .ok_or_else(|| call.error("needs the variable's name in single quotes"))?;
    match (find(expander, &name.to_lowercase())?, default) {
        (Some(value), _) => Ok(value),
        (None, Some(default)) => expander.value(default, scope),
        (None, None) => Ok(MacroValue::Sql("NULL".to_owned())),
    }
}

/// A `@DEF` within the text being expanded, as a Jinja block can give.
pub(super) fn define(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    expander.spend(scope.source.text.len())?;
    expander.definitions.push(Rc::new(Definition::from_call(call, scope.source, expander.dialect)?));
    Ok(MacroValue::NOTHING)
}

pub(super) fn call_defined(
    expander: &mut Expander,
    function: &Definition,
    call: &Call,
    scope: Bindings,
) -> Result<MacroValue> {
    call.options([])?;
    let parameters = function.parameters.as_deref().unwrap_or_default();
    if call.positional.len() != parameters.len() {
        let error = call.error(format_args!("is given {} arguments", call.positional.len()));
        return Err(error.with_hint(format!("it takes ({})", parameters.join(", "))));
    }
    let mut bindings = Vec::new();
    for (name, argument) in parameters.iter().zip(&call.positional) {
        let before = expander.unstable_reads;
        let value = Rc::new(expander.value(argument, scope)?);
        bindings.push(Binding { name: name.clone(), value, is_unstable: expander.unstable_reads != before });
    }
    expander.value_of(Bindings { bindings: &bindings, ..Bindings::of(&function.body) })
}
