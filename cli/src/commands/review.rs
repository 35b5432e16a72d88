//! What the commands that have a plan do with it: show it, ask, apply it and report.

use std::process::ExitCode;

use clap::Args;
use sqlweir_core::{Error, ErrorKind, Plan, Result, Workspace};

use super::Context;
use crate::console::{GREEN, count};
use crate::output::{Format, json, markdown};
use crate::plan_text::{self, Diffs};
use crate::progress::Progress;

/// With `--detailed-exitcode`, the exit code for a plan that has changes.
const HAS_CHANGES: u8 = 2;

#[derive(Args)]
pub(crate) struct Review {
    /// Apply the plan without asking
    #[arg(long)]
    auto_apply: bool,
    /// Show the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Show the plan's stages and their SQL, and write nothing
    #[arg(long)]
    pub(super) explain: bool,
    #[command(flatten)]
    pub(super) presentation: Presentation,
}

#[derive(Args)]
pub(crate) struct Presentation {
    /// Do not show the diff of each model
    #[arg(long)]
    no_diff: bool,
    /// Exit with 0 if there is nothing to do, 2 if there is or was, and 1 on any error
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Consent {
    Given,
    ToBeAsked,
    Withheld,
}

impl Review {
    pub(super) fn consent(&self, context: &Context<'_>) -> Result<Consent> {
        Ok(match () {
            () if self.dry_run || self.explain => Consent::Withheld,
            () if self.auto_apply => Consent::Given,
            () if context.console.format != Format::Text => Consent::Withheld,
            () if context.workspace()?.applies_automatically() => Consent::Given,
            () => Consent::ToBeAsked,
        })
    }
}

impl Presentation {
    pub(super) fn diffs(&self, workspace: &Workspace) -> Diffs {
        if self.no_diff || workspace.hides_diffs() { Diffs::Hidden } else { Diffs::Shown }
    }

    /// `if_empty` is what to say of a plan that has nothing to do.
    pub(super) fn conclude(
        &self,
        context: &Context<'_>,
        plan: &Plan,
        consent: Consent,
        if_empty: &str,
    ) -> Result<ExitCode> {
        let workspace = context.workspace()?;
        let console = context.console;
        let diffs = self.diffs(workspace);
        let report = |is_applied, progress: Option<&Progress>, text: &str, ending: &str| {
            context.emit_markdown(|| markdown::plan(plan, diffs, ending));
            context.emit(&json::plan(plan, is_applied, progress), text)
        };
        context.show_warnings();
        plan.warnings.iter().for_each(|warning| console.warn(warning));
        if plan.is_empty() {
            plan.waits.iter().for_each(|wait| console.note(wait));
            return report(false, None, if_empty, "").map(|()| ExitCode::SUCCESS);
        }
        console.print(plan_text::plan(plan, diffs) + "\n");
        context
            .check_warnings("nothing was changed")
            .or_else(|error| report(false, None, "", "Not applied.").and(Err(error)))?;
        let is_wanted = match consent {
            Consent::Given => true,
            Consent::Withheld => false,
            // Applying is what says that categories are missing.
            Consent::ToBeAsked if !plan.uncategorized.is_empty() => true,
            Consent::ToBeAsked => {
                // A script that asks for the exit code wants to know of changes, and has nobody to answer.
                let answer = context.prompt().confirm("Apply this plan?").or(self.detailed_exitcode.then_some(false));
                answer.ok_or_else(unanswered)?
            }
        };
        if is_wanted {
            let (outcome, progress) =
                Progress::of(console, |observer| crate::listeners::apply(workspace, plan, observer));
            let summary = outcome
                .or_else(|error| report(false, Some(&progress), "", "**Applying it failed.**").and(Err(error)))?;
            let batches = count(summary.batches, "batch", "batches");
            let savings = progress.savings();
            let text = format!("{GREEN}Applied the plan to {}{GREEN:#}: {batches}.{savings}", plan.environment);
            report(true, Some(&progress), &text, "**Applied.**")?;
        } else {
            report(false, None, "Nothing was changed.", "Not applied.")?;
        }
        Ok(if self.detailed_exitcode { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
    }
}

pub(super) fn unanswered() -> Error {
    Error::new(ErrorKind::Usage, "there was no answer, so nothing was changed")
        .with_hint("`--auto-apply` applies without asking")
}
