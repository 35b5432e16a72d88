//! The pure core of planning: from models, state, time and options to an intent.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::compare::{Baseline, only_adds};
use super::identity::Predecessors;
use super::versions::Versions;
use super::{Change, PlanOptions, history, limits, marks, refactorings, report, views};
use crate::model::{Category, Kind, Model};
use crate::project::config::{Config, VirtualMode};
use crate::snapshot::fingerprint::Fingerprint;
use crate::snapshot::{self, Definitions, Environment, Layout, Node, PROD, ProjectRecord, Snapshot, Target};
use crate::stages::migration::Permits;
use crate::stages::{Backfill, Intent, Limits};
use crate::state::{Header, State};
use crate::{Error, ObjectName, Result, Timestamp};

/// The options, with their selectors and dates resolved.
pub(crate) struct Request<'a> {
    pub(crate) options: &'a PlanOptions,
    pub(crate) environment: &'a str,
    /// What the changes are measured from: the environment itself, or the one that it starts from.
    pub(crate) base: Option<&'a Environment>,
    pub(crate) now: Timestamp,
    pub(crate) user: &'a str,
    pub(crate) start: Option<Timestamp>,
    pub(crate) end: Option<Timestamp>,
    pub(crate) effective_from: Option<Timestamp>,
    pub(crate) restate: BTreeSet<ObjectName>,
    pub(crate) backfill_only: BTreeSet<ObjectName>,
    pub(crate) permits: Permits,
    pub(crate) projects: Vec<ProjectRecord>,
}

impl<'a> Request<'a> {
    /// For a first plan of prod, with no limits and no permits.
    pub(crate) fn for_prod(options: &'a PlanOptions, now: Timestamp, user: &'a str) -> Self {
        Self {
            options,
            environment: PROD,
            base: None,
            now,
            user,
            start: None,
            end: None,
            effective_from: None,
            restate: BTreeSet::new(),
            backfill_only: BTreeSet::new(),
            permits: Permits::default(),
            projects: Vec::new(),
        }
    }

    /// The environment's own record, unless it is starting afresh from another.
    pub(crate) fn own(&self) -> Option<&'a Environment> {
        self.base.filter(|base| base.name == self.environment)
    }

    pub(super) fn is_restating(&self) -> bool {
        !self.restate.is_empty()
    }
}

pub(crate) struct Draft {
    pub(crate) intent: Intent,
    pub(crate) changes: Vec<Change>,
    pub(crate) uncategorized: Vec<ObjectName>,
    pub(crate) warnings: Vec<Error>,
}

