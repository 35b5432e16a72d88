//! A Python wheel: the binary, which pip puts on the path, and the package that drives it.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::archive::{self, Entry};
use super::{Build, OLDEST_MACOS, VERSION, readme};
use crate::shell;

pub(crate) fn write(out: &Path, build: &Build, licences: Vec<Entry>) -> Result<PathBuf> {
    let stem = format!("sqlweir-{VERSION}");
    let tag = format!("py3-none-{}", platform()?);
    let mut entries = vec![Entry::program(&format!("{stem}.data/scripts/"), &build.binary)?];
    // The binary's rpath has this folder. Windows has no rpath, and looks beside the binary.
    let folder = if cfg!(windows) { "scripts" } else { "data/lib/sqlweir" };
    entries.extend(
        build
            .library
            .as_deref()
            .map(|library| Entry::program(&format!("{stem}.data/{folder}/"), library))
            .transpose()?,
    );
    entries.extend(package()?);
    let description = shell::package("sqlweir")?["description"].as_str().unwrap_or_default().to_owned();
    let files: String = licences.iter().map(|licence| format!("License-File: {}\n", licence.path)).collect();
    let metadata = format!(
        "Metadata-Version: 2.4\nName: sqlweir\nVersion: {VERSION}\nSummary: {description}\nLicense-Expression: Apache-2.0\n\
         Requires-Python: >=3.9\n{files}Description-Content-Type: text/markdown\n\n{}",
        readme()?
    );
    let about = format!("Wheel-Version: 1.0\nGenerator: sqlweir\nRoot-Is-Purelib: false\nTag: {tag}\n");
    let info = |path: &str| format!("{stem}.dist-info/{path}");
    entries.extend(
        licences.into_iter().map(|licence| Entry { path: info(&format!("licenses/{}", licence.path)), ..licence }),
    );
    entries.extend([Entry::text(info("METADATA"), metadata), Entry::text(info("WHEEL"), about)]);
    let line = |entry: &Entry| {
        format!(
            "{},sha256={},{}\n",
            entry.path,
            BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&entry.content)),
            entry.content.len()
        )
    };
    let record = entries.iter().map(line).collect::<String>() + &info("RECORD,,\n");
    entries.push(Entry::text(info("RECORD"), record));

    let path = out.join(format!("{stem}-{tag}.whl"));
    archive::write_zip(&path, &entries)?;
    Ok(path)
}

fn package() -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for file in walkdir::WalkDir::new(shell::root().join("python/wheel/sqlweir")).max_depth(1).sort_by_file_name() {
        let file = file?;
        let name = file.file_name().to_string_lossy();
        if name.ends_with(".py") || name == "py.typed" {
            entries.push(Entry::text(format!("sqlweir/{name}"), std::fs::read_to_string(file.path())?));
        }
    }
    Ok(entries)
}

/// On Linux the binary needs the glibc that it was built with, or a later one.
fn platform() -> Result<String> {
    Ok(match (OS, ARCH) {
        ("linux", _) if cfg!(target_env = "musl") => format!("musllinux_1_2_{ARCH}"),
        ("linux", _) => {
            let glibc = shell::read(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
            format!("manylinux_{}_{ARCH}", glibc.trim().trim_start_matches("glibc ").replace('.', "_"))
        }
        ("macos", "aarch64") => format!("macosx_{OLDEST_MACOS}_0_arm64"),
        ("macos", "x86_64") => format!("macosx_{OLDEST_MACOS}_0_x86_64"),
        ("windows", "aarch64") => "win_arm64".into(),
        ("windows", "x86_64") => "win_amd64".into(),
        _ => bail!("pip has no name for {OS} on {ARCH}"),
    })
}
