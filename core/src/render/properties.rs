//! The properties that a model hands on to the warehouse, as they are for one table at one time.

use super::Renderer;
use crate::adapter::Storage;
use crate::base::source::Fragment;
use crate::macros::{self, RuntimeStage};
use crate::project::models::storage;
use crate::snapshot::Node;
use crate::{ObjectName, Result};

type Pairs = Vec<(String, String)>;

impl Renderer<'_> {
    /// How the model's table or view of that name is stored.
    pub(crate) fn storage(&self, node: &Node, table: &ObjectName) -> Result<Storage> {
        let mut stored = node.model.storage.clone();
        let lists = &node.model.late_properties.physical;
        if let Some(mut late) = self.late_pairs(node, lists, RuntimeStage::Creating, table)? {
            let is_given = |name: &String| late.iter().any(|(given, _)| given == name);
            stored.properties.retain(|(name, _)| storage::FORMATS.contains(&name.as_str()) && !is_given(name));
            late.append(&mut stored.properties);
            stored.properties = late;
        }
        Ok(stored)
    }

    pub(crate) fn virtual_properties(&self, node: &Node, view: &ObjectName) -> Result<Pairs> {
        let late = self.late_pairs(node, &node.model.late_properties.published, RuntimeStage::Promoting, view)?;
        Ok(late.unwrap_or_else(|| node.model.virtual_properties.clone()))
    }

    pub(crate) fn session_properties(&self, node: &Node) -> Result<Pairs> {
        let lists = &node.model.late_properties.session;
        let late = self.late_pairs(node, lists, RuntimeStage::Evaluating, self.physical_name(node))?;
        Ok(late.unwrap_or_else(|| node.model.session_properties.clone()))
    }

    pub(super) fn physical_name<'n>(&'n self, node: &'n Node) -> &'n ObjectName {
        self.table(node).map_or(node.name(), |table| &table.name)
    }

    fn late_pairs(
        &self,
        node: &Node,
        lists: &[Fragment],
        stage: RuntimeStage,
        this: &ObjectName,
    ) -> Result<Option<Pairs>> {
        if lists.is_empty() {
            return Ok(None);
        }
        self.in_context(node, &node.model.late_properties.macros, stage, this, |context| {
            let pairs = |list: &Fragment| {
                storage::expanded_pairs(macros::expand(list, context)?.sql, list.start(), context.names.dialect)
            };
            Ok(Some(storage::merge(lists.iter().map(pairs).collect::<Result<Vec<_>>>()?)))
        })
    }
}
