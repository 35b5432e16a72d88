//! Writes a test's rows as a query.

use super::case::Input;
use super::data::{self, Data, Dataset, TestValue};
use super::run::Bench;
use super::shape::Shape;
use super::translating::Route;
use super::{position, unknown_column};
use crate::adapter::Dialect;
use crate::macros::fill;
use crate::model::Model;
use crate::project::yaml::{Scalar, ScalarKind};
use crate::sql::lexer::{self, Token};
use crate::sql::types::{self, Family};
use crate::{Error, Result, Timestamp};

/// The query that stands in for a table. `model` reads it.
pub(super) fn input(input: &Input, shape: &Shape, model: &Model, bench: &Bench<'_>, route: Route) -> Result<String> {
    let dialect = bench.dialect();
    let source = model.names(bench.names);
    let own = source.dialect;
    let reader = model.query.as_ref().map_or("", |query| &query.text);
    let (mut names, mut data_types): (Vec<_>, Vec<_>) = shape.columns.iter().cloned().unzip();
    let stored = |written: &str| match lexer::tokenize(written, own).as_slice() {
        [token] if !reader.contains(&own.quote(written)) => token.identifier(own).unwrap_or_else(|| written.into()),
        _ => written.to_owned(),
    };
    let place = |names: &mut Vec<String>, written: &str| {
        position(names, written).unwrap_or_else(|| {
            names.push(stored(written));
            names.len() - 1
        })
    };
    let mut given = Vec::new();
    for (written, data_type) in &input.columns {
        let column = place(&mut names, written);
        data_types.resize(names.len(), None);
        data_types[column] = Some(bench.fit_type(source, data_type));
        given.push(column);
    }
    let table = match &input.data {
        Data::Rows(table) => table,
        Data::Query(query) => {
            let text = bench.fit_own(model, route, query)?;
            let found = bench.describe(&text).map_err(|error| error.at(query.start()))?;
            let found: Vec<_> = found.iter().map(|column| (place(&mut names, &column.name), &column.name)).collect();
            let items = names.iter().enumerate().map(|(column, name)| {
                let source = found.iter().find(|(at, _)| *at == column).map(|(_, name)| dialect.quote(name));
                let data_type = data_types.get(column).filter(|_| source.is_none() || given.contains(&column));
                let value = cast(source.unwrap_or("NULL".into()), data_type.and_then(Option::as_deref));
                format!("{value} AS {}", dialect.quote(name))
            });
            return Ok(format!("SELECT {} FROM (\n{text}\n) AS {}", join(items), dialect.quote("rows")));
        }
    };
    let unknown = table.columns.iter().filter(|(written, _)| shape.is_whole && position(&names, written).is_none());
    Error::check(unknown.map(|(written, location)| unknown_column(&input.name, written, &names, location)))?;
    let places: Vec<_> = table.columns.iter().map(|(written, _)| place(&mut names, written)).collect();
    if names.is_empty() {
        return Err(Error::project(format!("the columns of {} are not known", input.name))
            .with_hint("give the input `columns`, or run `sqlweir create_external_models`"));
    }
    data_types.resize(names.len(), None);
    let mut columns = Vec::new();
    let mut items = Vec::new();
    for ((sources, data_type), name) in sources(&places, names.len()).iter().zip(&data_types).zip(&names) {
        let data_type = data_type.as_deref();
        let name = dialect.quote(name);
        let texts = data_type.and_then(|data_type| texts(table.values(sources), data_type, dialect));
        items.push(format!("{} AS {name}", cast(name.clone(), data_type.filter(|_| texts.is_some()))));
        let locate =
            |error: Error| sources.iter().fold(error, |error, &source| error.at(table.columns[source].1.clone()));
        columns.push(texts.map_or_else(|| column(table, sources, data_type, bench).map_err(locate), Ok)?);
    }
    if table.rows.is_empty() {
        let nulls: Vec<_> =
            data_types.iter().map(|data_type| vec![cast("NULL".into(), data_type.as_deref())]).collect();
        return Ok(select("*", &names, &nulls, dialect) + " LIMIT 0");
    }
    Ok(select(&items.join(", "), &names, &columns, dialect))
}

