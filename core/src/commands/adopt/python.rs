//! Tells whether the Python that SQLMesh has deployed for a model is that of the project's files.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::restore::statements_of;
use super::snapshot::Snapshot;
use crate::engine::Engine;
use crate::model::{Kind, Macros, Model};
use crate::project::python::Library;
use crate::python::{Request, Reuse};
use crate::{Error, Result};

/// The file's code, once it is known to be what was deployed. SQLMesh's own form of it is never run.
pub(super) fn lend(engine: &Engine, snapshot: &Snapshot, file: Option<&Model>) -> Result<(Macros, Library)> {
    let mut library = Library::default();
    if let Some(Kind::Custom(custom)) = file.map(|file| &file.kind) {
        library.materializations.insert(custom.name.clone(), custom.code.clone());
    }
    let mut stored = snapshot.entries("python_env");
    stored.retain(|name, _| !name.starts_with("__sqlmesh__"));
    if snapshot.kind() == "EMBEDDED" {
        stored = used_outside_statements(snapshot, stored);
    }
    if stored.is_empty() {
        return Ok((Macros::default(), library));
    }
    let mut macros = Macros::default();
    macros.python.extend(file.iter().flat_map(|file| file.macros.python.clone()));
    macros.python.extend(file.iter().flat_map(|file| &file.audits).flat_map(|audit| audit.macros.python.clone()));

    stored.retain(|_, code| code["is_metadata"] != true);
    let closures: Vec<_> = file.iter().flat_map(|file| &file.python).chain(macros.python.values()).collect();
    let differing: Vec<String> = if closures.is_empty() || stored.is_empty() {
        stored.keys().map(ToString::to_string).collect()
    } else {
        let fields = json!({"stored": stored, "closures": closures});
        engine.python.ask(Request { name: "is_deployed", code: None, fields, reuse: Reuse::Never }, &mut ())?.read()?
    };
    match differing.first() {
        Some(name) => Err(Error::refused(format!("the Python of `{name}` is not the one that was deployed"))),
        None => Ok((macros, library)),
    }
}

/// An embedded model's statements never run, so its file has none of the code that only they use.
fn used_outside_statements<'a>(
    snapshot: &Snapshot,
    mut unused: BTreeMap<&'a str, &'a Value>,
) -> BTreeMap<&'a str, &'a Value> {
    let variables = snapshot.entries("python_env").into_iter().filter(|(name, _)| !unused.contains_key(name));
    let parts = ["query", "jinja_macros", "audits", "audit_definitions"].map(|part| snapshot.property(part));
    let mut pending: Vec<_> = variables.map(|(_, value)| value).chain(parts).map(Value::to_string).collect();
    pending.extend(["pre_statements", "post_statements"].into_iter().flat_map(|list| statements_of(snapshot, list)));
    let mut used = BTreeMap::new();
    while let Some(text) = pending.pop().map(|text| text.to_lowercase()) {
        let (named, rest): (BTreeMap<_, _>, _) =
            unused.into_iter().partition(|(name, _)| text.contains(&name.to_lowercase()));
        pending.extend(named.values().map(|code| code["payload"].to_string()));
        used.extend(named);
        unused = rest;
    }
    used
}
