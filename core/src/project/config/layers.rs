//! Finds the sources of configuration and merges them: `config.py`, under the project's YAML, under the user's, under
//! the environment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::gateway::Gateway;
use super::script::{self, Script};
use super::{Environment, Report, Variables, dotenv, keys, listeners, template};
use crate::base::secrets::Expanded;
use crate::base::source::Fragment;
use crate::project::text;
use crate::project::yaml::{Entry, Node, YamlValue};
use crate::{Error, Result};

pub(super) const FILE_NAMES: [&str; 4] = ["config.yaml", "config.yml", "sqlmesh.yaml", "sqlmesh.yml"];
const MAX_OVERRIDE_DEPTH: usize = 16;

pub(super) struct Layers {
    pub(super) tree: Node,
    pub(super) environment: Environment,
    files: Vec<Fragment>,
}

impl Layers {
    pub(super) fn read(
        root: &Path,
        dotenv: Option<&Path>,
        process: &Environment,
        script: Script<'_>,
        report: &mut Report,
    ) -> Result<Self> {
        let script_file = Some(root.join(script::FILE_NAME)).filter(|path| path.is_file());
        let project_file = project_file(root, script_file.is_some(), report)?;
        let project_file = project_file.map(|path| text::read(root, &path)).transpose()?;
        let script_file = script_file.map(|path| text::read(root, &path)).transpose()?;
        if project_file.is_none() && script_file.is_none() {
            return Err(no_project(root));
        }
        let mut environment = process.clone();
        if let Some(path) = dotenv_file(root, dotenv, process) {
            report.warnings.extend(dotenv::apply(&text::read(root, &path)?, &mut environment)?);
        }
        let user_file = user_file(process)?.map(|path| text::read(root, &path)).transpose()?;
        if let Some(file) = &user_file {
            environment.extend(parse(file, &environment)?.texts_under("env_vars")?);
        }

        let mut tree = match &script_file {
            Some(_) => Some(script.run(root, &mut environment)?),
            None => script.check_unused().map(|()| None)?,
        };
        for file in project_file.iter().chain(&user_file) {
            let layer = parse(file, &environment)?;
            match &mut tree {
                Some(tree) => {
                    let layer = added_up(tree, layer);
                    merge(tree, layer);
                }
                None => tree = Some(layer),
            }
        }
        let mut tree = tree.ok_or_else(|| no_project(root))?;
        for (name, value) in &environment {
            if let Some(layer) = report.keep(overriding(name, value)).flatten() {
                merge(&mut tree, layer);
            }
        }
        environment.extend(report.keep(tree.texts_under("env_vars")).unwrap_or_default());
        Ok(Self { tree, environment, files: [project_file, script_file, user_file].into_iter().flatten().collect() })
    }

    /// The environment variables whose values stand in statements, variables or defaults.
    pub(super) fn expanded(&self, gateway: &Gateway) -> Vec<Expanded> {
        let of_sql = |node: &'_ Node, key| node.get(key).map(Node::to_json);
        let holders = std::iter::once(&self.tree).chain(gateway.node);
        let keys = ["before_all", "after_all", "variables", "model_defaults"];
        let mut pending: Vec<_> = holders.flat_map(|node| keys.map(|key| of_sql(node, key))).flatten().collect();
        let mut used = String::new();
        while let Some(value) = pending.pop() {
            match value {
                serde_json::Value::Array(items) => pending.extend(items),
                serde_json::Value::Object(entries) => pending.extend(entries.into_values()),
                serde_json::Value::String(text) => used.extend([&text, "\n"]),
                other => used.extend([&other.to_string(), "\n"]),
            }
        }
        Expanded::find(&self.environment, &used, self.files.first().map_or("", |file| &file.text))
    }

