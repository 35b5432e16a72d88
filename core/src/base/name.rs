//! Names of schemas, tables and views.
//!
//! Each part is held as the warehouse stores it: without quotes, and with the dialect's case rules applied. A name
//! without a catalog is in the connection's default catalog, so state does not depend on what that is called.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The name of a schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SchemaName {
    catalog: Option<Arc<str>>,
    name: Arc<str>,
}

impl SchemaName {
    /// Names a schema. `None` stands for the default catalog.
    pub fn new(catalog: Option<&str>, name: &str) -> Self {
        Self { catalog: catalog.map(Arc::from), name: name.into() }
    }

    /// The catalog, unless it is the default one.
    pub fn catalog(&self) -> Option<&str> {
        self.catalog.as_deref()
    }

    /// The schema's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names a table or view in this schema.
    pub fn object(&self, name: &str) -> ObjectName {
        ObjectName { schema: self.clone(), name: name.into() }
    }
}

/// The name of a table, a view or a model.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    schema: SchemaName,
    name: Arc<str>,
}

impl ObjectName {
    /// Names an object in the default catalog.
    pub fn new(schema: &str, name: &str) -> Self {
        SchemaName::new(None, schema).object(name)
    }

    /// The schema that holds it.
    pub fn schema(&self) -> &SchemaName {
        &self.schema
    }

    /// The object's own name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

// The displayed form is also the stored form, and a part of fingerprints: it must not change.
fn write_part(f: &mut fmt::Formatter<'_>, part: &str) -> fmt::Result {
    if part.is_empty() || part.contains(['.', '"', ' ']) {
        write!(f, "\"{}\"", part.replace('"', "\"\""))
    } else {
        f.write_str(part)
    }
}

fn read_parts(text: &str) -> Vec<Cow<'_, str>> {
    if !text.contains('"') {
        return text.split('.').map(Cow::Borrowed).collect();
    }
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut quoted = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if quoted && characters.next_if_eq(&'"').is_some() => part.push('"'),
            '"' => quoted = !quoted,
            '.' if !quoted => parts.push(std::mem::take(&mut part).into()),
            _ => part.push(character),
        }
    }
    parts.push(part.into());
    parts
}

impl fmt::Display for SchemaName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(catalog) = &self.catalog {
            write_part(f, catalog)?;
            f.write_str(".")?;
        }
        write_part(f, &self.name)
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A standalone audit has no schema.
        if self.schema.catalog.is_some() || !self.schema.name.is_empty() {
            write!(f, "{}.", self.schema)?;
        }
        write_part(f, &self.name)
    }
}

impl Serialize for SchemaName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for ObjectName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for SchemaName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match read_parts(&String::deserialize(deserializer)?).as_slice() {
            [name] => Ok(Self::new(None, name)),
            [catalog, name] => Ok(Self::new(Some(catalog), name)),
            _ => Err(serde::de::Error::custom("expected [catalog.]schema")),
        }
    }
}

impl<'de> Deserialize<'de> for ObjectName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match read_parts(&String::deserialize(deserializer)?).as_slice() {
            [name] => Ok(Self::new("", name)),
            [schema, name] => Ok(Self::new(schema, name)),
            [catalog, schema, name] => Ok(SchemaName::new(Some(catalog), schema).object(name)),
            _ => Err(serde::de::Error::custom("expected [catalog.]schema.name")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn any_name_survives_being_stored(
            catalog in proptest::option::of("[a.\" é]{0,4}"), schema in "[a.\" é]{0,4}", name in "[a.\" é]{0,4}",
        ) {
            let name = SchemaName::new(catalog.as_deref(), &schema).object(&name);
            let stored = serde_json::to_string(&name).unwrap();
            prop_assert_eq!(serde_json::from_str::<ObjectName>(&stored).unwrap(), name);
        }
    }
}
