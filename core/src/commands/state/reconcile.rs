//! Decides what the state is to say after an import. It does no I/O.
//!
//! An environment is the user's to choose. The record of a table is not: it has to be true of the warehouse, so the
//! latest one counts, and the file's only as far as the evidence bears it out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::evidence::{Evidence, Seen};
use super::import::{ChangedTables, Contents, StateImportOptions};
use crate::adapter::ObjectKind;
use crate::base::digest::Digest;
use crate::base::wording::first_of;
use crate::engine::Engine;
use crate::snapshot::{Environment, PROD};
use crate::sql::columns;
use crate::state::{Header, History, Publication, State, Table};
use crate::{Error, ObjectName, Result, TimeRange, Timestamp};

/// How many names a warning lists.
const NAMED: usize = 5;

pub(super) struct Sources<'a> {
    pub(super) engine: &'a Engine,
    pub(super) file: &'a Contents,
    pub(super) stored: &'a State,
    /// The records in the warehouse's commit tables.
    pub(super) committed: Vec<Table>,
    /// What the warehouse holds now.
    pub(super) now: Evidence,
    pub(super) options: &'a StateImportOptions,
}

/// What becomes of an environment.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    /// It is the file's, with its history.
    Taken,
    /// It stays as it is stored.
    Kept,
    /// Its stored history gets a new entry, with the file's models. No entry's number ever comes to mean another.
    Reverted,
    Removed,
}

#[derive(Default)]
pub(super) struct Reconciled {
    pub(super) fates: BTreeMap<String, Fate>,
    /// Its headers, publications and tables.
    pub(super) state: State,
    /// The new entries of the environments that are reverted.
    pub(super) entries: Vec<Environment>,
    pub(super) warnings: Vec<Error>,
    /// The views that are not as they were.
    repointed: BTreeSet<ObjectName>,
}

