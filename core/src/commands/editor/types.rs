//! What an editor is told.

use std::path::PathBuf;

/// A place in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 0.
    pub line: usize,
    /// In UTF-16 code units, from 0.
    pub character: usize,
}

/// A part of a file.
pub type Range = std::ops::Range<Position>;

/// A part of some file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The file, under the project's folder as that was given.
    pub path: PathBuf,
    /// The part.
    pub range: Range,
}

/// Something that is wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Where it is.
    pub range: Range,
    /// Otherwise it is a warning.
    pub is_error: bool,
    /// What is wrong, and on a further line any hint.
    pub message: String,
    /// The change that the hint suggests.
    pub fix: Option<Edit>,
}

/// A change to a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// What is replaced.
    pub range: Range,
    /// What takes its place.
    pub text: String,
}

/// The sorts of thing that have a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sort {
    /// A model or an external model.
    Model,
    /// A column.
    Column,
    /// A CTE, or a table's alias.
    Cte,
    /// A macro that takes arguments.
    Macro,
    /// A macro variable.
    Variable,
    /// An audit.
    Audit,
    /// A key of a block.
    Property,
    /// A model's kind.
    Kind,
}

/// What could be written at a place.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Completions {
    /// What any of them replaces.
    pub range: Range,
    /// The likeliest first.
    pub items: Vec<Completion>,
    /// Others may come with the next letter.
    pub is_partial: bool,
}

/// One thing that could be written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// As it is written.
    pub text: String,
    /// What it is.
    pub sort: Sort,
    /// A column's type, a model's kind or the like.
    pub detail: Option<String>,
}

/// What is known of a name. All of it is plain text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The name.
    pub range: Range,
    /// It in SQL, such as a column with its type.
    pub code: String,
    /// The rest.
    pub paragraphs: Vec<String>,
}

/// Something that a file defines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// What it is.
    pub sort: Sort,
    /// Where it gets that name.
    pub place: Place,
}

/// What a plan for prod would make of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The start of the model's definition.
    pub range: Range,
    /// In one line.
    pub summary: String,
    /// A line for each model that it reaches.
    pub details: Vec<String>,
}

/// What another program has done to a project's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiskChange {
    /// Nothing.
    None,
    /// It has changed some, and they have been read again.
    Files,
    /// It has changed prod, and left no note of what that now has.
    Prod,
    /// It has changed the configuration or some Python, which takes a new workspace.
    Settings,
}
