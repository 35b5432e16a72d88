//! `format`.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rayon::ThreadPoolBuilder;
use rayon::iter::Either;
use rayon::prelude::*;

use super::Commands;
use crate::base::source::Fragment;
use crate::format::{self, Formatted};
use crate::macros::Language;
use crate::project::config::{Config, Style};
use crate::project::{excerpt, text};
use crate::{Error, ErrorKind, Result};

/// Each write waits for the disk, which serves many of them at once.
const MOST_WRITERS: usize = 32;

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
    /// The files that were not formatted, relative to the project if there is only one.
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
        let projects = self.engine.projects();
        let mut choice = Choice::of(&options.paths)?;
        let mut report = FormatReport::default();
        let mut work = Vec::new();
        for (config, language) in &projects {
            let style = options.over(config.style.as_ref().map_err(Error::clone)?)?;
            if style.normalize {
                let message = "`format.normalize` is ignored: the case of a name is part of a fingerprint";
                report.warnings.push(Error::unsupported(message).with_hint("remove it"));
            }
            work.push((config, *language, style, choice.among(excerpt::sql_files(config)?)));
        }
        report.warnings.extend(choice.unused());
        for (config, language, style, paths) in work {
            let folder = (projects.len() > 1).then_some(config.root.as_path());
            for outcome in format_files(&paths, &style, options.check, config, language)? {
                report.add(outcome, folder);
            }
        }
        Ok(report)
    }

    pub(crate) fn format_text(&self, path: &Path, text: &str) -> Result<String> {
        format::text(path, text, &self.engine.config, self.engine.language())
    }
}

fn format_files(
    paths: &[PathBuf],
    style: &Style,
    only_checks: bool,
    config: &Config,
    language: Language<'_>,
) -> Result<Vec<Result<Formatted>>> {
    let read =
        |path: &PathBuf| text::read(&config.root, path).map_or_else(|error| Either::Right(Err(error)), Either::Left);
    let (files, mut all): (Vec<_>, Vec<_>) = paths.par_iter().partition_map(read);
    let mut outcomes = format::files(&files, style, config, language);
    let changes = outcomes.iter().filter(|outcome| matches!(outcome, Ok(Formatted::Changed(_)))).count();
    if !only_checks && changes > 0 {
        let write = |(file, outcome): (&Fragment, &mut Result<Formatted>)| {
            if let Ok(Formatted::Changed(new)) = outcome
                && let Err(error) = text::rewrite(&config.root, file, &new.text)
            {
                *outcome = Err(error);
            }
        };
        let writers = ThreadPoolBuilder::new().num_threads(changes.min(MOST_WRITERS)).build();
        let writers =
            writers.map_err(|error| Error::new(ErrorKind::Other, format!("cannot start threads: {error}")))?;
        writers.install(|| files.par_iter().zip(&mut outcomes).for_each(write));
    }
    all.extend(outcomes);
    Ok(all)
}

impl FormatReport {
    /// `folder` is the project's, where there are several.
    fn add(&mut self, outcome: Result<Formatted>, folder: Option<&Path>) {
        match outcome {
            Ok(Formatted::Changed(new)) => {
                self.changed.push(folder.unwrap_or(Path::new("")).join(&*new.path).display().to_string());
            }
            Ok(Formatted::Unchanged) => self.unchanged += 1,
            Ok(Formatted::LeftOut) => self.left_out += 1,
            Err(error) => self.errors.push(folder.into_iter().fold(error, Error::in_folder)),
        }
    }
}

/// The paths that were given, and the files that they have chosen so far. Links are resolved in both.
struct Choice<'a> {
    given: &'a [PathBuf],
    resolved: Vec<PathBuf>,
    used: HashSet<PathBuf>,
    files: HashSet<PathBuf>,
}

impl<'a> Choice<'a> {
    fn of(given: &'a [PathBuf]) -> Result<Self> {
        let resolve = |path: &PathBuf| {
            path.canonicalize().map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))
        };
        let resolved = given.iter().map(resolve).collect::<Result<_>>()?;
        Ok(Self { given, resolved, used: HashSet::new(), files: HashSet::new() })
    }

    /// The files that are among the paths or under them. One that several links lead to is taken once.
    fn among(&mut self, files: Vec<PathBuf>) -> Vec<PathBuf> {
        let wanted: HashSet<&Path> = self.resolved.iter().map(PathBuf::as_path).collect();
        let resolve = |file: PathBuf| (file.canonicalize().unwrap_or_else(|_| file.clone()), file);
        let mut chosen = Vec::new();
        for (real, file) in files.into_par_iter().map(resolve).collect::<Vec<_>>() {
            let holders: Vec<_> = real.ancestors().filter(|path| wanted.contains(path)).map(Path::to_owned).collect();
            if (wanted.is_empty() || !holders.is_empty()) && self.files.insert(real) {
                chosen.push(file);
            }
            self.used.extend(holders);
        }
        chosen
    }

    fn unused(&self) -> impl Iterator<Item = Error> {
        let unused = self.given.iter().zip(&self.resolved).filter(|(_, real)| !self.used.contains(*real));
        unused.map(|(path, _)| {
            Error::usage(format!("{} has no SQL model or audit of this project", path.display()))
                .with_hint("only the files of `models` and `audits` that are not ignored are formatted")
        })
    }
}
