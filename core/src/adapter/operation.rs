//! Everything that core asks a warehouse to change, as data.

use serde::{Deserialize, Serialize};

use super::{Column, Dialect, ObjectKind};
use crate::sql::lexer;
use crate::{ObjectName, SchemaName};

/// One change to a warehouse. Queries, filters and expressions are already in its SQL; names are not yet quoted.
///
/// An adapter matches the operations that it spells differently and hands the rest to
/// [`standard::statements`](super::standard::statements).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's description covers its fields")]
pub enum Operation {
    /// Runs a statement as it is.
    Sql(String),
    /// Creates a schema, unless it exists.
    CreateSchema(SchemaName),
    /// Drops an empty schema, if it exists. It never cascades.
    DropSchema(SchemaName),
    /// Creates an empty table.
    CreateTable { name: ObjectName, columns: Vec<Column>, storage: Storage },
    /// Creates a table with the columns and rows of a query.
    CreateTableAs { name: ObjectName, query: String, storage: Storage },
    /// Creates a table with these columns and the rows of a query, which has them in order, in one statement. It fails if
    /// the name is taken when it commits. Only a warehouse with
    /// [`single_statement_commits`](super::Capabilities::single_statement_commits) is asked to.
    CreateFilled { name: ObjectName, columns: Vec<Column>, query: String, storage: Storage },
    /// Creates a table with the contents of another: a clone where that is supported, else a copy.
    CloneTable { name: ObjectName, source: ObjectName },
    /// Creates a view, or replaces the one of the same kind that has its name.
    CreateView(View),
    /// Brings a managed table up to date with its sources, and waits for that.
    Refresh(ObjectName),
    /// Drops a table or view, if it exists. It never cascades.
    Drop { name: ObjectName, kind: ObjectKind },
    /// Gives a table another name in the same schema.
    RenameTable { name: ObjectName, to: String },
    /// Gives each table or view its other name in the same schema, in order, and all at one moment or not at all.
    /// Rather than keep readers queueing it fails with [`ErrorKind::Contention`](crate::ErrorKind::Contention).
    RenameTogether(Vec<(ObjectName, ObjectName)>),
    /// Adds a column at the end, holding NULL.
    AddColumn { table: ObjectName, column: Column },
    /// Drops a column.
    DropColumn { table: ObjectName, column: String },
    /// Gives a column a wider type and keeps its data.
    WidenColumn { table: ObjectName, column: Column },
    /// Appends the rows of a query, whose columns are the named ones in order.
    Insert { table: ObjectName, columns: Vec<String>, query: String },
    /// Deletes the rows that match a filter, or all of them. The filter may qualify columns with the table's own name.
    Delete { table: ObjectName, filter: Option<String> },
    /// Updates the rows that match and inserts the others.
    Merge(Merge),
    /// Deletes rows and inserts others, in one statement. Only a warehouse with
    /// [`single_statement_commits`](super::Capabilities::single_statement_commits) is asked to.
    Replace(Replace),
    /// Sets the description of a table or view, and of each named column. An empty text removes one.
    Comment { name: ObjectName, kind: ObjectKind, description: Option<String>, columns: Vec<(String, String)> },
    /// Gives a privilege, such as `select`, to a user or role.
    Grant { name: ObjectName, kind: ObjectKind, privilege: String, grantee: String },
    /// Takes back what [`Operation::Grant`] gave.
    Revoke { name: ObjectName, kind: ObjectKind, privilege: String, grantee: String },
    /// Lets a user or role reach what it has been granted in a schema.
    GrantUsage { schema: SchemaName, grantee: String },
}

impl Operation {
    /// The schema in which it changes something, unless it is a user's statement.
    pub(crate) fn schema(&self) -> Option<&SchemaName> {
        match self {
            Self::CreateSchema(schema) | Self::DropSchema(schema) | Self::GrantUsage { schema, .. } => Some(schema),
            _ => self.object().map(ObjectName::schema),
        }
    }

    /// The table or view that it changes, if it names one.
    pub(crate) fn object(&self) -> Option<&ObjectName> {
        match self {
            Self::Sql(_) | Self::CreateSchema(_) | Self::DropSchema(_) | Self::GrantUsage { .. } => None,
            Self::RenameTogether(_) => None,
            Self::CreateTable { name, .. }
            | Self::CreateTableAs { name, .. }
            | Self::CreateFilled { name, .. }
            | Self::CloneTable { name, .. }
            | Self::CreateView(View { name, .. })
            | Self::Refresh(name)
            | Self::Drop { name, .. }
            | Self::RenameTable { name, .. }
            | Self::AddColumn { table: name, .. }
            | Self::DropColumn { table: name, .. }
            | Self::WidenColumn { table: name, .. }
            | Self::Insert { table: name, .. }
            | Self::Delete { table: name, .. }
            | Self::Merge(Merge { table: name, .. })
            | Self::Replace(Replace { table: name, .. })
            | Self::Comment { name, .. }
            | Self::Grant { name, .. }
            | Self::Revoke { name, .. } => Some(name),
        }
    }
}

