//! Models in another dialect than the warehouse's. What single constructs mean is for `python/translator/corpus`.

use std::fs;

use crate::support::{BY_DAY, Engine, IN_RANGE, Outcome, Project, TICK};

/// Gives the whole project a dialect.
fn speak(project: &Project, dialect: &str) {
    let config = fs::read_to_string(project.path("config.yaml")).unwrap();
    let own = format!("dialect: {}", project.warehouse.engine.name());
    project.write("config.yaml", config.replace(&own, &format!("dialect: \"{dialect}\"")));
}

/// Runs a command for which no translator could start.
fn without_python(project: &Project, arguments: &[&str]) -> Outcome {
    project.finish(project.command(arguments).env("SQLWEIR_PYTHON", project.path("no-python")).spawn().unwrap())
}

fn forget_translations(project: &Project) {
    fs::remove_dir_all(project.path(".cache")).unwrap();
}

on_each_engine! {
    fn each_model_is_read_by_its_own_dialects_rules(project) {
        project.with_trips();
        project.model("big", "kind FULL, dialect bigquery", "# it's a comment\nSELECT ID, \"it's\" AS said, fare / 4 AS share FROM `city.trips`");
        project.model("top", "kind VIEW, dialect tsql, tags ['a']", "SELECT TOP 1 [Id], half = id / 2 FROM [City].[Big] ORDER BY id DESC");
        project.model("shared", "kind EMBEDDED, dialect snowflake", "SELECT \"ID\", IFF(id > 1, 'a\\'b', 'c') AS mark FROM city.trips // note");
        project.model("last", "kind FULL, dialect postgres", "SELECT id / 2 AS half, mark FROM city.shared JOIN city.top USING (id)");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id, said, share FROM city.big WHERE id = 1"), ["1|it's|2.5"]);
        assert_eq!(project.rows("SELECT id, half FROM city.top"), ["3|1"]);
        assert_eq!(project.rows("SELECT * FROM city.last"), ["1|a'b"]);
        project.succeeds(&["lineage", "city.big.share"]).says(&["city.trips.fare"]);
        project.succeeds(&["lineage", "city.top.half"]).says(&["city.big.id"]);
    }

    fn mysql_has_no_triple_quotes_and_joins_no_text_with_pipes(project) {
        let query = "SELECT '''' AS mark, @GENERATE_SURROGATE_KEY(a, b) AS id FROM (SELECT 1 AS a, 'x' AS b) AS pair";
        project.model("keyed", "kind FULL, dialect mysql", query);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT mark FROM city.keyed WHERE id = MD5('1|x')"), ["'"]);
    }

    fn one_translation_serves_every_batch_and_an_idle_command_needs_none(project) {
        project.with_trips();
        speak(project, "snowflake");
        project.edit("trips", "time_column day)", "time_column day, batch_size 1), audits (not_null(columns := (\"ID\")))");
        project.plan(&[]);
        project.wait_days(2);
        assert_eq!(without_python(project, &["run"]).code, 0);
        assert_eq!(project.board("city"), ["60", "90"]);

        forget_translations(project);
        assert_eq!(without_python(project, &["run"]).code, 0);
        assert_eq!(without_python(project, &["plan", "--auto-apply"]).code, 0);
        project.wait_days(1);
        let outcome = without_python(project, &["run"]);
        assert_eq!(outcome.says(&["cannot translate snowflake SQL", "SQLWEIR_PYTHON", "trips.sql"]).code, 1);
    }

    fn a_project_in_the_warehouses_dialect_starts_no_translator(project) {
        project.with_trips();
        assert_eq!(without_python(project, &["plan", "--auto-apply"]).code, 0);
        project.model("typo", "kind FULL", "SELECT fair FROM city.trips");
        assert_eq!(without_python(project, &["plan", "--auto-apply"]).says(&["typo.sql:6:8"]).code, 1);
    }

    fn statements_merges_audits_and_types_are_translated(project) {
        project.with_trips();
        project.write("audits/small.sql", "AUDIT (name small, dialect mysql);\nSELECT * FROM @this_model WHERE IFNULL(@column, 0) > `zone` + 200;");
        let kind = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key `zone`, batch_size 1, \
            when_matched (WHEN MATCHED THEN UPDATE SET target.total = target.total + IF(source.total > 0, source.total, 0)), \
            merge_filter SAFE_DIVIDE(source.total, 1) > 0), \
            dialect bigquery, columns (zone INT64, total NUMERIC), audits (small(column := total), forall(criteria := (DIV(zone, 2) = 0)))";
        let query = format!(
            "CREATE TABLE IF NOT EXISTS src.notes (note STRING);\n\
            SELECT zone, fare + NUMERIC '0.123456789' AS total FROM city.trips WHERE {IN_RANGE};\n\
            INSERT INTO src.notes SELECT \"done\" FROM @this_model LIMIT 1;"
        );
        project.model("sums", kind, &query);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT * FROM city.sums ORDER BY 1"), ["0|20.123456789", "1|40.246913578"]);
        assert_eq!(project.rows("SELECT DISTINCT note FROM src.notes"), ["done"]);
        project.wait_days(12);
        project.fails(&["run"]).says(&["small"]);
    }

    fn seeds_hooks_and_macros_follow_the_projects_dialect(project) {
        project.configure("before_all:\n  - CREATE TABLE IF NOT EXISTS src.marks AS SELECT \"x\" AS mark");
        speak(project, "bigquery");
        project.write("seeds/rates.csv", "id,rate\n5000000000,1.123456789\n");
        project.model("rates", "kind SEED (path '../seeds/rates.csv'), columns (id INT, rate NUMERIC)", "");
        project.model("keys", "kind FULL", "SELECT @STAR(city.rates), @GENERATE_SURROGATE_KEY(mark) AS k FROM city.rates, src.marks");
        project.model("days", "kind FULL", "@DATE_SPINE('day', '2024-02-28', '2024-03-01')");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT * FROM city.keys"), ["5000000000|1.123456789|9dd4e461268c8034f5c8564e155c67a6"]);
        assert_eq!(project.rows("SELECT * FROM city.days ORDER BY 1"), ["2024-02-28", "2024-02-29", "2024-03-01"]);
    }

    fn a_change_reaches_only_the_models_that_read_its_column(project) {
        project.with_trips();
        speak(project, "bigquery");
        project.model("counts", "kind FULL", &format!("SELECT zone, COUNTIF(id > 0) AS n, {TICK} FROM `city.trips` GROUP BY zone"));
        let first = project.plan(&[]).tick;
        project.edit("trips", "zone, fare,", "zone, fare + 1 AS fare,");
        let second = project.plan(&[]).tick;
        assert_eq!([project.ticks("city.counts"), project.ticks("city.fares")], [[first], [second]]);
    }

    fn another_dialect_is_another_definition(project) {
        project.model("half", "kind FULL, dialect postgres", "SELECT CAST(7 / 2 * 2 AS INT) AS n");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT n FROM city.half"), ["6"]);
        project.edit("half", "postgres", "duckdb");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT n FROM city.half"), ["7"]);
    }

    fn refusals_warnings_and_mistakes_point_at_the_users_text(project) {
        project.with_trips();
        project.model("odd", "kind FULL, dialect snowflake", "SELECT\n  id,\n  TO_CHAR(day, 'TZH') AS zone\nFROM city.trips");
        project.plan_fails(&[]).says(&["in a date format cannot be translated", "odd.sql:8:3"]);
        project.edit("odd", "TO_CHAR(day, 'TZH')", "day::TIMESTAMP::VARCHAR");
        project.plan(&[]).says(&["a timestamp as text", "odd.sql:8:3"]);
        project.edit("odd", "  id,", "  fair,");
        project.plan_fails(&[]).says(&["fair", "odd.sql:7:3"]);
        project.edit("odd", "  fair,", "  id +* 1,");
        project.plan_fails(&[]).says(&["cannot be read as snowflake", "odd.sql:7"]);
        project.edit("odd", "snowflake", "snowflak");
        project.plan_fails(&[]).says(&["there is no dialect `snowflak`", "did you mean `snowflake`?", "odd.sql:3"]);
    }

    fn a_strategy_keeps_the_case_of_names(project) {
        project.execute(&["CREATE TABLE src.\"Cabs\" AS SELECT 1 AS \"CabId\""]);
        speak(project, &format!("{},normalization_strategy=case_sensitive", project.warehouse.engine.name()));
        let properties = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key CabId), audits (not_null(columns := (CabId)))";
        project.model("MyCabs", properties, "SELECT CabId, CabId + 1 AS NextId FROM src.Cabs");
        project.model("Next", "kind VIEW", "SELECT NextId FROM city.MyCabs");
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT \"NextId\" FROM city.\"Next\""), ["2"]);
        project.succeeds(&["render", "city.Next"]);
        project.succeeds(&["lineage", "city.Next.NextId"]);
        // DuckDB ignores case, so there the setting changes no definition.
        project.configure("");
        if project.warehouse.engine == Engine::DuckDb {
            project.plan(&[]).says(&["No changes"]);
        }
    }

    fn a_unit_test_is_written_in_its_models_dialect(project) {
        project.model("sizes", "kind FULL, dialect bigquery", "WITH Sized AS (SELECT id, SAFE_DIVIDE(n, id) AS size FROM `src.boxes`) SELECT * FROM Sized");
        project.write(
            "tests/test_sizes.yaml",
            "test_sizes:\n  model: city.sizes\n  inputs:\n    src.boxes:\n      columns: {id: INT64, n: FLOAT64}\n      \
            query: SELECT 0 AS id, 1 AS n UNION ALL SELECT 2, LENGTH(\"abc\")\n  \
            outputs:\n    ctes: {sized: [{id: 0}, {id: 2, size: 1.5}]}\n    query: [{id: 0}, {id: 2, size: 1.5}]\n",
        );
        project.succeeds(&["test"]).says(&["1 unit test passed"]);
        project.edit("sizes", "(n, id)", "(id, n)");
        project.fails(&["test"]).says(&["other rows than expected"]);
    }
}

