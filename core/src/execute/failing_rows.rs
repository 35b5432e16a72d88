//! Keeps the rows that failed an audit in a table of the warehouse, which outlasts the batch's rollback.
//!
//! The tables are in a schema with the state's name, and their own names say all that the janitor needs to know.

use std::collections::{BTreeMap, HashSet};

use crate::adapter::{Column, Connection, ObjectKind, Operation, Row, Storage};
use crate::base::digest::Hasher;
use crate::base::time::DAY;
use crate::engine::Engine;
use crate::render::audit::AuditQuery;
use crate::render::batch::drop_table;
use crate::{Error, ObjectName, Result, SchemaName, Timestamp};

const PREFIX: &str = "sqlweir_failed_";
const DAY_FORMAT: &str = "%Y_%m_%d";
const DAY_LENGTH: usize = "2024_01_31".len();

/// What a job's audits have found, by the table that is to keep it.
#[derive(Default)]
pub(super) struct FailingRows(BTreeMap<ObjectName, (Vec<Column>, Vec<Row>)>);

fn schema(engine: &Engine) -> SchemaName {
    SchemaName::new(engine.names().local_catalog, &engine.names().dialect.fold_unquoted(&engine.config.state_schema))
}

/// There is one table for each audit of a model, environment and day. A later failure on that day replaces it.
pub(super) fn table(engine: &Engine, environment: &str, model: &ObjectName, query: &AuditQuery<'_>) -> ObjectName {
    let day = engine.now.format(DAY_FORMAT).unwrap_or_default();
    let stem = format!("{PREFIX}{day}_{}_{}", model.name(), query.audit.name);
    let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let digest = Hasher::new("failing rows").text(environment).text(&model.to_string()).number(query.position as u64);
    let stem = engine.names().dialect.fold_unquoted(&stem);
    schema(engine).object(&engine.target().naming.suffixed(&stem, &format!("_{}", digest.finish())))
}

/// The tables that exist, each with the end of its day.
pub(super) fn tables(engine: &Engine) -> Result<Vec<(ObjectName, Timestamp)>> {
    let schema = schema(engine);
    let listed = engine.warehouse.with(|connection| connection.schemas(std::slice::from_ref(&schema)))?;
    let dated = |(name, kind): (String, ObjectKind)| {
        let day = name.to_ascii_lowercase().strip_prefix(PREFIX)?.get(..DAY_LENGTH)?.replace('_', "-");
        let day: Timestamp = day.parse().ok().filter(|_| kind == ObjectKind::Table)?;
        Some((schema.object(&name), day.plus(DAY)))
    };
    Ok(listed.into_iter().flat_map(|schema| schema.objects).filter_map(dated).collect())
}

impl FailingRows {
    /// Rows of later batches are added until there are `limit`. Those of a batch that is tried again count once.
    pub(super) fn add(&mut self, table: ObjectName, columns: Vec<Column>, rows: Vec<Row>, limit: usize) {
        let (_, kept) = self.0.entry(table).or_insert((columns, Vec::new()));
        let earlier: HashSet<_> = kept.iter().cloned().collect();
        kept.extend(rows.into_iter().filter(|row| !earlier.contains(row)).take(limit.saturating_sub(kept.len())));
    }

    /// It is called outside any transaction, and returns warnings.
    pub(super) fn store(self, engine: &Engine, connection: &mut dyn Connection) -> Vec<Error> {
        let dialect = engine.names().dialect;
        let store = |(name, (mut columns, rows)): (ObjectName, (Vec<Column>, Vec<Row>))| {
            // An audit over a join may return a name twice.
            let mut taken = HashSet::new();
            for column in &mut columns {
                while !taken.insert(dialect.column_key(&column.name)) {
                    column.name.push('_');
                }
            }
            // Not every type can be stored, or read back from its text.
            let as_text: Vec<_> = columns.iter().map(|column| Column::new(&column.name, &dialect.types.text)).collect();
            let stored =
                replace(connection, &name, columns, &rows).or_else(|_| replace(connection, &name, as_text, &rows));
            stored.err().map(|error| error.context(format!("the failing rows could not be kept in {name}")))
        };
        self.0.into_iter().filter_map(store).collect()
    }
}

fn replace(connection: &mut dyn Connection, name: &ObjectName, columns: Vec<Column>, rows: &[Row]) -> Result<()> {
    if connection.schemas(std::slice::from_ref(name.schema()))?.is_empty() {
        connection.apply(&[Operation::CreateSchema(name.schema().clone())])?;
    }
    let create = Operation::CreateTable { name: name.clone(), columns: columns.clone(), storage: Storage::default() };
    connection.apply(&[drop_table(name), create])?;
    connection.load(name, &columns, rows)
}
