//! `format`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use sqlweir_core::{Error, ErrorKind, FormatOptions, Result};

use super::Context;
use crate::console::count;

#[derive(Args)]
pub(crate) struct Format {
    /// Files or folders [default: every SQL model and audit]
    #[arg(value_name = "PATHS")]
    pub(super) files: Vec<PathBuf>,
    /// Write nothing, and exit with 1 if a file is not formatted
    #[arg(long)]
    check: bool,
    /// The width at which lines wrap
    #[arg(long, value_name = "N")]
    max_text_width: Option<usize>,
    /// The spaces in front of what stands under a keyword
    #[arg(long, value_name = "N")]
    pad: Option<usize>,
    /// The spaces in front of what stands between brackets
    #[arg(long, value_name = "N")]
    indent: Option<usize>,
    /// Put commas at the start of lines
    #[arg(long)]
    leading_comma: bool,
    /// The case of well-known functions
    #[arg(long, value_enum, value_name = "CASE", ignore_case = true)]
    normalize_functions: Option<Case>,
    /// End every file with a line ending
    #[arg(long)]
    append_newline: bool,
    #[arg(short, long, hide = true)]
    transpile: Option<String>,
    #[arg(long, hide = true)]
    normalize: bool,
    #[arg(long, hide = true)]
    rewrite_casts: bool,
    #[arg(long, hide = true)]
    no_rewrite_casts: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    Upper,
    Lower,
}

impl Format {
    pub(crate) fn run(self, context: &Context<'_>) -> Result<()> {
        let options = self.options()?;
        let report = context.workspace()?.format(&options)?;
        context.show_warnings();
        report.warnings.iter().for_each(|warning| context.console.warn(warning));
        report.errors.iter().for_each(|error| context.console.error(error));
        let verb = if options.check { "Would format" } else { "Formatted" };
        report.changed.iter().for_each(|path| context.console.print(format!("{verb} {path}")));
        let files = |number: usize| count(number, "file", "files");
        let left_out = if report.left_out > 0 { format!(", {} left out", report.left_out) } else { String::new() };
        context.say(format!(
            "{verb} {}: {} formatted already{left_out}.",
            files(report.changed.len()),
            report.unchanged
        ))?;
        if !report.errors.is_empty() {
            let message = format!("{} could not be formatted", count(report.errors.len(), "file", "files"));
            return Err(Error::new(ErrorKind::Project, message));
        }
        if options.check && !report.changed.is_empty() {
            let message = format!("{} not formatted", count(report.changed.len(), "file is", "files are"));
            return Err(Error::new(ErrorKind::Project, message).with_hint("run `sqlweir format`"));
        }
        Ok(())
    }

    fn options(self) -> Result<FormatOptions> {
        let rewrites = [
            ("--transpile", self.transpile.is_some()),
            ("--normalize", self.normalize),
            ("--rewrite-casts", self.rewrite_casts),
        ];
        if let Some((flag, _)) = rewrites.iter().find(|(_, is_given)| *is_given) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("`{flag}` would rewrite SQL, and so change fingerprints"),
            )
            .with_hint("leave it out: `sqlweir format` changes only layout"));
        }
        let mut options = FormatOptions::default();
        options.paths = self.files;
        options.check = self.check;
        options.pad = self.pad;
        options.indent = self.indent;
        options.max_text_width = self.max_text_width;
        options.leading_comma = self.leading_comma.then_some(true);
        options.append_newline = self.append_newline.then_some(true);
        options.lower_case_functions = self.normalize_functions.map(|case| case == Case::Lower);
        Ok(options)
    }
}
