//! What a plan is refused for, or warned about, once its stages are known.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::adapter::{Column, ObjectKind, Operation, Storage, View};
use crate::base::wording::first_of;
use crate::engine::{Engine, PendingWork};
use crate::model::Kind;
use crate::snapshot::{self, Environment, Node};
use crate::sql::columns;
use crate::stages::{Intent, Stages};
use crate::state::{History, State};
use crate::{Action, Error, ObjectName, RangeSet, Result, TimeRange, Timestamp, Work};

/// Checks the changed models against what the warehouse can do. Returns warnings for what it will ignore.
pub(crate) fn features(engine: &Engine, stages: &Stages, intent: &Intent) -> Result<Vec<Error>> {
    let mut refusals = Vec::new();
    let mut ignored: Vec<(String, Vec<&Node>)> = Vec::new();
    for node in
        stages.layout.nodes.iter().filter(|node| intent.changed.contains(node.name()) && node.model.kind.is_stored())
    {
        match unsupported(&*engine.of(&node.model)?, node) {
            Err(error) => refusals.push(error.context(node.name()).at(node.model.header.start())),
            Ok(sentences) => {
                for sentence in sentences {
                    match ignored.iter_mut().find(|(known, _)| *known == sentence) {
                        Some((_, nodes)) => nodes.push(node),
                        None => ignored.push((sentence, vec![node])),
                    }
                }
            }
        }
    }
    Error::check(refusals)?;
    let warning = |(sentence, nodes): (String, Vec<&Node>)| {
        Error::unsupported(sentence).context(first_of(nodes.iter().map(|node| node.name()), 1))
    };
    Ok(ignored.into_iter().map(warning).collect())
}

fn unsupported(engine: &Engine, node: &Node) -> Result<Vec<String>> {
    let model = &node.model;
    let capabilities = &engine.capabilities;
    crate::render::batch::partition_keys(model, engine.names().dialect)?;
    if let Kind::UniqueKey(unique) = &model.kind
        && (unique.when_matched.is_some() || unique.merge_filter.is_some())
        && !capabilities.supports_merge
    {
        return Err(Error::unsupported(
            "`when_matched` and `merge_filter` need MERGE, which this warehouse does not have",
        ));
    }
    if model.kind.is_managed() {
        check_managed(engine, node)?;
    }
    let mut storage = model.storage.clone();
    let mut sentences = engine.adapter().check_storage(&storage)?;
    if !sentences.is_empty() && model.kind.accumulates() && !matches!(model.kind, Kind::UniqueKey(_) | Kind::Scd2(_)) {
        // Here `partitioned_by` says which rows a batch replaces, however they are stored.
        storage.partitioned_by.clear();
        sentences = engine.adapter().check_storage(&storage)?;
    }
    if !model.virtual_properties.is_empty() {
        sentences.extend(
            engine
                .adapter()
                .check_storage(&Storage { properties: model.virtual_properties.clone(), ..Storage::default() })?,
        );
    }
    let is_materialized = matches!(&model.kind, Kind::View(options) if options.materialized);
    let others = [
        (
            is_materialized && !capabilities.supports_materialized_views,
            "`materialized` makes a plain view on this warehouse",
        ),
        (!model.grants.privileges.is_empty() && !capabilities.supports_grants, "this warehouse has no `grants`"),
        (
            !model.session_properties.is_empty() && !capabilities.session_properties,
            "this warehouse has no `session_properties`",
        ),
    ];
    sentences.extend(others.into_iter().filter(|(applies, _)| *applies).map(|(_, sentence)| sentence.to_owned()));
    Ok(sentences)
}

/// The adapter writes the table's statement, so that a property which it lacks is found before any work.
fn check_managed(engine: &Engine, node: &Node) -> Result<()> {
    if !engine.capabilities.supports_managed_tables {
        return Err(Error::unsupported(
            "this warehouse has no tables that it keeps current, which the kind MANAGED needs",
        )
        .with_hint("use the kind VIEW to be always current, or FULL to compute it on a cron"));
    }
    let storage = node.model.storage.clone();
    let table = View { kind: ObjectKind::ManagedTable, storage, ..View::new(node.name().clone(), "") };
    engine.adapter().statements(&Operation::CreateView(table)).map(drop)
}

