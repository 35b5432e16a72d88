//! The queries that compare rows, in SQL that every warehouse shares.
//!
//! Each side is read as `k0, k1, ...` for its key, `c0, c1, ...` for its columns, and `n` for a row's number among
//! those with its key. Rows are paired by key and number, so a duplicate key multiplies nothing.

use std::collections::HashMap;

use super::columns::{Form, Key, Tables};
use super::{ChangedValue, ColumnDiff, DiffSample, RowCounts, RowDiff, TableDiffOptions};
use crate::adapter::{Connection, Rows};
use crate::sql::types::{self, Family};
use crate::{Error, ErrorKind, Result, macros};

const ALIASES: [&str; 2] = ["s", "t"];
/// A join carries each column twice and a sample three times, and warehouses limit the width of a row.
const COLUMNS_PER_QUERY: usize = 400;

struct Compared {
    name: String,
    positions: [usize; 2],
    form: Form,
}

struct Queries<'a> {
    tables: &'a Tables<'a>,
    options: &'a TableDiffOptions,
    keys: Vec<Key>,
    compared: Vec<Compared>,
    has_duplicates: bool,
}

pub(super) fn compare(
    connection: &mut dyn Connection,
    tables: &Tables<'_>,
    key: &[String],
    options: &TableDiffOptions,
) -> Result<RowDiff> {
    let keys = key.iter().map(|text| tables.key(connection, text)).collect::<Result<Vec<_>>>()?;
    let mut compared = Vec::new();
    let mut not_compared = Vec::new();
    let mut forms = HashMap::new();
    for &positions in &tables.shared {
        let is_skipped = (0..2).any(|side| tables.sides[side].is_skipped[positions[side]]);
        if !is_skipped && !keys.iter().any(|key| key.column == Some(positions[0])) {
            let name = tables.columns(positions)[0].name.clone();
            match tables.form(connection, positions, &mut forms)? {
                Some(form) => compared.push(Compared { name, positions, form }),
                None => not_compared.push(name),
            }
        }
    }
    let mut queries = Queries { tables, options, keys, compared, has_duplicates: false };
    let census = [counts(connection, &queries.census(0), 3)?, counts(connection, &queries.census(1), 3)?];
    queries.has_duplicates = census.iter().any(|counts| counts[1] > 0);

    let mut paired = 0;
    let mut changed = 0;
    let mut by_column = Vec::new();
    let no_columns = queries.compared.is_empty().then_some(&[][..]);
    for columns in queries.compared.chunks(COLUMNS_PER_QUERY).chain(no_columns) {
        let found = counts(connection, &queries.differences(columns), 2 + columns.len())?;
        paired = found[0];
        changed += found[1];
        by_column.extend_from_slice(&found[2..]);
    }
    let [source, target] = census.map(|counts| RowCounts {
        total: counts[0],
        only: counts[0].saturating_sub(paired),
        duplicate_keys: counts[1],
        null_keys: counts[2],
    });
    let columns = || queries.compared.iter().zip(&by_column);
    let differing: Vec<_> = columns().filter(|(_, changed)| **changed > 0).map(|(column, _)| column).collect();
    if queries.compared.len() > COLUMNS_PER_QUERY && changed > 0 {
        changed = counts(connection, &queries.changed_pairs(&differing), 1)?[0];
    }
    let sample = options.sample.map(|limit| {
        Ok::<_, Error>(DiffSample {
            changed: queries.changed_values(connection, &differing, limit)?,
            source_only: queries.unpaired(connection, 0, limit.min(source.only))?,
            target_only: queries.unpaired(connection, 1, limit.min(target.only))?,
        })
    });
    Ok(RowDiff {
        key: queries.keys.iter().map(|key| key.name.clone()).collect(),
        source,
        target,
        same: paired.saturating_sub(changed),
        changed,
        columns: columns().map(|(column, &changed)| ColumnDiff { name: column.name.clone(), changed }).collect(),
        not_compared,
        sample: sample.transpose()?,
    })
}

/// How many rows of one side meet the filter.
pub(super) fn count(
    connection: &mut dyn Connection,
    tables: &Tables<'_>,
    side: usize,
    options: &TableDiffOptions,
) -> Result<u64> {
    let query = format!("SELECT COUNT(*) FROM {}{}", tables.sides[side].table, filter(options));
    Ok(counts(connection, &query, 1)?[0])
}

