//! `cargo xtask bench --cluster`: a Trino coordinator and two workers, with the state in PostgreSQL.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::tool::{Cost, Tool};
use crate::engines::server::free_port;
use crate::engines::{postgres, trino};
use crate::shell;

const PLAN: &[&str] = &["plan", "--auto-apply", "--no-prompts"];
/// The source has ten days. These are the mornings after its eighth, its ninth and its last.
const DAYS: [&str; 3] = ["2024-01-09T06:00:00", "2024-01-10T06:00:00", "2024-01-11T06:00:00"];
const MOST_MEGABYTES: u64 = 100;
const PATIENCE: Duration = Duration::from_secs(600);
const IN_RANGE: &str = "WHERE day BETWEEN @start_date AND @end_date";
/// It computes nothing itself, and soon gives up on a worker.
const COORDINATOR: &str = "node-scheduler.include-coordinator=false\nquery.remote-task.max-error-duration=20s\n";

struct Cluster<'a> {
    ours: Tool<'a>,
    port: u16,
    state: Value,
}

/// A project in a folder of its own. Its name starts those of its schemas.
struct Project {
    name: String,
    folder: tempfile::TempDir,
}

pub(super) fn run(ours: Tool<'_>, theirs: Option<Tool<'_>>, rows: u64) -> Result<()> {
    ensure!(rows > 0 && rows.is_multiple_of(100_000), "the rows must be a multiple of 100,000");
    let state = postgres::start()?;
    let home = tempfile::tempdir()?;
    let port = free_port()?;
    let _coordinator = trino::start_node(home.path(), port, port, COORDINATOR)?;
    let _worker = trino::start_node(home.path(), free_port()?, port, "")?;
    let doomed_port = free_port()?;
    let doomed = trino::start_node(home.path(), doomed_port, port, "")?;
    let key = |name: &str| state.connection[name].clone();
    let state = json!({
        "type": "postgres", "host": key("host"), "port": key("port"), "user": key("user"), "password": key("password"),
        "database": key("database"),
    });
    let cluster = Cluster { ours, port, state };
    let idle = cluster.project("idle", None)?;
    cluster.wait_for_nodes(&idle, 3)?;

    println!("| Source rows | First plan | One-day run | Rows read by each worker |\n|---|---|---|---|");
    let (_, _, few) = cluster.build_and_run("small", rows / 10)?;
    let (project, local, many) = cluster.build_and_run("large", rows)?;
    ensure!(many < MOST_MEGABYTES && many * 10 <= few * 12, "sqlweir's memory went from {few} MB to {many} MB");
    if let Some(theirs) = theirs {
        println!("\n| 40 models | First plan | Statements | One-day run | Statements |\n|---|---|---|---|---|");
        cluster.forty_models("sqlmesh", theirs, &idle)?;
        cluster.forty_models("sqlweir", ours, &idle)?;
    }
    cluster.lose_a_worker(&project, &local, doomed_port, || drop(doomed))
}

impl Project {
    fn root(&self) -> &Path {
        self.folder.path()
    }

    fn model(&self, name: &str, properties: &str, query: &str) -> Result<()> {
        let text = format!("MODEL (name $shop.{name}, {properties});\n{query}").replace("$shop", &self.name);
        Ok(fs::write(self.root().join(format!("models/{name}.sql")), text)?)
    }

    fn write_models(&self) -> Result<()> {
        let by_day = "kind INCREMENTAL_BY_TIME_RANGE (time_column day), partitioned_by day, \
                      audits (not_null(columns := (id, amount)))";
        self.model("orders", by_day, &format!("SELECT id, item, amount, day FROM $shop_raw.events {IN_RANGE}"))?;
        let latest = format!("SELECT item, MAX(id) AS id FROM $shop.orders {IN_RANGE} GROUP BY item");
        self.model("latest", "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key item)", &latest)?;
        self.model("totals", "kind FULL", "SELECT item, SUM(amount) AS amount FROM $shop.orders GROUP BY item")
    }
}

