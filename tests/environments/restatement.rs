//! Computing history again under the same definitions.

use super::{BY_DAY, BY_KEY, IN_RANGE, Project, add_column, column, copy, raise_fares, set_kind_option};
use crate::support::Outcome;

fn correct_fares(project: &Project) {
    project.execute(&["UPDATE src.trips SET fare = fare + 5"]);
}

#[track_caller]
fn restate_second_day(project: &mut Project, environment: &str, table: &str) -> Outcome {
    project.plan(&[environment, "--restate-model", table, "--start", "2024-03-02", "--end", "2024-03-02"])
}

on_each_engine! {
    fn it_cascades_from_a_table_outside_the_project_and_computes_nothing_else(project) {
        project.with_trips().model("inline", "kind EMBEDDED", "SELECT id, fare, day FROM city.trips");
        copy(project, "child", BY_DAY, "inline");
        project.plan(&[]);
        correct_fares(project);
        raise_fares(project);
        project.wait_days(2);
        restate_second_day(project, "prod", "src.trips").says(&["Restated", "leaves out the changes"]);
        assert_eq!(column(project, "fare, tick", "city.child"), ["10|1", "25|2", "30|1"]);
        assert_eq!(project.board("city"), ["25", "40"]);
        project.plan_fails(&["--restate-model", "city.trip"]).says(&["city.trips"]);
    }

    fn it_cascades_from_an_external_model_over_all_history(project) {
        project.with_trips().write("external_models.yaml", "- name: src.trips\n");
        project.plan_fails(&["--restate-model", "src.trips"]).says(&["nothing to restate"]);
        project.plan(&[]);
        project.execute(&["DELETE FROM src.trips WHERE id = 1"]);
        project.plan(&["--restate-model", "src.trips"]);
        assert_eq!(column(project, "id", "city.trips"), ["2", "3"]);
    }

    fn kinds_that_depend_on_their_past_are_rebuilt_from_there(project) {
        copy(project.with_trips(), "keyed", BY_KEY, "trips");
        let running = format!(
            "SELECT t.id, t.day, t.fare + COALESCE(p.total, 0) AS total FROM city.trips AS t
             LEFT JOIN city.running AS p ON p.id = t.id - 1 WHERE t.{IN_RANGE}"
        );
        let kind = "kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1), columns (id INT, day DATE, total INT)";
        project.model("running", kind, &running);
        project.plan(&[]);
        correct_fares(project);
        restate_second_day(project, "prod", "city.trips");
        assert_eq!(column(project, "total", "city.running"), ["10", "35", "65"]);
        project.execute(&["DELETE FROM src.trips WHERE id = 2"]);
        restate_second_day(project, "prod", "city.trips");
        assert_eq!(column(project, "id, tick", "city.keyed"), ["1|3", "3|3"]);
    }

    fn it_reaches_a_full_model_that_has_had_no_interval_yet(project) {
        project.with_trips().edit("fares", "kind FULL", "kind FULL, cron '@monthly'");
        project.plan(&[]);
        correct_fares(project);
        let restated = restate_second_day(project, "prod", "city.trips");
        project.run(&[]);
        assert_eq!(project.board("city"), ["25", "40"]);
        assert_eq!(project.ticks("city.fares"), [restated.tick]);
    }

    fn disable_restatement_stops_it_in_prod_and_not_in_dev(project) {
        set_kind_option(project.with_trips(), "disable_restatement true");
        project.plan(&[]);
        correct_fares(project);
        restate_second_day(project, "prod", "city.trips").says(&["`disable_restatement`", "No changes"]);
        restate_second_day(project, "prod", "src.trips").says(&["`disable_restatement`"]);
        restate_second_day(project, "dev", "city.trips");
        assert_eq!([project.board("city"), project.board("city__dev")], [["20", "40"], ["25", "40"]]);
        assert_eq!(project.ticks("city.fares"), [1]);
    }

    fn in_dev_it_is_a_preview_that_goes_on_and_is_never_promoted(project) {
        project.with_trips().plan(&[]);
        add_column(project);
        project.plan(&["dev"]);
        correct_fares(project);
        project.execute(&["UPDATE src.trips SET fare = 99 WHERE id = 2"]);
        let restated = restate_second_day(project, "dev", "city.trips");
        restated.says(&["it is restated here and not in prod", "(preview)"]);
        assert_eq!([project.board("city"), project.board("city__dev")], [["20", "40"], ["99", "40"]]);
        project.plan(&["dev"]).says(&["No changes"]);
        project.plan(&[]);
        assert_eq!(project.ticks("city.fares"), [1]);
        project.wait_days(1);
        project.run(&["dev"]);
        assert_eq!(project.board("city__dev"), ["144", "40"]);
    }

    fn in_dev_it_copies_a_table_that_prod_reads(project) {
        project.with_trips().plan(&[]);
        project.plan(&["dev", "--include-unmodified"]);
        correct_fares(project);
        restate_second_day(project, "dev", "city.trips");
        assert_eq!(column(project, "fare", "city__dev.trips"), ["10", "25", "30"]);
        copy(project, "child", BY_DAY, "trips");
        project.plan(&["dev"]).says(&["it reads history that differs here from prod's"]);
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.child"), ["10", "20", "30"]);
    }

    fn in_dev_it_widens_the_preview_of_a_forward_only_change(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&["dev", "--forward-only"]);
        restate_second_day(project, "dev", "city.trips");
        assert_eq!([project.board("city"), project.board("city__dev")], [["20", "40"], ["21", "31"]]);
    }

    fn in_dev_it_reaches_what_other_environments_computed_from_a_shared_table(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&["first"]);
        copy(project, "child", BY_DAY, "trips");
        project.plan(&["second"]);
        project.edit("trips", "fare + 1 AS fare", "fare + 2 AS fare");
        let apart = project.plan(&["unrelated"]).tick;
        project.edit("trips", "fare + 2 AS fare", "fare + 1 AS fare");
        correct_fares(project);
        restate_second_day(project, "first", "city.trips");
        project.run(&["unrelated"]);
        assert_eq!(column(project, "fare, tick", "city__unrelated.child"), [12, 22, 32].map(|fare| format!("{fare}|{apart}")));
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.child"), ["11", "26", "31"]);
    }

    fn in_prod_it_reaches_old_versions_and_models_that_only_dev_has(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&[]);
        copy(project, "child", BY_DAY, "trips");
        copy(project, "grandchild", BY_KEY, "child");
        project.plan(&["dev"]);
        correct_fares(project);
        restate_second_day(project, "prod", "city.trips");
        project.succeeds(&["check_intervals", "dev"]).says(&["city.child", "2024-03-02"]);
        project.run(&["dev"]);
        assert_eq!(column(project, "fare", "city__dev.grandchild"), ["11", "26", "31"]);
        project.edit("trips", "fare + 1 AS fare", "fare");
        project.plan(&[]);
        assert_eq!(project.board("city"), ["25", "40"]);
    }
}
