//! Reads and writes the state, in a fixed number of queries whatever its size.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::documents::{Collection, Document, Documents};
use super::format::{self, Found};
use super::{Header, PendingSwitch, Publication, State, Table, Update};
use crate::adapter::sessions::Sessions;
use crate::adapter::{Connection, ObjectKind, Operation};
use crate::base::digest::Digest;
use crate::model::Model;
use crate::snapshot::{Definitions, Environment};
use crate::{Error, ErrorKind, Result, SchemaName};

pub(crate) struct Store {
    pub(crate) sessions: Arc<Sessions>,
    schema: SchemaName,
}

impl Store {
    pub(crate) fn new(sessions: Arc<Sessions>, schema: &str) -> Self {
        let schema = SchemaName::new(None, &sessions.adapter().dialect().fold_unquoted(schema));
        Self { sessions, schema }
    }

    pub(crate) fn documents(&self) -> Documents<'_> {
        Documents { adapter: self.sessions.adapter(), schema: self.schema.clone() }
    }

    /// Documents as this release writes them, whatever format they are stored in.
    pub(super) fn read(&self, selections: &[(Collection, Option<String>)]) -> Result<Vec<Document>> {
        self.read_with_format(selections).map(|(_, documents)| documents)
    }

    fn read_with_format(&self, selections: &[(Collection, Option<String>)]) -> Result<(Found, Vec<Document>)> {
        let selections = [&[(Collection::Format, None)], selections].concat();
        let mut documents = self.sessions.with(|connection| self.documents().read(connection, &selections))?;
        Ok((format::modernize(&mut documents)?, documents))
    }

    /// Gives `None` where a read fails because there is no state yet. Asking only afterwards saves a round trip.
    fn if_present<T>(&self, read: impl Fn() -> Result<T>) -> Result<Option<T>> {
        match read() {
            Err(error) if !error.is_fatal() => {}
            outcome => return outcome.map(Some),
        }
        if !self.sessions.with(|connection| self.documents().missing(connection, &[Collection::Format]))?.is_empty() {
            return Ok(None);
        }
        // A newer release may have other tables, and that is the better thing to say.
        self.read(&[])?;
        // Another command may have created the state in the meantime.
        read().map(Some)
    }

    /// Reads the state with the records of some environments. It creates nothing.
    pub(crate) fn load(&self, environments: &[&str]) -> Result<State> {
        self.if_present(|| self.reload(environments)).map(Option::unwrap_or_default)
    }

    /// Whether a switch is recorded and not complete.
    pub(crate) fn has_pending(&self) -> Result<bool> {
        let switches = self.if_present(|| self.read(&[(Collection::Switches, None)]))?;
        Ok(switches.is_some_and(|switches| !switches.is_empty()))
    }

    /// Reads the state when its tables are known to exist.
    pub(crate) fn reload(&self, environments: &[&str]) -> Result<State> {
        let documents = self.documents();
        let sequence = documents.column("sequence");
        let headers = documents.table(Collection::Environments);
        let latest = environments.iter().map(|name| {
            let named = documents.named([name]);
            let headers = documents.adapter.object_sql(&headers);
            (
                Collection::History,
                format!("{named} AND {sequence} = (SELECT MAX({sequence}) FROM {headers} WHERE {named})"),
            )
        });
        let chosen = [Collection::Publications, Collection::Audits].map(|of| (of, documents.named(environments)));
        let whole = [Collection::Environments, Collection::Tables, Collection::Schemas, Collection::Switches];
        let filtered = latest.chain(chosen).filter(|_| !environments.is_empty()).map(|(of, filter)| (of, Some(filter)));
        let selections: Vec<_> = whole.into_iter().map(|of| (of, None)).chain(filtered).collect();

        let mut state = State { initialized: true, ..State::default() };
        for document in self.read(&selections)? {
            let name = document.name.clone();
            match document.collection {
                Collection::Environments => drop(state.headers.insert(name, document.parse()?)),
                Collection::History => drop(state.environments.insert(name, document.parse()?)),
                Collection::Publications => drop(state.publications.insert(name, document.parse()?)),
                Collection::Audits => drop(state.audited.insert(name, document.parse()?)),
                Collection::Schemas => drop(state.schemas.insert(document.parse()?)),
                Collection::Switches => state.pending.push(document.parse()?),
                _ => {
                    let table: Table = document.parse()?;
                    state.tables.insert(table.id, table);
                }
            }
        }
        state.environments.retain(|name, _| state.headers.get(name).is_some_and(|header: &Header| !header.removed));
        Ok(state)
    }

    /// Adds the definitions of the environments' snapshots to those already at hand.
    pub(crate) fn load_definitions<'a>(
        &self,
        environments: impl IntoIterator<Item = &'a Environment>,
        definitions: &mut Definitions,
    ) -> Result<()> {
        let snapshots = environments.into_iter().flat_map(|environment| &environment.snapshots);
        let wanted: BTreeMap<String, Digest> = snapshots
            .filter(|snapshot| !definitions.contains_key(&snapshot.definition))
            .map(|snapshot| (snapshot.definition.to_string(), snapshot.definition))
            .collect();
        // A Snowflake or BigQuery statement holds this many names, and no project is known to have more models.
        for names in wanted.keys().collect::<Vec<_>>().chunks(16_000) {
            for document in self.read(&[(Collection::Definitions, Some(self.documents().named(names)))])? {
                if let Some(digest) = wanted.get(&document.name) {
                    definitions.insert(*digest, Arc::new(document.parse::<Model>()?));
                }
            }
        }
        Ok(())
    }

    /// Some entries of an environment's history, oldest first.
    pub(crate) fn load_history(&self, name: &str, entries: std::ops::RangeInclusive<u64>) -> Result<Vec<Environment>> {
        let documents = self.documents();
        let (first, last) = entries.into_inner();
        let filter =
            format!("{} AND {} BETWEEN {first} AND {last}", documents.named([name]), documents.column("sequence"));
        self.read(&[(Collection::History, Some(filter))])?.iter().map(Document::parse).collect()
    }

    /// What every environment has published.
    pub(crate) fn load_publications(&self) -> Result<BTreeMap<String, Vec<Publication>>> {
        let documents = self.read(&[(Collection::Publications, None)])?;
        documents.into_iter().map(|document| Ok((document.name.clone(), document.parse()?))).collect()
    }

    pub(crate) fn find(&self) -> Result<Found> {
        Ok(self.if_present(|| self.read_with_format(&[]))?.map_or(Found::Nothing, |(found, _)| found))
    }

    /// Creates the tables that are missing, and stores in this release's format whatever is in an older one.
    pub(crate) fn upgrade(&self) -> Result<()> {
        let documents = self.documents();
        self.sessions.with(|connection| ensure(connection, &documents, &Collection::STATE))?;
        let mut operations = documents.put(&[format::document()?]);
        match self.find()? {
            Found::Current => return Ok(()),
            Found::Nothing => {}
            Found::Older => {
                // Of two commands that upgrade at once, the second must not store what it read before the first ran.
                operations.splice(0..0, documents.fence(Collection::Format, &[("format".into(), format::CURRENT)]));
                let kept =
                    Collection::STATE.into_iter().filter(|of| !matches!(of, Collection::Format | Collection::Locks));
                let all = self.read(&kept.map(|of| (of, None)).collect::<Vec<_>>())?;
                operations.extend(all.chunk_by(|a, b| a.collection == b.collection).flat_map(|of| documents.put(of)));
            }
        }
        self.commit(&operations).or_else(|error| if self.find()? == Found::Current { Ok(()) } else { Err(error) })
    }

    /// Drops the state's tables.
    pub(crate) fn destroy(&self) -> Result<()> {
        let documents = self.documents();
        let collections = Collection::STATE.into_iter().rev().chain([Collection::Runs, Collection::Batches]);
        let tables = collections.map(|collection| documents.table(collection));
        let drops: Vec<_> = tables.map(|name| Operation::Drop { name, kind: ObjectKind::Table }).collect();
        self.sessions.with(|connection| define(connection, &drops))
    }

    /// What fails the transaction if a command that lost its lock has stored one of the update's records meanwhile.
    fn fences(&self, update: &Update) -> Vec<Operation> {
        let documents = self.documents();
        // A recorded switch passed them when it was recorded, and must be able to end.
        if documents.adapter.capabilities().single_process || update.settled.is_some() {
            return Vec::new();
        }
        let tables: Vec<_> = update.tables.iter().map(|table| (table.id.to_string(), table.sequence)).collect();
        let entry = Vec::from_iter(update.environment.as_ref().map(|entry| (entry.name.clone(), entry.sequence)));
        [documents.fence(Collection::Tables, &tables), documents.fence(Collection::Environments, &entry)].concat()
    }

    /// Puts the failure to store an update in plain words, if a fence was the cause.
    pub(crate) fn explain(&self, update: &Update, error: Error) -> Error {
        if error.kind() != ErrorKind::Warehouse || self.fences(update).is_empty() {
            return error;
        }
        let Ok(state) = self.reload(&[]) else { return error };
        let is_behind = |table: &&Table| state.tables.get(&table.id).is_some_and(|now| now.sequence >= table.sequence);
        let table = update.tables.iter().find(is_behind).map(|table| overtaken(&table.model));
        let entry = update.environment.as_ref().filter(|entry| state.sequence(&entry.name) >= entry.sequence);
        table.or(entry.map(|entry| overtaken(&entry.name))).unwrap_or(error)
    }

    /// The operations that store an update.
    pub(crate) fn operations(&self, update: &Update) -> Result<Vec<Operation>> {
        let documents = self.documents();
        let mut operations = self.fences(update);
        let tables =
            update.tables.iter().map(|table| Document::new(Collection::Tables, table.id, table.sequence, table));
        operations.extend(documents.put(&tables.collect::<Result<Vec<_>>>()?));
        operations.extend(documents.delete(Collection::Tables, &update.dropped_tables));
        if let Some(header) = &update.header {
            operations.extend(documents.put(&[Document::new(
                Collection::Environments,
                &header.name,
                header.sequence,
                header,
            )?]));
        }
        if let Some(entry) = &update.environment {
            operations.extend(documents.insert(&[Document::new(
                Collection::History,
                &entry.name,
                entry.sequence,
                entry,
            )?]));
        }
        if let Some((environment, publications)) = &update.publications {
            operations.extend(documents.put(&[Document::new(Collection::Publications, environment, 0, publications)?]));
        }
        if let Some((environment, audited)) = &update.audited {
            operations.extend(documents.put(&[Document::new(Collection::Audits, environment, 0, audited)?]));
        }
        let schemas = update.schemas.iter().map(|schema| Document::new(Collection::Schemas, schema, 0, schema));
        operations.extend(documents.put(&schemas.collect::<Result<Vec<_>>>()?));
        operations.extend(documents.delete(Collection::Schemas, &update.dropped_schemas));
        operations.extend(documents.delete(Collection::Switches, update.settled.as_slice()));
        Ok(operations)
    }

    pub(crate) fn definition_operations<'a>(
        &self,
        definitions: impl Iterator<Item = (Digest, &'a Model)>,
    ) -> Result<Vec<Operation>> {
        let documents = definitions.map(|(digest, model)| Document::new(Collection::Definitions, digest, 0, model));
        Ok(self.documents().put(&documents.collect::<Result<Vec<_>>>()?))
    }

    /// Carries out operations on the state, all or none.
    pub(crate) fn commit(&self, operations: &[Operation]) -> Result<()> {
        if operations.is_empty() {
            return Ok(());
        }
        self.sessions.with(|connection| self.sessions.atomically(connection, operations))
    }

    pub(crate) fn write(&self, update: &Update) -> Result<()> {
        self.commit(&self.operations(update)?).map_err(|error| self.explain(update, error))
    }

    /// Records a switch, or how far it has come.
    pub(crate) fn write_pending(&self, switch: &PendingSwitch) -> Result<()> {
        let fences = if switch.done == 0 { self.fences(&switch.update) } else { Vec::new() };
        let record = self.documents().put(&[Document::new(Collection::Switches, &switch.environment, 0, switch)?]);
        self.commit(&[fences, record].concat()).map_err(|error| self.explain(&switch.update, error))
    }
}

