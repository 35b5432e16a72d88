//! Projects on MySQL, and with their state in it.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use sqlweir_core::adapter::Access;

use crate::support::mysql::Server;
use crate::support::{BY_DAY, IN_RANGE, Project};

fn start() -> (Project, Server) {
    let project = Project::duckdb();
    let server = Server::take();
    project.configure_gateway(&json!({"connection": server.connection}));
    (project, server)
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn it_keeps_the_state_and_the_runs_of_another_warehouse() {
    let mut project = Project::duckdb();
    let mut server = Server::take();
    project.configure_gateway(
        &json!({"connection": project.warehouse.connection(), "state_connection": server.connection}),
    );
    project.with_trips().edit("board", "kind VIEW", r#"kind VIEW, description 'A "quote", a \ and a 🦀'"#);
    project.plan(&[]);
    project.plan(&[]).says(&["No changes"]);
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(project.board("city"), ["60", "40"]);
    project.succeeds(&["runs"]).says(&["plan", "run", "succeeded"]);
    project.succeeds(&["status"]).says(&["city.trips"]);
    let counts = "SELECT row_count FROM sqlweir.sqlweir_batches WHERE model = 'city.trips' ORDER BY started_at";
    assert_eq!(server.rows(counts), ["3", "1"]);
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn keys_compare_as_their_collations_say() {
    let (mut project, mut server) = start();
    server.execute(
        "CREATE TABLE src.words (exact VARCHAR(9) COLLATE utf8mb4_bin, loose TEXT COLLATE latin1_swedish_ci, day DATE);
         INSERT INTO src.words VALUES ('tea', 'tea', '2024-03-01'), ('TEA', 'TEA', '2024-03-04'),
             (NULL, NULL, '2024-03-01'), (NULL, NULL, '2024-03-04'), ('a', REPEAT('a', 190), '2024-03-02'),
             ('b', REPEAT('a', 191), '2024-03-02'), ('b', REPEAT('A', 191), '2024-03-04')",
    );
    project.model("words", BY_DAY, &format!("SELECT * FROM src.words WHERE {IN_RANGE}"));
    for key in ["exact", "loose"] {
        let kind =
            format!("kind INCREMENTAL_BY_UNIQUE_KEY (unique_key {key}), audits (unique_values(columns := {key}))");
        project.model(key, &kind, &format!("SELECT {key} FROM city.words WHERE {IN_RANGE}"));
    }
    project.plan(&[]);
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(server.rows("SELECT * FROM city.exact ORDER BY 1"), ["", "TEA", "a", "b", "tea"]);
    assert_eq!(
        server.rows("SELECT LEFT(loose, 3), LENGTH(loose) FROM city.loose ORDER BY 2"),
        ["|", "TEA|3", "aaa|190", "AAA|191"]
    );

    project.edit("loose", "SELECT loose", "SELECT loose COLLATE latin1_bin AS loose");
    project.plan(&["--forward-only"]);
    server.execute("INSERT INTO src.words VALUES ('c', 'Tea', '2024-03-05')");
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(server.rows("SELECT * FROM city.loose WHERE LENGTH(loose) = 3 ORDER BY 1"), ["TEA", "Tea"]);
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn seeds_macros_audits_and_indexes_keep_their_meaning() {
    let (mut project, mut server) = start();
    project.write("seeds/words.csv", "word,is_new\n\"\\n'\"\"🦀\",true\n");
    let audits = "audits (string_length_equal(column := word, v := 5))";
    project.model("words", &format!("kind SEED (path '../seeds/words.csv'), {audits}"), "");
    project.model(
        "keyed",
        "kind FULL",
        "SELECT @GENERATE_SURROGATE_KEY('''', is_new, hash_function := 'SHA256') AS id, is_new::INT FROM city.words;
         CREATE INDEX by_id ON @this_model (id)",
    );
    project.plan(&[]);
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(server.rows("SELECT * FROM city.words"), ["\\n'\"🦀|true"]);
    assert_eq!(server.rows("SELECT id = SHA2('''|1', 256), is_new FROM city.keyed"), ["1|1"]);
    let indexes = "SELECT COUNT(*) FROM information_schema.statistics WHERE table_schema = 'sqlweir__city'";
    assert_eq!(server.rows(indexes), ["1"]);
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn a_promotion_replaces_all_views_at_one_moment() {
    let (mut project, mut server) = start();
    let write = |project: &Project, version: u32| {
        (0..8).for_each(|n| project.model(&format!("part_{n}"), "kind FULL", &format!("SELECT {version} AS version")));
    };
    write(&project, 1);
    project.plan(&[]);
    // In this order the reader takes its locks as the rename does, so the server never makes it start over.
    let parts = Vec::from_iter((0..8).map(|n| format!("SELECT version FROM city.part_{n}"))).join(" UNION ");
    let mut reader = server.adapter.connect(Access::Read).unwrap();
    let is_over = AtomicBool::new(false);
    let codes = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                assert_eq!(reader.query(&parts).unwrap().rows.len(), 1);
            }
        });
        let codes = [2, 3].map(|version| {
            write(&project, version);
            project.answer(&["plan", "--auto-apply"], "").code
        });
        is_over.store(true, Ordering::SeqCst);
        codes
    });
    assert_eq!(codes, [0, 0]);
    assert_eq!(server.rows(&parts), ["3"]);
    assert_eq!(server.rows("SHOW TABLES IN city").len(), 8);
}

#[test]
#[ignore = "needs MySQL: run `cargo xtask test`"]
fn a_switch_that_a_reader_holds_up_leaves_prod_as_it_was() {
    let (mut project, mut server) = start();
    project.variables.push(("SQLMESH__RUN__ENVIRONMENT_CHECK_MAX_WAIT", "1".into()));
    project.model("one", "kind FULL", "SELECT 1 AS n");
    project.model("gone", "kind VIEW", "SELECT 1 AS n");
    project.plan(&[]);
    project.edit("one", "1", "2");
    project.remove("gone");
    server.execute("BEGIN; SELECT * FROM city.one");
    project.plan_fails(&[]).says(&["prod was left as it was"]);
    server.execute("COMMIT");
    assert_eq!(server.rows("SHOW TABLES IN city"), ["gone", "one"]);
    assert_eq!(server.rows("SELECT * FROM city.one"), ["1"]);
    project.plan(&[]);
    assert_eq!(server.rows("SELECT * FROM city.one"), ["2"]);
}
