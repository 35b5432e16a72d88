//! What a command has got done, which is known even if it then fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use sqlweir_core::{Action, Event, ObjectName, Observer, RangeSet, TimeRange, Wait};

use crate::console::count;

#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) computed: BTreeMap<ObjectName, Computed>,
    pub(crate) failed: BTreeSet<ObjectName>,
    pub(crate) skipped: BTreeSet<ObjectName>,
    pub(crate) unchanged: Vec<Unchanged>,
    pub(crate) identical: BTreeSet<ObjectName>,
    pub(crate) waits: Vec<Wait>,
    pub(crate) switched: bool,
}

pub(crate) struct Computed {
    pub(crate) action: Action,
    pub(crate) ranges: Vec<TimeRange>,
    pub(crate) batches: u64,
}

pub(crate) struct Unchanged {
    pub(crate) model: ObjectName,
    pub(crate) ranges: RangeSet,
    pub(crate) reason: String,
    pub(crate) saved: Option<Duration>,
}

impl Progress {
    /// Sentences about the work that the data made needless, each after a space.
    pub(crate) fn savings(&self) -> String {
        let identical = self.identical.iter().map(|model| format!(" The data of {model} is identical."));
        let saved = self.unchanged.iter().filter_map(|unchanged| unchanged.saved).reduce(Duration::saturating_add);
        let saved = saved.map(|time| format!(", which saved about {:.2} s", time.as_secs_f64())).unwrap_or_default();
        let models = count(self.unchanged.len(), "unchanged model", "unchanged models");
        identical.chain((!self.unchanged.is_empty()).then(|| format!(" Skipped {models}{saved}."))).collect()
    }

    /// Does some work, whose events also go on to `observer`.
    pub(crate) fn of<T>(observer: &dyn Observer, work: impl FnOnce(&dyn Observer) -> T) -> (T, Self) {
        let progress = Mutex::new(Self::default());
        let outcome = work(&|event: &Event| {
            progress.lock().unwrap_or_else(PoisonError::into_inner).note(event);
            observer.notify(event);
        });
        (outcome, progress.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn note(&mut self, event: &Event) {
        match event {
            Event::Batch { action: Action::KeepView, .. } => {}
            Event::Batch { model, action, range, .. } => {
                let nothing = Computed { action: *action, ranges: Vec::new(), batches: 0 };
                let computed = self.computed.entry(model.clone()).or_insert(nothing);
                computed.ranges.extend(*range);
                computed.action = *action;
                computed.batches += 1;
            }
            Event::Failed { model, .. } => self.failed.extend([model.clone()]),
            Event::Skipped { model, .. } => self.skipped.extend([model.clone()]),
            Event::Unchanged { model, ranges, reason, saved, .. } => self.unchanged.push(Unchanged {
                model: model.clone(),
                ranges: ranges.clone(),
                reason: reason.clone(),
                saved: *saved,
            }),
            Event::Identical { model, .. } => self.identical.extend([model.clone()]),
            Event::Waiting(wait) => self.waits.push(wait.clone()),
            Event::Switched { .. } => self.switched = true,
            _ => {}
        }
    }
}
