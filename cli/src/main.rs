//! The `sqlweir` command: arguments, prompts and terminal output around `sqlweir-core`.

mod arguments;
mod commands;
mod console;
mod diagnostic;
mod drivers;
mod plan_text;

use std::process::ExitCode;

use clap::Parser;

use arguments::Arguments;
use console::Console;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let console = Console::new(arguments.global.ignore_warnings);
    commands::dispatch(arguments, &console).unwrap_or_else(|error| {
        console.error(&error);
        match error.kind() {
            sqlweir_core::ErrorKind::Cancelled => ExitCode::from(console::INTERRUPTED),
            _ => ExitCode::FAILURE,
        }
    })
}
