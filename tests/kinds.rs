//! What each kind of model holds after several runs.

use crate::support::{IN_RANGE, Project};

const CABS: &str = "SELECT id, zone, fare, updated_at FROM src.cabs";

/// Replaces the rows of `src.cabs`.
fn set_cabs(project: &Project, rows: &str) {
    project.execute(&[
        "CREATE TABLE IF NOT EXISTS src.cabs (id INT, zone TEXT, fare INT, updated_at TIMESTAMP)",
        "DELETE FROM src.cabs",
        &format!("INSERT INTO src.cabs VALUES {rows}"),
    ]);
}

fn next_day(project: &mut Project, rows: &str) {
    set_cabs(project, rows);
    project.wait_days(1);
    project.run(&[]);
}

fn fares(project: &Project, model: &str) -> String {
    project.rows(&format!("SELECT id, zone, fare FROM city.{model} ORDER BY id, fare")).join(" ")
}

/// Each row as `id|fare|from|to`, with days like `03-04`. The start of 1970 is `01-01`.
fn history(project: &Project, model: &str, [from, to]: [&str; 2]) -> String {
    let day = |column| format!("SUBSTR(CAST({column} AS TEXT), 6, 5)");
    let query = format!("SELECT id, fare, {}, {} FROM city.{model} ORDER BY id, {from}, {to}", day(from), day(to));
    project.rows(&query).join(" ")
}

const VALID: [&str; 2] = ["valid_from", "valid_to"];

