//! Evaluates a view model, as the view strategy decides.

use super::phase::Job;
use crate::adapter::ObjectKind;
use crate::model::ViewOptions;
use crate::render::audit;
use crate::sql::{self, Relation};
use crate::stages::view_strategy::{self, Situation, ViewAction};
use crate::state::{Table, ViewRecord};
use crate::{Action, Result, TimeRange};

impl Job<'_> {
    pub(super) fn view(&mut self, mut table: Table, options: &ViewOptions) -> Result<()> {
        let node = self.node;
        let task = self.task;
        let Some(range) = task.whole.filter(|_| !task.pretend) else {
            table.record(&task.ranges, node.model.schedule.unit);
            self.save_later(table);
            return Ok(());
        };
        let record = self.render(range, None, |renderer| renderer.view(node))?;
        let situation = self.situation(&table, &record, range)?;
        let action = match view_strategy::decide(situation, options, &self.execution.engine.capabilities) {
            ViewAction::Replace if situation == Situation::Routine && self.feeds_managed(&table) => ViewAction::Leave,
            action => action,
        };
        // The warehouse does this too, but would fail at it unnoticed.
        let refreshes = action == ViewAction::Leave && table.kind == ObjectKind::ManagedTable;
        if refreshes {
            self.refresh(node, &table)?;
        }
        let statements = &node.model.statements;
        if action == ViewAction::Leave && statements.pre.is_empty() && statements.post.is_empty() {
            self.audit_query(&record)?;
            self.note_batch(&mut table, &task.ranges);
            self.save_later(table);
        } else {
            self.commit_with_statements(&mut table, range, |job, table| {
                let opened = job.pre_statements(table, range)?;
                // The query is audited before it becomes the view, so readers never see one that fails.
                job.audit_query(&record)?;
                if action != ViewAction::Leave {
                    job.create_view(table, &record)?;
                }
                job.run_post_statements(table, range, &opened)?;
                job.note_batch(table, &task.ranges);
                Ok(Vec::new())
            })?;
        }
        let tally = self.tally();
        let done = match action {
            _ if refreshes => Action::Refresh,
            ViewAction::Leave => Action::KeepView,
            ViewAction::Create | ViewAction::Replace => Action::CreateView,
        };
        self.report(done, None, tally);
        Ok(())
    }

    fn situation(&mut self, table: &Table, record: &ViewRecord, range: TimeRange) -> Result<Situation> {
        let Some(old) = table.built.view.as_ref().filter(|_| table.exists()) else { return Ok(Situation::Missing) };
        let is_changed = (&old.query, old.signature) != (&record.query, record.signature)
            || (self.may_drift(record) && self.describe(table, range)? != table.built.columns);
        Ok(match () {
            () if is_changed => Situation::Changed,
            () if table.built.ledger.is_empty() => Situation::FirstInsert,
            () => Situation::Routine,
        })
    }

    /// Whether the same query can give other columns later. One that needs its pre-statements is not asked.
    fn may_drift(&self, record: &ViewRecord) -> bool {
        self.node.model.statements.pre.is_empty() && sql::has_star(&record.query, self.execution.engine.names().dialect)
    }

    fn audit_query(&mut self, record: &ViewRecord) -> Result<()> {
        let node = self.node;
        let chosen = &self.task.audits;
        let rows = Relation::Query(record.query.clone());
        let queries = self.render(record.range, None, |renderer| audit::queries(renderer, node, chosen, &rows))?;
        self.audit(&queries, None)
    }

    fn create_view(&mut self, table: &mut Table, record: &ViewRecord) -> Result<()> {
        let mut operations = vec![record.operation(table)];
        let is_same = table.built.view.as_ref().is_some_and(|old| old.signature == record.signature);
        if !table.exists() {
            self.drop_leftover(table)?;
            if table.built.columns.is_empty() {
                table.built.columns = self.describe(table, record.range)?;
            }
        } else if !is_same || self.may_drift(record) {
            let columns = self.describe(table, record.range)?;
            if columns != table.built.columns {
                operations.extend(self.repairs(table, &columns)?);
                table.built.columns = columns;
            }
        }
        table.built.view = Some(record.clone());
        self.connection.apply(&operations)
    }
}
