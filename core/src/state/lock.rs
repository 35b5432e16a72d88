//! Keeps commands from working on the same things at once.
//!
//! A command claims everything it needs in one row, and then reads the other rows. Of two commands that clash, at
//! least one sees the other and backs off, so there are no deadlocks and the cost does not grow with the claim.
//! The one claim that is taken on top of another is [`Claim::turn`], whose holder waits for no other.
//! A holder is alive while its session lock is held or, where there are none, while its heartbeat is fresh.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Collection, Document, Store};
use crate::adapter::sessions;
use crate::adapter::{Connection, Operation};
use crate::base::digest::Digest;
use crate::base::sync::lock;
use crate::base::time::SECOND;
use crate::{Error, ErrorKind, Event, Observer, Result, Timestamp};

pub(crate) const HEARTBEAT: Duration = Duration::from_secs(15);
/// How long after its last heartbeat a holder counts as dead. It also has to cover the skew between two clocks.
pub(super) const LIFETIME: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Claim {
    pub(crate) environments: BTreeSet<String>,
    /// Environments whose models must stay as they are, and in which other runs may work meanwhile.
    pub(crate) shared: BTreeSet<String>,
    /// Tables that those other runs may not write, since the work reads them.
    pub(crate) steady: BTreeSet<Digest>,
    /// Tables that must stay as they are, apart from routine writes.
    pub(crate) read: BTreeSet<Digest>,
    /// Tables that nobody else may write.
    pub(crate) written: BTreeSet<Digest>,
    /// Tables that nobody else may use at all: they are being dropped, migrated or restated.
    pub(crate) altered: BTreeSet<Digest>,
    /// No other command may hold anything: the whole state is being copied.
    #[serde(skip_serializing_if = "crate::model::is_default")]
    pub(crate) is_total: bool,
}

impl Claim {
    pub(crate) fn environment(name: &str) -> Self {
        Self { environments: [name.to_owned()].into(), ..Self::default() }
    }

    /// What one of the runs that share an environment holds while it changes the environment's own records.
    pub(crate) fn turn(environment: &str) -> Self {
        // No environment has a space in its name.
        Self::environment(&format!("records of {environment}"))
    }

    pub(crate) fn uses(&self, table: &Digest) -> bool {
        self.read.contains(table) || self.writes(table)
    }

    pub(crate) fn writes(&self, table: &Digest) -> bool {
        self.written.contains(table) || self.altered.contains(table)
    }

    pub(crate) fn is_in(&self, environment: &str) -> bool {
        self.environments.contains(environment) || self.shared.contains(environment)
    }

    fn clashes(&self, other: &Self) -> bool {
        !self.written.is_disjoint(&other.written) || self.shuts_out(other) || other.shuts_out(self)
    }

    fn shuts_out(&self, other: &Self) -> bool {
        self.is_total
            || self.environments.iter().any(|environment| other.is_in(environment))
            || self.altered.iter().any(|table| other.uses(table))
            || (!self.shared.is_disjoint(&other.shared) && !self.steady.is_disjoint(&other.written))
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.environments.is_superset(&other.environments)
            && other.shared.iter().all(|environment| self.is_in(environment))
            && (self.steady.is_superset(&other.steady) || self.environments.is_superset(&other.shared))
            && self.altered.is_superset(&other.altered)
            && other.written.iter().all(|table| self.writes(table))
            && other.read.iter().all(|table| self.uses(table))
    }

    pub(crate) fn extend(&mut self, other: Self) {
        self.environments.extend(other.environments);
        self.shared.extend(other.shared);
        self.steady.extend(other.steady);
        self.read.extend(other.read);
        self.written.extend(other.written);
        self.altered.extend(other.altered);
        self.is_total |= other.is_total;
    }
}

#[derive(Serialize, Deserialize)]
struct Holder {
    /// Who it is and what it is doing, for those who wait.
    description: String,
    claim: Claim,
    /// It has no session lock, though another command on the same database may have one.
    #[serde(default)]
    lives_by_heartbeat: bool,
}

