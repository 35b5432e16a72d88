//! The hash of a large file's bytes, without reading the file each time.
//!
//! A size and a modification time prove nothing, since any program can set them. The time of an inode's last change is
//! set by the system alone. So a hash is kept under that time, once the time is too old for a later write to get it too.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::base::cache_folder;
use crate::base::digest::{Digest, Hasher};
use crate::python::cache::{Cache, Trace};

/// When a stamp may stand for a file's bytes.
#[derive(Clone, Copy)]
pub(super) struct Trust {
    /// A smaller file takes no time to hash.
    pub(super) from_bytes: u64,
    /// How long the file must have been left alone. A write gets its time when it starts, and may still be under way.
    pub(super) rest: Duration,
}

impl Default for Trust {
    fn default() -> Self {
        Self { from_bytes: 8 << 20, rest: Duration::from_secs(2) }
    }
}

/// If two are equal, the file had the same bytes at both times and in between.
#[derive(PartialEq)]
pub(super) struct Identity {
    pub(super) hash: String,
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    changed: Duration,
}

impl Stamp {
    #[cfg(unix)]
    fn of(file: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
        Some(Self { device: file.dev(), inode: file.ino(), size: file.len(), changed })
    }

    #[cfg(not(unix))]
    fn of(_file: &Metadata) -> Option<Self> {
        None
    }

    fn key(self) -> Digest {
        let hasher = Hasher::new("stamp").number(self.device).number(self.inode).number(self.size);
        hasher.number(self.changed.as_secs()).number(self.changed.subsec_nanos().into()).finish()
    }

    /// Goes by the clock of the file's own file system, which `folder` has to be on.
    fn has_rested(self, folder: &Path, rest: Duration) -> bool {
        let now = Self::of_new_file(folder).ok().flatten();
        now.is_some_and(|now| now.device == self.device && now.changed.saturating_sub(self.changed) > rest)
    }

    /// A file system that has no time of change, such as FAT, gives the modification time for it, and so 1970 here.
    fn of_new_file(folder: &Path) -> io::Result<Option<Self>> {
        cache_folder::create(folder)?;
        let path = folder.join(format!("{:08x}.tmp", fastrand::u32(..)));
        let file = File::create_new(&path)?;
        let found = file.set_modified(SystemTime::UNIX_EPOCH).and_then(|()| file.metadata());
        std::fs::remove_file(path)?;
        Ok(Self::of(&found?))
    }
}

/// `folder` is the cache's.
pub(super) fn identify(path: &Path, cache: &Cache, folder: &Path, trust: Trust) -> io::Result<Identity> {
    // Opening it makes a network file system ask the server.
    let file = File::open(path)?;
    let stamp = Stamp::of(&file.metadata()?);
    let large = stamp.filter(|stamp| stamp.size >= trust.from_bytes);
    if let Some(serde_json::Value::String(hash)) = large.and_then(|stamp| cache.find(stamp.key(), |_| None)) {
        return Ok(Identity { hash, stamp });
    }
    let rested = large.filter(|stamp| stamp.has_rested(folder, trust.rest));
    let hash = blake3::Hasher::new().update_reader(&file)?.finalize().to_string();
    if Stamp::of(&file.metadata()?) != stamp {
        return Err(io::Error::other("the file changed while it was read"));
    }
    if let Some(stamp) = rested {
        cache.keep(Trace::new(stamp.key()), hash.as_str().into(), true);
    }
    Ok(Identity { hash, stamp })
}
