//! A project in a case's scratch schemas, and the commands that a user would run on it.

use std::fs;
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use sqlweir_core::adapter::{ObjectKind, Operation};
use sqlweir_core::{
    Action, Error, ErrorKind, Event, ObjectName, Observer, Options, PlanOptions, Result, RunOptions, SchemaName,
    Timestamp, Workspace,
};

use crate::scratch::Scratch;

const DAY: i64 = 86_400_000_000;
/// Noon on 2024-01-03. Models start on the first, so two days are due.
const FIRST_COMMAND: i64 = 19_725 * DAY + DAY / 2;

/// The rows of `$sales`: `id`, `item`, `amount` and the day in January of `sold_on`.
const SALES: &[(u32, Option<&str>, u32, u32)] = &[
    (1, Some("tea"), 10, 1),
    (2, None, 20, 1),
    (3, Some("jam"), 30, 2),
    (4, Some("tea"), 40, 3),
    (5, None, 50, 3),
    (6, Some("jam"), 60, 4),
];

/// A project for [`Suite::case`](crate::Suite::case). Each command opens the adapter anew, as a process would.
///
/// In a model, `$shop` is the schema of all models, and `$sales` is a table with the columns `id`, `item`, `amount` and
/// `sold_on`, which has rows for the first four days of 2024. Models start on the first; the clock starts on the third.
pub struct Project<'a, 'b> {
    pub(crate) scratch: &'a mut Scratch<'b>,
    /// The schemas of prod's views, of dev's, of the physical tables and of the state.
    pub(crate) schemas: [SchemaName; 4],
    pub(crate) sales: ObjectName,
    connection: Value,
    before_all: Vec<String>,
    now: i64,
}

/// A batch that a command committed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Batch {
    /// The model's name in lower case, without its schema.
    pub model: String,
    /// What it did.
    pub action: Action,
    /// The bytes that the warehouse processed for it.
    pub bytes: Option<u64>,
    /// The warehouse's id of its longest statement.
    pub query_id: Option<String>,
}

impl<'a, 'b> Project<'a, 'b> {
    pub(crate) fn new(scratch: &'a mut Scratch<'b>) -> Result<Self> {
        let types = scratch.dialect.types.clone();
        let columns =
            [("id", &types.integer), ("item", &types.text), ("amount", &types.integer), ("sold_on", &types.date)];
        let columns = columns.map(|(name, data_type)| scratch.column(name, data_type));
        let rows = SALES.iter().map(|&(id, item, amount, day)| {
            vec![Some(id.to_string()), item.map(Into::into), Some(amount.to_string()), Some(format!("2024-01-0{day}"))]
        });
        let sales = scratch.empty_table("sales", &columns)?;
        scratch.session()?.load(&sales, &columns, &rows.collect::<Vec<_>>())?;
        let schemas = ["shop", "shop__dev", "physical", "state"].map(|suffix| scratch.reserve_schema(None, suffix));
        let connection = json!({ "type": scratch.settings.kind() });
        Ok(Self { scratch, schemas, sales, connection, before_all: Vec::new(), now: FIRST_COMMAND })
    }

    /// Writes or rewrites a model. The properties are those after its name, such as `kind FULL`.
    pub fn model(&mut self, name: &str, properties: &str, query: &str) -> Result<()> {
        let text = format!("MODEL (name $shop.{name}, {properties});\n{query}");
        let text = text.replace("$shop", self.schemas[0].name()).replace("$sales", &self.scratch.sql(&self.sales)?);
        self.write(&format!("models/{name}.sql"), &text)
    }

    /// Sets one of the connection's keys that core handles, such as `recreate_view_on_evaluation`.
    pub fn configure(&mut self, key: &str, value: impl Into<Value>) {
        self.connection[key] = value.into();
    }

    /// Adds a statement to the project's `before_all`.
    pub fn before_all(&mut self, statement: &str) {
        self.before_all.push(statement.into());
    }

    /// Plans prod and applies the plan.
    pub fn plan(&mut self) -> Result<Vec<Batch>> {
        self.plan_with(|_| {})
    }

    /// Plans with other options and applies the plan.
    pub fn plan_with(&mut self, choose: impl FnOnce(&mut PlanOptions)) -> Result<Vec<Batch>> {
        let mut options = PlanOptions::default();
        choose(&mut options);
        self.command(|workspace, observer| workspace.apply(&workspace.plan(&options)?, observer).map(drop))
    }

    /// Restates all of a model in prod.
    pub fn restate(&mut self, model: &str) -> Result<Vec<Batch>> {
        let name = format!("{}.{model}", self.schemas[0].name());
        self.plan_with(|options| options.restate = vec![name])
    }

    /// The statements that `plan --explain` shows for prod, a day later.
    pub fn explain_next_day(&mut self) -> Result<Vec<String>> {
        self.now += DAY;
        let mut options = PlanOptions::default();
        options.explain = true;
        options.run = true;
        let plan = self.open().and_then(|workspace| workspace.plan(&options));
        self.now -= DAY;
        Ok(plan?.steps.into_iter().flat_map(|step| step.statements).collect())
    }

    /// Plans prod, and says whether there is nothing to do.
    pub(crate) fn is_settled(&mut self) -> Result<bool> {
        Ok(self.open()?.plan(&PlanOptions::default())?.is_empty())
    }

    /// Moves the clock on by a day, and runs prod.
    pub fn run_next_day(&mut self) -> Result<Vec<Batch>> {
        self.now += DAY;
        self.run()
    }

