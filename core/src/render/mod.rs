//! Turns a model's text into SQL for the warehouse: macros expanded, habits mended, physical names spliced in.

pub(crate) mod audit;
pub(crate) mod batch;
pub(crate) mod deployment;
mod properties;
mod translating;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use crate::adapter::{Column, Dialect, Operation, View};
use crate::base::digest::{Digest, Hasher};
use crate::base::source::Fragment;
use crate::macros::{self, Language, RuntimeStage};
use crate::model::{Audit, Body, Kind, Macros, UniqueKey};
use crate::project::inlining::{self, Size};
pub(crate) use crate::project::inlining::{MAX_DEPTH, MAX_LENGTH};
use crate::python::warehouse::Link;
use crate::snapshot::{Layout, Node};
use crate::sql::{self, Names, Relation, columns};
use crate::state::{Table, Tables, ViewRecord};
use crate::translation::Form;
use crate::{Error, ObjectName, Result, TimeRange, Timestamp};
use translating::{Piece, RenderedFor};

/// What a query reads in place of a model's table.
pub(crate) enum StandIn {
    Object(ObjectName),
    Query(String),
    /// The model's own query.
    Inline,
    /// The model's name, as it was written.
    Unchanged,
}

/// Given a node and its index, what stands in for it, if anything does.
pub(crate) type StandIns<'a> = &'a dyn Fn(usize, &Node) -> Option<StandIn>;

pub(crate) struct Renderer<'a> {
    pub(crate) names: Names<'a>,
    /// How to write the SQL that is given. It differs from `names` only where SQL is shown in another dialect.
    target: Names<'a>,
    language: Language<'a>,
    link: Option<Link<'a>>,
    layout: &'a Layout,
    tables: &'a Tables,
    /// A record that is newer than the one among `tables`.
    own: Option<&'a Table>,
    pub(crate) range: TimeRange,
    pub(crate) execution_time: Timestamp,
    stand_ins: Option<StandIns<'a>>,
    depth: Cell<usize>,
    /// The physical objects that have been spliced in.
    spliced: RefCell<BTreeSet<ObjectName>>,
    used_stand_in: Cell<bool>,
    /// The answers of [`Self::listed_columns`].
    listed: RefCell<BTreeMap<ObjectName, Option<Vec<Column>>>>,
    /// The answers of [`Self::size`].
    sizes: RefCell<BTreeMap<ObjectName, Size>>,
    /// Whether the query that is being rendered goes through the translator even in the warehouse's own dialect.
    reprints: Cell<bool>,
    purpose: RenderedFor,
    /// The translator's warnings.
    doubts: RefCell<Vec<Error>>,
    /// The columns of the models that had to be described for the translator.
    described: RefCell<BTreeMap<ObjectName, Vec<Column>>>,
}

impl<'a> Renderer<'a> {
    pub(crate) fn new(language: Language<'a>, layout: &'a Layout, tables: &'a Tables, now: Timestamp) -> Self {
        Self {
            names: language.names,
            language,
            link: None,
            layout,
            tables,
            own: None,
            range: TimeRange::new(now, now),
            execution_time: now,
            stand_ins: None,
            depth: Cell::new(0),
            spliced: RefCell::default(),
            used_stand_in: Cell::new(false),
            listed: RefCell::default(),
            sizes: RefCell::default(),
            target: language.names,
            reprints: Cell::new(false),
            purpose: RenderedFor::Use,
            doubts: RefCell::default(),
            described: RefCell::default(),
        }
    }

    #[must_use]
    pub(crate) fn at(self, range: TimeRange, execution_time: Timestamp) -> Self {
        Self { range, execution_time, ..self }
    }

    #[must_use]
    pub(crate) fn with_stand_ins(self, stand_ins: StandIns<'a>) -> Self {
        Self { stand_ins: Some(stand_ins), ..self }
    }

    /// With a link the SQL is meant to run, and Python macros may act. Without, they are told that it is being loaded.
    #[must_use]
    pub(crate) fn linked(self, link: Option<Link<'a>>) -> Self {
        Self { link, ..self }
    }

    #[must_use]
    pub(crate) fn with_own(self, own: Option<&'a Table>) -> Self {
        Self { own, ..self }
    }

    /// Gives SQL in another dialect than the warehouse's, to be shown.
    #[must_use]
    pub(crate) fn showing(self, dialect: &'a Dialect) -> Self {
        Self { target: Names { dialect, ..self.names }, ..self }
    }

    /// Gives queries that are all in this dialect as they are written, to be analysed.
    #[must_use]
    pub(crate) fn untranslated_in(self, dialect: &'a Dialect) -> Self {
        Self { purpose: RenderedFor::Analysis, ..self.showing(dialect) }
    }

