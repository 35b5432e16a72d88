//! The operations that write one batch, for each kind of model. It does no I/O, so a plan can show them.

mod indexes;
mod scd2;
mod time_filter;
mod time_text;

pub(crate) use indexes::Indexes;
pub(crate) use time_filter::{coarse_time_column, time_filter, time_step};
pub(crate) use time_text::{TIME_SAMPLES, unmatched_times};

use super::Renderer;
use crate::adapter::standard::SCRATCH_PURPOSES;
use crate::adapter::{Capabilities, Column, Dialect, Merge, ObjectKind, Operation, Replace, Storage};
use crate::base::source::Fragment;
use crate::macros::{self, RuntimeStage};
use crate::model::{Body, Kind, Model, UniqueKey};
use crate::snapshot::{Naming, Node, Target};
use crate::sql::types::{self, Family};
use crate::sql::{self, Names, Relation, columns, lexer};
use crate::state::{Status, Table};
use crate::{Error, ObjectName, Result};

pub(crate) const FRAMES: &str = SCRATCH_PURPOSES[0];
pub(crate) const COMPUTED: &str = SCRATCH_PURPOSES[1];
const ROWS: &str = SCRATCH_PURPOSES[2];
const CHANGES: &str = SCRATCH_PURPOSES[3];
pub(crate) const CANDIDATE: &str = SCRATCH_PURPOSES[4];

#[derive(Default)]
pub(crate) struct BatchSql {
    /// Fills scratch tables. Readers see none of it.
    pub(crate) fill_scratch: Vec<Operation>,
    /// Changes the table's rows, and nothing else.
    pub(crate) write: Vec<Operation>,
    /// The scratch tables.
    pub(crate) scratch: Vec<ObjectName>,
    /// Where the write replaces the partitions of one expression: that, and a query for the batch's rows.
    pub(crate) partitions: Option<(String, String)>,
    /// Where the write deletes by key: the keys, and what else a row must match.
    pub(crate) deleted_by_key: Option<(Vec<String>, Option<String>)>,
    /// The write deletes a time range that has never been written.
    seems_vacant: bool,
}

impl BatchSql {
    /// Replaces all of a table's rows with those of a query.
    pub(crate) fn replacing(table: &Table, query: String) -> Self {
        let delete = Operation::Delete { table: table.name.clone(), filter: None };
        let insert = Operation::Insert { table: table.name.clone(), columns: names_of(&table.built.columns), query };
        Self { write: vec![delete, insert], ..Self::default() }
    }

    /// A query for the rows that the batch's audits would judge after the write, unless that is a merge.
    pub(crate) fn resulting_rows(&self, model: &Model, table: &Table, names: Names<'_>) -> Option<String> {
        let dialect = names.dialect;
        let (Operation::Insert { columns: filled, query, .. }, deletes) = self.write.split_last()? else { return None };
        let item = |column: &Column| match (dialect.quote(&column.name), filled.contains(&column.name)) {
            (name, true) => name,
            (name, false) => format!("CAST(NULL AS {}) AS {name}", sql::cast_type(&column.data_type, dialect)),
        };
        let inserted = if filled.len() == table.built.columns.len() {
            query.clone()
        } else {
            let list = table.built.columns.iter().map(item).collect::<Vec<_>>().join(", ");
            format!("SELECT {list} FROM ({query}) AS {}", dialect.quote("rows"))
        };
        let kept = match deletes {
            _ if replaces_audited_rows(model) => return Some(inserted),
            [] => "TRUE".to_owned(),
            [Operation::Delete { filter: None, .. }] => "FALSE".to_owned(),
            [Operation::Delete { filter: Some(filter), .. }] => format!("NOT ({filter})"),
            _ => return None,
        };
        let list = dialect.quote_list(names_of(&table.built.columns));
        Some(format!("SELECT {list} FROM {} WHERE {kept}\nUNION ALL\n{inserted}", names.sql(&table.name)))
    }

    /// The write, with a delete and the insert after it made into one operation.
    pub(crate) fn in_one(self) -> Vec<Operation> {
        let [Operation::Delete { filter, .. }, Operation::Insert { table, columns, query }] = self.write.as_slice()
        else {
            return self.write;
        };
        let (keys, filter) = self.deleted_by_key.unwrap_or_else(|| (Vec::new(), filter.clone()));
        let whole = Replace::new(table.clone(), columns.clone(), query.clone());
        vec![Operation::Replace(Replace { filter, keys, seems_vacant: self.seems_vacant, ..whole })]
    }

