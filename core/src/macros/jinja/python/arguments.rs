//! Matches a call's arguments to parameters, by position or by name.

use minijinja::{Error, ErrorKind, Value};

use super::{Result, invalid};

pub(super) struct Argument {
    name: &'static str,
    /// Absent if the call leaves it out.
    pub(super) given: Option<Value>,
}

/// The positional arguments, and the named ones.
pub(super) fn split(arguments: &[Value]) -> (&[Value], Vec<(Value, Value)>) {
    match arguments.split_last() {
        Some((named, positional)) if named.is_kwargs() => (positional, pairs(named)),
        _ => (arguments, Vec::new()),
    }
}

/// The keys and values of a mapping.
pub(super) fn pairs(mapping: &Value) -> Vec<(Value, Value)> {
    mapping.as_object().and_then(|object| object.try_iter_pairs()).into_iter().flatten().collect()
}

pub(super) fn bind<const N: usize>(arguments: &[Value], names: [&'static str; N]) -> Result<[Argument; N]> {
    let (positional, named) = split(arguments);
    if positional.len() > N {
        return Err(ErrorKind::TooManyArguments.into());
    }
    let mut positional = positional.iter().cloned();
    let mut bound = names.map(|name| Argument { name, given: positional.next() });
    for (name, value) in named {
        let free = bound.iter_mut().find(|argument| Some(argument.name) == name.as_str() && argument.given.is_none());
        free.ok_or_else(|| {
            Error::new(ErrorKind::TooManyArguments, format!("`{name}` is unknown, or is given twice"))
        })?
        .given = Some(value);
    }
    Ok(bound)
}

impl Argument {
    pub(super) fn name(&self) -> &'static str {
        self.name
    }

    pub(super) fn value(&self) -> Result {
        self.given.clone().ok_or_else(|| self.missing())
    }

    /// `None` counts as left out.
    pub(super) fn optional(&self) -> Option<&Value> {
        self.given.as_ref().filter(|value| !value.is_none())
    }

    pub(super) fn flag(&self, default: bool) -> bool {
        self.given.as_ref().map_or(default, Value::is_true)
    }

    pub(super) fn optional_text(&self) -> Result<Option<&str>> {
        self.optional().map(|value| value.as_str().ok_or_else(|| self.wrong("text"))).transpose()
    }

    pub(super) fn text(&self) -> Result<&str> {
        self.optional_text()?.ok_or_else(|| self.missing())
    }

    pub(super) fn optional_integer(&self) -> Result<Option<i64>> {
        let read = |value: &Value| super::operators::integer(value).and_then(|whole| i64::try_from(whole).ok());
        self.optional().map(|value| read(value).ok_or_else(|| self.wrong("an integer"))).transpose()
    }

    pub(super) fn integer(&self) -> Result<i64> {
        self.optional_integer()?.ok_or_else(|| self.missing())
    }

    /// A width or a count, of which a negative one is 0.
    pub(super) fn size(&self, default: Option<usize>) -> Result<usize> {
        let given = self.optional_integer()?.map(|number| usize::try_from(number).unwrap_or(0));
        given.or(default).ok_or_else(|| self.missing())
    }

    fn missing(&self) -> Error {
        Error::new(ErrorKind::MissingArgument, format!("`{}`", self.name))
    }

    pub(super) fn wrong(&self, expected: &str) -> Error {
        invalid(format!("`{}` must be {expected}", self.name))
    }
}
