//! Changes that keep a table and its history.

use super::{BY_DAY, BY_KEY, add_column, column, columns, copy, raise_fares, set_kind_option, versions};

const DROP_ZONE: [&str; 2] = ["id, zone, fare", "id, fare"];

/// Leaves `trips` alone in prod, with an option in its kind.
fn plan_trips_with(project: &mut super::Project, option: &str) {
    project.with_trips().remove("board");
    project.remove("fares");
    set_kind_option(project, option);
    project.plan(&[]);
}

on_each_engine! {
    fn a_preview_holds_the_last_day_and_promotion_needs_no_flag(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&["dev", "--forward-only"]).says(&["forward-only: keeps its table", "(preview)"]);
        assert_eq!(column(project, "fare", "city__dev.trips"), ["31"]);
        project.plan(&["dev", "--start", "2024-03-02"]);
        assert_eq!(project.board("city__dev"), ["21", "31"]);
        project.plan(&["dev"]).says(&["No changes"]);
        project.plan(&[]).says(&["Nothing has to be computed"]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(column(project, "fare", "city.trips"), ["10", "20", "30", "41"]);
        project.run(&["dev"]);
        assert_eq!(project.board("city__dev"), project.board("city"));
        project.succeeds(&["invalidate", "dev", "--sync"]);
        assert_eq!(versions(project, "trips"), 1);
    }

    fn a_model_can_declare_it_and_previews_can_be_turned_off(project) {
        plan_trips_with(project, "forward_only true");
        project.configure("plan: {enable_preview: false}");
        add_column(project);
        project.plan(&["dev"]).says(&["in prod, adds the column label"]);
        assert!(column(project, "label", "city__dev.trips").is_empty());
        project.plan(&["qa", "--enable-preview"]);
        assert_eq!(column(project, "label", "city__qa.trips"), ["new"]);
        project.plan(&[]);
        assert_eq!(column(project, "label, tick", "city.trips"), ["|1"; 3]);
    }

    fn an_effective_date_given_in_dev_recomputes_the_tail_and_its_descendants_in_prod(project) {
        copy(project.with_trips(), "child", BY_DAY, "trips");
        project.plan(&[]);
        project.plan_fails(&["--effective-from", "2024-03-02"]).says(&["applies only to forward-only changes"]);
        raise_fares(project);
        project.plan_fails(&["--forward-only", "--effective-from", "2024-04-01"]).says(&["in the future"]);
        project.plan(&["dev", "--forward-only", "--effective-from", "2 days ago"]);
        assert_eq!(column(project, "fare", "city__dev.child"), ["21", "31"]);
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.child"), ["10", "21", "31"]);
        assert_eq!(project.board("city"), ["21", "41"]);
        project.plan(&[]).says(&["No changes"]);
    }

    fn a_new_time_column_is_warned_of(project) {
        project.with_trips().plan(&[]);
        project.edit("trips", "time_column day", "time_column date");
        project.edit("trips", "SELECT id,", "SELECT id, day AS date,");
        project.plan(&["dev", "--forward-only"]).says(&["no value in its time column date"]);
    }

    fn a_new_model_that_read_a_preview_is_computed_again_for_prod(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        super::copy(project, "child", super::BY_DAY, "trips");
        project.plan(&["dev", "--forward-only"]);
        assert_eq!(column(project, "fare", "city__dev.child"), ["31"]);
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.child"), ["10", "20", "30"]);
    }

    fn a_keyed_model_keeps_its_rows(project) {
        copy(project.with_trips(), "keyed", BY_KEY, "trips");
        project.plan(&[]);
        project.edit("keyed", "id, fare,", "id, -fare AS fare,");
        project.plan(&["--forward-only", "--effective-from", "2024-03-03"]);
        assert_eq!(column(project, "fare", "city.keyed"), ["10", "20", "-30"]);
    }

    fn a_destructive_change_is_refused_in_dev_before_any_write(project) {
        plan_trips_with(project, "forward_only true");
        project.edit("trips", DROP_ZONE[0], DROP_ZONE[1]);
        project.plan_fails(&["dev"]).says(&["drops the column zone", "--allow-destructive-model city.trips"]);
        assert_eq!((versions(project, "trips"), project.relations("city__dev").len()), (1, 0));
        project.plan(&["dev", "--allow-destructive-model", "city.*"]);
        project.plan_fails(&[]);
        project.plan(&["--allow-destructive-model", "city.trips"]);
        assert_eq!(column(project, "*", "city.trips")[0], "1|10|2024-03-01|1");
    }

    fn a_destructive_change_can_be_a_warning_or_allowed(project) {
        plan_trips_with(project, "forward_only true, on_destructive_change warn");
        project.edit("trips", DROP_ZONE[0], DROP_ZONE[1]);
        project.plan(&[]).says(&["warning", "drops the column zone"]);
        project.edit("trips", "change warn", "change allow");
        project.edit("trips", "id, fare", "id");
        assert!(!project.plan(&[]).stderr.contains("warning"));
        assert_eq!(columns(project, "city", "trips"), ["id", "day", "tick"]);
    }

    fn ignored_changes_leave_the_columns_alone(project) {
        plan_trips_with(project, "forward_only true, on_destructive_change ignore, on_additive_change ignore");
        project.edit("trips", DROP_ZONE[0], DROP_ZONE[1]);
        add_column(project);
        project.plan(&["dev"]);
        project.wait_days(1);
        project.plan(&["--run"]);
        assert_eq!(columns(project, "city", "trips"), ["id", "zone", "fare", "day", "tick"]);
        assert_eq!(column(project, "zone, fare", "city.trips"), ["1|10", "0|20", "1|30", "|40"]);
    }

    fn an_additive_change_can_need_permission_or_warn(project) {
        plan_trips_with(project, "forward_only true, on_additive_change error");
        add_column(project);
        project.plan_fails(&["dev"]).says(&["adds the column label", "--allow-additive-model city.trips"]);
        project.plan(&["--allow-additive-model", "city.trips"]);
        project.edit("trips", "change error", "change warn");
        project.edit("trips", "SELECT id,", "SELECT id, 2 AS seats,");
        project.plan(&[]).says(&["warning", "adds the column seats"]);
        assert_eq!(columns(project, "city", "trips")[5..], ["label", "seats"]);
    }

    fn a_widened_type_keeps_its_data_and_a_narrowed_one_is_destructive(project) {
        project.with_trips().model("recent", "kind VIEW", "SELECT id, fare FROM city.trips");
        project.plan(&["qa"]);
        project.plan(&[]);
        project.edit("trips", "zone, fare,", "zone, CAST(fare AS BIGINT) * 1000000000 AS fare,");
        project.plan(&["--forward-only"]).says(&["widens the column fare"]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(column(project, "fare", "city.recent"), ["10", "20", "30", "40000000000"]);
        assert_eq!(column(project, "fare", "city__qa.recent"), column(project, "fare", "city.recent"));
        project.edit("trips", "CAST(fare AS BIGINT) * 1000000000", "CAST(fare AS SMALLINT)");
        project.plan_fails(&["--forward-only"]).says(&["empties the column fare"]);
    }

    fn a_star_follows_a_new_column_and_an_old_environment_reads_prod(project) {
        project.with_trips().model("everything", "kind FULL", "SELECT * FROM city.trips");
        project.plan(&[]);
        project.plan(&["old", "--include-unmodified"]);
        add_column(project);
        project.plan(&["--forward-only"]);
        project.wait_days(1);
        project.run(&["old"]).says(&["Nothing is due"]);
        project.run(&[]);
        assert_eq!(column(project, "label", "city.everything"), ["", "", "", "new"]);
        assert_eq!(column(project, "id", "city__old.everything").len(), 4);
    }

    fn reverting_without_the_flag_rebuilds_rather_than_reuse_mixed_history(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.wait_days(1);
        project.plan(&["--forward-only", "--run"]);
        project.edit("trips", "fare + 1 AS fare", "fare");
        project.plan(&[]);
        assert_eq!(project.board("city"), ["60", "40"]);
    }
}