    /// Copies the table, and makes the same changes to the copy.
    pub(crate) fn try_on_copy(&self, original: &Table, copy: &ObjectName) -> Vec<Operation> {
        let clone = Operation::CloneTable { name: copy.clone(), source: original.name.clone() };
        let mut operations = [vec![drop_table(copy), clone], self.write.clone()].concat();
        for operation in &mut operations {
            if let Operation::Insert { table, .. }
            | Operation::Delete { table, .. }
            | Operation::Merge(Merge { table, .. }) = operation
            {
                table.clone_from(copy);
            }
        }
        operations
    }
}

pub(crate) fn drop_table(name: &ObjectName) -> Operation {
    Operation::Drop { name: name.clone(), kind: ObjectKind::Table }
}

pub(crate) fn create_table(renderer: &Renderer<'_>, node: &Node, table: &Table) -> Result<Operation> {
    let name = table.name.clone();
    let columns = table.built.columns.clone();
    Ok(Operation::CreateTable { name, columns, storage: renderer.storage(node, &table.name)? })
}

/// Whether a new table is made by the statement that computes its first batch, so that nothing may need it before.
pub(crate) fn is_created_filled(model: &Model, table: &Table, capabilities: &Capabilities) -> bool {
    capabilities.single_statement_commits
        && matches!(model.body(), Body::Query(_))
        && !matches!(model.kind, Kind::Custom(_) | Kind::Scd2(_))
        && model.statements.pre.is_empty()
        && !(model.reads_itself || model.macros.act())
        // An insert refuses some values that are not of a declared type, where this would convert them.
        && model.columns.is_empty()
        && table.built.unfilled.is_empty()
}

/// That statement, for the renderer's range.
pub(crate) fn create_filled(
    renderer: &Renderer<'_>,
    node: &Node,
    table: &Table,
    target: Target<'_>,
) -> Result<Operation> {
    let mut query = source(renderer, node, table, target)?;
    if let Kind::TimeRange(column) = &node.model.kind {
        let dialect = renderer.names.dialect;
        query = filtered(&query, &time_filter(column, &table.built.columns, renderer.range, dialect)?, dialect);
    }
    let columns = table.built.columns.clone();
    Ok(Operation::CreateFilled {
        name: table.name.clone(),
        columns,
        query,
        storage: renderer.storage(node, &table.name)?,
    })
}

fn filtered(query: &str, filter: &str, dialect: &Dialect) -> String {
    format!("SELECT * FROM ({query}) AS {} WHERE {filter}", dialect.quote("batch"))
}

/// A model's pre-statements or post-statements, with the names that its indexes get.
pub(crate) fn statements(
    renderer: &Renderer<'_>,
    node: &Node,
    table: &Table,
    fragments: &[Fragment],
    stage: RuntimeStage,
    indexes: &Indexes,
) -> Result<Vec<Operation>> {
    let mut statements = renderer.statements(node, fragments, stage, &table.name)?;
    indexes.rename(&mut statements, renderer.names);
    Ok(statements)
}

/// The indexes that a model's statements create on its table, at either stage.
pub(crate) fn indexes(renderer: &Renderer<'_>, node: &Node, table: &Table, naming: Naming<'_>) -> Indexes {
    let fragments = [&node.model.statements.pre, &node.model.statements.post];
    // A statement that cannot be rendered at a stage fails when that stage comes.
    let render = |stage| fragments.map(|list| renderer.statements(node, list, stage, &table.name).unwrap_or_default());
    let statements = [RuntimeStage::Creating, RuntimeStage::Evaluating].map(render).concat().concat();
    Indexes::created_by(&statements, table, naming)
}

/// The rows of a table that a batch's audits judge: a time-range model's range, and all of any other.
pub(crate) fn audited_rows(
    renderer: &Renderer<'_>,
    node: &Node,
    table: &Table,
    holder: &ObjectName,
) -> Result<Relation> {
    Ok(match &node.model.kind {
        Kind::TimeRange(column) => {
            let filter = time_filter(column, &table.built.columns, renderer.range, renderer.names.dialect)?;
            Relation::Query(format!("SELECT * FROM {} WHERE {filter}", renderer.names.sql(holder)))
        }
        _ => Relation::Object(holder.clone()),
    })
}

/// Whether a batch's audits judge no rows but those that it writes.
pub(crate) fn replaces_audited_rows(model: &Model) -> bool {
    matches!(model.kind, Kind::TimeRange(_) | Kind::Full)
}

