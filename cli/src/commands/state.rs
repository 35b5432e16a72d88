//! `state export` and `state import`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use sqlweir_core::{ChangedTables, Error, ErrorKind, Result, StateExportOptions, StateFile, StateImportOptions};

use super::Context;
use crate::console::count;

#[derive(Subcommand)]
pub(crate) enum State {
    /// Write the state to a file
    Export(Export),
    /// Read a file that `state export` wrote into the state
    Import(Import),
}

#[derive(Args)]
pub(crate) struct Export {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output_file: PathBuf,
    /// Export only this environment and prod. It can be repeated
    #[arg(long, value_name = "NAME")]
    environment: Vec<String>,
    #[arg(long, hide = true)]
    local: bool,
    /// Replace the file without asking
    #[arg(long)]
    no_confirm: bool,
}

#[derive(Args)]
pub(crate) struct Import {
    /// The file to read
    #[arg(short, long, value_name = "FILE")]
    input_file: PathBuf,
    /// Take environments back to what the file has, and remove those that it lacks
    #[arg(long)]
    replace: bool,
    /// What to do about tables that have changed since the export, where no record says how
    #[arg(long, value_enum, value_name = "ACTION", default_value = "refuse")]
    changed_tables: Action,
    /// Do not ask
    #[arg(long)]
    no_confirm: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    /// Import nothing
    Refuse,
    /// Have the next run compute them again from their sources
    Rebuild,
    /// Take them to hold what the file says
    Keep,
}

impl State {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        match self {
            Self::Export(command) => command.run(context),
            Self::Import(command) => command.run(context),
        }
    }
}

impl Export {
    fn run(self, context: &Context<'_>) -> Result<()> {
        if self.local {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "`--local` is not supported: only what is applied is state",
            )
            .with_hint("`sqlweir ls --output json` describes the project's files"));
        }
        let workspace = context.workspace()?;
        let path = self.output_file.display();
        if !self.no_confirm && self.output_file.is_file() {
            confirm(context, &format!("Replace {path}?"), "nothing was exported")?;
        }
        let mut options = StateExportOptions::default();
        options.environments = self.environment;
        let file = workspace.export_state(&self.output_file, &options, context.console)?;
        context.say(format!("Exported {} to {path}.", contents(&file)))
    }
}

impl Import {
    fn run(self, context: &Context<'_>) -> Result<()> {
        let workspace = context.workspace()?;
        if !self.no_confirm {
            let file = workspace.inspect_state_file(&self.input_file)?;
            let effect = match self.replace {
                true => "Environments go back to that, and any others are removed with their views",
                false => "It is merged into the state",
            };
            let question =
                format!("The file has {}, as of {} UTC. {effect}. Go on?", contents(&file), file.exported_at);
            confirm(context, &question, "nothing was imported")?;
        }
        let mut options = StateImportOptions::default();
        options.replace = self.replace;
        options.changed_tables = match self.changed_tables {
            Action::Refuse => ChangedTables::Refuse,
            Action::Rebuild => ChangedTables::Rebuild,
            Action::Keep => ChangedTables::Keep,
        };
        let file = workspace.import_state(&self.input_file, &options, context.console)?;
        context.say(format!("Imported {} from {}.", contents(&file), self.input_file.display()))
    }
}

fn confirm(context: &Context<'_>, question: &str, refusal: &str) -> Result<()> {
    match context.prompt().confirm(question) {
        Some(true) => Ok(()),
        _ => Err(Error::new(ErrorKind::Refused, refusal).with_hint("`--no-confirm` goes on without asking")),
    }
}

fn contents(file: &StateFile) -> String {
    let environments = count(file.environments.len(), "environment", "environments");
    let names =
        if file.environments.is_empty() { String::new() } else { format!(" ({})", file.environments.join(", ")) };
    format!("{environments}{names} and {}", count(file.tables, "table", "tables"))
}
