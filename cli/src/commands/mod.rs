//! One module for each group of commands: their arguments, and what they print.

pub(crate) mod adopt;
pub(crate) mod apply;
pub(crate) mod audit;
#[cfg(feature = "check-warehouse")]
mod check_warehouse;
pub(crate) mod clean;
pub(crate) mod dag;
pub(crate) mod export;
pub(crate) mod external;
pub(crate) mod format;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod inspect;
pub(crate) mod lineage;
pub(crate) mod list;
#[cfg(feature = "lsp")]
mod lsp;
pub(crate) mod plan;
mod report;
mod review;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod state;
pub(crate) mod status;
pub(crate) mod table_diff;
pub(crate) mod test;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{CommandFactory, error::ErrorKind::InvalidSubcommand};
use sqlweir_core::adapter::{Adapter, Settings};
use sqlweir_core::{Error, ErrorKind, Options, Result, Timestamp, Workspace};

use crate::arguments::{Arguments, Command, Global};
use crate::console::{self, Console, count};
use crate::drivers;
use crate::log::LogOptions;
use crate::output::Format;

/// Commands that SQLMesh has and sqlweir does not, each with what to do instead.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("dlt_refresh", "the models that it has written work; write one for each new table of the pipeline"),
    ("rewrite", "write the metric's aggregate and joins as a model"),
    ("rollback", "`sqlweir undo` takes back a plan, and `sqlweir state import` restores a backup of the state"),
    ("ui", "`sqlweir dag FILE` writes a page of the models and their lineage, and `sqlweir lsp` serves an editor"),
];

fn instead_of(command: &str) -> Option<&'static str> {
    UNSUPPORTED.iter().find(|(name, _)| *name == command).map(|(_, advice)| *advice)
}

/// What every command is given.
pub(crate) struct Context<'a> {
    pub(crate) console: &'a Console,
    global: Global,
    root: PathBuf,
    variables: BTreeMap<String, String>,
    workspace: OnceCell<Workspace>,
    /// How many of the workspace's warnings have been shown.
    warned: std::cell::Cell<usize>,
}

pub(crate) fn dispatch(name: &str, Arguments { command, global }: Arguments, console: &Console) -> Result<ExitCode> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let root = project_folder(&command, &global);
    let context = &Context {
        console,
        global,
        root,
        variables: variables.collect(),
        workspace: OnceCell::new(),
        warned: 0.into(),
    };
    // A server's log would grow for as long as the editor is open.
    if !matches!(command, Command::Lsp { .. }) {
        context.start_log(name);
    }
    context.check_global_options()?;
    if !matches!(command, Command::Other(_)) {
        console.format.check(name)?;
    }
    let done = |outcome: Result<()>| outcome.map(|()| ExitCode::SUCCESS);
    let outcome = match command {
        Command::Init(command) => done(command.run(context)),
        Command::Plan(command) => command.run(context),
        Command::Apply(command) => command.run(context),
        Command::Undo(command) => command.run(context),
        Command::History(command) => done(command.run(context)),
        Command::Run(command) => command.run(context),
        Command::Runs(command) => done(command.run(context)),
        Command::Status(command) => command.run(context),
        Command::Diff(command) => command.run(context),
        Command::Ls(command) => done(command.run(context)),
        Command::Audit(command) => done(command.run(context)),
        Command::Test(command) => done(command.run(context)),
        Command::CreateTest(command) => done(command.run(context)),
        Command::CreateExternalModels(command) => done(command.run(context)),
        Command::Lint(command) => done(command.run(context)),
        Command::Format(command) => done(command.run(context)),
        Command::Render(command) => done(command.run(context)),
        Command::Evaluate(command) => done(command.run(context)),
        Command::Fetchdf(command) => done(command.run(context)),
        Command::TableDiff(command) => done(command.run(context)),
        Command::Lineage(command) => done(command.run(context)),
        Command::Dag(command) => done(command.run(context)),
        Command::Export(command) => done(command.run(context)),
        Command::CheckIntervals(command) => done(command.run(context)),
        Command::TableName(command) => done(command.run(context)),
        Command::Environments => done(inspect::environments(context)),
        Command::Info(command) => done(command.run(context)),
        #[cfg(feature = "check-warehouse")]
        Command::CheckWarehouse => done(check_warehouse::run(context)),
        #[cfg(not(feature = "check-warehouse"))]
        Command::CheckWarehouse => Err(crate::features::left_out("`check-warehouse`", "check-warehouse")),
        Command::Adapters => done(inspect::adapters(context)),
        Command::Invalidate(command) => done(command.run(context)),
        Command::Janitor(command) => done(command.run(context)),
        Command::Destroy(command) => done(command.run(context)),
        Command::State(command) => done(command.run(context)),
        Command::Adopt(command) => done(command.run(context)),
        Command::Clean => done(clean::cache(context)),
        Command::Migrate => done(context.say("sqlweir upgrades its state by itself, so there is nothing to migrate.")),
        #[cfg(feature = "lsp")]
        Command::Lsp { .. } => lsp::run(context),
        #[cfg(not(feature = "lsp"))]
        Command::Lsp { .. } => Err(crate::features::left_out("the language server", "lsp")),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "sqlweir", &mut script);
            console.print_raw(String::from_utf8_lossy(&script));
            Ok(ExitCode::SUCCESS)
        }
        Command::Other(_) => {
            Err(Error::new(ErrorKind::Unsupported, format!("sqlweir does not have SQLMesh's `{name}` command"))
                .with_hint(instead_of(name).unwrap_or_default()))
        }
    };
    #[cfg(feature = "lsp")]
    lsp::leave_note(context, name, &outcome);
    context.show_warnings();
    outcome.and_then(|code| context.check_warnings("the command has run to its end").map(|()| code))
}

