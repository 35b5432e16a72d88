//! The earlier releases, built from the repository's history, and the promise to their adapters.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::project;
use crate::engines::ENGINES;
use crate::{plugin, shell};

/// The version and the commit of every release.
const RELEASES: &[(&str, &str)] = &[
    // One line for each release.
    ("0.1.0", "b19b286989178b5e3f8491024eb51322edd4e5e7"),
    ("0.1.1", "b9e8b89df45507f230da1afd85522382c86abe5d"),
];

const EXAMPLE: &str = "examples/sqlite-adapter";

pub(super) struct Release {
    pub(super) version: &'static str,
    commit: &'static str,
    /// Where its source and what is built from it are kept, within cargo's target folder.
    folder: PathBuf,
}

/// A debug build of a release.
pub(super) struct Built {
    pub(super) binary: PathBuf,
    plugins: Vec<(String, PathBuf)>,
}

impl Release {
    pub(super) fn all() -> Result<Vec<Self>> {
        let folder = shell::cargo_folder("target_directory")?.join("releases");
        let releases = RELEASES.iter().map(|&(version, commit)| Self { version, commit, folder: folder.join(commit) });
        releases.map(|release| release.extract(".", &release.source()).map(|()| release)).collect()
    }

    pub(super) fn source(&self) -> PathBuf {
        self.folder.join("source")
    }

    pub(super) fn build(&self) -> Result<Built> {
        let mut cargo = self.cargo_build(&self.source())?;
        // Cargo would take a crate of the release for today's of the same path and version, but not behind a wrapper.
        cargo.env("RUSTC_WORKSPACE_WRAPPER", "env");
        // The whole workspace gives dependencies the features with which today's tests have compiled most of them.
        let messages = plugin::messages(cargo.args(["--locked", "--workspace", "--bin=sqlweir", "--examples"]))?;
        let libraries = plugin::shared_libraries_in(&messages);
        let plugins = ENGINES.iter().map(|engine| engine.name).chain(["sqlite"]).filter_map(|adapter| {
            let library = libraries.iter().find(|library| library.ends_with(plugin::file_name(adapter)))?;
            Some((adapter.to_owned(), library.clone()))
        });
        Ok(Built { binary: plugin::executable_in(&messages)?, plugins: plugins.collect() })
    }

    pub(super) fn check_plugins(&self, binary: &Path) -> Result<()> {
        project::try_plugins(binary, &self.build()?.plugins)
    }

    /// Builds its example adapter, with the tests, as the only member of a workspace whose other crates are today's.
    pub(super) fn check_example(&self, binary: &Path) -> Result<()> {
        let workspace = self.folder.join("example");
        self.extract(EXAMPLE, &workspace)?;
        let manifest = fs::read_to_string(shell::root().join("Cargo.toml"))?;
        let manifest = manifest.replace(r#"path = ""#, &format!(r#"path = "{}"#, shell::root().display()));
        let manifest = Regex::new(r"(?m)^members = \[[^\]]*\]")?.replace(&manifest, format!("members = [{EXAMPLE:?}]"));
        fs::write(workspace.join("Cargo.toml"), &*manifest)?;
        fs::copy(shell::root().join("Cargo.lock"), workspace.join("Cargo.lock"))?;
        let libraries = plugin::shared_libraries(self.cargo_build(&workspace)?.args(["--examples", "--tests"]))?;
        project::try_plugin(binary, "sqlite", libraries.last().context("cargo built no plugin")?)
    }

    /// It shares compiled dependencies with today's builds, and keeps its results apart from theirs.
    fn cargo_build(&self, workspace: &Path) -> Result<Command> {
        let mut cargo = shell::cargo(["build", "--target-dir"]);
        cargo.arg(workspace.join("target")).current_dir(workspace);
        cargo.env("CARGO_BUILD_BUILD_DIR", shell::cargo_folder("build_directory")?);
        Ok(cargo)
    }

    /// The files get the time of the commit, so extracting them again makes cargo compile nothing.
    fn extract(&self, path: &str, into: &Path) -> Result<()> {
        let git = Command::new("git").current_dir(shell::root()).args(["archive", self.commit, path]).output()?;
        let complaint = String::from_utf8_lossy(&git.stderr);
        ensure!(git.status.success(), "this check needs a clone with the whole history: {complaint}");
        Ok(tar::Archive::new(git.stdout.as_slice()).unpack(into)?)
    }
}
