//! `lineage`, which reads only the project's files.

use serde_json::{Value, json};

use crate::support::Project;

#[track_caller]
fn tree(project: &mut Project, arguments: &[&str]) -> Vec<String> {
    project.succeeds(&[&["lineage"], arguments].concat()).stdout.lines().map(String::from).collect()
}

on_each_engine! {
    fn models_and_columns_are_followed_both_ways(project) {
        project.with_trips().model("copy", "kind VIEW", "SELECT * FROM city.board");
        assert_eq!(tree(project, &["city.fares"]), [
            "city.fares FULL",
            "├── city.trips INCREMENTAL_BY_TIME_RANGE",
            "│   ├── src.clock EXTERNAL",
            "│   └── src.trips EXTERNAL",
            "└── src.clock EXTERNAL",
        ]);
        assert_eq!(tree(project, &["CITY.copy.Total"]), [
            "city.copy.total",
            "└── city.board.total",
            "    └── city.fares.total",
            "        └── city.trips.fare",
            "            └── src.trips.fare",
        ]);
        assert_eq!(tree(project, &["src.trips.fare", "--downstream"])[4], "            └── city.copy.total");
        assert_eq!(tree(project, &["city.trips.id", "-d"]), ["city.trips.id"]);

        let document: Value = serde_json::from_str(&tree(project, &["city.board", "-d", "--output", "json"]).concat()).unwrap();
        assert_eq!(document["result"], json!({"direction": "downstream", "nodes": [
            {"model": "city.board", "column": null, "kind": "VIEW", "untraced": null, "links": [1]},
            {"model": "city.copy", "column": null, "kind": "VIEW", "untraced": null, "links": []},
        ]}));

        for (subject, message) in [
            ("city.fare", "did you mean `city.fares`"),
            ("city.fare.total", "did you mean `city.fares`"),
            ("city.fares.totl", "did you mean `total`"),
            ("", "there is no model"),
        ] {
            project.fails(&["lineage", subject]).says(&[message]);
        }
    }
}

#[test]
fn what_is_not_analysed_is_marked_and_not_left_out() {
    let project = &mut Project::duckdb();
    project.model("raw", "kind VIEW", "SELECT * FROM src.trips");
    project.model("fares", "kind VIEW", "SELECT id, fare FROM city.raw");
    project.model("wide", "kind VIEW", "PIVOT city.fares ON id USING SUM(fare)");
    project.model("last", "kind VIEW", "SELECT x FROM city.wide");
    let star = "it selects * and the columns of src.trips are not known";
    assert_eq!(
        tree(project, &["city.fares.fare"]),
        [
            "city.fares.fare",
            &format!("└── city.raw.fare  may come from anything that the model reads: {star}"),
            "    └── src.trips EXTERNAL",
        ]
    );
    assert_eq!(
        tree(project, &["city.fares.fare", "-d"]),
        [
            "city.fares.fare",
            "└── city.wide VIEW  may use it: its query is beyond sqlweir's analysis",
            "    └── city.last.x"
        ]
    );
    assert_eq!(tree(project, &["city.fares", "-d"])[1], "└── city.wide VIEW");
}

#[test]
fn added_columns_and_a_model_that_reads_itself_are_followed() {
    let project = &mut Project::duckdb();
    project.model("history", "kind SCD_TYPE_2_BY_TIME (unique_key id)", "SELECT id, updated_at FROM src.things");
    project.model("copy", "kind VIEW", "SELECT * FROM city.history");
    assert_eq!(tree(project, &["city.copy.valid_to"])[2], "    └── src.things.updated_at");
    let query = "SELECT (SELECT MAX(s.n) FROM city.sums AS s) + 1 AS n, @start_date AS day";
    project.model("sums", crate::support::BY_DAY, query);
    assert_eq!(tree(project, &["city.sums.n"]), ["city.sums.n", "└── city.sums.n  (see above)"]);
}

#[test]
fn it_works_while_the_warehouse_is_locked() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    let _holder = project.warehouse.connect();
    let outcome = project.finish(project.command(&["lineage", "city.board.total"]).spawn().unwrap());
    assert_eq!(outcome.says(&["src.trips.fare"]).code, 0);
}

#[test]
fn the_output_is_linear_on_a_deep_chain_of_diamonds() {
    let project = &mut Project::duckdb();
    project.model("m0", "kind FULL", "SELECT 1 AS a, 2 AS b");
    for n in 1..=2000 {
        project.model(&format!("m{n}"), "kind FULL", &format!("SELECT a + b AS a, a - b AS b FROM city.m{}", n - 1));
    }
    for (arguments, end) in [(&["city.m2000.a"][..], "city.m0.b"), (&["city.m0.a", "-d"], "city.m2000.b")] {
        let lines = tree(project, arguments);
        assert!(lines.len() < 10_000 && lines.iter().all(|line| line.chars().count() < 120), "{}", lines.len());
        assert!(lines.iter().any(|line| line.ends_with(end)));
    }
}
