//! Runs deployed Python in a context: macros, and the functions of models, signals and materializations.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call as MacroCall, Lambda, Tokens};
use super::expander::{Bindings, Expander};
use super::predefined::{self, Predefined, TimeType};
use super::value::MacroValue;
use super::variables::{self, Definition};
use super::{Context, RuntimeStage};
use crate::adapter::{Column, Operation, Row};
use crate::base::digest::Hasher;
use crate::base::source::Fragment;
use crate::model::Code;
use crate::python::warehouse::{self, Calls, Destination, Link};
use crate::python::{Answers, Call, Layer, Reply, Request, Reuse, WarehouseCall};
use crate::sql::{Names, lexer};
use crate::{Error, Location, ObjectName, Result};

/// What Python can learn of the environment that a model is rendered for.
pub(crate) trait Deployment {
    /// The table that holds a model's rows. Where a query stands in for it, that is the model's own name.
    fn table(&self, name: &ObjectName) -> Result<ObjectName>;

    /// Puts the tables of the model's parents in place of their names.
    fn splice(&self, sql: &str) -> Result<String>;

    /// The way to the warehouse. There is none while SQL is rendered only to be looked at.
    fn link(&self) -> Option<Link<'_>>;

    /// The tables that the model reads.
    fn parents(&self) -> Vec<ObjectName>;

    /// The models of the environment.
    fn models(&self) -> Vec<ObjectName>;

    /// What `get_snapshot` gives for a model.
    fn snapshot(&self, name: &ObjectName) -> Value;
}

/// Where a model's own frames go.
pub(crate) enum Sink<'a> {
    Table(Destination),
    /// It keeps the first rows, up to the limit.
    Memory {
        columns: &'a [Column],
        rows: &'a mut Vec<Row>,
        limit: usize,
    },
}

/// What a request may do to the model's own table.
#[derive(Default)]
struct Own<'a> {
    sink: Option<Sink<'a>>,
    creation: Option<&'a Operation>,
}

