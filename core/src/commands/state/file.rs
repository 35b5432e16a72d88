//! The file of an export: a JSON array with one item on each line, so that neither side has to hold all of it.
//!
//! The first item is the heading, and the last is a checksum of the lines before it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::evidence::Seen;
use crate::base::pending_file::PendingFile;
use crate::state::transfer::{Cells, FORMAT, RUNS};
use crate::state::{Collection, Document};
use crate::{Error, ErrorKind, ObjectName, Result, Timestamp};

/// It is raised when an earlier release would import the file wrongly.
const VERSION: u64 = 1;
const MARK: &str = "[{\"sqlweir_state\":";
/// How much of a file is read to tell what it is.
const OPENING_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Heading {
    #[serde(rename = "sqlweir_state")]
    version: u64,
    /// That of its documents.
    format: u64,
    /// The dialect of the warehouse that it describes.
    pub(super) warehouse: String,
    pub(super) exported_at: Timestamp,
}

pub(super) enum Item {
    Document(Document),
    Row(Collection, Cells),
    Evidence(ObjectName, Seen),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Document { table: String, name: String, sequence: u64, body: String },
    Row { table: String, cells: Cells },
    Evidence { of: ObjectName, seen: Seen },
    Checksum(String),
}

fn opening(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(OPENING_BYTES).read_to_end(&mut bytes).map(|_| bytes)
}

/// The file is as it was until [`Writer::finish`].
pub(super) struct Writer<'a> {
    path: &'a Path,
    file: BufWriter<PendingFile>,
    checksum: blake3::Hasher,
}

fn cannot_write(path: &Path, error: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Other, format!("cannot write {}: {error}", path.display()))
}

impl<'a> Writer<'a> {
    pub(super) fn create(path: &'a Path, warehouse: &str, exported_at: Timestamp) -> Result<Self> {
        if path.exists() && !(path.is_file() && opening(path).is_ok_and(|bytes| !bytes.contains(&0))) {
            return Err(Error::usage(format!("{} is not a file of text, so it is not replaced", path.display()))
                .with_hint("name another file"));
        }
        let file = PendingFile::of(path).map_err(|error| cannot_write(path, &error))?;
        let mut writer = Self { path, file: BufWriter::new(file), checksum: blake3::Hasher::new() };
        let heading = Heading { version: VERSION, format: FORMAT, warehouse: warehouse.to_owned(), exported_at };
        writer.line("[", &heading, ",").map(|()| writer)
    }

    pub(super) fn add(&mut self, item: Item) -> Result<()> {
        let line = match item {
            Item::Document(Document { collection, name, sequence, body }) => {
                Line::Document { table: collection.name().into(), name, sequence, body }
            }
            Item::Row(collection, cells) => Line::Row { table: collection.name().into(), cells },
            Item::Evidence(of, seen) => Line::Evidence { of, seen },
        };
        self.line("", &line, ",")
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.line("", &Line::Checksum(self.checksum.finalize().to_string()), "]")?;
        let file = self.file.into_inner().map_err(|error| cannot_write(self.path, error.error()))?;
        file.keep().map_err(|error| cannot_write(self.path, &error))
    }

    fn line(&mut self, before: &str, value: &impl Serialize, after: &str) -> Result<()> {
        let json = serde_json::to_string(value).map_err(|error| cannot_write(self.path, &error))?;
        let line = format!("{before}{json}{after}");
        self.checksum.update(line.as_bytes());
        writeln!(self.file, "{line}").map_err(|error| cannot_write(self.path, &error))
    }
}

/// Hands over each item, and gives the heading and the checksum. No item can be trusted unless it succeeds.
pub(super) fn read(path: &Path, mut visit: impl FnMut(Item) -> Result<()>) -> Result<(Heading, String)> {
    let unreadable = |error: io::Error| Error::usage(format!("cannot read {}: {error}", path.display()));
    let damaged = |problem: String| {
        Error::usage(format!("{} is damaged: {problem}", path.display()))
            .with_hint("nothing was imported; use a copy that is whole and was not edited, or export again")
    };
    check_opening(path, &opening(path).map_err(unreadable)?)?;
    let mut lines = (1..).zip(BufReader::new(File::open(path).map_err(unreadable)?).split(b'\n'));
    let first = lines.next().map(|(_, line)| line).transpose().map_err(unreadable)?.unwrap_or_default();
    let first = first.trim_ascii_end();
    let heading: Heading = (first.strip_prefix(b"[").and_then(|line| line.strip_suffix(b",")))
        .and_then(|json| serde_json::from_slice(json).ok())
        .ok_or_else(|| damaged("its first line cannot be read".into()))?;
    if heading.version > VERSION || heading.format > FORMAT {
        return Err(newer(path));
    }
    let mut checksum = blake3::Hasher::new();
    checksum.update(first);
    while let Some((number, line)) = lines.next() {
        let line = line.map_err(unreadable)?;
        let line = line.trim_ascii_end();
        let json = line.strip_suffix(b",").or_else(|| line.strip_suffix(b"]"));
        let parsed = json.and_then(|json| serde_json::from_slice(json).ok());
        let collection = |name: &str, among: &mut dyn Iterator<Item = Collection>| {
            let found = among.filter(|of| of.name() == name).last();
            found.ok_or_else(|| damaged(format!("line {number} is for a table that this sqlweir does not have")))
        };
        match parsed.ok_or_else(|| damaged(format!("line {number} cannot be read")))? {
            Line::Document { table, name, sequence, body } => {
                let collection = collection(&table, &mut Collection::portable())?;
                let documents = Document { collection, name, sequence, body }.modernized(heading.format)?;
                documents.into_iter().try_for_each(|document| visit(Item::Document(document)))?;
            }
            Line::Row { table, cells } => visit(Item::Row(collection(&table, &mut RUNS.into_iter())?, cells))?,
            Line::Evidence { of, seen } => visit(Item::Evidence(of, seen))?,
            Line::Checksum(stated) if stated != checksum.finalize().to_string() => {
                return Err(damaged("it does not match its checksum".into()));
            }
            Line::Checksum(stated) => {
                let has_more = lines.any(|(_, line)| !line.is_ok_and(|line| line.trim_ascii().is_empty()));
                if has_more || !line.ends_with(b"]") {
                    return Err(damaged("it goes on after its checksum".into()));
                }
                return Ok((heading, stated));
            }
        }
        checksum.update(line);
    }
    Err(damaged("it ends before its checksum".into()))
}

fn newer(path: &Path) -> Error {
    Error::usage(format!("a newer sqlweir has written {}", path.display())).with_hint("upgrade this one")
}

fn check_opening(path: &Path, opening: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(opening);
    if let Some(rest) = text.strip_prefix(MARK) {
        let version = rest.split([',', '}']).next().and_then(|number| number.parse::<u64>().ok());
        return if version.is_some_and(|version| version > VERSION) { Err(newer(path)) } else { Ok(()) };
    }
    if text.contains("\"metadata\"") && text.contains("\"file_version\"") {
        return Err(Error::unsupported(format!("{} is an export of SQLMesh's state", path.display()))
            .with_hint("import it with SQLMesh, and then take the deployment over with `sqlweir adopt`"));
    }
    Err(Error::usage(format!("{} is not an export of sqlweir's state, or has been edited", path.display()))
        .with_hint("`sqlweir state export` writes one"))
}
