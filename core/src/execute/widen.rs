//! Keeps an insert from cutting values when a query's types have changed with its sources'.

use std::collections::HashMap;

use super::phase::Job;
use crate::adapter::{Column, Dialect, Operation};
use crate::model::OnChange;
use crate::sql::types::{self, Family};
use crate::sql::{self, columns};
use crate::state::Table;
use crate::{Error, ErrorKind, Event, Result, TimeRange};

/// The most digits in a bound that every warehouse reads as a plain integer.
const BOUND_DIGITS: u32 = 18;

/// A column whose type may not hold what the query returns for it.
struct Misfit {
    /// Among the table's columns.
    position: usize,
    /// With the table's type.
    column: Column,
    returned: String,
}

impl Job<'_> {
    /// Whether each column can hold all that the query returns for it.
    pub(super) fn has_room(&mut self, table: &Table, range: TimeRange) -> Result<bool> {
        if self.returned.is_none() {
            self.returned = Some(self.returned_columns(table, range)?);
        }
        Ok(self.misfits(table).is_empty())
    }

    /// Widens the columns that have become too narrow. Where one has to stay, it refuses a batch that would be cut.
    pub(super) fn fit_columns(&mut self, table: &mut Table, range: TimeRange, is_new: bool) -> Result<()> {
        if !self.node.model.columns.is_empty() || self.has_room(table, range)? {
            return Ok(());
        }
        let recorded = table.built.columns.clone();
        self.read_stored_types(table)?;
        let mut operations = Vec::new();
        for misfit in self.misfits(table) {
            let both = self.execution.engine.names().dialect.holding_both(&misfit.column.data_type, &misfit.returned);
            if !(is_new || self.may_widen()) || !(both.is_some() || self.keeps_its_values(table, &misfit)?) {
                self.refuse_cut_values(table, range, &misfit)?;
                continue;
            }
            if !is_new && self.node.model.policy.on_additive_change == OnChange::Warn {
                self.warn(Error::refused(format!("{misfit}, so the column is widened")));
            }
            let column = Column::new(misfit.column.name, both.unwrap_or(misfit.returned));
            operations.push(Operation::WidenColumn { table: table.name.clone(), column: column.clone() });
            table.built.columns[misfit.position] = column;
        }
        if table.built.columns != recorded {
            operations.extend(self.repairs(table, &table.built.columns)?);
        }
        self.connection.apply(&operations).map_err(|error| {
            let hint = error.hint().unwrap_or("cast the columns in the query to the types that you mean, and plan");
            error.clone().with_hint(hint).context("cannot widen its table to its query's types")
        })
    }

    pub(super) fn warn(&self, warning: Error) {
        let warning = warning.context(self.node.name()).at(self.node.model.header.start());
        self.execution.observer.notify(&Event::Warning(warning));
    }

    fn may_widen(&self) -> bool {
        matches!(self.node.model.policy.on_additive_change, OnChange::Allow | OnChange::Warn)
            || self.execution.intent.permits.additive.contains(self.node.name())
    }

    fn query(&mut self, table: &Table, range: TimeRange) -> Result<String> {
        let node = self.node;
        Ok(self.render(range, Some(table), |renderer| renderer.probe(node))?.unwrap_or_default())
    }

    /// The query's columns, less those whose types grow from the model's own table: following them would never end.
    fn returned_columns(&mut self, table: &Table, range: TimeRange) -> Result<Vec<Column>> {
        let query = self.query(table, range)?;
        let mut returned = self.connection.describe(&query)?;
        let dialect = self.execution.engine.names().dialect;
        if !self.node.model.reads_itself || misfits(table, &returned, dialect).is_empty() {
            return Ok(returned);
        }
        // A table that starts over is read as its columns without rows.
        let mut widened = table.clone();
        widened.built.start_over = true;
        for misfit in misfits(table, &returned, dialect) {
            widened.built.columns[misfit.position].data_type = misfit.returned;
        }
        let query = self.query(&widened, range)?;
        let again = self.connection.describe(&query)?;
        for next in misfits(&widened, &again, dialect) {
            let stored = &table.built.columns[next.position];
            // More digits before the point can only overflow, which is an error.
            let has_new_fraction = fraction(&stored.data_type) < fraction(&next.column.data_type);
            if !has_new_fraction || fraction(&next.column.data_type) != fraction(&next.returned) {
                returned.retain(|column| !dialect.same_column(&column.name, &stored.name));
            }
        }
        Ok(returned)
    }

    fn misfits(&self, table: &Table) -> Vec<Misfit> {
        let managed = self.node.model.managed_columns();
        let dialect = self.execution.engine.names().dialect;
        let mut found = misfits(table, self.returned.as_deref().unwrap_or_default(), dialect);
        found.retain(|misfit| !columns::is_among(&misfit.column, &managed, dialect));
        found
    }

    /// Someone may have altered the table by hand, or without transactions an earlier attempt may have.
    fn read_stored_types(&mut self, table: &mut Table) -> Result<()> {
        let names = self.execution.engine.names();
        let stored = self.connection.describe(&format!("SELECT * FROM {}", names.sql(&table.name)))?;
        for Misfit { position, column, .. } in self.misfits(table) {
            if let Some(stored) = columns::find(&stored, &column.name, names.dialect) {
                table.built.columns[position].data_type.clone_from(&stored.data_type);
            }
        }
        Ok(())
    }

    /// Whether the rows that the table has would be the same in the query's type.
    fn keeps_its_values(&mut self, table: &Table, misfit: &Misfit) -> Result<bool> {
        let stored = &misfit.column.data_type;
        let returned = &misfit.returned;
        if self.execution.engine.names().dialect.keeps_values(stored, returned) {
            return Ok(true);
        }
        let digits = match types::family(returned) {
            _ if fraction(stored).is_none() => return Ok(false),
            Family::Integer { digits, signed: true } => digits - 1,
            Family::Decimal { whole, .. } => whole,
            Family::Float { exact_digits } => exact_digits,
            _ => return Ok(false),
        };
        let names = self.execution.engine.names();
        let name = names.dialect.quote(&misfit.column.name);
        let bound = 10_u64.pow(digits.min(BOUND_DIGITS)) - 1;
        let differs = differs_after_cast(&name, stored, returned, names.dialect);
        // A cast that overflows would spoil the transaction.
        let is_lost = format!("CASE WHEN {name} NOT BETWEEN -{bound} AND {bound} THEN TRUE ELSE {differs} END");
        let lost =
            self.connection.query(&format!("SELECT 1 FROM {} WHERE {is_lost} LIMIT 1", names.sql(&table.name)))?;
        Ok(lost.rows.is_empty())
    }

    fn refuse_cut_values(&mut self, table: &Table, range: TimeRange, misfit: &Misfit) -> Result<()> {
        let dialect = self.execution.engine.names().dialect;
        let name = dialect.quote(&misfit.column.name);
        let is_cut = differs_after_cast(&name, &misfit.returned, &misfit.column.data_type, dialect);
        let rows = self.query(table, range)?;
        let alias = dialect.quote("query");
        let check = format!("SELECT {name} FROM (\n{rows}\n) AS {alias} WHERE {is_cut} LIMIT 1");
        let problem = match self.connection.query(&check) {
            Ok(found) => match found.rows.into_iter().flatten().flatten().next() {
                Some(value) => Error::refused(format!("{misfit}, which cannot hold {value:.60}")),
                None => return Ok(()),
            },
            Err(error) if error.kind() == ErrorKind::Warehouse => error.context(misfit),
            Err(error) => return Err(error),
        };
        let way_out = match self.may_widen() {
            true => format!("alter the column of {} by hand", table.name),
            false => "set `on_additive_change allow` in the model's kind and plan".to_owned(),
        };
        let hint = format!("{way_out}, or cast the column in the query to the type that you mean and plan");
        Err(problem.with_hint(hint).at(self.node.model.header.start()))
    }
}

