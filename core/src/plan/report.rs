//! Words a plan for people.

use std::collections::{HashMap, HashSet};

use super::compare::only_adds;
use super::versions::Versions;
use super::{Change, ChangeKind, Work, diff};
use crate::adapter::Dialect;
use crate::model::{Category, Kind};
use crate::project::config::Config;
use crate::snapshot::{Definitions, Environment, Layout, Node, Placement, PreviewReason, Snapshot};
use crate::sql::analysis::{Effect, Impact};
use crate::stages::{Intent, Stages, Task};
use crate::state::{Status, Table};
use crate::{Action, Error, ObjectName, TimeRange};

pub(crate) const REBUILT: &str = "rebuilt";
const PARTLY_BUILT: &str = "partly built";
const BUILT: &str = "already built";

pub(super) fn changes(
    versions: &Versions<'_>,
    layout: &Layout,
    intent: &Intent,
    base: Option<&Environment>,
    definitions: &Definitions,
) -> Vec<Change> {
    let before = crate::snapshot::by_name(base);
    let renames = &versions.shown().predecessors.renames;
    let changed = layout.nodes.iter().filter_map(|node| {
        let new = &node.snapshot;
        let impact = versions.shown().impact(node.name());
        let old = before.get(node.name()).copied();
        let kind = match old {
            None => ChangeKind::Added,
            Some(old) if old.data != new.data || versions.shown().is_edited(node.name()) => ChangeKind::Direct,
            Some(old) if (old.basis, old.version, old.revision) != (new.basis, new.version, new.revision) => {
                ChangeKind::Indirect
            }
            Some(old) if old.definition != new.definition => ChangeKind::Metadata,
            Some(_) if node.placement.writable().is_some() && intent.clears.contains_key(node.name()) => {
                ChangeKind::Restated
            }
            Some(_) => return None,
        };
        let edited =
            old.filter(|old| old.definition != new.definition).and_then(|old| definitions.get(&old.definition));
        let renamed = renames.get(node.name()).and_then(|name| before.get(name));
        Some(Change {
            category: old.and_then(|old| category(kind, node, old, impact)),
            outcome: match (renamed, old.filter(|_| kind != ChangeKind::Restated)) {
                (Some(old), _) => format!("renamed from {}: {}", old.name, outcome(node, old, impact)),
                (None, Some(old)) => outcome(node, old, impact) + prospect(node.name(), intent),
                (None, None) => node.model.kind.name().to_owned(),
            },
            renamed_from: renamed.map(|old| old.name.clone()),
            placement: placement(node, layout),
            diff: edited.and_then(|old| diff::between(old, &node.model)),
            ..bare(node.name(), kind)
        })
    });
    let removed = base.iter().flat_map(|base| &base.snapshots).filter(|old| layout.node(&old.name).is_none());
    let new_names: HashMap<_, _> = renames.iter().map(|(new, old)| (old, new)).collect();
    let removal = |old: &Snapshot| Change {
        outcome: new_names.get(&old.name).map(|new| format!("renamed to {new}")).unwrap_or_default(),
        ..bare(&old.name, ChangeKind::Removed)
    };
    changed.chain(removed.map(removal)).collect()
}

/// A warning for each incremental model that the changes rebuild from a later date, because its `start` is relative.
pub(super) fn moved_starts(layout: &Layout, changes: &[Change], definitions: &Definitions) -> Vec<Error> {
    let warning = |change: &Change| {
        let node = layout.node(&change.model).filter(|node| node.model.kind.is_incremental() && !node.is_live())?;
        let prod = node.prod.as_ref()?;
        let text = node.model.schedule.start.as_ref()?;
        let unit = node.model.schedule.unit;
        let lost = TimeRange::new(unit.floor(prod.start), unit.floor(node.snapshot.start));
        let is_unedited = definitions.get(&prod.definition)?.schedule.start.as_ref() == Some(text);
        (is_unedited && !lost.is_empty()).then(|| {
            Error::refused(format!("{} is rebuilt from `{text}` on, so it will lack {lost}", node.name()))
                .at(node.model.header.start())
                .with_hint("give it a fixed `start`, or keep prod's table with `--forward-only`")
        })
    };
    changes.iter().filter_map(warning).collect()
}

