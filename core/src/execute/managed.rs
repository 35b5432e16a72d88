//! A managed table lags behind its sources, so it is brought up to date before rows are computed from it.

use std::collections::{HashMap, HashSet};

use super::phase::Job;
use crate::Result;
use crate::adapter::{ObjectKind, Operation};
use crate::base::sync::{lock, read};
use crate::snapshot::Node;
use crate::state::Table;

impl Job<'_> {
    /// Without this, an interval would be recorded without the rows that had not yet reached such a table.
    pub(super) fn refresh_managed_inputs(&mut self) -> Result<()> {
        if self.task.pretend || self.task.batch_count(self.node) == 0 {
            return Ok(());
        }
        let execution = self.execution;
        let layout = &execution.stages.layout;
        // One that the switch will replace is read as its future query.
        let stand_ins = self.stand_ins;
        for position in
            layout.managed_inputs(self.node).into_iter().filter(|position| !stand_ins.contains_key(position))
        {
            let input = &layout.nodes[position];
            let table = input.placement.table().and_then(|id| read(&execution.tables).get(&id).cloned());
            if let Some(table) = table.filter(|table| table.kind == ObjectKind::ManagedTable && table.exists()) {
                self.refresh(input, &table)
                    .map_err(|error| error.context(format!("cannot refresh {}", input.name())))?;
            }
        }
        Ok(())
    }

    /// Once in a phase is enough, as the models above it have finished by then.
    pub(super) fn refresh(&mut self, owner: &Node, table: &Table) -> Result<()> {
        let execution = self.execution;
        let mut refreshed = lock(&execution.refreshed);
        if refreshed.contains(&table.id) {
            return Ok(());
        }
        let refresh = [Operation::Refresh(table.name.clone())];
        match owner.model.gateway() == self.node.model.gateway() {
            true => self.connection.apply(&refresh)?,
            false => execution.engines.of(&owner.model).warehouse.with_own(|connection| connection.apply(&refresh))?,
        }
        refreshed.insert(table.id);
        Ok(())
    }

    /// Whether a managed table of any environment reads this view. The warehouse tracks the changes of what such a
    /// table reads, and stops at a view that is replaced.
    pub(super) fn feeds_managed(&self, view: &Table) -> bool {
        if !self.execution.engine.capabilities.supports_managed_tables {
            return false;
        }
        let tables = read(&self.execution.tables);
        let mut unvisited = Vec::from_iter(tables.values().filter(|table| table.kind == ObjectKind::ManagedTable));
        if unvisited.is_empty() {
            return false;
        }
        let by_name: HashMap<_, _> = tables.values().map(|table| (&table.name, table)).collect();
        let mut reached = HashSet::new();
        while let Some(table) = unvisited.pop() {
            let reads = table.built.view.iter().flat_map(|view| &view.reads);
            unvisited.extend(reads.filter(|name| reached.insert(*name)).filter_map(|name| by_name.get(name)));
        }
        reached.contains(&view.name)
    }
}
