use super::Done;
use crate::support::{BY_DAY, Engine, IN_RANGE, Project};

const ON: &str = "run: {skip_unchanged: true}";

/// `city.rates` copies a source, and `city.income` sums it through a view.
fn with_rates(project: &mut Project) {
    project.configure(ON);
    project.execute(&[
        "CREATE TABLE src.rates (zone INT, rate INT, note TEXT)",
        "INSERT INTO src.rates VALUES (1, 10, 'a'), (2, 20, NULL)",
    ]);
    project.model("rates", "kind FULL", "SELECT zone, rate, note FROM src.rates");
    project.model("charged", "kind VIEW", "SELECT zone, rate, note FROM city.rates WHERE rate > 5");
    project.model("income", "kind FULL", "SELECT SUM(zone * rate) AS total FROM city.charged");
}

on_each_engine! {
    fn the_same_rows_stop_the_work_down_a_chain(project) {
        with_rates(project);
        project.model("twice", "kind FULL", "SELECT 2 * total AS total FROM city.income");
        project.model("notes", "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key zone)", "SELECT zone, note FROM city.rates");
        project.plan(&[]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["income", "notes", "twice"]);
        project.succeeds(&["check_intervals"]).says(&["No intervals are missing"]);

        project.execute(&["UPDATE src.rates SET note = '' WHERE note IS NULL"]);
        assert_eq!(Done::next_day(project).models("computed"), ["notes", "rates"]);
        project.execute(&["UPDATE src.rates SET rate = 30 - rate"]);
        assert_eq!(Done::next_day(project).models("computed"), ["income", "rates", "twice"]);
        assert_eq!(project.rows("SELECT total FROM city.twice"), ["80"]);

        // The parent is back at what it was, by a run that left its reader out.
        project.execute(&["UPDATE src.rates SET rate = 30 - rate"]);
        project.wait_days(1);
        project.run(&["--select-model", "city.rates"]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["notes"]);
        assert_eq!(project.rows("SELECT total FROM city.twice"), ["100"]);
    }

    fn a_time_range_parent_is_unchanged_if_its_batch_changes_no_row(project) {
        project.with_trips().configure(ON);
        project.execute(&["DELETE FROM src.trips WHERE id BETWEEN 4 AND 6"]);
        project.edit("trips", "time_column day", "time_column day, lookback 2");
        project.model("count", "kind FULL", "SELECT COUNT(*) AS trips, SUM(fare) AS fares FROM city.trips");
        project.plan(&[]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["count"]);
        project.execute(&["DELETE FROM src.trips WHERE id = 3"]);
        Done::next_day(project);
        assert_eq!(project.rows("SELECT * FROM city.count"), ["2|30"]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["count"]);
        Done::next_day(project);
        assert_eq!(project.rows("SELECT * FROM city.count"), ["3|100"]);
    }

    fn what_can_change_by_itself_is_computed(project) {
        with_rates(project);
        let values = ["CURRENT_DATE", "RANDOM()", "@execution_hour", "@end_ds", "(SELECT MAX(n) FROM src.clock)"];
        for (index, value) in values.iter().enumerate() {
            project.model(&format!("own_{index}"), "kind FULL", &format!("SELECT zone, {value} AS v FROM city.rates"));
        }
        project.model("dated", "kind VIEW", "SELECT zone, CURRENT_DATE AS v FROM city.rates");
        project.model("over_view", "kind FULL", "SELECT * FROM city.dated");
        project.model("acting", "kind FULL", "SELECT zone FROM city.rates;\nUPDATE src.rates SET zone = zone");
        project.model("appending", "kind INCREMENTAL_UNMANAGED", "SELECT zone FROM city.rates");
        project.model("by_day", BY_DAY, &format!("SELECT * FROM (SELECT DATE '2024-03-04' AS day) AS t WHERE {IN_RANGE}"));
        project.model("declining", "kind FULL, skip_unchanged false", "SELECT zone FROM city.rates");
        project.plan(&[]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["income"]);
    }

    fn a_users_function_is_not_taken_for_one_that_some_warehouse_builds_in(project) {
        with_rates(project);
        let body = "SELECT MAX(n) FROM src.clock";
        project.execute(&[&match project.warehouse.engine == Engine::Postgres {
            true => format!("CREATE FUNCTION public.nvl2(x INT) RETURNS INT LANGUAGE SQL AS '{body}'"),
            false => format!("CREATE MACRO nvl2(x) AS ({body})"),
        }]);
        project.model("shimmed", "kind FULL", "SELECT NVL2(zone) AS n FROM city.rates");
        project.plan(&[]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["income"]);
    }

    fn a_marker_that_moved_during_a_batch_does_not_stand_for_it(project) {
        with_rates(project);
        project.execute(&["CREATE SEQUENCE src.looks"]);
        project.write("external_models.yaml", "- {name: src.rates, change_marker: SELECT nextval('src.looks') % 2}");
        project.plan(&[]);
        for _ in 0..2 {
            assert_eq!(Done::next_day(project).models("computed"), ["rates"]);
        }
    }

    fn a_declared_marker_stands_for_its_source(project) {
        with_rates(project);
        let external = |marker| format!("- name: src.rates\n  change_marker: {marker}\n");
        project.write("external_models.yaml", external("SUM(rate), COUNT(*)"));
        project.plan(&[]);
        assert_eq!(Done::next_day(project).models("unchanged"), ["income", "rates"]);
        project.execute(&["INSERT INTO src.rates VALUES (3, 10, 'c')"]);
        assert_eq!(Done::next_day(project).models("computed"), ["income", "rates"]);

        // A restatement is for what the marker has missed.
        project.execute(&["UPDATE src.rates SET zone = 4 WHERE zone = 3"]);
        project.plan(&["--restate-model", "src.rates"]);
        assert_eq!(project.rows("SELECT total FROM city.income"), ["90"]);
        let again = Done::by(project, &["plan", "--auto-apply", "--restate-model", "city.rates"]);
        assert_eq!(again.models("computed"), ["charged", "rates"]);
        assert_eq!(again.models("unchanged"), ["income"]);

        project.write("external_models.yaml", external("SELECT MAX(gone) FROM src.rates"));
        project.plan(&[]);
        project.execute(&["DELETE FROM src.rates WHERE zone = 4"]);
        project.wait_days(1);
        project.run(&[]).says(&["the `change_marker` of src.rates cannot be read"]);
        assert_eq!(project.rows("SELECT total FROM city.income"), ["50"]);

        project.write("external_models.yaml", external("false"));
        project.fails(&["plan"]).says(&["external_models.yaml:2", "`false` would never show a change"]);
    }
}

