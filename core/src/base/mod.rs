//! What every layer uses: errors, events, names, time, hashes, and work over a graph.

pub(crate) mod cache_folder;
pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod graph;
pub(crate) mod name;
pub(crate) mod pending_file;
pub(crate) mod secrets;
pub(crate) mod source;
pub(crate) mod sync;
pub(crate) mod time;
pub(crate) mod wording;
pub(crate) mod words;