/// `definitions` has those of the models, of prod and of the base.
pub(crate) fn draft(
    models: &[(Arc<Model>, Fingerprint)],
    definitions: &Definitions,
    state: &State,
    request: &Request<'_>,
    target: Target<'_>,
) -> Result<Draft> {
    let config = target.naming.config;
    let now = request.now;
    let dev_only = config.mode == VirtualMode::DevOnly;
    // Nothing carries over from the other mode, whose tables have other names.
    let baseline = |environment: Option<_>| {
        let comparable = environment.filter(|found: &&Environment| found.dev_only == dev_only);
        let predecessors = Predecessors::new(comparable, models, definitions, target.language);
        Baseline::new(predecessors, definitions, &state.tables, target.language, now)
    };
    let baselines =
        (baseline(state.prod()), request.base.filter(|base| !base.is_prod()).map(|base| baseline(Some(base))));
    let planned = models.iter().map(|(model, _)| &model.name).collect();
    let mut versions = Versions::new(baselines, planned, &state.tables, request.options, dev_only, now);
    versions.may_be_refactored = refactorings::eligible(models, request, config);
    models.iter().try_for_each(|(model, fingerprint)| versions.add(model, *fingerprint))?;
    check_removals(models, request.base, definitions)?;

    let environment = Environment {
        name: request.environment.to_owned(),
        sequence: state.sequence(request.environment) + 1,
        snapshots: versions.snapshots.clone(),
        dev_only,
        gateway_managed: config.gateway_managed && models.iter().any(|(model, _)| model.gateway().is_some()),
        applied_at: now,
        applied_by: request.user.to_owned(),
        restated: request.restate.iter().cloned().collect(),
        restored: request.options.restoration.as_ref().map(|entry| entry.number),
        projects: request.projects.clone(),
    };
    let own = models.iter().map(|(model, fingerprint)| (fingerprint.definition, model.clone())).collect();
    let mut intent = Intent {
        effective_from: request.effective_from.or(versions.effective_from),
        chosen_categories: versions.chosen_categories.clone(),
        permits: request.permits.clone(),
        no_gaps: request.options.no_gaps,
        renamed: versions.prod.predecessors.renames.clone(),
        spellings: versions.spellings.clone(),
        identical: versions.identical.clone(),
        is_undo: request.options.restoration.is_some(),
        ..Intent::keeping(environment, own, Limits::default())
    };
    note_replacements(&mut intent, &versions);
    let (layout, mut warnings) = settle(&mut intent, definitions, state, request, target)?;
    intent.refactorings = refactorings::to_compare(&versions, &layout, request);
    intent.definitions.extend(commented(state.environments.get(request.environment), &layout, definitions));
    let mut changes = report::changes(&versions, &layout, &intent, request.base, definitions);
    if request.options.diff_rendered {
        for change in changes.iter_mut().filter(|change| change.diff.is_some()) {
            let models = versions.shown().model(&change.model).zip(layout.node(&change.model));
            if let Some((old, node)) = models {
                change.diff = super::diff::rendered(old, &node.model, target, now);
            }
        }
    }
    warnings.extend(report::given_up(&layout, &changes, state.prod(), definitions, config));
    warnings.extend(report::moved_starts(&layout, &changes, definitions));
    let is_manual = request.options.manual_categories || !config.plan.auto_categorize;
    let uncategorized = if is_manual { uncategorized(&layout, &versions, state) } else { Vec::new() };
    Ok(Draft { intent, changes, uncategorized, warnings })
}

/// Notes what may be expected of the tables that take the place of prod's.
fn note_replacements(intent: &mut Intent, versions: &Versions<'_>) {
    let prod = &versions.prod;
    let is_replacing = |new: &&Snapshot| prod.snapshot(&new.name).is_some_and(|old| old.version != new.version);
    for Snapshot { name, .. } in versions.snapshots.iter().filter(is_replacing) {
        let is_called_harmless =
            versions.chosen_categories.get(name).is_some_and(|chosen| chosen.category == Category::NonBreaking);
        if !prod.may_alter_rows(name) {
            intent.same_rows.insert(name.clone());
        }
        if !(is_called_harmless || only_adds(&prod.impact(name).effect)) {
            intent.followed.insert(name.clone());
        }
    }
    let stays = |new: &&Snapshot| {
        prod.snapshot(&new.name).is_some_and(|old| (old.version, old.revision) == (new.version, new.revision))
    };
    let staying = versions.snapshots.iter().filter(stays).map(|snapshot| &snapshot.name);
    intent.once_spared.extend(staying.filter(|name| prod.is_affected(name)).cloned());
}

/// The definitions that the plan replaces and that have comments, which may have to be taken back.
fn commented(current: Option<&Environment>, layout: &Layout, definitions: &Definitions) -> Definitions {
    let snapshots = current.iter().flat_map(|current| &current.snapshots);
    let replaced =
        snapshots.filter(|old| layout.node(&old.name).is_some_and(|new| new.snapshot.definition != old.definition));
    let models = replaced.filter_map(|old| Some((old.definition, definitions.get(&old.definition)?.clone())));
    models
        .filter(|(_, model)| model.about.description.is_some() || !model.about.column_descriptions.is_empty())
        .collect()
}