on_each_engine! {
    fn a_time_column_of_text_keeps_every_row_whatever_its_format(project) {
        let by_text = |format: &str| format!("kind INCREMENTAL_BY_TIME_RANGE (time_column (at_text, '{format}'), lookback 1), start '2024-02-28'");
        let query = |values: &str| format!("SELECT CAST(v AS TEXT) AS at_text FROM (VALUES {values}) AS rows (v)");
        project.model("timed", &by_text("%Y-%m-%d"), &query("('2024-03-03 05:00'), ('2024-03-04 23:00'), ('2024-03-05 00:00')"));
        project.model("day_first", &by_text("%d/%m/%Y"), &query("('29/02/2024'), ('04/03/2024'), ('03/04/2024')"));
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT * FROM city.timed ORDER BY 1"), ["2024-03-03 05:00", "2024-03-04 23:00"]);
        assert_eq!(project.rows("SELECT * FROM city.day_first ORDER BY 1"), ["04/03/2024", "29/02/2024"]);
    }

    fn keyed_and_partitioned_models_replace_only_what_their_query_returns(project) {
        let keyed = |options: &str| format!("kind INCREMENTAL_BY_UNIQUE_KEY (unique_key {options})");
        project.model("by_id", &keyed("id"), CABS);
        project.model("by_pair", &keyed("(id, zone)"), CABS);
        project.model("by_expression", &keyed("(id % 2, UPPER(zone))"), CABS);
        let clauses = "WHEN MATCHED AND source.fare > 15 THEN UPDATE SET target.fare = target.fare + source.fare, \
            target.zone = source.zone WHEN MATCHED THEN UPDATE SET fare = 0";
        project.model("summed", &keyed(&format!("id, when_matched ({clauses})")), CABS);
        project.model("recent", &keyed("id, merge_filter target.updated_at >= @start_date - INTERVAL 2 DAY"), CABS);
        project.model("by_zone", "kind INCREMENTAL_BY_PARTITION, partitioned_by zone", CABS);
        project.model("by_day", "kind INCREMENTAL_BY_PARTITION, partitioned_by DATE_TRUNC('day', updated_at)", CABS);
        project.model("appended", "kind INCREMENTAL_UNMANAGED", CABS);
        project.model("overwritten", "kind INCREMENTAL_UNMANAGED (insert_overwrite true)", CABS);
        project.model("doubled", &keyed("id"), &format!("{CABS} UNION ALL {CABS} WHERE fare = 11"));
        set_cabs(
            project,
            "(1, 'a', 10, '2024-03-01'), (2, 'b', 20, '2024-03-02'), (4, 'c', 40, '2024-03-03 01:00'), \
             (NULL, NULL, 5, '2024-03-02')",
        );
        project.plan(&[]);
        next_day(project, "(1, 'A', 11, '2024-03-04'), (2, 'c', 21, '2024-03-03 09:00'), (NULL, NULL, 16, '2024-03-04')");

        for (model, rows) in [
            ("by_id", "1|A|11 2|c|21 4|c|40 ||16"),
            ("doubled", "1|A|11 2|c|21 4|c|40 ||16"),
            ("by_expression", "1|A|11 2|b|20 2|c|21 ||16"),
            ("summed", "1|a|0 2|c|41 4|c|40 ||21"),
            ("by_day", "1|a|10 1|A|11 2|b|20 2|c|21 ||5 ||16"),
            ("by_pair", "1|a|10 1|A|11 2|b|20 2|c|21 4|c|40 ||16"),
            ("recent", "1|a|10 1|A|11 2|c|21 4|c|40 ||16"),
            ("by_zone", "1|a|10 1|A|11 2|b|20 2|c|21 ||16"),
            ("appended", "1|a|10 1|A|11 2|b|20 2|c|21 4|c|40 ||5 ||16"),
            ("overwritten", "1|A|11 2|c|21 ||16"),
        ] {
            assert_eq!(fares(project, model), rows, "{model}");
        }
    }

    fn dimensions_follow_changes_new_keys_deletions_and_returns(project) {
        let by_time = |options: &str| format!("kind SCD_TYPE_2_BY_TIME (unique_key id, {options})");
        let by_column = |options: &str| format!("kind SCD_TYPE_2_BY_COLUMN (unique_key id, {options})");
        project.model("timed", &by_time(""), CABS);
        let options = "invalidate_hard_deletes true, updated_at_as_valid_from true, updated_at_name seen, \
            valid_from_name since, valid_to_name until, time_data_type DATE";
        project.model("timed_fully", &by_time(options), "SELECT id, fare, updated_at AS seen FROM src.cabs");
        project.model("compared", &by_column("columns [fare]"), CABS);
        project.model("dated", &by_column("columns [fare], updated_at_name updated_at"), CABS);
        let options = "columns *, invalidate_hard_deletes true, execution_time_as_valid_from true";
        project.model("compared_fully", &by_column(options), "SELECT id, zone, fare FROM src.cabs");

        project.model("current", "kind VIEW", "SELECT c.id FROM city.compared AS c WHERE c.valid_to IS NULL");
        project.configure("linter: {enabled: true, rules: [ambiguousorinvalidcolumn]}");

        set_cabs(project, "(1, 'a', NULL, '2024-03-01'), (2, 'a', 20, '2024-03-02')");
        project.plan(&[]);
        next_day(project, "(1, 'a', 11, '2024-03-03'), (NULL, 'a', 30, '2024-03-04')");
        next_day(project, "(1, 'a', NULL, '2024-03-05'), (2, 'a', 20, '2024-03-02'), (NULL, 'b', 30, '2024-03-04')");

        assert_eq!(
            history(project, "timed", VALID),
            "1||01-01|03-03 1|11|03-03|03-05 1||03-05| 2|20|01-01| |30|01-01|"
        );
        assert_eq!(
            history(project, "timed_fully", ["since", "until"]),
            "1||03-01|03-03 1|11|03-03|03-05 1||03-05| 2|20|03-02|03-05 2|20|03-05| |30|03-04|"
        );
        assert_eq!(
            history(project, "compared", VALID),
            "1||01-01|03-05 1|11|03-05|03-06 1||03-06| 2|20|01-01| |30|03-05|"
        );
        assert_eq!(
            history(project, "dated", VALID),
            "1||01-01|03-03 1|11|03-03|03-05 1||03-05| 2|20|01-01| |30|03-04|"
        );
        assert_eq!(
            history(project, "compared_fully", VALID),
            "1||03-04|03-05 1|11|03-05|03-06 1||03-06| 2|20|03-04|03-05 2|20|03-06| |30|03-05|03-06 |30|03-06|"
        );
    }

    fn batches_of_one_day_replay_snapshots_and_feed_on_themselves(project) {
        set_cabs(project, "(1, 'a', 10, '2024-03-01'), (1, 'a', 10, '2024-03-02'), (1, 'a', 12, '2024-03-03')");
        project.model("day", "kind EMBEDDED", "SELECT id, fare, updated_at::DATE AS day FROM src.cabs");
        let daily = format!("SELECT * FROM city.day WHERE {IN_RANGE}");
        let options = "unique_key id, columns [fare], updated_at_name day, batch_size 1";
        project.model("replayed", &format!("kind SCD_TYPE_2_BY_COLUMN ({options})"), &daily);
        project.model("latest", "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id, batch_size 1)", &daily);
        let total = |own| format!("fare + COALESCE((SELECT MAX(total) FROM {own} WHERE day < @start_date), 0)");
        let cast = format!("SELECT day::DATE, ({})::INT AS total FROM city.day WHERE {IN_RANGE}", total("city.cast"));
        let by_day = "kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1)";
        project.model("cast", by_day, &cast);
        let declared = format!("SELECT {} AS total, day FROM city.day WHERE {IN_RANGE}", total("@this_model"));
        project.model("declared", &format!("{by_day}, columns (day DATE, total DECIMAL(6, 1))"), &declared);
        project.model("counter", "kind FULL", "SELECT (COALESCE(MAX(n), 0) + 1)::INT AS n FROM city.counter");
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);

        assert_eq!(history(project, "replayed", VALID), "1|10|01-01|03-03 1|12|03-03|");
        assert_eq!(project.rows("SELECT fare FROM city.latest"), ["12"]);
        assert_eq!(project.rows("SELECT total FROM city.cast ORDER BY day"), ["10", "20", "32"]);
        assert_eq!(project.rows("SELECT * FROM city.declared ORDER BY day")[2], "2024-03-03|32.0");
        assert_eq!(project.rows("SELECT n FROM city.counter"), ["2"]);
        assert!(!project.relations("city").contains(&"day".to_owned()));
    }

    fn seeds_keep_their_declared_and_inferred_types(project) {
        project.write(
            "seeds/stops.csv",
            "\u{feff}Id;Price;Opened;Seen;Clock;Open;Code;Note\r\n\
             9007199254740993;1.234,50;31.01.2024;2024-01-31T10:00:00+02:00;6:05 PM;yes;007;\"it's; a\\b\"\r\n\
             2;;;;;;;\r\n",
        );
        let columns = "id BIGINT, price DECIMAL(8, 2), opened DATE, seen TIMESTAMP, clock TIME, open BOOLEAN, \
            code STRING, note VARCHAR(20)";
        project.model("stops", &format!("kind SEED (path '../seeds/stops.csv'), columns ({columns})"), "");
        project.write("seeds/lines.csv", "N,Share,Zip,Night\n1,0.5,01234,true\n,2,NA,false\n");
        project.model("lines", "kind SEED (path '$root/seeds/lines.csv')", "");
        project.plan(&[]);
        let typed = "SELECT id, price, opened, seen, clock, open::INT, code, note FROM city.stops ORDER BY id";
        let full = "9007199254740993|1234.50|2024-01-31|2024-01-31 08:00:00|18:05:00|1|007|it's; a\\b";
        assert_eq!(project.rows(typed), ["2|||||||", full]);
        let inferred = "SELECT n + 1, (share * 2)::INT, zip, night::INT FROM city.lines ORDER BY share";
        assert_eq!(project.rows(inferred), ["2|1|01234|1", "|4|NA|0"]);
    }
}

