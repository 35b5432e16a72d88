//! Python macros as functions of a template.
//!
//! A template runs on a thread of its own, and Python is answered from the expander, which cannot leave this one. So
//! each call crosses over and waits for its result.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};

use minijinja::value::{Kwargs, Rest, ValueOrKwargs, from_args};
use minijinja::{ErrorKind, Value as Jinja};
use serde_json::{Map, Value as Json, json};

use super::python::Time;
use super::scan::{tags, words};
use super::values::{from_json, to_json};
use crate::base::source::Fragment;
use crate::macros::expander::{Bindings, Expander};
use crate::macros::predefined::Predefined;
use crate::macros::python::{run_macro, tagged};
use crate::model::Code;
use crate::{Error, Result};

/// The functions that every template has.
const BUILT_IN: [&str; 10] =
    ["blueprint_var", "caller", "cycler", "dict", "gateway", "joiner", "loop", "namespace", "range", "var"];

/// The names that a template calls and does not itself define.
pub(crate) fn called(template: &str) -> Vec<&str> {
    let mut calls = Vec::new();
    let mut defined = BUILT_IN.to_vec();
    for tag in tags(template).map(|span| &template[span]) {
        let mut previous = "";
        for (start, word) in words(tag) {
            let is_member = tag[..start].trim_end().ends_with(['.', '|']) || previous == "is";
            if ["macro", "set", "as", "import"].contains(&previous) {
                defined.push(word);
            } else if !is_member && tag[start + word.len()..].trim_start().starts_with('(') {
                calls.push(word);
            }
            previous = word;
        }
    }
    calls.retain(|name| !defined.contains(name));
    calls
}

/// A call of the macro at some position. Without one, the template has ended.
type Message = Option<(usize, Json, Sender<Json>)>;

/// Runs `render` with a function for each Python macro that the template can call.
pub(super) fn serving<'e: 't, 't>(
    expander: &mut Expander<'e>,
    template: &'t Fragment,
    scope: Bindings,
    render: impl FnOnce(BTreeMap<&'t str, Jinja>) -> Result<String> + Send,
) -> Result<String> {
    let macros = expander.context.macros;
    let texts = macros.jinja.values().chain([template]).filter(|_| !macros.python.is_empty());
    let names = texts.flat_map(|text| called(&text.text)).filter(|name| !macros.jinja.contains_key(*name));
    let offered: Vec<(&str, &Code)> =
        names.filter_map(|name| Some((name, macros.python.get(&name.to_lowercase())?.as_ref()))).collect();
    if offered.is_empty() {
        return render(BTreeMap::new());
    }
    let (sender, calls) = mpsc::channel::<Message>();
    let functions = offered.iter().enumerate().map(|(index, (name, _))| (*name, function(index, sender.clone())));
    let functions = functions.collect();
    let place = template.start();
    std::thread::scope(|threads| {
        let rendering = threads.spawn(move || {
            let rendered = render(functions);
            sender.send(None).ok();
            rendered
        });
        // Once the receiver is gone, a call that waits fails, and so the template ends.
        let served = calls.into_iter().map_while(|message| message).try_for_each(|(index, fields, reply)| {
            let (name, code) = offered[index];
            expander.spend(0)?;
            let result = expander.shaping(|expander| run_macro(expander, code, fields, &place, scope));
            reply.send(result.map_err(|error| error.context(format_args!("`{name}`, called in Jinja")))?).ok();
            Ok(())
        });
        let rendered = rendering.join().map_err(|_| Error::new(crate::ErrorKind::Other, "cannot run Jinja"));
        served.and(rendered?)
    })
}

fn function(index: usize, calls: Sender<Message>) -> Jinja {
    Jinja::from_function(move |given: Rest<ValueOrKwargs>| {
        let given = given.into_values();
        let (positional, keywords): (&[Jinja], Kwargs) = from_args(&given)?;
        let arguments = positional.iter().map(to_python).collect::<Result<Vec<_>, _>>()?;
        let named = keywords.args().map(|name| Ok((name.to_owned(), to_python(&keywords.get::<Jinja>(name)?)?)));
        let named = named.collect::<Result<Map<_, _>, minijinja::Error>>()?;
        let (reply, result) = mpsc::channel();
        calls.send(Some((index, json!({"is_jinja": true, "arguments": arguments, "named": named}), reply))).ok();
        from_json(&result.recv().map_err(|_| minijinja::Error::new(ErrorKind::InvalidOperation, "the macro failed"))?)
    })
}

fn to_python(value: &Jinja) -> Result<Json, minijinja::Error> {
    if let Some(Time(time, time_type)) = value.downcast_object_ref() {
        return Ok(tagged(Predefined::Time(*time, *time_type)));
    }
    Ok(json!({"json": to_json(value)?}))
}
