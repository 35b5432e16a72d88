//! On the Trino that `cargo xtask test` starts.

use std::time::Duration;

use serde_json::{Value, json};
use sqlweir_core::adapter::{Access, Column, Connection, ObjectKind, Operation, Replace, Row, Storage};
use sqlweir_core::{ErrorKind, ObjectName, SchemaName};

const TOKEN: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJzcWx3ZWlyX3Rlc3QifQ.z4qOf__pGokat9zpE9EEVIduLW1EZzhr-mmyKmvJOuw";

fn connect(more: &Value) -> Box<dyn Connection> {
    let keys = std::env::var("SQLWEIR_TEST_TRINO").expect("SQLWEIR_TEST_TRINO names no server");
    crate::open(&serde_json::from_str(&keys).unwrap(), more).unwrap().connect(Access::Write).unwrap()
}

fn row(cells: &[&str]) -> Row {
    cells.iter().map(|cell| Some((*cell).into())).collect()
}

/// Lends a session and an empty table, in a schema of its own.
fn with_table(schema: &str, columns: &[Column], work: impl FnOnce(&mut dyn Connection, &ObjectName)) {
    let mut session = connect(&Value::Null);
    let schema = SchemaName::new(None, &format!("sqlweir_test_{schema}_{}", std::process::id()));
    let name = schema.object("items");
    let create = Operation::CreateTable { name: name.clone(), columns: columns.into(), storage: Storage::default() };
    session.apply(&[Operation::CreateSchema(schema.clone()), create]).unwrap();
    work(session.as_mut(), &name);
    session.execute(&format!("DROP SCHEMA {schema} CASCADE")).unwrap();
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn each_login_works_over_tls_and_a_wrong_one_does_not() {
    let user = |keys: &Value| connect(keys).query("SELECT CURRENT_USER").map(|found| found.rows);
    for keys in [
        json!({"method": "certificate"}),
        json!({"method": "basic", "password": "unused"}),
        json!({"method": "jwt", "jwt_token": TOKEN}),
        json!({"method": "jwt", "jwt_token": TOKEN, "cert": null, "verify": false}),
    ] {
        assert_eq!(user(&keys).unwrap(), [row(&["sqlweir_test"])], "{keys}");
    }
    for (keys, expected) in [
        (json!({"method": "no-auth"}), "401"),
        (json!({"method": "basic", "password": "hunter2"}), "401"),
        (json!({"method": "jwt", "jwt_token": "hunter2"}), "401"),
        (json!({"cert": null}), "certificate"),
    ] {
        let error = user(&keys).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Connection);
        assert!(error.message().contains(expected) && !error.message().contains("hunter2"), "{keys}: {error}");
    }
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn what_a_statement_sets_lasts_for_its_session() {
    let mut session = connect(&json!({"session_properties": {"query_priority": 7}, "roles": {"system": "ALL"}}));
    let priority =
        |session: &mut dyn Connection| session.query("SHOW SESSION LIKE 'query_priority'").unwrap().rows[0][1].clone();
    assert_eq!(priority(session.as_mut()).unwrap(), "7");
    for (statement, expected) in [("SET SESSION query_priority = 9", "9"), ("RESET SESSION query_priority", "1")] {
        session.execute(statement).unwrap();
        assert_eq!(priority(session.as_mut()).unwrap(), expected);
    }
    session.execute("USE system.runtime").unwrap();
    assert_eq!(session.query("SELECT CURRENT_CATALOG, CURRENT_SCHEMA").unwrap().rows, [row(&["system", "runtime"])]);
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn a_table_in_another_connectors_catalog_is_refused() {
    let name = SchemaName::new(Some("memory"), "default").object("items");
    let mut session = connect(&Value::Null);
    let create =
        Operation::CreateTableAs { name: name.clone(), query: "SELECT 1 AS n".into(), storage: Storage::default() };
    let error = session.apply(&[create]).unwrap_err();
    assert!(error.message().contains("has the memory connector"), "{error}");
    let found = session.schemas(&[name.schema().clone(), SchemaName::new(Some("missing"), "default")]).unwrap();
    assert_eq!(Vec::from_iter(found.iter().map(|schema| schema.objects.len())), [0]);
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn loaded_values_come_back_and_any_type_can_be_widened() {
    let types = ["INTEGER", "VARBINARY", "ARRAY(BIGINT)", "TIMESTAMP", "DOUBLE"];
    let columns = Vec::from_iter(types.iter().enumerate().map(|(index, name)| Column::new(format!("c{index}"), *name)));
    with_table("values", &columns, |session, table| {
        let loaded = row(&["7", r"\x00ff", "[1, null]", "2024-01-31T06:00:00.000001", "0.9999999999999999"]);
        session.load(table, &columns, &[loaded]).unwrap();
        let widen = Operation::WidenColumn { table: table.clone(), column: Column::new("c0", "DECIMAL(12,2)") };
        session.apply(&[widen]).unwrap();
        let expected = row(&["7.00", r"\x00ff", "[1,null]", "2024-01-31 06:00:00.000001", "0.9999999999999999"]);
        assert_eq!(session.query(&format!("SELECT * FROM {table}")).unwrap().rows, [expected]);
        let delete = Operation::Delete { table: table.clone(), filter: Some("c0 > 0".into()) };
        assert_eq!(session.change_rows(&delete).unwrap(), Some(1));
    });
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn a_change_that_is_still_running_is_stopped_before_it_is_judged() {
    with_table("running", &[Column::new("n", "BIGINT")], |session, table| {
        let numbers = "UNNEST(SEQUENCE(1, 9999))";
        let query = format!("SELECT MAX(a * b + c) FROM {numbers} AS x (a), {numbers} AS y (b), {numbers} AS z (c)");
        let mut writer = connect(&Value::Null);
        let ticket =
            writer.prepare_change(&Operation::Insert { table: table.clone(), columns: vec!["n".into()], query });
        let writing = std::thread::spawn(move || writer.run_prepared());
        let running = "SELECT 1 FROM system.runtime.queries WHERE state = 'RUNNING' AND query LIKE 'INSERT%MAX(a * b%'";
        while session.query(running).unwrap().rows.is_empty() && !writing.is_finished() {
            std::thread::sleep(Duration::from_millis(100));
        }
        assert!(!session.settle_change(table, &ticket.unwrap()).unwrap());
        assert!(writing.join().unwrap().unwrap_err().message().contains("canceled"));
    });
}

#[test]
#[ignore = "needs Trino: run `cargo xtask test`"]
fn versions_with_one_location_keep_their_own_files() {
    with_table("location", &[Column::new("n", "INTEGER")], |session, table| {
        let folder = std::env::temp_dir().join(table.schema().name());
        let mut storage = Storage::default();
        storage.properties.push(("location".into(), format!("'file://{}/orders'", folder.display())));
        let [old, new] = ["orders__1", "orders__2"].map(|name| table.schema().object(name));
        let create = |name: &ObjectName| Operation::CreateTableAs {
            name: name.clone(),
            query: "SELECT 1 AS n".into(),
            storage: storage.clone(),
        };
        let rewrite = Operation::Replace(Replace::new(new.clone(), vec!["n".into()], "SELECT 2".into()));
        let drop = Operation::Drop { name: old.clone(), kind: ObjectKind::Table };
        session.apply(&[create(&old), create(&new), rewrite, drop]).unwrap();
        let found = session.query(&format!(r#"SELECT n, "$path" LIKE '%/orders-%-orders__2/%' FROM {new}"#));
        assert_eq!(found.unwrap().rows, [row(&["2", "true"])]);
        session.execute(&format!("DROP TABLE {new}")).unwrap();
        let _ = std::fs::remove_dir(folder);
    });
}
