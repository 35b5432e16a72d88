//! Takes late data through the FULL tables that a plan replaces, on to the followers that it keeps.

use std::collections::BTreeMap;

use super::{Question, Replaced};
use crate::base::digest::Digest;
use crate::execute::Execution;
use crate::model::Kind;
use crate::snapshot::Node;
use crate::stages::Edit;
use crate::stages::late::{Following, Role};
use crate::state::Tables;
use crate::{RangeSet, Result};

/// For new tables, the ranges that are late data to the followers of the old ones.
pub(in crate::execute) type Rewritten = BTreeMap<Digest, RangeSet>;

impl Execution<'_> {
    /// A new FULL table has read late data that the old one had not, and so has to hand it on.
    pub(super) fn hand_over_rewrites(&self, roles: &[Role], tables: &Tables, rewritten: &mut Rewritten) -> Result<()> {
        let layout = &self.stages.layout;
        let handing_on = layout.nodes.iter().zip(roles.iter().copied()).filter(|(node, role)| {
            role.is_followed && node.model.kind == Kind::Full && !self.intent.followed.contains(node.name())
        });
        for (node, role) in handing_on {
            let Some(Replaced { old, new, .. }) = Replaced::in_prod(node, tables) else { continue };
            let mut late = Following::new(layout, (node, role), old, tables, |_| Vec::new()).rewritten;
            for above in layout.inputs(node).into_iter().filter_map(|input| Replaced::in_prod(input, tables)) {
                late = late.union(&match above.node.model.kind {
                    Kind::TimeRange(_) => self.newly_read(node, above, tables)?,
                    _ => rewritten.get(&above.new.id).cloned().unwrap_or_default(),
                });
            }
            rewritten.insert(new.id, late);
        }
        rewritten.retain(|_, ranges| !ranges.is_empty());
        Ok(())
    }

    /// The edits that put the ranges into the new tables' logs.
    pub(in crate::execute) fn log_entries(&self, rewritten: &Rewritten) -> Vec<(Digest, Edit)> {
        let entry = |(node, may_lose_history): (&Node, bool)| {
            let (id, ranges) = rewritten.get_key_value(&node.placement.table()?)?;
            Some((*id, Edit::Rewritten { ranges: ranges.clone(), may_lose_history }))
        };
        self.stages.layout.nodes.iter().zip(self.may_lose_history()).filter_map(entry).collect()
    }

    /// Where a new time-range table differs from the old one, in those of the old columns that a model reads.
    fn newly_read(&self, reader: &Node, replaced: Replaced<'_>, tables: &Tables) -> Result<RangeSet> {
        let read =
            self.columns_read(reader, tables).map(|mut read| read.remove(replaced.node.name()).unwrap_or_default());
        let names = replaced.old.built.columns.iter().map(|column| column.name.clone());
        let columns = names.filter(|name| read.as_ref().is_none_or(|read| read.contains(name))).collect();
        let answer = self.on(replaced.node).answer(&Question { replaced, columns, readers: Vec::new() })?;
        Ok(answer.differing.union(&answer.pending))
    }
}
