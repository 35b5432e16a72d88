//! A project's folder, its warehouse and the time of day.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use sqlweir_core::adapter::{Access, Adapter, Connection, Rows, Settings};
use sqlweir_core::{Options, Result, RunOptions, Workspace};

use super::calendar::{Day, Time, day_of};
use super::fault::Trap;
use super::graph::Graph;
use super::table::Table;
use crate::support::tap::{Tap, pretend};
use crate::support::{Engine, Warehouse};

/// The days that each model of an environment lacks, if it lacks any.
pub(super) type Missing = BTreeMap<String, BTreeSet<Day>>;

pub(super) struct World {
    pub(super) now: Time,
    /// The number of the latest command, which `src.clock` holds.
    pub(super) tick: i64,
    pub(super) is_dev_only: bool,
    connection: RefCell<Box<dyn Connection>>,
    adapter: Arc<dyn Adapter>,
    /// Dropping it removes the database from its server. DuckDB's is in memory.
    _warehouse: Option<Warehouse>,
    folder: tempfile::TempDir,
}

impl World {
    /// It is the morning of 6 March 2024. There is no world on PostgreSQL unless a server has been started.
    pub(super) fn new(engine: Engine, mode: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = format!(
            "gateways: {{test: {{connection: {{type: {}, concurrent_tasks: 1}}}}}}\n\
             virtual_environment_mode: {mode}\nenvironment_ttl: in 4 days\nsnapshot_ttl: in 2 days\n",
            engine.name()
        );
        fs::write(folder.path().join("config.yaml"), config).unwrap();
        let warehouse = (engine != Engine::DuckDb).then(|| Warehouse::create(engine, folder.path()));
        let in_memory = || engine.driver().open(&Settings::new("duckdb", Default::default(), folder.path())).unwrap();
        let adapter = warehouse.as_ref().map_or_else(in_memory, Warehouse::adapter);
        let connection = RefCell::new(adapter.connect(Access::Write).unwrap());
        let world = Self {
            now: Time(6 * 24 + 6),
            tick: 0,
            is_dev_only: mode == "dev_only",
            connection,
            adapter,
            _warehouse: warehouse,
            folder,
        };
        if engine == Engine::DuckDb {
            // With so few rows, threads and optimizers cost more than they save.
            let optimizers =
                world.query("SELECT string_agg(name) FROM duckdb_optimizers()").rows[0][0].clone().unwrap();
            world.execute(&format!("SET GLOBAL threads = 1; SET GLOBAL disabled_optimizers = '{optimizers}'")).unwrap();
        }
        world.execute("CREATE SCHEMA src").unwrap();
        world.execute("CREATE TABLE src.clock AS SELECT 0 AS n").unwrap();
        world
    }

    pub(super) fn write(&self, graph: &Graph) {
        let models = self.folder.path().join("models");
        if models.exists() {
            fs::remove_dir_all(&models).unwrap();
        }
        fs::create_dir(&models).unwrap();
        for model in graph.models.values() {
            fs::write(models.join(format!("{}.sql", model.name())), graph.file(model.number)).unwrap();
        }
    }

    pub(super) fn write_file(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Adds top-level keys to the configuration.
    pub(super) fn configure(&self, extra: &str) {
        self.write_file("config.yaml", &(fs::read_to_string(self.folder.path().join("config.yaml")).unwrap() + extra));
    }

    pub(super) fn next_tick(&mut self) {
        self.tick += 1;
        self.execute(&format!("UPDATE src.clock SET n = {}", self.tick)).unwrap();
    }

    /// The project as one command sees it.
    pub(super) fn open(&self, trap: Option<&Trap>) -> Workspace {
        let tapped = trap.map(|trap| Tap::around(self.adapter.clone(), pretend::nothing, trap.hook()));
        let adapter = tapped.as_ref().unwrap_or(&self.adapter);
        Workspace::open(&Options::new(self.folder.path(), self.now.timestamp()), &|_| Ok(adapter.clone())).unwrap()
    }

    pub(super) fn execute(&self, statement: &str) -> Result<()> {
        self.connection.borrow_mut().execute(statement)
    }

    fn query(&self, query: &str) -> Rows {
        let answer = self.connection.borrow_mut().query(query);
        answer.unwrap_or_else(|error| panic!("unreadable view: {query}: {error}"))
    }

    pub(super) fn read(&self, name: &str) -> Table {
        Table::parse(name, self.query(&format!("SELECT * FROM {name}")))
    }

    /// The tables and views that the environments publish, as `schema.name`.
    pub(super) fn published(&self) -> BTreeSet<String> {
        let query =
            "SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema LIKE 'city%'";
        self.query(query).rows.into_iter().flatten().flatten().collect()
    }

    /// What sqlweir itself says that an environment lacks.
    pub(super) fn missing(&self, environment: &str) -> Missing {
        let mut options = RunOptions::default();
        options.environment = Some(environment.to_owned());
        let missing = self.open(None).check_intervals(&options).unwrap().into_iter();
        let days = missing.filter(|missing| !missing.ranges.is_empty()).map(|missing| {
            let days = missing.ranges.ranges().iter().flat_map(|range| day_of(range.start)..day_of(range.end));
            (missing.model.to_string(), days.collect())
        });
        days.collect()
    }
}