    /// `env_var` gives `None` for a variable that is not set. That matters only in the values that are in use.
    pub(super) fn warn_of_unset_variables(&self, gateway: &Gateway, report: &mut Report) {
        let shared = self.tree.entries().unwrap_or_default().iter().filter(|entry| entry.key != "gateways");
        let mut pending: Vec<_> = shared.map(|entry| &entry.value).chain(gateway.node).collect();
        let lines: HashMap<&str, Vec<&str>> =
            self.files.iter().map(|file| (&*file.path, file.text.lines().collect())).collect();
        while let Some(node) = pending.pop() {
            match &node.value {
                YamlValue::List(items) => pending.extend(items.iter().rev()),
                YamlValue::Map(entries) => pending.extend(entries.iter().rev().map(|entry| &entry.value)),
                YamlValue::Scalar(scalar) if scalar.text.contains("None") => {
                    let at = node.location();
                    let line = lines.get(at.path.as_str()).and_then(|lines| lines.get(at.line - 1));
                    for name in names_without_default(line.unwrap_or(&"")) {
                        if !self.environment.contains_key(name) {
                            let message = format!("the environment variable `{name}` is not set, so it reads `None`");
                            let hint = format!("set it, add it to .env, or write `env_var('{name}', 'a default')`");
                            report.warnings.push(node.error(message).with_hint(hint));
                        }
                    }
                }
                YamlValue::Scalar(_) => {}
            }
        }
    }
}

fn names_without_default(line: &str) -> impl Iterator<Item = &str> {
    let arguments = line.split("env_var(").skip(1).filter_map(|call| Some(call.split_once(')')?.0));
    arguments.filter(|arguments| !arguments.contains(',')).map(|name| name.trim_matches([' ', '\'', '"']))
}

fn only_file(folder: &Path) -> Result<Option<PathBuf>> {
    let names: Vec<_> = FILE_NAMES.into_iter().filter(|name| folder.join(name).exists()).collect();
    if names.len() > 1 {
        let message = format!("{} has more than one configuration file: {}", shown(folder), names.join(", "));
        return Err(Error::project(message).with_hint("keep one of them"));
    }
    Ok(names.first().map(|name| folder.join(name)))
}

fn project_file(root: &Path, has_script: bool, report: &mut Report) -> Result<Option<PathBuf>> {
    let file = only_file(root)?;
    if root.join("dbt_project.yml").exists() {
        let problem = "dbt projects are not supported";
        // A sqlmesh.yaml only adds to the project that stands beside it.
        if !has_script && file.as_ref().and_then(|file| file.file_stem()).is_none_or(|stem| stem != "config") {
            return Err(Error::unsupported(format!("dbt_project.yml: {problem}"))
                .with_hint("sqlweir reads config.yaml and `MODEL (...)` files"));
        }
        report.warnings.push(Error::unsupported(format!("dbt_project.yml is ignored: {problem}")));
    }
    if root.join("external_models.yml").exists() {
        let warning = Error::project("external_models.yml is not read");
        report.warnings.push(warning.with_hint("rename it to external_models.yaml"));
    }
    Ok(file)
}

fn no_project(root: &Path) -> Error {
    Error::project(format!("there is no config.yaml in {}", shown(root)))
        .with_hint("name the project's folder with `-p`, or start a project with `sqlweir init`")
}

fn shown(folder: &Path) -> String {
    if folder == Path::new(".") { "the current folder".into() } else { folder.display().to_string() }
}