    /// Reprints queries, for when the warehouse has rejected one. A missing table fails before the translator starts.
    #[must_use]
    pub(crate) fn trying_reprint(self) -> Self {
        Self { reprints: Cell::new(true), purpose: RenderedFor::Trial, ..self }
    }

    fn table(&self, node: &Node) -> Option<&'a Table> {
        let id = node.placement.table()?;
        self.own.filter(|own| own.id == id).or_else(|| self.tables.get(&id))
    }

    pub(crate) fn query(&self, node: &Node, stage: RuntimeStage) -> Result<String> {
        let Body::Query(query) = node.model.body() else {
            let sort = if node.model.python.is_some() {
                "a Python model".into()
            } else {
                format!("of kind {}", node.model.kind.name())
            };
            return Err(Error::usage(format!("{} is {sort}, which has no query", node.name())));
        };
        // What is inlined in a reprinted query is reprinted too.
        let was_reprinting = self.reprints.get();
        self.reprints.set(was_reprinting || self.table(node).is_some_and(|table| table.built.reprinted));
        let sql = self.fragment(node, query, Form::Query, stage, node.name());
        self.reprints.set(was_reprinting);
        let sql = sql?;
        let dialect = self.target.dialect;
        // As in SQLMesh, the warehouse names the columns of a query that reads an undeclared table.
        let is_declared = node.model.reads.iter().all(|name| self.layout.position(name).is_some());
        let sql = if is_declared && !dialect.is_foreign() { sql::name_outputs(&sql, dialect) } else { sql };
        Ok(match node.model.kind {
            Kind::View(_) if !node.model.columns.is_empty() => renamed(sql, &node.model.columns, dialect),
            _ => sql,
        })
    }

    /// The query whose columns a model takes, if it has one.
    pub(crate) fn probe(&self, node: &Node) -> Result<Option<String>> {
        match node.model.body() {
            Body::Query(_) => self.query(node, RuntimeStage::Evaluating).map(Some),
            Body::Python(_) => Ok(Some(without_rows(&node.model.columns, self.names.dialect))),
            Body::Seed(_) | Body::External => Ok(None),
        }
    }

    /// Some of a model's SQL, in which `@this_model` is the given object.
    fn fragment(
        &self,
        node: &Node,
        origin: &Fragment,
        form: Form,
        stage: RuntimeStage,
        this: &ObjectName,
    ) -> Result<String> {
        let sql = &self.expand(node, origin, stage, this)?;
        self.resolve(&Piece { node, sql, form, names: node.model.names(self.names), origin, stage, this, rows: None })
    }

    /// A model's `merge_filter` and its `when_matched`.
    pub(crate) fn merge_clauses(
        &self,
        node: &Node,
        unique: &UniqueKey,
        this: &ObjectName,
    ) -> Result<[Option<String>; 2]> {
        let render = |clause: &Option<Fragment>, form| {
            clause.as_ref().map(|sql| self.fragment(node, sql, form, RuntimeStage::Evaluating, this)).transpose()
        };
        Ok([render(&unique.merge_filter, Form::Expression)?, render(&unique.when_matched, Form::WhenMatched)?])
    }

    fn expand(&self, node: &Node, fragment: &Fragment, stage: RuntimeStage, this: &ObjectName) -> Result<String> {
        let expand = |context: &macros::Context<'_>| macros::expand(fragment, context);
        Ok(self.in_context(node, &node.model.macros, stage, this, expand)?.sql)
    }

    /// Statements, less those that a macro leaves out.
    pub(crate) fn statements(
        &self,
        node: &Node,
        fragments: &[Fragment],
        stage: RuntimeStage,
        this: &ObjectName,
    ) -> Result<Vec<Operation>> {
        if self.link.is_some() && !fragments.is_empty() {
            self.language.sources.inspect(|sources| sources.forget());
        }
        let rendered = fragments.iter().map(|fragment| self.fragment(node, fragment, Form::Statement, stage, this));
        let texts = rendered.collect::<Result<Vec<_>>>()?;
        Ok(texts.iter().flat_map(|text| split_statements(text, self.names.dialect)).collect())
    }

    /// An audit's query over the given rows.
    pub(crate) fn audit(&self, node: &Node, audit: &Audit, rows: &Relation) -> Result<String> {
        let placeholder = ObjectName::new(sql::PLACEHOLDER_SCHEMA, node.name().name());
        let expand = |context: &macros::Context<'_>| macros::audit_query(audit, context);
        let query = self.in_context(node, &audit.macros, RuntimeStage::Auditing, &placeholder, expand)?;
        self.resolve(&Piece {
            node,
            sql: &query,
            form: Form::Query,
            names: audit.macros.names(self.names),
            origin: audit.query.as_ref().unwrap_or(&node.model.header),
            stage: RuntimeStage::Auditing,
            this: &placeholder,
            rows: Some(rows),
        })
    }

    /// A view model's query, with what it takes to tell later whether the view is still right.
    pub(crate) fn view(&self, node: &Node) -> Result<ViewRecord> {
        self.spliced.take();
        self.used_stand_in.set(false);
        let query = self.query(node, RuntimeStage::Evaluating)?;
        // That preview is a plain view, which takes none of a managed table's options.
        let is_bare = node.model.kind.is_managed() && node.placement.is_preview();
        Ok(ViewRecord {
            query,
            reads: self.spliced.take().into_iter().collect(),
            signature: (!self.used_stand_in.get()).then(|| signature(self.layout, node, self.tables)),
            range: self.range,
            execution_time: self.execution_time,
            storage: if is_bare { Default::default() } else { self.storage(node, self.physical_name(node))? },
        })
    }

    /// What a query that names the model reads.
    pub(crate) fn relation(&self, index: usize, stage: RuntimeStage) -> Result<Option<Relation>> {
        let node = &self.layout.nodes[index];
        let stand_in = self.stand_ins.and_then(|stand_ins| stand_ins(index, node));
        self.used_stand_in.set(self.used_stand_in.get() || stand_in.is_some());
        Ok(match stand_in.or((node.model.kind == Kind::Embedded).then_some(StandIn::Inline)) {
            Some(StandIn::Unchanged) => None,
            Some(StandIn::Object(name)) => Some(Relation::Object(name)),
            Some(StandIn::Query(query)) => Some(Relation::Query(query)),
            Some(StandIn::Inline) => Some(Relation::Query(self.inline(node, stage)?)),
            None => self.table(node).map(|table| {
                self.spliced.borrow_mut().insert(table.name.clone());
                Relation::Object(table.name.clone())
            }),
        })
    }

    fn inline(&self, node: &Node, stage: RuntimeStage) -> Result<String> {
        if !self.names.on(node.model.gateway()).reads_like(self.names) {
            let message = format!("the query of {} cannot stand in one of another gateway", node.name());
            return Err(Error::unsupported(message).with_hint("give it the `gateway` of its reader, or the kind FULL"));
        }
        self.size(node, stage)?;
        self.deeper(node, || self.query(node, stage))
    }

    /// Measures a model with all that is inlined in it, and refuses one that is too large before any of it is written.
    fn size(&self, node: &Node, stage: RuntimeStage) -> Result<Size> {
        let Some(query) = &node.model.query else { return Ok(Size::default()) };
        if let Some(known) = self.sizes.borrow().get(node.name()) {
            return Ok(*known);
        }
        let inlined = |name: &ObjectName| {
            let index = self.layout.position(name).filter(|index| self.is_inlined(*index));
            index.map(|index| self.size(&self.layout.nodes[index], stage)).transpose()
        };
        let names = node.model.names(self.names);
        let measure = || Size::of(node.name(), &self.expand(node, query, stage, node.name())?, names, inlined);
        let size = self.deeper(node, measure)?;
        self.sizes.borrow_mut().insert(node.name().clone(), size);
        Ok(size)
    }

    fn is_inlined(&self, index: usize) -> bool {
        let node = &self.layout.nodes[index];
        let stand_in = self.stand_ins.and_then(|stand_ins| stand_ins(index, node));
        stand_in.map_or(node.model.kind == Kind::Embedded, |stand_in| matches!(stand_in, StandIn::Inline))
    }

    fn deeper<T>(&self, node: &Node, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.depth.get() >= MAX_DEPTH {
            return Err(inlining::too_deep(node.name()));
        }
        self.depth.set(self.depth.get() + 1);
        let result = work();
        self.depth.set(self.depth.get() - 1);
        result
    }

    fn resolve(&self, piece: &Piece<'_>) -> Result<String> {
        sql::splice(&self.for_target(piece)?, self.target, &mut |name| match piece.rows {
            Some(rows) if piece.this == name => Ok(Some(rows.clone())),
            _ => self.layout.position(name).map_or(Ok(None), |index| self.relation(index, piece.stage)),
        })
    }

    /// The columns of a model that has no table, as its select list names them. Their types are left empty.
    fn listed_columns(&self, node: &Node, stage: RuntimeStage) -> Option<Vec<Column>> {
        if let Some(known) = self.listed.borrow().get(node.name()) {
            return known.clone();
        }
        self.listed.borrow_mut().insert(node.name().clone(), None);
        let managed = node.model.managed_columns();
        let dialect = self.names.dialect;
        let names = sql::column_names(&self.inline(node, stage).ok()?, dialect)?;
        let own = names.into_iter().map(|name| Column::new(name, ""));
        let mut listed: Vec<_> = own.filter(|column| !columns::is_among(column, &managed, dialect)).collect();
        listed.extend(managed);
        self.listed.borrow_mut().insert(node.name().clone(), Some(listed.clone()));
        Some(listed)
    }

    /// Lends what macros and Python see of a model, whose `@this_model` is the given object.
    pub(crate) fn in_context<T>(
        &self,
        node: &Node,
        macros: &Macros,
        stage: RuntimeStage,
        this: &ObjectName,
        expand: impl FnOnce(&macros::Context<'_>) -> Result<T>,
    ) -> Result<T> {
        let columns = |name: &ObjectName| {
            let other = if name == this { node } else { self.layout.node(name)? };
            let columns = match self.table(other) {
                Some(table) if !table.built.columns.is_empty() || other.model.python.is_none() => {
                    table.built.columns.clone()
                }
                Some(_) => other.model.columns.clone(),
                None if other.model.columns.is_empty() && name != this => self.listed_columns(other, stage)?,
                None => other.model.columns.clone(),
            };
            Some(columns).filter(|columns| !columns.is_empty())
        };
        expand(&macros::Context {
            stage,
            range: self.range,
            execution_time: self.execution_time,
            this_model: Some(this),
            model: Some(node.name()),
            kind_name: Some(node.model.kind.name()),
            environment: Some(&self.layout.environment),
            columns: &columns,
            deployment: Some(&deployment::Surroundings { renderer: self, node, stage }),
            ..macros::Context::loading(self.language, macros)
        })
    }
}

