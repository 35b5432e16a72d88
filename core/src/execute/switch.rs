//! Commits a switch: in one transaction where the warehouse allows, else by recording it first.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use super::swap::Swap;
use super::{Commits, salvage};
use crate::adapter::standard::transaction;
use crate::adapter::{Connection, Operation, Purpose};
use crate::base::graph;
use crate::engine::{Engine, read_catalog};
use crate::sql::{self, columns};
use crate::stages::switch::Switch;
use crate::state::{Claim, Collection, Document, Lease, Locks, PendingSwitch, State, Update, ensure};
use crate::{Error, ErrorKind, Event, Location, ObjectName, Observer, Result};

/// How long a switch keeps giving way to readers before it gives up.
pub(super) fn patience(engine: &Engine) -> Duration {
    Duration::from_secs(600).min(engine.config.lock_wait)
}

/// A switch that has taken effect.
pub(super) struct Switched {
    /// What the state now says.
    pub(super) update: Update,
    /// The failure of a comment, a grant or a model's statement that came after the views.
    pub(super) late_failure: Option<Error>,
}

pub(super) fn commit(engine: &Engine, lease: &Lease, environment: &str, switch: Switch) -> Result<Switched> {
    let Switch { mut operations, mut finishing, update, .. } = switch;
    let has_transaction = operations.stays() && finishing.stays() && engine.capabilities.transactional_ddl;
    if has_transaction && runs(engine, &[&operations[..], &finishing[..]].concat()).len() <= 1 {
        operations.append(std::mem::take(&mut finishing));
        let catalog = runs(engine, &operations).first().and_then(|(catalog, _)| *catalog);
        if !operations.is_empty() && Commits::new(engine).commits(catalog).is_none() {
            let record = engine.store.operations(&update)?;
            in_transaction(engine, lease, &operations, &record)
                .map_err(|error| unswitched(engine.store.explain(&update, error), environment))?;
            return Ok(Switched { update, late_failure: None });
        }
    }
    lease.verify()?;
    if operations.is_empty() && finishing.is_empty() {
        return engine.store.write(&update).map(|()| Switched { update, late_failure: None });
    }
    let token = format!("{:032x}", fastrand::u128(..));
    let mut pending =
        PendingSwitch { environment: environment.to_owned(), token, operations, finishing, done: 0, update };
    engine.store.write_pending(&pending)?;
    match carry_out(engine, lease, &mut pending, Attempt::First)? {
        Progress::Complete => settle(engine, lease, pending),
        Progress::Undone(refusal) => Err(unswitched(refusal, environment)),
        Progress::Stuck(refusal) => Err(incomplete(refusal, environment)),
    }
}

fn unswitched(error: Error, environment: &str) -> Error {
    if error.is_fatal() { error } else { error.context(format!("{environment} was left as it was")) }
}

/// The warehouse does not say which statement of a switch it refused, and the models' own are the likeliest.
pub(super) fn blame_statements(error: Error, suspects: &[Location]) -> Error {
    if error.kind() != ErrorKind::Warehouse || suspects.is_empty() {
        return error;
    }
    let places: Vec<_> = suspects.iter().take(5).map(ToString::to_string).collect();
    let more = if suspects.len() > places.len() { ", and in other models" } else { "" };
    let earlier = error.hint().map(|hint| format!("\n{hint}")).unwrap_or_default();
    error.with_hint(format!(
        "the switch includes the ON_VIRTUAL_UPDATE statements at {}{more}{earlier}",
        places.join(", ")
    ))
}

fn incomplete(error: Error, environment: &str) -> Error {
    error
        .context(format!("the switch of {environment} is not complete"))
        .with_hint("it is recorded, and the next plan or run finishes it, or gives it up if it is refused again")
}

fn in_transaction(engine: &Engine, lease: &Lease, operations: &[Operation], record: &[Operation]) -> Result<()> {
    engine.warehouse.with(|connection| {
        engine.warehouse.retry_for(patience(engine), || {
            transaction(connection, Purpose::Switch, |connection| {
                // Readers queue from the first change to a view until the commit, so all else comes before it.
                connection.apply(record)?;
                connection.apply(operations)?;
                lease.verify()
            })
        })
    })
}

/// Whether the state records a switch that no living command is carrying out. `held` is the caller's own claim.
pub(crate) fn has_orphans(locks: &Locks<'_>, state: &State, held: &Claim) -> Result<bool> {
    if state.pending.is_empty() {
        return Ok(false);
    }
    let busy = locks.busy()?;
    Ok(state.pending.iter().any(|pending| {
        held.is_in(&pending.environment)
            || pending.update.tables.iter().any(|table| held.writes(&table.id))
            || !busy.is_in(&pending.environment)
    }))
}

