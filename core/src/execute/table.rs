//! Creates a model's table, and changes its columns.

use std::collections::HashSet;

use super::commit::WriteProtocol;
use super::phase::Job;
use crate::adapter::{Column, Operation};
use crate::base::sync::read;
use crate::engine::describe_model;
use crate::render::batch;
use crate::stages::dependents;
use crate::stages::migration::Migration;
use crate::state::{Status, Table};
use crate::{Error, Result, TimeRange};

impl Job<'_> {
    pub(super) fn describe(&mut self, table: &Table, range: TimeRange) -> Result<Vec<Column>> {
        let node = self.node;
        let probe = self.render(range, Some(table), |renderer| renderer.probe(node))?;
        describe_model(self.connection, &self.node.model, probe.as_deref())
    }

    /// Drops whatever a failed attempt left under the name. A transaction leaves nothing, but the janitor can.
    pub(super) fn clear_name(&mut self, table: &Table) -> Result<()> {
        let found = self.execution.catalog.and_then(|catalog| catalog.on(table.gateway()).kind(&table.name));
        let kind = found.or((self.protocol() == WriteProtocol::StageAuditPublish).then_some(table.kind));
        self.connection.apply(&Vec::from_iter(kind.map(|kind| Operation::Drop { name: table.name.clone(), kind })))
    }

    /// The same, for what was under the name when the command began.
    pub(super) fn drop_leftover(&mut self, table: &Table) -> Result<()> {
        match self.execution.catalog {
            Some(catalog) if catalog.on(table.gateway()).kind(&table.name).is_none() => Ok(()),
            _ => self.clear_name(table),
        }
    }

    /// Gives a new table the columns that its plan could not know.
    pub(super) fn find_columns(&mut self, table: &mut Table, range: TimeRange) -> Result<()> {
        if table.built.columns.is_empty() {
            table.built.columns = self.describe(table, range)?;
            self.returned = Some(table.built.columns.clone());
        }
        Ok(())
    }

    pub(super) fn create(&mut self, table: &mut Table, range: TimeRange) -> Result<()> {
        self.find_columns(table, range)?;
        self.clear_name(table)?;
        let node = self.node;
        match &node.model.kind {
            crate::model::Kind::Custom(custom) => self.create_custom(custom, table, range)?,
            _ => {
                let create = self.render(range, None, |renderer| batch::create_table(renderer, node, table))?;
                self.connection.apply(&[create])?;
            }
        }
        table.built.status = Status::Created;
        Ok(())
    }

    /// Starts a preview from its version's table, and gives it the preview's columns.
    pub(super) fn copy(&mut self, table: &mut Table, source: &Table, range: TimeRange) -> Result<Vec<Operation>> {
        self.clear_name(table)?;
        self.connection.apply(&[Operation::CloneTable { name: table.name.clone(), source: source.name.clone() }])?;
        if source.revision != table.revision {
            let columns = self.describe(table, range)?;
            let dialect = self.execution.engine.names().dialect;
            let migration = Migration::for_model(&source.built.columns, &columns, &self.node.model, dialect);
            self.connection.apply(&migration.operations(&table.name, dialect))?;
            table.built.columns = migration.columns;
            table.built.unfilled = migration.unfilled;
        }
        table.built.status = Status::Filled;
        Ok(Vec::new())
    }

    /// A table that is replaced whole follows its query's columns, which can change with its sources'.
    pub(super) fn follow_columns(&mut self, table: &mut Table, range: TimeRange) -> Result<()> {
        let columns = self.describe(table, range)?;
        let names = self.execution.engine.names();
        let migration = |old: &[Column]| Migration::between(old, &columns, names.dialect, |_| true);
        if migration(&table.built.columns).changes.is_empty() {
            return Ok(());
        }
        // Without transactions an earlier attempt may have altered it already.
        let migration = migration(&self.connection.describe(&format!("SELECT * FROM {}", names.sql(&table.name)))?);
        let repairs = self.repairs(table, &migration.columns)?;
        self.connection.apply(&[migration.operations(&table.name, names.dialect), repairs].concat())?;
        table.built.columns = migration.columns;
        table.built.unfilled = Vec::new();
        Ok(())
    }

    /// What keeps the views over a table working when it takes these columns. It refuses to break one.
    pub(super) fn repairs(&mut self, table: &Table, columns: &[Column]) -> Result<Vec<Operation>> {
        let execution = self.execution;
        let tables = read(&execution.tables).clone();
        let reshaped = [(table.name.clone(), Some(columns.to_vec()))].into();
        // A failed statement would spoil this job's transaction, so the views are tried on another connection.
        let mut describe = |gateway: Option<&str>, query: &str| execution.describe(gateway, query);
        let publications = read(&execution.publications);
        let names = execution.engine.names();
        let repairs =
            dependents::repair(reshaped, &HashSet::new(), &tables, &publications, names, Some(&mut describe))?;
        match repairs.broken.first().and_then(|id| tables.get(id)) {
            Some(view) => {
                Err(Error::refused(format!("its columns have changed, and the view {} needs the old ones", view.model))
                    .with_hint("change that model to match and plan, or bring the source's column back"))
            }
            // The views of other gateways follow with the next switch of their environments.
            None => {
                let own = repairs.operations.each().filter(|(gateway, _)| *gateway == table.gateway());
                Ok(own.map(|(_, operation)| operation.clone()).collect())
            }
        }
    }
}
