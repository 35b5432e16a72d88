//! Which columns of its tables can make a difference to a query's result.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::relation::{Derivation, Name, Output, Relation};
use super::resolver::{Resolved, resolve};
use crate::ObjectName;
use crate::sql::Names;
use crate::sql::columns::Column;
use crate::sql::types::{self, Family};

/// The columns that the query reads from each table for which `columns` answers. A table that only has its rows counted
/// has none, and one that makes no difference is left out. It is `None` if the query is not understood.
pub(crate) fn columns_read<'a>(
    sql: &str,
    names: Names<'_>,
    columns: &dyn Fn(&ObjectName) -> Option<&'a [Column]>,
) -> Option<BTreeMap<ObjectName, BTreeSet<String>>> {
    let mut relation = trace(sql, names, columns)?.relation;
    relation.compare_rows();
    let mut read: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (table, column) in relation.rows.reads.iter() {
        read.entry(table.clone()).or_default().extend(column.clone());
    }
    Some(read)
}

/// The table and column whose values an output column has as they are, if there is one. A time may be cast to its
/// own type.
pub(crate) fn copied_from<'a>(
    sql: &str,
    names: Names<'_>,
    columns: &dyn Fn(&ObjectName) -> Option<&'a [Column]>,
    output: &str,
) -> Option<(ObjectName, String)> {
    let relation = trace(sql, names, columns)?.relation;
    let value = &relation.columns.named(&names.dialect.column_key(output)).next()?.value;
    let (table, column) = value.copy_of.as_deref()?;
    let column = columns(table)?.iter().find(|known| Some(&known.name) == column.as_ref())?;
    let own = types::family(&column.data_type);
    let changes_nothing =
        |cast: &String| matches!(own, Family::Date | Family::Timestamp { .. }) && types::family(cast) == own;
    value.casts.iter().all(changes_nothing).then(|| (table.clone(), column.name.clone()))
}

fn trace<'a>(sql: &str, names: Names<'_>, columns: &dyn Fn(&ObjectName) -> Option<&'a [Column]>) -> Option<Resolved> {
    resolve(sql, names, &|table| {
        let Some(known) = columns(table) else { return Relation::opaque(Derivation::of(table)) };
        let value = |column: Option<&String>| {
            let source = (table.clone(), column.cloned());
            let reads = Rc::new([source.clone()].into());
            Derivation { reads, copy_of: Some(Rc::new(source.clone())), ..Derivation::of(source) }
        };
        let output =
            |column: &Column| Output::column(Some(Name::new(&column.name, names.dialect)), value(Some(&column.name)));
        Relation { rows: value(None), columns: known.iter().map(output).collect() }
    })
}
