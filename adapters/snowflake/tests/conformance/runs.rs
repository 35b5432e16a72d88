//! What whole commands send to Snowflake.

use std::sync::Arc;

use serde_json::Value;
use sqlweir_conformance::{Project, Suite};
use sqlweir_core::Result;
use sqlweir_remote::mock::Server;

use crate::bridge::{BYTES, SECOND_DATABASE};

pub(crate) const IN_RANGE: &str = "FROM $sales WHERE sold_on BETWEEN @start_date AND @end_date";

pub(crate) fn add(suite: Suite, bridge: &Arc<Server>) -> Suite {
    let for_views = bridge.clone();
    let for_counting = bridge.clone();
    let for_batches = bridge.clone();
    let suite = suite.case("batches", move |project| batches(project, &for_batches));
    let for_managed = bridge.clone();
    let suite = suite.case("managed_models", move |project| crate::dynamic::managed_models(project, &for_managed));
    let suite = suite.case("current_database", current_database);
    suite.case("view_table_and_tags", move |project| view_table_and_tags(project, &for_views)).case(
        "idle_plans_cost_the_same",
        move |project| {
            let [small, large] = project.cost_of_idle_plans(20, || for_counting.requests("").len())?;
            assert!(small == large && large <= 8, "{small} and {large} requests");
            Ok(())
        },
    )
}

/// The DDL that a command sends, up to the first name, each with the model in its tag.
pub(crate) fn ddl<T>(bridge: &Server, command: impl FnOnce() -> Result<T>) -> Result<Vec<String>> {
    let before = bridge.requests("query-request").len();
    command()?;
    let requests = bridge.requests("query-request").split_off(before);
    let shown = requests.iter().filter_map(|request| {
        let words = request.body["sqlText"].as_str()?.split(" \"").next()?;
        let tag: Value = serde_json::from_str(request.body["parameters"]["QUERY_TAG"].as_str()?).ok()?;
        let model = tag["model"].as_str().unwrap_or_default();
        let environment = &tag["environment"];
        let is_ddl = ["CREATE", "DROP", "ALTER"].iter().any(|verb| words.starts_with(verb));
        is_ddl.then(|| format!("{words} for {} in {environment}", model.rsplit('.').next().unwrap_or_default()))
    });
    Ok(shown.collect())
}

fn view_table_and_tags(project: &mut Project, bridge: &Server) -> Result<()> {
    project.configure("concurrent_tasks", 1);
    project.model("plain", "kind VIEW", "SELECT id FROM $sales")?;
    project.model("stored", "kind VIEW (materialized true)", "SELECT id FROM $sales")?;
    project.plan()?;
    let plain = r#"CREATE OR REPLACE VIEW for PLAIN in "prod""#;
    let stored = r#"CREATE OR REPLACE MATERIALIZED VIEW for STORED in "prod""#;
    assert_eq!(ddl(bridge, || project.run_next_day())?, [plain, stored]);
    assert_eq!(ddl(bridge, || project.restate("plain"))?, [plain]);
    assert_eq!(ddl(bridge, || project.restate("stored"))?, [stored]);
    project.configure("recreate_view_on_evaluation", false);
    assert_eq!(ddl(bridge, || project.run_next_day())?, [stored]);
    Ok(())
}

/// Each is commented and reported, and pays for no backup of its scratch tables.
fn batches(project: &mut Project, bridge: &Server) -> Result<()> {
    let kind = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id), audits (not_null(columns := (id)))";
    project.model("orders", kind, &format!("SELECT id, amount {IN_RANGE}"))?;
    project.plan()?;
    let before = bridge.requests("query-request").len();
    let batches = project.run_next_day()?;
    assert!(batches[0].bytes >= Some(BYTES) && batches[0].query_id.is_some(), "{batches:?}");
    let requests = bridge.requests("query-request").split_off(before);
    let sent = requests.iter().filter_map(|request| request.body["sqlText"].as_str());
    let created: Vec<_> = sent.filter(|sql| sql.starts_with("CREATE") && sql.contains("/* sqlweir model=")).collect();
    assert!(created.len() == 2 && created.iter().all(|sql| sql.starts_with("CREATE TRANSIENT")), "{created:#?}");
    Ok(())
}

/// A source that is named by its schema alone is still found after a schema has been made in another database.
fn current_database(project: &mut Project) -> Result<()> {
    project.configure("concurrent_tasks", 1);
    project.model("orders", "kind FULL", "SELECT id FROM $sales")?;
    project.plan()?;
    let source = project.physical("orders")?.remove(0);
    let other = format!("{SECOND_DATABASE}.{}", source.schema().name());
    let query = format!("CREATE SCHEMA IF NOT EXISTS {other};\nSELECT id FROM {source};\nDROP SCHEMA {other};");
    project.model("copied", "kind FULL", &query)?;
    project.plan()?;
    assert_eq!(project.rows("copied", "COUNT(*)")?, ["6"]);
    Ok(())
}

/// It needs no bridge, and so runs on a live account too.
pub(crate) fn changed_types(project: &mut Project) -> Result<()> {
    let kind = "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on, forward_only true)";
    let mut deploy = |paid: &str, price: &str, size: &str| {
        let list = format!("sold_on::{paid} AS paid, amount::{price} AS price, amount::{size} AS size, sold_on");
        project.model("orders", kind, &format!("SELECT {list} {IN_RANGE} AND item = 'tea'"))?;
        project.plan()
    };
    deploy("DATE", "NUMBER(6,1)", "NUMBER(9,1)")?;
    deploy("TIMESTAMP_NTZ", "NUMBER(5,2)", "NUMBER(4,1)")?;
    project.run_next_day()?;
    let expected = ["2024-01-01 00:00:00|10.00|10.0|2024-01-01", "2024-01-03 00:00:00|40.00|40.0|2024-01-03"];
    assert_eq!(project.rows("orders", "*")?, expected);
    Ok(())
}
