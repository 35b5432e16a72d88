//! The benchmark's project: eight layers of small models, each joining two of the layer before.

use std::fs;
use std::path::Path;

use anyhow::Result;

const LAYERS: usize = 8;
const WINDOW: &str = "day BETWEEN @start_date AND @end_date";
pub(super) const BY_DAY: &str = "INCREMENTAL_BY_TIME_RANGE (time_column day)";
const MACRO: &str = "from sqlglot import exp\nfrom sqlmesh import macro\n\n\n@macro()\n\
    def divisor(evaluator, number):\n    return exp.paren(number * 0 + 997)\n";

struct Model {
    schema: String,
    name: String,
    kind: &'static str,
    parents: Vec<String>,
    query: String,
}

pub(super) struct Layered {
    models: Vec<Model>,
    is_translated: bool,
    calls_python: bool,
}

/// Starts a DuckDB project whose models start on 1 January 2024.
pub(super) fn configure(root: &Path) -> Result<()> {
    let config = "gateways:\n  local:\n    connection: {type: duckdb, database: warehouse.duckdb}\n\
        model_defaults: {dialect: duckdb, start: 2024-01-01}\n";
    fs::create_dir_all(root.join("models"))?;
    Ok(fs::write(root.join("config.yaml"), config)?)
}

pub(super) fn write_model(root: &Path, name: &str, properties: &str, query: &str) -> Result<()> {
    Ok(fs::write(root.join(format!("models/{name}.sql")), format!("MODEL (name {name}, {properties});\n\n{query}\n"))?)
}

impl Layered {
    pub(super) fn new(count: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let width = count / LAYERS;
        let model = |index: usize| {
            let layer = index / width;
            // Views do not stack on views, so that reading one stays cheap.
            let kinds: &[_] = if layer % 2 == 1 { &["VIEW", "VIEW", "FULL", BY_DAY] } else { &["FULL", BY_DAY] };
            let kind = if layer == 0 { BY_DAY } else { kinds[random.usize(..kinds.len())] };
            let mut parent = || format!("layer{}.model{}", layer - 1, (layer - 1) * width + random.usize(..width));
            let parents = if layer == 0 { Vec::new() } else { vec![parent(), parent()] };
            let query = if let [own, other] = &parents[..] { join(own, other, kind, index) } else { source(index) };
            Model { schema: format!("layer{layer}"), name: format!("layer{layer}.model{index}"), kind, parents, query }
        };
        Self { models: (0..count).map(model).collect(), is_translated: false, calls_python: false }
    }

    /// The queries mean the same in PostgreSQL's dialect, so only the configuration differs.
    pub(super) fn translated(self, is_translated: bool) -> Self {
        Self { is_translated, ..self }
    }

    /// Each query gets its divisor from a Python macro, which is given a number of its own.
    pub(super) fn with_python(self, calls_python: bool) -> Self {
        Self { calls_python, ..self }
    }

    pub(super) fn write(&self, root: &Path) -> Result<()> {
        configure(root)?;
        if self.calls_python {
            fs::create_dir(root.join("macros"))?;
            fs::write(root.join("macros/divisor.py"), MACRO)?;
        }
        if self.is_translated {
            let file = root.join("config.yaml");
            fs::write(&file, fs::read_to_string(&file)?.replace("dialect: duckdb", "dialect: postgres"))?;
        }
        self.models.iter().enumerate().try_for_each(|(index, model)| {
            let audits = if index % 10 == 0 { ", audits (not_null(columns := (id)))" } else { "" };
            let divisor = if self.calls_python { format!("% @divisor({index})") } else { "% 997".to_owned() };
            write_model(
                root,
                &model.name,
                &format!("kind {}{audits}", model.kind),
                &model.query.replace("% 997", &divisor),
            )
        })
    }

    /// Makes a breaking change to a model of the last layer but one.
    pub(super) fn edit(&self, root: &Path) -> Result<()> {
        let file = root.join(format!("models/{}.sql", self.edited().name));
        Ok(fs::write(&file, fs::read_to_string(&file)? + "WHERE own.id > 5\n")?)
    }

    fn edited(&self) -> &Model {
        &self.models[self.models.len() / LAYERS * (LAYERS - 2)]
    }

