//! Finds a project's files and tells what each holds. A new language for models starts as a new [`Content`].

use std::path::{Path, PathBuf};

use super::config::Config;
use super::files::{Disk, Files, Unlisted};
use crate::Error;
use crate::base::source::Fragment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    SqlModel,
    ExternalModels,
    Audits,
    JinjaMacros,
    Metrics,
    PythonModels,
    /// Python macros, signals and materializations.
    PythonLibrary,
}

/// Each folder, the extension of some files in it, and what those hold.
const PLACES: [(&str, &str, Content); 10] = [
    ("macros", "sql", Content::JinjaMacros),
    ("macros", "py", Content::PythonLibrary),
    ("signals", "py", Content::PythonLibrary),
    ("materializations", "py", Content::PythonLibrary),
    ("audits", "sql", Content::Audits),
    ("models", "sql", Content::SqlModel),
    ("models", "py", Content::PythonModels),
    ("external_models", "yaml", Content::ExternalModels),
    ("external_models", "yml", Content::ExternalModels),
    ("metrics", "sql", Content::Metrics),
];

/// Of these files, the first that exists is read.
pub(super) const EXTERNAL_LISTS: [&str; 2] = ["external_models.yaml", "schema.yaml"];

pub(super) struct File {
    pub(super) content: Content,
    pub(super) path: PathBuf,
}

/// The files that `ignore_patterns` leaves, in the same order on every machine.
pub(super) fn discover(config: &Config, source: &dyn Files, errors: &mut Vec<Error>) -> Vec<File> {
    let root = &config.root;
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let is_wanted = |path: &Path| !config.ignore_patterns.is_match(relative(path)) && !is_editor_litter(path);
    let listed = EXTERNAL_LISTS.iter().map(|name| root.join(name)).find(|path| source.is_file(path));
    let mut files = Vec::from_iter(listed.map(|path| File { content: Content::ExternalModels, path }));
    for places in PLACES.chunk_by(|left, right| left.0 == right.0) {
        let content = |path: &Path| {
            let extension = path.extension()?;
            places.iter().find(|place| extension.eq_ignore_ascii_case(place.1)).map(|place| place.2)
        };
        for entry in source.list(&root.join(places[0].0), &is_wanted) {
            match entry {
                Ok(path) => files.extend(content(&path).map(|content| File { content, path })),
                Err(Unlisted { path, reason }) => {
                    let error = Error::project(format!("cannot read `{}`: {reason}", relative(&path).display()));
                    errors.push(error.with_hint("repair it, or list it in `ignore_patterns`"));
                }
            }
        }
    }
    files
}

/// The readable files of another folder that have one of the extensions and are not ignored.
pub(crate) fn texts(config: &Config, folder: &str, extensions: &[&str]) -> impl Iterator<Item = Fragment> {
    let paths = Disk.list(&config.root.join(folder), &|_| true).into_iter().flatten();
    let paths = paths.filter(|path| path.extension().is_some_and(|own| extensions.iter().any(|wanted| own == *wanted)));
    let files = paths.filter_map(|path| super::text::read(&config.root, &path).ok());
    files.filter(|file| !config.ignore_patterns.is_match(&*file.path))
}

/// Lock files and resource forks that take their name from a real file, and notebook checkpoints.
fn is_editor_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".#") || name.starts_with("._") || name == ".ipynb_checkpoints"
}
