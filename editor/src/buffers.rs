//! The texts that the editor has open, and its names for files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lsp_types::{DidChangeTextDocumentParams, Position, TextDocumentItem, Uri};
use url::Url;

struct Buffer {
    /// As the editor spells it.
    uri: Uri,
    version: i32,
    text: String,
}

#[derive(Default)]
pub(crate) struct Buffers {
    /// The project's folder.
    pub(crate) root: PathBuf,
    open: BTreeMap<PathBuf, Buffer>,
}

pub(crate) fn file_path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

impl Buffers {
    /// A file's path, under the project's folder even if the editor reaches it through a link.
    pub(crate) fn path(&self, uri: &Uri) -> Option<PathBuf> {
        let path = file_path(uri.as_str())?;
        let through_link = || {
            let folder = path.parent()?.canonicalize().ok()?;
            Some(self.root.join(folder.strip_prefix(self.root.canonicalize().ok()?).ok()?).join(path.file_name()?))
        };
        if path.starts_with(&self.root) { Some(path) } else { through_link().or(Some(path)) }
    }

    pub(crate) fn uri(&self, path: &Path) -> Option<Uri> {
        if let Some(buffer) = self.open.get(path) {
            return Some(buffer.uri.clone());
        }
        // A URL may have these in its path, and a URI may not.
        let escape = |url: String, raw: char| url.replace(raw, &format!("%{:02X}", u32::from(raw)));
        ['[', ']', '|', '^', '\\'].into_iter().fold(Url::from_file_path(path).ok()?.into(), escape).parse().ok()
    }

    pub(crate) fn version(&self, path: &Path) -> Option<i32> {
        Some(self.open.get(path)?.version)
    }

    pub(crate) fn text(&self, path: &Path) -> Option<&str> {
        Some(&self.open.get(path)?.text)
    }

    pub(crate) fn all(&self) -> Vec<(&Path, &str)> {
        self.open.iter().map(|(path, buffer)| (path.as_path(), buffer.text.as_str())).collect()
    }

    pub(crate) fn open(&mut self, TextDocumentItem { uri, version, text, .. }: TextDocumentItem) -> Option<PathBuf> {
        let path = self.path(&uri)?;
        self.open.insert(path.clone(), Buffer { uri, version, text });
        Some(path)
    }

    pub(crate) fn close(&mut self, uri: &Uri) -> Option<PathBuf> {
        self.path(uri).filter(|path| self.open.remove(path).is_some())
    }

    pub(crate) fn change(&mut self, params: DidChangeTextDocumentParams) -> Option<PathBuf> {
        let path = self.path(&params.text_document.uri)?;
        let buffer = self.open.get_mut(&path)?;
        buffer.version = params.text_document.version;
        for change in params.content_changes {
            match change.range {
                Some(range) => {
                    let start = offset(&buffer.text, range.start);
                    let end = offset(&buffer.text, range.end);
                    buffer.text.replace_range(start.min(end)..start.max(end), &change.text);
                }
                None => buffer.text = change.text,
            }
        }
        Some(path)
    }
}

/// A line ends with `\n`, `\r\n` or `\r`. A place past its end is at its end.
fn offset(text: &str, position: Position) -> usize {
    let mut rest = text;
    for _ in 0..position.line {
        let Some(end) = rest.find(['\n', '\r']) else { return text.len() };
        rest = rest[end..].strip_prefix("\r\n").unwrap_or(&rest[end + 1..]);
    }
    let mut units = 0;
    let reached = rest.char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > position.character as usize || matches!(character, '\n' | '\r')
    });
    text.len() - rest.len() + reached.map_or(rest.len(), |(at, _)| at)
}
