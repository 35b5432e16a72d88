//! Remembers what the checking of a large seed has found, under the hash of its bytes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::identity::{Identity, Trust, identify};
use super::{Inspection, Sink};
use crate::Result;
use crate::adapter::{Column, Dialect};
use crate::base::digest::{Digest, Hasher};
use crate::model::Seed;
use crate::project::config::Config;
use crate::python::cache::{Cache, Trace};

/// A smaller file is checked in about the time that its cache takes to read.
const FROM_BYTES: u64 = 128 << 10;

/// A project's seeds, with their cache. Whatever goes wrong with the cache costs only time.
pub(crate) struct CachedSeeds<'a> {
    root: &'a Path,
    folder: PathBuf,
    trust: Trust,
}

impl<'a> CachedSeeds<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        let folder = config.cache_folder.join("seeds");
        Self { root: &config.root, folder, trust: Trust::default() }
    }

    /// See [`super::inspect`].
    pub(crate) fn inspect(
        &self,
        path: &str,
        settings: &BTreeMap<String, Value>,
        declared: &[Column],
        dialect: &Dialect,
    ) -> Result<Inspection> {
        let inspect = || super::inspect(self.root, path, settings, declared, dialect);
        let Some(entry) = self.entry(path) else { return inspect() };
        let question = ("inspection", settings, declared, dialect, dialect.warehouse());
        if let Some(inspection) = entry.find(&question) {
            return Ok(inspection);
        }
        let inspection = inspect()?;
        if self.identify(path, &entry.cache).is_some_and(|now| now == entry.identity) {
            entry.keep(&question, &inspection);
            let Inspection { content, columns, habits, .. } = &inspection;
            entry.keep(&("habits", settings, columns, content, dialect.warehouse()), habits);
        }
        Ok(inspection)
    }

    /// See [`super::read`]. Bytes that have been checked are not checked again.
    pub(crate) fn read(&self, seed: &Seed, columns: &[Column], dialect: &Dialect, sink: Sink) -> Result<()> {
        let question = ("habits", &seed.settings, columns, &seed.content, dialect);
        let habits = self.entry(&seed.path).and_then(|entry| entry.find(&question));
        super::read_knowing(self.root, seed, columns, dialect, habits, sink)
    }

    pub(crate) fn clear(&self) -> std::io::Result<()> {
        match std::fs::remove_dir_all(&self.folder) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn entry(&self, path: &str) -> Option<Entry> {
        self.root.join(path).metadata().ok().filter(|file| file.is_file() && file.len() >= FROM_BYTES)?;
        let cache = Cache::new(&self.folder, &format!("{}.json", Hasher::new("seed").text(path).finish()));
        Some(Entry { identity: self.identify(path, &cache)?, cache })
    }

    fn identify(&self, path: &str, cache: &Cache) -> Option<Identity> {
        identify(&self.root.join(path), cache, &self.folder, self.trust).ok()
    }
}

/// One seed's file as it is now, and the cache of its path.
struct Entry {
    identity: Identity,
    cache: Cache,
}

impl Entry {
    fn key(&self, question: &impl Serialize) -> Option<Digest> {
        let hasher = Hasher::new("seed").text(env!("CARGO_PKG_VERSION")).text(&self.identity.hash);
        Some(hasher.text(&serde_json::to_string(question).ok()?).finish())
    }

    fn find<T: DeserializeOwned>(&self, question: &impl Serialize) -> Option<T> {
        serde_json::from_value(self.cache.find(self.key(question)?, |_| None)?).ok()
    }

