//! `list.append` and `list.extend`, which templates written for Python use and the engine's own lists lack.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind, State, Value as Jinja};

use super::scan::{tags, words};
use crate::source::Fragment;

pub(super) const GROWABLE: &str = "_growable";
const MAX_DEPTH: usize = 64;

/// Cuts a template into parts, with a call to `growable` around the value of each `{% set %}` whose list grows.
pub(super) fn make_growable(template: &Fragment) -> Vec<Fragment> {
    let text = &template.text;
    let grows = |after: &str| after.starts_with(".append(") || after.starts_with(".extend(");
    let growing: BTreeSet<_> =
        words(text).filter(|(start, word)| grows(&text[start + word.len()..])).map(|(_, word)| word).collect();
    let (mut parts, mut copied) = (Vec::new(), 0);
    for span in tags(text).take_while(|_| !growing.is_empty()) {
        let Some((head, value)) = text[span.clone()].strip_suffix("%}").and_then(|tag| tag.split_once('=')) else {
            continue;
        };
        if matches!(words(head).collect::<Vec<_>>()[..], [(_, "set"), (_, name)] if growing.contains(name)) {
            let start = span.start + head.len() + 1;
            let end = start + value.trim_end_matches(['-', '+']).len();
            let (open, close) = (Fragment::new("", format!("{GROWABLE}((")), Fragment::new("", "))"));
            parts.extend([template.slice(copied..start), open, template.slice(start..end), close]);
            copied = end;
        }
    }
    parts.push(template.slice(copied..text.len()));
    parts
}

pub(super) fn growable(value: Jinja) -> Result<Jinja, Error> {
    if !matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) || value.downcast_object_ref::<List>().is_some() {
        return Ok(value);
    }
    Ok(Jinja::from_object(List(Mutex::new(value.try_iter()?.collect()))))
}

#[derive(Debug)]
struct List(Mutex<Vec<Jinja>>);

impl List {
    fn items(&self) -> MutexGuard<'_, Vec<Jinja>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.items().get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.items().len())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        arguments: &[Jinja],
    ) -> Result<Jinja, Error> {
        let added = match (method, arguments) {
            ("append", [item]) => vec![copy(item, state, 0)?],
            ("extend", [items]) => copy(items, state, 0)?.try_iter()?.collect(),
            _ => return Err(ErrorKind::UnknownMethod.into()),
        };
        self.items().extend(added);
        Ok(Jinja::from(()))
    }
}

/// Items are copied as they are added, so that no list comes to hold itself.
fn copy(value: &Jinja, state: &State, depth: usize) -> Result<Jinja, Error> {
    state.consume_fuel(1)?;
    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorKind::InvalidOperation, "the list is nested too deeply"));
    }
    let inner = |value: Jinja| copy(&value, state, depth + 1);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(inner).collect(),
        ValueKind::Map => {
            let entries = value.try_iter()?.map(|key| Ok((inner(key.clone())?, inner(value.get_item(&key)?)?)));
            entries.collect::<Result<Vec<_>, Error>>().map(Jinja::from_pairs)
        }
        _ => Ok(value.clone()),
    }
}
