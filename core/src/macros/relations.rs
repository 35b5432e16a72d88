//! The operators that read a table's columns or name, or write a whole query.

use std::collections::BTreeMap;

use super::call::{Call, Tokens};
use super::eval::Scalar;
use super::expander::{Bindings, Expander, check_size};
use super::expressions::join;
use super::value::{self, MacroValue};
use super::{RuntimeStage, control};
use crate::adapter::{Column, Dialect};
use crate::{Result, Timestamp};

impl Expander<'_> {
    fn table(&mut self, argument: Tokens, scope: Bindings) -> Result<String> {
        Ok(table_name(self.expression(argument, scope)?, self.dialect))
    }

    fn columns(&mut self, table: &str) -> Option<Vec<Column>> {
        let columns = self.context.table(table).and_then(|name| (self.context.columns)(&name));
        self.varies |= columns.is_none();
        columns
    }

    /// Goes on without a table's columns only while loading, and only if they can become known.
    fn allow_unknown_columns(&self, table: &str, call: &Call) -> Result<()> {
        if self.context.stage == RuntimeStage::Loading
            && (self.context.table(table).is_some() || table == self.dialect.quote("this_model"))
        {
            return Ok(());
        }
        Err(call.error(format_args!("needs the columns of `{table}`, which are not known")).with_hint(
            "name a model or an external model, with its schema; one that has no table must list its columns",
        ))
    }
}

/// A table's name may be given in a string.
fn table_name(sql: String, dialect: &Dialect) -> String {
    match value::string_value(&sql, dialect) {
        Some(name) => join(&name.split('.').collect::<Vec<_>>(), ".", |part| {
            value::identifier(&value::bare(part, dialect), dialect)
        }),
        None => sql,
    }
}

pub(super) fn star(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [relation, alias, exclude, prefix, suffix, quote, except] =
        call.bind(["relation", "alias", "exclude", "prefix", "suffix", "quote_identifiers", "except_"])?;
    let dialect = expander.dialect;
    let table = expander.table(call.require(relation, "relation")?, scope)?;
    let qualifier = match (alias, expander.context.table(&table)) {
        (Some(alias), _) => expander.table(alias, scope)?,
        (None, Some(name)) => dialect.quote(name.name()),
        (None, None) => table.clone(),
    };
    let excluded = exclude.or(except).map_or(Ok(Vec::new()), |list| expander.list(list, scope))?;
    let excluded: Vec<_> = excluded.iter().map(|name| column_name(name, dialect)).collect();
    let prefix = expander.text_or(prefix, "", scope)?;
    let suffix = expander.text_or(suffix, "", scope)?;
    let quote = expander.condition_or(quote, true, scope)?;
    let Some(columns) = expander.columns(&table) else {
        if !(excluded.is_empty() && prefix.is_empty() && suffix.is_empty()) {
            expander.allow_unknown_columns(&table, call)?;
        }
        return Ok(MacroValue::Sql(format!("{qualifier}.*")));
    };
    let kept = columns.iter().filter(|column| !excluded.iter().any(|name| dialect.same_column(name, &column.name)));
    let mut selections = Vec::new();
    let mut size = 0;
    for column in kept {
        let name = format!("{prefix}{}{suffix}", column.name);
        let name = if quote { dialect.quote(&name) } else { value::identifier(&name, dialect) };
        size += qualifier.len() + name.len();
        check_size(size)?;
        selections.push(format!(
            "{} AS {name}",
            typed(format!("{qualifier}.{}", dialect.quote(&column.name)), column, dialect)
        ));
    }
    Ok(MacroValue::Items(selections))
}

/// A value in the column's type, where that is known. The type is the warehouse's, so another dialect cannot name it.
fn typed(value: String, column: &Column, dialect: &Dialect) -> String {
    if column.data_type.is_empty() || dialect.is_foreign() {
        value
    } else {
        format!("CAST({value} AS {})", column.data_type)
    }
}

/// The stored name of a column given as an identifier or in a string.
fn column_name(sql: &str, dialect: &Dialect) -> String {
    let identifier =
        value::only_token(value::last_part(sql, dialect), dialect).and_then(|token| token.identifier(dialect));
    identifier.unwrap_or_else(|| dialect.fold_unquoted(&value::bare(sql, dialect)))
}

pub(super) fn union(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    call.options([])?;
    let dialect = expander.dialect;
    let mut arguments = expander.shaping(|expander| expander.expressions(call, scope))?.into_iter().peekable();
    let truth = arguments.peek().and_then(|sql| match expander.compute(sql) {
        Ok(truth @ (Scalar::Boolean(_) | Scalar::Null)) => Some(truth.is_true()),
        _ => None,
    });
    arguments.next_if(|_| truth.is_some());
    let kind = arguments.next_if(|sql| value::string_value(sql, dialect).is_some_and(|text| !text.contains('.')));
    let operator = match kind.map(|kind| value::bare(&kind, dialect).to_uppercase()).as_deref() {
        None | Some("ALL") => " UNION ALL ",
        Some("DISTINCT") if dialect.union_needs_quantifier => " UNION DISTINCT ",
        Some("DISTINCT") => " UNION ",
        Some(kind) => {
            return Err(call.error(format_args!("has no type `{kind}`")).with_hint("use 'ALL' or 'DISTINCT'"));
        }
    };
    let mut tables: Vec<_> = arguments.map(|table| table_name(table, dialect)).collect();
    if tables.is_empty() {
        return Err(call.error("needs at least one table"));
    }
    let selection = shared_columns(expander, &tables, call)?;
    tables.truncate(if truth == Some(false) { 1 } else { tables.len() });
    check_size(selection.len().saturating_mul(tables.len()))?;
    Ok(MacroValue::Sql(join(&tables, operator, |table| format!("SELECT {selection} FROM {table}"))))
}

