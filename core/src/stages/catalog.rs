//! What the warehouse holds, as opposed to what the state says that it holds.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::adapter::{Connection, ObjectKind};
use crate::{ObjectName, Result, SchemaName};

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    schemas: HashSet<SchemaName>,
    objects: HashMap<ObjectName, ObjectKind>,
}

impl Catalog {
    pub(crate) fn read(connection: &mut dyn Connection, schemas: BTreeSet<SchemaName>) -> Result<Self> {
        let mut catalog = Self::default();
        if schemas.is_empty() {
            return Ok(catalog);
        }
        for schema in connection.schemas(&Vec::from_iter(schemas))? {
            let dialect = connection.adapter().dialect();
            let objects =
                schema.objects.iter().map(|(name, kind)| (schema.name.object(&dialect.fold_quoted(name)), *kind));
            catalog.objects.extend(objects);
            catalog.schemas.insert(schema.name);
        }
        Ok(catalog)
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
