//! The server of the tests: Redshift, or PostgreSQL behind a relay.

#[path = "relay.rs"]
mod relay;

use serde_json::Value;
use sqlweir_core::adapter::{Access, Driver, Settings};
use sqlweir_redshift::Redshift;

pub(crate) use self::relay::Sent;

/// The keys in `SQLWEIR_TEST_REDSHIFT`, if it is set. If they lead to PostgreSQL, they now do so through a relay.
pub(crate) fn server() -> Option<(Value, Option<Sent>)> {
    let keys = std::env::var("SQLWEIR_TEST_REDSHIFT").ok().filter(|keys| !keys.is_empty())?;
    let mut keys: Value = serde_json::from_str(&keys).unwrap();
    let adapter = Redshift.open(&Settings::new("redshift", keys.as_object().unwrap().clone(), ".")).unwrap();
    let version = adapter.connect(Access::Read).unwrap().query("SELECT version()").unwrap();
    if format!("{version:?}").contains("Redshift") {
        return Some((keys, None));
    }
    let sent = relay::interpose(&mut keys);
    Some((keys, Some(sent)))
}
