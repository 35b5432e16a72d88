//! The promise that what a release has stored opens, and rebuilds nothing.
//!
//! The release starts the same history in two warehouses. It goes on in one, and today's binary in the other.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::project::Project;
use super::releases::Release;
use crate::{plugin, slim};

/// The orders of `examples/shop` begin before the first, and go on after it.
const AT_FIRST: &str = "--execution-time=2024-01-04T06:00:00";
const LATER: &str = "--execution-time=2024-02-01T06:00:00";

pub(super) fn check(release: &Release, binary: &Path) -> Result<()> {
    let old = release.build()?.binary;
    ["duckdb", "postgres"].into_iter().try_for_each(|adapter| compare(release, &old, binary, adapter).context(adapter))
}

fn compare(release: &Release, old: &Path, new: &Path, adapter: &str) -> Result<()> {
    let (kept, models) = begin(release, old, adapter)?;
    let (upgraded, _) = begin(release, old, adapter)?;
    let before = go_on(&kept, old).context("without an upgrade")?;
    let after = go_on(&upgraded, new)?;
    for (before, after) in before.iter().zip(&after) {
        let lost = lost_field(before, after);
        ensure!(lost.is_none(), "the JSON of {} has lost {}", before["command"], lost.unwrap_or_default());
    }
    for model in &models {
        for question in [["table_name", model], ["fetchdf", &format!("SELECT * FROM {model} ORDER BY 1, 2")]] {
            let expected = kept.run(new, &question)?;
            let found = upgraded.run(new, &question)?;
            ensure!(found == expected, "{question:?} gives\n{found}and without an upgrade\n{expected}");
        }
    }
    eprintln!("{adapter}: {} models of {} keep their tables and rows", models.len(), release.version);
    Ok(())
}

/// Deploys prod, changes a model in dev, and saves a plan that promotes that and adds one. Gives the models too.
fn begin(release: &Release, old: &Path, adapter: &str) -> Result<(Project, Vec<String>)> {
    let mut project = Project::new()?;
    slim::copy(&release.source().join("examples/shop"), project.root())?;
    project.connect(adapter, None)?;
    edit(&project, Files::Prod)?;
    let first = project.json(old, &["plan", "--auto-apply", AT_FIRST])?;
    edit(&project, Files::Dev)?;
    project.run(old, &["plan", "dev", "--auto-apply", AT_FIRST])?;
    edit(&project, Files::SavedPlan)?;
    project.run(old, &["plan", "--out=saved.plan", AT_FIRST])?;
    Ok((project, [computed(&first), vec![ADDED.into()]].concat()))
}

/// Fails if a command does more than is left to do. Gives the JSON of each.
fn go_on(project: &Project, binary: &Path) -> Result<Vec<Value>> {
    let mut documents = Vec::new();
    let mut ask = |arguments: &[&str]| {
        let document = project.json(binary, arguments)?;
        documents.push(document.clone());
        anyhow::Ok(document)
    };
    for (files, environment) in [(Files::Prod, "prod"), (Files::Dev, "dev")] {
        edit(project, files)?;
        let plan = ask(&["plan", environment, AT_FIRST])?;
        ensure!(plan["result"]["has_changes"] == false, "{environment} has changes: {plan:#}");
        let run = ask(&["run", environment, AT_FIRST])?;
        ensure!(run["result"]["execution"]["computed"] == json!([]), "{environment} was computed again: {run:#}");
    }
    edit(project, Files::SavedPlan)?;
    let applied = ask(&["apply", "saved.plan", AT_FIRST])?;
    ensure!(computed(&applied) == [ADDED], "the saved plan should compute only {ADDED}: {applied:#}");
    let plan = ask(&["plan", AT_FIRST])?;
    ensure!(plan["result"]["has_changes"] == false, "the saved plan has left changes: {plan:#}");
    for command in ["check_intervals", "run", "audit", "history", "environments"] {
        ask(&[command, LATER])?;
    }
    Ok(documents)
}

fn computed(document: &Value) -> Vec<String> {
    let work = plugin::items(&document["result"]["execution"]["computed"]);
    work.filter_map(|work| work["model"].as_str().map(Into::into)).collect()
}

/// The model that only the saved plan has.
const ADDED: &str = "shop.added";

/// What the project's files are.
#[derive(Clone, Copy, PartialEq)]
enum Files {
    Prod,
    Dev,
    SavedPlan,
}

fn edit(project: &Project, files: Files) -> Result<()> {
    let least = if files == Files::Prod { 10 } else { 20 };
    let changed = format!(
        "MODEL (name shop.changed, kind INCREMENTAL_BY_TIME_RANGE (time_column ordered_on));\n\
         SELECT order_id, ordered_on FROM shop.orders\n\
         WHERE amount >= {least} AND ordered_on BETWEEN @start_date AND @end_date"
    );
    let added = format!(
        "MODEL (name {ADDED}, kind FULL, enabled {});\n\
         SELECT ordered_on, COUNT(*) AS orders FROM shop.changed GROUP BY ordered_on",
        files == Files::SavedPlan
    );
    fs::write(project.root().join("models/changed.sql"), changed)?;
    Ok(fs::write(project.root().join("models/added.sql"), added)?)
}

/// The path of a field that the old document has and the new one lacks.
fn lost_field(old: &Value, new: &Value) -> Option<String> {
    match (old, new) {
        (Value::Object(fields), _) => fields.iter().find_map(|(name, old)| match new.get(name) {
            Some(new) => lost_field(old, new).map(|rest| format!(".{name}{rest}")),
            None => Some(format!(".{name}")),
        }),
        (Value::Array(old), Value::Array(new)) => old.iter().zip(new).find_map(|(old, new)| lost_field(old, new)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_may_be_added_and_not_removed() {
        let old = json!({ "result": { "work": [{ "model": "a" }] } });
        assert_eq!(lost_field(&old, &json!({ "result": { "work": [{ "model": "b", "rows": 1 }] } })), None);
        let renamed = json!({ "result": { "work": [{ "name": "a" }] } });
        assert_eq!(lost_field(&old, &renamed).as_deref(), Some(".result.work.model"));
    }
}
