//! The link between a session that waits for a statement and a thread that cancels it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use sqlweir_core::{Error, ErrorKind};

/// What a session is running, as the `T` that names it to the service, and whether the user has cancelled it.
/// Cancelling an idle session does nothing, so that it can still roll back and release its locks.
pub struct Cancellation<T>(Mutex<State<T>>);

struct State<T> {
    running: Option<T>,
    requested: bool,
}

impl<T> Default for Cancellation<T> {
    fn default() -> Self {
        Self(Mutex::new(State { running: None, requested: false }))
    }
}

impl<T: Clone> Cancellation<T> {
    /// Does work that can be cancelled.
    pub fn during<R>(&self, running: T, work: impl FnOnce() -> R) -> R {
        self.rename(running);
        let outcome = work();
        *self.state() = State { running: None, requested: false };
        outcome
    }

    /// Gives the running work another name.
    pub fn rename(&self, running: T) {
        self.state().running = Some(running);
    }

    /// Asks for the running work to stop, and returns its name if there is any.
    pub fn request(&self) -> Option<T> {
        let mut state = self.state();
        state.requested = state.running.is_some();
        state.running.clone()
    }

    /// Whether the running work was asked to stop.
    pub fn is_requested(&self) -> bool {
        self.state().requested
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The error of a statement that the user cancelled.
pub fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the statement was cancelled")
}
