//! Every key that a configuration may have, and what becomes of those that sqlweir does not use.

use super::{Report, gateway};
use crate::Error;
use crate::project::yaml::{Entry, Node};

/// Used, and free of credentials.
const PUBLIC: &[&str] = &[
    "cache_dir",
    "default_gateway",
    "default_target_environment",
    "environment_catalog_mapping",
    "environment_suffix_target",
    "environment_ttl",
    "format",
    "gateway_managed_virtual_layer",
    "history_ttl",
    "ignore_patterns",
    "janitor",
    "keep_failing_rows",
    "linter",
    "log_limit",
    "model_defaults",
    "model_naming",
    "physical_schema_mapping",
    "physical_schema_override",
    "physical_table_naming_convention",
    "pinned_environments",
    "plan",
    "project",
    "run",
    "snapshot_ttl",
    "time_column_format",
    "virtual_environment_mode",
];

/// Used, and kept out of errors.
const PRIVATE: &[&str] = &[
    "after_all",
    "before_all",
    "default_connection",
    "default_test_connection",
    "env_vars",
    "gateways",
    "notification_targets",
    "openlineage",
    "username",
    "users",
    "variables",
];

/// These steer parts of SQLMesh that have no bearing on a plan or a run.
const WITHOUT_EFFECT: &[&str] =
    &["cicd_bot", "disable_anonymized_analytics", "infer_python_dependencies", "migration", "ui"];

/// Each has a check of its own, since only some of its values are supported.
const CHECKED: &[&str] = &["default_scheduler"];

/// What every connection takes. No adapter sees them, except Trino's the types of catalogs.
pub const CONNECTION: &[&str] = &[
    "type",
    "concurrent_tasks",
    "pre_ping",
    "pretty_sql",
    "recreate_materialized_view_on_evaluation",
    "recreate_view_on_evaluation",
    "register_comments",
];

pub(super) const GATEWAY: &[&str] =
    &["connection", "state_connection", "test_connection", "state_schema", "variables", "model_defaults", "scheduler"];

pub(super) const MODEL_DEFAULTS: &[&str] = &[
    "allow_partials",
    "audits",
    "batch_concurrency",
    "cron",
    "cron_tz",
    "dialect",
    "enabled",
    "formatting",
    "gateway",
    "interval_unit",
    "kind",
    "on_additive_change",
    "on_destructive_change",
    "on_virtual_update",
    "optimize_query",
    "owner",
    "physical_properties",
    "post_statements",
    "pre_statements",
    "session_properties",
    "start",
    "storage_format",
    "table_format",
    "virtual_properties",
];

const PLAN: &[&str] = &[
    "always_recreate_environment",
    "auto_apply",
    "auto_categorize_changes",
    "enable_preview",
    "forward_only",
    "include_unmodified",
    "no_diff",
    "no_prompts",
    "rebuild_descendants",
    "use_finalized_state",
];

pub(super) const FORMAT: &[&str] = &[
    "append_newline",
    "indent",
    "leading_comma",
    "max_text_width",
    "no_rewrite_casts",
    "normalize",
    "normalize_functions",
    "pad",
];

const SECTIONS: &[(&str, &[&str])] = &[
    ("janitor", &["warn_on_delete_failure", "expired_snapshots_batch_size"]),
    ("linter", &["enabled", "rules", "warn_rules", "ignored_rules", "use_project_index"]),
    ("model_defaults", MODEL_DEFAULTS),
    ("model_naming", &["infer_names"]),
    ("plan", PLAN),
    ("run", &["environment_check_interval", "environment_check_max_wait", "skip_unchanged", "follow_late_data"]),
];

/// The keys at the top of a configuration.
pub fn top() -> impl Iterator<Item = &'static str> {
    [PUBLIC, PRIVATE, WITHOUT_EFFECT, CHECKED].into_iter().flatten().copied()
}

pub(super) fn is_public(key: &str) -> bool {
    PUBLIC.contains(&key)
}

pub(super) fn check(tree: &Node, report: &mut Report) {
    for entry in tree.entries().unwrap_or_default() {
        check_top(entry, report);
    }
    for (section, known) in SECTIONS {
        allow_only(tree.get(section), &format!("`{section}`"), known, report);
    }
    let categories = tree.get("plan").and_then(|plan| plan.get("auto_categorize_changes"));
    allow_only(categories, "`auto_categorize_changes`", &["sql", "seed", "external", "python"], report);
    for (_, node) in gateway::all(tree).unwrap_or_default() {
        allow_only(Some(node), "a gateway", GATEWAY, report);
        allow_only(node.get("model_defaults"), "`model_defaults`", MODEL_DEFAULTS, report);
    }
}

/// A key that is out of place may be a connection's, so its line is not shown.
pub(super) fn allow_only(node: Option<&Node>, owner: &str, known: &[&str], report: &mut Report) {
    report.errors.extend(node.and_then(|node| node.allow_only(owner, known).err()).map(Error::concealed));
}

fn check_top(entry: &Entry, report: &mut Report) {
    let key = entry.key.as_str();
    let value = &entry.value;
    let is_empty = value.list().is_ok_and(<[_]>::is_empty) || value.entries().is_ok_and(<[_]>::is_empty);
    match key {
        "loader" | "loader_kwargs" | "dbt" => {
            let message = format!("`{key}` is not supported: sqlweir has no other loaders, and reads no dbt projects");
            report.errors.extend((!is_empty).then(|| Error::unsupported(message).at(entry.location())));
        }
        _ if top().any(|known| known == key) => {}
        _ => {
            let mut error = entry.error(format!("the configuration has no key `{key}`"));
            let mut owners = SECTIONS.iter().copied().chain([("gateways.<name>", GATEWAY)]);
            error = match owners.find(|(_, keys)| keys.contains(&key)) {
                Some((section, _)) => error.with_hint(format!("it belongs under `{section}`")),
                None if key == "vars" => error.with_hint("did you mean `variables`?"),
                None => error.suggest(key, top()),
            };
            report.errors.push(error);
        }
    }
}

pub(super) fn check_scheduler(scheduler: &Node, report: &mut Report) {
    if let Some(kind) = scheduler.get("type").filter(|kind| kind.text() != Ok("builtin")) {
        let error = Error::unsupported("only the `builtin` scheduler is supported");
        report.errors.push(error.with_hint("have your scheduler call `sqlweir run`").at(kind.location()));
    }
}
