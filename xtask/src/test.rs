//! `cargo xtask test`: the tests, with the engines that they need.

use anyhow::{Context, Result, ensure};

use crate::engines::ENGINES;
use crate::shell;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Test only this adapter, such as `postgres`
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,
    /// Arguments for `cargo test`, such as a filter
    #[arg(last = true)]
    rest: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let mut tests = shell::cargo(["test", "--no-fail-fast"]);
    let adapter = arguments.adapter.as_deref();
    match adapter {
        Some(name) => {
            ensure!(shell::root().join("adapters").join(name).is_dir(), "there is no crate adapters/{name}");
            tests.args(["--package", &format!("sqlweir-{name}")])
        }
        None => tests.arg("--workspace"),
    };
    let mut running = Vec::new();
    for engine in ENGINES.iter().filter(|engine| adapter.is_none_or(|name| engine.adapters.contains(&name))) {
        let variable = format!("SQLWEIR_TEST_{}", engine.name.to_uppercase());
        if std::env::var_os(&variable).is_some_and(|value| !value.is_empty()) {
            eprintln!("{}: using the connection in {variable}", engine.name);
            continue;
        }
        eprintln!("{}: starting", engine.name);
        let started = (engine.start)().with_context(|| format!("{} did not start", engine.name))?;
        tests.env(variable, started.connection.to_string());
        running.push(started);
    }
    shell::run(tests.args(&arguments.rest))
}
