use super::Done;
use crate::support::{BY_DAY, IN_RANGE, Project};

const LATE_TRIP: &str = "INSERT INTO src.trips VALUES (99, 0, 5000, DATE '2024-03-03')";

fn by_day(project: &Project, name: &str, kind: &str, parent: &str) {
    let query = format!("SELECT day, SUM(fare) AS fare FROM city.{parent} WHERE {IN_RANGE} GROUP BY day");
    project.model(name, kind, &query);
}

/// On 6 March `city.trips` has five days and looks back over three. `city.daily` reads it, and `city.copy` that.
fn with_lookback(project: &mut Project) {
    project.with_trips().configure("run: {follow_late_data: true}");
    project.edit("trips", "time_column day", "time_column day, lookback 3");
    by_day(project, "daily", BY_DAY, "trips");
    by_day(project, "copy", BY_DAY, "daily");
    project.wait_days(2);
}

/// The late trip fails an audit of `city.daily` until `src.cap` is raised.
fn cap_daily_fares(project: &mut Project) {
    project.execute(&["CREATE TABLE src.cap AS SELECT 1000 AS cap"]);
    project.write("audits/capped.sql", "AUDIT (name capped); SELECT * FROM @this_model, src.cap WHERE fare > cap");
    project.edit("daily", "time_column day)", "time_column day), audits (capped)");
}

#[track_caller]
fn total(project: &Project, model: &str) -> String {
    project.rows(&format!("SELECT SUM(fare) FROM city.{model}")).remove(0)
}

on_each_engine! {
    fn only_the_days_that_changed_are_computed_again(project) {
        with_lookback(project);
        project.model("seen", "kind VIEW", "SELECT day, fare FROM city.trips");
        project.model("whole", "kind FULL", "SELECT day, fare FROM city.seen");
        by_day(project, "below", BY_DAY, "whole");
        by_day(project, "wider", "kind INCREMENTAL_BY_TIME_RANGE (time_column day, lookback 1)", "seen");
        by_day(project, "fixed", "kind INCREMENTAL_BY_TIME_RANGE (time_column day, disable_restatement true)", "trips");
        by_day(project, "declining", &format!("{BY_DAY}, follow_late_data false"), "trips");
        project.plan(&[]);
        project.execute(&[LATE_TRIP]);
        let done = Done::next_day(project);
        assert_eq!(["daily", "copy", "below"].map(|model| done.days(model)), [[3, 6]; 3]);
        assert_eq!(done.days("wider"), [2, 3, 5, 6]);
        assert_eq!(["fixed", "declining"].map(|model| done.days(model)), [[6]; 2]);
        assert_eq!(["copy", "below", "wider"].map(|model| total(project, model)), ["5210"; 3]);
        project.run(&[]).says(&["Nothing is due"]);

        // Each batch gives the parent's `tick` another value, but no child reads that.
        assert_eq!(Done::next_day(project).days("copy"), [7]);
        project.execute(&["DELETE FROM src.trips WHERE id = 6"]);
        assert_eq!(Done::next_day(project).days("copy"), [6, 8]);
        assert_eq!(total(project, "copy"), total(project, "trips"));
    }

    fn a_child_that_was_left_out_or_failed_catches_up(project) {
        with_lookback(project);
        cap_daily_fares(project);
        project.plan(&[]);
        project.execute(&[LATE_TRIP]);
        project.wait_days(1);
        project.run(&["--select-model", "city.trips"]);
        project.wait_days(5);
        project.fails(&["run"]).says(&["capped"]);
        project.execute(&["UPDATE src.cap SET cap = 9000"]);
        assert_eq!(Done::by(project, &["run"]).days("copy"), [3, 6, 7, 8, 9, 10, 11]);
        assert_eq!(total(project, "copy"), total(project, "trips"));
    }

    fn a_restatement_reaches_only_the_days_that_it_changed(project) {
        with_lookback(project);
        let direct = format!("SELECT s.day, s.zone FROM src.trips AS s JOIN city.trips AS t USING (id) WHERE s.{IN_RANGE}");
        project.model("direct", BY_DAY, &direct);
        project.plan(&[]);
        project.execute(&[LATE_TRIP]);
        let done = Done::by(project, &["plan", "--auto-apply", "--restate-model", "src.trips"]);
        assert_eq!(["trips", "direct"].map(|model| done.days(model)), [[1, 2, 3, 4, 5]; 2]);
        assert_eq!(["daily", "copy"].map(|model| done.days(model)), [[3]; 2]);
        assert_eq!(done.models("unchanged"), ["copy", "daily"]);
        assert_eq!(total(project, "copy"), "5150");
        project.run(&[]).says(&["Nothing is due"]);

        let done = Done::by(project, &["plan", "--auto-apply", "--restate-model", "city.daily"]);
        assert_eq!(done.models("computed"), ["daily"]);
    }
}

