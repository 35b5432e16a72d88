//! Keeping a table while a table above it is replaced is a claim about data. This checks the claim.
//!
//! The old and new tables above are compared on the columns that the kept model reads. Where they differ it goes stale
//! or, if it must be left as it is, gets a warning. One that follows late data is told through the new table's log.

mod hand_over;

use std::collections::{BTreeMap, HashSet};

use hand_over::Rewritten;

use super::Execution;
use super::comparison::{Comparison, Side, Timeline};
use crate::base::graph;
use crate::model::Kind;
use crate::snapshot::Node;
use crate::stages::Calendar;
use crate::stages::clear::{self, Cascade, Clears};
use crate::stages::late;
use crate::state::{History, Status, Table, Tables};
use crate::{Error, ObjectName, RangeSet, Result, TimeRange, Timestamp};

#[derive(Clone, Default)]
pub(super) struct KeptTables {
    /// What has to be computed again, descendants included.
    pub(super) clears: Clears,
    pub(super) rewritten: Rewritten,
    pub(super) warnings: Vec<Error>,
}

/// A table above a kept one that is not the one from which the kept one was computed.
struct Replaced<'a> {
    node: &'a Node,
    old: &'a Table,
    new: &'a Table,
}

impl<'a> Replaced<'a> {
    /// There is none unless a model gets another table than prod has for it.
    fn in_prod(node: &'a Node, tables: &'a Tables) -> Option<Self> {
        let old = tables.get(&node.prod.as_ref()?.version)?;
        let new = tables.get(&node.placement.table()?)?;
        (old.id != new.id).then_some(Self { node, old, new })
    }
}

/// One comparison, which serves every model that reads the same columns.
struct Question<'a> {
    replaced: Replaced<'a>,
    columns: Vec<String>,
    readers: Vec<&'a Node>,
}

#[derive(Default)]
struct Answer {
    differing: RangeSet,
    /// What the old table had and the new one has not computed yet.
    pending: RangeSet,
    /// What the old table had from before the new one's start. Readers keep the rows that they have from it.
    dropped: RangeSet,
}

