//! What whole commands send to Redshift about views.

use sqlweir_conformance::{Project, Suite};
use sqlweir_core::Result;

use crate::bridge::Sent;

const QUERY: &str = "SELECT id FROM $sales";
const RECREATED: [&str; 4] = ["BEGIN", "DROP VIEW", "CREATE VIEW", "COMMIT"];

pub(crate) fn add(suite: Suite, sent: &Sent) -> Suite {
    let with = |case: fn(&mut Project, &Sent) -> Result<()>| {
        let sent = sent.clone();
        move |project: &mut Project| case(project, &sent)
    };
    suite.case("view_table", with(view_table)).case("recreate_flags", with(recreate_flags))
}

/// The statements about views and transactions that a command sends, cut to their first words.
fn during<T>(sent: &Sent, command: impl FnOnce() -> Result<T>) -> Result<Vec<&'static str>> {
    sent.lock().unwrap().clear();
    command()?;
    let sent = sent.lock().unwrap();
    Ok(sent.iter().filter_map(|sql| RECREATED.into_iter().find(|words| sql.starts_with(words))).collect())
}

fn recreations(statements: &[&str]) -> usize {
    let whole = statements.windows(RECREATED.len()).filter(|window| *window == RECREATED).count();
    assert_eq!(statements.iter().filter(|words| words.ends_with("VIEW")).count(), 2 * whole, "{statements:?}");
    whole
}

fn oid(project: &mut Project, model: &str) -> Result<Option<String>> {
    let view = project.physical(model)?.remove(0);
    project.value(&format!("SELECT '{view}'::regclass::oid"))
}

fn view_table(project: &mut Project, sent: &Sent) -> Result<()> {
    project.configure("concurrent_tasks", 1);
    for (kind, routine) in [("kind VIEW", 0), ("kind VIEW (materialized true)", 1)] {
        let model = format!("view_{routine}");
        project.model(&model, kind, QUERY)?;
        project.plan()?;
        let before = oid(project, &model)?;
        assert_eq!(recreations(&during(sent, || project.run_next_day())?), routine, "a routine interval of {kind}");
        assert_eq!(oid(project, &model)? == before, routine == 0, "whether the OID of {kind} survives");
        assert_eq!(recreations(&during(sent, || project.restate(&model))?), 1, "a first insert of {kind}");
        assert_eq!(project.rows(&model, "COUNT(*)")?, ["6"]);
    }
    Ok(())
}

fn recreate_flags(project: &mut Project, _sent: &Sent) -> Result<()> {
    project.configure("recreate_view_on_evaluation", true);
    project.configure("recreate_materialized_view_on_evaluation", false);
    let models = [
        ("plain", "materialized false", true),
        ("plain_kept", "recreate_view_on_evaluation false", false),
        ("stored", "materialized true", false),
        ("stored_renewed", "materialized true, recreate_materialized_view_on_evaluation true", true),
    ];
    for (model, options, _) in models {
        project.model(model, &format!("kind VIEW ({options})"), QUERY)?;
    }
    project.plan()?;
    let before = models.map(|(model, ..)| oid(project, model));
    project.run_next_day()?;
    for ((model, _, is_recreated), before) in models.into_iter().zip(before) {
        assert_eq!(oid(project, model)? != before?, is_recreated, "{model}");
    }
    Ok(())
}
