//! Lays out the files of models and audits. It changes only the space between tokens and the case of keywords.
//!
//! `atoms` reads a file, and `spacing` and `case` mark its tokens. `statements`, `queries` and `expressions` tell the
//! `writer` where lines may end, and the `printer` chooses among those places. `check` then compares old and new.

mod atoms;
mod case;
mod check;
mod expressions;
mod printer;
mod queries;
mod spacing;
mod statements;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;

use rayon::prelude::*;

use crate::base::source::Fragment;
use crate::macros::Language;
use crate::project::config::{Config, Style};
use crate::project::models::outline;
use crate::project::text;
use crate::{Error, Result};

/// What becomes of one file.
#[derive(Debug, PartialEq)]
pub(crate) enum Formatted {
    Changed(Fragment),
    Unchanged,
    /// It has `formatting false`, or is no model or audit.
    LeftOut,
}

/// The text of one file of a project, laid out as the configuration says, with the line endings that it has.
pub(crate) fn text(path: &Path, text: &str, config: &Config, language: Language<'_>) -> Result<String> {
    let (mark, rest) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let file = Fragment::new(text::shown_path(&config.root, path), text::with_plain_endings(rest));
    match files(&[file], config.style.as_ref().map_err(Error::clone)?, config, language).pop().transpose()? {
        Some(Formatted::Changed(new)) => Ok(format!("{mark}{}", new.text.replace('\n', text::line_ending(text)))),
        _ => Ok(text.to_owned()),
    }
}

/// The outcome for each file, in order. Those that change are loaded before and after, and must mean the same.
pub(crate) fn files(
    files: &[Fragment],
    style: &Style,
    config: &Config,
    language: Language<'_>,
) -> Vec<Result<Formatted>> {
    let mut outcomes: Vec<_> = files.par_iter().map(|file| lay_out(file, style, config, language)).collect();
    let changed = || {
        files.iter().zip(&outcomes).filter_map(|pair| match pair {
            (old, Ok(Formatted::Changed(new))) => Some((old, new)),
            _ => None,
        })
    };
    if changed().next().is_none() {
        return outcomes;
    }
    let before = check::meanings(changed().map(|(old, _)| old), config, language);
    let after = check::meanings(changed().map(|(_, new)| new), config, language);
    for (file, outcome) in files.iter().zip(&mut outcomes) {
        if matches!(outcome, Ok(Formatted::Changed(_))) && before.get(&*file.path) != after.get(&*file.path) {
            *outcome = Err(refusal(file));
        }
    }
    outcomes
}

fn lay_out(file: &Fragment, style: &Style, config: &Config, language: Language<'_>) -> Result<Formatted> {
    let Some(outline) = outline::for_formatting(file, config, language.names.dialect)? else {
        return Ok(Formatted::LeftOut);
    };
    let mut text = statements::lay_out(&file.text, &outline, style);
    if style.append_newline || file.text[file.text.trim_end().len()..].contains('\n') {
        text.push('\n');
    }
    if text == file.text {
        Ok(Formatted::Unchanged)
    } else if check::has_same_tokens(&file.text, &text, &outline) {
        Ok(Formatted::Changed(Fragment::new(file.path.clone(), text)))
    } else {
        Err(refusal(file))
    }
}

fn refusal(file: &Fragment) -> Error {
    Error::refused("the file is left as it is, since another layout would change a description or what a macro gives")
        .with_hint("put each comment on a line above its column, or add `formatting false` to the file's first block")
        .at(file.location(0..0))
}
