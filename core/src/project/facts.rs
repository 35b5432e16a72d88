//! A model as Python's lint rules and materializations are shown it.

use serde_json::{Value, json};

use crate::base::source::Fragment;
use crate::macros::python::full_name;
use crate::model::{Body, Kind, Model};
use crate::python::warehouse::pairs;
use crate::sql::Names;

/// `query` has its macros expanded.
pub(crate) fn of(model: &Model, query: Option<&str>, names: Names<'_>) -> Value {
    let body = match model.body() {
        Body::Query(_) => "query",
        Body::Seed(_) => "seed",
        Body::Python(_) => "python",
        Body::External => "external",
    };
    let unique_key = match &model.kind {
        Kind::UniqueKey(unique) => unique.key.as_slice(),
        Kind::Scd2(scd) => &scd.key,
        _ => &[],
    };
    let about = &model.about;
    let schedule = &model.schedule;
    let descriptions = about.column_descriptions.iter().map(|(column, text)| (column.clone(), json!(text)));
    let texts = |statements: &[Fragment]| Vec::from_iter(statements.iter().map(|statement| statement.text.clone()));
    json!({
        "body": body,
        "name": names.written(&model.name),
        "fqn": full_name(&model.name, names),
        "path": model.header.path,
        "dialect": names.dialect.name,
        "kind": model.kind.name(),
        "query": query,
        "columns": pairs(&model.columns),
        "depends_on": Vec::from_iter(model.reads.iter().map(|name| full_name(name, names))),
        "owner": about.owner,
        "description": about.description,
        "column_descriptions": serde_json::Map::from_iter(descriptions),
        "project": about.project,
        "tags": about.tags,
        "grains": about.grains,
        "references": about.references,
        "stamp": model.stamp,
        "cron": schedule.cron,
        "interval_unit": schedule.unit.name(),
        "start": schedule.start,
        "end": schedule.end,
        "lookback": schedule.lookback,
        "batch_size": schedule.batch_size,
        "forward_only": model.policy.forward_only,
        "audits": Vec::from_iter(model.audits.iter().map(|audit| json!([audit.name, audit.arguments]))),
        "unique_key": unique_key,
        "time_column": if let Kind::TimeRange(column) = &model.kind { json!(column) } else { Value::Null },
        "partitioned_by": model.storage.partitioned_by,
        "clustered_by": model.storage.clustered_by,
        "gateway": model.gateway(),
        "signals": Vec::from_iter(model.signals.iter().map(|signal| json!([signal.name, signal.arguments]))),
        "pre_statements": texts(&model.statements.pre),
        "post_statements": texts(&model.statements.post),
        "on_virtual_update": texts(&model.statements.on_virtual_update),
        "virtual_properties": model.virtual_properties,
        "physical_properties": model.storage.properties,
        "materialization_properties": if let Kind::Custom(custom) = &model.kind { json!(custom.properties) } else { json!({}) },
    })
}
