//! An adapter that shows a test each statement before a real adapter runs it, and lets the test fail or delay it.

use std::cell::Cell;
use std::path::Path;
use std::sync::{Arc, Mutex};

use sqlweir_core::adapter::{
    Access, Adapter, Capabilities, Column, Connection, Dependent, Dialect, Operation, Purpose, Row, Rows, Schema,
    Settings, Task, View,
};
use sqlweir_core::{
    Error, ErrorKind, Event, ObjectName, OpenAdapter, Options, PlanOptions, Result, RunOptions, SchemaName, Timestamp,
    Workspace,
};

use super::Project;

pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    /// Once it has run, the warehouse has changed for good.
    pub(crate) is_durable: bool,
}

pub(crate) type Hook = Arc<dyn Fn(&Statement<'_>) -> Result<()> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Tap {
    real: Arc<dyn Adapter>,
    capabilities: Capabilities,
    hook: Hook,
}

impl Tap {
    pub(crate) fn around(real: Arc<dyn Adapter>, pretend: fn(&mut Capabilities), hook: Hook) -> Arc<dyn Adapter> {
        let mut capabilities = real.capabilities().clone();
        pretend(&mut capabilities);
        Arc::new(Self { real, capabilities, hook })
    }
}

/// What a tap can pretend about its warehouse.
pub(crate) mod pretend {
    use super::Capabilities;

    pub(crate) fn nothing(_: &mut Capabilities) {}

    pub(crate) fn no_transactional_ddl(capabilities: &mut Capabilities) {
        capabilities.transactional_ddl = false;
    }

    /// An embedded engine becomes a server on which every other session has died.
    pub(crate) fn server(capabilities: &mut Capabilities) {
        (capabilities.single_process, capabilities.session_locks) = (false, true);
    }

    pub(crate) fn no_session_locks(capabilities: &mut Capabilities) {
        capabilities.session_locks = false;
    }
}

impl Adapter for Tap {
    fn dialect(&self) -> &Dialect {
        self.real.dialect()
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn default_catalog(&self) -> Option<&str> {
        self.real.default_catalog()
    }

    fn connect(&self, access: Access) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Session {
            real: self.real.connect(access)?,
            tap: self.clone(),
            in_transaction: false,
            prepared: String::new(),
            keeps_history: false.into(),
        }))
    }

    fn statements(&self, operation: &Operation) -> Result<Vec<String>> {
        self.real.statements(operation)
    }
}

struct Session {
    real: Box<dyn Connection>,
    tap: Tap,
    in_transaction: bool,
    prepared: String,
    /// The history of runs is written at its own pace and no data depends on it, so hooks are not shown it.
    keeps_history: Cell<bool>,
}

fn is_about_history(sql: &str) -> bool {
    sql.contains("sqlweir_runs") || sql.contains("sqlweir_batches")
}

impl Session {
    fn reads(&self, sql: &str) -> Result<()> {
        if self.keeps_history.get() || is_about_history(sql) {
            return Ok(());
        }
        (self.tap.hook)(&Statement { sql, is_durable: false })
    }

    fn writes(&self, sql: &str) -> Result<()> {
        self.keeps_history.set(self.keeps_history.get() || (sql.starts_with("INSERT") && is_about_history(sql)));
        if self.keeps_history.get() {
            return Ok(());
        }
        if self.in_transaction && !self.tap.capabilities.transactional_ddl {
            let changes_rows = ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| sql.starts_with(verb));
            assert!(changes_rows, "this would end the transaction: {sql}");
        }
        (self.tap.hook)(&Statement { sql, is_durable: !self.in_transaction })
    }

    /// Properties, which the real adapter may leave out of its SQL.
    fn shows(&self, owner: &str, properties: &[(String, String)]) -> Result<()> {
        properties.iter().try_for_each(|(name, value)| self.reads(&format!("PROPERTY {name} = {value} OF {owner}")))
    }

    fn has_real_locks(&self) -> bool {
        self.tap.real.capabilities().session_locks
    }
}

impl Connection for Session {
    fn adapter(&self) -> &dyn Adapter {
        &self.tap
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.writes(statement).and_then(|()| self.real.execute(statement))
    }

    fn query(&mut self, query: &str) -> Result<Rows> {
        self.reads(query).and_then(|()| self.real.query(query))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.reads(&format!("DESCRIBE {query}")).and_then(|()| self.real.describe(query))
    }

    fn schemas(&mut self, names: &[SchemaName]) -> Result<Vec<Schema>> {
        self.reads("SHOW OBJECTS").and_then(|()| self.real.schemas(names))
    }

    fn dependents(&mut self, objects: &[ObjectName]) -> Result<Vec<Dependent>> {
        self.reads("SHOW DEPENDENTS").and_then(|()| self.real.dependents(objects))
    }

