//! Whole commands, for what only Trino does.

use sqlweir_conformance::Project;
use sqlweir_core::{ErrorKind, ObjectName, Result};

const IN_RANGE: &str = "FROM $sales WHERE sold_on BETWEEN @start_date AND @end_date";

fn definition(project: &mut Project, model: &str) -> Result<String> {
    let table = project.physical(model)?.remove(0);
    Ok(project.value(&format!("SHOW CREATE TABLE {table}"))?.unwrap_or_default())
}

pub(crate) fn storage_survives_a_refresh(project: &mut Project) -> Result<()> {
    let options = "kind FULL, table_format iceberg, storage_format orc, partitioned_by (item, bucket(id, 2)), \
                   physical_properties (sorted_by = ARRAY['id'])";
    project.model(
        "whole",
        options,
        "SELECT id, item, 'x' AS tag, TIMESTAMP '2024-01-01 06:00:00' AS seen FROM $sales",
    )?;
    project.model("daily", "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on)", &format!("SELECT * {IN_RANGE}"))?;
    project.plan()?;
    let before = definition(project, "whole")?;
    for part in ["format = 'ORC'", "partitioning = ARRAY['item','bucket(id, 2)']", "sorted_by = ARRAY['id"] {
        assert!(before.contains(part), "{before}");
    }
    assert!(definition(project, "daily")?.contains("partitioning = ARRAY['month(sold_on)']"));

    project.run_next_day()?;
    assert_eq!(definition(project, "whole")?, before);
    assert_eq!(project.rows("whole", "COUNT(*), MAX(seen)")?, ["6|2024-01-01 06:00:00"]);
    // Neither left deleted rows behind in its files.
    for (model, rows) in [("whole", "6"), ("daily", "5")] {
        let table = project.physical(model)?.remove(0);
        let files = format!("SELECT SUM(record_count) FROM {}.\"{}$files\"", table.schema(), table.name());
        assert_eq!(project.value(&files)?.as_deref(), Some(rows));
    }
    Ok(())
}

/// The third day has an item of the first: appended it is there twice, and by key once.
pub(crate) fn audits_see_the_future_table(project: &mut Project) -> Result<()> {
    let audits = "audits (unique_values(columns := item), number_of_rows(threshold := 2))";
    let query = format!("SELECT item, amount {IN_RANGE}");
    project.model("keyed", &format!("kind INCREMENTAL_BY_UNIQUE_KEY (unique_key item), {audits}"), &query)?;
    project.model("appended", &format!("kind INCREMENTAL_UNMANAGED, {audits}"), &query)?;
    project.plan()?;
    assert_eq!(project.run_next_day().err().map(|error| error.kind()), Some(ErrorKind::Audit));
    assert_eq!(project.rows("keyed", "*")?, ["NULL|50", "jam|30", "tea|40"]);
    assert_eq!(project.rows("appended", "*")?, ["NULL|20", "jam|30", "tea|10"]);
    Ok(())
}

/// The first two days of sales fall on one day in February, and the third on the same day in March.
pub(crate) fn partitions_are_icebergs(project: &mut Project) -> Result<()> {
    let query = format!("SELECT id, IF(id < 4, DATE '2024-02-05', DATE '2024-03-05') AS due {IN_RANGE}");
    project.model("due", "kind INCREMENTAL_BY_PARTITION, partitioned_by bucket(id, 2)", &query)?;
    assert!(project.plan().is_err_and(|error| error.to_string().contains("cannot replace the partitions")));
    project.model("due", "kind INCREMENTAL_BY_PARTITION, partitioned_by day(due)", &query)?;
    project.plan()?;
    project.run_next_day()?;
    assert_eq!(project.rows("due", "id")?, ["1", "2", "3", "4", "5"]);
    project.run_next_day()?;
    assert_eq!(project.rows("due", "id")?, ["1", "2", "3", "6"]);
    Ok(())
}

/// The statements that the cluster has run for the models of a table's project, without their last comment.
fn sent(project: &mut Project, table: &ObjectName) -> Result<Vec<String>> {
    let stem = table.schema().name().trim_end_matches("physical");
    let query = format!(
        "SELECT ARRAY_JOIN(ARRAY_AGG(query ORDER BY query_id), '<next>') FROM system.runtime.queries \
         WHERE STRPOS(query, '/* sqlweir model' || '={stem}') > 0 AND query NOT LIKE 'SELECT catalog_name%'"
    );
    let all = project.value(&query)?.unwrap_or_default();
    Ok(all.split("<next>").filter_map(|sql| Some(sql.rsplit_once("\n/* sqlweir")?.0.to_owned())).collect())
}

pub(crate) fn a_run_sends_what_is_explained(project: &mut Project) -> Result<()> {
    let kind = "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on), audits (not_null(columns := id))";
    project.model("daily", kind, &format!("SELECT id, sold_on {IN_RANGE}"))?;
    project.plan()?;
    let table = project.physical("daily")?.remove(0);
    let verbs =
        |all: &[String]| Vec::from_iter(all.iter().map(|sql| sql.split(' ').next().unwrap_or_default().to_owned()));
    // The first `SELECT` asks for the query's types, and the second is the audit.
    let of_plan = sent(project, &table)?;
    assert_eq!(verbs(&of_plan), ["SELECT", "CREATE", "SELECT"]);

    let explained = project.explain_next_day()?;
    project.run_next_day()?;
    let of_run = sent(project, &table)?.split_off(of_plan.len());
    assert_eq!(verbs(&of_run), ["SELECT", "CREATE", "SELECT", "INSERT", "DROP"]);
    assert_eq!(explained.len(), of_run[1..].len(), "{explained:#?}");
    for (explained, sent) in explained.iter().zip(&of_run[1..]) {
        assert!(sent.contains(explained.trim_start_matches("-- audit not_null\n")), "{explained}\n{sent}");
    }
    Ok(())
}

/// Rows in a day that has not been computed, and a table that takes the scratch table's name in mid-command.
pub(crate) fn what_others_have_written_is_replaced(project: &mut Project) -> Result<()> {
    let kind = "kind INCREMENTAL_BY_TIME_RANGE (time_column sold_on), audits (not_null(columns := id))";
    project.model("daily", kind, &format!("SELECT id, sold_on {IN_RANGE}"))?;
    project.plan()?;
    let table = project.physical("daily")?.remove(0);
    project.value(&format!("INSERT INTO {table} VALUES (99, DATE '2024-01-03')"))?;
    let explained = project.explain_next_day()?;
    let scratch = explained.iter().find_map(|sql| sql.strip_prefix("DROP TABLE IF EXISTS ")).unwrap_or_default();
    project.before_all(&format!("CREATE TABLE {scratch} AS SELECT 98 AS id, DATE '2024-01-03' AS sold_on"));
    project.run_next_day()?;
    assert_eq!(project.rows("daily", "id")?, ["1", "2", "3", "4", "5"]);
    Ok(())
}
