//! The default behaviour of the adapter traits, in standard SQL, for an adapter to call from its overrides.

use super::{Adapter, Column, Connection, Dialect, Merge, Operation, Purpose, Row, Storage, names, schema_sql};
use crate::{Error, ObjectName, Result};

/// The standard statements for an operation. Storage options are left out.
pub fn statements<A: Adapter + ?Sized>(adapter: &A, operation: &Operation) -> Result<Vec<String>> {
    let dialect = adapter.dialect();
    let sql = |name| names(adapter).sql(name);
    let statement = match operation {
        Operation::Sql(statement) => statement.clone(),
        Operation::CreateSchema(name) => format!("CREATE SCHEMA IF NOT EXISTS {}", schema_sql(names(adapter), name)),
        Operation::DropSchema(name) => format!("DROP SCHEMA IF EXISTS {}", schema_sql(names(adapter), name)),
        Operation::CreateTable { name, columns, .. } => {
            format!("CREATE TABLE {} ({})", sql(name), column_definitions(dialect, columns))
        }
        Operation::CreateTableAs { name, query, .. } => format!("CREATE TABLE {} AS {query}", sql(name)),
        Operation::CloneTable { name, source } if adapter.capabilities().supports_cloning => {
            format!("CREATE TABLE {} CLONE {}", sql(name), sql(source))
        }
        Operation::CloneTable { name, source } => {
            format!("CREATE TABLE {} AS SELECT * FROM {}", sql(name), sql(source))
        }
        Operation::CreateView(view) => {
            format!("CREATE OR REPLACE {} {} AS {}", view.kind.keyword(), sql(&view.name), view.query)
        }
        Operation::Refresh(_) => return Err(Error::unsupported("this warehouse has no managed tables")),
        Operation::Drop { name, kind } => format!("DROP {} IF EXISTS {}", kind.keyword(), sql(name)),
        Operation::RenameTable { name, to } => format!("ALTER TABLE {} RENAME TO {}", sql(name), dialect.quote(to)),
        Operation::RenameTogether(_) => return Err(Error::unsupported("standard SQL renames one table at a time")),
        Operation::AddColumn { table, column } => {
            format!("ALTER TABLE {} ADD COLUMN {} {}", sql(table), dialect.quote(&column.name), column.data_type)
        }
        Operation::DropColumn { table, column } => {
            format!("ALTER TABLE {} DROP COLUMN {}", sql(table), dialect.quote(column))
        }
        Operation::WidenColumn { table, column } => {
            let name = dialect.quote(&column.name);
            format!("ALTER TABLE {} ALTER COLUMN {name} SET DATA TYPE {}", sql(table), column.data_type)
        }
        Operation::Insert { table, columns, query } => {
            format!("INSERT INTO {} ({}) {query}", sql(table), dialect.quote_list(columns))
        }
        Operation::Delete { table, filter } => {
            format!("DELETE FROM {} WHERE {}", sql(table), filter.as_deref().unwrap_or("TRUE"))
        }
        Operation::Merge(merge) => merge_statement(dialect, &sql(&merge.table), merge),
        Operation::CreateFilled { .. } | Operation::Replace(_) => {
            return Err(Error::unsupported("this warehouse cannot write a batch in one statement"));
        }
        Operation::Comment { name, kind, description, columns } => {
            let own = description.iter().map(|text| (format!("{} {}", kind.keyword(), sql(name)), text));
            let columns =
                columns.iter().map(|(column, text)| (format!("COLUMN {}.{}", sql(name), dialect.quote(column)), text));
            let value = |text: &str| if text.is_empty() { "NULL".to_owned() } else { dialect.string(text) };
            return Ok(own.chain(columns).map(|(on, text)| format!("COMMENT ON {on} IS {}", value(text))).collect());
        }
        Operation::Grant { name, privilege, grantee, .. } => {
            format!("GRANT {} ON {} TO {}", privilege_sql(privilege)?, sql(name), grantee_sql(dialect, grantee))
        }
        Operation::GrantUsage { schema, grantee } => {
            format!("GRANT USAGE ON SCHEMA {} TO {}", schema_sql(names(adapter), schema), grantee_sql(dialect, grantee))
        }
        Operation::Revoke { name, privilege, grantee, .. } => {
            format!("REVOKE {} ON {} FROM {}", privilege_sql(privilege)?, sql(name), grantee_sql(dialect, grantee))
        }
    };
    Ok(vec![statement])
}

/// What scratch tables are for. Their names follow from this, so leftovers can be found.
pub(crate) const SCRATCH_PURPOSES: [&str; 5] = ["frames", "computed", "rows", "changes", "candidate"];

/// Whether a table exists only while a batch is being written to another, so that it needs no backup.
pub fn is_scratch(table: &ObjectName) -> bool {
    let name = table.name().to_ascii_lowercase();
    let is_id = |id: &str| id.len() == 16 && id.chars().all(|digit| digit.is_ascii_hexdigit());
    let parts = name.strip_prefix("sqlweir_").and_then(|rest| rest.split_once("__"));
    parts.is_some_and(|(purpose, id)| SCRATCH_PURPOSES.contains(&purpose) && is_id(id))
}

/// The inside of the brackets of `CREATE TABLE`.
pub fn column_definitions(dialect: &Dialect, columns: &[Column]) -> String {
    let definitions = columns.iter().map(|column| format!("{} {}", dialect.quote(&column.name), column.data_type));
    definitions.collect::<Vec<_>>().join(", ")
}

/// A privilege is made of keywords and cannot be quoted, so anything else in it is refused.
pub fn privilege_sql(privilege: &str) -> Result<String> {
    if privilege.is_empty() || !privilege.chars().all(|c| c.is_ascii_alphabetic() || c == ' ' || c == '_') {
        return Err(Error::project(format!("`{privilege}` is not a privilege")).with_hint("name one such as 'select'"));
    }
    Ok(privilege.to_ascii_uppercase())
}