/// Whether the query is computed once into a scratch table even where the write reads it only once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scratch {
    Always,
    WhereNeeded,
    /// The same, and the query's own result is in the scratch table [`COMPUTED`] already.
    Computed,
}

/// The table's columns that the model's query or frames fill.
pub(crate) fn written_columns(model: &Model, table: &Table, dialect: &Dialect) -> Vec<Column> {
    let managed = model.managed_columns();
    let is_written = |column: &&Column| {
        !table.built.unfilled.contains(&column.name) && !columns::is_among(column, &managed, dialect)
    };
    table.built.columns.iter().filter(is_written).cloned().collect()
}

/// A query for the batch's rows, with the written columns. A Python model's are in a scratch table by then.
pub(crate) fn source(renderer: &Renderer<'_>, node: &Node, table: &Table, target: Target<'_>) -> Result<String> {
    let dialect = renderer.names.dialect;
    let columns = written_columns(&node.model, table, dialect);
    if node.model.python.is_some() {
        let frames = renderer.names.sql(&target.naming.scratch(&table.name, table.id, FRAMES));
        return Ok(format!("SELECT {} FROM {frames}", dialect.quote_list(names_of(&columns))));
    }
    let query = renderer.query(node, RuntimeStage::Evaluating)?;
    let list = select_list(&node.model, &columns, dialect);
    Ok(format!("SELECT {list} FROM (\n{query}\n) AS {}", dialect.quote("query")))
}

/// The expressions that tell a row's partition, for a model whose batches replace partitions.
pub(crate) fn partition_keys(model: &Model, dialect: &Dialect) -> Result<Vec<String>> {
    if !matches!(model.kind, Kind::Partition | Kind::Unmanaged { insert_overwrite: true }) {
        return Ok(Vec::new());
    }
    let key = |expression: &String| {
        let tokens = lexer::tokenize(expression, dialect);
        let [name, open, .., close] = tokens.as_slice() else { return Ok(expression.clone()) };
        let name = name.identifier(dialect).filter(|_| open.is("(") && close.is(")")).unwrap_or_default();
        match dialect.templates.partition_transforms.get(&name.to_ascii_uppercase()) {
            None => Ok(expression.clone()),
            Some(Some(sql)) => Ok(macros::fill(sql, &[("arguments", &expression[open.start + 1..close.start])])),
            Some(None) => Err(Error::unsupported(format!("a batch cannot replace the partitions of `{expression}`"))
                .with_hint("compute that value in a column of the query, and partition by the column")),
        }
    };
    model.storage.partitioned_by.iter().map(key).collect()
}

/// Writes the renderer's range into a table that exists.
pub(crate) fn sql(
    renderer: &Renderer<'_>,
    node: &Node,
    table: &Table,
    target: Target<'_>,
    scratch_use: Scratch,
) -> Result<BatchSql> {
    let model = &node.model;
    let dialect = renderer.names.dialect;
    let columns = written_columns(model, table, dialect);
    let source = if scratch_use == Scratch::Computed {
        let computed = renderer.names.sql(&target.naming.scratch(&table.name, table.id, COMPUTED));
        format!("SELECT {} FROM {computed}", select_list(model, &columns, dialect))
    } else {
        source(renderer, node, table, target)?
    };
    let mut writer = Writer { renderer, node, table, target, dialect, columns, source, batch_sql: BatchSql::default() };

    let is_empty = table.built.status != Status::Filled || table.built.start_over;
    if table.built.start_over {
        writer.delete(None);
    }
    if let Kind::TimeRange(column) = &model.kind {
        let filter = time_filter(column, &table.built.columns, renderer.range, dialect)?;
        writer.source = filtered(&writer.source, &filter, dialect);
        if !is_empty {
            writer.delete(Some(filter));
            let is_coarse =
                time_step(column, &table.built.columns, dialect).is_some_and(|step| step > model.schedule.unit);
            writer.batch_sql.seems_vacant =
                !is_coarse && table.built.partial_until.is_none() && !table.reach().overlaps(&renderer.range.into());
        }
    }
    let partitions = &partition_keys(model, dialect)?;
    let is_read_twice = match &model.kind {
        Kind::UniqueKey(_) | Kind::Partition | Kind::Unmanaged { insert_overwrite: true } => !is_empty,
        Kind::Scd2(_) => true,
        Kind::Full => model.reads_itself,
        _ => false,
    };
    if (is_read_twice || scratch_use == Scratch::Always) && model.python.is_none() {
        writer.store_rows();
    }
    match &model.kind {
        Kind::Scd2(scd) => scd2::write(&mut writer, scd, is_empty),
        Kind::UniqueKey(unique) if !is_empty => writer.upsert(unique)?,
        _ if is_empty => writer.insert(writer.source.clone()),
        Kind::TimeRange(_) | Kind::Unmanaged { insert_overwrite: false } => writer.insert(writer.source.clone()),
        kind => {
            let is_partial = *kind != Kind::Full && !partitions.is_empty();
            if let (true, [expression]) = (is_partial, partitions.as_slice()) {
                writer.batch_sql.partitions = Some((expression.clone(), writer.source.clone()));
            }
            match is_partial {
                true => writer.delete_by_key(partitions, &writer.source.clone(), None),
                false => writer.delete(None),
            }
            writer.insert(writer.source.clone());
        }
    }
    Ok(writer.batch_sql)
}

