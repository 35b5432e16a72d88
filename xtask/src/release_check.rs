//! `cargo xtask release-check`: the checks that compile the workspace many times over, or install much.

use anyhow::Result;

use crate::{dist, faults, schedulers, shell, slim, test};

pub(crate) fn run() -> Result<()> {
    slim::run(&slim::Arguments { feature: None, size: true })?;
    // Only this build compares the schema of `config.yaml` with the keys of every adapter.
    shell::run(&mut shell::cargo(["test", "--package=sqlweir", "--bins", "--features=all-adapters", "config_schema"]))?;
    faults::run()?;
    test::run(&test::Arguments { adapter: Some("trino".into()), rest: Vec::new() })?;
    let out = tempfile::tempdir()?;
    let wheel = dist::run(&dist::Arguments {
        features: None,
        out: out.path().into(),
        no_plugins: true,
        no_extension: false,
        debug: false,
        check: true,
    })?;
    schedulers::run(&schedulers::Arguments { scheduler: None, wheel: Some(wheel) })
}
