//! The pure core of planning: from models, state, time and options to an intent.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::compare::Baseline;
use super::report;
use super::versions::Versions;
use super::{Backfill, Change, PlanOptions};
use crate::project::config::VirtualMode;
use crate::project::model::{Kind, Model};
use crate::snapshot::fingerprint::Fingerprint;
use crate::snapshot::{self, Definitions, Environment, Layout, Node, PROD, Placement, Snapshot};
use crate::stages::clear::{self, Clear, Clears};
use crate::stages::migration::Permits;
use crate::stages::{Intent, Limits, Target};
use crate::state::{Header, History, State};
use crate::{Error, ObjectName, RangeSet, Result, TimeRange, Timestamp};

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
    let (config, now) = (target.naming.config, request.now);
    let dev_only = config.mode == VirtualMode::DevOnly;
    // Nothing carries over from the other mode, whose tables have other names.
    let baseline = |environment: Option<_>| {
        let comparable = environment.filter(|found: &&Environment| found.dev_only == dev_only);
        Baseline::new(comparable, definitions, &state.tables, target.naming.names, now)
    };
    let baselines =
        (baseline(state.prod()), request.base.filter(|base| !base.is_prod()).map(|base| baseline(Some(base))));
    let mut versions = Versions::new(baselines, &state.tables, request.options, dev_only, now);
    models.iter().try_for_each(|(model, fingerprint)| versions.add(model, *fingerprint))?;
    check_removals(models, request.base, definitions)?;

    let environment = Environment {
        name: request.environment.to_owned(),
        sequence: state.sequence(request.environment) + 1,
        snapshots: versions.snapshots.clone(),
        dev_only,
        applied_at: now,
        applied_by: request.user.to_owned(),
        restated: request.restate.iter().cloned().collect(),
        restored: request.options.restoration.as_ref().map(|entry| entry.number),
    };
    let own = models.iter().map(|(model, fingerprint)| (fingerprint.definition, model.clone())).collect();
    let intent = Intent {
        effective_from: request.effective_from.or(versions.effective_from),
        judgements: versions.judgements.clone(),
        permits: request.permits.clone(),
        no_gaps: request.options.no_gaps,
        ..Intent::keeping(environment, own, Limits::default())
    };
    let mut drafter = Drafter { state, request, target, intent, warnings: Vec::new() };
    let layout = drafter.settle()?;
    let changes = report::changes(&versions, &layout, &drafter.intent, request.base, definitions);
    let is_manual = request.options.manual_categories || !config.plan.auto_categorize;
    let is_open = |node: &&Node| {
        let is_edited = versions.shown().snapshot(node.name()).is_some_and(|old| old.data != node.snapshot.data);
        let is_known =
            state.tables.get(&node.snapshot.version).is_some_and(|table| table.has_basis(node.snapshot.basis));
        is_manual && is_edited && !is_known && !node.is_forward_only() && !versions.judgements.contains_key(node.name())
    };
    let uncategorized = layout.nodes.iter().filter(is_open).map(|node| node.name().clone()).collect();
    Ok(Draft { intent: drafter.intent, changes, uncategorized, warnings: drafter.warnings })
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

struct Drafter<'a> {
    state: &'a State,
    request: &'a Request<'a>,
    target: Target<'a>,
    intent: Intent,
    warnings: Vec<Error>,
}

