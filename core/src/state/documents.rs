//! JSON documents in SQL tables of one shape, on any warehouse.
//!
//! A document that is longer than the warehouse's longest text is stored in several rows.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::adapter::{Adapter, Column, Connection, Operation, Storage};
use crate::{Error, ObjectName, Result, SchemaName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Collection {
    /// The format version.
    Format,
    Environments,
    /// One document for each name and sequence. Rows are only ever added.
    History,
    Publications,
    Audits,
    Definitions,
    Tables,
    Schemas,
    Switches,
    Locks,
    /// Kept in the warehouse when the state is elsewhere.
    Commits,
    /// This and the next hold plain columns in place of documents, and are created when they are first written.
    Runs,
    Batches,
}

impl Collection {
    /// Those of the state. The format comes last: it marks the others as complete.
    pub(super) const STATE: [Self; 10] = [
        Self::Environments,
        Self::History,
        Self::Publications,
        Self::Audits,
        Self::Definitions,
        Self::Tables,
        Self::Schemas,
        Self::Switches,
        Self::Locks,
        Self::Format,
    ];

    /// Whether a statement starts by naming one of the collections' tables.
    pub(crate) fn is_named_in(statement: &str) -> bool {
        let start = statement[..statement.floor_char_boundary(300)].to_ascii_lowercase();
        Self::STATE
            .into_iter()
            .chain([Self::Commits, Self::Runs, Self::Batches])
            .any(|collection| start.contains(collection.name()))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Format => "sqlweir_format",
            Self::Environments => "sqlweir_environments",
            Self::History => "sqlweir_history",
            Self::Publications => "sqlweir_publications",
            Self::Audits => "sqlweir_audits",
            Self::Definitions => "sqlweir_definitions",
            Self::Tables => "sqlweir_tables",
            Self::Schemas => "sqlweir_schemas",
            Self::Switches => "sqlweir_switches",
            Self::Locks => "sqlweir_locks",
            Self::Commits => "sqlweir_commits",
            Self::Runs => "sqlweir_runs",
            Self::Batches => "sqlweir_batches",
        }
    }
}

pub(crate) struct Document {
    pub(crate) collection: Collection,
    pub(crate) name: String,
    pub(crate) sequence: u64,
    pub(crate) body: String,
}

impl Document {
    pub(crate) fn new(
        collection: Collection,
        name: impl ToString,
        sequence: u64,
        value: &impl Serialize,
    ) -> Result<Self> {
        let body =
            serde_json::to_string(value).map_err(|error| Error::state(format!("cannot store state: {error}")))?;
        Ok(Self { collection, name: name.to_string(), sequence, body })
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body).map_err(|error| {
            Error::state(format!("`{}` in {} cannot be read: {error}", self.name, self.collection.name()))
                .with_hint("the state's tables are not meant to be edited; restore them from a backup")
        })
    }
}

/// The rows of one document by their number, each with the count of parts that it claims and its text.
type Parts = BTreeMap<u64, (u64, String)>;

const COLUMNS: [&str; 5] = ["name", "sequence", "part", "parts", "body"];
const NAMES_PER_STATEMENT: usize = 2000;

/// Writes the SQL for the collections in one schema.
pub(crate) struct Documents<'a> {
    pub(crate) adapter: &'a dyn Adapter,
    pub(crate) schema: SchemaName,
}

