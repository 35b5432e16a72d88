//! Translates a model's expanded SQL, telling the translator the columns of each table that it reads.

use std::collections::BTreeSet;

use super::{Renderer, StandIn, without_rows};
use crate::adapter::Column;
use crate::base::source::Fragment;
use crate::macros::RuntimeStage;
use crate::model::Kind;
use crate::snapshot::Node;
use crate::sql::{self, Names, Relation};
use crate::translation::{Form, Request};
use crate::{Error, ErrorKind, ObjectName, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RenderedFor {
    Use,
    /// See [`Renderer::trying_reprint`].
    Trial,
    /// See [`Renderer::untranslated_in`].
    Analysis,
}

/// Some of a model's SQL, without its macros.
pub(super) struct Piece<'a> {
    pub(super) node: &'a Node,
    pub(super) sql: &'a str,
    pub(super) form: Form,
    pub(super) names: Names<'a>,
    pub(super) origin: &'a Fragment,
    pub(super) stage: RuntimeStage,
    /// What `@this_model` stands for.
    pub(super) this: &'a ObjectName,
    /// An audit's rows, which will be put in its place.
    pub(super) rows: Option<&'a Relation>,
}

impl Renderer<'_> {
    /// The SQL in the dialect that is wanted, with the names of models still in it.
    pub(super) fn for_target(&self, piece: &Piece<'_>) -> Result<String> {
        let source = piece.names.dialect;
        if self.purpose == RenderedFor::Analysis && source.is_foreign() && self.target.dialect.is_foreign() {
            return Ok(piece.sql.to_owned());
        }
        let is_reprinted = self.purpose != RenderedFor::Analysis && self.reprints.get() && piece.form == Form::Query;
        if !(source.is_foreign() || self.target.dialect.is_foreign() || is_reprinted) {
            return Ok(sql::rewrite(piece.sql, source));
        }
        if sql::lexer::tokenize(piece.sql, source).iter().all(|token| token.is(";")) {
            return Ok(String::new());
        }
        let tables = self.tables_read(piece)?;
        if self.purpose == RenderedFor::Trial && tables.iter().any(|(_, columns)| columns.is_empty()) {
            return Err(Error::project("it reads a table whose columns are not known"));
        }
        let mended = sql::for_translation(piece.sql, source);
        let translated = self.language.translation.translate(Request {
            sql: &mended,
            form: piece.form,
            source: piece.names,
            target: self.target.dialect,
            tables: &tables,
            types: self.names.dialect,
            origin: piece.origin,
        })?;
        self.doubts.borrow_mut().extend(translated.warnings);
        Ok(translated.sql)
    }

    /// What the translator has warned of since this was last called.
    pub(crate) fn take_doubts(&self) -> Vec<Error> {
        self.doubts.take()
    }

    fn tables_read(&self, piece: &Piece<'_>) -> Result<Vec<(ObjectName, Vec<Column>)>> {
        let mut read: BTreeSet<_> = sql::references(piece.sql, piece.names).into_iter().map(|one| one.name).collect();
        let own = piece.names.parse(&piece.names.sql(piece.this));
        let is_own = |name: &ObjectName| piece.this != piece.node.name() && Some(name) == own.as_ref();
        let needs_own = read.iter().any(is_own) || matches!(piece.form, Form::Expression | Form::WhenMatched);
        read.retain(|name| !is_own(name));
        let columns = |name: ObjectName| self.columns_of(&name, piece).map(|columns| (name, columns));
        let mut tables = read.into_iter().map(columns).collect::<Result<Vec<_>>>()?;
        if needs_own {
            let built = self.table(piece.node).map_or(&piece.node.model.columns, |table| &table.built.columns);
            let columns = match piece.rows {
                Some(rows) if built.is_empty() || self.stand_ins.is_some() => self.describe(rows, piece)?,
                _ => Vec::new(),
            };
            tables.push((piece.this.clone(), if columns.is_empty() { built.clone() } else { columns }));
        }
        Ok(tables)
    }

    fn columns_of(&self, name: &ObjectName, piece: &Piece<'_>) -> Result<Vec<Column>> {
        let itself = Relation::Object(name.clone());
        let Some(index) = self.layout.position(name) else { return self.describe(&itself, piece) };
        let node = &self.layout.nodes[index];
        let built = self.table(node).map(|table| &table.built.columns).filter(|columns| !columns.is_empty());
        match (self.stand_ins.and_then(|stand_ins| stand_ins(index, node)), built) {
            (None | Some(StandIn::Unchanged), Some(built)) => return Ok(built.clone()),
            (Some(StandIn::Query(query)), Some(built)) if query == without_rows(built, self.names.dialect) => {
                return Ok(built.clone());
            }
            (Some(StandIn::Unchanged), _) if node.model.kind != Kind::External && !node.model.columns.is_empty() => {
                return Ok(node.model.columns.clone());
            }
            _ => {}
        }
        if let Some(known) = self.described.borrow().get(name) {
            return Ok(known.clone());
        }
        let described = self.describe(&self.relation(index, piece.stage)?.unwrap_or(itself), piece)?;
        if described.is_empty() {
            return Ok(node.model.columns.clone());
        }
        self.described.borrow_mut().insert(name.clone(), described.clone());
        Ok(described)
    }

    /// What the warehouse says that a relation has. A statement may be about to make it, so none is asked for one.
    fn describe(&self, relation: &Relation, piece: &Piece<'_>) -> Result<Vec<Column>> {
        let source = match relation {
            _ if piece.form == Form::Statement => return Ok(Vec::new()),
            Relation::Object(name) => self.names.sql(name),
            Relation::Query(_) if self.target.dialect.is_foreign() => return Ok(Vec::new()),
            Relation::Query(query) => format!("(\n{query}\n) AS {}", self.names.dialect.quote("query")),
        };
        let Some(sources) = self.language.sources else { return Ok(Vec::new()) };
        let is_settled = piece.node.model.statements.pre.is_empty();
        match sources.columns(&format!("SELECT * FROM {source}"), self.link, is_settled) {
            // A failure spoils a batch's transaction, and the query itself would fail in the same way.
            Err(error) if self.link.is_some_and(|link| link.batch.is_some()) => Err(error),
            Err(error) if error.kind() == ErrorKind::Warehouse => Ok(Vec::new()),
            Err(error) if error.kind() == ErrorKind::Connection && self.tables.is_empty() => Ok(Vec::new()),
            outcome => outcome,
        }
    }
}
