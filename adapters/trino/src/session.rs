//! A session as core sees it. Trino has none, so this is a sequence of statements that share their settings.

use std::collections::BTreeMap;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

use sqlweir_core::adapter::{
    Adapter, Canceller, Column, Connection, ObjectKind, Operation, Row, Rows, Schema, Task, queries,
};
use sqlweir_core::{Error, ErrorKind, ObjectName, Result, SchemaName};

use crate::changes::{self, Prepared};
use crate::client::{Answer, Client, Page};
use crate::statements::Way;
use crate::{Cluster, statements, types};

/// Trino lists each schema that a filter names, but every schema of the catalog if it names more than 100.
const SCHEMAS_PER_LISTING: usize = 50;

pub(crate) struct Session {
    cluster: Cluster,
    pub(crate) client: Client,
    comment: Option<String>,
    prepared: Option<Prepared>,
    /// The statement that failed, or else the slowest, with its time.
    notable: Option<(Duration, String)>,
}

impl Session {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self { client: Client::new(cluster.config.clone()), cluster, comment: None, prepared: None, notable: None }
    }

    /// The comment comes last, so that the lines which an error names are the statement's own.
    pub(crate) fn submit(&mut self, sql: &str) -> Result<Page> {
        // Trino cannot resolve a recursive table whose name hides that of an outer one.
        let sql = queries::unshadow_recursion(&self.cluster.dialect, sql.trim_end().trim_end_matches(';'));
        match &self.comment {
            Some(comment) => self.client.submit(&format!("{sql}\n{comment}")),
            None => self.client.submit(&sql),
        }
    }

    pub(crate) fn follow(&mut self, page: Page) -> Result<Answer> {
        let id = page.id.clone();
        let began = Instant::now();
        let answer = self.client.follow(page);
        let weight = if answer.is_ok() { began.elapsed() } else { Duration::MAX };
        if self.notable.as_ref().is_none_or(|(most, _)| weight >= *most) {
            self.notable = Some((weight, id));
        }
        answer
    }

    fn run(&mut self, sql: &str) -> Result<Answer> {
        let page = self.submit(sql)?;
        self.follow(page)
    }

    /// Runs a query of the adapter's own, whose id is of interest only if it fails.
    pub(crate) fn ask(&mut self, query: &str) -> Result<Answer> {
        let notable = self.notable.clone();
        self.run(query).inspect(|_| self.notable = notable)
    }

    /// The connector of a catalog, if there is such a catalog.
    fn connector(&mut self, catalog: &str) -> Result<Option<String>> {
        let shared = self.cluster.connectors.clone();
        let mut connectors = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if connectors.is_empty() {
            let rows = self.ask("SELECT catalog_name, connector_name FROM system.metadata.catalogs")?.rows;
            let pairs = rows.into_iter().filter_map(|row| row.first().cloned()?.zip(row.get(1).cloned()?));
            connectors.extend(pairs);
        }
        Ok(connectors.get(catalog).cloned())
    }

    fn catalog_of<'a>(&'a self, schema: &'a SchemaName) -> &'a str {
        schema.catalog().unwrap_or(&self.cluster.config.catalog)
    }

    /// Other connectors do not commit a statement atomically, or do not record which statement a commit was.
    fn require_iceberg(&mut self, table: &ObjectName) -> Result<()> {
        let catalog = self.catalog_of(table.schema()).to_owned();
        let declared = self.cluster.config.catalog_types.get(&catalog).map(|kind| kind.to_lowercase());
        match declared.or(self.connector(&catalog)?) {
            Some(connector) if !connector.contains("iceberg") => Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "the catalog {catalog} has the {connector} connector, where a batch cannot be written exactly once"
                ),
            )
            .with_hint("keep models in a catalog of the Iceberg connector; they can read from any other")),
            _ => Ok(()),
        }
    }

    /// What the adapter would send for an operation, completed and checked by what only the cluster knows.
    pub(crate) fn statements(&mut self, operation: &Operation) -> Result<Vec<String>> {
        match operation {
            Operation::CreateTable { name, .. }
            | Operation::CreateTableAs { name, .. }
            | Operation::CreateFilled { name, .. }
            | Operation::CloneTable { name, .. } => self.require_iceberg(name)?,
            Operation::Replace(replace) if matches!(Way::of(replace), Way::Rewrite) => {
                return Ok(vec![changes::rewrite(self, replace)?]);
            }
            _ => {}
        }
        self.cluster.statements(operation)
    }

    fn list(&mut self, catalog: &str, names: &[&SchemaName]) -> Result<Vec<Schema>> {
        let dialect = self.adapter().dialect();
        let wanted =
            names.iter().map(|name| dialect.string(&name.name().to_lowercase())).collect::<Vec<_>>().join(", ");
        let query = format!(
            "SELECT schema_name, NULL, NULL FROM {0}.information_schema.schemata WHERE schema_name IN ({wanted})\n\
             UNION ALL SELECT table_schema, table_name, table_type FROM {0}.information_schema.tables \
             WHERE table_schema IN ({wanted})",
            dialect.quote(catalog),
        );
        let rows = match self.ask(&query) {
            Err(error) if error.kind() == ErrorKind::Warehouse && self.connector(catalog)?.is_none() => Vec::new(),
            answer => answer?.rows,
        };
        let mut found: BTreeMap<String, Vec<(String, ObjectKind)>> = BTreeMap::new();
        for row in rows {
            let Ok([Some(schema), name, kind]) = <[_; 3]>::try_from(row) else { continue };
            let kind = if kind.as_deref() == Some("VIEW") { ObjectKind::View } else { ObjectKind::Table };
            found.entry(schema).or_default().extend(name.map(|name| (name, kind)));
        }
        let listing =
            |name: &&SchemaName| Some(Schema::new((*name).clone(), found.get(&name.name().to_lowercase())?.clone()));
        Ok(names.iter().filter_map(listing).collect())
    }
}

