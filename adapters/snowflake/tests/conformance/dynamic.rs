//! Dynamic tables, which fakesnow lacks. Each is a table here, which lags behind its sources until it is refreshed.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use sqlweir_conformance::Project;
use sqlweir_core::Result;
use sqlweir_remote::mock::Server;

use crate::runs::{IN_RANGE, ddl};

/// The query of each, by its name in SQL.
#[derive(Default)]
pub(crate) struct DynamicTables(Mutex<BTreeMap<String, String>>);

impl DynamicTables {
    pub(crate) fn respell(&self, sql: &str) -> String {
        let mut queries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fill = |name: &str, query: &str| format!("CREATE OR REPLACE TABLE {name} AS {query}");
        let named = |verb: &str| sql.strip_prefix(verb).and_then(|rest| rest.split(' ').next());
        if let Some(name) = named("CREATE OR REPLACE DYNAMIC TABLE ")
            && let Some((_, query)) = sql.split_once(" COPY GRANTS AS ")
        {
            queries.insert(name.into(), query.into());
            return fill(name, query);
        }
        if let Some((name, query)) = named("ALTER DYNAMIC TABLE ").and_then(|name| queries.get_key_value(name)) {
            return fill(name, query);
        }
        if let Some(name) = named("DROP DYNAMIC TABLE IF EXISTS ") {
            queries.remove(name);
            return format!("DROP TABLE IF EXISTS {name}");
        }
        let names: String = queries.keys().map(|name| format!(", '{}'", name.replace('"', ""))).collect();
        let is_dynamic = format!("TABLE_CATALOG || '.' || TABLE_SCHEMA || '.' || TABLE_NAME IN (''{names})");
        sql.replacen("IS_DYNAMIC = 'YES'", &is_dynamic, 1)
    }
}

pub(crate) fn managed_models(project: &mut Project, bridge: &Server) -> Result<()> {
    project.configure("concurrent_tasks", 1);
    let daily = "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on)";
    // Its own cron never comes round, so only its reader can have it refreshed.
    let managed = "kind MANAGED, cron '@yearly', physical_properties (target_lag = '1 hour', warehouse = small)";
    project.model("orders", daily, &format!("SELECT id, sold_on {IN_RANGE}"))?;
    project.model("plain", "kind VIEW", "SELECT id, sold_on FROM $shop.orders")?;
    project.model("kept", managed, "SELECT id, sold_on FROM $shop.plain")?;
    let in_range = IN_RANGE.replace("$sales", "$shop.kept");
    project.model("reader", daily, &format!("SELECT id, sold_on {in_range}"))?;
    project.plan()?;
    let of_objects = |sent: Vec<String>| {
        Vec::from_iter(sent.into_iter().filter(|sql| sql.contains("DYNAMIC") || sql.contains("VIEW")))
    };
    let explained = of_objects(project.explain_next_day()?);
    assert!(matches!(&explained[..], [refresh] if refresh.starts_with("ALTER DYNAMIC TABLE")), "{explained:#?}");
    let sent = of_objects(ddl(bridge, || project.run_next_day())?);
    assert_eq!(sent, [r#"ALTER DYNAMIC TABLE for READER in "prod""#]);
    assert_eq!(project.rows("reader", "id")?, ["1", "2", "3", "4", "5"]);

    project.model("kept", managed, "SELECT id, sold_on FROM $shop.plain WHERE id > 1")?;
    let preview = |options: &mut sqlweir_core::PlanOptions| {
        options.environment = Some("dev".into());
        options.forward_only = true;
    };
    let sent = of_objects(ddl(bridge, || project.plan_with(preview))?);
    assert!(sent.contains(&r#"CREATE OR REPLACE VIEW for KEPT in "dev""#.to_owned()), "{sent:#?}");
    assert!(sent.iter().all(|sql| !sql.contains("DYNAMIC")), "{sent:#?}");
    assert_eq!(project.rows("kept", "MIN(id)")?, ["1"]);
    project.plan()?;
    assert_eq!(project.rows("kept", "MIN(id)")?, ["2"]);
    Ok(())
}
