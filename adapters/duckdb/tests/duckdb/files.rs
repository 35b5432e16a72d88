//! Opening, sharing and locking database files.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::json;
use sqlweir_core::adapter::{Access, Column, ObjectKind, Operation, Purpose, Schema, Storage, View};
use sqlweir_core::{ErrorKind, ObjectName, SchemaName};
use tempfile::tempdir;

use crate::{cells, connect, open};

#[test]
fn reading_creates_and_changes_nothing_and_writing_follows() {
    let project = tempdir().unwrap();
    let keys = json!({ "database": "shop.duckdb" });
    let adapter = open(project.path(), keys.clone()).unwrap();
    assert_eq!(cells(&mut *adapter.connect(Access::Read).unwrap(), "SELECT current_catalog()"), ["shop"]);
    assert_eq!(fs::read_dir(project.path()).unwrap().count(), 0);
    adapter.connect(Access::Write).unwrap().execute("CREATE TABLE t AS SELECT 1 AS a").unwrap();
    drop(adapter);

    let before = fs::read(project.path().join("shop.duckdb")).unwrap();
    let adapter = open(project.path(), keys).unwrap();
    assert!(adapter.connect(Access::Read).unwrap().execute("DELETE FROM t").is_err());
    assert!(before == fs::read(project.path().join("shop.duckdb")).unwrap());
    let mut writer = adapter.connect(Access::Write).unwrap();
    writer.execute("INSERT INTO t VALUES (2)").unwrap();
    assert_eq!(cells(&mut *writer, "FROM t"), ["1", "2"]);
}

#[test]
fn memory_outlives_sessions_but_is_not_shared_between_adapters() {
    let project = tempdir().unwrap();
    for keys in [json!({}), json!({ "database": ":memory:" }), json!({ "catalogs": { "scratch": ":memory:" } })] {
        let adapter = open(project.path(), keys.clone()).unwrap();
        drop(adapter.connect(Access::Read).unwrap());
        adapter.connect(Access::Write).unwrap().execute("CREATE TABLE t AS SELECT 1").unwrap();
        assert_eq!(cells(&mut *adapter.connect(Access::Read).unwrap(), "FROM t"), ["1"]);
        assert!(connect(project.path(), keys).unwrap().query("FROM t").is_err());
    }
}

#[test]
fn a_catalog_is_named_as_duckdb_names_its_file() {
    let project = tempdir().unwrap();
    for file in ["Shop.duckdb", "a.b.db", "main.db", "temp.db", "memory.db", "my-db's", ".hidden.db"] {
        let adapter = open(project.path(), json!({ "database": file })).unwrap();
        let name = adapter.default_catalog().unwrap().to_owned();
        drop(adapter.connect(Access::Read).unwrap());
        adapter.connect(Access::Write).unwrap().execute("CREATE TABLE t AS SELECT 1").unwrap();
        drop(adapter);
        let direct = duckdb::Connection::open(project.path().join(file)).unwrap();
        let own: String = direct.query_row("SELECT lower(current_catalog()) FROM t", [], |row| row.get(0)).unwrap();
        assert_eq!(name, own);
    }
}

