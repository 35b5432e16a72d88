//! The JSON documents, as docs/reference/json.md gives them. A field is never renamed, removed or given another meaning
//! without raising [`VERSION`], so each is spelt out here rather than derived from a type that may change.

use serde_json::{Value, json};
use sqlweir_core::{
    AuditResult, Change, Due, EnvironmentHistory, Error, Estimate, HistoryEntry, ListedModel, Location, ObjectName,
    Plan, RangeSet, Secrets, Timestamp, Wait, Work,
};

use super::Gathered;
use crate::plan_text;
use crate::progress::Progress;

const VERSION: u32 = 1;

/// The one document that a command prints.
pub(crate) fn document(command: Option<&str>, gathered: &Gathered, secrets: &Secrets) -> Value {
    let mut result = gathered.result.clone();
    mask(&mut result, false, secrets);
    let all = |errors: &[Error]| errors.iter().flat_map(Error::problems).map(problem).collect::<Value>();
    json!({
        "version": VERSION,
        "command": command,
        "ok": gathered.errors.is_empty(),
        "result": result,
        "errors": all(&gathered.errors),
        "warnings": all(&gathered.warnings),
    })
}

/// Masks the fields that can hold SQL. The others name things, which a program has to be able to match.
fn mask(value: &mut Value, is_sql: bool, secrets: &Secrets) {
    match value {
        Value::String(text) if is_sql => *text = secrets.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, is_sql, secrets)),
        Value::Object(fields) => {
            for (name, field) in fields {
                mask(
                    field,
                    matches!(name.as_str(), "diff" | "statements" | "description" | "message" | "hint" | "cause"),
                    secrets,
                );
            }
        }
        _ => {}
    }
}

pub(crate) fn problem(error: &Error) -> Value {
    let subject = error.subject();
    json!({
        "kind": error.kind(),
        "message": error.message(),
        "hint": error.hint(),
        "location": error.location().map(location),
        "model": subject.model.as_ref().map(ToString::to_string),
        "range": subject.range.map(range),
        "audit": subject.audit,
        "rows": subject.rows,
        "stored_in": subject.stored_in,
    })
}

pub(crate) fn location(at: &Location) -> Value {
    json!({"path": at.path, "line": at.line, "column": at.column})
}

/// Like `2024-01-31T06:00:00Z`.
pub(crate) fn time(time: Timestamp) -> String {
    format!("{}Z", time.to_string().replacen(' ', "T", 1))
}

pub(crate) fn ranges(ranges: &RangeSet) -> Value {
    ranges.ranges().iter().copied().map(range).collect()
}

pub(crate) fn range(range: sqlweir_core::TimeRange) -> Value {
    json!({"start": time(range.start), "end": time(range.end)})
}

pub(crate) fn names<T: ToString>(names: impl IntoIterator<Item = T>) -> Value {
    names.into_iter().map(|name| name.to_string()).collect()
}

/// `progress` is that of applying it, if that was tried.
pub(crate) fn plan(plan: &Plan, is_applied: bool, progress: Option<&Progress>) -> Value {
    let steps =
        plan.steps.iter().map(|step| json!({"stage": step.stage, "title": step.title, "statements": step.statements}));
    json!({
        "environment": plan.environment,
        "base": plan.base,
        "has_changes": !plan.is_empty(),
        "changes": changes(&plan.changes),
        "work": work(&plan.work),
        "estimate": plan.estimate.map(estimate),
        "waits": waits(&plan.waits),
        "uncategorized": names(&plan.uncategorized),
        "steps": steps.collect::<Value>(),
        "applied": is_applied,
        "execution": progress.map(execution),
    })
}

fn work(work: &[Work]) -> Value {
    let one = |work: &Work| {
        json!({
            "model": work.model.to_string(),
            "action": work.action,
            "ranges": plan_text::ranges(work).map_or(json!([]), ranges),
            "batches": work.batches,
            "preview": work.is_preview,
        })
    };
    work.iter().map(one).collect()
}

