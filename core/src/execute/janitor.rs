//! Removes expired environments, and the tables that nothing reaches. It drops only what the state says sqlweir made.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::{Commits, failing_rows, switch};
use crate::adapter::sessions::{PATIENCE, Sessions};
use crate::adapter::standard::{SCRATCH_PURPOSES, transaction};
use crate::adapter::{ObjectKind, Operation, Purpose};
use crate::base::digest::Digest;
use crate::engine::{Engine, read_catalog};
use crate::snapshot::PROD;
use crate::stages::dependents;
use crate::state::{Built, Claim, Collection, Header, Home, Locks, State, Table, Update};
use crate::{Error, Event, ObjectName, Observer, Result, SchemaName, Timestamp};

/// How many objects one transaction drops. It holds a few locks for each, and a server has room for only so many.
const DROPS_TOGETHER: usize = 100;
/// Fewer are dropped one at a time, since one that is being read would cost the others a wait.
const WORTH_TOGETHER: usize = 10;

/// Which of the tables that nothing uses are dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sweep {
    /// Only the previews of environments that are gone.
    Previews,
    /// Also those that have not been used for the snapshot TTL.
    Expired,
    All,
}

pub(crate) struct Janitor<'a> {
    engine: &'a Engine,
    observer: &'a dyn Observer,
    locks: Locks<'a>,
    /// A failure to drop one thing does not keep the others from being dropped.
    failures: Vec<Error>,
    /// Records are deleted even where their objects could not be dropped.
    forgets: bool,
    /// How long it keeps trying to drop an object that someone is reading.
    patience: Duration,
}

fn has_expired(engine: &Engine, table: &Table) -> bool {
    is_past_ttl(engine, table.used_at)
}

fn is_past_ttl(engine: &Engine, since: Timestamp) -> bool {
    Timestamp::parse_expiry(&engine.config.snapshot_ttl, since).is_ok_and(|expiry| expiry <= engine.now)
}

fn scratch_of(engine: &Engine, table: &Table) -> [ObjectName; SCRATCH_PURPOSES.len()] {
    SCRATCH_PURPOSES.map(|purpose| engine.target().on(table.gateway()).naming.scratch(&table.name, table.id, purpose))
}

fn drop_if_empty(sessions: &Sessions, schema: &SchemaName) -> Result<()> {
    sessions.with(|connection| {
        let empty = read_catalog(connection, [schema.clone()].into())?.empty_schemas();
        connection.apply(&empty.into_iter().map(Operation::DropSchema).collect::<Vec<_>>())
    })
}

fn is_removable(engine: &Engine, header: &Header) -> bool {
    let is_invalidated = header.expires_at == Some(Timestamp::EPOCH);
    header.has_expired(engine.now) && (is_invalidated || !engine.config.pinned_environments.contains(&header.name))
}

/// Whether there may be anything to do, going by a state that has only prod's record.
pub(crate) fn is_due(engine: &Engine, state: &State) -> bool {
    let live = state.live_tables();
    state.existing().any(|header| is_removable(engine, header))
        || state.tables.values().any(|table| !live.contains(&table.id) && has_expired(engine, table))
        || state.tables.values().any(|table| is_abandoned(state, table))
}

/// Whether it is a preview for an environment that is gone.
fn is_abandoned(state: &State, table: &Table) -> bool {
    table
        .preview
        .as_ref()
        .and_then(|preview| state.headers.get(&preview.environment))
        .is_some_and(|header| header.removed)
}

impl<'a> Janitor<'a> {
    pub(crate) fn new(engine: &'a Engine, observer: &'a dyn Observer, forgets: bool) -> Self {
        engine.allow_writes();
        Self { engine, observer, locks: engine.locks("janitor"), failures: Vec::new(), forgets, patience: PATIENCE }
    }

    /// One that works at the end of another command, and leaves for next time whatever it would have to wait for.
    pub(crate) fn in_passing(engine: &'a Engine, observer: &'a dyn Observer) -> Self {
        Self { patience: Duration::ZERO, ..Self::new(engine, observer, false) }
    }