/// What a model's function did.
pub(crate) struct Frames {
    pub(crate) count: u64,
    /// It wrote to the model's table by itself.
    pub(crate) wrote_own_table: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Returned {
    One(String),
    Several(Vec<String>),
}

/// The value of a call of a Python macro. What it returns may hold macros in turn.
pub(super) fn call(expander: &mut Expander, code: &Code, call: &MacroCall, scope: Bindings) -> Result<MacroValue> {
    let unstable_reads = expander.unstable_reads;
    let mut argument = |tokens: Tokens| match Lambda::parse(tokens, expander.dialect) {
        Some(_) => Ok(MacroValue::Sql(scope.source.text[lexer::span(tokens)].to_owned())),
        None => expander.value(tokens, scope),
    };
    let mut arguments = Vec::new();
    for tokens in &call.positional {
        arguments.extend(argument(tokens)?.into_items());
    }
    let mut named = serde_json::Map::new();
    for (name, tokens) in &call.named {
        let sql = match argument(tokens)? {
            MacroValue::Sql(sql) => sql,
            MacroValue::Items(items) => format!("({})", items.join(", ")),
        };
        named.insert(name.clone(), sql.into());
    }
    let place = scope.source.location(call.span.clone());
    let fields = json!({"arguments": arguments, "named": named});
    let returned = run_macro(expander, code, fields, &place, scope).map_err(|error| {
        let called = if place.path.is_empty() { String::new() } else { format!(", called at {place}") };
        error.context(format_args!("`{}`{called}", call.name.to_lowercase()))
    })?;

    let read_unstable = expander.unstable_reads != unstable_reads;
    let mut expand = |text: String| {
        let source = Fragment::new("", text);
        let mut tokens = lexer::tokenize(&source.text, expander.dialect);
        while tokens.pop_if(|token| token.is(";")).is_some() {}
        // A time can end up in a name.
        let has_number = |token: &lexer::Token<'_>| token.is_identifier() && token.text.contains(char::is_numeric);
        expander.varies |= read_unstable && (code.chooses || tokens.iter().any(has_number));
        expander.value(&tokens, Bindings { source: &source, ..scope })
    };
    match serde_json::from_value(returned).map_err(|error| call.error(error))? {
        Returned::One(text) => expand(text),
        Returned::Several(texts) => {
            let values = texts.into_iter().map(expand).collect::<Result<Vec<_>>>()?;
            Ok(MacroValue::Items(values.into_iter().flat_map(MacroValue::into_items).collect()))
        }
    }
}

/// A batch renders its SQL several times. A macro that does not repeat itself runs for the first of them alone.
pub(super) fn run_macro(
    expander: &mut Expander,
    code: &Code,
    fields: Value,
    place: &Location,
    scope: Bindings,
) -> Result<Value> {
    let context = expander.context;
    let reuse = if context.deployment.is_some() { Reuse::InThisCommand } else { Reuse::InLaterCommands };
    let request = Request { name: "macro", code: Some(code), fields, reuse };
    let batch = context.link().and_then(|link| link.batch);
    let key = batch.map(|_| {
        let hasher = Hasher::new(context.stage.name()).digest(request.digest()).text(&place.to_string());
        hasher.text(&context.range.to_string()).texts("model", context.model.map(ToString::to_string)).finish()
    });
    if let Some(known) = batch.zip(key).and_then(|(batch, key)| batch.acted().borrow().get(&key).cloned()) {
        return Ok(known);
    }
    let mut answerer = Answerer::new(expander, scope, code);
    let reply = context.python.ask(request.for_warehouse(context.names), &mut answerer)?;
    expander.varies |= reply.is_volatile || code.acts;
    if let Some((batch, key)) = batch.zip(key).filter(|_| reply.is_volatile) {
        batch.acted().borrow_mut().insert(key, reply.value.clone());
    }
    Ok(reply.value)
}

/// Runs code that is no macro.
pub(crate) fn ask(context: &Context, name: &'static str, code: &Code, fields: Value, reuse: Reuse) -> Result<Reply> {
    converse(context, Request { name, code: Some(code), fields, reuse }, code, Own::default()).map(|(reply, _)| reply)
}

/// Has a materialization create a model's table. `usual` is what its base class does.
pub(crate) fn create_table(context: &Context, code: &Code, fields: Value, usual: &Operation) -> Result<Reply> {
    let request = Request { name: "create_table", code: Some(code), fields, reuse: Reuse::Never };
    converse(context, request, code, Own { creation: Some(usual), sink: None }).map(|(reply, _)| reply)
}

/// Runs a model's function for the context's range.
pub(crate) fn frames(context: &Context, code: &Code, sink: Sink<'_>) -> Result<Frames> {
    let request = Request { name: "frames", code: Some(code), fields: times(context), reuse: Reuse::Never };
    let (reply, wrote_own_table) = converse(context, request, code, Own { sink: Some(sink), creation: None })?;
    Ok(Frames { count: reply.read()?, wrote_own_table })
}

/// The fields that tell Python what a batch is for. Its end is inclusive.
pub(crate) fn times(context: &Context) -> Value {
    json!({
        "start": context.range.start.micros(),
        "end": context.range.last().micros(),
        "execution_time": context.execution_time.micros(),
        "stage": context.stage.name(),
    })
}

fn converse(context: &Context, request: Request<'_>, code: &Code, own: Own<'_>) -> Result<(Reply, bool)> {
    let request = request.for_warehouse(context.names);
    // Such code speaks to the warehouse itself, and nothing that it sends is translated.
    let context = &Context { names: context.names.warehouse(), ..*context };
    let arguments = Default::default();
    let mut expander = Expander::new(context, &arguments)?;
    let source = Fragment::default();
    let mut answerer = Answerer { own, ..Answerer::new(&mut expander, Bindings::of(&source), code) };
    let reply = context.python.ask(request, &mut answerer)?;
    Ok((reply, answerer.wrote_own_table))
}

/// A name with its catalog, as SQLMesh's API gives it whatever the warehouse.
pub(crate) fn full_name(name: &ObjectName, names: Names<'_>) -> String {
    let parts =
        name.schema().catalog().or(names.default_catalog).into_iter().chain([name.schema().name(), name.name()]);
    parts.map(|part| format!("\"{}\"", part.replace('"', "\"\""))).collect::<Vec<_>>().join(".")
}

struct Answerer<'a, 'e, 's> {
    expander: &'a mut Expander<'e>,
    scope: Bindings<'a>,
    /// The stage that the code is told of.
    stage: RuntimeStage,
    own: Own<'s>,
    /// Where rows go in place of the sink.
    destination: Option<Destination>,
    wrote_own_table: bool,
}

