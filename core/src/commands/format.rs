//! `format`.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Commands;
use crate::base::source::Fragment;
use crate::format::{self, Outcome};
use crate::project::config::Style;
use crate::project::{excerpt, text};
use crate::{Error, Result};

/// Which files to lay out, and how. What is not set comes from the configuration's `format` section.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FormatOptions {
    /// Files and folders. With none, every SQL model and audit is meant.
    pub paths: Vec<PathBuf>,
    /// Write nothing.
    pub check: bool,
    /// The spaces in front of what stands under a keyword.
    pub pad: Option<usize>,
    /// The spaces in front of what stands between brackets.
    pub indent: Option<usize>,
    /// The width at which lines wrap.
    pub max_text_width: Option<usize>,
    /// Whether commas start lines.
    pub leading_comma: Option<bool>,
    /// Whether every file ends in a line ending.
    pub append_newline: Option<bool>,
    /// Whether well-known functions are in lower case rather than upper.
    pub lower_case_functions: Option<bool>,
}

/// What `format` did, or with `check` would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FormatReport {
    /// The files that were not formatted, relative to the project.
    pub changed: Vec<String>,
    /// How many were formatted already.
    pub unchanged: usize,
    /// How many have `formatting false`, or start with no block.
    pub left_out: usize,
    /// Why some files could not be formatted. Each is as it was.
    pub errors: Vec<Error>,
    /// Paths and settings that had no effect.
    pub warnings: Vec<Error>,
}

impl FormatOptions {
    fn over(&self, configured: &Style) -> Result<Style> {
        let number = |flag: &str, given: Option<usize>, range: RangeInclusive<usize>| match given {
            Some(number) if !range.contains(&number) => {
                Err(Error::usage(format!("{flag} takes a number from {} to {}", range.start(), range.end())))
            }
            _ => Ok(given),
        };
        Ok(Style {
            pad: number("--pad", self.pad, Style::STEPS)?.unwrap_or(configured.pad),
            indent: number("--indent", self.indent, Style::STEPS)?.unwrap_or(configured.indent),
            width: number("--max-text-width", self.max_text_width, Style::WIDTHS)?.unwrap_or(configured.width),
            leading_comma: self.leading_comma.unwrap_or(configured.leading_comma),
            append_newline: self.append_newline.unwrap_or(configured.append_newline),
            lower_case_functions: self.lower_case_functions.unwrap_or(configured.lower_case_functions),
            normalize: configured.normalize,
        })
    }
}

impl Commands {
    pub(crate) fn format(&self, options: &FormatOptions) -> Result<FormatReport> {
        let config = &self.engine.config;
        let style = options.over(config.style.as_ref().map_err(Error::clone)?)?;
        let mut report = FormatReport::default();
        if style.normalize {
            let warning =
                Error::unsupported("`format.normalize` is ignored: the case of a name is part of a fingerprint");
            report.warnings.push(warning.with_hint("remove it"));
        }
        let paths = chosen(excerpt::sql_files(config)?, &options.paths, &mut report.warnings)?;
        let read: Vec<_> = paths.par_iter().map(|path| text::read(&config.root, path)).collect();
        let files: Vec<_> =
            read.into_iter().filter_map(|file| file.map_err(|error| report.errors.push(error)).ok()).collect();
        let write = |(file, outcome): (&Fragment, Result<Outcome>)| match outcome? {
            Outcome::Changed(new) if !options.check => {
                text::rewrite(&config.root, file, &new.text).map(|()| Outcome::Changed(new))
            }
            outcome => Ok(outcome),
        };
        let outcomes = format::files(&files, &style, config, self.engine.language());
        for outcome in files.par_iter().zip(outcomes).map(write).collect::<Vec<_>>() {
            match outcome {
                Ok(Outcome::Changed(new)) => report.changed.push(new.path.to_string()),
                Ok(Outcome::Unchanged) => report.unchanged += 1,
                Ok(Outcome::LeftOut) => report.left_out += 1,
                Err(error) => report.errors.push(error),
            }
        }
        Ok(report)
    }

    pub(crate) fn format_text(&self, path: &Path, text: &str) -> Result<String> {
        format::text(path, text, &self.engine.config, self.engine.language())
    }
}

/// The files that are among the given paths or under them. A file that several links lead to is taken once.
fn chosen(mut files: Vec<PathBuf>, given: &[PathBuf], warnings: &mut Vec<Error>) -> Result<Vec<PathBuf>> {
    let resolve = |path: &PathBuf| {
        path.canonicalize().map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))
    };
    let wanted = given.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let all_wanted: HashSet<&Path> = wanted.iter().map(PathBuf::as_path).collect();
    let real: Vec<_> = files.par_iter().map(|file| resolve(file).unwrap_or_else(|_| file.clone())).collect();
    let mut found = HashSet::new();
    let mut seen = HashSet::new();
    let mut real = real.iter();
    files.retain(|_| {
        let Some(file) = real.next() else { return false };
        let matches: Vec<_> = file.ancestors().filter(|path| all_wanted.contains(path)).collect();
        found.extend(matches.iter().copied());
        (given.is_empty() || !matches.is_empty()) && seen.insert(file)
    });
    for (path, _) in given.iter().zip(&wanted).filter(|(_, real)| !found.contains(real.as_path())) {
        let warning = Error::usage(format!("{} has no SQL model or audit of this project", path.display()));
        warnings.push(warning.with_hint("only the files of `models` and `audits` that are not ignored are formatted"));
    }
    Ok(files)
}
