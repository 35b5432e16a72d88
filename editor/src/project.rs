//! Opens the project, with no more rights than the editor has given it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use sqlweir_core::adapter::Settings;
use sqlweir_core::host::{Caller, PythonHost, Translator};
use sqlweir_core::{Error, ErrorKind, Options, Result, Workspace};

use crate::buffers::file_path;
use crate::{Host, OpenAdapter};

/// A save reads prod again no sooner, since each read may wake a warehouse that is paid for by the minute.
const PROD_KEEPS: Duration = Duration::from_secs(300);

pub(crate) struct Project {
    options: Options,
    open_adapter: OpenAdapter,
    is_trusted: bool,
    is_root_given: bool,
    /// When prod was last asked for, and the thread that does it.
    reading: Option<(Instant, JoinHandle<()>)>,
}

fn untrusted(what: &str) -> Error {
    Error::new(ErrorKind::Refused, format!("{what} is not run, since the editor does not trust this folder"))
        .with_hint("trust the folder, or give the server the initialization option `trusted: true`")
}

/// Stands in for Python, and for the translator, whose interpreter a project's `.env` can choose.
struct Refusal;

impl PythonHost for Refusal {
    fn identity(&self) -> String {
        "untrusted".into()
    }

    fn request(&self, _: &Value, _: &mut dyn Caller) -> Result<Value> {
        Err(untrusted("the project's Python"))
    }

    fn stop(&self) {}
}

impl Translator for Refusal {
    fn identity(&self) -> String {
        "untrusted".into()
    }

    fn translate(&self, _: &Value) -> Result<Value> {
        Err(untrusted("the translator"))
    }

    fn stop(&self) {}
}

impl Project {
    /// `initialize` is the parameters of that request.
    pub(crate) fn new(host: &Host<'_>, initialize: &Value) -> Self {
        let mut options = host.options.clone();
        // Another gateway could name a plugin, and the files alone are enough here.
        options.open_gateway = None;
        let named = [&initialize["rootUri"], &initialize["workspaceFolders"][0]["uri"]];
        let named = named.into_iter().find_map(|uri| file_path(uri.as_str()?)).filter(|_| !host.is_root_given);
        options.root = match named {
            Some(folder) => sqlweir_core::enclosing_project(&folder).unwrap_or(folder),
            None => std::path::absolute(&options.root).unwrap_or(options.root),
        };
        let is_trusted = initialize["initializationOptions"]["trusted"] == true;
        let mut open_adapter = host.open_adapter.clone();
        if !is_trusted {
            options.open_python = Some(Arc::new(|_| Arc::new(Refusal)));
            options.open_translator = Some(Arc::new(|_| Arc::new(Refusal)));
            let open = open_adapter;
            open_adapter = Arc::new(move |settings: &Settings| match settings.get::<Value>("plugin")? {
                Some(_) => Err(untrusted("the connection's `plugin`")),
                None => open(settings),
            });
        }
        Self { options, open_adapter, is_trusted, is_root_given: host.is_root_given, reading: None }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.options.root
    }

    /// Takes the project below its folder that a file is in, as in a repository with other things too.
    pub(crate) fn move_to(&mut self, file: &Path) -> bool {
        let found = file.parent().and_then(sqlweir_core::enclosing_project).filter(|_| !self.is_root_given);
        let found = found.filter(|root| root.starts_with(self.root()) && root != self.root());
        found.map(|root| self.options.root = root).is_some()
    }

    pub(crate) fn open(&self) -> Result<Workspace> {
        Workspace::open(&self.options, &*self.open_adapter)
    }

    /// What changes when a file of the project's own folder does, such as its configuration.
    pub(crate) fn stamp(&self) -> Vec<(PathBuf, Option<SystemTime>)> {
        let entries = self.root().read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let mut files: Vec<_> = entries.filter(|path| path.is_file()).map(|path| (path.clone(), time(&path))).collect();
        files.sort();
        files
    }

    pub(crate) fn is_prod_old(&self) -> bool {
        self.reading.as_ref().is_none_or(|(since, _)| since.elapsed() > PROD_KEEPS)
    }

    /// Has another thread read prod from a server's state and note it. An untrusted configuration could send the user's
    /// secrets anywhere, and an embedded state would be locked.
    pub(crate) fn read_prod(&mut self, workspace: &Workspace) {
        let is_reading = self.reading.as_ref().is_some_and(|(_, thread)| !thread.is_finished());
        if !self.is_trusted || workspace.has_embedded_state() || is_reading {
            return;
        }
        let options = self.options.clone();
        let open_adapter = self.open_adapter.clone();
        let read = move || {
            // Without a connection, the last note holds.
            let workspace = Workspace::open(&options, &*open_adapter).ok();
            let _ = workspace.filter(|own| !own.has_embedded_state()).map(|own| own.note_prod());
        };
        self.reading = std::thread::Builder::new().spawn(read).ok().map(|thread| (Instant::now(), thread));
    }
}
