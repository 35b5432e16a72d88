//! Plan, apply, run and promote.

use crate::support::{BY_DAY, IN_RANGE, TICK};

on_each_engine! {
    fn the_first_plan_computes_whole_days_and_a_repeat_computes_nothing(project) {
        let first = project.with_trips().plan(&[]);
        first.says(&["Added", "city.trips  insert 2024-03-01 to 2024-03-03"]);
        assert_eq!(project.board("city"), ["20", "40"]);
        project.plan(&[]).says(&["No changes"]);
        project.run(&[]).says(&["Nothing is due"]);
        assert_eq!([project.ticks("city.trips"), project.ticks("city.fares")], [[first.tick]; 2]);
    }

    fn a_run_computes_the_due_days_and_writes_no_others(project) {
        project.with_trips().edit("trips", &format!("WHERE {IN_RANGE}"), "");
        project.plan(&[]);
        project.wait_days(2);
        project.run(&[]).says(&["city.trips insert 2024-03-04 to 2024-03-05"]);
        assert_eq!(project.rows("SELECT id, tick FROM city.trips ORDER BY id"), ["1|1", "2|1", "3|1", "4|2", "5|2"]);
        assert_eq!(project.board("city"), ["60", "90"]);
    }

    fn a_breaking_change_is_built_in_dev_and_promoted_and_reverted_for_free(project) {
        let first = project.with_trips().plan(&[]);
        project.edit("trips", "WHERE", "WHERE id <> 1 AND");
        let dev = project.plan(&["dev"]);
        dev.says(&["city.trips  breaking: rebuilt", "+WHERE id <> 1 AND", "city.fares  breaking: rebuilt, reads city.trips"]);
        assert_eq!([project.board("city__dev"), project.board("city")], [["20", "30"], ["20", "40"]]);

        project.plan(&[]).says(&["Nothing has to be computed"]);
        assert_eq!(project.board("city"), ["20", "30"]);
        assert_eq!(project.ticks("city.fares"), [dev.tick]);

        project.edit("trips", "WHERE id <> 1 AND", "WHERE");
        project.plan(&[]).says(&["Nothing has to be computed"]);
        assert_eq!(project.board("city"), ["20", "40"]);
        assert_eq!(project.ticks("city.fares"), [first.tick]);
    }

    fn dev_has_views_only_for_what_changed(project) {
        project.with_trips().plan(&[]);
        project.plan_fails(&["dev"]).says(&["--include-unmodified"]);
        project.edit("fares", "GROUP BY", "WHERE zone = 1 GROUP BY");
        project.plan(&["dev"]);
        project.plan(&["Wide-Open", "--include-unmodified"]);
        assert_eq!(project.relations("city__dev"), ["board", "fares"]);
        assert_eq!(project.relations("city__wide_open"), ["board", "fares", "trips"]);
    }

    fn an_added_column_rebuilds_only_what_can_see_it(project) {
        project.with_trips().model("copy", "kind FULL", "SELECT * FROM city.trips");
        project.model("zones", "kind FULL", "SELECT DISTINCT zone FROM city.trips");
        project.model("zone_count", "kind FULL", "SELECT COUNT(*) AS n FROM city.zones");
        let first = project.plan(&[]);
        project.edit("trips", "SELECT id,", "SELECT id, fare * 2 AS doubled,");
        project.edit("zones", "DISTINCT zone", "DISTINCT zone, day");
        project.plan(&[]).says(&["non-breaking: keeps its table"]);
        assert_eq!(project.ticks("city.fares"), [first.tick]);
        assert_eq!(project.rows("SELECT MAX(doubled) FROM city.copy"), ["60"]);
        assert_eq!(project.rows("SELECT n FROM city.zone_count"), ["3"]);
    }

    fn layout_comments_and_metadata_rebuild_nothing(project) {
        let first = project.with_trips().plan(&[]);
        project.edit("fares", "SELECT zone, SUM(fare)", "/* by zone */ select\n\tzone ,sum( fare )");
        project.plan(&[]).says(&["No changes"]);
        project.edit("trips", BY_DAY, &format!("{BY_DAY}, owner transport, tags (daily), grain id"));
        project.plan(&[]).says(&["Metadata modified", "Nothing has to be computed"]);
        assert_eq!([project.ticks("city.trips"), project.ticks("city.fares")], [[first.tick]; 2]);
    }

    fn a_removed_model_loses_its_view_unless_something_still_reads_it(project) {
        project.with_trips().plan(&[]);
        project.remove("fares");
        project.plan_fails(&[]).says(&["city.board reads city.fares, which this plan removes"]);
        project.remove("board");
        project.plan(&[]).says(&["Removed"]);
        assert_eq!(project.relations("city"), ["trips"]);
    }

    fn nothing_is_written_without_consent(project) {
        project.with_trips();
        assert_eq!(project.answer(&["plan"], "").code, 1);
        assert_eq!(project.answer(&["plan"], "maybe\nn\n").code, 0);
        project.plan(&["--dry-run"]).says(&["city.trips"]);
        assert!(["city", "sqlweir", "sqlweir__city"].iter().all(|schema| project.relations(schema).is_empty()));
        assert_eq!(project.answer(&["plan"], "y\n").code, 0);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn a_failed_plan_leaves_prod_alone_and_keeps_what_it_built(project) {
        project.with_trips().plan(&[]);
        project.edit("trips", "WHERE", "WHERE id <> 1 AND");
        project.edit("fares", "SUM(fare)", "SUM(CAST(CONCAT('x', fare) AS INT))");
        let failed = project.plan_fails(&[]);
        failed.says(&["error: city.fares:", "skipped city.board"]);
        assert_eq!(project.board("city"), ["20", "40"]);
        project.edit("fares", "SUM(CAST(CONCAT('x', fare) AS INT))", "SUM(fare)");
        project.plan(&[]);
        assert_eq!(project.ticks("city.trips"), [failed.tick]);
    }

    fn a_failed_model_skips_its_descendants_and_not_its_siblings(project) {
        project.execute(&["CREATE TABLE src.codes AS SELECT CAST('7' AS TEXT) AS code"]);
        project.with_trips().model("codes", "kind FULL", "SELECT CAST(code AS INT) AS code FROM src.codes");
        project.model("labels", "kind FULL", &format!("SELECT code, {TICK} FROM city.codes"));
        let first = project.plan(&[]);
        project.execute(&["UPDATE src.codes SET code = 'seven'"]);
        project.wait_days(1);
        project.fails(&["run"]).says(&["city.codes", "seven", "skipped city.labels"]);
        assert_eq!(project.ticks("city.labels"), [first.tick]);
        assert_eq!(project.board("city"), ["60", "40"]);
    }

    fn a_failed_audit_blocks_promotion_and_shows_the_rows(project) {
        project.with_trips().plan(&[]);
        project.write("audits/paid.sql", "AUDIT (name paid);\nSELECT zone, total FROM @this_model WHERE total < 0");
        project.edit("fares", "kind FULL", "kind FULL, audits (paid, not_null(columns := (zone)))");
        project.edit("fares", "SUM(fare)", "-SUM(fare)");
        project.plan_fails(&[]).says(&["the audit `paid` failed on 2 rows", "-40"]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn dependencies_follow_quoting_case_scopes_and_catalogs(project) {
        let catalog = project.with_trips().rows("SELECT current_database()").remove(0);
        let query = format!(
            "-- FROM city.nothing\nWITH fares AS (SELECT 'city.fares; a@start_ds' AS note)\n\
             SELECT fares.note, COUNT(t.id) AS n, MAX(city.board.total) AS most,\n\
             FROM fares, {catalog}.CITY.\"trips\" AS t, City.Board GROUP BY 1;"
        );
        project.model("a_first_by_name", "kind FULL", &query);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT * FROM city.a_first_by_name"), ["city.fares; a@start_ds|6|40"]);
    }

    fn a_seed_is_loaded_again_when_its_rows_change(project) {
        project.write("seeds/stops.csv", "id,name\n1,Quay\n2,\"St Anne's, \"\"upper\"\"\"\n");
        project.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
        project.model("names", "kind FULL", "SELECT id + 1 AS next, name FROM city.stops");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT * FROM city.names ORDER BY 1"), ["2|Quay", "3|St Anne's, \"upper\""]);
        project.write("seeds/stops.csv", "id,name\n1,Mill\n");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT name FROM city.names"), ["Mill"]);
    }

    fn a_model_keeps_to_its_start_end_and_cron(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, start '2024-03-02', end '2024-03-04', cron '0 8 * * *'"));
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id FROM city.trips"), ["2"]);
        project.wait_hours(2);
        project.run(&[]);
        assert_eq!(project.rows("SELECT MAX(id) FROM city.trips"), ["3"]);
        project.wait_days(5);
        project.run(&[]);
        assert_eq!(project.rows("SELECT id FROM city.trips ORDER BY 1"), ["2", "3", "4"]);
    }
}
