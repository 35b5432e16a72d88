//! Iceberg tables with Snowflake as their catalog. They have fewer types, and statements of their own.

use sqlweir_core::adapter::{Column, Connection, ObjectKind, Operation, Storage};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result};
use sqlweir_remote::unquote;

use crate::widen;

pub(crate) fn is_asked_for(storage: &Storage) -> bool {
    let is_iceberg = |value: &str| unquote(value).trim_matches('"').eq_ignore_ascii_case("iceberg");
    storage.properties.iter().any(|(name, value)| name == "table_format" && is_iceberg(value))
}

/// The column with the nearest type that Iceberg has. There `FLOAT` would have only 32 bits.
pub(crate) fn column(column: &Column) -> Column {
    let upper = column.data_type.to_ascii_uppercase();
    let data_type = match upper.split('(').next().unwrap_or_default().trim() {
        "VARCHAR" | "TEXT" | "STRING" | "CHAR" => "STRING",
        "FLOAT" | "REAL" => "DOUBLE",
        "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" => "NUMBER(38,0)",
        "BINARY" => "BINARY",
        "TIME" => "TIME(6)",
        "TIMESTAMP" | "DATETIME" | "TIMESTAMP_NTZ" => "TIMESTAMP_NTZ(6)",
        "TIMESTAMP_LTZ" => "TIMESTAMP_LTZ(6)",
        _ => &column.data_type,
    };
    Column::new(&column.name, data_type)
}

/// An operation does not say what sort of table it is for. So one that was refused is tried again in Iceberg's words,
/// if its table is of that sort.
pub(crate) fn try_again(connection: &mut dyn Connection, operation: &Operation, refusal: Error) -> Result<()> {
    let Some(table) = subject(operation).filter(|_| refusal.kind() == ErrorKind::Warehouse) else {
        return Err(refusal);
    };
    if !widen::Listing::of(connection, table).is_ok_and(|listing| listing.is_on("is_iceberg")) {
        return Err(refusal);
    }
    let operation = match operation {
        Operation::AddColumn { table, column: added } => {
            Operation::AddColumn { table: table.clone(), column: column(added) }
        }
        Operation::WidenColumn { table, column: wider } => {
            let stored = connection.describe(&format!("SELECT * FROM {}", connection.adapter().object_sql(table)))?;
            if stored.iter().any(|stored| column(stored) == column(wider)) {
                return Ok(());
            }
            Operation::WidenColumn { table: table.clone(), column: column(wider) }
        }
        other => other.clone(),
    };
    for statement in connection.adapter().statements(&operation)? {
        // The first such word is the keyword, as no name comes before it.
        let statement = match statement.strip_prefix("CREATE TRANSIENT TABLE ") {
            Some(rest) => format!("CREATE ICEBERG TABLE {rest}"),
            None => statement.replacen(" TABLE ", " ICEBERG TABLE ", 1),
        };
        connection.execute(&statement)?;
    }
    Ok(())
}

fn subject(operation: &Operation) -> Option<&ObjectName> {
    match operation {
        Operation::AddColumn { table, .. }
        | Operation::DropColumn { table, .. }
        | Operation::WidenColumn { table, .. } => Some(table),
        Operation::CloneTable { source: name, .. }
        | Operation::RenameTable { name, .. }
        | Operation::Comment { name, kind: ObjectKind::Table, .. }
        | Operation::Grant { name, kind: ObjectKind::Table, .. }
        | Operation::Revoke { name, kind: ObjectKind::Table, .. } => Some(name),
        _ => None,
    }
}
