//! A model as it was defined, with everything needed to run it.
//!
//! State stores these as JSON, so a field is never renamed or removed, and a new one has a default.

mod category;
mod code;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use category::Category;
pub(crate) use code::{Code, Materialization, Signal};

use crate::ObjectName;
use crate::adapter::{Column, Dialect, Storage};
use crate::base::source::Fragment;
use crate::base::time::Unit;
use crate::sql::columns;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Model {
    pub(crate) name: ObjectName,
    /// The `MODEL (...)` block as it was written, for errors and diffs.
    pub(crate) header: Fragment,
    pub(crate) kind: Kind,
    /// The query with its macros unexpanded. Seeds, frames, external models and standalone audits have none.
    pub(crate) query: Option<Fragment>,
    /// The function that returns its frames. One that returns SQL is a macro, which the query calls.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) python: Option<Arc<Code>>,
    /// The declared columns, or those found in a seed's file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) columns: Vec<Column>,
    /// Every table that the query, the statements or `depends_on` name, whether or not it is a model. Never its own name.
    pub(crate) reads: BTreeSet<ObjectName>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reads_itself: bool,
    pub(crate) schedule: Schedule,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) policy: Policy,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) savings: Savings,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) statements: Statements,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) audits: Vec<Audit>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) signals: Vec<Signal>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) macros: Macros,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) storage: Storage,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) virtual_properties: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) session_properties: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) late_properties: LateProperties,
    /// Its `physical_schema_override`, as the warehouse stores the name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) physical_schema: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) grants: Grants,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stamp: Option<String>,
    /// No fingerprint has it, as 0.1.0 ignored it. So it is stored with a snapshot, and not with its definition.
    #[serde(skip)]
    pub(crate) physical_version: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) about: About,
    /// The source text of each of its terms that was translated, by slot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) written: BTreeMap<String, String>,
}

