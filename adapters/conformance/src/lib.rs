//! The test suite that every sqlweir adapter runs against its engine.
//!
//! Give the adapter's crate a test target without the standard harness (`[[test]]`, `name = "conformance"`,
//! `harness = false`), and run the suite from its `main`:
//!
//! ```no_run
//! # fn driver() -> std::sync::Arc<dyn sqlweir_core::adapter::Driver> { unimplemented!() }
//! fn main() -> std::process::ExitCode {
//!     sqlweir_conformance::Suite::new(driver()).run()
//! }
//! ```
//!
//! The connection's keys are a JSON object in `SQLWEIR_TEST_<NAME>`, where `NAME` is the driver's name in upper case,
//! or come from [`Suite::embedded`]. Without either, every case is reported as skipped.
//!
//! Each case works in schemas whose names start with `sqlweir_test_` and a random part, and drops them afterwards.

mod cases;
mod check;
mod outcome;
mod project;
mod scratch;
mod suite;
#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use check::{Check, Finding, Verdict};
pub use project::{Batch, Project};
pub use serde_json::json;
pub use suite::{Suite, run};
