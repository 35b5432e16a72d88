//! What a user sees when a project, a command or the warehouse is wrong.

use crate::support::{BY_DAY, Project};

#[test]
fn one_run_reports_every_broken_file_with_its_place_and_a_hint() {
    let mut project = Project::duckdb();
    project.with_trips().edit("fares", "kind FULL", "kind FULL, onwer transport");
    project.edit("board", "kind VIEW", "kind VIEW, cron '@daily', cron '@hourly'");
    project.model("open", "kind FULL", "SELECT 'never closed");
    project.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
    project.model("undated", BY_DAY, "SELECT id FROM src.trips");
    project.write("models/again.sql", "MODEL (name city.trips);\nSELECT 1 AS one");
    let outcome = project.plan_fails(&[]);
    insta::assert_snapshot!(outcome.stderr);
    assert_eq!(outcome.stdout, "");
    assert!(project.relations("sqlweir").is_empty());
}

#[test]
fn a_cycle_is_shown_as_a_chain() {
    let mut project = Project::duckdb();
    project.with_trips().edit("trips", "src.trips", "city.board");
    insta::assert_snapshot!(project.plan_fails(&[]).stderr);
}

on_each_engine! {
    fn a_query_that_the_warehouse_rejects_is_refused_before_anything_is_built(project) {
        project.with_trips().edit("board", "total", "no_such_function(total)");
        project.plan_fails(&[]).says(&["error: city.board:", "no_such_function", "models/board.sql:6"]);
        assert!(project.relations("sqlweir__city").is_empty());
    }
}

#[test]
fn a_locked_file_gets_a_plain_sentence_and_rendering_goes_on() {
    let mut project = Project::duckdb();
    project.with_trips();
    let _holder = project.warehouse.connect();
    let attempt = |arguments: &[&str]| project.finish(project.command(arguments).spawn().unwrap());
    let plan = attempt(&["plan", "--auto-apply"]);
    assert_eq!(plan.says(&["town.duckdb", "another process"]).code, 1);
    assert!(!plan.stderr.contains("IO Error"), "{}", plan.stderr);
    assert_eq!(attempt(&["render", "city.board"]).code, 0);
}

#[test]
fn wrong_arguments_say_what_was_meant() {
    let mut project = Project::duckdb();
    project.with_trips();
    project.fails(&["run"]).says(&["there is no environment `prod`", "sqlweir plan"]);
    project.plan(&[]);
    project.fails(&["run", "prodd"]).says(&["did you mean `prod`?"]);
    project.fails(&["render", "city.bord"]).says(&["did you mean `city.board`?"]);
    project.fails(&["table_name", "fares"]).says(&["did you mean `city.fares`?"]);
    project.fails(&["run", "--start", "soon"]).says(&["--start", "`soon` is not a date"]);
    project.fails(&["run", "--execution-time", "noon"]).says(&["--execution-time"]);
    project.fails(&["--gateway", "tset", "info"]).says(&["did you mean `test`?"]);
    project.fails(&["-p", "nowhere", "info"]).says(&["nowhere"]);
    project.fails(&["format"]).says(&["does not have SQLMesh's `format` command"]);
    assert_eq!(project.answer(&["pln"], "").says(&["plan"]).code, 2);
    assert_eq!(project.answer(&["plan", "--no-such-flag"], "").code, 2);
}