/// Where a model's rows come from, whatever its kind does with them.
#[derive(Clone, Copy)]
pub(crate) enum Body<'a> {
    /// SQL with its macros unexpanded.
    Query(&'a Fragment),
    Seed(&'a Seed),
    /// A function that returns data frames.
    Python(&'a Code),
    /// Something else keeps its rows or, for a standalone audit, it has none.
    External,
}

/// Column names in a kind are as the warehouse stores them; expressions are SQL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    View(ViewOptions),
    Full,
    Seed(Seed),
    TimeRange(TimeColumn),
    UniqueKey(UniqueKey),
    /// Replaces the partitions, by `storage.partitioned_by`, that the query returns.
    Partition,
    /// Appends, or with `insert_overwrite` replaces the partitions that the query returns, or else the whole table.
    Unmanaged {
        insert_overwrite: bool,
    },
    Scd2(Scd2),
    /// The project's own code writes each batch.
    Custom(Materialization),
    Embedded,
    External,
    /// A standalone audit: a node of the graph with one entry in `audits` and no data. Its schema is empty.
    Audit,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ViewOptions {
    pub(crate) materialized: bool,
    /// The kind MANAGED. Like a view it is made from a query and follows its sources, but the warehouse stores its rows.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) managed: bool,
    pub(crate) recreate_view_on_evaluation: Option<bool>,
    pub(crate) recreate_materialized_view_on_evaluation: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seed {
    /// The file, relative to the project where it is inside it.
    pub(crate) path: String,
    /// `csv_settings`, by lower-case name.
    pub(crate) settings: BTreeMap<String, serde_json::Value>,
    /// A hash of the cells, which the file's encoding, delimiter and line endings do not change.
    pub(crate) content: String,
    /// A hash of each column's cells, in the order of the model's columns. No fingerprint holds them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) by_column: Vec<String>,
    /// What a diff shows of its rows. No fingerprint holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) listing: Option<SeedListing>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SeedListing {
    pub(crate) rows: u64,
    /// A line for each row, unless the seed is large.
    pub(crate) text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TimeColumn {
    pub(crate) name: String,
    /// How a text or number column spells time, in `strftime` codes whatever the dialect.
    pub(crate) format: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UniqueKey {
    /// Expressions over the model's columns.
    pub(crate) key: Vec<String>,
    /// Whole `WHEN MATCHED` clauses over `source` and `target`, with macros unexpanded.
    pub(crate) when_matched: Option<Fragment>,
    /// A condition over `source` and `target`, with macros unexpanded.
    pub(crate) merge_filter: Option<Fragment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scd2 {
    /// Expressions over the model's columns.
    pub(crate) key: Vec<String>,
    pub(crate) valid_from: String,
    pub(crate) valid_to: String,
    pub(crate) time_type: String,
    pub(crate) invalidate_hard_deletes: bool,
    pub(crate) change: Scd2Change,
}

/// How a slowly changing dimension notices that a row has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scd2Change {
    ByTime {
        updated_at: String,
        updated_at_as_valid_from: bool,
    },
    ByColumn {
        /// Expressions to compare. Empty stands for `*`.
        columns: Vec<String>,
        execution_time_as_valid_from: bool,
        updated_at: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub(crate) cron: String,
    /// `interval_unit`, or the one that the cron implies.
    pub(crate) unit: Unit,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) cron_tz: Option<String>,
    /// As written, since it may be relative to the time of the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) start: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) end: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) allow_partials: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lookback: u32,
    /// Never zero.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) batch_size: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) auto_restatement_cron: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) auto_restatement_intervals: Option<u32>,
}

/// What may be done to a model's history, with each kind's defaults filled in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Policy {
    pub(crate) forward_only: bool,
    pub(crate) disable_restatement: bool,
    pub(crate) on_destructive_change: OnChange,
    pub(crate) on_additive_change: OnChange,
}

/// The settings by which work follows what the data did, each where it is set. A model's override the project's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Savings {
    pub(crate) skip_unchanged: Option<bool>,
    pub(crate) follow_late_data: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OnChange {
    #[default]
    Allow,
    Warn,
    Error,
    /// The table keeps its columns as they are.
    Ignore,
}

/// Statements with their macros unexpanded, those of `model_defaults` first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Statements {
    pub(crate) pre: Vec<Fragment>,
    pub(crate) post: Vec<Fragment>,
    pub(crate) on_virtual_update: Vec<Fragment>,
}

/// The lists of properties that read the time, the table, the stage or the environment, with their macros unexpanded and
/// that of `model_defaults` first. They are expanded when they are used, in place of what they gave when they were read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LateProperties {
    pub(crate) physical: Vec<Fragment>,
    pub(crate) published: Vec<Fragment>,
    pub(crate) session: Vec<Fragment>,
    /// What they use.
    pub(crate) macros: Macros,
}

/// An audit as one model applies it. Any row that its query returns is a failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Audit {
    pub(crate) name: String,
    pub(crate) blocking: bool,
    /// The query with its macros unexpanded. A built-in audit has none: its name selects it.
    pub(crate) query: Option<Fragment>,
    /// The model's arguments over the audit's defaults: lower-case names, and values as SQL with macros unexpanded.
    pub(crate) arguments: BTreeMap<String, String>,
    /// What its query uses, apart from the arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) macros: Macros,
    /// Every table that it names, other than its own model.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reads: BTreeSet<ObjectName>,
}

/// The macros and variables that some SQL uses, and no others, so that changing another rebuilds nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Macros {
    /// The dialect of that SQL and of its macros, unless it is the warehouse's own.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) dialect: Option<String>,
    /// The gateway that runs that SQL, unless it is the selected one. Its warehouse is the one that is meant here.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) gateway: Option<String>,
    /// Global and gateway variables, and `gateway` itself, by lower-case name.
    pub(crate) variables: BTreeMap<String, serde_json::Value>,
    /// Blueprint variables by lower-case name, as SQL.
    pub(crate) blueprint: BTreeMap<String, String>,
    /// The file's `@DEF` statements, in order.
    pub(crate) definitions: Vec<Fragment>,
    /// Whole `{% macro %}` blocks from the project's `macros` folder, by name.
    pub(crate) jinja: BTreeMap<String, Fragment>,
    /// Python macros by lower-case name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) python: BTreeMap<String, Arc<Code>>,
    /// The blueprint variables that were given as Python values, which Python gets back as such.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) blueprint_values: BTreeMap<String, serde_json::Value>,
    /// The models whose names have no schema. No fingerprint has them: they show in what the SQL reads.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bare_models: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Grants {
    /// The grantees of each privilege.
    pub(crate) privileges: BTreeMap<String, BTreeSet<String>>,
    pub(crate) layer: GrantLayer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GrantLayer {
    #[default]
    Virtual,
    Physical,
    All,
}

/// What describes a model and has no bearing on its data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    pub(crate) owner: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) column_descriptions: Vec<(String, String)>,
    pub(crate) tags: Vec<String>,
    /// Each grain's expressions, as SQL.
    pub(crate) grains: Vec<Vec<String>>,
    pub(crate) references: Vec<String>,
    pub(crate) project: Option<String>,
    /// Lower-case names of lint rules, or `all`.
    pub(crate) ignored_rules: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) freshness: Option<Freshness>,
    /// For an external model: a query, or a select list over it, whose result changes whenever its rows do.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) change_marker: Option<String>,
}

/// How recent an external model's latest row must be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Freshness {
    /// As the warehouse stores it.
    pub(crate) column: String,
    /// Such as `6 hours`.
    pub(crate) max_age: String,
}

