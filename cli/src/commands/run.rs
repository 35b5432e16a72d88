//! `run` and `check_intervals`.

use std::process::ExitCode;

use clap::Args;
use sqlweir_core::{ErrorKind, Result, RunOptions};

use super::Context;
use crate::arguments::Window;
use crate::console::{GREEN, count};
use crate::output::json;
use crate::plan_text;
use crate::progress::Progress;

#[derive(Args)]
struct Scope {
    /// The environment [default: prod]
    environment: Option<String>,
    #[command(flatten)]
    window: Window,
    /// Only these models
    #[arg(long, value_name = "SELECTOR")]
    select_model: Vec<String>,
}

impl Scope {
    fn options(self) -> RunOptions {
        let mut options = RunOptions::default();
        options.environment = self.environment;
        options.select = self.select_model;
        options.start = self.window.start;
        options.end = self.window.end;
        options
    }
}

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    scope: Scope,
    /// Leave out the ancestors of the selected models
    #[arg(long)]
    no_auto_upstream: bool,
    /// Compute every interval that has ended, whatever the crons say
    #[arg(long)]
    ignore_cron: bool,
    /// Show what would be computed, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not clean up afterwards
    #[arg(long)]
    skip_janitor: bool,
    /// Exit with this code if a plan changes the environment while the run waits for its turn
    #[arg(long, value_name = "CODE")]
    exit_on_env_update: Option<u8>,
}

impl Run {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<ExitCode> {
        let mut options = self.scope.options();
        options.without_ancestors = self.no_auto_upstream;
        options.ignore_cron = self.ignore_cron;
        options.skip_janitor = self.skip_janitor;
        options.stop_if_changed = self.exit_on_env_update.is_some();
        let workspace = context.workspace()?;
        if self.dry_run {
            let due = workspace.due(&options)?;
            due.warnings.iter().for_each(|warning| context.console.warn(warning));
            return context.emit(&json::due(&due), plan_text::due(&due)).map(|()| ExitCode::SUCCESS);
        }
        let (outcome, progress) =
            Progress::of(context.console, |observer| crate::listeners::run(workspace, &options, observer));
        context.emit(&serde_json::json!({"execution": json::execution(&progress)}), "")?;
        let summary = match (outcome, self.exit_on_env_update) {
            (Err(error), Some(code)) if error.kind() == ErrorKind::Outdated => {
                context.console.error(&error);
                return Ok(code.into());
            }
            (outcome, _) => outcome?,
        };
        let savings = progress.savings();
        if options.start.is_some() && summary.batches == 0 && savings.is_empty() && summary.waits.is_empty() {
            context.console.note("A run computes only what is missing. `plan --restate-model` computes history again.");
        }
        context.console.print(match summary.batches {
            0 if savings.is_empty() && summary.waits.is_empty() => "Nothing is due.".to_owned(),
            0 if savings.is_empty() => "Nothing can be computed yet.".to_owned(),
            batches => format!("{GREEN}Finished the run{GREEN:#}: {}.{savings}", count(batches, "batch", "batches")),
        });
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub(crate) struct CheckIntervals {
    #[command(flatten)]
    scope: Scope,
    /// Also list the intervals that signals hold back
    #[arg(long)]
    no_signals: bool,
}

impl CheckIntervals {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let mut options = self.scope.options();
        options.ignore_signals = self.no_signals;
        let mut missing = context.workspace()?.check_intervals(&options)?;
        missing.retain(|missing| !missing.ranges.is_empty());
        let models = missing.iter().map(
            |missing| serde_json::json!({"model": missing.model.to_string(), "ranges": json::ranges(&missing.ranges)}),
        );
        context.emit(&serde_json::json!({"missing": Vec::from_iter(models)}), "")?;
        if missing.is_empty() {
            return context.say("No intervals are missing.");
        }
        let rows = missing.iter().map(|missing| vec![missing.model.to_string(), missing.ranges.to_string()]);
        context.console.table(&["model", "missing"], rows);
        Ok(())
    }
}
