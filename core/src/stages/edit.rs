//! Changes to a table's record that commit with the switch.

use std::collections::BTreeSet;

use super::migration::Migration;
use crate::base::digest::Digest;
use crate::state::{ChosenCategory, Table};
use crate::{ObjectName, RangeSet, Timestamp};

#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Stale {
        ranges: RangeSet,
        start_over: bool,
    },
    /// Stale, unless the tables above come out the same.
    Doubt(RangeSet),
    /// See [`Built::guarded`](crate::state::Built::guarded). It follows the edit that makes the ranges stale.
    Guard(RangeSet),
    Migrate {
        revision: Digest,
        migration: Migration,
    },
    TakeUp(Uptake),
    /// Its model has this name from now on.
    Rename(ObjectName),
    /// It has been compared with these tables, which take the place of those that it was computed from.
    Inputs(BTreeSet<Digest>),
    /// Its followers are told that these ranges differ from those of the table whose place it takes.
    Rewritten {
        ranges: RangeSet,
        /// The user has let it and its descendants lose history.
        may_lose_history: bool,
    },
    StartEarlier(Timestamp),
    /// The environment stops using it, which starts its TTL.
    Release,
    AutoRestated,
}

/// What a table learns from an environment that takes it up.
#[derive(Clone, Debug)]
pub(crate) struct Uptake {
    pub(super) basis: Digest,
    pub(super) protected: bool,
    pub(super) sources: Vec<ObjectName>,
    pub(super) fed_by: BTreeSet<Digest>,
    pub(super) spelling: Option<(Digest, Digest)>,
    pub(super) chosen_category: Option<ChosenCategory>,
}

impl Uptake {
    pub(super) fn is_news_to(&self, table: &Table) -> bool {
        !table.has_basis(self.basis)
            || table.protected != self.protected
            || table.sources != self.sources
            || !table.fed_by.is_superset(&self.fed_by)
            || self.spelling.is_some_and(|spelling| !table.spellings.contains(&spelling))
            || (self.chosen_category.is_some() && table.chosen_category != self.chosen_category)
    }
}

impl Edit {
    pub(crate) fn apply(&self, table: &mut Table, now: Timestamp) {
        match self {
            Self::Stale { start_over: true, .. } => table.start_over(),
            Self::Stale { ranges, .. } => table.mark_stale(ranges),
            Self::Doubt(ranges) => table.doubt(ranges),
            Self::Guard(ranges) => {
                table.built.guarded = table.built.guarded.union(&table.built.stale.intersect(ranges))
            }
            Self::Migrate { revision, migration } => {
                table.revise(*revision);
                table.built.columns.clone_from(&migration.columns);
                table.built.unfilled.clone_from(&migration.unfilled);
            }
            Self::TakeUp(uptake) => {
                table.add_basis(uptake.basis);
                uptake.spelling.into_iter().for_each(|spelling| table.add_spelling(spelling));
                table.protected = uptake.protected;
                table.sources.clone_from(&uptake.sources);
                table.fed_by.clone_from(&uptake.fed_by);
                table.chosen_category = uptake.chosen_category.or(table.chosen_category);
                table.used_at = now;
            }
            Self::Rename(model) => table.model = model.clone(),
            Self::Inputs(inputs) => {
                table.built.inputs.clone_from(inputs);
                table.built.reuse.take_inputs(inputs);
            }
            Self::Rewritten { ranges, may_lose_history } => {
                let log = table.built.reuse.log.get_or_insert_default();
                let since = log.count;
                log.add(ranges, since);
                if !may_lose_history {
                    log.mark_unasked(since);
                }
            }
            Self::StartEarlier(start) => table.start = Some(*start),
            Self::Release => table.used_at = now,
            Self::AutoRestated => table.restated_at = now,
        }
    }

    /// Whether nobody else may use the table while it is made.
    pub(crate) fn alters(&self) -> bool {
        matches!(self, Self::Stale { .. } | Self::Doubt(_) | Self::Migrate { .. })
    }
}
