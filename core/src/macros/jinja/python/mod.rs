//! Python's values, operators and methods, and Jinja2's filters, for an engine that has its own. It knows no project.
//!
//! The engine's operators and literals cannot be replaced, so `rewrite` turns them into calls of what [`install`] adds.

mod arguments;
mod collections;
mod filters;
mod formatting;
mod globals;
mod markup;
pub(super) mod meter;
mod operators;
mod printing;
pub(super) mod rewrite;
mod strings;
mod time;

pub(super) use collections::{dictionary, list};
use minijinja::{Environment, Error, ErrorKind, State, Value};
pub(super) use time::Time;

type Result<T = Value> = std::result::Result<T, Error>;

/// It follows [`size::enforce`](super::size::enforce), whose way of printing it replaces.
pub(super) fn install(environment: &mut Environment<'_>) {
    environment.set_formatter(|output, _, value| Ok(output.write_str(&printing::text(value)?)?));
    environment.set_unknown_method_callback(call_method);
    filters::install(environment);
    globals::install(environment);
}

fn call_method(state: &mut State, value: &Value, method: &str, arguments: &[Value]) -> Result {
    let outcome = match value.as_str() {
        _ if method == rewrite::OWN => collections::own(value),
        Some(text) => strings::call_method(text, method, arguments),
        None if method == "is_integer" && value.is_number() => {
            Ok((f64::try_from(value.clone())?.fract() == 0.0).into())
        }
        None => collections::call_reading_method(value, method, arguments),
    };
    match outcome {
        Err(error) if error.kind() == ErrorKind::UnknownMethod => {
            minijinja_contrib::pycompat::unknown_method_callback(state, value, method, arguments)
        }
        outcome => outcome,
    }
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

fn tuple(items: Vec<Value>) -> Value {
    minijinja::value::Tuple::from(items).into()
}

/// The items of anything that can be looped over.
fn items(value: &Value) -> Result<Vec<Value>> {
    value.try_iter()?.checked().map(|item| meter::spend(1).and(item)).collect()
}
