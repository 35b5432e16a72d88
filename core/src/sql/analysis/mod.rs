//! What a query's rows and columns are computed from, and so what a change reaches.
//!
//! A query is resolved into a digest for its rows and one for each column. A digest covers the expression and all that
//! its names could mean, so equal digests prove equal data. A query that is not fully understood is not resolved at all.

mod blame;
mod expression;
mod from;
mod functions;
mod impact;
mod lineage;
mod parse;
mod query;
mod reads;
mod relation;
mod resolver;
mod scope;
mod select;
mod steady;
#[cfg(test)]
mod tests;

pub(crate) use blame::blame;
pub(crate) use impact::{Effect, Impact, Upstream, impact};
pub(crate) use lineage::{Traced, UnknownColumn, lineage, traced, unknown_columns};
pub(crate) use reads::{columns_read, copied_from};
pub(crate) use steady::steady_reads;
