//! The lines of `--output json-lines`, as docs/reference/json.md gives them. They keep their fields as the documents do.

use serde_json::{Map, Value, json};
use sqlweir_core::{Error, Event, Secrets};

use super::json::{self as document, problem};
use crate::{console, printable};

/// One line: the event's name, the time by this machine's clock, and then its own fields.
pub(crate) fn line(name: &str, fields: Value) -> String {
    let now = console::clock();
    let mut all = Map::from_iter([("event".into(), name.into()), ("time".into(), document::time(now).into())]);
    if let Value::Object(fields) = fields {
        all.extend(fields);
    }
    printable::json(&format!("{}\n", Value::Object(all)))
}

/// An event's name and fields. Warnings have none here, since not all of them come as events.
pub(crate) fn of(event: &Event, secrets: &Secrets) -> Option<(&'static str, Value)> {
    let problems = |error: &Error| secrets.mask_error(error).problems().map(problem).collect::<Value>();
    Some(match event {
        Event::RunStarted { id, command, environment, .. } => {
            ("run_started", json!({"run": id, "command": command, "environment": environment}))
        }
        Event::Started { batches, .. } => ("work_started", json!({"batches": batches})),
        Event::ModelStarted { model, .. } => ("model_started", json!({"model": model})),
        Event::Batch { model, action, range, elapsed, rows, bytes, query_id, .. } => {
            let fields = json!({
                "model": model,
                "action": action,
                "ranges": document::ranges(&range.iter().copied().collect()),
                "seconds": elapsed.as_secs_f64(),
                "rows": rows,
                "bytes": bytes,
                "query_id": query_id,
            });
            ("batch", fields)
        }
        Event::Audited { model, audit, blocking, rows, .. } => {
            ("audit", json!({"model": model, "audit": audit, "blocking": blocking, "passed": *rows == 0, "rows": rows}))
        }
        Event::ModelFinished { model, .. } => ("model_finished", json!({"model": model})),
        Event::Failed { model, error, .. } => ("model_failed", json!({"model": model, "errors": problems(error)})),
        Event::Skipped { model, .. } => ("model_skipped", json!({"model": model})),
        Event::Unchanged { model, ranges, reason, saved, .. } => {
            ("unchanged", document::unchanged(model, ranges, reason, *saved))
        }
        Event::Identical { model, .. } => ("identical", json!({"model": model})),
        Event::Waiting(wait) => ("waiting", document::wait(wait)),
        Event::Stale { model, ranges, .. } => ("stale", json!({"model": model, "ranges": document::ranges(ranges)})),
        Event::LockWait { holder, .. } => ("lock_wait", json!({"holder": holder})),
        Event::Switched { environment, .. } => ("switched", json!({"environment": environment})),
        Event::EnvironmentRemoved { environment, .. } => ("environment_removed", json!({"environment": environment})),
        Event::Dropped { name, .. } => ("dropped", json!({"name": name})),
        _ => return None,
    })
}
