//! Lists a plan's stages with the SQL that each will send.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::adapter::{ObjectKind, Operation};
use crate::engine::{Engine, PendingWork};
use crate::macros::RuntimeStage;
use crate::model::Kind;
use crate::render::batch::{self, Scratch};
use crate::render::{Renderer, StandIn, audit};
use crate::snapshot::Node;
use crate::sql::Relation;
use crate::stages::{Phase, Stages, Task};
use crate::state::{Routed, Status, Table, Tables};
use crate::{Result, TimeRange};

/// One step of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The stage that it belongs to.
    pub stage: String,
    /// What it does.
    pub title: String,
    /// Its SQL. Of several batches, only the first is given.
    pub statements: Vec<String>,
}

pub(crate) fn steps(engine: &Engine, pending: &PendingWork) -> Result<Vec<Step>> {
    let PendingWork { stages, switch, .. } = pending;
    let mut explainer = Explainer { engine, stages, steps: Vec::new() };
    let mut schemas = Routed::default();
    for home in &stages.schemas {
        schemas.add(home.gateway.as_deref(), [Operation::CreateSchema(home.schema.clone())]);
    }
    explainer.add_routed("prepare", "create schemas", &schemas)?;
    let stand_ins = stages.stand_ins_before_switch(engine.names());
    let stand_in =
        |index: usize, _: &Node| Some(stand_ins.get(&index)?.clone().map_or(StandIn::Inline, StandIn::Query));
    explainer.phase("build", &stages.before, &stages.tables, &stand_in)?;
    let title = format!("switch {} and store its record", stages.layout.environment);
    let mut operations = switch.operations.clone();
    operations.append(switch.finishing.clone());
    explainer.add_routed("switch", &title, &operations)?;
    let mut switched = stages.tables.clone();
    switched.extend(switch.update.tables.iter().map(|table| (table.id, table.clone())));
    for id in stages.before.tables() {
        switched.entry(id).and_modify(|table| table.built.status = Status::Filled);
    }
    explainer.phase("update the tables that prod reads", &stages.after, &switched, &|_, _| None)?;
    Ok(explainer.steps)
}

struct Explainer<'a> {
    engine: &'a Engine,
    stages: &'a Stages,
    steps: Vec<Step>,
}

