use super::Done;
use crate::support::{BY_DAY, IN_RANGE, Project};

const APPLY: [&str; 2] = ["plan", "--auto-apply"];

/// `city.paid` is a view over the source, which `city.daily` reads by day and `city.sum` sums in turn.
fn with_chain(project: &mut Project) {
    project.with_trips().configure("run: {skip_unchanged: true}");
    project.model("paid", "kind VIEW", "SELECT day, fare FROM src.trips WHERE fare > 0");
    project.model("daily", BY_DAY, &format!("SELECT day, fare FROM city.paid WHERE {IN_RANGE}"));
    project.model("sum", "kind FULL", "SELECT SUM(fare) AS fare FROM city.daily");
    project.plan(&[]);
}

fn tables(project: &Project, model: &str) -> usize {
    project.relations("sqlweir__city").iter().filter(|name| name.contains(&format!("{model}__"))).count()
}

on_each_engine! {
    fn descendants_keep_their_tables_if_the_data_is_identical(project) {
        with_chain(project);
        project.edit("daily", "WHERE", "WHERE fare IS NOT NULL AND");
        project.plan(&[]).says(&["descendants keep their tables", "The data of city.daily is identical."]);
        assert_eq!([tables(project, "daily"), tables(project, "sum")], [2, 1]);
        project.plan(&[]).says(&["No changes"]);
        Done::next_day(project);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["100"]);

        project.edit("paid", "fare > 0", "fare >= 1");
        project.edit("daily", "IS NOT NULL", "<> 20");
        let done = Done::by(project, &APPLY);
        assert_eq!(done.models("identical"), ["paid"]);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["80"]);
    }

    fn a_finding_from_dev_is_checked_again_in_prod(project) {
        with_chain(project);
        project.edit("paid", "fare > 0", "fare BETWEEN 1 AND 500");
        let done = Done::by(project, &["plan", "dev", "--auto-apply"]);
        assert_eq!([done.models("computed"), done.models("identical")], [["paid"]; 2]);
        project.plan(&["dev"]).says(&["No changes"]);
        project.succeeds(&["plan", "--out", "later.plan"]).says(&["its data is identical to prod's"]);

        project.execute(&["UPDATE src.trips SET fare = 900 WHERE id = 4"]);
        Done::next_day(project);
        project.fails(&["apply", "later.plan"]).says(&["city.paid no longer has the same data"]);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["960"]);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["60"]);
    }
}

#[test]
fn descendants_are_rebuilt_where_the_user_says_so() {
    let project = &mut Project::duckdb();
    with_chain(project);
    project.edit("paid", "fare > 0", "fare >= 1");
    assert_eq!(Done::by(project, &[&APPLY[..], &["--rebuild-descendants"]].concat()).days("daily"), [1, 2, 3]);
    project.edit("sum", "kind FULL", "kind FULL, skip_unchanged false");
    project.edit("paid", "fare >= 1", "fare >= 2");
    assert_eq!(Done::by(project, &APPLY).models("computed"), ["daily", "paid", "sum"]);
}

#[test]
fn a_finding_that_has_lapsed_rebuilds_descendants_in_the_same_command() {
    let project = &mut Project::duckdb();
    with_chain(project);
    project.edit("paid", "fare > 0", "fare BETWEEN 1 AND 500");
    project.plan(&["dev"]);
    project.execute(&["UPDATE src.trips SET fare = 900 WHERE id = 4"]);
    Done::next_day(project);
    assert_eq!(Done::by(project, &APPLY).models("computed"), ["daily", "sum"]);
    assert_eq!(project.rows("SELECT fare FROM city.sum"), ["60"]);
}

#[test]
fn a_model_with_statements_is_not_identical() {
    let project = &mut Project::duckdb();
    project.configure("run: {skip_unchanged: true}");
    project.model("prices", "kind FULL", "CREATE OR REPLACE MACRO src.taxed(x) AS x * 2;\nSELECT 10 AS price");
    project.model("bills", "kind FULL", "SELECT src.taxed(price) AS bill FROM city.prices");
    project.execute(&["CREATE SCHEMA IF NOT EXISTS src"]);
    project.plan(&[]);
    project.edit("prices", "x * 2", "x * 3");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT bill FROM city.bills"), ["30"]);
}

#[test]
fn a_view_with_another_collation_is_not_identical() {
    let project = &mut Project::duckdb();
    project.configure("run: {skip_unchanged: true}");
    project.model("names", "kind VIEW", "SELECT name FROM (VALUES ('a'), ('A')) AS t (name)");
    project.model("count", "kind FULL", "SELECT COUNT(*) AS n FROM city.names WHERE name = 'a'");
    project.plan(&[]);
    project.edit("names", "SELECT name", "SELECT name COLLATE NOCASE AS name");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT n FROM city.count"), ["2"]);
}

#[test]
fn nor_is_a_view_of_text_that_moves_to_another_source() {
    let project = &mut Project::duckdb();
    project.configure("run: {skip_unchanged: true}");
    project.execute(&[
        "CREATE TABLE src.strict AS SELECT UNNEST(['a', 'A']) AS name",
        "CREATE TABLE src.lax (name TEXT COLLATE NOCASE); INSERT INTO src.lax FROM src.strict",
    ]);
    project.model("names", "kind VIEW", "SELECT name FROM src.strict");
    project.model("count", "kind FULL", "SELECT COUNT(*) AS n FROM city.names WHERE name = 'a'");
    project.plan(&[]);
    project.edit("names", "src.strict", "src.lax");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT n FROM city.count"), ["2"]);
}

#[test]
fn taking_back_a_view_that_only_seemed_the_same_mends_what_was_computed_from_it() {
    for by_undo in [true, false] {
        let project = &mut Project::duckdb();
        with_chain(project);
        project.edit("paid", "fare > 0", "fare BETWEEN 1 AND 500");
        assert_eq!(Done::by(project, &APPLY).models("identical"), ["paid"]);
        project.execute(&["UPDATE src.trips SET fare = 900 WHERE id = 4"]);
        Done::next_day(project);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["60"]);

        project.edit("paid", "fare BETWEEN 1 AND 500", "fare > 0");
        project.succeeds(&[if by_undo { "undo" } else { "plan" }, "--auto-apply"]);
        assert_eq!(project.rows("SELECT fare FROM city.sum"), ["960"]);
    }
}
