//! Counts the work on lists, dictionaries and text, which the engine's fuel does not see.
//!
//! A list that others hold can grow after it was measured, so reading one is counted too. The engine's reads cannot
//! fail: once the budget is spent they find nothing, and [`metered`] discards the result.

use std::cell::Cell;

use minijinja::ErrorKind;

use super::Result;

/// In items that are read or copied.
const BUDGET: usize = 60_000_000;
const BYTES_PER_ITEM: usize = 4;

thread_local! {
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// Does work on this thread with a full budget.
pub(in crate::macros::jinja) fn metered<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    SPENT.set(0);
    match work() {
        Err(error) if error.kind() == ErrorKind::OutOfFuel => Err(error),
        outcome => spend(0).and(outcome),
    }
}

pub(super) fn spend(items: usize) -> Result<()> {
    SPENT.set(SPENT.get().saturating_add(items));
    if SPENT.get() > BUDGET { Err(ErrorKind::OutOfFuel.into()) } else { Ok(()) }
}

/// It comes before the text is made.
pub(super) fn spend_on_text(bytes: usize) -> Result<()> {
    spend(bytes / BYTES_PER_ITEM)
}
