//! Lint rules, built in and the project's own. They need no warehouse.

pub(crate) mod columns;
mod python;
mod rules;

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use rayon::prelude::*;

use super::Project;
use super::config::{Config, Linter};
use super::python::Named;
use crate::macros::Language;
use crate::model::{Kind, Model};
use crate::{Error, ObjectName, Result};
use columns::KnownColumns;
use rules::{Facts, RULES};

const ALL: &str = "all";

#[derive(Clone, Copy, PartialEq)]
enum Severity {
    Error,
    Warning,
}

pub(crate) struct Finding {
    pub(crate) violation: Error,
    pub(crate) is_error: bool,
}

/// Checks every model, or only those named. It fails with the violations of `rules`, and otherwise gives those of
/// `warn_rules`.
pub(crate) fn lint(
    project: &Project,
    config: &Config,
    language: Language<'_>,
    only: Option<&BTreeSet<ObjectName>>,
) -> Result<Vec<Error>> {
    let linter = &config.linter;
    if !linter.enabled {
        return Ok(Vec::new());
    }
    let (own_rules, warning) = own_rules(config, language)?;
    check_names(linter, &own_rules)?;
    let models: HashSet<_> = project.models.iter().map(|model| &model.name).collect();
    let catalog = OnceLock::new();
    let facts = Facts {
        config,
        language,
        is_model: &|name| models.contains(name),
        catalog: &|| catalog.get_or_init(|| KnownColumns::new(project, language)),
        tested: &OnceLock::new(),
    };
    let is_wanted = |model: &Model| only.is_none_or(|only| only.contains(&model.name));
    let wanted = project.models.par_iter().filter(|model| is_wanted(model));
    let mut found: Vec<_> =
        wanted.flat_map_iter(|model| check(model, &facts, |rule| own_rules.contains_key(rule))).collect();
    found.extend(check_own(project, linter, language, &own_rules, is_wanted)?);
    let (errors, warnings): (Vec<_>, Vec<_>) = found.into_iter().partition(|found| found.is_error);
    Error::check(errors.into_iter().map(|found| found.violation))?;
    Ok(warning.into_iter().chain(warnings.into_iter().map(|found| found.violation)).collect())
}

/// Checks one model against the built-in rules but one. `tested` is filled when a rule first needs it.
pub(crate) fn built_in(
    model: &Model,
    config: &Config,
    language: Language<'_>,
    catalog: &KnownColumns,
    tested: &OnceLock<HashSet<ObjectName>>,
    skipped: &str,
) -> Vec<Finding> {
    let facts = Facts { config, language, is_model: &|name| catalog.has(name), catalog: &|| catalog, tested };
    check(model, &facts, |rule| rule == skipped || !config.linter.enabled)
}

/// Checks every model against the project's own rules.
pub(crate) fn own(project: &Project, config: &Config, language: Language<'_>) -> Result<Vec<Finding>> {
    let (own_rules, warning) = own_rules(config, language)?;
    check_names(&config.linter, &own_rules)?;
    let found = check_own(project, &config.linter, language, &own_rules, |_| true)?;
    Ok(warning.map(|violation| Finding { violation, is_error: false }).into_iter().chain(found).collect())
}

fn applies(rule: &str, model: &Model) -> bool {
    !matches!(model.kind, Kind::External | Kind::Audit) && !lists(&model.about.ignored_rules, rule)
}

fn findings(rule: &str, severity: Severity, violations: Vec<Error>) -> impl Iterator<Item = Finding> {
    let is_error = severity == Severity::Error;
    violations.into_iter().map(move |violation| Finding { violation: violation.context(rule), is_error })
}

fn check(model: &Model, facts: &Facts<'_>, is_skipped: impl Fn(&str) -> bool) -> Vec<Finding> {
    let rules = RULES.iter().filter(|rule| !is_skipped(rule.name) && applies(rule.name, model));
    let active = rules.filter_map(|rule| Some((rule, severity(rule.name, &facts.config.linter)?)));
    active.flat_map(|(rule, severity)| findings(rule.name, severity, (rule.check)(model, facts))).collect()
}

fn check_own(
    project: &Project,
    linter: &Linter,
    language: Language<'_>,
    rules: &Named,
    is_wanted: impl Fn(&Model) -> bool,
) -> Result<Vec<Finding>> {
    let subject = std::cell::LazyCell::new(|| python::Subject::new(project, language));
    let mut found = Vec::new();
    for (name, code) in rules {
        let Some(severity) = severity(name, linter) else { continue };
        let violations = subject.check(code, |model| is_wanted(model) && applies(name, model));
        found.extend(findings(
            name,
            severity,
            violations.map_err(|error| error.context(format!("the rule `{name}`")))?,
        ));
    }
    Ok(found)
}

pub(crate) fn lists(names: &[String], rule: &str) -> bool {
    names.iter().any(|name| name == ALL || name == rule)
}

/// A list that names a rule outranks one that says `all`.
fn severity(rule: &str, linter: &Linter) -> Option<Severity> {
    if lists(&linter.ignored_rules, rule) {
        None
    } else if lists(&linter.rules, rule) && !linter.warn_rules.iter().any(|name| name == rule) {
        Some(Severity::Error)
    } else {
        lists(&linter.warn_rules, rule).then_some(Severity::Warning)
    }
}

fn check_names(linter: &Linter, own_rules: &Named) -> Result<()> {
    let known = Vec::from_iter(RULES.iter().map(|rule| rule.name).chain(own_rules.keys().map(String::as_str)));
    let asked = linter.rules.iter().chain(&linter.warn_rules);
    let unknown = asked.filter(|name| *name != ALL && !known.contains(&name.as_str())).map(|name| {
        Error::project(format!("the configuration's `linter` names an unknown rule, `{name}`"))
            .with_hint(format!("the rules are {}", known.join(", ")))
            .suggest(name, &known)
    });
    let twice = linter.rules.iter().filter(|name| linter.warn_rules.contains(name)).map(|name| {
        Error::project(format!("the configuration's `linter` has `{name}` in both `rules` and `warn_rules`"))
            .with_hint("remove it from one of them")
    });
    Error::check(unknown.chain(twice).map(|error| linter.place.iter().cloned().fold(error, Error::at)))
}

/// A configuration that names only built-in rules needs no Python. With `all` it does without, and gets a warning.
fn own_rules(config: &Config, language: Language<'_>) -> Result<(Named, Option<Error>)> {
    let asked = || config.linter.rules.iter().chain(&config.linter.warn_rules);
    let is_built_in = |name: &String| RULES.iter().any(|rule| rule.name == name);
    if asked().all(is_built_in) {
        return Ok((Named::new(), None));
    }
    match python::rules(config, language) {
        Ok(rules) => Ok((rules?, None)),
        Err(error) if !error.is_fatal() && asked().all(|name| name == ALL || is_built_in(name)) => {
            Ok((Named::new(), Some(error.context("only the built-in rules are checked"))))
        }
        Err(error) => Err(error),
    }
}
