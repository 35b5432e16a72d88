//! Which table an environment reads and writes, and how plans change that.

mod dev_only;
mod forward_only;
mod lifetime;
mod options;
mod pass_through;
mod restatement;

use crate::support::{BY_DAY, IN_RANGE, Project, TICK};

const BY_KEY: &str = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id)";

/// Adds a column to `trips`, which `fares` and `board` do not read.
fn add_column(project: &Project) {
    project.edit("trips", "SELECT id,", "SELECT id, 'new' AS label,");
}

/// Adds one to each fare.
fn raise_fares(project: &Project) {
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
}

/// Writes a model that copies each day's rows of another.
fn copy(project: &Project, name: &str, kind: &str, parent: &str) {
    project.model(name, kind, &format!("SELECT id, fare, day, {TICK} FROM city.{parent} WHERE {IN_RANGE}"));
}

fn set_kind_option(project: &Project, option: &str) {
    project.edit("trips", "(time_column day", &format!("(time_column day, {option}"));
}

#[track_caller]
fn column(project: &Project, column: &str, relation: &str) -> Vec<String> {
    project.rows(&format!("SELECT {column} FROM {relation} ORDER BY id"))
}

fn columns(project: &Project, schema: &str, table: &str) -> Vec<String> {
    project.rows(&format!(
        "SELECT column_name FROM information_schema.columns
         WHERE table_schema = '{schema}' AND table_name = '{table}' ORDER BY ordinal_position"
    ))
}

/// How many physical tables and views a model has.
fn versions(project: &Project, model: &str) -> usize {
    project.relations("sqlweir__city").iter().filter(|name| name.starts_with(&format!("{model}__"))).count()
}
