//! A real DuckLake, with its metadata in PostgreSQL unless a test says otherwise.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use sqlweir_core::adapter::{Access, Adapter, Driver, Purpose, Settings};

use super::concurrency::{GATE, Gate, PLAN, Running};
use crate::support::{Project, engine_keys};

const LIBRARY_PATH: &str = if cfg!(target_os = "macos") { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

fn library() -> String {
    engine_keys("DUCKLAKE")["library"].as_str().unwrap().into()
}

fn keys(catalogs: &Value) -> Value {
    let extensions = &engine_keys("DUCKLAKE")["extensions"];
    let settings = json!({ "extension_directory": extensions, "autoinstall_known_extensions": false });
    json!({ "catalogs": catalogs, "connector_config": settings })
}

/// The project's own database holds the metadata, and is also the catalog `server`. `changes` are to the lake's keys.
fn configure(project: &Project, changes: &Value) {
    let server = project.warehouse.connection();
    let pairs =
        [("host", "host"), ("port", "port"), ("user", "user"), ("password", "password"), ("dbname", "database")];
    let address = pairs.map(|(name, key)| format!("{name}={}", server[key].to_string().trim_matches('"'))).join(" ");
    let mut lake =
        json!({ "type": "ducklake", "path": format!("postgres:{address}"), "data_path": project.path("data") });
    lake.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let mut connection =
        keys(&json!({ "lake": lake, "server": { "type": "postgres", "path": address, "read_only": true } }));
    connection["type"] = "duckdb".into();
    let defaults = json!({ "dialect": "duckdb", "start": "2024-03-01" });
    let config = json!({ "gateways": { "test": { "connection": connection } }, "model_defaults": defaults });
    project.write("config.yaml", format!("{config:#}"));
}

fn lake(changes: &Value) -> Project {
    let mut project = Project::postgres();
    project.variables.push((LIBRARY_PATH, library()));
    configure(&project, changes);
    project.model("numbers", "kind FULL", "SELECT\nrange AS n -- a comment, which a view cannot take\nFROM range(100)");
    project
}

#[track_caller]
fn assert_total(project: &mut Project, relation: &str, total: u32) {
    project.succeeds(&["fetchdf", &format!("SELECT SUM(n) || '!' FROM {relation}")]).says(&[&format!("{total}!")]);
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn a_new_lake_is_created_only_when_a_plan_is_applied() {
    for changes in [json!({}), json!({ "path": "sqlite:lake.sqlite" }), json!({ "path": "lake.ducklake" })] {
        let mut project = lake(&changes);
        project.answer(&["plan"], "n\n").says(&["city.numbers"]);
        assert_eq!(project.relations("public"), [""; 0]);
        assert!(!project.path("lake.sqlite").exists() && !project.path("lake.ducklake").exists());
        assert_eq!(project.answer(&["plan"], "y\n").code, 0, "{changes}");
        assert_total(&mut project, "city.numbers", 4950);
    }
    lake(&json!({ "read_only": true })).fails(&["plan"]).says(&["cannot open catalog `lake`", "does not exist"]);
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn commands_on_one_lake_wait_for_locks_and_repeat_a_batch_that_lost_a_conflict() {
    let mut project = lake(&json!({}));
    project.plan(&[]);
    let gated =
        format!("SELECT n FROM postgres_query('server', 'SELECT 7 AS n FROM pg_advisory_xact_lock_shared({GATE})')");
    project.model("slow", "kind FULL", &gated);
    let mut gate = Gate::shut(&project);
    let holder = Running::start(&project, PLAN);
    gate.holds(1);
    // This changes the ledger's table while the holder's transaction is open.
    project.remove("slow");
    project.edit("numbers", "100", "5");
    project.plan(&["dev"]);
    project.wait_days(1);
    let run = Running::start(&project, &["run"]).waits_for("plan prod", &holder);
    drop(gate);
    holder.ends(0, "Applied");
    run.ends(0, "");
    assert_total(&mut project, "city.slow", 7);
    assert_total(&mut project, "city__dev.numbers", 10);
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn a_lake_whose_files_have_moved_needs_override_data_path() {
    let mut project = lake(&json!({}));
    project.plan(&[]);
    std::fs::rename(project.path("data"), project.path("moved")).unwrap();
    configure(&project, &json!({ "data_path": "moved" }));
    project.fails(&["run"]).says(&["does not match"]);
    configure(&project, &json!({ "data_path": "moved", "override_data_path": true }));
    assert_total(&mut project, "city.numbers", 4950);
    let elsewhere = project.command(&["run", "-p", ".."]).current_dir(project.path("models")).spawn().unwrap();
    project.finish(elsewhere).says(&["would start from a folder that is not the project's"]);
}

/// Checks something on the adapter of a lake in a file. The library is chosen when a process starts, so the test starts
/// itself again.
fn with_adapter(check: impl FnOnce(&dyn Adapter)) {
    if std::env::var(LIBRARY_PATH).ok() != Some(library()) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--ignored", "--exact", std::thread::current().name().unwrap()]).env(LIBRARY_PATH, library());
        let output = again.output().unwrap().stdout;
        let output = String::from_utf8_lossy(&output);
        return assert!(output.contains("1 passed"), "{output}");
    }
    let folder = tempfile::tempdir().unwrap();
    let keys = serde_json::from_value(keys(&json!({ "lake": "ducklake:lake.ducklake" }))).unwrap();
    check(sqlweir_duckdb::DuckDb.open(&Settings::new("duckdb", keys, folder.path())).unwrap().as_ref());
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn many_transactions_do_not_compact_the_lake() {
    with_adapter(|adapter| {
        let mut session = adapter.connect(Access::Write).unwrap();
        session.execute("CREATE TABLE t AS FROM range(100); INSERT INTO t FROM range(100)").unwrap();
        for _ in 0..500 {
            session.begin(Purpose::Write).and_then(|()| session.commit()).unwrap();
        }
        assert_eq!(session.query("FROM ducklake_list_files('lake', 't')").unwrap().rows.len(), 2);
    });
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn tables_are_created_soundly_while_another_session_reads() {
    with_adapter(|adapter| {
        let mut writer = adapter.connect(Access::Write).unwrap();
        let mut reader = adapter.connect(Access::Write).unwrap();
        writer.execute("CREATE SCHEMA a_schema_with_a_long_name; CREATE TABLE t (n INT)").unwrap();
        let writing = std::thread::spawn(move || {
            for number in 0..20 {
                writer.begin(Purpose::Write).unwrap();
                writer.execute(&format!("CREATE TABLE a_schema_with_a_long_name.t{number} (n INT)")).unwrap();
                writer.commit().unwrap();
            }
        });
        while !writing.is_finished() {
            reader.query("FROM t").unwrap();
            std::thread::sleep(Duration::from_millis(3));
        }
        writing.join().unwrap();
        let sound = reader.query("FROM lake.snapshots() WHERE changes::TEXT LIKE '%a_schema_with_a_long_name.t%'");
        assert_eq!(sound.unwrap().rows.len(), 20);
    });
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn a_lost_server_does_not_show_the_connection_string() {
    let mut project = lake(&json!({}));
    let database = project.warehouse.connection()["database"].as_str().unwrap().to_owned();
    project.plan(&[]);
    let gated = format!("FROM postgres_query('server', 'SELECT 7 AS n FROM pg_advisory_xact_lock_shared({GATE})')");
    project.model("slow", "kind FULL", &format!("SELECT n {gated}"));
    let mut gate = Gate::shut(&project);
    let plan = Running::start(&project, PLAN);
    gate.holds(1);
    Project::postgres().execute(&[&format!("DROP DATABASE {database} WITH (FORCE)")]);
    let output = plan.ends(1, "error");
    assert!(output.contains("***") && !output.contains("password="), "{output}");
}

#[test]
#[ignore = "needs DuckLake: run `cargo xtask test`"]
fn a_source_in_a_lake_is_watched_through_its_snapshots() {
    let mut project = lake(&json!({}));
    project.plan(&[]);
    project.succeeds(&["fetchdf", "CREATE TABLE main.counts AS SELECT 1 AS n"]);
    project.model("sum", "kind FULL, skip_unchanged true", "SELECT SUM(n) AS n FROM main.counts");
    project.plan(&[]);
    for (statements, total) in [
        ("INSERT INTO main.counts VALUES (2)", 3),
        ("UPDATE main.counts SET n = 5 WHERE n = 1", 7),
        ("DELETE FROM main.counts WHERE n = 2; CALL ducklake_expire_snapshots('lake', older_than => now())", 5),
        ("CREATE OR REPLACE TABLE main.counts AS SELECT 9 AS n", 9),
    ] {
        project.wait_days(1);
        project.run(&[]).says(&["city.sum skip"]);
        project.succeeds(&["fetchdf", statements]);
        project.wait_days(1);
        project.run(&[]);
        assert_total(&mut project, "city.sum", total);
    }
}
