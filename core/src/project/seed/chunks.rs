//! Gathers rows into chunks on one thread while another loads them.

use std::sync::mpsc;

use super::Sink;
use super::scan::RowSink;
use crate::adapter::Row;
use crate::{Error, Result};

pub(super) const CHUNK_ROWS: usize = 30_000;
const CHUNK_BYTES: usize = 4 << 20;

/// Hands the rows that `produce` gives to `sink`, which gets the last of them only once `produce` has succeeded. A chunk
/// that has been loaded goes back to be filled again, so that a cell seldom needs memory of its own.
pub(super) fn relay(produce: impl FnOnce(RowSink) -> Result<()> + Send, sink: Sink) -> Result<()> {
    let (full, arriving) = mpsc::sync_channel::<Vec<Row>>(2);
    let (used, returning) = mpsc::channel();
    let fill = move || {
        let send = |mut chunk: Vec<Row>, rows: usize| {
            chunk.truncate(rows);
            full.send(chunk).map_err(|_| Error::new(crate::ErrorKind::Cancelled, "the rows are no longer wanted"))
        };
        let mut chunk = Vec::new();
        let mut rows = 0;
        let mut bytes = 0;
        produce(&mut |row| {
            bytes += row.iter().map(|cell| size_of_val(cell) + cell.as_ref().map_or(0, String::len)).sum::<usize>();
            if rows == chunk.len() {
                chunk.push(Row::new());
            }
            std::mem::swap(row, &mut chunk[rows]);
            rows += 1;
            if rows < CHUNK_ROWS && bytes < CHUNK_BYTES {
                return Ok(());
            }
            bytes = 0;
            send(std::mem::replace(&mut chunk, returning.try_recv().unwrap_or_default()), std::mem::take(&mut rows))
        })?;
        if rows == 0 { Ok(()) } else { send(chunk, rows) }
    };
    std::thread::scope(|scope| {
        let filling = scope.spawn(fill);
        let loaded = arriving.into_iter().try_for_each(|chunk| sink(&chunk).map(|()| drop(used.send(chunk))));
        loaded.and(filling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Puts a cell in the place of an earlier row's, and keeps that one's memory unless it is far too much.
pub(super) fn overwrite(place: &mut Option<String>, cell: Option<&str>) {
    match (place, cell) {
        (Some(text), Some(cell)) if text.capacity() <= 2 * cell.len() + 32 => {
            text.clear();
            text.push_str(cell);
        }
        (place, cell) => *place = cell.map(str::to_owned),
    }
}