impl<'a, 'e> Answerer<'a, 'e, '_> {
    fn new(expander: &'a mut Expander<'e>, scope: Bindings<'a>, code: &Code) -> Self {
        let context = expander.context;
        let stage = if code.acts && context.link().is_none() { RuntimeStage::Loading } else { context.stage };
        Self { expander, scope, stage, own: Own::default(), destination: None, wrote_own_table: false }
    }

    fn name(&self, text: &str) -> Result<ObjectName> {
        let error =
            || Error::project(format!("`{text}` is not the name of a model")).with_hint("write it as `schema.name`");
        let context = self.expander.context;
        context.macros.names(context.names).parse(text).ok_or_else(error)
    }

    fn variable(&mut self, layer: Layer, name: &str) -> Result<Option<Value>> {
        let macros = self.expander.context.macros;
        let sql = |value: MacroValue| match value {
            MacroValue::Sql(sql) => json!({ "sql": sql }),
            MacroValue::Items(items) => json!({ "sql": format!("({})", items.join(", ")) }),
        };
        match layer {
            Layer::Configuration => Ok(macros.variables.get(name).map(|value| json!({ "json": value }))),
            Layer::Blueprint => match macros.blueprint_values.get(name) {
                Some(value) => Ok(Some(json!({ "json": value }))),
                None => Ok(self.expander.layered(variables::Layer::Blueprint, name)?.map(sql)),
            },
            Layer::Local => {
                if let Some(value) = self.expander.defined(name, self.scope)? {
                    return Ok(Some(sql(value)));
                }
                // One that has no value at this stage is simply missing.
                if let Ok(Some(value)) = self.expander.predefined(name) {
                    return Ok(Some(if name == "runtime_stage" {
                        json!({"json": self.stage.name()})
                    } else {
                        tagged(value)
                    }));
                }
                Ok(self.variable(Layer::Blueprint, name)?.or(self.variable(Layer::Configuration, name)?))
            }
        }
    }

    fn variable_names(&self, layer: Layer) -> Vec<String> {
        let macros = self.expander.context.macros;
        let configured = macros.variables.keys().filter(|_| layer != Layer::Blueprint);
        let of_blueprint = macros.blueprint.keys().filter(|_| layer != Layer::Configuration);
        let mut names: Vec<_> = configured.chain(of_blueprint).cloned().collect();
        if layer == Layer::Local {
            names.extend(self.expander.definitions.iter().map(|known| known.name.clone()).chain(predefined::names()));
        }
        names
    }

    fn columns(&mut self, name: &str) -> Result<Value> {
        let columns = (self.expander.context.columns)(&self.name(name)?);
        self.expander.varies |= columns.is_none();
        match columns {
            Some(columns) => Ok(warehouse::pairs(&columns)),
            None if self.stage == RuntimeStage::Loading => Ok(Value::Null),
            None => Err(Error::project(format!("the columns of `{name}` are not known"))
                .with_hint("name a model or an external model; one that has no table must list its columns")),
        }
    }

    fn snapshots(&mut self, is_whole_environment: bool) -> Vec<String> {
        let context = self.expander.context;
        self.expander.varies = true;
        let Some(deployment) = context.deployment else { return Vec::new() };
        let mut names = deployment.models();
        if let Some(own) = context.model.filter(|_| !is_whole_environment) {
            let parents = deployment.parents();
            names.retain(|name| name == own || parents.contains(name));
        }
        names.iter().map(|name| full_name(name, context.names)).collect()
    }

    fn parents(&self) -> Result<Value> {
        let context = self.expander.context;
        let Some(deployment) = context.deployment else { return Ok(json!([])) };
        let describe = |name: ObjectName| {
            let table = deployment.table(&name)?;
            Ok(json!({
                "catalog": table.schema().catalog().or(context.names.default_catalog),
                "schema": table.schema().name(),
                "name": table.name(),
                "query": deployment.splice(&format!("SELECT * FROM {}", context.names.warehouse().sql(&name)))?,
            }))
        };
        deployment.parents().into_iter().map(describe).collect()
    }

    fn link(&self) -> Result<Link<'e>> {
        self.expander.context.link().ok_or_else(|| {
            Error::project("the warehouse cannot be used at the stage `loading`")
                .with_hint("use `engine_adapter` only where `evaluator.runtime_stage` is not \"loading\"")
        })
    }

    fn warehouse(&mut self, call: &WarehouseCall) -> Result<Value> {
        let context = self.expander.context;
        let splice = |sql: &str| context.deployment.map_or_else(|| Ok(sql.to_owned()), |found| found.splice(sql));
        let answer = Calls { link: self.link()?, names: context.names.warehouse(), splice: &splice }
            .answer(call, &mut self.destination)?;
        let written = match call {
            WarehouseCall::Execute { sql: text } | WarehouseCall::Destination { name: text, .. } => Some(text),
            WarehouseCall::Query { sql } if warehouse::changes_rows(sql, context.names.dialect.warehouse()) => {
                Some(sql)
            }
            _ => None,
        };
        if let (Some(text), Some(own)) = (written, context.this_model) {
            self.wrote_own_table |= splice(text)?.contains(own.name());
        }
        Ok(answer)
    }
}

