//! JSON, Markdown and exit codes. The snapshots are the documents of docs/reference/json.md: a field may be added,
//! and no more.

use serde_json::{Value, json};

use crate::support::{Outcome, Project};

/// Runs a command with `y` on stdin, which it must not read.
#[track_caller]
fn in_form(project: &mut Project, form: &str, arguments: &[&str], code: i32) -> Outcome {
    let outcome = project.answer(&[arguments, &["--output", form]].concat(), "y\n");
    assert_eq!(outcome.code, code, "{}{}", outcome.stdout, outcome.stderr);
    outcome
}

#[track_caller]
fn document(project: &mut Project, arguments: &[&str], code: i32) -> Value {
    serde_json::from_str(&in_form(project, "json", arguments, code).stdout).unwrap()
}

#[test]
fn the_documents_keep_their_fields() {
    let project = &mut Project::duckdb();
    let hold = |project: &mut Project, name: &str, arguments: &[&str], code| {
        let mut document = document(project, arguments, code);
        if let Some(seconds) = document.pointer_mut("/result/estimate/seconds") {
            *seconds = json!(1.5);
        }
        insta::assert_snapshot!(name, format!("{document:#}"));
    };
    project.with_trips().edit("fares", "kind FULL", "kind FULL, audits (not_null(columns := (zone)))");
    project.plan(&[]);
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
    hold(project, "diff", &["diff", "prod"], 1);
    hold(project, "plan", &["plan", "dev", "--auto-apply"], 0);
    hold(project, "environments", &["environments"], 0);
    let planned = document(project, &["plan", "--out", "reviewed.plan"], 0);
    let applied = document(project, &["apply", "reviewed.plan"], 0);
    assert_eq!(applied["result"]["changes"], planned["result"]["changes"]);
    assert_eq!([&planned["result"]["applied"], &applied["result"]["applied"]], [false, true]);
    project.wait_days(1);
    hold(project, "check_intervals", &["check_intervals", "--select-model", "city.trips"], 0);
    hold(project, "run", &["run"], 0);
    hold(project, "audit", &["audit"], 0);
    hold(project, "undo", &["undo", "--auto-apply"], 0);
    hold(project, "history", &["history", "--limit", "2"], 0);
    project.edit("board", "kind VIEW", "kind VEIW");
    hold(project, "error", &["plan", "--ignore-cron"], 1);
}

#[test]
fn a_plan_for_a_program_applies_only_with_the_flag() {
    let project = &mut Project::duckdb();
    project.with_trips().configure("plan:\n  auto_apply: true");
    assert_eq!(document(project, &["plan"], 0)["result"]["has_changes"], true);
    in_form(project, "markdown", &["plan"], 0).says(&["Not applied."]);
    assert!(project.relations("city").is_empty());
    let steps = document(project, &["plan", "--explain"], 0)["result"]["steps"].take();
    assert!(steps[0]["stage"] == "prepare" && steps[0]["title"].is_string() && steps[0]["statements"][0].is_string());
    in_form(project, "markdown", &["plan", "--auto-apply"], 0).says(&["**Applied.**"]);
    assert_eq!(document(project, &["plan"], 0)["result"]["has_changes"], false);
    project.edit("fares", "SUM(fare)", "MAX(fare)");
    let open = document(project, &["plan", "--no-auto-categorization"], 0);
    assert_eq!(open["result"]["uncategorized"], json!(["city.fares"]));
}

#[test]
fn a_failed_run_says_what_was_done() {
    let project = &mut Project::duckdb();
    project.with_trips().edit("fares", "kind FULL", "kind FULL, audits (forall(criteria := (total < 50)))");
    project.plan(&[]);
    project.wait_days(1);
    let run = document(project, &["run"], 1);
    let execution = &run["result"]["execution"];
    assert_eq!((&run["ok"], &run["errors"][0]["kind"]), (&json!(false), &json!("audit")));
    assert_eq!(
        (&execution["computed"][0]["model"], &execution["failed"]),
        (&json!("city.trips"), &json!(["city.fares"]))
    );
}

#[test]
fn a_wrong_command_line_still_gives_a_document() {
    let project = &mut Project::duckdb();
    for (arguments, code, words) in [
        (&["plan", "--nonsense"][..], 2, "--nonsense"),
        (&["plan", "--nonsense", "--detailed-exitcode"], 1, "--nonsense"),
        (&["plna"], 2, "plna"),
        (&["rewrite"], 1, "does not have"),
        (&["info"], 1, "`info` has no JSON output"),
    ] {
        let document = document(project, arguments, code);
        assert!(document["ok"] == false && document["result"].is_null(), "{document}");
        assert!(document["errors"][0]["message"].as_str().unwrap().contains(words), "{document}");
    }
    in_form(project, "markdown", &["run"], 1).says(&["#### Errors", "`run` has no Markdown output"]);
}

#[test]
fn the_detailed_exit_code_tells_changes_from_none() {
    let mut project = Project::duckdb();
    project.with_trips();
    let mut code = |option| project.answer(&["plan", "--detailed-exitcode", option], "").code;
    assert_eq!(
        ["--no-diff", "--dry-run", "--auto-apply", "--dry-run", "--start=never"].map(&mut code),
        [2, 2, 2, 0, 1]
    );
}

#[test]
fn markdown_keeps_a_users_text_as_text() {
    let project = &mut Project::duckdb();
    project.with_trips().plan(&[]);
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare, /*\n```\n</details> @everyone */");
    project.write("models/odd.sql", "MODEL (name city.\"a|b`<i>\", kind FULL);\nSELECT 1 AS one");
    insta::assert_snapshot!("markdown", in_form(project, "markdown", &["plan"], 0).stdout);
}

#[test]
fn markdown_fits_in_a_comment() {
    let project = &mut Project::duckdb();
    let write = |project: &Project, letter: &str| {
        let query = format!("SELECT '{}' AS text", letter.repeat(3000));
        (0..120).for_each(|n| project.model(&format!("{}_{n}", "long".repeat(20)), "kind EMBEDDED", &query));
    };
    write(project, "a");
    project.plan(&[]);
    write(project, "é");
    let comment = in_form(project, "markdown", &["plan"], 0).stdout;
    assert!(comment.len() < 65_536 && comment.contains("120 changes"), "{}", comment.len());
    assert_eq!(comment.matches("more, which `--output text` shows").count(), 2);
    assert_eq!(comment.matches("<details>").count(), comment.matches("</details>").count());
}