#[test]
fn a_file_may_be_named_like_a_schema() {
    let project = tempdir().unwrap();
    let adapter = open(project.path(), json!({ "database": "shop.duckdb" })).unwrap();
    let table = ObjectName::new("shop", "t");
    let columns = vec![Column::new("a", "INTEGER")];
    let view = ObjectName::new("shop", "v");
    let query = format!("FROM {}", adapter.object_sql(&table));
    let mut first = adapter.connect(Access::Write).unwrap();
    let operations = [
        Operation::CreateSchema(table.schema().clone()),
        Operation::CreateTable { name: table.clone(), columns: columns.clone(), storage: Storage::default() },
        Operation::CreateView(View::new(view.clone(), query)),
        Operation::Sql(r#"CREATE INDEX i ON shop.shop.t (a)"#.into()),
        Operation::WidenColumn { table: table.clone(), column: Column::new("a", "BIGINT") },
    ];
    first.apply(&operations).unwrap();
    let mut second = adapter.connect(Access::Write).unwrap();
    second.load(&table, &columns, &[vec![Some("7".into())]]).unwrap();
    assert_eq!(cells(&mut *second, &format!("FROM {}", adapter.object_sql(&view))), ["7"]);
}

#[test]
fn schemas_are_found_in_any_case_and_broken_views_are_listed() {
    let project = tempdir().unwrap();
    let mut session = connect(project.path(), json!({ "catalogs": { "One": ":memory:", "Two": ":memory:" } })).unwrap();
    let script = "CREATE SCHEMA Two.Shop; CREATE TABLE Two.Shop.Orders (a INT); CREATE TABLE gone (a INT);
        CREATE VIEW Two.Shop.Broken AS FROM One.main.gone; DROP TABLE gone";
    session.execute(script).unwrap();
    let asked = SchemaName::new(Some("two"), "sHop");
    let objects = vec![("orders".into(), ObjectKind::Table), ("broken".into(), ObjectKind::View)];
    let found = session.schemas(&[SchemaName::new(None, "shop"), asked.clone()]).unwrap();
    assert_eq!(found, [Schema::new(asked, objects)]);
}

#[test]
fn two_connections_to_one_file_see_each_other() {
    let project = tempdir().unwrap();
    let mut state = open(project.path(), json!({ "database": "./a.db" })).unwrap().connect(Access::Read).unwrap();
    let mut data = connect(project.path(), json!({ "database": "a.db" })).unwrap();
    data.execute("CREATE TABLE t AS SELECT 1").unwrap();
    assert_eq!(cells(&mut *state, "FROM t"), ["1"]);
    let error = connect(project.path(), json!({ "catalogs": { "other": "a.db" } })).err().unwrap();
    assert!(error.message().contains("two connections use"), "{error}");
}

#[test]
fn relative_paths_in_sql_start_from_the_project() {
    let project = tempdir().unwrap();
    fs::create_dir(project.path().join("data")).unwrap();
    fs::write(project.path().join("data/rows.csv"), "a\n5\n").unwrap();
    let mut session = connect(project.path(), json!({})).unwrap();
    assert_eq!(cells(&mut *session, "FROM 'data/rows.csv' UNION ALL FROM read_csv('data/*.csv')"), ["5", "5"]);
}

#[test]
fn a_locked_file_gets_a_plain_sentence_and_opens_once_it_is_free() {
    const HOLD: &str = "SQLWEIR_TEST_HOLD_FILE_IN";
    let keys = json!({ "database": "held.duckdb" });
    // This test is also the other process.
    if let Some(project) = env::var_os(HOLD) {
        let _held = connect(project.as_ref(), keys).unwrap();
        std::io::Write::write_all(&mut std::io::stderr(), b"held\n").unwrap();
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let project = tempdir().unwrap();
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg("a_locked_file").env(HOLD, project.path());
    let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(holder.stderr.take().unwrap()).lines().next().unwrap().unwrap(), "held");

    let adapter = open(project.path(), keys).unwrap();
    let error = adapter.connect(Access::Read).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert!(error.message().contains("held.duckdb is locked by another process"), "{error}");
    drop(holder.stdin.take());
    adapter.connect(Access::Write).unwrap();
    assert!(holder.wait().unwrap().success());
}

#[test]
fn a_file_that_is_no_database_is_named() {
    let project = tempdir().unwrap();
    fs::write(project.path().join("notes.db"), "text ".repeat(5000)).unwrap();
    for file in ["notes.db", "missing/a.db"] {
        let error = connect(project.path(), json!({ "database": file })).err().unwrap();
        assert!(error.kind() == ErrorKind::Connection && error.message().contains(file), "{error}");
    }
}

#[test]
fn an_existing_file_keeps_its_format() {
    let project = tempdir().unwrap();
    drop(duckdb::Connection::open(project.path().join("old.db")).unwrap());
    let keys = json!({ "catalogs": { "old": "old.db", "new": "new.db" } });
    connect(project.path(), keys.clone()).unwrap().execute("CREATE TABLE t AS SELECT 1").unwrap();
    let formats = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL ORDER BY path";
    assert_eq!(cells(&mut *connect(project.path(), keys).unwrap(), formats), ["v1.2.0+", "v1.0.0+"]);
}

#[test]
fn the_database_opens_without_access_to_other_files() {
    let project = tempdir().unwrap();
    fs::write(project.path().join("rows.csv"), "a\n5\n").unwrap();
    let keys = json!({ "database": "a.db", "connector_config": { "enable_external_access": false } });
    let mut session = connect(project.path(), keys).unwrap();
    session.execute("CREATE TABLE t AS SELECT 1; CHECKPOINT").unwrap();
    assert!(session.query("FROM 'rows.csv'").unwrap_err().message().contains("disabled"));
}

#[test]
fn many_transactions_bring_a_checkpoint_which_gives_way_to_an_open_one() {
    let project = tempdir().unwrap();
    let adapter = open(project.path(), json!({"database": "many.duckdb"})).unwrap();
    let [mut busy, mut slow] = [(); 2].map(|()| adapter.connect(Access::Write).unwrap());
    busy.execute("CREATE TABLE counted AS SELECT 0 AS n; CREATE TABLE held AS SELECT 0 AS n").unwrap();
    // Whether the log was emptied along the way.
    let mut count_to = |last: usize| {
        let log = || fs::metadata(project.path().join("many.duckdb.wal")).map_or(0, |found| found.len());
        let sizes = (0..last).map(|_| {
            busy.apply_atomically(&[Operation::Sql("UPDATE counted SET n = n + 1".into())]).unwrap();
            log()
        });
        !Vec::from_iter(sizes).is_sorted()
    };
    slow.begin(Purpose::Write).unwrap();
    slow.execute("UPDATE held SET n = 7").unwrap();
    assert!(!count_to(500));
    slow.commit().unwrap();
    assert!(count_to(500));
    assert_eq!(cells(slow.as_mut(), "SELECT * FROM counted, held"), ["1000", "7"]);
}

#[test]
fn many_transactions_free_the_blocks_that_were_read_and_leave_the_settings() {
    let project = tempdir().unwrap();
    for config in [json!({}), json!({ "memory_limit": "1GB", "threads": 3 })] {
        let mut session =
            connect(project.path(), json!({ "database": "shop.duckdb", "connector_config": config })).unwrap();
        let settings = "SELECT current_setting('memory_limit'), current_setting('threads')";
        let kept_to = "SELECT memory_limit FROM pragma_database_size() LIMIT 1";
        let before = cells(&mut *session, settings);
        let table =
            "CREATE TABLE IF NOT EXISTS t AS SELECT HASH(i) a, HASH(-i) b FROM RANGE(5000000) r (i); CHECKPOINT";
        session.execute(table).unwrap();
        let sum = cells(&mut *session, "SELECT SUM(a), SUM(b) FROM t");
        let holds = "SELECT memory_usage_bytes > 64e6 FROM duckdb_memory() WHERE tag = 'BASE_TABLE'";
        assert_eq!(cells(&mut *session, holds), ["true"]);
        (0..200).for_each(|_| session.begin(Purpose::Write).and_then(|()| session.commit()).unwrap());
        // Other tests of this process may have had a statement running all along.
        let is_default = config == json!({});
        for _ in 0..500 {
            if !is_default || cells(&mut *session, holds) == ["false"] {
                break;
            }
            (0..100).for_each(|_| session.begin(Purpose::Write).and_then(|()| session.commit()).unwrap());
        }
        assert_eq!(cells(&mut *session, holds), [(!is_default).to_string()]);
        assert_eq!(cells(&mut *session, settings), before);
        assert!(is_near(&cells(&mut *session, kept_to)[0], &before[0]));
        assert!(is_default || before[1] == "3");
        assert_eq!(cells(&mut *session, "SELECT SUM(a), SUM(b) FROM t"), sum);
    }
}

/// Whether two sizes like `18.8 GiB` differ only by rounding.
fn is_near(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|size| size.split_once(' ').unwrap());
    left.1 == right.1 && (left.0.parse::<f64>().unwrap() - right.0.parse::<f64>().unwrap()).abs() < 0.15
}

#[test]
fn a_models_memory_limit_ends_with_it() {
    let mut session = crate::in_memory();
    let kept_to = "SELECT memory_limit FROM pragma_database_size() LIMIT 1";
    let before = cells(&mut *session, kept_to);
    let mut task = sqlweir_core::adapter::Task::default();
    task.model = Some(ObjectName::new("shop", "orders"));
    session.set_task(&task).unwrap();
    session.apply(&[Operation::Sql("SET memory_limit = '100MB'".into())]).unwrap();
    session.set_task(&Default::default()).unwrap();
    assert!(is_near(&cells(&mut *session, kept_to)[0], &before[0]));
}