impl Execution<'_> {
    pub(super) fn check_kept_tables(&self, tables: &Tables) -> Result<KeptTables> {
        let layout = &self.stages.layout;
        let (questions, mut changes) = self.questions(tables);
        let answers =
            graph::map(&questions, self.engine.workers, |question| self.on(question.replaced.node).answer(question))?;
        let mut warnings = Vec::new();
        let mut pending = RangeSet::default();
        let roles = late::roles(layout, tables, &self.engine.config);
        let reads_logs = |node: &Node| layout.position(node.name()).is_some_and(|at| roles[at].reads_logs(&node.model));
        let mut rewritten = Rewritten::new();
        for (Question { replaced, readers, .. }, answer) in questions.iter().zip(answers) {
            let parent = replaced.node.name();
            for reader in readers {
                let outdated = |changed: &RangeSet| self.outdated(reader, replaced.node, tables, changed);
                let cause = format!("the rebuilt {parent} has other rows than it was computed from");
                let is_followed = !reader.is_live() || self.intent.followed.contains(parent);
                let has_own_history = reader.model.kind.is_incremental() && !outdated(&answer.dropped).is_empty();
                let keeps_dropped_days = has_own_history
                    && !reader.model.depends_on_past()
                    && self.follows_time_of(reader, replaced.node, tables);
                let is_left = is_spared(reader) || reader.is_forward_only() || (has_own_history && !keeps_dropped_days);
                let left_alone = if is_followed && !is_left {
                    add(&mut changes, reader, &outdated(&answer.differing.union(&answer.pending)));
                    pending = pending.union(&answer.pending);
                    if reader.model.kind == Kind::Full {
                        add(&mut changes, reader, &outdated(&answer.dropped));
                        continue;
                    }
                    outdated(&answer.dropped)
                } else if reads_logs(reader) && matches!(replaced.node.model.kind, Kind::TimeRange(_)) {
                    let late = rewritten.entry(replaced.new.id).or_default();
                    *late = late.union(&answer.differing).union(&answer.pending);
                    outdated(&answer.dropped)
                } else {
                    outdated(&answer.differing.union(&answer.dropped))
                };
                warnings.extend((!left_alone.is_empty()).then(|| left(reader, &cause, &left_alone)));
            }
        }
        self.spread(&mut changes, tables);
        let Cascade { mut clears, spared } = clear::cascade_sparing(layout, tables, &changes, is_spared);
        let cause = "a model that it reads is computed again";
        warnings.extend(spared.iter().filter_map(|name| Some(left(layout.node(name)?, cause, &TimeRange::ALL.into()))));
        warnings.extend(self.spare_history(&mut clears, tables, &pending, "a table above it has other rows now")?);
        self.hand_over_rewrites(&roles, tables, &mut rewritten)?;
        Ok(KeptTables { clears, rewritten, warnings })
    }

    /// The comparisons to make, and the models that have to be computed again because there is nothing to compare.
    fn questions<'t>(&'t self, tables: &'t Tables) -> (Vec<Question<'t>>, BTreeMap<ObjectName, RangeSet>) {
        let layout = &self.stages.layout;
        let parents: HashSet<_> = layout.nodes.iter().flat_map(|node| &node.parents).collect();
        let mut questions = BTreeMap::new();
        let mut ask = |replaced: Replaced<'t>, columns: Vec<String>, reader: &'t Node| {
            let key = (replaced.old.id, replaced.new.id, columns.clone());
            questions.entry(key).or_insert(Question { replaced, columns, readers: Vec::new() }).readers.push(reader);
        };
        let mut changes = BTreeMap::new();
        for (index, reader) in layout.nodes.iter().enumerate() {
            let is_refreshed = self.stages.after.tasks.get(&index).is_some_and(|task| task.whole.is_some());
            let table = kept_table(reader, tables).filter(|_| !is_refreshed || parents.contains(&index));
            let Some(table) = table else { continue };
            if !reader.is_live() && table.built.inputs.iter().any(|id| !tables.contains_key(id)) {
                changes.insert(reader.name().clone(), TimeRange::ALL.into());
                continue;
            }
            let mut replaced = self.replaced_above(reader, table, tables);
            // A forward-only change is meant to leave the earlier rows as they are.
            replaced.retain(|one| !reader.is_forward_only() || self.intent.same_rows.contains(one.node.name()));
            let read = replaced.first().and_then(|_| self.columns_read(reader, tables));
            for replaced in replaced {
                let all = || replaced.new.built.columns.iter().map(|column| column.name.clone()).collect();
                let columns = read.as_ref().map_or_else(|| Some(all()), |read| read.get(replaced.node.name()).cloned());
                let Some(columns) = columns.map(Vec::from_iter) else { continue };
                ask(replaced, columns, reader);
            }
            for replaced in self.edited_views_above(reader, tables) {
                let shared = replaced.new.built.columns.iter().map(|column| &column.name);
                let shared = shared.filter(|name| replaced.old.built.columns.iter().any(|old| old.name == **name));
                ask(replaced, shared.cloned().collect(), reader);
            }
        }
        (questions.into_values().collect(), changes)
    }

    /// Two queries of a view that once gave the same rows may have parted since, while the reader was computed from one.
    fn edited_views_above<'t>(&'t self, reader: &'t Node, tables: &'t Tables) -> Vec<Replaced<'t>> {
        if !self.intent.once_spared.contains(reader.name()) {
            return Vec::new();
        }
        let layout = &self.stages.layout;
        let is_edited = |part: &&Node| part.prod.as_ref().is_none_or(|prod| prod.data != part.snapshot.data);
        let views = layout.through_views(reader).into_iter().filter(|node| node.is_transparent());
        let replaced = views.filter_map(|view| Replaced::in_prod(view, tables));
        replaced.filter(|view| layout.with_embedded(view.node).iter().any(is_edited)).collect()
    }

    fn replaced_above<'t>(&'t self, reader: &'t Node, table: &Table, tables: &'t Tables) -> Vec<Replaced<'t>> {
        let mut replaced = Vec::new();
        for node in self.stages.layout.inputs(reader) {
            let Some(new) = node.placement.table().and_then(|id| tables.get(&id)) else { continue };
            let earlier: Vec<_> = match reader.is_live() {
                true => node.prod.iter().filter_map(|prod| tables.get(&prod.version)).collect(),
                false => {
                    let inputs = table.built.inputs.iter().filter_map(|id| tables.get(id));
                    inputs.filter(|old| old.model == new.model || old.model == *node.name()).collect()
                }
            };
            replaced.extend(earlier.into_iter().filter(|old| old.id != new.id).map(|old| Replaced { node, old, new }));
        }
        replaced
    }

    /// Whatever cannot be compared counts as changed.
    fn answer(&self, Question { replaced, columns, .. }: &Question<'_>) -> Result<Answer> {
        let Replaced { node, old, new } = *replaced;
        let all = RangeSet::from(TimeRange::ALL);
        let mut answer = Answer::default();
        let within = match node.model.kind {
            Kind::TimeRange(_) => {
                let end = old.end().unwrap_or(Timestamp::MIN);
                answer.pending = Calendar::new(&self.intent.limits).lacking(node, new, end)?.intersect(&old.reach());
                answer.dropped = old.reach().minus(&new.reach()).minus(&answer.pending);
                answer.dropped = answer.dropped.within(TimeRange::new(Timestamp::MIN, Calendar::first(node, new)));
                old.reach().minus(&answer.pending).minus(&answer.dropped)
            }
            _ if new.built.status == Status::Filled && new.built.stale.is_empty() => all,
            _ => return Ok(Answer { pending: all, ..answer }),
        };
        if within.is_empty() {
            return Ok(answer);
        }
        let [old_name, new_name] = [old, new].map(|table| self.engine.names().sql(&table.name));
        let old = Side { relation: &old_name, columns: &old.built.columns };
        let new = Side { relation: &new_name, columns: &new.built.columns };
        let differing = self.engine.warehouse.with(|connection| {
            let mut comparison = Comparison { connection, old, new };
            match &node.model.kind {
                Kind::TimeRange(column) => {
                    comparison.differing(Timeline { column, unit: node.model.schedule.unit, within: &within }, columns)
                }
                _ => Ok(if comparison.differs(columns)? { within.clone() } else { RangeSet::default() }),
            }
        });
        match differing {
            Err(error) if error.is_fatal() => Err(error),
            differing => Ok(Answer { differing: differing.unwrap_or(within), ..answer }),
        }
    }

    /// Of the reader's ranges, those on which some changed ranges of a table above it can bear.
    fn outdated(&self, reader: &Node, input: &Node, tables: &Tables, changed: &RangeSet) -> RangeSet {
        let all = RangeSet::from(TimeRange::ALL);
        let table = reader.placement.table().and_then(|id| tables.get(&id));
        match table.filter(|_| reader.model.kind.is_incremental()) {
            _ if changed.is_empty() => RangeSet::default(),
            None => all,
            Some(table) => {
                let reached = if self.follows_time_of(reader, input, tables) { changed } else { &all };
                reached.intersect(&table.reach().minus(&table.built.stale))
            }
        }
    }

    /// Adds what is outdated in turn by computing the changes.
    fn spread(&self, changes: &mut BTreeMap<ObjectName, RangeSet>, tables: &Tables) {
        let layout = &self.stages.layout;
        changes.retain(|_, ranges| !ranges.is_empty());
        if changes.is_empty() {
            return;
        }
        let has_rows = |node: &&Node| node.placement.table().is_some() && !node.is_transparent();
        for reader in layout.nodes.iter().filter(has_rows) {
            for input in layout.inputs(reader).into_iter().filter(|input| !is_spared(input)) {
                let Some(changed) = changes.get(input.name()) else { continue };
                let changed = match input.model.depends_on_past() {
                    true => TimeRange::ALL.into(),
                    false => changed.map(|range| input.model.schedule.unit.widen(range)),
                };
                add(changes, reader, &self.outdated(reader, input, tables, &changed));
            }
        }
    }
}

