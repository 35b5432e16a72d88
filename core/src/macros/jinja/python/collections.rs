//! Lists and dictionaries that change in place, for every name that they have.
//!
//! Each knows how deep it lies within others at most. Putting one into another raises that for all within it, which
//! is how one that is too deep, or that would hold itself, is found.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use minijinja::{ErrorKind, State, Value};

use super::arguments::{bind, pairs, split};
use super::printing::repr;
use super::{Result, invalid, items, meter, tuple};
use crate::base::sync::lock;
use crate::macros::jinja::size::{self, MAX_DEPTH};

/// What an item costs when its list is put into another, and so may outlive its name.
const HELD_ITEM_COST: usize = 16;

#[derive(Debug, Default)]
struct List {
    items: Mutex<Vec<Value>>,
    depth: AtomicUsize,
}

#[derive(Debug, Default)]
struct Dictionary {
    entries: Mutex<Entries>,
    depth: AtomicUsize,
}

#[derive(Debug, Default)]
struct Entries {
    /// In the order in which they were first set.
    keys: Vec<Value>,
    values: BTreeMap<Value, Value>,
}

pub(in crate::macros::jinja) fn list(items: Vec<Value>) -> Result {
    let list = List::default();
    list.extend(items).map(|()| Value::from_object(list))
}

pub(in crate::macros::jinja) fn dictionary(entries: Vec<(Value, Value)>) -> Result {
    let dictionary = Dictionary::default();
    entries.into_iter().try_for_each(|(key, value)| dictionary.set(key, value))?;
    Ok(Value::from_object(dictionary))
}

/// Turns one of the engine's lists or dictionaries into one that can change.
pub(super) fn own(value: &Value) -> Result {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable if !value.is_tuple() => list(items(value)?),
        ValueKind::Map => dictionary(pairs(value)),
        _ => Ok(value.clone()),
    }
}

/// The items of a list or a tuple.
pub(super) fn sequence(value: &Value) -> Option<Result<Vec<Value>>> {
    match value.downcast_object_ref::<List>() {
        Some(list) => Some(list.copy()),
        None => matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable).then(|| items(value)),
    }
}

/// The entries that the arguments of `dict` or `update` give.
pub(super) fn entries(arguments: &[Value]) -> Result<Vec<(Value, Value)>> {
    let (positional, named) = split(arguments);
    let mut entries = Vec::new();
    for source in positional {
        if source.kind() == ValueKind::Map {
            entries.extend(pairs(source));
            continue;
        }
        for pair in items(source)? {
            let pair = <[_; 2]>::try_from(items(&pair)?).map_err(|_| invalid("an entry must be a key and a value"))?;
            entries.push(pair.into());
        }
    }
    Ok([entries, named].concat())
}

fn depth_of(value: &Value) -> Option<&AtomicUsize> {
    let of_list = value.downcast_object_ref::<List>().map(|list| &list.depth);
    of_list.or_else(|| value.downcast_object_ref::<Dictionary>().map(|dictionary| &dictionary.depth))
}

/// Notes that a value is being put into the list or dictionary that has this depth.
fn hold(holder: &AtomicUsize, value: &Value) -> Result<()> {
    sink(holder, value, holder.load(Ordering::Relaxed) + 1)
}

fn sink(holder: &AtomicUsize, value: &Value, depth: usize) -> Result<()> {
    let Some(object) = value.as_object() else { return Ok(()) };
    if let Some(known) = depth_of(value) {
        if std::ptr::eq(known, holder) {
            return Err(invalid("a list or dictionary cannot hold itself"));
        }
        if known.fetch_max(depth, Ordering::Relaxed) >= depth {
            return Ok(());
        }
    }
    if depth > MAX_DEPTH {
        return Err(size::too_deep());
    }
    let inner = |item: Value| meter::spend(HELD_ITEM_COST).and_then(|()| sink(holder, &item, depth + 1));
    match object.repr() {
        ObjectRepr::Map => object.try_iter_pairs().into_iter().flatten().map(|(_, item)| item).try_for_each(inner),
        ObjectRepr::Seq => object.try_iter().into_iter().flatten().try_for_each(inner),
        _ => Ok(()),
    }
}

