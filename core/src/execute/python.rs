//! Runs a batch's Python: a model that returns frames, and a custom materialization.

use std::cell::RefCell;

use serde::Deserialize;
use serde_json::{Value, json};

use super::commit::WriteProtocol;
use super::phase::Job;
use crate::adapter::{Column, Connection, ObjectKind, Operation, Storage};
use crate::engine::read_catalog;
use crate::macros::python::Sink;
use crate::macros::{self, RuntimeStage};
use crate::model::{Code, Materialization, Model};
use crate::project::facts;
use crate::python::Reuse;
use crate::python::warehouse::{Acted, Batch, Destination};
use crate::render::batch;
use crate::snapshot::Placement;
use crate::sql::{Names, columns};
use crate::state::{Status, Table};
use crate::{Error, Event, ObjectName, Result, TimeRange};

/// A job's connection, while Python may use it.
pub(super) struct Lent<'a> {
    pub(super) connection: RefCell<&'a mut dyn Connection>,
    pub(super) acted: &'a RefCell<Acted>,
    pub(super) warn: &'a dyn Fn(Error),
}

impl Batch for Lent<'_> {
    fn lend(&self, work: &mut dyn FnMut(&mut dyn Connection) -> Result<Value>) -> Result<Value> {
        work(*self.connection.borrow_mut())
    }

    fn acted(&self) -> &RefCell<Acted> {
        self.acted
    }

    fn warn(&self, warning: Error) {
        (self.warn)(warning);
    }
}

/// What a Python model has left for its batch to write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Staged {
    Rows,
    /// It gave no frame, and wrote to its table by itself.
    Nothing,
}

/// The methods that a materialization has in place of its base class's.
#[derive(Deserialize)]
struct Overridden {
    create: bool,
    delete: bool,
}

/// What each method of a materialization is told.
fn materialization_fields(
    context: &macros::Context<'_>,
    model: &Model,
    query: Option<&str>,
    table: &Table,
    names: Names<'_>,
) -> Value {
    let mut fields = macros::python::times(context);
    fields["table"] = json!(names.sql(&table.name));
    fields["model"] = facts::of(model, query, names);
    fields["model"]["columns"] = crate::python::warehouse::pairs(&table.built.columns);
    fields
}

impl Job<'_> {
    /// The scratch table of a Python model's frames.
    pub(super) fn frames_table(&self, table: &Table) -> ObjectName {
        self.execution.engine.target().naming.scratch(&table.name, table.id, batch::FRAMES)
    }

    /// Loads the frames of one batch into their scratch table.
    pub(super) fn stage_frames(&mut self, code: &Code, table: &Table, range: TimeRange) -> Result<Staged> {
        let node = self.node;
        let name = self.frames_table(table);
        let columns = batch::written_columns(&node.model, table, self.execution.engine.names().dialect);
        let leftover = (self.protocol() == WriteProtocol::StageAuditPublish).then(|| batch::drop_table(&name));
        let create =
            Operation::CreateTable { name: name.clone(), columns: columns.clone(), storage: Storage::default() };
        self.connection.apply(&Vec::from_iter(leftover.into_iter().chain([create])))?;
        let sink = Sink::Table(Destination { table: name, columns });
        let frames = self.render(range, Some(table), |renderer| {
            renderer.in_context(node, &node.model.macros, RuntimeStage::Evaluating, &table.name, |context| {
                macros::python::frames(context, code, sink)
            })
        });
        let frames = frames.map_err(|error| error.at(node.model.header.start()))?;
        self.warn_of_unmatched_frames(table, range)?;
        Ok(if frames.count == 0 && frames.wrote_own_table { Staged::Nothing } else { Staged::Rows })
    }

    /// Has the project's own code create a table, and checks that it is the one that the model needs.
    pub(super) fn create_custom(
        &mut self,
        custom: &Materialization,
        table: &mut Table,
        range: TimeRange,
    ) -> Result<()> {
        let node = self.node;
        let names = self.execution.engine.names();
        let context = format!("the materialization `{}`", custom.name);
        let usual = self.render(range, None, |renderer| batch::create_table(renderer, node, table))?;
        let reply = self.render(range, Some(table), |renderer| {
            renderer.in_context(node, &node.model.macros, RuntimeStage::Creating, &table.name, |context| {
                let mut fields = materialization_fields(context, &node.model, None, table, names);
                fields["is_table_deployable"] = json!(!matches!(node.placement, Placement::Preview(..)));
                macros::python::create_table(context, &custom.code, fields, &usual)?.read()
            })
        });
        let Overridden { create, delete } = reply.map_err(|error| error.context(&context))?;
        if delete {
            let warning = Error::unsupported(format!("the `delete` of {context} is never called"))
                .with_hint("sqlweir drops the table itself; anything else that was made for it is yours to drop");
            self.execution.observer.notify(&Event::Warning(warning.at(node.model.header.start())));
        }
        if create {
            table.built.columns = self.created_columns(table).map_err(|error| error.context(&context))?;
        }
        Ok(())
    }

    /// The columns of a table that `create` has made. Their types are its to choose.
    fn created_columns(&mut self, table: &Table) -> Result<Vec<Column>> {
        let names = self.execution.engine.names();
        let catalog = read_catalog(self.connection, [table.name.schema().clone()].into())?;
        if catalog.kind(&table.name) != Some(ObjectKind::Table) {
            return Err(Error::project(format!("`create` did not make the table {}", table.name)).with_hint(
                "create a table called `table_name`, or call `super().create`; for a view, use the kind VIEW",
            ));
        }
        let created = self.connection.describe(&format!("SELECT * FROM {}", names.sql(&table.name)))?;
        let wanted = &table.built.columns;
        let lacking = wanted.iter().find(|column| !columns::is_among(column, &created, names.dialect));
        let extra = created.iter().find(|column| !columns::is_among(column, wanted, names.dialect));
        if let Some(column) = lacking.or(extra) {
            let message = format!("only one of the model and the table that `create` made has `{}`", column.name);
            return Err(Error::project(message).with_hint("give the table the columns of `model.columns_to_types`"));
        }
        Ok(created)
    }

    /// Has the project's own code write one batch.
    pub(super) fn materialize(&mut self, custom: &Materialization, table: &Table, range: TimeRange) -> Result<()> {
        let node = self.node;
        let target = self.execution.engine.target();
        let query = self.render(range, Some(table), |renderer| batch::source(renderer, node, table, target))?;
        if table.built.start_over {
            self.connection.apply(&[Operation::Delete { table: table.name.clone(), filter: None }])?;
        }
        let names = target.naming.names;
        let written = self.render(range, Some(table), |renderer| {
            renderer.in_context(node, &node.model.macros, RuntimeStage::Evaluating, &table.name, |context| {
                let mut fields = materialization_fields(context, &node.model, Some(&query), table, names);
                fields["query"] = json!(query);
                fields["is_first_insert"] = json!(table.built.status != Status::Filled || table.built.start_over);
                macros::python::ask(context, "materialize", &custom.code, fields, Reuse::Never)
            })
        });
        written.map(drop).map_err(|error| error.context(format!("the materialization `{}`", custom.name)))
    }
}
