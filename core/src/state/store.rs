//! Reads and writes the state, in a fixed number of queries whatever its size.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::documents::{Collection, Document, Documents};
use super::{Header, PendingSwitch, Publication, State, Table, Update};
use crate::adapter::{Connection, ObjectKind, Operation};
use crate::digest::Digest;
use crate::project::model::Model;
use crate::sessions::Sessions;
use crate::snapshot::{Definitions, Environment};
use crate::{Error, Result, SchemaName};

/// The version of everything that this module stores.
///
/// A release that an older one must not write after raises it, and adds a step to [`Store::upgrade`].
const FORMAT: u64 = 1;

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

    fn read(&self, selections: &[(Collection, Option<String>)]) -> Result<Vec<Document>> {
        self.sessions.with(|connection| self.documents().read(connection, selections))
    }

    /// Reads the state with the records of some environments. It creates nothing.
    pub(crate) fn load(&self, environments: &[&str]) -> Result<State> {
        let documents = self.documents();
        let missing = self.sessions.with(|connection| documents.missing(connection, &Collection::STATE))?;
        if missing.contains(&Collection::Format) {
            return Ok(State::default());
        }
        if !missing.is_empty() {
            // A newer release may have other tables, and that is the better thing to say.
            self.read(&[(Collection::Format, None)])?.iter().try_for_each(check_format)?;
        }
        self.reload(environments)
    }

    /// Reads the state when its tables are known to exist.
    pub(crate) fn reload(&self, environments: &[&str]) -> Result<State> {
        let documents = self.documents();
        let (sequence, headers) = (documents.column("sequence"), documents.table(Collection::Environments));
        let latest = environments.iter().map(|name| {
            let (named, headers) = (documents.named([name]), documents.adapter.object_sql(&headers));
            (
                Collection::History,
                format!("{named} AND {sequence} = (SELECT MAX({sequence}) FROM {headers} WHERE {named})"),
            )
        });
        let chosen = [Collection::Publications, Collection::Audits].map(|of| (of, documents.named(environments)));
        let whole = [
            Collection::Format,
            Collection::Environments,
            Collection::Tables,
            Collection::Schemas,
            Collection::Switches,
        ];
        let filtered = latest.chain(chosen).filter(|_| !environments.is_empty()).map(|(of, filter)| (of, Some(filter)));
        let selections: Vec<_> = whole.into_iter().map(|of| (of, None)).chain(filtered).collect();

        let mut state = State { initialized: true, ..State::default() };
        for document in self.read(&selections)? {
            let name = document.name.clone();
            match document.collection {
                Collection::Format => check_format(&document)?,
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
        let (documents, (first, last)) = (self.documents(), entries.into_inner());
        let filter =
            format!("{} AND {} BETWEEN {first} AND {last}", documents.named([name]), documents.column("sequence"));
        self.read(&[(Collection::History, Some(filter))])?.iter().map(Document::parse).collect()
    }

    /// What every environment has published.
    pub(crate) fn load_publications(&self) -> Result<BTreeMap<String, Vec<Publication>>> {
        let documents = self.read(&[(Collection::Publications, None)])?;
        documents.into_iter().map(|document| Ok((document.name.clone(), document.parse()?))).collect()
    }

    /// Creates the state's tables where they are missing, or brings them up to this release's format.
    pub(crate) fn upgrade(&self) -> Result<()> {
        let documents = self.documents();
        let format = documents.put(&[Document::new(Collection::Format, "format", FORMAT, &FORMAT)?]);
        self.sessions.with(|connection| ensure(connection, &documents, &Collection::STATE, &format))
    }

    /// Drops the state's tables.
    pub(crate) fn destroy(&self) -> Result<()> {
        let documents = self.documents();
        let tables = Collection::STATE.into_iter().rev().map(|collection| documents.table(collection));
        let drops: Vec<_> = tables.map(|name| Operation::Drop { name, kind: ObjectKind::Table }).collect();
        self.sessions.with(|connection| connection.apply(&drops))
    }

    /// The operations that store an update.
    pub(crate) fn operations(&self, update: &Update) -> Result<Vec<Operation>> {
        let documents = self.documents();
        let mut operations = documents.put(&table_documents(Collection::Tables, &update.tables)?);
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
        self.sessions.retrying(|connection| connection.apply_atomically(operations))
    }

    pub(crate) fn write(&self, update: &Update) -> Result<()> {
        self.commit(&self.operations(update)?)
    }

    pub(crate) fn write_pending(&self, switch: &PendingSwitch) -> Result<()> {
        self.commit(&self.documents().put(&[Document::new(Collection::Switches, &switch.environment, 0, switch)?]))
    }
}

pub(crate) fn table_documents<'a>(
    of: Collection,
    tables: impl IntoIterator<Item = &'a Table>,
) -> Result<Vec<Document>> {
    tables.into_iter().map(|table| Document::new(of, table.id, table.sequence, table)).collect()
}

fn check_format(document: &Document) -> Result<()> {
    if document.sequence <= FORMAT {
        return Ok(());
    }
    Err(Error::state(format!(
        "the state has format {}, and this sqlweir knows formats up to {FORMAT}",
        document.sequence
    ))
    .with_hint("a newer sqlweir has written it; upgrade this one"))
}

/// Creates the tables that are missing, and then runs `first_rows`.
pub(crate) fn ensure(
    connection: &mut dyn Connection,
    documents: &Documents<'_>,
    collections: &[Collection],
    first_rows: &[Operation],
) -> Result<()> {
    let mut outcome = Ok(());
    // Another command may be creating them at the same moment, in which case one of the two fails.
    for _ in 0..collections.len().max(2) {
        let missing = documents.missing(connection, collections)?;
        if missing.is_empty() {
            return Ok(());
        }
        let mut operations = vec![Operation::CreateSchema(documents.schema.clone())];
        operations.extend(missing.into_iter().map(|collection| documents.create(collection)));
        operations.extend_from_slice(first_rows);
        outcome = match documents.adapter.capabilities().transactional_ddl {
            true => connection.apply_atomically(&operations),
            false => connection.apply(&operations),
        };
        if outcome.as_ref().err().is_none_or(Error::is_fatal) {
            break;
        }
    }
    outcome.map_err(|error| error.context(format!("cannot create the tables in `{}`", documents.schema)))
}
