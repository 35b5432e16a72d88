//! Development tasks: `cargo xtask --help`.
#![expect(clippy::print_stderr, reason = "tasks report their progress")]

mod bench;
mod dist;
mod engines;
mod faults;
mod layers;
mod new_adapter;
mod page;
mod plugin;
mod python;
mod release_check;
mod schedulers;
mod schemas;
mod shell;
mod slim;
mod test;
mod vscode;

use clap::Parser;

/// Development tasks of sqlweir.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start the engines that the tests need, run the tests, and stop the engines
    Test(test::Arguments),
    /// Fail and crash commands at each of their statements on a real server, which takes many minutes
    Faults,
    /// Write the crate of a new adapter in adapters/NAME
    NewAdapter(new_adapter::Arguments),
    /// Build an adapter as a shared library, and print its path
    Plugin(plugin::Arguments),
    /// Check that each feature of the CLI compiles alone, that slim builds stay slim, and that one runs a plugin
    Slim(slim::Arguments),
    /// Run what is too slow for every change: the packages, the promises to earlier releases, and the slow tests
    ReleaseCheck(release_check::Arguments),
    /// Test the wheel's Python with the real Dagster and Airflow
    Schedulers(schedulers::Arguments),
    /// Check OpenLineage's events and dbt's artifacts against their published schemas
    Schemas(schemas::Arguments),
    /// Fail if a module of core imports from a layer above its own
    Layers,
    /// Type-check and lint the script of the `dag` page, which needs Node.js
    Page,
    /// Type-check and lint the VS Code extension, and test the schema of config.yaml, which needs Node.js
    Vscode,
    /// Lint, type-check and test the Python package
    Python,
    /// Time sqlweir, SQLMesh and DuckDB alone on a generated project
    Bench(bench::Arguments),
    /// Build the archive, the wheel, the plugins and the VS Code extension for this machine's system
    Dist(dist::Arguments),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test(arguments) => test::run(&arguments),
        Task::Faults => faults::run(),
        Task::NewAdapter(arguments) => new_adapter::run(&arguments),
        Task::Plugin(arguments) => plugin::run(&arguments),
        Task::Slim(arguments) => slim::run(&arguments),
        Task::ReleaseCheck(arguments) => release_check::run(&arguments),
        Task::Schedulers(arguments) => schedulers::run(&arguments),
        Task::Schemas(arguments) => schemas::run(&arguments),
        Task::Layers => layers::run(),
        Task::Page => page::run(),
        Task::Vscode => vscode::run(),
        Task::Python => python::run(),
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Dist(arguments) => dist::run(&arguments),
    }
}