on_each_engine! {
    fn a_model_that_reads_itself_gets_its_types_from_the_warehouse(project) {
        project.model("days", "kind FULL", "SELECT DATE '2024-03-01' + n AS day, 1.25 AS fare FROM (VALUES (0), (1)) t(n)");
        let query = "SELECT day, fare + COALESCE((SELECT MAX(r.total) FROM city.running r WHERE r.day < @start_date), 0) \
            AS total FROM city.days WHERE day BETWEEN @start_date AND @end_date";
        project.model("running", "kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1)", query);
        let query = "SELECT * FROM city.days WHERE day NOT IN (SELECT day FROM @this_model)";
        project.model("unseen", "kind INCREMENTAL_UNMANAGED", query);
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT total FROM city.running ORDER BY day"), ["1.25", "2.50"]);
        assert_eq!(project.rows("SELECT COUNT(*) FROM city.unseen"), ["2"]);
    }

    fn a_star_macro_reads_the_select_list_of_a_model_without_a_table(project) {
        project.model("inner_part", "kind EMBEDDED", "SELECT 1 AS id, 2 AS fare");
        project.model("fares", "kind FULL", "SELECT @STAR(city.inner_part, exclude := [id]) FROM city.inner_part");
        project.model("old", "kind VIEW", "SELECT @STAR(city.fares, prefix := 'old_') FROM city.fares");
        project.succeeds(&["render", "city.old"]).says(&[r#""fares"."fare" AS "old_fare""#]);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT old_fare FROM city.old"), ["2"]);
    }
}

on_each_engine! {
    fn a_version_without_a_timestamp_is_dated_and_still_follows_changes(project) {
        project.model("timed", "kind SCD_TYPE_2_BY_TIME (unique_key id, updated_at_as_valid_from true)", CABS);
        let with_json = "SELECT id, fare, updated_at, CAST('{}' AS JSON) AS notes FROM src.cabs";
        project.model("opaque", "kind SCD_TYPE_2_BY_TIME (unique_key id)", with_json);
        let dated = "kind SCD_TYPE_2_BY_COLUMN (unique_key id, columns [fare], updated_at_name updated_at)";
        project.model("dated", dated, CABS);
        set_cabs(project, "(1, 'a', 10, NULL), (2, 'a', 20, NULL), (3, 'a', 30, NULL), (4, 'a', 40, NULL)");
        project.plan(&[]);
        let rows = "(1, 'a', 11, '2024-03-04'), (2, 'a', 20, '2024-03-02'), (3, 'a', 31, NULL), (4, 'a', 40, NULL), \
            (5, 'a', 50, NULL)";
        next_day(project, rows);
        next_day(project, rows);

        let expected = |second: &str, fifth: &str| {
            format!("1|10|01-01|03-04 1|11|03-04| {second} 3|30|01-01|03-05 3|31|03-05| 4|40|01-01| 5|50|{fifth}|")
        };
        assert_eq!(history(project, "timed", VALID), expected("2|20|01-01|", "01-01"));
        assert_eq!(project.rows("SELECT updated_at FROM city.timed WHERE id = 2"), ["2024-03-02 00:00:00"]);
        assert_eq!(history(project, "opaque", VALID), expected("2|20|01-01|03-02 2|20|03-02|", "01-01"));
        assert_eq!(history(project, "dated", VALID), expected("2|20|01-01|", "03-05"));
    }

    fn times_out_of_order_never_turn_a_version_around(project) {
        let options = "unique_key id, invalidate_hard_deletes true";
        project.model("timed", &format!("kind SCD_TYPE_2_BY_TIME ({options})"), CABS);
        project.model("dated", &format!("kind SCD_TYPE_2_BY_COLUMN ({options}, columns *, updated_at_name updated_at)"), CABS);
        set_cabs(project, "(1, 'a', 10, '2024-03-01'), (2, 'a', 20, '2024-03-01')");
        project.plan(&[]);
        next_day(project, "(1, 'a', 11, '2024-03-20')");
        next_day(project, "(2, 'a', 21, '2024-03-02')");
        next_day(project, "(1, 'a', 12, '2024-03-06'), (2, 'a', 22, '2024-03-03')");
        for model in ["timed", "dated"] {
            assert_eq!(
                history(project, model, VALID),
                "1|10|01-01|03-20 1|11|03-20|03-20 1|12|03-20| 2|20|01-01|03-05 2|21|03-05|03-05 2|22|03-05|"
            );
        }
    }
}

#[test]
fn a_managed_model_is_refused_where_the_warehouse_has_no_such_tables() {
    let project = &mut Project::duckdb();
    project.model("kept", "kind MANAGED, physical_properties (target_lag = '1 hour')", "SELECT n FROM src.clock");
    project.plan_fails(&[]).says(&["kept.sql:1", "which the kind MANAGED needs", "use the kind VIEW"]);
    assert!(project.relations("city").is_empty());
}

#[test]
fn commas_can_divide_the_clauses_of_when_matched() {
    let project = &mut Project::duckdb();
    let kind = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id, when_matched \
        WHEN MATCHED AND source.id = 1 THEN UPDATE SET target.n = 10, WHEN MATCHED THEN UPDATE SET target.n = 20, batch_size 1)";
    project.model("pair", kind, "SELECT id, 0 AS n FROM (VALUES (1), (2)) AS ids (id)");
    project.plan(&[]);
    assert_eq!(project.rows("SELECT n FROM city.pair ORDER BY id"), ["10", "20"]);
}
