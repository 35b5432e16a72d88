//! YAML as a tree that knows where each key and value stood, and how each scalar was spelt.
//!
//! The errors made here never quote a value, since it could be a secret.

mod build;
mod scalar;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use serde_json::Value as Json;

pub(crate) use build::{parse, parse_rendered};
pub(crate) use scalar::{Scalar, ScalarKind, quoted};

use crate::base::source::Fragment;
use crate::{Error, Location, Result};

/// A value and its place. Aliases and merge keys are already resolved.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) value: YamlValue,
    place: Place,
}

#[derive(Clone)]
pub(crate) enum YamlValue {
    Scalar(Scalar),
    List(Vec<Node>),
    /// In the order of the file. No key repeats.
    Map(Vec<Entry>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) value: Node,
    place: Place,
}

/// A line of the parsed text, as the user knows it.
#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) number: usize,
    /// Absent where it must not be shown.
    pub(crate) text: Option<String>,
}

struct Origin {
    path: Arc<str>,
    lines: Vec<Line>,
}

#[derive(Clone)]
struct Place {
    origin: Arc<Origin>,
    /// An index into the origin's lines.
    line: usize,
    column: usize,
    width: usize,
    concealed: bool,
}

impl Place {
    fn location(&self) -> Location {
        let line = self.origin.lines.get(self.line).or(self.origin.lines.last());
        Location {
            path: self.origin.path.to_string(),
            line: line.map_or(1, |line| line.number),
            column: self.column + 1,
            width: self.width,
            text: line.filter(|_| !self.concealed).and_then(|line| line.text.clone()),
        }
    }
}

impl Entry {
    /// The place of the key.
    pub(crate) fn location(&self) -> Location {
        self.place.location()
    }

    /// An error that points at the key.
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::project(message).at(self.location())
    }

    /// Keeps the lines of the key and of all that is under it out of errors.
    pub(crate) fn conceal(&mut self) {
        self.place.concealed = true;
        self.value.conceal();
    }
}

impl Node {
    /// Text under a path of keys, which came from `source` and not from a file.
    pub(crate) fn nested(source: &str, keys: &[&str], text: &str) -> Self {
        let origin = Arc::new(Origin { path: source.into(), lines: Vec::new() });
        let place = Place { origin, line: 0, column: 0, width: 0, concealed: true };
        let leaf = YamlValue::Scalar(Scalar { text: text.to_owned(), kind: ScalarKind::Text });
        keys.iter().rev().fold(Self { value: leaf, place: place.clone() }, |value, key| Self {
            value: YamlValue::Map(vec![Entry { key: (*key).to_owned(), value, place: place.clone() }]),
            place: place.clone(),
        })
    }

    pub(crate) fn location(&self) -> Location {
        self.place.location()
    }

    /// An error that points at the value.
    pub(crate) fn error(&self, message: impl Into<String>) -> Error {
        Error::project(message).at(self.location())
    }

    /// Keeps the lines of the value out of errors.
    pub(crate) fn conceal(&mut self) {
        self.place.concealed = true;
        match &mut self.value {
            YamlValue::Scalar(_) => {}
            YamlValue::List(items) => items.iter_mut().for_each(Self::conceal),
            YamlValue::Map(entries) => entries.iter_mut().for_each(Entry::conceal),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.value, YamlValue::Scalar(scalar) if scalar.kind == ScalarKind::Null)
    }

    pub(crate) fn scalar(&self) -> Option<&Scalar> {
        match &self.value {
            YamlValue::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// Any scalar but null, as it was spelt.
    pub(crate) fn text(&self) -> Result<&str> {
        self.scalar()
            .filter(|_| !self.is_null())
            .map(|scalar| scalar.text.as_str())
            .ok_or_else(|| self.expected("text"))
    }

    /// The text, placed at its line of the file, for SQL that is written in YAML.
    pub(crate) fn fragment(&self) -> Result<Fragment> {
        Ok(Fragment::embedded(self.text()?, &self.location()))
    }

    /// True or false. `yes`, `no`, `on`, `off`, `1` and `0` count, in quotes or not.
    pub(crate) fn boolean(&self) -> Result<bool> {
        match self.text().unwrap_or_default().to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" => Ok(true),
            "false" | "f" | "no" | "n" | "off" | "0" => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// A whole number that fits the type, in quotes or not.
    pub(crate) fn integer<T: TryFrom<i128>>(&self) -> Result<T> {
        let number = self.scalar().and_then(Scalar::integer).ok_or_else(|| self.expected("a whole number"))?;
        T::try_from(number).map_err(|_| self.error("the number is out of range"))
    }

    /// The items of a list. Null is an empty list.
    pub(crate) fn list(&self) -> Result<&[Self]> {
        match &self.value {
            YamlValue::List(items) => Ok(items),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    /// The items of a list, or else the value as the only item. Null has none.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    /// The entries of a mapping. Null is an empty mapping.
    pub(crate) fn entries(&self) -> Result<&[Entry]> {
        match &self.value {
            YamlValue::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self.expected("keys with values, like `key: value`")),
        }
    }

    /// The value of a key, unless it is absent or null, or this is no mapping.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let YamlValue::Map(entries) = &self.value else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    /// The value of a key that must be there.
    pub(crate) fn require(&self, key: &str) -> Result<&Self> {
        self.entries()?;
        self.get(key).ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    /// The names and texts of the mapping under a key, which need not be there.
    pub(crate) fn texts_under(&self, key: &str) -> Result<Vec<(String, String)>> {
        let entries = self.get(key).map_or(Ok(&[][..]), Self::entries)?;
        entries.iter().map(|entry| Ok((entry.key.clone(), entry.value.text()?.to_owned()))).collect()
    }

    /// Fails for every key that is not among these, and if this is no mapping. `owner` is like "a test".
    pub(crate) fn allow_only(&self, owner: &str, known: &[&str]) -> Result<()> {
        Error::check(self.entries()?.iter().filter(|entry| !known.contains(&entry.key.as_str())).map(|entry| {
            entry
                .error(format!("{owner} has no key `{}`", entry.key))
                .with_hint(format!("its keys are {}", known.join(", ")))
                .suggest(&entry.key, known)
        }))
    }

    /// Dates become text, and so do numbers that JSON cannot hold.
    pub(crate) fn to_json(&self) -> Json {
        self.to_json_with(&Scalar::to_json)
    }

    pub(crate) fn to_json_with(&self, convert: &dyn Fn(&Scalar) -> Json) -> Json {
        match &self.value {
            YamlValue::Scalar(scalar) => convert(scalar),
            YamlValue::List(items) => items.iter().map(|item| item.to_json_with(convert)).collect(),
            YamlValue::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.value.to_json_with(convert))).collect()
            }
        }
    }

    fn expected(&self, wanted: &str) -> Error {
        self.error(format!("expected {wanted}"))
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.location())
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.key, self.value)
    }
}
