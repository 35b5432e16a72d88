//! Has Python import a project's files, and reads what they define.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::config::Config;
use super::discovery;
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::Code;
use crate::python::{Request, Reuse};
use crate::{Error, Location, Result};

/// Code by lower-case name.
pub(crate) type Named = BTreeMap<String, Arc<Code>>;

/// What models can name.
#[derive(Clone, Default)]
pub(crate) struct Library {
    pub(crate) macros: Named,
    pub(crate) signals: Named,
    pub(crate) materializations: Named,
    pub(crate) rules: Named,
    pub(crate) warnings: Vec<Error>,
}

#[derive(Default, Deserialize)]
struct Listing {
    macros: Vec<Defined>,
    signals: Vec<Defined>,
    materializations: Vec<Defined>,
    rules: Vec<Defined>,
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

#[derive(Deserialize)]
struct Defined {
    name: String,
    code: Arc<Code>,
    location: Location,
}

/// A function with `@model`.
#[derive(Deserialize)]
pub(super) struct Decorated {
    pub(super) function: String,
    pub(super) is_sql: bool,
    pub(super) code: Arc<Code>,
    pub(super) header: Argument,
    pub(super) properties: Vec<Argument>,
    pub(super) pre_statements: Vec<Argument>,
    pub(super) post_statements: Vec<Argument>,
    pub(super) on_virtual_update: Vec<Argument>,
    /// Absent unless they were given as a list.
    pub(super) blueprints: Option<Vec<BTreeMap<String, BlueprintValue>>>,
}

/// An argument of `@model`, as SQL.
#[derive(Deserialize)]
pub(super) struct Argument {
    pub(super) name: String,
    pub(super) sql: String,
    pub(super) location: Location,
}

#[derive(Deserialize)]
pub(super) struct BlueprintValue {
    pub(super) sql: String,
    pub(super) value: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Models {
    models: Vec<Decorated>,
    errors: Vec<Error>,
    warnings: Vec<Error>,
}

impl Library {
    /// The library of these files. The error is Python's own, and `errors` gets those of single files.
    pub(super) fn read(files: &[Fragment], language: Language<'_>, errors: &mut Vec<Error>) -> Result<Self> {
        let mut listing: Listing = import("library", files, json!({}), language)?;
        let lists = [&mut listing.macros, &mut listing.signals, &mut listing.materializations, &mut listing.rules];
        lists.into_iter().flatten().for_each(|defined| note_project(&mut defined.code, language));
        errors.extend(listing.errors);
        Ok(Self {
            macros: by_name("macro", listing.macros, errors),
            signals: by_name("signal", listing.signals, errors),
            materializations: by_name("materialization", listing.materializations, errors),
            rules: by_name("rule", listing.rules, errors),
            warnings: listing.warnings,
        })
    }

    /// The macros alone, for a command that reads no models.
    pub(crate) fn macros(config: &Config, language: Language<'_>) -> Result<Named> {
        let mut errors = Vec::new();
        let library = Self::read(&Vec::from_iter(discovery::texts(config, "macros", &["py"])), language, &mut errors)?;
        Error::check(errors).map(|()| library.macros)
    }
}

/// The materialization that an installed package offers under this name.
pub(super) fn installed_materialization(name: &str, language: Language<'_>) -> Result<Option<Arc<Code>>> {
    let fields = json!({ "name": name });
    let request = Request { name: "installed_materialization", code: None, fields, reuse: Reuse::InLaterCommands };
    language.python.ask(request, &mut ())?.read()
}

/// The functions with `@model` in these files.
pub(super) fn models(
    files: &[Fragment],
    language: Language<'_>,
    errors: &mut Vec<Error>,
    warnings: &mut Vec<Error>,
) -> Result<Vec<Decorated>> {
    let mut found: Models = import("models", files, json!({ "dialect": language.names.dialect.name }), language)?;
    found.models.iter_mut().for_each(|model| note_project(&mut model.code, language));
    errors.extend(found.errors);
    warnings.extend(found.warnings);
    Ok(found.models)
}

fn note_project(code: &mut Arc<Code>, language: Language<'_>) {
    Arc::make_mut(code).project.clone_from(&language.python.project);
}

/// Files that hold only comments and a docstring need no Python.
fn import<T: Default + DeserializeOwned>(
    name: &'static str,
    files: &[Fragment],
    mut fields: Value,
    language: Language<'_>,
) -> Result<T> {
    let with_code: Vec<_> = files.iter().filter_map(first_code).collect();
    let Some(first) = with_code.first() else { return Ok(T::default()) };
    fields["files"] = with_code.iter().map(|place| place.path.as_str()).collect();
    let request = Request { name, code: None, fields, reuse: Reuse::InLaterCommands }.for_warehouse(language.names);
    language.python.ask(request, &mut ()).map_err(|error| error.at(first.clone()))?.read()
}

/// Where a file's first statement is, unless it has none.
fn first_code(file: &Fragment) -> Option<Location> {
    const MARKS: [(&str, &str); 3] = [("#", "\n"), ("\"\"\"", "\"\"\""), ("'''", "'''")];
    let mut rest = file.text.trim_start();
    while let Some((inside, end)) = MARKS.iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end))) {
        rest = inside.split_once(end).map_or("", |(_, after)| after).trim_start();
    }
    (!rest.is_empty()).then(|| file.location(file.text.len() - rest.len()..file.text.len()))
}

fn by_name(noun: &str, all: Vec<Defined>, errors: &mut Vec<Error>) -> Named {
    let mut found: BTreeMap<String, Defined> = BTreeMap::new();
    for defined in all {
        match found.get(&defined.name) {
            // One file can be imported under two names.
            Some(earlier) if earlier.location == defined.location => {}
            Some(earlier) => errors.push(
                Error::project(format!("the {noun} `{}` is already defined at {}", defined.name, earlier.location))
                    .with_hint("rename or remove one of them")
                    .at(defined.location),
            ),
            None => drop(found.insert(defined.name.clone(), defined)),
        }
    }
    found.into_iter().map(|(name, defined)| (name, defined.code)).collect()
}