fn add(changes: &mut BTreeMap<ObjectName, RangeSet>, node: &Node, ranges: &RangeSet) {
    if !ranges.is_empty() {
        let known = changes.entry(node.name().clone()).or_default();
        *known = known.union(ranges);
    }
}

/// The node's table, if it has rows that were computed from others.
fn kept_table<'t>(node: &Node, tables: &'t Tables) -> Option<&'t Table> {
    let has_rows = |table: &&Table| table.built.status == Status::Filled && table.history != History::Fixed;
    tables.get(&node.placement.table()?).filter(has_rows).filter(|_| !node.is_transparent())
}

/// Whether a model is never computed again unasked.
fn is_spared(node: &Node) -> bool {
    let keeps_history = node.model.is_irreplaceable() || node.model.policy.forward_only || node.is_forward_only();
    keeps_history && node.model.kind.is_incremental()
}

/// The warning for a table that is left as it is, with the command that would bring it into step.
pub(super) fn left(node: &Node, cause: &str, ranges: &RangeSet) -> Error {
    let name = node.name();
    let hull = ranges.hull().filter(|hull| hull.start > Timestamp::MIN && hull.end < Timestamp::MAX);
    let place = hull.map(|_| format!(" ({ranges})")).unwrap_or_default();
    let window = hull.filter(|_| matches!(node.model.kind, Kind::TimeRange(_)));
    let window = window.map(|hull| format!(" --start {} --end {}", hull.start.date(), hull.last().date()));
    let command = format!("`sqlweir plan --restate-model {name}{}`", window.unwrap_or_default());
    let hint = match node.model.policy.disable_restatement {
        true => format!("{command} computes it again, once it has `disable_restatement false`"),
        false => format!("{command} computes it again"),
    };
    Error::refused(format!("{name} keeps its rows, although {cause}{place}")).with_hint(hint)
}