pub(super) fn filter(options: &TableDiffOptions) -> String {
    options.filter.as_ref().map(|filter| format!(" WHERE (\n{filter}\n)")).unwrap_or_default()
}

/// The one row of a query of aggregates. A sum over no rows is 0.
pub(super) fn counts(connection: &mut dyn Connection, query: &str, width: usize) -> Result<Vec<u64>> {
    let row = connection.query(query)?.rows.pop().filter(|row| row.len() == width);
    let numbers = row.and_then(|row| row.iter().map(|cell| cell.as_deref().unwrap_or("0").parse().ok()).collect());
    numbers.ok_or_else(|| Error::new(ErrorKind::Warehouse, "the warehouse did not answer with counts of rows"))
}

fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    items.into_iter().collect::<Vec<_>>().join(separator)
}

impl Queries<'_> {
    fn key_names(&self, prefix: &str) -> Vec<String> {
        (0..self.keys.len()).map(|index| format!("{prefix}k{index}")).collect()
    }

    /// A side's filtered rows, with their key and some of their columns.
    fn rows(&self, side: usize, columns: impl Iterator<Item = usize>) -> String {
        let table = &self.tables.sides[side];
        let keys = self.keys.iter().enumerate().map(|(index, key)| format!("{} AS k{index}", key.sql[side]));
        let columns = columns.map(|at| format!("{} AS c{at}", self.tables.dialect.quote(&table.columns[at].name)));
        let filter = filter(self.options);
        format!("(SELECT {} FROM {}{filter}) AS r", joined(keys.chain(columns), ", "), table.table)
    }

    /// How many rows a side has, how many share their key, and how many have a NULL in it.
    fn census(&self, side: usize) -> String {
        let keys = self.key_names("").join(", ");
        let rows = self.rows(side, std::iter::empty());
        let has_null = joined(self.key_names("").iter().map(|key| format!("{key} IS NULL")), " OR ");
        format!(
            "SELECT SUM(n), SUM(CASE WHEN n > 1 THEN n ELSE 0 END), SUM(CASE WHEN {has_null} THEN n ELSE 0 END) \
             FROM (SELECT {keys}, COUNT(*) AS n FROM {rows} GROUP BY {keys}) AS g"
        )
    }

    fn shown(&self, side: usize) -> impl Iterator<Item = usize> + Clone {
        let is_skipped = &self.tables.sides[side].is_skipped;
        (0..is_skipped.len()).filter(|position| !is_skipped[*position])
    }

    /// Rows with the same key are numbered in the order of their values, so that equal tables pair off exactly.
    fn numbered(&self, side: usize) -> String {
        let number = if self.has_duplicates {
            let values = self.compared.iter().map(|column| self.value(column, "r", side));
            let order = joined(values.chain(["k0".into()]), ", ");
            format!("ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {order})", self.key_names("").join(", "))
        } else {
            "1".into()
        };
        format!("(SELECT r.*, {number} AS n FROM {}) AS {}", self.rows(side, self.shown(side)), ALIASES[side])
    }

    fn join(&self, first: usize, join: &str) -> String {
        let keys = self.key_names("s.").into_iter().zip(self.key_names("t."));
        let conditions = keys.map(|(source, target)| self.same(&source, &target));
        let condition = joined(conditions.chain(self.has_duplicates.then(|| "s.n = t.n".into())), " AND ");
        format!("{} {join} {} ON {condition}", self.numbered(first), self.numbered(1 - first))
    }

    fn same(&self, left: &str, right: &str) -> String {
        macros::fill(&self.tables.dialect.templates.same_value, &[("left", left), ("right", right)])
    }

    fn value(&self, column: &Compared, alias: &str, side: usize) -> String {
        let value = format!("{alias}.c{}", column.positions[side]);
        match &column.form {
            Form::AsTheyAre | Form::Numbers => value,
            Form::Cast(to) => format!("CAST({value} AS {to})"),
            // Not every warehouse rounds a float to places. A huge one has no fraction, and scaling it could overflow.
            Form::Rounded => {
                let value = format!("CAST({value} AS {})", self.tables.dialect.types.double);
                let scale = format!("1e{}", self.options.decimals);
                format!("CASE WHEN ABS({value}) < 1e16 THEN ROUND({value} * {scale}) / {scale} ELSE {value} END")
            }
        }
    }

    /// 1 where a pair of rows differs in the column, and otherwise 0.
    fn differs(&self, column: &Compared) -> String {
        let [source, target] = [0, 1].map(|side| self.value(column, ALIASES[side], side));
        let data_type = &self.tables.columns(column.positions)[0].data_type;
        // `same_value` wants one type, and may take a NULL array for an empty one.
        let is_same = match matches!(column.form, Form::Numbers) || types::family(data_type) == Family::Other {
            true => format!("{source} = {target} OR ({source} IS NULL AND {target} IS NULL)"),
            false => self.same(&source, &target),
        };
        format!("CASE WHEN {is_same} THEN 0 ELSE 1 END")
    }

    /// How many pairs there are, how many differ, and how many differ in each column.
    fn differences(&self, columns: &[Compared]) -> String {
        let flags = columns.iter().enumerate().map(|(at, column)| format!("{} AS d{at}", self.differs(column)));
        let flags = joined(flags.chain(["0 AS d".into()]), ", ");
        let names = || (0..columns.len()).map(|at| format!("d{at}"));
        let any = joined(names().chain(["d".into()]), ", ");
        let sums = joined(names().map(|name| format!(", SUM({name})")), "");
        let pairs = self.join(0, "JOIN");
        format!(
            "SELECT COUNT(*), SUM(CASE WHEN 1 IN ({any}) THEN 1 ELSE 0 END){sums} FROM (SELECT {flags} FROM {pairs}) AS p"
        )
    }

    /// The `FROM` and `WHERE` of the pairs that differ in any of the columns.
    fn differing_in(&self, columns: &[&Compared]) -> String {
        let any = joined(columns.iter().map(|column| self.differs(column)), ", ");
        format!("FROM {} WHERE 1 IN ({any})", self.join(0, "JOIN"))
    }

    /// How many pairs differ, where one join cannot carry all the columns.
    fn changed_pairs(&self, columns: &[&Compared]) -> String {
        let [own, keys] = ["s.", ""].map(|prefix| self.key_names(prefix).join(", "));
        let part = |columns| format!("SELECT {own}, s.n {}", self.differing_in(columns));
        let parts = joined(columns.chunks(COLUMNS_PER_QUERY).map(part), " UNION ALL ");
        format!("SELECT COUNT(*) FROM (SELECT n FROM ({parts}) AS p GROUP BY {keys}, n) AS g")
    }

    fn changed_values(
        &self,
        connection: &mut dyn Connection,
        columns: &[&Compared],
        limit: u64,
    ) -> Result<Vec<ChangedValue>> {
        let keys = self.key_names("s.").join(", ");
        let mut values = Vec::new();
        for columns in columns.chunks(COLUMNS_PER_QUERY) {
            let cells = columns.iter().map(|column| {
                format!("{}, s.c{}, t.c{}", self.differs(column), column.positions[0], column.positions[1])
            });
            let cells = joined(cells, ", ");
            let pairs = self.differing_in(columns);
            let query = format!("SELECT {keys}, {cells} {pairs} ORDER BY {keys}, s.n LIMIT {limit}");
            for row in connection.query(&query)?.rows {
                let Some((key, cells)) = row.split_at_checked(self.keys.len()) else { continue };
                for (column, cells) in columns.iter().zip(cells.chunks_exact(3)) {
                    if cells[0].as_deref() == Some("1") {
                        let column = column.name.clone();
                        let source = cells[1].clone();
                        let target = cells[2].clone();
                        values.push(ChangedValue { key: key.to_vec(), column, source, target });
                    }
                }
            }
        }
        Ok(values)
    }

    fn unpaired(&self, connection: &mut dyn Connection, side: usize, limit: u64) -> Result<Rows> {
        let own = ALIASES[side];
        let other = ALIASES[1 - side];
        let columns = &self.tables.sides[side].columns;
        let names = self.shown(side).map(|position| columns[position].name.clone()).collect();
        let list = joined(self.shown(side).map(|position| format!("{own}.c{position}")), ", ");
        if limit == 0 || list.is_empty() {
            return Ok(Rows::new(names, Vec::new()));
        }
        let pairs = self.join(side, "LEFT JOIN");
        let keys = self.key_names(&format!("{own}.")).join(", ");
        let query =
            format!("SELECT {list} FROM {pairs} WHERE {other}.n IS NULL ORDER BY {keys}, {own}.n LIMIT {limit}");
        Ok(Rows::new(names, connection.query(&query)?.rows))
    }
}
