//! A `physical_version` that does not name the model's table.

use crate::Error;
use crate::engine::Engine;
use crate::snapshot::Node;
use crate::stages::Stages;

pub(super) fn unmet(engine: &Engine, stages: &Stages) -> Vec<Error> {
    let warning = |node: &Node| {
        let pin = node.model.physical_version.as_ref()?;
        let table = stages.table(node).filter(|table| table.preview.is_none())?;
        let ending = engine.names().dialect.fold_unquoted(&format!("__{pin}"));
        let is_met = table.name.name().ends_with(&ending)
            || engine.target().naming.of(&node.model).pinned(node.name(), pin).as_ref() == Some(&table.name);
        let message = || format!("its table is {}, which `physical_version` does not name", table.name);
        (!is_met).then(|| {
            super::in_header(node, "physical_version", message())
                .with_hint("a table keeps the name that it was built with, and two versions never share one")
        })
    };
    stages.layout.nodes.iter().filter_map(warning).collect()
}
