use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use sqlweir_core::adapter::{ObjectKind, Operation, Task};
use sqlweir_core::{ErrorKind, ObjectName, SchemaName};
use sqlweir_remote::mock::in_turn;

use super::*;

fn running(code: &str) -> Reply {
    Reply::Json(200, json!({ "success": true, "code": code, "data": { "getResultUrl": "/queries/01ab/result" } }))
}

fn replaying(replies: impl IntoIterator<Item = Reply> + 'static) -> Server {
    let next = in_turn(replies);
    account(move |_| next())
}

fn request_ids(server: &Server) -> BTreeSet<Option<String>> {
    server.requests(QUERY).iter().map(|request| request.parameter("requestId")).collect()
}

fn batch() -> [Operation; 2] {
    ["DELETE FROM t", "INSERT INTO t VALUES (1)"].map(|sql| Operation::Sql(sql.into()))
}

#[test]
fn a_long_query_is_polled_through_faults_and_an_expired_token() {
    let result = success(json!({ "rowtype": [{ "name": "N", "type": "fixed" }], "rowset": [["7"]] }));
    let expired = failure("390112", "Your session has expired.");
    let server = replaying([running("333333"), running("333334"), Reply::HangUp, expired, running("333333"), result]);
    assert_eq!(connect(&server, json!({})).query("SELECT 7").unwrap().rows, [[Some("7".into())]]);
    assert_eq!(sent(&server), ["SELECT 7"]);
    assert_eq!(server.requests("token-request")[0].headers["authorization"], "Snowflake Token=\"master\"");
    assert_eq!(server.requests("/01ab/result").pop().unwrap().headers["authorization"], "Snowflake Token=\"renewed\"");
}

#[test]
fn a_write_is_resent_only_under_its_first_request_id() {
    let server = replaying([Reply::Bytes(429, vec![]), Reply::Bytes(503, b"<html>".into()), Reply::HangUp, done()]);
    let mut connection = connect(&server, json!({}));
    connection.execute("INSERT INTO t VALUES (1)").unwrap();
    assert_eq!((sent(&server).len(), request_ids(&server).len()), (4, 1));
    assert_eq!(server.requests(QUERY)[3].parameter("retryCount").unwrap(), "3");
    connection.execute("INSERT INTO t VALUES (1)").unwrap();
    assert_eq!(request_ids(&server).len(), 2);
}

#[test]
fn backoff_is_bounded_and_a_refusal_is_final() {
    for (reply, attempts) in [(Reply::HangUp, 2..8), (Reply::Bytes(403, vec![]), 1..2)] {
        let server = replaying([reply]);
        let error = connect(&server, json!({ "network_timeout": 1 })).execute("DELETE FROM t").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Connection);
        assert!(attempts.contains(&sent(&server).len()), "{error}");
    }
}

#[test]
fn an_ended_session_is_replaced_and_given_the_tasks_properties() {
    let server = replaying([done(), failure("390114", "Authentication token has expired."), done()]);
    let mut connection = connect(&server, json!({}));
    let mut task = Task::default();
    task.session_properties = vec![("warehouse".into(), "big".into())];
    connection.set_task(&task).unwrap();
    connection.execute("DELETE FROM t").unwrap();
    assert_eq!(sent(&server), ["USE WAREHOUSE \"BIG\"", "DELETE FROM t"].repeat(2));
    assert_eq!(server.requests("login").len(), 2);
}

#[test]
fn a_write_that_may_have_run_is_not_sent_to_a_new_session() {
    let gone = || failure("390111", "Session no longer exists.");
    for first in [Reply::HangUp, running("333334")] {
        let server = replaying([first, gone(), done()]);
        let error = connect(&server, json!({})).execute("INSERT INTO t VALUES (1)").unwrap_err();
        assert_eq!((error.kind(), request_ids(&server).len()), (ErrorKind::Connection, 1));
    }
}

#[test]
fn half_a_transaction_is_never_finished_in_another_session() {
    let gone = || failure("390111", "Session no longer exists.");
    let server = replaying([done(), done(), gone(), gone(), done()]);
    let mut connection = connect(&server, json!({}));
    assert_eq!(connection.apply_atomically(&batch()).unwrap_err().kind(), ErrorKind::Connection);
    assert_eq!(sent(&server), ["BEGIN", "DELETE FROM t", "INSERT INTO t VALUES (1)", "ROLLBACK"]);
    assert_eq!(server.requests("login").len(), 1);
    connection.execute("DROP TABLE u").unwrap();
    assert_eq!(server.requests("login").len(), 2);
}

#[test]
fn a_lost_race_for_a_lock_is_rolled_back_as_contention() {
    let server = replaying([done(), failure("000625", "Statement has locked table 'T'"), done()]);
    let error = connect(&server, json!({})).apply_atomically(&batch()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Contention);
    assert_eq!(sent(&server), ["BEGIN", "DELETE FROM t", "ROLLBACK"]);
}

#[test]
fn ddl_is_kept_out_of_transactions() {
    let server = replaying([done()]);
    let drop = Operation::Drop { name: ObjectName::new("S", "T"), kind: ObjectKind::Table };
    let error = connect(&server, json!({})).apply_atomically(&[batch()[0].clone(), drop]).unwrap_err();
    assert_eq!((error.kind(), sent(&server)), (ErrorKind::Unsupported, vec![]));
}

