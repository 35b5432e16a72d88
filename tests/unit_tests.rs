//! `test`, `create_test`, and the tests before a plan.

use crate::support::{BY_DAY, IN_RANGE, Project};

const FARES: &str = "\
test_fares:
  model: city.fares
  description: Fares add up by zone.
  inputs:
    city.rides:
      - {zone: 1, fare: 3}
      - {zone: 1, fare: 4}
      - {zone: 2, fare: 5}
  outputs:
    query:
      - {zone: 2, total: 5}
      - {zone: 1, total: 7}
";

fn with_fares(project: &mut Project) {
    project.model("rides", "kind FULL", "SELECT n + 1 AS zone, n + 10 AS fare FROM src.clock");
    project.model("fares", "kind FULL", "SELECT zone, SUM(fare) AS total FROM city.rides GROUP BY zone");
    project.write("tests/test_fares.yaml", FARES);
}

/// Writes one test of `city.subject`. Its other keys start on line 3.
fn subject(project: &Project, query: &str, keys: &str) {
    project.model("subject", "kind FULL", query);
    let keys: String = keys.lines().map(|line| format!("  {line}\n")).collect();
    project.write("tests/test_subject.yml", format!("test_subject:\n  model: city.subject\n{keys}"));
}

fn read(project: &Project, path: &str) -> String {
    std::fs::read_to_string(project.path(path)).unwrap()
}

