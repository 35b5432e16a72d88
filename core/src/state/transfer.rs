//! Takes the whole state out of a store and puts it into one, a page at a time, whatever its documents hold.

use std::collections::{BTreeMap, BTreeSet};

use super::{Collection, Document, State, Store, Table, ensure, format, runs};
use crate::adapter::{Operation, Purpose, Row, standard};
use crate::snapshot::Environment;
use crate::{Error, Result};

/// The format of what [`Store::each_document`] gives.
pub(crate) const FORMAT: u64 = format::CURRENT;
/// The tables of the history of runs.
pub(crate) const RUNS: [Collection; 2] = [Collection::Runs, Collection::Batches];
const RUN_ID: &str = "run_id";
const RUNS_PER_PAGE: usize = 100;

/// A row of the history of runs, by lower-case column name.
pub(crate) type Cells = BTreeMap<String, Option<String>>;

impl Collection {
    /// Those whose documents mean the same in another store.
    pub(crate) fn portable() -> impl Iterator<Item = Self> {
        Self::STATE.into_iter().filter(|of| !matches!(of, Self::Format | Self::Locks | Self::Switches))
    }

    /// Whether its documents have the names of environments.
    pub(crate) fn is_by_environment(self) -> bool {
        matches!(self, Self::Environments | Self::History | Self::Publications | Self::Audits)
    }

    /// An entry of a history has every model of a project.
    pub(crate) fn documents_per_page(self) -> usize {
        if self == Self::History { 10 } else { 1000 }
    }
}

impl Document {
    /// The same in this release's format.
    pub(crate) fn modernized(self, format: u64) -> Result<Vec<Self>> {
        let mut documents = vec![Self::new(Collection::Format, "format", format, &format)?, self];
        format::modernize(&mut documents).map(|_| documents)
    }
}

