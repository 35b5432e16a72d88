//! What `skip_unchanged` saves on a day when little changes, and what it costs on one when everything does.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::project::{configure, write_model};
use super::tool::Tool;
use crate::shell;

/// Each branch has this many models, the first of which reads the source.
const DEPTH: usize = 20;
const ROWS: usize = 1_000_000;
/// How many days of each sort are measured.
const DAYS: usize = 3;
/// How the source's one column of text starts. On DuckDB, a text of eight bytes or more takes longer to hash.
const ITEMS: [(&str, &str); 2] = [("short", "item "), ("long", "catalogue item ")];

pub(super) fn run(tool: Tool<'_>, models: usize) -> Result<()> {
    println!("| Text | Branches that change | Without | With `skip_unchanged` | Ratio |\n|---|---|---|---|---|");
    ITEMS.into_iter().try_for_each(|item| measure(tool, models, item))
}

fn measure(tool: Tool<'_>, models: usize, (text, item): (&str, &str)) -> Result<()> {
    let branches = models.div_ceil(DEPTH);
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    let roots = [folders[0].path(), folders[1].path()];
    for (root, skips) in roots.into_iter().zip([false, true]) {
        write(root, branches, skips)?;
        let source = format!(
            "CREATE SCHEMA raw; CREATE TABLE raw.sales AS SELECT range AS id, range * {branches} // {ROWS} AS branch, \
             range % 997 AS customer, '{item}' || range % 89 AS item, DATE '2023-01-01' + (range % 365)::INT AS day, \
             (range % 10007)::DECIMAL(12, 2) AS amount FROM range({ROWS})"
        );
        execute(tool, root, &source)?;
        tool.time(root, "2024-02-01T06:00:00", &["plan", "--auto-apply"])?;
    }

    let mut day = 1;
    for (title, every) in [("a tenth", 10), ("all", 1)] {
        let mut seconds = [0.0; 2];
        for _ in 0..DAYS {
            day += 1;
            let change = format!("UPDATE raw.sales SET amount = amount + 1 WHERE branch % {every} = {}", day % every);
            for (root, seconds) in roots.into_iter().zip(&mut seconds) {
                execute(tool, root, &change)?;
                *seconds += warehouse_seconds(tool, root, &format!("2024-02-{day:02}T06:00:00"))? / DAYS as f64;
            }
        }
        let [without, with] = seconds;
        println!("| {text} | {title} | {without:.2} s | {with:.2} s | {:.2} |", with / without);
    }
    let totals = Vec::from_iter((0..branches).map(|branch| format!("FROM branch{branch}.step{}", DEPTH - 1)));
    let query = format!("SELECT COUNT(*), SUM(HASH(id, amount, running)) FROM ({})", totals.join(" UNION ALL "));
    ensure!(execute(tool, roots[0], &query)? == execute(tool, roots[1], &query)?, "skipping left other data");
    Ok(())
}

/// Each branch is a chain of FULL models with a join, an aggregate and a window, over its own part of the source.
fn write(root: &Path, branches: usize, skips: bool) -> Result<()> {
    configure(root)?;
    let config = root.join("config.yaml");
    std::fs::write(&config, std::fs::read_to_string(&config)? + &format!("run: {{skip_unchanged: {skips}}}\n"))?;
    for (branch, step) in (0..branches).flat_map(|branch| (0..DEPTH).map(move |step| (branch, step))) {
        let query = match step.checked_sub(1).map(|before| format!("branch{branch}.step{before}")) {
            None => format!("SELECT id, customer, item, day, amount FROM raw.sales WHERE branch = {branch}"),
            Some(parent) => format!(
                "SELECT id, customer, item, day, (amount + most / 100)::DECIMAL(12, 2) AS amount,\n\
                 SUM(amount) OVER (PARTITION BY customer ORDER BY day, id) AS running\n\
                 FROM {parent} JOIN (SELECT item, MAX(amount) AS most FROM {parent} GROUP BY item) AS items USING (item)"
            ),
        };
        write_model(root, &format!("branch{branch}.step{step}"), "kind FULL", &query)?;
    }
    Ok(())
}

fn execute(tool: Tool<'_>, root: &Path, statement: &str) -> Result<String> {
    shell::read(tool.command(root, "2024-02-01").args(["fetchdf", statement]))
}

/// The time from the start to the end of the work on each model, summed. Digests fall within it.
fn warehouse_seconds(tool: Tool<'_>, root: &Path, now: &str) -> Result<f64> {
    let output = tool.command(root, now).args(["run", "--output", "json-lines"]).output()?;
    ensure!(output.status.success(), "the run failed:\n{}", String::from_utf8_lossy(&output.stderr));
    let events = String::from_utf8(output.stdout)?;
    let mut micros = 0;
    for line in events.lines() {
        let event: Value = serde_json::from_str(line)?;
        let time: jiff::Timestamp = event["time"].as_str().context("an event has no time")?.parse()?;
        match event["event"].as_str() {
            Some("model_started") => micros -= time.as_microsecond(),
            Some("model_finished") => micros += time.as_microsecond(),
            _ => {}
        }
    }
    Ok(micros as f64 / 1e6)
}
