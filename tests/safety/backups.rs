//! `state export` and `state import`.

use std::fs;

use serde_json::{Value, json};

use crate::support::mysql::Server;
use crate::support::{Engine, IN_RANGE, Project, Warehouse};

const EXPORT: [&str; 5] = ["state", "export", "-o", "state.json", "--no-confirm"];
const IMPORT: [&str; 5] = ["state", "import", "-i", "state.json", "--no-confirm"];

fn importing<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&IMPORT[..], more].concat()
}

/// Adds `city.log`, to which a batch that ran twice would append twice, plans, and exports.
fn export_with_log(project: &mut Project) -> u32 {
    project.with_trips().model(
        "log",
        "kind INCREMENTAL_UNMANAGED",
        &format!("SELECT id FROM src.trips WHERE {IN_RANGE}"),
    );
    let tick = project.plan(&[]).tick;
    project.succeeds(&EXPORT);
    tick
}

fn next_day(project: &mut Project) -> u32 {
    project.wait_days(1);
    project.run(&[]).tick
}

#[track_caller]
fn assert_logged_once(project: &Project, days: usize) {
    assert_eq!(project.rows("SELECT COUNT(*), MAX(id) FROM city.log"), [format!("{days}|{days}")]);
}

fn keep_state_in(project: &Project, state: &Value) {
    let gateway = json!({"connection": project.warehouse.connection(), "state_connection": state});
    project.configure_gateway(&gateway);
}

fn lose_state(project: &Project) {
    project.execute(&["DROP SCHEMA sqlweir CASCADE"]);
}

