//! The conformance suite, against the connection in `SQLWEIR_TEST_SKELETON`.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::Suite;
use sqlweir_skeleton::Skeleton;

fn main() -> ExitCode {
    Suite::new(Arc::new(Skeleton)).run()
}