/// A warning for each of prod's tables that the changes let go, and whose history no query can give again.
pub(super) fn given_up(
    layout: &Layout,
    changes: &[Change],
    prod: Option<&Environment>,
    definitions: &Definitions,
    config: &Config,
) -> Vec<Error> {
    let changed: HashSet<_> = changes.iter().map(|change| &change.model).collect();
    let kept: HashSet<_> = layout.nodes.iter().map(|node| node.snapshot.version).collect();
    let snapshots = prod.iter().flat_map(|prod| &prod.snapshots);
    let warning = |old: &Snapshot| {
        definitions.get(&old.definition).filter(|model| model.kind.is_incremental() && model.is_irreplaceable())?;
        let successor = layout.node(&old.name);
        let subject = if layout.is_prod() { "this plan" } else { "in prod, this change" };
        let warning = Error::refused(format!(
            "{subject} gives up the table of {}, whose history cannot be computed again",
            old.name
        ));
        let remedy = match successor {
            Some(node) if node.model.physical_version.is_some() && node.model.physical_version != old.pin => {
                "the earlier `physical_version` keeps it"
            }
            Some(_) => "`--forward-only` keeps it, where the new kind can",
            None => "to rename the model and keep it, change nothing else in the same plan",
        };
        let warning = warning.with_hint(format!(
            "{remedy}; `sqlweir undo` brings it back until it expires (`snapshot_ttl`: {})",
            config.snapshot_ttl
        ));
        Some(successor.into_iter().fold(warning, |warning, node| warning.at(node.model.header.start())))
    };
    snapshots.filter(|old| changed.contains(&old.name) && !kept.contains(&old.version)).filter_map(warning).collect()
}

fn bare(model: &ObjectName, kind: ChangeKind) -> Change {
    Change {
        model: model.clone(),
        kind,
        category: None,
        outcome: String::new(),
        placement: None,
        column_changes: Vec::new(),
        renamed_from: None,
        diff: None,
    }
}

fn is_revised(node: &Node, old: &Snapshot) -> bool {
    old.revision != node.snapshot.revision && (old.version == node.snapshot.version || node.is_forward_only())
}

fn category(kind: ChangeKind, node: &Node, old: &Snapshot, impact: &Impact) -> Option<Category> {
    let is_harmless = impact.effect == Effect::None || (kind == ChangeKind::Direct && only_adds(&impact.effect));
    matches!(kind, ChangeKind::Direct | ChangeKind::Indirect).then(|| match () {
        () if node.model.kind.is_stored() && is_revised(node, old) => Category::ForwardOnly,
        () if is_harmless => Category::NonBreaking,
        () => Category::Breaking,
    })
}

fn outcome(node: &Node, old: &Snapshot, impact: &Impact) -> String {
    let object = if matches!(&node.model.kind, Kind::View(view) if !view.managed) { "view" } else { "table" };
    let what = match () {
        () if !node.model.kind.is_stored() => "has no table".to_owned(),
        () if is_revised(node, old) => format!("keeps its {object}, which follows the change from now on"),
        () if old.version == node.snapshot.version => return format!("keeps its {object}"),
        () => REBUILT.to_owned(),
    };
    match &impact.cause {
        Some((parent, Some(column))) => format!("{what}, reads {parent}.{column}"),
        Some((parent, None)) => format!("{what}, reads {parent}"),
        None => what,
    }
}

/// What comparing a model with prod's table means for its descendants.
fn prospect(name: &ObjectName, intent: &Intent) -> &'static str {
    match () {
        () if intent.identical.contains(name) => "; its data is identical to prod's",
        () if intent.refactorings.contains(name) => "; if its data comes out the same, descendants keep their tables",
        () => "",
    }
}

/// Which table a model uses outside prod, and why.
pub(crate) fn placement(node: &Node, layout: &Layout) -> Option<String> {
    let preview = |reason: &str| format!("a preview that is never promoted: {reason}");
    Some(match node.placement {
        _ if layout.is_prod() => return None,
        Placement::Unstored => return None,
        Placement::Owned(_) if node.is_live() => "prod's own table: it is the same as in prod".into(),
        Placement::Owned(_) => "its own table, which prod can reuse".into(),
        Placement::PassThrough(_) => "prod's table, read only: prod already has this data".into(),
        Placement::Preview(_, reason) => preview(match reason {
            PreviewReason::Restated => "it is restated here and not in prod",
            PreviewReason::EarlierStart => "it starts earlier here than in prod",
            PreviewReason::ReadsRewritten => "it reads history that differs here from prod's",
            PreviewReason::ForwardOnly => "prod will keep its table and change it in place",
            PreviewReason::Superseded => "the table of its version now follows another definition",
            PreviewReason::PartialHistory => "its rows depend on history that the window leaves out",
            PreviewReason::Assumed => "its intervals are recorded without being computed",
            PreviewReason::DevOnly => "in dev_only mode prod reuses nothing",
            PreviewReason::ReadsPreview => "it reads a preview",
        }),
    })
}