pub(crate) struct Locks<'a> {
    pub(crate) store: &'a Arc<Store>,
    pub(crate) description: String,
    pub(crate) patience: Duration,
}

/// A claim that is held until this is dropped.
pub(crate) struct Lease {
    /// Absent where the engine admits one process at a time.
    held: Option<Arc<Held>>,
    heartbeat: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    /// Tells this holder's writes from those of any earlier one. It is positive, and fits any integer column.
    pub(crate) token: u64,
}

struct Held {
    store: Arc<Store>,
    id: String,
    connection: Mutex<Box<dyn Connection>>,
    has_session_lock: bool,
    /// Whether its row may have been stored.
    has_row: AtomicBool,
}

impl Locks<'_> {
    pub(crate) fn are_needed(&self) -> bool {
        !self.store.sessions.adapter().capabilities().single_process
    }

    /// Waits until the claim is free, and says who holds it meanwhile.
    pub(crate) fn acquire(&self, claim: &Claim, observer: &dyn Observer) -> Result<Lease> {
        let Some(held) = self.join()? else { return Ok(Lease::new(None)) };
        let began = Instant::now();
        let mut announced = None;
        let mut pauses = sessions::pauses(Duration::from_millis(25), Duration::from_secs(1));
        loop {
            let Some(holder) = held.try_claim(&self.description, claim)? else { return Ok(Lease::new(Some(held))) };
            if began.elapsed() >= self.patience {
                return Err(Error::new(ErrorKind::Contention, format!("gave up waiting for {holder}"))
                    .with_hint("run.environment_check_max_wait in config.yaml sets how many seconds to wait"));
            }
            if announced.as_ref() != Some(&holder) {
                observer.notify(&Event::LockWait { holder: announced.insert(holder).clone() });
            }
            self.store.sessions.pause(pauses.next().unwrap_or_default())?;
        }
    }

    pub(crate) fn try_acquire(&self, claim: &Claim) -> Result<Option<Lease>> {
        let Some(held) = self.join()? else { return Ok(Some(Lease::new(None))) };
        Ok(held.try_claim(&self.description, claim)?.is_none().then(|| Lease::new(Some(held))))
    }

    /// Everything that other commands hold now.
    pub(crate) fn busy(&self) -> Result<Claim> {
        let mut all = Claim::default();
        if let Some(held) = self.join()? {
            held.others(lock(&held.connection).as_mut())?.into_iter().for_each(|holder| all.extend(holder.claim));
        }
        Ok(all)
    }

    fn join(&self) -> Result<Option<Arc<Held>>> {
        if !self.are_needed() {
            return Ok(None);
        }
        let id = format!("sqlweir-{:032x}", fastrand::u128(..));
        let mut connection = self.store.sessions.dedicated()?;
        let taken = try_session_lock(connection.as_mut(), &id)?;
        if taken == Some(false) {
            return Err(Error::new(ErrorKind::Contention, "the warehouse refused a new session lock"));
        }
        Ok(Some(Arc::new(Held {
            store: self.store.clone(),
            id,
            connection: Mutex::new(connection),
            has_session_lock: taken.is_some(),
            has_row: false.into(),
        })))
    }
}

/// Whether the session got a lock, or `None` where it can have none.
pub(super) fn try_session_lock(connection: &mut dyn Connection, name: &str) -> Result<Option<bool>> {
    if !connection.adapter().capabilities().session_locks {
        return Ok(None);
    }
    match connection.try_lock(name) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        taken => taken.map(Some),
    }
}

/// Locks run on the real clock, never on the execution time.
fn clock() -> u64 {
    (Timestamp::clock().micros() / SECOND).unsigned_abs()
}

impl Held {
    fn write(&self, connection: &mut dyn Connection, operations: &[Operation]) -> Result<()> {
        self.store.sessions.retry(|| match operations {
            [] | [_] => connection.apply(operations),
            _ => connection.apply_atomically(operations),
        })
    }