#[test]
fn a_restatement_mends_what_fell_behind_while_the_setting_was_off() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.plan(&[]);
    project.configure("");
    project.execute(&[LATE_TRIP]);
    assert_eq!(Done::next_day(project).days("copy"), [6]);
    project.configure("run: {follow_late_data: true}");
    assert_eq!(Done::next_day(project).days("copy"), [7]);
    project.plan(&["--restate-model", "city.trips"]);
    assert_eq!(total(project, "copy"), "5280");
}

#[test]
fn a_model_of_dev_follows_what_prod_has_rewritten() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.plan(&[]);
    by_day(project, "new", BY_DAY, "trips");
    project.plan(&["dev"]);
    project.execute(&[LATE_TRIP]);
    Done::next_day(project);
    project.plan(&[]);
    assert_eq!(total(project, "new"), "5210");
}

#[test]
fn so_does_the_first_follower_of_a_table() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.model("whole", "kind FULL", "SELECT day, fare FROM city.trips");
    project.configure("");
    project.plan(&[]);
    let parents = ["trips", "whole"];
    for parent in parents {
        by_day(project, &format!("of_{parent}"), &format!("{BY_DAY}, follow_late_data true"), parent);
    }
    project.plan(&["dev"]);
    project.execute(&[LATE_TRIP]);
    Done::next_day(project);
    project.plan(&[]);
    assert_eq!(parents.map(|parent| total(project, &format!("of_{parent}"))), ["5210"; 2]);
}

/// A dev plan may be building one while prod runs.
#[test]
fn a_table_logs_its_rewrites_before_it_has_a_follower() {
    let project = &mut Project::duckdb();
    project.with_trips().configure("run: {follow_late_data: true}");
    project.edit("trips", "time_column day", "time_column day, lookback 3");
    project.plan(&[]);
    Done::next_day(project);
    let logged = "SELECT body ->> '$.built.reuse.log.count' FROM sqlweir.sqlweir_tables \
                  WHERE (body ->> '$.name') LIKE '%trips%'";
    assert_eq!(project.rows(logged), ["1"]);
}

#[test]
fn late_rows_that_a_new_column_brings_in_are_followed() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    by_day(project, "declining", &format!("{BY_DAY}, follow_late_data false"), "trips");
    project.plan(&[]);
    project.execute(&[LATE_TRIP]);
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS one,");
    let done = Done::by(project, &["plan", "--auto-apply"]);
    assert_eq!(["daily", "copy"].map(|model| done.days(model)), [[3]; 2]);
    assert_eq!(["copy", "declining"].map(|model| total(project, model)), ["5150", "150"]);
}

#[test]
fn a_new_column_costs_no_follower_a_day_that_its_source_has_dropped() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.execute(&["CREATE TABLE src.open AS SELECT DISTINCT day FROM src.trips"]);
    let parents = ["trips", "copy"];
    for parent in parents {
        let query = format!("SELECT day, fare FROM city.{parent} JOIN src.open USING (day) WHERE {IN_RANGE}");
        project.model(&format!("open_{parent}"), BY_DAY, &query);
    }
    project.plan(&[]);
    project.execute(&[LATE_TRIP, "DELETE FROM src.open WHERE day <= '2024-03-03'"]);
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS one,");
    project.plan(&[]).says(&["city.open_trips keeps its rows", "city.open_copy keeps its rows"]);
    assert_eq!(total(project, "copy"), "5150");
    assert_eq!(parents.map(|parent| total(project, &format!("open_{parent}"))), ["150"; 2]);
    project.run(&[]).says(&["Nothing is due"]);
}

#[test]
fn a_rebuilt_full_model_hands_on_what_the_old_one_owed() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.model("whole", "kind FULL", "SELECT day, fare FROM city.trips");
    by_day(project, "below", BY_DAY, "whole");
    project.plan(&[]);
    project.execute(&[LATE_TRIP]);
    project.wait_days(1);
    project.run(&["--select-model", "city.trips"]);
    project.edit("whole", "day, fare", "day, fare, 1 AS one");
    project.plan(&[]);
    project.run(&[]);
    assert_eq!(total(project, "below"), "5210");

    // Nothing that is kept reads the parent this time.
    for model in ["daily", "copy"] {
        project.edit(model, "kind ", "enabled false, kind ");
    }
    project.execute(&["UPDATE src.trips SET fare = 6000 WHERE id = 99"]);
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS one,");
    project.edit("whole", "1 AS one", "1 AS one, 2 AS two");
    assert_eq!(Done::by(project, &["plan", "--auto-apply"]).days("below"), [3]);
    assert_eq!(total(project, "below"), "6210");
}

#[test]
fn a_child_follows_a_parents_table_that_came_and_went_between_its_runs() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.plan(&[]);
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS one,");
    project.plan(&[]);
    project.execute(&[LATE_TRIP]);
    project.wait_days(1);
    project.run(&["--select-model", "city.trips"]);
    project.edit("trips", "1 AS one,", "1 AS one, 2 AS two,");
    project.plan(&[]);
    project.run(&[]);
    assert_eq!(total(project, "copy"), "5210");
}

