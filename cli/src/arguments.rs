//! The command line. Names follow SQLMesh's, so that scripts written for it keep working.

use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};

use crate::commands::{
    adopt, apply, audit, clean, dag, export, external, format, history, init, inspect, lineage, list, plan, run, runs,
    status, table_diff, test,
};
use crate::output::Format;

/// Plans, builds and promotes SQL models. It reads SQLMesh projects as they are.
#[derive(Parser)]
#[command(name = "sqlweir", version, max_term_width = 110)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// The project's folder, once for each of several [default: the current one, or the project that it is in]
    #[arg(short, long = "paths", visible_alias = "path", value_name = "FOLDER", global = true)]
    pub(crate) paths: Vec<PathBuf>,
    /// The gateway to use, in place of the configuration's default
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) gateway: Option<String>,
    /// The time to take as now, such as 2024-01-04T06:00:00, in UTC
    #[arg(long, value_name = "TIME", env = "SQLWEIR_EXECUTION_TIME", global = true)]
    pub(crate) execution_time: Option<String>,
    /// A file to read in place of the project's .env
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) dotenv: Option<PathBuf>,
    /// The form of what is printed on stdout
    #[arg(long, value_enum, value_name = "FORM", default_value_t, global = true)]
    pub(crate) output: Format,
    /// Do not show warnings
    #[arg(long, global = true)]
    pub(crate) ignore_warnings: bool,
    /// Exit with 1 if there is a warning. A plan that has one is neither applied nor saved
    #[arg(long, global = true)]
    pub(crate) fail_on_warnings: bool,
    /// The object of config.py to use [default: config]
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) config: Option<String>,
    /// Also log the queries of the state and the catalog, and keep the log of an idle command
    #[arg(long, global = true)]
    pub(crate) debug: bool,
    /// Also print the log
    #[arg(long, global = true)]
    pub(crate) log_to_stdout: bool,
    /// The folder for log files [default: logs in the project]
    #[arg(long, global = true, value_name = "FOLDER")]
    pub(crate) log_file_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
#[command(rename_all = "snake_case")]
pub(crate) enum Command {
    /// Create a project
    Init(init::Init),
    /// Show what it takes to make an environment match the project, and apply it
    Plan(Box<plan::Plan>),
    /// Apply a plan that `plan --out` saved
    Apply(apply::Apply),
    /// Return an environment to an earlier entry of its history
    Undo(history::Undo),
    /// Show who changed what in an environment, and when
    History(history::History),
    /// Compute the intervals that are due
    Run(run::Run),
    /// Show what the latest commands that wrote have done, or one of them in full
    Runs(runs::Runs),
    /// Show whether each model is fresh, late, failed, blocked or waiting, and why
    Status(status::Status),
    /// Show how the project differs from an environment
    Diff(plan::Diff),
    /// List models, parents first
    Ls(list::List),
    /// Run audits on what is built
    Audit(audit::Audit),
    /// Run unit tests
    Test(test::Test),
    /// Write a unit test from rows of the warehouse
    CreateTest(test::CreateTest),
    /// Write the columns of the tables that models read to external_models.yaml
    CreateExternalModels(external::CreateExternalModels),
    /// Check the models against the configuration's lint rules
    Lint(audit::Lint),
    /// Lay out the SQL of models and audits, without changing what a plan sees
    Format(format::Format),
    /// Print a model's query with its macros expanded
    Render(inspect::Render),
    /// Run a model's query and print some of its rows, without storing them
    Evaluate(inspect::Evaluate),
    /// Run a SQL statement on the warehouse and print its rows
    Fetchdf(inspect::Fetchdf),
    /// Compare the schemas and rows of two environments or two tables
    TableDiff(Box<table_diff::TableDiff>),
    /// Show what a model or a column is computed from, or goes into
    Lineage(lineage::Lineage),
    /// Write the graph and catalogue of the models as an HTML page that works offline
    Dag(dag::Dag),
    /// Write an environment's models, columns and results for a catalogue to read
    Export(export::Export),
    /// Show the intervals that an environment lacks
    CheckIntervals(run::CheckIntervals),
    /// Print the name of the physical table behind a model
    TableName(inspect::TableName),
    /// List the environments
    Environments,
    /// Describe the project and test its connections
    Info(inspect::Info),
    /// Check, in scratch schemas, that the warehouse does what sqlweir expects of it
    #[command(name = "check-warehouse", alias = "check_warehouse")]
    CheckWarehouse,
    /// List the warehouses that this binary can use
    Adapters,
    /// Mark an environment as expired
    Invalidate(clean::Invalidate),
    /// Remove expired environments and unused tables
    Janitor(clean::Janitor),
    /// Remove every environment, table and view that sqlweir made, and its state
    Destroy(clean::Destroy),
    /// Back the state up, restore it, or move it to another database
    #[command(subcommand)]
    State(crate::commands::state::State),
    /// Take over the prod that SQLMesh has deployed, without computing it again
    Adopt(adopt::Adopt),
    /// Remove the project's cache
    Clean,
    /// Do nothing: the state is upgraded when it is first written
    #[command(hide = true)]
    Migrate,
    /// Serve an editor as a language server, on stdin and stdout
    Lsp {
        /// Accepted because editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(external_subcommand)]
    Other(Vec<String>),
}

#[derive(Args)]
pub(crate) struct Window {
    /// The first day or moment, such as 2024-01-31 or '3 days ago'
    #[arg(short, long, value_name = "TIME")]
    pub(crate) start: Option<String>,
    /// The last day or moment
    #[arg(short, long, value_name = "TIME")]
    pub(crate) end: Option<String>,
}

#[derive(Args)]
pub(crate) struct Verbosity {
    /// Show more
    #[arg(short, long, action = ArgAction::Count)]
    pub(crate) verbose: u8,
}
