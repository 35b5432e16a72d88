//! What whole commands send to BigQuery.

use std::sync::Arc;

use serde_json::Value;
use sqlweir_conformance::{Project, Suite};
use sqlweir_core::Result;
use sqlweir_remote::mock::{Emulator, Reply, Server};

/// What the relay says that each job processed.
const BYTES: u64 = 1000;

/// A server that records requests and passes them on to the emulator.
pub(crate) fn relay(port: u16) -> Server {
    let emulator = Emulator::new(port);
    Server::start(move |request| {
        let mut request = request.clone();
        // It aborts any transaction that has a MERGE in it.
        if let Some(Value::String(sql)) = request.body.pointer_mut("/configuration/query/query")
            && sql.contains("MERGE INTO")
        {
            *sql = sql.replace("BEGIN TRANSACTION;", "").replace("COMMIT TRANSACTION;", "");
        }
        let (status, mut reply) = emulator.send(&request);
        if reply["jobComplete"] == true {
            reply["totalBytesProcessed"] = BYTES.to_string().into();
        }
        Reply::Json(status, reply)
    })
}

pub(crate) fn add(suite: Suite, relay: &Arc<Server>) -> Suite {
    let (relay, for_counting) = (relay.clone(), relay.clone());
    let idle_plans = move |project: &mut Project| {
        let [small, large] = project.cost_of_idle_plans(6, || for_counting.requests("").len())?;
        assert!(small == large && large <= 8, "{small} and {large} requests");
        Ok(())
    };
    suite.case("idle_plans_cost_the_same", idle_plans).case("batches", move |project| batches(project, &relay))
}

/// Each is one atomic script on a partitioned table, labelled, and reported with the bytes of its own jobs.
fn batches(project: &mut Project, relay: &Server) -> Result<()> {
    let before = relay.requests("/jobs").len();
    let kind = "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on, batch_size 1)";
    project.model("orders", kind, "SELECT id, sold_on FROM $sales")?;
    let batches = project.plan()?;
    let jobs = relay.requests("/jobs").split_off(before).into_iter().map(|job| job.body["configuration"].clone());
    let is_labelled = |job: &Value| {
        let model = job["labels"]["sqlweir_model"].as_str().unwrap_or_default();
        model.ends_with("shop-orders") && job["labels"]["sqlweir_environment"] == "prod" && job["dryRun"] != true
    };
    let sent: Vec<_> = jobs.filter(is_labelled).map(|job| job["query"]["query"].to_string()).collect();
    let has = |parts: &[&str]| sent.iter().any(|sql| parts.iter().all(|part| sql.contains(part)));
    assert!(has(&["CREATE TABLE", "PARTITION BY `sold_on`"]), "{sent:#?}");
    assert!(has(&["BEGIN TRANSACTION", "DELETE FROM", "INSERT INTO", "2024-01-02", "COMMIT"]), "{sent:#?}");
    let bytes: Vec<_> = batches.iter().filter_map(|batch| batch.bytes).collect();
    assert!(bytes.len() == 2 && bytes.iter().all(|bytes| *bytes >= BYTES), "{bytes:?}");
    assert!(bytes.iter().sum::<u64>() <= BYTES * sent.len() as u64, "{bytes:?} for {} jobs", sent.len());
    Ok(())
}
