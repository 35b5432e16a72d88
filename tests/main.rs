//! End-to-end tests: they drive sqlweir as a user does, and then look in the warehouse.
//!
//! Those under `on_each_engine!` run on DuckDB, and also on PostgreSQL when `cargo xtask test` has started one.

#![allow(clippy::expect_used, clippy::panic, clippy::print_stderr, clippy::unwrap_used)]

#[macro_use]
mod support;

mod adopt;
mod audits;
mod bad_input;
#[cfg(feature = "check-warehouse")]
mod check_warehouse;
mod commands;
#[cfg(unix)]
mod dag;
mod dialects;
#[cfg(feature = "lsp")]
mod editor;
mod environments;
mod everyday;
mod external_models;
mod first_steps;
mod format;
mod gateways;
mod impact;
mod kinds;
mod lineage;
mod listeners;
mod logs;
mod manual;
mod messages;
mod model_files;
mod mysql;
mod operations;
mod output;
mod projects;
mod properties;
mod pull_request;
mod python;
mod reuse;
mod safety;
mod saved_plans;
mod scheduling;
mod settings;
mod shown_text;
mod simulation;
mod statements;
mod table_diff;
mod truth;
mod undo;
mod unit_tests;
mod warnings;
mod widening;
