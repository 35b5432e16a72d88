//! Has the warehouse compare two sets of rows, or one with what it was before, whole or range by range.
//!
//! Each range gets a digest: its number of rows, and the sum of a hash of each row, which no order of rows changes.

use std::collections::{BTreeMap, BTreeSet};

use crate::adapter::{Adapter, Column, Connection, Dialect, Row, Templates};
use crate::base::digest::{Digest, Hasher};
use crate::base::time::Unit;
use crate::base::words::find_word;
use crate::model::TimeColumn;
use crate::render::batch;
use crate::sql::columns;
use crate::sql::types::{self, Family};
use crate::{Error, ErrorKind, RangeSet, Result, TimeRange, macros};

/// How many ranges one query tells apart, and about how many bytes of SQL each takes.
const MOST_RANGES: usize = 1000;
const BYTES_PER_RANGE: usize = 800;
/// How many queries one pass may take. Past that, ranges stay as coarse as they are.
const MOST_QUERIES: u64 = 4;
/// A row finds its range through nested `CASE`s, each with this many branches.
const BRANCHES: usize = 10;

/// A table, or a query in brackets.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub(super) relation: &'a str,
    pub(super) columns: &'a [Column],
}

pub(super) struct Comparison<'a> {
    pub(super) connection: &'a mut dyn Connection,
    pub(super) old: Side<'a>,
    pub(super) new: Side<'a>,
}

/// How the rows are divided by time.
#[derive(Clone, Copy)]
pub(super) struct Timeline<'a> {
    pub(super) column: &'a TimeColumn,
    pub(super) unit: Unit,
    /// The time to compare.
    pub(super) within: &'a RangeSet,
}

#[derive(Clone, Copy, PartialEq)]
enum Difference {
    /// Only the old side has rows.
    Emptied,
    Other,
}

/// The parts into which one query divides the rows, numbered from 0.
#[derive(Clone, Copy)]
pub(super) enum Parts<'a> {
    Whole,
    Ranges(&'a TimeColumn, &'a [TimeRange]),
}

/// For each part that has rows, or for the whole, the digest of each set of columns.
pub(super) type Digests = BTreeMap<usize, Vec<Digest>>;

