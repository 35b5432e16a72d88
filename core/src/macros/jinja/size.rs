//! Limits the size of a template's values, which the engine's fuel does not.
//!
//! Fuel pays for making a list, whatever its items hold. So a few steps can make a value that takes for ever to print
//! or compare, or that overflows the stack when it is dropped. To grow so, a value must be given a name and used
//! again, and that is where it is measured.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use minijinja::value::{ObjectRepr, ValueKind};
use minijinja::{Environment, ErrorKind, State, Value as Jinja};

use super::scan::{tags, words};
use super::source::Insertion;
use crate::base::sync;
use crate::base::words::is_word_character;

pub(super) const MAX_DEPTH: usize = 64;
/// In one value, counting those of the lists within it as often as they occur.
const MAX_ITEMS: usize = 1_000_000;
/// In all the values that one template names or prints.
const MAX_TOTAL_ITEMS: usize = 20_000_000;
const BYTES_PER_ITEM: usize = 64;
/// How many lists are remembered as measured, and how long one must be for that.
const REMEMBERED_LISTS: usize = 8;
const LONG_LIST_ITEMS: usize = 100;
/// The name of a function that checks variables, and of a filter that checks a value.
const CHECK: &str = "_check_size";

/// A call to check the size of its values after each tag that gives them names. It needs [`enforce`].
pub(crate) fn checks(template: &str) -> Vec<Insertion> {
    checks_around(template, Vec::new())
}

/// The same with other insertions, which come after a check within a tag and before one that follows it.
pub(super) fn checks_around(template: &str, others: Vec<Insertion>) -> Vec<Insertion> {
    let mut within = Vec::new();
    let mut following = Vec::new();
    let mut is_raw = false;
    for tag in tags(template) {
        let Some(inside) = template[tag.clone()].strip_prefix("{%").and_then(|rest| rest.strip_suffix("%}")) else {
            continue;
        };
        let Some((start, keyword)) = words(inside).next() else { continue };
        let rest = &inside[start + keyword.len()..];
        is_raw = keyword == "raw" || (is_raw && keyword != "endraw");
        let naming = match keyword {
            _ if is_raw => continue,
            // Measuring the whole list at each addition would take the square of its length.
            "set" if adds_items(rest) => {
                let offset = tag.start + "{%".len() + inside.trim_end_matches(|last| last != ']').len();
                within.push(Insertion { offset, removed: 0, text: format!(" | {CHECK} "), tag });
                continue;
            }
            "set" => rest.split_once('=').map_or("", |(names, _)| names),
            "for" if words(rest).any(|(_, word)| word == "recursive") => rest,
            "with" | "macro" | "call" => rest,
            _ => continue,
        };
        let paths: BTreeSet<_> = naming.split(|next| !is_word_character(next) && next != '.').collect();
        // The tag's own end, with any mark that strips the space after it, comes to end the call.
        let offset = tag.start + "{%".len() + inside.strip_suffix(['-', '+']).unwrap_or(inside).len();
        let text = format!(" %}}{{% do {CHECK}('{}') ", Vec::from_iter(paths).join(" "));
        following.push(Insertion { offset, removed: 0, text, tag });
    }
    within.into_iter().chain(others).chain(following).collect()
}

/// Whether an assignment is like `list = list + [item]`.
fn adds_items(assignment: &str) -> bool {
    let added = || {
        let (name, sum) = assignment.split_once('=')?;
        let list = sum.trim_start().strip_prefix(name.trim())?.trim_start().strip_prefix('+')?;
        list.trim_end_matches(['-', '+']).trim().strip_prefix('[')?.strip_suffix(']')
    };
    let nest =
        |depth: usize, next| if next == ']' { depth.checked_sub(1) } else { Some(depth + usize::from(next == '[')) };
    added().is_some_and(|items| items.chars().try_fold(0, nest) == Some(0))
}

/// Has an environment measure the values that are printed, and those that [`checks`] name.
pub(crate) fn enforce(environment: &mut Environment<'_>) {
    let meter = SharedMeter::default();
    let printed = meter.clone();
    environment.set_formatter(move |output, state, value| {
        printed.lock().check(value)?;
        minijinja::escape_formatter(output, state, value)
    });
    let added = meter.clone();
    environment.add_filter(CHECK, move |items: Jinja| added.lock().check(&items).map(|()| items));
    environment.add_function(CHECK, move |state: &State, paths: &str| {
        let mut values = paths.split_whitespace().filter_map(|path| lookup(state, path));
        values.try_for_each(|value| meter.lock().check_once(value))
    });
}

/// The value of `name` or `namespace.name`.
fn lookup(state: &State, path: &str) -> Option<Jinja> {
    let mut names = path.split('.');
    let outermost = state.lookup(names.next()?)?;
    names.try_fold(outermost, |value, name| value.get_attr(name).ok())
}

#[derive(Clone, Default)]
struct SharedMeter(Arc<Mutex<Meter>>);

impl SharedMeter {
    fn lock(&self) -> MutexGuard<'_, Meter> {
        sync::lock(&self.0)
    }
}

#[derive(Default)]
struct Meter {
    total_items: usize,
    long_lists: VecDeque<Jinja>,
}

impl Meter {
    fn check(&mut self, value: &Jinja) -> Result<(), minijinja::Error> {
        self.total_items += measure(value)?;
        if self.total_items > MAX_TOTAL_ITEMS { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
    }

    /// A loop may hand the same long list to a macro at each turn.
    fn check_once(&mut self, value: Jinja) -> Result<(), minijinja::Error> {
        if self.long_lists.iter().any(|list| minijinja::tests::is_sameas(list, &value)) {
            return Ok(());
        }
        self.check(&value)?;
        if matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable) && value.len() >= Some(LONG_LIST_ITEMS) {
            self.long_lists.truncate(REMEMBERED_LISTS - 1);
            self.long_lists.push_front(value);
        }
        Ok(())
    }
}

/// How many items a value has, unless it is too large or too deep.
pub(super) fn measure(value: &Jinja) -> Result<usize, minijinja::Error> {
    let mut items = 0;
    if value.as_object().is_some() {
        count(value, 0, &mut items)?;
    }
    Ok(items)
}

pub(super) fn check_length(items: usize) -> Result<(), minijinja::Error> {
    if items > MAX_ITEMS {
        return Err(passed(format!("a list or dictionary holds more than {MAX_ITEMS} items")));
    }
    Ok(())
}

fn count(value: &Jinja, depth: usize, items: &mut usize) -> Result<(), minijinja::Error> {
    *items += 1 + value.as_str().map_or(0, |text| text.len() / BYTES_PER_ITEM);
    check_length(*items)?;
    let Some(object) = value.as_object() else { return Ok(()) };
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let mut inner = |value: Jinja| count(&value, depth + 1, items);
    match object.repr() {
        ObjectRepr::Map => {
            let mut entries = object.try_iter_pairs().into_iter().flatten();
            entries.try_for_each(|(key, value)| inner(key).and_then(|()| inner(value)))
        }
        _ => object.try_iter().into_iter().flatten().try_for_each(inner),
    }
}

pub(super) fn too_deep() -> minijinja::Error {
    passed(format!("lists or dictionaries are nested more than {MAX_DEPTH} deep"))
}

/// Marks the errors whose detail is about a limit, and holds no value.
#[derive(Debug)]
struct Passed;

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a limit is passed")
    }
}

impl std::error::Error for Passed {}

fn passed(detail: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, detail).with_source(Passed)
}

pub(crate) fn is_passed(error: &minijinja::Error) -> bool {
    std::error::Error::source(error).is_some_and(|source| source.is::<Passed>())
}
