//! The ways in which warehouses differ that core must know about.

use serde::{Deserialize, Serialize};

/// What a warehouse can do. Start from the default, which assumes little, and set what differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Capabilities {
    /// A view is bound to the tables it reads, so they cannot be dropped or retyped beneath it.
    pub has_view_binding: bool,
    /// A plain view is created again on each interval. A connection or a model can override this.
    pub recreate_view_on_evaluation: bool,
    /// A view declared `materialized` is created again on each interval. A connection or a model can override this.
    pub recreate_materialized_view_on_evaluation: bool,
    /// Materialized views exist. Without them a model declared `materialized` is a plain view.
    pub supports_materialized_views: bool,
    /// [Managed tables](super::ObjectKind::ManagedTable) exist, and [`Operation::Refresh`](super::Operation::Refresh)
    /// works. Without them a model of the kind MANAGED is refused.
    pub supports_managed_tables: bool,
    /// One transaction can hold DDL, writes and queries, and its queries see its writes.
    pub transactional_ddl: bool,
    /// [`Operation::RenameTogether`](super::Operation::RenameTogether) works. Without transactional DDL, core then
    /// switches an environment's views with it.
    pub renames_together: bool,
    /// Writing a few rows is quick, so the state is at home here. Transactional DDL implies it.
    pub quick_writes: bool,
    /// There are no transactions at all, and only a single statement is atomic. Each batch is then published by one
    /// operation, through [`Connection::prepare_change`](super::Connection::prepare_change), and the state is elsewhere.
    pub single_statement_commits: bool,
    /// One transaction can write to several catalogs.
    pub transactions_span_catalogs: bool,
    /// `SAVEPOINT`, `ROLLBACK TO SAVEPOINT` and `RELEASE SAVEPOINT` work, so a transaction can outlive an error.
    pub supports_savepoints: bool,
    /// A query that the warehouse cannot parse or bind leaves its transaction as it was, without a savepoint.
    pub survives_rejection: bool,
    /// A table can be cloned without copying its data.
    pub supports_cloning: bool,
    /// Clones are copies or count against a quota, so a batch is audited without one wherever that is possible.
    pub limits_clones: bool,
    /// Transactions that change different rows of one table can abort each other. Core then computes a batch's query
    /// before the transaction that writes it, and such transactions take turns.
    pub writers_conflict: bool,
    /// Only a filter of constants spares a table's other partitions from being read, so core looks up which of them a
    /// batch replaces.
    pub prunes_by_constants: bool,
    /// [`Operation::Merge`](super::Operation::Merge) works.
    pub supports_merge: bool,
    /// [`Operation::Comment`](super::Operation::Comment) works.
    pub supports_comments: bool,
    /// [`Operation::Grant`](super::Operation::Grant) and [`Operation::Revoke`](super::Operation::Revoke) work.
    pub supports_grants: bool,
    /// A grant is of use only with [`Operation::GrantUsage`](super::Operation::GrantUsage), which works.
    pub needs_schema_usage: bool,
    /// A model's `session_properties` are applied.
    pub session_properties: bool,
    /// [`Connection::try_lock`](super::Connection::try_lock) works. Without it, locks expire by heartbeat.
    pub session_locks: bool,
    /// The engine lets only one process at a time open it for writing, so commands need no locks of their own.
    pub single_process: bool,
    /// A setting that one session makes can hold for all of them. `single_process` implies this.
    pub shared_settings: bool,
    /// A connection with no keys but `plugin` and `extensions` is an empty database in memory. Unit tests run there.
    pub opens_in_memory: bool,
    /// The most bytes in the name of a schema, table or view.
    pub max_identifier_length: usize,
    /// The most bytes in a text value. Longer state records are stored in parts.
    pub max_text_length: usize,
    /// The most characters in the type of a text by which a `DELETE` can look rows up, where there is a limit.
    pub max_key_length: Option<u32>,
    /// The most bytes in a statement. Rows are loaded in statements below this size.
    pub max_statement_length: usize,
    /// How many sessions work at once when the connection has no `concurrent_tasks`.
    pub default_concurrency: usize,
}

impl Capabilities {
    pub(crate) fn writes_quickly(&self) -> bool {
        self.quick_writes || self.transactional_ddl
    }

    /// Whether a batch can go on after the warehouse has rejected one of its queries.
    pub(crate) fn allows_second_try(&self) -> bool {
        !self.transactional_ddl || self.supports_savepoints || self.survives_rejection
    }
}

impl Default for Capabilities {
    fn default() -> Self {
        Self {
            has_view_binding: false,
            recreate_view_on_evaluation: true,
            recreate_materialized_view_on_evaluation: true,
            supports_materialized_views: false,
            supports_managed_tables: false,
            transactional_ddl: false,
            renames_together: false,
            quick_writes: false,
            single_statement_commits: false,
            transactions_span_catalogs: false,
            supports_savepoints: false,
            survives_rejection: false,
            supports_cloning: false,
            limits_clones: false,
            writers_conflict: false,
            prunes_by_constants: false,
            supports_merge: false,
            supports_comments: false,
            supports_grants: false,
            needs_schema_usage: false,
            session_properties: false,
            session_locks: false,
            single_process: false,
            shared_settings: false,
            opens_in_memory: false,
            max_identifier_length: 255,
            max_text_length: 200_000,
            max_key_length: None,
            max_statement_length: 900_000,
            default_concurrency: 4,
        }
    }
}
