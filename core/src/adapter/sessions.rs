//! A pool of connections to one warehouse, and the means to interrupt them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};

use super::logged::{IsBookkeeping, Logged};
use super::own_catalog::OwnCatalog;
use super::{Access, Adapter, Canceller, Connection, Operation};
use crate::base::sync::lock;
use crate::{Error, ErrorKind, Result};

/// Stops a command from another thread, such as a signal handler's.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<Shared>);

#[derive(Default)]
struct Shared {
    raised: AtomicBool,
    running: Mutex<Vec<Weak<Canceller>>>,
}

const CANCEL_AGAIN: Duration = Duration::from_secs(1);

impl Shared {
    /// Returns how many sessions there are.
    fn cancel(&self) -> usize {
        let running: Vec<_> = lock(&self.running).iter().filter_map(Weak::upgrade).collect();
        running.iter().for_each(|cancel| cancel());
        running.len()
    }
}

impl Interrupt {
    /// Cancels the running statements. The command keeps its finished batches, releases its locks and fails with
    /// [`ErrorKind::Cancelled`].
    pub fn raise(&self) {
        let was_raised = self.0.raised.swap(true, Ordering::SeqCst);
        self.0.cancel();
        if was_raised {
            return;
        }
        // A cancellation that arrives between two statements is lost, so it is repeated until the sessions have ended.
        let shared = Arc::downgrade(&self.0);
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(CANCEL_AGAIN);
            while shared.upgrade().is_some_and(|shared| shared.cancel() > 0) {
                std::thread::sleep(CANCEL_AGAIN);
            }
        });
    }

    /// Has a raise call the function, for as long as the result is kept.
    pub(crate) fn on_raise(&self, cancel: Canceller) -> Arc<Canceller> {
        let kept = Arc::new(cancel);
        lock(&self.0.running).push(Arc::downgrade(&kept));
        kept
    }

    /// Fails with [`ErrorKind::Cancelled`] once it has been raised.
    pub fn check(&self) -> Result<()> {
        match self.0.raised.load(Ordering::SeqCst) {
            true => Err(Error::new(ErrorKind::Cancelled, "interrupted")),
            false => Ok(()),
        }
    }
}

/// How long work that loses races is repeated, unless its caller knows better.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Endless pauses that double from `first` up to `longest`, each stretched at random by up to as much again.
pub(crate) fn pauses(first: Duration, longest: Duration) -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).with_jitter().without_max_times().build()
}

/// A statement whose effect is on its session, so that every session has to run it.
#[derive(Clone)]
pub(crate) enum Setup {
    /// It may be refused the second time: a setting of the whole database can be final, and a temporary object that
    /// cannot be made is missed by whatever needs it.
    Optional(Operation),
    /// Without it a temporary table would have the wrong rows.
    Required(Operation),
}

struct Session {
    connection: Logged,
    /// How much of the set-up it has run.
    set_up: usize,
    /// Kept here so that [`Interrupt`] loses its handle when the session ends.
    _canceller: Option<Arc<Canceller>>,
}

pub(crate) struct Sessions {
    idle: Mutex<(Access, Vec<Session>)>,
    setup: Mutex<Vec<Setup>>,
    adapter: Arc<dyn Adapter>,
    pub(crate) interrupt: Interrupt,
    is_bookkeeping: IsBookkeeping,
    /// See [`Sessions::atomically`].
    turn: Mutex<()>,
    /// See [`OwnCatalog`].
    pub(crate) local_catalog: Option<String>,
}

impl Sessions {
    pub(crate) fn new(adapter: Arc<dyn Adapter>, interrupt: Interrupt, is_bookkeeping: IsBookkeeping) -> Self {
        Self {
            idle: Mutex::new((Access::Read, Vec::new())),
            setup: Mutex::default(),
            adapter,
            interrupt,
            is_bookkeeping,
            turn: Mutex::new(()),
            local_catalog: None,
        }
    }

    pub(crate) fn adapter(&self) -> &dyn Adapter {
        self.adapter.as_ref()
    }

    /// Makes all later sessions writable. No session may be in use.
    pub(crate) fn allow_writes(&self) {
        let mut idle = lock(&self.idle);
        if idle.0 == Access::Read {
            *idle = (Access::Write, Vec::new());
        }
    }

    /// A connection outside the pool, which an interrupt leaves alone.
    pub(crate) fn dedicated(&self) -> Result<Box<dyn Connection>> {
        let access = lock(&self.idle).0;
        let real = self.adapter.connect(access)?;
        Ok(match self.local_catalog.clone() {
            Some(catalog) => Box::new(OwnCatalog { real, catalog }),
            None => real,
        })
    }

