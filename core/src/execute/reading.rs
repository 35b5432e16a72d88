//! How a model reads the tables above it, through views and embedded models too.

use std::collections::{BTreeMap, BTreeSet};

use super::Execution;
use crate::adapter::Column;
use crate::macros::{self, RuntimeStage};
use crate::model::{Kind, Model};
use crate::render::{Renderer, StandIn};
use crate::snapshot::{Layout, Node};
use crate::sql::{self, Names, analysis};
use crate::state::Tables;
use crate::{ObjectName, TimeRange};

impl Execution<'_> {
    /// The columns that it reads from each, unless its query is not understood.
    pub(super) fn columns_read(
        &self,
        reader: &Node,
        tables: &Tables,
    ) -> Option<BTreeMap<ObjectName, BTreeSet<String>>> {
        let (query, names) = self.over_tables(reader, tables)?;
        analysis::columns_read(&query, names, &|name| columns_of(&self.stages.layout, tables, name))
    }

    /// Whether a range of one table certainly bears on the same range of a reader and on no other. It does not where the
    /// reader sums over several days, or takes its time from another column.
    pub(super) fn follows_time_of(&self, reader: &Node, input: &Node, tables: &Tables) -> bool {
        let (Kind::TimeRange(own), Kind::TimeRange(theirs)) = (&reader.model.kind, &input.model.kind) else {
            return false;
        };
        let Some((query, names)) = self.over_tables(reader, tables) else { return false };
        let origin =
            analysis::copied_from(&query, names, &|name| columns_of(&self.stages.layout, tables, name), &own.name);
        origin.is_some_and(|(table, column)| table == *input.name() && names.dialect.same_column(&column, &theirs.name))
            && sql::reads_row_by_row(&query, names, input.name())
    }

    /// Whether more than the times in a model's query can differ from one batch to another.
    pub(super) fn varies(&self, model: &Model) -> bool {
        let context = macros::Context::loading(self.engine.language(), &model.macros);
        let expansion = model.query.as_ref().map(|query| macros::expand_for(RuntimeStage::Evaluating, query, &context));
        expansion.and_then(Result::ok).is_none_or(|expansion| expansion.varies)
    }

    /// Its query, with the queries of views in their place and the names of the other models as they are.
    fn over_tables(&self, reader: &Node, tables: &Tables) -> Option<(String, Names<'_>)> {
        let parts = self.stages.layout.through_views(reader);
        if parts.iter().any(|part| part.model.macros.act()) {
            return None;
        }
        let engine = self.engines.of(&reader.model);
        let now = engine.now;
        let stand_in =
            |_: usize, node: &Node| Some(if node.is_transparent() { StandIn::Inline } else { StandIn::Unchanged });
        let renderer = Renderer::new(engine.language(), &self.stages.layout, tables, now);
        let renderer = renderer.at(TimeRange::new(reader.snapshot.start, now), now).with_stand_ins(&stand_in);
        // Queries of several dialects can be put together only in the warehouse's.
        let is_one_dialect = parts.iter().all(|part| part.model.macros.dialect == reader.model.macros.dialect);
        let names = if is_one_dialect { reader.model.names(engine.names()) } else { engine.names() };
        Some((renderer.untranslated_in(names.dialect).query(reader, RuntimeStage::Evaluating).ok()?, names))
    }
}

fn columns_of<'t>(layout: &Layout, tables: &'t Tables, model: &ObjectName) -> Option<&'t [Column]> {
    Some(&tables.get(&layout.node(model)?.placement.table()?)?.built.columns)
}