impl Comparison<'_> {
    /// Whether the two have other rows in these columns.
    pub(super) fn differs(&mut self, columns: &[String]) -> Result<bool> {
        Ok(!self.differences(Parts::Whole, columns)?.is_empty())
    }

    /// The ranges in which the two have other rows in these columns.
    pub(super) fn differing(&mut self, timeline: Timeline<'_>, columns: &[String]) -> Result<RangeSet> {
        Ok(self.narrow(timeline, columns)?.into_iter().map(|(range, _)| range).collect())
    }

    /// The ranges in which only the old side has rows.
    pub(super) fn emptied(&mut self, timeline: Timeline<'_>) -> Result<RangeSet> {
        let found = self.narrow(timeline, &[])?.into_iter();
        Ok(found.filter(|(_, difference)| *difference == Difference::Emptied).map(|(range, _)| range).collect())
    }

    /// How many values of some expressions only the old side has.
    pub(super) fn lost_keys(&mut self, keys: &[String]) -> Result<u64> {
        let grouped = self.grouped(Parts::Whole, keys, "MIN({side}) > 0")?;
        let alias = self.dialect().quote("lost");
        let rows = self.connection.query(&format!("SELECT COUNT(*) FROM ({grouped}) AS {alias}"))?.rows;
        number(rows.first().map_or(&[], Vec::as_slice), 0)
    }

    /// How many more rows the old side has than the new.
    pub(super) fn lost_rows(&mut self) -> Result<u64> {
        let [side, rows] = ["side", "rows"].map(|name| self.dialect().quote(name));
        let both = self.both(Parts::Whole, &["0".to_owned()])?;
        let found = self.connection.query(&format!("SELECT COALESCE(SUM({side}), 0) FROM ({both}) AS {rows}"))?.rows;
        let surplus: i64 = number(found.first().map_or(&[], Vec::as_slice), 0)?;
        Ok(surplus.try_into().unwrap_or(0))
    }

    fn dialect(&self) -> &Dialect {
        self.connection.adapter().dialect()
    }

    /// Compares long ranges first, and then looks closer at those that differ.
    fn narrow(&mut self, timeline: Timeline<'_>, columns: &[String]) -> Result<Vec<(TimeRange, Difference)>> {
        let steps = [self.old, self.new].map(|side| batch::time_step(timeline.column, side.columns, self.dialect()));
        let unit = steps.into_iter().flatten().fold(timeline.unit, Unit::max);
        let per_query = ranges_per_query(self.connection.adapter());
        let mut suspect = timeline.within.map(|range| unit.widen(range));
        let mut size = intervals(&suspect, unit).div_ceil(per_query as u64).max(1);
        loop {
            let mut found = Vec::new();
            for ranges in cut(&suspect, unit, size).chunks(per_query) {
                let differences = self.differences(Parts::Ranges(timeline.column, ranges), columns)?;
                found.extend(differences.into_iter().filter_map(|(part, how)| Some((*ranges.get(part)?, how))));
            }
            suspect = found.iter().map(|(range, _)| *range).collect();
            let finer = intervals(&suspect, unit).div_ceil(MOST_QUERIES * per_query as u64).max(1);
            if finer >= size || (finer > 1 && finer * 2 > size) {
                return Ok(found);
            }
            size = finer;
        }
    }

    fn differences(&mut self, parts: Parts<'_>, columns: &[String]) -> Result<BTreeMap<usize, Difference>> {
        let dialect = self.dialect();
        let is_in_both = |name: &&String| {
            [self.old, self.new].iter().all(|side| columns::find(side.columns, name, dialect).is_some())
        };
        if let Some(name) = columns.iter().find(|name| !is_in_both(name)) {
            return Err(Error::refused(format!("only one of the tables has the column {name}")));
        }
        let values: Vec<_> = columns.iter().map(|name| dialect.quote(name)).collect();
        let Some(hash) = row_hash(dialect, &[self.old, self.new], columns) else {
            return self.compare_directly(parts, &values);
        };
        let may_lack_text = dialect.templates.hashed_value.is_some() && !values.is_empty();
        match self.compare_digests(parts, hash) {
            // Some warehouses can group by a nested value, and cannot write it as text.
            Err(error) if error.kind() == ErrorKind::Warehouse && may_lack_text => {
                self.compare_directly(parts, &values)
            }
            outcome => outcome,
        }
    }

    fn compare_digests(&mut self, parts: Parts<'_>, hash: String) -> Result<BTreeMap<usize, Difference>> {
        let dialect = self.dialect();
        let [part, side, value, rows] = ["part", "side", "value_0", "rows"].map(|name| dialect.quote(name));
        let both = self.both(parts, &[hash])?;
        let sum = format!("SUM(CAST({value} AS {}))", dialect.types.wide_integer);
        let query = format!(
            "SELECT {part}, {side}, COUNT(*), {sum} FROM ({both}) AS {rows} WHERE {part} IS NOT NULL \
             GROUP BY {part}, {side}"
        );
        let mut digests: BTreeMap<usize, [Option<Row>; 2]> = BTreeMap::new();
        for row in self.connection.query(&query)?.rows {
            let is_new = row.get(1).is_some_and(|side| side.as_deref() != Some("1"));
            digests.entry(number(&row, 0)?).or_default()[usize::from(is_new)] = row.get(2..).map(<[_]>::to_vec);
        }
        let difference = |(part, [old, new]): (usize, [Option<Row>; 2])| {
            (old != new).then_some((part, if new.is_none() { Difference::Emptied } else { Difference::Other }))
        };
        Ok(digests.into_iter().filter_map(difference).collect())
    }

    fn compare_directly(&mut self, parts: Parts<'_>, values: &[String]) -> Result<BTreeMap<usize, Difference>> {
        let grouped = self.grouped(parts, values, "SUM({side}) <> 0")?;
        let [part, alias] = ["part", "unequal"].map(|name| self.dialect().quote(name));
        let query = format!("SELECT DISTINCT {part} FROM ({grouped}) AS {alias} WHERE {part} IS NOT NULL");
        let rows = self.connection.query(&query)?.rows;
        rows.iter().map(|row| Ok((number(row, 0)?, Difference::Other))).collect()
    }

    /// A query with the part of each distinct row for which a condition on its `{side}`s holds.
    fn grouped(&self, parts: Parts<'_>, values: &[String], condition: &str) -> Result<String> {
        let dialect = self.dialect();
        let [part, side, rows] = ["part", "side", "rows"].map(|name| dialect.quote(name));
        let keys = dialect.quote_list((0..values.len()).map(|index| format!("value_{index}")));
        let condition = macros::fill(condition, &[("side", &side)]);
        let both = self.both(parts, values)?;
        Ok(format!("SELECT {part} FROM ({both}) AS {rows} GROUP BY {part}, {keys} HAVING {condition}"))
    }

    /// A query of the rows of both sides: `part`, `side`, which is 1 for the old and -1 for the new, and `value_N`.
    fn both(&self, parts: Parts<'_>, values: &[String]) -> Result<String> {
        let dialect = self.dialect();
        let select = |side, sign| select(dialect, side, sign, parts, values);
        Ok(format!("{}\nUNION ALL\n{}", select(self.old, 1)?, select(self.new, -1)?))
    }
}

