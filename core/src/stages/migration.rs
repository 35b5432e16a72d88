//! Changes to a table's columns that keep its rows, and whether a model allows them.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Intent;
use crate::adapter::{Column, Dialect, ObjectKind, Operation};
use crate::model::{Kind, Model, OnChange};
use crate::snapshot::Node;
use crate::sql::dialect::TypeChange;
use crate::state::Tables;
use crate::{Error, ObjectName, Result};

/// What the user has allowed on the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Permits {
    pub(crate) destructive: BTreeSet<ObjectName>,
    pub(crate) additive: BTreeSet<ObjectName>,
    /// Objects that sqlweir did not make may be replaced.
    pub(crate) replace_existing: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ColumnChange {
    Add(Column),
    Widen {
        old: Column,
        new: Column,
    },
    Drop(Column),
    /// The new type cannot hold the old values, so the column is dropped and added.
    Retype {
        old: Column,
        new: Column,
    },
}

impl ColumnChange {
    pub(crate) fn is_destructive(&self) -> bool {
        matches!(self, Self::Drop(_) | Self::Retype { .. })
    }
}

impl fmt::Display for ColumnChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Add(column) => write!(f, "adds the column {} {}", column.name, column.data_type),
            Self::Widen { new, .. } => write!(f, "widens the column {} to {}", new.name, new.data_type),
            Self::Drop(column) => write!(f, "drops the column {}", column.name),
            Self::Retype { old, new } => {
                write!(f, "empties the column {} to change it from {} to {}", old.name, old.data_type, new.data_type)
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Migration {
    pub(crate) changes: Vec<ColumnChange>,
    /// The table's columns afterwards.
    pub(crate) columns: Vec<Column>,
    /// Those of them that the query does not return.
    pub(crate) unfilled: Vec<String>,
}

impl Migration {
    /// From a table's columns to a query's, making only the changes that `wanted` accepts.
    pub(crate) fn between(
        old: &[Column],
        new: &[Column],
        dialect: &Dialect,
        wanted: impl Fn(&ColumnChange) -> bool,
    ) -> Self {
        let mut incoming: HashMap<_, _> = new.iter().map(|column| (dialect.column_key(&column.name), column)).collect();
        let mut migration = Self::default();
        let mut appended = Vec::new();
        for column in old {
            let change = match incoming.remove(&dialect.column_key(&column.name)) {
                None => Some(ColumnChange::Drop(column.clone())),
                Some(new) => match dialect.type_change(&column.data_type, &new.data_type) {
                    TypeChange::None => None,
                    TypeChange::Widen(wider) => {
                        Some(ColumnChange::Widen { old: column.clone(), new: Column::new(&column.name, wider) })
                    }
                    TypeChange::Retype => Some(ColumnChange::Retype { old: column.clone(), new: new.clone() }),
                },
            };
            match &change {
                Some(ColumnChange::Drop(_)) if change.as_ref().is_some_and(&wanted) => {}
                Some(ColumnChange::Drop(_)) => {
                    migration.unfilled.push(column.name.clone());
                    migration.columns.push(column.clone());
                }
                Some(change @ ColumnChange::Widen { new, .. }) if wanted(change) => migration.columns.push(new.clone()),
                Some(change @ ColumnChange::Retype { new, .. }) if wanted(change) => appended.push(new.clone()),
                _ => migration.columns.push(column.clone()),
            }
            migration.changes.extend(change.filter(&wanted));
        }
        let added = new.iter().filter(|column| incoming.contains_key(&dialect.column_key(&column.name)));
        for column in added.filter(|column| wanted(&ColumnChange::Add((*column).clone()))) {
            migration.changes.push(ColumnChange::Add(column.clone()));
            migration.columns.push(column.clone());
        }
        migration.columns.extend(appended);
        migration
    }

    /// The migration that a model's `on_destructive_change` and `on_additive_change` ask for.
    pub(crate) fn for_model(old: &[Column], new: &[Column], model: &Model, dialect: &Dialect) -> Self {
        Self::between(old, new, dialect, |change| setting(model, change) != OnChange::Ignore)
    }

    /// Refuses what the model and the user do not allow, and returns a warning for what the model wants one for.
    pub(crate) fn check(&self, model: &Model, permits: &Permits, widening_is_destructive: bool) -> Result<Vec<Error>> {
        let mut refusals = Vec::new();
        let mut warnings = Vec::new();
        for change in &self.changes {
            let is_destructive =
                change.is_destructive() || (widening_is_destructive && matches!(change, ColumnChange::Widen { .. }));
            let (permitted, sort) = match is_destructive {
                true => (&permits.destructive, "destructive"),
                false => (&permits.additive, "additive"),
            };
            if let (Kind::TimeRange(time), ColumnChange::Add(new) | ColumnChange::Retype { new, .. }) =
                (&model.kind, change)
                && time.name.eq_ignore_ascii_case(&new.name)
            {
                let message =
                    format!("the rows that {} has now get no value in its time column {}", model.name, new.name);
                let hint = "a lookback or a restatement would add them a second time; fill the column by hand first";
                warnings.push(Error::refused(message).with_hint(hint));
            }
            let problem = Error::refused(format!("the forward-only change to {} {change}", model.name));
            match if is_destructive { model.policy.on_destructive_change } else { setting(model, change) } {
                _ if permitted.contains(&model.name) => {}
                OnChange::Allow | OnChange::Ignore => {}
                OnChange::Warn => warnings.push(problem),
                OnChange::Error => refusals.push(problem.with_hint(format!(
                    "to allow it, pass `--allow-{sort}-model {}` or set `on_{sort}_change` in the model's kind",
                    model.name
                ))),
            }
        }
        Error::check(refusals).map(|()| warnings)
    }

    pub(crate) fn operations(&self, table: &ObjectName, dialect: &Dialect) -> Vec<Operation> {
        let add = |column: &Column| Operation::AddColumn { table: table.clone(), column: column.clone() };
        let drop = |column: &Column| Operation::DropColumn { table: table.clone(), column: column.name.clone() };
        let mut first = Vec::new();
        let mut drops = Vec::new();
        let mut last = Vec::new();
        for change in &self.changes {
            match change {
                ColumnChange::Add(column) => first.push(add(column)),
                ColumnChange::Widen { new, .. } => {
                    first.push(Operation::WidenColumn { table: table.clone(), column: new.clone() })
                }
                ColumnChange::Drop(column) => drops.push(drop(column)),
                ColumnChange::Retype { old, new } => {
                    drops.push(drop(old));
                    last.push(add(new));
                }
            }
        }
        if !last.is_empty() && last.len() == self.columns.len() {
            // A table cannot be without columns, even for a moment.
            let spare = Column::new(dialect.fold_unquoted("sqlweir_spare"), &dialect.types.integer);
            first.push(add(&spare));
            last.push(drop(&spare));
        }
        [first, drops, last].concat()
    }

    /// A query that shows the table as it will be after the migration.
    pub(crate) fn preview(&self, table_sql: &str, dialect: &Dialect) -> String {
        let items = self.columns.iter().map(|column| {
            let name = dialect.quote(&column.name);
            let value = self.changes.iter().find_map(|change| match change {
                ColumnChange::Add(new) | ColumnChange::Retype { new, .. } if new == column => {
                    Some(format!("CAST(NULL AS {})", new.data_type))
                }
                ColumnChange::Widen { old, new } if new == column => {
                    Some(dialect.widened(&name, &old.data_type, &new.data_type))
                }
                _ => None,
            });
            value.map_or_else(|| name.clone(), |value| format!("{value} AS {name}"))
        });
        format!("SELECT {} FROM {table_sql}", items.collect::<Vec<_>>().join(", "))
    }
}

/// What a forward-only change that prod does not have yet will do to prod's table.
pub(crate) fn pending(node: &Node, tables: &Tables, intent: &Intent, dialect: &Dialect) -> Option<Migration> {
    let table = tables.get(&node.snapshot.version).filter(|table| table.revision != node.snapshot.revision)?;
    let old = &table.built.columns;
    let new = intent.columns.get(node.name());
    node.is_forward_only().then(|| match table.kind {
        ObjectKind::Table => Migration::for_model(old, new.unwrap_or(old), &node.model, dialect),
        _ => Migration { columns: new.unwrap_or(old).clone(), ..Migration::default() },
    })
}

fn setting(model: &Model, change: &ColumnChange) -> OnChange {
    if change.is_destructive() { model.policy.on_destructive_change } else { model.policy.on_additive_change }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn columns(list: &str) -> Vec<Column> {
        list.split("; ").filter_map(|item| item.split_once(' ')).map(|(name, kind)| Column::new(name, kind)).collect()
    }

    #[test]
    fn new_and_retyped_columns_go_to_the_end() {
        let old = columns("a INT; b TEXT; c INT; d INT");
        let new = columns("e DATE; a BIGINT; b INT; d INT");
        let migration = Migration::between(&old, &new, &Dialect::default(), |_| true);
        assert_eq!(migration.columns, columns("a BIGINT; d INT; e DATE; b INT"));
        assert_eq!(
            migration.preview("t", &Dialect::default()),
            r#"SELECT CAST("a" AS BIGINT) AS "a", "d", CAST(NULL AS DATE) AS "e", CAST(NULL AS INT) AS "b" FROM t"#
        );
    }

    #[test]
    fn ignored_changes_leave_the_table_alone() {
        let old = columns("a INT; b INT");
        let new = columns("a TEXT; c INT");
        let migration = Migration::between(&old, &new, &Dialect::default(), |_| false);
        assert_eq!((migration.changes, migration.columns, migration.unfilled), (vec![], old, vec!["b".to_owned()]));
    }
}
