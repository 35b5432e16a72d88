//! `plan` and `diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use sqlweir_core::{Backfill, Category, Error, ErrorKind, PlanOptions, Result};

use super::Context;
use super::report::Report;
use super::review::{Consent, Review, unanswered};
use crate::arguments::{Verbosity, Window};
use crate::output::{Format, json, markdown};
use crate::plan_text::{self, Diffs};

#[derive(Args)]
pub(crate) struct Plan {
    /// The environment to change [default: prod]
    environment: Option<String>,
    #[command(flatten)]
    review: Review,
    /// Save the plan for `sqlweir apply`, and change nothing
    #[arg(long, value_name = "FILE", conflicts_with = "auto_apply")]
    out: Option<PathBuf>,
    /// Print one Markdown comment for a pull request: the plan for prod, and this environment's audits and data
    #[arg(long, requires = "environment", conflicts_with_all = ["out", "explain", "restate_model", "no_auto_categorization"])]
    pub(crate) report: bool,
    /// Fail rather than ask for a change's category
    #[arg(long)]
    no_prompts: bool,
    /// Ask for each change's category
    #[arg(long)]
    no_auto_categorization: bool,
    /// The environment that a new one starts from [default: prod]
    #[arg(long, value_name = "ENVIRONMENT")]
    create_from: Option<String>,
    /// Give a dev environment a view of every model
    #[arg(long)]
    include_unmodified: bool,
    /// Take only the changes to these models
    #[arg(long, value_name = "SELECTOR")]
    select_model: Vec<String>,
    /// Rebuild every descendant of an edited model, whichever of its columns they read
    #[arg(long, conflicts_with = "forward_only")]
    rebuild_descendants: bool,
    /// Replace tables and views that sqlweir did not make and that have a model's name
    #[arg(long)]
    replace_existing: bool,
    /// Do not run the unit tests first
    #[arg(long)]
    skip_tests: bool,
    /// Do not run the linter first
    #[arg(long)]
    skip_linter: bool,
    /// Run only the unit tests of the models that the plan changes or computes
    #[arg(long, conflicts_with = "skip_tests")]
    test_changed_only: bool,
    /// Show diffs of the SQL with its macros and variables expanded
    #[arg(long)]
    diff_rendered: bool,
    #[command(flatten)]
    verbosity: Verbosity,

    #[command(flatten, next_help_heading = "What to compute")]
    window: Window,
    /// Compute these models or tables again, with all that reads them
    #[arg(short, long, value_name = "SELECTOR")]
    restate_model: Vec<String>,
    /// Compute only these models and their ancestors
    #[arg(long, value_name = "SELECTOR")]
    backfill_model: Vec<String>,
    /// Leave missing intervals missing
    #[arg(long, conflicts_with = "empty_backfill")]
    skip_backfill: bool,
    /// Record missing intervals without computing them
    #[arg(long)]
    empty_backfill: bool,
    /// Refuse to publish a table that lacks intervals which the one it replaces has
    #[arg(long)]
    no_gaps: bool,
    /// However late --start is, compute at least this many intervals of each model
    #[arg(long, value_name = "N", default_value_t = 0)]
    min_intervals: u32,
    /// Also compute what has become due since prod last ran
    #[arg(long)]
    run: bool,
    /// With --run, compute every interval that has ended, whatever the crons say
    #[arg(long)]
    ignore_cron: bool,

    /// Keep each changed model's table, and apply the change from now on
    #[arg(long, help_heading = "Forward-only changes")]
    forward_only: bool,
    /// Compute forward-only changes again from this date
    #[arg(long, value_name = "TIME", help_heading = "Forward-only changes")]
    effective_from: Option<String>,
    /// Preview forward-only changes even if the configuration says not to
    #[arg(long, help_heading = "Forward-only changes")]
    enable_preview: bool,
    /// Let these models drop or empty columns, or lose history that their sources no longer have
    #[arg(long, value_name = "SELECTOR", help_heading = "Forward-only changes")]
    allow_destructive_model: Vec<String>,
    /// Let these models add or widen columns
    #[arg(long, value_name = "SELECTOR", help_heading = "Forward-only changes")]
    allow_additive_model: Vec<String>,
}

impl Plan {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<ExitCode> {
        if !self.report {
            return self.carry_out(self.options(), context).map(|(code, _)| code);
        }
        let diffs = self.review.presentation.diffs(context.workspace()?);
        let report = Report { context, options: self.options(), diffs };
        report.write(&|options| self.make(options, context), &|options| self.carry_out(options, context))
    }

