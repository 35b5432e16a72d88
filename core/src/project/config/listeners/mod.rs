//! Who is told of plans and runs. Core reads the settings, and `sqlweir-listeners` sends. It has no stable API.
//!
//! These types hold credentials, so they have no `Debug`.

mod lineage;
mod targets;

pub use lineage::OpenLineage;
pub use targets::{Channel, Encryption, Occasion, Smtp, Target};

use super::{Environment, Report};
use crate::adapter::Settings;
use crate::project::yaml::{Node, YamlValue};
use crate::{Error, Result, Secrets};

/// The keys whose lists add up across the sources of configuration.
pub(super) const ADDED_UP: [&str; 2] = ["notification_targets", "users"];

/// A key with one of these in its name holds a credential.
const TELLING_WORDS: [&str; 6] = ["credential", "key", "pass", "secret", "token", "url"];

/// A shorter value in the environment is more likely a switch, such as `true`.
const SHORTEST_LOGIN: usize = 8;

/// The settings of all listeners.
#[derive(Clone)]
pub struct Listeners {
    /// The project's name.
    pub project: Option<String>,
    /// The project's targets, and then its users'.
    pub targets: Vec<Target>,
    /// The user whose targets take the place of the project's.
    pub username: Option<String>,
    /// Where lineage goes.
    pub lineage: Option<OpenLineage>,
    /// The warehouse's connection, after which datasets are named.
    pub connection: Settings,
    /// What to mask in all that is sent.
    pub secrets: Secrets,
    /// Why some are not told, which matters only to a command that would tell them.
    pub warnings: Vec<Error>,
}

impl Listeners {
    pub(super) fn read(tree: &Node, environment: &Environment, connection: &Settings, report: &mut Report) -> Self {
        let mut warnings = Vec::new();
        let username = report.keep(text(tree, "username")).flatten();
        let targets = targets::read(tree, username.as_deref(), report, &mut warnings);
        let lineage = report.keep(lineage::read(tree.get("openlineage"), environment, &mut warnings)).flatten();
        let holders = ["gateways", "default_connection", "notification_targets", "users", "openlineage"];
        let mut values = credentials(holders.iter().filter_map(|key| tree.get(key)).collect());
        values.extend(lineage.iter().flat_map(|lineage| lineage.api_key.iter().chain([&lineage.url])).cloned());
        // An adapter may read its login from the environment.
        let is_telling = |name: &str| ["PASSWORD", "SECRET", "TOKEN"].iter().any(|word| name.contains(word));
        let logins = environment.iter().filter(|(name, value)| is_telling(name) && value.len() >= SHORTEST_LOGIN);
        values.extend(logins.map(|(_, value)| value.clone()));
        Self {
            project: text(tree, "project").ok().flatten(),
            targets,
            username,
            lineage,
            connection: connection.clone(),
            secrets: Secrets::of(&values),
            warnings,
        }
    }

    /// Whether there is nobody to tell, and nothing to warn of.
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty() && self.lineage.is_none() && self.warnings.is_empty()
    }
}

/// The value of a key, unless it is empty or is what an unset environment variable gives.
fn text(node: &Node, key: &str) -> Result<Option<String>> {
    let text = node.get(key).map(Node::text).transpose().map_err(|error| error.context(format!("`{key}`")))?;
    Ok(text.filter(|text| !["", "None"].contains(&text.trim())).map(str::to_owned))
}

fn credentials(mut pending: Vec<&Node>) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        if let YamlValue::List(items) = &node.value {
            pending.extend(items);
        }
        found.extend(node.texts_under("headers").unwrap_or_default().into_iter().map(|(_, value)| value));
        for entry in node.entries().unwrap_or_default() {
            if TELLING_WORDS.iter().any(|word| entry.key.to_lowercase().contains(word)) {
                found.extend(text(node, &entry.key).ok().flatten());
            }
            // The variables that are secret are known by where they came from.
            if !["variables", "model_defaults"].contains(&entry.key.as_str()) {
                pending.push(&entry.value);
            }
        }
    }
    found
}
