//! Files packed as a `.tar.gz` or a `.zip`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

/// The form that this system opens without another program.
pub(super) const ENDING: &str = if cfg!(windows) { "zip" } else { "tar.gz" };

/// A file in a package.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(super) path: String,
    pub(super) content: Vec<u8>,
    pub(super) mode: u32,
}

impl Entry {
    pub(super) fn text(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), content: text.into().into_bytes(), mode: 0o644 }
    }

    pub(super) fn program(folder: &str, file: &Path) -> Result<Self> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self { path: format!("{folder}{name}"), content: fs::read(file)?, mode: 0o755 })
    }
}

/// Writes `STEM.ENDING` in a folder. It unpacks into a folder named `STEM`.
pub(super) fn write(out: &Path, stem: &str, ending: &str, mut entries: Vec<Entry>) -> Result<PathBuf> {
    let path = out.join(format!("{stem}.{ending}"));
    for entry in &mut entries {
        entry.path = format!("{stem}/{}", entry.path);
    }
    if is_zip(&path) { write_zip(&path, &entries) } else { write_tar(&path, &entries) }?;
    Ok(path)
}

/// Unpacks an archive into an empty folder, and gives the folder that it held.
pub(crate) fn unpack(archive: &Path, into: &Path) -> Result<PathBuf> {
    let file = File::open(archive)?;
    if is_zip(archive) {
        zip::ZipArchive::new(file)?.extract(into)?;
    } else {
        tar::Archive::new(GzDecoder::new(file)).unpack(into)?;
    }
    Ok(fs::read_dir(into)?.next().context("the archive is empty")??.path())
}

fn is_zip(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "zip")
}

pub(super) fn write_zip(path: &Path, entries: &[Entry]) -> Result<()> {
    let mut archive = zip::ZipWriter::new(File::create(path)?);
    for entry in entries {
        archive.start_file(&entry.path, zip::write::SimpleFileOptions::default().unix_permissions(entry.mode))?;
        archive.write_all(&entry.content)?;
    }
    archive.finish()?;
    Ok(())
}

fn write_tar(path: &Path, entries: &[Entry]) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(path)?, flate2::Compression::default()));
    for entry in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(entry.content.len() as u64);
        header.set_mode(entry.mode);
        header.set_mtime(SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        archive.append_data(&mut header, &entry.path, entry.content.as_slice())?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_of_every_system_unpacks_into_a_folder_of_its_name() {
        for ending in ["tar.gz", "zip"] {
            let out = tempfile::tempdir().unwrap();
            let archive = write(out.path(), "tool-1.0", ending, vec![Entry::text("docs/a.txt", "words")]).unwrap();
            assert_eq!(fs::read(&archive).unwrap().starts_with(b"PK"), ending == "zip");
            let folder = unpack(&archive, &out.path().join("unpacked")).unwrap();
            assert!(folder.ends_with("tool-1.0"));
            assert_eq!(fs::read_to_string(folder.join("docs/a.txt")).unwrap(), "words");
        }
    }
}
