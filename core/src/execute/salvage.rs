//! Makes the state true again when a recorded switch has failed part of the way, so that later commands repair the rest.

use std::collections::{BTreeMap, HashSet};

use crate::Result;
use crate::adapter::{ObjectKind, Operation};
use crate::engine::Engine;
use crate::sql::columns;
use crate::state::{Home, PendingSwitch, Publication, State, Table, Update};

/// The update that gives up a switch. The environment keeps its earlier record, every view that the switch may have
/// touched is in doubt, and each table's record gets the columns that it has now.
///
/// There is none once the switch has dropped, copied or renamed a table of sqlweir's.
pub(super) fn abandon(engine: &Engine, pending: &PendingSwitch) -> Result<Option<Update>> {
    let PendingSwitch { environment, operations, .. } = pending;
    let state = engine.store.reload(&[environment])?;
    let ours: HashSet<_> = state.tables.values().map(|table| &table.name).collect();
    let is_final = |operation: &Operation| match operation {
        Operation::Drop { name, kind: ObjectKind::Table } => ours.contains(name),
        operation => matches!(operation, Operation::CloneTable { .. } | Operation::RenameTable { .. }),
    };
    if operations.iter().take(pending.done).any(is_final) {
        return Ok(None);
    }
    let touched: HashSet<_> = operations.iter().filter_map(Operation::object).collect();
    let homes = operations.each().filter_map(|(gateway, one)| Some(Home::new(gateway, one.object()?.schema())));
    let catalog = engine.catalog(homes)?;

    let mut tables = Vec::new();
    for table in state.tables.values().filter(|table| table.exists() && touched.contains(&table.name)) {
        let mut table = Table { sequence: table.sequence + 1, ..table.clone() };
        if let Some(view) = &mut table.built.view {
            view.signature = None;
        } else if catalog.on(table.gateway()).kind(&table.name).is_some() {
            let engine = engine.through(table.gateway())?;
            let names = engine.names();
            let built = &mut table.built;
            let query = format!("SELECT * FROM {}", names.sql(&table.name));
            let found = engine.warehouse.with(|connection| connection.describe(&query))?;
            let is_unfilled = |name: &String| {
                built.unfilled.contains(name) || columns::find(&built.columns, name, names.dialect).is_none()
            };
            built.unfilled = found.iter().map(|column| column.name.clone()).filter(is_unfilled).collect();
            built.columns = found;
        }
        tables.push(table);
    }

    let mut publications = by_name(state.published(environment));
    for new in pending.update.publications.iter().flat_map(|(_, publications)| publications) {
        if new.is_view()
            && touched.contains(&new.name)
            && catalog.on(new.gateway()).kind(&new.name) == Some(ObjectKind::View)
        {
            let grants = publications.get(&new.name).map(|old| old.grants.clone()).unwrap_or_default();
            publications.insert(new.name.clone(), Publication { grants, ..new.clone() });
        }
    }
    let doubt = |found: Publication| if touched.contains(&found.name) { found.in_doubt() } else { found };
    let publications = Some((environment.clone(), publications.into_values().map(doubt).collect()));
    Ok(Some(Update { tables, publications, settled: Some(environment.clone()), ..Update::default() }))
}

/// Amends a switch's update so that the next command gives its comments, grants and statements again.
pub(super) fn leave_unfinished(before: &State, environment: &str, finishing: &[Operation], update: &mut Update) {
    let touched: HashSet<_> = finishing.iter().filter_map(Operation::object).collect();
    let old = by_name(before.published(environment));
    let current = || (environment.to_owned(), before.published(environment).to_vec());
    for publication in &mut update.publications.get_or_insert_with(current).1 {
        let old = old.get(&publication.name);
        if old != Some(publication) || touched.contains(&publication.name) {
            publication.grants.extend(old.into_iter().flat_map(|old| old.grants.clone()));
            *publication = publication.clone().in_doubt();
        }
    }
    for table in &mut update.tables {
        table.built.grants = before.tables.get(&table.id).map(|old| old.built.grants.clone()).unwrap_or_default();
    }
}

fn by_name(publications: &[Publication]) -> BTreeMap<crate::ObjectName, Publication> {
    publications.iter().map(|publication| (publication.name.clone(), publication.clone())).collect()
}
