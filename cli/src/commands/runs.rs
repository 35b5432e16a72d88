//! `runs`.

use clap::Args;
use serde_json::{Value, json};
use sqlweir_core::{BatchAudit, Outcome, Result, Run, RunBatch};

use super::Context;
use crate::console::{aligned, count, when};
use crate::output::json::{range, time};

/// How much of a text fits into a cell of a list.
const BRIEF_CHARACTERS: usize = 100;

#[derive(Args)]
pub(crate) struct Runs {
    /// A run's id, or the start of it
    id: Option<String>,
    /// The most runs to list
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
}

impl Runs {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let runs = context.workspace()?.runs(self.id.as_deref(), self.limit)?;
        let text = match runs.as_slice() {
            [] => "No run is recorded.".into(),
            [run] if self.id.is_some() => in_full(run),
            runs => list(runs),
        };
        context.console.print_raw(text);
        context.emit(&json!({"runs": runs.iter().map(run_json).collect::<Value>()}), "")
    }
}

fn brief(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    line.char_indices().nth(BRIEF_CHARACTERS).map_or_else(|| line.to_owned(), |(end, _)| format!("{}...", &line[..end]))
}

fn seconds(run: &Run) -> Option<f64> {
    run.ended_at.map(|end| (end.micros() - run.started_at.micros()) as f64 / 1e6)
}

fn title(run: &Run) -> String {
    run.environment.as_ref().map_or_else(|| run.command.clone(), |environment| format!("{} {environment}", run.command))
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// How many batches it had, and what skipping some of them saved.
fn tally(run: &Run) -> String {
    let skipped = run.batches.iter().filter(|batch| batch.reason.is_some()).count();
    let saved = run.batches.iter().filter_map(|batch| batch.saved_seconds).reduce(|all, one| all + one);
    let saved = or_empty(saved.map(|seconds| format!(", saving {seconds:.1} s")));
    let skipped_text = or_empty((skipped > 0).then(|| format!(" ({skipped} skipped{saved})")));
    format!("{}{skipped_text}", run.batches.len() - skipped)
}

fn list(runs: &[Run]) -> String {
    let row = |run: &Run| {
        vec![
            run.id.clone(),
            when(run.started_at),
            title(run),
            run.user.clone(),
            tally(run),
            or_empty(seconds(run).map(|seconds| format!("{seconds:.1}"))),
            run.error
                .as_ref()
                .map_or_else(|| run.outcome.to_string(), |error| format!("{}: {}", run.outcome, brief(error))),
        ]
    };
    aligned(&["id", "started (UTC)", "command", "who", "batches", "seconds", "outcome"], runs.iter().map(row))
}

fn in_full(run: &Run) -> String {
    let took = or_empty(seconds(run).map(|seconds| format!(" after {seconds:.1} s")));
    let heading =
        format!("`{}` by {}, started {} UTC: {}{took}", title(run), run.user, when(run.started_at), run.outcome);
    let mut header = vec!["model", "action", "range", "rows", "seconds", "outcome"];
    if run.batches.iter().any(|batch| batch.bytes.is_some() || batch.query_id.is_some()) {
        header.extend(["bytes", "query id"]);
    }
    let row = |batch: &RunBatch| {
        let cells = [
            batch.model.to_string(),
            batch.action.to_string(),
            or_empty(batch.range),
            or_empty(batch.rows),
            format!("{:.2}", batch.seconds),
            batch.outcome.to_string(),
            or_empty(batch.bytes),
            or_empty(batch.query_id.as_ref()),
        ];
        cells[..header.len()].to_vec()
    };
    let batches = (!run.batches.is_empty()).then(|| aligned(&header, run.batches.iter().map(row)));
    let failed_audits = run.batches.iter().flat_map(|batch| {
        batch.audits.iter().filter(|audit| audit.rows > 0).map(move |audit| {
            let range = or_empty(batch.range.map(|range| format!(" ({range})")));
            let kept = or_empty(audit.stored_in.as_ref().map(|table| format!("; see {table}")));
            format!("{}{range}: {} failed `{}`{kept}", batch.model, count(audit.rows, "row", "rows"), audit.audit)
        })
    });
    let skipped = run.batches.iter().filter_map(|batch| {
        let saved = or_empty(batch.saved_seconds.map(|seconds| format!(", which saved about {seconds:.2} s")));
        Some(format!("{} was skipped{saved}: {}", batch.model, batch.reason.as_ref()?))
    });
    let notes = [Vec::from_iter(skipped), Vec::from_iter(failed_audits)].map(|lines| lines.join("\n"));
    crate::plan_text::paragraphs([heading].into_iter().chain(batches).chain(run.error.clone()).chain(notes))
}

fn run_json(run: &Run) -> Value {
    let audit = |audit: &BatchAudit| json!({"audit": audit.audit, "blocking": audit.blocking, "rows": audit.rows, "stored_in": audit.stored_in});
    let batch = |batch: &RunBatch| {
        json!({
            "model": batch.model.to_string(),
            "action": batch.action,
            "range": batch.range.map(range),
            "started_at": time(batch.started_at),
            "seconds": batch.seconds,
            "rows": batch.rows,
            "bytes": batch.bytes,
            "query_id": batch.query_id,
            "ok": batch.outcome == Outcome::Succeeded,
            "outcome": batch.outcome,
            "error": batch.error,
            "reason": batch.reason,
            "saved_seconds": batch.saved_seconds,
            "stored_in": batch.stored_in,
            "audits": batch.audits.iter().map(audit).collect::<Value>(),
        })
    };
    json!({
        "id": run.id,
        "command": run.command,
        "environment": run.environment,
        "user": run.user,
        "started_at": time(run.started_at),
        "ended_at": run.ended_at.map(time),
        "execution_time": time(run.execution_time),
        "seconds": seconds(run),
        "ok": run.outcome == Outcome::Succeeded,
        "outcome": run.outcome,
        "error": run.error,
        "batches": run.batches.iter().map(batch).collect::<Value>(),
    })
}
