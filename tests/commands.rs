//! The small commands, the global options, and how output looks.

use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use crate::support::Project;

#[test]
fn init_gives_a_project_that_plans_and_never_overwrites() {
    let mut project = Project::duckdb();
    project.succeeds(&["-p", "new", "init", "duckdb"]);
    project.plan(&["-p", "new"]);
    let totals = project.succeeds(&["-p", "new", "fetchdf", "SELECT * FROM example.page_totals ORDER BY page"]);
    assert_eq!(totals.stdout, "page     visits\ndocs     1\nhome     4\npricing  1\n");
    project.fails(&["-p", "new", "init", "duckdb"]).says(&["config.yaml already exists"]);
}

#[test]
fn a_command_finds_the_project_that_its_folder_is_in() {
    let mut project = Project::duckdb();
    project.with_trips().write("models/deep/notes.txt", "");
    // Neither is a project: the first has no models, and the second no configuration.
    project.write("tools/config.py", "raise SystemExit");
    project.write("tools/new/models/notes.txt", "");
    let within = |folder: &str, arguments: &[&str]| {
        let outcome = project.finish(project.command(arguments).current_dir(project.path(folder)).spawn().unwrap());
        assert_eq!(outcome.code, 0, "{}", outcome.stderr);
        outcome
    };
    within("models/deep", &["plan", "--out", "saved.plan"]);
    within("", &["apply", "models/deep/saved.plan"]);
    within("tools/new", &["plan"]).says(&["No changes"]);
    assert_eq!(project.board("city"), ["20", "40"]);
    within("tools/new", &["init"]).says(&["project in the current folder.\nRun `sqlweir plan`.\n"]);
    within("tools/new/models", &["render", "example.page_totals"]);
    project.fails(&["-p", "models", "info"]).says(&["there is no config.yaml in models"]);
}

#[test]
fn other_programs_can_write_to_duckdb_while_a_question_waits() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
    let mut waiting = project.command(&["plan"]).spawn().unwrap();
    let mut question = Vec::new();
    BufReader::new(waiting.stderr.as_mut().unwrap()).read_until(b']', &mut question).unwrap();
    assert!(question.ends_with(b"[y/N]"), "{}", String::from_utf8_lossy(&question));
    project.execute(&["UPDATE src.trips SET fare = 50 WHERE id = 2"]);
    waiting.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_eq!(project.finish(waiting).code, 0);
    assert_eq!(project.board("city"), ["51", "42"]);
}

#[test]
fn the_example_builds() {
    let mut project = Project::duckdb();
    project.add_example("shop");
    project.plan(&["-p", "shop"]);
    let report = project.succeeds(&["-p", "shop", "fetchdf", "SELECT * FROM shop.country_report ORDER BY country"]);
    let expected = "country  customers  revenue\nDE       2          202.20\nFR       1          31.80\n\
        GB       1          61.00\nNL       1          8.40\n";
    assert_eq!(report.stdout, expected);
}

#[test]
fn render_expands_macros_for_a_window_and_parents_on_request() {
    let mut project = Project::duckdb();
    project.with_trips();
    let between = |first: &str, last: &str| format!("BETWEEN CAST('{first}' AS DATE) AND CAST('{last}' AS DATE)");
    project.succeeds(&["render", "city.trips"]).says(&[&between("2024-03-03", "2024-03-03")]);
    project
        .succeeds(&["render", "city.trips", "-s", "2024-01-05", "-e", "2024-01-07"])
        .says(&[&between("2024-01-05", "2024-01-07")]);
    project
        .succeeds(&["render", "city.trips", "--execution-time", "2024-06-02"])
        .says(&[&between("2024-06-01", "2024-06-01")]);
    assert_eq!(project.succeeds(&["render", "CITY.Board"]).stdout, "SELECT zone, total\nFROM city.fares\n");
    project.succeeds(&["render", "city.board", "--expand", "true"]).says(&["FROM src.trips"]);
}

