//! Reads a seed's CSV file as people save it: bytes → lines → records → cells in one plain spelling.
//!
//! Every pass streams, so memory does not grow with the file.

mod cached;
mod cell;
mod chunks;
mod date;
mod float;
mod identity;
mod infer;
mod layout;
mod lines;
mod listing;
mod number;
mod records;
mod remark;
mod scan;
mod settings;
mod spelling;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod types;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use cached::CachedSeeds;
pub(crate) use records::{Delimiter, Syntax};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::adapter::{Column, Dialect, Row};
use crate::model::{Model, Seed, SeedListing};
use crate::{Error, Result};
use cell::Habits;
use layout::SeedFile;
use scan::{Scanner, Typing};
use settings::Settings;

const MAX_WARNINGS: usize = 20;
/// From how many rows the columns are guessed, so that the cells can be checked while the other rows are surveyed.
const GUESSING_ROWS: usize = 1000;

type Sink<'s> = &'s mut dyn FnMut(&[Row]) -> Result<()>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Inspection {
    pub(crate) columns: Vec<Column>,
    pub(crate) content: String,
    pub(crate) by_column: Vec<String>,
    pub(crate) listing: SeedListing,
    /// One without a place is about the file as a whole, or about its settings.
    pub(crate) warnings: Vec<Error>,
    /// How each column turned out to be written.
    habits: Vec<Habits>,
}

/// Checks every cell against the declared columns, or infers the columns if none are declared.
fn inspect(
    root: &Path,
    path: &str,
    settings: &BTreeMap<String, Value>,
    declared: &[Column],
    dialect: &Dialect,
) -> Result<Inspection> {
    let settings = Settings::parse(settings)?;
    let mut warnings = Vec::new();
    let table = SeedFile::open(root, path, &settings, declared, &mut warnings)?;
    warnings.extend(table.spaced());
    let mut inspection = if declared.is_empty() {
        infer_and_check(&table, dialect, &mut warnings)?
    } else {
        table.check_width(declared.len())?;
        warnings.extend(table.unused(declared));
        check(&table, declared.to_vec(), dialect, Typing::Declared)?
    };
    warnings.append(&mut inspection.warnings);
    if warnings.len() > MAX_WARNINGS {
        let hidden = warnings.split_off(MAX_WARNINGS).len();
        warnings.push(Error::project(format!("{path} has {hidden} more warnings")));
    }
    warnings.extend(table.unknown_in_na_values(&inspection.columns));
    Ok(Inspection { warnings, ..inspection })
}

fn infer_and_check(table: &SeedFile, dialect: &Dialect, warnings: &mut Vec<Error>) -> Result<Inspection> {
    let check = |columns| check(table, columns, dialect, Typing::Inferred);
    let guess = infer::columns(table, dialect, GUESSING_ROWS, &mut Vec::new()).ok();
    let (columns, checked) =
        rayon::join(|| infer::columns(table, dialect, usize::MAX, warnings), || guess.clone().map(check));
    let columns = columns?;
    checked.filter(|_| guess.as_ref() == Some(&columns)).unwrap_or_else(|| check(columns))
}

fn check(table: &SeedFile, columns: Vec<Column>, dialect: &Dialect, typing: Typing) -> Result<Inspection> {
    let mut scanner = Scanner::new(table, &columns, dialect.warehouse())?;
    let content = scanner.check()?;
    let by_column = scanner.by_column();
    let habits = scanner.habits();
    let listing = std::mem::take(&mut scanner.listing);
    let warnings = scanner.into_warnings(typing);
    Ok(Inspection { columns, content, by_column, listing, warnings, habits })
}

/// Hands over the rows in chunks. `columns` are those that [`inspect`] gave. A file that has changed since is refused
/// before the first chunk.
pub(crate) fn read(root: &Path, seed: &Seed, columns: &[Column], dialect: &Dialect, sink: Sink) -> Result<()> {
    read_knowing(root, seed, columns, dialect, None, sink)
}

/// The same. `habits` are those that an inspection of the very same bytes gave, and save a pass.
fn read_knowing(
    root: &Path,
    seed: &Seed,
    columns: &[Column],
    dialect: &Dialect,
    habits: Option<Vec<Habits>>,
    sink: Sink,
) -> Result<()> {
    let unchanged = |content: String| {
        let changed = || Error::refused(format!("{} has changed since it was planned", seed.path));
        (content == seed.content).then_some(()).ok_or_else(|| changed().with_hint("run `sqlweir plan` again"))
    };
    let settings = Settings::parse(&seed.settings)?;
    let table = SeedFile::open(root, &seed.path, &settings, columns, &mut Vec::new())?;
    let mut scanner = Scanner::new(&table, columns, dialect)?;
    match habits {
        Some(habits) => scanner.assume(habits),
        None => unchanged(scanner.check()?)?,
    }
    chunks::relay(|each| unchanged(scanner.rows(each)?), sink)
}

/// A value as a message quotes it: on one line, and cut short if it is long.
fn quoted(value: &str) -> String {
    let mut shown = String::new();
    for character in value.chars().take(60) {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    format!("`{shown}{}`", if value.chars().nth(60).is_some() { "…" } else { "" })
}

/// Where a command gets the rows of its seeds: the project's files, or a saved plan.
pub(crate) trait Seeds: Sync {
    /// Hands over the rows of a model's seed, in chunks.
    fn rows(&self, model: &Model, seed: &Seed, sink: &mut dyn FnMut(&[Row]) -> Result<()>) -> Result<()>;
}
