mod faults;
mod limits;
mod lint;
mod models;
mod selectors;
mod unsaved;

use std::collections::BTreeMap;
use std::sync::Arc;

use tempfile::TempDir;

use super::Project;
use super::config::Config;
use crate::adapter::Dialect;
use crate::model::Model;
use crate::sql::Names;
use crate::{ObjectName, Result};

const CONFIG: &str = "gateways: {local: {connection: {type: generic}}}\n";

/// A project in a temporary folder.
struct Folder {
    root: TempDir,
    dialect: Dialect,
}

impl Folder {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = Self { root: tempfile::tempdir().unwrap(), dialect: Dialect::default() };
        folder.write("config.yaml", CONFIG);
        files.iter().for_each(|(path, text)| folder.write(path, text));
        folder
    }

    fn configured(self, yaml: &str) -> Self {
        self.write("config.yaml", &format!("{CONFIG}{yaml}"));
        self
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn names(&self) -> Names<'_> {
        Names::new(&self.dialect, Some("db"))
    }

    fn config(&self) -> Config {
        let home = BTreeMap::from([("HOME".to_owned(), self.root.path().join("home").display().to_string())]);
        Config::load(self.root.path(), None, None, &home, Default::default()).unwrap()
    }

    fn load(&self) -> Result<Project> {
        Project::load(&self.config(), crate::testing::language(self.names()))
    }

    #[track_caller]
    fn models(&self) -> Vec<Arc<Model>> {
        self.load().unwrap_or_else(|error| panic!("{error}")).models
    }

    /// Each problem as `path:line:column: message | hint`.
    #[track_caller]
    fn problems(&self) -> Vec<String> {
        let error = self.load().expect_err("the project loads");
        error.problems().map(describe).collect()
    }
}

fn describe(problem: &crate::Error) -> String {
    format!("{}: {} | {}", problem.location().unwrap(), problem.message(), problem.hint().unwrap_or_default())
}

/// The models of a project that has these files.
#[track_caller]
pub(crate) fn load(files: &[(&str, &str)]) -> Vec<Arc<Model>> {
    Folder::new(files).models()
}

#[track_caller]
fn model(text: &str) -> Arc<Model> {
    load(&[("models/m.sql", text)]).remove(0)
}

fn shown<'a>(names: impl IntoIterator<Item = &'a ObjectName>) -> String {
    names.into_iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}