    /// Also says whether the environment then has the project's models.
    fn carry_out(&self, options: PlanOptions, context: &Context<'_>) -> Result<(ExitCode, bool)> {
        let workspace = context.workspace()?;
        let consent = if self.out.is_some() { Consent::Withheld } else { self.review.consent(context)? };
        self.warn_of_idle_options(context);
        if consent == Consent::Given {
            workspace.expect_plan(context.console)?;
        }
        let plan = self.make(options, context)?;
        let code = self.review.presentation.conclude(context, &plan, consent, &matches(&plan.environment))?;
        if let Some(file) = &self.out {
            context.check_warnings("the plan was not saved")?;
            workspace.save_plan(&plan, file)?;
            context.console.note(format!("Saved the plan. `sqlweir apply {}` applies it.", file.display()));
        }
        Ok((code, consent == Consent::Given || plan.is_empty()))
    }

    fn warn_of_idle_options(&self, context: &Context<'_>) {
        if self.ignore_cron && !self.run {
            context.console.warn(&Error::new(ErrorKind::Usage, "`--ignore-cron` has no effect without `--run`"));
        }
    }

    /// Plans, and plans again after each answer about a change's category.
    fn make(&self, mut options: PlanOptions, context: &Context<'_>) -> Result<sqlweir_core::Plan> {
        let workspace = context.workspace()?;
        let mut is_tested = self.skip_tests || self.review.explain;
        loop {
            let plan = workspace.plan(&options)?;
            if !std::mem::replace(&mut is_tested, true) {
                let touched = plan.changes.iter().map(|change| &change.model);
                let touched = touched.chain(plan.work.iter().map(|work| &work.model));
                super::test::before_plan(self.test_changed_only.then(|| touched.cloned().collect()), context)?;
            }
            let open = plan.changes.iter().find(|change| plan.uncategorized.contains(&change.model));
            let Some(change) = open.filter(|_| !self.no_prompts && context.console.format == Format::Text) else {
                return Ok(plan);
            };
            context.console.print(plan_text::change(change, 0, Diffs::Shown));
            let question = format!(
                "Is the change to {}\n  [1] breaking: rebuild it and all that reads it\n  [2] non-breaking: rebuild only it\n  \
                 [3] forward-only: keep its table and history\n?",
                change.model
            );
            let category = match context.prompt().ask(&question).ok_or_else(unanswered)?.as_str() {
                "1" | "breaking" => Category::Breaking,
                "2" | "non-breaking" => Category::NonBreaking,
                "3" | "forward-only" => Category::ForwardOnly,
                _ => continue,
            };
            options.categories.insert(change.model.clone(), category);
        }
    }

    fn options(&self) -> PlanOptions {
        let mut options = PlanOptions::default();
        options.environment.clone_from(&self.environment);
        options.create_from.clone_from(&self.create_from);
        options.start.clone_from(&self.window.start);
        options.end.clone_from(&self.window.end);
        options.restate.clone_from(&self.restate_model);
        options.select.clone_from(&self.select_model);
        options.backfill_only.clone_from(&self.backfill_model);
        options.effective_from.clone_from(&self.effective_from);
        options.allow_destructive.clone_from(&self.allow_destructive_model);
        options.allow_additive.clone_from(&self.allow_additive_model);
        options.backfill = match (self.skip_backfill, self.empty_backfill) {
            (true, _) => Backfill::Skip,
            (_, true) => Backfill::Empty,
            _ => Backfill::Compute,
        };
        options.rebuild_descendants = self.rebuild_descendants;
        options.forward_only = self.forward_only;
        options.enable_preview = self.enable_preview;
        options.replace_existing = self.replace_existing;
        options.include_unmodified = self.include_unmodified;
        options.no_gaps = self.no_gaps;
        options.min_intervals = self.min_intervals;
        options.run = self.run;
        options.ignore_cron = self.ignore_cron;
        options.diff_rendered = self.diff_rendered;
        options.manual_categories = self.no_auto_categorization;
        options.skip_linter = self.skip_linter;
        options.explain = self.review.explain;
        options
    }
}

fn matches(environment: &str) -> String {
    format!("No changes: {environment} matches the project.")
}

#[derive(Args)]
pub(crate) struct Diff {
    /// The environment to compare the project with
    environment: String,
}

impl Diff {
    /// Like `diff`, it exits with 1 if there are differences.
    pub(crate) fn run(self, context: &Context<'_>) -> Result<ExitCode> {
        let changes = context.workspace()?.diff(&self.environment)?;
        let result = serde_json::json!({
            "environment": self.environment,
            "has_changes": !changes.is_empty(),
            "changes": json::changes(&changes),
        });
        if changes.is_empty() {
            context.emit_markdown(|| matches(&markdown::span(&self.environment)));
            return context.emit(&result, matches(&self.environment)).map(|()| ExitCode::SUCCESS);
        }
        context.emit_markdown(|| markdown::changes(&changes, Diffs::Shown));
        context.emit(&result, plan_text::changes(&changes, Diffs::Shown)).map(|()| ExitCode::FAILURE)
    }
}