pub(crate) fn due(due: &Due) -> Value {
    json!({
        "environment": due.environment,
        "has_work": due.has_work,
        "work": work(&due.work),
        "estimate": due.estimate.map(estimate),
        "waits": waits(&due.waits),
    })
}

fn estimate(estimate: Estimate) -> Value {
    json!({"seconds": estimate.duration.as_secs_f64(), "unknown": estimate.unknown})
}

pub(crate) fn models(models: &[ListedModel]) -> Value {
    let one = |model: &ListedModel| {
        let audits = model.audits.iter().map(|audit| json!({"audit": audit.audit, "blocking": audit.blocking}));
        json!({
            "model": model.model,
            "selector": model.selector,
            "kind": model.kind,
            "path": model.path,
            "parents": model.parents,
            "after": model.after,
            "sources": model.sources,
            "cron": model.cron,
            "cron_tz": model.cron_tz,
            "interval_unit": model.interval_unit,
            "owner": model.owner,
            "description": model.description,
            "tags": model.tags,
            "audits": audits.collect::<Value>(),
        })
    };
    json!({"models": models.iter().map(one).collect::<Value>()})
}

pub(crate) fn changes(changes: &[Change]) -> Value {
    let one = |change: &Change| {
        json!({
            "model": change.model.to_string(),
            "kind": change.kind,
            "category": change.category,
            "outcome": change.outcome,
            "placement": change.placement,
            "column_changes": change.column_changes,
            "renamed_from": change.renamed_from.as_ref().map(ToString::to_string),
            "diff": change.diff,
        })
    };
    changes.iter().map(one).collect()
}

fn waits(waits: &[Wait]) -> Value {
    waits.iter().map(wait).collect()
}

pub(super) fn wait(wait: &Wait) -> Value {
    json!({
        "model": wait.model.to_string(),
        "ranges": ranges(&wait.ranges),
        "parent": wait.parent.to_string(),
        "on_prod": wait.on_prod,
        "signal": wait.signal,
    })
}

pub(crate) fn unchanged(
    model: &ObjectName,
    recorded: &RangeSet,
    reason: &str,
    saved: Option<std::time::Duration>,
) -> Value {
    json!({
        "model": model.to_string(),
        "ranges": ranges(recorded),
        "reason": reason,
        "saved_seconds": saved.map(|time| time.as_secs_f64()),
    })
}

pub(crate) fn execution(progress: &Progress) -> Value {
    let computed = progress.computed.iter().map(|(model, done)| {
        json!({
            "model": model.to_string(),
            "action": done.action,
            "ranges": ranges(&done.ranges.iter().copied().collect()),
            "batches": done.batches,
        })
    });
    let unchanged = progress.unchanged.iter().map(|it| unchanged(&it.model, &it.ranges, &it.reason, it.saved));
    json!({
        "computed": computed.collect::<Value>(),
        "failed": names(&progress.failed),
        "skipped": names(&progress.skipped),
        "unchanged": unchanged.collect::<Value>(),
        "identical": names(&progress.identical),
        "waits": waits(&progress.waits),
        "switched": progress.switched,
    })
}

pub(crate) fn history(history: &EnvironmentHistory) -> Value {
    let one = |entry: &HistoryEntry| {
        let changes = entry.changes.iter().map(|(model, kind)| json!({"model": model.to_string(), "kind": kind}));
        json!({
            "number": entry.number,
            "applied_at": time(entry.applied_at),
            "applied_by": entry.applied_by,
            "restored": entry.restored,
            "changes": changes.collect::<Value>(),
        })
    };
    json!({"environment": history.environment, "entries": history.entries.iter().map(one).collect::<Value>()})
}

pub(crate) fn audits(results: &[AuditResult]) -> Value {
    let one = |result: &AuditResult| {
        json!({
            "model": result.model.to_string(),
            "audit": result.audit,
            "blocking": result.blocking,
            "passed": result.failure.is_none(),
            "rows": result.rows,
        })
    };
    json!({"audits": results.iter().map(one).collect::<Value>()})
}
