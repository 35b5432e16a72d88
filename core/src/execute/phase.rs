//! Runs one phase's tasks in dependency order.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::RwLock;
use std::time::Instant;

use super::apart::Apart;
use super::failing_rows::FailingRows;
use super::isolation::{self, Residue};
use super::python::Lent;
use super::reuse::{Outset, Readers};
use super::{Commits, Execution};
use crate::adapter::{self, Column, Connection};
use crate::base::graph::{self, Outcome};
use crate::base::sync::{lock, read, write};
use crate::engine::Engine;
use crate::macros::RuntimeStage;
use crate::model::Kind;
use crate::python::warehouse::{Acted, Link};
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::{Node, Placement};
use crate::sql::Relation;
use crate::stages::{Phase, Task, When};
use crate::state::runs::BatchAudit;
use crate::state::{Audited, Table, Tables, Update};
use crate::{Error, Event, Result, TimeRange};

/// One task, on its connection.
pub(super) struct Job<'a> {
    pub(super) execution: &'a Execution<'a>,
    pub(super) connection: &'a mut dyn Connection,
    pub(super) index: usize,
    pub(super) node: &'a Node,
    pub(super) task: &'a Task,
    /// The columns of the model's query, once the warehouse has been asked for them.
    pub(super) returned: Option<Vec<Column>>,
    pub(super) acted: RefCell<Acted>,
    /// What its Python has been warned of in earlier batches.
    warned: RefCell<BTreeSet<String>>,
    pub(super) stand_ins: &'a BTreeMap<usize, Option<String>>,
    pub(super) readers: &'a Readers,
    pub(super) notes: &'a mut Notes,
}

/// What a job gathers for its reports.
pub(super) struct Notes {
    /// When the present batch began.
    pub(super) began: Instant,
    /// The rows that it has written, where they are known.
    pub(super) rows: Option<u64>,
    /// What its audits have found.
    pub(super) audits: Vec<BatchAudit>,
    /// It has gone on to audits over all of the model's rows.
    pub(super) is_rechecking: bool,
    pub(super) is_in_transaction: bool,
    /// Present while it commits work whose statements may run outside of the transaction.
    pub(super) apart: Option<Apart>,
    pub(super) failing_rows: FailingRows,
    pub(super) outset: Outset,
}

