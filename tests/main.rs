//! End-to-end tests: they drive sqlweir as a user does, and then look in the warehouse.
//!
//! Those under `on_each_engine!` run on DuckDB, and also on PostgreSQL when `cargo xtask test` has started one.

#![allow(clippy::expect_used, clippy::panic, clippy::print_stderr, clippy::unwrap_used)]

#[macro_use]
mod support;

#[cfg(unix)]
mod dag;
mod environments;
mod everyday;
mod lineage;
mod safety;
mod simulation;
mod table_diff;
mod external_models;
mod unit_tests;
mod audits;
mod kinds;
mod model_files;
mod impact;
mod output;
mod saved_plans;
mod undo;