impl Kind {
    /// The name that `kind` takes, and that `@model_kind_name` gives.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::View(options) if options.managed => "MANAGED",
            Self::View(_) => "VIEW",
            Self::Full => "FULL",
            Self::Seed(_) => "SEED",
            Self::TimeRange(_) => "INCREMENTAL_BY_TIME_RANGE",
            Self::UniqueKey(_) => "INCREMENTAL_BY_UNIQUE_KEY",
            Self::Partition => "INCREMENTAL_BY_PARTITION",
            Self::Unmanaged { .. } => "INCREMENTAL_UNMANAGED",
            Self::Scd2(Scd2 { change: Scd2Change::ByTime { .. }, .. }) => "SCD_TYPE_2_BY_TIME",
            Self::Scd2(_) => "SCD_TYPE_2_BY_COLUMN",
            Self::Custom(_) => "CUSTOM",
            Self::Embedded => "EMBEDDED",
            Self::External => "EXTERNAL",
            Self::Audit => "AUDIT",
        }
    }

    /// Whether sqlweir keeps a table or a view for it.
    pub(crate) fn is_stored(&self) -> bool {
        !matches!(self, Self::Embedded | Self::External | Self::Audit)
    }

    /// Whether it is the kind MANAGED.
    pub(crate) fn is_managed(&self) -> bool {
        matches!(self, Self::View(options) if options.managed)
    }

    /// Whether each batch adds to what earlier batches wrote.
    pub(crate) fn is_incremental(&self) -> bool {
        matches!(self, Self::TimeRange(_)) || self.accumulates()
    }

    /// Whether one interval's rows cannot be told from another's, so that it can only be rebuilt whole.
    pub(crate) fn accumulates(&self) -> bool {
        matches!(self, Self::UniqueKey(_) | Self::Partition | Self::Unmanaged { .. } | Self::Scd2(_) | Self::Custom(_))
    }
}

impl Model {
    /// A model with no query and nothing optional.
    pub(crate) fn new(name: ObjectName, header: Fragment, kind: Kind, schedule: Schedule) -> Self {
        Self {
            name,
            header,
            kind,
            schedule,
            query: None,
            python: None,
            columns: Vec::new(),
            reads: BTreeSet::new(),
            reads_itself: false,
            policy: Default::default(),
            savings: Default::default(),
            statements: Default::default(),
            audits: Vec::new(),
            signals: Vec::new(),
            macros: Macros::default(),
            storage: Default::default(),
            virtual_properties: Vec::new(),
            session_properties: Vec::new(),
            late_properties: LateProperties::default(),
            physical_schema: None,
            grants: Default::default(),
            stamp: None,
            physical_version: None,
            about: Default::default(),
            written: BTreeMap::new(),
        }
    }

    /// The gateway that computes it and keeps its table, unless that is the selected one.
    pub(crate) fn gateway(&self) -> Option<&str> {
        self.macros.gateway.as_deref()
    }

    /// What gives its rows.
    pub(crate) fn body(&self) -> Body<'_> {
        match (&self.kind, &self.query) {
            (Kind::Seed(seed), _) => Body::Seed(seed),
            (_, Some(query)) => Body::Query(query),
            (_, None) => self.python.as_deref().map_or(Body::External, Body::Python),
        }
    }

    /// The Python that computing a batch may run.
    pub(crate) fn code(&self) -> impl Iterator<Item = &Arc<Code>> {
        let materialization = if let Kind::Custom(custom) = &self.kind { Some(&custom.code) } else { None };
        self.python.iter().chain(self.macros.python.values()).chain(materialization)
    }

    pub(crate) fn has_batch_statements(&self) -> bool {
        !(self.statements.pre.is_empty() && self.statements.post.is_empty())
    }

    /// Whether a batch can do anything beyond running a query.
    pub(crate) fn may_act(&self) -> bool {
        self.has_batch_statements() || self.code().next().is_some()
    }

    /// The columns that sqlweir adds to the query's.
    pub(crate) fn managed_columns(&self) -> Vec<Column> {
        match &self.kind {
            Kind::Scd2(scd) => [&scd.valid_from, &scd.valid_to].map(|name| Column::new(name, &scd.time_type)).into(),
            _ => Vec::new(),
        }
    }

    /// The declared columns, less those that sqlweir adds.
    pub(crate) fn returned_columns(&self, dialect: &Dialect) -> Vec<Column> {
        let managed = self.managed_columns();
        self.columns.iter().filter(|column| !columns::is_among(column, &managed, dialect)).cloned().collect()
    }

    /// Whether its cron gives a run anything to do: rows to compute, or else audits.
    pub(crate) fn is_scheduled(&self) -> bool {
        if self.kind.is_stored() { !matches!(self.kind, Kind::Seed(_)) } else { !self.audits.is_empty() }
    }

    /// Whether an interval's result depends on the intervals before it, so that they must be computed in order.
    pub(crate) fn depends_on_past(&self) -> bool {
        self.kind.accumulates() || self.reads_itself
    }

    /// Whether its table holds history that its query cannot give again, or that its author says must not be tried.
    pub(crate) fn is_irreplaceable(&self) -> bool {
        matches!(self.kind, Kind::Scd2(_) | Kind::Unmanaged { .. }) || self.policy.disable_restatement
    }
}