#[test]
fn a_restatement_sees_through_a_cast_that_changes_nothing() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.model("typed", BY_DAY, &format!("SELECT day::DATE AS day, fare::INT FROM city.trips WHERE {IN_RANGE}"));
    project.model("texts", "kind VIEW", "SELECT day::TEXT AS day, fare FROM city.trips");
    let retyped = "SELECT day::DATE AS day, fare FROM city.texts";
    project.model("retyped", BY_DAY, &format!("SELECT * FROM ({retyped}) AS t WHERE {IN_RANGE}"));
    project.plan(&[]);
    project.execute(&[LATE_TRIP]);
    let done = Done::by(project, &["plan", "--auto-apply", "--restate-model", "city.trips"]);
    assert_eq!(done.days("typed"), [3]);
    assert_eq!(done.days("retyped"), [1, 2, 3, 4, 5]);
}

#[test]
fn clean_up_keeps_a_replaced_table_until_its_late_data_has_been_followed() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    cap_daily_fares(project);
    by_day(project, "ended", &format!("{BY_DAY}, end '2024-03-02'"), "trips");
    project.plan(&[]);
    project.execute(&[LATE_TRIP]);
    project.wait_days(1);
    project.run(&["--select-model", "city.trips"]);
    project.edit("trips", "SELECT id,", "SELECT id, 1 AS one,");
    project.fails(&["plan", "--auto-apply"]).says(&["capped"]);
    assert_eq!(total(project, "copy"), "150");
    let tables_after_clean_up = |project: &mut Project| {
        project.succeeds(&["janitor", "--ignore-ttl"]);
        project.relations("sqlweir__city").iter().filter(|name| name.contains("trips__")).count()
    };
    assert_eq!(tables_after_clean_up(project), 2);
    project.execute(&["UPDATE src.cap SET cap = 9000"]);
    project.run(&[]);
    assert_eq!(total(project, "copy"), "5210");
    assert_eq!(tables_after_clean_up(project), 1);
}

#[test]
fn a_restatement_computes_in_full_what_does_not_read_day_by_day() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    let running = "SELECT day, SUM(fare) OVER (ORDER BY day) AS fare FROM city.trips";
    project.model("running", BY_DAY, &format!("SELECT * FROM ({running}) AS t WHERE {IN_RANGE}"));
    let later = "SELECT day + 1 AS day, fare FROM city.trips";
    project.model("later", BY_DAY, &format!("SELECT * FROM ({later}) AS t WHERE {IN_RANGE}"));
    project.plan(&[]);
    project.execute(&["UPDATE src.trips SET fare = 1010 WHERE id = 1"]);
    let done = Done::by(project, &["plan", "--auto-apply", "--restate-model", "city.trips"]);
    assert_eq!(done.days("daily"), [1]);
    assert_eq!(project.rows("SELECT MAX(fare) FROM city.running"), ["1150"]);
    assert_eq!(total(project, "later"), "1100");
}

#[test]
fn a_restatement_hands_on_what_a_parents_statement_wrote_outside_its_batch() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.execute(&["CREATE TABLE src.refunds (id INT)"]);
    let refund = "UPDATE @this_model SET fare = 0 WHERE id IN (SELECT id FROM src.refunds)";
    project.edit("trips", IN_RANGE, &format!("{IN_RANGE};\n{refund}"));
    project.plan(&[]);
    project.execute(&["INSERT INTO src.refunds VALUES (1)"]);
    Done::next_day(project);
    project.plan(&["--restate-model", "city.trips"]);
    assert_eq!(total(project, "copy"), "200");
}

#[test]
fn a_restatement_hands_on_the_rows_of_a_table_that_was_lost_and_built_again() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.plan(&[]);
    let table = project.succeeds(&["table_name", "city.trips"]).stdout;
    project.execute(&[&format!("DROP TABLE {table}"), "UPDATE src.trips SET fare = 1010 WHERE id = 1"]);
    assert_eq!(Done::next_day(project).days("daily"), [6]);
    project.plan(&["--restate-model", "city.trips"]);
    assert_eq!(total(project, "copy"), "1210");
}

#[test]
fn a_restatement_computes_in_full_what_can_change_by_itself() {
    let project = &mut Project::duckdb();
    with_lookback(project);
    project.execute(&["CREATE MACRO rate() AS 2"]);
    project.model("rated", BY_DAY, &format!("SELECT day, fare * rate() AS fare FROM city.trips WHERE {IN_RANGE}"));
    project.plan(&[]);
    project.execute(&["CREATE OR REPLACE MACRO rate() AS 3"]);
    project.plan(&["--restate-model", "city.trips"]);
    assert_eq!(total(project, "rated"), "450");
}
