//! Creates a table together with its rows, where each statement is a commit of its own and so is costly.

use super::phase::Job;
use super::statements::Opened;
use crate::adapter::Operation;
use crate::engine::read_catalog;
use crate::render::batch;
use crate::state::Table;
use crate::{ErrorKind, Result, TimeRange};

impl Job<'_> {
    /// Whether a new table can be left for its first batch to create. One that must be widened first cannot.
    pub(super) fn can_create_filled(&mut self, table: &mut Table, range: TimeRange) -> Result<bool> {
        if !batch::is_created_filled(&self.node.model, table, &self.execution.engine.capabilities) {
            return Ok(false);
        }
        self.find_columns(table, range)?;
        self.has_room(table, range)
    }

    /// Nobody reads the table until its record says that it exists, so it is audited where it stands.
    pub(super) fn create_filled(&mut self, table: &Table, range: TimeRange, opened: &Opened) -> Result<()> {
        let node = self.node;
        let target = self.execution.engine.target();
        let create = self.render(range, Some(table), |renderer| batch::create_filled(renderer, node, table, target))?;
        self.drop_leftover(table)?;
        self.notes.rows = self.fill(&create)?;
        self.run_post_statements(table, range, opened)?;
        self.audit_rows(table, range, &table.name)
    }

    /// Carries out an [`Operation::CreateFilled`], in place of whatever turns out to have its name.
    ///
    /// The statement of a command that was killed runs on, and can take the name at any time. That is why none of them
    /// replaces a table by itself.
    pub(super) fn fill(&mut self, create: &Operation) -> Result<Option<u64>> {
        let refusal = match self.connection.change_rows(create) {
            Err(error) if error.kind() == ErrorKind::Warehouse => error,
            outcome => return outcome,
        };
        let leftover = create.object().and_then(|name| {
            let catalog = read_catalog(self.connection, [name.schema().clone()].into()).ok()?;
            Some(Operation::Drop { name: name.clone(), kind: catalog.kind(name)? })
        });
        let leftover = leftover.ok_or(refusal)?;
        // The batch is not to be known by the statement that found the name taken.
        self.connection.take_query_id();
        self.execution.lease.verify()?;
        self.connection.apply(&[leftover])?;
        self.connection.change_rows(create)
    }
}
