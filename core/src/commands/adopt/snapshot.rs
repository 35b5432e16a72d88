//! The parts of SQLMesh's stored snapshots that adoption reads, and the table that each one names.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::words::is_word_character;
use crate::project::config::VirtualMode;
use crate::sql::Names;
use crate::{ObjectName, SchemaName};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Fingerprint {
    data_hash: String,
    metadata_hash: String,
    parent_data_hash: String,
    parent_metadata_hash: String,
}

impl Fingerprint {
    /// The key of its snapshot in the state's tables.
    pub(super) fn identifier(&self) -> String {
        let hashes = [&self.data_hash, &self.metadata_hash, &self.parent_data_hash, &self.parent_metadata_hash];
        crc32fast::hash(hashes.map(String::as_str).join(";").as_bytes()).to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Version {
    pub(super) fingerprint: Fingerprint,
    pub(super) version: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Parent {
    pub(super) name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Convention {
    #[default]
    SchemaAndTable,
    TableOnly,
    HashMd5,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(super) struct Snapshot {
    /// In full, and quoted.
    pub(super) name: String,
    pub(super) fingerprint: Fingerprint,
    pub(super) version: String,
    /// The definition: a model's properties by name, with its SQL.
    pub(super) node: Map<String, Value>,
    #[serde(default)]
    pub(super) parents: Vec<Parent>,
    #[serde(default)]
    pub(super) effective_from: Option<Value>,
    #[serde(default)]
    previous_versions: Vec<Version>,
    #[serde(default)]
    physical_schema: Option<String>,
    #[serde(default)]
    base_table_name_override: Option<String>,
    #[serde(default)]
    table_naming_convention: Convention,
}

impl Snapshot {
    pub(super) fn property(&self, name: &str) -> &Value {
        self.node.get(name).unwrap_or(&Value::Null)
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.property(name).as_str().unwrap_or_default()
    }

    /// The entries of a property that is a mapping.
    pub(super) fn entries(&self, name: &str) -> BTreeMap<&str, &Value> {
        self.property(name).as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value)).collect()
    }

    pub(super) fn kind(&self) -> &str {
        self.property("kind")["name"].as_str().unwrap_or_default()
    }

    pub(super) fn is_audit(&self) -> bool {
        self.text("source_type") == "audit"
    }

    pub(super) fn has_table(&self) -> bool {
        !self.is_audit() && !["EMBEDDED", "EXTERNAL"].contains(&self.kind())
    }

    /// The gateway that computed it, unless that is the selected one.
    pub(super) fn gateway(&self, selected: &str) -> Option<String> {
        let named = self.text("gateway").to_lowercase();
        // An external model names the gateway whose projects see it.
        (self.kind() != "EXTERNAL" && !named.is_empty() && named != selected).then_some(named)
    }

    pub(super) fn mode(&self) -> VirtualMode {
        VirtualMode::deserialize(self.property("virtual_environment_mode")).unwrap_or_default()
    }

    /// Whether it kept its table through a change upstream, after which a view can still read its parents' old tables.
    pub(super) fn outlived_parents(&self) -> bool {
        self.previous_versions.iter().any(|earlier| {
            earlier.version == self.version && earlier.fingerprint.parent_data_hash != self.fingerprint.parent_data_hash
        })
    }

    pub(super) fn model(&self, names: Names<'_>) -> Option<ObjectName> {
        object(&self.name, names)
            .filter(|_| parts(&self.name).len() > 1 || !(self.is_audit() || self.kind() == "EXTERNAL"))
    }

    /// The table or view that prod reads for it.
    pub(super) fn table(&self, names: Names<'_>) -> Option<ObjectName> {
        let model = self.model(names).filter(|_| self.has_table())?;
        if self.mode() == VirtualMode::DevOnly {
            return Some(model);
        }
        let [schema, name] = self.physical_name()?.map(|part| names.dialect.fold_quoted(&part));
        Some(SchemaName::new(model.schema().catalog(), &schema).object(&name))
    }

    /// The schema and the name, before any case rules.
    fn physical_name(&self) -> Option<[String; 2]> {
        let full = parts(&self.name);
        let (catalog, own) = full.split_at(full.len().saturating_sub(2));
        let schema = [self.physical_schema.as_deref().unwrap_or_default(), self.text("physical_schema_override")];
        let schema = schema.into_iter().find(|schema| !schema.is_empty());
        let own_schema = if let [schema, _] = own { schema.as_str() } else { "default" };
        let schema = schema.map_or_else(|| format!("sqlmesh__{own_schema}"), str::to_owned);

        let base = self.base_table_name_override.as_deref().map_or_else(|| own.to_vec(), parts);
        let count = if self.table_naming_convention == Convention::TableOnly { 1 } else { 2 };
        let stem = base[base.len().saturating_sub(count)..].join("__");
        let name = format!("{}__{}", stem.replace(|found: char| !found.is_ascii_alphanumeric(), "_"), self.version);
        if self.table_naming_convention != Convention::HashMd5 {
            return Some([schema, name]);
        }
        let spelt: Vec<_> = catalog.iter().chain([&schema, &name]).map(|part| quoted_if_odd(part)).collect();
        let hash: String = Md5::digest(spelt.join(".")).iter().map(|byte| format!("{byte:02x}")).collect();
        Some([schema, format!("sqlmesh_md5__{hash}")])
    }
}

/// A name in the state. One without a schema is taken for a model's.
fn object(stored: &str, names: Names<'_>) -> Option<ObjectName> {
    let mut parts: Vec<_> = parts(stored).iter().map(|part| names.dialect.fold_quoted(part)).collect();
    if parts.len() == 1 {
        parts.insert(0, names.default_schema());
    }
    names.object(&parts)
}

/// The parts of a name in the state, where quotes are double ones whatever the warehouse.
pub(super) fn parts(name: &str) -> Vec<String> {
    let tokens = crate::sql::lexer::tokenize(name, &Default::default());
    let identifiers = tokens.iter().filter(|token| !token.is("."));
    identifiers.map(|token| token.unquoted(&Default::default()).unwrap_or_else(|| token.text.to_owned())).collect()
}

fn quoted_if_odd(part: &str) -> String {
    let is_plain = part.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && part.chars().all(is_word_character);
    if is_plain { part.to_owned() } else { format!("\"{}\"", part.replace('"', "\"\"")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn table(convention: &str, name: &str, node: Value) -> String {
        let hashes =
            json!({"data_hash": "1", "metadata_hash": "2", "parent_data_hash": "0", "parent_metadata_hash": "0"});
        let snapshot = json!({
            "name": name, "fingerprint": hashes, "version": "77", "node": node, "table_naming_convention": convention,
        });
        Snapshot::deserialize(snapshot).unwrap().physical_name().unwrap().join(".")
    }

    #[test]
    fn each_convention_names_the_table() {
        let name = r#""db"."city"."bus.stops""#;
        let mapped = json!({"physical_schema_override": "store"});
        assert_eq!(table("schema_and_table", name, json!({})), "sqlmesh__city.city__bus_stops__77");
        assert_eq!(table("table_only", name, mapped.clone()), "store.bus_stops__77");
        assert_eq!(table("hash_md5", name, mapped), "store.sqlmesh_md5__8686859aed38d66978555e8f4003c451");
    }
}