    fn indexes(&mut self, table: &ObjectName) -> Result<Vec<String>> {
        self.reads("SHOW INDEXES").and_then(|()| self.real.indexes(table))
    }

    fn apply(&mut self, operations: &[Operation]) -> Result<()> {
        // Where views bind, the adapter has to see the operations together.
        let together = if self.tap.capabilities.has_view_binding { operations.len().max(1) } else { 1 };
        for operations in operations.chunks(together) {
            for operation in operations {
                if let Operation::CreateTable { name, storage, .. }
                | Operation::CreateView(View { name, storage, .. }) = operation
                {
                    self.shows(&name.to_string(), &storage.properties)?;
                }
                self.writes(&self.tap.statements(operation)?.join("; "))?;
            }
            self.real.apply(operations)?;
        }
        Ok(())
    }

    fn prepare_change(&mut self, operation: &Operation) -> Result<String> {
        self.prepared = self.tap.statements(operation)?.concat();
        self.reads("PREPARE").and_then(|()| self.real.prepare_change(operation))
    }

    fn run_prepared(&mut self) -> Result<Option<u64>> {
        self.writes(&format!("PUBLISH {}", self.prepared)).and_then(|()| self.real.run_prepared())
    }

    fn settle_change(&mut self, table: &ObjectName, ticket: &str) -> Result<bool> {
        self.reads("SETTLE").and_then(|()| self.real.settle_change(table, ticket))
    }

    fn load(&mut self, table: &ObjectName, columns: &[Column], rows: &[Row]) -> Result<()> {
        self.writes(&format!("INSERT INTO {table}")).and_then(|()| self.real.load(table, columns, rows))
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        self.reads("BEGIN")?;
        self.in_transaction = true;
        self.real.begin(purpose)
    }

    fn commit(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.writes("COMMIT").and_then(|()| self.real.commit())
    }

    fn rollback(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.reads("ROLLBACK").and_then(|()| self.real.rollback())
    }

    fn set_task(&mut self, task: &Task) -> Result<()> {
        self.shows("session", &task.session_properties)
    }

    fn try_lock(&mut self, name: &str) -> Result<bool> {
        self.keeps_history.set(self.keeps_history.get() || name.starts_with("sqlweir-run-"));
        self.reads("LOCK")?;
        if self.has_real_locks() { self.real.try_lock(name) } else { Ok(true) }
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.reads("UNLOCK").and_then(|()| self.real.unlock(name))
    }
}

/// Commands that run inside the test's own process.
pub(crate) struct Library {
    pub(crate) workspace: Workspace,
    warnings: Mutex<Vec<String>>,
}

impl Library {
    pub(crate) fn open(root: &Path, now: Timestamp, open: OpenAdapter<'_>) -> Self {
        Self { workspace: Workspace::open(&Options::new(root, now), open).unwrap(), warnings: Mutex::default() }
    }

    /// With a tap on each of the project's connections.
    pub(crate) fn tapping(
        project: &Project,
        pretend: fn(&mut Capabilities),
        hook: impl Fn(&Statement<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let hook: Hook = Arc::new(hook);
        let open = |settings: &Settings| {
            Ok(Tap::around(project.warehouse.engine.driver().open(settings)?, pretend, hook.clone()))
        };
        Self::open(project.root(), project.now, &open)
    }

    fn note(&self, event: &Event) {
        if let Event::Warning(warning) = event {
            self.warnings.lock().unwrap().push(warning.to_string());
        }
    }

    pub(crate) fn warnings(&self) -> String {
        self.warnings.lock().unwrap().join("\n")
    }

    /// Plans and applies.
    pub(crate) fn plan(&self, choose: impl FnOnce(&mut PlanOptions)) -> Result<()> {
        let (mut options, observer) = (PlanOptions::default(), |event: &Event| self.note(event));
        choose(&mut options);
        self.workspace.expect_writes(&observer)?;
        let plan = self.workspace.plan(&options)?;
        if plan.is_empty() { Ok(()) } else { self.workspace.apply(&plan, &observer).map(drop) }
    }

    pub(crate) fn run(&self) -> Result<()> {
        self.workspace.run(&RunOptions::default(), &|event: &Event| self.note(event)).map(drop)
    }
}

/// A hook that refuses every statement which has all of the texts.
pub(crate) fn refusing(texts: &'static [&str]) -> impl Fn(&Statement<'_>) -> Result<()> + Send + Sync {
    move |statement| match texts.iter().all(|text| statement.sql.contains(text)) {
        true => Err(Error::new(ErrorKind::Warehouse, "permission denied")),
        false => Ok(()),
    }
}
