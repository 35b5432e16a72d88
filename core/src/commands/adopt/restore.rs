//! Turns a snapshot back into the text of a model's file, and has the project's own loader read that.

use serde_json::Value;

use super::literal;
use super::snapshot::{self, Snapshot};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::engine::Engine;
use crate::model::{Kind, Macros, Model, Seed};
use crate::project::config::Config;
use crate::project::models::detached;
use crate::project::python::Library;
use crate::{Error, ObjectName, Result, macros};

/// Where errors and diffs say that a deployed definition is.
const ORIGIN: &str = "SQLMesh's state";
/// Stands for a query that sqlweir cannot run. It does not expand, so nothing is computed or proved from it.
const UNRUNNABLE: &str = "@deployed_by_sqlmesh() -- sqlweir cannot run this model as it was deployed: plan first";

/// How much of a definition is restored. Each is tried where the one before it cannot be loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    /// Its name, as a model of the kind FULL.
    Name,
    /// Also its kind and its schedule.
    Kind,
    /// Also all else that decides its data.
    Data,
    Whole,
}

pub(super) struct Restored {
    /// A seed has no content, and only the columns that it declared.
    pub(super) model: Model,
    /// Why the model is only a stand-in for what was deployed.
    pub(super) obstacle: Option<String>,
}

/// `engine` is that of the gateway which has its table.
pub(super) fn restore(
    engine: &Engine,
    snapshot: &Snapshot,
    name: &ObjectName,
    file: Option<&Model>,
) -> Result<Restored> {
    let python = super::python::lend(engine, snapshot, file);
    let warehouse = engine.names().dialect;
    let chosen = snapshot.property("dialect").as_str().and_then(|written| warehouse.choose(written).ok()?);
    let writer = Writer { engine, snapshot, name, file, python, dialect: warehouse.source(chosen.as_deref()) };
    let (mut model, obstacle) = match writer.load(Extent::Whole).or_else(|_| writer.load(Extent::Data)) {
        Ok(model) => (model, None),
        Err(error) => {
            let outline = writer.load(Extent::Kind).or_else(|_| writer.load(Extent::Name));
            let model =
                Model { query: Some(Fragment::new(ORIGIN, UNRUNNABLE)), ..outline.map_err(|e| e.context(name))? };
            (model, error.problems().next().map(|problem| problem.message().to_owned()))
        }
    };
    if snapshot.kind() == "SEED" {
        let path = snapshot.property("kind")["path"].as_str().unwrap_or_default().to_owned();
        model.kind = Kind::Seed(Seed { path, ..Seed::default() });
        model.query = None;
    }
    Ok(Restored { model, obstacle })
}

struct Writer<'a> {
    engine: &'a Engine,
    snapshot: &'a Snapshot,
    name: &'a ObjectName,
    file: Option<&'a Model>,
    /// The file's Python, unless that is not what was deployed.
    python: Result<(Macros, Library)>,
    dialect: &'a Dialect,
}

