//! Builds by hand the tables, the views and the state that SQLMesh leaves behind.

use serde_json::{Value, json};
use sqlweir_core::Timestamp;

use crate::support::{IN_RANGE, Project, TICK};

const TABLES: [(&str, &str); 5] = [
    ("_versions", "schema_version INT, sqlmesh_version TEXT"),
    (
        "_environments",
        "name TEXT, snapshots TEXT, finalized_ts BIGINT, catalog_name_override TEXT, gateway_managed BOOLEAN",
    ),
    ("_snapshots", "name TEXT, identifier TEXT, snapshot TEXT"),
    (
        "_intervals",
        "name TEXT, version TEXT, identifier TEXT, dev_version TEXT, created_ts BIGINT, start_ts BIGINT, end_ts BIGINT, \
         is_dev BOOLEAN, is_removed BOOLEAN, is_pending_restatement BOOLEAN",
    ),
    ("_auto_restatements", "snapshot_name TEXT, snapshot_version TEXT, next_auto_restatement_ts BIGINT"),
];
/// The CRC-32 of `1;2;0;0`, which are the hashes of every snapshot here.
const IDENTIFIER: &str = "1057892532";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    Added,
    AddedInDev,
    Removed,
}

pub(super) struct Deployment {
    schema: &'static str,
    mode: &'static str,
    members: Vec<Value>,
    pub(super) gateway_managed: bool,
    statements: Vec<String>,
}

impl Deployment {
    pub(super) fn new(schema: &'static str, mode: &'static str) -> Self {
        let mut statements = [schema, "city", "sqlmesh__city"].map(|name| format!("CREATE SCHEMA {name}")).to_vec();
        statements.extend(TABLES.map(|(name, columns)| format!("CREATE TABLE {schema}.{name} ({columns})")));
        statements.push(format!("INSERT INTO {schema}._versions VALUES (102, '0.236.1')"));
        Self { schema, mode, members: Vec::new(), gateway_managed: false, statements }
    }

    /// The models of [`Project::with_trips`], computed up to 3 March with tick 0.
    pub(super) fn with_trips(mut self) -> Self {
        let kind =
            json!({"name": "INCREMENTAL_BY_TIME_RANGE", "time_column": {"column": "\"day\"", "format": "%Y-%m-%d"}});
        let select = format!("SELECT id, zone, fare, day, {TICK} FROM src.trips WHERE");
        let trips = json!({"kind": kind, "query": {"sql": format!("{select} {IN_RANGE} -- by day")}});
        self.model("trips", trips, &format!("{select} id <= 3"));
        let fares = |source: &str| format!("select zone, sum(fare) as total, {TICK} from {source} group by zone");
        let node = json!({"kind": {"name": "FULL"}, "query": {"sql": fares("city.trips")}});
        self.model("fares", node, &fares(&self.table("trips")));
        let board = |source: &str| format!("SELECT zone, total FROM {source}");
        let node = json!({"kind": {"name": "VIEW", "materialized": false}, "query": {"sql": board("city.fares")}});
        self.model("board", node, &board(&self.table("fares")));
        self
    }

    fn table(&self, model: &str) -> String {
        if self.mode == "full" { format!("sqlmesh__city.city__{model}__7") } else { format!("city.{model}") }
    }

    /// Deploys `city.<name>` with some properties, and with the rows of a query.
    pub(super) fn model(&mut self, name: &str, properties: Value, rows: &str) {
        let statements = self.record(name, properties, rows);
        self.statements.extend(statements);
    }

    /// Puts a model into the state alone, and gives the statements that make its table and its view.
    pub(super) fn record(&mut self, name: &str, properties: Value, rows: &str) -> Vec<String> {
        let mut node = json!({"start": "2024-03-01", "source_type": "sql", "virtual_environment_mode": self.mode});
        node.as_object_mut().unwrap().extend(properties.as_object().unwrap().clone());
        let table = self.table(name);
        let object = if node["kind"]["name"] == "VIEW" { "VIEW" } else { "TABLE" };
        let mut statements = vec![format!("CREATE {object} {table} AS {rows}")];
        let view = format!("CREATE VIEW city.{name} AS SELECT * FROM {table}");
        statements.extend((self.mode == "full").then_some(view));

        let hashes =
            json!({"data_hash": "1", "metadata_hash": "2", "parent_data_hash": "0", "parent_metadata_hash": "0"});
        let full = format!("\"city\".\"{name}\"");
        let snapshot = json!({"name": full, "fingerprint": hashes, "version": "7", "node": node});
        self.insert("_snapshots", &format!("'{full}', '{IDENTIFIER}', {}", literal(&snapshot)));
        self.members.push(json!({"name": full, "fingerprint": hashes}));
        self.log(name, Entry::Added, 1..4);
        statements
    }

    /// Logs some days of March.
    pub(super) fn log(&mut self, model: &str, entry: Entry, days: std::ops::Range<u32>) {
        let [start, end] =
            [days.start, days.end].map(|day| format!("2024-03-{day:02}").parse::<Timestamp>().unwrap().micros() / 1000);
        let created = self.statements.len();
        let is_dev = entry == Entry::AddedInDev;
        let is_removed = entry == Entry::Removed;
        let key = format!("'\"city\".\"{model}\"', '7', '{IDENTIFIER}', '7'");
        self.insert("_intervals", &format!("{key}, {created}, {start}, {end}, {is_dev}, {is_removed}, FALSE"));
    }

    fn insert(&mut self, table: &str, values: &str) {
        self.statements.push(format!("INSERT INTO {}.{table} VALUES ({values})", self.schema));
    }

    pub(super) fn apply(mut self, project: &Project) {
        self.insert(
            "_environments",
            &format!("'prod', {}, 1, NULL, {}", literal(&json!(self.members)), self.gateway_managed),
        );
        project.execute(&self.statements.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

fn literal(json: &Value) -> String {
    format!("'{}'", json.to_string().replace('\'', "''"))
}

/// Every table and row of the state in the schema `sqlmesh`.
pub(super) fn dump(project: &Project) -> Vec<Vec<String>> {
    let rows = TABLES.map(|(name, _)| project.rows(&format!("SELECT * FROM sqlmesh.{name}")));
    [project.relations("sqlmesh")].into_iter().chain(rows).collect()
}
