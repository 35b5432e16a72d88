//! The log: core's statements, and the events, warnings and errors that the console is given.
//!
//! Lines wait in memory until the command writes to the warehouse, so that an idle one leaves no file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlweir_core::{Error, ErrorKind, Event, Secrets};
use tracing::{Level, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::Format;
use crate::printable;

const PREFIX: &str = "sqlweir_";
const EXTENSION: &str = ".log";

pub(crate) struct LogOptions {
    pub(crate) folder: PathBuf,
    pub(crate) debug: bool,
    /// The output's format, if the log is to be printed too.
    pub(crate) echo: Option<Format>,
}

#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Sink>>);

#[derive(Default)]
struct Sink {
    folder: PathBuf,
    echo: Option<Format>,
    secrets: Secrets,
    /// Absent until the folder is known to be a project's, and then how many files to keep, if not all.
    limit: Option<Option<usize>>,
    is_wanted: bool,
    waiting: String,
    file: Option<io::Result<File>>,
}

impl Log {
    fn sink(&self) -> MutexGuard<'_, Sink> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn start(&self, LogOptions { folder, debug, echo }: LogOptions) {
        *self.sink() = Sink { folder, echo, is_wanted: debug, ..Sink::default() };
        let log = self.clone();
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || log.clone());
        // The clients of warehouses log their requests, credentials included.
        let own = Targets::new().with_target("sqlweir", if debug { Level::DEBUG } else { Level::INFO });
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(own));
    }

    pub(crate) fn learn(&self, secrets: Secrets, limit: Option<usize>) {
        let mut sink = self.sink();
        sink.secrets = secrets;
        sink.limit = Some(limit);
    }

    /// Has the log written to a file, from its first line on.
    pub(crate) fn keep(&self) {
        let mut sink = self.sink();
        sink.is_wanted = true;
        sink.store();
    }

    /// Why there is no file, if one was wanted.
    pub(crate) fn failure(&self) -> Option<Error> {
        let sink = self.sink();
        let cause = sink.file.as_ref()?.as_ref().err()?;
        let error = Error::new(ErrorKind::Other, format!("cannot write a log in {}: {cause}", sink.folder.display()));
        Some(error.with_hint("`--log-file-dir` names another folder"))
    }

    pub(crate) fn event(&self, event: &Event) {
        match event {
            Event::RunStarted { id, .. } => info!(id, "run"),
            Event::Started { batches, .. } => info!(batches, "started"),
            Event::Batch { model, action, range, elapsed, bytes, rows, query_id, .. } => {
                let range = range.map(tracing::field::display);
                info!(%model, range, seconds = elapsed.as_secs_f32(), rows, bytes, query_id, "committed: {action}");
            }
            Event::Failed { model, .. } => warn!(%model, "failed"),
            Event::Skipped { model, .. } => warn!(%model, "skipped"),
            Event::Unchanged { model, ranges, reason, .. } => info!(%model, %ranges, reason, "unchanged"),
            Event::Identical { model, .. } => info!(%model, "identical"),
            Event::Stale { model, ranges, .. } => info!(%model, %ranges, "stale"),
            Event::Switched { environment, .. } => info!(environment, "switched"),
            Event::EnvironmentRemoved { environment, .. } => info!(environment, "removed"),
            Event::Dropped { name, .. } => info!(%name, "dropped"),
            Event::Waiting(wait) => return info!("{wait}"),
            Event::LockWait { holder, .. } => return info!("waiting for {holder}"),
            _ => return,
        }
        self.keep();
    }
}

/// Each write is one whole line of the log, so no secret is cut in two.
impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut sink = self.sink();
        let text = printable::plain(&sink.secrets.mask(&String::from_utf8_lossy(line)));
        // Indenting keeps a statement's later lines from passing for entries.
        let text = text.trim_end().replace('\n', "\n    ") + "\n";
        let _ = match sink.echo {
            None => Ok(()),
            Some(Format::Text) => io::stdout().write_all(text.as_bytes()),
            Some(_) => io::stderr().write_all(text.as_bytes()),
        };
        sink.waiting.push_str(&text);
        sink.store();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink {
    fn store(&mut self) {
        let Some(limit) = self.limit.filter(|_| self.is_wanted) else { return };
        let lines = std::mem::take(&mut self.waiting);
        if let Ok(file) = self.file.get_or_insert_with(|| create(&self.folder, limit))
            && let Err(error) = file.write_all(lines.as_bytes())
        {
            self.file = Some(Err(error));
        }
    }
}

/// Creates this command's file, and removes the oldest of sqlweir's that are over the limit.
fn create(folder: &Path, limit: Option<usize>) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let time = jiff::Timestamp::now().strftime("%Y%m%d_%H%M%S%3f");
    let name = format!("{PREFIX}{time}_{}{EXTENSION}", std::process::id());
    let file = File::create_new(folder.join(&name))?;
    let names = fs::read_dir(folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let is_log = |name: &String| {
        let middle = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(EXTENSION));
        middle.is_some_and(|middle| middle.chars().all(|character| character.is_ascii_digit() || character == '_'))
    };
    let mut older: Vec<_> = names.filter(is_log).filter(|other| *other != name).collect();
    older.sort();
    for other in older.iter().rev().skip(limit.map_or(usize::MAX, |limit| limit.saturating_sub(1))) {
        // Another command may have removed it.
        let _ = fs::remove_file(folder.join(other));
    }
    Ok(file)
}
