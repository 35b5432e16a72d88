//! The language server, spoken to as an editor does.

mod answers;
mod client;
mod diagnostics;
mod neovim;
mod rename;
mod session;

use crate::support::{Project, assert_has};

fn city() -> Project {
    let mut project = Project::duckdb();
    project.with_trips();
    project
}

fn planned_city() -> Project {
    let mut project = city();
    project.plan(&[]);
    project
}

/// Asserts that there is one text for each list of parts, and that it starts with the first and has the others.
#[track_caller]
fn assert_like(texts: &[String], expected: &[&[&str]]) {
    let fits =
        |(text, parts): (&String, &&[&str])| text.starts_with(parts[0]) && parts.iter().all(|part| text.contains(part));
    assert!(texts.len() == expected.len() && texts.iter().zip(expected).all(fits), "{texts:#?}");
}