impl ViewRecord {
    pub(crate) fn operation(&self, table: &Table) -> Operation {
        let name = table.name.clone();
        let query = self.query.clone();
        let storage = self.storage.clone();
        Operation::CreateView(View { name, query, kind: table.kind, storage })
    }
}

/// A view's query with the declared names by position, if it has as many columns and lacks some of those names.
pub(crate) fn renamed(query: String, declared: &[Column], dialect: &Dialect) -> String {
    let own = sql::column_names(&query, dialect).unwrap_or_default();
    let keys: BTreeSet<_> = own.iter().map(|name| dialect.column_key(name)).collect();
    if own.len() != declared.len() || declared.iter().all(|column| keys.contains(&dialect.column_key(&column.name))) {
        return query;
    }
    let item = |(own, new): (&String, &Column)| format!("{} AS {}", dialect.quote(own), dialect.quote(&new.name));
    let list = own.iter().zip(declared).map(item).collect::<Vec<_>>().join(", ");
    format!("SELECT {list} FROM ({query}\n) AS {}", dialect.quote("query"))
}

/// A macro or a Jinja block can give several statements, or none.
pub(crate) fn split_statements(text: &str, dialect: &Dialect) -> Vec<Operation> {
    let tokens = sql::lexer::tokenize(text, dialect);
    // A script's own semicolons do not end it.
    if tokens.iter().any(|token| token.is("BEGIN")) {
        return vec![Operation::Sql(text.to_owned())];
    }
    let statements = sql::lexer::split(&tokens, ";").into_iter();
    statements.map(|statement| Operation::Sql(text[sql::lexer::span(statement)].to_owned())).collect()
}

