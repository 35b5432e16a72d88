//! Works out what it takes to make an environment match the project. Planning reads and never writes.
//!
//! `identity` recognises renames, `compare` finds what each change reaches, `versions` gives each model its table, and
//! `intent` settles the rest with `history`, `marks`, `views` and `limits`. Then `describe` and `guard` put questions to
//! the warehouse, and `report` words the result.

mod compare;
pub(crate) mod describe;
mod diff;
pub(crate) mod explain;
pub(crate) mod guard;
mod guesses;
pub(crate) mod history;
mod identity;
pub(crate) mod intent;
pub(crate) mod limits;
mod marks;
mod options;
pub(crate) mod origin;
pub(crate) mod reach;
mod refactorings;
mod references;
pub(crate) mod report;
pub(crate) mod saved;
mod statements;
mod versions;
mod views;
pub(crate) mod warnings;

use serde::{Deserialize, Serialize};

pub use explain::Step;
pub use options::PlanOptions;
pub(crate) use options::Restoration;

use crate::model::Category;
use crate::stages::Intent;
use crate::state::Claim;
use crate::{Action, Error, ObjectName, RangeSet, Wait};

/// What applying would change and compute. It holds all that applying needs, apart from the files of seeds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The environment that it changes.
    pub environment: String,
    /// The environment that the changes are measured from, unless there is none yet.
    pub base: Option<String>,
    /// The models that differ, parents first.
    pub changes: Vec<Change>,
    /// What will be computed, parents first.
    pub work: Vec<Work>,
    /// How long that should take, if any of it has a recorded time.
    pub estimate: Option<crate::Estimate>,
    /// The views that exist and are brought up to date, which counts as a batch although it computes no table.
    pub views: Vec<ObjectName>,
    /// The models that keep their tables while one above is replaced. Applying computes them again where the old and
    /// the new one turn out to differ.
    pub compared: Vec<ObjectName>,
    /// What is due and will be left for later.
    pub waits: Vec<Wait>,
    /// Changes that need a category in [`PlanOptions::categories`] before the plan can be applied.
    pub uncategorized: Vec<ObjectName>,
    /// With [`PlanOptions::explain`], the stages and their SQL.
    pub steps: Vec<Step>,
    /// What the user should know before applying.
    pub warnings: Vec<Error>,
    pub(crate) is_empty: bool,
    pub(crate) intent: Intent,
    /// What applying is expected to lock.
    pub(crate) claim: Claim,
    /// The length of the environment's history and of prod's when the plan was made.
    pub(crate) sequences: (u64, u64),
    /// What it was made with, unless it was read from a file.
    pub(crate) options: Option<PlanOptions>,
    /// Present in a plan that was read from a file.
    pub(crate) saved: Option<std::sync::Arc<saved::Saved>>,
}

impl Plan {
    /// Whether applying it would do nothing.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }
}

/// How one model differs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The model.
    pub model: ObjectName,
    /// What sort of difference it is.
    pub kind: ChangeKind,
    /// For a direct or indirect change, what it does to the data.
    pub category: Option<Category>,
    /// What becomes of its table and why, such as `rebuilt, reads shop.orders.amount`.
    pub outcome: String,
    /// Outside prod, which table the environment uses for it and why.
    pub placement: Option<String>,
    /// What a forward-only change does to the columns of prod's table.
    pub column_changes: Vec<String>,
    /// For an added model that is a removed one under a new name, the old name.
    #[serde(default)]
    pub renamed_from: Option<ObjectName>,
    /// A unified diff of its definition.
    pub diff: Option<String>,
}

/// The sorts of difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added,
    /// It is gone.
    Removed,
    /// What decides its data was edited.
    Direct,
    /// One of its ancestors was.
    Indirect,
    /// It was edited without any bearing on its data.
    Metadata,
    /// Its data is computed again under the same definition.
    Restated,
}

/// What will be computed for one model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Work {
    /// The model.
    pub model: ObjectName,
    /// What its batches do.
    pub action: Action,
    /// The intervals that they cover.
    pub ranges: RangeSet,
    /// How many batches there are.
    pub batches: u64,
    /// Whether they write a preview, which is never promoted.
    pub is_preview: bool,
}
