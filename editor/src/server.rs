//! The life of a session, and the order in which its work is done.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, SystemTime};

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Exit,
    Notification as _,
};
use lsp_types::request::{CodeLensRequest, Initialize, Rename, Request as _, Shutdown};
use lsp_types::{Diagnostic, MessageType};
use serde_json::Value;
use sqlweir_core::Workspace;
use sqlweir_core::editor::{DiskChange, Editor};

use crate::buffers::Buffers;
use crate::client::{Client, Failure};
use crate::project::Project;
use crate::requests::{self, Answerer};
use crate::transport::Incoming;
use crate::{Host, convert};

/// A lens takes a plan's work, so it waits for a pause in the typing.
const LENS_PAUSE: Duration = Duration::from_millis(100);
/// The disk is looked at after a pause this long, and a further one for each file, which keeps an idle server's load low.
const DISK_PAUSE: Duration = Duration::from_millis(250);
const DISK_PAUSE_PER_FILE: Duration = Duration::from_micros(250);
/// With fewer files, it is also looked at before each request.
const FEW_FILES: usize = 200;

pub(crate) enum End {
    Reopened(Box<Workspace>),
    Exit { was_shut_down: bool },
}

pub(crate) struct Server<'a> {
    host: Host<'a>,
    inbox: Receiver<Incoming>,
    client: Client<'a>,
    project: Project,
    buffers: Buffers,
    /// The buffers that core has not been given yet. A burst of keystrokes is read once.
    edited: BTreeSet<PathBuf>,
    /// Why the project did not open the last time, and the state of its folder then.
    unopened: BTreeMap<PathBuf, Vec<Diagnostic>>,
    tried: Vec<(PathBuf, Option<SystemTime>)>,
    /// The files to tell of again once all have been checked.
    outdated: Vec<PathBuf>,
    lenses: Vec<Request>,
    are_lenses_old: bool,
    /// A request that waits for the project to be opened again.
    held: Option<Request>,
    is_shut_down: bool,
}

/// An open project.
struct Session<'w> {
    workspace: &'w Workspace,
    editor: Editor<'w>,
}

impl<'a> Server<'a> {
    /// Answers `initialize`, unless the editor goes away first.
    pub(crate) fn start(
        host: Host<'a>,
        inbox: Receiver<Incoming>,
        output: &'a mut dyn Write,
    ) -> io::Result<Option<Self>> {
        let mut client = Client::new(output);
        let request = loop {
            match inbox.recv() {
                Ok(Ok(Message::Request(request))) if request.method == Initialize::METHOD => break request,
                Ok(Ok(Message::Request(request))) => {
                    client.answer(
                        request.id,
                        Err(Failure(ErrorCode::ServerNotInitialized, "send `initialize` first".into())),
                    )?;
                }
                Ok(Ok(Message::Notification(exit))) if exit.method == Exit::METHOD => return Ok(None),
                Ok(Ok(_)) => {}
                Ok(Err(fault)) => client.send_raw(&fault)?,
                Err(_) => return Ok(None),
            }
        };
        client.learn(&request.params["capabilities"]);
        client.answer(request.id, requests::initialized())?;
        Ok(Some(Self {
            project: Project::new(&host, &request.params),
            host,
            inbox,
            client,
            buffers: Buffers::default(),
            edited: BTreeSet::new(),
            unopened: BTreeMap::new(),
            tried: Vec::new(),
            outdated: Vec::new(),
            lenses: Vec::new(),
            are_lenses_old: false,
            held: None,
            is_shut_down: false,
        }))
    }

    /// Reads the configuration, or shows why it cannot be.
    pub(crate) fn open(&mut self) -> io::Result<Option<Workspace>> {
        self.buffers.root = self.project.root().to_owned();
        self.tried = self.project.stamp();
        self.unopened.clear();
        self.outdated.extend(self.client.files_with_problems());
        let error = match self.project.open() {
            Ok(workspace) => return Ok(Some(workspace)),
            Err(error) => error,
        };
        for (problem, place) in error.problems().filter_map(|problem| Some((problem, problem.location()?))) {
            let path = self.project.root().join(&place.path);
            self.unopened.entry(path.clone()).or_default().push(convert::line_diagnostic(problem, place.line));
            self.outdated.push(path);
        }
        // A folder without models is no project, and SQL files may well be opened in it.
        if self.project.root().join("models").is_dir() {
            self.client
                .say(MessageType::ERROR, format!("sqlweir cannot open the project: {}", Failure::from(error).1))?;
        }
        Ok(None)
    }