#[test]
fn cancelling_aborts_the_running_query_and_no_later_one() {
    let aborted = Arc::new(AtomicBool::new(false));
    let seen = aborted.clone();
    let server = account(move |request| match sql(request) {
        "ROLLBACK" => done(),
        _ if seen.load(Ordering::SeqCst) => failure("000604", "SQL execution canceled"),
        _ => running("333334"),
    });
    let mut connection = connect(&server, json!({}));
    let cancel = connection.canceller().unwrap();
    std::thread::scope(|scope| {
        let query = scope.spawn(|| connection.execute("CALL slow()"));
        server.wait_for("result");
        cancel();
        aborted.store(true, Ordering::SeqCst);
        assert_eq!(query.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    });
    let aborts = server.requests("abort");
    assert_eq!(aborts[0].body["requestId"], server.requests(QUERY)[0].parameter("requestId").unwrap());
    cancel();
    connection.execute("ROLLBACK").unwrap();
    assert_eq!(server.requests("abort").len(), aborts.len());
}

#[test]
fn a_task_tags_its_queries_for_free_and_its_properties_are_undone() {
    let server = replaying([done()]);
    let mut connection = connect(&server, json!({}));
    let mut task = Task::default();
    task.environment = "dev".into();
    task.model = Some(ObjectName::new("S", "M"));
    connection.set_task(&task).unwrap();
    connection.execute("A").unwrap();
    let tag = &server.requests(QUERY)[0].body["parameters"]["QUERY_TAG"];
    assert_eq!(tag, r#"{"application":"sqlweir","environment":"dev","model":"S.M"}"#);
    let properties = [("warehouse", "'big'"), ("timezone", "'Asia/Tokyo'"), ("week_start", "1")];
    task.session_properties = properties.map(|(name, value)| (name.into(), value.into())).into();
    for (task, statement) in [(&task, "B"), (&task, "C"), (&Task::default(), "D")] {
        connection.set_task(task).unwrap();
        connection.execute(statement).unwrap();
    }
    let expected = [
        "A",
        "ALTER SESSION SET TIMEZONE = 'Asia/Tokyo'",
        "USE WAREHOUSE \"BIG\"",
        "ALTER SESSION SET WEEK_START = 1",
        "B",
        "C",
        "ALTER SESSION SET TIMEZONE = 'UTC'",
        "USE WAREHOUSE \"SMALL\"",
        "ALTER SESSION UNSET WEEK_START",
        "D",
    ];
    let comment = format!("\n{}", task.comment().unwrap());
    assert_eq!(sent(&server)[0], format!("A{comment}"));
    assert_eq!(sent(&server).iter().map(|sql| sql.replace(&comment, "")).collect::<Vec<_>>(), expected);
}

#[test]
fn a_batch_names_its_statement_that_failed() {
    let refusal = json!({ "success": false, "code": "001003", "data": { "queryId": "second" } });
    let ran = |id: &str| success(json!({ "queryId": id }));
    let server = replaying([ran("first"), Reply::Json(200, refusal), ran("third")]);
    let mut connection = connect(&server, json!({}));
    assert_eq!(["A", "B", "C"].map(|sql| connection.execute(sql).is_ok()), [true, false, true]);
    assert_eq!([connection.take_query_id(), connection.take_query_id()], [Some("second".into()), None]);
}

#[test]
fn the_catalog_takes_one_query_for_each_database_whatever_it_holds() {
    for count in [10, 500] {
        let server = account(move |request| {
            if sql(request).contains("\"ABSENT\".") {
                return failure("002003", "Database 'ABSENT' does not exist or not authorized.");
            }
            let rows: Vec<_> = (0..count)
                .map(|index| json!([format!("S{}", index % 5), format!("M{index}"), "MATERIALIZED VIEW"]))
                .collect();
            success(json!({ "rowtype": vec![json!({ "name": "C", "type": "text" }); 3], "rowset": rows }))
        });
        let mut names: Vec<_> = (0..6).map(|index| SchemaName::new(None, &format!("S{index}"))).collect();
        names.push(SchemaName::new(Some("ABSENT"), "S0"));
        let schemas = connect(&server, json!({})).schemas(&names).unwrap();
        assert_eq!((schemas.len(), schemas[0].objects.len(), sent(&server).len()), (5, count / 5, 2));
        assert_eq!(schemas[0].objects[0], ("M0".into(), ObjectKind::MaterializedView));
    }
}

#[test]
fn only_a_plain_table_has_a_marker() {
    let texts = |rows: Value| success(json!({ "rowtype": [{ "name": "A", "type": "text" }], "rowset": rows }));
    let server = replaying([texts(json!([["made"]])), texts(json!([["17"]])), texts(json!([]))]);
    let mut connection = connect(&server, json!({}));
    let table = ObjectName::new("RAW", "O'RDERS");
    assert_eq!(connection.change_marker(&table).unwrap().as_deref(), Some("made 17"));
    assert_eq!(connection.change_marker(&table).unwrap(), None);
    let sent = sent(&server);
    assert!(sent[0].contains("'BASE TABLE'") && sent[1].contains("SYSTEM$LAST_CHANGE_COMMIT_TIME"), "{sent:?}");
    assert_eq!(sent.len(), 3);
}
