//! Slowly changing dimensions of type 2: a change closes a key's current row and opens another.
//!
//! Rows that are already closed are never rewritten, so history stays exactly as it was recorded.

use super::{CHANGES, Writer, names_of};
use crate::Timestamp;
use crate::adapter::Operation;
use crate::project::model::{Scd2, Scd2Change};

pub(super) fn write(writer: &mut Writer<'_>, scd: &Scd2, is_first: bool) {
    let sql = Statements { writer, scd };
    let (columns, table) = (writer.table.built.columns.clone(), writer.table.name.clone());
    let query = if is_first {
        sql.first_rows()
    } else {
        let query = format!("{}\nUNION ALL\n{}", sql.closed_rows(), sql.opened_rows());
        let valid_to = sql.quote(&scd.valid_to);
        let changes = writer.stage(CHANGES, &columns, query);
        writer.delete(Some(format!("{valid_to} IS NULL AND {}", writer.matches(&scd.key, &changes))));
        changes
    };
    writer.script.write.push(Operation::Insert { table, columns: names_of(&columns), query });
}

/// Queries over `n`, the batch's rows, `c`, the current rows, and `h`, each key's latest closing time.
struct Statements<'a> {
    writer: &'a Writer<'a>,
    scd: &'a Scd2,
}

impl Statements<'_> {
    fn quote(&self, name: &str) -> String {
        self.writer.dialect.quote(name)
    }

    fn time(&self, value: &str) -> String {
        format!("CAST({value} AS {})", self.scd.time_type)
    }

    fn moment(&self, moment: Timestamp) -> String {
        self.time(&self.writer.dialect.string(&moment.date_time()))
    }

    fn updated_at(&self) -> Option<String> {
        match &self.scd.change {
            Scd2Change::ByTime { updated_at, .. } => Some(self.quote(updated_at)),
            Scd2Change::ByColumn { updated_at, .. } => updated_at.as_deref().map(|name| self.quote(name)),
        }
    }

    /// When a row of the batch takes effect.
    fn changed_at(&self) -> String {
        match self.updated_at() {
            Some(column) => self.time(&format!("n.{column}")),
            None => self.moment(self.writer.renderer.execution_time),
        }
    }

    /// Where the history of a key that has never been seen starts.
    fn first_seen(&self, is_first_batch: bool) -> String {
        let is_dated = match self.scd.change {
            Scd2Change::ByTime { updated_at_as_valid_from, .. } => updated_at_as_valid_from,
            Scd2Change::ByColumn { execution_time_as_valid_from, .. } => {
                execution_time_as_valid_from || !is_first_batch
            }
        };
        if is_dated { self.changed_at() } else { self.moment(Timestamp::EPOCH) }
    }

    fn has_changed(&self) -> String {
        let writer = self.writer;
        match &self.scd.change {
            Scd2Change::ByTime { updated_at, .. } => format!("n.{0} > c.{0}", self.quote(updated_at)),
            Scd2Change::ByColumn { columns, .. } => {
                let all = || writer.columns.iter().map(|column| self.quote(&column.name)).collect();
                let compared: Vec<String> = if columns.is_empty() { all() } else { columns.clone() };
                let pairs = compared.iter().map(|value| (writer.qualified(value, "n"), writer.qualified(value, "c")));
                format!("NOT COALESCE({}, FALSE)", writer.all_same(pairs))
            }
        }
    }

    /// A relation with its keys and a marker that is NULL only where an outer join found no row.
    fn keyed(&self, rows: &str, alias: &str) -> String {
        let (keys, marker) = (self.writer.key_list(&self.scd.key), self.quote("sqlweir_found"));
        format!("(SELECT r.*, {keys}, 1 AS {marker} FROM ({rows}) AS r) AS {alias}")
    }

    fn found(&self, alias: &str) -> String {
        format!("{alias}.{} IS NOT NULL", self.quote("sqlweir_found"))
    }

    fn same_key(&self, left: &str, right: &str) -> String {
        let keys = (0..self.scd.key.len()).map(|index| self.writer.key_alias(index));
        self.writer.all_same(keys.map(|key| (format!("{left}.{key}"), format!("{right}.{key}"))))
    }

    fn batch(&self) -> String {
        let order =
            self.updated_at().map_or_else(|| self.scd.key.join(", "), |column| format!("{column} DESC NULLS LAST"));
        self.keyed(&self.writer.one_per_key(&self.scd.key, &order), "n")
    }

    fn table(&self) -> String {
        self.writer.renderer.names.sql(&self.writer.table.name)
    }

    fn current(&self) -> String {
        self.keyed(&format!("SELECT * FROM {} WHERE {} IS NULL", self.table(), self.quote(&self.scd.valid_to)), "c")
    }

    /// The table's columns, taken from one alias, with the given validity.
    fn select(&self, alias: &str, valid_from: &str, valid_to: &str) -> String {
        let (dialect, built) = (self.writer.dialect, &self.writer.table.built);
        let items = built.columns.iter().map(|column| match &column.name {
            name if dialect.same_column(name, &self.scd.valid_from) => valid_from.to_owned(),
            name if dialect.same_column(name, &self.scd.valid_to) => valid_to.to_owned(),
            name if alias == "n" && built.unfilled.contains(name) => format!("CAST(NULL AS {})", column.data_type),
            name => format!("{alias}.{}", self.quote(name)),
        });
        format!("SELECT {}", items.collect::<Vec<_>>().join(", "))
    }

    fn first_rows(&self) -> String {
        format!("{} FROM {}", self.select("n", &self.first_seen(true), &self.time("NULL")), self.batch())
    }

    fn closed_rows(&self) -> String {
        let (in_batch, now) = (self.found("n"), self.moment(self.writer.renderer.execution_time));
        let valid_to = format!("CASE WHEN {in_batch} THEN {} ELSE {now} END", self.changed_at());
        let deleted = if self.scd.invalidate_hard_deletes { format!(" OR NOT ({in_batch})") } else { String::new() };
        format!(
            "{} FROM {} LEFT JOIN {} ON {} WHERE ({in_batch} AND {}){deleted}",
            self.select("c", &format!("c.{}", self.quote(&self.scd.valid_from)), &valid_to),
            self.current(),
            self.batch(),
            self.same_key("c", "n"),
            self.has_changed(),
        )
    }

    fn opened_rows(&self) -> String {
        let (valid_to, changed_at, is_current) = (self.quote(&self.scd.valid_to), self.changed_at(), self.found("c"));
        let positions: Vec<_> = (1..=self.scd.key.len()).map(|position| position.to_string()).collect();
        let history = format!(
            "(SELECT {}, MAX({valid_to}) AS {valid_to} FROM {} WHERE {valid_to} IS NOT NULL GROUP BY {}) AS h",
            self.writer.key_list(&self.scd.key),
            self.table(),
            positions.join(", "),
        );
        // A key that comes back does not overlap its own past.
        let valid_from = format!(
            "CASE WHEN {is_current} THEN {changed_at} WHEN h.{valid_to} > {changed_at} THEN h.{valid_to} \
             WHEN h.{valid_to} IS NOT NULL THEN {changed_at} ELSE {} END",
            self.first_seen(false)
        );
        format!(
            "{} FROM {} LEFT JOIN {} ON {} LEFT JOIN {history} ON {} WHERE NOT ({is_current}) OR {}",
            self.select("n", &valid_from, &self.time("NULL")),
            self.batch(),
            self.current(),
            self.same_key("n", "c"),
            self.same_key("n", "h"),
            self.has_changed(),
        )
    }
}
