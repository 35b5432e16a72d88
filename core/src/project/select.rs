//! Selectors, such as `+shop.orders` or `tag:daily & ^git:main`.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::graph;
use crate::model::{Kind, Model};
use crate::sql::Names;
use crate::{Error, ObjectName, Result};

const DEEPEST: usize = 64;
const OPERATORS: &str = "&|^()+";

/// The models that any of the expressions selects. `changed_files` gives the files that differ from a git branch,
/// relative to the project.
pub(crate) fn select(
    expressions: &[String],
    models: &[Arc<Model>],
    names: Names<'_>,
    changed_files: &dyn Fn(&str) -> Result<Vec<String>>,
) -> Result<BTreeSet<ObjectName>> {
    let parents = graph::parents(models.iter().map(Arc::as_ref));
    let project = Selectable { models, names, changed_files, children: graph::reversed(&parents), parents };
    let mut selected = BTreeSet::new();
    let mut errors = Vec::new();
    for expression in expressions {
        match (Parser { project: &project, expression, rest: expression, unmatched: None }).whole() {
            Ok(marks) => selected.extend(chosen(&marks).map(|index| models[index].name.clone())),
            Err(error) => errors.push(error),
        }
    }
    Error::check(errors).map(|()| selected)
}

/// For each model, whether it is selected.
type Marks = Vec<bool>;

fn chosen(marks: &Marks) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|index| marks[*index])
}

fn combine(left: &Marks, right: &Marks, operator: fn(bool, bool) -> bool) -> Marks {
    left.iter().zip(right).map(|(left, right)| operator(*left, *right)).collect()
}

struct Selectable<'a> {
    models: &'a [Arc<Model>],
    names: Names<'a>,
    changed_files: &'a dyn Fn(&str) -> Result<Vec<String>>,
    parents: Vec<Vec<usize>>,
    children: Vec<Vec<usize>>,
}

impl Selectable<'_> {
    fn matching(&self, term: &str) -> Result<Marks> {
        let mark = |matches: &dyn Fn(&Model) -> bool| self.models.iter().map(|model| matches(model)).collect();
        let Some((method, argument)) = term.split_once(':').filter(|(method, _)| !method.contains(['"', '`'])) else {
            return Ok(self.named(term));
        };
        let is = |name: &str| method.eq_ignore_ascii_case(name);
        let unknown = |what: &str, word: &str, known: &[&str]| {
            let hint = format!("use one of {}", known.join(", "));
            Err(Error::usage(format!("unknown {what} `{word}`")).with_hint(hint).suggest(word, known))
        };
        if is("tag") {
            let pattern = argument.trim_matches(['"', '\'']).to_lowercase();
            Ok(mark(&|model| model.about.tags.iter().any(|tag| fits(&pattern, &tag.to_lowercase()))))
        } else if is("git") {
            let branch = if argument.is_empty() { "main" } else { argument };
            let changed: BTreeSet<_> = (self.changed_files)(branch)?.into_iter().collect();
            let has_changed_seed =
                |model: &Model| matches!(&model.kind, Kind::Seed(seed) if changed.contains(&seed.path));
            Ok(mark(&|model| changed.contains(&*model.header.path) || has_changed_seed(model)))
        } else if is("resource_type") {
            match argument.to_lowercase().as_str() {
                "model" => Ok(mark(&|model| model.kind != Kind::Audit)),
                "audit" => Ok(mark(&|model| model.kind == Kind::Audit)),
                "seed" => Ok(mark(&|model| matches!(model.kind, Kind::Seed(_)))),
                "source" => Ok(mark(&|model| model.kind == Kind::External)),
                _ => unknown("resource type", argument, &["model", "audit", "seed", "source"]),
            }
        } else {
            unknown("selector method", method, &["tag", "git", "resource_type"])
        }
    }

    fn named(&self, term: &str) -> Marks {
        let exact =
            self.names.parse_among(term, |_| true).filter(|name| self.models.iter().any(|model| model.name == *name));
        if let Some(name) = exact {
            return self.models.iter().map(|model| model.name == name).collect();
        }
        let pattern = term.replace(['"', '`'], "").to_lowercase();
        let matches = |model: &Arc<Model>| {
            let short = shown(model).replace('"', "").to_lowercase();
            let catalog = self.names.default_catalog.filter(|_| model.name.schema().catalog().is_none());
            let is_full = pattern.matches('.').count() == 2;
            fits(&pattern, &short)
                || catalog
                    .is_some_and(|catalog| is_full && fits(&pattern, &format!("{}.{short}", catalog.to_lowercase())))
        };
        self.models.iter().map(matches).collect()
    }

    /// What a term that matches nothing could have meant.
    fn suggest(&self, error: Error, term: &str) -> Error {
        if let Some(tag) = term.strip_prefix("tag:") {
            let tags: BTreeSet<_> = self.models.iter().flat_map(|model| &model.about.tags).collect();
            return error.with_hint("no model has such a tag").suggest(tag, tags);
        }
        if term.contains(':') {
            return error;
        }
        let error = error.with_hint("name a model with its schema, like `shop.orders` or `shop.*`");
        match self.models.iter().find(|model| model.name.name().eq_ignore_ascii_case(term)) {
            Some(model) => error.with_hint(format!("did you mean `{}`?", shown(model))),
            None => error.suggest(term, self.models.iter().map(|model| shown(model))),
        }
    }
}

