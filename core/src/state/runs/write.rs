//! Writes one run's history, on a connection of its own that an interrupt leaves alone.

use std::sync::Arc;

use super::{BY_HEARTBEAT, BY_LOCK, Outcome, Run, RunBatch, columns, lock_name, word};
use crate::adapter::{Connection, Operation, Row, standard};
use crate::state::lock::try_session_lock;
use crate::state::{Collection, Store, ensure};
use crate::{Result, Timestamp};

/// How much of an error is stored. Four bytes for each character fit into Redshift's longest text.
const ERROR_CHARACTERS: usize = 4000;

pub(crate) struct RunWriter {
    store: Arc<Store>,
    connection: Box<dyn Connection>,
    id: String,
}

impl RunWriter {
    /// Stores the run as one that is running.
    pub(crate) fn begin(store: &Arc<Store>, run: &Run) -> Result<Self> {
        let mut connection = store.sessions.dedicated()?;
        let has_lock = try_session_lock(connection.as_mut(), &lock_name(&run.id))? == Some(true);
        let mut writer = Self { store: store.clone(), connection, id: run.id.clone() };
        let row = vec![
            Some(run.id.clone()),
            Some(run.command.clone()),
            run.environment.clone(),
            Some(run.user.clone()),
            Some(run.started_at.date_time()),
            None,
            Some(run.started_at.date_time()),
            Some(run.execution_time.date_time()),
            Some(word(&Outcome::Running)),
            None,
            Some(if has_lock { BY_LOCK } else { BY_HEARTBEAT }.into()),
        ];
        writer.insert(Collection::Runs, &[row]).map(|()| writer)
    }

    pub(crate) fn add(&mut self, batches: &[RunBatch]) -> Result<()> {
        let number = |count: Option<u64>| count.map(|count| count.to_string());
        let row = |batch: &RunBatch| {
            vec![
                Some(batch.run.clone()),
                Some(batch.model.to_string()),
                Some(word(&batch.action)),
                batch.range.map(|range| range.start.date_time()),
                batch.range.map(|range| range.end.date_time()),
                number(batch.intervals),
                Some(batch.started_at.date_time()),
                Some(format!("{:.6}", batch.seconds)),
                number(batch.rows),
                number(batch.bytes),
                batch.query_id.clone(),
                Some(word(&batch.outcome)),
                batch.error.as_deref().map(storable),
                batch.stored_in.clone(),
                serde_json::to_string(&batch.audits).ok().filter(|_| !batch.audits.is_empty()),
                Some(batch.snapshot.clone()),
                batch.reason.as_deref().map(storable),
                batch.saved_seconds.map(|seconds| format!("{seconds:.6}")),
            ]
        };
        self.insert(Collection::Batches, &batches.iter().map(row).collect::<Vec<_>>())
    }

    /// Says that the run is alive, which also keeps an idle connection from being cut.
    pub(crate) fn beat(&mut self) -> Result<()> {
        self.update(&[("seen_at", self.time(Timestamp::clock()))])
    }

    pub(crate) fn end(&mut self, outcome: Outcome, error: Option<&str>) -> Result<()> {
        let dialect = self.store.sessions.adapter().dialect();
        let now = self.time(Timestamp::clock());
        self.update(&[
            ("ended_at", now.clone()),
            ("seen_at", now),
            ("outcome", dialect.string(&word(&outcome))),
            ("error", error.map_or_else(|| "NULL".into(), |error| dialect.string(&storable(error)))),
        ])
    }

    /// Removes the runs that were last seen before a time, and the batches that began before it.
    pub(crate) fn prune(&mut self, before: Timestamp) -> Result<()> {
        for (collection, column) in [(Collection::Batches, "started_at"), (Collection::Runs, "seen_at")] {
            let documents = self.store.documents();
            let filter = format!("{} < {}", documents.column(column), self.time(before));
            self.apply(&Operation::Delete { table: documents.table(collection), filter: Some(filter) })?;
        }
        Ok(())
    }

    fn time(&self, time: Timestamp) -> String {
        let dialect = self.store.sessions.adapter().dialect();
        format!("CAST({} AS {})", dialect.string(&time.date_time()), dialect.types.timestamp)
    }

    fn update(&mut self, values: &[(&str, String)]) -> Result<()> {
        let documents = self.store.documents();
        let values = values.iter().map(|(column, value)| format!("{} = {value}", documents.column(column)));
        let statement = format!(
            "UPDATE {} SET {} WHERE {} = {}",
            documents.adapter.object_sql(&documents.table(Collection::Runs)),
            values.collect::<Vec<_>>().join(", "),
            documents.column("run_id"),
            documents.adapter.dialect().string(&self.id),
        );
        self.apply(&Operation::Sql(statement))
    }

    fn insert(&mut self, collection: Collection, rows: &[Row]) -> Result<()> {
        let documents = self.store.documents();
        let columns = columns(collection, documents.adapter.dialect());
        let inserts = standard::literal_inserts(documents.adapter, &documents.table(collection), &columns, rows);
        inserts.iter().try_for_each(|insert| self.apply(insert))
    }

    /// Asking for the tables only after a failure saves each run a round trip.
    fn apply(&mut self, operation: &Operation) -> Result<()> {
        const BOTH: [Collection; 2] = [Collection::Batches, Collection::Runs];
        let Self { store, connection, .. } = self;
        let operations = std::slice::from_ref(operation);
        match store.sessions.retry(|| connection.apply(operations)) {
            Err(error) if !error.is_fatal() => ensure(connection.as_mut(), &store.documents(), &BOTH)?,
            outcome => return outcome,
        }
        store.sessions.retry(|| connection.apply(operations))
    }
}

fn storable(error: &str) -> String {
    error.chars().filter(|character| *character != '\0').take(ERROR_CHARACTERS).collect()
}
