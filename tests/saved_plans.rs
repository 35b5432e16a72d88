//! `plan --out` and `apply`.

use std::fs;

use crate::support::Project;

const SAVE: &[&str] = &["plan", "--out", "reviewed.plan"];
const APPLY: &[&str] = &["apply", "reviewed.plan"];

fn save_a_change(project: &mut Project) {
    project.with_trips().plan(&[]);
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
    project.succeeds(SAVE).says(&["sqlweir apply reviewed.plan"]);
}

on_each_engine! {
    fn it_does_what_was_reviewed_whatever_the_files_say(project) {
        let rows: String = (1..=10_001).map(|n| format!("{n},\"St\nAnne's\",\n")).collect();
        project.write("seeds/stops.csv", format!("id,name,note\n{rows}"));
        project.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
        project.with_trips().configure("plan:\n  auto_apply: true");
        project.succeeds(SAVE);
        assert!(project.relations("city").is_empty() && project.relations("sqlweir").is_empty());
        fs::remove_file(project.path("seeds/stops.csv")).unwrap();
        project.write("models/trips.sql", "MODEL (");
        project.remove("board");
        project.succeeds(&["apply", "reviewed.plan", "--dry-run"]).says(&["city.stops", "Nothing was changed"]);
        project.succeeds(APPLY);
        assert_eq!(project.board("city"), ["20", "40"]);
        assert_eq!(project.rows("SELECT COUNT(*), MAX(name), COUNT(note) FROM city.stops"), ["10001|St\nAnne's|0"]);
        project.fails(APPLY).says(&["`prod` has changed since this plan was made"]);
    }

    fn it_computes_as_of_its_own_time_and_is_recorded_when_applied(project) {
        project.with_trips().model("stamp", "kind FULL", "SELECT CAST(@execution_ds AS TEXT) AS day");
        project.succeeds(&["plan", "dev", "--out", "reviewed.plan"]);
        project.wait_days(10);
        project.succeeds(APPLY);
        assert_eq!(project.rows("SELECT day FROM city__dev.stamp"), ["2024-03-04"]);
        assert_eq!(project.board("city__dev"), ["20", "40"]);
        project.succeeds(&["history", "dev"]).says(&["2024-03-14 06:00:00"]);
        project.succeeds(&["environments"]).says(&["2024-03-21"]);
    }

    fn the_new_tables_get_what_prod_has_computed_in_between(project) {
        save_a_change(project);
        project.wait_days(1);
        project.run(&[]);
        project.wait_days(3);
        project.succeeds(APPLY).says(&["prod has run since"]);
        assert_eq!(project.board("city"), ["62", "42"]);
    }

    fn it_is_refused_once_the_environment_has_moved(project) {
        save_a_change(project);
        project.plan(&["dev"]);
        project.succeeds(&["plan", "dev", "--out", "dev.plan"]);
        project.succeeds(&["invalidate", "dev"]);
        project.fails(&["apply", "dev.plan"]).says(&["`dev` has changed"]);
        project.edit("trips", "fare + 1", "fare + 2");
        project.plan(&[]);
        project.fails(APPLY).says(&["`prod` has changed"]);
        assert_eq!(project.board("city"), ["22", "44"]);
    }
}

#[test]
fn it_holds_no_secret_and_is_refused_under_another_configuration() {
    let project = &mut Project::duckdb();
    let statement = "before_all:\n  - SELECT '{{ env_var('TOKEN') }}'";
    project.write(".env", "TOKEN=hunter2");
    project.configure(statement);
    save_a_change(project);
    assert!(!fs::read_to_string(project.path("reviewed.plan")).unwrap().contains("hunter2"));
    let config = fs::read_to_string(project.path("config.yaml")).unwrap();
    for (changed, words) in [
        (config.replace("  test:", "  other:"), "made for the gateway `test`, not for `other`"),
        (config.replace("town.duckdb", "village.duckdb"), "another warehouse"),
        (format!("{config}environment_suffix_target: table"), "settings that name tables"),
        (format!("{config}after_all:\n  - SELECT 1"), "`after_all` has changed"),
    ] {
        project.write("config.yaml", changed);
        project.fails(APPLY).says(&[words]);
    }
    project.configure(statement);
    project.write(".env", "TOKEN=other");
    project.fails(APPLY).says(&["`before_all` or `after_all` has changed"]);
    project.write(".env", "TOKEN=hunter2");
    project.succeeds(APPLY);
    assert_eq!(project.board("city"), ["21", "42"]);
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let project = &mut Project::duckdb();
    save_a_change(project);
    let saved = fs::read_to_string(project.path("reviewed.plan")).unwrap();
    for (text, words) in [
        ("", "is not a saved plan"),
        ("{}", "is not a saved plan"),
        ("sqlweir plan 1\n", "is damaged"),
        (&saved[..saved.len() / 2], "is damaged"),
        (&saved.replace("fare + 1", "fare + 9"), "is damaged"),
        (&saved.replacen("plan 2", "plan 3", 1), "a newer sqlweir"),
    ] {
        project.write("reviewed.plan", text);
        project.fails(APPLY).says(&[words]);
    }
    project.fails(&["apply", "models"]).says(&["not a regular file"]);
    project.fails(&["apply", "absent.plan"]).says(&["cannot read absent.plan"]);
    project.fails(&["plan", "--out", "absent/reviewed.plan"]).says(&["cannot write"]);
    project.fails(&[SAVE, &["--no-auto-categorization", "--no-prompts"]].concat()).says(&["cannot be saved"]);
    assert_eq!(project.board("city"), ["20", "40"]);
}

/// Each fixture is the first plan of `with_trips` and a seed, as a release saved it.
#[test]
fn a_plan_of_every_format_still_applies() {
    let mut today = Project::duckdb();
    today.with_trips().write("seeds/stops.csv", "id,name\n1,Quay\n2,\n");
    today.model("stops", "kind SEED (path '../seeds/stops.csv')", "");
    today.succeeds(SAVE);
    let saved = fs::read_to_string(today.path("reviewed.plan")).unwrap();
    let current: u32 = saved.lines().next().unwrap().trim_start_matches("sqlweir plan ").parse().unwrap();
    for format in 1..=current {
        let fixture = format!("{}/../tests/fixtures/format_{format}.plan", env!("CARGO_MANIFEST_DIR"));
        let project = &mut Project::duckdb();
        project.with_trips().succeeds(&["apply", &fixture]);
        assert_eq!(project.board("city"), ["20", "40"]);
        assert_eq!(project.rows("SELECT id, name FROM city.stops ORDER BY id"), ["1|Quay", "2|"]);
    }
}
