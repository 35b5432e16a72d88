//! Installs sqlweir in each of the ways that users do, and plans a new project with each.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::project::{self, outside_cargo};
use crate::dist::{Packer, Program, archive};
use crate::{plugin, shell};

/// Each package is built when a part first needs it.
pub(super) struct Packages<'a> {
    pub(super) packer: &'a Packer,
    program: Option<Program>,
    unpacked: Option<PathBuf>,
    scratch: TempDir,
}

impl<'a> Packages<'a> {
    pub(super) fn new(packer: &'a Packer) -> Result<Self> {
        Ok(Self { packer, program: None, unpacked: None, scratch: tempfile::tempdir()? })
    }

    pub(super) fn program(&mut self) -> Result<&Program> {
        let program = self.program.take().map_or_else(|| self.packer.program(None), Ok)?;
        Ok(self.program.insert(program))
    }

    /// The binary of the unpacked archive.
    pub(super) fn binary(&mut self) -> Result<PathBuf> {
        let into = self.folder("archive");
        let folder = self.unpacked.take().map_or_else(|| archive::unpack(&self.program()?.archive, &into), Ok)?;
        Ok(binary_in(self.unpacked.insert(folder)))
    }

    pub(super) fn check_archive(&mut self) -> Result<()> {
        let binary = self.binary()?;
        loads_duckdb_from(&self.folder("archive"), &binary)?;
        project::try_binary(&binary)
    }

    pub(super) fn check_wheel(&mut self) -> Result<()> {
        let venv = self.folder("venv");
        let scripts = venv.join(if cfg!(windows) { "Scripts" } else { "bin" });
        let wheel = &self.program()?.wheel;
        shell::run(Command::new(if cfg!(windows) { "python" } else { "python3" }).args(["-m", "venv"]).arg(&venv))?;
        shell::run(Command::new(scripts.join("pip")).args(["install", "--quiet", "--no-index"]).arg(wheel))?;
        shell::run(Command::new(scripts.join("python")).args(["-I", "-c", "import sqlweir.client"]))?;
        loads_duckdb_from(&venv, &binary_in(&scripts))?;
        project::try_binary(&binary_in(&scripts))
    }

    pub(super) fn check_plugins(&mut self) -> Result<()> {
        let binary = self.binary()?;
        let mut plugins = Vec::new();
        for (adapter, archive) in self.packer.plugins()? {
            let folder = archive::unpack(&archive, &self.folder(&adapter))?;
            let library = folder.join(plugin::file_name(&adapter));
            loads_duckdb_from(&folder, &library)?;
            plugins.push((adapter, library));
        }
        project::try_plugins(&binary, &plugins)
    }

    pub(super) fn check_install(&self) -> Result<()> {
        let url = format!("file://{}", shell::root().display());
        let mut install = shell::cargo(["install", "--locked", "--git", &url, "sqlweir"]);
        install.arg("--root").arg(self.folder("cargo")).args(self.packer.debug.then_some("--debug"));
        // There it finds the dependencies of the archive's binary compiled.
        install.arg("--target-dir").arg(shell::cargo_folder("target_directory")?);
        // It would take sqlweir's own crates for compiled too, since it never looks at the files of its clones. Behind a
        // wrapper at a new path, it compiles them.
        fs::copy("/usr/bin/env", self.folder("env"))?;
        shell::run(install.env("RUSTC_WORKSPACE_WRAPPER", self.folder("env")))?;
        project::try_binary(&binary_in(&self.folder("cargo").join("bin")))
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}

fn binary_in(folder: &Path) -> PathBuf {
    folder.join(format!("sqlweir{EXE_SUFFIX}"))
}

/// On the machine that built it, a file would also find the library in the cache folder.
fn loads_duckdb_from(package: &Path, file: &Path) -> Result<()> {
    if cfg!(target_os = "linux") {
        let libraries = shell::read(outside_cargo(Path::new("ldd")).arg(file))?;
        let is_stray = |line: &&str| line.contains("libduckdb") && !line.contains(&*package.to_string_lossy());
        let stray = libraries.lines().find(is_stray);
        ensure!(stray.is_none(), "{} does not load the library in its package: {stray:?}", file.display());
    }
    Ok(())
}
