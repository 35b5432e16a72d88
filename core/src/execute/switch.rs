//! Commits a switch: in one transaction where the warehouse allows, else by recording it first.

use std::collections::HashMap;
use std::time::Duration;

use super::Ledger;
use crate::adapter::standard::transaction;
use crate::adapter::{Connection, Operation, Purpose};
use crate::engine::Engine;
use crate::stages::catalog::Catalog;
use crate::stages::switch::Switch;
use crate::state::{Claim, Collection, Document, Lease, Locks, PendingSwitch, State, Update, ensure};
use crate::{Error, Event, ObjectName, Observer, Result, columns, graph, sql};

/// How long a switch keeps giving way to readers before it gives up.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) fn commit(engine: &Engine, lease: &Lease, environment: &str, switch: Switch) -> Result<()> {
    let Switch { mut operations, mut finishing, update, .. } = switch;
    if engine.capabilities.transactional_ddl && runs(engine, &[operations.as_slice(), &finishing].concat()).len() <= 1 {
        operations.append(&mut finishing);
        let catalog = runs(engine, &operations).first().and_then(|(catalog, _)| *catalog);
        if !operations.is_empty() && Ledger::new(engine).commits(catalog).is_none() {
            let record = engine.store.operations(&update)?;
            return in_transaction(engine, lease, &operations, &record).map_err(|error| unswitched(error, environment));
        }
    }
    lease.verify()?;
    if operations.is_empty() && finishing.is_empty() {
        return engine.store.write(&update);
    }
    let token = format!("{:032x}", fastrand::u128(..));
    let pending = PendingSwitch { environment: environment.to_owned(), token, operations, finishing, done: 0, update };
    engine.store.write_pending(&pending)?;
    finish(engine, lease, pending, Attempt::First)
}

fn unswitched(error: Error, environment: &str) -> Error {
    if error.is_fatal() { error } else { error.context(format!("{environment} was left as it was")) }
}

fn in_transaction(engine: &Engine, lease: &Lease, operations: &[Operation], record: &[Operation]) -> Result<()> {
    engine.warehouse.with(|connection| {
        engine.warehouse.retry_for(PATIENCE.min(engine.config.lock_wait), || {
            transaction(connection, Purpose::Switch, |connection| {
                // Readers queue from the first change to a view until the commit, so all else comes before it.
                connection.apply(record)?;
                connection.apply(operations)?;
                lease.verify()
            })
        })
    })
}

/// Whether the state records a switch that no living command is carrying out. `held` is the caller's own environment.
pub(crate) fn has_orphans(locks: &Locks<'_>, state: &State, held: &str) -> Result<bool> {
    if state.pending.is_empty() {
        return Ok(false);
    }
    let busy = locks.busy()?.environments;
    Ok(state.pending.iter().any(|pending| pending.environment == held || !busy.contains(&pending.environment)))
}

/// Finishes the switches that were recorded and not completed. The caller holds no lock.
pub(crate) fn finish_orphans(engine: &Engine, observer: &dyn Observer, state: &State) -> Result<()> {
    let locks = engine.locks("recovery");
    for orphan in &state.pending {
        let mut claim = Claim::environment(&orphan.environment);
        claim.altered.extend(orphan.update.tables.iter().map(|table| table.id));
        let lease = locks.acquire(&claim, observer)?;
        let Some(pending) = engine.store.reload(&[])?.pending.into_iter().find(|pending| pending.token == orphan.token)
        else {
            continue;
        };
        let message =
            format!("an earlier command stopped while switching {}; finishing that first", pending.environment);
        observer.notify(&Event::Warning(Error::state(message)));
        finish(engine, &lease, pending, Attempt::Resumed)?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    First,
    Resumed,
}

fn finish(engine: &Engine, lease: &Lease, mut pending: PendingSwitch, attempt: Attempt) -> Result<()> {
    let switched = match engine.capabilities.transactional_ddl {
        true => in_transactions(engine, lease, &pending),
        false => one_by_one(engine, lease, &mut pending, attempt).map(|()| None),
    };
    let (environment, settled) = (&pending.environment, Some(pending.environment.clone()));
    match switched {
        Ok(Some(refusal)) => {
            engine.store.write(&Update { settled, ..Update::default() })?;
            Err(unswitched(refusal, environment))
        }
        Ok(None) => {
            // A comment or a statement that fails must not leave the switch pending for ever.
            let finished = engine.warehouse.with(|connection| connection.apply(&pending.finishing));
            if !finished.as_ref().is_err_and(Error::is_fatal) {
                lease.verify()?;
                engine.store.write(&Update { settled, ..pending.update.clone() })?;
            }
            finished.map_err(|error| error.context(format!("after switching {environment}")))
        }
        Err(error) => Err(error
            .context(format!("the switch of {environment} is not complete"))
            .with_hint("it is recorded, and the next plan or run finishes it")),
    }
}

/// The operations in order, cut wherever a transaction cannot follow them into another catalog.
fn runs<'a>(engine: &Engine, operations: &'a [Operation]) -> Vec<(Option<&'a str>, &'a [Operation])> {
    let (mut runs, mut start, mut current) = (Vec::new(), 0, None);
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
fn in_transactions(engine: &Engine, lease: &Lease, pending: &PendingSwitch) -> Result<Option<Error>> {
    let name = format!("switch {}", pending.environment);
    for (index, (catalog, operations)) in runs(engine, &pending.operations).into_iter().enumerate() {
        let markers = Ledger::new(engine).commits(catalog).unwrap_or_else(|| engine.store.documents());
        let found = engine.warehouse.with(|connection| {
            ensure(connection, &markers, &[Collection::Commits], &[])?;
            markers.read(connection, &[(Collection::Commits, Some(markers.named([&name])))])
        })?;
        let last = found.first().map(Document::parse::<(String, usize)>).transpose()?;
        if last.is_some_and(|(token, done)| token == pending.token && done >= index) {
            continue;
        }
        let marker = markers.put(&[Document::new(Collection::Commits, &name, 0, &(&pending.token, index))?]);
        match in_transaction(engine, lease, operations, &marker) {
            Err(error) if index == 0 && !error.is_fatal() => return Ok(Some(error)),
            outcome => outcome?,
        }
    }
    Ok(None)
}

/// Views are replaced in parallel, and can be replaced twice. After any other operation the progress is stored.
fn one_by_one(engine: &Engine, lease: &Lease, pending: &mut PendingSwitch, attempt: Attempt) -> Result<()> {
    let mut in_doubt = attempt == Attempt::Resumed;
    while let Some(rest) = pending.operations.get(pending.done..).filter(|rest| !rest.is_empty()) {
        lease.verify()?;
        let views = rest.iter().take_while(|operation| matches!(operation, Operation::CreateView(_))).count();
        if views > 0 {
            create_views(engine, &rest[..views])?;
        } else {
            engine.warehouse.retrying(|connection| match in_doubt && is_done(connection, &rest[0])? {
                true => Ok(()),
                false => connection.apply(&rest[..1]),
            })?;
        }
        (pending.done, in_doubt) = (pending.done + views.max(1), false);
        if pending.done < pending.operations.len() || views == 0 {
            engine.store.write_pending(pending)?;
        }
    }
    Ok(())
}

fn create_views(engine: &Engine, operations: &[Operation]) -> Result<()> {
    let (mut earlier, mut order) = (HashMap::new(), Vec::new());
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
            let exists = Catalog::read(connection, [name.schema().clone()].into())?.kind(name).is_some();
            Ok(exists == matches!(operation, Operation::CloneTable { .. }))
        }
        _ => Ok(false),
    }
}
