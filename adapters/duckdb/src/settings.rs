//! Undoes what a model's statements do to the settings that every session of the database shares.

use std::collections::BTreeMap;

use duckdb::Connection;
use sqlweir_core::Result;

use crate::error::rejected;
use crate::{DIALECT, buffers, rows};

type Values = BTreeMap<String, Option<String>>;

#[derive(Default)]
pub(crate) struct Watch {
    /// As they were before the first statement that could change one.
    before: Option<Values>,
    /// Those statements, in lower case.
    statements: String,
}

impl Watch {
    /// Is told of each of the model's statements before it runs.
    pub(crate) fn note(&mut self, client: &Connection, statement: &str) -> Result<()> {
        // Each batch's ledger entry is one, and listing the settings takes milliseconds.
        if statement.starts_with("UPDATE ") && !statement.contains(';') {
            return Ok(());
        }
        let statement = statement.to_lowercase();
        let mut words = statement.split(|character: char| !character.is_alphanumeric() && character != '_');
        if !words.any(|word| matches!(word, "set" | "reset" | "pragma")) {
            return Ok(());
        }
        if self.before.is_none() {
            self.before = Some(values(&client.try_clone().map_err(rejected)?)?);
        }
        self.statements.push_str(&statement);
        Ok(())
    }

    /// Puts back all that it can, and fails if there is one that it cannot.
    pub(crate) fn undo(self, client: &Connection) -> Result<()> {
        let Some(before) = self.before else { return Ok(()) };
        let session = client.try_clone().map_err(rejected)?;
        let mut outcome = Ok(());
        for (name, value) in values(&session)? {
            let old = before.get(&name);
            // An extension that has been loaded since brings settings of its own.
            let is_changed = old.map_or_else(|| self.statements.contains(&name.to_lowercase()), |old| *old != value);
            if is_changed {
                let restored = restore(&session, &name, old.and_then(Option::as_deref));
                outcome = outcome.and(restored.map_err(|error| error.context(format!("`{name}` stays as it set it"))));
            }
        }
        outcome
    }
}

/// A session that has set nothing sees the shared values.
fn values(session: &Connection) -> Result<Values> {
    let _steady = buffers::steady();
    let found = rows::as_given(session, "SELECT name, value FROM duckdb_settings()")?;
    let pair = |row: Vec<Option<String>>| {
        let [name, value] = row.try_into().ok()?;
        Some((name?, value))
    };
    Ok(found.rows.into_iter().filter_map(pair).collect())
}

/// A size is shown rounded, so the default is tried before the text.
fn restore(session: &Connection, name: &str, old: Option<&str>) -> Result<()> {
    let _steady = buffers::steady();
    let reset = match old.filter(|_| matches!(name, "memory_limit" | "max_memory")) {
        Some(old) => buffers::reset_limit(session, old),
        None => session.execute_batch(&format!("RESET GLOBAL {}", DIALECT.quote(name))),
    };
    let Some(old) = old else { return reset.map_err(rejected) };
    if values(session)?.get(name).is_some_and(|value| value.as_deref() == Some(old)) {
        return Ok(());
    }
    session.execute_batch(&format!("SET GLOBAL {} = {}", DIALECT.quote(name), DIALECT.string(old))).map_err(rejected)
}
