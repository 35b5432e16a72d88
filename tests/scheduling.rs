//! What a scheduler needs: `ls`, `run --dry-run`, events, `--fail-on-warnings`, and the wheel's Python API.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Outcome, Project};

fn events(outcome: &Outcome) -> Vec<Value> {
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn models_are_listed_from_the_files_or_from_an_environment() {
    let project = &mut Project::duckdb();
    project.with_trips().edit("fares", "kind FULL", "kind FULL, owner ann, tags (money), audits (in_zones)");
    project.model("zones", "kind FULL", "SELECT 0 AS zone UNION ALL SELECT 1");
    project.write(
        "audits/zones.sql",
        "AUDIT (name in_zones);\nSELECT * FROM @this_model WHERE zone NOT IN (SELECT zone FROM city.zones);\n\
         AUDIT (name paid, standalone true);\nSELECT * FROM city.trips WHERE fare < 0",
    );
    project.write("models/odd.sql", "MODEL (name city.\"a|b: +c\", kind FULL);\nSELECT 1 AS one");
    assert_eq!(project.succeeds(&["ls", "+city.board"]).stdout, "city.trips\ncity.fares\ncity.board\n");
    project
        .succeeds(&["ls", "--long", "--select-model", "tag:money"])
        .says(&["city.fares  FULL  @daily  ann    money"]);
    project.fails(&["ls", "city.fare"]).says(&["did you mean `city.fares`"]);
    let fares = json!({
        "model": "city.fares", "selector": "city.fares", "kind": "FULL", "path": "models/fares.sql",
        "parents": ["city.trips"], "after": ["city.trips", "city.zones"], "sources": ["src.clock"],
        "cron": "@daily", "cron_tz": null, "interval_unit": "day",
        "owner": "ann", "description": null, "tags": ["money"], "audits": [{"audit": "in_zones", "blocking": true}],
    });
    assert_eq!(project.result(&["ls", "city.fares"]), json!({"models": [fares]}));

    let all = project.result(&["ls"]);
    for model in all["models"].as_array().unwrap() {
        assert_eq!(project.result(&["ls", model["selector"].as_str().unwrap()]), json!({"models": [model]}));
    }
    project.plan(&[]);
    project.remove("board");
    assert_eq!(project.result(&["ls", "--environment", "prod"]), all);
}

on_each_engine! {
    fn a_dry_run_lists_what_the_run_then_computes(project) {
        project.with_trips().plan(&[]);
        project.run(&["--dry-run"]).says(&["Nothing is due."]);
        project.wait_days(1);
        let ticks = project.ticks("city.trips");
        project.run(&["--dry-run"]).says(&["city.trips  insert 2024-03-04", "city.fares  full refresh"]);
        let mut due = project.result(&["run", "--dry-run"]);
        assert_eq!(due["estimate"].take()["unknown"], 0);
        let day = json!([{"start": "2024-03-04T00:00:00Z", "end": "2024-03-05T00:00:00Z"}]);
        assert_eq!(due, json!({"environment": "prod", "has_work": true, "estimate": null, "waits": [], "work": [
            {"model": "city.trips", "action": "insert", "ranges": day, "batches": 1, "preview": false},
            {"model": "city.fares", "action": "refresh", "ranges": [], "batches": 1, "preview": false},
        ]}));
        assert_eq!(project.ticks("city.trips"), ticks);
        assert_eq!(project.result(&["run"])["execution"]["computed"][1]["ranges"], day);
        assert_eq!(project.result(&["run", "--dry-run"])["has_work"], false);
    }
}

#[test]
fn a_dry_run_leaves_the_file_as_it_was() {
    let project = &mut Project::duckdb();
    project.with_trips().plan(&[]);
    project.wait_days(1);
    let files = || {
        let paths = std::fs::read_dir(project.root()).unwrap().map(|entry| entry.unwrap().path());
        paths
            .filter_map(|path| Some((path.clone(), std::fs::read(path).ok()?)))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let before = files();
    project.finish(project.command(&["run", "--dry-run"]).spawn().unwrap()).says(&["To compute"]);
    assert!(files() == before);
}

#[test]
fn events_tell_of_each_model_and_end_with_the_document() {
    let project = &mut Project::duckdb();
    project.with_trips().edit("fares", "kind FULL", "kind FULL, audits (forall(criteria := (total < 50)))");
    project.plan(&[]);
    project.wait_days(1);
    let events = events(&project.fails(&["run", "--output", "json-lines"]));
    let of = |model: &str| Vec::from_iter(events.iter().filter(|event| event["model"] == model));
    let names = |model: &str| Vec::from_iter(of(model).into_iter().map(|event| event["event"].as_str().unwrap()));
    assert_eq!(names("city.trips"), ["model_started", "batch", "model_finished"]);
    assert_eq!(names("city.fares"), ["model_started", "audit", "model_failed"]);
    assert_eq!(of("city.trips")[1]["ranges"][0]["start"], "2024-03-04T00:00:00Z");
    let fares = of("city.fares");
    assert_eq!(json!([fares[1]["audit"], fares[1]["passed"], fares[1]["rows"]]), json!(["forall", false, 1]));
    assert_eq!(fares[2]["errors"][0]["kind"], "audit");
    let last = events.last().unwrap();
    assert_eq!(
        json!([last["event"], last["ok"], last["result"]["execution"]["failed"]]),
        json!(["finished", false, ["city.fares"]])
    );
    assert!(events.iter().all(|event| event["time"].as_str().unwrap().ends_with('Z')));
}

#[test]
fn events_have_warnings_and_no_secrets() {
    let project = &mut Project::duckdb();
    project.variables.push(("API_TOKEN", "hunter2-hunter2".into()));
    project.configure("variables:\n  token: \"{{ env_var('API_TOKEN') }}\"");
    project.model("bad", "kind FULL", "SELECT CAST(@token || n AS INT) AS n FROM src.clock");
    let outcome = project.plan_fails(&["--ignore-cron", "--output", "json-lines"]);
    let events = events(&outcome);
    assert_eq!(json!([events[0]["event"], events[0]["kind"]]), json!(["warning", "usage"]));
    let failed = events.iter().find(|event| event["event"] == "model_failed").unwrap();
    assert!(failed.to_string().contains("***") && !outcome.stdout.contains("hunter2"), "{}", outcome.stdout);
}

#[test]
fn a_warning_stops_a_plan_before_it_is_applied_or_saved() {
    let project = &mut Project::duckdb();
    project.with_trips().edit(
        "trips",
        "day BETWEEN @start_date AND @end_date",
        "day >= @start_date AND day < @end_date",
    );
    project.plan_fails(&["--fail-on-warnings"]).says(&["`--fail-on-warnings` found 1 warning", "nothing was changed"]);
    project.fails(&["plan", "--fail-on-warnings", "--out", "prod.plan"]);
    assert!(!project.path("prod.plan").exists());
    project.succeeds(&["plan", "--out", "prod.plan"]);
    project.fails(&["apply", "prod.plan", "--fail-on-warnings"]);
    project.plan_fails(&["--fail-on-warnings", "--ignore-warnings"]).says(&["cannot be used with"]);
    assert!(project.relations("city").is_empty());
    project.edit("trips", "day < @end_date", "day <= @end_date");
    project.plan(&["--fail-on-warnings"]);
}

#[test]
fn a_warning_during_a_run_fails_it_at_its_end() {
    let project = &mut Project::duckdb();
    project.with_trips().edit(
        "fares",
        "kind FULL",
        "kind FULL, audits (forall_non_blocking(criteria := (total < 50)))",
    );
    project.plan(&["--fail-on-warnings"]);
    project.wait_days(1);
    project.fails(&["run", "--fail-on-warnings"]).says(&["the command has run to its end"]);
    assert_eq!(project.board("city"), ["60", "40"]);
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn the_python_api_agrees_with_the_binary() {
    let wheel = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python/wheel");
    let mut pytest = Command::new(crate::python::interpreter());
    pytest.args(["-B", "-m", "pytest", "--quiet", "-p", "no:cacheprovider", "tests/test_client.py"]).current_dir(wheel);
    let output = pytest.env("SQLWEIR_BINARY", env!("CARGO_BIN_EXE_sqlweir")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
