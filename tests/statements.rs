//! What a model's own statements leave behind: indexes on its tables, and nothing in a session.

use crate::support::{BY_DAY, Engine, IN_RANGE, Project};

/// The `table_name` or `index_name` of each index whose name starts like this.
fn indexes(project: &Project, shown: &str, name: &str) -> Vec<String> {
    let catalog = match project.warehouse.engine {
        Engine::DuckDb => "(SELECT table_name, index_name FROM duckdb_indexes())",
        Engine::Postgres => "(SELECT tablename AS table_name, indexname AS index_name FROM pg_indexes)",
    };
    project.rows(&format!("SELECT {shown} FROM {catalog} AS found WHERE index_name ILIKE '{name}%' ORDER BY 1"))
}

fn each_table_gets_its_indexes(project: &mut Project, schema: &str) {
    let model = "DROP INDEX IF EXISTS renewed;\nSELECT 1 AS id, 2 AS zone;\n\
        CREATE UNIQUE INDEX IF NOT EXISTS guarded ON city.cabs (id);\nCREATE INDEX \"Bare\" ON @this_model (zone);\n\
        CREATE INDEX renewed ON city.cabs (zone, id);";
    project.model("cabs", "kind FULL", model);
    project.plan(&[]);
    project.edit("cabs", "1 AS id", "3 AS id");
    project.plan(&["dev"]);
    project.plan(&[]);
    project.edit("cabs", "3 AS id", "4 AS id");
    project.plan(&["--forward-only"]);
    project.edit("cabs", "4 AS id", "5 AS id");
    project.plan(&["dev"]).says(&["the index `guarded` is named `guarded__", "models/cabs.sql:8"]);
    project.plan(&[]);
    project.wait_days(1);
    project.run(&[]);
    project.succeeds(&["invalidate", "dev"]);
    project.succeeds(&["janitor", "--ignore-ttl"]);
    let tables = project.relations(schema);
    assert_eq!(tables.len(), 1);
    for name in ["guarded", "Bare", "renewed"] {
        assert_eq!(indexes(project, "table_name", name), tables, "{name}");
    }
}

/// Adds a model that shows a value after the given ones have run.
fn show(project: &Project, name: &str, parents: &str, value: &str) {
    project.model(name, &format!("kind FULL, depends_on ({parents})"), &format!("SELECT {value} AS shown"));
}

fn one_at_a_time(project: &Project, extra: &str) {
    let mut connection = project.warehouse.connection();
    connection["concurrent_tasks"] = 1.into();
    project.write("config.yaml", format!("gateways: {{test: {{connection: {connection}}}}}\n{extra}"));
}

const ZONE: &str = "current_setting('TimeZone')";

on_each_engine! {
    fn a_named_index_is_on_each_version(project) {
        each_table_gets_its_indexes(project, "sqlweir__city");
    }

    fn a_named_index_is_on_prods_plain_table(project) {
        project.configure("virtual_environment_mode: dev_only");
        each_table_gets_its_indexes(project, "city");
    }

    fn a_table_that_has_rows_gains_an_index_or_keeps_the_one_with_that_name(project) {
        let create = |name| format!("CREATE UNIQUE INDEX IF NOT EXISTS by_{name} ON @this_model ({name});");
        project.model("cabs", "kind FULL", &format!("SELECT 1 AS id, 2 AS zone;\n{}\n{}", create("id"), create("zone")));
        project.plan(&[]);
        let [table] = project.relations("sqlweir__city").try_into().unwrap();
        let own = indexes(project, "index_name", "by_");
        own.iter().for_each(|name| project.execute(&[&format!("DROP INDEX sqlweir__city.{name}")]));
        project.execute(&[&format!("CREATE UNIQUE INDEX by_id ON sqlweir__city.{table} (id)")]);
        for _ in 0..2 {
            project.wait_days(1);
            project.run(&[]);
        }
        assert_eq!(indexes(project, "index_name", "by_"), ["by_id", &own[1]]);
    }

    fn settings_and_temporary_tables_end_with_their_model(project) {
        one_at_a_time(project, "");
        let own = format!("SET TimeZone = 'Asia/Tokyo';\nCREATE TEMP TABLE notes AS SELECT 1 AS n;\nSELECT {ZONE} AS shown FROM notes");
        project.model("first", "kind FULL", &own);
        project.model("second", "kind FULL, depends_on (city.first)", &own.replace("Asia/Tokyo", "Europe/Oslo"));
        show(project, "third", "city.second", ZONE);
        project.plan(&[]);
        let shown = ["first", "second", "third"].map(|name| project.rows(&format!("SELECT * FROM city.{name}")));
        assert_eq!(shown.concat(), ["Asia/Tokyo", "Europe/Oslo", "UTC"]);
    }

    fn before_all_holds_in_every_session(project) {
        project.execute(&["CREATE TABLE src.calls (n INT)"]);
        project.configure(
            "before_all: [\"SET TimeZone = 'Asia/Tokyo'\", 'CREATE TEMP TABLE notes (n INT)', \
             'INSERT INTO notes VALUES (7)', 'INSERT INTO src.calls VALUES (1)']",
        );
        let value = format!("{ZONE} || (SELECT SUM(n) FROM notes)");
        project.model("own", "kind FULL", &format!("SET search_path = 'src';\nSELECT {value} AS shown;\nSET TimeZone = 'UTC';"));
        let readers = ["a", "b", "c", "d"];
        readers.iter().for_each(|name| show(project, name, "city.own", &value));
        project.plan(&[]);
        for name in readers.into_iter().chain(["own"]) {
            assert_eq!(project.rows(&format!("SELECT * FROM city.{name}")), ["Asia/Tokyo7"], "{name}");
        }
        assert_eq!(project.rows("SELECT COUNT(*) FROM src.calls"), ["1"]);
    }

    fn a_setting_for_a_virtual_update_ends_with_the_switch(project) {
        one_at_a_time(project, "");
        project.model("first", "kind FULL", &format!("SELECT {ZONE} AS shown"));
        project.plan(&[]);
        project.model("second", "kind VIEW", "SELECT 1 AS n;\nON_VIRTUAL_UPDATE_BEGIN;\nSET TimeZone = 'Asia/Tokyo';\nON_VIRTUAL_UPDATE_END;");
        project.wait_days(1);
        project.plan(&["--run"]).says(&["city.first full refresh"]);
        assert_eq!(project.rows("SELECT * FROM city.first"), ["UTC"]);
    }
}

