//! `cargo xtask release-check`: the checks that compile the workspace many times over, or install much.

mod commands;
mod packages;
mod project;
#[expect(clippy::unwrap_used, reason = "it belongs to the adapter's tests")]
#[path = "../../../adapters/redshift/tests/redshift/relay.rs"]
mod redshift;
mod releases;
mod upgrade;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::packages::Packages;
use self::releases::Release;
use crate::{dist, faults, schedulers, shell, slim, test};

const ACTIONLINT: &str = "1.7.12";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Run only these [default: all]
    #[arg(value_name = "PART")]
    parts: Vec<Part>,
    #[command(flatten)]
    packer: dist::Packer,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The GitHub workflows pass actionlint
    Workflows,
    /// The VS Code extension can be packed
    Extension,
    /// The unpacked archive plans a new project
    Archive,
    /// So does the wheel, in a new virtual environment
    Wheel,
    /// So does each plugin, on its test engine
    Plugins,
    /// So does the last commit, installed with `cargo install --git`
    Install,
    /// The commands and flags of each release are accepted
    OldCommands,
    /// The state and a saved plan of each release open, and rebuild nothing
    OldState,
    /// The plugins of each release load, and plan a new project
    OldPlugins,
    /// The SQLite adapter of each release compiles unchanged, and plans a new project
    OldExample,
    /// Each feature of the CLI compiles alone
    Features,
    /// The slim build is within its bound
    Size,
    /// The schema of config.yaml has the keys of every adapter
    Schema,
    /// Faults leave prod whole on MySQL and Trino
    Faults,
    /// Trino passes the whole conformance suite
    Trino,
    /// So does BigQuery's emulator
    Bigquery,
    /// The wheel works beside Dagster and Airflow
    Schedulers,
}

/// A part that fails does not stop the others, since each may have waited for a long build.
pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let parts = if arguments.parts.is_empty() { Part::value_variants() } else { &arguments.parts };
    let mut packages = Packages::new(&arguments.packer)?;
    let mut summary = String::new();
    let mut failed = Vec::new();
    for part in parts {
        let name = part.to_possible_value().context("a part has no name")?.get_name().to_owned();
        eprintln!("== {name}");
        let began = Instant::now();
        let outcome = check(*part, &mut packages);
        let verdict = if outcome.is_ok() { "passed" } else { "FAILED" };
        let line = format!("{name:<14}{verdict}{:>6} s\n", began.elapsed().as_secs());
        if let Err(error) = outcome {
            eprintln!("error: {error:#}");
            failed.push(name);
        }
        eprintln!("{line}");
        summary += &line;
    }
    eprint!("{summary}");
    ensure!(failed.is_empty(), "to try again: cargo xtask release-check {}", failed.join(" "));
    Ok(())
}

fn check(part: Part, packages: &mut Packages<'_>) -> Result<()> {
    let mut on_each_release = |check: fn(&Release, &std::path::Path) -> Result<()>| {
        let binary = packages.binary()?;
        Release::all()?.iter().try_for_each(|release| check(release, &binary).context(release.version))
    };
    match part {
        Part::Workflows => lint_workflows(),
        Part::Extension => packages.packer.extension().map(drop),
        Part::Archive => packages.check_archive(),
        Part::Wheel => packages.check_wheel(),
        Part::Plugins => packages.check_plugins(),
        Part::Install => packages.check_install(),
        Part::OldCommands => on_each_release(commands::check),
        Part::OldState => on_each_release(upgrade::check),
        Part::OldPlugins => on_each_release(Release::check_plugins),
        Part::OldExample => on_each_release(Release::check_example),
        Part::Features => slim::run(&slim::Arguments { feature: None, size: false }),
        Part::Size => slim::check_size(),
        Part::Schema => {
            let mut tests = shell::cargo(["test", "--package=sqlweir", "--bins", "--features=all-adapters"]);
            shell::run(tests.arg("config_schema"))
        }
        Part::Faults => faults::run(),
        Part::Trino => whole_suite("trino"),
        Part::Bigquery => whole_suite("bigquery"),
        Part::Schedulers => {
            let wheel = packages.program()?.wheel.clone();
            schedulers::run(&schedulers::Arguments { scheduler: None, wheel: Some(wheel) })
        }
    }
}

fn whole_suite(adapter: &str) -> Result<()> {
    test::run(&test::Arguments { adapter: Some(adapter.into()), rest: Vec::new() })
}

fn lint_workflows() -> Result<()> {
    let environment = shell::cache("actionlint")?.join(ACTIONLINT);
    let actionlint = shell::from_conda(&[&format!("actionlint={ACTIONLINT}")], &environment, "bin/actionlint");
    shell::run(Command::new(actionlint.context("this part needs micromamba")?).current_dir(shell::root()))
}
