//! `status`: whether each model of an environment has the data that it should, and if not, why.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::Commands;
use crate::base::time::Cron;
use crate::engine::PendingWork;
use crate::model::Freshness;
use crate::snapshot::{Definitions, Node, PROD, Placement};
use crate::stages::{Calendar, Limits, Stages};
use crate::state::runs::{RunBatch, snapshot_key};
use crate::state::{Audited, History, Table};
use crate::{Error, ObjectName, RangeSet, Result, RunOptions, Timestamp, Wait};

/// The options of `sqlweir status`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StatusOptions {
    /// The environment, or else the project's default one.
    pub environment: Option<String>,
    /// Report only the models that these selectors choose.
    pub select: Vec<String>,
    /// How long a model may be due before it is late, such as `2 hours`.
    pub grace: Option<String>,
}

/// How an environment's models stand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The environment.
    pub environment: String,
    /// Parents first. A model without a table is among them only if it has audits or declares its freshness.
    pub models: Vec<ModelStatus>,
}

/// How one model stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelStatus {
    /// The model.
    pub model: ObjectName,
    /// Whether it has the data that it should.
    pub health: Health,
    /// Why it is not fresh.
    pub cause: Option<String>,
    /// Where its intervals end. For an external model, the time of its latest row.
    pub reaches: Option<Timestamp>,
    /// The intervals that are due and that it lacks.
    pub missing: RangeSet,
    /// When its cron next fires, if it will have more to do then.
    pub next_due: Option<Timestamp>,
    /// The run in which it failed.
    pub run: Option<String>,
    /// The SQL name of the table that keeps the rows which failed an audit.
    pub stored_in: Option<String>,
}

/// Whether a model has the data that it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// Its latest batch or audit failed.
    Failed,
    /// It is due, and a model above it has failed.
    Blocked,
    /// It is due, and a run would compute it.
    Late,
    /// It is due, and has to wait for a parent's schedule or for a signal.
    Waiting,
    /// It has all that is due.
    Fresh,
}

impl Health {
    /// Whether someone has to act.
    pub fn needs_attention(self) -> bool {
        !matches!(self, Self::Fresh | Self::Waiting)
    }
}

impl std::fmt::Display for Health {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Commands {
    pub(crate) fn status(&self, options: &StatusOptions) -> Result<Status> {
        let engine = &self.engine;
        let name = self.environment_name(options.environment.as_deref())?;
        let state = engine.store.load(&[PROD, &name])?;
        let mut definitions = Definitions::new();
        let mut intent = self.run_intent(&state, &name, &RunOptions::default(), &mut definitions)?;
        // A restatement that a cron is about to begin leaves nothing missing yet.
        intent.clears.clear();
        intent.clears_elsewhere.clear();
        intent.auto_restated.clear();
        if let Some(grace) = &options.grace {
            let end = engine.now.after(grace).map_err(|error| error.context("--grace"))?;
            intent.limits.now = engine.now.plus(engine.now.micros() - end.micros());
        }
        let selected = self.select(&options.select, &super::models_of(state.environment(&name)?, &definitions)?)?;
        let pending = PendingWork::from_warehouse(engine, &intent, &state)?.signalled(engine, &mut intent, &state)?;
        let mut waits: BTreeMap<_, Vec<_>> = BTreeMap::new();
        pending.waits().into_iter().for_each(|wait| waits.entry(wait.model.clone()).or_default().push(wait));
        let mut survey = Survey {
            commands: self,
            stages: &pending.stages,
            limits: &intent.limits,
            calendar: Calendar::new(&intent.limits),
            audited: state.audited.get(&name),
            failures: engine.store.load_failures()?,
            waits,
        };
        let is_reported = |node: &Node| {
            let has_checks = !node.model.audits.is_empty() || node.model.about.freshness.is_some();
            (node.model.kind.is_stored() || has_checks) && (options.select.is_empty() || selected.contains(node.name()))
        };
        // For each node, itself or an ancestor that has failed.
        let mut failed: Vec<Option<&ObjectName>> = Vec::new();
        let mut models = Vec::new();
        for node in &pending.stages.layout.nodes {
            let above = node.parents.iter().find_map(|&parent| failed[parent]);
            failed.push(survey.failure(node).map(|_| node.name()).or(above));
            if is_reported(node) {
                models.push(survey.model(node, above)?);
            }
        }
        Ok(Status { environment: name, models })
    }
}

struct Survey<'a> {
    commands: &'a Commands,
    stages: &'a Stages,
    limits: &'a Limits,
    calendar: Calendar<'a>,
    audited: Option<&'a Audited>,
    failures: HashMap<String, RunBatch>,
    waits: BTreeMap<ObjectName, Vec<Wait>>,
}