fn moves_there_and_back(project: &mut Project, state: &Value) {
    let mut ticks = vec![export_with_log(project)];
    keep_state_in(project, state);
    project.succeeds(&importing(&["--fail-on-warnings"])).says(&["1 environment (prod) and 4 tables"]);
    project.succeeds(&["plan", "--detailed-exitcode"]).says(&["No changes"]);
    project.succeeds(&["runs"]).says(&["plan", "succeeded"]);
    ticks.push(next_day(project));
    project.succeeds(&EXPORT);
    project.configure("");
    project.succeeds(&importing(&["--fail-on-warnings"]));
    project.succeeds(&["plan", "--detailed-exitcode"]);
    ticks.push(next_day(project));
    assert_eq!(project.ticks("city.trips"), ticks);
    assert_logged_once(project, 5);
    assert_eq!(project.rows("SELECT COUNT(*) FROM sqlweir.sqlweir_runs"), ["3"]);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn the_state_moves_to_postgres_and_back() {
    let mut project = Project::duckdb();
    let state = Warehouse::create(Engine::Postgres, project.root());
    moves_there_and_back(&mut project, &state.connection());
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn the_state_moves_to_mysql_and_back() {
    let server = Server::take();
    moves_there_and_back(&mut Project::duckdb(), &server.connection);
}

#[test]
fn a_file_that_is_cut_edited_or_foreign_changes_nothing() {
    let mut project = Project::duckdb();
    export_with_log(&mut project);
    let whole = fs::read_to_string(project.path("state.json")).unwrap();
    serde_json::from_str::<Value>(&whole).unwrap();
    lose_state(&project);
    let without_last_line = &whole[..whole.trim_end().rfind('\n').unwrap()];
    for (text, message) in [
        ("", "not an export"),
        (&whole[..whole.len() / 2], "cannot be read"),
        (without_last_line, "ends before its checksum"),
        (&whole.replacen("city.trips", "city.tripz", 1), "does not match its checksum"),
        (&whole.repeat(2), "goes on after"),
        (&whole.replacen(":1,", ":9,", 1), "newer sqlweir"),
        (r#"{"metadata": {"timestamp": "2024-03-04", "file_version": 1, "importable": true}}"#, "sqlweir adopt"),
    ] {
        project.write("state.json", text);
        project.fails(&IMPORT).says(&[message]);
        assert!(project.relations("sqlweir").is_empty());
    }
    project.write("state.json", whole.replace('\n', "\r\n"));
    project.fails(&IMPORT[..4]).says(&["nothing was imported"]);
    project.fails(&EXPORT).says(&["no state to export"]);
    project.succeeds(&IMPORT);
    project.fails(&["state", "export", "-o", "town.duckdb", "--no-confirm"]).says(&["not a file of text"]);
    project.fails(&["state", "export", "-o", "other.json", "--local"]).says(&["`--local` is not supported"]);
    project.succeeds(&["plan", "--detailed-exitcode"]);
}

#[test]
fn the_commit_table_tells_what_was_appended_since_the_export() {
    let mut project = Project::duckdb();
    export_with_log(&mut project);
    keep_state_in(&project, &json!({"type": "duckdb", "database": "first.duckdb"}));
    project.succeeds(&IMPORT);
    next_day(&mut project);
    keep_state_in(&project, &json!({"type": "duckdb", "database": "second.duckdb"}));
    project.succeeds(&IMPORT);
    next_day(&mut project);
    assert_logged_once(&project, 5);
}

#[test]
fn a_merge_that_counts_is_noticed_though_it_adds_no_row() {
    let mut project = Project::duckdb();
    let kind =
        "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id, when_matched (WHEN MATCHED THEN UPDATE SET n = target.n + 1))";
    project.model("counter", kind, "SELECT 1 AS id, 1 AS n");
    project.plan(&[]);
    project.succeeds(&EXPORT);
    next_day(&mut project);
    lose_state(&project);
    project.fails(&IMPORT).says(&["city.counter", "other values"]);
}

#[test]
fn an_export_of_one_environment_has_prod_and_no_other() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    for (name, old, new) in [("mine", "SUM(", "MAX("), ("theirs", "MAX(fare", "MIN(fare")] {
        project.edit("fares", old, new);
        project.plan(&[name]);
    }
    project.fails(&[&EXPORT[..], &["--environment", "mien"]].concat()).says(&["no environment `mien`"]);
    project.succeeds(&[&EXPORT[..], &["--environment", "mine"]].concat()).says(&["(mine, prod) and 5 tables"]);
    project.succeeds(&IMPORT);
    project.succeeds(&["environments"]).says(&["theirs"]);
    project.succeeds(&importing(&["--replace"]));
    assert!(!project.succeeds(&["environments"]).stdout.contains("theirs"));
    assert!(project.relations("city__theirs").is_empty());
}

on_each_engine! {
    fn the_state_moves_to_a_file_and_back(project) {
        moves_there_and_back(project, &json!({"type": "duckdb", "database": "moved.duckdb"}));
    }

    fn an_older_export_takes_prod_back_and_repeats_no_batch(project) {
        export_with_log(project);
        next_day(project);
        project.edit("fares", "SUM(", "MAX(");
        project.plan(&[]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        project.succeeds(&IMPORT).says(&["prod has been changed since the export, and stays"]);
        project.succeeds(&["plan", "--detailed-exitcode"]);

        project.succeeds(&importing(&["--replace"])).says(&["prod goes back", "no longer has the tables of city.fares"]);
        next_day(project);
        assert_eq!(project.board("city"), ["60", "90"]);
        assert_logged_once(project, 5);
        project.plan(&[]);
        assert_eq!(project.board("city"), ["40", "50"]);
    }

    fn a_lost_state_is_not_restored_over_rows_that_it_would_append_again(project) {
        export_with_log(project);
        next_day(project);
        project.edit("fares", "SUM(", "MAX(");
        project.plan(&[]);
        lose_state(project);
        project.fails(&IMPORT).says(&["city.log", "from 3 to 4", "--changed-tables"]);
        assert!(project.rows("SELECT name FROM sqlweir.sqlweir_tables").is_empty());
        project.succeeds(&importing(&["--changed-tables", "rebuild"])).says(&["views have changed", "city.board"]);
        next_day(project);
        assert_logged_once(project, 5);
        assert_eq!(project.board("city"), ["60", "90"]);
    }

    fn going_back_drops_no_column_that_a_table_has_gained(project) {
        export_with_log(project);
        project.edit("trips", "id, zone", "id, id + 1 AS following, zone");
        project.plan(&["--forward-only"]);
        next_day(project);
        project.fails(&importing(&["--replace"])).says(&["city.trips", "forward-only"]);
        project.succeeds(&importing(&["--replace", "--changed-tables", "keep"]));
        next_day(project);
        project.plan(&["--forward-only"]);
        assert_eq!(project.rows("SELECT following FROM city.trips WHERE id = 4"), ["5"]);
    }

    fn replacing_mends_a_damaged_state(project) {
        export_with_log(project);
        project.execute(&["UPDATE sqlweir.sqlweir_tables SET body = '{'", "DROP TABLE sqlweir.sqlweir_history"]);
        project.fails(&IMPORT).says(&["cannot be read", "--replace"]);
        project.succeeds(&importing(&["--replace"]));
        project.succeeds(&["plan", "--detailed-exitcode"]);
    }
}

#[test]
fn an_import_keeps_the_record_of_a_table_that_took_an_exported_ones_name() {
    // Which of two records comes first depends on their hashes.
    for seats in 3..=6 {
        let project = &mut Project::duckdb();
        let mut pin = |pin: &str, seats: u32| {
            let kind = format!("kind INCREMENTAL_UNMANAGED, physical_version '{pin}'");
            project.model("log", &kind, &format!("SELECT {seats} AS seats, n FROM src.clock"));
            project.plan(&[]);
            project.succeeds(if seats == 1 { &EXPORT[..] } else { &["janitor", "--ignore-ttl"] });
        };
        pin("one", 1);
        pin("two", 2);
        pin("one", seats);
        project.succeeds(&IMPORT);
        project.run(&[]).says(&["Nothing is due"]);
    }
}
