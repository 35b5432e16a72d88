//! Models that have prod's data in dev, and cannot become prod from there.

use super::{BY_DAY, BY_KEY, Project, add_column, column, copy, set_kind_option, versions};

fn add_column_in_dev(project: &mut Project) {
    project.plan(&[]);
    add_column(project);
    project.plan(&["dev"]);
}

on_each_engine! {
    fn it_has_no_table_work_or_missing_intervals(project) {
        project.with_trips().plan(&[]);
        add_column(project);
        project.plan(&["dev"]).says(&["uses its own table", "uses prod's table, read only", "1 batch."]);
        assert_eq!(["trips", "fares", "board"].map(|model| versions(project, model)), [2, 1, 1]);
        project.wait_days(1);
        let missing = project.succeeds(&["check_intervals", "dev"]).stdout;
        assert!(missing.contains("city.trips") && !missing.contains("fares") && !missing.contains("board"), "{missing}");
        project.run(&["dev"]).says(&["1 batch."]);
        project.run(&["dev"]).says(&["Nothing is due"]);
        project.plan(&["dev", "--run"]).says(&["No changes"]);
        assert_eq!(project.ticks("city__dev.fares"), [1]);
        let run = project.run(&[]);
        assert_eq!(project.ticks("city__dev.fares"), [run.tick]);
    }

    fn a_view_is_rebuilt_over_its_new_parent_without_breaking_its_readers(project) {
        project.with_trips().model("recent", "kind VIEW", "SELECT id, tick FROM city.trips");
        project.model("latest", "kind VIEW", "SELECT * FROM city.recent");
        add_column_in_dev(project);
        project.execute(&["CREATE VIEW src.dashboard AS SELECT id, tick FROM city.latest"]);
        assert_eq!(project.ticks("city__dev.latest"), [1]);
        project.plan(&[]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(["trips", "recent", "latest"].map(|model| versions(project, model)), [1; 3]);
        assert_eq!([project.ticks("src.dashboard"), project.ticks("city__dev.latest")], [[2]; 2]);
    }

    fn a_reader_waits_for_prod_and_says_so_even_through_a_view(project) {
        copy(project.with_trips(), "middle", BY_DAY, "trips");
        project.model("window", "kind VIEW", "SELECT id, fare, day FROM city.middle");
        add_column_in_dev(project);
        copy(project, "child", BY_DAY, "window");
        project.plan(&["dev"]);
        project.wait_days(1);
        project.run(&["dev"]).says(&["city.child waits for prod to compute city.middle (2024-03-04)"]);
        assert_eq!(column(project, "id", "city__dev.child"), ["1", "2", "3"]);
        project.run(&[]);
        project.run(&["dev"]);
        assert_eq!(column(project, "id", "city__dev.child"), ["1", "2", "3", "4"]);
    }

    fn its_audits_run_when_they_change_and_on_request(project) {
        add_column_in_dev(project.with_trips());
        project.write("audits/cheap.sql", "AUDIT (name cheap);\nSELECT * FROM @this_model WHERE total > 50");
        project.edit("fares", "kind FULL", "kind FULL, audits (cheap)");
        project.plan(&["dev"]);
        project.succeeds(&["audit"]).says(&["passed cheap on city.fares"]);
        project.wait_days(1);
        project.run(&[]);
        project.fails(&["audit", "--environment", "dev"]).says(&["failed cheap on city.fares"]);
        project.fails(&["audit", "--model", "city.fares"]);
        project.write("audits/cheap.sql", "AUDIT (name cheap);\nSELECT * FROM @this_model WHERE total > 55");
        project.plan_fails(&["dev"]).says(&["the audit `cheap` failed on 1 row"]);
        assert_eq!(versions(project, "fares"), 1);
    }

    fn in_prod_it_follows_the_migration_and_the_rows_of_a_forward_only_parent(project) {
        set_kind_option(project.with_trips(), "forward_only true");
        copy(project, "child", BY_DAY, "trips");
        add_column_in_dev(project);
        project.model("labels", "kind FULL", "SELECT id, label FROM city.trips");
        project.wait_days(1);
        project.plan(&["--run"]);
        assert_eq!(column(project, "id", "city.child"), ["1", "2", "3", "4"]);
        assert_eq!(column(project, "label", "city.labels"), ["", "", "", "new"]);
        assert_eq!(project.board("city"), ["60", "40"]);
    }

    fn dev_computes_a_due_interval_of_a_model_that_is_prods_and_prod_does_not_repeat_it(project) {
        project.with_trips().plan(&[]);
        project.edit("fares", "GROUP BY", "WHERE zone = 1 GROUP BY");
        project.plan(&["dev"]);
        project.wait_days(1);
        let dev = project.run(&["dev"]);
        project.run(&[]);
        assert_eq!(project.ticks("city.trips"), [1, dev.tick]);
    }

    fn an_earlier_start_is_previewed_in_dev_and_reaches_descendants_in_prod(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, start '2024-03-03'"));
        copy(project, "keyed", BY_KEY, "trips");
        project.plan(&[]);
        project.edit("trips", "2024-03-03", "2024-03-01");
        project.plan(&["dev"]).says(&["it starts earlier here than in prod"]);
        assert_eq!(column(project, "id", "city__dev.keyed"), ["1", "2", "3"]);
        assert_eq!(project.board("city"), ["30"]);
        let prod = project.plan(&[]);
        assert_eq!(column(project, "id", "city.keyed"), ["1", "2", "3"]);
        project.plan(&["dev"]);
        assert_eq!([project.ticks("city.keyed"), project.ticks("city__dev.fares")], [[prod.tick]; 2]);
    }

    fn an_earlier_start_reaches_the_descendants_of_a_version_that_is_taken_up_again(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, start '2024-03-03'"));
        copy(project, "child", BY_DAY, "trips");
        project.plan(&[]);
        project.edit("trips", "WHERE", "WHERE id <> 9 AND");
        project.plan(&[]);
        project.edit("trips", "WHERE id <> 9 AND", "WHERE");
        project.edit("trips", "2024-03-03", "2024-03-01");
        project.plan(&[]);
        assert_eq!(column(project, "id", "city.child"), ["1", "2", "3"]);
    }
}