impl Explainer<'_> {
    fn add_routed(&mut self, stage: &str, title: &str, operations: &Routed) -> Result<()> {
        let mut legs = operations.legs().into_iter();
        legs.try_for_each(|(gateway, leg)| self.add(stage, (title.to_owned(), gateway.as_deref()), &operations[leg]))
    }

    fn add(
        &mut self,
        stage: &str,
        (mut title, gateway): (String, Option<&str>),
        operations: &[Operation],
    ) -> Result<()> {
        let engine = self.engine.through(gateway)?;
        title.extend(gateway.map(|name| format!(", on the gateway `{name}`")));
        let statements = operations.iter().map(|operation| engine.adapter().statements(operation));
        let statements = statements.collect::<Result<Vec<_>>>()?.concat();
        self.steps.extend((!statements.is_empty()).then(|| Step { stage: stage.to_owned(), title, statements }));
        Ok(())
    }

    fn phase(
        &mut self,
        stage: &str,
        phase: &Phase,
        tables: &Tables,
        stand_ins: crate::render::StandIns<'_>,
    ) -> Result<()> {
        let layout = &self.stages.layout;
        let now = self.engine.now;
        let mut refreshed = BTreeSet::new();
        for (&index, task) in &phase.tasks {
            let node = &layout.nodes[index];
            for position in self.managed_for(index, task).into_iter().filter(|position| refreshed.insert(*position)) {
                let managed = &layout.nodes[position];
                let table = managed.placement.table().and_then(|id| tables.get(&id));
                let table = table.filter(|table| table.kind == ObjectKind::ManagedTable && table.exists());
                if let Some(table) = table.filter(|_| stand_ins(position, managed).is_none()) {
                    let title = (format!("refresh {}", managed.name()), managed.model.gateway());
                    self.add(stage, title, &[Operation::Refresh(table.name.clone())])?;
                }
            }
            let table = task.table.and_then(|table| tables.get(&table.id()));
            let gateway = node.model.gateway();
            let first = task.batches(node).next();
            let renderer =
                Renderer::new(self.engine.target().on(gateway).language, layout, tables, now).with_stand_ins(stand_ins);
            let renderer = renderer.at(first.unwrap_or(TimeRange::new(node.snapshot.start, now)), now);
            if let Some(table) = table {
                let title = match task.batch_count(node) {
                    _ if !node.model.kind.is_incremental() || task.ranges.is_empty() => node.name().to_string(),
                    1 => format!("{}, {}", node.name(), task.ranges),
                    count => format!("{}, {} in {count} batches", node.name(), task.ranges),
                };
                self.add(stage, (title, gateway), &self.write(&renderer, node, task, table)?)?;
            }
            let rows =
                renderer.relation(index, RuntimeStage::Auditing)?.unwrap_or(Relation::Object(node.name().clone()));
            let audits =
                audit::queries(&renderer, node, &[task.rechecks.as_slice(), &task.late_audits].concat(), &rows)?;
            self.add(stage, (format!("audit {}", node.name()), gateway), &as_operations(audits))?;
        }
        Ok(())
    }

    /// The managed models that a task brings up to date: its own, or those that it computes rows from.
    fn managed_for(&self, index: usize, task: &Task) -> BTreeSet<usize> {
        let layout = &self.stages.layout;
        let node = &layout.nodes[index];
        match node.model.kind {
            _ if task.pretend || task.batch_count(node) == 0 => BTreeSet::new(),
            Kind::View(_) => BTreeSet::from_iter(node.model.kind.is_managed().then_some(index)),
            _ => layout.managed_inputs(node),
        }
    }

    fn write(&self, renderer: &Renderer<'_>, node: &Node, task: &Task, table: &Table) -> Result<Vec<Operation>> {
        let target = self.engine.target().on(node.model.gateway());
        let mut table = table.clone();
        let stage = if table.exists() { RuntimeStage::Evaluating } else { RuntimeStage::Creating };
        let note = |text: String| Operation::Sql(format!("-- {text}"));
        let indexes = batch::indexes(renderer, node, &table, target.naming);
        let statements = |fragments| batch::statements(renderer, node, &table, fragments, stage, &indexes);
        let mut operations = statements(&node.model.statements.pre)?;
        let post = statements(&node.model.statements.post)?;
        let source = self.stages.copies.get(&table.id).and_then(|source| self.stages.tables.get(source));
        let is_read = table.exists() || source.is_some();
        let is_filled = !is_read
            && task.batch_count(node) > 0
            && batch::is_created_filled(&node.model, &table, target.capabilities);
        match (&node.model.kind, source) {
            (Kind::View(_), _) if table.exists() => return Ok(Vec::new()),
            (Kind::View(_), _) => operations.push(renderer.view(node)?.operation(&table)),
            _ if table.exists() => {}
            (_, Some(source)) => {
                operations.push(Operation::CloneTable { name: table.name.clone(), source: source.name.clone() });
                table.built.status = Status::Filled;
            }
            _ if table.built.columns.is_empty() && node.model.python.is_none() => {
                let query = Operation::Sql(renderer.query(node, RuntimeStage::Evaluating)?);
                return Ok([
                    operations,
                    vec![note("the table takes its columns from this query once it can run".into()), query],
                ]
                .concat());
            }
            _ if is_filled => operations.push(batch::create_filled(renderer, node, &table, target)?),
            _ => operations.push(batch::create_table(renderer, node, &table)?),
        }
        match &node.model.kind {
            Kind::View(_) => {}
            _ if is_filled || task.batch_count(node) == 0 => {}
            Kind::Seed(seed) => operations.push(note(format!("the rows of {} are loaded", seed.path))),
            Kind::Custom(custom) => {
                operations.push(note(format!("the materialization `{}` writes the rows", custom.name)))
            }
            _ => {
                let path = &node.model.header.path;
                operations.extend(node.model.python.as_ref().map(|_| note(format!("the frames of {path} are loaded"))));
                if is_read && target.capabilities.single_statement_commits {
                    return Ok([operations, self.publication(renderer, node, task, &table, post)?].concat());
                }
                let batch_sql = batch::sql(renderer, node, &table, target, Scratch::WhereNeeded)?;
                operations.extend(
                    batch_sql
                        .fill_scratch
                        .into_iter()
                        .chain(batch_sql.write)
                        .chain(batch_sql.scratch.iter().map(batch::drop_table)),
                );
            }
        }
        operations.extend(post);
        let rows = batch::audited_rows(renderer, node, &table, &table.name)?;
        operations.extend(as_operations(audit::queries(renderer, node, &task.audits, &rows)?));
        Ok(operations)
    }

    /// A batch that is staged, audited, and then published by one statement.
    fn publication(
        &self,
        renderer: &Renderer<'_>,
        node: &Node,
        task: &Task,
        table: &Table,
        post: Vec<Operation>,
    ) -> Result<Vec<Operation>> {
        let target = self.engine.target().on(node.model.gateway());
        let is_audited = !task.audits.is_empty();
        let scratch_use = if is_audited { Scratch::Always } else { Scratch::WhereNeeded };
        let mut batch_sql = batch::sql(renderer, node, table, target, scratch_use)?;
        let mut operations = std::mem::take(&mut batch_sql.fill_scratch);
        let mut drops = Vec::from_iter(batch_sql.scratch.iter().map(batch::drop_table));
        if is_audited {
            let rows = match batch_sql.resulting_rows(&node.model, table, renderer.names) {
                Some(rows) => Relation::Query(rows),
                None => {
                    let candidate = target.naming.scratch(&table.name, table.id, batch::CANDIDATE);
                    operations.extend(batch_sql.try_on_copy(table, &candidate));
                    drops.push(batch::drop_table(&candidate));
                    batch::audited_rows(renderer, node, table, &candidate)?
                }
            };
            operations.extend(as_operations(audit::queries(renderer, node, &task.audits, &rows)?));
        }
        Ok([operations, batch_sql.in_one(), post, drops].concat())
    }
}

fn as_operations(audits: Vec<audit::AuditQuery<'_>>) -> Vec<Operation> {
    audits.into_iter().map(|query| Operation::Sql(format!("-- audit {}\n{}", query.audit.name, query.sql))).collect()
}
