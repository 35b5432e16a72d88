//! The promise that a release's commands, flags and choices of values are still accepted.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::project::outside_cargo;
use super::releases::Release;
use crate::shell;

pub(super) fn check(release: &Release, binary: &Path) -> Result<()> {
    let old = release.build()?.binary;
    // Unlike `--help`, this has the hidden commands and flags too.
    let script = shell::read(outside_cargo(&old).args(["completions", "bash"]))?;
    let lines = command_lines(&script)?;
    ensure!(lines.contains(&"plan --auto-apply".into()), "its completions were misread: {lines:?}");
    let mut refused = Vec::new();
    for line in &lines {
        // The script does not say how many values a flag takes.
        let candidates = ["", " 1", " 1 1"].map(|values| format!("{line}{values}"));
        let whole = candidates.into_iter().find(|whole| accepts(&old, whole));
        let whole = whole.with_context(|| format!("the release itself refuses `{line}`"))?;
        if !accepts(binary, &whole) {
            refused.push(whole);
        }
    }
    ensure!(refused.is_empty(), "these are no longer accepted:\n{}", refused.join("\n"));
    eprintln!("{} command lines of {} are accepted", lines.len(), release.version);
    Ok(())
}

/// The help is printed only if all before it parses, and then nothing runs.
fn accepts(binary: &Path, line: &str) -> bool {
    let output = outside_cargo(binary).args(line.split_whitespace()).arg("--help").output();
    output.is_ok_and(|output| output.status.success())
}

/// Each command with each word that may follow it, and with each choice of a flag's value.
fn command_lines(script: &str) -> Result<Vec<String>> {
    let command = Regex::new(r#"(?s)\n +sqlweir(\w*)\)\s+opts="([^"]*)"(.*?)esac"#)?;
    let choice = Regex::new(r#"(-[\w-]+)\)\s+COMPREPLY=\(\$\(compgen -W "([^"]*)""#)?;
    // The script labels a command that has a hyphen as if it were two commands.
    let hyphenated = Regex::new(r",(\w+-[\w-]+)\)")?;
    let hyphenated = Vec::from_iter(hyphenated.captures_iter(script).map(|found| found[1].to_owned()));
    let mut lines = Vec::new();
    for (_, [path, words, cases]) in command.captures_iter(script).map(|found| found.extract()) {
        let path = path.replace("__subcmd__", " ").replace("__", " ");
        let path = hyphenated.iter().fold(path, |path, name| path.replace(&name.replace('-', " "), name));
        let choices: BTreeMap<_, _> =
            choice.captures_iter(cases).map(|found| found.extract()).map(|(_, [flag, all])| (flag, all)).collect();
        // Those in brackets stand for positional arguments.
        for word in words.split_whitespace().map(|word| if word.starts_with(['<', '[']) { "1" } else { word }) {
            let values = choices.get(word).unwrap_or(&"").split(' ');
            lines.extend(values.map(|value| format!("{path} {word} {value}").trim().to_owned()));
        }
    }
    // The command `help` takes no `--help`.
    lines.retain(|line| !line.split(' ').any(|word| word == "help"));
    Ok(lines)
}
