//! Chooses the gateway, and gives each of its settings or else the project's.

use std::path::Path;

use super::{ConnectionConfig, Report, Variables, keys};
use crate::project::yaml::Node;
use crate::{Error, Result};

pub(super) struct Gateway<'a> {
    pub(super) name: String,
    pub(super) node: Option<&'a Node>,
    tree: &'a Node,
}

/// Every gateway by lower-case name. One whose keys stand directly under `gateways` has an empty name.
pub(super) fn all(tree: &Node) -> Result<Vec<(String, &Node)>> {
    let Some(gateways) = tree.get("gateways") else { return Ok(Vec::new()) };
    let entries = gateways.entries()?;
    if !entries.is_empty() && entries.iter().all(|entry| keys::GATEWAY.contains(&entry.key.as_str())) {
        return Ok(vec![(String::new(), gateways)]);
    }
    Ok(entries.iter().map(|entry| (entry.key.to_lowercase(), &entry.value)).collect())
}

impl<'a> Gateway<'a> {
    pub(super) fn select(tree: &'a Node, asked: Option<&str>) -> Result<Self> {
        let gateways = all(tree)?;
        let default = tree.get("default_gateway");
        let default_name = default.map(Node::text).transpose()?.filter(|name| !name.is_empty());
        let Some(name) = asked.or(default_name).map(str::to_lowercase) else {
            let first = gateways.iter().find(|(name, _)| name.is_empty()).or(gateways.first());
            let name = first.map(|(name, _)| name.clone()).unwrap_or_default();
            return Ok(Self { name, node: first.map(|(_, node)| *node), tree });
        };
        let mut matching = gateways.iter().filter(|(candidate, _)| *candidate == name).map(|(_, node)| *node);
        match (matching.next(), matching.next()) {
            (Some(node), None) => Ok(Self { name, node: Some(node), tree }),
            (_, Some(twin)) => Err(twin.error("two gateways have names that differ only in case")),
            (None, None) => {
                let names: Vec<_> = gateways.iter().map(|(name, _)| name.as_str()).filter(|n| !n.is_empty()).collect();
                let error = match default.filter(|_| asked.is_none()) {
                    Some(node) if node.location().text.is_none() => node.error("`default_gateway` names no gateway"),
                    Some(node) => node.error(format!("there is no gateway `{name}`")),
                    None => Error::usage(format!("there is no gateway `{name}`")),
                };
                let hint = match names.as_slice() {
                    [] => "add it under `gateways` in config.yaml".to_owned(),
                    names => format!("the gateways are {}", names.join(", ")),
                };
                Err(error.with_hint(hint).suggest(&name, names))
            }
        }
    }

    pub(super) fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    fn own(&self, key: &str) -> Option<&'a Node> {
        self.node?.get(key)
    }

    /// The project's value and then the gateway's, of a key that both can have.
    fn both(&self, key: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.tree.get(key).into_iter().chain(self.own(key))
    }

    pub(super) fn connection(&self, root: &Path, dialect: Option<&str>, report: &mut Report) -> ConnectionConfig {
        if let Some(node) = self.own("connection").or(self.tree.get("default_connection")) {
            return ConnectionConfig::read(node, root, report);
        }
        if dialect.is_none() && report.errors.is_empty() {
            let hint = "give a gateway a `connection`, and set `dialect` under `model_defaults`";
            report.errors.push(Error::project("the configuration has no connection and no dialect").with_hint(hint));
        }
        ConnectionConfig::bare(dialect.and_then(|text| text.split(',').next()).unwrap_or_default().trim(), root)
    }

    pub(super) fn state_connection(&self) -> Option<&'a Node> {
        self.own("state_connection")
    }

    pub(super) fn test_connection(&self) -> Option<&'a Node> {
        self.own("test_connection").or(self.tree.get("default_test_connection"))
    }

    pub(super) fn scheduler(&self) -> Option<&'a Node> {
        self.own("scheduler").or(self.tree.get("default_scheduler"))
    }

    pub(super) fn state_schema(&self, report: &mut Report) -> String {
        let name = self.own("state_schema").and_then(|node| report.keep(node.text()));
        name.filter(|name| !name.is_empty()).unwrap_or("sqlweir").to_owned()
    }

    pub(super) fn variables(&self, report: &mut Report) -> Variables {
        let entries = self.both("variables").filter_map(|node| report.keep(node.entries())).flatten();
        let variables = entries.map(|entry| (entry.key.to_lowercase(), entry.value.to_json()));
        variables.chain([("gateway".to_owned(), self.name.clone().into())]).collect()
    }

    /// The dialect, and the other defaults.
    pub(super) fn model_defaults(&self, report: &mut Report) -> (Option<String>, Vec<(String, Node)>) {
        let mut defaults: Vec<(String, Node)> = Vec::new();
        let entries = self.both("model_defaults").flat_map(|node| node.entries().unwrap_or_default());
        for entry in entries.filter(|entry| keys::MODEL_DEFAULTS.contains(&entry.key.as_str())) {
            defaults.retain(|(key, _)| *key != entry.key);
            defaults.extend((!entry.value.is_null()).then(|| (entry.key.clone(), entry.value.clone())));
        }
        let node = defaults.extract_if(.., |(key, _)| key == "dialect").last();
        let dialect = node.and_then(|(_, node)| report.keep(node.text().map(|text| text.trim().to_lowercase())));
        (dialect.filter(|text| !text.is_empty()), defaults)
    }
}
