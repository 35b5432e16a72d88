//! SQL as text and tokens. Nothing here knows about models or warehouses.

pub(crate) mod lexer;
mod names;

pub(crate) use names::Names;
