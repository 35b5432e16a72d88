//! `lsp`, and the note of prod that other commands leave for it.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_core::{Error, ErrorKind, Lineage, Result};
use sqlweir_editor::Host;

use super::{Context, lineage};
use crate::{drivers, printable};

/// The commands that compare the project with the state, or change prod.
const LEAVE_A_NOTE: [&str; 7] = ["adopt", "apply", "destroy", "diff", "plan", "state", "undo"];

pub(super) fn run(context: &Context<'_>) -> Result<ExitCode> {
    let variables = context.variables.clone();
    let host = Host {
        options: context.options()?,
        is_root_given: !context.global.paths.is_empty(),
        open_adapter: Arc::new(move |settings| drivers::open(settings, &variables)),
        clock: &|| context.now(),
        draw,
    };
    match sqlweir_editor::serve(host, std::io::stdin(), &mut std::io::stdout().lock()) {
        Ok(true) => Ok(ExitCode::SUCCESS),
        Ok(false) => Ok(ExitCode::FAILURE),
        Err(error) => Err(Error::new(ErrorKind::Other, format!("cannot write to the editor: {error}"))),
    }
}

fn draw(lineage: &Lineage) -> String {
    printable::unstyled(&lineage::trees(&lineage.nodes, lineage.direction).join("\n"))
}

pub(super) fn leave_note(context: &Context<'_>, command: &str, outcome: &Result<ExitCode>) {
    let is_cut_off = |error: &Error| matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Connection);
    let workspace = context.workspace.get().filter(|_| LEAVE_A_NOTE.contains(&command));
    if let Some(workspace) = workspace.filter(|_| !outcome.as_ref().is_err_and(is_cut_off))
        && let Err(error) = workspace.leave_note(outcome.is_ok())
    {
        // A project that cannot be written to works without it.
        tracing::info!("no note of prod was left for editors: {error}");
    }
}