struct Writer<'a> {
    renderer: &'a Renderer<'a>,
    node: &'a Node,
    table: &'a Table,
    target: Target<'a>,
    dialect: &'a Dialect,
    /// The table's columns that the query fills.
    columns: Vec<Column>,
    /// A query for the batch's rows, with those columns.
    source: String,
    batch_sql: BatchSql,
}

impl Writer<'_> {
    fn delete(&mut self, filter: Option<String>) {
        self.batch_sql.write.push(Operation::Delete { table: self.table.name.clone(), filter });
    }

    /// Deletes the rows that match a filter and whose keys are in a query's. The rows to be inserted have those keys.
    fn delete_by_key(&mut self, keys: &[String], query: &str, filter: Option<String>) {
        let conditions = Vec::from_iter(filter.iter().cloned().chain([self.matches(keys, query)]));
        self.delete(Some(conditions.join(" AND ")));
        self.batch_sql.deleted_by_key = Some((keys.to_vec(), filter));
    }

    fn insert(&mut self, query: String) {
        let columns = names_of(&self.columns);
        self.batch_sql.write.push(Operation::Insert { table: self.table.name.clone(), columns, query });
    }

    /// Computes a query into a scratch table, and returns a query that reads it back.
    fn store(&mut self, purpose: &str, columns: &[Column], query: String) -> String {
        let name = self.target.naming.scratch(&self.table.name, self.table.id, purpose);
        let storage = Storage::default();
        self.batch_sql.fill_scratch.extend(match self.target.capabilities.single_statement_commits {
            true => vec![Operation::CreateFilled { name: name.clone(), columns: columns.to_vec(), query, storage }],
            false => vec![
                Operation::CreateTable { name: name.clone(), columns: columns.to_vec(), storage },
                Operation::Insert { table: name.clone(), columns: names_of(columns), query },
            ],
        });
        let read = format!("SELECT * FROM {}", self.renderer.names.sql(&name));
        self.batch_sql.scratch.push(name);
        read
    }

    fn store_rows(&mut self) {
        let query = std::mem::take(&mut self.source);
        self.source = self.store(ROWS, &self.columns.clone(), query);
    }

    fn key_alias(&self, index: usize) -> String {
        self.dialect.quote(&format!("sqlweir_key_{index}"))
    }

    /// A select list of the keys, under names that no column has.
    fn key_list(&self, keys: &[String]) -> String {
        let items = keys.iter().enumerate().map(|(index, key)| format!("{key} AS {}", self.key_alias(index)));
        items.collect::<Vec<_>>().join(", ")
    }

    /// A filter for the table's rows whose keys, NULL among them, are in the query's.
    fn matches(&self, keys: &[String], query: &str) -> String {
        let most = self.target.capabilities.max_key_length.unwrap_or(u32::MAX);
        let is_long = |key: &&String| {
            let [word] = lexer::tokenize(key, self.dialect)[..] else { return false };
            let column =
                word.identifier(self.dialect).and_then(|name| columns::find(&self.columns, &name, self.dialect));
            column.is_some_and(|it| matches!(types::family(&it.data_type), Family::Text { length } if length > most))
        };
        let length = |key: &String| macros::fill(&self.dialect.templates.text_length, &[("text", key)]);
        let tests =
            Vec::from_iter(keys.iter().filter(is_long).map(|key| format!("COALESCE({}, 0) <= {most}", length(key))));
        if tests.is_empty() {
            return self.is_among(keys, keys, query, "");
        }
        // Keys that are short in fact get a type that can be looked up. Only the others are searched one by one.
        let are_short = tests.join(" AND ");
        let short = |key: &String| if is_long(&key) { format!("SUBSTRING({key}, 1, {most})") } else { key.clone() };
        format!(
            "({} OR {})",
            self.is_among(keys, &Vec::from_iter(keys.iter().map(short)), query, &format!(" WHERE {are_short}")),
            self.is_among(keys, keys, query, &format!(" WHERE NOT ({are_short})")),
        )
    }

    /// Whether a row's keys are the values of some row of the query that passes a `WHERE` clause.
    fn is_among(&self, keys: &[String], values: &[String], query: &str, clause: &str) -> String {
        let found = self.dialect.quote("keys");
        let rows = self.dialect.quote("rows");
        let pairs =
            keys.iter().enumerate().map(|(index, key)| (format!("{found}.{}", self.key_alias(index)), key.clone()));
        let distinct = format!("SELECT DISTINCT {} FROM ({query}) AS {rows}{clause}", self.key_list(values));
        format!("EXISTS (SELECT 1 FROM ({distinct}) AS {found} WHERE {})", self.all_same(pairs))
    }

    fn all_same(&self, pairs: impl Iterator<Item = (String, String)>) -> String {
        pairs
            .map(|(left, right)| {
                macros::fill(&self.dialect.templates.same_value, &[("left", &left), ("right", &right)])
            })
            .collect::<Vec<_>>()
            .join(" AND ")
    }

    /// The batch's rows, keeping of those with the same key only the first in the given order. Given `rank = 1`, a
    /// planner may index the rank, and then read every row for each one that it joins.
    fn one_per_key(&self, keys: &[String], order: &str) -> String {
        let [rank, rows, ranked] = ["sqlweir_rank", "rows", "ranked"].map(|name| self.dialect.quote(name));
        let list = self.dialect.quote_list(names_of(&self.columns));
        let keys = keys.join(", ");
        format!(
            "SELECT {list} FROM (SELECT {list}, ROW_NUMBER() OVER (PARTITION BY {keys} ORDER BY {order}) AS {rank} \
             FROM ({}) AS {rows}) AS {ranked} WHERE {rank} <= 1",
            self.source
        )
    }

    fn upsert(&mut self, unique: &UniqueKey) -> Result<()> {
        let rows = self.one_per_key(&unique.key, &unique.key.join(", "));
        if unique.when_matched.is_none() && unique.merge_filter.is_none() {
            self.delete_by_key(&unique.key, &self.source.clone(), None);
            self.insert(rows);
            return Ok(());
        }
        let [filter, when_matched] = self.renderer.merge_clauses(self.node, unique, &self.table.name)?;
        let keys = unique.key.iter().map(|key| (self.qualified(key, "target"), self.qualified(key, "source")));
        let mut condition = self.all_same(keys);
        if let Some(filter) = filter {
            condition = format!("({filter}\n) AND {condition}");
        }
        let table = self.table.name.clone();
        let columns = names_of(&self.columns);
        self.batch_sql.write.push(Operation::Merge(Merge { table, columns, query: rows, condition, when_matched }));
        Ok(())
    }

    /// An expression with `alias.` in front of each of the model's columns in it.
    fn qualified(&self, expression: &str, alias: &str) -> String {
        let tokens = lexer::tokenize(expression, self.dialect);
        let mut sql = expression.to_owned();
        for (index, token) in tokens.iter().enumerate().rev() {
            let is_column = token
                .identifier(self.dialect)
                .is_some_and(|name| columns::find(&self.columns, &name, self.dialect).is_some());
            let is_continued = index.checked_sub(1).is_some_and(|before| tokens[before].is_any(&[".", "::", "AS"]));
            if is_column && !is_continued && !tokens.get(index + 1).is_some_and(|next| next.is("(")) {
                sql.insert_str(token.start, &format!("{alias}."));
            }
        }
        sql
    }
}

fn names_of(columns: &[Column]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

/// A select list that gives the columns by name and, where the model declares them, in their declared types.
fn select_list(model: &Model, columns: &[Column], dialect: &Dialect) -> String {
    let items = columns.iter().map(|column| match (dialect.quote(&column.name), types::family(&column.data_type)) {
        // A cast to a short text type would cut values that an insert refuses.
        (name, family) if model.columns.is_empty() || matches!(family, Family::Text { .. }) => name,
        (name, _) => format!("CAST({name} AS {}) AS {name}", sql::cast_type(&column.data_type, dialect)),
    });
    items.collect::<Vec<_>>().join(", ")
}
