//! How the cost grows with the number of models, and with the other things that can be large.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::project::{BY_DAY, Layered, configure, write_model};
use super::tool::Tool;
use super::{floor, working_day};
use crate::engines::python::Environment;

pub(super) const NOW: &str = "2024-01-31T06:00:00";
pub(super) const PLAN: [&str; 2] = ["plan", "--auto-apply"];

type Shape = (&'static str, usize, fn(&Path, usize) -> Result<()>);

/// What is large, how large, and how to write such a project.
const SHAPES: [Shape; 5] = [
    ("models in one chain", 2000, chain),
    ("columns in one model", 2000, wide),
    ("years of five-minute intervals", 54, frequent),
    ("batches of one model", 2500, batched),
    ("MB in one seed", 200, seed),
];

pub(super) fn run(tool: Tool<'_>, python: &Environment, models: usize) -> Result<()> {
    let (small, _) = working_day(tool, tool, &Layered::new(models))?;
    let (large, _) = working_day(tool, tool, &Layered::new(10 * models))?;
    let small_floors = floor::measure(python, &Layered::new(models))?;
    let large_floors = floor::measure(python, &Layered::new(10 * models))?;
    println!("| Step | {models} models | {} models | Ratio | DuckDB alone |\n|---|---|---|---|---|", 10 * models);
    for ((step, small), (_, large)) in small.iter().zip(&large) {
        let floors = small_floors.get(step).zip(large_floors.get(step));
        let alone = floors.map(|(small, large)| format!("{large:.3} s, {:.1}", large / small)).unwrap_or_default();
        println!("| {step} | {small} | {large} | {:.1} | {alone} |", large.seconds / small.seconds);
    }

    println!("\n| Project | First plan | Plan with no changes |\n|---|---|---|");
    for (what, largest, write) in SHAPES {
        for size in [largest / 10, largest] {
            let folder = tempfile::tempdir()?;
            configure(folder.path())?;
            write(folder.path(), size)?;
            let first = tool.time(folder.path(), NOW, &PLAN)?;
            let again = tool.median(folder.path(), NOW, &PLAN)?;
            println!("| {size} {what} | {first} | {again} |");
        }
    }
    aged(tool)
}

fn chain(root: &Path, length: usize) -> Result<()> {
    write_model(root, "chain.link0", "kind FULL", "SELECT 0 AS depth")?;
    (1..length).try_for_each(|index| {
        write_model(
            root,
            &format!("chain.link{index}"),
            "kind FULL",
            &format!("SELECT depth + 1 AS depth FROM chain.link{}", index - 1),
        )
    })
}

fn wide(root: &Path, columns: usize) -> Result<()> {
    let list: Vec<_> = (0..columns).map(|index| format!("n + {index} AS column{index}")).collect();
    write_model(root, "wide.model", "kind FULL", &format!("SELECT\n{}\nFROM RANGE(10) AS numbers(n)", list.join(",\n")))
}

fn frequent(root: &Path, years: usize) -> Result<()> {
    let properties = format!("kind {BY_DAY}, cron '*/5 * * * *', start '{}-01-01'", 2024 - years);
    write_model(root, "frequent.model", &properties, "SELECT TIMESTAMP '2024-01-01 00:05:00' AS day")
}

fn batched(root: &Path, batches: usize) -> Result<()> {
    let properties =
        format!("kind INCREMENTAL_BY_TIME_RANGE (time_column day, batch_size 1), start '{batches} days ago'");
    write_model(root, "batched.model", &properties, "SELECT @start_date AS day, n FROM RANGE(10) AS numbers(n)")
}

pub(super) fn seed(root: &Path, megabytes: usize) -> Result<()> {
    const ROW_BYTES: usize = 50;
    let mut file = BufWriter::new(File::create(root.join("rows.csv"))?);
    writeln!(file, "id,label,price,day")?;
    for row in 0..megabytes * 1_000_000 / ROW_BYTES {
        writeln!(
            file,
            "{},label number {:08},{}.25,2024-01-{:02}",
            10_000_000 + row,
            row / 3,
            100 + row % 900,
            1 + row % 28
        )?;
    }
    file.flush()?;
    write_model(root, "large.seed", "kind SEED (path '$root/rows.csv')", "")
}

/// An idle run on a new deployment, and on one with a long past.
fn aged(tool: Tool<'_>) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    Layered::new(16).write(root)?;
    std::fs::write(
        root.join("config.yaml"),
        std::fs::read_to_string(root.join("config.yaml"))? + "environment_ttl: in 10 years\n",
    )?;
    let after = |days: u64| ((1_706_680_800 + days * 86_400) * 1000).to_string();
    tool.time(root, &after(0), &PLAN)?;
    let new = tool.median(root, &after(0), &["run"])?;
    for day in 1..=1000 {
        tool.time(root, &after(day), &["run"])?;
        if day % 10 == 0 {
            tool.time(root, &after(day), &["plan", &format!("dev{day}"), "--include-unmodified", "--auto-apply"])?;
        }
    }
    let old = tool.median(root, &after(1000), &["run"])?;
    println!("\n| Run with nothing due, 16 models | Cost |\n|---|---|");
    println!("| after the first plan | {new} |\n| after 1,000 runs and 100 environments | {old} |");
    Ok(())
}
