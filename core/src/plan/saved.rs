//! The file that holds a saved plan. It is lines of text:
//!
//! 1. `sqlweir plan` and the format's number;
//! 2. the rows of each seed that the plan loads, as JSON, a chunk to a line;
//! 3. the plan as JSON, with the place of each of those lines;
//! 4. where that line starts, and a BLAKE3 hash of all that comes before the hash.
//!
//! The plan holds stored types, so the rule of the state holds for them: a new field has a default.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::origin::Origin;
use super::{Change, Plan, Step, Work};
use crate::adapter::Row;
use crate::base::pending_file::PendingFile;
use crate::base::sync::lock;
use crate::stages::Intent;
use crate::state::Claim;
use crate::{Error, ErrorKind, ObjectName, Result, Wait};

const SIGNATURE: &str = "sqlweir plan ";
/// Raised by a release that saves what an earlier one would apply differently. Format 1 lacks what the comparison of
/// old and new tables needs to know, so under it a difference is only warned of.
const FORMAT: u64 = 2;
/// The lengths of the two parts of the last line, each with the character that ends it.
const PLACE_BYTES: u64 = 21;
const HASH_BYTES: u64 = 65;

#[derive(Serialize, Deserialize)]
struct SavedFields {
    origin: Origin,
    #[serde(with = "Fields")]
    plan: Plan,
    chunks: Chunks,
}

/// Where each line of each seed's rows starts.
type Chunks = BTreeMap<ObjectName, Vec<u64>>;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
struct Fields {
    environment: String,
    base: Option<String>,
    changes: Vec<Change>,
    work: Vec<Work>,
    #[serde(default)]
    estimate: Option<crate::Estimate>,
    #[serde(default)]
    views: Vec<ObjectName>,
    #[serde(default)]
    compared: Vec<ObjectName>,
    waits: Vec<Wait>,
    uncategorized: Vec<ObjectName>,
    #[serde(skip)]
    options: Option<super::PlanOptions>,
    #[serde(skip)]
    steps: Vec<Step>,
    warnings: Vec<Error>,
    is_empty: bool,
    intent: Intent,
    claim: Claim,
    sequences: (u64, u64),
    #[serde(skip)]
    saved: Option<Arc<Saved>>,
}

/// What a plan that was read from a file has besides.
#[derive(Debug)]
pub(crate) struct Saved {
    pub(crate) origin: Origin,
    chunks: Chunks,
    source: Source,
}

impl Saved {
    /// Hands over a seed's rows in chunks, if the file has them.
    pub(crate) fn seed(&self, model: &ObjectName, sink: &mut dyn FnMut(&[Row]) -> Result<()>) -> Option<Result<()>> {
        Some(self.chunks.get(model)?.iter().try_for_each(|&start| sink(&self.source.line::<Vec<Row>>(start)?)))
    }
}

impl Plan {
    /// Reads a file that [`Workspace::save_plan`](crate::Workspace::save_plan) wrote. It needs no project and no
    /// warehouse. The file stays open, for the rows of its seeds.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || if fs::metadata(path)?.is_file() { File::open(path) } else { Err(not_a_file()) };
        let source = Source { file: Mutex::new(open().map_err(|error| unreadable(path, &error))?), path: path.into() };
        source.check_format()?;
        let start = source.verify().map_err(|error| unreadable(path, &error))?.ok_or_else(|| source.damaged())?;
        let SavedFields { origin, mut plan, chunks } = source.line(start)?;
        plan.saved = Some(Arc::new(Saved { origin, chunks, source }));
        Ok(plan)
    }
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    file: Mutex<File>,
}

impl Source {
    fn check_format(&self) -> Result<()> {
        let mut start = Vec::new();
        let path = self.path.display();
        Read::take(&*lock(&self.file), 64).read_to_end(&mut start).map_err(|error| unreadable(&self.path, &error))?;
        let start = String::from_utf8_lossy(&start);
        match start.lines().next().and_then(|line| line.strip_prefix(SIGNATURE)?.parse::<u64>().ok()) {
            Some(format) if format > FORMAT => Err(Error::unsupported(format!(
                "{path} has format {format}, and this sqlweir knows formats up to {FORMAT}"
            ))
            .with_hint("a newer sqlweir saved it; apply it with that one")),
            Some(_) => Ok(()),
            None => {
                Err(Error::usage(format!("{path} is not a saved plan"))
                    .with_hint("`sqlweir plan --out FILE` saves one"))
            }
        }
    }

