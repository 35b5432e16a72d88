//! `audit` and `lint`.

use clap::Args;
use sqlweir_core::{AuditOptions, Error, ErrorKind, Result};

use super::Context;
use crate::arguments::Window;
use crate::console::{GREEN, RED, count};
use crate::output::json;

#[derive(Args)]
pub(crate) struct Audit {
    /// Audit only these models
    #[arg(long, value_name = "SELECTOR")]
    model: Vec<String>,
    /// Audit this environment as it was planned, rather than the project's files
    #[arg(long, visible_alias = "env", value_name = "NAME")]
    environment: Option<String>,
    #[command(flatten)]
    window: Window,
}

impl Audit {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let mut options = AuditOptions::default();
        options.models = self.model;
        options.environment = self.environment;
        options.start = self.window.start;
        options.end = self.window.end;
        let results = context.workspace()?.audit(&options, context.console)?;
        context.emit(&json::audits(&results), "")?;
        for result in &results {
            let verdict = if result.failure.is_some() {
                format!("{RED}failed{RED:#}")
            } else {
                format!("{GREEN}passed{GREEN:#}")
            };
            context.console.print(format!("{verdict} {} on {}", result.audit, result.model));
        }
        let failures: Vec<_> = results.iter().filter_map(|result| result.failure.as_ref()).collect();
        failures.iter().for_each(|failure| context.console.error(failure));
        let all = count(results.len(), "audit", "audits");
        match failures.len() {
            0 => context.say(format!("{all} passed.")),
            failed => Err(Error::new(ErrorKind::Audit, format!("{failed} of {all} failed"))),
        }
    }
}

#[derive(Args)]
pub(crate) struct Lint {
    /// Check only these models
    #[arg(long, visible_alias = "models", value_name = "SELECTOR")]
    model: Vec<String>,
    /// Accepted for scripts that were written for SQLMesh. Linting reads only the files, and needs no index
    #[arg(long, hide = true, alias = "use-project-index", action = clap::ArgAction::Count)]
    local: u8,
}

impl Lint {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let warnings = context.workspace()?.lint(&self.model)?;
        warnings.iter().for_each(|warning| context.console.warn(warning));
        context.say(format!("No errors, {}.", count(warnings.len(), "warning", "warnings")))
    }
}
