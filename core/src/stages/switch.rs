//! The commit point of a command: everything that changes what an environment's readers see, as one list.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::catalog::Catalog;
use super::dependents::{self, Describe, Reshaped};
use super::{Edit, Intent, Stages};
use crate::adapter::{Column, ObjectKind, Operation};
use crate::base::digest::{Digest, Hasher};
use crate::macros::RuntimeStage;
use crate::model::{GrantLayer, Model};
use crate::python::warehouse::Link;
use crate::render::{self, Renderer, StandIn};
use crate::snapshot::{Layout, Node, Target};
use crate::state::{Built, History, Home, Publication, Routed, Table, Tables, Update};
use crate::{Error, ObjectName, Result, TimeRange};

#[derive(Default)]
pub(crate) struct Switch {
    /// Changes to tables and views, in dependency order.
    pub(crate) operations: Routed,
    /// Comments, grants and the models' own statements.
    pub(crate) finishing: Routed,
    /// Where each model's own statements start.
    pub(crate) with_statements: Vec<crate::Location>,
    pub(crate) update: Update,
    pub(crate) warnings: Vec<Error>,
}

impl Switch {
    pub(crate) fn is_empty(&self) -> bool {
        self.operations.is_empty() && self.finishing.is_empty() && self.update == Update::default()
    }
}

/// The warehouse and the state as a switch finds them.
#[derive(Clone, Copy)]
pub(crate) struct SwitchInputs<'a> {
    pub(crate) intent: &'a Intent,
    pub(crate) layout: &'a Layout,
    pub(crate) tables: &'a Tables,
    pub(crate) publications: &'a BTreeMap<String, Vec<Publication>>,
    pub(crate) catalog: Option<&'a Catalog>,
    /// See [`Stages::own_schemas`].
    pub(crate) own_schemas: &'a BTreeSet<Home>,
    pub(crate) target: Target<'a>,
    /// Absent for a switch that is only predicted.
    pub(crate) link: Option<Link<'a>>,
}

impl<'a> SwitchInputs<'a> {
    /// The switch that stages will come to, as far as that can be told before their tables are built.
    pub(crate) fn predict(self, stages: &Stages) -> Result<Switch> {
        let mut tables = Cow::Borrowed(self.tables);
        for id in stages.before.tables() {
            tables
                .to_mut()
                .entry(id)
                .and_modify(|table| table.built.status = table.built.status.max(crate::state::Status::Created));
        }
        SwitchInputs { tables: &tables, ..self }.switch(&stages.edits, None)
    }

    /// Whatever it takes for the environment's views to show its tables, after the edits.
    pub(crate) fn switch(self, edits: &[(Digest, Edit)], describe: Option<Describe<'_>>) -> Result<Switch> {
        let mut builder = Builder {
            inputs: self,
            tables: Cow::Borrowed(self.tables),
            touched: BTreeSet::new(),
            reshaped: Reshaped::new(),
            handled: HashSet::new(),
            vacated: HashSet::new(),
            switch: Switch::default(),
        };
        builder.withdraw()?;
        builder.retire();
        let leftovers = builder.take_names();
        builder.edit(edits);
        builder.repoint()?;
        builder.publish()?;
        builder.open_schemas();
        builder.switch.operations.append(leftovers);
        builder.finish(describe)
    }

    fn published(self) -> &'a [Publication] {
        self.publications.get(&self.layout.environment).map_or(&[], Vec::as_slice)
    }
}

struct Builder<'a> {
    inputs: SwitchInputs<'a>,
    tables: Cow<'a, Tables>,
    touched: BTreeSet<Digest>,
    reshaped: Reshaped,
    /// Views that the switch creates or drops for reasons of its own.
    handled: HashSet<ObjectName>,
    /// Names whose objects it has dropped.
    vacated: HashSet<ObjectName>,
    switch: Switch,
}

