//! Unit tests: a model's query is run over made-up rows, and its result is compared with the rows that were expected.
//!
//! `suite` finds the tests and `case` reads one. `shape` learns the columns of its inputs, `fixture` writes them as
//! queries, and `query` puts those in place of the tables, so nothing is ever created. `compare` judges the result.

mod advice;
mod case;
pub(super) mod command;
mod compare;
mod csv;
mod csv_settings;
mod data;
mod fixture;
pub(crate) mod generate;
mod python;
mod query;
mod run;
mod shape;
pub(crate) mod suite;
mod translating;

use serde::Serialize;

pub(crate) use case::Case;
pub(crate) use run::{Bench, Site, run_all};

use crate::adapter::Row;
use crate::{Error, Location, ObjectName};

/// How one unit test ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The test's name.
    pub name: String,
    /// Where it starts.
    pub location: Location,
    /// The model that it tests, if the project has it.
    pub model: Option<ObjectName>,
    /// Its `description`.
    pub description: Option<String>,
    /// Whether it passed.
    pub status: TestStatus,
    /// Why it could not run.
    pub error: Option<Error>,
    /// Each output that was not as expected.
    pub mismatches: Vec<Mismatch>,
    /// The queries that were run, with the inputs in them.
    #[serde(skip)]
    pub queries: Vec<String>,
}

/// Whether a unit test passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestStatus {
    /// Every output was as expected.
    Passed,
    /// An output was not as expected.
    Failed,
    /// The test is wrong, or the warehouse rejected a query.
    Error,
    /// The project has no such model, or it is not enabled.
    Skipped,
}

/// How one output differs from what was expected.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The CTE, or `None` for the whole query.
    pub cte: Option<String>,
    /// What is wrong in a word, and where the expected rows are.
    pub error: Error,
    /// The columns that were compared.
    pub columns: Vec<String>,
    /// The rows that differ.
    pub differences: Vec<RowDifference>,
}

/// A row that is missing, one that was not expected, or the two together where they are alike.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RowDifference {
    /// The row that the test has.
    pub expected: Option<Row>,
    /// The row that the query returned.
    pub actual: Option<Row>,
    /// With both rows, the indexes of the columns in which they differ.
    pub differing: Vec<usize>,
}

impl TestResult {
    /// Whether it should stop a plan.
    pub fn is_failure(&self) -> bool {
        matches!(self.status, TestStatus::Failed | TestStatus::Error)
    }

    /// Has its places start from above the project's folder.
    fn move_into(&mut self, folder: &std::path::Path) {
        self.location.move_into(folder);
        let errors = self.error.iter_mut().chain(self.mismatches.iter_mut().map(|mismatch| &mut mismatch.error));
        errors.for_each(|error| *error = error.clone().in_folder(folder));
    }
}

/// The position of the column that a test means. Tests spell names in any case, and with or without quotes.
fn position<S: AsRef<str>>(names: &[S], written: &str) -> Option<usize> {
    let inside = |quote: &str| Some(written.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
    let bare = &inside("\"").or_else(|| inside("`")).unwrap_or_else(|| written.to_owned());
    let find = |is_meant: &dyn Fn(&str) -> bool| names.iter().position(|name| is_meant(name.as_ref()));
    find(&|name| name == written || name == bare).or_else(|| find(&|name| name.eq_ignore_ascii_case(bare)))
}

fn unknown_column<S: AsRef<str>>(owner: &str, written: &str, names: &[S], location: &Location) -> Error {
    let list: Vec<_> = names.iter().map(AsRef::as_ref).take(30).collect();
    Error::project(format!("{owner} has no column `{written}`"))
        .at(location.clone())
        .with_hint(format!("its columns are {}{}", list.join(", "), if names.len() > list.len() { ", …" } else { "" }))
        .suggest(written, names)
}
