//! Which of a model's intervals are due, and which of those a command will compute.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::base::time::Cron;
use crate::model::Model;
use crate::snapshot::Node;
use crate::state::{History, Table};
use crate::{ObjectName, RangeSet, Result, TimeRange, Timestamp, Wait};

/// What a plan does about missing intervals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backfill {
    /// It computes them.
    #[default]
    Compute,
    /// It leaves them missing.
    Skip,
    /// It records them without computing them.
    Empty,
}

/// The bounds within which a command works.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) now: Timestamp,
    pub(crate) start: Option<Timestamp>,
    pub(crate) end: Option<Timestamp>,
    /// Ends for single models, in place of `end`.
    pub(crate) ends: BTreeMap<ObjectName, Timestamp>,
    /// `end` and `ends` are how far prod's tables reach. They are worked out again once the locks are held.
    #[serde(default)]
    pub(crate) ends_with_prod: bool,
    /// For a model that gets another table than prod's, how far prod's reaches. That much is due whatever its cron.
    #[serde(default)]
    pub(crate) replaced_ends: BTreeMap<ObjectName, Timestamp>,
    pub(crate) ignore_cron: bool,
    /// However late `start` is, each model gets this many intervals.
    pub(crate) min_intervals: u32,
    pub(crate) fill: Backfill,
    /// The only models to compute, each with the only ranges.
    pub(crate) only: Option<BTreeMap<ObjectName, RangeSet>>,
    /// Forward-only changes get an empty preview.
    pub(crate) no_preview: bool,
    /// Audits that have a schedule of their own are run when it is due.
    pub(crate) scheduled_audits: bool,
    /// What each model's signals have said is not ready, by the signal's name.
    #[serde(skip)]
    pub(crate) held_back: BTreeMap<ObjectName, Vec<(String, RangeSet)>>,
}

impl Limits {
    pub(crate) fn has_window(&self) -> bool {
        self.start.is_some() || self.end.is_some()
    }

    /// Takes out of a model's intervals those that wait for its signals.
    pub(crate) fn hold_back(&self, model: &Model, wanted: &mut RangeSet) -> Vec<Wait> {
        let mut waits = Vec::new();
        for (signal, unready) in self.held_back.get(&model.name).into_iter().flatten() {
            let mut ranges = unready.intersect(wanted);
            if model.depends_on_past() {
                ranges = ranges.map(|range| TimeRange::new(range.start, Timestamp::MAX)).intersect(wanted);
            }
            *wanted = wanted.minus(&ranges);
            let name = &model.name;
            let wait = Wait {
                model: name.clone(),
                ranges,
                parent: name.clone(),
                on_prod: false,
                signal: Some(signal.clone()),
            };
            waits.extend(Some(wait).filter(|wait| !wait.ranges.is_empty()));
        }
        waits
    }

    pub(crate) fn selects(&self, model: &ObjectName) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains_key(model))
    }
}

/// Answers questions about time for one command, and remembers the answers, since most models share a cron.
pub(crate) struct Calendar<'a> {
    limits: &'a Limits,
    last_runs: HashMap<(String, Option<String>), Timestamp>,
}

impl<'a> Calendar<'a> {
    pub(crate) fn new(limits: &'a Limits) -> Self {
        Self { limits, last_runs: HashMap::new() }
    }

    /// When a cron of the model last fired.
    pub(crate) fn last_run(&mut self, cron: &str, model: &Model) -> Result<Timestamp> {
        let key = (cron.to_owned(), model.schedule.cron_tz.clone());
        if let Some(time) = self.last_runs.get(&key) {
            return Ok(*time);
        }
        let time = Cron::parse(cron, key.1.as_deref())?.floor(self.limits.now);
        self.last_runs.insert(key, time);
        Ok(time)
    }

    /// Where the table's history starts.
    pub(crate) fn first(node: &Node, table: &Table) -> Timestamp {
        let start = table.window_start().map_or(node.snapshot.start, |from| from.max(node.snapshot.start));
        let start = node.model.schedule.unit.floor(start);
        if table.history != History::Accumulated {
            return start;
        }
        // Earlier rows cannot be folded in after later ones, and a rebuild covers all that the table reached.
        let first = table.built.ledger.hull().map_or(start, |held| start.max(held.start));
        table.built.stale.hull().map_or(first, |stale| first.min(stale.start))
    }