    /// Serves until the editor leaves, or until there is a newer workspace.
    pub(crate) fn serve(&mut self, workspace: Option<&Workspace>) -> io::Result<End> {
        let mut session = workspace.map(|workspace| {
            self.project.read_prod(workspace);
            Session { workspace, editor: workspace.editor(&self.buffers.all()) }
        });
        let session = &mut session;
        loop {
            let incoming = match self.held.take() {
                Some(request) => Ok(Ok(request.into())),
                None => self.inbox.recv_timeout(self.patience(session)),
            };
            let end = match incoming {
                Ok(Ok(Message::Request(request))) => self.request(request, session)?,
                Ok(Ok(Message::Notification(notification))) => self.notification(notification, session)?,
                Ok(Ok(Message::Response(_))) => None,
                Ok(Err(fault)) => self.client.send_raw(&fault).map(|()| None)?,
                Err(RecvTimeoutError::Timeout) => self.idle(session)?,
                Err(RecvTimeoutError::Disconnected) => Some(End::Exit { was_shut_down: self.is_shut_down }),
            };
            if let Some(end) = end {
                return Ok(end);
            }
        }
    }

    /// How long to wait for a message before doing other work.
    fn patience(&self, session: &Option<Session<'_>>) -> Duration {
        let editor = session.as_ref().map(|session| &session.editor);
        let files = u32::try_from(editor.map_or(0, Editor::file_count)).unwrap_or(u32::MAX);
        match () {
            () if self.is_shut_down => Duration::from_secs(3600),
            () if !self.edited.is_empty() || !self.outdated.is_empty() || editor.is_some_and(Editor::is_busy) => {
                Duration::ZERO
            }
            () if !self.lenses.is_empty() => LENS_PAUSE,
            () => DISK_PAUSE + DISK_PAUSE_PER_FILE * files,
        }
    }

    fn idle(&mut self, session: &mut Option<Session<'_>>) -> io::Result<Option<End>> {
        if self.is_shut_down {
            return Ok(None);
        }
        if !self.edited.is_empty() {
            self.read_edits(session)?;
        } else if let Some(editor) =
            session.as_mut().map(|session| &mut session.editor).filter(|editor| editor.is_busy())
        {
            editor.work();
            for path in editor.take_changed() {
                self.publish(&path, Some(editor), false)?;
            }
        } else if !self.outdated.is_empty() {
            for path in std::mem::take(&mut self.outdated) {
                self.publish(&path, session.as_ref().map(|session| &session.editor), false)?;
            }
        } else if !self.lenses.is_empty() {
            self.answer_lenses(session)?;
        } else {
            if std::mem::take(&mut self.are_lenses_old) {
                self.client.refresh_lenses()?;
            }
            return self.follow_disk(session);
        }
        Ok(None)
    }

    fn publish(&mut self, path: &Path, editor: Option<&Editor<'_>>, is_edited: bool) -> io::Result<()> {
        let problems = editor.map(|editor| editor.problems(path)).unwrap_or_default();
        let unopened = self.unopened.get(path).into_iter().flatten().cloned();
        let diagnostics = unopened.chain(problems.iter().map(convert::diagnostic)).collect();
        self.client.publish(path, diagnostics, &self.buffers, is_edited)
    }

    fn read_edits(&mut self, session: &mut Option<Session<'_>>) -> io::Result<()> {
        let edited = std::mem::take(&mut self.edited);
        let Some(Session { editor, .. }) = session else { return Ok(()) };
        for path in edited {
            editor.set_buffer(&path, self.buffers.text(&path));
            self.publish(&path, Some(editor), true)?;
            self.are_lenses_old = true;
        }
        editor.take_changed().iter().try_for_each(|path| self.publish(path, Some(editor), false))
    }

    /// A configuration that has broken leaves the last good one in use.
    fn follow_disk(&mut self, session: &mut Option<Session<'_>>) -> io::Result<Option<End>> {
        let needs_opening = match session {
            None => self.project.stamp() != self.tried,
            Some(Session { workspace, editor }) => {
                let change = editor.follow_disk();
                self.are_lenses_old |= change != DiskChange::None;
                if change == DiskChange::Prod {
                    self.project.read_prod(workspace);
                }
                change == DiskChange::Settings
            }
        };
        if needs_opening { self.reopen() } else { Ok(None) }
    }

