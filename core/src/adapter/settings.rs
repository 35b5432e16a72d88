//! A connection's keys from the project's configuration.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Result, Secrets};

/// The keys of one connection, less those that core handles itself, such as `concurrent_tasks`.
///
/// Values may be secrets: neither its errors nor its `Debug` form show any.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    kind: String,
    values: Map<String, Value>,
    project_dir: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variables: Option<BTreeMap<String, String>>,
}

impl Settings {
    /// Makes settings for a connection `type`.
    pub fn new(kind: impl Into<String>, values: Map<String, Value>, project_dir: impl Into<PathBuf>) -> Self {
        Self { kind: kind.into(), values, project_dir: project_dir.into(), variables: None }
    }

    /// The connection's `type`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The folder that relative paths start from.
    pub fn project_dir(&self) -> &Path {
        &self.project_dir
    }

    /// The project's environment variables, with those of its `.env`. Where there are none, the process's apply.
    pub fn variables(&self) -> Option<&BTreeMap<String, String>> {
        self.variables.as_ref()
    }

    /// The same settings, with the environment variables that a login is to read.
    #[must_use]
    pub fn with_variables(self, variables: BTreeMap<String, String>) -> Self {
        Self { variables: Some(variables), ..self }
    }

    /// The same settings with one key set, for a caller that has found its value elsewhere.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.values.insert(key.into(), value.into());
        self
    }

    /// The same settings less one key, for a caller that has dealt with it.
    #[must_use]
    pub fn without(&self, key: &str) -> Self {
        let mut settings = self.clone();
        settings.values.shift_remove(key);
        settings
    }

    /// The settings that give an empty database, to an adapter that [opens in memory](super::Capabilities::opens_in_memory).
    pub(crate) fn in_memory(&self) -> Self {
        let mut settings = self.clone();
        settings.values.retain(|key, _| ["plugin", "extensions"].contains(&key.as_str()));
        settings
    }

    /// What to mask in a text that is to be published: every value, since a host or a user's name is private too.
    pub fn secrets(&self) -> Secrets {
        Secrets::among(self.values.values())
    }

    /// Fails if there is a key that is not among these.
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        Error::check(self.values.keys().filter(|key| !known.contains(&key.as_str())).map(|key| {
            Error::project(format!("a {} connection has no key `{key}`", self.kind))
                .with_hint(format!("its keys are {}", known.join(", ")))
                .suggest(key, known)
        }))
    }

    /// The value of a key, or `None` if it is absent or null. Text that spells a number or a boolean counts as one,
    /// and the reverse, because environment variables have no types.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.values.get(key).filter(|value| !value.is_null()) else { return Ok(None) };
        let respelt = || match value {
            Value::String(text) => serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.to_lowercase())),
            Value::Number(_) | Value::Bool(_) => T::deserialize(Value::String(value.to_string())),
            _ => T::deserialize(value),
        };
        // The decoder's own message is dropped: it quotes the value.
        T::deserialize(value).or_else(|_| respelt()).map(Some).map_err(|_| {
            Error::project(format!("the value of `{key}` in the {} connection is not of the right type", self.kind))
        })
    }

    /// The value of a key that must be there.
    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| {
            Error::project(format!("a {} connection needs `{key}`", self.kind))
                .with_hint("add it to the gateway's connection in config.yaml")
        })
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys: Vec<_> = self.values.keys().collect();
        f.debug_struct("Settings").field("kind", &self.kind).field("keys", &keys).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_loosely_and_never_shown() {
        let values = serde_json::from_str(r#"{"port": "5432", "user": 7, "tls": "True", "password": "hunter2"}"#);
        let settings = Settings::new("test", values.unwrap(), ".");
        assert_eq!(settings.get::<u16>("port").unwrap(), Some(5432));
        assert_eq!(settings.require::<String>("user").unwrap(), "7");
        assert!(settings.require::<bool>("tls").unwrap());
        let shown = format!("{settings:?} {}", settings.get::<u16>("password").unwrap_err());
        assert!(shown.contains("password") && !shown.contains("hunter2"));
    }
}
