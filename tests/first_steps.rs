//! The mistakes of someone who is new, and what sqlweir says to each.

use crate::support::{BY_DAY, IN_RANGE, Project};

#[test]
fn a_new_project_is_formatted_and_keeps_secrets_out_of_git() {
    let project = &mut Project::duckdb();
    let ignored =
        |project: &Project, folder: &str| std::fs::read_to_string(project.path(folder).join(".gitignore")).unwrap();
    project.succeeds(&["-p", "new", "init"]);
    project.succeeds(&["-p", "new", "format", "--check"]);
    assert!(ignored(project, "new").starts_with(".env\n"));
    project.write("old/.gitignore", "mine\n");
    project.succeeds(&["-p", "old", "init"]);
    assert_eq!(ignored(project, "old"), "mine\n");
}

#[test]
fn habits_from_other_tools_get_a_hint() {
    let project = &mut Project::duckdb();
    project.model("a", "cron @daily", "SELECT 1 AS n");
    project.model("b", "audits (unique(columns := (n)))", "SELECT 1 AS n");
    project.plan_fails(&[]).says(&["as in `cron '@daily'`", "`unique_combination_of_columns` or `unique_values`?"]);
    project.model("a", "kind FULL", "SELECT 1 AS n");
    project.model("b", "kind FULL", "SELECT n\nFROM {{ ref('a') }}");
    project.plan_fails(&[]).says(&["b.sql:7:6", "JINJA_QUERY_BEGIN"]);
    project.model("b", "kind table", "SELECT 1 AS n");
    project.plan_fails(&[]).says(&["`FULL` makes a table"]);
    project.configure("vars: {a: 1}");
    project.plan_fails(&[]).says(&["did you mean `variables`?"]);
}

#[test]
fn a_command_that_does_nothing_says_why() {
    let project = &mut Project::duckdb();
    project.with_trips().configure("linter: {enabled: true}");
    project.succeeds(&["lint"]).says(&["the linter has no rules"]);
    project.plan(&[]);
    project.run(&["--start", "2024-03-01"]).says(&["Nothing is due.", "--restate-model"]);
}

#[test]
fn a_model_is_not_taken_for_an_environment_in_silence() {
    let project = &mut Project::duckdb();
    project.with_trips().plan(&[]);
    let advice = "`--select-model city.fares`";
    project.fails(&["run", "city.fares"]).says(&[advice]);
    project.plan_fails(&["city.fares"]).says(&[advice]);
    project.fails(&["render", "models/fares.sql"]).says(&["did you mean `city.fares`?"]);
    project.edit("fares", "SUM(fare)", "MAX(fare)");
    project.plan(&["city.fares"]).says(&["leaves prod as it is", advice]);
    project.succeeds(&["run", "city.fares"]);
}

#[test]
fn evaluate_says_when_a_parent_lacks_the_range() {
    let project = &mut Project::duckdb();
    project.with_trips().model("days", BY_DAY, &format!("SELECT day FROM city.trips WHERE {IN_RANGE}"));
    project.plan(&[]);
    assert_eq!(project.succeeds(&["evaluate", "city.days"]).stderr, "");
    project.wait_days(1);
    project.succeeds(&["evaluate", "city.days"]).says(&["city.trips has not been computed for 2024-03-04"]);
}

#[test]
fn yaml_that_was_pasted_from_a_page_is_named_as_such() {
    let project = &mut Project::duckdb();
    project.write("external_models.yaml", "- name:\u{a0}src.a\n  columns: {id: INT}\n");
    project.fails(&["ls"]).says(&["no-break spaces"]);
    project.write("external_models.yaml", "```yaml\n- name: src.a\n  columns: {id: INT}\n```\n");
    project.fails(&["ls"]).says(&["backticks"]);
}

#[test]
fn external_models_under_another_extension_are_not_missed_in_silence() {
    let project = &mut Project::duckdb();
    project.with_trips().write("external_models.yml", "- name: src.trips");
    project.succeeds(&["ls"]).says(&["rename it to external_models.yaml"]);
}

#[test]
fn a_unit_test_is_told_what_it_leaves_out() {
    let project = &mut Project::duckdb();
    project.with_trips().model("stamps", BY_DAY, "SELECT day FROM src.trips WHERE day BETWEEN @start_dt AND @end_dt");
    let test = |rows: &str| {
        format!(
            "test_a:\n  model: city.stamps\n  inputs: {{src.trips: {rows}}}\n  outputs: {{query: [{{day: 2024-03-01}}]}}\n"
        )
    };
    project.write("tests/stamps.yaml", test("[]"));
    project.write("tests/rows.yaml", "- {model: a, outputs: b}");
    let unread = project.succeeds(&["test"]);
    unread.says(&["tests/stamps.yaml:1", "are not run"]);
    assert!(!unread.stderr.contains("rows.yaml"), "{}", unread.stderr);
    project.write("tests/test_a.yaml", test("[{day: 2024-03-01}]"));
    project.fails(&["test"]).says(&["0 rows, not 1", "`start` and `end` under `vars`"]);
    project.write("tests/test_a.yaml", test(r#"{format: csv, rows: "day\n2024-03-01"}"#));
    project.fails(&["test"]).says(&["`day` of src.trips is read as text"]);
    let created = project.succeeds(&["create_test", "city.stamps", "-q", "src.trips", "SELECT * FROM src.trips"]);
    created.says(&["expects no rows", "--var start"]);
}
