//! Carries out an intent: takes the locks, works out the stages afresh, and sends them to the warehouse.

mod advice;
mod ahead;
mod announce;
mod apart;
pub(crate) mod audit;
mod batch;
mod commit;
mod commits;
mod comparison;
mod failing_rows;
mod filled;
mod hooks;
mod irrecoverable;
mod isolation;
pub(crate) mod janitor;
mod kept_tables;
mod lost_history;
mod managed;
mod phase;
mod pruning;
mod python;
mod reading;
mod record;
mod recorder;
mod report;
mod reuse;
mod salvage;
mod statements;
mod swap;
mod switch;
mod table;
mod unmatched;
mod verify;
mod view;
mod widen;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, RwLock};

use advice::advise;
use commits::Commits;
pub(crate) use comparison::hash_of_whole_row;
pub(crate) use recorder::Recorder;
use verify::{Findings, Verdict};

use crate::adapter::Operation;
use crate::base::digest::Digest;
use crate::base::sync::{lock, read, write};
use crate::engine::{Engine, Engines, PendingWork, estimate};
use crate::macros::RuntimeStage;
use crate::project::seed::Seeds;
use crate::snapshot::{Node, PROD};
use crate::stages::catalog::Catalog;
use crate::stages::switch::{Switch, SwitchInputs};
use crate::stages::{Edit, Intent, Phase, Stages, When};
use crate::state::{Audited, Claim, Header, Lease, Publication, State, Table, Tables, Update};
use crate::{Event, Observer, Result, Wait};

/// What a command did.
#[derive(Clone, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many batches wrote to the warehouse.
    pub batches: u64,
    /// What is due and had to be left for later.
    pub waits: Vec<Wait>,
}

/// `intend` says what to do given the state. It is asked again once the locks are held, as the state may have moved.
/// The command has the environment to itself, unless the claim shares it.
pub(crate) fn execute(
    engine: &Engine,
    recorder: &Recorder<'_>,
    environment: &str,
    mut claim: Claim,
    seeds: &dyn Seeds,
    intend: &dyn Fn(&State) -> Result<Intent>,
) -> Result<Summary> {
    let observer: &dyn Observer = recorder;
    let locks = engine.locks(&recorder.title());
    let may_share = claim.shared.contains(environment);
    if !may_share {
        claim.environments.insert(environment.to_owned());
    }
    engine.prepare_state(observer)?;
    let mut rounds = Rounds::default();
    loop {
        let lease = locks.acquire(&claim, observer)?;
        let mut state = engine.store.reload(&[PROD, environment])?;
        if switch::has_orphans(&locks, &state, &claim)? {
            drop(lease);
            switch::finish_orphans(engine, observer, &state)?;
            continue;
        }
        state.publications = engine.store.load_publications()?;
        Commits::new(engine).catch_up(&lease, &mut state.tables, |id| !locks.are_needed() || claim.writes(id))?;
        let mut intent = intend(&state)?;
        let pending = PendingWork::from_warehouse(engine, &intent, &state)?;
        let needed = if may_share { pending.claim_beside_others() } else { pending.stages.claim(&pending.switch) };
        if locks.are_needed() && !claim.covers(&needed) {
            claim.extend(needed);
            continue;
        }
        let mut pending = pending.signalled(engine, &mut intent, &state)?;
        if pending.is_idle() {
            let waits = pending.waits();
            waits.iter().for_each(|wait| observer.notify(&Event::Waiting(wait.clone())));
            return Ok(Summary { batches: rounds.batches, waits });
        }
        let refactorings = reuse::identical::next(&intent, &rounds.compared, &mut pending.stages);
        let PendingWork { stages, catalog, closing, .. } = &pending;
        let execution = Execution {
            engine,
            engines: &engine.engines(&stages.layout)?,
            observer,
            recorder,
            seeds,
            intent: &intent,
            stages,
            catalog: catalog.as_ref(),
            lease: &lease,
            claim: locks.are_needed().then_some(&claim),
            tables: Arc::new(RwLock::new(stages.tables.clone())),
            audited: Arc::new(Mutex::new(state.audited.get(environment).cloned().unwrap_or_default())),
            publications: Arc::new(RwLock::new(std::mem::take(&mut state.publications))),
            unsaved: Arc::default(),
            refreshed: Arc::default(),
            batches: Arc::new(Mutex::new(rounds.batches)),
            writing: Arc::new(RwLock::new(())),
        };
        execution.build(&state, &mut rounds)?;
        if !refactorings.is_empty() {
            execution.compare_with_prod(&refactorings)?;
            rounds.compared.extend(refactorings.iter().map(|&index| stages.layout.nodes[index].name().clone()));
            continue;
        }
        match execution.verify(&state, &mut rounds.findings)? {
            Verdict::Again(more) => claim.extend(more),
            Verdict::Proceed { edits, after } => {
                let waits = [stages.before.waits.as_slice(), &after.waits].concat();
                waits.iter().for_each(|wait| observer.notify(&Event::Waiting(wait.clone())));
                execution.finish(&edits, &after)?;
                execution.close(closing.clone());
                return Ok(Summary { batches: *lock(&execution.batches), waits });
            }
        }
    }
}

