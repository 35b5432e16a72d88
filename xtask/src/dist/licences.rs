//! The licences of everything that a package contains.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::archive::Entry;
use crate::shell;

/// sqlweir's licence, those of the crates that are linked into a package, and DuckDB's if its library goes with it.
///
/// `selection` is the packages and features that were built together with it, which decide what it links.
pub(super) fn of(package: &str, selection: &[String], library: Option<&Path>) -> Result<Vec<Entry>> {
    let mut entries = vec![
        Entry::text("LICENSE", fs::read_to_string(shell::root().join("LICENSE"))?),
        Entry::text("LICENSES-OF-CRATES.txt", crates(package, selection)?),
    ];
    if let Some(licence) = library.map(|library| library.with_file_name("LICENSE")).filter(|licence| licence.is_file())
    {
        entries.push(Entry::text("LICENSE-OF-DUCKDB.txt", fs::read_to_string(licence)?));
    }
    Ok(entries)
}

/// Each distinct licence text, under the crates that have it.
fn crates(package: &str, selection: &[String]) -> Result<String> {
    let mut tree = shell::cargo(["tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", "--no-dedupe"]);
    let trees = shell::read(tree.args(selection))?;
    let tree = trees.split("\n\n").find(|tree| tree.starts_with(&format!("{package} ")));
    let tree = tree.with_context(|| format!("cargo shows no tree of {package}"))?;
    let linked: BTreeSet<_> = tree.lines().filter_map(|line| line.split(" (").next()).collect();
    let mut metadata = shell::cargo(["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]);
    let metadata: Value = serde_json::from_str(&shell::read(&mut metadata)?)?;
    let mut texts: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for package in metadata["packages"].as_array().into_iter().flatten().filter(|package| !package["source"].is_null())
    {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let title = format!("{} v{}", field("name"), field("version"));
        if linked.contains(title.as_str()) {
            let mut found = licence_files(&Path::new(field("manifest_path")).with_file_name(""))?;
            if found.is_empty() {
                found.push("These crates name their licence and carry no copy of it.".into());
            }
            found
                .into_iter()
                .for_each(|text| texts.entry(text).or_default().push(format!("{title} ({})", field("license"))));
        }
    }
    Ok(texts
        .iter()
        .map(|(text, crates)| format!("{0}\n{1}\n{0}\n\n{text}\n\n", "=".repeat(80), crates.join("\n")))
        .collect())
}

fn licence_files(folder: &Path) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let prefixes = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.path().is_file() && prefixes.iter().any(|prefix| name.starts_with(prefix)) {
            texts.push(String::from_utf8_lossy(&fs::read(entry.path())?).trim().to_owned());
        }
    }
    Ok(texts)
}
