//! Models that have gateways of their own.

use serde_json::{Value, json};

use crate::support::{BY_DAY, Engine, IN_RANGE, Project, Warehouse};

const MANAGED: &str = "gateway_managed_virtual_layer: true";

/// Adds the gateway `side`, where `@place` and the first day differ.
fn configure(project: &Project, connection: &Value, dialect: &str, extra: &str) {
    project.configure(&format!("default_gateway: test\nvariables: {{place: here}}\n{extra}"));
    let defaults = json!({"dialect": dialect, "start": "2024-03-02"});
    let side = json!({"connection": connection, "variables": {"place": "there"}, "model_defaults": defaults});
    project.replace("config.yaml", "gateways:\n", &format!("gateways:\n  side: {side}\n"));
}

pub(crate) fn with_duckdb_side(project: &Project, extra: &str) {
    configure(project, &json!({"type": "duckdb", "database": "side.duckdb"}), "duckdb", extra);
}

/// The rows of a statement on `side`.
pub(crate) fn there(project: &mut Project, sql: &str) -> Vec<String> {
    let outcome = project.succeeds(&["--gateway", "side", "fetchdf", sql]);
    outcome.stdout.lines().skip(1).map(|line| Vec::from_iter(line.split_whitespace()).join("|")).collect()
}

fn schemas_there(project: &mut Project) -> Vec<String> {
    let ours = "schema_name LIKE 'city%' OR schema_name LIKE 'sqlweir%'";
    there(project, &format!("SELECT schema_name FROM information_schema.schemata WHERE {ours} ORDER BY 1"))
}

/// From the first plan to `destroy`.
fn live_on_two_gateways(project: &mut Project) {
    there(project, "CREATE SCHEMA far");
    there(
        project,
        "CREATE TABLE far.stops AS SELECT n, DATE '2024-03-01' + n AS day FROM (VALUES (0), (1), (2), (3)) AS t (n)",
    );
    let stops = format!("SELECT n, day FROM far.stops WHERE {IN_RANGE}");
    project.model("stops", &format!("{BY_DAY}, gateway side, grain n, audits (not_null(columns := n))"), &stops);
    project.model("total", "kind VIEW, gateway side", "SELECT SUM(n) AS n FROM city.stops");
    let places = "MODEL (name city.place, kind FULL, gateway @on, blueprints ((on := test), (on := side)));";
    project.write("models/place.sql", format!("{places} SELECT CAST(@place AS TEXT) AS place, 1 AS n"));
    project.plan(&[]);
    assert_eq!(project.relations("city"), ["place"]);
    assert_eq!(project.rows("SELECT place FROM city.place"), ["here"]);
    assert_eq!(there(project, "SELECT place, total.n FROM city.place, city.total"), ["there|3"]);
    project.plan(&[]).says(&["No changes"]);

    project.wait_days(1);
    project.run(&[]);
    assert_eq!(there(project, "SELECT n FROM city.total"), ["6"]);
    project.succeeds(&["audit"]);
    project.succeeds(&["evaluate", "city.total"]).says(&["6"]);
    project.succeeds(&["create_external_models", "--strict"]).says(&["far.stops"]);
    project
        .succeeds(&["table_diff", "city.place:side|city.place", "--on", "n", "--show-sample"])
        .says(&["here", "there"]);

    project.edit("stops", "SELECT n,", "SELECT n + 0 * n AS n, 1 AS more,");
    project.plan(&["dev"]);
    project.succeeds(&["table_diff", "prod:dev", "city.stops"]).says(&["more"]);
    project.succeeds(&["invalidate", "dev"]);
    project.succeeds(&["janitor", "--ignore-ttl"]);
    assert_eq!(schemas_there(project), ["city", "sqlweir", "sqlweir__city"]);

    project.edit("stops", "n + 0 * n AS n", "2 * n AS n");
    project.plan(&["--forward-only", "--effective-from", "2024-03-04"]);
    project.run(&[]);
    assert_eq!(there(project, "SELECT n, (SELECT SUM(more) FROM city.stops) FROM city.total"), ["9|1"]);
    assert_eq!(project.answer(&["destroy"], "y\n").code, 0);
    assert_eq!(schemas_there(project), [""; 0]);
}

