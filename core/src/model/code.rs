//! Python as it is deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Macros, is_default};

/// A function or a class, with all of the project's code that it needs in order to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Code {
    /// A hash of its tokens. Fingerprints hold this and nothing else of it.
    pub(crate) digest: String,
    /// `module:name`.
    pub(crate) entry: String,
    pub(crate) modules: BTreeMap<String, Module>,
    /// The variables and macros that it may use, in lower case.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) names: BTreeSet<String>,
    /// It computes the name of a variable.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reads_any_variable: bool,
    /// It may read the clock, randomness, or something else that cannot be watched.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_volatile: bool,
    /// Running it may do something, so it is told of a stage only when that stage has really come.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) acts: bool,
    /// It has a condition, a loop or a lookup, so the shape of its result may depend on a value that it reads.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) chooses: bool,
    /// A change to it rebuilds nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) metadata_only: bool,
    /// The project in whose folder it runs, if that is among the command's.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) project: Option<String>,
}

/// The needed statements of one of the project's modules, each on the line that it has in its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Module {
    pub(crate) path: String,
    pub(crate) source: String,
}

/// A signal as one model applies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Signal {
    pub(crate) name: String,
    pub(crate) code: Arc<Code>,
    /// Lower-case names, and values as SQL with macros unexpanded.
    pub(crate) arguments: BTreeMap<String, String>,
    /// What its code and its arguments use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) macros: Macros,
}

/// A custom materialization as one model applies it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Materialization {
    pub(crate) name: String,
    pub(crate) code: Arc<Code>,
    /// Values as SQL.
    pub(crate) properties: BTreeMap<String, String>,
}

impl Code {
    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.modules.values().map(|module| module.source.as_str())
    }
}

impl Macros {
    /// Whether what some SQL expands to can be known only by running it for real.
    pub(crate) fn act(&self) -> bool {
        self.python.values().any(|code| code.acts)
    }
}
