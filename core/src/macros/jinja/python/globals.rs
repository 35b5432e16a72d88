//! The functions that every template has, and those that [`rewrite`] puts into it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use minijinja::value::{Kwargs, Object, ObjectRepr, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, ErrorKind, State, Value};

use super::arguments::{bind, split};
use super::collections::{self, dictionary};
use super::{Result, invalid, items, operators, rewrite, time, tuple};

pub(super) fn install(environment: &mut Environment<'_>) {
    environment.add_function(rewrite::OWN, |value: Value| collections::own(&value));
    environment.add_function(rewrite::OPERATE, operators::chain);
    environment.add_function(rewrite::VARIADIC, |inner: Value| Value::from_object(Variadic(inner)));
    environment.add_global(rewrite::MODULE, function(|arguments| Ok(Module::of(split(arguments).1))));
    environment.add_global("dict", function(|arguments| dictionary(collections::entries(arguments)?)));
    environment.add_global("cycler", function(Cycler::over));
    let joiner =
        |arguments: &[Value]| bind(arguments, ["sep"]).map(|[sep]| minijinja_contrib::globals::joiner(sep.given));
    environment.add_global("joiner", function(joiner));
    environment.add_global("modules", Module::of([("datetime", time::module())]));
}

pub(super) fn function(call: fn(&[Value]) -> Result) -> Value {
    Value::from_function(move |arguments: Rest<ValueOrKwargs>| call(&arguments.into_values()))
}

pub(super) fn is_macro(value: &Value) -> bool {
    value.kind() == ValueKind::Map
        && value.get_attr("arguments").is_ok_and(|names| !names.is_undefined())
        && value.to_string().starts_with("<macro ")
}

/// The engine does not say. Of its plain objects, all but times are there to be called.
pub(super) fn is_callable(value: &Value) -> bool {
    is_macro(value) || (value.kind() == ValueKind::Plain && time::repr(value).is_none())
}

/// Named values. Unlike a dictionary it has no methods, which would hide those of the same name.
#[derive(Debug)]
pub(super) struct Module {
    members: Vec<(Value, Value)>,
    /// What calling it does, if it stands for a class.
    constructor: Option<fn(&[Value]) -> Result>,
}

impl Module {
    pub(super) fn of<K: Into<Value>>(members: impl IntoIterator<Item = (K, Value)>) -> Value {
        Self::class(None, members)
    }

    pub(super) fn class<K: Into<Value>>(
        constructor: Option<fn(&[Value]) -> Result>,
        members: impl IntoIterator<Item = (K, Value)>,
    ) -> Value {
        let members = members.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Value::from_object(Self { members, constructor })
    }
}

impl Object for Module {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.members.iter().find(|(name, _)| name == key).map(|(_, value)| value.clone())
    }

    fn call(self: &Arc<Self>, _: &mut State<'_, '_>, arguments: &[Value]) -> Result {
        self.constructor.ok_or_else(|| invalid("a module cannot be called"))?(arguments)
    }

    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<module>")
    }
}

/// A macro whose last two parameters are `varargs` and `kwargs`, and take the arguments that the others do not.
#[derive(Debug)]
struct Variadic(Value);

impl Object for Variadic {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn call(self: &Arc<Self>, state: &mut State<'_, '_>, arguments: &[Value]) -> Result {
        let parameters = items(&self.0.get_attr("arguments")?)?;
        let parameters = &parameters[..parameters.len().saturating_sub(2)];
        let (positional, named) = split(arguments);
        let (positional, further) = positional.split_at(positional.len().min(parameters.len()));
        let (named, others): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|(name, _)| parameters.contains(name) || name.as_str() == Some("caller"));
        let gathered = [("varargs", tuple(further.to_vec())), ("kwargs", dictionary(others)?)];
        let named = named.iter().filter_map(|(name, value)| Some((name.as_str()?, value.clone())));
        let named = Value::from(named.chain(gathered).collect::<Kwargs>());
        self.0.call(state, &[positional, &[named]].concat())
    }
}

#[derive(Debug)]
struct Cycler {
    items: Vec<Value>,
    position: AtomicUsize,
}

impl Cycler {
    fn over(items: &[Value]) -> Result {
        if items.is_empty() {
            return Err(invalid("a cycler needs at least one item"));
        }
        Ok(Value::from_object(Self { items: items.to_vec(), position: 0.into() }))
    }

    fn item(&self, position: usize) -> Value {
        self.items[position % self.items.len()].clone()
    }
}

impl Object for Cycler {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        (key.as_str()? == "current").then(|| self.item(self.position.load(Ordering::Relaxed)))
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, _: &[Value]) -> Result {
        match method {
            "next" => Ok(self.item(self.position.fetch_add(1, Ordering::Relaxed))),
            "reset" => {
                self.position.store(0, Ordering::Relaxed);
                Ok(().into())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }

    fn render(self: &Arc<Self>, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("<cycler>")
    }
}
