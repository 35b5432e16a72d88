use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use sqlweir_core::adapter::{ObjectKind, Operation, Task};
use sqlweir_core::{ErrorKind, ObjectName, SchemaName};

use super::*;

fn job_ids(server: &Server) -> BTreeSet<String> {
    submissions(server).iter().map(|request| request.body["jobReference"]["jobId"].to_string()).collect()
}

fn failed(reason: &str, message: &str, children: u8) -> Reply {
    let status = json!({ "state": "DONE", "errorResult": { "reason": reason, "message": message } });
    ok(json!({ "status": status, "statistics": { "numChildJobs": children.to_string() } }))
}

/// A project whose first job fails and whose others succeed.
fn failing_once(reason: &str, message: &str, children: u8) -> Server {
    project(vec![accepted()], vec![refusal(400, reason), complete()], vec![failed(reason, message, children)])
}

fn batch() -> [Operation; 2] {
    ["DELETE FROM t WHERE TRUE;", "INSERT INTO t SELECT 1 -- last"].map(|sql| Operation::Sql(sql.into()))
}

#[test]
fn a_long_query_is_polled_and_paged_through_faults() {
    let page = |value: &str, next: Option<&str>| {
        let schema = json!({ "fields": [{ "name": "n", "type": "NUMERIC" }] });
        ok(json!({
            "jobComplete": true, "schema": schema, "rows": [{ "f": [{ "v": value }] }], "pageToken": next,
            "totalBytesProcessed": "42",
        }))
    };
    let waiting = || ok(json!({ "jobComplete": false }));
    let results =
        vec![waiting(), refusal(503, "backendError"), waiting(), page("1", Some("p2")), Reply::HangUp, page("2", None)];
    let server = project(vec![accepted()], results, vec![accepted()]);
    let mut connection = connect(&server, json!({}));
    assert_eq!(connection.query("SELECT n").unwrap().rows, [[Some("1".into())], [Some("2".into())]]);
    assert_eq!([connection.take_bytes_processed(), connection.take_bytes_processed()], [Some(42), None]);
    let last = server.requests("/queries/").pop().unwrap();
    assert_eq!([last.parameter("pageToken").unwrap(), last.parameter("location").unwrap()], ["p2", "asia-east1"]);
    assert_eq!(sent(&server), ["SELECT n"]);
}

#[test]
fn a_write_is_resent_only_under_its_first_job_id() {
    let faults = vec![
        refusal(429, "rateLimitExceeded"),
        refusal(403, "rateLimitExceeded"),
        Reply::Bytes(502, b"<html>".into()),
        Reply::HangUp,
        refusal(409, "duplicate"),
    ];
    let server = project(faults, vec![complete()], vec![accepted()]);
    connect(&server, json!({})).execute("INSERT INTO t SELECT 1").unwrap();
    assert_eq!((sent(&server).len(), job_ids(&server).len()), (5, 1));
}

#[test]
fn an_unknown_outcome_is_a_connection_error_that_names_the_job() {
    for result in [Reply::HangUp, refusal(403, "accessDenied")] {
        let server = project(vec![accepted()], vec![result], vec![accepted()]);
        let error = connect(&server, json!({ "job_retry_deadline_seconds": 1 })).execute("DELETE t").unwrap_err();
        assert_eq!(
            (error.kind(), sent(&server).len(), server.requests("/cancel").len()),
            (ErrorKind::Connection, 1, 1)
        );
        assert!(error.hint().unwrap().contains(job_ids(&server).first().unwrap().trim_matches('"')));
    }
}

#[test]
fn a_failed_job_runs_again_only_if_it_changed_nothing() {
    let conflict = "Transaction is aborted due to concurrent update against table t";
    let cases = [
        ("rateLimitExceeded", "too many table update operations", 0, Ok(())),
        ("jobBackendError", "try again", 0, Ok(())),
        ("rateLimitExceeded", "part-way through a script", 2, Err(ErrorKind::Warehouse)),
        ("backendError", "part-way through a script", 2, Err(ErrorKind::Connection)),
        ("invalidQuery", conflict, 0, Err(ErrorKind::Contention)),
        ("invalidQuery", conflict, 2, Err(ErrorKind::Warehouse)),
        ("quotaExceeded", "for today", 0, Err(ErrorKind::Warehouse)),
    ];
    for (reason, message, children, expected) in cases {
        let server = failing_once(reason, message, children);
        let outcome = connect(&server, json!({})).execute("UPDATE t").map_err(|error| error.kind());
        assert_eq!((outcome, job_ids(&server).len()), (expected, 1 + usize::from(expected.is_ok())), "{reason}");
    }
    for (reason, expected) in [("invalidQuery", ErrorKind::Contention), ("backendError", ErrorKind::Connection)] {
        let server = failing_once(reason, conflict, 3);
        assert_eq!(connect(&server, json!({})).apply_atomically(&batch()).unwrap_err().kind(), expected);
        assert_eq!(sent(&server).len(), 1);
    }
}

