//! The catalogue as the JSON whose types `cli/page/data.js` gives. Plans and runs are worded as in the terminal.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use sqlweir_core::{
    AppliedAudit, Change, Graph, GraphNode, ListedTest, ModelRun, ModelStatus, Outcome, RangeSet, Work,
};

use super::{Catalogue, ComparedPlan, Standing, layout};
use crate::console::{count, when};
use crate::output::json::names;
use crate::plan_text;

impl Catalogue {
    pub(super) fn data(&self) -> Value {
        let statuses: HashMap<_, _> = match &self.standing {
            Standing::Read { status, .. } => status.models.iter().map(|model| (&model.model, model)).collect(),
            _ => HashMap::new(),
        };
        let nodes = self.graph.nodes.iter().zip(places(&self.graph));
        let nodes = nodes.map(|(node, place)| self.node(node, place, statuses.get(&node.name).copied()));
        json!({
            "title": self.title,
            "nodes": nodes.collect::<Value>(),
            "plan": self.plan.as_ref().map(|plan| self.plan(plan)),
            "standing": match &self.standing {
                Standing::LeftOut => json!({"state": "left out"}),
                Standing::Unreadable => json!({"state": "unreadable"}),
                Standing::Unplanned(environment) => json!({"state": "unplanned", "environment": environment}),
                Standing::Read { at, status, .. } => {
                    json!({"state": "read", "environment": status.environment, "at": when(*at)})
                }
            },
        })
    }

    fn masked(&self, text: Option<&String>) -> Option<String> {
        text.map(|text| self.secrets.mask(text))
    }

    /// A node that is there only for the sake of lineage gets no checks, status or runs.
    fn node(&self, node: &GraphNode, place: Option<layout::Place>, status: Option<&ModelStatus>) -> Value {
        let name = node.selected.then_some(&node.name);
        let audits = name.and_then(|name| self.checks.audits.get(name));
        let tests = name.and_then(|name| self.checks.tests.get(name));
        let runs = match &self.standing {
            Standing::Read { runs, .. } => name.and_then(|name| runs.get(name)),
            _ => None,
        };
        let mut value = json!(node);
        value["description"] = json!(self.masked(node.description.as_ref()));
        value["place"] = json!(place);
        value["audits"] = audits.into_iter().flatten().map(|audit| self.audit(audit)).collect();
        value["tests"] = tests.into_iter().flatten().map(|test| self.test(test)).collect();
        value["status"] = json!(name.and(status).map(|status| self.status(status)));
        value["runs"] = runs.into_iter().flatten().map(|run| self.run(run)).collect();
        value
    }

    fn audit(&self, audit: &AppliedAudit) -> Value {
        let arguments: Vec<_> = audit.arguments.iter().map(|(name, value)| format!("{name} := {value}")).collect();
        json!({"name": audit.name, "blocking": audit.blocking, "arguments": self.secrets.mask(&arguments.join(", "))})
    }

    fn test(&self, test: &ListedTest) -> Value {
        json!({"name": test.name, "path": test.path, "description": self.masked(test.description.as_ref())})
    }

    fn status(&self, status: &ModelStatus) -> Value {
        json!({
            "health": status.health,
            "needs_attention": status.health.needs_attention(),
            "cause": self.masked(status.cause.as_ref()),
            "reaches": status.reaches.map(when),
            "next_due": status.next_due.map(when),
        })
    }

    fn run(&self, run: &ModelRun) -> Value {
        let batches = &run.batches;
        let with = |outcome| batches.iter().find(|batch| batch.outcome == outcome);
        let telling = with(Outcome::Failed).or(with(Outcome::Interrupted)).or(batches.first());
        let ranges: RangeSet = batches.iter().filter_map(|batch| batch.range).collect();
        let rows = batches.iter().filter_map(|batch| batch.rows).reduce(u64::saturating_add);
        let mut failing_rows = BTreeMap::new();
        for audit in batches.iter().flat_map(|batch| &batch.audits).filter(|audit| audit.rows > 0) {
            let sum: &mut u64 = failing_rows.entry(&audit.audit).or_default();
            *sum = sum.saturating_add(audit.rows);
        }
        let findings = failing_rows.iter().map(|(audit, rows)| format!("{audit}: {}", count(*rows, "row", "rows")));
        json!({
            "id": run.id,
            "started_at": batches.first().map(|batch| when(batch.started_at)),
            "outcome": telling.map(|batch| batch.outcome),
            "task": telling.map(|batch| format!("{} {ranges}", batch.action).trim_end().to_owned()),
            "rows": rows,
            "seconds": batches.iter().map(|batch| batch.seconds).sum::<f64>(),
            "error": self.masked(telling.and_then(|batch| batch.error.as_ref())),
            "findings": findings.collect::<Value>(),
        })
    }

    fn plan(&self, ComparedPlan { plan, differing }: &ComparedPlan) -> Value {
        let change = |change: &Change| {
            json!({
                "model": change.model,
                "kind": change.kind,
                "category": change.category,
                "outcome": change.outcome,
                "notes": plan_text::notes(change),
                "diff": self.masked(change.diff.as_ref()),
            })
        };
        let work = |work: &Work| {
            let preview = if work.is_preview { " (preview)" } else { "" };
            json!({"model": work.model, "task": plan_text::task(work) + preview})
        };
        json!({
            "title": plan_text::title(plan, |name| name),
            "changes": plan.changes.iter().map(change).collect::<Value>(),
            "work": plan.work.iter().map(work).collect::<Value>(),
            "no_work": plan.work.is_empty().then(|| plan_text::no_work(plan, ToString::to_string)),
            "waits": names(&plan.waits),
            "differing": differing,
        })
    }
}

/// A place for each selected node.
fn places(graph: &Graph) -> Vec<Option<layout::Place>> {
    let mut next = 0..;
    let drawn: Vec<_> = graph.nodes.iter().map(|node| if node.selected { next.next() } else { None }).collect();
    let selected = graph.nodes.iter().filter(|node| node.selected);
    let parents: Vec<_> = selected.map(|node| node.parents.iter().filter_map(|at| drawn[*at]).collect()).collect();
    let mut places = layout::places(&parents).into_iter();
    drawn.iter().map(|position| position.and_then(|_| places.next())).collect()
}