on_each_engine! {
    fn each_gateway_builds_publishes_and_cleans_up_its_own_models(project) {
        with_duckdb_side(project, MANAGED);
        live_on_two_gateways(project);
    }

    fn what_a_gateway_cannot_reach_is_refused_before_any_write(project) {
        with_duckdb_side(project, "");
        project.model("here", "kind FULL", "SELECT 1 AS n");
        project.model("there", "kind FULL, gateway side", "SELECT 2 AS n");
        project.plan_fails(&[]).says(&["makes the view of side.city.there", "gateway_managed_virtual_layer"]);
        with_duckdb_side(project, MANAGED);
        project.model("both", "kind FULL", "SELECT * FROM side.city.there");
        project.plan_fails(&[]).says(&["city.both reads side.city.there, which the gateway `test` cannot reach"]);
        project.model("both", "kind FULL, gateway sied", "SELECT 1 AS n");
        project.plan_fails(&[]).says(&["there is no gateway `sied`", "models/both.sql:3", "did you mean `side`?"]);
        assert!(project.relations("sqlweir").is_empty() && !project.path("side.duckdb").exists());
    }

    fn a_switch_that_fails_between_two_gateways_is_finished_by_the_next_command(project) {
        with_duckdb_side(project, MANAGED);
        project.model("here", "kind FULL", "SELECT 1 AS n");
        project.model("there", "kind FULL, gateway side", "SELECT 2 AS n;\nCREATE TABLE IF NOT EXISTS city__dev.there (n INT)");
        project.plan_fails(&["dev"]).says(&["the switch of dev is not complete", "the gateway `side`"]);
        assert_eq!(project.rows("SELECT n FROM city__dev.here"), ["1"]);

        there(project, "DROP TABLE city__dev.there");
        project.run(&["dev"]).says(&["finishing that first"]);
        assert_eq!(there(project, "SELECT n FROM city__dev.there"), ["2"]);
        project.plan(&["dev"]).says(&["No changes"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn a_server_can_be_the_other_gateway() {
    let project = &mut Project::duckdb();
    let side = Warehouse::create(Engine::Postgres, project.root());
    configure(project, &side.connection(), "postgres", MANAGED);
    live_on_two_gateways(project);
}

#[test]
fn gateways_that_share_their_catalogs_read_each_other_and_one_makes_the_views() {
    let project = &mut Project::duckdb();
    let gateway = |first: &str, second: &str| {
        format!("{{connection: {{type: duckdb, catalogs: {{{first}: {first}.duckdb, {second}: {second}.duckdb}}}}}}")
    };
    let gateways = format!("{{test: {}, side: {}}}", gateway("town", "side"), gateway("side", "town"));
    let config = format!("gateways: {gateways}\nmodel_defaults: {{dialect: duckdb, start: 2024-03-01}}\n");
    project.write("config.yaml", &config);
    project.model("one", "kind FULL", "SELECT 1 AS n");
    project.model("two", "kind FULL, gateway side", "SELECT n + 1 AS n, current_database() AS db FROM town.city.one");
    project.model("three", "kind FULL", "SELECT n + 1 AS n, db FROM side.city.two");
    project.plan(&[]);
    project.edit("one", "SELECT 1", "SELECT 10");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT * FROM city.three"), ["12|side"]);

    project.write("config.yaml", config + MANAGED);
    project.plan(&[]).says(&["0 batches"]);
    assert_eq!(there(project, "SELECT n FROM city.two"), ["11"]);
}

#[test]
fn a_gateway_that_shares_the_state_and_not_the_tables_cannot_be_selected() {
    let project = &mut Project::duckdb();
    let gateway = |file: &str| {
        let state = json!({"type": "duckdb", "database": "state.duckdb"});
        json!({"connection": {"type": "duckdb", "database": file}, "state_connection": state})
    };
    let gateways = format!("{{test: {}, side: {}}}", gateway("town.duckdb"), gateway("side.duckdb"));
    project
        .write("config.yaml", format!("gateways: {gateways}\nmodel_defaults: {{dialect: duckdb, start: 2024-03-01}}"));
    project.model(
        "days",
        "kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1)",
        "SELECT CAST(@start_date AS DATE) AS day",
    );
    project.plan(&[]);
    project.wait_days(1);
    project.fails(&["run", "--gateway", "side"]).says(&["built through the gateway `test`", "select `test`"]);
    for command in [&["destroy", "--yes"], &["janitor", "--ignore-ttl"]] {
        project.fails(&[command, &["--gateway", "side"][..]].concat()).says(&["`side` has none of them"]);
    }
    project.run(&[]);
    assert_eq!(project.rows("SELECT COUNT(*) FROM city.days"), ["4"]);

    project.plan(&["--gateway", "side", "--replace-existing"]);
    assert_eq!(there(project, "SELECT COUNT(*) FROM city.days"), ["4"]);
}

#[test]
fn a_table_that_is_too_large_to_copy_is_not_compared_across_gateways() {
    let project = &mut Project::duckdb();
    with_duckdb_side(project, "");
    project.execute(&["CREATE VIEW main.big AS SELECT n, n AS m FROM range(5000001) AS t (n)"]);
    there(project, "CREATE TABLE main.small AS SELECT 0 AS n, 0 AS m");
    let diff = ["table_diff", "test|main.big:side|main.small", "--on", "n"];
    project.fails(&diff).says(&["5000001 rows", "--where"]);
    project.succeeds(&[&diff[..], &["--where", "n = 0"]].concat());
}