on_each_engine! {
    fn info_environments_and_table_name_describe_the_deployment(project) {
        project.with_trips().succeeds(&["info"]).says(&["Models: 3", "succeeded"]);
        project.succeeds(&["environments"]).says(&["no environments"]);
        project.plan(&[]);
        project.edit("trips", "WHERE", "WHERE id <> 1 AND");
        project.plan(&["dev"]);
        let listed = project.succeeds(&["environments"]).stdout;
        assert_eq!(listed, "environment  expires\ndev          2024-03-11 06:00:00 UTC\nprod         never\n");
        for (environment, rows) in [("prod", "3"), ("dev", "2")] {
            let table = project.succeeds(&["table_name", "city.trips", "--env", environment]).stdout;
            assert!(table.contains(".\"sqlweir__city\".\"trips__"), "{table}");
            assert_eq!(project.rows(&format!("SELECT COUNT(*) FROM {table}")), [rows]);
        }
    }
}

#[test]
fn render_gives_a_seeds_rows_as_a_query() {
    let mut project = Project::duckdb();
    project.write("seeds/zones.csv", "id,name\n1,it's\n2,\n");
    project.model("zones", "kind SEED (path '../seeds/zones.csv')", "");
    let query = project.succeeds(&["render", "city.zones"]).stdout;
    assert_eq!(project.rows(&format!("SELECT id + 1, name FROM ({query}) ORDER BY 1")), ["2|it's", "3|"]);
}

#[test]
fn sqlmeshs_switches_for_lint_and_warnings_are_taken() {
    let mut project = Project::duckdb();
    project.with_trips().succeeds(&["lint", "--local", "--use-project-index"]).says(&["the linter is not enabled"]);
    project.variables.push(("SQLMESH_IGNORE_WARNINGS", "1".into()));
    assert_eq!(project.succeeds(&["lint"]).stderr, "");
    project.fails(&["lint", "--fail-on-warnings"]).says(&["found 1 warning"]);
}

#[test]
fn a_gateway_chooses_the_warehouse() {
    let mut project = Project::duckdb();
    let gateways = "gateways:\n  one: {connection: {type: duckdb, database: one.duckdb}}\n  \
        two: {connection: {type: duckdb, database: two.duckdb}}\nmodel_defaults: {dialect: duckdb}\n";
    project.write("config.yaml", gateways);
    project.model("place", "kind FULL", "SELECT @gateway AS name");
    project.plan(&["--gateway", "two"]);
    project.succeeds(&["--gateway", "two", "fetchdf", "SELECT name FROM city.place"]).says(&["two"]);
    project.fails(&["fetchdf", "SELECT name FROM city.place"]);
    assert!(!project.path("one.duckdb").exists());
}

#[test]
fn piped_output_is_plain_lines() {
    let mut project = Project::duckdb();
    project.with_trips().plan(&[]);
    project.edit("trips", "SELECT id, zone, fare,", "SELECT id, zone, fare + 1 AS fare,");
    project.model("zones", "kind FULL", "SELECT DISTINCT zone FROM city.trips");
    let outcome = project.plan(&["dev"]);
    insta::assert_snapshot!(outcome.stdout);
    assert!(!outcome.stderr.contains(['\u{1b}', '\r']), "{:?}", outcome.stderr);
    outcome.says(&["[1/4] city.trips insert 2024-03-01 to 2024-03-03"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_colour_and_a_progress_bar() {
    let mut project = Project::duckdb();
    let plan = project.with_trips().command(&[]);
    let mut terminal = Command::new("script");
    terminal.args(["--quiet", "--return", "--command", "\"$SQLWEIR\" plan --auto-apply", "/dev/null"]);
    terminal.envs(plan.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("SQLWEIR", plan.get_program());
    let output = terminal.current_dir(project.root()).env("TERM", "xterm").env_remove("NO_COLOR").output().unwrap();
    let screen = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && screen.contains("\u{1b}[32m") && screen.contains("/3 batches"), "{screen}");
}
