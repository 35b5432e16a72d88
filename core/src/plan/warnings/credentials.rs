//! A variable is a part of each definition that uses it, so a credential in one is stored.

use crate::Error;
use crate::base::secrets::Expanded;
use crate::project::config::Config;
use crate::snapshot::Layout;
use crate::stages::Intent;

/// One warning for each credential, at the first changed model that would store it.
pub(super) fn stored(layout: &Layout, intent: &Intent, config: &Config) -> Vec<Error> {
    let warning = |credential: &Expanded| {
        let mut changed = layout.nodes.iter().filter(|node| intent.changed.contains(node.name()));
        changed.find_map(|node| {
            let (variable, _) = node.model.macros.variables.iter().find(|(_, value)| credential.is_in(value))?;
            let message = format!(
                "{} uses the variable `{variable}`, so the state will hold the value of `{}`",
                node.name(),
                credential.name()
            );
            let hint = "if that is a secret, give it to the warehouse in the connection or in `before_all`";
            let place = super::place(&node.model.query, variable).unwrap_or_else(|| node.model.header.start());
            Some(Error::project(message).with_hint(hint).at(place))
        })
    };
    config.expanded.iter().filter(|expanded| expanded.is_credential()).filter_map(warning).collect()
}