#[test]
fn a_query_is_shown_in_any_dialect() {
    let project = &mut Project::duckdb();
    project.with_trips().model(
        "one",
        "kind FULL, dialect mysql",
        "SELECT IFNULL(`id`, 0) AS id FROM city.trips LIMIT 1",
    );
    let shown = project.succeeds(&["render", "city.one", "--dialect", "tsql"]).stdout;
    assert!(shown.contains("TOP 1") && shown.contains("[city].[trips]"), "{shown}");
    project.succeeds(&["plan", "--explain"]).says(&["COALESCE(\"trips\".\"id\", 0)"]);
    let unknown = project.answer(&["render", "city.one", "--dialect", "tsq"], "");
    assert_ne!(unknown.says(&["did you mean `tsql`?"]).code, 0);
}

#[test]
fn external_models_are_listed_in_the_projects_dialect() {
    let project = &mut Project::duckdb();
    project.execute(&["CREATE TABLE src.logs AS SELECT TIMESTAMP '2024-03-01' AS seen, {'a': 1, 'b': 'x'} AS pair"]);
    speak(project, "bigquery");
    project.model("seen", "kind FULL", "SELECT seen, pair.b FROM src.logs");
    project.succeeds(&["create_external_models"]);
    let listed = fs::read_to_string(project.path("external_models.yaml")).unwrap();
    assert!(listed.contains("seen: DATETIME") && listed.contains("STRUCT<"), "{listed}");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT * FROM city.seen"), ["2024-03-01 00:00:00|x"]);
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn a_query_that_the_warehouse_rejects_is_reprinted() {
    let project = &mut Project::postgres();
    let latest = "QUALIFY ROW_NUMBER() OVER (PARTITION BY zone ORDER BY id DESC) = 1";
    project.with_trips().model("latest", "kind FULL", &format!("SELECT zone, id FROM city.trips {latest}"));
    project.model("daily", BY_DAY, &format!("SELECT * FROM src.trips WHERE {IN_RANGE} {latest}"));
    let test = "test_latest:\n  model: city.latest\n  inputs: {city.trips: [{id: 1, zone: 1}, {id: 2, zone: 1}]}\n  \
        outputs: {query: [{zone: 1, id: 2}]}\n";
    project.write("tests/test_latest.yaml", test);
    project.plan(&[]).says(&[
        "city.latest: the warehouse rejects the query as it is written",
        "latest.sql:6",
        "1 unit test passed",
    ]);
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(project.rows("SELECT * FROM city.latest ORDER BY 1"), ["0|4", "1|3"]);
    assert_eq!(project.rows("SELECT * FROM city.daily ORDER BY 1")[0], "2|0|20|2024-03-02");
    project.succeeds(&["evaluate", "city.latest"]);
}

on_each_engine! {
    fn an_audit_that_the_warehouse_rejects_is_reprinted(project) {
        let query = match project.warehouse.engine {
            Engine::DuckDb => "SELECT * FROM @this_model WHERE CAST(id AS TEXT) LIKE ANY ('5%', '6%')",
            Engine::Postgres => "SELECT id FROM @this_model QUALIFY MAX(id) OVER () > 4",
        };
        project.write("audits/early.sql", format!("AUDIT (name early);\n{query}"));
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, audits (early)"));
        project.plan(&[]).says(&["the warehouse rejects the audit `early` as it is written", "early.sql:2"]);
        project.wait_days(1);
        project.run(&[]);
        project.succeeds(&["audit"]).says(&["1 audit passed"]);
        project.wait_days(1);
        project.fails(&["run"]).says(&["the audit `early` failed on 1 row"]);
        assert_eq!(project.rows("SELECT MAX(id) FROM city.trips"), ["4"]);
    }
}

#[test]
fn unit_tests_run_in_memory_while_the_warehouse_is_down() {
    let project = &mut Project::duckdb();
    // No database of that name could be opened, since the folder holds no server's socket.
    let connection =
        format!("{{type: postgres, host: '{}', user: a, password: b, database: c}}", project.root().display());
    let config = format!("gateways:\n  test:\n    connection: {connection}\n");
    project.write("config.yaml", &config);
    project.model("halves", "kind FULL", "SELECT id / 2 AS half, name ~ '^a' AS hit FROM src.people");
    project.write(
        "tests/test_halves.yaml",
        "test_halves:\n  model: city.halves\n  inputs: {src.people: [{id: 3, name: abc}]}\n  outputs: {query: [{half: 1, hit: true}]}\n",
    );
    assert_ne!(project.answer(&["test"], "").code, 0);
    project.succeeds(&["test", "--in-memory"]).says(&["1 unit test passed"]);
    project.write("config.yaml", config + "    test_connection: {type: duckdb}\n");
    project.succeeds(&["test"]).says(&["1 unit test passed"]);
}

#[test]
#[ignore = "needs Python and PostgreSQL: run `cargo xtask test`"]
fn no_case_of_the_corpus_is_silently_wrong() {
    let mut corpus = std::process::Command::new(crate::python::interpreter());
    corpus
        .args(["-B", "-m", "corpus", "check"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../python/translator"));
    let output = corpus.output().unwrap();
    let [counts, faults] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{counts}{faults}");
    let guide = include_str!("../docs/guides/translation.md");
    let all = counts.lines().last().unwrap().split([' ', ',']).filter(|word| word.parse::<u32>().is_ok());
    let row = format!("| **All** | sqlweir | {} |", all.collect::<Vec<_>>().join(" | "));
    assert!(guide.contains(&row), "docs/guides/translation.md should have the row {row}");
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn a_python_macro_is_told_its_models_dialect() {
    let project = &mut Project::duckdb();
    project.variables.push(("SQLWEIR_PYTHON", crate::python::interpreter()));
    let source = "from sqlglot import exp\nfrom sqlmesh import macro\n\n@macro()\ndef told(evaluator):\n    \
        return exp.Literal.string(f\"it's {evaluator.dialect}\")\n";
    project.write("macros/told.py", source);
    project.model("big", "kind FULL, dialect bigquery", "SELECT @told() AS said");
    project.model("own", "kind FULL", "SELECT @told() AS said UNION ALL SELECT said FROM city.big");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT said FROM city.own ORDER BY 1"), ["it's bigquery", "it's duckdb"]);
}
