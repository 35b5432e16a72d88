//! Which of a table's ranges are owed a new computation because the tables above have rewritten theirs.
//!
//! A reader pulls that from their logs, so it is not lost when the reader fails, is not selected or is in another
//! environment. The stages expect every rewrite to change something, and the task leaves out what did not.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Intent;
use crate::base::digest::Digest;
use crate::model::{Kind, Model};
use crate::project::config::Config;
use crate::snapshot::{Layout, Node, Placement};
use crate::state::{History, Status, Table, Tables};
use crate::{RangeSet, TimeRange, Timestamp};

/// A model's part in following late data.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Role {
    /// Its own ranges are computed again.
    pub(crate) follows: bool,
    /// A model of any environment that follows reads it, directly or through models that are replaced whole.
    pub(crate) is_followed: bool,
    /// The whole project follows late data, so another command may be building its first follower at this moment.
    may_be_followed: bool,
}

impl Role {
    /// Whether the model reads the logs above, for its own sake or to hand them on.
    pub(crate) fn reads_logs(self, model: &Model) -> bool {
        self.follows || (self.is_followed && model.kind == Kind::Full)
    }
}

/// Whether a model's own ranges are computed again.
pub(crate) fn follows(model: &Model, config: &Config) -> bool {
    matches!(model.kind, Kind::TimeRange(_)) && config.follows_late_data(model) && !model.policy.disable_restatement
}

pub(crate) fn roles(layout: &Layout, tables: &Tables, config: &Config) -> Vec<Role> {
    // A follower may be in another environment, and have asked for a log that is yet to begin.
    let has_no_log = |id: &&Digest| tables.get(id).is_some_and(|table| table.built.reuse.log.is_none());
    let asked: HashSet<_> =
        tables.values().flat_map(|table| table.built.reuse.seen.keys()).filter(has_no_log).collect();
    let may_be_followed = config.savings.follow_late_data == Some(true);
    let mut roles = vec![Role { may_be_followed, ..Role::default() }; layout.nodes.len()];
    for (index, node) in layout.nodes.iter().enumerate().rev() {
        let model = &node.model;
        roles[index].follows = follows(model, config);
        roles[index].is_followed |= node.placement.table().is_some_and(|id| asked.contains(&id));
        let hands_on = roles[index].is_followed && (node.is_transparent() || model.kind == Kind::Full);
        if roles[index].follows || hands_on {
            node.parents.iter().for_each(|&parent| roles[parent].is_followed = true);
        }
    }
    roles
}

/// What a task takes from the logs above, and puts in its table's own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Following {
    role: Role,
    /// See [`Reuse::seen`](crate::state::Reuse::seen).
    seen: BTreeMap<Digest, u64>,
    /// What the tables above have rewritten since this one last looked.
    pub(crate) rewritten: RangeSet,
    /// The part of that, and of its own stale ranges, that comes of a plan's change.
    unasked: RangeSet,
    /// Every rewrite that could bear on it is in a log.
    sees_all: bool,
    /// What readers could have seen of it before the task.
    pub(crate) reach: RangeSet,
    /// The length of its own log before the task.
    pub(crate) since: u64,
}

impl Following {
    /// `sets` gives the sets of a table's columns that cover what the node reads.
    pub(crate) fn new(
        layout: &Layout,
        (node, role): (&Node, Role),
        table: &Table,
        tables: &Tables,
        sets: impl Fn(&Table) -> Vec<Digest>,
    ) -> Self {
        let reuse = &table.built.reuse;
        let inputs = tables_read(layout, node);
        let log = |id: &Digest| tables.get(id).and_then(|input| Some((input, input.built.reuse.log.as_ref()?)));
        // A table that has been replaced may have had a rewrite that this one has yet to follow.
        let all: BTreeSet<_> = inputs.iter().chain(reuse.seen.keys()).collect();
        let mut rewritten = RangeSet::default();
        let mut unasked = table.built.guarded.clone();
        for (input, log) in all.into_iter().filter_map(log) {
            let seen = reuse.seen.get(&input.id).copied().unwrap_or(0);
            rewritten = rewritten.union(&log.after(seen, &sets(input)));
            unasked = unasked.union(&log.unasked_after(seen));
        }
        let is_unlogged = |input: &Table| has_own_ranges(input) && input.built.reuse.log.is_none();
        let is_filled = table.built.status == Status::Filled;
        let count = |id: &Digest| log(id).map(|(_, log)| log.count).or(role.reads_logs(&node.model).then_some(0));
        Self {
            role,
            seen: inputs.iter().filter_map(|id| Some((*id, count(id)?))).collect(),
            rewritten: if is_filled { rewritten } else { RangeSet::default() },
            unasked,
            sees_all: !inputs.iter().filter_map(|id| tables.get(id)).any(is_unlogged),
            reach: if is_filled { table.reach() } else { RangeSet::default() },
            since: reuse.log.as_ref().map_or(0, |log| log.count),
        }
    }

