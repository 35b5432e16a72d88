//! Gives a column a wider type. `ALTER COLUMN` only lengthens text and raises a number's precision, so any other
//! change replaces the table.

use sqlweir_core::adapter::{Column, Connection, Operation, standard};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result};

/// Either way is one atomic step, and repeating it is harmless.
pub(crate) fn widen(connection: &mut dyn Connection, table: &ObjectName, column: &Column) -> Result<()> {
    let name = connection.adapter().object_sql(table);
    let columns = connection.describe(&format!("SELECT * FROM {name}"))?;
    let stored = columns.iter().find(|stored| stored.name == column.name);
    let Some(stored) = stored.filter(|stored| !is_alterable(&stored.data_type, &column.data_type)) else {
        return standard::apply(connection, &[Operation::WidenColumn { table: table.clone(), column: column.clone() }]);
    };
    if stored == column {
        return Ok(());
    }
    if has_policies(connection, table)? {
        let change = format!("changing {} from {} to {}", column.name, stored.data_type, column.data_type);
        return Err(Error::new(
            ErrorKind::Warehouse,
            format!("{change} replaces {table}, which would lose its policies"),
        )
        .with_hint("unset its masking and row access policies for the change, and set them again afterwards"));
    }
    let (keywords, options) = shape(connection, table)?;
    let dialect = connection.adapter().dialect();
    let item = |each: &Column| match dialect.quote(&each.name) {
        quoted if each == stored => format!("CAST({quoted} AS {}) AS {quoted}", column.data_type),
        quoted => quoted,
    };
    let list = columns.iter().map(item).collect::<Vec<_>>().join(", ");
    connection
        .execute(&format!("CREATE OR REPLACE {keywords} {name}{options} COPY GRANTS AS SELECT {list} FROM {name}"))
}

fn is_alterable(old: &str, new: &str) -> bool {
    let scale = |data_type: &str| {
        let (_, scale) = data_type.strip_prefix("NUMBER(")?.strip_suffix(')')?.split_once(',')?;
        scale.trim().parse::<u8>().ok()
    };
    let is_text = |data_type: &str| data_type.starts_with("VARCHAR");
    old != new && ((is_text(old) && is_text(new)) || (scale(old).is_some() && scale(old) == scale(new)))
}

/// Under a policy the copy could hold masked values, or lack rows.
fn has_policies(connection: &mut dyn Connection, table: &ObjectName) -> Result<bool> {
    let adapter = connection.adapter();
    let dialect = adapter.dialect();
    let catalog = table.schema().catalog().or(adapter.default_catalog());
    let database = catalog.map(|catalog| dialect.quote(catalog) + ".").unwrap_or_default();
    let query = format!(
        "SELECT POLICY_NAME FROM TABLE({database}INFORMATION_SCHEMA.POLICY_REFERENCES(\
         REF_ENTITY_NAME => {}, REF_ENTITY_DOMAIN => 'table'))",
        dialect.string(&adapter.object_sql(table))
    );
    Ok(!connection.query(&query)?.rows.is_empty())
}

/// What `SHOW TABLES` says of a table, by heading.
pub(crate) struct Listing(Vec<(String, Option<String>)>);

impl Listing {
    pub(crate) fn of(connection: &mut dyn Connection, table: &ObjectName) -> Result<Self> {
        let adapter = connection.adapter();
        let pattern = adapter.dialect().string(&table.name().replace('\\', "_"));
        let listed = connection
            .query(&format!("SHOW TABLES LIKE {pattern} IN SCHEMA {}", adapter.schema_sql(table.schema())))?;
        let mut rows = listed.rows.into_iter().map(|row| Self(listed.columns.iter().cloned().zip(row).collect()));
        rows.find(|row| row.cell("name") == Some(table.name()))
            .ok_or_else(|| Error::new(ErrorKind::Warehouse, format!("Snowflake does not list the table {table}")))
    }

    fn cell(&self, heading: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == heading)?.1.as_deref().filter(|text| !text.is_empty())
    }

    pub(crate) fn is_on(&self, heading: &str) -> bool {
        matches!(self.cell(heading), Some("ON" | "Y"))
    }
}

/// The keywords before the table's name and the options after it, as it has them now.
fn shape(connection: &mut dyn Connection, table: &ObjectName) -> Result<(&'static str, String)> {
    let listing = Listing::of(connection, table)?;
    if listing.is_on("is_iceberg") {
        return Err(Error::new(
            ErrorKind::Warehouse,
            format!("{table} is an Iceberg table, which a copy would not be"),
        ));
    }
    let cell = |heading: &str| listing.cell(heading);
    let is_on = |heading: &str| listing.is_on(heading).then_some(());
    let options = [
        cell("cluster_by").map(|keys| format!(" CLUSTER BY {}", keys.trim_start_matches("LINEAR"))),
        is_on("enable_schema_evolution").map(|()| " ENABLE_SCHEMA_EVOLUTION = TRUE".into()),
        cell("retention_time").map(|days| format!(" DATA_RETENTION_TIME_IN_DAYS = {days}")),
        is_on("change_tracking").map(|()| " CHANGE_TRACKING = TRUE".into()),
        cell("comment").map(|text| format!(" COMMENT = {}", connection.adapter().dialect().string(text))),
    ];
    let keywords = if cell("kind") == Some("TRANSIENT") { "TRANSIENT TABLE" } else { "TABLE" };
    Ok((keywords, options.into_iter().flatten().collect()))
}
