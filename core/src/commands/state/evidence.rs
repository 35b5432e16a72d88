//! Looks at the tables and views that a state records, so that a later look can tell whether they have changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::adapter::{Column, Connection, ObjectKind};
use crate::base::digest::{Digest, Hasher};
use crate::base::graph;
use crate::engine::{Engine, read_catalog};
use crate::execute::hash_of_whole_row;
use crate::model::is_default;
use crate::state::{History, Publication, Table};
use crate::{ErrorKind, ObjectName, Result};

/// What was seen of each object that exists.
pub(super) type Evidence = BTreeMap<ObjectName, Seen>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Seen {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) columns: Vec<Column>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) rows: Option<u64>,
    /// A sum of the rows' hashes, for a table whose batches can depend on what it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) content: Option<String>,
    /// A hash of a view's query, where the warehouse shows it.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) query: Option<Digest>,
}

pub(super) fn gather<'a>(
    engine: &Engine,
    tables: impl Iterator<Item = &'a Table>,
    publications: impl Iterator<Item = &'a Publication>,
) -> Result<Evidence> {
    let mut groups: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
    tables.for_each(|table| groups.entry(table.gateway()).or_default().0.push(table));
    publications.for_each(|publication| groups.entry(publication.gateway()).or_default().1.push(publication));
    let mut evidence = Evidence::new();
    for (gateway, (tables, publications)) in groups {
        evidence.extend(gather_on(&*engine.through(gateway)?, tables.into_iter(), publications.into_iter())?);
    }
    Ok(evidence)
}

fn gather_on<'a>(
    engine: &Engine,
    tables: impl Iterator<Item = &'a Table>,
    publications: impl Iterator<Item = &'a Publication>,
) -> Result<Evidence> {
    let (mut tables, views): (Vec<_>, Vec<_>) =
        tables.filter(|table| table.exists()).partition(|table| table.kind == ObjectKind::Table);
    let published = publications.filter(|publication| publication.is_view()).map(|publication| &publication.name);
    let mut views: BTreeSet<_> = views.into_iter().map(|view| &view.name).chain(published).collect();
    let names = tables.iter().map(|table| &table.name).chain(views.iter().copied());
    let schemas: BTreeSet<_> = names.map(|name| name.schema().clone()).collect();
    let catalog = engine.warehouse.with(|connection| read_catalog(connection, schemas))?;
    tables.retain(|table| catalog.kind(&table.name).is_some());
    views.retain(|view| catalog.kind(view).is_some());

    let queries = view_queries(engine, &views)?;
    let view = |name: &ObjectName| {
        let query = queries.get(&ObjectName::new(name.schema().name(), name.name()));
        let query = query.filter(|_| name.schema().catalog() == engine.names().local_catalog);
        let query = query.map(|texts| Hasher::new("view").texts("", texts).finish());
        (name.clone(), Seen { query, ..Seen::default() })
    };
    let mut evidence: Evidence = views.into_iter().map(view).collect();
    evidence.extend(graph::map(&tables, engine.workers, |table| {
        let seen = engine.warehouse.with(|connection| look_at(connection, table));
        Ok((table.name.clone(), seen.map_err(|error| error.context(format!("cannot count {}", table.name)))?))
    })?);
    Ok(evidence)
}

fn look_at(connection: &mut dyn Connection, table: &Table) -> Result<Seen> {
    let name = connection.adapter().object_sql(&table.name);
    let columns = connection.describe(&format!("SELECT * FROM {name}"))?;
    let dialect = connection.adapter().dialect();
    let mut values = vec!["COUNT(*)".to_owned()];
    if let Some(hash) = hash_of_whole_row(dialect, &columns)
        && matches!(table.history, History::Accumulated | History::Running)
    {
        values.push(format!("SUM(CAST({hash} AS {}))", dialect.types.wide_integer));
    }
    let mut ask = |values: &[String]| connection.query(&format!("SELECT {} FROM {name}", values.join(", ")));
    let answer = match ask(&values) {
        // Not every type can be hashed.
        Err(error) if error.kind() == ErrorKind::Warehouse && values.len() > 1 => ask(&values[..1]),
        answer => answer,
    };
    let mut cells = answer?.rows.into_iter().flatten();
    let rows = cells.next().flatten().and_then(|count| count.parse().ok());
    Ok(Seen { columns, rows, content: cells.next().flatten(), query: None })
}

/// The queries of the views in the default catalog, and of any namesakes that the warehouse lists with them.
fn view_queries(engine: &Engine, views: &BTreeSet<&ObjectName>) -> Result<BTreeMap<ObjectName, BTreeSet<String>>> {
    let dialect = engine.names().dialect;
    let schemas: BTreeSet<_> = views.iter().map(|view| dialect.string(view.schema().name())).collect();
    let mut queries: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    if schemas.is_empty() {
        return Ok(queries);
    }
    let query = format!(
        "SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema IN ({})",
        Vec::from_iter(schemas).join(", ")
    );
    let rows = match engine.warehouse.with(|connection| connection.query(&query)) {
        // A view of which nothing is known is created again.
        Err(error) if error.kind() == ErrorKind::Warehouse => Vec::new(),
        answer => answer?.rows,
    };
    for row in rows {
        if let Ok([Some(schema), Some(name), Some(text)]) = <[_; 3]>::try_from(row)
            && !text.is_empty()
        {
            queries.entry(ObjectName::new(&schema, &name)).or_default().insert(text);
        }
    }
    Ok(queries)
}
