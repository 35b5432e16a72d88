//! The `sqlweir` command: arguments, prompts and terminal output around `sqlweir-core`.

mod arguments;
mod commands;
#[cfg(test)]
#[cfg(feature = "duckdb")]
mod config_schema;
mod console;
mod dag;
mod diagnostic;
mod drivers;
mod features;
mod listeners;
mod log;
mod output;
mod plan_text;
mod printable;
mod progress;
mod progress_bar;
#[cfg(test)]
mod reference;
mod test_text;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use sqlweir_core::{Error, ErrorKind};

use arguments::Arguments;
use console::Console;
use output::Format;

/// It also takes the place of `malloc`, with which DuckDB builds its catalog each time it opens a file.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit code for a command line that does not parse.
const MISUSED: u8 = 2;

/// The commands that schedulers run. They leave a log of a failure even if it comes before any write.
const UNATTENDED: [&str; 3] = ["apply", "janitor", "run"];

fn main() -> ExitCode {
    let (name, arguments) = match parse() {
        Ok(parsed) => parsed,
        Err(error) if error.use_stderr() => return misused(&error),
        Err(help) => help.exit(),
    };
    let console = Console::new(arguments.global.output, arguments.global.ignore_warnings);
    let code = commands::dispatch(&name, arguments, &console).unwrap_or_else(|error| {
        console.error(&error);
        if UNATTENDED.contains(&name.as_str()) {
            console.log.keep();
        }
        match error.kind() {
            ErrorKind::Cancelled => ExitCode::from(console::INTERRUPTED),
            _ => ExitCode::FAILURE,
        }
    });
    console.log.failure().iter().for_each(|failure| console.warn(failure));
    console.finish(Some(&name), code)
}

/// The command's name, and all of the arguments.
fn parse() -> Result<(String, Arguments), clap::Error> {
    let matches =
        Arguments::command().try_get_matches_from(commands::test::CreateTest::respell(std::env::args_os()))?;
    let name = matches.subcommand_name().unwrap_or_default().to_owned();
    let mut arguments = Arguments::from_arg_matches(&matches)?;
    if let arguments::Command::Other(words) = &arguments.command {
        commands::check_known(&name)?;
        if arguments.global.output == Format::Text {
            arguments.global.output = Format::among(words);
        }
    }
    if matches!(&arguments.command, arguments::Command::Plan(plan) if plan.report)
        && arguments.global.output == Format::Text
    {
        arguments.global.output = Format::Markdown;
    }
    arguments.global.ignore_warnings |=
        !arguments.global.fail_on_warnings && commands::is_switched_on("SQLMESH_IGNORE_WARNINGS");
    Ok((name, arguments))
}

fn misused(error: &clap::Error) -> ExitCode {
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    // To a caller that passes this option, 2 means that there are changes.
    let code = if words.iter().any(|word| word == "--detailed-exitcode") { ExitCode::FAILURE } else { MISUSED.into() };
    match Format::among(&words) {
        Format::Text => {
            let _ = error.print();
            code
        }
        format => {
            let console = Console::new(format, false);
            let text = error.to_string();
            let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            console.error(&Error::new(ErrorKind::Usage, message).with_hint("`--help` lists the arguments"));
            console.finish(None, code)
        }
    }
}
