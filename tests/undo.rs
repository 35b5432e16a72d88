//! `history` and `undo`.

use crate::support::{BY_DAY, Outcome, Project};

#[track_caller]
fn undo(project: &mut Project, arguments: &[&str]) -> Outcome {
    project.succeeds(&[&["undo", "--auto-apply"], arguments].concat())
}

#[track_caller]
fn undo_fails(project: &mut Project, arguments: &[&str]) -> Outcome {
    project.fails(&[&["undo", "--auto-apply"], arguments].concat())
}

/// Returns the tick of the plan before the change.
fn raise_fares(project: &mut Project) -> u32 {
    let first = project.with_trips().plan(&[]).tick;
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
    project.plan(&[]);
    first
}

on_each_engine! {
    fn it_reuses_the_tables_and_fills_what_they_lack_without_the_files(project) {
        let first = raise_fares(project);
        project.wait_days(1);
        project.run(&[]);
        project.write("models/trips.sql", "MODEL (");
        project.answer(&["undo"], "n\n").says(&["-SELECT id, zone, fare + 1", "Nothing was changed"]);
        let back = undo(project, &[]).tick;
        assert_eq!(project.board("city"), ["60", "40"]);
        assert_eq!(project.ticks("city.trips"), [first, back]);
        project.run(&[]).says(&["Nothing is due"]);
    }

    fn each_undo_goes_further_back_and_to_goes_anywhere(project) {
        raise_fares(project);
        project.remove("board");
        project.model("extra", "kind FULL", "SELECT 1 AS one");
        project.plan(&[]);
        undo(project, &[]).says(&["Nothing has to be computed"]);
        assert_eq!(project.relations("city"), ["board", "fares", "trips"]);
        assert_eq!(project.board("city"), ["21", "42"]);
        undo(project, &[]);
        assert_eq!(project.board("city"), ["20", "40"]);
        undo_fails(project, &[]).says(&["nothing to undo"]);
        undo(project, &["--to", "1"]).says(&["No changes"]);
        undo_fails(project, &["--to", "9"]).says(&["no entry 9; its latest is 5"]);
        undo(project, &["--to", "3"]);
        project.plan(&[]).says(&["No changes"]);
        project.succeeds(&["history"]).says(&[
            "2024-03-04 06:00:00  tester  returned to entry 3",
            "removed city.board",
            "modified city.trips",
            "indirectly modified city.fares, city.board",
        ]);
        project.succeeds(&["history", "--limit", "2"]).says(&["4 earlier ones"]);
        project.fails(&["history", "prdo"]).says(&["did you mean `prod`?"]);
    }

    fn tables_that_are_gone_are_rebuilt_only_on_request(project) {
        project.write("seeds/stops.csv", "id\n1\n");
        project.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
        raise_fares(project);
        project.write("seeds/stops.csv", "id\n2\n");
        project.plan(&[]);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        undo_fails(project, &["--to", "1"]).says(&["the table that city.trips had in entry 1 is gone", "--rebuild"]);
        undo_fails(project, &["--to", "1", "--rebuild"]).says(&["does not keep a seed's rows", "seeds/stops.csv"]);
        assert_eq!(project.board("city"), ["21", "42"]);
        project.write("seeds/stops.csv", "id\n1\n");
        undo(project, &["--to", "1", "--rebuild"]);
        assert_eq!(project.board("city"), ["20", "40"]);
        assert_eq!(project.rows("SELECT id FROM city.stops"), ["1"]);
    }

    fn a_forward_only_change_prevents_it_and_a_later_change_does_not(project) {
        project.with_trips().edit("trips", BY_DAY, &BY_DAY.replace(')', ", forward_only true)"));
        project.plan(&[]);
        project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
        project.plan(&[]);
        undo_fails(project, &[]).says(&["city.trips cannot return to entry 1", "forward-only"]);
        project.edit("fares", "SUM(fare)", "MAX(fare)");
        project.plan(&[]);
        undo(project, &[]);
        assert_eq!(project.board("city"), ["20", "40"]);
    }

    fn a_restatement_is_not_undone_and_reaches_the_old_tables(project) {
        raise_fares(project);
        project.execute(&["UPDATE src.trips SET fare = 25 WHERE id = 2"]);
        project.plan(&["--restate-model", "city.trips"]);
        undo_fails(project, &[]).says(&["was a restatement", "`--to 1`"]);
        undo(project, &["--to", "1"]);
        assert_eq!(project.board("city"), ["25", "40"]);
    }

    fn an_undo_in_dev_leaves_prod_alone(project) {
        project.with_trips().plan(&[]);
        project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
        let first = project.plan(&["dev"]).tick;
        project.edit("trips", "fare + 1", "fare + 2");
        project.plan(&["dev"]);
        undo(project, &["dev"]);
        assert_eq!([project.board("city__dev"), project.board("city")], [["21", "42"], ["20", "40"]]);
        assert_eq!(project.ticks("city__dev.trips"), [first]);
    }
}
