//! `create_external_models`.

use clap::Args;
use sqlweir_core::{ExternalOptions, Result};

use super::Context;
use crate::console::BOLD;

#[derive(Args)]
pub(crate) struct CreateExternalModels {
    /// Fail, and write nothing, if a table cannot be described
    #[arg(long)]
    strict: bool,
}

impl CreateExternalModels {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let mut options = ExternalOptions::default();
        options.strict = self.strict;
        let report = context.workspace()?.create_external_models(&options)?;
        report.warnings.iter().for_each(|warning| context.console.warn(warning));
        for (table, change) in &report.changes {
            context.console.print(format!("{BOLD}{table}{BOLD:#}: {change}"));
        }
        match report.changes.is_empty() {
            true => context.say(format!("Nothing was written to {}.", report.path)),
            false => context.say(format!("Wrote {}.", report.path)),
        }
    }
}