impl Writer<'_> {
    fn load(&self, extent: Extent) -> Result<Model> {
        let is_runnable = extent >= Extent::Data;
        let mut macros = if is_runnable { self.macros()? } else { Macros::default() };
        macros.gateway.clone_from(&self.engine.gateway);
        let mut statements = vec![format!("MODEL (\n  {}\n)", self.properties(extent).join(",\n  "))];
        let listed = |name| statements_of(self.snapshot, name).into_iter().filter(|_| is_runnable);
        statements.extend(listed("pre_statements"));
        statements.push(match self.snapshot.text("source_type") {
            "sql" if is_runnable => sql(self.snapshot.property("query")),
            _ => "SELECT * FROM (SELECT 1) AS t".to_owned(),
        });
        statements.extend(listed("post_statements"));
        if extent == Extent::Whole {
            statements.push("ON_VIRTUAL_UPDATE_BEGIN".to_owned());
            statements.extend(listed("on_virtual_update").chain(["ON_VIRTUAL_UPDATE_END".to_owned()]));
            statements.extend(self.snapshot.entries("audit_definitions").into_values().flat_map(audit));
        }
        // A statement can end in a comment.
        let text = Fragment::new(ORIGIN, statements.join("\n;\n"));
        let library = self.python.as_ref().map(|(_, library)| library.clone()).unwrap_or_default();
        let is_own = |config: &&Config| config.project.as_deref().unwrap_or_default() == self.snapshot.text("project");
        let config = self.engine.configs().find(is_own).unwrap_or(&self.engine.config);
        let mut model = detached::read(&text, macros.clone(), library, config, self.engine.language())?;
        if is_runnable && self.snapshot.text("source_type") == "python" {
            let file = self.file.filter(|file| file.python.is_some());
            let file = file.ok_or_else(|| Error::refused("it was deployed as a Python model"))?;
            macros.dialect.clone_from(&model.macros.dialect);
            let statements = &model.statements;
            let statements = statements.pre.iter().chain(&statements.post).chain(&statements.on_virtual_update);
            model.macros = macros::used_with(file.python.as_deref(), statements, &macros, self.dialect);
            model.python.clone_from(&file.python);
            model.query = None;
        }
        Ok(model)
    }

    fn properties(&self, extent: Extent) -> Vec<String> {
        let snapshot = self.snapshot;
        let names = crate::sql::Names { dialect: self.dialect, ..self.engine.names() };
        let object = |stored: &str| {
            let parts: Vec<_> = snapshot::parts(stored).iter().map(|part| self.dialect.fold_quoted(part)).collect();
            names.object(&parts).map(|name| names.sql(&name))
        };
        let mut properties = vec![("name", names.sql(self.name)), ("kind", self.kind(extent))];
        properties.extend(self.engine.gateway.as_ref().map(|gateway| ("gateway", self.dialect.string(gateway))));
        let mut add = |least: Extent, keys: &[&'static str], spell: &dyn Fn(&Value) -> String| {
            let given = keys.iter().map(|key| (*key, snapshot.property(key))).filter(|(_, value)| !is_blank(value));
            properties.extend(given.filter(|_| extent >= least).map(|(key, value)| (key, spell(value))));
        };
        let text = |value: &Value| self.dialect.string(&sql(value));
        let pairs = |value: &Value, spell: &dyn Fn(&str, &Value) -> String| match value.as_object() {
            Some(entries) => list(entries.iter().map(|(key, value)| spell(key, value))),
            None => sql(value),
        };
        add(Extent::Kind, &["cron", "cron_tz", "interval_unit", "start", "end"], &text);
        add(Extent::Kind, &["allow_partials", "partitioned_by", "clustered_by"], &sql);
        add(if self.dialect.is_foreign() { Extent::Name } else { Extent::Data }, &["dialect"], &text);
        add(Extent::Data, &["stamp", "table_format", "storage_format"], &text);
        add(Extent::Data, &["physical_properties", "session_properties"], &sql);
        add(Extent::Data, &["columns"], &|columns| {
            pairs(columns, &|name, data_type| format!("{} {}", self.dialect.quote(name), sql(data_type)))
        });
        add(Extent::Whole, &["description", "grants_target_layer"], &text);
        add(Extent::Whole, &["virtual_properties", "grants"], &sql);
        add(Extent::Whole, &["column_descriptions"], &|described| {
            pairs(described, &|name, words| format!("{} = {}", self.dialect.quote(name), text(words)))
        });
        add(Extent::Whole, &["audits"], &|audits| {
            let argument = |name: &str, value: &Value| format!("{name} := {}", sql(value));
            list(items(audits).iter().map(|audit| format!("{}{}", sql(&audit[0]), pairs(&audit[1], &argument))))
        });
        let declared = items(snapshot.property("depends_on")).iter().filter_map(Value::as_str);
        // Its parents include what it reads through embedded models, so they serve only where the query is lost.
        let parents = snapshot.parents.iter().map(|parent| parent.name.as_str()).filter(|_| extent < Extent::Data);
        let reads: Vec<_> = declared.chain(parents).filter_map(object).collect();
        properties.extend((!reads.is_empty()).then(|| ("depends_on", list(reads))));
        properties.into_iter().map(|(key, value)| format!("{key} {value}")).collect()
    }

    /// A seed is written as FULL, since its file may be gone.
    fn kind(&self, extent: Extent) -> String {
        let name = self.snapshot.kind();
        if name == "SEED" || (extent == Extent::Name && self.snapshot.has_table()) {
            return "FULL".to_owned();
        }
        let options = self.snapshot.entries("kind").into_iter().filter_map(|(key, value)| {
            let value = match key {
                _ if is_blank(value) => return None,
                "name" | "dialect" | "batch_concurrency" => return None,
                "when_matched" | "merge_filter" if extent < Extent::Data => return None,
                "when_matched" | "merge_filter" => [("__MERGE_TARGET__", "target"), ("__MERGE_SOURCE__", "source")]
                    .into_iter()
                    .fold(sql(value), |text, (stored, alias)| {
                        text.replace(&self.dialect.quote(stored), alias).replace(stored, alias)
                    }),
                "time_column" => {
                    let format = value["format"].as_str().map(|format| self.dialect.string(format));
                    list([sql(&value["column"])].into_iter().chain(format))
                }
                "auto_restatement_cron" => self.dialect.string(&sql(value)),
                _ => sql(value),
            };
            Some(format!("{key} {value}"))
        });
        let options: Vec<_> = options.collect();
        if options.is_empty() { name.to_owned() } else { format!("{name} {}", list(options)) }
    }

    /// The variables and macros that it was deployed with.
    fn macros(&self) -> Result<Macros> {
        let mut found = self.python.clone()?.0;
        for (name, code) in self.snapshot.entries("python_env") {
            if !name.starts_with("__sqlmesh__") {
                continue;
            }
            let Some(Value::Object(variables)) = code["payload"].as_str().and_then(literal::parse) else {
                return Err(Error::unsupported("one of its variables is a Python object"));
            };
            for (key, value) in variables {
                if name.contains("blueprint") {
                    self.add_blueprint_variable(&mut found, key.to_lowercase(), value);
                } else {
                    found.variables.insert(key.to_lowercase(), value);
                }
            }
        }
        found.bare_models = self.file.map(|file| file.macros.bare_models.clone()).unwrap_or_default();
        let audits = self.snapshot.entries("audit_definitions").into_values().map(|audit| &audit["jinja_macros"]);
        for registry in audits.chain([self.snapshot.property("jinja_macros")]) {
            for block in registry["root_macros"].as_object().into_iter().flat_map(|blocks| blocks.values()) {
                found.jinja.extend(macros::jinja_macros(&Fragment::new(ORIGIN, sql(&block["definition"])))?);
            }
        }
        Ok(found)
    }

    fn add_blueprint_variable(&self, found: &mut Macros, name: String, value: Value) {
        let in_file = self.file.map(|file| &file.macros).filter(|own| own.blueprint_values.get(&name) == Some(&value));
        let as_sql = in_file.and_then(|own| own.blueprint.get(&name).cloned()).unwrap_or_else(|| match &value {
            Value::String(text) => self.dialect.string(text),
            _ => sql(value.get(literal::SQL).unwrap_or(&value)),
        });
        found.blueprint.insert(name.clone(), as_sql);
        let has_python = !found.python.is_empty() || self.snapshot.text("source_type") == "python";
        if has_python && value.get(literal::SQL).is_none() {
            found.blueprint_values.insert(name, value);
        }
    }
}

