//! The editor at the other end: what it can do, and what it has been told.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{self, PublishDiagnostics, ShowMessage};
use lsp_types::request::{CodeLensRefresh, Request as _};
use lsp_types::{Diagnostic, MessageType, PublishDiagnosticsParams, ShowMessageParams};
use serde_json::Value;

use crate::buffers::Buffers;

/// Why a request has no result.
pub(crate) struct Failure(pub(crate) ErrorCode, pub(crate) String);

impl From<sqlweir_core::Error> for Failure {
    fn from(error: sqlweir_core::Error) -> Self {
        Self(ErrorCode::RequestFailed, error.to_string().replace("\nhint: ", "; "))
    }
}

pub(crate) struct Client<'a> {
    output: &'a mut dyn Write,
    pub(crate) shows_markdown: bool,
    refreshes_lenses: bool,
    requests: i32,
    /// The files that it shows problems in.
    shown: HashMap<PathBuf, Vec<Diagnostic>>,
}

impl<'a> Client<'a> {
    pub(crate) fn new(output: &'a mut dyn Write) -> Self {
        Self { output, shows_markdown: false, refreshes_lenses: false, requests: 0, shown: HashMap::new() }
    }

    pub(crate) fn learn(&mut self, capabilities: &Value) {
        let formats = capabilities["textDocument"]["hover"]["contentFormat"].as_array();
        self.shows_markdown = formats.is_some_and(|formats| formats.iter().any(|format| format == "markdown"));
        self.refreshes_lenses = capabilities["workspace"]["codeLens"]["refreshSupport"] == true;
    }

    fn send(&mut self, message: impl Into<Message>) -> io::Result<()> {
        message.into().write(&mut self.output)
    }

    /// Sends an answer whose id `lsp-server` cannot hold.
    pub(crate) fn send_raw(&mut self, message: &Value) -> io::Result<()> {
        let body = message.to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        self.output.flush()
    }

    pub(crate) fn answer(&mut self, id: RequestId, result: Result<Value, Failure>) -> io::Result<()> {
        self.send(match result {
            Ok(value) => Response { id, response_result: Ok(value) },
            Err(Failure(code, message)) => Response::new_err(id, code as i32, message),
        })
    }

    fn notify<N: notification::Notification>(&mut self, params: N::Params) -> io::Result<()> {
        self.send(Notification::new(N::METHOD.to_owned(), params))
    }

    pub(crate) fn say(&mut self, typ: MessageType, message: String) -> io::Result<()> {
        self.notify::<ShowMessage>(ShowMessageParams { typ, message })
    }

    pub(crate) fn refresh_lenses(&mut self) -> io::Result<()> {
        if !self.refreshes_lenses {
            return Ok(());
        }
        self.requests = self.requests.wrapping_add(1);
        self.send(Request::new(self.requests.into(), CodeLensRefresh::METHOD.to_owned(), ()))
    }

    pub(crate) fn files_with_problems(&self) -> Vec<PathBuf> {
        self.shown.keys().cloned().collect()
    }

    /// What it already shows is sent again only for a file that it has just edited.
    pub(crate) fn publish(
        &mut self,
        path: &Path,
        diagnostics: Vec<Diagnostic>,
        buffers: &Buffers,
        is_edited: bool,
    ) -> io::Result<()> {
        let is_news = self.shown.get(path).map_or(&[][..], Vec::as_slice) != diagnostics;
        let Some(uri) = (is_news || is_edited).then(|| buffers.uri(path)).flatten() else { return Ok(()) };
        match diagnostics.is_empty() {
            true => self.shown.remove(path),
            false => self.shown.insert(path.to_owned(), diagnostics.clone()),
        };
        self.notify::<PublishDiagnostics>(PublishDiagnosticsParams { uri, diagnostics, version: buffers.version(path) })
    }
}