/// A query with these columns and no rows.
pub(crate) fn without_rows(columns: &[Column], dialect: &Dialect) -> String {
    let items = columns.iter().map(|column| {
        format!("CAST(NULL AS {}) AS {}", sql::cast_type(&column.data_type, dialect), dialect.quote(&column.name))
    });
    macros::fill(&dialect.templates.no_rows, &[("columns", &items.collect::<Vec<_>>().join(", "))])
}

/// Everything but the time that decides a view's query and columns.
fn signature(layout: &Layout, node: &Node, tables: &Tables) -> Digest {
    let parts = match node.model.kind.is_managed() {
        // The warehouse can lose track of a view that is replaced beneath a managed table.
        true => layout.through_views(node).into_iter().filter(|part| part.is_transparent()).collect(),
        false => layout.with_embedded(node),
    };
    let hasher = Hasher::new("view").each("part", parts, |hasher, part| {
        let parents = layout.parents(part).filter_map(|parent| tables.get(&parent.placement.table()?));
        hasher
            .digest(part.snapshot.data)
            .each("over", parents, |hasher, table| hasher.text(&table.name.to_string()).digest(table.shape()))
    });
    hasher.finish()
}

/// Whether the node has a view that was created from another definition or over other tables.
pub(crate) fn is_stale_view(layout: &Layout, node: &Node, tables: &Tables) -> bool {
    let view = node.placement.table().and_then(|id| tables.get(&id)?.built.view.as_ref());
    view.is_some_and(|view| view.signature != Some(signature(layout, node, tables)))
}
