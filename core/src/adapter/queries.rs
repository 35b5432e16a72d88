//! Changes to the text of a query, for a warehouse that would refuse it or read it otherwise.

use std::borrow::Cow;

use super::{Adapter, Dialect, Operation, View, names};
use crate::sql::{self, recursion};

/// Whether a query has a `WITH RECURSIVE` clause anywhere.
pub fn is_recursive(dialect: &Dialect, query: &str) -> bool {
    recursion::is_recursive(query, dialect)
}

/// The same query with each `WITH RECURSIVE` clause at its top. Core puts a model's query into subqueries, where not
/// every warehouse allows one.
pub fn lift_recursion<'a>(dialect: &Dialect, query: &'a str) -> Cow<'a, str> {
    recursion::lifted(query, dialect)
}

/// [`lift_recursion`] for the query of an operation that fills a table or makes a view.
pub fn lift_recursion_in(dialect: &Dialect, operation: &Operation) -> Operation {
    let mut lifted = operation.clone();
    if let Operation::Insert { query, .. }
    | Operation::CreateTableAs { query, .. }
    | Operation::CreateView(View { query, .. }) = &mut lifted
        && let Cow::Owned(changed) = lift_recursion(dialect, query)
    {
        *query = changed;
    }
    lifted
}

/// The same statement with new names for the tables of a nested `WITH RECURSIVE` clause that hide others. That comes
/// about when core puts one model's query into another's.
pub fn unshadow_recursion<'a>(dialect: &Dialect, statement: &'a str) -> Cow<'a, str> {
    recursion::unshadowed(statement, dialect)
}

/// The same query with the default catalog in front of each table that has only a schema. A view in another catalog
/// would look for those there.
pub fn with_catalog(adapter: &dyn Adapter, query: &str) -> String {
    sql::with_catalog(query, names(adapter))
}