/// What a task does, unless it only audits or keeps a view.
pub(crate) fn action(node: &Node, task: &Task, exists: bool) -> Option<Action> {
    task.table?;
    match node.model.kind {
        Kind::View(_) => (!exists).then_some(Action::CreateView),
        _ if task.pretend && !task.ranges.is_empty() => Some(Action::Record),
        _ if task.batch_count(node) == 0 => Some(Action::CreateEmpty),
        Kind::Seed(_) => Some(Action::Load),
        Kind::Full => Some(Action::Refresh),
        _ => Some(Action::Insert),
    }
}

/// Each model's work, over both phases.
pub(crate) fn work(stages: &Stages) -> Vec<Work> {
    let work = stages.layout.nodes.iter().enumerate().filter_map(|(index, node)| {
        let tasks: Vec<_> = stages.phases().into_iter().filter_map(|phase| phase.tasks.get(&index)).collect();
        let exists = stages.table(node)?.exists();
        Some(Work {
            model: node.name().clone(),
            action: tasks.iter().rev().find_map(|task| action(node, task, exists))?,
            ranges: tasks.iter().flat_map(|task| task.ranges.ranges()).copied().collect(),
            batches: tasks.iter().map(|task| task.batch_count(node)).sum(),
            is_preview: matches!(node.placement, Placement::Preview(..)),
        })
    });
    work.collect()
}

/// See [`Plan::views`](super::Plan::views).
pub(crate) fn views(stages: &Stages) -> Vec<ObjectName> {
    let is_visited = |(index, node): &(usize, &Node)| {
        let mut tasks = stages.phases().into_iter().filter_map(|phase| phase.tasks.get(index));
        matches!(node.model.kind, Kind::View(_))
            && stages.table(node).is_some_and(Table::exists)
            && tasks.any(|task| task.batch_count(node) > 0)
    };
    stages.layout.nodes.iter().enumerate().filter(is_visited).map(|(_, node)| node.name().clone()).collect()
}

/// See [`Plan::compared`](super::Plan::compared).
pub(crate) fn compared(stages: &Stages, intent: &Intent) -> Vec<ObjectName> {
    let layout = &stages.layout;
    if !layout.is_prod() || intent.header.is_none() {
        return Vec::new();
    }
    let is_compared = |node: &&Node| {
        let table = stages.table(node).filter(|table| table.built.status == Status::Filled && !node.is_transparent());
        let Some(table) = table else { return false };
        let is_replaced = |above: &Node| intent.followed.contains(above.name());
        match node.is_live() {
            true => layout.inputs(node).into_iter().any(is_replaced),
            false => !table.built.inputs.is_subset(&layout.input_tables(node)),
        }
    };
    layout.nodes.iter().filter(is_compared).map(|node| node.name().clone()).collect()
}

/// How far the table that takes the place of a model's old one has come, if any of it is used.
fn readiness(table: &Table, node: &Node, is_unfinished: bool) -> Option<&'static str> {
    let keeps_rows = !Task::replaces_rows(node, table);
    match is_unfinished {
        false => table.exists().then_some(BUILT),
        true => keeps_rows.then_some(PARTLY_BUILT),
    }
}

/// Adds what could be told only once the stages were known.
pub(crate) fn complete(changes: &mut [Change], work: &[Work], stages: &Stages, intent: &Intent, dialect: &Dialect) {
    let waiting = stages.phases().into_iter().flat_map(|phase| &phase.waits).map(|wait| &wait.model);
    let waiting = waiting.filter(|name| stages.layout.node(name).is_some_and(|node| node.model.kind.is_incremental()));
    let unfinished: HashSet<_> = work.iter().map(|work| &work.model).chain(waiting).collect();
    for change in changes {
        let Some(node) = stages.layout.node(&change.model) else { continue };
        let readiness = stages.table(node).and_then(|table| readiness(table, node, unfinished.contains(node.name())));
        if let Some(rest) = [REBUILT, PARTLY_BUILT, BUILT].iter().find_map(|words| change.outcome.strip_prefix(words)) {
            change.outcome = format!("{}{rest}", readiness.unwrap_or(REBUILT));
        }
        if let Some(migration) = crate::stages::migration::pending(node, &stages.tables, intent, dialect) {
            change.column_changes = migration.changes.iter().map(ToString::to_string).collect();
        }
    }
}