/// Completes an intent whose snapshots have their versions. Returns the layout that it has in the end, and warnings.
fn settle(
    intent: &mut Intent,
    definitions: &Definitions,
    state: &State,
    request: &Request<'_>,
    target: Target<'_>,
) -> Result<(Layout, Vec<Error>)> {
    let mut layout = intent.layout(state)?;
    intent.selection = limits::selection(request);
    let (restated, warnings) = history::restatement(&layout, &state.tables, &intent.selection, request.now)?;
    if !layout.is_prod() {
        marks::mark(&mut intent.environment.snapshots, &layout, request, &state.tables, &restated);
        layout = intent.layout(state)?;
    }
    history::clear(intent, &layout, &state.tables, &history::later_ends(&layout, request, definitions));
    history::restate(intent, &layout, &state.tables);
    let names = views::names(&layout, request, &intent.clears, target)?;
    for ((node, snapshot), name) in layout.nodes.iter_mut().zip(&mut intent.environment.snapshots).zip(names) {
        node.snapshot.view = name.clone();
        snapshot.view = name;
    }
    intent.limits = limits::of_plan(request, target.naming.config);
    limits::resolve(intent, &layout, &state.tables);
    if !layout.is_prod() && request.options.backfill == Backfill::Empty {
        marks::assume(intent, &layout, &state.tables)?;
        layout = intent.layout(state)?;
    }
    intent.changed = changed(&intent.environment, request.base);

    let has_expired = state.headers.get(request.environment).is_some_and(|header| header.has_expired(request.now));
    let is_same = |current: &&Environment| {
        current.snapshots == intent.environment.snapshots
            && current.dev_only == intent.environment.dev_only
            && current.gateway_managed == intent.environment.gateway_managed
            && current.has_hooks_of(&intent.environment)
    };
    match state.environments.get(request.environment).filter(is_same) {
        Some(current) if !has_expired && restated.is_empty() => intent.environment = current.clone(),
        _ => intent.header = Some(header(intent, target.naming.config)?),
    }
    Ok((layout, warnings))
}

fn changed(environment: &Environment, base: Option<&Environment>) -> BTreeSet<ObjectName> {
    let before = snapshot::by_name(base);
    let key = |of: &Snapshot| (of.definition, of.version, of.revision);
    let is_changed = |new: &&Snapshot| before.get(&new.name).is_none_or(|old| key(old) != key(new));
    environment.snapshots.iter().filter(is_changed).map(|new| new.name.clone()).collect()
}

fn header(intent: &Intent, config: &Config) -> Result<Header> {
    let environment = &intent.environment;
    let is_kept = environment.is_prod() || config.pinned_environments.contains(&environment.name);
    let expiry = (!is_kept).then(|| Timestamp::parse_expiry(&config.environment_ttl, environment.applied_at));
    let name = environment.name.clone();
    Ok(Header {
        name,
        sequence: environment.sequence,
        expires_at: expiry.transpose()?,
        removed: false,
        unfinished_undo: intent.is_undo,
    })
}

/// The edited models whose category nobody has given, and which no table or forward-only rule settles.
fn uncategorized(layout: &Layout, versions: &Versions<'_>, state: &State) -> Vec<ObjectName> {
    let is_open = |node: &&Node| {
        let new = &node.snapshot;
        let is_edited = versions.shown().is_edited(&new.name);
        let is_built = state.tables.get(&new.version).is_some_and(|table| table.has_basis(new.basis));
        is_edited && !is_built && !node.is_forward_only() && !versions.chosen_categories.contains_key(&new.name)
    };
    layout.nodes.iter().filter(is_open).map(|node| node.name().clone()).collect()
}

/// A model that still names a removed one would plan, since the view is still there, and then break.
fn check_removals(
    models: &[(Arc<Model>, Fingerprint)],
    base: Option<&Environment>,
    definitions: &Definitions,
) -> Result<()> {
    let mut removed = snapshot::by_name(base);
    for (model, _) in models {
        removed.remove(&model.name);
    }
    removed.retain(|_, old| definitions.get(&old.definition).is_some_and(|model| model.kind != Kind::External));
    Error::check(models.iter().flat_map(|(model, _)| {
        model.reads.iter().filter(|name| removed.contains_key(name)).map(|name| {
            Error::project(format!("{} reads {name}, which this plan removes", model.name))
                .at(model.header.start())
                .with_hint(format!("bring {name} back, or stop reading it"))
        })
    }))
}