#[test]
fn a_batch_is_one_script_whose_bytes_are_counted() {
    let statistics = ok(json!({ "statistics": { "totalBytesProcessed": "7" } }));
    let server = project(vec![accepted()], vec![ok(json!({ "jobComplete": true }))], vec![statistics]);
    let mut connection = connect(&server, json!({}));
    connection.apply_atomically(&batch()).unwrap();
    let script =
        "BEGIN TRANSACTION;\nDELETE FROM t WHERE TRUE\n;\nINSERT INTO t SELECT 1 -- last\n;\nCOMMIT TRANSACTION;";
    assert_eq!((sent(&server), connection.take_bytes_processed()), (vec![script.into()], Some(7)));
}

#[test]
fn cancelling_stops_the_running_job() {
    let stopped = AtomicBool::new(false);
    let server = Server::start(move |request| match (request.url.path(), stopped.load(Ordering::SeqCst)) {
        (path, _) if path.ends_with("/cancel") => ok(json!({ "was": stopped.swap(true, Ordering::SeqCst) })),
        (path, false) if path.contains("/queries/") => ok(json!({ "jobComplete": false })),
        (path, true) if path.contains("/queries/") => refusal(499, "stopped"),
        (_, false) => accepted(),
        (_, true) => failed("stopped", "User requested cancellation", 0),
    });
    let mut connection = connect(&server, json!({}));
    let cancel = connection.canceller().unwrap();
    let worker = std::thread::spawn(move || connection.execute("CALL slow()"));
    server.wait_for("/queries/");
    cancel();
    assert_eq!(worker.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    let request = &server.requests("/cancel")[0];
    assert!(request.url.path().contains(job_ids(&server).first().unwrap().trim_matches('"')));
    assert_eq!(request.parameter("location").unwrap(), "asia-east1");
}

#[test]
fn each_job_carries_the_connections_limits_and_the_tasks_labels() {
    let server = willing();
    let mut task = Task::default();
    let keys = json!({
        "execution_project": "payer", "quota_project": "quota", "location": "EU", "priority": "batch",
        "maximum_bytes_billed": 1000, "job_execution_timeout_seconds": 2,
        "reservation": "projects/payer/locations/EU/reservations/night",
    });
    let mut connection = connect(&server, keys);
    task.environment = "Dev".into();
    task.model = Some(ObjectName::new("shop", &"m".repeat(80)));
    task.session_properties = vec![("query_label".into(), "[('team', 'data')]".into())];
    connection.set_task(&task).unwrap();
    connection.execute("SELECT 1").unwrap();
    let [request] = submissions(&server).try_into().unwrap();
    assert_eq!(
        (request.url.path(), request.headers["x-goog-user-project"].as_str()),
        ("/bigquery/v2/projects/payer/jobs", "quota")
    );
    assert_eq!(request.body["jobReference"]["location"], "EU");
    let expected = json!({
        "jobTimeoutMs": "2000",
        "reservation": "projects/payer/locations/EU/reservations/night",
        "labels": { "sqlweir_environment": "dev", "sqlweir_model": format!("shop-{}", "m".repeat(58)), "team": "data" },
        "query": {
            "query": format!("SELECT 1\n{}", task.comment().unwrap()), "useLegacySql": false, "priority": "BATCH", "maximumBytesBilled": "1000",
            "connectionProperties": [{ "key": "dataset_project_id", "value": "my-project" }],
        },
    });
    assert_eq!(request.body["configuration"], expected);
    for (name, value) in [("query_label", "[('team', data)]"), ("nonsense", "1")] {
        task.session_properties = vec![(name.into(), value.into())];
        assert!(connection.set_task(&task).unwrap_err().message().contains(name));
    }
}

#[test]
fn temporary_objects_get_a_session_that_ends_with_their_task() {
    let server = willing();
    let mut connection = connect(&server, json!({}));
    for statement in ["SELECT 1", "/* udf */ -- one\ncreate temp function f() AS (1)", "SELECT f()"] {
        connection.execute(statement).unwrap();
    }
    connection.set_task(&Task::default()).unwrap();
    connection.execute("SELECT 2").unwrap();
    let in_session =
        |request: &Request| request.body["configuration"]["query"]["connectionProperties"][0]["value"] == "s1";
    assert_eq!(submissions(&server).iter().map(in_session).collect::<Vec<_>>(), [false, true, true, true, false]);
    assert_eq!(sent(&server)[3], "CALL BQ.ABORT_SESSION()");
}

#[test]
fn types_and_values_are_exact() {
    let schema = json!({ "fields": [
        { "name": "a", "type": "TIMESTAMP" },
        { "name": "b", "type": "DATETIME" },
        { "name": "c", "type": "RECORD", "mode": "REPEATED", "fields": [{ "name": "end", "type": "INTEGER" }] },
        { "name": "d", "type": "RANGE", "rangeElementType": { "type": "DATE" } },
    ] });
    let values = [
        json!("253402300799999999"),
        json!("2024-01-31T06:00:00.500000"),
        json!([{ "v": { "f": [{ "v": "1" }] } }]),
        Value::Null,
    ];
    let page =
        json!({ "jobComplete": true, "schema": schema, "rows": [{ "f": values.map(|value| json!({ "v": value })) }] });
    let server = project(
        vec![ok(json!({ "statistics": { "query": { "schema": schema } } })), accepted()],
        vec![ok(page)],
        vec![],
    );
    let mut connection = connect(&server, json!({}));
    let types: Vec<_> = connection.describe("SELECT *").unwrap().into_iter().map(|column| column.data_type).collect();
    assert_eq!(types, ["TIMESTAMP", "DATETIME", "ARRAY<STRUCT<`end` INT64>>", "RANGE<DATE>"]);
    assert_eq!(submissions(&server)[0].body["configuration"]["dryRun"], true);
    let expected =
        [Some("9999-12-31 23:59:59.999999+00"), Some("2024-01-31 06:00:00.5"), Some(r#"[{"end":"1"}]"#), None];
    assert_eq!(connection.query("SELECT *").unwrap().rows, [expected.map(|cell| cell.map(String::from))]);
}

#[test]
fn the_catalog_takes_a_request_for_each_page_of_each_dataset_whatever_it_holds() {
    for count in [10, 500] {
        let server = Server::start(move |request| {
            let table = |index| {
                let reference = json!({ "projectId": "p", "datasetId": "d", "tableId": format!("m{index}") });
                json!({ "tableReference": reference, "type": "MATERIALIZED_VIEW" })
            };
            match request.parameter("pageToken") {
                _ if request.url.path().contains("/absent/") => refusal(404, "notFound"),
                None => ok(json!({ "tables": [table(0)], "nextPageToken": "more" })),
                Some(_) => ok(json!({ "tables": (1..count).map(table).collect::<Vec<_>>() })),
            }
        });
        let schemas =
            connect(&server, json!({})).schemas(&["absent", "shop"].map(|name| SchemaName::new(None, name))).unwrap();
        assert_eq!((schemas.len(), schemas[0].objects.len(), server.requests("").len()), (1, count, 3));
        assert_eq!(schemas[0].objects[0], ("m0".into(), ObjectKind::MaterializedView));
    }
}

#[test]
fn a_batch_names_its_job_that_failed() {
    let server = failing_once("invalidQuery", "no", 0);
    let mut connection = connect(&server, json!({}));
    assert!(connection.execute("A").is_err());
    connection.execute("B").unwrap();
    assert_eq!(json!(connection.take_query_id()), submissions(&server)[0].body["jobReference"]["jobId"]);
    assert_eq!(connection.take_query_id(), None);
}

#[test]
fn a_view_names_the_project_of_its_tables_unless_all_is_in_one() {
    let query = "SELECT 1 FROM raw.a AS a, a.items JOIN `raw.b` USING (id) JOIN other.raw.c USING (id)";
    let full = "SELECT 1 FROM `my-project`.`raw`.`a` AS a, a.items JOIN `my-project`.`raw`.`b` USING (id) \
        JOIN other.raw.c USING (id)";
    for (keys, catalog, expected) in [
        (json!({}), None, query),
        (json!({}), Some("other"), full),
        (json!({ "execution_project": "payer" }), None, full),
    ] {
        let view = sqlweir_core::adapter::View::new(SchemaName::new(catalog, "s").object("v"), query);
        let statements = open(&willing(), keys).unwrap().statements(&Operation::CreateView(view)).unwrap();
        assert_eq!(statements[0].split_once(" AS ").unwrap().1, expected);
    }
}
