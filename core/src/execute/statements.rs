//! Runs a model's pre-statements, and prepares its post-statements.

use super::phase::Job;
use crate::adapter::Operation;
use crate::base::source::Fragment;
use crate::base::sync::read;
use crate::macros::RuntimeStage;
use crate::render::Renderer;
use crate::render::batch::{self, Indexes};
use crate::state::Table;
use crate::{Result, TimeRange};

/// The stages whose pre-statements have run, each with the names of its indexes. Their post-statements are rendered
/// only after the write, since a Python macro among them may look at the table.
pub(super) struct Opened(Vec<(RuntimeStage, Indexes)>);

impl Job<'_> {
    pub(super) fn pre_statements(&mut self, table: &Table, range: TimeRange) -> Result<Opened> {
        let stage = if table.exists() { RuntimeStage::Evaluating } else { RuntimeStage::Creating };
        let opened = Opened(vec![(stage, self.indexes(table, range)?)]);
        let mut pre = self.statements(table, &self.node.model.statements.pre, range, &opened.0[0])?;
        self.skip_those_ahead(&mut pre);
        self.connection.apply(&pre).map(|()| opened).map_err(|error| error.context("a pre-statement failed"))
    }

    /// The same for an incremental table that was just created: only the statements that creating it left out.
    pub(super) fn evaluating_statements(&mut self, table: &Table, range: TimeRange, opened: &mut Opened) -> Result<()> {
        opened.0.push((RuntimeStage::Evaluating, self.indexes(table, range)?));
        let mut pre = self.by_stage(table, &self.node.model.statements.pre, range, opened)?.pop().unwrap_or_default();
        self.skip_those_ahead(&mut pre);
        self.connection.apply(&pre).map_err(|error| error.context("a pre-statement failed"))
    }

    /// What those two will run, unless it cannot be known without letting Python act or before the table is there.
    pub(super) fn foreseen_pre_statements(&mut self, table: &Table, range: TimeRange) -> Vec<Operation> {
        let model = &self.node.model;
        let stages: &[_] = match table.exists() {
            _ if model.statements.pre.is_empty() || model.macros.act() => &[],
            true => &[RuntimeStage::Evaluating],
            false if model.kind.is_incremental() && self.task.batch_count(self.node) > 0 => {
                &[RuntimeStage::Creating, RuntimeStage::Evaluating]
            }
            false => &[RuntimeStage::Creating],
        };
        let opened = Opened(stages.iter().map(|stage| (*stage, Indexes::default())).collect());
        self.by_stage(table, &model.statements.pre, range, &opened).unwrap_or_default().concat()
    }

    pub(super) fn post_statements(
        &mut self,
        table: &Table,
        range: TimeRange,
        opened: &Opened,
    ) -> Result<Vec<Operation>> {
        Ok(self.by_stage(table, &self.node.model.statements.post, range, opened)?.concat())
    }

    pub(super) fn run_post_statements(&mut self, table: &Table, range: TimeRange, opened: &Opened) -> Result<()> {
        let mut post = self.post_statements(table, range, opened)?;
        self.put_off(&mut post, table);
        self.connection.apply(&post).map_err(|error| error.context("a post-statement failed"))
    }

    /// Each stage's statements, less those that the one before it has too.
    fn by_stage(
        &mut self,
        table: &Table,
        fragments: &[Fragment],
        range: TimeRange,
        opened: &Opened,
    ) -> Result<Vec<Vec<Operation>>> {
        let mut stages: Vec<Vec<Operation>> = Vec::new();
        for stage in &opened.0 {
            let mut statements = self.statements(table, fragments, range, stage)?;
            statements.retain(|statement| stages.last().is_none_or(|done| !done.contains(statement)));
            stages.push(statements);
        }
        Ok(stages)
    }

    fn statements(
        &mut self,
        table: &Table,
        fragments: &[Fragment],
        range: TimeRange,
        (stage, indexes): &(RuntimeStage, Indexes),
    ) -> Result<Vec<Operation>> {
        let node = self.node;
        self.render_with_columns(range, table, |renderer| {
            batch::statements(renderer, node, table, fragments, *stage, indexes)
        })
    }

    /// It looks at both stages, so no macro may act.
    fn indexes(&mut self, table: &Table, range: TimeRange) -> Result<Indexes> {
        let engine = self.execution.engine;
        let naming = engine.target().naming;
        let mut indexes = {
            let tables = read(&self.execution.tables);
            let renderer = Renderer::new(engine.language(), &self.execution.stages.layout, &tables, engine.now);
            batch::indexes(&renderer.at(range, engine.now), self.node, table, naming)
        };
        if table.exists() && !indexes.is_empty() {
            indexes.keep(&self.connection.indexes(&table.name)?, naming.names.dialect);
        }
        Ok(indexes)
    }
}
