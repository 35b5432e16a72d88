//! `table_diff` between environments and between tables.

use serde_json::{Value, json};

use crate::support::{BY_DAY, Engine, Project};

#[track_caller]
fn diff(project: &mut Project, arguments: &[&str]) -> Value {
    project.result(&[&["table_diff"], arguments].concat())
}

/// The rows that are the same, changed, only in the source and only in the target, in the first pair of tables.
#[track_caller]
fn counts(project: &mut Project, arguments: &[&str]) -> [u64; 4] {
    let rows = diff(project, arguments)["diffs"][0]["rows"].take();
    [&rows["same"], &rows["changed"], &rows["source"]["only"], &rows["target"]["only"]].map(|n| n.as_u64().unwrap())
}

/// Makes `src.a` and `src.b`, each from its columns and its rows.
fn tables(project: &Project, sides: [(&str, &str); 2]) {
    for (name, (columns, rows)) in ["a", "b"].into_iter().zip(sides) {
        project.execute(&[
            &format!("CREATE TABLE src.{name} ({columns})"),
            &format!("INSERT INTO src.{name} VALUES {rows}"),
        ]);
    }
}

const BY_ID: [&str; 3] = ["src.a:src.b", "-o", "id"];

fn by_id<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&BY_ID, more].concat()
}

