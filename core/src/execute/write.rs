//! Puts one batch's rows into its table, by either write protocol.

use super::commit::WriteProtocol;
use super::phase::Job;
use super::python::Staged;
use super::statements::Opened;
use crate::adapter::{Column, Operation, Storage};
use crate::model::{Body, Kind};
use crate::render::batch::{self, Scratch};
use crate::render::{Renderer, audit};
use crate::sql::{Relation, columns};
use crate::state::{Status, Table};
use crate::{ObjectName, Result, TimeRange};

impl Job<'_> {
    /// What is left to do for the batch once its Python has run, if it has any.
    fn batch_sql(&mut self, table: &Table, range: TimeRange, scratch_use: Scratch) -> Result<batch::BatchSql> {
        let node = self.node;
        let target = self.execution.engine.target();
        let staged = match node.model.body() {
            Body::Python(code) => Some(self.stage_frames(code, table, range)?),
            Body::Query(_) | Body::Seed(_) | Body::External => None,
        };
        let mut batch_sql = match &node.model.kind {
            _ if staged == Some(Staged::Nothing) => batch::BatchSql::default(),
            Kind::Custom(custom) => self.materialize(custom, table, range).map(|()| batch::BatchSql::default())?,
            _ => self.render(range, Some(table), |renderer| batch::sql(renderer, node, table, target, scratch_use))?,
        };
        if self.protocol() == WriteProtocol::StageAuditPublish && !target.capabilities.single_statement_commits {
            batch_sql.fill_scratch.splice(0..0, batch_sql.scratch.iter().map(batch::drop_table));
        }
        batch_sql.scratch.extend(staged.map(|_| self.frames_table(table)));
        Ok(batch_sql)
    }

    pub(super) fn audit_rows(&mut self, table: &Table, range: TimeRange, holder: &ObjectName) -> Result<()> {
        let node = self.node;
        self.audit_relation(range, |renderer| batch::audited_rows(renderer, node, table, holder))
    }

    fn audit_relation(&mut self, range: TimeRange, rows: impl FnOnce(&Renderer<'_>) -> Result<Relation>) -> Result<()> {
        let node = self.node;
        let chosen = &self.task.audits;
        if chosen.is_empty() {
            return Ok(());
        }
        let queries = self.render(range, None, |renderer| audit::queries(renderer, node, chosen, &rows(renderer)?))?;
        self.audit(&queries, super::report::named_range(node, range))
    }

    /// Applies operations, and notes the rows that they insert or update in one table.
    fn apply_counting(&mut self, operations: &[Operation], counted: Option<&ObjectName>) -> Result<()> {
        let is_counted = |operation: &Operation| {
            matches!(operation, Operation::Insert { .. } | Operation::Merge(_)) && operation.object() == counted
        };
        let goes_alone =
            |operation: &Operation| is_counted(operation) || matches!(operation, Operation::CreateFilled { .. });
        for run in operations.chunk_by(|left, right| !goes_alone(left) && !goes_alone(right)) {
            match run {
                [create @ Operation::CreateFilled { .. }] => {
                    let rows = self.fill(create)?;
                    if create.object() == counted {
                        self.notes.rows = rows;
                    }
                }
                [operation] if is_counted(operation) => {
                    let rows = self.connection.change_rows(operation)?;
                    self.notes.rows = rows.map(|rows| rows + self.notes.rows.unwrap_or(0));
                }
                _ => self.connection.apply(run)?,
            }
        }
        Ok(())
    }

    /// Appends a seed's rows to its table, or to one with the same columns.
    fn load(&mut self, file: &crate::model::Seed, table: &Table, holder: &ObjectName) -> Result<()> {
        let engine = self.execution.engine;
        let declared = &self.node.model.columns;
        let dialect = engine.names().dialect;
        // The file is read by the model's types, and the warehouse converts to the table's as it spells them.
        let stored =
            |column: &Column| columns::find(&table.built.columns, &column.name, dialect).unwrap_or(column).clone();
        let columns: Vec<_> = declared.iter().map(stored).collect();
        let count = self.notes.rows.insert(0);
        let load = &mut |rows: &[_]| {
            engine.warehouse.interrupt.check()?;
            *count += rows.len() as u64;
            self.connection.load(holder, &columns, rows)
        };
        self.execution.seeds.rows(&self.node.model, file, load)
    }

    pub(super) fn write_in_place(&mut self, table: &Table, range: TimeRange, opened: &Opened) -> Result<()> {
        if let Body::Seed(file) = self.node.model.body() {
            if table.built.status == Status::Filled {
                self.connection.apply(&[Operation::Delete { table: table.name.clone(), filter: None }])?;
            }
            self.load(file, table, &table.name)?;
        } else {
            let scratch_use = if self.computes_ahead() { Scratch::Computed } else { Scratch::WhereNeeded };
            let batch_sql = self.batch_sql(table, range, scratch_use)?;
            let drops = batch_sql.scratch.iter().map(batch::drop_table).collect();
            self.apply_counting(&[batch_sql.fill_scratch, batch_sql.write, drops].concat(), Some(&table.name))?;
        }
        self.run_post_statements(table, range, opened)?;
        self.audit_rows(table, range, &table.name)
    }

    /// Without a transaction to hide rows in, they are audited apart from the table first. Returns the write, and leaves in
    /// `afterwards` what follows it.
    pub(super) fn write_through_candidate(
        &mut self,
        table: &Table,
        range: TimeRange,
        opened: &Opened,
        afterwards: &mut Vec<Operation>,
    ) -> Result<Vec<Operation>> {
        let engine = self.execution.engine;
        let is_audited = !self.task.audits.is_empty();
        let is_one_statement = engine.capabilities.single_statement_commits;
        let publish = |batch_sql: batch::BatchSql| if is_one_statement { batch_sql.in_one() } else { batch_sql.write };
        let candidate = engine.target().naming.scratch(&table.name, table.id, batch::CANDIDATE);
        if let Body::Seed(file) = self.node.model.body() {
            *afterwards = [self.post_statements(table, range, opened)?, vec![batch::drop_table(&candidate)]].concat();
            let name = candidate.clone();
            let columns = table.built.columns.clone();
            let create = Operation::CreateTable { name, columns, storage: Storage::default() };
            self.connection.apply(&[batch::drop_table(&candidate), create])?;
            self.load(file, table, &candidate)?;
            self.audit_rows(table, range, &candidate)?;
            let query = format!("SELECT * FROM {}", engine.names().sql(&candidate));
            return Ok(publish(batch::BatchSql::replacing(table, query)));
        }
        // Transactions take turns, so queries that are to run side by side have to be computed before them. So do those
        // whose write may be repeated.
        let takes_turns = engine.workers > 1 && !is_one_statement;
        let is_stored = is_audited || takes_turns || engine.capabilities.writers_conflict;
        let scratch_use = if is_stored { Scratch::Always } else { Scratch::WhereNeeded };
        // Frames that are loaded are dropped even if the batch then fails.
        afterwards.extend(self.node.model.python.as_ref().map(|_| batch::drop_table(&self.frames_table(table))));
        let mut batch_sql = self.batch_sql(table, range, scratch_use)?;
        let post = self.post_statements(table, range, opened)?;
        *afterwards = post.into_iter().chain(batch_sql.scratch.iter().map(batch::drop_table)).collect();
        // The write itself is sent together with the ledger's entry, and has no count of its own.
        self.apply_counting(&batch_sql.fill_scratch, batch_sql.scratch.first())?;
        self.prune(&mut batch_sql)?;
        let model = &self.node.model;
        let avoids_copy = batch::replaces_audited_rows(model) || engine.capabilities.limits_clones || is_one_statement;
        if let Some(rows) = batch_sql.resulting_rows(model, table, engine.names()).filter(|_| avoids_copy) {
            self.audit_relation(range, |_| Ok(Relation::Query(rows)))?;
        } else if is_audited {
            afterwards.push(batch::drop_table(&candidate));
            self.connection.apply(&batch_sql.try_on_copy(table, &candidate))?;
            self.audit_rows(table, range, &candidate)?;
        }
        Ok(publish(batch_sql))
    }
}