/// A column's values as text, unless they are plainly of its type. Text is cast outside the rows, where the warehouse
/// skips a column that nothing reads, so such a column may hold anything.
fn texts<'v>(
    values: impl Iterator<Item = &'v TestValue> + Clone,
    data_type: &str,
    dialect: &Dialect,
) -> Option<Vec<String>> {
    let is_numeric = is_numeric(types::family(data_type));
    let fits = |value: &TestValue| match value {
        TestValue::Scalar(scalar) => {
            is_numeric && (scalar.kind == ScalarKind::Boolean || data::number(scalar).is_some())
        }
        _ => true,
    };
    let text = |value: &TestValue| match value {
        TestValue::Null => Some(cast("NULL".into(), Some(&dialect.types.text))),
        TestValue::Scalar(scalar) => Some(cast(plain(scalar, Some(data_type), dialect), Some(&dialect.types.text))),
        _ => None,
    };
    if is_variant(data_type) || values.clone().all(fits) { None } else { values.map(text).collect() }
}

fn is_numeric(family: Family) -> bool {
    matches!(family, Family::Integer { .. } | Family::Decimal { .. } | Family::Float { .. })
}

/// For each column, the written ones that mean it. `places` has the column of each written one.
pub(super) fn sources(places: &[usize], columns: usize) -> Vec<Vec<usize>> {
    let mut sources = vec![Vec::new(); columns];
    places.iter().enumerate().for_each(|(source, &column)| sources[column].push(source));
    sources
}

/// A select list over at least one row, given column by column.
pub(super) fn select(items: &str, names: &[String], columns: &[Vec<String>], dialect: &Dialect) -> String {
    let rows = (0..columns[0].len()).map(|row| columns.iter().map(move |column| column[row].clone()));
    let alias = dialect.quote("rows");
    if dialect.values_lists {
        let rows = join(rows.map(|row| format!("({})", join(row))));
        return format!("SELECT {items} FROM (VALUES {rows}) AS {alias} ({})", dialect.quote_list(names));
    }
    let named = |(value, name): (String, &String)| format!("{value} AS {}", dialect.quote(name));
    let rows: Vec<_> = rows.map(|row| format!("SELECT {}", join(row.zip(names).map(named)))).collect();
    format!("SELECT {items} FROM ({}) AS {alias}", rows.join(" UNION ALL "))
}

/// A column's values in SQL.
pub(super) fn column(
    table: &Dataset,
    sources: &[usize],
    data_type: Option<&str>,
    bench: &Bench<'_>,
) -> Result<Vec<String>> {
    let values = table.values(sources);
    let data_type = data_type.or_else(|| spelt_type(values.clone(), bench));
    values.map(|value| literal(value, data_type, bench)).collect()
}