impl std::fmt::Display for Misfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Column { name, data_type } = &self.column;
        write!(f, "the query now returns `{name}` as {}, and the table has it as {data_type}", self.returned)
    }
}

fn misfits(table: &Table, returned: &[Column], dialect: &Dialect) -> Vec<Misfit> {
    let by_name: HashMap<_, _> = returned.iter().map(|column| (dialect.column_key(&column.name), column)).collect();
    let misfit = |(position, column): (usize, &Column)| {
        let returned = &by_name.get(&dialect.column_key(&column.name))?.data_type;
        let fits = dialect.fits(returned, &column.data_type);
        let is_written = !table.built.unfilled.contains(&column.name);
        (is_written && !fits).then(|| Misfit { position, column: column.clone(), returned: returned.clone() })
    };
    table.built.columns.iter().enumerate().filter_map(misfit).collect()
}

/// How many digits an exact number has after the point.
fn fraction(data_type: &str) -> Option<u32> {
    match types::family(data_type) {
        Family::Integer { .. } => Some(0),
        Family::Decimal { fraction, .. } => Some(fraction),
        _ => None,
    }
}

/// A condition for a value of the type `own` that comes back as another from the type `other`.
fn differs_after_cast(value: &str, own: &str, other: &str, dialect: &Dialect) -> String {
    let cast = |value: &str, data_type: &str| format!("CAST({value} AS {})", sql::cast_type(data_type, dialect));
    let back = cast(&cast(value, other), own);
    match types::family(own) {
        // Not every type can be compared.
        Family::Other => format!("{} <> {}", cast(&back, &dialect.types.text), cast(value, &dialect.types.text)),
        _ => format!("{back} <> {value}"),
    }
}
