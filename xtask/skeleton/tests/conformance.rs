//! The conformance suite, linked and loaded, against the connection in `SQLWEIR_TEST_SKELETON`.

use std::process::ExitCode;
use std::sync::Arc;

use sqlweir_conformance::Suite;
use sqlweir_core::Result;
use sqlweir_core::adapter::Driver;
use sqlweir_plugin::Plugin;
use sqlweir_skeleton::Skeleton;

fn suite(driver: Arc<dyn Driver>, label: &str) -> Suite {
    Suite::new(driver).label(label)
}

fn main() -> Result<ExitCode> {
    let loaded = Plugin::under_test("skeleton")?.map(|plugin| suite(Arc::new(plugin), "loaded"));
    Ok(sqlweir_conformance::run([suite(Arc::new(Skeleton), "linked")].into_iter().chain(loaded)))
}