    /// Finishes what commands that died have left: their switches and their scratch tables. Returns what could not be
    /// dropped.
    pub(crate) fn recover(mut self) -> Result<Vec<Error>> {
        self.recovered().map(|_| self.failures)
    }

    /// Gives the state as it is afterwards, if there is one.
    fn recovered(&mut self) -> Result<Option<State>> {
        let mut state = self.engine.store.load(&[])?;
        if !state.initialized {
            return Ok(None);
        }
        if switch::has_orphans(&self.locks, &state, &Claim::default())? {
            self.engine.prepare_state(self.observer)?;
            switch::finish_orphans(self.engine, self.observer, &state)?;
            state = self.engine.store.reload(&[])?;
        }
        match self.drop_scratch(&state) {
            Err(error) if error.is_fatal() => return Err(error),
            outcome => self.failures.extend(outcome.err().map(|error| error.context("cannot look for scratch tables"))),
        }
        Ok(Some(state))
    }

    /// Only without transactional DDL can a scratch table outlive its batch.
    fn drop_scratch(&mut self, state: &State) -> Result<()> {
        let groups = self.engine.by_gateway(state.tables.values().filter(|table| table.kind == ObjectKind::Table));
        let groups = groups.into_iter().filter(|(engine, _)| !engine.capabilities.transactional_ddl);
        let tables: Vec<_> = groups.flat_map(|(_, tables)| tables).collect();
        let catalog = self.engine.catalog(tables.iter().map(|table| table.home()))?;
        for table in tables {
            let mut found = scratch_of(self.engine, table).to_vec();
            found.retain(|name| catalog.on(table.gateway()).kind(name).is_some());
            let claim = Claim { written: [table.id].into(), ..Claim::default() };
            if !found.is_empty()
                && let Some(_lease) = self.locks.try_acquire(&claim)?
            {
                self.drop_objects(found.iter().map(|name| (table.gateway(), name, ObjectKind::Table)))?;
            }
        }
        Ok(())
    }

    /// Cleans up, leaving alone whatever a running command holds. Returns what could not be dropped.
    pub(crate) fn clean(mut self, only: Option<&str>, sweep: Sweep) -> Result<Vec<Error>> {
        let Some(state) = self.recovered()? else { return Ok(Vec::new()) };
        self.check_selected_gateway(&state)?;
        self.engine.prepare_state(self.observer)?;
        let chosen = |header: &&Header| only.map_or(is_removable(self.engine, header), |name| name == header.name);
        for name in state.existing().filter(chosen).map(|header| header.name.clone()).collect::<Vec<_>>() {
            let mut claim = Claim::environment(&name);
            if self.locks.are_needed() {
                // A migration of a table creates the views over it again, and must not bring back those that go here.
                let state = self.engine.store.reload(&[&name])?;
                let targets: HashSet<_> = state.published(&name).iter().map(|found| &found.target).collect();
                claim
                    .read
                    .extend(state.tables.values().filter(|table| targets.contains(&table.name)).map(|table| table.id));
            }
            let lease = match only {
                Some(_) => Some(self.locks.acquire(&claim, self.observer)?),
                None => self.locks.try_acquire(&claim)?,
            };
            let state = self.engine.store.reload(&[&name])?;
            if lease.is_some()
                && state.pending.iter().all(|pending| pending.environment != name)
                && state.existing().any(|header| header.name == name && header.has_expired(self.engine.now))
            {
                self.remove_environment(&state, &name)?;
            }
        }
        self.sweep(sweep)?;
        self.clean_failing_rows(sweep)
    }

    /// Drops the tables that have kept an audit's failing rows for the snapshot TTL. Returns what could not be dropped.
    pub(crate) fn clean_failing_rows(mut self, sweep: Sweep) -> Result<Vec<Error>> {
        self.drop_failing_rows(sweep).map(|()| self.failures)
    }

    fn drop_failing_rows(&mut self, sweep: Sweep) -> Result<()> {
        self.engine.in_use().iter().try_for_each(|engine| self.drop_failing_rows_of(engine, sweep))
    }