/// One of a snapshot's lists of statements. Those of an embedded model never run, so only its `@DEF`s count.
pub(super) fn statements_of(snapshot: &Snapshot, list: &str) -> Vec<String> {
    let counts = |statement: &String| snapshot.kind() != "EMBEDDED" || statement.to_lowercase().contains("@def");
    items(snapshot.property(list)).iter().map(sql).filter(counts).collect()
}

/// The statements that define an audit.
fn audit(stored: &Value) -> Vec<String> {
    let flags = ["name", "blocking", "skip"].into_iter().filter(|key| !is_blank(&stored[key]));
    let mut properties: Vec<_> = flags.map(|key| format!("{key} {}", sql(&stored[key]))).collect();
    if let Some(defaults) = stored["defaults"].as_object().filter(|defaults| !defaults.is_empty()) {
        let pairs = defaults.iter().map(|(name, value)| format!("{name} = {}", sql(value)));
        properties.push(format!("defaults {}", list(pairs)));
    }
    let body = items(&stored["expressions"]).iter().chain([&stored["query"]]).map(sql);
    [format!("AUDIT {}", list(properties))].into_iter().chain(body).collect()
}

/// A stored value that is SQL, or a list of such values.
pub(super) fn sql(value: &Value) -> String {
    match value.get("sql").unwrap_or(value) {
        Value::String(text) => text.clone(),
        Value::Array(items) => list(items.iter().map(sql)),
        other => other.to_string(),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("({})", Vec::from_iter(items).join(", "))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