/// The type that the spelling of some values calls for, where bare literals would not get it.
fn spelt_type<'a, 'v>(values: impl Iterator<Item = &'v TestValue>, bench: &'a Bench<'_>) -> Option<&'a str> {
    use ScalarKind::{Boolean, Date, Float, Integer};
    let scalars = values.filter_map(|value| if let TestValue::Scalar(scalar) = value { Some(scalar) } else { None });
    let scalars: Vec<_> = scalars.collect();
    let types = &bench.dialect().types;
    let all = |kinds: &[ScalarKind]| scalars.iter().all(|scalar| kinds.contains(&scalar.kind));
    if all(&[Integer]) || all(&[Boolean]) {
        None
    } else if all(&[Integer, Float]) {
        // A server's exact numbers can be given to more of its functions than its floats can.
        let is_exact = !bench.is_embedded() && scalars.iter().all(|scalar| finite_number(scalar).is_some());
        (!is_exact).then_some(&types.double)
    } else if all(&[Date]) {
        Some(&types.date)
    } else if all(&[Date, ScalarKind::Timestamp]) {
        Some(if scalars.iter().any(|scalar| has_zone(scalar)) { &types.timestamp_tz } else { &types.timestamp })
    } else {
        Some(&types.text)
    }
}

fn has_zone(scalar: &Scalar) -> bool {
    scalar.text.get(11..).is_some_and(|time| time.contains(['Z', '+', '-']))
}

fn finite_number(scalar: &Scalar) -> Option<String> {
    data::number(scalar).filter(|number| number.parse().is_ok_and(f64::is_finite))
}

fn literal(value: &TestValue, data_type: Option<&str>, bench: &Bench<'_>) -> Result<String> {
    let dialect = bench.dialect();
    let nesting = data_type.filter(|_| matches!(value, TestValue::List(_) | TestValue::Map(_)));
    let part = |value: &TestValue, data_type: Option<&str>| {
        literal(value, data_type.or_else(|| spelt_type(std::iter::once(value), bench)), bench)
    };
    let record = |fields: Vec<(&String, String)>| {
        let field = |(name, value): &(&String, String)| {
            fill(&dialect.templates.field, &[("name", &dialect.quote(name)), ("value", value)])
        };
        fill(&dialect.templates.record, &[("fields", &join(fields.iter().map(field)))])
    };
    let list = |items: &[TestValue], item: Option<&str>| {
        let item = item.or_else(|| spelt_type(items.iter(), bench));
        let items = items.iter().map(|value| literal(value, item, bench)).collect::<Result<Vec<_>>>()?;
        Ok::<_, Error>(fill(&dialect.templates.array, &[("items", &items.join(", "))]))
    };
    let json = || dialect.string(&value.to_json().to_string());
    let parsed = || fill(&dialect.templates.parse_json, &[("text", &json())]);
    let sql = match (value, nesting.map(|data_type| Nesting::of(data_type, dialect))) {
        (TestValue::Null, _) => "NULL".to_owned(),
        (TestValue::Scalar(_), _) if data_type.is_some_and(is_variant) => parsed(),
        (TestValue::Scalar(scalar), _) => plain(scalar, data_type, dialect),
        (_, Some(Nesting::Json)) => parsed(),
        (_, Some(Nesting::Text)) => json(),
        (TestValue::List(items), None) => list(items, None)?,
        (TestValue::List(items), Some(Nesting::List(item))) => list(items, Some(item))?,
        (TestValue::Map(entries), None) => {
            record(entries.iter().map(|(name, value)| Ok((name, part(value, None)?))).collect::<Result<_>>()?)
        }
        (TestValue::Map(entries), Some(Nesting::Record(names, data_types))) => {
            let mut values = vec![&TestValue::Null; names.len()];
            for (name, value) in entries {
                let unknown = || Error::project(format!("the type {} has no field `{name}`", data_type.unwrap_or("")));
                values[position(&names, name).ok_or_else(unknown)?] = value;
            }
            let values = values.into_iter().zip(data_types).map(|(value, data_type)| part(value, Some(data_type)));
            record(names.iter().zip(values.collect::<Result<Vec<_>>>()?).collect())
        }
        (TestValue::Map(entries), Some(Nesting::Map(key, item))) => {
            let keys: Vec<_> = entries.iter().map(|(name, _)| cast(dialect.string(name), Some(key))).collect();
            let values = entries.iter().map(|(_, value)| part(value, Some(item))).collect::<Result<Vec<_>>>()?;
            let pairs = join(keys.iter().zip(&values).map(|(key, value)| format!("{key}, {value}")));
            fill(
                &dialect.templates.map,
                &[("keys", &keys.join(", ")), ("values", &values.join(", ")), ("pairs", &pairs)],
            )
        }
        _ => {
            let value = value.to_cell().unwrap_or_default();
            let data_type = data_type.unwrap_or_default();
            return Err(Error::project(format!("`{value}` cannot be written as a value of type {data_type}"))
                .with_hint("set the type under `columns`, or give the rows as a `query`"));
        }
    };
    Ok(cast(sql, data_type))
}

fn plain(scalar: &Scalar, data_type: Option<&str>, dialect: &Dialect) -> String {
    let is_boolean = scalar.kind == ScalarKind::Boolean;
    let text = if is_boolean { scalar.text.to_lowercase() } else { scalar.text.clone() };
    match data_type.map(types::family) {
        family if family.is_none_or(is_numeric) && is_boolean => text,
        family if family.is_none_or(is_numeric) => {
            finite_number(scalar).unwrap_or_else(|| dialect.string(&data::number(scalar).unwrap_or(text)))
        }
        // Warehouses differ in what a cast does with the offset.
        Some(Family::Timestamp { zoned: false, .. }) if has_zone(scalar) => {
            dialect.string(&text.parse().map_or(text.clone(), Timestamp::date_time))
        }
        _ => dialect.string(&text),
    }
}

/// What a type holds, as far as writing a list or a mapping needs to know.
enum Nesting<'a> {
    List(&'a str),
    Map(&'a str, &'a str),
    /// The names and the types of the fields.
    Record(Vec<String>, Vec<&'a str>),
    Json,
    /// It holds JSON as it is written.
    Text,
    Flat,
}

impl<'a> Nesting<'a> {
    fn of(data_type: &'a str, dialect: &Dialect) -> Self {
        let tokens = lexer::tokenize(data_type, dialect);
        let text = |tokens: &[Token<'_>]| &data_type[lexer::span(tokens)];
        let mut depth = 0;
        let is_separator = |token: &Token<'_>| {
            depth += token.nesting() + isize::from(token.is("<")) - isize::from(token.is(">"));
            depth == 0 && token.is(",")
        };
        let inside = tokens.get(2..tokens.len().saturating_sub(1)).unwrap_or_default();
        let parts: Vec<_> = inside.split(is_separator).filter(|part| !part.is_empty()).collect();
        match (tokens.as_slice(), parts.as_slice()) {
            ([.., last], _) if last.is("]") => {
                data_type.rsplit_once('[').map_or(Self::Flat, |(item, _)| Self::List(item))
            }
            ([name, ..], [item]) if name.is("ARRAY") => Self::List(text(item)),
            ([name, ..], [key, value]) if name.is("MAP") => Self::Map(text(key), text(value)),
            ([name, ..], [_, ..]) if name.is_any(&["STRUCT", "ROW"]) => {
                let name = |field: &&[Token<'_>]| field[0].unquoted(dialect).unwrap_or_else(|| field[0].text.into());
                Self::Record(parts.iter().map(name).collect(), parts.iter().map(|field| text(&field[1..])).collect())
            }
            _ if holds_json(data_type) => Self::Json,
            ([name, ..], _) if name.is("OBJECT") => Self::Json,
            _ if matches!(types::family(data_type), Family::Text { .. }) => Self::Text,
            _ => Self::Flat,
        }
    }
}

pub(super) fn holds_json(data_type: &str) -> bool {
    is_variant(data_type)
        || ["JSON", "JSONB", "OBJECT", "ARRAY"].iter().any(|name| data_type.eq_ignore_ascii_case(name))
}

/// Whether each value keeps its own type, so that text is not read as JSON and a number does not become text.
fn is_variant(data_type: &str) -> bool {
    ["VARIANT", "SUPER"].iter().any(|name| data_type.eq_ignore_ascii_case(name))
}

fn cast(sql: String, data_type: Option<&str>) -> String {
    data_type.map_or_else(|| sql.clone(), |data_type| format!("CAST({sql} AS {data_type})"))
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_values_lists_rows_are_a_union() {
        let columns = [vec!["1".to_owned(), "2".to_owned()]];
        assert_eq!(
            select("*", &["n".into()], &columns, &Dialect::default()),
            r#"SELECT * FROM (SELECT 1 AS "n" UNION ALL SELECT 2 AS "n") AS "rows""#
        );
    }

    #[test]
    fn nested_types_are_read_with_either_bracket() {
        let Nesting::Record(names, types) =
            Nesting::of("STRUCT<a ARRAY<STRUCT<b INT, c INT>>, d MAP(TEXT, INT)>", &Dialect::default())
        else {
            panic!("not a record")
        };
        assert_eq!(
            (names, types),
            (vec!["a".into(), "d".into()], vec!["ARRAY<STRUCT<b INT, c INT>>", "MAP(TEXT, INT)"])
        );
    }
}
