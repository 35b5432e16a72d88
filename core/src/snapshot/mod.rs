//! Snapshots, the environments that hold them, and the table that each one reads and writes.

pub(crate) mod fingerprint;
#[cfg(test)]
mod golden;
mod layout;
mod naming;
pub(crate) mod spelling;
pub(crate) mod tokens;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use layout::{Layout, Node, Placement, PreviewReason, Revisions, StoredTables, Writable};
pub(crate) use naming::{Naming, Target, Targets};

use crate::base::digest::Digest;
use crate::model::{Model, is_default};
use crate::project::hooks::Hooks;
use crate::{Error, ObjectName, Result, Timestamp};

pub(crate) const PROD: &str = "prod";

/// Models by [`Snapshot::definition`].
pub(crate) type Definitions = BTreeMap<Digest, Arc<Model>>;

/// One definition of a model, over the snapshots of its parents, as one environment holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(crate) name: ObjectName,
    /// Its definition and those of all its ancestors.
    pub(crate) id: Digest,
    /// Its own definition, metadata included.
    pub(crate) definition: Digest,
    /// The part of its own definition that decides its data.
    pub(crate) data: Digest,
    /// Everything that decides its data: `data`, and each parent's basis and version.
    pub(crate) basis: Digest,
    /// Which table holds its data.
    pub(crate) version: Digest,
    /// Which definition that table follows. A forward-only change keeps the version and takes a new revision.
    pub(crate) revision: Digest,
    /// The model's `start`, or the one that it was given for lack of one.
    pub(crate) start: Timestamp,
    /// The name under which the environment publishes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) view: Option<ObjectName>,
    /// In dev: it was restated there, so it no longer has the rows of its version's table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) restated: bool,
    /// In dev: it was planned over a window that leaves out history on which its rows depend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) partial: bool,
    /// In dev: it was planned with `--empty-backfill`, so it has intervals that nothing computed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) assumed: bool,
    /// In dev: it had prod's data when it was planned.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) inherited: bool,
    /// The `physical_version` that its model had when it was given its version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pin: Option<String>,
}

impl Snapshot {
    /// One whose hashes are not filled in.
    pub(crate) fn blank(name: ObjectName) -> Self {
        Self {
            name,
            id: Digest::default(),
            definition: Digest::default(),
            data: Digest::default(),
            basis: Digest::default(),
            version: Digest::default(),
            revision: Digest::default(),
            start: Timestamp::default(),
            view: None,
            restated: false,
            partial: false,
            assumed: false,
            inherited: false,
            pin: None,
        }
    }
}

/// A named set of snapshots: one entry of an environment's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Environment {
    pub(crate) name: String,
    /// Its place in the history, from 1.
    pub(crate) sequence: u64,
    /// Parents first.
    pub(crate) snapshots: Vec<Snapshot>,
    /// Prod is plain tables under the models' own names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) dev_only: bool,
    /// Some model has a gateway of its own, and that also makes its view.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) gateway_managed: bool,
    pub(crate) applied_at: Timestamp,
    #[serde(default)]
    pub(crate) applied_by: String,
    /// The models that the plan restated by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) restated: Vec<ObjectName>,
    /// For an undo, the entry that it returned to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) restored: Option<u64>,
    /// The projects that its models come from, by name, unless none of them has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) projects: Vec<ProjectRecord>,
}

/// What the commands of other projects have to know of one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProjectRecord {
    pub(crate) name: Option<String>,
    /// In dev: it was planned there with other models than prod has, so plans of other projects keep those.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_ahead: bool,
    /// With a hash of what they say, which their places in the files do not change.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) hooks: Option<(Digest, Hooks)>,
}

impl Environment {
    pub(crate) fn is_prod(&self) -> bool {
        self.name == PROD
    }

    /// Whether the other has nothing more or else to tell one project of another's statements.
    pub(crate) fn has_hooks_of(&self, other: &Self) -> bool {
        let digests = |environment: &Self| -> Vec<_> {
            environment.projects.iter().filter_map(|project| Some(project.hooks.as_ref()?.0)).collect()
        };
        // An earlier release recorded no projects, and one that is alone has nobody to tell.
        digests(self) == digests(other) || (self.projects.is_empty() && other.projects.len() == 1)
    }
}

/// The snapshots of an environment, if there is one, by name.
pub(crate) fn by_name(environment: Option<&Environment>) -> HashMap<&ObjectName, &Snapshot> {
    environment.iter().flat_map(|found| &found.snapshots).map(|snapshot| (&snapshot.name, snapshot)).collect()
}

/// Looks up a snapshot's model.
pub(crate) fn definition<'a>(definitions: &'a Definitions, snapshot: &Snapshot) -> Result<&'a Arc<Model>> {
    definitions.get(&snapshot.definition).ok_or_else(|| {
        Error::state(format!("the state has lost the definition of {}", snapshot.name))
            .with_hint("restore the state schema from a backup")
    })
}

/// Whether another name is likely to be meant for prod. One with a number, like `prod2`, is taken to be deliberate.
pub(crate) fn looks_like_prod(name: &str) -> bool {
    let is_near = name == "production" || crate::base::error::closest(name, [PROD]).is_some();
    is_near && name != PROD && !name.contains(char::is_numeric)
}

/// An environment's name as it is stored and as it appears in schema names: lower case, with `_` for punctuation.
pub(crate) fn environment_name(text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::usage("an environment needs a name").with_hint("try `dev`"));
    }
    Ok(text.to_lowercase().chars().map(|character| if character.is_alphanumeric() { character } else { '_' }).collect())
}
