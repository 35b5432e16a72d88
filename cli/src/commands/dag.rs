//! `dag`: writes the project's catalogue as a page.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use sqlweir_core::{Error, ErrorKind, Plan, Result, StatusOptions};

use super::Context;
use crate::dag::{Catalogue, ComparedPlan, Standing};
use crate::plan_text::some_of;

/// How many runs of each model the page has.
const RECENT_RUNS: u32 = 5;

#[derive(Args)]
pub(crate) struct Dag {
    /// The HTML file to write
    file: PathBuf,
    /// Draw only these models
    #[arg(long, value_name = "SELECTOR")]
    select_model: Vec<String>,
    /// Colour the changes of a plan that `plan --out` saved
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The environment whose freshness and runs are shown [default: prod]
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Leave out freshness and runs, and do not connect to the warehouse
    #[arg(long = "static", conflicts_with = "environment")]
    is_static: bool,
}

impl Dag {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        if holds_something_else(&self.file) {
            let message = format!("{} exists and is not an HTML page, so it is left as it is", self.file.display());
            let hint = "name the page to write, as in `sqlweir dag graph.html`; `--select-model` chooses the models";
            return Err(Error::new(ErrorKind::Usage, message).with_hint(hint));
        }
        let plan = self.plan.as_ref().map(Plan::read).transpose()?;
        let workspace = context.workspace()?;
        let graph = workspace.graph(&self.select_model)?;
        let checks = workspace.checks()?;
        context.show_warnings();
        if let Some(warning) = &checks.warning {
            context.console.warn(&warning.clone().context("the page lists no tests"));
        }
        let plan = plan.map(|plan| compare(plan, context)).transpose()?;
        let standing = self.standing(context)?;
        let root = fs::canonicalize(context.root()).unwrap_or_default();
        let title = root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let page = crate::dag::page(&Catalogue { title, graph, checks, plan, standing, secrets: workspace.secrets() });
        let folder = self.file.parent();
        let shown = self.file.display();
        folder
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&self.file, page))
            .map_err(|error| Error::new(ErrorKind::Other, format!("cannot write {shown}: {error}")))?;
        context.say(format!("Wrote {shown}. Open it in a browser."))
    }

    /// The page is of use without the warehouse, so only an environment that was asked for has to be read.
    fn standing(&self, context: &Context<'_>) -> Result<Standing> {
        if self.is_static {
            return Ok(Standing::LeftOut);
        }
        let workspace = context.workspace()?;
        let environment = workspace.environment_name(self.environment.as_deref())?;
        if self.environment.is_some() {
            return read_standing(environment, context);
        }
        let read = workspace.environments().and_then(|all| match all.iter().any(|one| one.name == environment) {
            true => read_standing(environment, context),
            false => Ok(Standing::Unplanned(environment)),
        });
        match read {
            Err(error) if error.kind() != ErrorKind::Cancelled => {
                let warning = error.context("the page has no freshness or runs");
                context.console.warn(&warning.with_hint("`--static` leaves them out without asking the warehouse"));
                Ok(Standing::Unreadable)
            }
            read => read,
        }
    }
}

fn read_standing(environment: String, context: &Context<'_>) -> Result<Standing> {
    let workspace = context.workspace()?;
    let mut options = StatusOptions::default();
    options.environment = Some(environment);
    let status = workspace.status(&options)?;
    let runs = workspace.recent_runs(&status.environment, RECENT_RUNS)?;
    Ok(Standing::Read { at: context.now()?, status, runs })
}

fn compare(plan: Plan, context: &Context<'_>) -> Result<ComparedPlan> {
    let differing = context.workspace()?.differing_from(&plan)?;
    if !differing.is_empty() {
        let message = format!("the files differ from the plan in {}", some_of(&differing, ToString::to_string));
        let hint = "the page has the graph and SQL of the files, and the changes of the plan; save the plan again";
        context.console.warn(&Error::new(ErrorKind::Outdated, message).with_hint(hint));
    }
    Ok(ComparedPlan { plan, differing })
}

fn holds_something_else(path: &Path) -> bool {
    const START: &[u8] = b"<!doctype html>";
    let is_named_so =
        path.extension().is_some_and(|end| ["html", "htm"].iter().any(|html| end.eq_ignore_ascii_case(html)));
    let mut start = [0; START.len()];
    !is_named_so
        && fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() > 0)
        && !(File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == START)
}