#[test]
fn a_setting_of_the_whole_database_is_put_back_even_after_a_failure() {
    let project = &mut Project::duckdb();
    one_at_a_time(project, "before_all: ['SET threads = 3']");
    let settings = "SET default_order = 'desc';\nPRAGMA threads = 1;\nSET GLOBAL TimeZone = 'Asia/Tokyo';\nUSE src;";
    let top = "(SELECT n FROM range(3) AS numbers (n) ORDER BY n LIMIT 1)";
    let value = format!("concat_ws(' ', {top}, current_setting('threads'), {ZONE}, current_schema())");
    project.model("a", "kind FULL", &format!("{settings}\nSELECT {value} AS shown"));
    project.model(
        "b",
        "kind FULL",
        &format!("{settings}\nSELECT CASE WHEN n = 2 THEN error('no') END AS n FROM src.clock"),
    );
    project.model("c", "kind FULL", &format!("SELECT {value} AS shown"));
    project.plan(&[]);
    project.wait_days(1);
    project.fails(&["run"]).says(&["city.c full refresh"]);
    assert_eq!(project.rows("SELECT * FROM city.a"), ["2 1 Asia/Tokyo src"]);
    assert_eq!(project.rows("SELECT * FROM city.c"), ["0 3 UTC main"]);
}

#[test]
fn statements_that_write_another_catalog_or_checkpoint_run_around_the_transaction() {
    let project = &mut Project::duckdb();
    let attach = "ATTACH IF NOT EXISTS 'side.duckdb' AS side";
    project.configure(&format!("before_all: [\"{attach}\", 'CREATE TABLE IF NOT EXISTS side.main.log (note TEXT)']"));
    let model = format!(
        "@IF(@runtime_stage = 'evaluating', INSERT INTO side.main.log VALUES (@end_ds));\n\
         SELECT id, day FROM src.trips WHERE {IN_RANGE};\nDELETE FROM @this_model WHERE id = 1;\n\
         INSERT INTO side.main.log SELECT COUNT(*) || ' rows' FROM @this_model;\nCHECKPOINT;"
    );
    project.with_trips().model("copied", &format!("{BY_DAY}, audits (forall(criteria := (id < 5)))"), &model);
    project.plan(&[]);
    project.wait_days(1);
    project.run(&[]);
    project.wait_days(1);
    project.fails(&["run"]).says(&["`forall` failed"]);
    let log = {
        let mut connection = project.warehouse.connect();
        connection.execute(&format!("ATTACH '{}' AS side", project.path("side.duckdb").display())).unwrap();
        connection.query("SELECT note FROM side.main.log ORDER BY rowid").unwrap().rows
    };
    let notes = Vec::from_iter(log.into_iter().flatten().flatten());
    assert_eq!(notes, ["2024-03-03", "2 rows", "2024-03-04", "3 rows", "2024-03-05"]);

    // A change to the model's own table never leaves the transaction.
    project.edit("copied", "CHECKPOINT", "DELETE FROM @this_model WHERE id = 2");
    project.plan_fails(&[]).says(&["single attached database", "catalog.schema.table"]);
}