    /// Lends a connection, opening one if none is idle.
    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.with_pooled(|session| work(&mut session.connection))
    }

    /// Lends a new connection and then closes it, so that nothing which the work leaves there reaches other work.
    pub(crate) fn with_own<T>(&self, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.interrupt.check()?;
        let mut session = self.open()?;
        let outcome = self.catch_up(&mut session).and_then(|()| work(&mut session.connection));
        outcome.map_err(|error| self.explain(error))
    }

    /// Runs a statement, and has every other session run `for_others` before it is next used.
    pub(crate) fn set_up(&self, statement: Operation, for_others: Option<Setup>) -> Result<()> {
        self.with_pooled(|session| {
            session.connection.apply_unshown(&statement)?;
            session.set_up += usize::from(for_others.is_some());
            lock(&self.setup).extend(for_others);
            Ok(())
        })
    }

    /// Undoes the set-up of an earlier command. No session may be in use.
    pub(crate) fn forget_setup(&self) {
        if !std::mem::take(&mut *lock(&self.setup)).is_empty() {
            self.close_idle();
        }
    }

    pub(crate) fn close_idle(&self) {
        lock(&self.idle).1.clear();
    }

    fn with_pooled<T>(&self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.interrupt.check()?;
        let idle = lock(&self.idle).1.pop();
        let mut session = idle.map_or_else(|| self.open(), Ok)?;
        self.catch_up(&mut session).map_err(|error| self.explain(error))?;
        let outcome = work(&mut session);
        if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Connection) {
            lock(&self.idle).1.push(session);
        }
        outcome.map_err(|error| self.explain(error))
    }

    /// However the warehouse words a cancelled statement, the cause is the interrupt.
    fn explain(&self, error: Error) -> Error {
        self.interrupt.check().err().unwrap_or(error)
    }

    fn catch_up(&self, session: &mut Session) -> Result<()> {
        let missed: Vec<_> = lock(&self.setup).iter().skip(session.set_up).cloned().collect();
        for step in missed {
            let (Setup::Optional(statement) | Setup::Required(statement)) = &step;
            match session.connection.apply_unshown(statement) {
                Err(error) if error.kind() == ErrorKind::Warehouse && matches!(step, Setup::Optional(_)) => {}
                outcome => outcome.map_err(|error| error.context("cannot repeat `before_all` in another session"))?,
            }
            session.set_up += 1;
        }
        Ok(())
    }

    /// Lends a connection for work that is undone when it loses a race, and repeats it then.
    pub(crate) fn retrying<T>(&self, mut work: impl FnMut(&mut dyn Connection) -> Result<T>) -> Result<T> {
        self.with(|connection| self.retry(|| work(connection)))
    }

    /// Changes rows, all or none, and tries again after losing a race. A warehouse without transactional DDL may abort
    /// transactions that change the same table at once, as all that store a record do, so there they take turns.
    pub(crate) fn atomically(&self, connection: &mut dyn Connection, operations: &[Operation]) -> Result<()> {
        let _turn = (!self.adapter.capabilities().transactional_ddl).then(|| lock(&self.turn));
        self.interrupt.check()?;
        self.retry(|| connection.apply_atomically(operations))
    }

    /// Where writers conflict, keeps this command's other batches out of their transactions while it is held.
    pub(crate) fn turn_to_write(&self) -> Option<MutexGuard<'_, ()>> {
        self.adapter.capabilities().writers_conflict.then(|| lock(&self.turn))
    }

    pub(crate) fn retry<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        self.retry_for(PATIENCE, work)
    }

    /// Repeats work that fails by contention, at least a few times and until `patience` has passed.
    pub(crate) fn retry_for<T>(&self, patience: Duration, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        // With no other process to wait for, a conflict that lasts is in the work itself.
        let patience = if self.adapter.capabilities().single_process { Duration::ZERO } else { patience };
        let began = Instant::now();
        for (earlier, pause) in pauses(Duration::from_millis(5), Duration::from_millis(1500)).enumerate() {
            match work() {
                Err(error) if error.kind() == ErrorKind::Contention && (earlier < 3 || began.elapsed() < patience) => {
                    self.pause(pause)?;
                }
                outcome => return outcome,
            }
        }
        work()
    }

    /// Sleeps, unless interrupted.
    pub(crate) fn pause(&self, duration: Duration) -> Result<()> {
        let until = Instant::now() + duration;
        while let Some(left) = until.checked_duration_since(Instant::now()).filter(|left| !left.is_zero()) {
            self.interrupt.check()?;
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        Ok(())
    }

    fn open(&self) -> Result<Session> {
        let connection = Logged::new(self.dedicated()?, self.is_bookkeeping);
        let canceller = connection.canceller().map(|cancel| self.interrupt.on_raise(cancel));
        Ok(Session { connection, set_up: 0, _canceller: canceller })
    }
}
