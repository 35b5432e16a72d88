//! `cargo xtask bench`: sqlweir, SQLMesh and DuckDB alone on one generated project, timed as whole processes.
#![expect(clippy::print_stdout, reason = "the figures are the task's result")]

mod bulk;
mod cluster;
mod editor;
mod floor;
mod format;
mod frames;
mod growth;
mod project;
mod reuse;
mod tool;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use project::Layered;
use tool::{Cost, Tool};

use crate::engines::python::Environment;
use crate::{dist, shell};

const APPLY: [&str; 2] = ["--auto-apply", "--no-prompts"];

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How many models the project has
    #[arg(long, default_value_t = 400)]
    models: usize,
    /// Measure how sqlweir alone copes with ten times the models, and with projects of extreme shapes
    #[arg(long)]
    growth: bool,
    /// Write the project in PostgreSQL's dialect, so that both tools translate it
    #[arg(long, conflicts_with = "growth")]
    translated: bool,
    /// Have every model call a Python macro
    #[arg(long, conflicts_with = "growth")]
    python: bool,
    /// Load a Python model's frames into DuckDB and PostgreSQL
    #[arg(long, conflicts_with_all = ["growth", "translated", "python"])]
    frames: bool,
    /// Format every model of the project, with sqlweir alone
    #[arg(long, conflicts_with_all = ["growth", "frames", "cluster"])]
    format: bool,
    /// Time the language server beside SQLMesh's, and alone with ten times the models
    #[arg(long, conflicts_with_all = ["growth", "translated", "python", "frames", "format", "cluster"])]
    editor: bool,
    /// Load a large seed into DuckDB and destroy a large deployment on PostgreSQL, each against the warehouse alone
    #[arg(long, conflicts_with_all = ["growth", "translated", "python", "frames", "cluster"])]
    bulk: bool,
    /// Measure what `skip_unchanged` saves and costs, over a source of a million rows
    #[arg(long, conflicts_with_all = ["growth", "translated", "python", "frames", "cluster"])]
    reuse: bool,
    /// Build and run a project on a Trino coordinator with two workers, and kill one of them
    #[arg(long, conflicts_with_all = ["growth", "translated", "python", "frames", "models"])]
    cluster: bool,
    /// How many rows the cluster's source has
    #[arg(long, default_value_t = 25_000_000, requires = "cluster")]
    rows: u64,
    /// Leave out the comparison with SQLMesh on the cluster
    #[arg(long, requires = "cluster")]
    alone: bool,
    /// Time this binary, rather than a release build of the checkout
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    ensure!(arguments.models >= 16, "the project needs at least 16 models");
    let binary = match &arguments.binary {
        Some(path) => path.canonicalize()?,
        None if arguments.cluster => dist::build(&["--release".into(), "--features=sqlweir/trino".into()])?.binary,
        None => dist::build(&["--release".into()])?.binary,
    };
    if arguments.cluster {
        let python = Environment::with("benchmark-cluster", &["sqlmesh[trino]==0.236.4", "psycopg2-binary==2.9.13"])?;
        let theirs = (!arguments.alone).then_some(Tool::Sqlmesh(&python));
        return cluster::run(Tool::Sqlweir(&binary, &python), theirs, arguments.rows);
    }
    if arguments.editor {
        let python = Environment::with("benchmark-editor", &["sqlmesh[lsp]==0.236.4", "duckdb==1.5.6"])?;
        return editor::run(&binary, &python, arguments.models);
    }
    let python = Environment::with("benchmark", &["sqlmesh==0.236.4", "duckdb==1.5.6", "psycopg2-binary==2.9.13"])?;
    let ours = Tool::Sqlweir(&binary, &python);
    let project = Layered::new(arguments.models).translated(arguments.translated).with_python(arguments.python);
    if arguments.growth {
        return growth::run(ours, &python, arguments.models);
    }
    if arguments.format {
        return format::run(ours, &project);
    }
    if arguments.bulk {
        return bulk::run(ours, &python, arguments.models);
    }
    if arguments.reuse {
        return reuse::run(ours, arguments.models);
    }
    if arguments.frames {
        return frames::run(ours, Tool::Sqlmesh(&python));
    }
    let (theirs, their_data) = working_day(Tool::Sqlmesh(&python), ours, &project)?;
    let (mine, my_data) = working_day(ours, ours, &project)?;
    ensure!(my_data == their_data, "the two tools left different data in prod");
    let floors = floor::measure(&python, &project)?;

    println!("| Step | SQLMesh | sqlweir | Speed-up | Against DuckDB alone |\n|---|---|---|---|---|");
    for ((step, theirs), (_, mine)) in theirs.iter().zip(&mine) {
        let floor = floors.get(step).map(|seconds| format!("{:.2}× of {seconds:.3} s", mine.seconds / seconds));
        println!(
            "| {step} | {theirs} | {mine} | {:.0}× | {} |",
            theirs.seconds / mine.seconds,
            floor.unwrap_or_default()
        );
    }
    Ok(())
}

type Steps = Vec<(&'static str, Cost)>;

/// The cost of each step, and a digest of prod's data as `reader` finds it afterwards.
fn working_day(tool: Tool<'_>, reader: Tool<'_>, project: &Layered) -> Result<(Steps, String)> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    let plan = [&["plan"], APPLY.as_slice()].concat();
    project.write(root)?;
    let mut steps = vec![
        ("first plan", tool.time(root, "2024-01-31T06:00:00", &plan)?),
        ("plan with no changes", tool.median(root, "2024-01-31T07:00:00", &plan)?),
        ("run with nothing due", tool.median(root, "2024-01-31T08:00:00", &["run"])?),
        ("render one model", tool.median(root, "2024-01-31T08:00:00", &["render", "layer0.model0"])?),
    ];
    project.edit(root)?;
    steps.extend([
        ("edit a model, plan dev", tool.time(root, "2024-01-31T09:00:00", &[plan.as_slice(), &["dev"]].concat())?),
        ("promote", tool.time(root, "2024-01-31T10:00:00", &plan)?),
        ("one-day run", tool.time(root, "2024-02-01T06:00:00", &["run"])?),
    ]);
    let digests =
        project.digests().map(|query| shell::read(reader.command(root, "2024-02-01").args(["fetchdf", &query])));
    Ok((steps, digests.collect::<Result<String>>()?))
}
