//! Compares a seed's file with the rows of its table, since SQLMesh's state does not keep them. It writes nothing.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::reconcile::Comparer;
use crate::adapter::{Column, Connection, Row};
use crate::engine::Engine;
use crate::model::{Kind, Model, Seed};
use crate::project::seed;
use crate::sql::lexer;
use crate::sql::types::{self, Family};
use crate::{ErrorKind, ObjectName, Result};

/// How many values one query has the warehouse spell.
const CHUNK: usize = 500;

/// Fills in what the deployed seed's snapshot lacks: the file's content and columns if the table agrees with them.
pub(super) fn complete(
    engine: &Engine,
    deployed: &mut Model,
    file: Option<&Model>,
    (table, stored): (&ObjectName, &[Column]),
) -> Result<()> {
    let Kind::Seed(seed) = &mut deployed.kind else { return Ok(()) };
    let dialect = engine.names().dialect;
    let was_inferred = deployed.columns.is_empty();
    if was_inferred {
        deployed.columns = stored.to_vec();
    }
    let Some((file, Kind::Seed(current))) = file.map(|file| (file, &file.kind)) else { return Ok(()) };
    let has_same_names = file.columns.len() == stored.len()
        && file.columns.iter().zip(stored).all(|(left, right)| dialect.same_column(&left.name, &right.name));
    if !has_same_names {
        return Ok(());
    }
    let is_inferred = !lexer::scan(&file.header.text, dialect).any(|token| token.is("columns"));
    if was_inferred && is_inferred {
        deployed.columns.clone_from(&file.columns);
    }
    // Of two types, either could hide a difference that the other shows.
    let mut typings = vec![stored];
    if !(Comparer { engine, dialect }).columns(&file.columns, stored)? {
        typings.push(&file.columns);
    }
    let rows = read(engine, file, current)?;
    for columns in typings {
        match engine.warehouse.with(|connection| holds(connection, table, columns, rows.clone())) {
            Ok(true) => {}
            Err(error) if error.kind() != ErrorKind::Warehouse => return Err(error),
            _ => return Ok(()),
        }
    }
    *seed = current.clone();
    Ok(())
}

fn read(engine: &Engine, model: &Model, seed: &Seed) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    seed::read(&engine.seed_config(model, seed)?.root, seed, &model.columns, engine.names().dialect, &mut |chunk| {
        rows.extend_from_slice(chunk);
        Ok(())
    })?;
    Ok(rows)
}

/// Whether the table has exactly these rows, when both are read in the types of `columns`.
fn holds(connection: &mut dyn Connection, table: &ObjectName, columns: &[Column], mut rows: Vec<Row>) -> Result<bool> {
    let dialect = connection.adapter().dialect().clone();
    // A cast to a short text type would cut values.
    let is_text = |column: &Column| matches!(types::family(&column.data_type), Family::Text { .. });
    let cast = |sql: String, column: &Column| format!("CAST({sql} AS {})", column.data_type);
    let list = columns.iter().map(|column| match dialect.quote(&column.name) {
        name if is_text(column) => name,
        name => cast(name, column),
    });
    let list = list.collect::<Vec<_>>().join(", ");
    let source = connection.adapter().object_sql(table);
    let mut held = connection.query(&format!("SELECT {list} FROM {source}"))?.rows;
    if held.len() != rows.len() {
        return Ok(false);
    }
    for (index, column) in columns.iter().enumerate().filter(|(_, column)| !is_text(column)) {
        let cell = |row: &Row| row.get(index).cloned().flatten();
        let known: HashSet<_> = held.iter().filter_map(cell).collect();
        let others: BTreeSet<_> = rows.iter().filter_map(cell).filter(|value| !known.contains(value)).collect();
        let mut spellings = HashMap::new();
        for values in Vec::from_iter(others).chunks(CHUNK) {
            let casts = values.iter().enumerate();
            let casts = casts.map(|(place, value)| format!("{} AS c{place}", cast(dialect.string(value), column)));
            let spelt = connection.query(&format!("SELECT {}", casts.collect::<Vec<_>>().join(", ")))?.rows.concat();
            spellings.extend(values.iter().cloned().zip(spelt));
        }
        for cell in rows.iter_mut().filter_map(|row| row.get_mut(index)) {
            if let Some(spelt) = cell.as_ref().and_then(|value| spellings.get(value)) {
                cell.clone_from(spelt);
            }
        }
    }
    held.sort();
    rows.sort();
    Ok(held == rows)
}