impl Execution<'_> {
    pub(super) fn phase(&self, phase: &Phase, when: When) -> Result<()> {
        if when == When::AfterSwitch && self.switch_leaves_residue() {
            self.engine.gateways.pools().for_each(|pool| pool.close_idle());
        }
        if phase.is_empty() {
            return Ok(());
        }
        lock(&self.refreshed).clear();
        let stand_ins = |engine: &Engine| match when {
            When::BeforeSwitch => self.stages.stand_ins_before_switch(engine.names()),
            When::AfterSwitch => BTreeMap::new(),
        };
        let stand_ins: BTreeMap<_, _> = self.engines.all().map(|engine| (&engine.gateway, stand_ins(engine))).collect();
        let nodes = &self.stages.layout.nodes;
        let workers = phase.tasks.keys().map(|index| self.engines.of(&nodes[*index].model).workers).min().unwrap_or(1);
        let written: Vec<_> = phase.tables().filter_map(|id| read(&self.tables).get(&id).cloned()).collect();
        for (engine, tables) in self.engine.by_gateway(&written) {
            Commits::new(&engine).open(self.lease, tables)?;
        }
        let audited = lock(&self.audited).clone();

        let company = RwLock::new(());
        let readers = Readers::new(self);
        let job = |index: usize, work: &dyn Fn(&mut Job<'_>) -> Result<()>| match phase.tasks.get(&index) {
            Some(task) => {
                let own = self.on(&nodes[index]);
                own.job(index, task, &stand_ins[&own.engine.gateway], &readers, &company, work)
            }
            None => Ok(()),
        };
        let mut outcomes = graph::walk(&phase.order, workers, |index| job(index, &|job| job.run()));
        for (&index, _) in phase.tasks.iter().filter(|(index, _)| outcomes[**index] == Outcome::Skipped) {
            self.observer.notify(&Event::Skipped { model: self.stages.layout.nodes[index].name().clone() });
        }
        let is_done = |index: usize| outcomes[index] == Outcome::Done;
        let can_audit = |(index, task): &(&usize, &Task)| {
            let audits = task.late_audits.iter().map(|&audit| &self.stages.layout.nodes[**index].model.audits[audit]);
            let mut read = audits.flat_map(|audit| &audit.reads).filter_map(|name| self.stages.layout.position(name));
            !task.late_audits.is_empty() && is_done(**index) && read.all(is_done)
        };
        let late: Vec<_> = phase.tasks.iter().filter(can_audit).map(|(index, _)| *index).collect();
        let late = graph::each(&late, workers, |&index| job(index, &|job| job.recheck(&job.task.late_audits)));

        outcomes.extend([late, self.save(&audited)].into_iter().filter_map(Result::err).map(Outcome::Failed));
        graph::failures(outcomes)
    }

    /// Stores the records that were left for the end of the phase, and the audits that have passed since `before`.
    fn save(&self, before: &Audited) -> Result<()> {
        let environment = &self.stages.layout.environment;
        let mut update = Update { tables: std::mem::take(&mut lock(&self.unsaved)), ..Update::default() };
        let mut audited = lock(&self.audited).clone();
        let mut turn = None;
        if audited != *before {
            turn = self.take_turn()?;
            if turn.is_some() {
                let theirs = self.engine.store.reload(&[environment])?.audited.remove(environment).unwrap_or_default();
                audited.retain(|model, time| before.get(model) != Some(time));
                audited = theirs.into_iter().chain(audited).collect();
            }
            update.audited = Some((environment.clone(), audited));
        }
        if update != Update::default() {
            self.lease.verify()?;
            self.engine.store.write(&update)?;
        }
        drop(turn);
        Ok(())
    }

    /// A switch runs the statements of the views that it creates again, and those for a virtual update.
    fn switch_leaves_residue(&self) -> bool {
        self.stages.layout.nodes.iter().any(|node| {
            let statements = &node.model.statements;
            let of_view = statements.pre.iter().chain(&statements.post).filter(|_| node.is_transparent());
            let all = of_view.chain(&statements.on_virtual_update);
            isolation::residue(all, &node.model.macros, self.engine.names().dialect) != Residue::Nothing
        })
    }

    /// `company` is shared by the jobs that are running, except by one that has to run alone.
    fn job(
        &self,
        index: usize,
        task: &Task,
        stand_ins: &BTreeMap<usize, Option<String>>,
        readers: &Readers,
        company: &RwLock<()>,
        work: &dyn Fn(&mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        let layout = &self.stages.layout;
        let node = &self.stages.layout.nodes[index];
        let _model = tracing::info_span!("model", name = %node.name()).entered();
        let residue = isolation::residue_of_model(&node.model, self.engine.names().dialect);
        let capabilities = &self.engine.capabilities;
        let is_alone = residue == Residue::Settings && (capabilities.shared_settings || capabilities.single_process);
        let _alone = is_alone.then(|| write(company));
        let _shared = (!is_alone).then(|| read(company));
        let on_connection = |connection: &mut dyn Connection| {
            let environment = layout.environment.clone();
            let mut notes = Notes {
                began: Instant::now(),
                rows: None,
                audits: Vec::new(),
                is_rechecking: false,
                is_in_transaction: false,
                apart: None,
                failing_rows: FailingRows::default(),
                outset: Outset::default(),
            };
            let mut job = Job {
                execution: self,
                connection,
                index,
                node,
                task,
                returned: None,
                acted: RefCell::default(),
                warned: RefCell::default(),
                stand_ins,
                readers,
                notes: &mut notes,
            };
            job.set_task(task.ranges.hull().unwrap_or_else(|| job.idle_range()))?;
            let outcome = work(&mut job);
            job.forget_sources();
            job.report_end(outcome.as_ref().err());
            if !outcome.as_ref().is_err_and(Error::is_fatal) {
                let warnings = std::mem::take(&mut job.notes.failing_rows).store(self.engine, job.connection);
                warnings.into_iter().for_each(|warning| job.warn(warning));
            }
            match job.connection.set_task(&adapter::Task { environment, ..adapter::Task::default() }) {
                Err(error) if is_alone && !error.is_fatal() => {
                    job.warn(
                        error.with_hint("later models run with it too; set it in `before_all` or on the connection"),
                    );
                    outcome
                }
                ended => outcome.and(ended),
            }
        };
        self.observer.notify(&Event::ModelStarted { model: node.name().clone() });
        let outcome = match residue {
            Residue::Nothing => self.engine.warehouse.with(on_connection),
            Residue::Session | Residue::Settings => self.engine.warehouse.with_own(on_connection),
        };
        let model = node.name().clone();
        match outcome {
            Ok(()) => {
                self.observer.notify(&Event::ModelFinished { model });
                Ok(())
            }
            Err(error) if error.kind() == crate::ErrorKind::Cancelled => Err(error),
            Err(error) => {
                let error = error.in_model(&model, &node.model.header.start());
                self.observer.notify(&Event::Failed { model, error: error.clone() });
                Err(error)
            }
        }
    }
}

