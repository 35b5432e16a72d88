//! What the conformance suite does not reach: the protocol on a loopback server, and logins and more on a real Trino.

#[cfg(test)]
mod keys;
#[cfg(test)]
mod oauth;
#[cfg(test)]
mod protocol;
#[cfg(test)]
mod server;

use std::sync::Arc;

use serde_json::Value;
use sqlweir_core::Result;
use sqlweir_core::adapter::{Adapter, Driver, Settings};

/// Opens the adapter with some keys, and more over them.
fn open(keys: &Value, more: &Value) -> Result<Arc<dyn Adapter>> {
    let keys = [keys, more].into_iter().filter_map(Value::as_object).flatten();
    let keys = keys.map(|(key, value)| (key.clone(), value.clone())).collect();
    sqlweir_trino::Trino.open(&Settings::new("trino", keys, "."))
}
