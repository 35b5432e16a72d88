//! A client of PostgreSQL's protocol that speaks in core's types.

mod endpoint;
mod error;
mod revocation;
mod session;
mod tls;

pub use endpoint::Endpoint;
pub use session::Session;

/// A string literal, for a session with `standard_conforming_strings`.
pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(crate) fn text_array<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| literal(item.as_ref())).collect();
    format!("ARRAY[{}]::text[]", items.join(", "))
}