fn grantee_sql(dialect: &Dialect, grantee: &str) -> String {
    match grantee.strip_prefix(dialect.identifier_quote).and_then(|rest| rest.strip_suffix(dialect.identifier_quote)) {
        Some(exact) => dialect.quote(exact),
        None if grantee.eq_ignore_ascii_case("public") => "PUBLIC".into(),
        None => dialect.quote(&dialect.fold_unquoted(grantee)),
    }
}

fn merge_statement(dialect: &Dialect, table: &str, merge: &Merge) -> String {
    let each = |form: fn(String) -> String| {
        merge.columns.iter().map(|column| form(dialect.quote(column))).collect::<Vec<_>>().join(", ")
    };
    let matched = merge.matched_clauses(dialect);
    format!(
        "MERGE INTO {table} AS target USING (\n{}\n) AS source ON {}\n{matched}\n\
         WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})",
        merge.query,
        merge.condition,
        each(|column| column),
        each(|column| format!("source.{column}")),
    )
}

/// A warning for each storage option, for a warehouse that has none of them.
pub fn ignored_storage(storage: &Storage) -> Vec<String> {
    let lists = [("partitioned_by", &storage.partitioned_by), ("clustered_by", &storage.clustered_by)];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(name, _)| name);
    let options = lists.chain(storage.properties.iter().map(|(name, _)| name.as_str()));
    options.map(|name| format!("`{name}` does not change how this warehouse stores data")).collect()
}

/// Sends each operation's statements, one at a time.
pub fn apply<C: Connection + ?Sized>(connection: &mut C, operations: &[Operation]) -> Result<()> {
    for operation in operations {
        for statement in connection.adapter().statements(operation)? {
            connection.execute(&statement)?;
        }
    }
    Ok(())
}

/// Applies the operations between `begin` and `commit`.
pub fn apply_atomically<C: Connection + ?Sized>(connection: &mut C, operations: &[Operation]) -> Result<()> {
    transaction(connection, Purpose::Write, |connection| connection.apply(operations))
}

/// Does the work in a transaction, and undoes it if the work fails.
pub(crate) fn transaction<C: Connection + ?Sized, T>(
    connection: &mut C,
    purpose: Purpose,
    work: impl FnOnce(&mut C) -> Result<T>,
) -> Result<T> {
    connection.begin(purpose)?;
    let outcome = work(connection).and_then(|value| connection.commit().map(|()| value));
    if outcome.is_err() {
        // The first error is the one to report. If this fails too the session is gone, and its transaction with it.
        let _ = connection.rollback();
    }
    outcome
}

/// Inserts rows as literals, in statements below the warehouse's size limit.
pub fn load<C: Connection + ?Sized>(
    connection: &mut C,
    table: &ObjectName,
    columns: &[Column],
    rows: &[Row],
) -> Result<()> {
    let operations = literal_inserts(connection.adapter(), table, columns, rows);
    connection.apply(&operations)
}

pub(crate) fn literal_inserts(
    adapter: &dyn Adapter,
    table: &ObjectName,
    columns: &[Column],
    rows: &[Row],
) -> Vec<Operation> {
    let names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
    inserts(adapter, table, &names, rows.iter().map(|row| tuple(adapter.dialect(), columns, row)))
}

/// Inserts bracketed lists of values, as many in each statement as fit.
pub(crate) fn inserts(
    adapter: &dyn Adapter,
    table: &ObjectName,
    columns: &[String],
    tuples: impl Iterator<Item = String>,
) -> Vec<Operation> {
    let overhead = adapter.object_sql(table).len() + adapter.dialect().quote_list(columns).len() + 64;
    let room = adapter.capabilities().max_statement_length.saturating_sub(overhead);
    let insert = |query| Operation::Insert { table: table.clone(), columns: columns.to_vec(), query };
    pack(("VALUES ", ""), tuples, room, usize::MAX).map(insert).collect()
}

/// Lists tuples between a head and a tail, in as few statements as the limits allow. One that is too long by itself
/// gets a statement of its own, for the warehouse to judge.
pub fn pack(
    (head, tail): (&str, &str),
    tuples: impl Iterator<Item = String>,
    most_bytes: usize,
    most_tuples: usize,
) -> impl Iterator<Item = String> {
    let mut tuples = tuples.peekable();
    std::iter::from_fn(move || {
        let mut statement = format!("{head}{}", tuples.next()?);
        for _ in 1..most_tuples {
            let room = most_bytes.saturating_sub(statement.len() + ", ".len() + tail.len());
            let Some(next) = tuples.next_if(|next| next.len() <= room) else { break };
            statement.extend([", ", &next]);
        }
        Some(statement + tail)
    })
}

fn tuple(dialect: &Dialect, columns: &[Column], row: &Row) -> String {
    let cells = columns.iter().zip(row).map(|(column, cell)| {
        let literal = cell.as_deref().map_or_else(|| "NULL".into(), |text| dialect.string(text));
        format!("CAST({literal} AS {})", column.data_type)
    });
    format!("({})", cells.collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_keep_to_both_limits_and_lose_nothing() {
        let split = |bytes, count| {
            let tuples = ["1", "2", "a long one", "4", "5", "6"].into_iter().map(String::from);
            pack(("[", "]"), tuples, bytes, count).collect::<Vec<_>>()
        };
        assert_eq!(split(6, 9), ["[1, 2]", "[a long one]", "[4, 5]", "[6]"]);
        assert_eq!(split(99, 4), ["[1, 2, a long one, 4]", "[5, 6]"]);
    }
}
