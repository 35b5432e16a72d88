//! Remembers results together with all that the code read on its way to them.
//!
//! A request's key leads to the first call that the code made. That key and the call's answer lead to the next, and
//! so on up to the result. So a result is found only if every answer is the same again. Answers are kept as hashes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Call;
use crate::base::cache_folder;
use crate::base::digest::{Digest, Hasher};
use crate::base::sync::lock;

/// A larger file keeps only what the present command has used.
const MOST_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Call(Call),
    Result(Value),
}

struct Entry {
    step: Arc<Step>,
    is_used: bool,
    is_for_disk: bool,
}

#[derive(Default)]
struct Entries {
    by_key: HashMap<Digest, Entry>,
    is_crowded: bool,
    is_changed: bool,
}

pub(crate) struct Cache {
    file: PathBuf,
    entries: OnceLock<Mutex<Entries>>,
}

/// The steps of a request that is running.
pub(crate) struct Trace {
    key: Digest,
    steps: Vec<(Digest, Step)>,
}

impl Trace {
    pub(crate) fn new(key: Digest) -> Self {
        Self { key, steps: Vec::new() }
    }

    pub(crate) fn add(&mut self, call: Call, answer: &Value) {
        self.steps.push((self.key, Step::Call(call)));
        self.key = next(self.key, answer);
    }
}

fn next(key: Digest, answer: &Value) -> Digest {
    Hasher::new("answer").digest(key).text(&answer.to_string()).finish()
}

impl Cache {
    pub(crate) fn new(folder: &Path, name: &str) -> Self {
        Self { file: folder.join(name), entries: OnceLock::new() }
    }

    /// A file that is missing or damaged is an empty cache.
    fn entries(&self) -> &Mutex<Entries> {
        self.entries.get_or_init(|| {
            let bytes = std::fs::read(&self.file).unwrap_or_default();
            let whole =
                bytes.split_at_checked(2 * blake3::OUT_LEN).filter(|(sum, body)| *sum == checksum(body).as_bytes());
            let steps: HashMap<Digest, Arc<Step>> =
                whole.and_then(|(_, body)| serde_json::from_slice(body).ok()).unwrap_or_default();
            let by_key = steps.into_iter().map(|(key, step)| (key, Entry { step, is_used: false, is_for_disk: true }));
            Mutex::new(Entries { by_key: by_key.collect(), is_crowded: bytes.len() > MOST_BYTES, is_changed: false })
        })
    }

    pub(crate) fn find(&self, mut key: Digest, mut answer: impl FnMut(&Call) -> Option<Value>) -> Option<Value> {
        loop {
            let step = lock(self.entries()).by_key.get_mut(&key).map(|entry| {
                entry.is_used = true;
                entry.step.clone()
            })?;
            match &*step {
                Step::Call(call) => key = next(key, &answer(call)?),
                Step::Result(value) => return Some(value.clone()),
            }
        }
    }

    pub(crate) fn keep(&self, trace: Trace, result: Value, is_for_disk: bool) {
        let mut entries = lock(self.entries());
        entries.is_changed |= is_for_disk;
        for (key, step) in trace.steps.into_iter().chain([(trace.key, Step::Result(result))]) {
            let old = entries.by_key.get(&key).filter(|old| old.is_for_disk);
            // What a later command needs is not given up for what only this one does.
            if is_for_disk || old.is_none() {
                entries.by_key.insert(key, Entry { step: Arc::new(step), is_used: true, is_for_disk });
            }
        }
    }

    pub(crate) fn clear(&self) -> std::io::Result<()> {
        match std::fs::remove_file(&self.file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        let Some(entries) = self.entries.get().map(lock).filter(|entries| entries.is_changed) else { return };
        let is_kept = |entry: &Entry| entry.is_for_disk && (entry.is_used || !entries.is_crowded);
        let kept = entries.by_key.iter().filter(|(_, entry)| is_kept(entry));
        // A project that cannot be written to works without a cache.
        let _ = write(&self.file, &kept.map(|(key, entry)| (*key, &*entry.step)).collect());
    }
}

/// What a file starts with, so that damage is noticed even where it leaves valid JSON.
fn checksum(body: &[u8]) -> String {
    blake3::hash(body).to_string()
}

fn write(path: &Path, steps: &HashMap<Digest, &Step>) -> std::io::Result<()> {
    let body = serde_json::to_vec(steps)?;
    cache_folder::write(path, &[checksum(&body).as_bytes(), &body])
}
