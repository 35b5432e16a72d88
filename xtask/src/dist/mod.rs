//! `cargo xtask dist`: an archive, a wheel and the adapters' plugins for this machine's system, and the VS Code extension.

mod check;
mod licences;
pub(crate) mod wheel;

use std::env::consts::{ARCH, DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{plugin, shell, vscode};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SHELLS: [(&str, &str); 4] =
    [("bash", "sqlweir.bash"), ("fish", "sqlweir.fish"), ("powershell", "sqlweir.ps1"), ("zsh", "_sqlweir")];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The binary's features, in place of the default ones
    #[arg(long, value_name = "LIST")]
    pub(crate) features: Option<String>,
    /// Where to put the packages
    #[arg(long, value_name = "FOLDER", default_value = "dist")]
    pub(crate) out: PathBuf,
    /// Leave out the plugins
    #[arg(long)]
    pub(crate) no_plugins: bool,
    /// Leave out the VS Code extension, which needs Node.js
    #[arg(long)]
    pub(crate) no_extension: bool,
    /// Package a debug build
    #[arg(long)]
    pub(crate) debug: bool,
    /// Then install the archive, the wheel and the last commit outside the checkout, and plan a project with each
    #[arg(long)]
    pub(crate) check: bool,
}

pub(crate) struct Build {
    pub(crate) binary: PathBuf,
    /// The DuckDB library, if the binary loads it.
    library: Option<PathBuf>,
}

/// A file in a package.
pub(crate) struct Entry {
    path: String,
    content: Vec<u8>,
    is_executable: bool,
}

impl Entry {
    fn text(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), content: text.into().into_bytes(), is_executable: false }
    }

    fn program(folder: &str, file: &Path) -> Result<Self> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self { path: format!("{folder}{name}"), content: fs::read(file)?, is_executable: true })
    }

    fn mode(&self) -> u32 {
        if self.is_executable { 0o755 } else { 0o644 }
    }
}

/// Gives the wheel.
pub(crate) fn run(arguments: &Arguments) -> Result<PathBuf> {
    let features: Vec<_> = arguments
        .features
        .iter()
        .flat_map(|list| ["--no-default-features".into(), format!("--features={list}")])
        .collect();
    let profile = (!arguments.debug).then_some("--release");
    let build = build(&features.iter().cloned().chain(profile.map(str::to_owned)).collect::<Vec<_>>())?;
    let licences = licences::of("sqlweir", &features, build.library.as_deref())?;
    fs::create_dir_all(&arguments.out)?;
    let out = arguments.out.canonicalize()?;

    let mut entries = vec![Entry::program("", &build.binary)?, Entry::text("README.md", readme()?)];
    entries.extend(build.library.as_deref().map(|library| Entry::program("", library)).transpose()?);
    entries.push(Entry::text("config.schema.json", vscode::schema()?));
    for (name, file) in SHELLS {
        let script = shell::read(Command::new(&build.binary).args(["completions", name]))?;
        entries.push(Entry::text(format!("completions/{file}"), script));
    }
    let archive = write_archive(&out, "sqlweir", entries.iter().chain(&licences))?;
    let wheel = wheel::write(&out, &build, licences)?;
    let mut packages = vec![archive.clone(), wheel.clone()];
    if !arguments.no_plugins {
        packages.extend(plugins(&out, profile)?);
    }
    if !arguments.no_extension {
        packages.push(vscode::pack(&out, VERSION)?);
    }
    for package in &packages {
        let hash: String = Sha256::digest(fs::read(package)?).iter().map(|byte| format!("{byte:02x}")).collect();
        let name = package.file_name().unwrap_or_default().to_string_lossy();
        fs::write(out.join(format!("{name}.sha256")), format!("{hash}  {name}\n"))?;
        eprintln!("wrote {}", package.display());
    }
    if arguments.check {
        check::run(&archive, &wheel, arguments.debug)?;
    }
    Ok(wheel)
}

pub(crate) fn build(flags: &[String]) -> Result<Build> {
    let mut command =
        shell::cargo(["build", "--locked", "--package=sqlweir", "--message-format=json-render-diagnostics"]);
    let output = shell::read(command.args(flags))?;
    let messages: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let binary = messages.iter().filter_map(|message| message["executable"].as_str().map(PathBuf::from));
    let binary = binary
        .into_iter()
        .find(|path| path.ends_with(format!("sqlweir{EXE_SUFFIX}")))
        .context("cargo built no binary")?;
    // The adapter's build script leaves a link to the library in its output folder.
    let folders = messages.iter().filter_map(|message| message["out_dir"].as_str());
    let library = folders
        .map(|folder| Path::new(folder).join(format!("{DLL_PREFIX}duckdb{DLL_SUFFIX}")))
        .find_map(|link| link.canonicalize().ok());
    Ok(Build { binary, library })
}

fn readme() -> Result<String> {
    Ok(fs::read_to_string(shell::root().join("README.md"))?)
}

/// One archive for each adapter that the CLI has a feature for.
fn plugins(out: &Path, profile: Option<&str>) -> Result<Vec<PathBuf>> {
    let manifest = shell::package("sqlweir")?;
    let features = manifest["features"]["all-adapters"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let package = |name: &str| {
        let library = (name == "duckdb")
            .then(|| build(&Vec::from_iter(profile.map(str::to_owned))))
            .transpose()?
            .and_then(|build| build.library);
        let mut entries = licences::of(&format!("sqlweir-{name}"), &[], library.as_deref())?;
        for file in library.into_iter().chain([plugin::build(name, profile)?]) {
            entries.push(Entry::program("", &file)?);
        }
        write_archive(out, &format!("sqlweir-plugin-{name}"), entries.iter())
    };
    features.filter(|feature| *feature != "plugins").map(package).collect()
}

/// Writes a `.tar.gz` that unpacks into a folder of its own name.
fn write_archive<'a>(out: &Path, name: &str, entries: impl Iterator<Item = &'a Entry>) -> Result<PathBuf> {
    let stem = format!("{name}-{VERSION}-{ARCH}-{OS}");
    let path = out.join(format!("{stem}.tar.gz"));
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(fs::File::create(&path)?, flate2::Compression::default()));
    for entry in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(entry.content.len() as u64);
        header.set_mode(entry.mode());
        archive.append_data(&mut header, format!("{stem}/{}", entry.path), entry.content.as_slice())?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}
