//! Keeps sqlweir's own views working, in every environment, when something beneath them changes its columns.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::adapter::{Column, ObjectKind, Operation, View};
use crate::base::digest::Digest;
use crate::sql::{self, Names, Relation};
use crate::state::{Publication, Routed, Table, Tables};
use crate::{ErrorKind, ObjectName, Result, render};

/// Asks a gateway for a query's columns.
pub(crate) type Describe<'a> = &'a mut dyn FnMut(Option<&str>, &str) -> Result<Vec<Column>>;

/// Objects with their new columns, or with `None` if they are gone.
pub(crate) type Reshaped = HashMap<ObjectName, Option<Vec<Column>>>;

#[derive(Default)]
pub(crate) struct Repairs {
    pub(crate) operations: Routed,
    /// Physical views that no longer work, and that the operations drop.
    pub(crate) broken: Vec<Digest>,
}

/// Creates again each physical view over the reshaped objects, and each published view over any of those. The caller
/// sees to the `handled` ones itself. Without `describe`, every view is taken to work still.
pub(crate) fn repair(
    mut reshaped: Reshaped,
    handled: &HashSet<ObjectName>,
    tables: &Tables,
    publications: &BTreeMap<String, Vec<Publication>>,
    names: Names<'_>,
    mut describe: Option<Describe<'_>>,
) -> Result<Repairs> {
    let mut repairs = Repairs::default();
    let mut drops = Routed::default();
    if reshaped.is_empty() {
        return Ok(repairs);
    }
    for table in
        in_dependency_order(tables).into_iter().filter(|table| table.exists() && !handled.contains(&table.name))
    {
        let Some(view) =
            table.built.view.as_ref().filter(|view| view.reads.iter().any(|read| reshaped.contains_key(read)))
        else {
            continue;
        };
        let gateway = table.gateway();
        let names = names.on(gateway);
        let columns = match describe.as_mut() {
            _ if view.reads.iter().any(|read| reshaped.get(read) == Some(&None)) => None,
            None => Some(table.built.columns.clone()),
            Some(describe) => {
                let probe = sql::splice(&view.query, names, &mut |name| {
                    let columns = reshaped.get(name).and_then(Option::as_deref).filter(|columns| !columns.is_empty());
                    Ok(columns.map(|columns| Relation::Query(render::without_rows(columns, names.dialect))))
                })?;
                // A view is not dropped for a failure that does not recur.
                match describe(gateway, &probe).or_else(|_| describe(gateway, &probe)) {
                    Err(error) if error.kind() == ErrorKind::Warehouse => None,
                    described => Some(described?),
                }
            }
        };
        let name = table.name.clone();
        let kind = table.kind;
        if columns.is_some() {
            let view = View { name, kind, query: view.query.clone(), storage: view.storage.clone() };
            repairs.operations.add(gateway, [Operation::CreateView(view)]);
        } else {
            repairs.broken.push(table.id);
            drops.add(gateway, [Operation::Drop { name, kind }]);
        }
        reshaped.insert(table.name.clone(), columns);
    }
    for publication in publications.values().flatten().filter(|found| found.is_view() && !handled.contains(&found.name))
    {
        let gateway = publication.gateway();
        match reshaped.get(&publication.target) {
            Some(Some(_)) => repairs.operations.add(gateway, publish(publication, names)),
            Some(None) => {
                drops.add(gateway, [Operation::Drop { name: publication.name.clone(), kind: ObjectKind::View }])
            }
            None => {}
        }
    }
    drops.reverse();
    drops.append(repairs.operations);
    Ok(Repairs { operations: drops, ..repairs })
}

/// Creates a published view with its grants, which some warehouses lose when a view is replaced.
pub(crate) fn publish(publication: &Publication, names: Names<'_>) -> Vec<Operation> {
    let names = names.on(publication.gateway());
    let name = &publication.name;
    let mut view = View::new(name.clone(), format!("SELECT * FROM {}", names.sql(&publication.target)));
    view.storage.properties.clone_from(&publication.properties);
    let grants = publication.grants.iter().cloned();
    let grant =
        |(privilege, grantee)| Operation::Grant { name: name.clone(), kind: ObjectKind::View, privilege, grantee };
    std::iter::once(Operation::CreateView(view)).chain(grants.map(grant)).collect()
}

/// The physical views, each after those that it reads. Those that are being dropped are among them.
pub(crate) fn in_dependency_order(tables: &Tables) -> Vec<&Table> {
    let views = tables.values().filter(|table| table.built.view.is_some());
    let mut unvisited: HashMap<_, _> = views.clone().map(|table| (&table.name, table)).collect();
    let mut ordered = Vec::new();
    for root in views {
        let mut stack = Vec::from_iter(unvisited.remove(&root.name));
        while let Some(&table) = stack.last() {
            match table.built.view.iter().flat_map(|view| &view.reads).find_map(|read| unvisited.remove(read)) {
                Some(parent) => stack.push(parent),
                None => ordered.extend(stack.pop()),
            }
        }
    }
    ordered
}