fn shown(model: &Model) -> String {
    if model.kind == Kind::Audit { model.name.name().to_owned() } else { model.name.to_string() }
}

/// Whether a text fits a pattern in which `*` stands for any characters.
fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inside.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// `|` binds loosest, then `&`, then `^`, then `+`.
struct Parser<'a> {
    project: &'a Selectable<'a>,
    expression: &'a str,
    rest: &'a str,
    /// The first term that matched no model.
    unmatched: Option<&'a str>,
}

impl<'a> Parser<'a> {
    fn whole(mut self) -> Result<Marks> {
        let marks = self.union(0)?;
        if !self.rest.trim().is_empty() {
            return Err(self.expected("`&`, `|` or the end"));
        }
        if marks.contains(&true) {
            return Ok(marks);
        }
        let error = Error::usage(format!("`{}` selects no model", self.expression));
        Err(match self.unmatched {
            Some(term) => self.project.suggest(error, term),
            None => error.with_hint("no model meets all of its conditions"),
        })
    }

    fn take(&mut self, symbol: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expected(&self, what: &str) -> Error {
        let place = if self.rest.trim().is_empty() { "its end".into() } else { format!("`{}`", self.rest.trim()) };
        Error::usage(format!("the selector `{}` needs {what} at {place}", self.expression))
            .with_hint("write it like `+shop.orders`, `shop.*` or `(tag:daily & ^tag:slow)+`")
    }

    fn union(&mut self, depth: usize) -> Result<Marks> {
        let mut marks = self.intersection(depth)?;
        while self.take('|') {
            marks = combine(&marks, &self.intersection(depth)?, |left, right| left || right);
        }
        Ok(marks)
    }

    fn intersection(&mut self, depth: usize) -> Result<Marks> {
        let mut marks = self.operand(depth)?;
        while self.take('&') {
            marks = combine(&marks, &self.operand(depth)?, |left, right| left && right);
        }
        Ok(marks)
    }

    fn operand(&mut self, depth: usize) -> Result<Marks> {
        if depth > DEEPEST {
            return Err(Error::usage(format!("the selector is nested more than {DEEPEST} deep")));
        }
        if self.take('^') {
            return Ok(self.operand(depth + 1)?.into_iter().map(|mark| !mark).collect());
        }
        let with_upstream = self.take('+');
        let own = if self.take('(') {
            let marks = self.union(depth + 1)?;
            if self.take(')') { marks } else { return Err(self.expected("`)`")) }
        } else {
            let term = self.term()?;
            let marks = self.project.matching(term)?;
            self.unmatched = self.unmatched.or((!marks.contains(&true)).then_some(term));
            marks
        };
        let with_downstream = self.take('+');
        let follow = |edges, is_asked| if is_asked { graph::reachable(edges, chosen(&own)) } else { own.clone() };
        let upstream = follow(&self.project.parents, with_upstream);
        Ok(combine(&upstream, &follow(&self.project.children, with_downstream), |left, right| left || right))
    }

    fn term(&mut self) -> Result<&'a str> {
        let text = self.rest.trim_start();
        let mut quote = None;
        let end = text.find(|character: char| {
            match quote {
                None if "\"'`".contains(character) => quote = Some(character),
                Some(open) if open == character => quote = None,
                _ => {}
            }
            quote.is_none() && (character.is_whitespace() || OPERATORS.contains(character))
        });
        let (term, rest) = text.split_at(end.unwrap_or(text.len()));
        if term.is_empty() {
            return Err(self.expected("a name"));
        }
        self.rest = rest;
        Ok(term)
    }
}

/// The files under `root`, relative to it, that are new, edited, or committed since the work left a branch.
pub(crate) fn git_changes(root: &Path, branch: &str) -> Result<Vec<String>> {
    let failed = |reason: &str| {
        Error::usage(format!("cannot compare the project with the git branch `{branch}`: {}", reason.trim()))
            .with_hint("`git:` needs git, a repository around the project, and a branch or commit of it")
    };
    let git = |arguments: &[&str]| {
        let output = Command::new("git").current_dir(root).args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(|error| failed(&error.to_string()))?;
        if !output.status.success() {
            let reason = String::from_utf8_lossy(&output.stderr);
            return Err(failed(reason.lines().next().unwrap_or("they share no history")));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let base = git(&["merge-base", "--end-of-options", branch, "HEAD"])?;
    let changed = git(&["diff", "--name-only", "--relative", "--no-renames", "-z", base.trim(), "--"])?;
    let untracked = git(&["ls-files", "--others", "--exclude-standard", "-z"])?;
    Ok((changed + &untracked).split_terminator('\0').map(str::to_owned).collect())
}
