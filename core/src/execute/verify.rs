//! What a plan for prod checks between building its tables and switching to them.

use super::Execution;
use std::collections::BTreeMap;

use super::kept_tables::KeptTables;
use super::lost_history::LostHistory;
use crate::base::digest::{Digest, Hasher};
use crate::base::sync::read;
use crate::snapshot::Node;
use crate::stages::clear::{self, Clears};
use crate::stages::{self, Backfill, Edit, Phase};
use crate::state::{Claim, State, Table, Tables, Update};
use crate::{Error, Event, ObjectName, RangeSet, Result};

/// What comparing the tables has found. It holds for as long as none of them is written.
#[derive(Clone, Default)]
pub(super) struct Findings {
    tables: Digest,
    /// What was empty has been computed again by this command.
    is_second_try: bool,
    lost: LostHistory,
    kept: KeptTables,
    /// What is left of the intent's clears, if some history had to be spared.
    safe_clears: Option<Clears>,
}

pub(super) enum Verdict {
    /// The switch goes ahead with these edits, and is followed by this work.
    Proceed { edits: Vec<(Digest, Edit)>, after: Phase },
    /// The command starts again from the state, with this claim too.
    Again(Claim),
}

impl Execution<'_> {
    /// `findings` are those of an earlier round, which are brought up to date.
    pub(super) fn verify(&self, state: &State, findings: &mut Findings) -> Result<Verdict> {
        let stages = self.stages;
        let mut edits = stages.edits.clone();
        if !stages.layout.is_prod() || self.intent.header.is_none() {
            return Ok(Verdict::Proceed { edits, after: stages.after.clone() });
        }
        let tables = read(&self.tables).clone();
        self.compare(&tables, findings)?;
        let may_come_back = !findings.is_second_try && !self.has_just_computed(&findings.lost.emptied);
        if may_come_back || !findings.lost.refusals.is_empty() {
            if let Some(needed) = self.note_emptied(state, &tables, &findings.lost)? {
                return Ok(Verdict::Again(needed));
            }
            if may_come_back {
                findings.is_second_try = true;
                return Ok(Verdict::Again(Claim::default()));
            }
            Error::check(findings.lost.refusals.iter().cloned())
                .map_err(|error| error.context("prod was left as it was"))?;
        }
        let live = state.live_tables();
        if let Some(safe) = &findings.safe_clears {
            edits.retain(|(id, edit)| !(live.contains(id) && matches!(edit, Edit::Stale { .. })));
            let safe = clear::edits(&stages.layout, &tables, &live, safe, &Clears::new());
            edits.extend(safe.into_iter().filter(|(id, _)| live.contains(id)));
        }
        let clears = &findings.kept.clears;
        edits.extend(clear::edits(&stages.layout, &tables, &live, clears, &Clears::new()));
        edits.extend(self.guards(&tables, clears));
        edits.extend(self.new_inputs(&tables));
        let rewritten = &findings.kept.rewritten;
        edits.extend(self.log_entries(rewritten));
        let mut needed = stages::claim_for(&edits);
        let after = match clears.is_empty() && rewritten.is_empty() && findings.safe_clears.is_none() {
            true => stages.after.clone(),
            false => stages.after_edits(self.intent, state, tables, &edits, self.engine.target())?,
        };
        needed.written.extend(after.tables());
        if !self.holds(&needed) {
            return Ok(Verdict::Again(needed));
        }
        let warnings = findings.lost.warnings.iter().chain(&findings.kept.warnings);
        warnings.for_each(|warning| self.observer.notify(&Event::Warning(warning.clone())));
        if !(clears.is_empty() && rewritten.is_empty()) {
            self.announce(clears, &after);
        }
        Ok(Verdict::Proceed { edits, after })
    }

    fn compare(&self, tables: &Tables, findings: &mut Findings) -> Result<()> {
        let nodes = self.stages.layout.nodes.iter();
        let ids = nodes
            .flat_map(|node| node.placement.table().into_iter().chain(node.prod.as_ref().map(|prod| prod.version)));
        let compared = ids.filter_map(|id| tables.get(&id));
        let hasher =
            Hasher::new("compared").each("", compared, |hasher, table| hasher.digest(table.id).number(table.sequence));
        let key = hasher.finish();
        if key != findings.tables && self.intent.limits.fill != Backfill::Empty {
            let lost = self.lost_history(tables)?;
            *findings = Findings { tables: key, is_second_try: findings.is_second_try, lost, ..Findings::default() };
            if findings.lost.refusals.is_empty() {
                findings.kept = self.check_kept_tables(tables)?;
                let (clears, warnings) = self.safe_clears(tables)?;
                findings.safe_clears = (!warnings.is_empty()).then_some(clears);
                findings.kept.warnings.extend(warnings);
            }
        }
        Ok(())
    }

    /// Whether the ranges come from the sources as they are now, rather than as an earlier command found them.
    fn has_just_computed(&self, ranges: &BTreeMap<ObjectName, RangeSet>) -> bool {
        let stages = self.stages;
        ranges.iter().all(|(name, ranges)| {
            let Some(index) = stages.layout.position(name) else { return true };
            let held = stages.table(&stages.layout.nodes[index]).map(|before| &before.built.ledger);
            held.is_none_or(|held| !held.overlaps(ranges))
        })
    }

    /// Makes stale what came out empty, unless that takes the claim that it returns.
    fn note_emptied(&self, state: &State, tables: &Tables, lost: &LostHistory) -> Result<Option<Claim>> {
        let layout = &self.stages.layout;
        let live = state.live_tables();
        // An undo returns to tables that may hold the only copy of their history.
        let is_spared = |node: &Node| {
            node.is_live()
                || node.model.is_irreplaceable()
                || (self.intent.is_undo && node.model.kind.accumulates() && !self.reads_only_ranges(node))
        };
        let clears = clear::cascade_sparing(layout, tables, &lost.emptied, is_spared).clears;
        let mut edits = clear::edits(layout, tables, &live, &clears, &Clears::new());
        edits.retain(|(id, _)| !live.contains(id));
        let needed = stages::claim_for(&edits);
        if !self.holds(&needed) {
            return Ok(Some(needed));
        }
        let edited = |(id, edit): &(Digest, Edit)| {
            let table = tables.get(id)?;
            let mut table = Table { sequence: table.sequence + 1, ..table.clone() };
            edit.apply(&mut table, self.intent.limits.now);
            Some(table)
        };
        self.lease.verify()?;
        self.engine.store.write(&Update { tables: edits.iter().filter_map(edited).collect(), ..Update::default() })?;
        Ok(None)
    }

    /// From the switch on, each of prod's tables is taken to agree with the tables that are above it then.
    fn new_inputs(&self, tables: &Tables) -> Vec<(Digest, Edit)> {
        let layout = &self.stages.layout;
        let edit = |node: &Node| {
            let table = tables.get(&node.placement.table()?).filter(|table| !table.built.inputs.is_empty())?;
            let inputs = layout.input_tables(node);
            (inputs != table.built.inputs).then_some((table.id, Edit::Inputs(inputs)))
        };
        layout.nodes.iter().filter_map(edit).collect()
    }

    fn announce(&self, clears: &Clears, after: &Phase) {
        let layout = &self.stages.layout;
        for (index, task) in &after.tasks {
            let node = &layout.nodes[*index];
            if let Some(clear) = clears.get(node.name()).filter(|_| !node.is_transparent()) {
                let ranges = clear.ranges.intersect(&task.ranges);
                self.observer.notify(&Event::Stale { model: node.name().clone(), ranges });
            }
        }
        self.announce_work(&[after]);
    }
}
