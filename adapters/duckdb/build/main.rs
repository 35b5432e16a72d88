//! Finds the DuckDB library, fetching it if need be, and says where it is at link time and at run time.
#![expect(clippy::print_stdout, reason = "that is how a build script speaks to cargo")]

mod package;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::package::{Package, RELEASE, library_name};

fn main() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() || env::var_os("DOCS_RS").is_some() {
        return;
    }
    if let Err(error) = link() {
        println!("cargo::error=cannot get the DuckDB library: {}", format!("{error:#}").replace('\n', " "));
        println!("cargo::error=set npm_config_registry to an npm registry that this machine can reach,");
        println!("cargo::error=or set DUCKDB_LIB_DIR to a folder that holds the library of DuckDB {RELEASE},");
        println!("cargo::error=or compile DuckDB with `--features bundled` (see docs/install.md)");
    }
}

fn link() -> Result<()> {
    let os = env::var("CARGO_CFG_TARGET_OS")?;
    let target_env = env::var("CARGO_CFG_TARGET_ENV")?;
    let out = PathBuf::from(env::var_os("OUT_DIR").context("OUT_DIR is not set")?);
    let folder = match env::var_os("DUCKDB_LIB_DIR").map(PathBuf::from) {
        Some(folder) => {
            let usable = folder.is_absolute() && folder.is_dir();
            ensure!(usable, "DUCKDB_LIB_DIR must be the full path of a folder, and `{}` is not", folder.display());
            folder
        }
        None => Package::for_target(&os, &env::var("CARGO_CFG_TARGET_ARCH")?, &target_env)?.cached()?,
    };
    // Only DUCKDB_LIB_DIR can lack it, for a static library, which libduckdb-sys links itself.
    let library = folder.join(library_name(&os));
    if library.is_file() {
        println!("cargo::rerun-if-changed={}", library.display());
        // `cargo xtask dist` reads this, to pack the library and the licence beside it.
        println!("cargo::rustc-env=SQLWEIR_DUCKDB_LIBRARY={}", library.display());
        println!("cargo::rustc-link-search=native={}", out.display());
        // Programs that cargo runs load libraries from these. That serves the tests of dependents, which get no
        // rpath from here.
        let deps = out.ancestors().nth(3).map(|profile| profile.join("deps")).filter(|deps| deps.is_dir());
        for place in deps.iter().chain([&out]) {
            alias(&library, &place.join(library_name(&os)))?;
        }
        if target_env == "msvc" {
            write_import_library(&library, &out)?;
        }
    }
    let beside_the_binary = match os.as_str() {
        "windows" => return Ok(()),
        "macos" => "@loader_path",
        _ => "$ORIGIN",
    };
    // In the archive, in the wheel, and where this build found it.
    let places =
        [beside_the_binary.into(), format!("{beside_the_binary}/../lib/sqlweir"), folder.display().to_string()];
    let argument = format!("-Wl,-rpath,{}", places.join(",-rpath,"));
    println!("cargo::rustc-link-arg={argument}");
    println!("cargo::metadata=link_arg={argument}");
    Ok(())
}

/// Replaces the alias in one step, since a running test may be about to load it.
fn alias(library: &Path, alias: &Path) -> Result<()> {
    let staging = tempfile::tempdir_in(alias.with_file_name(""))?;
    let staged = staging.path().join("library");
    #[cfg(unix)]
    std::os::unix::fs::symlink(library, &staged)?;
    #[cfg(not(unix))]
    fs::copy(library, &staged)?;
    fs::rename(staged, alias).with_context(|| format!("cannot write {}", alias.display()))
}

/// Microsoft's linker needs a `duckdb.lib`, which the package lacks.
fn write_import_library(dll: &Path, out: &Path) -> Result<()> {
    let target = env::var("TARGET")?;
    let arch = env::var("CARGO_CFG_TARGET_ARCH")?;
    let tool = |name| find_msvc_tools::find(&target, name).with_context(|| format!("cannot find {name}"));
    let listing = output(tool("dumpbin.exe")?.arg("/exports").arg(dll))?;
    let exports = listing.lines().filter_map(|line| line.split_whitespace().nth(3));
    let exports: Vec<_> = exports.filter(|name| name.starts_with("duckdb_")).collect();
    fs::write(out.join("duckdb.def"), format!("LIBRARY duckdb\nEXPORTS\n{}\n", exports.join("\n")))?;
    let machine = if arch == "aarch64" { "/machine:arm64" } else { "/machine:x64" };
    output(tool("lib.exe")?.current_dir(out).args(["/def:duckdb.def", "/out:duckdb.lib", machine])).map(drop)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(output.status.success(), "{} failed: {text}", command.get_program().display());
    Ok(text)
}
