//! SQL for warehouses whose transactions cannot hold DDL, and whose statements are limited in size.

use sqlweir_core::adapter::{Adapter, Dialect, Operation, Row};
use sqlweir_core::{Error, ErrorKind, Result};

const DDL: [&str; 7] = ["ALTER", "COMMENT", "CREATE", "DROP", "GRANT", "REVOKE", "UNDROP"];

/// The statements of one transaction. DDL would commit or break it part-way, so it is refused before anything runs.
pub fn row_changes(adapter: &dyn Adapter, operations: &[Operation]) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for operation in operations {
        statements.extend(adapter.statements(operation)?);
    }
    let mut verbs = statements.iter().filter_map(|statement| statement.split_whitespace().next());
    match verbs.find(|verb| DDL.iter().any(|ddl| ddl.eq_ignore_ascii_case(verb))) {
        Some(verb) => {
            let message = format!("this warehouse cannot run {} inside a transaction", verb.to_ascii_uppercase());
            Err(Error::new(ErrorKind::Unsupported, message))
        }
        None => Ok(statements),
    }
}

/// A row's cells as string literals and NULLs, with commas between them.
pub fn text_cells(dialect: &Dialect, row: &Row) -> String {
    let literal = |cell: &Option<String>| cell.as_deref().map_or_else(|| "NULL".into(), |text| dialect.string(text));
    row.iter().map(literal).collect::<Vec<_>>().join(", ")
}

/// Lists tuples between a head and a tail, in as few statements as the limits allow. One that is too long by itself
/// gets a statement of its own, for the warehouse to judge.
pub fn inserts(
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

/// A property's value without the single quotes around it, if it has any.
pub fn unquote(value: &str) -> &str {
    value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inserts_keep_to_both_limits_and_lose_nothing() {
        let split = |bytes, count| {
            let tuples = ["1", "2", "a long one", "4", "5", "6"].into_iter().map(String::from);
            inserts(("[", "]"), tuples, bytes, count).collect::<Vec<_>>()
        };
        assert_eq!(split(6, 9), ["[1, 2]", "[a long one]", "[4, 5]", "[6]"]);
        assert_eq!(split(99, 4), ["[1, 2, a long one, 4]", "[5, 6]"]);
    }
}