/// Finishes the switches that were recorded and not completed, and gives up any that the warehouse refuses, so that
/// none can block every later command. The caller holds no lock.
pub(crate) fn finish_orphans(engine: &Engine, observer: &dyn Observer, state: &State) -> Result<()> {
    let locks = engine.locks("recovery");
    let warn = |warning| observer.notify(&Event::Warning(warning));
    for orphan in &state.pending {
        let environment = &orphan.environment;
        let mut claim = Claim::environment(environment);
        claim.altered.extend(orphan.update.tables.iter().map(|table| table.id));
        let lease = locks.acquire(&claim, observer)?;
        let recorded = engine.store.reload(&[])?.pending;
        let Some(mut pending) = recorded.into_iter().find(|pending| pending.token == orphan.token) else { continue };
        warn(Error::state(format!("an earlier command stopped while switching {environment}; finishing that first")));
        match carry_out(engine, &lease, &mut pending, Attempt::Resumed)? {
            Progress::Complete => settle(engine, &lease, pending)?.late_failure.into_iter().for_each(warn),
            Progress::Undone(refusal) => warn(unswitched(refusal, environment)),
            Progress::Stuck(refusal) => {
                let Some(update) = salvage::abandon(engine, &pending)? else {
                    return Err(incomplete(refusal, environment).with_hint(
                        "tables have been replaced, so it cannot be given up; remove the cause and try again",
                    ));
                };
                lease.verify()?;
                engine.store.write(&update)?;
                warn(
                    refusal
                        .context(format!("the switch of {environment} was refused again, and is given up"))
                        .with_hint(format!(
                            "`sqlweir run {environment}` puts the earlier views back, and a new plan moves them on"
                        )),
                );
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    First,
    Resumed,
}

/// How far a recorded switch has come.
enum Progress {
    Complete,
    /// It was refused before it changed anything, and is no longer recorded.
    Undone(Error),
    /// It was refused part of the way.
    Stuck(Error),
}

fn carry_out(engine: &Engine, lease: &Lease, pending: &mut PendingSwitch, attempt: Attempt) -> Result<Progress> {
    match by_gateway(engine, lease, pending, attempt) {
        Ok(None) => Ok(Progress::Complete),
        Ok(Some(refusal)) => {
            engine.store.write(&Update { settled: Some(pending.environment.clone()), ..Update::default() })?;
            Ok(Progress::Undone(refusal))
        }
        Err(error) if error.is_fatal() => Err(incomplete(error, &pending.environment)),
        Err(refusal) => Ok(Progress::Stuck(refusal)),
    }
}

/// Has each gateway do its part in turn. If the first is refused before it changes anything, the refusal is returned.
fn by_gateway(engine: &Engine, lease: &Lease, pending: &mut PendingSwitch, attempt: Attempt) -> Result<Option<Error>> {
    for (gateway, leg) in pending.operations.legs() {
        if leg.end <= pending.done {
            continue;
        }
        let engine = &*engine.through(gateway.as_deref())?;
        let outcome = match engine.capabilities.transactional_ddl {
            true => in_transactions(engine, lease, pending, leg),
            false => one_by_one(engine, lease, pending, leg.end, attempt),
        };
        if let Some(refusal) = outcome.map_err(|error| engine.blame(error))? {
            return Ok(Some(engine.blame(refusal)));
        }
    }
    Ok(None)
}

/// Stores a recorded switch whose views are in place. Comments, grants and statements that fail do not hold it up.
fn settle(engine: &Engine, lease: &Lease, pending: PendingSwitch) -> Result<Switched> {
    let PendingSwitch { environment, finishing, mut update, .. } = pending;
    let finish_leg = |(gateway, leg): (Option<String>, Range<usize>)| {
        engine.through(gateway.as_deref()).and_then(|engine| finish(&engine, &finishing[leg]))
    };
    let late_failure = match finishing.legs().into_iter().try_for_each(finish_leg) {
        Ok(()) => None,
        Err(error) if error.is_fatal() => return Err(incomplete(error, &environment)),
        Err(error) => {
            salvage::leave_unfinished(&engine.store.reload(&[&environment])?, &environment, &finishing, &mut update);
            Some(error.context(format!("after switching {environment}")).with_hint(
                "the views are switched; each plan or run tries their comments, grants and statements again, and fails \
                 until the cause is gone or a plan corrects the model",
            ))
        }
    };
    update.settled = Some(environment.clone());
    lease.verify().and_then(|()| engine.store.write(&update)).map_err(|error| incomplete(error, &environment))?;
    Ok(Switched { update, late_failure })
}

/// Gives different objects their comments and grants in parallel. The models' own statements keep their place.
fn finish(engine: &Engine, operations: &[Operation]) -> Result<()> {
    for run in operations.chunk_by(|left, right| left.object().is_some() == right.object().is_some()) {
        let groups: Vec<_> = run.chunk_by(|left, right| left.object() == right.object()).collect();
        graph::each(&groups, engine.workers, |group| engine.warehouse.with(|connection| connection.apply(group)))?;
    }
    Ok(())
}

/// The operations in order, cut wherever a transaction cannot follow them into another catalog.
fn runs<'a>(engine: &Engine, operations: &'a [Operation]) -> Vec<(Option<&'a str>, &'a [Operation])> {
    let mut runs = Vec::new();
    let mut start = 0;
    let mut current = None;
    for (index, operation) in operations.iter().enumerate().filter(|_| !engine.capabilities.transactions_span_catalogs)
    {
        let Some(catalog) = operation.schema().map(|schema| schema.catalog()) else { continue };
        if let Some(previous) = current.replace(catalog).filter(|previous| *previous != catalog) {
            runs.push((previous, &operations[start..index]));
            start = index;
        }
    }
    runs.extend((start < operations.len()).then(|| (current.flatten(), &operations[start..])));
    runs
}

/// Commits each run with a marker that tells a later attempt to skip it. If the first is refused then nothing has
/// changed, and the refusal is returned.
fn in_transactions(
    engine: &Engine,
    lease: &Lease,
    pending: &mut PendingSwitch,
    leg: Range<usize>,
) -> Result<Option<Error>> {
    let name = format!("switch {}", pending.environment);
    for (index, (catalog, operations)) in (leg.start..).zip(runs(engine, &pending.operations[leg])) {
        let markers = Commits::new(engine).commits(catalog).unwrap_or_else(|| engine.store.documents());
        let found = engine.warehouse.with(|connection| {
            ensure(connection, &markers, &[Collection::Commits])?;
            markers.read(connection, &[(Collection::Commits, Some(markers.named([&name])))])
        })?;
        let last = found.first().map(Document::parse::<(String, usize)>).transpose()?;
        if last.is_none_or(|(token, done)| token != pending.token || done < index) {
            let marker = markers.put(&[Document::new(Collection::Commits, &name, 0, &(&pending.token, index))?]);
            match in_transaction(engine, lease, operations, &marker) {
                Err(error) if index == 0 && !error.is_fatal() => return Ok(Some(error)),
                outcome => outcome?,
            }
        }
        pending.done += operations.len();
    }
    Ok(None)
}

/// Views are replaced in parallel, and can be replaced twice. After any other operation the progress is stored.
/// If it starts with a swap that is refused then nothing has changed, and the refusal is returned.
fn one_by_one(
    engine: &Engine,
    lease: &Lease,
    pending: &mut PendingSwitch,
    end: usize,
    attempt: Attempt,
) -> Result<Option<Error>> {
    let mut in_doubt = attempt == Attempt::Resumed;
    while let Some(rest) = pending.operations.get(pending.done..end).filter(|rest| !rest.is_empty()) {
        lease.verify()?;
        let mut views = rest.iter().take_while(|operation| matches!(operation, Operation::CreateView(_))).count();
        if let Some(swap) = Swap::leading(engine, rest)? {
            match swap.take_effect(lease) {
                Err(error) if pending.done == 0 && !in_doubt && !error.is_fatal() => return Ok(Some(error)),
                replaced => swap.clear(&replaced?)?,
            }
            views = swap.operations;
        } else if views > 0 {
            create_views(engine, &rest[..views])?;
        } else {
            engine.warehouse.retrying(|connection| match in_doubt && is_done(connection, &rest[0])? {
                true => Ok(()),
                false => connection.apply(&rest[..1]),
            })?;
        }
        pending.done += views.max(1);
        in_doubt = false;
        if pending.done < pending.operations.len() || views == 0 {
            // The warehouse has refused nothing, so this is no reason to give the switch up.
            engine
                .store
                .write_pending(pending)
                .map_err(|error| if error.is_fatal() { error } else { Error::state(error.message()) })?;
        }
    }
    Ok(None)
}

fn create_views(engine: &Engine, operations: &[Operation]) -> Result<()> {
    let mut earlier = HashMap::new();
    let mut order = Vec::new();
    for operation in operations {
        let Operation::CreateView(view) = operation else { continue };
        let read = sql::references(&view.query, engine.names());
        order.push(read.iter().filter_map(|reference| earlier.get(&reference.name).copied()).collect());
        earlier.insert(&view.name, order.len() - 1);
    }
    let create = |index: usize| engine.warehouse.retrying(|connection| connection.apply(&operations[index..=index]));
    graph::failures(graph::walk(&order, engine.workers, create))
}

/// Whether an operation that cannot be repeated has taken effect.
fn is_done(connection: &mut dyn Connection, operation: &Operation) -> Result<bool> {
    let mut has_column = |table: &ObjectName, name: &str| {
        let found = connection.describe(&format!("SELECT * FROM {}", connection.adapter().object_sql(table)))?;
        Ok(columns::find(&found, name, connection.adapter().dialect()).is_some())
    };
    match operation {
        Operation::AddColumn { table, column } => has_column(table, &column.name),
        Operation::DropColumn { table, column } => has_column(table, column).map(|found| !found),
        Operation::CloneTable { name, .. } | Operation::RenameTable { name, .. } => {
            let exists = read_catalog(connection, [name.schema().clone()].into())?.kind(name).is_some();
            Ok(exists == matches!(operation, Operation::CloneTable { .. }))
        }
        _ => Ok(false),
    }
}
