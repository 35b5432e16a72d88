//! Finds out what a task has really changed, by digests from before and after it of the columns that readers read.

use std::collections::{BTreeMap, BTreeSet};

use super::readers::{Columns, all_columns};
use crate::base::digest::Digest;
use crate::execute::comparison::{self, Digests, Parts, Side, Timeline};
use crate::execute::phase::Job;
use crate::model::Kind;
use crate::state::{Mark, Reuse, Status, Table};
use crate::{RangeSet, Result, TimeRange};

/// With more sets of columns than this, one digest of all columns serves every reader.
const MOST_SETS: usize = 32;

/// A table as a task found it.
pub(super) struct Before {
    reuse: Reuse,
    shape: Digest,
    sets: Vec<Columns>,
    rows: Rows,
}

enum Rows {
    /// The digest of each set, where the table had rows.
    Whole(Vec<Option<Digest>>),
    /// The parts of what is to be written, with the digests of those that had rows.
    Ranges { parts: Vec<TimeRange>, digests: Digests, are_all_writes: bool },
}

impl Job<'_> {
    /// There is nothing to note if no reader would gain by it.
    pub(super) fn before_writing(&mut self, table: &Table) -> Result<Option<Before>> {
        let model = &self.node.model;
        let is_filled = table.built.status == Status::Filled;
        let time = if let Kind::TimeRange(column) = &model.kind { Some(column) } else { None };
        let writes_elsewhere = table.built.start_over || model.may_act();
        let rewritten = self.task.ranges.intersect(&self.notes.outset.following.reach);
        let readers = self.readers;
        let skipping = &readers.skipping[self.index][..];
        let skipping = if time.is_some() && (writes_elsewhere || !is_filled) { &[] } else { skipping };
        let following = if time.is_some() && !rewritten.is_empty() { &readers.following[self.index][..] } else { &[] };
        if skipping.is_empty() && following.is_empty() {
            return Ok(None);
        }
        let sets = self.sets(skipping.iter().chain(following), table);
        let rows = match time {
            Some(column) => {
                let within = if skipping.is_empty() { &rewritten } else { &self.task.ranges };
                let timeline = Timeline { column, unit: model.schedule.unit, within };
                let mut parts = comparison::parts(self.connection.adapter(), timeline, &table.built.columns);
                // No follower needs to be told one range from another.
                if following.is_empty() && within.ranges().len() == 1 {
                    parts = within.ranges().to_vec();
                }
                let Some(digests) = self.digests(table, &parts, &sets)? else { return Ok(None) };
                Rows::Ranges { parts, digests, are_all_writes: !skipping.is_empty() }
            }
            None => {
                let stored = |set| table.built.reuse.marks.get(&key(table, set))?.rows;
                let known = Vec::from_iter(sets.iter().map(stored));
                Rows::Whole(if is_filled && known.contains(&None) { self.whole(table, &sets)? } else { known })
            }
        };
        Ok(Some(Before { reuse: table.built.reuse.clone(), shape: table.shape(), sets, rows }))
    }

    pub(super) fn note_what_is_the_same(&mut self, before: &Before, table: &mut Table) -> Result<()> {
        let is_reshaped = table.shape() != before.shape;
        let earlier = |set: Digest| before.reuse.edition_for(&[set]);
        match &before.rows {
            Rows::Whole(_) if is_reshaped => {
                let sets = self.sets(self.readers.skipping[self.index].iter(), table);
                let digests = self.whole(table, &sets)?;
                let edition = table.built.reuse.edition;
                let marks = sets.iter().zip(digests).map(|(set, rows)| (key(table, set), Mark { edition, rows }));
                table.built.reuse.marks = marks.collect();
            }
            Rows::Whole(old) => {
                let new = self.whole(table, &before.sets)?;
                for ((set, old), rows) in before.sets.iter().zip(old).zip(new) {
                    let set = key(table, set);
                    let edition = if rows.is_some() && rows == *old { earlier(set) } else { table.built.reuse.edition };
                    table.built.reuse.marks.insert(set, Mark { edition, rows });
                }
            }
            Rows::Ranges { .. } if is_reshaped => {}
            Rows::Ranges { parts, digests, are_all_writes } => {
                let Some(changed) = self.changed_ranges(table, parts, digests, &before.sets)? else { return Ok(()) };
                let same = changed.iter().filter(|(_, ranges)| *are_all_writes && ranges.is_empty());
                let reuse = &mut table.built.reuse;
                reuse.marks = same.map(|(set, _)| (*set, Mark { edition: earlier(*set), rows: None })).collect();
                reuse.log.iter_mut().for_each(|log| log.narrow(self.notes.outset.following.since, &changed));
            }
        }
        Ok(())
    }

    /// For each set of columns, the parts whose digests are not the old ones.
    fn changed_ranges(
        &mut self,
        table: &Table,
        parts: &[TimeRange],
        old: &Digests,
        sets: &[Columns],
    ) -> Result<Option<BTreeMap<Digest, RangeSet>>> {
        // Where there were no rows, any row is a change, and none has to be hashed.
        let Some(new) = self.digests(table, parts, if old.is_empty() { &[] } else { sets })? else { return Ok(None) };
        let changed = |(position, set): (usize, &Columns)| {
            let digest = |digests: &Digests, part| digests.get(&part).map(|of_sets| of_sets.get(position).copied());
            let differing = parts.iter().enumerate().filter(|(part, _)| digest(old, *part) != digest(&new, *part));
            (key(table, set), differing.map(|(_, range)| *range).collect())
        };
        Ok(Some(sets.iter().enumerate().map(changed).collect()))
    }

    fn sets<'r>(&self, readers: impl Iterator<Item = &'r usize>, table: &Table) -> Vec<Columns> {
        let sets: BTreeSet<_> = readers.map(|&reader| self.reads_of(reader).of(table)).collect();
        if sets.len() > MOST_SETS {
            tracing::info!("a change to any column counts for all readers, which read over {MOST_SETS} sets of them");
            return vec![all_columns(table)];
        }
        Vec::from_iter(sets)
    }

    fn whole(&mut self, table: &Table, sets: &[Columns]) -> Result<Vec<Option<Digest>>> {
        let digests = self.digests(table, &[], sets)?.and_then(|mut digests| digests.remove(&0)).unwrap_or_default();
        Ok((0..sets.len()).map(|position| digests.get(position).copied()).collect())
    }

    /// Digests of a time-range table's parts, or of the whole of any other. What has none counts as changed.
    fn digests(&mut self, table: &Table, ranges: &[TimeRange], sets: &[Columns]) -> Result<Option<Digests>> {
        let relation = self.execution.engine.names().sql(&table.name);
        let side = Side { relation: &relation, columns: &table.built.columns };
        let parts = match &self.node.model.kind {
            Kind::TimeRange(column) => Parts::Ranges(column, ranges),
            _ => Parts::Whole,
        };
        match comparison::digests(self.connection, side, parts, sets) {
            Err(error) if error.is_fatal() => Err(error),
            found => Ok(found.inspect_err(|error| tracing::info!("its rows count as changed: {error}")).ok()),
        }
    }
}

fn key(table: &Table, set: &Columns) -> Digest {
    table.column_set(|name| set.contains(name))
}