/// What a command keeps when it has to let go of its locks to claim more, since it never waits while it holds any.
#[derive(Default)]
struct Rounds {
    has_begun: bool,
    batches: u64,
    findings: Findings,
    /// The refactorings that have been compared with prod's tables.
    compared: BTreeSet<crate::ObjectName>,
}

/// Its copies share all but their engines.
#[derive(Clone)]
struct Execution<'a> {
    engine: &'a Engine,
    engines: &'a Engines<'a>,
    observer: &'a dyn Observer,
    recorder: &'a Recorder<'a>,
    seeds: &'a dyn Seeds,
    intent: &'a Intent,
    stages: &'a Stages,
    /// As it was before any of the work.
    catalog: Option<&'a Catalog>,
    lease: &'a Lease,
    /// What the lease holds, where the engine needs locks.
    claim: Option<&'a Claim>,
    tables: Arc<RwLock<Tables>>,
    publications: Arc<RwLock<BTreeMap<String, Vec<Publication>>>>,
    audited: Arc<Mutex<Audited>>,
    /// Records that changed with nothing in the warehouse, and so are stored together when the phase ends.
    unsaved: Arc<Mutex<Vec<Table>>>,
    /// The managed tables that this phase has brought up to date.
    refreshed: Arc<Mutex<BTreeSet<Digest>>>,
    batches: Arc<Mutex<u64>>,
    /// Shared by batches, except by one that has to be tried on its own.
    writing: Arc<RwLock<()>>,
}