    fn drop_failing_rows_of(&mut self, engine: &Engine, sweep: Sweep) -> Result<()> {
        let mut tables = failing_rows::tables(engine)?;
        tables
            .retain(|(_, since)| sweep == Sweep::All || (sweep == Sweep::Expired && is_past_ttl(self.engine, *since)));
        self.drop_objects(tables.iter().map(|(name, _)| (engine.gateway.as_deref(), name, ObjectKind::Table))).map(drop)
    }

    /// Removes every environment, prod too, then every table and the state itself.
    pub(crate) fn destroy(mut self) -> Result<()> {
        let store = &self.engine.store;
        let state = store.load(&[])?;
        if !state.initialized {
            return Ok(());
        }
        self.check_selected_gateway(&state)?;
        self.engine.prepare_state(self.observer)?;
        switch::finish_orphans(self.engine, self.observer, &state)?;
        let environments = state.headers.keys().cloned().chain([PROD.to_owned()]).collect();
        let everything = Claim { environments, altered: state.tables.keys().copied().collect(), ..Claim::default() };
        let lease = self.locks.acquire(&everything, self.observer)?;
        let state = self.load_all()?;
        for header in state.existing() {
            self.remove_environment(&state, &header.name)?;
        }
        self.drop_tables(&state, &state.tables.keys().copied().collect())?;
        self.drop_failing_rows(Sweep::All)?;
        Error::check(std::mem::take(&mut self.failures))?;

        let mut commits = BTreeSet::new();
        let used = state.schemas.iter().map(|home| (home.gateway.as_deref(), home.schema.catalog()));
        let written = state.tables.values().map(|table| (table.gateway(), table.name.schema().catalog()));
        for (gateway, catalog) in BTreeSet::from_iter(used.chain(written).chain([(None, None)])) {
            let engine = self.engine.through(gateway)?;
            let documents = Commits::new(&engine).commits(catalog).unwrap_or_else(|| store.documents());
            commits.insert((gateway, documents.table(Collection::Commits)));
        }
        self.drop_objects(commits.iter().map(|(gateway, name)| (*gateway, name, ObjectKind::Table)))?;
        self.drop_empty_schemas(&state, state.schemas.clone())?;
        drop(lease);
        store.destroy()?;
        drop_if_empty(&store.sessions, &store.documents().schema)?;
        for (gateway, name) in &commits {
            drop_if_empty(&self.engine.through(*gateway)?.warehouse, name.schema())?;
        }
        Error::check(self.failures)
    }

    /// Through a gateway that shares the state and not the warehouse, records would go while their objects stay.
    fn check_selected_gateway(&self, state: &State) -> Result<()> {
        let selected = &self.engine.config.gateway;
        let mut by_gateway: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for table in state.tables.values().filter(|table| table.exists() && !self.forgets) {
            if let Some(then) = table.created_through.as_ref().filter(|then| *then != selected) {
                by_gateway.entry(then).or_default().push(table);
            }
        }
        for (then, tables) in by_gateway {
            let catalog = self.engine.catalog(tables.iter().map(|table| table.home()))?;
            if tables.iter().all(|table| catalog.on(None).kind(&table.name).is_none()) {
                let message =
                    format!("tables were built through the gateway `{then}`, and `{selected}` has none of them");
                let hint =
                    format!("select `{then}`; if they are lost for good, use `janitor --force-delete --ignore-ttl`");
                return Err(Error::refused(message).with_hint(hint));
            }
        }
        Ok(())
    }

    fn load_all(&self) -> Result<State> {
        let store = &self.engine.store;
        let known = store.reload(&[])?;
        let state = store.reload(&known.existing().map(|header| header.name.as_str()).collect::<Vec<_>>())?;
        // One that was created between the two reads would seem to use nothing.
        if state.existing().all(|header| state.environments.contains_key(&header.name)) {
            Ok(state)
        } else {
            self.load_all()
        }
    }