/// Refuses work that needs what only the files or the environment of another project have.
pub(crate) fn absent_projects(engine: &Engine, stages: &Stages, work: &[Work], is_idle: bool) -> Result<()> {
    let loaded = work.iter().filter(|work| work.action == Action::Load);
    let seeds = loaded.filter_map(|work| stages.layout.node(&work.model)).filter_map(|node| {
        let Kind::Seed(file) = &node.model.kind else { return None };
        Some(engine.seed_config(&node.model, file).err()?.context(node.name()))
    });
    Error::check(seeds.chain(engine.stored_hooks(&stages.layout).err().filter(|_| !is_idle)))
}

/// The models whose new tables will lack intervals that the tables they replace have. A preview is meant to.
pub(crate) fn gaps(stages: &Stages, state: &State, base: Option<&Environment>) -> Vec<Error> {
    let before = snapshot::by_name(base);
    let gaps = stages.layout.nodes.iter().enumerate().filter_map(|(index, node)| {
        let old = state.tables.get(&before.get(node.name())?.version)?;
        let new = stages
            .table(node)
            .filter(|new| new.preview.is_none())
            .filter(|new| new.id != old.id && new.history != History::Fixed && !node.is_transparent())?;
        let computed = stages.phases().into_iter().filter_map(|phase| phase.tasks.get(&index));
        let held = computed.fold(new.reach(), |held, task| held.union(&task.ranges));
        let unit = node.model.schedule.unit;
        let end = node.model.schedule.end.as_deref();
        let end = end.and_then(|end| Timestamp::parse_end(end, new.used_at).ok()).unwrap_or(Timestamp::MAX);
        let lacking: RangeSet = old.reach().minus(&held).within(TimeRange::new(node.snapshot.start, unit.floor(end)));
        (!lacking.is_empty()).then(|| Error::refused(format!("{} would lack {lacking}, which it has now", node.name())))
    });
    gaps.collect()
}

/// Refuses a switch that would take away what someone else's view needs.
pub(crate) fn foreign_views(engine: &Engine, pending: &PendingWork, state: &State, intent: &Intent) -> Result<()> {
    let gateways: BTreeSet<_> = pending.switch.operations.each().map(|(gateway, _)| gateway).collect();
    gateways.into_iter().try_for_each(|gateway| foreign_views_on(&*engine.through(gateway)?, pending, state, intent))
}

fn foreign_views_on(engine: &Engine, pending: &PendingWork, state: &State, intent: &Intent) -> Result<()> {
    let PendingWork { stages, switch, .. } = pending;
    let gateway = engine.gateway.as_deref();
    if !engine.capabilities.has_view_binding || state.prod().is_none() {
        return Ok(());
    }
    let migrations = stages.migrations();
    // For each object that changes: the columns that it will have, or `None` if it goes.
    let mut futures: HashMap<&ObjectName, Option<&[Column]>> = HashMap::new();
    for (_, operation) in switch.operations.each().filter(|(other, _)| *other == gateway) {
        if let Operation::Drop { name, .. } = operation {
            futures.insert(name, None);
        }
    }
    for node in stages.layout.nodes.iter().filter(|node| stages.layout.view_gateway(node) == gateway) {
        let (Some(view), Some(table)) = (&node.snapshot.view, stages.table(node)) else { continue };
        let columns = migrations.get(&table.id).map_or(&table.built.columns, |migration| &migration.columns);
        futures.remove(view);
        futures.extend(
            (intent.changed.contains(node.name()) && !columns.is_empty()).then_some((view, Some(columns.as_slice()))),
        );
    }
    let objects: Vec<_> = futures.keys().copied().cloned().collect();
    let dependents = engine.warehouse.with(|connection| connection.dependents(&objects))?;
    if dependents.is_empty() {
        return Ok(());
    }
    let publications = engine.store.load_publications()?;
    let published = publications.values().flatten().map(|publication| &publication.name);
    let ours: HashSet<_> = published.chain(stages.tables.values().map(|table| &table.name)).collect();
    Error::check(dependents.iter().filter(|dependent| !ours.contains(&dependent.view)).filter_map(|dependent| {
        let lost = match futures.get(&dependent.on)? {
            None => dependent.on.to_string(),
            Some(kept) => {
                let column = dependent
                    .columns
                    .iter()
                    .find(|used| columns::find(kept, used, engine.names().dialect).is_none())?;
                format!("the column {column} of {}", dependent.on)
            }
        };
        Some(
            Error::refused(format!(
                "the view {}, which sqlweir did not make, reads {lost}, and this plan removes that",
                dependent.view
            ))
            .with_hint("change or drop that view first"),
        )
    }))
}