    fn keep(&self, question: &impl Serialize, answer: &impl Serialize) {
        if let (Some(key), Ok(answer)) = (self.key(question), serde_json::to_value(answer)) {
            self.cache.keep(Trace::new(key), answer, true);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;
    use crate::project::seed::{inspect, read};

    /// The decimal mark shows only in the last row, and `N/A` gets a warning.
    fn text(last: &str) -> String {
        format!("label;price\nN/A;1.500\n{}z;{last}\n", format!("{};7\n", "x".repeat(1000)).repeat(140))
    }

    /// It trusts a stamp as soon as the clock has moved.
    fn seeds(root: &Path) -> CachedSeeds<'_> {
        CachedSeeds { root, folder: root.join("cache"), trust: Trust { from_bytes: 0, rest: Duration::ZERO } }
    }

    /// Checks that the cache gives what the file does, and returns the seed.
    fn agreed(root: &Path, declared: &[Column]) -> (Seed, Vec<Column>) {
        let dialect = &Dialect::default();
        let fresh = inspect(root, "a.csv", &BTreeMap::new(), declared, dialect).unwrap();
        let cached = seeds(root).inspect("a.csv", &BTreeMap::new(), declared, dialect).unwrap();
        assert_eq!(format!("{cached:?}"), format!("{fresh:?}"));
        let seed = Seed { path: "a.csv".into(), content: fresh.content, ..Seed::default() };
        let mut rows = [Vec::new(), Vec::new()];
        let mut gather = |index: usize, chunk: &[_]| {
            rows[index].extend_from_slice(chunk);
            Ok(())
        };
        read(root, &seed, &fresh.columns, dialect, &mut |chunk| gather(0, chunk)).unwrap();
        seeds(root).read(&seed, &fresh.columns, dialect, &mut |chunk| gather(1, chunk)).unwrap();
        assert!(rows[0] == rows[1] && rows[0].len() == 142);
        (seed, fresh.columns)
    }

    fn cache_file(root: &Path) -> PathBuf {
        let mut files = fs::read_dir(root.join("cache")).unwrap().map(|file| file.unwrap().path());
        files.find(|file| file.extension().is_some_and(|extension| extension == "json")).unwrap()
    }

    #[test]
    fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("a.csv");
        fs::write(&path, text("2,5")).unwrap();
        let modified = path.metadata().unwrap().modified().unwrap();
        for last in ["2.5", "2,5", "3,5", "2.5"] {
            agreed(root.path(), &[]);
            let (old, columns) = agreed(root.path(), &[]);
            fs::write(&path, text(last)).unwrap();
            fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
            assert_ne!(agreed(root.path(), &[]).0.content, old.content);
            let refused = seeds(root.path()).read(&old, &columns, &Dialect::default(), &mut |_| panic!("no chunk"));
            assert!(refused.unwrap_err().message().contains("has changed since it was planned"));
        }
        agreed(root.path(), &[Column::new("price", "TEXT")]);
    }

    #[test]
    fn a_cache_is_used_and_a_damaged_one_is_not() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a.csv"), text("2,5")).unwrap();
        let (seed, _) = agreed(root.path(), &[]);
        let entry = seeds(root.path()).entry("a.csv").unwrap();
        let question = ("inspection", &seed.settings, [(); 0], Dialect::default(), Dialect::default());
        assert_eq!(entry.find::<Inspection>(&question).unwrap().content, seed.content);
        drop(entry);

        let file = cache_file(root.path());
        let whole = fs::read_to_string(&file).unwrap();
        for damaged in [whole.replace(&seed.content, &"0".repeat(64)), whole[..whole.len() / 2].into(), String::new()] {
            assert_ne!(damaged, whole);
            fs::write(&file, damaged).unwrap();
            agreed(root.path(), &[]);
        }
        seeds(root.path()).clear().unwrap();
        fs::write(root.path().join("cache"), "no folder can be made here").unwrap();
        agreed(root.path(), &[]);
    }

    #[test]
    fn commands_share_a_cache() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a.csv"), text("2,5")).unwrap();
        std::thread::scope(|scope| {
            for kind in ["TEXT", "DOUBLE", "TEXT", "DECIMAL(9, 3)"] {
                let root = root.path();
                scope.spawn(move || agreed(root, &[Column::new("price", kind)]));
                let _ = seeds(root).clear();
            }
        });
    }

    #[test]
    fn a_file_that_was_just_written_is_known_only_by_its_bytes() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("a.csv"), text("2,5")).unwrap();
        let trust = Trust { from_bytes: 0, rest: Duration::from_secs(3600) };
        drop(CachedSeeds { trust, ..seeds(root.path()) }.entry("a.csv").unwrap());
        assert_eq!(fs::read_dir(root.path().join("cache")).map_or(1, Iterator::count), 1, "only .gitignore");
    }
}
