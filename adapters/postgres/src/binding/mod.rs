//! Changing tables and views that other views are bound to.
//!
//! [`apply`] finds everything bound to what the operations change ([`catalog`]), locks it ([`locks`]), works out the
//! statements that take dependents down and put them back ([`script`]), and sends those in bulk ([`steps`]).

mod catalog;
mod locks;
mod script;
mod steps;

use std::collections::{BTreeSet, HashSet};

use sqlweir_core::adapter::{Adapter, Operation};
use sqlweir_core::{ObjectName, Result};

pub(crate) use catalog::dependents;
use catalog::{Detail, Graph};
pub(crate) use locks::Patience;
use script::Script;

use crate::adapter::PostgresAdapter;
use crate::wire::Session;

/// Whether the operations could change something that exists and that a view could be bound to.
pub(crate) fn is_concerned(operations: &[Operation]) -> bool {
    operations.iter().any(|operation| changed(operation).is_some())
}

/// Carries out the operations. If [`is_concerned`], a transaction must be open.
pub(crate) fn apply(
    session: &mut Session,
    adapter: &PostgresAdapter,
    patience: &mut Patience,
    operations: &[Operation],
) -> Result<()> {
    let roots: BTreeSet<_> =
        operations.iter().filter_map(changed).filter(|name| adapter.reaches(name.schema())).collect();
    let roots = Vec::from_iter(roots);
    let outline = Graph::read(session, &roots, Detail::Outline)?;
    if outline.relations.is_empty() {
        return send(session, adapter, operations);
    }
    locks::take(session, adapter, &outline, patience)?;
    // Where things are only dropped nothing is created again, and the server refuses to strand a view that is new.
    let only_drops = operations.iter().all(|operation| matches!(operation, Operation::Drop { .. }));
    let graph = if only_drops { outline } else { Graph::read(session, &roots, Detail::Full(operations))? };
    let script = Script::new(adapter, &graph, operations);
    let mut progress = script.start();
    let mut misfits = HashSet::new();
    let mut start = 0;
    for run in operations.chunk_by(|left, right| class(left) == class(right)) {
        let range = start..start + run.len();
        start = range.end;
        if class(&run[0]) == Class::Verbatim {
            send(session, adapter, run)?;
            continue;
        }
        // Only the server can tell whether a view's new columns fit its old ones. A round that finds some which do
        // not is undone, and the next one drops and creates those views.
        progress = loop {
            let mut next = progress.clone();
            let found = steps::run(session, &script.steps(range.clone(), &misfits, &mut next)?)?;
            if found.is_empty() {
                break next;
            }
            misfits.extend(found);
        };
    }
    steps::run(session, &script.finish(&progress)).map(drop)
}

/// The existing object whose definition an operation changes, which takes an exclusive lock.
fn changed(operation: &Operation) -> Option<&ObjectName> {
    match operation {
        Operation::CreateView(view) => Some(&view.name),
        Operation::Drop { name, .. } | Operation::RenameTable { name, .. } => Some(name),
        Operation::AddColumn { table, .. }
        | Operation::DropColumn { table, .. }
        | Operation::WidenColumn { table, .. } => Some(table),
        _ => None,
    }
}

/// Operations of one class can travel together.
#[derive(PartialEq, Eq)]
enum Class {
    /// Changes only the catalog, so it is cheap to undo and repeat.
    Catalog,
    /// May read or write many rows, so it is never repeated.
    Data,
    /// The user's own statement, which may not tolerate company.
    Verbatim,
}

fn class(operation: &Operation) -> Class {
    match operation {
        Operation::Sql(_) => Class::Verbatim,
        Operation::CreateTableAs { .. }
        | Operation::CloneTable { .. }
        | Operation::WidenColumn { .. }
        | Operation::Insert { .. }
        | Operation::Delete { .. }
        | Operation::Merge(_) => Class::Data,
        _ => Class::Catalog,
    }
}

/// Sends operations that no view is in the way of.
fn send(session: &mut Session, adapter: &PostgresAdapter, operations: &[Operation]) -> Result<()> {
    for run in operations.chunk_by(|left, right| class(left) != Class::Verbatim && class(right) != Class::Verbatim) {
        let statements = run.iter().map(|operation| adapter.statements(operation)).collect::<Result<Vec<_>>>()?;
        // The line break ends any comment that a query finishes with.
        session.execute(&statements.concat().join("\n;\n"))?;
    }
    Ok(())
}