/// The folder that `-p` names, else the project that the current folder is in. A new project starts in the current one.
fn project_folder(command: &Command, global: &Global) -> PathBuf {
    let enclosing = || match command {
        Command::Init(_) => None,
        _ => sqlweir_core::enclosing_project(&std::env::current_dir().ok()?),
    };
    global.paths.first().cloned().or_else(enclosing).unwrap_or_else(|| ".".into())
}

/// Whether one of SQLMesh's environment variables says yes.
pub(crate) fn is_switched_on(variable: &str) -> bool {
    std::env::var(variable)
        .is_ok_and(|value| ["1", "true", "t", "yes", "y", "on"].contains(&value.to_lowercase().as_str()))
}

/// Fails for a command that neither sqlweir nor SQLMesh has.
pub(crate) fn check_known(name: &str) -> Result<(), clap::Error> {
    if instead_of(name).is_some() {
        return Ok(());
    }
    // Parsed again without the catch-all, it gets clap's suggestions and exit code.
    let mut strict = Arguments::command().allow_external_subcommands(false).external_subcommand_value_parser(None);
    let error = strict.try_get_matches_from_mut(["sqlweir", name]).err();
    Err(error.unwrap_or_else(|| strict.error(InvalidSubcommand, format!("there is no command `{name}`"))))
}

