//! Words a plan for people.

use super::compare::only_adds;
use super::versions::Versions;
use super::{Category, Change, ChangeKind, Work, diff};
use crate::analysis::{Effect, Impact};
use crate::project::model::Kind;
use crate::snapshot::{Definitions, Environment, Layout, Node, Placement, PreviewReason, Snapshot};
use crate::stages::{Intent, Stages, Task};
use crate::{Action, ObjectName};

pub(super) fn changes(
    versions: &Versions<'_>,
    layout: &Layout,
    intent: &Intent,
    base: Option<&Environment>,
    definitions: &Definitions,
) -> Vec<Change> {
    let before = crate::snapshot::by_name(base);
    let changed = layout.nodes.iter().filter_map(|node| {
        let (new, impact) = (&node.snapshot, versions.shown().impact(node.name()));
        let old = before.get(node.name()).copied();
        let kind = match old {
            None => ChangeKind::Added,
            Some(old) if old.data != new.data => ChangeKind::Direct,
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
        Some(Change {
            category: old.and_then(|old| category(kind, node, old, impact)),
            outcome: old
                .filter(|_| kind != ChangeKind::Restated)
                .map_or_else(|| node.model.kind.name().to_owned(), |old| outcome(node, old, impact)),
            placement: placement(node, layout),
            diff: edited.and_then(|old| diff::between(old, &node.model)),
            ..bare(node.name(), kind)
        })
    });
    let removed = base.iter().flat_map(|base| &base.snapshots).filter(|old| layout.node(&old.name).is_none());
    changed.chain(removed.map(|old| bare(&old.name, ChangeKind::Removed))).collect()
}

fn bare(model: &ObjectName, kind: ChangeKind) -> Change {
    Change {
        model: model.clone(),
        kind,
        category: None,
        outcome: String::new(),
        placement: None,
        column_changes: Vec::new(),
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
    let object = if matches!(node.model.kind, Kind::View(_)) { "view" } else { "table" };
    let what = match () {
        () if !node.model.kind.is_stored() => "has no table".to_owned(),
        () if is_revised(node, old) => format!("keeps its {object}, which follows the change from now on"),
        () if old.version == node.snapshot.version => return format!("keeps its {object}"),
        () => "rebuilt".to_owned(),
    };
    match &impact.cause {
        Some((parent, Some(column))) => format!("{what}, reads {parent}.{column}"),
        Some((parent, None)) => format!("{what}, reads {parent}"),
        None => what,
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

/// Adds what could be told only once the stages were known.
pub(crate) fn complete(changes: &mut [Change], stages: &Stages, intent: &Intent, dialect: &crate::adapter::Dialect) {
    for change in changes {
        let Some(node) = stages.layout.node(&change.model) else { continue };
        let is_reused = stages.table(node).is_some_and(|table| table.exists());
        if let Some(rest) = change.outcome.strip_prefix("rebuilt").filter(|_| is_reused) {
            change.outcome = format!("already built{rest}");
        }
        if let Some(migration) = crate::stages::migration::pending(node, &stages.tables, intent, dialect) {
            change.column_changes = migration.changes.iter().map(ToString::to_string).collect();
        }
    }
}
