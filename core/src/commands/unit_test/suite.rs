//! Finds the files of tests, and picks the tests that a command names.

use std::path::{Path, PathBuf};

use globset::Glob;

use super::Case;
use crate::project::config::Config;
use crate::project::discovery;
use crate::project::text::shown_path;
use crate::project::yaml::Entry;
use crate::{Error, Result};

pub(crate) const FOLDER: &str = "tests";

/// Whether a file of this name, in the folder of tests, is read.
pub(crate) fn is_suite(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("test") && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

/// The files of tests, relative to the project, in the same order on every machine.
pub(crate) fn discover(config: &Config) -> Result<Vec<String>> {
    let folder = config.root.join(FOLDER);
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let shown = |path: &Path| shown_path(&config.root, path);
    let is_wanted = |path: &Path| !config.ignore_patterns.is_match(shown(path));
    let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| is_wanted(entry.path()) && entry.file_name() != ".ipynb_checkpoints") {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && is_suite(entry.path()) => files.push(shown(entry.path())),
            Err(error) if error.path().is_some_and(|path| is_wanted(path) && (path.is_dir() || is_suite(path))) => {
                return Err(Error::project(format!("cannot read the tests: {error}"))
                    .with_hint("repair it, or list it in `ignore_patterns`"));
            }
            _ => {}
        }
    }
    Ok(files)
}

/// A warning for each file that holds tests, and is not read because of its name.
pub(crate) fn misnamed(config: &Config) -> impl Iterator<Item = Error> {
    let others = discovery::texts(config, FOLDER, &["yaml", "yml"]).filter(|file| !is_suite(Path::new(&*file.path)));
    others.filter(|file| file.text.contains("outputs")).filter_map(|file| {
        let tree = config.parse_yaml(&file).ok()?;
        let is_test = |entry: &&Entry| ["model", "outputs"].iter().all(|key| entry.value.get(key).is_some());
        let warning = tree.entries().ok()?.iter().find(is_test)?.error("the tests in this file are not run");
        Some(warning.with_hint("start the file's name with `test`, or list it in `ignore_patterns`"))
    })
}

/// One argument of `sqlweir test`: a file, a folder or a pattern of files, with or without `::name`, or a model's file.
pub(crate) struct Selector<'a> {
    written: &'a str,
    path: String,
    name: Option<&'a str>,
}

impl<'a> Selector<'a> {
    pub(crate) fn new(written: &'a str, root: &Path) -> Self {
        let (path, name) = written.split_once("::").map_or((written, None), |(path, name)| (path, Some(name)));
        let real = [root.join(path), PathBuf::from(path)].into_iter().find_map(|path| path.canonicalize().ok());
        let inside = real.zip(root.canonicalize().ok()).filter(|(real, root)| real.starts_with(root));
        let path = inside.map_or_else(|| path.trim_start_matches("./").into(), |(real, root)| shown_path(&root, &real));
        Self { written, path, name }
    }

    fn covers(&self, file: &str) -> bool {
        Path::new(file).starts_with(&self.path) || matches_glob(&self.path, file)
    }

    fn is_for_models(&self) -> bool {
        Path::new(&self.path).starts_with("models")
    }

    /// Whether the file could hold a test that is selected.
    pub(crate) fn needs(&self, file: &str) -> bool {
        self.is_for_models() || self.covers(file)
    }

    pub(crate) fn selects(&self, case: &Case) -> bool {
        let is_covered = self.covers(&case.location.path)
            || case.model().is_some_and(|model| self.is_for_models() && self.covers(&model.header.path));
        is_covered && self.name.is_none_or(|name| name == case.name)
    }

    /// Fails if it names nothing. A model need not have tests.
    pub(crate) fn check(&self, cases: &[Case], files: &[String], root: &Path) -> Result<()> {
        let exists = (self.is_for_models() && root.join(&self.path).exists()) || files.contains(&self.path);
        if (exists && self.name.is_none()) || cases.iter().any(|case| self.selects(case)) {
            return Ok(());
        }
        Err(Error::usage(format!("there is no test at `{}`", self.written))
            .with_hint("give a file named tests/test*.yaml, or `file::name`; `-k` finds tests by a part of their name")
            .suggest(self.written, cases.iter().map(Case::id).chain(files.iter().cloned())))
    }
}

/// Whether a pattern of `-k` is a part of the test's `file::name`, or matches it with wildcards.
pub(crate) fn matches_pattern(pattern: &str, case: &Case) -> bool {
    let id = case.id();
    id.contains(pattern)
        || matches_glob(pattern, &case.name)
        || matches_glob(pattern, &format!("/{id}"))
        || matches_glob(pattern, &id)
}

fn matches_glob(pattern: &str, text: &str) -> bool {
    pattern.contains('*') && Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(text))
}
