//! Reads a project's text files as editors save them.

use std::io::{self, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::files::{Disk, Files};
use crate::base::pending_file::PendingFile;
use crate::base::source::Fragment;
use crate::{Error, Location, Result};

const MAX_MEBIBYTES: u64 = 16;

/// A whole file, without a byte order mark and with `\n` for every line ending. A relative path starts from `root`.
pub(crate) fn read(root: &Path, path: &Path) -> Result<Fragment> {
    read_from(&Disk, root, path)
}

pub(crate) fn read_from(files: &dyn Files, root: &Path, path: &Path) -> Result<Fragment> {
    let shown = shown_path(root, path);
    let full = if path.starts_with(root) { path.to_owned() } else { root.join(path) };
    let limit = MAX_MEBIBYTES << 20;
    let mut bytes = Vec::with_capacity(8 << 10);
    let read = files.open(&full).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    read.map_err(|error| unreadable(&shown, &error))?;
    if bytes.len() as u64 > limit {
        return Err(Error::project(format!("{shown} is larger than the limit of {MAX_MEBIBYTES} MiB"))
            .with_hint("split it, or move its data into a seed"));
    }
    let (text, _, malformed) = marked_encoding(&bytes).unwrap_or(UTF_8).decode(&bytes);
    let file = Fragment::new(shown, with_plain_endings(&text));
    match file.text.find(if malformed { char::REPLACEMENT_CHARACTER } else { '\0' }) {
        None => Ok(file),
        Some(offset) => Err(Error::project("the file is not UTF-8 text").with_hint("save it as UTF-8").at(Location {
            text: None,
            width: 1,
            ..file.location(offset..offset)
        })),
    }
}

/// Replaces a file of the project in one step, so that a failure leaves the old one whole.
pub(crate) fn write(root: &Path, path: &str, text: &str) -> Result<()> {
    let file = root.join(path);
    let replace = || {
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut pending = PendingFile::of(&file)?;
        pending.write_all(text.as_bytes())?;
        pending.keep()
    };
    replace().map_err(|error| Error::new(crate::ErrorKind::Other, format!("cannot write {path}: {error}")))
}

/// Replaces a file that was read as `old` in one step. It keeps its encoding, byte order mark and line endings.
pub(crate) fn rewrite(root: &Path, old: &Fragment, text: &str) -> Result<()> {
    let file = root.join(&*old.path);
    let replace = || {
        let saved = std::fs::read(&file)?;
        let encoding = marked_encoding(&saved).unwrap_or(UTF_8);
        let (current, ..) = encoding.decode(&saved);
        if with_plain_endings(&current) != old.text {
            return Err(io::Error::other("it has changed since it was read"));
        }
        if file.metadata()?.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        let text = text.replace('\n', line_ending(&current));
        let mut bytes = saved[..Encoding::for_bom(&saved).map_or(0, |(_, length)| length)].to_vec();
        match encoding {
            _ if encoding == UTF_16LE => bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes)),
            _ if encoding == UTF_16BE => bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes)),
            _ => bytes.extend(text.as_bytes()),
        }
        let mut pending = PendingFile::of(&file)?;
        pending.write_all(&bytes)?;
        pending.keep()
    };
    replace().map_err(|error| Error::new(crate::ErrorKind::Other, format!("cannot write {}: {error}", old.path)))
}

pub(crate) fn with_plain_endings(text: &str) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() }
}

/// How the first line of a text ends.
pub(crate) fn line_ending(text: &str) -> &'static str {
    let rest = text.trim_start_matches(|character| !matches!(character, '\r' | '\n'));
    ["\r\n", "\r"].into_iter().find(|ending| rest.starts_with(ending)).unwrap_or("\n")
}

/// A path as messages and state give it: relative to the project where it is inside it, with forward slashes.
pub(crate) fn shown_path(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

pub(super) fn unreadable(shown: &str, error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::project(format!("{shown} does not exist")),
        _ => Error::project(format!("cannot read {shown}: {error}")),
    }
}

/// The encoding that the first bytes give away, by a byte order mark or by the zeros of UTF-16.
pub(super) fn marked_encoding(start: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(start).map(|(encoding, _)| encoding).or(match start {
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(bytes: &[u8]) -> Result<Fragment> {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("a.sql"), bytes).unwrap();
        read(root.path(), &root.path().join("a.sql"))
    }

    #[test]
    fn encodings_and_line_endings_give_the_same_text() {
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        for bytes in [
            "\u{feff}é\r\nb\r\n".into(),
            "é\rb\r".into(),
            utf16("\u{feff}é\r\nb\n", u16::to_le_bytes),
            utf16("é\nb\n", u16::to_be_bytes),
        ] {
            assert_eq!(saved(&bytes).unwrap(), Fragment::new("a.sql", "é\nb\n"));
        }
    }

    #[test]
    fn other_bytes_and_huge_files_are_refused() {
        assert!(saved(b"a\ncaf\xe9").unwrap_err().to_string().starts_with("a.sql:2:4: the file is not UTF-8"));
        assert!(saved(&vec![b' '; 17 << 20]).unwrap_err().message().contains("16 MiB"));
    }
}
