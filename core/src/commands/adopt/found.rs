//! Looks at each deployed model in the warehouse and in the project, and settles what is recorded as its definition.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use super::deployment::{self, Deployed, Deployment};
use super::restore::{self, Restored};
use super::snapshot::Snapshot;
use super::{Standing, intervals, reconcile, seed, spelling};
use crate::adapter::{Column, ObjectKind};
use crate::base::graph;
use crate::base::sync::lock;
use crate::engine::Engine;
use crate::model::{Kind, Model};
use crate::stages::catalog::Catalog;
use crate::state::Home;
use crate::{Error, ObjectName, RangeSet, Result, Timestamp};

pub(super) struct Found<'a> {
    pub(super) deployed: &'a Deployed,
    pub(super) model: Model,
    pub(super) standing: Standing,
    /// Whether `model` has the query that was deployed.
    pub(super) is_runnable: bool,
    pub(super) table: Option<ObjectName>,
    /// What the warehouse has under that name.
    pub(super) object: Option<(ObjectKind, Vec<Column>)>,
    pub(super) intervals: RangeSet,
}

type Files<'a> = HashMap<&'a ObjectName, &'a Model>;

/// External models and standalone audits have no data, so they are left out unless the project has them too.
pub(super) fn find<'a>(
    engine: &Engine,
    deployment: &'a Deployment,
    files: &Files<'_>,
) -> Result<BTreeMap<ObjectName, Found<'a>>> {
    check(engine, deployment, files)?;
    let mut homes = Vec::new();
    for Deployed { snapshot, .. } in &deployment.models {
        let own = engine_of(engine, snapshot)?;
        homes.extend(snapshot.table(own.names()).map(|table| Home::new(own.gateway.as_deref(), table.schema())));
    }
    let catalog = engine.catalog(homes)?;
    let audits = files.values().filter(|file| file.kind == Kind::Audit);
    let audits: HashMap<_, _> = audits.map(|file| (file.name.name().to_lowercase(), *file)).collect();

    let all = Mutex::new(BTreeMap::new());
    graph::failures(graph::walk(&vec![Vec::new(); deployment.models.len()], engine.workers, |index| {
        let deployed = &deployment.models[index];
        let snapshot = &deployed.snapshot;
        let found = if snapshot.is_audit() {
            let query = restore::sql(snapshot.property("query"));
            let mut file = audits.get(&snapshot.name.to_lowercase()).into_iter().copied();
            let is_deployed = |sql: &str| spelling::is_same(sql, query.trim_end_matches(';'), engine.names().dialect);
            file.find(|file| file.audits.iter().flat_map(|audit| &audit.query).any(|sql| is_deployed(&sql.text)))
                .map(|file| Found::without_data(deployed, file))
        } else if snapshot.kind() == "EXTERNAL" {
            let file = snapshot.model(engine.names()).and_then(|name| files.get(&name));
            file.filter(|file| file.kind == Kind::External).map(|file| Found::without_data(deployed, file))
        } else {
            let own = engine_of(engine, snapshot)?;
            Some(Found::model(&own, deployed, files, catalog.on(own.gateway.as_deref()))?)
        };
        lock(&all).extend(found.map(|found| (found.model.name.clone(), found)));
        Ok(())
    }))?;
    Ok(std::mem::take(&mut lock(&all)))
}

/// The engine of the gateway that has a snapshot's table.
fn engine_of<'e>(engine: &'e Engine, snapshot: &Snapshot) -> Result<Cow<'e, Engine>> {
    engine.through(snapshot.gateway(&engine.config.gateway).as_deref()).map_err(|error| error.context(&snapshot.name))
}

/// Refuses a deployment that this project, as it is configured, would take apart.
fn check(engine: &Engine, deployment: &Deployment, files: &Files<'_>) -> Result<()> {
    let snapshots = || deployment.models.iter().map(|deployed| &deployed.snapshot).filter(|found| found.has_table());
    if snapshots().any(|snapshot| snapshot.mode() != engine.config.mode) {
        return Err(Error::refused("prod was deployed with another `virtual_environment_mode` than the project's")
            .with_hint("adopt with the mode that was deployed, and change it afterwards"));
    }
    let gateway = |snapshot: &Snapshot| snapshot.gateway(&engine.config.gateway);
    if deployment.gateway_managed != engine.config.gateway_managed && snapshots().any(|found| gateway(found).is_some())
    {
        return Err(Error::refused(
            "prod was deployed with another `gateway_managed_virtual_layer` than the project's",
        )
        .with_hint("adopt with the setting that was deployed, and change it afterwards"));
    }
    let name = |snapshot: &Snapshot| snapshot.model(engine.names().on(gateway(snapshot).as_deref()));
    let strangers = snapshots().filter(|found| name(found).is_none_or(|name| !files.contains_key(&name)));
    let projects: BTreeSet<_> = strangers.map(|snapshot| snapshot.text("project")).collect();
    let is_absent = |project: &&str| !project.is_empty() && !engine.has_project(Some(&(*project).to_owned()));
    Error::check(projects.into_iter().filter(is_absent).map(|project| {
        Error::refused(format!("prod also has the models of the project `{project}`, whose files adopting needs"))
            .with_hint("name every project with `-p` this once; afterwards each can plan alone")
    }))
}

impl<'a> Found<'a> {
    fn without_data(deployed: &'a Deployed, file: &Model) -> Self {
        let (table, object, intervals) = Default::default();
        Self { deployed, model: file.clone(), standing: Standing::Same, is_runnable: true, table, object, intervals }
    }

    fn model(engine: &Engine, deployed: &'a Deployed, files: &Files<'_>, catalog: &Catalog) -> Result<Self> {
        let snapshot = &deployed.snapshot;
        let names = engine.names();
        let name = snapshot.model(names).ok_or_else(|| deployment::unknown(&snapshot.name, &"it has no schema"))?;
        let file = files.get(&name).copied();
        let table = snapshot.table(names);
        let Restored { mut model, obstacle } = restore::restore(engine, snapshot, &name, file)?;

        let mut object = None;
        if let Some((table, kind)) = table.as_ref().and_then(|table| Some((table, catalog.kind(table)?))) {
            let query = format!("SELECT * FROM {}", engine.adapter().object_sql(table));
            let columns = match engine.warehouse.with(|connection| connection.describe(&query)) {
                // A view over something that is gone is still there to be replaced or dropped.
                Err(error) if kind == ObjectKind::View && !error.is_fatal() => Vec::new(),
                columns => columns.map_err(|error| error.context(table))?,
            };
            seed::complete(engine, &mut model, file, (table, &columns))?;
            object = Some((kind, columns));
        }
        let effective_from = snapshot.effective_from.as_ref().filter(|time| !time.is_null());
        let effective_from =
            effective_from.map(|time| Timestamp::parse(&restore::sql(time), engine.now)).transpose()?;
        let effective_from = effective_from.map(|time| model.schedule.unit.floor(time));
        let intervals = intervals::held(&deployed.log, &snapshot.fingerprint.identifier(), effective_from);

        let is_runnable = obstacle.is_none();
        let (model, standing) = match (file, obstacle) {
            (None, _) => (model, Standing::OnlyDeployed),
            (Some(_), Some(obstacle)) => {
                (Model { stamp: Some(obstacle.clone()), ..model }, Standing::Unreadable(obstacle))
            }
            (Some(file), None) => reconcile::reconcile(engine, file, &model)?,
        };
        Ok(Self { deployed, model, standing, is_runnable, table, object, intervals })
    }
}
