//! Column-level impact, and the mistakes that the same analysis finds before anything is built.

mod random;

use crate::support::{Project, TICK};

/// Neither `city.fares` nor its parent has been built, so nothing may be afterwards.
fn finds_mistakes(project: &mut Project) {
    project.edit("fares", "SUM(fare)", "SUM(faer)");
    project.plan_fails(&[]).says(&["models/fares.sql:6:18", "did you mean `fare`?"]);
    project.edit("fares", "SUM(faer)", "SUM(fare)");
    project.edit("fares", "city.trips", "city.trisp");
    project.plan_fails(&[]).says(&["models/fares.sql:7:6", "did you mean `city.trips`?"]);
    assert!(project.relations("sqlweir__city").is_empty() && project.relations("sqlweir").is_empty());
    project.edit("fares", "city.trisp", "city.trips");
    project.plan(&[]);
    assert_eq!(project.board("city"), ["20", "40"]);
}

on_each_engine! {
    fn only_the_readers_of_a_column_are_rebuilt_and_the_plan_says_why(project) {
        project.with_trips().model("counts", "kind FULL", &format!("SELECT zone, COUNT(*) AS n, {TICK} FROM city.trips GROUP BY zone"));
        project.model("zones", "kind FULL", &format!("SELECT zone, {TICK} FROM city.board"));
        project.model("best", "kind FULL", &format!("SELECT MAX(total) AS total, {TICK} FROM city.board"));
        let first = project.plan(&[]).tick;
        project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
        let second = project.plan(&[]);
        second.says(&["rebuilt, reads city.trips.fare", "rebuilt, reads city.board.total", "keeps its table"]);
        let ticks = ["counts", "zones", "fares", "best"].map(|model| project.ticks(&format!("city.{model}")));
        assert_eq!(ticks, [[first], [first], [second.tick], [second.tick]]);
        assert_eq!(project.rows("SELECT total FROM city.best"), ["42"]);
    }

    fn a_removed_column_is_reported_where_it_is_still_read(project) {
        project.with_trips().plan(&[]);
        let built = project.relations("sqlweir__city");
        project.edit("trips", "zone, fare,", "zone,");
        project.plan_fails(&[]).says(&["models/fares.sql:6:18"]);
        project.configure("before_all:\n  - SELECT 1");
        project.plan_fails(&[]).says(&["models/fares.sql:6:18", "`fare`"]);
        assert_eq!(project.relations("sqlweir__city"), built);
    }

    fn mistakes_are_found_before_anything_is_built(project) {
        finds_mistakes(project.with_trips());
    }

    fn mistakes_are_found_when_before_all_makes_the_source(project) {
        project.with_trips().edit("trips", "src.trips", "src.rides");
        project.configure("before_all:\n  - CREATE TABLE IF NOT EXISTS src.rides AS SELECT * FROM src.trips");
        finds_mistakes(project);
    }

    fn mistakes_are_found_below_a_pre_statement(project) {
        project.with_trips().edit("trips", "src.trips", "src.rides");
        project.edit("trips", "SELECT id", "CREATE TABLE IF NOT EXISTS src.rides AS SELECT * FROM src.trips;\nSELECT id");
        finds_mistakes(project);
    }

    fn what_a_statement_makes_is_no_mistake(project) {
        project.configure("before_all:\n  - CREATE SCHEMA IF NOT EXISTS city\n  - CREATE TABLE IF NOT EXISTS city.stop AS SELECT 7 AS id");
        project.model("stops", "kind FULL", "SELECT 1 AS id");
        project.model("pair", "kind FULL", "SELECT a.id + b.id AS id FROM city.stop AS a, city.stops AS b");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id FROM city.pair"), ["8"]);
    }
}
