//! A `lookback` that goes less far than a parent's, or further than a plan was asked to.

use super::in_header;
use crate::base::time::DAY;
use crate::model::{Kind, Model};
use crate::project::config::Config;
use crate::snapshot::{Layout, Node};
use crate::stages::{Intent, Stages, Task, late};
use crate::{Error, TimeRange, Timestamp};

/// How far back a run changes what a model shows.
#[derive(Clone, Copy)]
struct Reach<'a> {
    /// Counted from the epoch, at which an interval of every unit starts.
    start: Timestamp,
    origin: &'a Node,
    /// The plan changes the origin, or a model on the way from it.
    is_news: bool,
}

pub(super) fn lacking(layout: &Layout, intent: &Intent, config: &Config) -> Vec<Error> {
    let mut reaches: Vec<Option<Reach<'_>>> = Vec::with_capacity(layout.nodes.len());
    let mut warnings = Vec::new();
    for node in &layout.nodes {
        let follows = late::follows(&node.model, config);
        let schedule = &node.model.schedule;
        let is_changed = intent.changed.contains(node.name());
        let inherited = node.parents.iter().filter_map(|&parent| reaches[parent]).min_by_key(|reach| reach.start);
        let inherited = inherited.map(|reach| Reach { is_news: reach.is_news || is_changed, ..reach });
        let start = schedule.unit.shift(Timestamp::EPOCH, -i64::from(schedule.lookback));
        if let Some(reach) =
            inherited.filter(|reach| reach.is_news && reach.start < start && reads_by_time(&node.model) && !follows)
        {
            warnings.push(warning(node, reach));
        }
        reaches.push(match node.model.kind {
            Kind::View(_) | Kind::Embedded | Kind::Full => inherited,
            _ if follows && inherited.is_some_and(|reach| reach.start < start) => inherited,
            _ => (schedule.lookback > 0).then_some(Reach { start, origin: node, is_news: is_changed }),
        });
    }
    warnings
}

/// A model whose `lookback` takes `--effective-from` further back than its date, to rows that nobody asked to replace.
pub(super) fn before_effective_date(stages: &Stages, intent: &Intent) -> Vec<Error> {
    let warning = |(index, task): (&usize, &Task)| {
        let node = &stages.layout.nodes[*index];
        let schedule = &node.model.schedule;
        let is_reached = schedule.lookback > 0 && intent.clears.contains_key(node.name());
        let from = schedule.unit.floor(intent.effective_from.filter(|_| is_reached)?);
        let held = &stages.table(node).filter(|_| matches!(node.model.kind, Kind::TimeRange(_)))?.built.ledger;
        let earlier = task.ranges.intersect(held).within(TimeRange::new(Timestamp::MIN, from));
        let message = format!(
            "with `lookback {}` it also computes {earlier} again, before the effective date, and loses any of those \
             rows that its source no longer has",
            schedule.lookback
        );
        let later = schedule.unit.shift(from, schedule.lookback.into());
        let date = if later.micros() % DAY == 0 { later.date() } else { later.date_time() };
        let hint = format!("`--effective-from '{date}'` leaves them as they are");
        (!earlier.is_empty()).then(|| in_header(node, "lookback", message).with_hint(hint))
    };
    stages.after.tasks.iter().filter_map(warning).collect()
}

/// Whether it computes each interval once, and could take a `lookback`.
fn reads_by_time(model: &Model) -> bool {
    let has_window = || model.query.as_ref().is_some_and(|query| query.text.to_ascii_lowercase().contains("start_"));
    let is_windowed =
        matches!(model.kind, Kind::TimeRange(_)) || (matches!(model.kind, Kind::UniqueKey(_)) && has_window());
    is_windowed && model.schedule.auto_restatement_cron.is_none()
}

fn warning(child: &Node, reach: Reach<'_>) -> Error {
    let needed = child.model.schedule.unit.count(TimeRange::new(reach.start, Timestamp::EPOCH));
    let origin = reach.origin;
    let message = format!(
        "it misses the late rows that {} picks up with `lookback {}`",
        origin.name(),
        origin.model.schedule.lookback
    );
    let hint = match &child.model.kind {
        Kind::UniqueKey(key) if key.when_matched.is_some() => format!(
            "`auto_restatement_cron` picks them up. So does `lookback {needed}`, but it gives `when_matched` \
             the same rows again, which is wrong if that adds them up"
        ),
        _ => format!("put `lookback {needed}` in the kind of {}", child.name()),
    };
    in_header(child, "kind", message).with_hint(hint)
}
