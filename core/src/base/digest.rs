//! Short hashes that are stored, and so must come out the same in every release.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The first 64 bits of a BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest(u64);

/// Hashes a sequence of values so that no two sequences run together.
pub(crate) struct Hasher(Vec<u8>);

impl Hasher {
    /// `purpose` keeps hashes of different things apart.
    pub(crate) fn new(purpose: &str) -> Self {
        Self(Vec::with_capacity(128)).text(purpose)
    }

    #[must_use]
    pub(crate) fn text(self, text: &str) -> Self {
        let mut hasher = self.number(text.len() as u64);
        hasher.0.extend_from_slice(text.as_bytes());
        hasher
    }

    #[must_use]
    pub(crate) fn number(mut self, number: u64) -> Self {
        self.0.extend_from_slice(&number.to_le_bytes());
        self
    }

    #[must_use]
    pub(crate) fn digest(self, digest: Digest) -> Self {
        self.number(digest.0)
    }

    /// Hashes a labelled list. An empty one adds nothing, so a property that is new in some release leaves the hash of
    /// every model that does not use it as it was.
    #[must_use]
    pub(crate) fn each<T>(
        self,
        label: &str,
        items: impl IntoIterator<Item = T>,
        add: impl Fn(Self, T) -> Self,
    ) -> Self {
        items.into_iter().fold(self, |hasher, item| add(hasher.text(label), item))
    }

    #[must_use]
    pub(crate) fn texts<S: AsRef<str>>(self, label: &str, texts: impl IntoIterator<Item = S>) -> Self {
        self.each(label, texts, |hasher, text| hasher.text(text.as_ref()))
    }

    #[must_use]
    pub(crate) fn flag(self, label: &str, set: bool) -> Self {
        if set { self.text(label) } else { self }
    }

    pub(crate) fn finish(self) -> Digest {
        let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(&self.0).as_bytes();
        Digest(u64::from_be_bytes([a, b, c, d, e, f, g, h]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map(Self).map_err(serde::de::Error::custom)
    }
}
