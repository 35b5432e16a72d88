//! What the server offers, and its answer to each request.

use std::collections::HashMap;
use std::path::PathBuf;

use lsp_server::ErrorCode;
use lsp_types::request::{
    CodeActionRequest, CodeLensRequest, Completion, DocumentSymbolRequest, ExecuteCommand, Formatting, GotoDefinition,
    HoverRequest, PrepareRenameRequest, References, Rename, Request, WorkspaceSymbolRequest,
};
use lsp_types::{self as lsp, OneOf};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlweir_core::editor::{Edit, Editor, Position};

use crate::buffers::Buffers;
use crate::client::{Client, Failure};
use crate::{Host, convert};

const RENDER: &str = "sqlweir.render";
const LINEAGE: &str = "sqlweir.lineage";
const IMPACT: &str = "sqlweir.impact";
/// A message lists no more models.
const MOST_LISTED: usize = 20;

type Answer = Result<Value, Failure>;

fn to_value(result: impl Serialize) -> Answer {
    serde_json::to_value(result).map_err(|error| Failure(ErrorCode::InternalError, error.to_string()))
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, Failure> {
    serde_json::from_value(params).map_err(|error| Failure(ErrorCode::InvalidParams, error.to_string()))
}

/// The answer to `initialize`.
pub(crate) fn initialized() -> Answer {
    let texts = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
    let sync = lsp::TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(lsp::TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    let capabilities = lsp::ServerCapabilities {
        text_document_sync: Some(sync.into()),
        completion_provider: Some(lsp::CompletionOptions {
            trigger_characters: Some(texts(&[".", "@"])),
            ..Default::default()
        }),
        hover_provider: Some(true.into()),
        definition_provider: Some(OneOf::Left(true)),
        references_provider: Some(OneOf::Left(true)),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(lsp::RenameOptions {
            prepare_provider: Some(true),
            work_done_progress_options: Default::default(),
        })),
        document_formatting_provider: Some(OneOf::Left(true)),
        code_action_provider: Some(true.into()),
        code_lens_provider: Some(lsp::CodeLensOptions { resolve_provider: Some(false) }),
        execute_command_provider: Some(lsp::ExecuteCommandOptions {
            commands: texts(&[RENDER, LINEAGE, IMPACT]),
            ..Default::default()
        }),
        ..Default::default()
    };
    let server_info = lsp::ServerInfo { name: "sqlweir".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    to_value(lsp::InitializeResult { capabilities, server_info: Some(server_info) })
}

pub(crate) struct Answerer<'r, 'a, 'w> {
    pub(crate) host: &'r Host<'a>,
    pub(crate) client: &'r mut Client<'a>,
    pub(crate) buffers: &'r Buffers,
    /// It is absent while no project is open.
    pub(crate) editor: Option<&'r mut Editor<'w>>,
}

impl<'w> Answerer<'_, '_, 'w> {
    pub(crate) fn answer(&mut self, method: &str, params: Value) -> Answer {
        match method {
            Completion::METHOD => to_value(self.complete(&read(params)?)),
            HoverRequest::METHOD => to_value(self.hover(&read(params)?)),
            GotoDefinition::METHOD => to_value(self.definition(&read(params)?)),
            References::METHOD => {
                to_value(self.references(params["context"]["includeDeclaration"] != false, &read(params)?))
            }
            DocumentSymbolRequest::METHOD => to_value(self.symbols(&read(params)?)),
            WorkspaceSymbolRequest::METHOD => to_value(self.search(&read(params)?)),
            PrepareRenameRequest::METHOD => to_value(self.renamed(&read(params)?)),
            Rename::METHOD => to_value(self.rename(&read(params)?)?),
            CodeActionRequest::METHOD => to_value(self.fixes(&read(params)?)),
            Formatting::METHOD => to_value(self.format(&read(params["textDocument"].clone())?)?),
            CodeLensRequest::METHOD => to_value(self.lenses(&read(params)?)),
            ExecuteCommand::METHOD => to_value(self.execute(read(params)?)?),
            _ => Err(Failure(ErrorCode::MethodNotFound, format!("there is no request `{method}`"))),
        }
    }

    fn file(&self, uri: &lsp::Uri) -> Option<(&Editor<'w>, PathBuf)> {
        Some((self.editor.as_deref()?, self.buffers.path(uri)?))
    }

    fn place(&self, at: &lsp::TextDocumentPositionParams) -> Option<(&Editor<'w>, PathBuf, Position)> {
        let (editor, path) = self.file(&at.text_document.uri)?;
        Some((editor, path, convert::position(at.position)))
    }

    fn complete(&self, at: &lsp::TextDocumentPositionParams) -> Option<lsp::CompletionList> {
        let (editor, path, position) = self.place(at)?;
        Some(convert::completions(editor.complete(&path, position)))
    }

    fn hover(&self, at: &lsp::TextDocumentPositionParams) -> Option<lsp::Hover> {
        let (editor, path, position) = self.place(at)?;
        Some(convert::hover(editor.describe(&path, position)?, self.client.shows_markdown))
    }

    fn definition(&self, at: &lsp::TextDocumentPositionParams) -> Option<lsp::Location> {
        let (editor, path, position) = self.place(at)?;
        convert::location(&editor.definition(&path, position)?, self.buffers)
    }

    fn references(&self, with_definition: bool, at: &lsp::TextDocumentPositionParams) -> Option<Vec<lsp::Location>> {
        let (editor, path, position) = self.place(at)?;
        let places = editor.references(&path, position, with_definition);
        Some(places.iter().filter_map(|place| convert::location(place, self.buffers)).collect())
    }

    fn symbols(&self, params: &lsp::DocumentSymbolParams) -> Option<Vec<lsp::SymbolInformation>> {
        let (editor, path) = self.file(&params.text_document.uri)?;
        Some(convert::symbols(editor.symbols(&path), self.buffers))
    }

    fn search(&self, params: &lsp::WorkspaceSymbolParams) -> Option<Vec<lsp::SymbolInformation>> {
        Some(convert::symbols(self.editor.as_deref()?.search(&params.query), self.buffers))
    }

    fn renamed(&self, at: &lsp::TextDocumentPositionParams) -> Option<lsp::Range> {
        let (editor, path, position) = self.place(at)?;
        Some(convert::range(&editor.renamed_at(&path, position)?))
    }

    fn rename(&self, params: &lsp::RenameParams) -> Result<lsp::WorkspaceEdit, Failure> {
        let (editor, path, position) = self.place(&params.text_document_position).ok_or_else(no_project)?;
        let files = editor.rename(&path, position, &params.new_name)?;
        let unnamed = || Failure(ErrorCode::RequestFailed, "a file to change has no URI".into());
        self.workspace_edit(&files).ok_or_else(unnamed)
    }

    fn workspace_edit(&self, files: &[(PathBuf, Vec<Edit>)]) -> Option<lsp::WorkspaceEdit> {
        let of_file = |(path, edits): &(PathBuf, Vec<Edit>)| {
            Some((self.buffers.uri(path)?, edits.iter().map(convert::edit).collect()))
        };
        files.iter().map(of_file).collect::<Option<HashMap<_, _>>>().map(lsp::WorkspaceEdit::new)
    }

    fn fixes(&self, params: &lsp::CodeActionParams) -> Option<Vec<lsp::CodeAction>> {
        let (editor, path) = self.file(&params.text_document.uri)?;
        let is_wanted = |kind: &lsp::CodeActionKind| lsp::CodeActionKind::QUICKFIX.as_str().starts_with(kind.as_str());
        if params.context.only.as_ref().is_some_and(|kinds| !kinds.iter().any(is_wanted)) {
            return Some(Vec::new());
        }
        let start = convert::position(params.range.start);
        let end = convert::position(params.range.end);
        let problems =
            editor.problems(&path).into_iter().filter(|own| own.range.start <= end && start <= own.range.end);
        let actions = problems.filter_map(|problem| {
            let fix = problem.fix.clone()?;
            Some(lsp::CodeAction {
                title: format!("Change to `{}`", fix.text),
                kind: Some(lsp::CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![convert::diagnostic(&problem)]),
                edit: self.workspace_edit(&[(path.clone(), vec![fix])]),
                is_preferred: Some(true),
                ..Default::default()
            })
        });
        Some(actions.collect())
    }

    /// The layout is the project's, so the editor's options are not read.
    fn format(&self, file: &lsp::TextDocumentIdentifier) -> Result<Vec<lsp::TextEdit>, Failure> {
        let Some((editor, path)) = self.file(&file.uri) else { return Ok(Vec::new()) };
        Ok(editor.format(&path, self.buffers.text(&path))?.iter().map(convert::edit).collect())
    }

    fn lenses(&mut self, params: &lsp::CodeLensParams) -> Option<Vec<lsp::CodeLens>> {
        let uri = &params.text_document.uri;
        let forecasts = self.editor.as_mut()?.forecast(&self.buffers.path(uri)?);
        let lenses = forecasts.into_iter().map(|forecast| lsp::CodeLens {
            range: convert::range(&forecast.range),
            command: Some(lsp::Command::new(forecast.summary, IMPACT.into(), Some(vec![json!(uri)]))),
            data: None,
        });
        Some(lenses.collect())
    }

    fn execute(
        &mut self,
        lsp::ExecuteCommandParams { command, arguments, .. }: lsp::ExecuteCommandParams,
    ) -> Result<String, Failure> {
        let invalid = |message: String| Failure(ErrorCode::InvalidParams, message);
        if ![RENDER, LINEAGE, IMPACT].contains(&command.as_str()) {
            return Err(invalid(format!("there is no command `{command}`")));
        }
        let mut arguments = arguments.into_iter();
        let uri = arguments.next().and_then(|uri| read::<lsp::Uri>(uri).ok());
        let path = uri.and_then(|uri| self.buffers.path(&uri));
        let path = path.ok_or_else(|| invalid(format!("`{command}` takes the URI of a file")))?;
        let editor = self.editor.as_mut().ok_or_else(no_project)?;
        match command.as_str() {
            RENDER => Ok(editor.render(&path, (self.host.clock)()?)?),
            LINEAGE => {
                let position: Option<lsp::Position> = read(arguments.next().unwrap_or_default())?;
                let [up, down] = editor.lineage(&path, position.map(convert::position))?.each_ref().map(self.host.draw);
                Ok(format!("Upstream\n\n{up}\n\nDownstream\n\n{down}\n"))
            }
            _ => {
                let forecasts = editor.forecast(&path).into_iter();
                let lines: Vec<_> = forecasts.flat_map(|own| [own.summary].into_iter().chain(own.details)).collect();
                // An editor shows nothing of what a lens's command returns. One that has gone is noticed at the answer.
                let _ = self.client.say(lsp::MessageType::INFO, lines[..lines.len().min(MOST_LISTED)].join("\n"));
                Ok(lines.join("\n"))
            }
        }
    }
}

fn no_project() -> Failure {
    Failure(ErrorCode::RequestFailed, "the file is in no project that could be opened".into())
}