/// How a model asks for its table or view to be stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Storage {
    /// The expressions of `partitioned_by`, as SQL.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partitioned_by: Vec<String>,
    /// The expressions of `clustered_by`, as SQL.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clustered_by: Vec<String>,
    /// The time column of a time-range model, for a warehouse that partitions by it unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_column: Option<String>,
    /// `physical_properties` or `virtual_properties`, with `table_format` and `storage_format`: lower-case names, and
    /// values as SQL.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub properties: Vec<(String, String)>,
    /// A hint, which may be ignored, that the table's rows are often updated one at a time.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub updated_by_row: bool,
    /// Texts in the table are equal only if they are the same, whatever the warehouse's default collation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub exact_text: bool,
}

/// A view to create.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct View {
    /// Its name.
    pub name: ObjectName,
    /// Its query.
    pub query: String,
    /// [`ObjectKind::View`], or with its capability [`ObjectKind::MaterializedView`] or [`ObjectKind::ManagedTable`].
    pub kind: ObjectKind,
    /// Its options.
    #[serde(default)]
    pub storage: Storage,
}

impl View {
    /// A plain view without options.
    pub fn new(name: ObjectName, query: impl Into<String>) -> Self {
        Self { name, query: query.into(), kind: ObjectKind::View, storage: Storage::default() }
    }
}

/// The rows of a query, put in place of some of a table's. With neither a filter nor keys they replace all of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replace {
    /// The table to change.
    pub table: ObjectName,
    /// The columns to write.
    pub columns: Vec<String>,
    /// The query that gives the new rows. Its columns are those, in order.
    pub query: String,
    /// Only rows that match this are deleted. It has no subquery, and its columns are unqualified.
    pub filter: Option<String>,
    /// Only rows for which these expressions have the values, NULL among them, of one of the new rows are deleted.
    /// Where there are any, the query gives the same keys each time that it is read.
    pub keys: Vec<String>,
    /// Core has written no row that matches the filter. The statement may then only append, provided that it fails with
    /// [`ErrorKind::Contention`](crate::ErrorKind::Contention) and changes nothing if a row does match.
    #[serde(default)]
    pub seems_vacant: bool,
}

impl Replace {
    /// A replacement of all rows.
    pub fn new(table: ObjectName, columns: Vec<String>, query: String) -> Self {
        Self { table, columns, query, filter: None, keys: Vec::new(), seems_vacant: false }
    }
}

/// A `MERGE` of a query into a table. Its SQL calls the table `target` and the query `source`, without quotes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Merge {
    /// The table to change.
    pub table: ObjectName,
    /// The columns to write.
    pub columns: Vec<String>,
    /// The query that gives the new rows.
    pub query: String,
    /// The condition under which two rows match.
    pub condition: String,
    /// Whole `WHEN MATCHED` clauses. Without them a match updates every column.
    pub when_matched: Option<String>,
}

impl Merge {
    /// A merge that updates every column of a match.
    pub fn new(table: ObjectName, columns: Vec<String>, query: String, condition: String) -> Self {
        Self { table, columns, query, condition, when_matched: None }
    }

    /// Its `WHEN MATCHED` clauses. Projects write `SET target.a = …`, but standard SQL assigns to a bare column.
    pub fn matched_clauses(&self, dialect: &Dialect) -> String {
        let Some(clauses) = &self.when_matched else {
            let columns = self.columns.iter().map(|column| format!("{0} = source.{0}", dialect.quote(column)));
            return format!("WHEN MATCHED THEN UPDATE SET {}", columns.collect::<Vec<_>>().join(", "));
        };
        let mut sql = String::new();
        let mut copied = 0;
        let mut depth = 0;
        for [before, alias, dot, column] in lexer::tokenize(clauses, dialect).array_windows() {
            depth += before.nesting();
            let is_target = alias.identifier(dialect).is_some_and(|name| name.eq_ignore_ascii_case("target"));
            if depth == 0 && before.is_any(&["SET", ","]) && is_target && dot.is(".") {
                sql.push_str(&clauses[copied..alias.start]);
                copied = column.start;
            }
        }
        sql + &clauses[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_columns_that_are_assigned_lose_their_qualifier() {
        let mut merge = Merge::new(ObjectName::new("s", "t"), Vec::new(), String::new(), String::new());
        let clauses = |to: &str| {
            format!("WHEN MATCHED AND target.a > 0 THEN UPDATE SET {to}a = f(1, target.a), {to}b = ', target.b' -- .")
        };
        for qualifier in ["target.", "\"TARGET\" . ", ""] {
            merge.when_matched = Some(clauses(qualifier));
            assert_eq!(merge.matched_clauses(&Dialect::default()), clauses(""));
        }
    }
}