fn user_file(environment: &Environment) -> Result<Option<PathBuf>> {
    let folder = |name: &str| environment.get(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = || Some(folder("HOME").or_else(|| folder("USERPROFILE"))?.join(".sqlmesh"));
    let folder = folder("SQLMESH_HOME").or_else(home).and_then(|folder| std::path::absolute(folder).ok());
    folder.map_or(Ok(None), |folder| only_file(&folder))
}

/// A file that the user names is relative to the working directory, like any argument.
fn dotenv_file(root: &Path, named: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    match named.or(environment.get("SQLMESH_DOTENV_PATH").filter(|path| !path.is_empty()).map(Path::new)) {
        Some(path) => Some(std::path::absolute(path).unwrap_or_else(|_| path.to_owned())),
        None => Some(root.join(".env")).filter(|path| path.is_file()),
    }
}

fn parse(file: &Fragment, environment: &Environment) -> Result<Node> {
    let mut tree = template::render(file, environment, &Variables::new())?.parse().map_err(Error::concealed)?;
    tree.entries().map_err(Error::concealed)?;
    if let YamlValue::Map(entries) = &mut tree.value {
        conceal(entries);
        if !entries.iter().any(|entry| entry.key == "gateways") {
            entries.iter_mut().filter(|entry| entry.key == "gateway").for_each(|entry| entry.key.push('s'));
        }
    }
    refuse_spilt_values(&tree, file)?;
    Ok(tree)
}

/// Errors show only the lines of settings that are known to hold no credentials, and that have those lines to themselves.
fn conceal(entries: &mut [Entry]) {
    let lines: Vec<_> = entries.iter().map(|entry| entry.location().line).collect();
    let crowded = lines.windows(2).any(|pair| pair[0] == pair[1]);
    entries.iter_mut().filter(|entry| crowded || !keys::is_public(&entry.key)).for_each(Entry::conceal);
}

/// A comma or a line break in an expanded secret can turn its tail into a key, which an error would then name.
fn refuse_spilt_values(node: &Node, file: &Fragment) -> Result<()> {
    if !file.text.contains("{{") {
        return Ok(());
    }
    let is_written =
        |entry: &&Entry| [":", " :", "\":", "':"].iter().any(|end| file.text.contains(&(entry.key.clone() + end)));
    for entry in node.entries().unwrap_or_default() {
        let keys = entry.value.entries().unwrap_or_default();
        if entry.key.ends_with("connection")
            && keys.iter().any(|key| is_written(&key))
            && let Some(spilt) = keys.iter().find(|key| !is_written(key))
        {
            return Err(spilt
                .error("an expanded value holds characters that YAML reads as the start of another key")
                .with_hint("quote it, like `password: {{ env_var('PASSWORD') | tojson }}`"));
        }
        refuse_spilt_values(&entry.value, file)?;
    }
    Ok(())
}

/// The setting that a variable such as `SQLMESH__PLAN__AUTO_APPLY` stands for.
fn overriding(name: &str, value: &str) -> Result<Option<Node>> {
    let lower = name.to_lowercase();
    let Some(path) = lower.strip_prefix("sqlmesh__").filter(|path| !path.starts_with("airflow__")) else {
        return Ok(None);
    };
    let keys: Vec<_> = path.split("__").collect();
    if keys.last() == Some(&"") || keys.len() > MAX_OVERRIDE_DEPTH {
        return Err(Error::project(format!("the environment variable `{name}` names no setting"))
            .with_hint("write it like SQLMESH__GATEWAYS__LOCAL__CONNECTION__PASSWORD"));
    }
    Ok(Some(Node::nested(name, &keys, value)))
}

/// A user's own targets must not silence the project's, so those lists start with what earlier sources have.
fn added_up(base: &Node, mut layer: Node) -> Node {
    if let YamlValue::Map(entries) = &mut layer.value {
        for entry in entries.iter_mut().filter(|entry| listeners::ADDED_UP.contains(&entry.key.as_str())) {
            if let (Some(earlier), YamlValue::List(items)) = (base.get(&entry.key), &mut entry.value.value) {
                items.splice(..0, earlier.one_or_many().iter().cloned());
            }
        }
    }
    layer
}

/// Mappings merge key by key, whatever the case of the keys. Anything else is replaced.
fn merge(base: &mut Node, over: Node) {
    if over.is_null() && matches!(base.value, YamlValue::Map(_)) {
        return;
    }
    match (&mut base.value, over) {
        (YamlValue::Map(entries), Node { value: YamlValue::Map(additions), .. }) => {
            for addition in additions {
                match entries.iter_mut().find(|entry| entry.key.eq_ignore_ascii_case(&addition.key)) {
                    Some(entry) => merge(&mut entry.value, addition.value),
                    None => entries.push(addition),
                }
            }
        }
        (_, over) => *base = over,
    }
}
