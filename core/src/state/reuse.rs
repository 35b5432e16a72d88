//! What a table's record remembers so that work which would change nothing can be left out.
//!
//! A batch records the worst, that all of its rows have changed, in its own commit. What digests then show to be the same
//! is stored later, so losing that to a crash costs only a computation.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{History, Table, Tables};
use crate::RangeSet;
use crate::base::digest::{Digest, Hasher};
use crate::model::is_default;

/// How many rewrites are told apart, and how many ranges the oldest may have. Beyond that, readers compute more.
const MOST_REWRITES: usize = 16;
const MOST_RANGES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Reuse {
    /// A number that each batch draws anew.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) edition: u64,
    /// What is known of the sets of columns that its readers read, by [`Table::column_set`].
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) marks: BTreeMap<Digest, Mark>,
    /// A hash of the query that its rows came from and of all that this read, unless that can change by itself.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) computed_from: Option<Digest>,
    /// It is begun once the project or a reader follows late data, and kept up from then on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) log: Option<Log>,
    /// For each table above that has a log, its [`Log::count`] when this one last looked. A follower also lists those
    /// that have none, which makes them begin one.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) seen: BTreeMap<Digest, u64>,
    /// The ranges that have followed every rewrite above since they were computed. A stale one is only in doubt.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_step: RangeSet,
    /// The [`Table::identity`] of the table of prod's that it was found to equal.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) identical_to: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The columns have held the same rows since this edition.
    pub(crate) edition: u64,
    /// The digest of all of those rows, which saves asking for it before the next batch.
    pub(crate) rows: Option<Digest>,
}

/// The ranges that were computed again after readers could have seen them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Log {
    /// The number of the latest rewrite.
    pub(crate) count: u64,
    rewrites: Vec<Rewrite>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rewrite {
    number: u64,
    ranges: RangeSet,
    /// For some sets of columns, the only ones of the ranges that came out otherwise.
    #[serde(default, skip_serializing_if = "is_default")]
    changed: BTreeMap<Digest, RangeSet>,
    /// It comes of a plan's change, and not of a `lookback` or a restatement. Followers must lose no history by it.
    #[serde(default, skip_serializing_if = "is_default")]
    is_unasked: bool,
}

impl Log {
    /// Notes a rewrite. It takes in any that is later than `since`, so that a task's batches make one.
    pub(crate) fn add(&mut self, ranges: &RangeSet, since: u64) {
        if ranges.is_empty() {
            return;
        }
        let own = self.rewrites.pop_if(|last| last.number > since);
        let ranges = own.map_or_else(|| ranges.clone(), |own| own.ranges.union(ranges));
        self.count += 1;
        self.rewrites.push(Rewrite { number: self.count, ranges, changed: BTreeMap::new(), is_unasked: false });
        if self.rewrites.len() > MOST_REWRITES {
            let oldest = self.rewrites.remove(0);
            let next = &mut self.rewrites[0];
            next.ranges = next.ranges.union(&oldest.ranges);
            if next.ranges.ranges().len() > MOST_RANGES {
                next.ranges = next.ranges.hull().into_iter().collect();
            }
            next.changed.clear();
            next.is_unasked |= oldest.is_unasked;
        }
    }

    /// Says where each set of columns differs after the rewrite that is later than `since`.
    pub(crate) fn narrow(&mut self, since: u64, changed: &BTreeMap<Digest, RangeSet>) {
        if let Some(last) = self.rewrites.last_mut().filter(|last| last.number > since) {
            last.changed = changed.iter().map(|(set, ranges)| (*set, ranges.intersect(&last.ranges))).collect();
        }
    }

    /// Says that nobody asked for the rewrite that is later than `since`.
    pub(crate) fn mark_unasked(&mut self, since: u64) {
        if let Some(last) = self.rewrites.last_mut().filter(|last| last.number > since) {
            last.is_unasked = true;
        }
    }

    /// The ranges of the rewrites after `seen` that nobody asked for.
    pub(crate) fn unasked_after(&self, seen: u64) -> RangeSet {
        let later = self.rewrites.iter().filter(|rewrite| rewrite.number > seen && rewrite.is_unasked);
        later.fold(RangeSet::default(), |all, rewrite| all.union(&rewrite.ranges))
    }