/// `index` and `count`, which tuples have too.
pub(super) fn call_reading_method(value: &Value, method: &str, arguments: &[Value]) -> Result {
    let items = ["index", "count"].contains(&method).then(|| sequence(value)).flatten();
    let items = items.ok_or(ErrorKind::UnknownMethod)??;
    let [wanted] = bind(arguments, ["value"])?;
    let wanted = wanted.value()?;
    match method {
        "index" => position(&items, &wanted).map(Value::from),
        _ => Ok(items.iter().filter(|item| **item == wanted).count().into()),
    }
}

fn position(items: &[Value], wanted: &Value) -> Result<usize> {
    items.iter().position(|item| item == wanted).ok_or_else(|| invalid("the value is not in the list"))
}

impl List {
    fn len(&self) -> usize {
        lock(&self.items).len()
    }

    /// Items are compared on a copy, since comparing can read this list.
    fn copy(&self) -> Result<Vec<Value>> {
        meter::spend(self.len()).map(|()| lock(&self.items).clone())
    }

    fn extend(&self, items: Vec<Value>) -> Result<()> {
        size::check_length(self.len() + items.len())?;
        items.iter().try_for_each(|item| hold(&self.depth, item))?;
        lock(&self.items).extend(items);
        Ok(())
    }

    fn take(&self, index: Option<usize>) -> Result {
        let index = index.filter(|index| *index < self.len()).ok_or_else(|| invalid("the list has no such item"))?;
        meter::spend((self.len() - index) / HELD_ITEM_COST)?;
        Ok(lock(&self.items).remove(index))
    }

    /// A negative index counts from the end.
    fn offset(&self, index: i64) -> Option<usize> {
        usize::try_from(index).ok().or_else(|| self.len().checked_sub(usize::try_from(index.unsigned_abs()).ok()?))
    }
}

/// As in Python, a loop sees what is done to its list meanwhile.
struct Cursor {
    list: Arc<List>,
    next: usize,
}

impl Iterator for Cursor {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.next += 1;
        self.list.get_value(&Value::from(self.next - 1))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.list.len().saturating_sub(self.next);
        (left, Some(left))
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        meter::spend(1).ok()?;
        lock(&self.items).get(key.as_usize()?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Iter(Box::new(Cursor { list: self.clone(), next: 0 }))
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.len())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result {
        let only = || bind(arguments, ["value"]).and_then(|[argument]| argument.value());
        match method {
            "append" => self.extend(vec![only()?])?,
            "extend" => self.extend(items(&only()?)?)?,
            "insert" => {
                let [index, item] = bind(arguments, ["index", "value"])?;
                let index = self.offset(index.integer()?).unwrap_or(0).min(self.len());
                meter::spend((self.len() - index) / HELD_ITEM_COST)?;
                self.extend(vec![item.value()?])?;
                lock(&self.items)[index..].rotate_right(1);
            }
            "pop" => {
                let [index] = bind(arguments, ["index"])?;
                return self.take(self.offset(index.optional_integer()?.unwrap_or(-1)));
            }
            "remove" => drop(self.take(Some(position(&self.copy()?, &only()?)?))?),
            "copy" => return bind(arguments, []).and_then(|[]| list(self.copy()?)),
            "clear" => lock(&self.items).clear(),
            "reverse" => meter::spend(self.len()).map(|()| lock(&self.items).reverse())?,
            "sort" => {
                let [reverse] = bind(arguments, ["reverse"])?;
                let is_reversed = reverse.flag(false);
                let mut sorted = self.copy()?;
                meter::spend(sorted.len() * HELD_ITEM_COST)?;
                sorted.sort_by(|left, right| if is_reversed { right.cmp(left) } else { left.cmp(right) });
                *lock(&self.items) = sorted;
            }
            _ => return Err(ErrorKind::UnknownMethod.into()),
        }
        Ok(().into())
    }
}

