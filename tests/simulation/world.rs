//! A project over a DuckDB in memory, driven through the library.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use sqlweir_core::adapter::{Access, Adapter, Driver, Settings};
use sqlweir_core::{Options, RunOptions, Timestamp, Workspace};

use super::graph::Graph;

pub(super) const DAY: i64 = 86_400_000_000;

/// A row's cells by column, so that the order of the columns does not matter.
pub(super) type Row = BTreeMap<String, Option<String>>;

pub(super) struct World {
    pub(super) now: Timestamp,
    adapter: Arc<dyn Adapter>,
    folder: tempfile::TempDir,
}

impl World {
    /// It is the morning of 6 March 2024, and the source has two rows for each day from 1 March.
    pub(super) fn new(mode: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = format!(
            "gateways: {{test: {{connection: {{type: duckdb, concurrent_tasks: 1}}}}}}\n\
             virtual_environment_mode: {mode}\nenvironment_ttl: in 4 days\nsnapshot_ttl: in 2 days\n"
        );
        fs::write(folder.path().join("config.yaml"), config).unwrap();
        let settings = Settings::new("duckdb", serde_json::Map::new(), folder.path());
        let adapter = sqlweir_duckdb::DuckDb.open(&settings).unwrap();
        let world = Self { now: "2024-03-06T06:00:00".parse().unwrap(), adapter, folder };
        world.execute(
            "SET GLOBAL threads = 1; CREATE SCHEMA src; CREATE TABLE src.clock AS SELECT 0 AS n;
             CREATE TABLE src.events AS
             SELECT n::INT AS id, DATE '2024-03-01' + (n // 2)::INT AS day, n::INT AS a, -n::INT AS b FROM range(80) AS r(n)",
        );
        world
    }

    pub(super) fn write(&self, graph: &Graph) {
        let models = self.folder.path().join("models");
        if models.exists() {
            fs::remove_dir_all(&models).unwrap();
        }
        fs::create_dir(&models).unwrap();
        graph.files().for_each(|(name, text)| fs::write(models.join(name), text).unwrap());
    }

    /// The project as one command sees it.
    pub(super) fn open(&self) -> Workspace {
        Workspace::open(&Options::new(self.folder.path(), self.now), &|_| Ok(self.adapter.clone())).unwrap()
    }

    pub(super) fn execute(&self, statements: &str) {
        self.adapter.connect(Access::Write).unwrap().execute(statements).unwrap();
    }

    #[track_caller]
    pub(super) fn rows(&self, query: &str) -> BTreeSet<Row> {
        let answer = self.adapter.connect(Access::Write).unwrap().query(query);
        let answer = answer.unwrap_or_else(|error| panic!("{query}: {error}"));
        let (count, names) = (answer.rows.len(), answer.columns.into_iter());
        let rows: BTreeSet<Row> = answer.rows.into_iter().map(|cells| names.clone().zip(cells).collect()).collect();
        assert_eq!(rows.len(), count, "{query} has a row twice");
        rows
    }

    /// The tables and views that the environments publish, as `schema.name`.
    pub(super) fn published(&self) -> BTreeSet<String> {
        let query =
            "SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema LIKE 'city%'";
        self.rows(query).into_iter().flat_map(Row::into_values).flatten().collect()
    }

    /// The date some days before today.
    pub(super) fn days_ago(&self, days: i64) -> String {
        date(self.now.micros() - days * DAY)
    }

    /// The days that each model of an environment lacks, if it lacks any.
    pub(super) fn missing(&self, environment: &str) -> BTreeMap<String, BTreeSet<String>> {
        let mut options = RunOptions::default();
        options.environment = Some(environment.to_owned());
        let missing = self.open().check_intervals(&options).unwrap().into_iter();
        let days = missing.filter(|missing| !missing.ranges.is_empty()).map(|missing| {
            let ranges = missing.ranges.ranges().iter();
            let days = ranges.flat_map(|range| range.start.micros() / DAY..range.end.micros() / DAY);
            (missing.model.to_string(), days.map(|day| date(day * DAY)).collect())
        });
        days.collect()
    }
}

fn date(micros: i64) -> String {
    Timestamp::from_micros(micros).to_string()[..10].to_owned()
}