#[test]
fn a_model_can_ask_for_itself_and_the_history_says_what_that_saved() {
    let project = &mut Project::duckdb();
    with_rates(project);
    project.configure("");
    project.plan(&[]);
    assert!(Done::next_day(project).models("unchanged").is_empty());
    project.edit("income", "kind FULL", "kind FULL, skip_unchanged true");
    project.plan(&[]);
    Done::next_day(project);
    project.wait_days(1);
    let reason = "what it reads of city.rates is unchanged";
    project.run(&[]).says(&[&format!("city.income skip: {reason}"), "Skipped 1 unchanged model, which saved about"]);
    let listed = project.succeeds(&["runs", "--limit", "1"]).says(&["(1 skipped, saving"]).stdout.clone();
    let id = listed.lines().nth(1).unwrap().split_whitespace().next().unwrap();
    project.succeeds(&["runs", id]).says(&["city.income was skipped, which saved about", reason]);
}

#[test]
fn an_audit_that_reads_more_than_the_skipped_table_still_blocks() {
    let project = &mut Project::duckdb();
    with_rates(project);
    project.execute(&["CREATE TABLE src.cap AS SELECT 100 AS cap"]);
    project.write("audits/capped.sql", "AUDIT (name capped); SELECT * FROM @this_model, src.cap WHERE total > cap");
    project.edit("income", "kind FULL", "kind FULL, audits (capped, not_null(columns := (total)))");
    project.plan(&[]);
    project.wait_days(1);
    let events = project.run(&["--output", "json-lines"]).stdout;
    assert!(events.contains("capped") && events.contains("unchanged") && !events.contains("not_null"), "{events}");
    project.execute(&["UPDATE src.cap SET cap = 1"]);
    project.wait_days(1);
    project.fails(&["run"]).says(&["the audit `capped` failed"]);
    project.succeeds(&["check_intervals"]).says(&["city.income"]);
}

#[test]
fn values_that_duckdb_hashes_alike_count_as_a_change() {
    let project = &mut Project::duckdb();
    project.configure(ON);
    let text = "'1234567' || a || '1234567' || b || '1234567' || c";
    let digits = "range(10) AS x (a), range(10) AS y (b), range(10) AS z (c)";
    let twins = format!("SELECT MIN({text}), MAX({text}) FROM {digits} GROUP BY HASH({text}) ORDER BY COUNT(*) DESC");
    let twins = project.rows(&twins).remove(0);
    let (first, second) = twins.split_once('|').unwrap();
    let columns = [
        ("VARCHAR", first, second),
        ("VARCHAR COLLATE NOCASE", "a", "A"),
        ("HUGEINT", "0", "-1"),
        ("HUGEINT", "1", "18446744073709551616"),
        ("DECIMAL(38, 2)", "0", "-0.01"),
        ("DECIMAL(38, 2)[]", "[0]", "[-0.01]"),
        ("DOUBLE", "0.0", "-0.0"),
        ("FLOAT", "0.0", "-0.0"),
        ("TIMESTAMPTZ", "2024-01-01 00:00:00", "2024-01-01 00:00:00.000001"),
    ];
    project.execute(&["CREATE TABLE src.turn AS SELECT FALSE AS is_second"]);
    let names = Vec::from_iter((0..columns.len()).map(|position| format!("shown_{position}")));
    for (name, (data_type, first, second)) in names.iter().zip(columns) {
        let (data_type, collation) = data_type.split_at(data_type.find(" COLLATE").unwrap_or(data_type.len()));
        let value = format!("CAST(IF(is_second, '{second}', '{first}') AS {data_type}){collation}");
        project.model(&format!("of_{name}"), "kind FULL", &format!("SELECT {value} AS value FROM src.turn"));
        project.model(name, "kind FULL", &format!("SELECT CAST(value AS TEXT) AS text FROM city.of_{name}"));
    }
    project.plan(&[]);
    assert_eq!(Done::next_day(project).models("unchanged"), names);
    project.execute(&["UPDATE src.turn SET is_second = TRUE"]);
    assert_eq!(Done::next_day(project).models("unchanged"), [""; 0]);
}

#[test]
fn a_value_that_keeps_its_text_and_changes_its_type_is_a_change() {
    let project = &mut Project::duckdb();
    project.configure(ON);
    project.execute(&["CREATE TABLE src.codes AS SELECT UNION_VALUE(old := 1)::UNION(old INT, new INT) AS code"]);
    project.model("codes", "kind FULL", "SELECT code FROM src.codes");
    project.model("tags", "kind FULL", "SELECT COUNT(code.new) AS n FROM city.codes");
    project.plan(&[]);
    project.execute(&["UPDATE src.codes SET code = UNION_VALUE(new := 1)"]);
    Done::next_day(project);
    assert_eq!(project.rows("SELECT n FROM city.tags"), ["1"]);
}