/// The error of a write that a fence stopped.
pub(crate) fn overtaken(subject: &impl std::fmt::Display) -> Error {
    Error::state(format!("another command changed {subject} after this one had read the state, so this one stopped"))
        .with_hint("nothing was written twice; run it again")
}

/// Runs DDL, all or none where the warehouse can.
fn define(connection: &mut dyn Connection, operations: &[Operation]) -> Result<()> {
    match connection.adapter().capabilities().transactional_ddl {
        true => connection.apply_atomically(operations),
        false => connection.apply(operations),
    }
}

/// Creates the tables that are missing.
pub(crate) fn ensure(
    connection: &mut dyn Connection,
    documents: &Documents<'_>,
    collections: &[Collection],
) -> Result<()> {
    let mut outcome = Ok(());
    // Another command may be creating them at the same moment, in which case one of the two fails.
    for _ in 0..=collections.len() + 1 {
        let missing = documents.missing(connection, collections)?;
        if missing.is_empty() {
            return Ok(());
        }
        // A role that was given the schema may lack the right to ask for one, even with `IF NOT EXISTS`.
        let is_absent = connection.schemas(std::slice::from_ref(&documents.schema))?.is_empty();
        let mut operations = Vec::from_iter(is_absent.then(|| Operation::CreateSchema(documents.schema.clone())));
        operations.extend(missing.into_iter().map(|collection| documents.create(collection)));
        outcome = define(connection, &operations);
        if outcome.as_ref().err().is_none_or(Error::is_fatal) {
            break;
        }
    }
    outcome.map_err(|error| error.context(format!("cannot create the tables in `{}`", documents.schema)))
}
