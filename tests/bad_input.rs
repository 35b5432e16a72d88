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
        project.edit("board", "FROM city.fares", "FROM src.trips");
        project.fails(&["evaluate", "city.board"]).says(&["models/board.sql:6"]);
    }

    fn a_key_that_the_query_lacks_is_refused_before_a_later_batch_needs_it(project) {
        for properties in [
            "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key (id, zoen))",
            "kind INCREMENTAL_BY_PARTITION, partitioned_by zoen",
            "kind SCD_TYPE_2_BY_COLUMN (unique_key zoen, columns id)",
            "kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns zoen)",
        ] {
            project.model("keyed", properties, "SELECT 1 AS id, 2 AS zone");
            project.plan_fails(&[]).says(&["`zoen`", "models/keyed.sql:3", "did you mean `zone`?"]);
        }
    }

    fn a_statement_that_fails_the_switch_is_placed(project) {
        let statements = "ON_VIRTUAL_UPDATE_BEGIN;\nSELECT no_such_function();\nON_VIRTUAL_UPDATE_END;";
        project.model("one", "kind FULL", &format!("SELECT 1 AS id;\n{statements}"));
        project.plan_fails(&[]).says(&["prod was left as it was", "models/one.sql:8"]);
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
    project.fails(&["fetchdf", " ;"]).says(&["the statement is empty"]);
    project.fails(&["rewrite"]).says(&["does not have SQLMesh's `rewrite` command", "as a model"]);
    assert_eq!(project.answer(&["pln"], "").says(&["plan"]).code, 2);
    assert_eq!(project.answer(&["plan", "--no-such-flag"], "").code, 2);
}

#[test]
fn audit_arguments_that_check_nothing_get_a_warning() {
    let mut project = Project::duckdb();
    let audits = "audits (not_null(columns := (id, 'gap')), accepted_range(column := id, min_value := 5, max_v := 9))";
    project.model("one", audits, "SELECT 1 AS id, NULL::INT AS gap");
    project.plan(&[]).says(&["checks the text 'gap'", "has no argument `min_value`", "min_v", "models/one.sql:3"]);
}

#[test]
fn a_time_column_that_is_coarser_than_the_intervals_gets_a_warning() {
    let mut project = Project::duckdb();
    let query = |start: &str| format!("SELECT CURRENT_DATE AS day WHERE CURRENT_DATE >= {start}");
    project.model("lossy", &format!("{BY_DAY}, cron '@hourly'"), &query("@start_dt"));
    project.model("whole_days", &format!("{BY_DAY}, cron '@hourly'"), &query("@start_date"));
    project.model("daily", BY_DAY, &query("@start_dt"));
    let outcome = project.plan(&[]);
    outcome.says(&["city.lossy: the time column `day` has one value for a whole day"]);
    assert_eq!(outcome.stderr.matches("warning").count(), 1, "{}", outcome.stderr);
}

#[test]
fn settings_that_name_nothing_are_placed() {
    let mut project = Project::duckdb();
    project.with_trips();
    for setting in [
        "default_target_environment: ''",
        "physical_schema_mapping: {city: ''}",
        "linter: {enabled: true, rules: [nope]}",
    ] {
        project.configure(setting);
        project.plan_fails(&[]).says(&["config.yaml:7"]);
    }
}

#[test]
fn a_page_or_a_plan_replaces_only_its_own_kind_of_file() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    for (command, own) in [(["dag"].as_slice(), "page"), (&["plan", "--out"], "saved")] {
        for file in ["town.duckdb", "models/trips.sql"] {
            project.fails(&[command, &[file]].concat()).says(&[file, "is left as it is"]);
        }
        project.succeeds(&[command, &[own]].concat());
        project.succeeds(&[command, &[own]].concat());
    }
    project.plan(&[]).says(&["No changes"]);
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let mut project = Project::duckdb();
    project.with_trips();
    for arguments in [["render", "city.board"].as_slice(), &["plan", "--output", "json"]] {
        let full = std::fs::File::create("/dev/full").unwrap();
        let outcome = project.finish(project.command(arguments).stdout(full).spawn().unwrap());
        assert_eq!(outcome.says(&["cannot write the output"]).code, 1);
    }
}