    fn reopen(&mut self) -> io::Result<Option<End>> {
        Ok(self.open()?.map(|workspace| End::Reopened(Box::new(workspace))))
    }

    fn request(&mut self, request: Request, session: &mut Option<Session<'_>>) -> io::Result<Option<End>> {
        if self.is_shut_down || request.method == Initialize::METHOD {
            let failure = Failure(ErrorCode::InvalidRequest, format!("it is too late for `{}`", request.method));
            return self.client.answer(request.id, Err(failure)).map(|()| None);
        }
        if request.method == Shutdown::METHOD {
            self.is_shut_down = true;
            self.cancel_lenses(|_| true)?;
            return self.client.answer(request.id, Ok(Value::Null)).map(|()| None);
        }
        let is_small = session.as_ref().is_none_or(|session| session.editor.file_count() < FEW_FILES);
        if (is_small || request.method == Rename::METHOD)
            && let Some(end) = self.follow_disk(session)?
        {
            self.held = Some(request);
            return Ok(Some(end));
        }
        self.read_edits(session)?;
        match request.method == CodeLensRequest::METHOD {
            true => self.lenses.push(request),
            false => self.answer(request, session)?,
        }
        Ok(None)
    }

    fn answer(&mut self, Request { id, method, params }: Request, session: &mut Option<Session<'_>>) -> io::Result<()> {
        let editor = session.as_mut().map(|session| &mut session.editor);
        let mut answerer = Answerer { host: &self.host, client: &mut self.client, buffers: &self.buffers, editor };
        let result = catch_unwind(AssertUnwindSafe(|| answerer.answer(&method, params)));
        let crashed = |_| Err(Failure(ErrorCode::InternalError, "sqlweir has a bug, which its log shows".into()));
        self.client.answer(id, result.unwrap_or_else(crashed))
    }

    fn answer_lenses(&mut self, session: &mut Option<Session<'_>>) -> io::Result<()> {
        std::mem::take(&mut self.lenses).into_iter().try_for_each(|request| self.answer(request, session))
    }

    fn cancel_lenses(&mut self, is_cancelled: impl Fn(&RequestId) -> bool) -> io::Result<()> {
        let cancelled: Vec<_> = self.lenses.extract_if(.., |request| is_cancelled(&request.id)).collect();
        let failure = || Err(Failure(ErrorCode::RequestCanceled, "cancelled".into()));
        cancelled.into_iter().try_for_each(|request| self.client.answer(request.id, failure()))
    }

    /// One that cannot be read is passed over, since nothing can be answered to it.
    fn notification(
        &mut self,
        Notification { method, params }: Notification,
        session: &mut Option<Session<'_>>,
    ) -> io::Result<Option<End>> {
        match method.as_str() {
            Exit::METHOD => return Ok(Some(End::Exit { was_shut_down: self.is_shut_down })),
            _ if self.is_shut_down => {}
            "$/cancelRequest" => {
                let id = serde_json::from_value::<RequestId>(params["id"].clone()).ok();
                self.cancel_lenses(|other| Some(other) == id.as_ref())?;
            }
            DidOpenTextDocument::METHOD => {
                let path =
                    read::<DidOpenTextDocument>(params).and_then(|params| self.buffers.open(params.text_document));
                self.edited.extend(path.clone());
                if session.is_none() && path.is_some_and(|path| self.project.move_to(&path)) {
                    return self.reopen();
                }
            }
            DidChangeTextDocument::METHOD => {
                self.edited
                    .extend(read::<DidChangeTextDocument>(params).and_then(|params| self.buffers.change(params)));
            }
            DidCloseTextDocument::METHOD => {
                let closed = read::<DidCloseTextDocument>(params).map(|params| params.text_document.uri);
                self.edited.extend(closed.and_then(|uri| self.buffers.close(&uri)));
            }
            DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => {
                if let Some(session) = session.as_ref().filter(|_| self.project.is_prod_old()) {
                    self.project.read_prod(session.workspace);
                }
                return self.follow_disk(session);
            }
            _ => {}
        }
        Ok(None)
    }
}

fn read<N: lsp_types::notification::Notification>(params: Value) -> Option<N::Params> {
    serde_json::from_value(params).ok()
}
