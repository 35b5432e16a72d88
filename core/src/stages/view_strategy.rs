//! Whether a view model's view is created, replaced or left alone.

use crate::adapter::{Capabilities, ObjectKind};
use crate::model::ViewOptions;
use crate::snapshot::Placement;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Situation {
    Missing,
    /// Its rendered query or its columns differ from the ones that it was created with.
    Changed,
    /// It exists and has no intervals.
    FirstInsert,
    Routine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ViewAction {
    Create,
    Replace,
    Leave,
}

pub(crate) fn decide(situation: Situation, options: &ViewOptions, capabilities: &Capabilities) -> ViewAction {
    let recreates = match options.materialized {
        true => options
            .recreate_materialized_view_on_evaluation
            .unwrap_or(capabilities.recreate_materialized_view_on_evaluation),
        false => options.recreate_view_on_evaluation.unwrap_or(capabilities.recreate_view_on_evaluation),
    };
    match situation {
        Situation::Missing => ViewAction::Create,
        Situation::Changed | Situation::FirstInsert => ViewAction::Replace,
        Situation::Routine if options.managed => ViewAction::Leave,
        Situation::Routine if recreates && !capabilities.has_view_binding => ViewAction::Replace,
        Situation::Routine => ViewAction::Leave,
    }
}

pub(crate) fn object_kind(options: &ViewOptions, placement: Placement, capabilities: &Capabilities) -> ObjectKind {
    match () {
        // A preview is never promoted, so nobody is made to pay for keeping it current.
        () if options.managed && !placement.is_preview() => ObjectKind::ManagedTable,
        () if options.materialized && capabilities.supports_materialized_views => ObjectKind::MaterializedView,
        () => ObjectKind::View,
    }
}

#[cfg(test)]
mod tests {
    use super::ViewAction::{Create, Leave, Replace};
    use super::*;

    fn engine(has_view_binding: bool, plain: bool, materialized: bool) -> Capabilities {
        Capabilities {
            has_view_binding,
            recreate_view_on_evaluation: plain,
            recreate_materialized_view_on_evaluation: materialized,
            ..Capabilities::default()
        }
    }

    fn view(materialized: bool) -> ViewOptions {
        ViewOptions { materialized, ..ViewOptions::default() }
    }

    #[test]
    fn only_a_routine_interval_depends_on_the_engine() {
        for (capabilities, plain, materialized) in [
            (engine(false, false, false), Leave, Leave),
            (engine(true, true, true), Leave, Leave),
            (engine(false, false, true), Leave, Replace),
            (Capabilities::default(), Replace, Replace),
        ] {
            for (options, routine) in [(view(false), plain), (view(true), materialized)] {
                let situations = [Situation::Missing, Situation::Changed, Situation::FirstInsert, Situation::Routine];
                let actions = situations.map(|situation| decide(situation, &options, &capabilities));
                assert_eq!(actions, [Create, Replace, Replace, routine]);
            }
        }
    }

    #[test]
    fn a_model_overrides_the_connection() {
        let plain = ViewOptions { recreate_view_on_evaluation: Some(true), ..view(false) };
        let materialized = ViewOptions { recreate_materialized_view_on_evaluation: Some(false), ..view(true) };
        assert_eq!(decide(Situation::Routine, &plain, &engine(false, false, true)), Replace);
        assert_eq!(decide(Situation::Routine, &materialized, &engine(false, false, true)), Leave);
    }
}