impl Job<'_> {
    /// Tells the session what it works on, with the model's `session_properties` for a range.
    pub(super) fn set_task(&mut self, range: TimeRange) -> Result<()> {
        let Self { execution, node, .. } = *self;
        let session_properties = match node.model.late_properties.session.is_empty() {
            true => node.model.session_properties.clone(),
            false => self.render(range, None, |renderer| renderer.session_properties(node))?,
        };
        self.connection.set_task(&adapter::Task {
            environment: execution.stages.layout.environment.clone(),
            model: Some(node.name().clone()),
            session_properties,
            run: Some(execution.recorder.id().to_owned()),
        })
    }

    /// What the time macros give where nothing is computed: the latest whole interval.
    pub(super) fn idle_range(&self) -> TimeRange {
        self.node.model.schedule.unit.latest_whole(self.execution.engine.now)
    }

    fn run(&mut self) -> Result<()> {
        if let Some(id) = self.task.table {
            let table = read(&self.execution.tables).get(&id.id()).cloned();
            let table = table.ok_or_else(|| Error::state("its table has no record"))?;
            match &self.node.model.kind {
                Kind::View(options) => self.view(table, options)?,
                _ => {
                    self.refresh_managed_inputs()?;
                    self.table_where_needed(table)?;
                }
            }
        }
        self.recheck(&self.task.rechecks)?;
        if self.node.placement == Placement::Unstored {
            lock(&self.execution.audited).insert(self.node.name().clone(), self.execution.engine.now);
        }
        Ok(())
    }

    /// Goes on with what is left of the task, if it has been cut down.
    pub(super) fn with_rest(
        &mut self,
        rest: Option<Task>,
        table: Table,
        work: impl FnOnce(&mut Job<'_>, Table) -> Result<()>,
    ) -> Result<()> {
        let Some(rest) = rest else { return work(self, table) };
        if rest.ranges.is_empty() {
            self.save_later(table);
            return Ok(());
        }
        let mut job = Job {
            task: &rest,
            connection: self.connection,
            returned: None,
            acted: RefCell::default(),
            warned: RefCell::default(),
            notes: self.notes,
            ..*self
        };
        work(&mut job, table)
    }

    /// Lends a renderer for a range. `own` is the model's record as this job has it, which others cannot see yet.
    pub(super) fn render<T>(
        &mut self,
        range: TimeRange,
        own: Option<&Table>,
        work: impl FnOnce(&Renderer<'_>) -> Result<T>,
    ) -> Result<T> {
        // A model that reads itself sees nothing before its table exists, or when it starts over.
        let blank = own.filter(|table| self.node.model.reads_itself && (!table.exists() || table.built.start_over));
        self.lend_renderer((range, self.execution.engine.now), blank, None, work)
    }

    /// The same for statements, which read the model's table as it is and may ask for its columns.
    pub(super) fn render_with_columns<T>(
        &mut self,
        range: TimeRange,
        own: &Table,
        work: impl FnOnce(&Renderer<'_>) -> Result<T>,
    ) -> Result<T> {
        self.lend_renderer((range, self.execution.engine.now), None, Some(own), work)
    }

    /// The same for times that no batch has, to see whether they matter.
    pub(super) fn render_at_other_times<T>(&mut self, work: impl FnOnce(&Renderer<'_>) -> Result<T>) -> Result<T> {
        let range = crate::macros::Context::loading_range();
        self.lend_renderer((range, range.end), None, None, work)
    }

    fn lend_renderer<T>(
        &mut self,
        (range, execution_time): (TimeRange, crate::Timestamp),
        blank: Option<&Table>,
        own: Option<&Table>,
        work: impl FnOnce(&Renderer<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self { execution, node, index: own_index, stand_ins, .. } = *self;
        let engine = execution.engine;
        let layout = &execution.stages.layout;
        let stand_in = |index: usize, _: &Node| match (blank, stand_ins.get(&index)) {
            (Some(table), _) if index == own_index => {
                Some(StandIn::Query(render::without_rows(&table.built.columns, engine.names().dialect)))
            }
            (_, stand_in) => Some(stand_in?.clone().map_or(StandIn::Inline, StandIn::Query)),
        };
        let warn = |warning: Error| {
            if self.warned.borrow_mut().insert(warning.message().to_owned()) {
                execution.observer.notify(&Event::Warning(warning));
            }
        };
        let lent = Lent { connection: RefCell::new(self.connection), acted: &self.acted, warn: &warn };
        let link = Link { sessions: &engine.warehouse, batch: Some(&lent) };
        let render = |tables: &Tables| {
            let renderer = Renderer::new(engine.language(), layout, tables, engine.now).at(range, execution_time);
            work(&renderer.with_stand_ins(&stand_in).with_own(own).linked(Some(link)))
        };
        let tables = read(&execution.tables);
        if !(node.model.python.is_some() || node.model.macros.act() || matches!(node.model.kind, Kind::Custom(_))) {
            return render(&tables);
        }
        // Python can take long, and other batches must be able to store their records meanwhile.
        let copy = tables.clone();
        drop(tables);
        let outcome = render(&copy);
        let aborted = self.acted.borrow_mut().check();
        outcome.and_then(|value| aborted.map(|()| value))
    }

    /// Runs audits over all of the model's rows.
    fn recheck(&mut self, audits: &[usize]) -> Result<()> {
        if audits.is_empty() {
            return Ok(());
        }
        self.notes.is_rechecking = true;
        let node = self.node;
        let now = self.execution.engine.now;
        let held = node.placement.table().and_then(|id| read(&self.execution.tables).get(&id)?.built.ledger.hull());
        let index = self.index;
        let queries = self.render(held.unwrap_or(TimeRange::new(node.snapshot.start, now)), None, |renderer| {
            let rows =
                renderer.relation(index, RuntimeStage::Auditing)?.unwrap_or(Relation::Object(node.name().clone()));
            render::audit::queries(renderer, node, audits, &rows)
        })?;
        self.audit(&queries, None)
    }
}