impl State {
    /// Adds what a document says of an environment or a table. Of a history, the latest entry stays.
    pub(crate) fn take_in(&mut self, document: &Document) -> Result<()> {
        let name = document.name.clone();
        match document.collection {
            Collection::Environments => drop(self.headers.insert(name, document.parse()?)),
            Collection::Publications => drop(self.publications.insert(name, document.parse()?)),
            Collection::Switches => self.pending.push(document.parse()?),
            Collection::Tables => {
                let table: Table = document.parse()?;
                self.tables.insert(table.id, table);
            }
            Collection::History => {
                let entry: Environment = document.parse()?;
                if self.environments.get(&name).is_none_or(|known| known.sequence < entry.sequence) {
                    self.environments.insert(name, entry);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Store {
    /// The state with the latest entry of every environment, removed or not, and why any record could not be read.
    pub(crate) fn load_readable(&self) -> Result<(State, Vec<Error>)> {
        let mut state = State { initialized: true, ..State::default() };
        let mut damage = Vec::new();
        let whole = [Collection::Environments, Collection::Publications, Collection::Switches, Collection::Tables];
        for document in self.read(&whole.map(|of| (of, None)))? {
            damage.extend(state.take_in(&document).err());
        }
        let documents = self.documents();
        for header in state.headers.values().cloned().collect::<Vec<_>>() {
            let named = documents.named([&header.name]);
            let latest = format!("{named} AND {} = {}", documents.column("sequence"), header.sequence);
            for document in self.read(&[(Collection::History, Some(latest))])? {
                damage.extend(state.take_in(&document).err());
            }
        }
        Ok((state, damage))
    }

    /// Nobody may be writing the collection meanwhile.
    pub(crate) fn each_document(&self, of: Collection, mut visit: impl FnMut(Document) -> Result<()>) -> Result<()> {
        let documents = self.documents();
        let [name, sequence] = ["name", "sequence"].map(|name| documents.column(name));
        let key = |row: Row| match <[_; 2]>::try_from(row) {
            Ok([Some(name), Some(sequence)]) => Some((name, sequence.parse::<u64>().ok()?)),
            _ => None,
        };
        let keys: Option<BTreeSet<_>> =
            self.distinct(of, &format!("{name}, {sequence}"))?.into_iter().map(key).collect();
        let keys = Vec::from_iter(keys.ok_or_else(|| Error::state("a row of the state is incomplete"))?);
        let groups = keys.chunk_by(|left, right| of != Collection::History || left.0 == right.0);
        for page in groups.flat_map(|group| group.chunks(of.documents_per_page())) {
            let (first, last) = page.iter().fold((u64::MAX, 0), |(low, high), key| (low.min(key.1), high.max(key.1)));
            let named = documents.named(page.iter().map(|key| &key.0));
            let found = self.read(&[(of, Some(format!("{named} AND {sequence} BETWEEN {first} AND {last}")))])?;
            let is_on_page = |found: &Document| page.binary_search(&(found.name.clone(), found.sequence)).is_ok();
            found.into_iter().filter(is_on_page).try_for_each(&mut visit)?;
        }
        Ok(())
    }

    /// The rows of one of [`RUNS`].
    pub(crate) fn each_row(&self, of: Collection, mut visit: impl FnMut(Cells) -> Result<()>) -> Result<()> {
        let documents = self.documents();
        if !self.sessions.with(|connection| documents.missing(connection, &[of]))?.is_empty() {
            return Ok(());
        }
        let table = documents.adapter.object_sql(&documents.table(of));
        let runs: Vec<_> = self.distinct(of, &documents.column(RUN_ID))?.into_iter().flatten().flatten().collect();
        for page in runs.chunks(RUNS_PER_PAGE) {
            let query = format!("SELECT * FROM {table} WHERE {}", self.of_runs(page));
            let found = self.sessions.with(|connection| connection.query(&query))?;
            let names: Vec<_> = found.columns.iter().map(|name| name.to_ascii_lowercase()).collect();
            found.rows.into_iter().try_for_each(|row| visit(names.iter().cloned().zip(row).collect()))?;
        }
        Ok(())
    }

    fn distinct(&self, of: Collection, columns: &str) -> Result<Vec<Row>> {
        let documents = self.documents();
        let query = format!("SELECT DISTINCT {columns} FROM {}", documents.adapter.object_sql(&documents.table(of)));
        Ok(self.sessions.with(|connection| connection.query(&query))?.rows)
    }

    fn of_runs(&self, runs: &[String]) -> String {
        let documents = self.documents();
        let runs: Vec<_> = runs.iter().map(|run| documents.adapter.dialect().string(run)).collect();
        format!("{} IN ({})", documents.column(RUN_ID), runs.join(", "))
    }

    /// Stores whatever `fill` puts, all or nothing. It may be asked again.
    pub(crate) fn receive(&self, fill: impl Fn(&mut Receiver<'_>) -> Result<()>) -> Result<()> {
        let run = |send: &mut dyn FnMut(Vec<Operation>) -> Result<()>| {
            let mut receiver =
                Receiver { store: self, send, documents: Vec::new(), rows: Vec::new(), seen: BTreeSet::new() };
            fill(&mut receiver).and_then(|()| receiver.flush())
        };
        self.sessions.with(|connection| {
            ensure(connection, &self.documents(), &RUNS)?;
            if self.sessions.adapter().capabilities().transactional_ddl {
                return self.sessions.retry(|| {
                    standard::transaction(&mut *connection, Purpose::Write, |open| run(&mut |page| open.apply(&page)))
                });
            }
            // Here a transaction is only to be had for operations that are all at hand.
            let mut operations = Vec::new();
            run(&mut |mut page| {
                operations.append(&mut page);
                Ok(())
            })?;
            self.sessions.atomically(connection, &operations)
        })
    }
}

/// Writes documents and rows in place of those that a store has of the same name or run.
pub(crate) struct Receiver<'a> {
    store: &'a Store,
    send: &'a mut dyn FnMut(Vec<Operation>) -> Result<()>,
    documents: Vec<Document>,
    rows: Vec<(Collection, Cells)>,
    /// The names and runs of which the store's own have been deleted.
    seen: BTreeSet<(Collection, String)>,
}

impl Receiver<'_> {
    /// It comes before anything is put into the collection.
    pub(crate) fn clear(&mut self, of: Collection) -> Result<()> {
        (self.send)(vec![Operation::Delete { table: self.store.documents().table(of), filter: None }])
    }

    /// Adds a document beside those of the same name.
    pub(crate) fn append(&mut self, document: Document) -> Result<()> {
        self.seen.insert((document.collection, document.name.clone()));
        self.put(document)
    }

    pub(crate) fn put(&mut self, document: Document) -> Result<()> {
        let of = document.collection;
        if self.documents.len() >= of.documents_per_page()
            || self.documents.first().is_some_and(|first| first.collection != of)
        {
            self.flush()?;
        }
        self.documents.push(document);
        Ok(())
    }

    pub(crate) fn put_row(&mut self, of: Collection, cells: Cells) -> Result<()> {
        if self.rows.len() >= of.documents_per_page() || self.rows.first().is_some_and(|(other, _)| *other != of) {
            self.flush()?;
        }
        self.rows.push((of, cells));
        Ok(())
    }

    fn unseen<'n>(&mut self, of: Collection, names: impl Iterator<Item = &'n String>) -> Vec<String> {
        names.filter(|name| self.seen.insert((of, (*name).clone()))).cloned().collect()
    }

    fn flush(&mut self) -> Result<()> {
        let store = self.store;
        store.sessions.interrupt.check()?;
        let documents = store.documents();
        let page = std::mem::take(&mut self.documents);
        if let Some(of) = page.first().map(|first| first.collection) {
            let names = self.unseen(of, page.iter().map(|document| &document.name));
            (self.send)([documents.delete(of, &names), documents.insert(&page)].concat())?;
        }
        let page = std::mem::take(&mut self.rows);
        let Some(&(of, _)) = page.first() else { return Ok(()) };
        let table = documents.table(of);
        let runs = self.unseen(of, page.iter().filter_map(|(_, cells)| cells.get(RUN_ID)?.as_ref()));
        let delete = |runs: &[String]| Operation::Delete { table: table.clone(), filter: Some(store.of_runs(runs)) };
        let mut operations: Vec<_> = runs.chunks(RUNS_PER_PAGE).map(delete).collect();
        let columns = runs::columns(of, documents.adapter.dialect());
        let row = |(_, mut cells): (Collection, Cells)| -> Row {
            columns.iter().map(|column| cells.remove(&column.name.to_ascii_lowercase()).flatten()).collect()
        };
        let rows: Vec<_> = page.into_iter().map(row).collect();
        operations.extend(standard::literal_inserts(documents.adapter, &table, &columns, &rows));
        (self.send)(operations)
    }
}