/// Comparing such keys reads no list or dictionary.
fn is_key(value: &Value) -> bool {
    match value.kind() {
        _ if value.is_tuple() => items(value).is_ok_and(|items| items.iter().all(is_key)),
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => false,
        _ => true,
    }
}

impl Dictionary {
    fn get(&self, key: &Value) -> Option<Value> {
        (meter::spend(1).is_ok() && is_key(key)).then(|| lock(&self.entries).values.get(key).cloned())?
    }

    fn keys(&self) -> Result<Vec<Value>> {
        let entries = lock(&self.entries);
        meter::spend(entries.keys.len()).map(|()| entries.keys.clone())
    }

    fn set(&self, key: Value, value: Value) -> Result<()> {
        if !is_key(&key) {
            return Err(invalid("a list or dictionary cannot be a key"));
        }
        meter::spend(HELD_ITEM_COST)?;
        hold(&self.depth, &key)?;
        hold(&self.depth, &value)?;
        let mut entries = lock(&self.entries);
        if entries.values.insert(key.clone(), value).is_none() {
            entries.keys.push(key);
        }
        size::check_length(entries.keys.len())
    }

    fn remove(&self, key: &Value) -> Result<Option<Value>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let mut entries = lock(&self.entries);
        meter::spend(entries.keys.len())?;
        entries.values.remove(key);
        entries.keys.retain(|other| other != key);
        Ok(Some(value))
    }
}

impl Object for Dictionary {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys().unwrap_or_default())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(lock(&self.entries).keys.len())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, arguments: &[Value]) -> Result {
        let lookup =
            || bind(arguments, ["key", "default"]).and_then(|[key, default]| Ok((key.value()?, default.given)));
        let entry = |key: Value| (key.clone(), self.get(&key).unwrap_or_default());
        let none = || Value::from(());
        match method {
            "get" => lookup().map(|(key, default)| self.get(&key).or(default).unwrap_or_else(none)),
            "keys" => list(self.keys()?),
            "values" => list(self.keys()?.into_iter().map(|key| entry(key).1).collect()),
            "items" => Ok(self.keys()?.into_iter().map(|key| Value::from(entry(key))).collect()),
            "copy" => dictionary(self.keys()?.into_iter().map(entry).collect()),
            "update" => {
                entries(arguments)?.into_iter().try_for_each(|(key, value)| self.set(key, value)).map(Value::from)
            }
            "__setitem__" => {
                lookup().and_then(|(key, value)| self.set(key, value.unwrap_or_else(none))).map(Value::from)
            }
            "setdefault" => {
                let (key, default) = lookup()?;
                let value = self.get(&key).or(default).unwrap_or_else(none);
                self.set(key, value.clone()).map(|()| value)
            }
            "pop" => {
                let (key, default) = lookup()?;
                let missing = || invalid(format!("the dictionary has no key {}", repr(&key).unwrap_or_default()));
                self.remove(&key)?.or(default).ok_or_else(missing)
            }
            "fromkeys" => {
                let (keys, value) = lookup()?;
                dictionary(items(&keys)?.into_iter().map(|key| (key, value.clone().unwrap_or_else(none))).collect())
            }
            "popitem" => {
                let key = self.keys()?.pop().ok_or_else(|| invalid("the dictionary is empty"))?;
                self.remove(&key).map(|value| tuple(vec![key, value.unwrap_or_default()]))
            }
            "clear" => {
                *lock(&self.entries) = Entries::default();
                Ok(none())
            }
            _ => Err(ErrorKind::UnknownMethod.into()),
        }
    }
}