/// A query of one side's rows: `part`, `side` and `value_N`.
fn select(dialect: &Dialect, side: Side<'_>, sign: i8, parts: Parts<'_>, values: &[String]) -> Result<String> {
    let [part, side_name, alias] = ["part", "side", "compared"].map(|name| dialect.quote(name));
    let item = |(index, value)| format!(", {value} AS {}", dialect.quote(&format!("value_{index}")));
    let list: String = values.iter().enumerate().map(item).collect();
    let (number, filter) = match parts {
        Parts::Whole => ("0".to_owned(), "TRUE".to_owned()),
        Parts::Ranges(column, ranges) => {
            let filter = |ranges: &[TimeRange]| batch::time_filter(column, side.columns, hull(ranges), dialect);
            (position(ranges, 0, &filter)?, filter(ranges)?)
        }
    };
    let relation = side.relation;
    Ok(format!("SELECT {number} AS {part}, {sign} AS {side_name}{list} FROM {relation} AS {alias} WHERE {filter}"))
}

/// An expression for the hash of a row's columns, which is the same on each side for the same values.
fn row_hash<'c>(
    dialect: &Dialect,
    sides: &[Side<'_>],
    columns: impl IntoIterator<Item = &'c String>,
) -> Option<String> {
    let value = |name: &String| {
        let found = sides.iter().filter_map(|side| columns::find(side.columns, name, dialect));
        let template = value_template(&dialect.templates, &found.map(|column| column.data_type.as_str()).collect())?;
        Some(macros::fill(template, &[("value", &dialect.quote(name))]))
    };
    let values = columns.into_iter().map(value).collect::<Option<Vec<_>>>()?;
    if values.is_empty() {
        return Some("0".to_owned());
    }
    Some(macros::fill(dialect.templates.row_hash.as_ref()?, &[("columns", &values.join(", "))]))
}

/// The same for all columns of one table.
pub(crate) fn hash_of_whole_row(dialect: &Dialect, columns: &[Column]) -> Option<String> {
    row_hash(dialect, &[Side { relation: "", columns }], columns.iter().map(|column| &column.name))
}

/// What stands for a `{value}` in a row's hash, given the types that its column has on the sides.
fn value_template<'t>(templates: &'t Templates, data_types: &BTreeSet<&str>) -> Option<&'t str> {
    const AS_IT_IS: &str = "{value}";
    let Some(any_type) = &templates.hashed_value else { return Some(AS_IT_IS) };
    if data_types.iter().any(|data_type| is_tagged(data_type)) {
        return None;
    }
    Some(match data_types.first().filter(|_| data_types.len() == 1) {
        Some(only) if is_short(only) => AS_IT_IS,
        Some(only) => templates.hashed_types.get(&types::name_and_arguments(only).0).unwrap_or(any_type),
        None => any_type,
    })
}

/// Whether a type's values carry a type of their own, which their text does not show.
fn is_tagged(data_type: &str) -> bool {
    ["UNION", "VARIANT"].iter().any(|word| !find_word(data_type, word).is_empty())
}

/// Whether each of a type's values is one number of up to 64 bits.
fn is_short(data_type: &str) -> bool {
    match types::family(data_type) {
        Family::Integer { digits, .. } => digits <= 20,
        Family::Decimal { whole, fraction } => whole.saturating_add(fraction) <= 18,
        Family::Date | Family::Timestamp { zoned: false, .. } => true,
        _ => data_type.eq_ignore_ascii_case("BOOLEAN"),
    }
}

