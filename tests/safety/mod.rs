//! Prod stays whole, whatever fails and whatever else is running.

mod backups;
mod concurrency;
mod every_statement;
#[cfg(unix)]
mod lake;
#[cfg(unix)]
mod pooler;
mod promises;
mod recovery;
mod state;
