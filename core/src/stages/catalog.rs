//! What the warehouse holds, as opposed to what the state says that it holds.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::adapter::{Dialect, ObjectKind, Schema};
use crate::{ObjectName, SchemaName};

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    schemas: HashSet<SchemaName>,
    objects: HashMap<ObjectName, ObjectKind>,
    /// What the other gateways hold.
    others: HashMap<String, Catalog>,
}

impl Catalog {
    pub(crate) fn new(schemas: Vec<Schema>, dialect: &Dialect) -> Self {
        let mut catalog = Self::default();
        for schema in schemas {
            let objects =
                schema.objects.iter().map(|(name, kind)| (schema.name.object(&dialect.fold_quoted(name)), *kind));
            catalog.objects.extend(objects);
            catalog.schemas.insert(schema.name);
        }
        catalog
    }

    pub(crate) fn add_gateway(&mut self, gateway: Option<&str>, found: Self) {
        match gateway {
            Some(name) => drop(self.others.insert(name.to_owned(), found)),
            None => *self = Self { others: std::mem::take(&mut self.others), ..found },
        }
    }

    /// That of a gateway. `None` is the selected one.
    pub(crate) fn on(&self, gateway: Option<&str>) -> &Self {
        static EMPTY: LazyLock<Catalog> = LazyLock::new(Catalog::default);
        gateway.map_or(self, |name| self.others.get(name).unwrap_or(&EMPTY))
    }

    pub(crate) fn has_schema(&self, name: &SchemaName) -> bool {
        self.schemas.contains(name)
    }

    pub(crate) fn kind(&self, name: &ObjectName) -> Option<ObjectKind> {
        self.objects.get(name).copied()
    }

    /// The schemas that exist and hold nothing.
    pub(crate) fn empty_schemas(&self) -> Vec<SchemaName> {
        let used: HashSet<_> = self.objects.keys().map(ObjectName::schema).collect();
        self.schemas.iter().filter(|schema| !used.contains(schema)).cloned().collect()
    }
}