on_each_engine! {
    fn a_model_is_compared_between_environments_and_nothing_is_written(project) {
        project.with_trips().edit("trips", BY_DAY, &format!("{BY_DAY}, grain id"));
        project.plan(&[]);
        project.edit("trips", "zone, fare,", "zone, CASE id WHEN 2 THEN 0 ELSE fare END AS fare, 1 AS seats,");
        project.edit("trips", "WHERE", "WHERE id <> 1 AND");
        project.plan(&["dev"]);
        let objects = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY 1, 2";
        let before = project.rows(objects);

        let arguments = ["prod:DEV", "city.trips", "-s", "tick", "--show-sample"];
        let mut result = diff(project, &arguments);
        let found = result["diffs"][0].take();
        assert_eq!(result, json!({
            "source": "prod", "target": "dev", "diffs": [null], "same_table": [], "source_only": [], "target_only": [],
        }));
        assert_eq!([&found["model"], &found["schema"]["added"][0]["name"]], ["city.trips", "seats"]);
        assert_eq!(found["rows"], json!({
            "key": ["id"],
            "source": {"total": 3, "only": 1, "duplicate_keys": 0, "null_keys": 0},
            "target": {"total": 2, "only": 0, "duplicate_keys": 0, "null_keys": 0},
            "same": 1,
            "changed": 1,
            "columns": [{"name": "zone", "changed": 0}, {"name": "fare", "changed": 1}, {"name": "day", "changed": 0}],
            "not_compared": [],
            "sample": {
                "changed": [{"key": ["2"], "column": "fare", "source": "20", "target": "0"}],
                "source_only": {"columns": ["id", "zone", "fare", "day"], "rows": [["1", "1", "10", "2024-03-01"]]},
                "target_only": {"columns": ["id", "zone", "fare", "seats", "day"], "rows": []},
            },
        }));
        let shown = project.succeeds(&[&["table_diff"], &arguments[..]].concat());
        shown.says(&["city.trips, from prod to dev", "+ seats", "1 only in prod", "fare    1     50.0%", "2   fare    20    0"]);
        assert_eq!(project.rows(objects), before);
    }

    fn models_are_selected_and_those_without_a_grain_are_reported(project) {
        project.with_trips().model("old", "kind FULL", "SELECT 1 AS a");
        project.plan(&[]);
        project.edit("fares", "SUM(fare)", "SUM(fare) + 1");
        project.remove("old");
        project.model("new", "kind FULL", "SELECT 2 AS a");
        project.model("inlined", "kind EMBEDDED", "SELECT 3 AS a");
        project.plan(&["dev"]);

        project.fails(&["table_diff", "prod:dev", "-m", "*"]).says(&["city.fares has no grain", "city.board has no grain"]);
        assert_eq!(diff(project, &["prod:dev", "*", "--warn-grain-check"]), diff(project, &["prod:dev"]));
        project.succeeds(&["table_diff", "prod:dev"]).says(&[
            "rows were counted and not compared", "Rows: 2 in prod, 2 in dev", "Only in prod: city.old", "Only in dev: city.new", "the same table: city.trips",
        ]);
        let result = diff(project, &["prod:dev", "-m", "city.fares+", "-o", "zone"]);
        let changed = |at: usize| json!([result["diffs"][at]["model"], result["diffs"][at]["rows"]["changed"]]);
        assert_eq!([changed(0), changed(1)], [json!(["city.fares", 2]), json!(["city.board", 2])]);
        assert_eq!(result["same_table"], json!([]));

        for (arguments, message) in [
            (&["prod:dve"][..], "did you mean `dev`"),
            (&["prod"], "does not name a source and a target"),
            (&["prod:dev", "city.fare"], "did you mean `city.fares`"),
            (&["prod:dev", "city.new"], "city.new has no table in prod"),
            (&["prod:dev", "city.inlined"], "of kind EMBEDDED"),
            (&["prod:dev", "city.fares", "-o", "zones"], "did you mean `zone`"),
            (&["city.fares:city__dev.fares"], "--on"),
            (&["city.fares:dev", "-o", "zone"], "`dev` is not the name of a table"),
            (&["city.fares:city.nothing", "-o", "zone"], "city.nothing"),
        ] {
            project.fails(&[&["table_diff"], arguments].concat()).says(&[message]);
        }
    }

    fn a_preview_is_compared_and_a_pass_through_is_the_same_table(project) {
        project.with_trips().plan(&[]);
        project.edit("trips", "zone, fare,", "zone, fare, 1 AS seats,");
        project.plan(&["harmless"]);
        assert_eq!(diff(project, &["prod:harmless", "city.fares"])["same_table"], json!(["city.fares"]));

        project.edit("trips", "fare, 1 AS seats,", "fare + 1 AS fare,");
        project.plan(&["dev", "--forward-only", "--start", "2024-03-03"]);
        let arguments = ["prod:dev", "city.trips", "-o", "id", "--where", "day >= DATE '2024-03-03' -- the window"];
        assert_eq!(counts(project, &arguments), [0, 1, 0, 0]);
        project.succeeds(&[&["table_diff"], &arguments[..]].concat()).says(&["dev reads a preview"]);
    }

    fn null_and_duplicate_keys_pair_each_row_once(project) {
        tables(project, [
            ("id INT, v TEXT", "(NULL, 'n'), (1, 'x'), (1, 'y'), (1, NULL), (2, 'p'), (2, 'p'), (3, NULL)"),
            ("id INT, v TEXT", "(1, NULL), (1, 'y'), (1, 'x'), (NULL, 'n'), (2, 'p'), (3, ''), (4, 'z')"),
        ]);
        assert_eq!(counts(project, &BY_ID), [5, 1, 1, 1]);
        assert_eq!(counts(project, &["src.a:src.a", "-o", "id"]), [7, 0, 0, 0]);
        assert_eq!(counts(project, &by_id(&["-o", "v"])), [5, 0, 2, 2]);
        assert_eq!(counts(project, &by_id(&["--where", "id > 9"])), [0; 4]);
        let command = [&["table_diff", "--show-sample"], &BY_ID[..]].concat();
        project.succeeds(&command).says(&["not unique in src.a: 5 rows", "a NULL in 1 row of src.b", "NULL   \"\"", "2   p"]);
        assert_eq!(project.succeeds(&[&command[..], &["--skip-grain-check"]].concat()).stderr, "");
    }

    fn rows_without_a_key_are_counted(project) {
        tables(project, [("id INT", "(1), (2), (2)"), ("id INT", "(1)")]);
        let found = diff(project, &["src.a:src.b", "--warn-grain-check", "--where", "id > 1"])["diffs"][0].take();
        assert_eq!(json!([found["source"]["row_count"], found["target"]["row_count"], found["rows"]]), json!([2, 0, null]));
        assert_eq!(diff(project, &BY_ID)["diffs"][0]["source"]["row_count"], 3);
    }

    fn markdown_has_the_counts_and_keeps_values_as_text(project) {
        tables(project, [("id INT, v TEXT", "(1, 'a'), (2, 'b')"), ("id INT, v TEXT, w INT", "(1, '``` @all', 1), (3, 'c', 1), (4, 'd', 1)")]);
        let shown = project.succeeds(&[&["table_diff", "--show-sample", "--output", "markdown"], &BY_ID[..]].concat());
        shown.says(&["| `src.b` | 2 | 3 | 0 | 1 | 2 | 1 | 1 added, 1 changed |", "````text\n", "``` @all"]);
        assert!(!shown.stdout.contains('\x1b') && !shown.stdout.contains("u{1b}"), "{}", shown.stdout);
    }

    fn floats_are_rounded_and_decimals_are_exact(project) {
        let columns = "id INT, f DOUBLE PRECISION, d DECIMAL(10, 5)";
        tables(project, [
            (columns, "(1, 1.00001, 1), (2, 'NaN', 1), (3, 1e308, 1), (4, 'Infinity', 1), (5, 1, 1.00001), (6, NULL, 1)"),
            (columns, "(1, 1.00002, 1), (2, 'NaN', 1), (3, 1e308, 1), (4, 'Infinity', 1), (5, 1, 1.00002), (6, 0, 1)"),
        ]);
        assert_eq!(counts(project, &BY_ID), [4, 2, 0, 0]);
        assert_eq!(counts(project, &by_id(&["-d", "5"])), [3, 3, 0, 0]);
        let sampled = diff(project, &by_id(&["-d", "30", "--show-sample", "--limit", "1"]));
        let expected = json!([{"key": ["1"], "column": "f", "source": "1.00001", "target": "1.00002"}]);
        assert_eq!(sampled["diffs"][0]["rows"]["sample"]["changed"], expected);
    }

    fn columns_of_other_and_of_differing_types_are_compared_where_they_can_be(project) {
        tables(project, [
            (r#"id INT, n BIGINT, t TEXT, j JSON, l INT[], "Odd ""one" BOOLEAN"#, "(1, 5, '1', '{}', NULL, TRUE), (2, 5, '1', '{}', NULL, TRUE)"),
            (r#"id BIGINT, n DECIMAL(5, 2), t INT, j JSON, l INT[], "Odd ""one" BOOLEAN"#, "(1, 5, 1, '{}', NULL, TRUE), (2, 5.5, 1, '[]', CAST(ARRAY[] AS INT[]), FALSE)"),
        ]);
        let found = diff(project, &by_id(&["--show-sample"]))["diffs"][0].take();
        assert_eq!(found["schema"]["retyped"].as_array().unwrap().len(), 3);
        assert_eq!(found["rows"]["not_compared"], json!(["t"]));
        let changed = ["n", "j", "l", "Odd \"one"].map(|name| json!({"name": name, "changed": 1}));
        assert_eq!(found["rows"]["columns"], json!(changed));
        assert_eq!(counts(project, &["src.a:src.b", "-o", "t"]), [1, 1, 0, 0]);
        assert_eq!(counts(project, &["src.a:src.b", "-o", "id + 1", "-s", "n", "-s", "j", "-s", "l", "-s", "Odd \"one"]), [2, 0, 0, 0]);
        project.succeeds(&[&["table_diff", "-s", "nn"], &BY_ID[..]].concat()).says(&["a column `nn` to skip"]);
    }

    fn the_case_of_column_names_can_be_ignored(project) {
        tables(project, [("id INT, v INT", "(1, 1)"), (r#"id INT, "V" INT"#, "(1, 2)")]);
        let is_exact = project.warehouse.engine == Engine::Postgres;
        assert_eq!(counts(project, &BY_ID), if is_exact { [1, 0, 0, 0] } else { [0, 1, 0, 0] });
        assert_eq!(counts(project, &by_id(&["--schema-diff-ignore-case"])), [0, 1, 0, 0]);
    }

    fn wide_tables_are_compared_and_sampled(project) {
        for (table, value) in [("a", 1), ("b", 2)] {
            let columns: String = (0..900).map(|n| format!(", {value} AS v{n}")).collect();
            project.execute(&[&format!("CREATE TABLE src.{table} AS SELECT 1 AS id{columns}")]);
        }
        let result = diff(project, &by_id(&["--show-sample"]));
        assert_eq!(result["diffs"][0]["rows"]["sample"]["changed"].as_array().unwrap().len(), 900);
        assert_eq!(result["diffs"][0]["rows"]["changed"], 1);
    }
}