    /// Where the plan's line starts, if the hash is right.
    fn verify(&self) -> io::Result<Option<u64>> {
        let mut file = lock(&self.file);
        let Some(length) = file.metadata()?.len().checked_sub(PLACE_BYTES + HASH_BYTES) else { return Ok(None) };
        let mut hasher = blake3::Hasher::new();
        let mut last = Vec::new();
        file.rewind()?;
        hasher.update_reader(Read::take(&*file, length))?;
        Read::take(&*file, PLACE_BYTES + HASH_BYTES).read_to_end(&mut last)?;
        let place = String::from_utf8_lossy(&last).split(' ').next().and_then(|place| place.parse().ok());
        Ok(place.filter(|&place| last_line(hasher, place).as_bytes() == last))
    }

    fn line<T: DeserializeOwned>(&self, start: u64) -> Result<T> {
        let mut file = lock(&self.file);
        let mut line = Vec::new();
        file.seek(SeekFrom::Start(start))
            .and_then(|_| BufReader::new(&*file).read_until(b'\n', &mut line))
            .map_err(|error| unreadable(&self.path, &error))?;
        serde_json::from_slice(&line).map_err(|_| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::usage(format!("{} is damaged: it has been cut short or edited", self.path.display()))
            .with_hint("copy it as a binary file, or plan again")
    }
}

fn last_line(mut hasher: blake3::Hasher, place: u64) -> String {
    let place = format!("{place:020} ");
    format!("{place}{}\n", hasher.update(place.as_bytes()).finalize().to_hex())
}

fn not_a_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::usage(format!("cannot read {}: {error}", path.display()))
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorKind::Other, format!("cannot write {}: {error}", path.display()))
}

fn holds_something_else(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut start));
    read.is_ok() && !SIGNATURE.as_bytes().starts_with(&start) && path.extension().is_none_or(|end| end != "plan")
}

pub(crate) struct Writer<'a> {
    path: &'a Path,
    pending: PendingFile,
    hasher: blake3::Hasher,
    chunks: Chunks,
}

impl<'a> Writer<'a> {
    pub(crate) fn create(path: &'a Path) -> Result<Self> {
        if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            return Err(unwritable(path, &not_a_file()));
        }
        if holds_something_else(path) {
            return Err(Error::usage(format!(
                "{} exists and is not a saved plan, so it is left as it is",
                path.display()
            ))
            .with_hint("remove it, or name another file"));
        }
        let pending = PendingFile::of(path).map_err(|error| unwritable(path, &error))?;
        let mut writer = Self { path, pending, hasher: blake3::Hasher::new(), chunks: Chunks::new() };
        writer.write(format!("{SIGNATURE}{FORMAT}\n").as_bytes())?;
        Ok(writer)
    }

    /// Adds the rows that `read` hands over.
    pub(crate) fn seed(
        &mut self,
        model: &ObjectName,
        read: impl FnOnce(&mut dyn FnMut(&[Row]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut starts = Vec::new();
        read(&mut |rows| self.line(&rows).map(|start| starts.push(start)))?;
        self.chunks.insert(model.clone(), starts);
        Ok(())
    }

    pub(crate) fn finish(mut self, plan: &Plan, origin: Origin) -> Result<()> {
        let body = SavedFields { origin, plan: plan.clone(), chunks: std::mem::take(&mut self.chunks) };
        let place = self.line(&body)?;
        self.write(last_line(self.hasher.clone(), place).as_bytes())?;
        self.pending.keep().map_err(|error| unwritable(self.path, &error))
    }

    /// Returns where the line starts.
    fn line(&mut self, value: &impl Serialize) -> Result<u64> {
        let start = self.hasher.count();
        let mut line = serde_json::to_vec(value).map_err(|error| unwritable(self.path, &error.into()))?;
        line.push(b'\n');
        self.write(&line).map(|()| start)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hasher.update(bytes);
        self.pending.write_all(bytes).map_err(|error| unwritable(self.path, &error))
    }
}
