//! Who is waiting to hear that a table is unchanged, and which of its columns they read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::unchanged::may_be_skipped;
use crate::ObjectName;
use crate::base::digest::Digest;
use crate::base::sync::read;
use crate::execute::Execution;
use crate::execute::phase::Job;
use crate::snapshot::{Layout, Node};
use crate::stages::late::{self, Role};
use crate::state::runs::Timing;
use crate::state::{Table, Tables};

/// Names of columns, as a table has them.
pub(super) type Columns = BTreeSet<String>;

/// A table that sqlweir does not write, with the gateway through which it is read.
type Source = (Option<String>, ObjectName);

/// What the jobs of one phase share. Little of it is worked out unless a model asks for reuse.
pub(in crate::execute) struct Readers {
    pub(super) roles: Vec<Role>,
    /// For each node with a table, the models that could be skipped if it is unchanged.
    pub(super) skipping: Vec<Vec<usize>>,
    /// Likewise, those that follow its rewrites or hand them on.
    pub(super) following: Vec<Vec<usize>>,
    /// For each node, the columns that it reads from each model, where that is certain.
    columns: Vec<OnceLock<Option<BTreeMap<ObjectName, Columns>>>>,
    by_name: OnceLock<HashMap<ObjectName, Digest>>,
    pub(super) timings: OnceLock<HashMap<String, Vec<Timing>>>,
    /// What has been learnt of each source's marker.
    pub(super) markers: Mutex<HashMap<Source, Option<String>>>,
    /// The names of each gateway's user-defined functions, in lower case.
    pub(super) user_functions: Mutex<HashMap<Option<String>, Arc<BTreeSet<String>>>>,
}

impl Readers {
    pub(in crate::execute) fn new(execution: &Execution<'_>) -> Self {
        let layout = &execution.stages.layout;
        let config = &execution.engine.config;
        let roles = late::roles(layout, &execution.stages.tables, config);
        let mut skipping = vec![Vec::new(); layout.nodes.len()];
        let mut following = skipping.clone();
        for (index, (node, role)) in layout.nodes.iter().zip(&roles).enumerate() {
            let skips = config.skips_unchanged(&node.model) && may_be_skipped(layout, node).is_ok();
            let follows = role.reads_logs(&node.model);
            let inputs = if skips || follows { layout.inputs(node) } else { Vec::new() };
            for input in inputs.iter().filter_map(|input| layout.position(input.name())) {
                skipping[input].extend(skips.then_some(index));
                following[input].extend(follows.then_some(index));
            }
        }
        Self {
            roles,
            skipping,
            following,
            columns: layout.nodes.iter().map(|_| OnceLock::new()).collect(),
            by_name: OnceLock::new(),
            timings: OnceLock::new(),
            markers: Mutex::default(),
            user_functions: Mutex::default(),
        }
    }

    /// The record of the table or view that has a name in the warehouse.
    pub(super) fn table_named<'t>(&self, name: &ObjectName, tables: &'t Tables) -> Option<&'t Table> {
        let by_name = self.by_name.get_or_init(|| {
            let mut all = Vec::from_iter(tables.values());
            all.sort_by_key(|table| table.exists());
            all.into_iter().map(|table| (table.name.clone(), table.id)).collect()
        });
        tables.get(by_name.get(name)?)
    }
}

impl<'a> Job<'a> {
    /// What a model reads from each table above. No lock on the records may be held.
    pub(super) fn reads_of(&self, reader: usize) -> Reads<'a> {
        let execution = self.execution;
        let layout = &execution.stages.layout;
        let node = &layout.nodes[reader];
        let columns = self.readers.columns[reader].get_or_init(|| {
            self.has_plain_query(node)
                .then(|| execution.on(node).columns_read(node, &read(&execution.tables)))
                .flatten()
        });
        Reads { layout, columns: columns.as_ref() }
    }

    /// Whether one rendering shows all that a model reads. Macros can choose otherwise at another time, and code or
    /// statements can read anything.
    pub(super) fn has_plain_query(&self, node: &Node) -> bool {
        let execution = self.execution;
        let parts = execution.stages.layout.through_views(node);
        let mut own = parts.iter().filter(|part| part.is_transparent() || part.name() == node.name());
        own.all(|part| !part.model.may_act() && !execution.on(part).varies(&part.model))
    }
}

/// The columns that one model reads.
pub(super) struct Reads<'a> {
    layout: &'a Layout,
    columns: Option<&'a BTreeMap<ObjectName, Columns>>,
}

impl Reads<'_> {
    /// Those of one table. They are all of them where that is not certain.
    pub(super) fn of(&self, table: &Table) -> Columns {
        let model = self.layout.node(&table.model);
        let is_analysed = model.is_some_and(|model| model.placement.table() == Some(table.id));
        let known = self.columns.filter(|_| is_analysed).and_then(|columns| columns.get(&table.model));
        known.cloned().unwrap_or_else(|| all_columns(table))
    }

    /// The sets of a table's columns that cover them, the smallest first.
    pub(super) fn sets(&self, table: &Table) -> Vec<Digest> {
        let columns = self.of(table);
        vec![table.column_set(|name| columns.contains(name)), table.column_set(|_| true)]
    }
}

pub(super) fn all_columns(table: &Table) -> Columns {
    table.built.columns.iter().map(|column| column.name.clone()).collect()
}