impl Sources<'_> {
    pub(super) fn reconcile(&self) -> Result<Reconciled> {
        let mut result = Reconciled::default();
        for name in BTreeSet::from_iter(self.file.state.headers.keys().chain(self.stored.headers.keys())) {
            self.environment(name, &mut result)?;
        }
        self.tables(&mut result)?;
        if !result.repointed.is_empty() {
            result.warnings.push(
                Error::state(format!("views have changed since the export: {}", first_of(&result.repointed, NAMED)))
                    .with_hint("the next run puts the export's views back; to keep later changes, plan them first"),
            );
        }
        Ok(result)
    }

    fn fate(&self, name: &str) -> Fate {
        let file = &self.file.state;
        let exported = file.headers.get(name);
        let Some(stored) = self.stored.headers.get(name) else { return Fate::Taken };
        let entry = self.stored.environments.get(name);
        let is_behind = |exported: &Header| {
            stored.sequence < exported.sequence || entry.is_none() || entry == file.environments.get(name)
        };
        match exported {
            Some(exported) if is_behind(exported) => Fate::Taken,
            _ if !self.options.replace => Fate::Kept,
            Some(exported) if !exported.removed => Fate::Reverted,
            _ if stored.removed => Fate::Kept,
            _ => Fate::Removed,
        }
    }

    fn environment(&self, name: &str, result: &mut Reconciled) -> Result<()> {
        let fate = self.fate(name);
        let exported = self.file.state.headers.get(name);
        let mut header = self.stored.headers.get(name).cloned();
        let mut publications = self.stored.publications.get(name).cloned();
        match fate {
            Fate::Taken => {
                header = exported.cloned();
                publications = None;
            }
            Fate::Kept if exported.is_some_and(|exported| !exported.removed) => result.warnings.push(
                Error::state(format!("{name} has been changed since the export, and stays as it is"))
                    .with_hint("`--replace` takes it back"),
            ),
            Fate::Kept => {}
            Fate::Removed if name == PROD => {
                return Err(Error::refused("the export has no prod, so `--replace` would remove it")
                    .with_hint("leave out `--replace`, or run `sqlweir destroy` first"));
            }
            Fate::Removed => header = header.map(|header| Header { expires_at: Some(Timestamp::EPOCH), ..header }),
            Fate::Reverted => {
                let entry = self.reverting(name)?;
                header = exported.map(|header| Header { sequence: entry.sequence, ..header.clone() });
                result.entries.push(entry);
                result.warnings.push(
                    Error::state(format!("{name} goes back to the models that it had at the export")).with_hint(
                        format!("its views follow with the next `sqlweir run {name}`; `sqlweir undo {name}` returns"),
                    ),
                );
            }
        }
        let publications = publications.unwrap_or_else(|| self.exported_publications(name, &mut result.repointed));
        result.state.publications.insert(name.to_owned(), publications);
        result.state.headers.extend(header.map(|header| (name.to_owned(), header)));
        result.fates.insert(name.to_owned(), fate);
        Ok(())
    }

    fn reverting(&self, name: &str) -> Result<Environment> {
        let entry = self.file.state.environment(name)?;
        if name == PROD && (entry.dev_only || self.stored.prod().is_some_and(|prod| prod.dev_only)) {
            return Err(Error::refused("prod has been changed since the export, and its tables have been replaced")
                .with_hint("in `dev_only` mode, go back with `sqlweir undo` or a plan of the earlier files"));
        }
        Ok(Environment {
            sequence: self.stored.sequence(name) + 1,
            applied_at: self.engine.now,
            applied_by: self.engine.user.clone(),
            restated: Vec::new(),
            restored: None,
            ..entry.clone()
        })
    }

    fn exported_publications(&self, environment: &str, repointed: &mut BTreeSet<ObjectName>) -> Vec<Publication> {
        let check = |publication: &Publication| {
            let is_true = !publication.is_view() || self.is_same_view(&publication.name, repointed);
            if is_true { publication.clone() } else { publication.clone().in_doubt() }
        };
        self.file.state.published(environment).iter().map(check).collect()
    }

    /// Whether a view is known to be as it was. One that is known not to be is noted.
    fn is_same_view(&self, name: &ObjectName, repointed: &mut BTreeSet<ObjectName>) -> bool {
        let [then, now] = [&self.file.evidence, &self.now].map(|evidence| evidence.get(name)?.query);
        repointed.extend(then.zip(now).filter(|(then, now)| then != now).map(|_| name.clone()));
        then.is_some() && then == now
    }

    /// The latest record of each table. Of two tables that have had one name, the earlier is gone.
    fn latest(&self) -> Vec<(&Table, Origin)> {
        let file = self.file.state.tables.values().map(|table| (table, Origin::File));
        let stored = self.stored.tables.values().map(|table| (table, Origin::Store));
        let committed = self.committed.iter().map(|table| (table, Origin::Commit));
        let mut by_id: BTreeMap<Digest, (&Table, Origin)> = BTreeMap::new();
        for (table, origin) in file.chain(stored).chain(committed) {
            if by_id.get(&table.id).is_none_or(|(known, _)| is_later(table, known)) {
                by_id.insert(table.id, (table, origin));
            }
        }
        // Execution times can be set, so they may tie or run backwards. Prod's history cannot.
        let has_moved_on = self.stored.sequence(PROD) > self.file.state.sequence(PROD);
        let live = if has_moved_on { self.stored.live_tables() } else { HashSet::new() };
        let rank =
            |table: &Table| (live.contains(&table.id), table.used_at, !self.file.state.tables.contains_key(&table.id));
        let mut owners: HashMap<&ObjectName, &Table> = HashMap::new();
        for (table, _) in by_id.values() {
            if owners.get(&table.name).is_none_or(|known| rank(known) <= rank(table)) {
                owners.insert(&table.name, table);
            }
        }
        by_id.into_values().filter(|(table, _)| owners.get(&table.name).is_some_and(|own| own.id == table.id)).collect()
    }

    fn tables(&self, result: &mut Reconciled) -> Result<()> {
        let file = &self.file.state;
        let is_chosen = |found: &&Environment| {
            matches!(result.fates.get(&found.name), Some(Fate::Taken | Fate::Reverted))
                && result.state.headers.get(&found.name).is_some_and(|header| !header.removed)
        };
        let chosen = || file.environments.values().filter(is_chosen);
        let used: HashSet<_> = chosen().flat_map(|found| &found.snapshots).map(|found| found.version).collect();
        let prod = chosen().filter(|found| found.is_prod()).flat_map(|prod| &prod.snapshots);
        let in_prod: HashSet<_> = prod.map(|snapshot| snapshot.version).collect();
        let snapshots = file.environments.values().flat_map(|found| &found.snapshots);
        let repeatable = snapshots.filter(|snapshot| self.file.repeatable.contains(&snapshot.definition.to_string()));
        let repeatable: HashSet<_> = repeatable.map(|snapshot| (snapshot.version, snapshot.revision)).collect();

        let mut gone = BTreeSet::new();
        let mut changed = Vec::new();
        for (latest, origin) in self.latest() {
            let mut table = latest.clone();
            let exported = file.tables.get(&table.id);
            // A run would take the table back to prod's definition, and drop the columns that it has gained.
            let revised_from = exported.filter(|old| in_prod.contains(&old.id) && old.revision != table.revision);
            if let Some(old) = revised_from {
                table.revision = old.revision;
                table.past_revisions.clone_from(&old.past_revisions);
                table.holds.clone_from(&old.holds);
            }
            match self.now.get(&table.name).filter(|_| table.exists()) {
                None if exported.is_some_and(|old| old.exists() && used.contains(&old.id)) => {
                    gone.extend((table.kind == ObjectKind::Table).then(|| table.model.clone()));
                }
                None => {}
                Some(_) if table.kind != ObjectKind::Table => {
                    let is_true = origin == Origin::Store || self.is_same_view(&table.name, &mut result.repointed);
                    table
                        .built
                        .view
                        .iter_mut()
                        .filter(|_| !is_true || revised_from.is_some())
                        .for_each(|view| view.signature = None);
                }
                Some(now) => {
                    let version = table.preview.as_ref().map_or(table.id, |preview| preview.version);
                    let change = match revised_from {
                        Some(_) => Some("it has had a forward-only change".to_owned()),
                        None => self.change(&table, origin, now, repeatable.contains(&(version, table.revision))),
                    };
                    changed.extend(change.and_then(|change| self.settle(&mut table, exported, now, &change)));
                }
            }
            // No write that was prepared against the stored record may pass its fence.
            let stored = self.stored.tables.get(&table.id).filter(|stored| **stored != table);
            let floor = stored.map_or(0, |stored| stored.sequence + 1);
            table.sequence = floor.max(table.sequence + u64::from(table != *latest));
            result.state.tables.insert(table.id, table);
        }
        if !gone.is_empty() {
            result.warnings.push(
                Error::state(format!("the warehouse no longer has the tables of {}", first_of(&gone, NAMED)))
                    .with_hint("the next run builds them again from what their sources hold now"),
            );
        }
        if self.options.changed_tables == ChangedTables::Refuse {
            return Error::check(changed);
        }
        result.warnings.extend(changed);
        Ok(())
    }

    /// How a table differs from its record, if that could make later batches wrong.
    fn change(&self, table: &Table, origin: Origin, now: &Seen, is_repeatable: bool) -> Option<String> {
        let then = self.file.evidence.get(&table.name);
        let recorded = &table.built.columns;
        let dialect = self.engine.names().dialect;
        let is_recorded = now.columns.len() == recorded.len()
            && now.columns.iter().all(|column| columns::find(recorded, &column.name, dialect).is_some());
        let has_other_columns = match then {
            Some(then) if origin == Origin::File => then.columns != now.columns,
            _ => !is_recorded && then.is_none_or(|then| then.columns != now.columns),
        };
        if origin != Origin::Store && has_other_columns {
            return Some("it has other columns".to_owned());
        }
        if origin != Origin::File {
            return None;
        }
        // Rows that it has gained are replaced when their intervals are computed again.
        let may_grow = is_repeatable || table.history == History::Intervals;
        match then.and_then(|then| then.rows).zip(now.rows) {
            None => (!may_grow).then(|| "the export does not say what it held".to_owned()),
            Some((then, now)) if now < then || (now > then && !may_grow) => {
                Some(format!("its number of rows has gone from {then} to {now}"))
            }
            Some(_) => (!may_grow && then?.content != now.content).then(|| "it has other values".to_owned()),
        }
    }

    /// Makes a changed table's record fit for further work, and gives what the user has to be told.
    fn settle(&self, table: &mut Table, exported: Option<&Table>, now: &Seen, change: &str) -> Option<Error> {
        let dialect = self.engine.names().dialect;
        let filled = &exported.unwrap_or(table).built;
        let is_unfilled =
            |name: &&String| filled.unfilled.contains(name) || columns::find(&filled.columns, name, dialect).is_none();
        let unfilled = now.columns.iter().map(|column| &column.name).filter(is_unfilled).cloned().collect();
        table.built.unfilled = unfilled;
        table.built.columns.clone_from(&now.columns);
        if table.history == History::Whole {
            table.mark_stale(&TimeRange::ALL.into());
            return None;
        }
        let hint = match self.options.changed_tables {
            ChangedTables::Refuse => {
                "nothing was imported, as the next run could spoil its rows; use a later export, or pass \
                 `--changed-tables rebuild` to compute it again from its sources, or `--changed-tables keep` if \
                 computing the intervals since the export again does no harm"
            }
            ChangedTables::Rebuild => {
                match table.history {
                    History::Accumulated => table.start_over(),
                    _ => table.mark_stale(&TimeRange::ALL.into()),
                }
                "the next run computes it again from what its sources hold now; restate it to take that on to its readers"
            }
            ChangedTables::Keep => "it is kept; plan any changes that its model has had since, before the next run",
        };
        let message = format!("the table of {} has changed since the export: {change}", table.model);
        Some(Error::refused(message).with_hint(hint))
    }
}

/// Where the latest record of a table was found.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    File,
    Store,
    Commit,
}

/// A table that is built again counts its writes from nothing, and has a later `used_at`. A record that lacks what
/// another has computed is from a copy of the state that was left behind, whatever it counts.
fn is_later(table: &Table, other: &Table) -> bool {
    table.used_at > other.used_at
        || (table.used_at == other.used_at && table.sequence > other.sequence && table.end() >= other.end())
}
