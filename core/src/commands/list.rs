//! `ls`: the models of the project's files, or of an environment.

use std::collections::BTreeSet;

use super::{Commands, models_of};
use crate::model::Kind;
use crate::snapshot::{Layout, Node};
use crate::stages::audits;
use crate::{ObjectName, Result};

/// The options of `sqlweir ls`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListOptions {
    /// Selectors for the models to list, or else all.
    pub select: Vec<String>,
    /// List this environment as it was planned, rather than the project's files as they are.
    pub environment: Option<String>,
}

/// What a scheduler has to know of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedModel {
    /// Its name.
    pub model: ObjectName,
    /// A selector that picks it alone.
    pub selector: String,
    /// Its kind, such as `FULL`.
    pub kind: &'static str,
    /// The file that defines it.
    pub path: String,
    /// The models that it reads, whether or not they are listed.
    pub parents: Vec<ObjectName>,
    /// The models that a run computes before it: its parents, and those that its audits read.
    pub after: Vec<ObjectName>,
    /// The tables that it reads and that are no models.
    pub sources: Vec<ObjectName>,
    /// When it is due.
    pub cron: String,
    /// The time zone of `cron`, if it has one.
    pub cron_tz: Option<String>,
    /// The length of its intervals, such as `day`.
    pub interval_unit: &'static str,
    /// Its owner.
    pub owner: Option<String>,
    /// Its description.
    pub description: Option<String>,
    /// Its tags.
    pub tags: Vec<String>,
    /// The audits that it applies. A name can occur more than once.
    pub audits: Vec<ListedAudit>,
}

/// An audit that a model applies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedAudit {
    /// Its name.
    pub audit: String,
    /// Whether a failure holds back a write.
    pub blocking: bool,
}

impl Commands {
    pub(crate) fn list(&self, options: &ListOptions) -> Result<Vec<ListedModel>> {
        let models = match options.environment.as_deref() {
            None => self.files()?.models.clone(),
            given => {
                let name = self.environment_name(given)?;
                let state = self.engine.store.load(&[&name])?;
                let environment = state.environment(&name)?;
                models_of(environment, &self.definitions(environment)?)?
            }
        };
        let selected = self.select(&options.select, &models)?;
        let layout = Layout::unplaced(&models);
        let nodes = layout.nodes.iter().zip(audits::order(&layout).after);
        let chosen = nodes.filter(|(node, _)| selected.is_empty() || selected.contains(node.name()));
        Ok(chosen.map(|(node, after)| self.listed(node, &after, &layout)).collect())
    }

    fn listed(&self, node: &Node, after: &[usize], layout: &Layout) -> ListedModel {
        let model = &node.model;
        let names = self.engine.names();
        let named = |indices: &[usize]| {
            let sorted: BTreeSet<_> = indices.iter().map(|&index| layout.nodes[index].name().clone()).collect();
            Vec::from_iter(sorted)
        };
        let audits =
            model.audits.iter().map(|audit| ListedAudit { audit: audit.name.clone(), blocking: audit.blocking });
        ListedModel {
            model: model.name.clone(),
            selector: match model.kind {
                Kind::Audit => names.dialect.quote(model.name.name()),
                _ => names.written(&model.name),
            },
            kind: model.kind.name(),
            path: model.header.path.to_string(),
            parents: named(&node.parents),
            after: named(after),
            sources: model.reads.iter().filter(|name| layout.position(name).is_none()).cloned().collect(),
            cron: model.schedule.cron.clone(),
            cron_tz: model.schedule.cron_tz.clone(),
            interval_unit: model.schedule.unit.name(),
            owner: model.about.owner.clone(),
            description: model.about.description.clone(),
            tags: model.about.tags.clone(),
            audits: audits.collect(),
        }
    }
}
