//! The options of `plan`.

use super::{BY_DAY, BY_KEY, add_column, column, copy, raise_fares, versions};

on_each_engine! {
    fn a_window_limits_dev_and_a_run_fills_the_rest(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&["dev", "--start", "2 days ago", "--end", "2024-03-02"]);
        assert_eq!(project.board("city__dev"), ["21"]);
        project.succeeds(&["check_intervals", "dev"]).says(&["2024-03-01, 2024-03-03"]);
        project.run(&["dev"]);
        assert_eq!(project.board("city__dev"), ["21", "42"]);
        project.succeeds(&["check_intervals", "dev"]).says(&["No intervals are missing"]);
    }

    fn a_window_has_to_be_in_order_in_the_past_and_outside_prod(project) {
        project.with_trips().plan_fails(&["--start", "2024-03-02"]).says(&["only with `--restate-model`"]);
        project.plan_fails(&["dev", "--start", "2024-03-03", "--end", "2024-03-01"]).says(&["not before"]);
        project.plan_fails(&["dev", "--end", "2024-03-09"]).says(&["--end is in the future"]);
        project.plan_fails(&["dev", "--start", "soonish"]).says(&["--start"]);
    }

    fn promotion_completes_a_partial_history(project) {
        project.with_trips().edit("fares", "kind FULL", "kind FULL, start '2024-03-03'");
        copy(project, "keyed", BY_KEY, "trips");
        project.model("shares", BY_DAY, &format!(
            "SELECT id, day, total FROM city.trips JOIN city.fares USING (zone) WHERE {}", crate::support::IN_RANGE
        ));
        let dev = project.plan(&["dev", "--start", "2024-03-03"]);
        assert_eq!([project.board("city__dev"), column(project, "fare", "city__dev.keyed")], [["30"]; 2]);
        let prod = project.plan(&[]);
        assert_eq!(project.ticks("city.trips"), [dev.tick, prod.tick]);
        assert_eq!(column(project, "id", "city.keyed"), ["1", "2", "3"]);
        assert_eq!(column(project, "total", "city.shares"), ["40", "20", "40"]);
    }

    fn promotion_completes_full_models_that_have_had_no_interval_yet(project) {
        project.with_trips().edit("fares", "kind FULL", "kind FULL, cron '@monthly'");
        project.model("grand", "kind FULL, cron '@monthly'", "SELECT SUM(total) AS total FROM city.board");
        project.plan(&["dev", "--start", "2024-03-03"]);
        project.plan(&["dev", "--start", "2024-03-03"]).says(&["No changes"]);
        let prod = project.plan(&[]);
        project.run(&[]);
        assert_eq!(project.rows("SELECT total FROM city.grand"), ["60"]);
        assert_eq!(project.ticks("city.fares"), [prod.tick]);
    }

    fn a_later_end_reaches_descendants(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, end '2024-03-02'"));
        copy(project, "child", BY_DAY, "trips");
        project.plan(&[]);
        project.edit("trips", ", end '2024-03-02'", "");
        project.plan(&["dev"]);
        project.plan(&[]);
        let run = project.run(&[]);
        assert_eq!(column(project, "id", "city.child"), ["1", "2", "3"]);
        assert_eq!((project.ticks("city.child"), project.board("city")), (vec![1, run.tick], vec!["20".into(), "40".into()]));
    }

    fn a_window_in_dev_leaves_no_hole_in_prod(project) {
        project.with_trips().plan(&[]);
        project.wait_days(2);
        project.edit("fares", "SUM(fare)", "SUM(fare + 1)");
        project.plan(&["dev", "--start", "2024-03-05"]);
        assert_eq!(column(project, "id", "city.trips"), ["1", "2", "3", "4", "5"]);
    }

    fn a_plan_reaches_as_far_into_an_unfinished_interval_as_prod_has(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, allow_partials true, cron '@hourly', interval_unit 'day'"));
        project.plan(&[]);
        raise_fares(project);
        project.plan(&["dev"]);
        project.plan(&[]).says(&["Nothing has to be computed"]);
        assert_eq!(column(project, "fare", "city.trips"), ["11", "21", "31", "41"]);
    }

    fn a_lookup_table_that_runs_seldom_does_not_cut_a_new_model_short(project) {
        project.with_trips().model("rates", "kind FULL, cron '@monthly', start '2024-01-01'", "SELECT 2 AS rate");
        project.plan(&[]);
        project.wait_days(1);
        project.model("priced", BY_DAY, &format!("SELECT id, day FROM src.trips, city.rates WHERE {}", crate::support::IN_RANGE));
        project.plan(&["dev"]);
        assert_eq!(column(project, "id", "city__dev.priced"), ["1", "2", "3"]);
    }

    fn completing_a_full_models_history_keeps_its_latest_end(project) {
        project.with_trips().model("so_far", "kind FULL", "SELECT id FROM city.trips WHERE day <= @end_date");
        project.plan(&["dev", "--start", "2024-03-03"]);
        project.plan(&[]);
        assert_eq!(column(project, "id", "city.so_far"), ["1", "2", "3"]);
    }

    fn a_short_window_never_publishes_a_full_model_empty_and_min_intervals_extends_it(project) {
        project.with_trips().model("rates", "kind FULL, cron '@monthly', start '2024-01-01'", "SELECT 2 AS rate");
        project.plan(&["dev", "--start", "2024-03-04"]);
        assert_eq!(project.rows("SELECT rate FROM city__dev.rates"), ["2"]);
        assert!(column(project, "id", "city__dev.trips").is_empty());
        project.plan(&["dev", "--start", "2024-03-04", "--min-intervals", "2"]);
        assert_eq!(project.board("city__dev"), ["20", "30"]);
    }

    fn create_from_starts_with_another_environments_changes(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        let dev = project.plan(&["dev"]);
        project.edit("board", "zone, total", "zone, -total AS total");
        project.plan(&["qa", "--create-from", "dev"]).says(&["starts from dev", "1 batch."]);
        assert_eq!(project.ticks("city__qa.trips"), [dev.tick]);
        project.plan(&["other", "--create-from", "nowhere"]).says(&["no environment `nowhere`", "starts from prod"]);
    }

    fn skip_backfill_leaves_intervals_missing_and_no_gaps_refuses_that(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.plan(&["dev", "--skip-backfill"]);
        assert!(project.board("city__dev").is_empty());
        project.plan_fails(&["--skip-backfill", "--no-gaps"]).says(&["city.trips would lack 2024-03-01 to 2024-03-03"]);
        project.plan_fails(&["qa", "--start", "2024-03-02", "--no-gaps"]).says(&["would lack 2024-03-01,"]);
        assert_eq!(project.board("city"), ["20", "40"]);
        project.plan(&["--skip-backfill"]).says(&["warning", "would lack"]);
        project.run(&[]);
        assert_eq!(project.board("city"), ["21", "42"]);
    }

    fn empty_backfill_records_intervals_without_computing_them(project) {
        project.with_trips().plan(&["--empty-backfill"]).says(&["record only"]);
        project.run(&[]).says(&["Nothing is due"]);
        assert!(project.board("city").is_empty());
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.board("city"), ["40"]);
    }

    fn only_run_goes_past_prod_and_only_ignore_cron_past_the_cron(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, cron '0 12 * * *'"));
        project.plan(&[]);
        project.wait_days(1);
        project.plan(&["--ignore-cron"]).says(&["no effect without `--run`"]);
        assert_eq!(column(project, "id", "city.trips"), ["1", "2"]);
        project.plan(&["--run"]);
        assert_eq!(column(project, "id", "city.trips"), ["1", "2", "3"]);
        project.plan(&["--run", "--ignore-cron"]);
        assert_eq!(column(project, "id", "city.trips"), ["1", "2", "3", "4"]);
    }

    fn select_model_and_backfill_model_narrow_a_plan(project) {
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.edit("board", "zone, total", "zone, -total AS total");
        project.plan(&["dev", "--select-model", "city.board"]);
        assert_eq!(project.board("city__dev"), ["-20", "-40"]);
        copy(project, "child", BY_DAY, "trips");
        project.plan(&["qa", "--backfill-model", "city.fares"]);
        assert_eq!(project.board("city__qa"), ["-21", "-42"]);
        assert!(column(project, "id", "city__qa.child").is_empty());
    }

    fn a_category_is_asked_for_once_and_overrides_the_analysis(project) {
        const ASK: [&str; 4] = ["plan", "dev", "--no-auto-categorization", "--auto-apply"];
        project.with_trips().plan(&[]);
        raise_fares(project);
        project.fails(&[&ASK[..], &["--no-prompts"]].concat()).says(&["city.trips has no category"]);
        project.fails(&ASK);
        project.answer(&ASK, "what\n2\n").says(&["Is the change to city.trips", "Applied"]);
        project.plan(&["--no-auto-categorization"]);
        assert_eq!((project.ticks("city.fares"), column(project, "fare", "city.trips")[0].as_str()), (vec![1], "11"));
        add_column(project);
        let breaking = project.answer(&ASK, "1\n");
        assert_eq!(project.ticks("city__dev.fares"), [breaking.tick]);
        project.plan(&[]).says(&["Nothing has to be computed"]);
        project.edit("trips", "fare + 1", "fare + 2");
        project.answer(&ASK, "3\n").says(&["(preview)"]);
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.trips"), ["11", "21", "31"]);
    }

    fn explain_and_dry_run_show_the_plan_and_write_nothing(project) {
        project.with_trips().plan(&["--explain"]).says(&["CREATE TABLE", "INSERT INTO", "VIEW", "-- switch"]);
        assert!(project.relations("sqlweir").is_empty());
        project.plan(&[]);
        add_column(project);
        project.plan(&["--forward-only", "--explain"]).says(&["ALTER TABLE"]);
        project.plan(&["dev", "--restate-model", "city.trips", "--explain"]).says(&["__dev", "DELETE FROM"]);
        project.plan(&["dev", "--dry-run"]).says(&["Nothing was changed"]);
        assert_eq!((versions(project, "trips"), project.relations("city__dev").len()), (1, 0));
    }

    fn a_model_without_a_start_keeps_its_first_one(project) {
        let config = std::fs::read_to_string(project.path("config.yaml")).unwrap();
        project.with_trips().write("config.yaml", config.replace("start: 2024-03-01", ""));
        project.plan(&[]);
        project.wait_days(2);
        project.run(&[]);
        raise_fares(project);
        project.plan(&[]);
        assert_eq!(column(project, "fare", "city.trips"), ["31", "41", "51"]);
    }

    fn a_model_that_reads_itself_is_built_although_statements_come_first(project) {
        project.configure("before_all: ['CREATE TABLE IF NOT EXISTS src.steps AS SELECT 5 AS step']");
        let query = "SELECT CAST(COALESCE(MAX(n), 0) + (SELECT step FROM src.steps) AS INT) AS n FROM city.counter";
        project.model("counter", "kind FULL", query);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT n FROM city.counter"), ["5"]);
    }

    fn diff_exits_with_one_unless_the_environment_matches(project) {
        project.with_trips().plan(&[]);
        project.succeeds(&["diff", "prod"]);
        project.fails(&["diff", "dev"]).says(&["no environment `dev`"]);
        raise_fares(project);
        project.fails(&["diff", "prod"]).says(&["+SELECT id, zone, fare + 1", "city.fares"]);
        project.plan(&["dev"]);
        project.succeeds(&["diff", "dev"]);
    }
}
