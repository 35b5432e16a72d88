//! How long work should take, going by the times that the history of runs has for the same models.

use std::time::Duration;

use super::Engine;
use crate::Estimate;
use crate::model::Kind;
use crate::snapshot::{Layout, Node};
use crate::stages::{Phase, Task};
use crate::state::runs::Timing;

/// There is none unless some model has rows to compute and a recorded time. A history that cannot be read has none.
pub(crate) fn estimate(engine: &Engine, layout: &Layout, phases: &[&Phase]) -> Option<Estimate> {
    let computes = |node: &Node, task: &Task| !matches!(node.model.kind, Kind::View(_)) && task.batch_count(node) > 0;
    phases.iter().flat_map(|phase| &phase.tasks).find(|(index, task)| computes(&layout.nodes[**index], task))?;
    let timings = engine.store.load_timings().ok()?;
    let mut seconds = 0.0;
    let mut known = 0;
    let mut unknown = 0;
    for phase in phases {
        let mut total = 0.0;
        // When each model would end if there were no limit to how many run at once.
        let mut ends: Vec<f64> = Vec::with_capacity(layout.nodes.len());
        for (index, node) in layout.nodes.iter().enumerate() {
            let mut own = 0.0;
            if let Some(task) = phase.tasks.get(&index).filter(|task| computes(node, task)) {
                match timings.get(&node.name().to_string()) {
                    Some(timings) => {
                        own = task_seconds(node, task, timings);
                        known += 1;
                    }
                    None => unknown += 1,
                }
            }
            total += own;
            ends.push(own + node.parents.iter().map(|&parent| ends[parent]).fold(0.0, f64::max));
        }
        seconds += ends.into_iter().fold(total / engine.workers as f64, f64::max);
    }
    let duration = Duration::try_from_secs_f64(seconds).ok().filter(|_| known > 0)?;
    Some(Estimate { duration, unknown })
}

pub(crate) fn task_seconds(node: &Node, task: &Task, timings: &[Timing]) -> f64 {
    let batches = task.batch_count(node) as f64;
    let intervals: u64 = match task.whole {
        Some(_) => 0,
        None => task.ranges.ranges().iter().map(|range| node.model.schedule.unit.count(*range)).sum(),
    };
    batches * batch_seconds(timings, intervals as f64 / batches)
}

/// Follows the line through the smallest and the largest recorded size, which tells a batch's fixed cost from that of
/// each interval. With one size, time is taken to grow in proportion.
fn batch_seconds(timings: &[Timing], intervals: f64) -> f64 {
    let (Some(small), Some(large)) = (timings.first(), timings.last()) else { return 0.0 };
    if large.intervals == 0 || intervals == 0.0 {
        return small.seconds;
    }
    let proportional = large.seconds * intervals / large.intervals as f64;
    if small.intervals == large.intervals {
        return proportional;
    }
    let each = ((large.seconds - small.seconds) / (large.intervals - small.intervals) as f64).max(0.0);
    let on_line = small.seconds + each * (intervals - small.intervals as f64);
    on_line.max(proportional.min(small.seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(timings: &[(u64, f64)], intervals: f64) -> f64 {
        batch_seconds(
            &Vec::from_iter(timings.iter().map(|&(intervals, seconds)| Timing { intervals, seconds })),
            intervals,
        )
    }

    #[test]
    fn a_fixed_cost_is_told_from_that_of_each_interval() {
        assert_eq!(seconds(&[(1, 12.0), (11, 32.0)], 101.0), 212.0);
        assert_eq!(seconds(&[(2, 12.0)], 10.0), 60.0);
        assert_eq!(seconds(&[(0, 7.0)], 0.0), 7.0);
    }

    #[test]
    fn noise_never_makes_more_intervals_quicker_or_a_time_negative() {
        assert_eq!(seconds(&[(1, 5.0), (10, 4.0)], 100.0), 5.0);
        assert_eq!(seconds(&[(10, 1.0), (11, 22.0)], 1.0), 1.0);
    }
}
