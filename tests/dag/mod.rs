//! `dag`: what it writes and says. `browser` uses the pages that `pages` writes.

mod browser;
mod pages;

use std::fs;

use serde_json::{Value, json};

use crate::support::Project;

/// The data in `page.html`.
fn data(project: &Project) -> Value {
    let page = fs::read_to_string(project.path("page.html")).unwrap();
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn node(project: &Project, name: &str) -> Value {
    data(project)["nodes"].as_array().unwrap().iter().find(|node| node["name"] == name).unwrap().clone()
}

fn tasks(project: &Project, name: &str) -> Value {
    node(project, name)["runs"].as_array().unwrap().iter().map(|run| run["task"].clone()).collect()
}

on_each_engine! {
    fn each_model_has_its_own_latest_runs_in_the_environment(project) {
        project.with_trips().model("rare", "kind FULL, cron '@yearly', start '2020-01-01'", "SELECT 1 AS a");
        project.plan(&[]);
        for _ in 0..5 {
            project.wait_days(1);
            project.run(&[]);
        }
        project.edit("trips", "SELECT id,", "SELECT id + 1 AS id,");
        project.plan(&["dev"]);
        project.wait_days(1);

        project.succeeds(&["dag", "page.html"]);
        assert_eq!(tasks(project, "city.trips"), json!([8, 7, 6, 5, 4].map(|day| format!("insert 2024-03-0{day}"))));
        assert_eq!(tasks(project, "city.rare"), json!(["full refresh"]));
        let status = &node(project, "city.trips")["status"];
        assert_eq!([&status["health"], &status["cause"]], ["late", "it lacks 2024-03-09"]);

        project.succeeds(&["dag", "page.html", "--environment", "dev"]);
        assert_eq!(tasks(project, "city.trips"), json!(["insert 2024-03-01 to 2024-03-08"]));
        project.fails(&["dag", "page.html", "--environment", "deev"]).says(&["no environment `deev`"]);
    }

    fn a_plan_is_compared_with_the_files(project) {
        project.with_trips().model("old", "kind FULL", "SELECT 1 AS a");
        project.plan(&[]);
        project.edit("fares", "SUM(fare)", "SUM(fare) + 1");
        project.remove("old");
        project.model("new", "kind FULL", "SELECT 2 AS a");
        project.succeeds(&["plan", "dev", "--out", "plan.json"]);
        let dag = ["dag", "page.html", "--plan", "plan.json"];
        project.edit("fares", "GROUP BY", "GROUP   BY");
        assert_eq!(project.succeeds(&dag).stderr, "");

        project.edit("fares", "+ 1", "+ 2");
        project.remove("new");
        project.model("old", "kind FULL", "SELECT 1 AS a");
        project.succeeds(&dag).says(&["the files differ from the plan in", "city.fares", "city.new", "city.old"]);
        assert_eq!(data(project)["plan"]["differing"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn the_page_is_written_whatever_the_warehouse_and_the_tests_are_like() {
    let project = &mut Project::duckdb();
    assert_eq!(project.with_trips().succeeds(&["dag", "page.html"]).stderr, "");
    assert_eq!(data(project)["standing"]["state"], "unplanned");

    project.write("broken.duckdb", "no database");
    project.replace("config.yaml", "town.duckdb", "broken.duckdb");
    project.succeeds(&["dag", "page.html"]).says(&["no freshness or runs", "--static"]);
    assert_eq!(data(project)["standing"]["state"], "unreadable");
    project.fails(&["dag", "page.html", "--environment", "prod"]);
    assert_eq!(project.succeeds(&["dag", "page.html", "--static"]).stderr, "");
    assert_eq!(data(project)["standing"]["state"], "left out");

    project.write("tests/test_broken.yaml", "a: [");
    project.succeeds(&["dag", "page.html", "--static"]).says(&["lists no tests", "test_broken.yaml"]);
}

#[test]
fn bad_arguments_are_refused() {
    let project = &mut Project::duckdb();
    project.with_trips().fails(&["dag", "graph.html", "--select-model", "city.fare"]).says(&["city.fares"]);
    project.fails(&["dag", "models"]).says(&["cannot write models"]);
    project.fails(&["dag", "graph.html", "--plan", "config.yaml"]).says(&["config.yaml"]);
}

#[test]
fn a_secret_in_a_diff_is_masked() {
    let project = &mut Project::duckdb();
    project.configure("variables:\n  salt: \"{{ env_var('SALT') }}\"");
    project.variables.push(("SALT", "pepper-1234".into()));
    project.model("salted", "kind FULL", "SELECT 'none' AS a");
    project.plan(&[]);
    project.edit("salted", "'none'", "@salt");
    project.succeeds(&["plan", "--out", "plan.json"]);
    project.succeeds(&["dag", "page.html", "--plan", "plan.json"]);
    assert!(data(project)["plan"]["changes"][0]["diff"].as_str().unwrap().contains("***"));
    assert!(!data(project).to_string().contains("pepper"));
}
