//! What environments and tables are called, how long they live, and what clean-up leaves alone.

use super::{Project, add_column, raise_fares, versions};

fn change_in_dev(project: &mut Project, configuration: &str) {
    project.configure(configuration);
    project.with_trips().plan(&[]);
    raise_fares(project);
    project.plan(&["dev"]);
}

fn schemas(project: &Project) -> Vec<String> {
    project.rows(
        "SELECT schema_name FROM information_schema.schemata
         WHERE schema_name LIKE 'city%' OR schema_name LIKE 'sqlweir%' ORDER BY 1",
    )
}

on_each_engine! {
    fn the_suffix_can_go_on_the_table_and_physical_schemas_can_be_mapped(project) {
        change_in_dev(project, "environment_suffix_target: table\nphysical_schema_mapping: {'^ci': store}");
        assert_eq!(project.rows("SELECT total FROM city.board__dev ORDER BY zone"), ["21", "42"]);
        assert_eq!((project.relations("store").len(), schemas(project)), (6, vec!["city".into(), "sqlweir".into()]));
        project.succeeds(&["invalidate", "dev", "--sync"]);
        assert_eq!(project.relations("city"), ["board", "fares", "trips"]);
    }

    fn changed_naming_moves_views_and_leaves_tables_where_they_are(project) {
        change_in_dev(project, "");
        project.configure("environment_suffix_target: table\nphysical_schema_mapping: {city: store}");
        project.plan(&["dev"]).says(&["Nothing has to be computed"]);
        assert_eq!(project.ticks("city.trips__dev"), [2]);
        assert!(project.relations("city__dev").is_empty() && project.relations("store").is_empty());
    }

    fn an_environment_and_then_its_tables_expire(project) {
        change_in_dev(project, "environment_ttl: in 2 days\nsnapshot_ttl: in 5 days");
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.board("city__dev"), ["21", "42"]);
        project.wait_days(2);
        project.run(&["--skip-janitor"]);
        assert_eq!(project.relations("city__dev").len(), 3);
        project.run(&[]);
        assert_eq!(schemas(project), ["city", "sqlweir", "sqlweir__city"]);
        assert_eq!(versions(project, "trips"), 2);
        project.wait_days(6);
        project.succeeds(&["janitor"]);
        assert_eq!(versions(project, "trips"), 1);
        project.fails(&["run", "dev"]).says(&["no environment `dev`"]);
    }

    fn a_version_is_kept_for_the_ttl_from_when_prod_left_it(project) {
        project.with_trips().plan(&[]);
        project.wait_days(10);
        raise_fares(project);
        project.plan(&[]);
        project.wait_days(6);
        project.succeeds(&["janitor"]);
        assert_eq!(versions(project, "trips"), 2);
        project.wait_days(2);
        project.succeeds(&["janitor"]);
        assert_eq!(versions(project, "trips"), 1);
    }

    fn a_pinned_environment_stays_until_it_is_invalidated(project) {
        change_in_dev(project, "pinned_environments: [Dev]");
        project.wait_days(30);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(project.board("city__dev"), ["21", "42"]);
        project.succeeds(&["invalidate", "dev", "--sync"]);
        assert!(project.relations("city__dev").is_empty());
    }

    fn an_invalidated_environment_can_be_planned_again(project) {
        change_in_dev(project, "");
        project.fails(&["invalidate", "prod"]);
        project.fails(&["invalidate", "nowhere"]).says(&["no environment `nowhere`"]);
        project.succeeds(&["invalidate", "dev"]);
        project.plan(&["dev"]).says(&["Nothing has to be computed"]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(project.board("city__dev"), ["21", "42"]);
    }

    fn clean_up_spares_what_an_environment_reaches_and_what_others_made(project) {
        project.with_trips().model("recent", "kind VIEW", "SELECT id FROM city.trips");
        project.plan(&[]);
        add_column(project);
        project.plan(&["dev"]);
        project.plan(&["qa"]);
        raise_fares(project);
        project.plan(&[]);
        project.execute(&["CREATE TABLE city__qa.notes (n INT)", "CREATE TABLE sqlweir__city.notes (n INT)"]);
        project.succeeds(&["invalidate", "qa"]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(project.board("city__dev"), ["20", "40"]);
        assert_eq!(project.rows("SELECT COUNT(*) FROM city__dev.recent"), ["3"]);
        project.fails(&["destroy"]).says(&["nothing was destroyed"]);
        assert_eq!(project.answer(&["destroy"], "y\n").code, 0);
        assert_eq!(schemas(project).len(), 2);
        assert_eq!([project.relations("city__qa"), project.relations("sqlweir__city")], [["notes"]; 2]);
        project.plan(&[]);
        assert_eq!(project.board("city"), ["21", "42"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn one_object_that_cannot_be_dropped_keeps_none_of_the_many_beside_it() {
    let mut project = Project::postgres();
    project.model("m0", "kind FULL", "SELECT 1 AS n");
    for index in 1..14 {
        let kind = if index % 3 == 0 { "kind FULL" } else { "kind VIEW" };
        project.model(&format!("m{index}"), kind, &format!("SELECT n FROM city.m{}", index - 1));
    }
    project.plan(&[]);
    project.execute(&["CREATE VIEW src.dashboard AS SELECT * FROM city.m1"]);
    project.fails(&["destroy", "--yes"]).says(&["cannot drop city.m1", "src.dashboard"]);
    assert_eq!(project.relations("city"), ["m1"]);
    assert_eq!(project.relations("sqlweir__city").len(), 2);
    assert_eq!(project.rows("SELECT n FROM src.dashboard"), ["1"]);

    project.execute(&["DROP VIEW src.dashboard"]);
    project.succeeds(&["destroy", "--yes"]);
    project.plan(&[]);
    project.succeeds(&["destroy", "--yes"]);
    assert!(schemas(&project).is_empty());
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn a_failed_clean_up_does_not_fail_a_run() {
    let mut project = Project::postgres();
    change_in_dev(&mut project, "");
    project.execute(&["CREATE VIEW src.dashboard AS SELECT * FROM city__dev.board"]);
    project.wait_days(8);
    project.run(&[]).says(&["warning", "cannot drop city__dev.board", "Finished the run"]);
    assert_eq!(project.rows("SELECT COUNT(*) FROM src.dashboard"), ["2"]);
    project.fails(&["janitor"]);
}

#[test]
fn views_can_go_in_another_catalog() {
    let mut project = Project::duckdb();
    let configure = |project: &Project, naming: &str| {
        let connection =
            "{type: duckdb, catalogs: {town: town.duckdb, town__dev: dev.duckdb, sandbox: sandbox.duckdb}}";
        let defaults = "model_defaults: {dialect: duckdb, start: 2024-03-01}";
        project.write("config.yaml", format!("gateways: {{test: {{connection: {connection}}}}}\n{defaults}\n{naming}"));
    };
    configure(&project, "environment_suffix_target: catalog");
    project.with_trips().plan(&[]);
    raise_fares(&project);
    project.plan(&["dev"]);
    project.succeeds(&["fetchdf", "SELECT MAX(total) FROM town__dev.city.board"]).says(&["42"]);
    project.plan_fails(&["qa"]).says(&["town__qa"]);
    configure(&project, "environment_catalog_mapping: {'^q': sandbox}");
    project.plan(&["qa"]);
    project.succeeds(&["fetchdf", "SELECT MAX(total) FROM sandbox.city__qa.board"]).says(&["42"]);
    project.succeeds(&["invalidate", "qa", "--sync"]);
    project.fails(&["fetchdf", "SELECT MAX(total) FROM sandbox.city__qa.board"]);
    assert_eq!(project.board("city"), ["20", "40"]);
}
