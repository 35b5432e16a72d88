//! `virtual_environment_mode: dev_only`, in which prod is plain tables.

use super::{BY_DAY, IN_RANGE, Project, add_column, column, raise_fares, versions};

const MODE: &str = "virtual_environment_mode: dev_only";
const PLAIN: [&str; 3] = ["board|VIEW", "fares|BASE TABLE", "trips|BASE TABLE"];

fn plan_plain(project: &mut Project) {
    project.configure(MODE);
    project.with_trips().plan(&[]);
}

fn objects(project: &Project) -> Vec<String> {
    project.rows("SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'city' ORDER BY 1")
}

on_each_engine! {
    fn prod_is_plain_and_dev_reads_it_through_pass_throughs(project) {
        plan_plain(project);
        assert_eq!((objects(project), project.relations("sqlweir__city").len()), (PLAIN.map(String::from).into(), 0));
        add_column(project);
        project.plan(&["dev"]);
        assert_eq!((versions(project, "trips"), versions(project, "fares")), (1, 0));
        project.wait_days(1);
        project.run(&["dev"]);
        assert_eq!([project.board("city__dev"), project.board("city")], [["20", "40"]; 2]);
        project.plan(&["--run"]);
        assert_eq!(column(project, "label", "city.trips"), ["", "", "", "new"]);
        assert_eq!(project.board("city__dev"), ["60", "40"]);
        assert_eq!(objects(project), PLAIN);
    }

    fn an_incremental_change_applies_from_now_on_until_it_is_restated(project) {
        plan_plain(project);
        raise_fares(project);
        project.plan(&["dev", "--start", "2024-03-01"]);
        assert_eq!(project.board("city__dev"), ["21", "42"]);
        project.plan(&[]);
        assert_eq!(project.board("city"), ["20", "40"]);
        project.plan(&["--restate-model", "city.trips"]);
        assert_eq!(project.board("city"), ["21", "42"]);
    }

    fn full_models_seeds_and_views_are_rebuilt_in_prod(project) {
        project.write("seeds/stops.csv", "id\n1\n");
        project.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
        project.model("names", "kind VIEW", "SELECT * FROM city.stops");
        plan_plain(project);
        project.plan(&["old", "--include-unmodified"]);
        project.execute(&["CREATE VIEW src.dashboard AS SELECT zone, total FROM city.fares"]);
        project.write("seeds/stops.csv", "id,name\n2,Mill\n");
        project.edit("fares", "SUM(fare)", "SUM(fare * 2)");
        project.edit("board", "zone, total", "zone, total + 1 AS total");
        project.plan(&["dev"]).says(&["in dev_only mode prod reuses nothing"]);
        assert_eq!([project.board("city__dev"), project.board("city")], [["41", "81"], ["20", "40"]]);
        let prod = project.plan(&[]);
        assert_eq!(project.ticks("city.fares"), [prod.tick]);
        assert_eq!(project.rows("SELECT * FROM city.names"), ["2|Mill"]);
        assert_eq!(project.rows("SELECT MAX(total) FROM src.dashboard"), ["80"]);
        assert_eq!([project.board("city"), project.board("city__old")], [["41", "81"]; 2]);
        assert_eq!(project.relations("city"), ["board", "fares", "names", "stops", "trips"]);
    }

    fn a_failed_rebuild_leaves_prods_table_as_it_was(project) {
        plan_plain(project);
        project.edit("fares", "SUM(fare)", "SUM(CAST(CONCAT('x', fare) AS INT))");
        project.plan_fails(&[]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn a_model_can_change_its_kind(project) {
        plan_plain(project);
        project.edit("fares", "kind FULL", "kind VIEW");
        project.edit("board", "kind VIEW", "kind FULL");
        project.edit("trips", BY_DAY, "kind FULL");
        project.edit("trips", IN_RANGE, "id < 3");
        project.plan(&[]);
        assert_eq!(objects(project), ["board|BASE TABLE", "fares|VIEW", "trips|BASE TABLE"]);
        assert_eq!(project.board("city"), ["20", "10"]);
        project.edit("trips", "kind FULL", BY_DAY);
        project.edit("trips", "id < 3", IN_RANGE);
        project.plan(&[]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn a_removed_model_leaves_prod_and_its_history_is_kept_until_clean_up(project) {
        plan_plain(project);
        project.model("other", "kind FULL", "SELECT 1 AS one");
        ["board", "fares", "trips"].into_iter().for_each(|model| project.remove(model));
        project.plan(&[]);
        assert_eq!(project.relations("city"), ["other"]);
        assert_eq!(versions(project, "trips"), 1);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(versions(project, "trips"), 0);
    }

    fn switching_the_mode_rebuilds_prod_both_ways(project) {
        project.with_trips().plan(&[]);
        project.configure(MODE);
        project.plan(&[]);
        assert_eq!(objects(project), PLAIN);
        assert_eq!(project.ticks("city.trips"), [2]);
        project.plan(&[]).says(&["No changes"]);
        project.configure("");
        project.plan(&[]);
        assert_eq!(objects(project), ["board|VIEW", "fares|VIEW", "trips|VIEW"]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn a_table_that_someone_else_made_is_not_replaced_unasked(project) {
        project.execute(&["CREATE SCHEMA city", "CREATE TABLE city.fares AS SELECT 7 AS mine"]);
        project.configure(MODE);
        project.with_trips().plan_fails(&[]).says(&["city.fares", "--replace-existing"]);
        assert_eq!(project.rows("SELECT mine FROM city.fares"), ["7"]);
        project.plan(&["--replace-existing"]);
        assert_eq!(objects(project), PLAIN);
    }
}