    /// Takes the claim, or gives the description of someone who is in the way.
    fn try_claim(&self, description: &str, claim: &Claim) -> Result<Option<String>> {
        let documents = self.store.documents();
        let mut guard = lock(&self.connection);
        let connection = guard.as_mut();
        let rival = |holders: Vec<Holder>| holders.into_iter().find(|holder| holder.claim.clashes(claim));
        // Looking first keeps those who wait from getting in each other's way.
        if let Some(holder) = rival(self.others(connection)?) {
            return Ok(Some(holder.description));
        }
        let holder = Holder {
            description: description.to_owned(),
            claim: claim.clone(),
            lives_by_heartbeat: !self.has_session_lock,
        };
        self.has_row.store(true, Ordering::SeqCst);
        self.write(connection, &documents.insert(&[Document::new(Collection::Locks, &self.id, clock(), &holder)?]))?;
        let Some(holder) = rival(self.others(connection)?) else { return Ok(None) };
        self.write(connection, &documents.delete(Collection::Locks, &[&self.id]))?;
        Ok(Some(holder.description))
    }

    /// The other living holders. The rows of dead ones are removed, which is what fences them off.
    fn others(&self, connection: &mut dyn Connection) -> Result<Vec<Holder>> {
        let documents = self.store.documents();
        let mut living = Vec::new();
        let mut dead = Vec::new();
        for row in documents.read(connection, &[(Collection::Locks, None)])?.iter().filter(|row| row.name != self.id) {
            let lives_by_heartbeat = row.parse().is_ok_and(|holder: Holder| holder.lives_by_heartbeat);
            let has_died = if self.has_session_lock && !lives_by_heartbeat {
                connection.try_lock(&row.name)? && connection.unlock(&row.name).map(|()| true)?
            } else {
                row.sequence.saturating_add(LIFETIME.as_secs()) < clock()
            };
            if has_died { dead.push(row.name.clone()) } else { living.push(row.parse()?) }
        }
        self.write(connection, &documents.delete(Collection::Locks, &dead))?;
        Ok(living)
    }

    fn beat(&self) -> Result<()> {
        let beat = self.store.documents().stamp(Collection::Locks, &[&self.id], clock());
        self.write(lock(&self.connection).as_mut(), &beat)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.has_row.load(Ordering::SeqCst) {
            let delete = self.store.documents().delete(Collection::Locks, &[&self.id]);
            // Where the row would outlast its session, it is worth a new one. Failing that, the row expires.
            if self.write(lock(&self.connection).as_mut(), &delete).is_err() && !self.has_session_lock {
                let _ = self.store.sessions.dedicated().and_then(|mut connection| connection.apply(&delete));
            }
        }
    }
}

impl Lease {
    fn new(held: Option<Arc<Held>>) -> Self {
        let heartbeat = held.clone().map(|held| {
            let (stop, stopped) = mpsc::channel();
            // Where session locks decide, the beat keeps an idle connection open, and serves rivals that have none.
            let thread = std::thread::spawn(move || {
                while stopped.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    // A beat that is missed for long enough shows in `verify`.
                    let _ = held.beat();
                }
            });
            (stop, thread)
        });
        Self { held, heartbeat, token: fastrand::u64(1..1 << 31) }
    }

    /// Fails if another command may have taken over. It is called just before each commit.
    pub(crate) fn verify(&self) -> Result<()> {
        let Some(held) = &self.held else { return Ok(()) };
        let documents = held.store.documents();
        let table = documents.adapter.object_sql(&documents.table(Collection::Locks));
        let named = documents.named([&held.id]);
        let lost = |cause: &str| {
            Error::state(format!("this command lost its lock{cause}, so it stopped writing"))
                .with_hint("finished batches are kept; run it again")
        };
        match lock(&held.connection).query(&format!("SELECT 1 FROM {table} WHERE {named}")) {
            Ok(found) if found.rows.is_empty() => Err(lost("")),
            Ok(_) => Ok(()),
            Err(error) => Err(lost(&format!(" ({})", error.message()))),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.heartbeat.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