impl Context<'_> {
    fn start_log(&self, command: &str) {
        self.console.log.start(LogOptions {
            folder: self.global.log_file_dir.clone().unwrap_or_else(|| self.root().join("logs")),
            debug: self.global.debug || is_switched_on("SQLMESH_DEBUG"),
            echo: self.global.log_to_stdout.then_some(self.console.format),
        });
        // Its arguments are left out, since `fetchdf` takes SQL.
        tracing::info!("sqlweir {} {command}", env!("CARGO_PKG_VERSION"));
    }

    fn check_global_options(&self) -> Result<()> {
        if self.global.fail_on_warnings && self.global.ignore_warnings {
            return Err(Error::new(ErrorKind::Usage, "`--fail-on-warnings` cannot be used with `--ignore-warnings`"));
        }
        Ok(())
    }

    /// With `--fail-on-warnings`, fails if there has been one. `standing` says how far the command has got.
    pub(crate) fn check_warnings(&self, standing: &str) -> Result<()> {
        let gathered = self.console.gathered();
        let counts = |warning: &&Error| warning.kind() != ErrorKind::Undelivered;
        let warnings = gathered.warnings.iter().flat_map(Error::problems).filter(counts).count();
        if !self.global.fail_on_warnings || warnings == 0 || !gathered.errors.is_empty() {
            return Ok(());
        }
        let message = format!("`--fail-on-warnings` found {}", count(warnings, "warning", "warnings"));
        Err(Error::new(ErrorKind::Refused, message).with_hint(standing))
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.root.clone()
    }

    pub(crate) fn now(&self) -> Result<Timestamp> {
        let clock = console::clock();
        match self.global.execution_time.as_deref().filter(|text| !text.trim().is_empty()) {
            Some(text) => Timestamp::parse(text, clock).map_err(|error| error.context("--execution-time")),
            None => Ok(clock),
        }
    }

    /// The project, which is opened on first use.
    pub(crate) fn workspace(&self) -> Result<&Workspace> {
        if let Some(workspace) = self.workspace.get() {
            return Ok(workspace);
        }
        let workspace = Workspace::open(&self.options()?, &|settings| self.open_adapter(settings))?;
        self.console.stop_on_signal(workspace.interrupt());
        let workspace = self.workspace.get_or_init(|| workspace);
        self.show_warnings();
        Ok(workspace)
    }

    fn options(&self) -> Result<Options> {
        let mut options = Options::new(self.root(), self.now()?);
        options.other_roots = self.global.paths.iter().skip(1).cloned().collect();
        options.gateway.clone_from(&self.global.gateway);
        options.dotenv.clone_from(&self.global.dotenv);
        options.config.clone_from(&self.global.config);
        #[cfg(feature = "translation")]
        {
            let output = self.console.python_output();
            options.open_translator =
                Some(Arc::new(move |setting| Arc::new(sqlweir_python::Sqlglot::new(setting, output.clone()))));
        }
        #[cfg(feature = "python")]
        {
            let output = self.console.python_output();
            options.open_python =
                Some(Arc::new(move |setting| Arc::new(sqlweir_python::Pool::new(setting, output.clone()))));
        }
        let variables = self.variables.clone();
        options.open_gateway = Some(Arc::new(move |settings| drivers::open(settings, &variables)));
        options.variables.clone_from(&self.variables);
        // Containers and schedulers often set no such variable.
        if !options.variables.contains_key("LOGNAME") {
            options.variables.extend(whoami::username().ok().map(|name| ("LOGNAME".to_owned(), name)));
        }
        Ok(options)
    }

    /// The console, for a question. Its answer may be long in coming, so other programs get the warehouse meanwhile.
    pub(crate) fn prompt(&self) -> &Console {
        if let Some(Err(error)) = self.workspace.get().map(Workspace::suspend) {
            self.console.warn(&error.context("the warehouse stays open until there is an answer"));
        }
        self.console
    }

    fn open_adapter(&self, settings: &Settings) -> Result<Arc<dyn Adapter>> {
        drivers::open(settings, &self.variables)
    }

    /// Shows the warnings about files that have been read since the last call, and learns their secrets.
    pub(crate) fn show_warnings(&self) {
        *self.console.secrets() = self.workspace.get().map(Workspace::secrets).unwrap_or_default();
        if let Some(workspace) = self.workspace.get() {
            self.console.log.learn(workspace.secrets(), workspace.log_limit());
        }
        for warning in self.workspace.get().into_iter().flat_map(Workspace::warnings).skip(self.warned.get()) {
            self.console.warn(warning);
            self.warned.set(self.warned.get() + 1);
        }
    }

    /// Hands over a command's result: the `result` of the JSON document, and the text for people, which may be empty.
    /// It stands even if the command then fails. With JSON, whatever else goes to [`Console::print`] is left out.
    pub(crate) fn emit(&self, result: &impl serde::Serialize, text: impl std::fmt::Display) -> Result<()> {
        if self.console.format.is_json() {
            self.console.gathered().result = serde_json::to_value(result)
                .map_err(|error| Error::new(ErrorKind::Other, format!("cannot write the result as JSON: {error}")))?;
        }
        let text = text.to_string();
        if text.is_empty() { Ok(()) } else { self.say(text) }
    }

    pub(crate) fn emit_markdown(&self, body: impl FnOnce() -> String) {
        if self.console.format == Format::Markdown {
            self.console.gathered().markdown = body();
        }
    }

    /// Prints the line with which a command ends.
    pub(crate) fn say(&self, text: impl std::fmt::Display) -> Result<()> {
        self.console.print(text);
        Ok(())
    }
}
