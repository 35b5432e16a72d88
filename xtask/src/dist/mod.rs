//! `cargo xtask dist`: an archive, a wheel and the adapters' plugins for this machine's system, and the VS Code extension.

pub(crate) mod archive;
mod licences;
pub(crate) mod wheel;

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::archive::Entry;
use crate::{plugin, shell, vscode};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The oldest macOS on which DuckDB's library runs.
const OLDEST_MACOS: u32 = 11;
const SHELLS: [(&str, &str); 4] =
    [("bash", "sqlweir.bash"), ("fish", "sqlweir.fish"), ("powershell", "sqlweir.ps1"), ("zsh", "_sqlweir")];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    packer: Packer,
    /// The binary's features, in place of the default ones
    #[arg(long, value_name = "LIST")]
    features: Option<String>,
    /// Leave out the plugins
    #[arg(long)]
    no_plugins: bool,
    /// Leave out the VS Code extension, which needs Node.js
    #[arg(long)]
    no_extension: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let packer = &arguments.packer;
    packer.program(arguments.features.as_deref())?;
    if !arguments.no_plugins {
        packer.plugins()?;
    }
    if !arguments.no_extension {
        packer.extension()?;
    }
    Ok(())
}

/// Builds packages, and writes each with its checksum.
#[derive(clap::Args)]
pub(crate) struct Packer {
    /// Where to put the packages
    #[arg(long, value_name = "FOLDER", default_value = "dist")]
    out: PathBuf,
    /// Package a debug build
    #[arg(long)]
    pub(crate) debug: bool,
}

/// The packages that hold the binary.
pub(crate) struct Program {
    pub(crate) archive: PathBuf,
    pub(crate) wheel: PathBuf,
}

impl Packer {
    pub(crate) fn program(&self, features: Option<&str>) -> Result<Program> {
        let mut selection = vec!["--package=sqlweir".to_owned()];
        if let Some(list) = features {
            selection.extend(["--no-default-features".into(), format!("--features={list}")]);
        }
        let build = Build::of(self.cargo_build().args(&selection))?;
        let licences = licences::of("sqlweir", &selection, build.library.as_deref())?;

        let mut entries = vec![Entry::program("", &build.binary)?, Entry::text("README.md", readme()?)];
        entries.extend(build.library.as_deref().map(|library| Entry::program("", library)).transpose()?);
        entries.push(Entry::text("config.schema.json", vscode::schema()?));
        for (name, file) in SHELLS {
            let mut command = Command::new(&build.binary);
            // Windows has no rpath, and finds the library in the current folder.
            command.current_dir(build.library.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")));
            entries.push(Entry::text(format!("completions/{file}"), shell::read(command.args(["completions", name]))?));
        }
        entries.extend(licences.clone());
        Ok(Program {
            archive: self.archive("sqlweir", entries)?,
            wheel: with_checksum(wheel::write(&self.out()?, &build, licences)?)?,
        })
    }

    /// Gives the name and the archive of each adapter that the CLI has a feature for.
    pub(crate) fn plugins(&self) -> Result<Vec<(String, PathBuf)>> {
        let manifest = shell::package("sqlweir")?;
        let features = plugin::items(&manifest["features"]["all-adapters"]).filter_map(Value::as_str);
        // A feature such as `redshift-iam` is an adapter with an option.
        let names = features.filter(|feature| *feature != "plugins").filter_map(|feature| feature.split('-').next());
        let names: Vec<_> = names.collect();
        // Apart, each would compile core again, over its own features of the same dependencies.
        let selection: Vec<_> = names.iter().map(|name| format!("--package=sqlweir-{name}")).collect();
        let messages = plugin::messages(self.cargo_build().args(&selection).args(["--lib", "--examples"]))?;
        let built = plugin::shared_libraries_in(&messages);
        let pack = |name: &str| {
            let plugin = built.iter().find(|file| file.ends_with(plugin::file_name(name)));
            let plugin = plugin.with_context(|| format!("cargo built no plugin for {name}"))?;
            let library = duckdb_library(&messages).filter(|_| name == "duckdb");
            let mut entries = licences::of(&format!("sqlweir-{name}"), &selection, library.as_deref())?;
            for file in library.iter().chain([plugin]) {
                entries.push(Entry::program("", file)?);
            }
            Ok((name.to_owned(), self.archive(&format!("sqlweir-plugin-{name}"), entries)?))
        };
        names.iter().copied().map(pack).collect()
    }

    pub(crate) fn extension(&self) -> Result<PathBuf> {
        with_checksum(vscode::pack(&self.out()?, VERSION)?)
    }

    fn cargo_build(&self) -> Command {
        let mut command = shell::cargo(["build", "--locked"]);
        command.args((!self.debug).then_some("--release"));
        if cfg!(target_os = "macos") {
            // Otherwise C is compiled for the version of the machine's SDK.
            command.env("MACOSX_DEPLOYMENT_TARGET", format!("{OLDEST_MACOS}.0"));
        }
        command
    }

    fn archive(&self, name: &str, entries: Vec<Entry>) -> Result<PathBuf> {
        with_checksum(archive::write(&self.out()?, &format!("{name}-{VERSION}-{ARCH}-{OS}"), archive::ENDING, entries)?)
    }

    fn out(&self) -> Result<PathBuf> {
        fs::create_dir_all(&self.out)?;
        Ok(std::path::absolute(&self.out)?)
    }
}

pub(crate) struct Build {
    pub(crate) binary: PathBuf,
    /// The DuckDB library, if the binary loads it.
    library: Option<PathBuf>,
}

impl Build {
    fn of(cargo: &mut Command) -> Result<Self> {
        let messages = plugin::messages(cargo)?;
        Ok(Self { binary: plugin::executable_in(&messages)?, library: duckdb_library(&messages) })
    }
}

/// The binary, for a task that only runs it.
pub(crate) fn build(flags: &[String]) -> Result<Build> {
    Build::of(shell::cargo(["build", "--locked", "--package=sqlweir"]).args(flags))
}

/// The library that the DuckDB adapter's build script says that it has linked.
fn duckdb_library(messages: &[Value]) -> Option<PathBuf> {
    let mut variables = messages.iter().flat_map(|message| plugin::items(&message["env"]));
    variables.find(|variable| variable[0] == "SQLWEIR_DUCKDB_LIBRARY")?[1].as_str().map(Into::into)
}

fn with_checksum(package: PathBuf) -> Result<PathBuf> {
    let hash: String = Sha256::digest(fs::read(&package)?).iter().map(|byte| format!("{byte:02x}")).collect();
    let name = package.file_name().unwrap_or_default().to_string_lossy();
    fs::write(package.with_added_extension("sha256"), format!("{hash}  {name}\n"))?;
    eprintln!("wrote {}", package.display());
    Ok(package)
}

fn readme() -> Result<String> {
    Ok(fs::read_to_string(shell::root().join("README.md"))?)
}
