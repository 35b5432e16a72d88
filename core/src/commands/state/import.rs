//! Reads a file into the state: once to check it and to decide, and again to store it.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::evidence::{self, Evidence};
use super::file::{self, Heading, Item};
use super::reconcile::{Fate, Reconciled, Sources};
use super::{StateFile, check_settled};
use crate::base::digest::Digest;
use crate::commands::Commands;
use crate::execute::janitor::{Janitor, Sweep};
use crate::model::{Kind, Model};
use crate::state::transfer::{RUNS, Receiver};
use crate::state::{Collection, Document, Documents, State, Table};
use crate::{Error, Event, Observer, Result, SchemaName};

/// The options of `sqlweir state import`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StateImportOptions {
    /// Take environments back to what the file has, and remove those that it lacks.
    pub replace: bool,
    /// What to do about tables that have changed since the export in a way that no record explains.
    pub changed_tables: ChangedTables,
}

/// See [`StateImportOptions::changed_tables`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangedTables {
    /// Import nothing.
    #[default]
    Refuse,
    /// Have the next run compute them again from their sources.
    Rebuild,
    /// Take them to hold what the file says.
    Keep,
}

/// All of a file that decides anything.
pub(super) struct Contents {
    heading: Heading,
    checksum: String,
    pub(super) state: State,
    pub(super) evidence: Evidence,
    /// The definitions whose batches can be computed twice without harm.
    pub(super) repeatable: HashSet<String>,
}

impl Contents {
    fn read(path: &Path) -> Result<Self> {
        let mut state = State::default();
        let mut evidence = Evidence::new();
        let mut repeatable = HashSet::new();
        // If the file is damaged, that is the better thing to say.
        let mut unreadable = None;
        let (heading, checksum) = file::read(path, |item| {
            let problem = match item {
                Item::Document(found) if found.collection == Collection::Definitions => {
                    found.parse().map(|model| repeatable.extend(is_repeatable(&model).then_some(found.name))).err()
                }
                Item::Document(found) => state.take_in(&found).err(),
                Item::Evidence(name, seen) => {
                    evidence.insert(name, seen);
                    None
                }
                Item::Row(..) => None,
            };
            unreadable = unreadable.take().or(problem);
            Ok(())
        })?;
        Error::check(unreadable.map(|error| error.context(path.display()).with_hint("use another export")))?;
        Ok(Self { heading, checksum, state, evidence, repeatable })
    }
}

fn is_repeatable(model: &Model) -> bool {
    let replaces_rows = match &model.kind {
        Kind::UniqueKey(merge) => merge.when_matched.is_none() && merge.merge_filter.is_none(),
        kind => matches!(kind, Kind::Partition | Kind::Unmanaged { insert_overwrite: true }),
    };
    replaces_rows && !model.reads_itself
}

impl Commands {
    pub(crate) fn inspect_state_file(&self, path: &Path) -> Result<StateFile> {
        self.contents(path).map(|contents| StateFile::of(&contents.state, contents.heading.exported_at))
    }

    fn contents(&self, path: &Path) -> Result<Contents> {
        let contents = Contents::read(path)?;
        let theirs = &contents.heading.warehouse;
        let ours = &self.engine.names().dialect.name;
        if theirs != ours {
            return Err(Error::refused(format!("{} describes tables in {theirs}, not in {ours}", path.display()))
                .with_hint("the state can move to another engine; for another warehouse, plan from nothing"));
        }
        Ok(contents)
    }

