//! Reads the history of runs. A state that has none yet gives an empty one.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use super::{BY_LOCK, Outcome, Run, RunBatch, columns, lock_name, word};
use crate::adapter::Row;
use crate::base::time::SECOND;
use crate::state::lock::{LIFETIME, try_session_lock};
use crate::state::{Collection, Store};
use crate::{Action, Error, Result, TimeRange, Timestamp};

/// How long a model's batches of one size have taken on average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Timing {
    /// 0 for a model that is not incremental.
    pub(crate) intervals: u64,
    pub(crate) seconds: f64,
}

impl Store {
    /// The latest runs whose ids start with a text, newest first.
    pub(crate) fn load_runs(&self, id: &str, limit: u64) -> Result<Vec<Run>> {
        let documents = self.documents();
        let dialect = documents.adapter.dialect();
        let [run_id, started_at] = ["run_id", "started_at"].map(|name| documents.column(name));
        let rows = self.history_rows(&format!(
            "{} WHERE SUBSTRING({run_id}, 1, {}) = {} ORDER BY {started_at} DESC LIMIT {limit}",
            self.select_all(Collection::Runs),
            id.chars().count(),
            dialect.string(id),
        ))?;
        let mut runs = rows.into_iter().map(|row| self.run(row)).collect::<Result<Vec<_>>>()?;
        for runs in runs.chunks_mut(1000) {
            let ids: Vec<_> = runs.iter().map(|run| dialect.string(&run.id)).collect();
            let all = self.select_all(Collection::Batches);
            let mut batches: HashMap<String, Vec<RunBatch>> = HashMap::new();
            for row in
                self.history_rows(&format!("{all} WHERE {run_id} IN ({}) ORDER BY {started_at}", ids.join(", ")))?
            {
                let batch = batch(row).ok_or_else(damaged)?;
                batches.entry(batch.run.clone()).or_default().push(batch);
            }
            runs.iter_mut().for_each(|run| run.batches = batches.remove(&run.id).unwrap_or_default());
        }
        Ok(runs)
    }

    /// The latest batch of each [snapshot](super::snapshot_key), where that one failed.
    pub(crate) fn load_failures(&self) -> Result<HashMap<String, RunBatch>> {
        let documents = self.documents();
        let [key, started_at, outcome, place] =
            ["snapshot_key", "started_at", "outcome", "place"].map(|name| documents.column(name));
        let [failed, interrupted] =
            [Outcome::Failed, Outcome::Interrupted].map(|outcome| documents.adapter.dialect().string(&word(&outcome)));
        let list = self.column_list(Collection::Batches);
        let rows = self.history_rows(&format!(
            "SELECT {list} FROM (\
             SELECT {list}, ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY {started_at} DESC) AS {place} \
             FROM {} WHERE {outcome} <> {interrupted}) AS {} WHERE {place} = 1 AND {outcome} = {failed}",
            self.table_sql(Collection::Batches),
            documents.column("ranked"),
        ))?;
        rows.into_iter()
            .map(|row| batch(row).map(|batch| (batch.snapshot.clone(), batch)).ok_or_else(damaged))
            .collect()
    }

    /// For each [snapshot](super::snapshot_key), its batches in the latest run that had any, oldest first.
    pub(crate) fn load_latest_batches(&self) -> Result<HashMap<String, Vec<RunBatch>>> {
        let documents = self.documents();
        let [key, started_at, run_id, latest] =
            ["snapshot_key", "started_at", "run_id", "latest"].map(|name| documents.column(name));
        let list = self.column_list(Collection::Batches);
        let rows = self.history_rows(&format!(
            "SELECT {list} FROM (\
             SELECT {list}, FIRST_VALUE({run_id}) OVER (PARTITION BY {key} ORDER BY {started_at} DESC \
             ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS {latest} \
             FROM {}) AS {} WHERE {run_id} = {latest} ORDER BY {started_at}",
            self.table_sql(Collection::Batches),
            documents.column("ranked"),
        ))?;
        let mut batches: HashMap<String, Vec<RunBatch>> = HashMap::new();
        for row in rows {
            let batch = batch(row).ok_or_else(damaged)?;
            batches.entry(batch.snapshot.clone()).or_default().push(batch);
        }
        Ok(batches)
    }

    /// For each model, its batches in the latest `limit` runs of an environment that had any, oldest first.
    pub(crate) fn load_recent_batches(&self, environment: &str, limit: u32) -> Result<Vec<RunBatch>> {
        let documents = self.documents();
        let [model, started_at, run_id, run_environment] =
            ["model", "started_at", "run_id", "environment"].map(|name| documents.column(name));
        let [id, began, place, chosen, ranked] =
            ["chosen_id", "began", "place", "chosen", "ranked"].map(|name| documents.column(name));
        let list = self.column_list(Collection::Batches);
        let runs = format!(
            "SELECT {run_id} AS {id}, {started_at} AS {began} FROM {} WHERE {run_environment} = {}",
            self.table_sql(Collection::Runs),
            documents.adapter.dialect().string(environment),
        );
        let rows = self.history_rows(&format!(
            "SELECT {list} FROM (\
             SELECT {list}, DENSE_RANK() OVER (PARTITION BY {model} ORDER BY {began} DESC, {id}) AS {place} \
             FROM {} JOIN ({runs}) AS {chosen} ON {run_id} = {id}) AS {ranked} \
             WHERE {place} <= {limit} ORDER BY {started_at}",
            self.table_sql(Collection::Batches),
        ))?;
        rows.into_iter().map(|row| batch(row).ok_or_else(damaged)).collect()
    }

