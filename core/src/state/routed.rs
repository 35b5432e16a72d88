//! Schemas and operations that know their gateway. Those of the selected one, `None`, are stored without it.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};

use crate::SchemaName;
use crate::adapter::Operation;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored<T> {
    Elsewhere { gateway: String, there: T },
    Selected(T),
}

impl<T> Stored<T> {
    fn new(gateway: Option<String>, there: T) -> Self {
        match gateway {
            Some(gateway) => Self::Elsewhere { gateway, there },
            None => Self::Selected(there),
        }
    }

    fn into_parts(self) -> (Option<String>, T) {
        match self {
            Self::Elsewhere { gateway, there } => (Some(gateway), there),
            Self::Selected(here) => (None, here),
        }
    }
}

/// A schema of a gateway.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Stored<SchemaName>", into = "Stored<SchemaName>")]
pub(crate) struct Home {
    pub(crate) gateway: Option<String>,
    pub(crate) schema: SchemaName,
}

impl Home {
    pub(crate) fn new(gateway: Option<&str>, schema: &SchemaName) -> Self {
        Self { gateway: gateway.map(str::to_owned), schema: schema.clone() }
    }
}

impl std::fmt::Display for Home {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.schema)?;
        self.gateway.iter().try_for_each(|gateway| write!(f, " on the gateway `{gateway}`"))
    }
}

impl From<Stored<SchemaName>> for Home {
    fn from(stored: Stored<SchemaName>) -> Self {
        let (gateway, schema) = stored.into_parts();
        Self { gateway, schema }
    }
}

impl From<Home> for Stored<SchemaName> {
    fn from(home: Home) -> Self {
        Self::new(home.gateway, home.schema)
    }
}

/// Operations in order, each with the gateway that carries it out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Stored<Operation>>", into = "Vec<Stored<Operation>>")]
pub(crate) struct Routed {
    gateways: Vec<Option<String>>,
    operations: Vec<Operation>,
}

impl Routed {
    pub(crate) fn add(&mut self, gateway: Option<&str>, operations: impl IntoIterator<Item = Operation>) {
        self.operations.extend(operations);
        self.gateways.resize(self.operations.len(), gateway.map(str::to_owned));
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.gateways.append(&mut later.gateways);
        self.operations.append(&mut later.operations);
    }

    pub(crate) fn each(&self) -> impl Iterator<Item = (Option<&str>, &Operation)> {
        self.gateways.iter().map(Option::as_deref).zip(&self.operations)
    }

    /// The places of the operations, cut wherever the gateway changes.
    pub(crate) fn legs(&self) -> Vec<(Option<String>, Range<usize>)> {
        let mut end = 0;
        let legs = self.gateways.chunk_by(|left, right| left == right).map(|leg| {
            end += leg.len();
            (leg[0].clone(), end - leg.len()..end)
        });
        legs.collect()
    }

    /// Whether the selected gateway carries out all of them.
    pub(crate) fn stays(&self) -> bool {
        self.gateways.iter().all(Option::is_none)
    }

    /// Puts each gateway's together, in the order that they had.
    pub(crate) fn group(&mut self) {
        let mut pairs = std::mem::take(self).into_pairs();
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        (self.gateways, self.operations) = pairs.into_iter().unzip();
    }

    pub(crate) fn reverse(&mut self) {
        self.gateways.reverse();
        self.operations.reverse();
    }

    fn into_pairs(self) -> Vec<(Option<String>, Operation)> {
        self.gateways.into_iter().zip(self.operations).collect()
    }
}

impl Deref for Routed {
    type Target = [Operation];

    fn deref(&self) -> &[Operation] {
        &self.operations
    }
}

impl From<Vec<Stored<Operation>>> for Routed {
    fn from(stored: Vec<Stored<Operation>>) -> Self {
        let (gateways, operations) = stored.into_iter().map(Stored::into_parts).unzip();
        Self { gateways, operations }
    }
}

impl From<Routed> for Vec<Stored<Operation>> {
    fn from(routed: Routed) -> Self {
        routed.into_pairs().into_iter().map(|(gateway, operation)| Stored::new(gateway, operation)).collect()
    }
}