    /// The ranges of the table that are to go stale.
    pub(crate) fn late(&self, table: &Table) -> RangeSet {
        self.reached_by(&self.rewritten, table)
    }

    fn reached_by(&self, rewritten: &RangeSet, table: &Table) -> RangeSet {
        let reached = rewritten.map(|range| match table.history {
            History::Running => TimeRange::new(table.unit.floor(range.start), Timestamp::MAX),
            _ => table.unit.widen(range),
        });
        if self.role.follows { reached.intersect(&self.reach) } else { RangeSet::default() }
    }

    /// The stale ranges that the table can keep, unless they are late.
    pub(crate) fn doubted(&self, table: &Table) -> RangeSet {
        let built = &table.built;
        let may_keep = self.role.follows && self.sees_all && !built.start_over;
        if may_keep { built.stale.intersect(&built.reuse.in_step) } else { RangeSet::default() }
    }

    /// Makes the late ranges stale, after which the logs need not be read again.
    pub(crate) fn catch_up(&self, table: &mut Table) {
        if self.role.follows {
            let late = self.late(table);
            if !late.is_empty() {
                let restated = table.built.stale.minus(&table.built.guarded);
                let guarded = self.reached_by(&self.unasked, table).intersect(&late).minus(&restated);
                table.mark_stale(&late);
                table.built.guarded = table.built.guarded.union(&guarded);
            }
            table.built.reuse.seen.clone_from(&self.seen);
        }
    }

    /// Notes that the table has seen the rewrites above, and that they have changed nothing in it.
    pub(crate) fn record_unchanged(&self, table: &mut Table) {
        table.built.reuse.seen.clone_from(&self.seen);
    }

    /// Notes that ranges have been written and recorded.
    pub(crate) fn record(&self, table: &mut Table, ranges: &RangeSet) {
        let rewritten = match table.history {
            History::Intervals | History::Running => ranges.intersect(&self.reach),
            History::Whole => self.rewritten.clone(),
            History::Fixed | History::Accumulated => return,
        };
        let built = &mut table.built;
        built.reuse.seen.clone_from(&self.seen);
        built.reuse.in_step = match self.role.follows && self.sees_all {
            true => built.reuse.in_step.union(&ranges.minus(&built.stale)),
            false => RangeSet::default(),
        };
        if self.role.is_followed || self.role.may_be_followed || built.reuse.log.is_some() {
            let log = built.reuse.log.get_or_insert_default();
            log.add(&rewritten, self.since);
            if !self.unasked.is_empty() {
                log.mark_unasked(self.since);
            }
        }
    }
}

fn has_own_ranges(table: &Table) -> bool {
    matches!(table.history, History::Intervals | History::Running)
}

/// The nearest tables above. Through a view of prod's, they may be prod's.
fn tables_read(layout: &Layout, node: &Node) -> BTreeSet<Digest> {
    let mut tables = layout.input_tables(node);
    let is_prods_view = |part: &&Node| part.is_transparent() && matches!(part.placement, Placement::PassThrough(_));
    if !layout.is_prod() && layout.through_views(node).iter().any(is_prods_view) {
        tables.extend(layout.inputs(node).iter().filter_map(|input| Some(input.prod.as_ref()?.version)));
    }
    tables
}

/// The tables that a restatement of prod reaches only by way of others, whose digests will tell whether it had to.
pub(super) fn in_doubt(intent: &Intent, layout: &Layout, config: &Config) -> HashSet<Digest> {
    let is_named = |name: &_| intent.selection.restated.contains_key(name) || intent.auto_restated.contains(name);
    let is_restating = !(intent.selection.restated.is_empty() && intent.auto_restated.is_empty());
    if !(is_restating && layout.is_prod() && intent.changed.is_empty() && intent.starts_earlier.is_empty()) {
        return HashSet::new();
    }
    let is_doubted = |node: &&Node| {
        let readers = layout.through_views(node).into_iter();
        let mut own = readers.filter(|part| part.is_transparent() || part.name() == node.name());
        let is_table = |name: &_| layout.node(name).is_some_and(|it| it.model.kind.is_stored() && !it.is_transparent());
        let is_direct = own
            .any(|part| is_named(part.name()) || part.model.reads.iter().any(|name| is_named(name) && !is_table(name)));
        let is_logged =
            |input: &&Node| matches!(input.model.kind, Kind::TimeRange(_)) || !intent.clears.contains_key(input.name());
        !is_direct
            && match node.model.kind {
                Kind::Full => config.skips_unchanged(&node.model),
                Kind::TimeRange(_) => {
                    config.follows_late_data(&node.model) && layout.inputs(node).iter().all(is_logged)
                }
                _ => false,
            }
    };
    let may_keep = |node: &&Node| config.skips_unchanged(&node.model) || config.follows_late_data(&node.model);
    let cleared = layout.nodes.iter().filter(|node| intent.clears.contains_key(node.name()));
    cleared.filter(may_keep).filter(is_doubted).filter_map(|node| node.placement.table()).collect()
}
