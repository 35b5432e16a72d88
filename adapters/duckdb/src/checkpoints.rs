//! Bounds the memory of a command that writes many tables.
//!
//! DuckDB holds about 256 KB for each column that has been appended to, until the next checkpoint. It starts one by
//! itself only when no other session is writing, which seldom happens while several models are being computed.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::{DIALECT, buffers};

/// A checkpoint writes the whole catalog, so they must be rare. This many small tables hold about 160 MB.
const TRANSACTIONS_BETWEEN: u32 = 120;

/// How long the open transactions get to end. A longer one is not worth idle sessions, and may be waiting for this one.
const PATIENCE: Duration = Duration::from_millis(100);

/// Counts the transactions of all of an adapter's sessions.
#[derive(Default)]
pub(crate) struct Checkpoints(Mutex<Count>);

#[derive(Default)]
struct Count {
    transactions: u32,
    /// However large the catalog, checkpoints get no more than half of the time.
    not_before: Option<Instant>,
}

impl Checkpoints {
    /// Makes a checkpoint if one is due, and holds up the other sessions' new transactions meanwhile.
    pub(crate) fn before_transaction(&self, client: &duckdb::Connection, catalog: &str) {
        let mut count = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        count.transactions += 1;
        if count.transactions < TRANSACTIONS_BETWEEN || count.not_before.is_some_and(|time| Instant::now() < time) {
            return;
        }
        *count = Count::default();
        let checkpoint = format!("CHECKPOINT {}", DIALECT.quote(catalog));
        // Without these nothing is lost but memory. A failure that harms the database fails the transaction too.
        patiently(|| {
            let _steady = buffers::steady();
            let began = Instant::now();
            count.not_before = client.execute_batch(&checkpoint).ok().map(|()| Instant::now() + began.elapsed());
            count.not_before.is_some()
        });
        patiently(|| buffers::try_release(client).unwrap_or(true));
    }
}

fn patiently(mut attempt: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !attempt() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}