impl Documents<'_> {
    pub(crate) fn table(&self, collection: Collection) -> ObjectName {
        self.schema.object(&self.adapter.dialect().fold_unquoted(collection.name()))
    }

    pub(super) fn column(&self, name: &str) -> String {
        let dialect = self.adapter.dialect();
        dialect.quote(&dialect.fold_unquoted(name))
    }

    /// Those of the collections whose tables do not exist.
    pub(crate) fn missing(&self, connection: &mut dyn Connection, wanted: &[Collection]) -> Result<Vec<Collection>> {
        let schemas = connection.schemas(std::slice::from_ref(&self.schema))?;
        let exists = |name: &str| schemas.iter().flat_map(|schema| &schema.objects).any(|object| object.0 == name);
        Ok(wanted.iter().copied().filter(|collection| !exists(self.table(*collection).name())).collect())
    }

    pub(crate) fn create(&self, collection: Collection) -> Operation {
        let dialect = self.adapter.dialect();
        if matches!(collection, Collection::Runs | Collection::Batches) {
            let columns = super::runs::columns(collection, dialect);
            let storage = Storage { updated_by_row: collection == Collection::Runs, ..Storage::default() };
            return Operation::CreateTable { name: self.table(collection), columns, storage };
        }
        let text = &dialect.types.text;
        let integer = &dialect.types.integer;
        let types = [text, &format!("{integer} NOT NULL"), integer, integer, text];
        let columns = COLUMNS.iter().zip(types).map(|(name, kind)| Column::new(dialect.fold_unquoted(name), kind));
        let updated_by_row = collection != Collection::History;
        let storage = Storage { updated_by_row, exact_text: true, ..Storage::default() };
        Operation::CreateTable { name: self.table(collection), columns: columns.collect(), storage }
    }

    /// A filter for documents with one of these names, of which there is at least one.
    pub(crate) fn named<S: ToString>(&self, names: impl IntoIterator<Item = S>) -> String {
        let names: Vec<_> = names.into_iter().map(|name| self.adapter.dialect().string(&name.to_string())).collect();
        format!("{} IN ({})", self.column("name"), names.join(", "))
    }

    /// Reads from several collections, each with its filter, in one query and so at one moment.
    pub(crate) fn read(
        &self,
        connection: &mut dyn Connection,
        selections: &[(Collection, Option<String>)],
    ) -> Result<Vec<Document>> {
        let columns = COLUMNS.map(|name| self.column(name)).join(", ");
        let selects = selections.iter().enumerate().map(|(index, (collection, filter))| {
            let table = self.adapter.object_sql(&self.table(*collection));
            let filter = filter.as_deref().unwrap_or("TRUE");
            format!("SELECT {index} AS {}, {columns} FROM {table} WHERE {filter}", self.column("selection"))
        });
        let mut found: BTreeMap<(Collection, String, u64), Parts> = BTreeMap::new();
        for row in connection.query(&selects.collect::<Vec<_>>().join("\nUNION ALL\n"))?.rows {
            let number = |cell: Option<String>| cell?.parse::<u64>().ok();
            let stored = <[_; 6]>::try_from(row).ok().and_then(|[selection, name, sequence, part, parts, body]| {
                let (collection, _) = selections.get(usize::try_from(number(selection)?).ok()?)?;
                Some(((*collection, name?, number(sequence)?), number(part)?, (number(parts)?, body?)))
            });
            let (key, part, text) = stored.ok_or_else(|| Error::state("a row of the state is incomplete"))?;
            found.entry(key).or_default().insert(part, text);
        }
        // Parts without a first one are left over from a longer document that `replace` overwrote.
        let documents = found.into_iter().filter_map(|((collection, name, sequence), parts)| {
            let count = parts.get(&0)?.0;
            let body = parts.into_iter().filter(|(part, _)| *part < count).map(|(_, (_, text))| text).collect();
            Some(Document { collection, name, sequence, body })
        });
        Ok(documents.collect())
    }

    pub(crate) fn delete<S: ToString>(&self, collection: Collection, names: &[S]) -> Vec<Operation> {
        let delete = |names: &[S]| Operation::Delete {
            table: self.table(collection),
            filter: Some(self.named(names.iter().map(ToString::to_string))),
        };
        names.chunks(NAMES_PER_STATEMENT).map(delete).collect()
    }

    /// Stores documents of one collection in place of any with the same names.
    pub(crate) fn put(&self, documents: &[Document]) -> Vec<Operation> {
        let Some(first) = documents.first() else { return Vec::new() };
        let names: Vec<_> = documents.iter().map(|document| &document.name).collect();
        [self.delete(first.collection, &names), self.insert(documents)].concat()
    }

    /// Adds documents of one collection.
    pub(crate) fn insert(&self, documents: &[Document]) -> Vec<Operation> {
        let Some(first) = documents.first() else { return Vec::new() };
        self.insert_rows(first.collection, documents.iter().flat_map(|document| self.rows(document)))
    }

    /// Fails the transaction unless each document is later than the one that it will replace. It first waits for any
    /// transaction that is writing one of them. See [`Documents::replace`] for how it fails.
    pub(crate) fn fence(&self, collection: Collection, documents: &[(String, u64)]) -> Vec<Operation> {
        let table = self.adapter.object_sql(&self.table(collection));
        let sequence = self.column("sequence");
        let fence = |documents: &[(String, u64)]| {
            let mut groups: BTreeMap<u64, Vec<&String>> = BTreeMap::new();
            documents.iter().for_each(|(name, next)| groups.entry(*next).or_default().push(name));
            let cases = groups.iter().map(|(next, names)| format!("({sequence} < {next} AND {})", self.named(names)));
            Operation::Sql(format!(
                "UPDATE {table} SET {sequence} = CASE WHEN {} THEN {sequence} END WHERE {}",
                cases.collect::<Vec<_>>().join(" OR "),
                self.named(groups.values().flatten()),
            ))
        };
        documents.chunks(NAMES_PER_STATEMENT / 4).map(fence).collect()
    }

    /// Gives documents another sequence, and leaves their bodies.
    pub(crate) fn stamp<S: ToString>(&self, collection: Collection, names: &[S], value: u64) -> Vec<Operation> {
        let table = self.adapter.object_sql(&self.table(collection));
        let sequence = self.column("sequence");
        let stamp = |names: &[S]| {
            let named = self.named(names.iter().map(ToString::to_string));
            Operation::Sql(format!("UPDATE {table} SET {sequence} = {value} WHERE {named}"))
        };
        names.chunks(NAMES_PER_STATEMENT).map(stamp).collect()
    }

    /// Overwrites a document that has the `expected` sequence. If it has another, the first statement puts NULL in a
    /// column that forbids it: the one way to fail a transaction that every warehouse has.
    pub(crate) fn replace(&self, document: &Document, expected: u64) -> Vec<Operation> {
        let [sequence, part, parts, body] = ["sequence", "part", "parts", "body"].map(|name| self.column(name));
        let table = self.table(document.collection);
        let named = self.named([&document.name]);
        let pieces = self.cut(document);
        let mut operations = vec![Operation::Sql(format!(
            "UPDATE {} SET {sequence} = CASE WHEN {sequence} = {} THEN {} END, {parts} = {}, {body} = {} \
             WHERE {named} AND {part} = 0",
            self.adapter.object_sql(&table),
            expected,
            document.sequence,
            pieces.len(),
            self.adapter.dialect().string(pieces[0]),
        ))];
        if pieces.len() > 1 {
            operations.push(Operation::Delete { table, filter: Some(format!("{named} AND {part} > 0")) });
            operations.extend(self.insert_rows(document.collection, self.rows(document).into_iter().skip(1)));
        }
        operations
    }

    /// At least one piece.
    fn cut<'d>(&self, document: &'d Document) -> Vec<&'d str> {
        let capabilities = self.adapter.capabilities();
        // Quoting can double a text, and the statement has other words in it.
        let longest = capabilities.max_text_length.min(capabilities.max_statement_length / 3).max(4);
        let mut pieces = Vec::new();
        let mut rest = document.body.as_str();
        while rest.len() > longest {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(longest));
            pieces.push(piece);
            rest = after;
        }
        pieces.push(rest);
        pieces
    }

    fn rows(&self, document: &Document) -> Vec<String> {
        let dialect = self.adapter.dialect();
        let pieces = self.cut(document);
        let name = dialect.string(&document.name);
        let sequence = document.sequence;
        let parts = pieces.len();
        let row =
            |(part, piece): (usize, &&str)| format!("({name}, {sequence}, {part}, {parts}, {})", dialect.string(piece));
        pieces.iter().enumerate().map(row).collect()
    }

    fn insert_rows(&self, collection: Collection, rows: impl Iterator<Item = String>) -> Vec<Operation> {
        let columns: Vec<_> = COLUMNS.iter().map(|name| self.adapter.dialect().fold_unquoted(name)).collect();
        crate::adapter::standard::inserts(self.adapter, &self.table(collection), &columns, rows)
    }
}