on_each_engine! {
    fn a_failing_test_shows_its_rows_and_stops_a_plan(project) {
        with_fares(project);
        project.succeeds(&["test"]).says(&["1 unit test passed"]);
        project.edit("fares", "SUM(fare)", "MAX(fare)");
        let diff = "  Fares add up by zone.\n    zone  total\n  - 1     7\n  + 1     4\n          ^\n";
        project.fails(&["test"]).says(&["tests/test_fares.yaml:10", diff, "1 of 1 unit test failed"]);
        let json: serde_json::Value = serde_json::from_str(&project.fails(&["test", "--output", "json"]).stdout).unwrap();
        assert_eq!(json["result"]["tests"][0]["mismatches"][0]["rows"][0]["actual"], serde_json::json!(["1", "4"]));
        project.plan_fails(&[]).says(&[diff, "--skip-tests"]);
        assert!(project.relations("city").is_empty());

        project.plan(&["--skip-tests"]);
        project.model("other", "kind FULL", "SELECT 1 AS one");
        project.plan(&["--test-changed-only"]);
        project.edit("fares", "MAX(fare)", "MIN(fare)");
        project.plan_fails(&["--test-changed-only"]).says(&["test_fares"]);
    }

    fn rows_come_as_yaml_csv_files_and_queries(project) {
        project.write("fixtures/a.csv", "\u{feff}id;name\r\n1;\"a;b\"\r\n2;\r\n");
        project.write("tests/b.yaml", "rows:\n  - {ID: 1, size: 1.5}\n  - {id: 2, size: 2}\n");
        subject(project, "SELECT a.id, name, size, flag, note FROM src.a JOIN src.b USING (id) JOIN src.c USING (id) LEFT JOIN plain USING (id)", "\
inputs:
  src.a: {format: csv, path: fixtures/a.csv, csv_settings: {sep: ';'}}
  src.b: {path: b.yaml}
  src.c: {query: 'SELECT 1 AS id, TRUE AS flag UNION ALL SELECT 2, FALSE;'}
  plain: {columns: {id: INT, note: TEXT}, rows: []}
outputs:
  query:
    format: csv
    rows: |
      id,name,size,flag
      2,,2.0,False
      1,a;b,1.50,true");
        project.succeeds(&["test"]).says(&["1 unit test passed"]);
        subject(project, "SELECT 1 AS n, DATE '2024-03-01' AS day", "outputs: {query: {query: \"SELECT 1.0 AS n, '2024-03-01' AS day\"}}");
        project.succeeds(&["test"]);
    }

    fn inputs_take_the_types_of_their_models(project) {
        project.write("external_models.yaml", "- name: src.known\n  columns: {stamp: TIMESTAMP, code: TEXT, unread: INT, price: 'DECIMAL(6,2)'}\n");
        project.model("described", "kind VIEW", "SELECT *, CAST(stamp AS DATE) + 1 AS next FROM src.known");
        project.model("casts", "kind VIEW", "SELECT day::DATE, weight * 2::INT AS weight, other FROM src.unknown");
        subject(project, "SELECT next - day AS days, LENGTH(code) AS digits, price, weight, other, stamp FROM city.described, city.casts", "\
inputs:
  city.described: [{next: '2024-03-05', code: 0042, price: 1.005, unread: 2024-03-01}]
  city.casts: [{day: '2024-03-01', weight: 0.25}]
outputs:
  query: [{days: 4, digits: 4, price: 1.01, weight: 0.25}]");
        project.succeeds(&["test"]);
    }

    fn ctes_partial_outputs_and_order(project) {
        let query = "WITH big AS (SELECT * FROM src.t WHERE n > 1), sorted AS (SELECT n FROM big ORDER BY n DESC)\nSELECT n, 2 * n AS twice FROM sorted";
        let keys = |sorted: &str, query: &str| {
            format!("inputs: {{src.t: [{{n: 1}}, {{n: 2}}, {{n: 3}}]}}\noutputs:\n  ctes: {{big: [{{n: 3}}, {{n: 2}}], sorted: {sorted}}}\n  query: {query}")
        };
        let descending = "[{n: 3}, {n: 2}]";
        let ascending = "[{n: 2}, {n: 3}]";
        subject(project, query, &keys(descending, &format!("{{partial: true, rows: {ascending}}}")));
        project.succeeds(&["test"]);
        subject(project, query, &keys(ascending, ascending));
        project.fails(&["test"]).says(&["`sorted` returned the expected rows in another order", "- 2  NULL\n  + 2  4"]);
        subject(project, query, &keys(descending, "{partial: true, rows: [{n: 2}, {n: 3}, {n: 3}]}"));
        project.fails(&["test"]).says(&["the query returned 2 rows, not 3"]);
    }

    fn vars_set_the_interval_the_clock_and_variables(project) {
        project.configure("variables: {rate: 2, place: city}");
        project.model("recent", "kind EMBEDDED", &format!("SELECT id, day FROM src.trips WHERE {IN_RANGE}"));
        project.model("days", BY_DAY, "SELECT id * @rate AS id, day, CURRENT_DATE AS today, NOW() AS stamp, @execution_ds AS ds,\n  @runtime_stage AS stage FROM city.recent");
        project.write("tests/test_days.yaml", "\
test_inlined:
  model: {{ var('place') }}.days
  inputs:
    src.trips: [{id: 1, day: 2024-01-01}, {id: 2, day: 2024-01-02}, {id: 3, day: 2024-01-03}]
  outputs:
    query: [{id: 20, day: 2024-01-02, today: 2023-06-30, stamp: 2023-06-30 23:00:00, ds: 2023-06-30, stage: testing}]
  vars: {start: 2024-01-02, end: 2024-01-02, execution_time: '2023-07-01 01:00:00+02:00', rate: 10}
test_given:
  model: city.days
  inputs:
    city.recent: [{id: 1}]
  outputs: {partial: true, query: [{id: 2, ds: 1970-01-01}]}
test_built_in:
  model: city.days
  inputs:
    city.recent: [{id: 1}]
  outputs: {partial: true, query: [{ds: soon}]}
  vars: {execution_ds: soon}
");
        project.succeeds(&["test"]).says(&["3 unit tests passed"]);
    }

    fn a_model_that_reads_itself_starts_empty(project) {
        subject(project, "SELECT CAST(COUNT(n) + 1 AS INT) AS n FROM city.subject", "outputs: {query: [{n: 1}]}");
        project.succeeds(&["test"]);
    }

    fn lists_json_and_other_types_are_compared_as_values(project) {
        let keys = |tag: &str| format!("\
inputs:
  src.t:
    columns: {{doc: JSON, none: 'INT[]'}}
    rows: [{{tags: [a, \"b, 'c\"], doc: {{a: 1, b: [x]}}, none: []}}]
outputs:
  query: [{{tags: [{tag}, \"b, 'c\"], doc: {{b: [x], a: 1}}, none: [], wait: 2 hours, noon: '12:00:00'}}]");
        let query = "SELECT tags, doc, \"none\", INTERVAL '120 minutes' AS wait, TIME '12:00:00' AS noon FROM src.t";
        subject(project, query, &keys("a"));
        project.succeeds(&["test"]);
        subject(project, query, &keys("z"));
        project.fails(&["test"]).says(&["other rows than expected"]);
    }

    fn a_test_never_reads_the_warehouse(project) {
        subject(project, "SELECT n FROM src.clock", "outputs: {query: [{n: 1}]}");
        project.fails(&["test"]).says(&["reads src.clock, for which there is no input", "tests/test_subject.yml:1"]);
    }

    fn one_run_places_every_mistake(project) {
        with_fares(project);
        project.write("tests/test_wrong.yaml", "\
test_input_column:
  model: city.fares
  inputs: {city.rides: [{zone: 1, fair: 1}]}
  outputs: {query: []}
test_output_column:
  model: city.fares
  inputs: {city.rides: [{zone: 1, fare: 1}]}
  outputs: {query: [{totl: 1}]}
test_value:
  model: city.fares
  inputs: {city.rides: {columns: {fare: INT}, rows: [{zone: 1, fare: lots}]}}
  outputs: {query: []}
test_csv:
  model: city.fares
  inputs:
    city.rides:
      format: csv
      rows: |
        zone,fare
        1,2,3
  outputs: {ctes: {}}
test_cte:
  model: city.fares
  inputs: {city.rides: [{zone: 1, fare: 1}]}
  outputs: {ctes: {none: []}}
  varz: {}
test_gone:
  model: city.fairs
");
        project.fails(&["test"]).says(&[
            "test_wrong.yaml:3:", "its columns are zone, fare", "test_wrong.yaml:8:", "did you mean `total`?",
            "test_wrong.yaml:11:", "lots", "test_wrong.yaml:20:", "the row has 3 cells", "expects nothing",
            "no top-level CTE `none`", "did you mean `vars`?", "test_gone is skipped", "5 of 6 unit tests failed",
        ]);
    }

    fn a_created_test_passes_and_notices_a_change(project) {
        project.with_trips().execute(&[
            "CREATE TABLE src.notes (id INT, \"Odd Name\" TEXT, stamp TIMESTAMP, tags TEXT[], ok BOOLEAN, cost DECIMAL(8,2))",
            "INSERT INTO src.notes VALUES (2, '{{ x }}: \"007\"\n#', '2024-03-01 06:00:00.5', ARRAY['a', 'b c'], TRUE, 1.50), (3, 'null', NULL, NULL, NULL, NULL)",
        ]);
        project.model("noted", BY_DAY, &format!("WITH own AS (SELECT id, day FROM city.trips WHERE {IN_RANGE})\nSELECT * FROM own JOIN src.notes USING (id)"));
        project.plan(&[]);
        let arguments = [
            "create_test", "city.noted", "-q", "city.trips", "SELECT * FROM city.trips", "-q", "src.notes", "SELECT * FROM src.notes",
            "--var", "start", "2024-03-02", "-v", "end", "2024-03-03", "--include-ctes", "-p", "more/test_notes",
        ];
        assert_eq!(project.succeeds(&arguments).says(&["tests/more/test_notes.yaml"]).stderr, "");
        let text = read(project, "tests/more/test_notes.yaml");
        assert!(text.contains("      own:\n        - id: 2\n          day: 2024-03-02\n"), "{text}");
        project.succeeds(&["test"]).says(&["1 unit test passed"]);
        project.edit("noted", "JOIN src.notes USING (id)", "JOIN src.notes USING (id) WHERE ok");
        project.fails(&["test"]).says(&["1 row, not 2"]);

        project.fails(&arguments).says(&["already exists", "--overwrite"]);
        assert_eq!(read(project, "tests/more/test_notes.yaml"), text);
        project.succeeds(&[&arguments[..], &["--overwrite"]].concat());
        project.succeeds(&["test"]);
        project.fails(&["create_test", "city.noted"]).says(&["city.trips and src.notes", "--query"]);
        project.fails(&["create_test", "city.noted", "--path", "../test_out"]).says(&["not a path within"]);
    }
}

#[test]
fn arguments_select_tests() {
    let project = &mut Project::duckdb();
    with_fares(project);
    let again = FARES.replace("test_fares", "test_again");
    project.write("tests/test_fares.yaml", format!("{FARES}{again}"));
    project.write("tests/notes.yaml", "not: [a test");
    subject(project, "SELECT 1 AS n", "outputs: {query: [{n: 2}]}");
    for (arguments, summary) in [
        (&["./tests/test_fares.yaml"][..], "2 unit tests passed"),
        (&["tests/test_fares.yaml::test_again"], "1 unit test passed"),
        (&["tests/test_f*", "models/fares.sql"], "2 unit tests passed"),
        (&["-k", "again"], "1 unit test passed"),
        (&["tests", "-k", "*fares*::*s"], "1 unit test passed"),
        (&["--select-model", "city.rides+"], "2 unit tests passed"),
        (&["-k", "absent"], "no tests"),
        (&["-k", "again", "--preserve-fixtures"], "VALUES (1, 3)"),
    ] {
        project.succeeds(&[&["test"], arguments].concat()).says(&[summary]);
    }
    project.fails(&["test"]).says(&["1 of 3 unit tests failed"]);
    project
        .fails(&["test", "tests/test_fares.yaml::test_agian"])
        .says(&["did you mean `tests/test_fares.yaml::test_again`"]);
}

#[test]
fn structs_and_maps_are_written_as_mappings() {
    let project = &mut Project::duckdb();
    subject(
        project,
        "SELECT guessed.a + m['k'] AS n, m, [s] AS list FROM src.t",
        "\
inputs:
  src.t:
    columns: {m: 'MAP(TEXT, INT)', s: 'STRUCT(\"x y\" DOUBLE, day DATE, gone INT)'}
    rows: [{guessed: {a: 1, b: [2]}, m: {k: 2}, s: {day: 2024-03-01, x y: 0.30000000001}}]
outputs:
  query: [{n: 3, m: {k: 2}, list: [{x y: 0.3, day: 2024-03-01}]}]",
    );
    project.succeeds(&["test"]).says(&["1 unit test passed"]);
}

#[test]
fn tests_run_while_the_warehouse_is_locked() {
    let project = &mut Project::duckdb();
    with_fares(project);
    let _lock = project.warehouse.connect();
    project.finish(project.command(&["test"]).spawn().unwrap()).says(&["1 unit test passed"]);
}

#[test]
fn a_gateway_gives_a_test_its_connection() {
    let project = &mut Project::duckdb();
    project.write(
        "config.yaml",
        "\
gateways:
  main: {connection: {type: duckdb}}
  lab: {test_connection: {type: duckdb, database: town.duckdb}}
model_defaults: {dialect: duckdb}
",
    );
    let keys = |gateway: &str| format!("gateway: {gateway}\nschema: unused\noutputs: {{query: [{{n: 1}}]}}");
    subject(project, "SELECT COUNT(*) AS n FROM src.clock", &keys("lab"));
    project.succeeds(&["test"]);
    subject(project, "SELECT COUNT(*) AS n FROM src.clock", &keys("main"));
    project.fails(&["test"]).says(&["no input"]);
    subject(project, "SELECT 1 AS n", &keys("labs"));
    project.fails(&["test"]).says(&["no gateway `labs`", "tests/test_subject.yml:3"]);
}

#[test]
fn a_variant_input_keeps_the_type_of_each_value() {
    let project = &mut Project::duckdb();
    let keys = "\
inputs:
  src.t:
    columns: {doc: VARIANT}
    rows: [{doc: {size: 2}}, {doc: [a, b]}, {doc: 7}, {doc: '7'}, {doc: null}]
outputs:
  query: [{json: '{\"size\":2}'}, {json: '[\"a\",\"b\"]'}, {json: '7'}, {json: '\"7\"'}]";
    subject(project, "SELECT CAST(CAST(doc AS JSON) AS TEXT) AS json FROM src.t WHERE doc IS NOT NULL", keys);
    project.succeeds(&["test"]);
}