    /// Runs prod.
    pub fn run(&mut self) -> Result<Vec<Batch>> {
        self.command(|workspace, observer| workspace.run(&RunOptions::default(), observer).map(drop))
    }

    /// The rows of a model in prod, sorted, with `|` between the cells of a select list.
    pub fn rows(&mut self, model: &str, list: &str) -> Result<Vec<String>> {
        self.rows_in(&self.schemas[0].clone(), model, list)
    }

    /// The first cell of a query's result.
    pub fn value(&mut self, query: &str) -> Result<Option<String>> {
        self.scratch.value(query)
    }

    /// The physical tables and views of a model, of every version.
    pub fn physical(&mut self, model: &str) -> Result<Vec<ObjectName>> {
        let schema = self.schemas[2].clone();
        let stem = self.scratch.name(&format!("{model}__"));
        let objects = self.objects(&schema)?.into_iter().filter(|(name, _)| name.starts_with(&stem));
        Ok(objects.map(|(name, _)| schema.object(&name)).collect())
    }

    pub(crate) fn objects(&mut self, schema: &SchemaName) -> Result<Vec<(String, ObjectKind)>> {
        let found = self.scratch.session()?.schemas(std::slice::from_ref(schema))?;
        Ok(found.into_iter().flat_map(|schema| schema.objects).collect())
    }

    pub(crate) fn rows_in(&mut self, schema: &SchemaName, model: &str, list: &str) -> Result<Vec<String>> {
        let query = format!("SELECT {list} FROM {}", self.scratch.sql(&schema.object(&self.scratch.name(model)))?);
        let cells = |row: Vec<Option<String>>| row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into()));
        let rows = self.scratch.query(&query)?.rows.into_iter();
        let mut rows: Vec<_> = rows.map(|row| cells(row).collect::<Vec<_>>().join("|")).collect();
        rows.sort();
        Ok(rows)
    }

    /// Changes `$sales`, by what follows `SET`.
    pub(crate) fn update_sales(&mut self, change: &str) -> Result<()> {
        let statement = format!("UPDATE {} SET {change}", self.scratch.sql(&self.sales)?);
        self.scratch.apply(Operation::Sql(statement))
    }

    pub(crate) fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.scratch.folder.path().join(path);
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, text))
            .map_err(|error| Error::new(ErrorKind::Other, format!("cannot write {}: {error}", path.display())))
    }

    /// The batches of a command, by model. A warning fails it: that is how a clean-up reports its errors.
    pub(crate) fn command(&mut self, work: impl FnOnce(&Workspace, &dyn Observer) -> Result<()>) -> Result<Vec<Batch>> {
        let events = Mutex::new(Vec::new());
        work(&self.open()?, &|event: &Event| {
            events.lock().unwrap_or_else(PoisonError::into_inner).push(event.clone())
        })?;
        let mut batches = Vec::new();
        for event in events.into_inner().unwrap_or_else(PoisonError::into_inner) {
            match event {
                Event::Batch { model, action, bytes, query_id, .. } => {
                    batches.push(Batch { model: model.name().to_lowercase(), action, bytes, query_id });
                }
                // The cases keep their state in the warehouse on purpose.
                Event::Warning(advice) if advice.hint().is_some_and(|hint| hint.contains("`state_connection`")) => {}
                Event::Warning(warning) => return Err(warning.context("a warning")),
                _ => {}
            }
        }
        batches.sort_by(|left, right| left.model.cmp(&right.model));
        Ok(batches)
    }

    /// The connection's own keys stay out of the file, as they may be secrets.
    fn open(&mut self) -> Result<Workspace> {
        let [_, _, physical, state] = self.schemas.each_ref().map(SchemaName::name);
        let mut config = json!({
            "gateways": { "test": { "connection": self.connection, "state_schema": state } },
            "model_defaults": { "dialect": self.scratch.dialect.name, "start": "2024-01-01" },
            "before_all": self.before_all,
            "physical_schema_mapping": { ".*": physical },
        });
        let suite = self.scratch.suite;
        if let Some((driver, keys)) = &suite.state {
            let mut connection = keys(self.scratch.folder.path());
            connection["type"] = driver.name().into();
            config["gateways"]["test"]["state_connection"] = connection;
        }
        self.write("config.yaml", &format!("{config:#}"))?;
        self.scratch.close();
        let options = Options::new(self.scratch.folder.path(), Timestamp::from_micros(self.now));
        Workspace::open(&options, &|settings| match &suite.state {
            Some((driver, _)) if settings.kind() == driver.name() => driver.open(settings),
            _ => suite.driver.open(&self.scratch.settings),
        })
    }

    /// Plans 10 models and then 500, and gives how much `count` rises during a plan of each that finds no change.
    ///
    /// Two of the 10 are stored, and `stored` of the 500. The rest are embedded, since an emulator builds slowly.
    pub fn cost_of_idle_plans(&mut self, stored: usize, count: impl Fn() -> usize) -> Result<[usize; 2]> {
        let mut cost = |models: usize, stored: usize| {
            for index in 0..models {
                let kind = if index < stored { ["kind FULL", "kind VIEW"][index % 2] } else { "kind EMBEDDED" };
                self.model(&format!("model_{index}"), kind, &format!("SELECT id + {index} AS id FROM $sales"))?;
            }
            self.plan()?;
            self.scratch.close();
            let before = count();
            match self.is_settled()? {
                true => Ok(count() - before),
                false => Err(Error::new(ErrorKind::Other, "a plan that was just applied has something to do")),
            }
        };
        Ok([cost(10, 2)?, cost(500, stored)?])
    }
}
