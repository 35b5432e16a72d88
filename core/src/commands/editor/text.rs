//! Between bytes of a text and the places that editors speak of.

use super::sketch::Span;
use super::types::{Position, Range};
use crate::Location;
use crate::base::words::find_word;

/// A text with `\n` for every line ending.
pub(super) struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, starts: std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    /// Where a line starts, and its text. One past the last is empty.
    fn line(&self, number: usize) -> (usize, &'a str) {
        let start = self.starts.get(number).copied().unwrap_or(self.text.len());
        (start, &self.text[start..self.starts.get(number + 1).map_or(self.text.len(), |next| next - 1)])
    }

    pub(super) fn line_of(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset) - 1
    }

    /// A place past the end of its line is at that end.
    pub(super) fn offset(&self, position: Position) -> usize {
        let (start, line) = self.line(position.line);
        let mut units = 0;
        let reached = line.char_indices().find(|(_, character)| {
            units += character.len_utf16();
            units > position.character
        });
        start + reached.map_or(line.len(), |(at, _)| at)
    }

    pub(super) fn range(&self, span: &Span) -> Range {
        let position = |offset: usize| {
            let offset = self.text.floor_char_boundary(offset);
            let line = self.line_of(offset);
            Position { line, character: self.text[self.starts[line]..offset].encode_utf16().count() }
        };
        position(span.start)..position(span.end)
    }

    pub(super) fn span(&self, location: &Location) -> Span {
        let (start, line) = self.line(location.line.saturating_sub(1));
        let offset = |characters: usize| start + line.char_indices().nth(characters).map_or(line.len(), |(at, _)| at);
        let before = location.column.saturating_sub(1);
        offset(before)..offset(before.saturating_add(location.width))
    }
}

pub(super) fn has_word(text: &str, word: &str) -> bool {
    !find_word(text, word).is_empty()
}
