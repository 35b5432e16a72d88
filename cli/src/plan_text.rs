//! A plan as the terminal shows it.

use sqlweir_core::{Action, Category, Change, ChangeKind, Due, Estimate, ObjectName, Plan, RangeSet, Step, Work};

use crate::console::{BOLD, DIM, GREEN, RED, YELLOW, count};

/// The headings of the sorts of change, in the order in which they are shown.
pub(crate) const HEADINGS: [(ChangeKind, &str); 6] = [
    (ChangeKind::Added, "Added"),
    (ChangeKind::Removed, "Removed"),
    (ChangeKind::Direct, "Directly modified"),
    (ChangeKind::Indirect, "Indirectly modified"),
    (ChangeKind::Metadata, "Metadata modified"),
    (ChangeKind::Restated, "Restated"),
];

/// How many models a sentence names.
const MOST_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Diffs {
    Shown,
    Hidden,
}

/// `show` marks up the name of an environment.
pub(crate) fn title(plan: &Plan, show: impl Fn(String) -> String) -> String {
    let name = show(plan.environment.clone());
    match &plan.base {
        Some(base) if *base == plan.environment => format!("Plan for {name}"),
        Some(base) => format!("Plan for {name}, which starts from {}", show(base.clone())),
        None => format!("Plan for {name}, which is new"),
    }
}

pub(crate) fn plan(plan: &Plan, diffs: Diffs) -> String {
    let title = title(plan, |name| name);
    let waits = plan.waits.iter().map(|wait| format!("  {YELLOW}{wait}{YELLOW:#}"));
    let sections = [
        format!("{BOLD}{title}{BOLD:#}"),
        changes(&plan.changes, diffs),
        if plan.work.is_empty() { no_work(plan, ToString::to_string) } else { work(&plan.work) },
        estimate(plan.estimate),
        section("Left for later", waits),
    ];
    paragraphs(sections.into_iter().chain(plan.steps.iter().map(step)))
}

/// What a run would do.
pub(crate) fn due(due: &Due) -> String {
    let waits = due.waits.iter().map(|wait| format!("  {YELLOW}{wait}{YELLOW:#}"));
    let computed = match () {
        () if !due.work.is_empty() => work(&due.work),
        () if due.has_work => "No table has to be computed, but audits or views are due.".into(),
        () if due.waits.is_empty() => "Nothing is due.".into(),
        () => "Nothing can be computed yet.".into(),
    };
    paragraphs([computed, estimate(due.estimate), section("Left for later", waits)])
}

pub(crate) fn changes(changes: &[Change], diffs: Diffs) -> String {
    paragraphs(HEADINGS.into_iter().map(|(kind, heading)| {
        let of_kind = changes.iter().filter(|change| change.kind == kind);
        let width = of_kind.clone().map(|change| change.model.to_string().chars().count()).max().unwrap_or(0);
        section(heading, of_kind.map(|one| change(one, width, diffs)))
    }))
}

pub(crate) fn change(change: &Change, width: usize, diffs: Diffs) -> String {
    let category = change.category.map(|category| {
        let style = if category == Category::Breaking { RED } else { GREEN };
        format!("{style}{category}{style:#}: ")
    });
    let first = format!("  {:width$}  {}{}", change.model.to_string(), category.unwrap_or_default(), change.outcome);
    let notes = notes(change).into_iter().map(|note| format!("    {YELLOW}{note}{YELLOW:#}"));
    let diff = change.diff.iter().filter(|_| diffs == Diffs::Shown).flat_map(|diff| diff.lines()).map(|line| {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => DIM,
        };
        format!("    {style}{line}{style:#}")
    });
    std::iter::once(first.trim_end().to_owned()).chain(notes).chain(diff).collect::<Vec<_>>().join("\n")
}

/// Which table a model uses, and what becomes of its columns.
pub(crate) fn notes(change: &Change) -> Vec<String> {
    let placement = change.placement.iter().map(|placement| format!("uses {placement}"));
    placement.chain(change.column_changes.iter().map(|text| format!("in prod, {text}"))).collect()
}

/// The intervals, for the work to which they matter.
pub(crate) fn ranges(work: &Work) -> Option<&RangeSet> {
    matches!(work.action, Action::Insert | Action::Record).then_some(&work.ranges)
}

/// The first few models, and how many more there are. `show` marks up a name.
pub(crate) fn some_of(models: &[ObjectName], show: impl Fn(&ObjectName) -> String) -> String {
    let named: Vec<_> = models.iter().take(MOST_NAMED).map(show).collect();
    match models.len() - named.len() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// What to say of a plan without work, which may still come to have batches. `show` marks up the name of a model.
pub(crate) fn no_work(plan: &Plan, show: impl Fn(&ObjectName) -> String) -> String {
    let list = |models: &[ObjectName]| some_of(models, &show);
    let mut text = if plan.views.is_empty() { "Nothing" } else { "No table" }.to_owned() + " has to be computed";
    if !plan.compared.is_empty() {
        text += &format!(", unless the new tables above {} turn out to have other rows", list(&plan.compared));
    }
    if !plan.views.is_empty() {
        text += &format!(".\nViews to bring up to date: {}", list(&plan.views));
    }
    text + "."
}

/// Like `insert 2024-01-01 to 2024-01-31 in 2 batches`.
pub(crate) fn task(work: &Work) -> String {
    let mut text = work.action.to_string();
    if let Some(ranges) = ranges(work) {
        text = format!("{text} {ranges}");
    }
    if work.batches > 1 {
        text = format!("{text} in {}", count(work.batches, "batch", "batches"));
    }
    text
}

fn work(work: &[Work]) -> String {
    let width = work.iter().map(|work| work.model.to_string().chars().count()).max().unwrap_or(0);
    let line = |work: &Work| {
        let text = format!("  {:width$}  {}", work.model.to_string(), task(work));
        if work.is_preview { format!("{text} {YELLOW}(preview){YELLOW:#}") } else { text }
    };
    section("To compute", work.iter().map(line))
}

/// Nothing, unless the work is expected to take at least a second.
pub(crate) fn estimate(estimate: Option<Estimate>) -> String {
    let Some(estimate) = estimate.filter(|estimate| estimate.duration.as_secs() > 0) else { return String::new() };
    let unknown = match estimate.unknown {
        0 => String::new(),
        models => format!(", and more for {} without a recorded time", count(models, "model", "models")),
    };
    format!("Estimated time: about {}{unknown}.", indicatif::HumanDuration(estimate.duration))
}

fn step(step: &Step) -> String {
    format!("{BOLD}-- {}: {}{BOLD:#}\n{}", step.stage, step.title, statements(step))
}

pub(crate) fn statements(step: &Step) -> String {
    let ended =
        |sql: &String| if sql.starts_with("--") && !sql.contains('\n') { sql.clone() } else { format!("{sql};") };
    step.statements.iter().map(ended).collect::<Vec<_>>().join("\n")
}

fn section(heading: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { String::new() } else { format!("{BOLD}{heading}{BOLD:#}\n{}", lines.join("\n")) }
}

pub(crate) fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