impl<'a> Drafter<'a> {
    fn current(&self) -> Option<&'a Environment> {
        self.state.environments.get(self.request.environment)
    }

    fn layout(&self) -> Result<Layout> {
        self.intent.layout(self.state)
    }

    /// Completes the intent, and returns the layout that it has in the end.
    fn settle(&mut self) -> Result<Layout> {
        let is_prod = self.request.environment == PROD;
        let mut layout = self.layout()?;
        let restated = self.restatement(&layout);
        self.intent.clears = self.history_changes(&layout);
        self.intent.clears.extend(restated.clone());
        if !is_prod {
            self.mark_dev(&layout, &restated);
            layout = self.layout()?;
        }
        self.name_views(&mut layout)?;
        self.intent.limits = self.limits(&layout, &restated);

        let before = snapshot::by_name(self.request.base);
        let is_changed = |new: &&Snapshot| {
            before.get(&new.name).is_none_or(|old| {
                (old.definition, old.version, old.revision) != (new.definition, new.version, new.revision)
            })
        };
        self.intent.changed =
            self.intent.environment.snapshots.iter().filter(is_changed).map(|new| new.name.clone()).collect();
        self.intent.header = self.header()?;
        if let Some(current) = self.current().filter(|_| self.intent.header.is_none()) {
            self.intent.environment = current.clone();
        }
        Ok(layout)
    }

    fn header(&self) -> Result<Option<Header>> {
        let (new, request, config) = (&self.intent.environment, self.request, self.target.naming.config);
        let has_expired = self.state.headers.get(&new.name).is_some_and(|header| header.has_expired(request.now));
        let is_same = self
            .current()
            .is_some_and(|current| current.snapshots == new.snapshots && current.dev_only == new.dev_only);
        if is_same && !has_expired && request.restate.is_empty() {
            return Ok(None);
        }
        let is_kept = new.is_prod() || config.pinned_environments.contains(&new.name);
        let expires_at =
            (!is_kept).then(|| Timestamp::parse_expiry(&config.environment_ttl, request.now)).transpose()?;
        Ok(Some(Header { name: new.name.clone(), sequence: new.sequence, expires_at, removed: false }))
    }

    fn restatement(&mut self, layout: &Layout) -> Clears {
        let range =
            TimeRange::new(self.request.start.unwrap_or(Timestamp::MIN), self.request.end.unwrap_or(Timestamp::MAX));
        let (clears, protected) =
            clear::cascade(layout, &self.request.restate.iter().map(|name| (name.clone(), range.into())).collect());
        self.warnings.extend(protected.iter().map(|name| {
            Error::refused(format!("{name} is not restated, because it has `disable_restatement`"))
                .with_hint("to restate it, set `disable_restatement false` in its kind and plan that first")
        }));
        clears
    }

    /// What an earlier `start` and `--effective-from` take out of ledgers.
    fn history_changes(&self, layout: &Layout) -> Clears {
        let before = snapshot::by_name(self.request.base);
        let (mut earlier, mut tails) = (BTreeMap::new(), BTreeMap::new());
        for node in layout.nodes.iter().filter(|node| node.model.kind.is_incremental()) {
            let new = &node.snapshot;
            let old = before.get(node.name()).copied().filter(|old| old.version == new.version).or(node.prod.as_ref());
            if let Some(old) = old.filter(|old| old.version == new.version && new.start < old.start) {
                earlier.insert(new.name.clone(), RangeSet::from(TimeRange::new(new.start, old.start)));
            }
            if let Some(from) = self.intent.effective_from.filter(|_| layout.is_prod() && node.is_forward_only()) {
                tails.insert(new.name.clone(), RangeSet::from(TimeRange::new(from, Timestamp::MAX)));
            }
        }
        let (mut clears, _) = clear::cascade(layout, &earlier);
        // History that cannot be computed again is not given up for the sake of a few earlier days.
        clears.retain(|name, clear| {
            !clear.start_over || layout.node(name).is_some_and(|node| !node.model.policy.forward_only)
        });
        for (name, mut clear) in clear::cascade(layout, &tails).0 {
            let Some(node) = layout.node(&name).filter(|node| node.is_forward_only() || !node.is_live()) else {
                continue;
            };
            match node.model.kind {
                _ if !node.is_live() => {}
                // Running these again would add their rows twice.
                Kind::Unmanaged { .. } | Kind::Scd2(_) => continue,
                _ => clear = tails.get(&name).filter(|_| clear.start_over).map_or(clear, Clear::partial),
            }
            clears.entry(name).or_default().merge(&clear);
        }
        clears
    }

    /// Notes on each snapshot what placement cannot work out later from prod alone.
    fn mark_dev(&mut self, layout: &Layout, restated: &Clears) {
        let own = snapshot::by_name(self.request.base.filter(|base| base.name == layout.environment));
        // For each node: whether the window leaves it without early history, and whether all its rows reflect that.
        let mut short: Vec<(bool, bool)> = Vec::new();
        for (node, snapshot) in layout.nodes.iter().zip(&mut self.intent.environment.snapshots) {
            let in_prod = node.prod.as_ref().filter(|prod| prod.version == snapshot.version);
            let history = History::of(&node.model);
            let was_restated = own.get(node.name()).is_some_and(|old| old.restated && old.version == snapshot.version);
            let is_restated =
                restated.contains_key(node.name()) && node.model.kind.is_stored() && history != History::Fixed;
            snapshot.restated = was_restated || (is_restated && in_prod.is_some());
            snapshot.inherited = layout.dev_only && in_prod.is_some_and(|prod| prod.revision == snapshot.revision);

            let early = self.request.start.map(|start| {
                let unit = node.model.schedule.unit;
                RangeSet::from(TimeRange::new(unit.floor(snapshot.start), unit.floor(start)))
            });
            let held =
                self.state.tables.get(&snapshot.version).map(|table| table.built.ledger.clone()).unwrap_or_default();
            let is_cut = in_prod.is_none()
                && self.request.restate.is_empty()
                && early.is_some_and(|early| !early.minus(&held).is_empty());
            let (reads_short, reads_summary) = node
                .parents
                .iter()
                .fold((false, false), |all, &parent| (all.0 | short[parent].0, all.1 | short[parent].1));
            let is_incremental = node.model.kind.is_incremental();
            let was_partial = own.get(node.name()).is_some_and(|old| old.partial && old.version == snapshot.version);
            snapshot.partial = (was_partial && !self.request.restate.is_empty())
                || (in_prod.is_none()
                    && ((is_cut && node.model.depends_on_past()) || (is_incremental && reads_summary)));
            short.push(match () {
                () if in_prod.is_some() => (false, false),
                () if is_incremental => (is_cut, false),
                () => (reads_short, reads_summary || (reads_short && !node.is_transparent())),
            });
        }
    }

    /// Prod publishes every model. Another environment publishes those that differ from prod, and keeps what it had.
    fn name_views(&mut self, layout: &mut Layout) -> Result<()> {
        let (request, config) = (self.request, self.target.naming.config);
        let own = snapshot::by_name(request.base.filter(|base| base.name == request.environment));
        let everything = layout.is_prod() || request.options.include_unmodified || config.plan.include_unmodified;
        let mut owners: HashMap<ObjectName, &ObjectName> = HashMap::new();
        for (node, snapshot) in layout.nodes.iter_mut().zip(&mut self.intent.environment.snapshots) {
            let differs =
                node.prod.as_ref().is_none_or(|prod| (prod.id, prod.version) != (snapshot.id, snapshot.version));
            let is_published = everything
                || differs
                || matches!(node.placement, Placement::Preview(..))
                || self.intent.clears.contains_key(node.name())
                || request.backfill_only.contains(node.name())
                || own.get(node.name()).is_some_and(|old| old.view.is_some());
            if !is_published || !node.model.kind.is_stored() {
                continue;
            }
            let view = self
                .target
                .naming
                .view(node.name(), request.environment)
                .map_err(|error| error.at(node.model.header.start()))?;
            (snapshot.view, node.snapshot.view) = (Some(view.clone()), Some(view.clone()));
            if let Some(other) = owners.insert(view.clone(), &node.snapshot.name) {
                return Err(Error::project(format!("{other} and {} would both be published as {view}", snapshot.name))
                    .with_hint("`environment_catalog_mapping` puts them in one catalog; rename one of them"));
            }
        }
        Ok(())
    }

    fn limits(&self, layout: &Layout, restated: &Clears) -> Limits {
        let (request, options) = (self.request, self.request.options);
        let mut limits = Limits {
            now: request.now,
            ignore_cron: options.ignore_cron && options.run,
            min_intervals: options.min_intervals,
            fill: options.backfill,
            no_preview: !(self.target.naming.config.plan.enable_preview
                || options.enable_preview
                || options.forward_only),
            scheduled_audits: options.run,
            ..Limits::default()
        };
        if request.restate.is_empty() {
            (limits.start, limits.end) = (request.start, request.end);
        } else if !options.run {
            limits.only = Some(restated.iter().map(|(name, clear)| (name.clone(), clear.ranges.clone())).collect());
        }
        if !request.backfill_only.is_empty() {
            let chosen =
                layout.nodes.iter().zip(layout.with_ancestors(|node| request.backfill_only.contains(node.name())));
            let ranges = |name: &ObjectName| {
                limits.only.as_ref().map_or(Some(TimeRange::ALL.into()), |only| only.get(name).cloned())
            };
            limits.only = Some(
                chosen
                    .filter(|(_, chosen)| *chosen)
                    .filter_map(|(node, _)| Some((node.name().clone(), ranges(node.name())?)))
                    .collect(),
            );
        }
        if limits.end.is_none() && !options.run && options.backfill != Backfill::Skip {
            self.end_with_prod(layout, &mut limits);
        }
        limits
    }

    /// A plan ends where prod's ledgers end, so that it neither waits for prod nor does prod's work.
    fn end_with_prod(&self, layout: &Layout, limits: &mut Limits) {
        let end_of = |id| Some(self.state.tables.get(&id)?.built.ledger.hull()?.end);
        let prod_end = |node: &Node| end_of(node.prod.as_ref()?.version);
        let relevant = layout.with_ancestors(|node| layout.is_prod() || node.snapshot.view.is_some());
        limits.end = layout
            .nodes
            .iter()
            .zip(relevant)
            .filter(|(_, relevant)| *relevant)
            .filter_map(|(node, _)| prod_end(node))
            .max();
        if limits.end.zip(limits.start).is_some_and(|(end, start)| end <= start) {
            // The user has asked for a window that prod has not reached.
            limits.end = None;
            return;
        }
        for node in &layout.nodes {
            let is_same_unit = node
                .prod
                .as_ref()
                .and_then(|prod| self.state.tables.get(&prod.version))
                .is_some_and(|table| table.unit == node.model.schedule.unit);
            let end = prod_end(node).filter(|_| is_same_unit).or(limits.end);
            // What is taken out of a ledger is put back, however far that ledger went.
            let own = node
                .placement
                .table()
                .and_then(end_of)
                .filter(|_| end.is_some() && self.intent.clears.contains_key(node.name()));
            limits
                .ends
                .extend(end.max(own).filter(|end| Some(*end) != limits.end).map(|end| (node.name().clone(), end)));
        }
    }
}