impl Connection for Session {
    fn adapter(&self) -> &dyn Adapter {
        &self.cluster
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.run(statement).map(drop)
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        let answer = self.run(query)?;
        Ok(Rows::new(answer.fields.into_iter().map(|field| field.name).collect(), answer.rows))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let fields = self.ask(&format!("SELECT * FROM ({query}\n) LIMIT 0"))?.fields;
        Ok(fields.iter().map(|field| Column::new(field.name.to_lowercase(), types::stored(&field.data_type))).collect())
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        let mut by_catalog: BTreeMap<String, Vec<&SchemaName>> = BTreeMap::new();
        names.iter().for_each(|name| by_catalog.entry(self.catalog_of(name).into()).or_default().push(name));
        let mut schemas = Vec::new();
        for (catalog, names) in by_catalog {
            for names in names.chunks(SCHEMAS_PER_LISTING) {
                schemas.extend(self.list(&catalog, names)?);
            }
        }
        Ok(schemas)
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        for operation in operations {
            let statements = self.statements(operation)?;
            match (statements.iter().try_for_each(|statement| self.execute(statement)), operation) {
                (Err(refusal), Operation::WidenColumn { table, column }) if refusal.kind() == ErrorKind::Warehouse => {
                    let rewrite = changes::retyped(self, table, column)?.ok_or(refusal)?;
                    self.execute(&rewrite)?;
                }
                (outcome, _) => outcome?,
            }
        }
        Ok(())
    }

    /// An Iceberg table's current snapshot, and its columns, since altering those makes no snapshot.
    fn change_marker(&mut self, table: &ObjectName) -> Result<Option<String>> {
        let catalog = self.catalog_of(table.schema()).to_owned();
        if !self.connector(&catalog)?.is_some_and(|connector| connector.contains("iceberg")) {
            return Ok(None);
        }
        let refs = self.adapter().object_sql(&table.schema().object(&format!("{}$refs", table.name())));
        let rows = self.ask(&format!("SELECT snapshot_id FROM {refs} WHERE name = 'main'"))?.rows;
        let Some(snapshot) = rows.into_iter().flatten().flatten().next() else { return Ok(None) };
        let columns = self.describe(&format!("SELECT * FROM {}", self.adapter().object_sql(table)))?;
        Ok(Some(serde_json::json!([snapshot, columns]).to_string()))
    }

    fn change_rows(&mut self, operation: &Operation) -> Result<Option<u64>> {
        let statement = self.statements(operation)?.concat();
        Ok(self.run(&statement)?.changed)
    }

    fn apply_atomically(&mut self, operations: &[Operation]) -> Result<()> {
        match operations {
            [] | [_] => self.apply(operations),
            _ => Err(Error::new(ErrorKind::Unsupported, "Trino cannot commit several statements together")),
        }
    }

    fn prepare_change(&mut self, operation: &Operation) -> Result<String> {
        self.prepared = None;
        let prepared = changes::prepare(self, operation)?;
        self.prepared.insert(prepared).ticket()
    }

    fn run_prepared(&mut self) -> Result<Option<u64>> {
        let prepared = self.prepared.take().ok_or_else(|| Error::new(ErrorKind::Other, "no change is prepared"))?;
        prepared.run(self)
    }

    fn settle_change(&mut self, table: &ObjectName, ticket: &str) -> Result<bool> {
        changes::settle(self, table, ticket)
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        statements::load(&self.cluster.clone(), table, columns, rows, |statement| self.execute(&statement))
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        self.comment = task.comment();
        self.notable = None;
        self.client.headers.set_task(task)
    }

    fn take_query_id(&mut self) -> Option<String> {
        self.notable.take().map(|(_, id)| id)
    }

    fn canceller(&self) -> Option<Canceller> {
        Some(self.client.canceller())
    }
}
