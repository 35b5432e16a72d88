//! SQL as text and tokens. Nothing here knows about models or warehouses.

pub(crate) mod analysis;
mod bare;
mod casts;
pub(crate) mod columns;
pub(crate) mod cursor;
pub(crate) mod dialect;
mod edits;
mod habits;
pub(crate) mod lexer;
mod names;
mod outline;
pub(crate) mod outputs;
mod plain;
pub(crate) mod recursion;
mod rewrite;
mod spelling;
mod splice;
#[cfg(test)]
mod tests;
pub(crate) mod types;

pub(crate) use bare::qualify;
pub(crate) use names::{GatewayNames, Names, PLACEHOLDER_SCHEMA};
pub(crate) use outputs::{cast_columns, column_names, listed_columns};
pub(crate) use plain::{is_plain, requote};
pub(crate) use rewrite::{blank_extras, cast_type, for_translation, name_outputs, rewrite, rewrite_type};
pub(crate) use spelling::spelling;
pub(crate) use splice::{Reference, Relation, has_star, reads_row_by_row, references, splice, with_catalog};