    /// Drops those of the objects that exist as the kind that sqlweir made, each through its gateway. Returns the ones
    /// that are still there.
    fn drop_objects<'n>(
        &mut self,
        objects: impl Iterator<Item = (Option<&'n str>, &'n ObjectName, ObjectKind)>,
    ) -> Result<HashSet<ObjectName>> {
        let selected = self.engine;
        let objects: Vec<_> = objects.collect();
        let reachable = objects.iter().filter(|(gateway, ..)| selected.through(*gateway).is_ok());
        let catalog = selected.catalog(reachable.map(|(gateway, name, _)| Home::new(*gateway, name.schema())))?;
        let mut kept = HashSet::new();
        for leg in objects.chunk_by(|left, right| left.0 == right.0) {
            let gateway = leg[0].0;
            let leg = leg.iter().map(|&(_, name, kind)| (name, kind));
            match selected.through(gateway) {
                Ok(engine) => {
                    let found = leg.filter(|(name, kind)| catalog.on(gateway).kind(name) == Some(*kind));
                    self.drop_found(&engine, &Vec::from_iter(found), &mut kept)?;
                }
                Err(error) => {
                    for (name, _) in leg {
                        self.note_drop(name, Err(error.clone()), &mut kept)?;
                    }
                }
            }
        }
        Ok(kept)
    }

    /// Tries once to drop all of the objects in one transaction, and says whether it did.
    fn drop_together(engine: &Engine, objects: &[(&ObjectName, ObjectKind)]) -> Result<bool> {
        if !engine.capabilities.transactional_ddl || objects.len() < WORTH_TOGETHER {
            return Ok(false);
        }
        let drops: Vec<_> = objects.iter().map(|&(name, kind)| Operation::Drop { name: name.clone(), kind }).collect();
        let warehouse = &engine.warehouse;
        match warehouse.with(|connection| transaction(connection, Purpose::Switch, |within| within.apply(&drops))) {
            Err(error) if error.is_fatal() => Err(error),
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn drop_found(
        &mut self,
        engine: &Engine,
        found: &[(&ObjectName, ObjectKind)],
        kept: &mut HashSet<ObjectName>,
    ) -> Result<()> {
        for group in found.chunks(DROPS_TOGETHER) {
            let is_dropped = Self::drop_together(engine, group)?;
            for &(name, kind) in group {
                let outcome = if is_dropped { Ok(()) } else { self.drop_object(engine, name, kind) };
                self.note_drop(name, outcome, kept)?;
            }
        }
        Ok(())
    }

    fn note_drop(&mut self, name: &ObjectName, outcome: Result<()>, kept: &mut HashSet<ObjectName>) -> Result<()> {
        match outcome {
            Ok(()) => self.observer.notify(&Event::Dropped { name: name.clone() }),
            Err(error) if error.is_fatal() => return Err(error),
            Err(error) => {
                self.failures.push(error.context(format!("cannot drop {name}")));
                kept.extend((!self.forgets).then(|| name.clone()));
            }
        }
        Ok(())
    }

    /// Like a switch, it does not keep readers queueing behind a long query.
    fn drop_object(&self, engine: &Engine, name: &ObjectName, kind: ObjectKind) -> Result<()> {
        let Engine { warehouse, capabilities, .. } = engine;
        let drop = [Operation::Drop { name: name.clone(), kind }];
        warehouse.with(|connection| {
            warehouse.retry_for(self.patience, || {
                match capabilities.transactional_ddl && !capabilities.single_process {
                    true => transaction(connection, Purpose::Switch, |connection| connection.apply(&drop)),
                    false => connection.apply(&drop),
                }
            })
        })
    }

    fn remove_environment(&mut self, state: &State, name: &str) -> Result<()> {
        let views = state.published(name).iter().filter(|publication| publication.is_view());
        let kept = self.drop_objects(views.clone().map(|view| (view.gateway(), &view.name, ObjectKind::View)))?;
        self.drop_empty_schemas(state, views.clone().map(|view| view.home()).collect())?;
        let left: Vec<_> = views.filter(|publication| kept.contains(&publication.name)).cloned().collect();
        let header = state.headers.get(name).map(|header| Header { removed: left.is_empty(), ..header.clone() });
        let publications = Some((name.to_owned(), left));
        let audited = Some((name.to_owned(), Default::default()));
        self.engine.store.write(&Update { header, publications, audited, ..Update::default() })?;
        if kept.is_empty() {
            self.observer.notify(&Event::EnvironmentRemoved { environment: name.to_owned() });
        }
        Ok(())
    }

    /// A schema goes only if sqlweir created it and nothing at all is left in it.
    fn drop_empty_schemas(&self, state: &State, homes: BTreeSet<Home>) -> Result<()> {
        let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for home in homes.intersection(&state.schemas) {
            groups.entry(home.gateway.as_deref()).or_default().insert(home.schema.clone());
        }
        let mut dropped_schemas = Vec::new();
        for (gateway, schemas) in groups {
            let Ok(engine) = self.engine.through(gateway) else { continue };
            let catalog = engine.warehouse.with(|connection| read_catalog(connection, schemas.clone()))?;
            let gone = schemas.iter().filter(|schema| !catalog.has_schema(schema));
            dropped_schemas.extend(gone.map(|schema| Home::new(gateway, schema)));
            for schema in catalog.empty_schemas() {
                match engine.warehouse.with(|connection| connection.apply(&[Operation::DropSchema(schema.clone())])) {
                    Ok(()) => dropped_schemas.push(Home::new(gateway, &schema)),
                    Err(error) if error.is_fatal() => return Err(error),
                    // It can hold things that the catalog does not list, such as functions. Then it stays.
                    Err(_) => {}
                }
            }
        }
        self.engine.store.write(&Update { dropped_schemas, ..Update::default() })
    }

    fn sweep(&mut self, sweep: Sweep) -> Result<()> {
        let busy = self.locks.busy()?;
        let mut state = self.load_all()?;
        let (mut doomed, mut in_use) = self.survey(&state, sweep, &busy);
        if doomed.is_empty() && in_use.is_empty() {
            return Ok(());
        }
        let claim = Claim { altered: doomed.clone(), written: in_use.clone(), ..Claim::default() };
        let Some(lease) = self.locks.try_acquire(&claim)? else { return Ok(()) };
        if self.locks.are_needed() {
            // What was taken up again before the lock was held is spared, with all that it reads.
            state = self.load_all()?;
            let mut spared = Claim::default();
            spared.read.extend(state.tables.keys().filter(|id| !doomed.contains(id) && !in_use.contains(id)));
            (doomed, in_use) = self.survey(&state, sweep, &spared);
        }
        if !state.pending.is_empty() {
            // No environment's record names the tables that a recorded switch is moving to.
            return Ok(());
        }
        Commits::new(self.engine).catch_up(&lease, &mut state.tables, |id| claim.writes(id))?;
        // Noting that they are in use spares later runs this survey for another TTL.
        let seen = |table: &Table| Table { used_at: self.engine.now, sequence: table.sequence + 1, ..table.clone() };
        let tables = in_use.iter().filter_map(|id| state.tables.get(id)).map(seen).collect();
        self.engine.store.write(&Update { tables, ..Update::default() })?;
        lease.verify()?;
        self.drop_tables(&state, &doomed)
    }

    /// The tables to drop, and those that are past their TTL but still in use outside prod.
    fn survey(&self, state: &State, sweep: Sweep, busy: &Claim) -> (BTreeSet<Digest>, BTreeSet<Digest>) {
        let mut versions: HashMap<Digest, Vec<(&str, Digest)>> = HashMap::new();
        for environment in state.environments.values() {
            for snapshot in &environment.snapshots {
                versions.entry(snapshot.version).or_default().push((&environment.name, snapshot.revision));
            }
        }
        let targets: HashSet<_> =
            state.publications.values().flatten().map(|publication| &publication.target).collect();
        let is_wanted = |table: &Table| match &table.preview {
            None => versions.contains_key(&table.id),
            Some(preview) => versions
                .get(&preview.version)
                .is_some_and(|users| users.contains(&(&preview.environment, table.revision))),
        };
        let is_young = |table: &Table| match sweep {
            _ if is_abandoned(state, table) => false,
            Sweep::All => false,
            Sweep::Previews => true,
            Sweep::Expired => !has_expired(self.engine, table),
        };
        let is_kept = |table: &&Table| {
            is_wanted(table) || targets.contains(&table.name) || is_young(table) || busy.uses(&table.id)
        };
        let mut kept: HashSet<_> = state.tables.values().filter(is_kept).map(|table| &table.name).collect();
        // A table that has been replaced may hold the only note of late data that a reader has yet to follow.
        let readers = state.tables.values().filter(|table| is_wanted(table));
        kept.extend(readers.flat_map(|reader| reader.unseen_logs(&state.tables)).map(|table| &table.name));
        for view in dependents::in_dependency_order(&state.tables).into_iter().rev() {
            if kept.contains(&view.name) {
                kept.extend(view.built.view.iter().flat_map(|view| &view.reads));
            }
        }
        let (kept, doomed): (Vec<_>, Vec<_>) = state.tables.values().partition(|table| kept.contains(&table.name));
        let in_prod =
            |table: &Table| versions.get(&table.id).is_some_and(|users| users.iter().any(|user| user.0 == PROD));
        let overdue = kept
            .into_iter()
            .filter(|table| has_expired(self.engine, table) && !in_prod(table) && !busy.uses(&table.id));
        (doomed.iter().map(|table| table.id).collect(), overdue.map(|table| table.id).collect())
    }

    fn drop_tables(&mut self, state: &State, doomed: &BTreeSet<Digest>) -> Result<()> {
        let engine = self.engine;
        let views = dependents::in_dependency_order(&state.tables).into_iter().rev();
        let others = state.tables.values().filter(|table| table.built.view.is_none());
        let tables: Vec<_> = views.chain(others).filter(|table| doomed.contains(&table.id)).collect();
        if tables.is_empty() {
            return Ok(());
        }
        // Their ledgers go first, so that a crash cannot leave one that describes a table which is gone. What each view
        // reads is kept, as the order in which a later clean-up has to drop them.
        let emptied = |table: &&Table| Table {
            built: Built { view: table.built.view.clone(), ..Built::default() },
            sequence: table.sequence + 1,
            ..(*table).clone()
        };
        engine.store.write(&Update { tables: tables.iter().map(emptied).collect(), ..Update::default() })?;
        let reachable = engine.by_gateway(tables.iter().copied()).into_iter().flat_map(|(_, tables)| tables);
        let scratch: Vec<_> = reachable.flat_map(|table| scratch_of(engine, table).map(|name| (table, name))).collect();
        let scratch = scratch.iter().map(|(table, name)| (table.gateway(), name, ObjectKind::Table));
        let objects = tables.iter().map(|table| (table.gateway(), &table.name, table.kind));
        let kept = self.drop_objects(objects.chain(scratch))?;

        let (left, gone): (Vec<&Table>, Vec<&Table>) = tables.into_iter().partition(|table| kept.contains(&table.name));
        for (engine, gone) in engine.by_gateway(gone.iter().copied()) {
            for (commits, tables) in Commits::new(&engine).grouped(gone) {
                let deletes =
                    commits.delete(Collection::Commits, &tables.iter().map(|table| table.id).collect::<Vec<_>>());
                engine.warehouse.retrying(|connection| {
                    match commits.missing(connection, &[Collection::Commits])?[..] {
                        [] => connection.apply(&deletes),
                        _ => Ok(()),
                    }
                })?;
            }
        }
        let tables = left.into_iter().map(|table| Table { sequence: table.sequence + 2, ..table.clone() }).collect();
        engine.store.write(&Update {
            tables,
            dropped_tables: gone.iter().map(|table| table.id).collect(),
            ..Update::default()
        })
    }
}
