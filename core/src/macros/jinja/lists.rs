//! `list.append`, `list.extend` and `dict.update`, which templates written for Python use and the engine lacks.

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
    let grows = |after: &str| [".append(", ".extend(", ".update("].iter().any(|call| after.starts_with(call));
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
    if value.kind() == ValueKind::Map && value.downcast_object_ref::<Dictionary>().is_none() {
        return Ok(Jinja::from_object(Dictionary(Mutex::new(value))));
    }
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

/// Holds a plain map, which each update replaces.
#[derive(Debug)]
struct Dictionary(Mutex<Jinja>);

impl Dictionary {
    fn map(&self) -> Jinja {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Object for Dictionary {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        self.map().get_item(key).ok().filter(|value| !value.is_undefined())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.map().try_iter().into_iter().flatten().collect())
    }

    fn call_method(
        self: &Arc<Self>,
        state: &mut State<'_, '_>,
        method: &str,
        arguments: &[Jinja],
    ) -> Result<Jinja, Error> {
        if method != "update" || arguments.iter().any(|argument| argument.kind() != ValueKind::Map) {
            return Err(ErrorKind::UnknownMethod.into());
        }
        let mut entries = Vec::new();
        for map in std::iter::once(&self.map()).chain(arguments) {
            let map = copy(map, state, 0)?;
            for key in map.try_iter()? {
                entries.push((key.clone(), map.get_item(&key)?));
            }
        }
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Jinja::from_pairs(entries);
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