impl Cluster<'_> {
    /// An empty project on the cluster, or else on a connection that holds its own state.
    fn project(&self, name: &str, connection: Option<Value>) -> Result<Project> {
        let trino = json!({
            "type": "trino", "host": "127.0.0.1", "port": self.port, "http_scheme": "http", "user": "bench",
            "catalog": "iceberg",
        });
        let gateway = connection.map_or_else(
            || json!({"connection": trino, "state_connection": self.state, "state_schema": format!("{name}_state")}),
            |connection| json!({ "connection": connection }),
        );
        let defaults = json!({"dialect": gateway["connection"]["type"], "start": "2024-01-01"});
        let config = json!({"gateways": {"main": gateway}, "default_gateway": "main", "model_defaults": defaults});
        let project = Project { name: name.into(), folder: tempfile::tempdir()? };
        fs::create_dir(project.root().join("models"))?;
        fs::write(project.root().join("config.yaml"), config.to_string())?;
        Ok(project)
    }

    /// No cell may be empty, or have a space.
    fn query(&self, project: &Project, sql: &str) -> Result<Vec<Vec<String>>> {
        let mut command = self.ours.command(project.root(), DAYS[0]);
        let table = shell::read(command.args(["fetchdf", &sql.replace("$shop", &project.name)]))?;
        Ok(table.lines().skip(1).map(|line| line.split_whitespace().map(String::from).collect()).collect())
    }

    fn wait_for(&self, what: &str, mut has_come: impl FnMut() -> Result<bool>) -> Result<()> {
        let began = Instant::now();
        while !has_come()? {
            ensure!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(())
    }

    fn wait_for_nodes(&self, project: &Project, count: usize) -> Result<()> {
        let active = "SELECT node_id FROM system.runtime.nodes WHERE state = 'active'";
        self.wait_for("the nodes", || Ok(self.query(project, active).is_ok_and(|nodes| nodes.len() == count)))
    }

    /// Fills `events` from a relation with the numbers `n`.
    fn fill(&self, project: &Project, options: &str, numbers: &str, day: &str) -> Result<()> {
        let list = format!("n AS id, n % 9973 AS item, n * 7 % 1009 AS amount, {day} AS day");
        self.query(project, "CREATE SCHEMA $shop_raw")?;
        self.query(project, &format!("CREATE TABLE $shop_raw.events {options} AS SELECT {list} FROM {numbers}"))
            .map(drop)
    }

    fn fill_on_cluster(&self, project: &Project, rows: u64) -> Result<()> {
        let numbers = format!(
            "(SELECT a * 10000 + b AS n FROM UNNEST(SEQUENCE(0, {})) AS x (a), UNNEST(SEQUENCE(0, 9999)) AS y (b))",
            rows / 10_000 - 1
        );
        self.fill(project, "WITH (partitioning = ARRAY['day'])", &numbers, "DATE_ADD('day', n % 10, DATE '2024-01-01')")
    }

    /// Counts and sums that each column of each of prod's rows goes into.
    fn digest(&self, project: &Project) -> Result<Vec<Vec<String>>> {
        let parts = [
            ("orders", "(id * 31 + item * 17 + amount) % 1000003 * EXTRACT(DAY FROM day)"),
            ("latest", "id % 1000003 * (item + 1)"),
            ("totals", "amount % 1000003 * (item + 1)"),
        ];
        let parts = parts.map(|(model, mix)| format!("SELECT '{model}', COUNT(*), SUM({mix}) FROM $shop.{model}"));
        self.query(project, &format!("{} ORDER BY 1", parts.join(" UNION ALL ")))
    }

    /// The project on the cluster, the same on DuckDB, and the most memory that sqlweir took for the first.
    fn build_and_run(&self, name: &str, rows: u64) -> Result<(Project, Project, u64)> {
        let project = self.project(name, None)?;
        let local = self.project(name, Some(json!({"type": "duckdb", "database": "warehouse.duckdb"})))?;
        self.fill_on_cluster(&project, rows)?;
        self.fill(&local, "", &format!("RANGE({rows}) AS x (n)"), "DATE '2024-01-01' + CAST(n % 10 AS INTEGER)")?;
        let work = |project: &Project| -> Result<[Cost; 2]> {
            project.write_models()?;
            Ok([self.ours.time(project.root(), DAYS[0], PLAN)?, self.ours.time(project.root(), DAYS[1], &["run"])?])
        };
        let [plan, run] = work(&project)?;
        let shares = "SELECT SUM(t.raw_input_rows) FROM system.runtime.tasks AS t \
            JOIN system.runtime.queries AS q USING (query_id) JOIN system.runtime.nodes AS n USING (node_id) \
            WHERE NOT n.coordinator AND q.query LIKE 'CREATE%sqlweir model=$shop.%' GROUP BY node_id";
        let shares = self.query(&project, shares)?.concat();
        ensure!(shares.len() == 2 && !shares.contains(&"0".into()), "not both workers did work: {shares:?}");
        work(&local)?;
        ensure!(self.digest(&project)? == self.digest(&local)?, "the cluster's data is not DuckDB's");
        println!("| {rows} | {plan} | {run} | {} |", shares.join(" and "));
        Ok((project, local, plan.megabytes.max(run.megabytes)))
    }

    /// Kills a worker while it writes a batch of the first model, on which the others wait.
    fn lose_a_worker(&self, project: &Project, local: &Project, port: u16, kill: impl FnOnce()) -> Result<()> {
        let before = self.digest(project)?;
        let mut command = self.ours.command(project.root(), DAYS[2]);
        let mut run = command.arg("run").stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let writing = format!(
            "SELECT 1 FROM system.runtime.tasks AS t JOIN system.runtime.queries AS q USING (query_id) \
             WHERE t.node_id = 'node{port}' AND t.state = 'RUNNING' \
             AND REGEXP_LIKE(q.query, '(?s)^(CREATE|INSERT).*model=$shop.orders ')"
        );
        self.wait_for("a batch on the worker", || match run.try_wait()? {
            Some(_) => bail!("the run ended before a worker could be killed; try more rows"),
            None => Ok(!self.query(project, &writing)?.is_empty()),
        })?;
        kill();
        ensure!(!run.wait()?.success(), "the run outlived its worker; try more rows");
        self.wait_for_nodes(project, 2)?;
        let between = self.digest(project)?;
        self.ours.time(project.root(), DAYS[2], &["run"])?;
        self.ours.time(local.root(), DAYS[2], &["run"])?;
        let after = self.digest(local)?;
        let is_whole = between.iter().all(|model| before.contains(model) || after.contains(model));
        ensure!(is_whole, "losing a worker left part of a batch in prod");
        ensure!(self.digest(project)? == after, "after the rerun, the cluster's data is not DuckDB's");
        println!("\nA worker was killed in mid-batch. The run failed with prod whole, and a rerun gave DuckDB's data.");
        Ok(())
    }

    /// Ten chains of an audited incremental model, another without audits, a FULL model and a view.
    fn forty_models(&self, name: &str, tool: Tool<'_>, idle: &Project) -> Result<()> {
        let project = self.project(name, None)?;
        self.fill_on_cluster(&project, 100_000)?;
        let by_day = "kind INCREMENTAL_BY_TIME_RANGE (time_column day)";
        for chain in 0..10 {
            let orders = format!("SELECT id, item, amount + {chain} AS amount, day FROM $shop_raw.events {IN_RANGE}");
            let daily = format!("SELECT day, SUM(amount) AS amount FROM $shop.orders{chain} {IN_RANGE} GROUP BY day");
            let total = format!("SELECT SUM(amount) AS amount FROM $shop.daily{chain}");
            project.model(
                &format!("orders{chain}"),
                &format!("{by_day}, audits (not_null(columns := (id)))"),
                &orders,
            )?;
            project.model(&format!("daily{chain}"), by_day, &daily)?;
            project.model(&format!("total{chain}"), "kind FULL", &total)?;
            project.model(&format!("report{chain}"), "kind VIEW", &format!("SELECT amount FROM $shop.total{chain}"))?;
        }
        let step = |now: &str, arguments: &[&str]| -> Result<String> {
            let before = self.statements_so_far(idle)?;
            let cost = tool.time(project.root(), now, arguments)?;
            Ok(format!("{cost} | {}", self.statements_so_far(idle)? - before - 1))
        };
        println!("| {name} | {} | {} |", step(DAYS[0], PLAN)?, step(DAYS[1], &["run"])?);
        Ok(())
    }

    /// A query's id has a running number.
    fn statements_so_far(&self, idle: &Project) -> Result<u64> {
        let latest = "SELECT SPLIT_PART(MAX(query_id), '_', 3) FROM system.runtime.queries";
        self.query(idle, latest)?.concat().concat().parse().context("a query's id has no number")
    }
}