    /// What may have changed after the rewrite `seen`, for a reader that any of these sets of columns covers.
    pub(crate) fn after(&self, seen: u64, sets: &[Digest]) -> RangeSet {
        let later = self.rewrites.iter().filter(|rewrite| rewrite.number > seen);
        later.fold(RangeSet::default(), |all, rewrite| {
            all.union(sets.iter().find_map(|set| rewrite.changed.get(set)).unwrap_or(&rewrite.ranges))
        })
    }
}

impl Reuse {
    /// The edition since which a reader that any of these sets of columns covers would have seen the same rows.
    pub(crate) fn edition_for(&self, sets: &[Digest]) -> u64 {
        sets.iter().find_map(|set| self.marks.get(set)).map_or(self.edition, |mark| mark.edition)
    }

    /// Takes other tables for those above. A follower lists them at once, as they may be replaced too before it next looks.
    pub(crate) fn take_inputs(&mut self, inputs: &BTreeSet<Digest>) {
        self.in_step = RangeSet::default();
        if !self.seen.is_empty() {
            for input in inputs {
                self.seen.entry(*input).or_default();
            }
        }
    }

    /// Makes sure that the next task computes the ranges, and trusts no digest of what the table holds.
    pub(crate) fn distrust(&mut self, ranges: &RangeSet) {
        self.computed_from = None;
        self.in_step = self.in_step.minus(ranges);
        self.marks.values_mut().for_each(|mark| mark.rows = None);
    }
}

impl Table {
    /// Tells it from other tables, and from itself under another definition.
    pub(crate) fn identity(&self) -> Digest {
        Hasher::new("identity").digest(self.id).digest(self.revision).finish()
    }

    pub(crate) fn is_identical_to(&self, old: &Self) -> bool {
        self.built.reuse.identical_to == Some(old.identity())
    }

    /// The tables whose logs have rewrites that could bear on its rows, and that it has not seen.
    pub(crate) fn unseen_logs<'t>(&'t self, tables: &'t Tables) -> impl Iterator<Item = &'t Self> {
        self.built.reuse.seen.iter().filter_map(|(id, seen)| {
            let input = tables.get(id)?;
            let rewritten = input.built.reuse.log.as_ref()?.after(*seen, &[]);
            let bears =
                if self.history == History::Whole { !rewritten.is_empty() } else { rewritten.overlaps(&self.reach()) };
            bears.then_some(input)
        })
    }

    /// Stands for some of its columns, with the types that they have now.
    pub(crate) fn column_set(&self, is_among: impl Fn(&str) -> bool) -> Digest {
        let columns = self.built.columns.iter().filter(|column| is_among(&column.name));
        Hasher::new("columns").each("", columns, |hasher, it| hasher.text(&it.name).text(&it.data_type)).finish()
    }

    /// Makes ranges stale only because tables above are computed again, so that it can keep them if those come out equal.
    pub(crate) fn doubt(&mut self, ranges: &RangeSet) {
        let reuse = self.built.reuse.clone();
        self.mark_stale(ranges);
        self.built.reuse = reuse;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{TimeRange, Timestamp};

    fn span(start: i64, length: i64) -> RangeSet {
        TimeRange::new(Timestamp::from_micros(start), Timestamp::from_micros(start + length)).into()
    }

    #[test]
    fn a_reader_is_told_of_every_change_since_it_looked() {
        let set = Hasher::new("set").finish();
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut log = Log::default();
            let mut seen = 0;
            let mut owed = RangeSet::default();
            for _ in 0..120 {
                let since = log.count;
                let mut changed = RangeSet::default();
                for _ in 0..random.u8(1..4) {
                    let start = random.i64(0..1000);
                    log.add(&span(start, 3), since);
                    changed = changed.union(&span(start, random.i64(0..3)));
                }
                if random.bool() {
                    log.narrow(since, &[(set, changed.clone())].into());
                }
                owed = owed.union(&changed);
                assert!(log.after(seen, &[set]).covers(&owed), "seed {seed}");
                assert!(log.rewrites.len() <= MOST_REWRITES);
                if random.u8(..30) == 0 {
                    seen = log.count;
                    owed = RangeSet::default();
                    assert!(log.after(seen, &[]).is_empty());
                }
            }
        }
    }
}