    pub(crate) fn import_state(
        &self,
        path: &Path,
        options: &StateImportOptions,
        observer: &dyn Observer,
    ) -> Result<StateFile> {
        let engine = &self.engine;
        let store = &engine.store;
        let file = self.contents(path)?;
        engine.prepare_state(observer)?;
        // It creates any of the state's tables that has been lost.
        store.upgrade()?;
        let lease = self.lock_everything("state import", observer)?;
        let (stored, damage) = store.load_readable()?;
        if !options.replace {
            Error::check(damage.into_iter().map(|error| error.with_hint("`--replace` imports over it")))?;
        }
        check_settled(&stored)?;

        let (committed, has_commit_table) = self.committed(&file.state, &stored)?;
        let tables = file
            .state
            .tables
            .values()
            .chain(committed.iter().filter(|table| !file.state.tables.contains_key(&table.id)));
        let now = evidence::gather(engine, tables, file.state.publications.values().flatten())?;
        let reconciled = Sources { engine, file: &file, stored: &stored, committed, now, options }.reconcile()?;
        store.receive(|receiver| {
            // From now on nothing would keep it up to date, and a later import must not believe it.
            if has_commit_table && !engine.state_is_apart() {
                receiver.clear(Collection::Commits)?;
            }
            store_decisions(receiver, &reconciled, options)?;
            let (_, checksum) = file::read(path, |item| store_item(receiver, &reconciled, item))?;
            if checksum != file.checksum {
                return Err(Error::usage(format!("{} changed while it was being imported", path.display())));
            }
            lease.verify()
        })?;
        drop(lease);

        let warn = |warning| observer.notify(&Event::Warning(warning));
        reconciled.warnings.into_iter().for_each(warn);
        for (name, _) in reconciled.fates.iter().filter(|(_, fate)| **fate == Fate::Removed) {
            let failures = Janitor::new(engine, observer, false).clean(Some(name), Sweep::Previews);
            for failure in failures.unwrap_or_else(|error| vec![error]) {
                warn(failure.context(format!("the state is imported, and the next clean-up removes {name}")));
            }
        }
        Ok(StateFile::of(&file.state, file.heading.exported_at))
    }

    /// The records that were committed beside the data, wherever the state was at the time, and whether the default
    /// catalog has a table of them.
    fn committed(&self, file: &State, stored: &State) -> Result<(Vec<Table>, bool)> {
        let known = || file.tables.values().chain(stored.tables.values());
        let ids: HashSet<Digest> = known().map(|table| table.id).collect();
        let catalogs = known().map(|table| (table.gateway(), table.name.schema().catalog())).chain([(None, None)]);
        let mut records = Vec::new();
        let mut has_default = false;
        for (gateway, catalog) in BTreeSet::from_iter(catalogs) {
            let engine = self.engine.through(gateway)?;
            let adapter = engine.adapter();
            let schema = adapter.dialect().fold_unquoted(&engine.config.state_schema);
            let commits = Documents { adapter, schema: SchemaName::new(catalog, &schema) };
            engine.warehouse.with(|connection| {
                if commits.missing(connection, &[Collection::Commits])?.is_empty() {
                    has_default |= gateway.is_none() && catalog.is_none();
                    // The others mark switches.
                    let found = commits.read(connection, &[(Collection::Commits, None)])?;
                    let tables = found.iter().filter_map(|document| document.parse::<Table>().ok());
                    records.extend(tables.filter(|table| ids.contains(&table.id)));
                }
                Ok(())
            })?;
        }
        Ok((records, has_default))
    }
}

/// Stores the records that are not simply the file's.
fn store_decisions(receiver: &mut Receiver<'_>, reconciled: &Reconciled, options: &StateImportOptions) -> Result<()> {
    let State { headers, publications, tables, .. } = &reconciled.state;
    let decided = [Collection::Environments, Collection::Publications, Collection::Tables];
    // What the stored history and the warehouse's objects need outlasts a replacement.
    let lasting = [Collection::History, Collection::Definitions, Collection::Schemas];
    for of in Collection::portable().chain(RUNS) {
        if decided.contains(&of) || (options.replace && !lasting.contains(&of)) {
            receiver.clear(of)?;
        }
    }
    for header in headers.values() {
        receiver.put(Document::new(Collection::Environments, &header.name, header.sequence, header)?)?;
    }
    for (environment, publications) in publications {
        receiver.put(Document::new(Collection::Publications, environment, 0, publications)?)?;
    }
    for mut table in tables.values().cloned() {
        // Its rows may have been computed again since its record was exported.
        table.built.reuse.distrust(&crate::TimeRange::ALL.into());
        receiver.put(Document::new(Collection::Tables, table.id, table.sequence, &table)?)?;
    }
    for entry in &reconciled.entries {
        receiver.append(Document::new(Collection::History, &entry.name, entry.sequence, entry)?)?;
    }
    Ok(())
}

fn store_item(receiver: &mut Receiver<'_>, reconciled: &Reconciled, item: Item) -> Result<()> {
    match item {
        Item::Document(document) => {
            let fate = reconciled.fates.get(&document.name).filter(|_| document.collection.is_by_environment());
            match (document.collection, fate) {
                (Collection::Environments | Collection::Publications | Collection::Tables, _)
                | (_, Some(Fate::Kept | Fate::Removed))
                | (Collection::History, Some(Fate::Reverted)) => Ok(()),
                _ => receiver.put(document),
            }
        }
        Item::Row(of, cells) => receiver.put_row(of, cells),
        Item::Evidence(..) => Ok(()),
    }
}
