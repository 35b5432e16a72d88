//! SQL as text and tokens. Nothing here knows about models or warehouses.

mod casts;
mod cursor;
mod edits;
pub(crate) mod lexer;
mod mend;
mod names;
mod outline;
mod splice;
#[cfg(test)]
mod tests;

pub(crate) use mend::{blank_extras, mend, mend_type};
pub(crate) use names::Names;
pub(crate) use splice::{Reference, Relation, has_star, references, splice};