pub(super) fn tagged(value: Predefined) -> Value {
    match value {
        Predefined::Time(time, TimeType::Date) => json!({ "date": time.micros() }),
        Predefined::Time(time, TimeType::Timestamp) => json!({ "timestamp": time.micros() }),
        Predefined::Time(time, TimeType::TimestampTz) => json!({ "timestamp_tz": time.micros() }),
        Predefined::Text(text) => json!({ "json": text }),
        Predefined::Integer(number) => json!({ "json": number }),
        Predefined::Float(number) => json!({ "json": number }),
        Predefined::Table(name) => json!({ "table": name }),
        Predefined::Texts(texts) => json!({ "json": texts }),
    }
}

impl Answers for Answerer<'_, '_, '_> {
    fn answer(&mut self, call: &Call) -> Result<Value> {
        let context = self.expander.context;
        match call {
            Call::Variable { layer, name } => Ok(self.variable(*layer, name)?.into()),
            Call::Variables { layer } => Ok(self.variable_names(*layer).into()),
            Call::Define { name, sql } => {
                let definition = Definition { name: name.clone(), parameters: None, body: Fragment::new("", sql) };
                self.expander.definitions.push(Rc::new(definition));
                Ok(Value::Null)
            }
            Call::Table { name } => {
                let name = self.name(name)?;
                let table = context.deployment.map(|deployment| deployment.table(&name)).transpose()?;
                Ok(context.names.sql(&table.unwrap_or(name)).into())
            }
            Call::ModelName => {
                let name = context.model.or(context.this_model);
                self.expander.varies |= name.is_none();
                Ok(full_name(name.unwrap_or(&ObjectName::new("this_schema", "this_model")), context.names).into())
            }
            Call::Columns { name } => self.columns(name),
            Call::Snapshot { name } => {
                let name = self.name(name)?;
                self.expander.varies = true;
                Ok(context.deployment.map(|deployment| deployment.snapshot(&name)).into())
            }
            Call::Snapshots { is_whole_environment } => Ok(self.snapshots(*is_whole_environment).into()),
            Call::Expand { sql } => {
                let source = Fragment::new("", sql);
                Ok(self.expander.value_of(Bindings { source: &source, ..self.scope })?.into_sql().into())
            }
            Call::CreateOwnTable => {
                let creation = self.own.creation.ok_or_else(|| Error::project("the model's table exists already"))?;
                self.link()?.apply(creation).map(|()| Value::Null)
            }
            Call::Parents => self.parents(),
            Call::OwnDestination => {
                self.destination = None;
                Ok(match &self.own.sink {
                    Some(Sink::Table(destination)) => warehouse::shape(&destination.columns),
                    Some(Sink::Memory { columns, .. }) => warehouse::shape(columns),
                    None => Value::Null,
                })
            }
            Call::Warehouse(call) => self.warehouse(call),
            Call::File { .. } | Call::Environment { .. } | Call::Time { .. } => ().answer(call),
        }
    }

    fn rows(&mut self, rows: &[Row]) -> Result<()> {
        let link = self.link();
        match (&self.destination, &mut self.own.sink) {
            (Some(destination), _) => link?.load(destination, rows),
            (None, Some(Sink::Table(destination))) => link?.load(destination, rows),
            (None, Some(Sink::Memory { rows: all, limit, .. })) => {
                all.extend(rows.iter().take(limit.saturating_sub(all.len())).cloned());
                Ok(())
            }
            (None, None) => ().rows(rows),
        }
    }
}
