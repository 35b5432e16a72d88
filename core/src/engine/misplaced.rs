//! Warns where a model of another project than the first would read the wrong file, or lack a variable.
//!
//! A command has one working folder and, for the projects that are absent, one environment: the first project's.

use std::collections::BTreeSet;
use std::path::Path;

use super::Engine;
use crate::Error;
use crate::model::Model;
use crate::sql::lexer::{self, Kind, Token};
use crate::stages::Stages;

/// What marks a string after `FROM` as a file.
const ENDINGS: [&str; 5] = [".csv", ".tsv", ".json", ".parquet", ".xlsx"];

/// The warnings about the models that the stages compute.
pub(super) fn warnings(engine: &Engine, stages: &Stages) -> Vec<Error> {
    let layout = &stages.layout;
    if layout.projects.is_empty() {
        return Vec::new();
    }
    let tasks = stages.phases().into_iter().flat_map(|phase| &phase.tasks);
    let computed = tasks.filter(|(index, task)| task.batch_count(&layout.nodes[**index]) > 0);
    let models =
        BTreeSet::from_iter(computed.map(|(index, _)| *index)).into_iter().map(|index| &layout.nodes[index].model);
    let is_of_other = |model: &Model| {
        let own = &model.about.project;
        *own != engine.config.project && layout.projects.iter().any(|project| project.name == *own)
    };
    let of_model = |model: &Model| {
        let warnings = relative_file(engine, model).into_iter().chain(unset_variable(engine, model));
        Vec::from_iter(warnings.map(|warning| warning.context(&model.name)))
    };
    models.filter(|model| is_of_other(model)).flat_map(|model| of_model(model)).collect()
}

fn relative_file(engine: &Engine, model: &Model) -> Option<Error> {
    let dialect = model.names(engine.names()).dialect;
    let tokens = lexer::tokenize(&model.query.as_ref()?.text, dialect);
    let strings = (0..tokens.len()).filter(|&index| tokens[index].kind == Kind::String);
    let is_reader = |function: &Token<'_>| function.text.to_lowercase().starts_with("read_");
    let is_file = |index: &usize| match &tokens[..*index] {
        [.., function, open] if open.is("(") => is_reader(function),
        [.., function, open, list] if open.is("(") && list.is("[") => is_reader(function),
        [.., word] if word.is_any(&["FROM", "JOIN"]) => ENDINGS.iter().any(|one| tokens[*index].text.contains(one)),
        _ => false,
    };
    let is_in_project = |path: &String| {
        Path::new(path).is_relative()
            && !path.starts_with(['~', '@'])
            && !path.starts_with("..")
            && !path.contains("://")
    };
    let path = strings.filter(is_file).filter_map(|index| tokens[index].unquoted(dialect)).find(is_in_project)?;
    let warning = Error::project(format!("`{path}` is looked for in the first project, and the model is in another"));
    Some(warning.with_hint("write a path that leads to the file from each project, like `../sales/data/rates.csv`"))
}

fn unset_variable(engine: &Engine, model: &Model) -> Option<Error> {
    if engine.has_project(model.about.project.as_ref()) {
        return None;
    }
    let sources = model.code().flat_map(|code| code.modules.values()).map(|module| &module.source);
    let mut names = sources.flat_map(|source| variables_named_in(source));
    let name = names.find(|name| !engine.config.environment.contains_key(*name))?;
    let warning = Error::project(format!("its Python reads the environment variable `{name}`, which is not set"));
    Some(
        warning
            .with_hint("its project is absent, and so is that project's `.env`: add it with `-p`, or set the variable"),
    )
}

fn variables_named_in(python: &str) -> impl Iterator<Item = &str> {
    let arguments = ["getenv(", "environ.get(", "environ["].into_iter().flat_map(|read| python.split(read).skip(1));
    let quotes = ['"', '\''];
    arguments.filter_map(move |argument| argument.trim_start().strip_prefix(quotes)?.split(quotes).next())
}