impl Builder<'_> {
    fn table(&self, node: &Node) -> Option<&Table> {
        self.tables.get(&node.placement.table()?).filter(|table| table.exists())
    }

    fn change(&mut self, id: Digest, change: impl FnOnce(&mut Table)) {
        if let Some(table) = self.tables.to_mut().get_mut(&id) {
            change(table);
            self.touched.insert(id);
        }
    }

    fn drop_object(&mut self, gateway: Option<&str>, name: &ObjectName, kind: ObjectKind) {
        self.switch.operations.add(gateway, [Operation::Drop { name: name.clone(), kind }]);
        self.handled.insert(name.clone());
        self.vacated.insert(name.clone());
    }

    /// Drops the views that the environment no longer has, and clears the names that it takes up.
    fn withdraw(&mut self) -> Result<()> {
        let SwitchInputs { layout, catalog, intent, .. } = self.inputs;
        let wanted =
            layout.nodes.iter().filter_map(|node| Some((node.snapshot.view.as_ref()?, layout.view_gateway(node))));
        let wanted: BTreeMap<_, _> = wanted.collect();
        let found =
            |gateway: Option<&str>, name: &ObjectName| catalog.and_then(|catalog| catalog.on(gateway).kind(name));
        let mut ours: HashSet<_> = self.inputs.tables.values().map(|table| &table.name).collect();
        for publication in self.inputs.published().iter().filter(|publication| publication.is_view()) {
            let name = &publication.name;
            // Someone may have put a table of their own in its place.
            if found(publication.gateway(), name).is_none_or(|kind| kind == ObjectKind::View) {
                ours.insert(name);
                if wanted.get(name) != Some(&publication.gateway()) || layout.is_plain() {
                    self.drop_object(publication.gateway(), name, ObjectKind::View);
                }
            }
        }
        let mut refusals = Vec::new();
        let others = self.inputs.publications.iter().filter(|(environment, _)| **environment != layout.environment);
        let owners: HashMap<_, _> =
            others.flat_map(|(environment, all)| all.iter().map(move |found| (&found.name, environment))).collect();
        for (name, gateway) in wanted.into_iter().filter(|(name, _)| !ours.contains(name)) {
            match found(gateway, name) {
                _ if owners.contains_key(name) => refusals.push(
                    Error::refused(format!("the environment `{}` already publishes {name}", owners[name]))
                        .with_hint("give the model or the environment another name"),
                ),
                Some(kind) if intent.permits.replace_existing => self.drop_object(gateway, name, kind),
                Some(kind) => refusals.push(taken(name, kind)),
                None => {}
            }
        }
        Error::check(refusals)
    }

    /// In `dev_only` mode, makes way under a model's own name. History that could not be computed again is kept.
    fn retire(&mut self) {
        let SwitchInputs { layout, target, intent, .. } = self.inputs;
        let used: HashSet<_> = layout.nodes.iter().filter_map(|node| node.placement.table()).collect();
        let stays = |table: &Table| layout.is_plain() && used.contains(&table.id);
        let leaving = self.inputs.tables.values().filter(|table| table.name == table.model && !stays(table));
        for table in leaving.filter(|_| layout.is_prod()) {
            if table.exists() && !matches!(table.history, History::Whole | History::Fixed) {
                let name = target.on(table.gateway()).naming.physical(&table.model, table.id);
                let copy = Operation::CloneTable { name: name.clone(), source: table.name.clone() };
                let is_absent =
                    self.inputs.catalog.is_none_or(|catalog| !catalog.on(table.gateway()).has_schema(name.schema()));
                let schema = is_absent.then(|| Operation::CreateSchema(name.schema().clone()));
                self.switch.operations.add(table.gateway(), schema.into_iter().chain([copy]));
                self.change(table.id, |table| {
                    table.revise(Hasher::new("retired").digest(table.revision).finish());
                    table.name = name;
                    table.used_at = intent.limits.now;
                });
            } else {
                self.tables.to_mut().remove(&table.id);
                self.switch.update.dropped_tables.push(table.id);
            }
            self.drop_object(table.gateway(), &table.name, table.kind);
            let successor = layout.node(&table.model).and_then(|node| self.table(node));
            self.reshaped.insert(table.name.clone(), successor.map(|successor| successor.built.columns.clone()));
        }
    }

    /// In `dev_only` mode, gives new and renamed tables their models' names. Views cannot be renamed everywhere, so
    /// they are created again, and what is returned drops the old ones.
    fn take_names(&mut self) -> Routed {
        let layout = self.inputs.layout;
        let mut leftovers = Routed::default();
        for node in layout.nodes.iter().filter(|_| layout.is_plain()) {
            let name = node.name();
            let Some(table) = self.table(node).filter(|table| table.name != *name).cloned() else { continue };
            let drop = Operation::Drop { name: table.name.clone(), kind: table.kind };
            match table.kind {
                ObjectKind::Table if table.name.schema() == name.schema() => {
                    let to = name.name().to_owned();
                    self.switch
                        .operations
                        .add(table.gateway(), [Operation::RenameTable { name: table.name.clone(), to }]);
                }
                ObjectKind::Table => {
                    self.switch.operations.add(
                        table.gateway(),
                        [Operation::CloneTable { name: name.clone(), source: table.name.clone() }],
                    );
                    leftovers.add(table.gateway(), [drop]);
                }
                _ => leftovers.add(table.gateway(), [drop]),
            }
            if table.name == table.model {
                // Other environments' views name it by what it was called.
                self.reshaped.insert(table.name.clone(), None);
            }
            self.handled.insert(table.name);
            self.change(table.id, |table| {
                table.name = name.clone();
                table.built.view.iter_mut().for_each(|view| view.signature = None);
            });
        }
        leftovers.reverse();
        leftovers
    }

    fn edit(&mut self, edits: &[(Digest, Edit)]) {
        let now = self.inputs.intent.limits.now;
        for (id, edit) in edits {
            if let (Edit::Migrate { migration, .. }, Some(table)) = (edit, self.tables.get(id))
                && migration.columns != table.built.columns
            {
                let dialect = self.inputs.target.on(table.gateway()).naming.names.dialect;
                self.switch.operations.add(table.gateway(), migration.operations(&table.name, dialect));
                self.reshaped.insert(table.name.clone(), Some(migration.columns.clone()));
            }
            self.change(*id, |table| edit.apply(table, now));
        }
    }

    fn renderer(&self, gateway: Option<&str>) -> Renderer<'_> {
        let SwitchInputs { layout, target, intent, link, .. } = self.inputs;
        let language = target.on(gateway).language;
        let link = link.and(language.sources).map(|sources| sources.link());
        Renderer::new(language, layout, &self.tables, intent.limits.now).linked(link)
    }

    /// Creates again each physical view whose definition or parents have changed.
    fn repoint(&mut self) -> Result<()> {
        let layout = self.inputs.layout;
        for node in layout.nodes.iter().filter(|node| node.placement.writable().is_some()) {
            let Some(table) = self.table(node).filter(|_| render::is_stale_view(layout, node, &self.tables)) else {
                continue;
            };
            let id = table.id;
            let name = table.name.clone();
            let Some(old) = &table.built.view else { continue };
            let renderer = self.renderer(node.model.gateway()).at(old.range, old.execution_time);
            let record = renderer.view(node)?;
            if record.reads.iter().any(|read| self.reshaped.contains_key(read)) {
                self.reshaped.insert(name.clone(), Some(table.built.columns.clone()));
            }
            let renderer = self.renderer(node.model.gateway()).at(record.range, record.execution_time);
            let table = &self.tables[&id];
            let statements = |fragments| renderer.statements(node, fragments, RuntimeStage::Creating, &name);
            let pre = statements(&node.model.statements.pre)?;
            let post = statements(&node.model.statements.post)?;
            let create = record.operation(table);
            self.switch.operations.add(node.model.gateway(), pre.into_iter().chain([create]).chain(post));
            self.handled.insert(name);
            self.change(id, |table| table.built.view = Some(record));
        }
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        let SwitchInputs { layout, catalog, target, .. } = self.inputs;
        let before: HashMap<_, _> = self.inputs.published().iter().map(|found| (&found.name, found)).collect();
        let mut after = Vec::new();
        for node in &layout.nodes {
            self.grant_physically(node);
            let Some(name) = &node.snapshot.view else { continue };
            let old = before.get(name).copied();
            let Some(table) = self.table(node) else {
                after.extend(old.cloned());
                continue;
            };
            let gateway = layout.view_gateway(node);
            let is_granted = node.model.grants.layer != GrantLayer::Physical || *name == table.name;
            let mut new = Publication {
                name: name.clone(),
                target: table.name.clone(),
                shape: table.shape(),
                properties: node.model.virtual_properties.clone(),
                definition: node.snapshot.definition,
                grants: if is_granted { self.grants(&node.model, gateway) } else { BTreeSet::new() },
                gateway: gateway.map(str::to_owned),
                inherited: match &self.inputs.intent.inherited {
                    Some(inherited) => inherited.get(node.name()).cloned().unwrap_or_default(),
                    None => old.map(|old| old.inherited.clone()).unwrap_or_default(),
                },
            };
            let kind = if new.is_view() { ObjectKind::View } else { table.kind };
            let is_reshaped = self.reshaped.contains_key(&table.name);
            let is_gone =
                self.vacated.contains(name) || catalog.is_some_and(|catalog| catalog.on(gateway).kind(name).is_none());
            if !node.model.late_properties.published.is_empty() {
                // The passing of time is no reason to make a view again.
                let stays = |old: &&Publication| {
                    (&old.target, old.shape, old.definition) == (&new.target, new.shape, new.definition)
                };
                new.properties = match old.filter(stays).filter(|_| !is_gone && !is_reshaped) {
                    Some(old) => old.properties.clone(),
                    None => self.publishing(node).virtual_properties(node, name)?,
                };
            }
            let is_moved = old.is_none_or(|old| {
                (&old.target, old.shape, &old.properties) != (&new.target, new.shape, &new.properties)
            });
            let is_created = is_gone || is_moved || is_reshaped;
            if is_created || old != Some(&new) {
                let comments = self.comments(node, old.filter(|_| !is_gone), &new, kind, &table.built);
                let held = old.filter(|_| !is_gone).map(|old| old.grants.clone()).unwrap_or_default();
                self.switch
                    .finishing
                    .add(gateway, comments.into_iter().chain(regrant(name, kind, &held, &new.grants, is_created)));
                let statements = self.on_virtual_update(node, name)?;
                self.switch.finishing.add(gateway, statements);
                self.switch
                    .with_statements
                    .extend(node.model.statements.on_virtual_update.first().map(|first| first.start()));
            }
            if is_created && new.is_view() {
                let bare = Publication { grants: BTreeSet::new(), ..new.clone() };
                self.switch.operations.add(gateway, dependents::publish(&bare, target.naming.names));
                self.handled.insert(name.clone());
            }
            after.push(new);
        }
        if after != self.inputs.published() {
            self.switch.update.publications = Some((layout.environment.clone(), after));
        }
        Ok(())
    }

    fn grants(&self, model: &Model, gateway: Option<&str>) -> BTreeSet<(String, String)> {
        let privileges =
            model.grants.privileges.iter().filter(|_| self.inputs.target.on(gateway).capabilities.supports_grants);
        privileges.flat_map(|(privilege, to)| to.iter().map(|grantee| (privilege.clone(), grantee.clone()))).collect()
    }

    fn grant_physically(&mut self, node: &Node) {
        let is_wanted = node.model.grants.layer != GrantLayer::Virtual && !self.inputs.layout.is_plain();
        let wanted = if is_wanted { self.grants(&node.model, node.model.gateway()) } else { BTreeSet::new() };
        let table =
            self.table(node).filter(|table| node.placement.writable().is_some() && table.built.grants != wanted);
        if let Some((id, operations)) =
            table.map(|table| (table.id, regrant(&table.name, table.kind, &table.built.grants, &wanted, false)))
        {
            self.switch.finishing.add(node.model.gateway(), operations);
            self.change(id, |table| table.built.grants = wanted);
        }
    }

    /// A grant is of no use without that of its schema. That one is never taken back, as other grants may need it.
    fn open_schemas(&mut self) {
        let SwitchInputs { own_schemas, target, .. } = self.inputs;
        let needed = self.switch.finishing.each().filter_map(|(gateway, operation)| match operation {
            Operation::Grant { name, grantee, .. } if target.on(gateway).capabilities.needs_schema_usage => {
                Some((Home::new(gateway, name.schema()), grantee.clone()))
            }
            _ => None,
        });
        let mut grants = Routed::default();
        for (Home { gateway, schema }, grantee) in
            BTreeSet::from_iter(needed.filter(|(home, _)| own_schemas.contains(home)))
        {
            grants.add(gateway.as_deref(), [Operation::GrantUsage { schema, grantee }]);
        }
        grants.append(std::mem::take(&mut self.switch.finishing));
        self.switch.finishing = grants;
    }

    /// Whether what one gateway does may depend on what another has done, so that their operations keep their order.
    fn gateways_meet(&self) -> bool {
        let layout = self.inputs.layout;
        let published: HashMap<_, _> = self.inputs.published().iter().map(|old| (&old.name, old.gateway())).collect();
        layout.nodes.iter().any(|node| {
            let own = node.model.gateway();
            let earlier = node.snapshot.view.as_ref().and_then(|view| published.get(view));
            let mut parents =
                layout.parents(node).filter(|parent| node.is_transparent() && parent.model.kind.is_stored());
            layout.view_gateway(node) != own
                || earlier.is_some_and(|earlier| *earlier != own)
                || parents.any(|parent| parent.model.gateway() != own)
        })
    }

    /// Sets the model's comments, and empties those that the definition which was published had and this one lacks.
    fn comments(
        &self,
        node: &Node,
        old: Option<&Publication>,
        new: &Publication,
        kind: ObjectKind,
        built: &Built,
    ) -> Option<Operation> {
        let Target { naming, capabilities, .. } = self.inputs.target.on(new.gateway());
        let about = &node.model.about;
        let earlier = old.and_then(|old| self.inputs.intent.definitions.get(&old.definition)).map(|model| &model.about);
        let dialect = naming.names.dialect;
        let emptied = earlier.iter().flat_map(|earlier| &earlier.column_descriptions);
        let emptied = emptied.chain(old.into_iter().flat_map(|old| &old.inherited)).map(|(column, _)| (column, ""));
        let described = new.inherited.iter().chain(&about.column_descriptions);
        let described = described.map(|(column, text)| (column, text.as_str()));
        let texts: HashMap<_, _> =
            emptied.chain(described).map(|(column, text)| (dialect.column_key(column), text)).collect();
        let comment =
            |column: &Column| Some((column.name.clone(), (*texts.get(&dialect.column_key(&column.name))?).to_owned()));
        let columns: Vec<_> = built.columns.iter().filter_map(comment).collect();
        let was_described = earlier.is_some_and(|earlier| earlier.description.is_some());
        let description = about.description.clone().or(was_described.then(String::new));
        let is_wanted = capabilities.supports_comments && (description.is_some() || !columns.is_empty());
        is_wanted.then(|| Operation::Comment { name: new.name.clone(), kind, description, columns })
    }

    /// Here a model's name means the environment's view of it.
    fn on_virtual_update(&self, node: &Node, view: &ObjectName) -> Result<Vec<Operation>> {
        let published = |_: usize, other: &Node| other.snapshot.view.clone().map(StandIn::Object);
        let renderer = self.publishing(node).with_stand_ins(&published);
        renderer.statements(node, &node.model.statements.on_virtual_update, RuntimeStage::Promoting, view)
    }

    /// A renderer for what goes with a model's published view.
    fn publishing(&self, node: &Node) -> Renderer<'_> {
        let now = self.inputs.intent.limits.now;
        self.renderer(self.inputs.layout.view_gateway(node)).at(TimeRange::new(node.snapshot.start, now), now)
    }

    fn finish(mut self, describe: Option<Describe<'_>>) -> Result<Switch> {
        let SwitchInputs { intent, publications, target, .. } = self.inputs;
        let reshaped = std::mem::take(&mut self.reshaped);
        let repairs =
            dependents::repair(reshaped, &self.handled, &self.tables, publications, target.naming.names, describe)?;
        self.switch.operations.append(repairs.operations);
        if !(self.switch.operations.stays() || self.gateways_meet()) {
            self.switch.operations.group();
        }
        for id in repairs.broken {
            let message =
                format!("{}, a view that prod does not use, cannot survive this change", self.tables[&id].name);
            self.switch.warnings.push(Error::refused(message).with_hint("plan the environment that has it again"));
            self.change(id, |table| table.built = Built::default());
        }
        let touched = self.touched.iter().filter_map(|id| self.tables.get(id));
        self.switch.update.tables =
            touched.map(|table| Table { sequence: table.sequence + 1, ..table.clone() }).collect();
        self.switch.update.environment = intent.header.as_ref().map(|_| intent.environment.clone());
        self.switch.update.header.clone_from(&intent.header);
        Ok(self.switch)
    }
}

fn taken(name: &ObjectName, kind: ObjectKind) -> Error {
    Error::refused(format!("a {} that sqlweir did not make already has the name {name}", kind.keyword().to_lowercase()))
        .with_hint("if SQLMesh made it, run `sqlweir adopt`; else rename it, or pass `--replace-existing` to drop it")
}

/// Takes back the grants that are no longer wanted, and gives the new ones or, with `all`, every one.
fn regrant(
    name: &ObjectName,
    kind: ObjectKind,
    held: &BTreeSet<(String, String)>,
    wanted: &BTreeSet<(String, String)>,
    all: bool,
) -> Vec<Operation> {
    let revoke = |(privilege, grantee)| Operation::Revoke { name: name.clone(), kind, privilege, grantee };
    let grant = |(privilege, grantee)| Operation::Grant { name: name.clone(), kind, privilege, grantee };
    let granted = wanted.iter().filter(|pair| all || !held.contains(pair));
    held.difference(wanted).cloned().map(revoke).chain(granted.cloned().map(grant)).collect()
}