impl Survey<'_> {
    fn failure(&self, node: &Node) -> Option<&RunBatch> {
        self.failures.get(&snapshot_key(node, &self.stages.layout.environment).to_string())
    }

    fn model(&mut self, node: &Node, failed_ancestor: Option<&ObjectName>) -> Result<ModelStatus> {
        let table = self.stages.table(node);
        let scheduled = table.filter(|table| table.history != History::Fixed);
        let missing = scheduled.map(|table| self.calendar.overdue(node, table)).transpose()?.unwrap_or_default();
        let mut status = ModelStatus {
            model: node.name().clone(),
            health: Health::Fresh,
            cause: None,
            reaches: scheduled.and_then(Table::end),
            next_due: self.next_due(node)?,
            missing,
            run: None,
            stored_in: None,
        };
        let mut found = match (self.lack(node, &status.missing)?, failed_ancestor) {
            (None, _) => None,
            (Some(_), Some(ancestor)) => Some((Health::Blocked, format!("{ancestor} has failed"))),
            (Some(lack), None) => Some(self.wait(node, &status.missing).unwrap_or((Health::Late, lack))),
        };
        if let Some(freshness) = &node.model.about.freshness {
            match self.latest_row(node, freshness) {
                Ok((latest, cause)) => {
                    status.reaches = latest;
                    found = cause.map(|cause| (Health::Late, cause)).or(found);
                }
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) => found = Some((Health::Failed, format!("its freshness is unknown: {}", error.message()))),
            }
        }
        if let Some(batch) = self.failure(node) {
            found = Some((Health::Failed, batch.error.clone().unwrap_or_default()));
            status.run = Some(batch.run.clone());
            status.stored_in.clone_from(&batch.stored_in);
        }
        let Some((health, cause)) = found else { return Ok(status) };
        Ok(ModelStatus { health, cause: Some(cause), ..status })
    }

    /// What is due and has not been done, in words.
    fn lack(&mut self, node: &Node, missing: &RangeSet) -> Result<Option<String>> {
        let Some(table) = self.stages.table(node) else {
            let due = self.calendar.last_run(&node.model.schedule.cron, &node.model)?;
            let passed = self.audited.and_then(|audited| audited.get(node.name()));
            let is_due = !node.model.audits.is_empty() && passed.is_none_or(|passed| *passed < due);
            return Ok(is_due.then(|| format!("its audits have been due since {due}")));
        };
        let whose = if matches!(node.placement, Placement::PassThrough(_)) { "prod's table" } else { "it" };
        Ok(match () {
            () if !table.exists() => Some("its table is not there".into()),
            () if !missing.is_empty() => Some(format!("{whose} lacks {missing}")),
            () => table.built.provisional.then(|| format!("{whose} was computed from a history that was not complete")),
        })
    }

    /// What it waits for, if a run would compute none of what it lacks.
    fn wait(&self, node: &Node, missing: &RangeSet) -> Option<(Health, String)> {
        let waits = self.waits.get(node.name())?;
        let waiting = waits.iter().fold(RangeSet::default(), |all, wait| all.union(&wait.ranges));
        let causes: Vec<_> = waits.iter().map(ToString::to_string).collect();
        waiting.covers(missing).then(|| (Health::Waiting, causes.join("; ")))
    }

    fn next_due(&self, node: &Node) -> Result<Option<Timestamp>> {
        let model = &node.model;
        let schedule = &model.schedule;
        let cron = Cron::parse(&schedule.cron, schedule.cron_tz.as_deref())?;
        let now = self.commands.engine.now;
        let has_ended = cron.floor(now) >= self.calendar.model_end(model)?;
        Ok((model.is_scheduled() && !has_ended).then(|| cron.ceil(now.plus(1))))
    }

    /// The time of an external model's latest row, and why that is not recent enough. A date counts as all of its day.
    fn latest_row(&self, node: &Node, freshness: &Freshness) -> Result<(Option<Timestamp>, Option<String>)> {
        let Freshness { column, max_age } = freshness;
        let engine = self.commands.engine.of(&node.model)?;
        let names = engine.names();
        let query = format!("SELECT MAX({}) FROM {}", names.dialect.quote(column), names.sql(node.name()));
        let rows = engine.warehouse.with(|connection| connection.query(&query))?.rows;
        let Some(text) = rows.into_iter().flatten().flatten().next() else {
            return Ok((None, Some(format!("it has no row with a `{column}`"))));
        };
        let latest: Timestamp =
            text.parse().map_err(|_| Error::project(format!("`{column}` holds no dates or times")))?;
        let deadline = Timestamp::parse_end(&text, engine.now)?.after(max_age)?;
        let is_late = deadline < self.limits.now;
        Ok((
            Some(latest),
            is_late.then(|| format!("its latest `{column}` is {text}, which is more than {max_age} ago")),
        ))
    }
}
