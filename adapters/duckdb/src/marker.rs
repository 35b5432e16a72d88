//! Tells from a DuckLake's snapshots whether one of its tables has changed.

use sqlweir_core::adapter::Connection;
use sqlweir_core::{ObjectName, Result};

use crate::DIALECT;
use crate::session::Session;

/// A view has none, nor has a table outside a lake.
pub(crate) fn of(session: &mut Session, table: &ObjectName) -> Result<Option<String>> {
    let catalog = table.schema().catalog().or(session.adapter().default_catalog()).unwrap_or_default();
    let [lake, schema, name] = [catalog, table.schema().name(), table.name()].map(|text| DIALECT.string(text));
    let is_lake =
        format!("SELECT 1 FROM duckdb_databases() WHERE lower(database_name) = lower({lake}) AND type = 'ducklake'");
    let is_table = format!(
        "SELECT 1 FROM duckdb_tables() WHERE lower(database_name) = lower({lake}) \
         AND lower(schema_name) = lower({schema}) AND lower(table_name) = lower({name})"
    );
    if session.texts::<1>(&is_lake)?.is_empty() || session.texts::<1>(&is_table)?.is_empty() {
        return Ok(None);
    }
    // Namesakes in other schemas count too. So does each later snapshot that has expired, as it may have been a change.
    let found = session.texts::<3>(&format!(
        "WITH tables AS (SELECT table_id, table_uuid FROM ducklake_table_info({lake}) \
                         WHERE lower(table_name) = lower({name})), \
              snapshots AS (SELECT snapshot_id, flatten(map_values(changes)) AS changed FROM ducklake_snapshots({lake})), \
              latest AS (SELECT coalesce(max(snapshot_id), -1) AS id FROM snapshots, tables \
                         WHERE list_contains(changed, CAST(table_id AS VARCHAR))) \
         SELECT (SELECT string_agg(CAST(table_uuid AS VARCHAR), ' ' ORDER BY table_id) FROM tables), \
                CAST(id AS VARCHAR), \
                (SELECT CAST(max(snapshot_id) - id - count_if(snapshot_id > id) AS VARCHAR) FROM snapshots) \
         FROM latest"
    ))?;
    Ok(found.first().filter(|[tables, ..]| !tables.is_empty()).map(|parts| parts.join(" ")))
}