impl Execution<'_> {
    /// The same execution, through a model's gateway.
    fn on(&self, node: &Node) -> Self {
        Self { engine: self.engines.of(&node.model), ..self.clone() }
    }

    fn holds(&self, needed: &Claim) -> bool {
        self.claim.is_none_or(|claim| claim.covers(needed))
    }

    /// Beside other runs, waits until none of them is changing the environment's own records.
    fn take_turn(&self) -> Result<Option<Lease>> {
        let environment = &self.stages.layout.environment;
        let is_shared = !self.holds(&Claim::environment(environment));
        let locks = self.engine.locks(&self.recorder.title());
        is_shared.then(|| locks.acquire(&Claim::turn(environment), self.observer)).transpose()
    }

    fn announce_work(&self, phases: &[&Phase]) {
        let layout = &self.stages.layout;
        let batches = phases.iter().map(|phase| phase.batch_count(layout)).sum();
        self.recorder.begin();
        self.observer.notify(&Event::Started { batches, estimate: estimate(self.engine, layout, phases) });
    }

    /// Builds a switch. Beside other runs, one that is not empty is built from the latest state, and comes with the turn.
    fn switch_in_turn(&self, build: impl Fn() -> Result<Switch>) -> Result<(Switch, Option<Lease>)> {
        let switch = build()?;
        let turn = if switch.is_empty() { None } else { self.take_turn()? };
        if turn.is_none() {
            return Ok((switch, None));
        }
        let store = &self.engine.store;
        *write(&self.publications) = store.load_publications()?;
        let theirs = |table: &Table| self.claim.is_some_and(|claim| !claim.writes(&table.id));
        store.reload(&[])?.tables.into_values().filter(theirs).for_each(|table| self.remember(table));
        Ok((build()?, turn))
    }

    /// All that comes before the switch.
    fn build(&self, state: &State, rounds: &mut Rounds) -> Result<()> {
        self.announce_work(&self.stages.phases());
        if !std::mem::replace(&mut rounds.has_begun, true) {
            self.environment_statements(RuntimeStage::BeforeAll)?;
        }
        self.register(state)?;
        self.phase(&self.stages.before, When::BeforeSwitch)
            .map_err(|error| advise(error, self.intent, When::BeforeSwitch))?;
        rounds.batches = *lock(&self.batches);
        Ok(())
    }

    /// The switch, and all that follows it.
    fn finish(&self, edits: &[(crate::base::digest::Digest, Edit)], after: &Phase) -> Result<()> {
        let (switch, turn) =
            self.switch_in_turn(|| self.inputs(self.catalog, |inputs| self.build_switch(inputs, edits)))?;
        let mut late_failure = self.commit_switch(switch, after.batch_count(&self.stages.layout))?;
        drop(turn);
        let outcome =
            self.phase(after, When::AfterSwitch).map_err(|error| advise(error, self.intent, When::AfterSwitch));
        if !after.is_empty() && !outcome.as_ref().is_err_and(crate::Error::is_fatal) {
            // A table whose source gained a column has a new shape, which its published view has to follow.
            let (switch, _turn) = self.switch_in_turn(|| {
                let mut switch = self.inputs(None, |inputs| self.build_switch(inputs, &[]))?;
                switch.update.environment = None;
                switch.update.header = None;
                Ok(switch)
            })?;
            late_failure = self.commit_switch(switch, 0).unwrap_or_else(Some);
        }
        crate::Error::check(outcome.err().into_iter().chain(late_failure))?;
        self.environment_statements(RuntimeStage::AfterAll)
    }

    /// Failing at this must not fail the undo, since whoever repeated it could not know how far it would go.
    fn close(&self, header: Option<Header>) {
        if header.is_none() {
            return;
        }
        let update = Update { header, ..Update::default() };
        if let Err(error) = self.lease.verify().and_then(|()| self.engine.store.write(&update)) {
            let warning = error.context("the undo is complete, but the state may not say so");
            self.observer.notify(&Event::Warning(warning.with_hint("the next undo may only finish this one")));
        }
    }

    /// Records everything that is about to be created, and creates the schemas for it.
    fn register(&self, state: &State) -> Result<()> {
        let store = &self.engine.store;
        let stages = self.stages;
        let tables = stages.registered.iter().filter_map(|id| stages.tables.get(id)).cloned().collect();
        let update = Update { tables, schemas: stages.schemas.clone(), ..Update::default() };
        let mut operations = store.operations(&update)?;
        let snapshots = state.environments.values().flat_map(|environment| &environment.snapshots);
        let stored: BTreeSet<_> = snapshots.map(|snapshot| snapshot.definition).collect();
        let new = stages.layout.nodes.iter().filter(|node| !stored.contains(&node.snapshot.definition));
        operations
            .extend(store.definition_operations(new.map(|node| (node.snapshot.definition, node.model.as_ref())))?);
        if !operations.is_empty() {
            self.lease.verify()?;
        }
        store.commit(&operations).map_err(|error| store.explain(&update, error))?;
        for home in &stages.schemas {
            let engine = self.engine.through(home.gateway.as_deref())?;
            let operation = [Operation::CreateSchema(home.schema.clone())];
            let create = || engine.warehouse.with(|connection| connection.apply(&operation));
            // The first try can lose a race with another command that creates the same schema.
            create()
                .or_else(|_| create())
                .map_err(|error| error.context(format!("cannot create the schema {home}")))?;
        }
        Ok(())
    }

    fn inputs<T>(&self, catalog: Option<&Catalog>, work: impl FnOnce(SwitchInputs<'_>) -> T) -> T {
        let tables = &*read(&self.tables);
        let publications = &*read(&self.publications);
        work(SwitchInputs {
            intent: self.intent,
            layout: &self.stages.layout,
            tables,
            publications,
            catalog,
            own_schemas: &self.stages.own_schemas,
            target: self.engine.target(),
            link: self.engine.link(),
        })
    }

    fn build_switch(&self, inputs: SwitchInputs<'_>, edits: &[(crate::base::digest::Digest, Edit)]) -> Result<Switch> {
        inputs.switch(edits, Some(&mut |gateway, query| self.describe(gateway, query)))
    }

    fn describe(&self, gateway: Option<&str>, query: &str) -> Result<Vec<crate::adapter::Column>> {
        self.engine.through(gateway)?.warehouse.with(|connection| connection.describe(query))
    }

    /// Returns what failed after the switch had taken effect, which holds up no other work.
    fn commit_switch(&self, mut switch: Switch, batches_left: u64) -> Result<Option<crate::Error>> {
        if switch.is_empty() {
            return Ok(None);
        }
        let environment = &self.stages.layout.environment;
        switch.warnings.iter().for_each(|warning| self.observer.notify(&Event::Warning(warning.clone())));
        let changed_objects = !switch.operations.is_empty();
        let suspects = std::mem::take(&mut switch.with_statements);
        let switch::Switched { update, late_failure } = switch::commit(self.engine, self.lease, environment, switch)
            .map_err(|error| switch::blame_statements(error, &suspects))?;
        if update.environment.is_some() {
            self.observer.notify(&Event::Switched { environment: environment.clone(), changed_objects, batches_left });
        }
        update.tables.into_iter().for_each(|table| self.remember(table));
        write(&self.tables).retain(|id, _| !update.dropped_tables.contains(id));
        write(&self.publications).extend(update.publications);
        Ok(late_failure)
    }

    fn remember(&self, table: Table) {
        write(&self.tables).insert(table.id, table);
    }
}