    /// The times of the batches that computed rows, by the model's name and from the smallest size up.
    pub(crate) fn load_timings(&self) -> Result<HashMap<String, Vec<Timing>>> {
        let documents = self.documents();
        let dialect = documents.adapter.dialect();
        let [model, size, seconds, outcome, action] =
            ["model", "interval_count", "seconds", "outcome", "action"].map(|name| documents.column(name));
        let computing = [Action::Insert, Action::Refresh, Action::Load].map(|action| dialect.string(&word(&action)));
        let rows = self.history_rows(&format!(
            "SELECT {model}, {size}, AVG({seconds}) FROM {} WHERE {outcome} = {} AND {action} IN ({}) \
             GROUP BY {model}, {size}",
            self.table_sql(Collection::Batches),
            dialect.string(&word(&Outcome::Succeeded)),
            computing.join(", "),
        ))?;
        let mut timings: HashMap<String, Vec<Timing>> = HashMap::new();
        for row in rows {
            let Ok([Some(model), intervals, seconds]) = <[_; 3]>::try_from(row) else { continue };
            let timing = Timing { intervals: parsed(intervals).unwrap_or(0), seconds: parsed(seconds).unwrap_or(0.0) };
            timings.entry(model).or_default().push(timing);
        }
        timings.values_mut().for_each(|timings| timings.sort_by_key(|timing| timing.intervals));
        Ok(timings)
    }

    fn table_sql(&self, collection: Collection) -> String {
        self.sessions.adapter().object_sql(&self.documents().table(collection))
    }

    fn column_list(&self, collection: Collection) -> String {
        let dialect = self.sessions.adapter().dialect();
        dialect.quote_list(columns(collection, dialect).iter().map(|column| &column.name))
    }

    fn select_all(&self, collection: Collection) -> String {
        format!("SELECT {} FROM {}", self.column_list(collection), self.table_sql(collection))
    }

    fn history_rows(&self, query: &str) -> Result<Vec<Row>> {
        self.sessions.with(|connection| match connection.query(query) {
            Ok(result) => Ok(result.rows),
            Err(error) if error.is_fatal() => Err(error),
            Err(error) => match self.documents().missing(connection, &[Collection::Runs, Collection::Batches])?[..] {
                [] => Err(error.context("cannot read the history of runs")),
                _ => Ok(Vec::new()),
            },
        })
    }

    fn run(&self, row: Row) -> Result<Run> {
        let (mut run, signs) = run(row).ok_or_else(damaged)?;
        if run.outcome == Outcome::Running && !self.is_alive(&run.id, &signs)? {
            run.outcome = Outcome::Interrupted;
        }
        Ok(run)
    }

    /// A run lives by the same signs as the holder of a lock.
    fn is_alive(&self, run: &str, signs: &Signs) -> Result<bool> {
        self.sessions.with(|connection| {
            if connection.adapter().capabilities().single_process {
                return Ok(false);
            }
            let name = lock_name(run);
            match if signs.has_lock { try_session_lock(connection, &name)? } else { None } {
                Some(true) => connection.unlock(&name).map(|()| false),
                Some(false) => Ok(true),
                None => {
                    Ok((Timestamp::clock().micros() - signs.seen_at.micros()) / SECOND
                        <= LIFETIME.as_secs().cast_signed())
                }
            }
        })
    }
}

/// What shows whether a run is alive.
struct Signs {
    seen_at: Timestamp,
    has_lock: bool,
}

fn run(row: Row) -> Option<(Run, Signs)> {
    let [id, command, environment, user, started_at, ended_at, seen_at, execution_time, outcome, error, lives_by] =
        row.try_into().ok()?;
    let run = Run {
        id: id?,
        command: command?,
        environment,
        user: user?,
        started_at: parsed(started_at)?,
        ended_at: parsed(ended_at),
        execution_time: parsed(execution_time)?,
        outcome: named(outcome)?,
        error,
        batches: Vec::new(),
    };
    Some((run, Signs { seen_at: parsed(seen_at)?, has_lock: lives_by? == BY_LOCK }))
}

fn batch(row: Row) -> Option<RunBatch> {
    let [
        run,
        model,
        action,
        start,
        end,
        intervals,
        started_at,
        seconds,
        rows,
        bytes,
        query_id,
        outcome,
        error,
        stored_in,
        audits,
        snapshot,
        reason,
        saved_seconds,
    ] = row.try_into().ok()?;
    Some(RunBatch {
        run: run?,
        model: named(model)?,
        action: named(action)?,
        range: parsed(start).zip(parsed(end)).map(|(start, end)| TimeRange::new(start, end)),
        intervals: parsed(intervals),
        started_at: parsed(started_at)?,
        seconds: parsed(seconds)?,
        rows: parsed(rows),
        bytes: parsed(bytes),
        query_id,
        outcome: named(outcome)?,
        error,
        reason,
        saved_seconds: parsed(saved_seconds),
        stored_in,
        audits: audits.map_or(Ok(Vec::new()), |audits| serde_json::from_str(&audits)).ok()?,
        snapshot: snapshot?,
    })
}

fn parsed<T: std::str::FromStr>(cell: Option<String>) -> Option<T> {
    cell?.parse().ok()
}

fn named<T: DeserializeOwned>(cell: Option<String>) -> Option<T> {
    serde_json::from_value(cell?.into()).ok()
}

fn damaged() -> Error {
    Error::state("a row of the history of runs cannot be read")
        .with_hint("rows of `sqlweir_runs` and `sqlweir_batches` may be deleted, but not edited")
}
