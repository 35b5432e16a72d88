//! Settings that decide the names of tables, and how a change is shown and judged.

use crate::support::{BY_DAY, Project};

fn pin(project: &mut Project) -> &mut Project {
    let pinned = "kind INCREMENTAL_BY_TIME_RANGE (time_column day, forward_only true), physical_version 'one'";
    project.edit("trips", BY_DAY, pinned);
    project
}

fn table_of(project: &mut Project, model: &str) -> String {
    project.succeeds(&["table_name", model]).stdout.replace('"', "").trim().rsplit('.').next().unwrap().to_owned()
}

on_each_engine! {
    fn a_pinned_table_is_changed_only_from_prod_and_a_new_pin_builds_another(project) {
        let first = pin(project.with_trips()).plan(&["--fail-on-warnings"]).tick;
        assert_eq!(table_of(project, "city.trips"), "trips__one");
        project.edit("trips", "id, zone", "id, 7 AS seats, zone");
        project.plan(&["dev"]);
        assert_eq!(project.ticks("city.trips"), [first]);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT COUNT(*), COUNT(seats) FROM sqlweir__city.trips__one"), ["3|0"]);

        project.edit("trips", "'one'", "'two'");
        let second = project.plan(&[]).tick;
        assert_eq!(table_of(project, "city.trips"), "trips__two");
        assert_eq!(project.ticks("city.trips"), [second]);
        project.succeeds(&["plan", "--detailed-exitcode"]);
        project.succeeds(&["undo", "--auto-apply"]);
        assert_eq!(project.ticks("city.trips"), [first]);
        project.plan(&[]);
        assert_eq!(project.ticks("city.trips"), [second]);
    }

    fn models_can_do_without_a_schema(project) {
        project.with_trips().execute(&["CREATE TABLE outside AS SELECT 5 AS n"]);
        ["fares", "board"].into_iter().for_each(|name| project.remove(name));
        project.edit("trips", "city.trips", "trips");
        let query = "WITH trips AS (SELECT trips.fare FROM trips) SELECT CAST(SUM(fare + n) AS INT) AS total FROM trips, outside";
        project.write("models/fares.sql", format!("MODEL (name fares, kind FULL); {query}"));
        project.write("tests/test_fares.yaml", "adds:\n  model: fares\n  inputs:\n    trips: [{fare: 1}]\n    outside: [{n: 2}]\n  outputs:\n    query: [{total: 3}]");
        project.plan(&[]).says(&["1 unit test passed"]);
        assert_eq!(project.rows(r#"SELECT total FROM "default".fares"#), ["75"]);
        project.edit("trips", "zone, fare", "zone, fare * 2 AS fare");
        project.plan(&["dev", "--select-model", "trips"]);
        assert_eq!(project.rows("SELECT total FROM default__dev.fares"), ["135"]);
        project.succeeds(&["render", "fares"]);
        project.model("other", "kind FULL", "SELECT 1 AS n");
        project.plan_fails(&[]).says(&["`trips` needs a name with a schema"]);
    }
}

#[test]
fn names_that_are_set_later_leave_the_tables_as_they_are() {
    let mut project = Project::duckdb();
    project.with_trips().edit("trips", "time_column day", "time_column day, forward_only true");
    project.plan(&[]);
    let before = project.relations("sqlweir__city");
    project.edit("trips", "true)", "true), physical_version 1");
    for (convention, start) in [("schema_and_table", "city__fares__"), ("hash_md5", "sqlweir_md5__")] {
        project.configure(&format!("physical_table_naming_convention: {convention}"));
        project.succeeds(&["plan", "--detailed-exitcode"]).says(&["`physical_version` does not name"]);
        project.edit("fares", "SUM(fare", "SUM(fare + 1");
        project.plan(&[]);
        assert!(table_of(&mut project, "city.fares").starts_with(start));
    }
    assert!(before.contains(&table_of(&mut project, "city.trips")));
    assert_eq!(project.board("city"), ["22", "44"]);
}

#[test]
fn two_versions_never_share_a_pinned_table() {
    let mut project = Project::duckdb();
    pin(project.with_trips()).plan(&["first"]);
    project.edit("trips", "zone, fare", "zone, fare + 1 AS fare");
    project.plan(&[]).says(&["`physical_version` does not name"]);
    assert_eq!(project.board("city"), ["21", "42"]);
    assert_eq!(project.rows("SELECT SUM(fare) FROM city__first.trips"), ["60"]);
}

#[test]
fn a_rendered_diff_has_the_values_of_variables_and_no_secret() {
    let mut project = Project::duckdb();
    let configure = |project: &mut Project, least: u32, token: &str| {
        project.variables = vec![("API_TOKEN", token.into())];
        project.configure(&format!("variables: {{least: {least}, token: \"{{{{ env_var('API_TOKEN') }}}}\"}}"));
    };
    project.model("large", "kind FULL", "SELECT n, @token AS token FROM src.clock WHERE n > @least");
    configure(&mut project, 11, "earlier-hunter2");
    project.plan(&[]);
    configure(&mut project, 22, "later-hunter2");
    let outcome = project.plan(&["dev", "--diff-rendered"]);
    outcome.says(&["WHERE n > 11", "WHERE n > 22"]);
    assert!(!outcome.stdout.contains("hunter2"), "{}", outcome.stdout);
}

#[test]
fn widening_a_column_can_count_as_destructive() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    let overrides =
        r#""schema_differ_overrides": {"treat_alter_data_type_as_destructive": true, "drop_cascade": true}"#;
    project.replace(
        "config.yaml",
        r#""type""#,
        &format!(r#"{overrides}, "catalog_type_overrides": {{"a": "b"}}, "type""#),
    );
    project.edit("trips", "id, zone", "CAST(id AS BIGINT) AS id, zone");
    project.plan_fails(&["--forward-only"]).says(&["widens the column id", "drop_cascade` has no effect"]);
    project.plan(&["--forward-only", "--allow-destructive-model", "city.trips"]);
    assert_eq!(project.rows("SELECT SUM(id) FROM city.trips"), ["6"]);
}

#[test]
fn a_plan_that_will_be_lost_says_so_unless_memory_was_asked_for() {
    let mut project = Project::duckdb();
    let config = |keys: &str| {
        format!("gateways: {{local: {{connection: {{type: duckdb{keys}}}}}}}\nmodel_defaults: {{dialect: duckdb}}")
    };
    project.write("models/one.sql", "MODEL (name city.one, kind FULL); SELECT 1 AS n");
    project.write("config.yaml", config(""));
    project.plan(&[]).says(&["names no database", "set `database`"]);
    project.write("config.yaml", config(", database: ':memory:'"));
    project.plan(&["--fail-on-warnings"]);
}

#[test]
fn the_way_to_keep_history_under_a_new_pin_is_the_old_pin() {
    let mut project = Project::duckdb();
    project.model("log", "kind INCREMENTAL_UNMANAGED, physical_version 'one'", "SELECT 1 AS n");
    project.plan(&[]);
    project.edit("log", "'one'", "'two'");
    project.plan(&[]).says(&["gives up the table", "the earlier `physical_version` keeps it"]);
}
