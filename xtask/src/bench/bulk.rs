//! Loading a large seed and destroying a large deployment, each against the warehouse alone.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::floor::seconds;
use super::growth::{NOW, PLAN, seed};
use super::project::{Layered, configure};
use super::tool::Tool;
use crate::engines::postgres;
use crate::engines::python::Environment;

const READ_CSV: &str = r#"
import duckdb, time
began = time.perf_counter()
with duckdb.connect("alone.duckdb") as database:
    database.execute("SET enable_progress_bar = false")
    database.execute("CREATE TABLE seed AS FROM read_csv('rows.csv')")
print(time.perf_counter() - began)
"#;

/// A view is younger than what it reads.
const BARE_DROPS: &str = r#"
import json, psycopg2, sys, time
connection = psycopg2.connect(**json.loads(sys.argv[1]))
connection.autocommit = True
cursor = connection.cursor()
cursor.execute("""
    SELECT format('DROP %s %s', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, oid::regclass) FROM pg_class
    WHERE relkind IN ('r', 'v') AND relnamespace::regnamespace::text ~ 'layer|^sqlmesh$' ORDER BY oid DESC
""")
drops = cursor.fetchall()
began = time.perf_counter()
for (drop,) in drops:
    cursor.execute(drop)
print(time.perf_counter() - began)
"#;

pub(super) fn run(tool: Tool<'_>, python: &Environment, models: usize) -> Result<()> {
    println!("| Seed | First plan | Against `read_csv` | Plan with no changes |\n|---|---|---|---|");
    for megabytes in [0, 200] {
        let folder = tempfile::tempdir()?;
        let root = folder.path();
        configure(root)?;
        seed(root, megabytes)?;
        // A file that has only just been written is hashed by every command.
        std::thread::sleep(Duration::from_secs(3));
        let first = tool.time(root, NOW, &PLAN)?;
        let again = tool.median(root, NOW, &PLAN)?;
        let alone = seconds(python, root, &[READ_CSV])?;
        println!("| {megabytes} MB | {first} | {:.2}× of {alone:.2} s | {again} |", first.seconds / alone);
    }

    println!("\n| Models on PostgreSQL | `destroy` | Against bare `DROP`s |\n|---|---|---|");
    for count in [models / 2, models * 5] {
        let server = postgres::start()?;
        let folder = tempfile::tempdir()?;
        let root = folder.path();
        Layered::new(count).write(root)?;
        configure_postgres(root, &server.connection)?;
        tool.time(root, NOW, &PLAN)?;
        let destroy = tool.time(root, NOW, &["destroy", "--yes"])?;
        tool.time(root, NOW, &PLAN)?;
        let alone = seconds(python, root, &[BARE_DROPS, &server.connection.to_string()])?;
        println!("| {count} | {destroy} | {:.2}× of {alone:.2} s |", destroy.seconds / alone);
    }
    Ok(())
}

fn configure_postgres(root: &Path, keys: &Value) -> Result<()> {
    let mut connection = keys.clone();
    connection["type"] = json!("postgres");
    let config = json!({
        "gateways": {"local": {"connection": connection}},
        "model_defaults": {"dialect": "postgres", "start": "2024-01-01"},
    });
    Ok(fs::write(root.join("config.yaml"), serde_json::to_string_pretty(&config)?)?)
}