    /// The edited model and its children.
    fn rebuilt(&self) -> impl Iterator<Item = &Model> {
        let edited = &self.edited().name;
        self.models.iter().filter(move |model| model.name == *edited || model.parents.contains(edited))
    }

    /// Queries whose results together stand for all of prod's rows.
    pub(super) fn digests(&self) -> impl Iterator<Item = String> {
        let digest =
            |model: &Model| format!("SELECT '{0}', COUNT(*), SUM(HASH(id, day, units, tier)) FROM {0}", model.name);
        self.models
            .chunks(200)
            .map(move |models| models.iter().map(digest).collect::<Vec<_>>().join(" UNION ALL ") + " ORDER BY 1")
    }

    /// The SQL that builds January and then publishes a view of each model in one transaction.
    pub(super) fn first_build(&self) -> String {
        let create = |model: &Model| format!("CREATE SCHEMA IF NOT EXISTS {}; {}", model.schema, model.build(""));
        self.models.iter().map(create).collect::<String>() + &publish(self.models.iter(), "_shown", "")
    }

    /// The SQL that builds what an edit calls for beside the old tables, and shows it under other names.
    pub(super) fn dev_build(&self) -> String {
        self.rebuilt().map(|model| model.build("_new")).collect::<String>() + &publish(self.rebuilt(), "_dev", "_new")
    }

    /// The SQL that points the first views at those.
    pub(super) fn promotion(&self) -> String {
        publish(self.rebuilt(), "_shown", "_new")
    }

    /// The SQL that adds 31 January.
    pub(super) fn next_day(&self) -> String {
        let update = |model: &Model| match (model.kind, &model.name, model.over("31", "31")) {
            ("VIEW", ..) => String::new(),
            ("FULL", name, (query, _)) => format!("CREATE OR REPLACE TABLE {name} AS {query};\n"),
            (_, name, (query, days)) => {
                format!("BEGIN; DELETE FROM {name} WHERE {days}; INSERT INTO {name} {query}; COMMIT;\n")
            }
        };
        self.models.iter().map(update).collect()
    }
}

impl Model {
    /// The statement that builds January, under the model's name with a suffix.
    fn build(&self, suffix: &str) -> String {
        let kind = if self.kind == "VIEW" { "VIEW" } else { "TABLE" };
        format!("CREATE {kind} {}{suffix} AS {};\n", self.name, self.over("01", "30").0)
    }

    /// The query for some days of January, and the condition that selects them.
    fn over(&self, first: &str, last: &str) -> (String, String) {
        let days = format!("day BETWEEN DATE '2024-01-{first}' AND DATE '2024-01-{last}'");
        let query = self.query.replace(WINDOW, &days);
        (if self.kind == BY_DAY { format!("SELECT * FROM ({query}) WHERE {days}") } else { query }, days)
    }
}

/// One transaction that makes a view of each model. `view` and `table` are the suffixes of their names.
fn publish<'a>(models: impl Iterator<Item = &'a Model>, view: &str, table: &str) -> String {
    let views = models.map(|model| format!("CREATE OR REPLACE VIEW {0}{view} AS FROM {0}{table};\n", model.name));
    format!("BEGIN;\n{}COMMIT;", views.collect::<String>())
}

fn source(index: usize) -> String {
    format!(
        "SELECT\n  n::INT AS id,\n  (DATE '2024-01-01' + (n % 60)::INT)::DATE AS day,\n  \
         (n * {} % 997)::INT AS units,\n  'basic' AS tier\nFROM GENERATE_SERIES(0, 599) AS numbers(n)",
        index + 2
    )
}

fn join(own: &str, other: &str, kind: &str, index: usize) -> String {
    let filter = if kind == BY_DAY { format!(" WHERE {WINDOW}") } else { String::new() };
    format!(
        "WITH own AS (SELECT id, day, units, tier FROM {own}{filter}),\n\
         peaks AS (SELECT id, MAX(units) AS units FROM {other} GROUP BY id)\n\
         SELECT\n  own.id,\n  own.day,\n  ((own.units + COALESCE(peaks.units, 0) + {index}) % 997)::INT AS units,\n  \
         CASE WHEN own.units > 498 THEN 'plus' ELSE own.tier END AS tier\n\
         FROM own\nLEFT JOIN peaks ON peaks.id = own.id"
    )
}
