//! The terminal. Results go to stdout; progress, warnings and errors go to stderr.
//!
//! Colour and the progress bar appear only on a terminal. Writing to a closed pipe is not an error. With JSON or
//! Markdown, text for people is left out and stdout gets one document when the command ends.

use std::fmt::Display;
use std::io::{BufRead, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use anstyle::AnsiColor;
use indicatif::HumanBytes;
use sqlweir_core::adapter::Rows;
use sqlweir_core::{Action, Error, ErrorKind, Estimate, Event, Interrupt, Observer, Secrets, Timestamp};

use crate::diagnostic::{self, Severity};
use crate::log::Log;
use crate::output::{Format, Gathered, events, json, markdown};
use crate::printable::{self, Style};
use crate::progress_bar::ProgressBar;

pub(crate) const BOLD: Style = Style(anstyle::Style::new().bold());
pub(crate) const DIM: Style = Style(anstyle::Style::new().dimmed());
pub(crate) const GREEN: Style = Style(AnsiColor::Green.on_default());
pub(crate) const RED: Style = Style(AnsiColor::Red.on_default());
pub(crate) const YELLOW: Style = Style(AnsiColor::Yellow.on_default());

/// The exit code after Ctrl-C or SIGTERM.
pub(crate) const INTERRUPTED: u8 = 130;

/// Writes to stderr, above the progress bar if there is one.
fn write_above(bar: &Mutex<Option<ProgressBar>>, text: &str) {
    let write = || drop(anstream::stderr().write_all(text.as_bytes()));
    match &*bar.lock().unwrap_or_else(PoisonError::into_inner) {
        Some(bar) => bar.line.suspend(write),
        None => write(),
    }
}

pub(crate) struct Console {
    pub(crate) format: Format,
    gathered: Mutex<Gathered>,
    hides_warnings: bool,
    pub(crate) log: Log,
    secrets: Arc<Mutex<Secrets>>,
    bar: Arc<Mutex<Option<ProgressBar>>>,
    done: AtomicU64,
    total: AtomicU64,
    /// Nothing is running while a question waits for its answer, so a signal can end the process at once.
    is_asking: Arc<AtomicBool>,
    /// The first failure to write to stdout.
    unwritten: OnceLock<std::io::Error>,
}

impl Console {
    pub(crate) fn new(format: Format, hides_warnings: bool) -> Self {
        let (gathered, bar, done, total, is_asking, unwritten) = Default::default();
        Self {
            format,
            gathered,
            hides_warnings,
            log: Log::default(),
            secrets: Arc::default(),
            bar,
            done,
            total,
            is_asking,
            unwritten,
        }
    }

    pub(crate) fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to mask in all that is printed from now on, apart from data that was asked for.
    pub(crate) fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn styled(&self, text: impl Display) -> String {
        let secrets = self.secrets();
        printable::styled(&text.to_string(), |part| secrets.mask(part))
    }

    /// Prints the document, if one was asked for. Gives the exit code, which is a failure if output was lost.
    pub(crate) fn finish(&self, command: Option<&str>, code: ExitCode) -> ExitCode {
        self.end_progress();
        let document = match self.format {
            Format::Text => String::new(),
            Format::Json => {
                let document = json::document(command, &self.gathered(), &self.secrets());
                printable::json(&format!("{document:#}\n"))
            }
            Format::JsonLines => {
                let document = json::document(command, &self.gathered(), &self.secrets());
                events::line("finished", document)
            }
            Format::Markdown => self.styled(markdown::document(&self.gathered())) + "\n",
        };
        self.write(std::io::stdout(), &document);
        let Some(cause) = self.unwritten.get() else { return code };
        self.error(&Error::new(ErrorKind::Other, format!("cannot write the output: {cause}")));
        ExitCode::FAILURE
    }

    /// Prints an event at once, if events were asked for.
    fn stream(&self, event: impl FnOnce() -> Option<(&'static str, serde_json::Value)>) {
        if self.format == Format::JsonLines
            && let Some((name, fields)) = event()
        {
            self.write(std::io::stdout().lock(), &events::line(name, fields));
        }
    }

    fn write(&self, mut stdout: impl Write, text: &str) {
        if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
            && error.kind() != std::io::ErrorKind::BrokenPipe
        {
            self.unwritten.get_or_init(|| error);
        }
    }

    /// Has the first signal stop the command cleanly, and a second one end the process.
    pub(crate) fn stop_on_signal(&self, interrupt: Interrupt) {
        let is_asking = self.is_asking.clone();
        let mut is_stopping = false;
        // Without a handler a signal ends the process, which loses nothing that was committed.
        let _ = ctrlc::set_handler(move || {
            if std::mem::replace(&mut is_stopping, true) || is_asking.load(Ordering::SeqCst) {
                std::process::exit(INTERRUPTED.into());
            }
            let interrupt = interrupt.clone();
            std::thread::spawn(move || interrupt.raise());
        });
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Prints a result, which may have styles in it.
    pub(crate) fn print(&self, text: impl Display) {
        self.end_progress();
        if self.format == Format::Text {
            self.write(anstream::stdout(), &(self.styled(text) + "\n"));
        }
    }

    /// Prints data as it is, apart from its control characters.
    pub(crate) fn print_raw(&self, text: impl Display) {
        if self.format == Format::Text {
            self.write(std::io::stdout(), &printable::plain(&format!("{text}\n")));
        }
    }

    pub(crate) fn table(&self, header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        self.print_raw(aligned(header, rows));
    }

    pub(crate) fn rows(&self, result: Rows) {
        let header: Vec<_> = result.columns.iter().map(String::as_str).collect();
        let cells =
            |row: Vec<Option<String>>| row.into_iter().map(|cell| cell.unwrap_or_else(|| "NULL".into())).collect();
        if !header.is_empty() {
            self.table(&header, result.rows.into_iter().map(cells));
        }
    }

    /// Prints a line about progress.
    pub(crate) fn note(&self, text: impl Display) {
        write_above(&self.bar, &(self.styled(text) + "\n"));
    }

    /// Takes what a project's Python prints, for the log and for stderr.
    #[cfg(any(feature = "python", feature = "translation"))]
    pub(crate) fn python_output(&self) -> sqlweir_python::Output {
        let secrets = self.secrets.clone();
        let bar = self.bar.clone();
        Arc::new(move |line| {
            tracing::info!("python: {line}");
            let masked = secrets.lock().unwrap_or_else(PoisonError::into_inner).mask(line);
            write_above(&bar, &printable::plain(&(masked + "\n")));
        })
    }

    pub(crate) fn warn(&self, warning: &Error) {
        tracing::warn!("{warning}");
        if !self.hides_warnings {
            let warning = self.secrets().mask_error(warning);
            self.note(diagnostic::render(&warning, Severity::Warning));
            warning.problems().for_each(|problem| self.stream(|| Some(("warning", json::problem(problem)))));
            self.gathered().warnings.push(warning);
        }
    }

    pub(crate) fn error(&self, error: &Error) {
        tracing::error!("{error}");
        self.end_progress();
        let error = self.secrets().mask_error(error);
        self.note(diagnostic::render(&error, Severity::Error));
        self.gathered().errors.push(error);
    }

    /// The answer in lower case, or `None` if there is no more input.
    pub(crate) fn ask(&self, question: &str) -> Option<String> {
        let _ = write!(anstream::stderr(), "{} ", self.styled(format!("{BOLD}{question}{BOLD:#}")));
        let mut answer = String::new();
        self.is_asking.store(true, Ordering::SeqCst);
        let read = std::io::stdin().lock().read_line(&mut answer).unwrap_or(0);
        self.is_asking.store(false, Ordering::SeqCst);
        if read == 0 || !std::io::stdin().is_terminal() {
            self.note("");
        }
        (read > 0).then(|| answer.trim().to_lowercase())
    }

    /// Asks until the answer is yes or no. An empty one is no.
    pub(crate) fn confirm(&self, question: &str) -> Option<bool> {
        loop {
            match self.ask(&format!("{question} [y/N]"))?.as_str() {
                "y" | "yes" => return Some(true),
                "" | "n" | "no" => return Some(false),
                _ => {}
            }
        }
    }

    fn start_progress(&self, batches: u64, estimate: Option<Estimate>) {
        self.done.store(0, Ordering::SeqCst);
        self.total.store(batches, Ordering::SeqCst);
        self.end_progress();
        if batches > 0 && std::io::stderr().is_terminal() {
            *self.bar() = ProgressBar::start(batches, estimate);
        }
    }

    /// Counts batches as done, and says how far that is. Late data can split a batch, so there may be more than expected.
    fn advance(&self, batches: u64) -> String {
        self.bar().iter().for_each(|bar| bar.line.inc(batches));
        let done = self.done.fetch_add(batches, Ordering::SeqCst) + batches;
        let total = self.total.load(Ordering::SeqCst).max(done);
        format!("[{done:width$}/{total}]", width = total.to_string().len())
    }

    fn end_progress(&self) {
        if let Some(bar) = self.bar().take() {
            bar.line.finish_and_clear();
        }
    }
}

impl Observer for Console {
    fn notify(&self, event: &Event) {
        self.log.event(event);
        self.stream(|| events::of(event, &self.secrets()));
        match event {
            Event::Started { batches, estimate, .. } => self.start_progress(*batches, *estimate),
            Event::ModelStarted { model, .. } => self.bar().iter_mut().for_each(|bar| bar.set_in_flight(model, true)),
            Event::ModelFinished { model, .. } => self.bar().iter_mut().for_each(|bar| bar.set_in_flight(model, false)),
            Event::Batch { model, action, range, elapsed, bytes, .. } => {
                let position = self.advance(1);
                let range = range.map(|range| format!(" {range}")).unwrap_or_default();
                let bytes = bytes.map(|bytes| format!(", {} processed", HumanBytes(bytes))).unwrap_or_default();
                let style = if *action == Action::KeepView { DIM } else { BOLD };
                self.note(format!(
                    "{DIM}{position}{DIM:#} {style}{model}{style:#} {action}{range} {DIM}({:.2} s{bytes}){DIM:#}",
                    elapsed.as_secs_f64()
                ));
            }
            Event::Unchanged { model, batches, reason, saved, .. } => {
                let saved = saved.map(|time| format!(" (saves about {:.2} s)", time.as_secs_f64())).unwrap_or_default();
                self.note(format!("{DIM}{} {model} skip: {reason}{saved}{DIM:#}", self.advance(*batches)));
            }
            Event::Identical { model, .. } => {
                self.note(format!("{GREEN}{model} has the same data as in prod{GREEN:#}"));
            }
            Event::Failed { model, .. } => {
                self.bar().iter_mut().for_each(|bar| bar.set_in_flight(model, false));
                self.note(format!("{RED}failed{RED:#} {BOLD}{model}{BOLD:#}"));
            }
            Event::Skipped { model, .. } => self.note(format!("{YELLOW}skipped{YELLOW:#} {model}")),
            Event::Waiting(wait) => self.note(format!("{YELLOW}{wait}{YELLOW:#}")),
            Event::Stale { model, ranges, .. } => {
                let ranges = if ranges.is_empty() { String::new() } else { format!(" ({ranges})") };
                self.note(format!(
                    "{YELLOW}{model} is computed again, as the rows above it have changed{ranges}{YELLOW:#}"
                ));
            }
            Event::LockWait { holder, .. } => self.note(format!("{YELLOW}waiting for {holder}{YELLOW:#}")),
            Event::Switched { environment, batches_left: 0, .. } => {
                self.note(format!("{GREEN}switched{GREEN:#} {environment}"));
            }
            Event::Switched { environment, changed_objects, batches_left, .. } => {
                let done = if *changed_objects { "switched" } else { "recorded the plan for" };
                self.note(format!(
                    "{done} {environment}, with {} still to come",
                    count(*batches_left, "batch", "batches")
                ));
            }
            Event::EnvironmentRemoved { environment, .. } => {
                self.note(format!("removed the environment {environment}"))
            }
            Event::Dropped { name, .. } => self.note(format!("{DIM}dropped {name}{DIM:#}")),
            Event::Warning(warning) => self.warn(warning),
            _ => {}
        }
    }
}

/// Cells in columns, under a header.
pub(crate) fn aligned(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    let rows = rows.into_iter().map(|row| Vec::from_iter(row.iter().map(|cell| printable::plain(cell))));
    let header = header.iter().map(|name| printable::plain(name));
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A time to the second.
pub(crate) fn when(time: Timestamp) -> String {
    format!("{:.19}", time.to_string())
}

/// Like `1 model` or `2 models`.
pub(crate) fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {one}"),
        number => format!("{number} {many}"),
    }
}

/// The time by this machine's clock.
pub(crate) fn clock() -> Timestamp {
    Timestamp::from_micros(jiff::Timestamp::now().as_microsecond())
}