/// Divides a table's time as finely as a few queries can tell apart.
pub(super) fn parts(adapter: &dyn Adapter, timeline: Timeline<'_>, columns: &[Column]) -> Vec<TimeRange> {
    let step = batch::time_step(timeline.column, columns, adapter.dialect());
    let unit = step.into_iter().fold(timeline.unit, Unit::max);
    let within = timeline.within.map(|range| unit.widen(range));
    let most = MOST_QUERIES * ranges_per_query(adapter) as u64;
    cut(&within, unit, intervals(&within, unit).div_ceil(most).max(1))
}

/// Has the warehouse work out the digests of one table, for several sets of columns in one pass.
pub(super) fn digests(
    connection: &mut dyn Connection,
    side: Side<'_>,
    parts: Parts<'_>,
    sets: &[BTreeSet<String>],
) -> Result<Digests> {
    let chunks = match parts {
        Parts::Whole => vec![parts],
        Parts::Ranges(column, ranges) => {
            ranges.chunks(ranges_per_query(connection.adapter())).map(|chunk| Parts::Ranges(column, chunk)).collect()
        }
    };
    let size = ranges_per_query(connection.adapter());
    let mut digests = Digests::new();
    for (index, chunk) in chunks.into_iter().enumerate() {
        let query = digest_query(connection.adapter().dialect(), side, chunk, sets)?;
        for row in connection.query(&query)?.rows {
            let count: u64 = number(&row, 1)?;
            let digest = |sum: &Option<String>| Hasher::new("rows").number(count).texts("sum", sum).finish();
            digests.insert(index * size + number::<usize>(&row, 0)?, row.iter().skip(2).map(digest).collect());
        }
    }
    Ok(digests)
}

/// A query of each part's number, its count of rows, and a sum for each set of columns.
fn digest_query(dialect: &Dialect, side: Side<'_>, parts: Parts<'_>, sets: &[BTreeSet<String>]) -> Result<String> {
    let hashes = sets.iter().map(|set| row_hash(dialect, &[side], set)).collect::<Option<Vec<_>>>();
    let hashes = hashes.ok_or_else(|| Error::unsupported("the warehouse has no hash of a row"))?;
    let sum =
        |index| format!(", SUM(CAST({} AS {}))", dialect.quote(&format!("value_{index}")), dialect.types.wide_integer);
    let sums: String = (0..sets.len()).map(sum).collect();
    let [part, alias] = ["part", "rows"].map(|name| dialect.quote(name));
    let rows = format!("({}) AS {alias}", select(dialect, side, 1, parts, &hashes)?);
    Ok(match parts {
        Parts::Whole => format!("SELECT 0, COUNT(*){sums} FROM {rows}"),
        Parts::Ranges(..) => {
            format!("SELECT {part}, COUNT(*){sums} FROM {rows} WHERE {part} IS NOT NULL GROUP BY {part}")
        }
    })
}

fn ranges_per_query(adapter: &dyn Adapter) -> usize {
    (adapter.capabilities().max_statement_length / BYTES_PER_RANGE).clamp(2, MOST_RANGES)
}

/// An expression for the position, counted from `first`, of the range that a row is in.
fn position(ranges: &[TimeRange], first: usize, filter: &dyn Fn(&[TimeRange]) -> Result<String>) -> Result<String> {
    let size = ranges.len().div_ceil(BRANCHES).max(1);
    let mut sql = "CASE".to_owned();
    for (index, group) in ranges.chunks(size).enumerate() {
        let first = first + index * size;
        let value = if group.len() == 1 { first.to_string() } else { position(group, first, filter)? };
        sql.push_str(&format!(" WHEN {} THEN {value}", filter(group)?));
    }
    Ok(sql + " END")
}

fn hull(ranges: &[TimeRange]) -> TimeRange {
    ranges.iter().copied().reduce(|first, last| TimeRange::new(first.start, last.end)).unwrap_or(TimeRange::ALL)
}

fn intervals(ranges: &RangeSet, unit: Unit) -> u64 {
    ranges.ranges().iter().map(|range| unit.count(*range)).sum()
}

fn cut(ranges: &RangeSet, unit: Unit, size: u64) -> Vec<TimeRange> {
    ranges.ranges().iter().flat_map(|range| unit.cut(*range, Some(size))).collect()
}

fn number<T: std::str::FromStr>(row: &[Option<String>], index: usize) -> Result<T> {
    let cell = row.get(index).and_then(|cell| cell.as_deref()?.parse().ok());
    cell.ok_or_else(|| Error::new(ErrorKind::Warehouse, "the warehouse gave no number for a comparison of two tables"))
}