    pub(crate) fn model_end(&self, model: &Model) -> Result<Timestamp> {
        model.schedule.end.as_deref().map_or(Ok(Timestamp::MAX), |end| Timestamp::parse_end(end, self.limits.now))
    }

    /// The whole intervals up to `until` that the table does not hold.
    pub(crate) fn lacking(&self, node: &Node, table: &Table, until: Timestamp) -> Result<RangeSet> {
        let end = node.model.schedule.unit.floor(until.min(self.model_end(&node.model)?));
        Ok(RangeSet::from(TimeRange::new(Self::first(node, table), end)).minus(&table.built.ledger))
    }

    /// The intervals that are stale, or that its cron has made due and the table lacks.
    pub(crate) fn overdue(&mut self, node: &Node, table: &Table) -> Result<RangeSet> {
        let until = self.last_run(&node.model.schedule.cron, &node.model)?;
        self.lacking(node, table, until.max(stale_end(table)))
    }

    pub(super) fn now(&self) -> Timestamp {
        self.limits.now
    }

    /// Where this command stops for a table. One that is borrowed from prod keeps to its cron even under `--ignore-cron`.
    pub(crate) fn until(&mut self, node: &Node, table: &Table, is_borrowed: bool) -> Result<Timestamp> {
        let limits = self.limits;
        let schedule = &node.model.schedule;
        let scheduled = match limits.ignore_cron && !is_borrowed {
            true => limits.now,
            false => self.last_run(&schedule.cron, &node.model)?,
        };
        let replaced = limits.replaced_ends.get(node.name()).copied().unwrap_or(Timestamp::MIN);
        let due = scheduled.max(replaced).max(stale_end(table));
        let limit = limits.ends.get(node.name()).copied().or(limits.end).unwrap_or(Timestamp::MAX);
        let limit = if limits.ends_with_prod { limit.max(stale_end(table)) } else { limit };
        let until = due.min(limit).min(self.model_end(&node.model)?);
        Ok(if schedule.allow_partials { until } else { schedule.unit.floor(until) })
    }

    /// Where this command's window starts for a model, if it has one.
    pub(crate) fn window_start(&self, node: &Node, until: Timestamp) -> Option<Timestamp> {
        let unit = node.model.schedule.unit;
        self.limits.start.map(|start| match self.limits.min_intervals {
            0 => unit.floor(start),
            count => unit.floor(start).min(unit.shift(until, -i64::from(count))),
        })
    }

    /// What this command would compute for the table if no parent were behind. One that is borrowed from prod keeps to
    /// its cron, and is not left with a hole before the window.
    pub(crate) fn wanted(&mut self, node: &Node, table: &Table, is_borrowed: bool) -> Result<RangeSet> {
        let schedule = &node.model.schedule;
        let unit = schedule.unit;
        let built = &table.built;
        let first = Self::first(node, table);
        let until = self.until(node, table, is_borrowed)?;
        let window = self.window_start(node, until).filter(|_| !node.model.depends_on_past());
        let reached = if is_borrowed { table.end().unwrap_or(first) } else { Timestamp::MAX };
        let window = window.map(|start| if start < until { start.min(reached) } else { start });
        let bounds = TimeRange::new(window.map_or(first, |start| start.max(first)), until);

        let mut held = built.ledger.clone();
        if built.partial_until.is_some_and(|partial| partial >= until && unit.floor(partial) == unit.floor(until)) {
            held = held.union(&TimeRange::new(unit.floor(until), until).into());
        }
        let mut missing = RangeSet::from(bounds).minus(&held);
        if let Some(only) = &self.limits.only {
            missing = only.get(node.name()).map(|ranges| missing.intersect(ranges)).unwrap_or_default();
        }
        Ok(Self::with_lookback(node, table, &missing, until))
    }

    /// What computing some ranges brings along, up to `until`.
    pub(crate) fn with_lookback(node: &Node, table: &Table, ranges: &RangeSet, until: Timestamp) -> RangeSet {
        let unit = node.model.schedule.unit;
        let lookback = -i64::from(node.model.schedule.lookback);
        let to_the_end = table.history == History::Running;
        let extended = ranges.map(|range| {
            TimeRange::new(unit.shift(range.start, lookback), if to_the_end { until } else { unit.ceil(range.end) })
        });
        extended.within(TimeRange::new(Self::first(node, table), until))
    }
}

fn stale_end(table: &Table) -> Timestamp {
    table.built.stale.hull().map_or(Timestamp::MIN, |stale| stale.end)
}