/// Selects the columns that have the same name and type in all of the tables.
fn shared_columns(expander: &mut Expander, tables: &[String], call: &Call) -> Result<String> {
    let dialect = expander.dialect;
    let data_type = |column: &Column| column.data_type.to_uppercase().replace(' ', "");
    let mut shared = None::<Vec<Column>>;
    let mut is_known = true;
    for table in tables {
        if let Some(columns) = expander.columns(table) {
            let own: BTreeMap<_, _> =
                columns.iter().map(|column| (column.name.to_lowercase(), data_type(column))).collect();
            shared.get_or_insert(columns).retain(|column| {
                let agrees = |own: &String| own.is_empty() || column.data_type.is_empty() || *own == data_type(column);
                own.get(&column.name.to_lowercase()).is_some_and(agrees)
            });
        } else {
            expander.allow_unknown_columns(table, call)?;
            is_known = false;
        }
    }
    if !is_known {
        return Ok("*".to_owned());
    }
    let cast = |column: Column| {
        format!("{} AS {}", typed(dialect.quote(&column.name), &column, dialect), dialect.quote(&column.name))
    };
    let selections: Vec<_> = shared.into_iter().flatten().map(cast).collect();
    if selections.is_empty() {
        return Err(call.error("finds no column with the same name and type in all of its tables"));
    }
    Ok(selections.join(", "))
}

pub(super) fn deduplicate(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [relation, keys, order] = call.bind_all(["relation", "partition_by", "order_by"])?;
    let relation = expander.table(relation, scope)?;
    let keys = expander.list(keys, scope)?;
    let mut terms = Vec::new();
    for term in expander.list(order, scope)? {
        let text = value::string_value(&term, expander.dialect).unwrap_or(term);
        terms.extend(control::as_sql(&text, expander, call)?.into_items());
    }
    if keys.is_empty() || terms.is_empty() {
        return Err(call.error("needs at least one item in `partition_by` and in `order_by`"));
    }
    let values = [("relation", relation.as_str()), ("keys", &keys.join(", ")), ("order", &terms.join(", "))];
    Ok(MacroValue::Sql(value::fill(&expander.dialect.templates.first_rows, &values)))
}

pub(super) fn date_spine(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [part, start, end] = call.bind_all(["datepart", "start_date", "end_date"])?;
    let dialect = expander.dialect;
    let part = expander.text(part, scope)?.to_lowercase();
    let (count, unit) = match part.as_str() {
        "day" => ("1", "DAY"),
        "week" => ("7", "DAY"),
        "month" => ("1", "MONTH"),
        "quarter" => ("3", "MONTH"),
        "year" => ("12", "MONTH"),
        _ => {
            let error = call.error(format_args!("has no date part `{part}`"));
            return Err(error.with_hint("use 'day', 'week', 'month', 'quarter' or 'year'"));
        }
    };
    let before = expander.unstable_reads;
    let start = expander.expression(start, scope)?;
    let end = expander.expression(end, scope)?;
    if let (Some(start), Some(end)) = (written_date(&start, call, dialect)?, written_date(&end, call, dialect)?)
        && start > end
        && expander.unstable_reads == before
    {
        return Err(call.error("starts after it ends"));
    }
    let date = |sql: &str| format!("CAST({sql} AS {})", dialect.types.date);
    let column = format!("date_{part}");
    let values =
        [("column", column.as_str()), ("start", &date(&start)), ("end", &date(&end)), ("count", count), ("unit", unit)];
    Ok(MacroValue::Sql(value::fill(&dialect.templates.date_series, &values)))
}

fn written_date(sql: &str, call: &Call, dialect: &Dialect) -> Result<Option<Timestamp>> {
    let parse =
        |text: String| text.parse().map_err(|_| call.error(format_args!("needs a date like '2024-01-31', not {sql}")));
    value::string_value(sql, dialect).map(parse).transpose()
}

pub(super) fn resolve_template(expander: &mut Expander, call: &Call, scope: Bindings) -> Result<MacroValue> {
    let [template, mode] = call.bind(["template", "mode"])?;
    let template = expander.text(call.require(template, "template")?, scope)?;
    let mode = expander.text_or(mode, "literal", scope)?;
    let dialect = expander.dialect;
    let names = expander.context.names;
    // Reading the variable fails at the stages that have no model.
    expander.shaping(|expander| expander.predefined("this_model"))?;
    let (catalog, schema, table) = match expander.context.this_model {
        Some(name) => (name.schema().catalog().or(names.default_catalog), name.schema().name(), name.name()),
        None => (names.default_catalog, "this_schema", "this_model"),
    };
    let resolve = |text: &str| {
        let text = text.replace("@{catalog_name}", catalog.unwrap_or_default());
        text.replace("@{schema_name}", schema).replace("@{table_name}", table)
    };
    match mode.to_lowercase().as_str() {
        "literal" => Ok(MacroValue::Sql(dialect.string(&resolve(&template)))),
        "table" => {
            let parts = template.split('.').map(|part| match value::bare(part, dialect) {
                bare if bare == part && !part.contains('@') => dialect.fold_unquoted(part),
                bare => resolve(&bare),
            });
            Ok(MacroValue::Sql(
                parts.filter(|part| !part.is_empty()).map(|part| dialect.quote(&part)).collect::<Vec<_>>().join("."),
            ))
        }
        _ => Err(call.error(format_args!("has no mode `{mode}`")).with_hint("use 'literal' or 'table'")),
    }
}
