//! Splits lines into cells.
//!
//! The csv crate does not serve here: it lets an unclosed quote swallow the rest of the file, and it has no
//! `skipinitialspace`, no escapes outside quotes and no delimiters of several characters.

use std::ops::Range;

use regex::Regex;

use super::lines::{Lines, MAX_ROW_MEBIBYTES, Source};
use crate::base::source::Fragment;
use crate::{Error, Location, Result};

/// The index of no cell.
pub(super) const WHOLE_ROW: usize = usize::MAX;
const MAX_CELLS: usize = 100_000;
const MAX_SHOWN_BYTES: usize = 300;

#[derive(Clone)]
pub(crate) enum Delimiter {
    Character(char),
    Text(String),
    /// Anchored at the start.
    Pattern(Regex),
}

impl Delimiter {
    /// Several characters are a regular expression, unless that is not valid or matches nothing at all, like `||`.
    pub(crate) fn new(text: &str) -> Self {
        if let Ok(character) = text.parse() {
            return Self::Character(character);
        }
        let pattern = Regex::new(&format!("^(?:{text})")).ok().filter(|pattern| !pattern.is_match(""));
        pattern.map_or_else(|| Self::Text(text.to_owned()), Self::Pattern)
    }

    /// The length of the delimiter at the start of `text`, whose first character is `first`.
    fn length_at(&self, text: &str, first: char) -> Option<usize> {
        match self {
            Self::Character(character) => (*character == first).then(|| first.len_utf8()),
            Self::Text(delimiter) => text.starts_with(delimiter).then_some(delimiter.len()),
            Self::Pattern(pattern) => pattern.find(text).map(|found| found.end()).filter(|end| *end > 0),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Syntax {
    pub(crate) quote: char,
    pub(crate) double_quote: bool,
    pub(crate) escape: Option<char>,
    pub(crate) skip_initial_space: bool,
    pub(crate) terminator: char,
    /// Outside quotes, the rest of its line is left out.
    pub(crate) comment: Option<char>,
}

impl Default for Syntax {
    fn default() -> Self {
        Self {
            quote: '"',
            double_quote: true,
            escape: None,
            skip_initial_space: false,
            terminator: '\n',
            comment: None,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Record {
    /// The line on which it starts.
    pub(super) line: usize,
    /// Blank rows stand before it.
    pub(super) follows_gap: bool,
    /// It has no quote and no escape.
    pub(super) is_plain: bool,
    pub(super) raw: String,
    values: String,
    cells: Vec<Cell>,
}

#[derive(Clone)]
struct Cell {
    raw: Range<usize>,
    value: Range<usize>,
    /// Where in `values` its closing quote stood.
    closed_at: Option<usize>,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.cells.len()
    }

    /// A cell past the end is empty.
    pub(super) fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", |cell| &self.values[cell.value.clone()])
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.cell(index))
    }

    /// A cell as the file has it, with its quotes.
    pub(super) fn written(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", |cell| &self.raw[cell.raw.clone()])
    }

    /// Whether a cell starts with a quote and goes on after the closing one, like `"6" nail`.
    pub(super) fn has_text_after_quotes(&self, index: usize) -> bool {
        let after = self.cells.get(index).and_then(|cell| Some(&self.values[cell.closed_at?..cell.value.end]));
        after.is_some_and(|text| !text.trim().is_empty())
    }

    /// How many cells are not blank.
    pub(super) fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// How many cells there are, less blank ones at the end.
    pub(super) fn width(&self) -> usize {
        (0..self.len()).rfind(|index| !self.cell(*index).trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// An error that points at a cell, or at the whole row if it has no such cell.
    pub(super) fn error(&self, source: &Source, index: usize, message: impl Into<String>) -> Error {
        let span = self.cells.get(index).map_or(0..self.raw.len(), |cell| cell.raw.clone());
        let at = Fragment::new(source.shown.as_str(), self.raw.as_str()).location(span);
        let text = at.text.filter(|text| text.len() <= MAX_SHOWN_BYTES);
        Error::project(message).at(Location { line: self.line + at.line - 1, text, ..at })
    }

    fn end_cell(&mut self, raw: Range<usize>, closed_at: Option<usize>) {
        let start = self.cells.last().map_or(0, |cell| cell.value.end);
        self.cells.push(Cell { raw, value: start..self.values.len(), closed_at });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    Bare,
    Quoted,
    Closed,
}

pub(super) struct Records<'a> {
    lines: Lines<'a>,
    delimiter: &'a Delimiter,
    syntax: Syntax,
    /// The bytes that could start a quote, an escape or a delimiter. A cell is copied in runs between them.
    stops: [bool; 256],
    /// The delimiter, if it is one byte and the syntax lets a line without quotes or escapes be cut at each.
    plain_delimiter: Option<u8>,
}

impl<'a> Records<'a> {
    pub(super) fn new(source: &'a Source, delimiter: &'a Delimiter, syntax: Syntax) -> Result<Self> {
        let start = match delimiter {
            Delimiter::Character(character) => Some(*character),
            Delimiter::Text(text) => text.chars().next(),
            Delimiter::Pattern(_) => None,
        };
        let mut stops = [start.is_none(); 256];
        for character in start.into_iter().chain(syntax.escape).chain(syntax.comment).chain([syntax.quote]) {
            stops[usize::from(character.encode_utf8(&mut [0; 4]).as_bytes()[0])] = true;
        }
        let plain_delimiter = match *delimiter {
            Delimiter::Character(character) if !syntax.skip_initial_space && syntax.escape != Some(character) => {
                u8::try_from(character).ok().filter(u8::is_ascii)
            }
            _ => None,
        };
        Ok(Self { lines: source.lines(syntax.terminator)?, delimiter, syntax, stops, plain_delimiter })
    }

    /// Reads the next record that is not blank, or gives `false` at the end of the file.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.follows_gap = false;
        while self.read_any(record)? {
            // `""` alone is how a file of one column writes an empty cell.
            let is_filled = record.cells().any(|cell| !cell.trim_start().is_empty());
            if is_filled || (record.len() == 1 && record.raw.starts_with(self.syntax.quote)) {
                return Ok(true);
            }
            record.follows_gap = true;
        }
        Ok(false)
    }

    /// The same for a record that may be blank.
    pub(super) fn read_any(&mut self, record: &mut Record) -> Result<bool> {
        record.raw.clear();
        record.values.clear();
        record.cells.clear();
        if !self.lines.append(&mut record.raw)? {
            return Ok(false);
        }
        record.line = self.lines.number;
        record.is_plain = self.split_plain(record);
        if record.is_plain { Ok(true) } else { self.split(record).map(|()| true) }
    }

    /// A short cut for the usual line, in which only delimiters mean anything. It leaves any other alone.
    fn split_plain(&self, record: &mut Record) -> bool {
        let Some(delimiter) = self.plain_delimiter.filter(|_| record.raw.len() < MAX_CELLS - 1) else { return false };
        let bytes = record.raw.as_bytes();
        let mut start = 0;
        loop {
            let length = bytes[start..].iter().position(|byte| self.stops[usize::from(*byte)]);
            let end = length.map_or(bytes.len(), |length| start + length);
            record.cells.push(Cell { raw: start..end, value: start..end, closed_at: None });
            match bytes.get(end) {
                None => break,
                Some(stop) if *stop == delimiter => start = end + 1,
                Some(_) => {
                    record.cells.clear();
                    return false;
                }
            }
        }
        record.values.push_str(&record.raw);
        true
    }

    fn split(&mut self, record: &mut Record) -> Result<()> {
        let Syntax { quote, double_quote, escape, skip_initial_space, terminator, comment } = self.syntax;
        let mut state = State::Start;
        let mut start = 0;
        let mut offset = 0;
        let mut closed_at = None;
        loop {
            if record.raw.len() > MAX_ROW_MEBIBYTES << 20 || record.len() >= MAX_CELLS {
                let message = format!("the row is over the limit of {MAX_ROW_MEBIBYTES} MiB or {MAX_CELLS} cells");
                return Err(self.lines.source.error(record.line, message).with_hint("look for an unclosed quote"));
            }
            if matches!(state, State::Bare | State::Quoted) {
                let rest = &record.raw[offset..];
                let ordinary = rest.bytes().position(|byte| self.stops[usize::from(byte)]).unwrap_or(rest.len());
                record.values.push_str(&rest[..ordinary]);
                offset += ordinary;
            }
            let rest = &record.raw[offset..];
            let mut characters = rest.chars();
            let Some(character) = characters.next().filter(|next| state == State::Quoted || Some(*next) != comment)
            else {
                if state != State::Quoted {
                    record.end_cell(start..offset, closed_at);
                    return Ok(());
                }
                record.raw.push(terminator);
                if !self.lines.append(&mut record.raw)? {
                    return Err(self.misquoted(record, start, "the quote is never closed"));
                }
                continue;
            };
            let mut length = character.len_utf8();
            if state == State::Quoted && character == quote {
                if double_quote && characters.next() == Some(quote) {
                    record.values.push(quote);
                    length *= 2;
                } else {
                    state = State::Closed;
                    closed_at = Some(record.values.len());
                }
            } else if Some(character) == escape {
                let escaped = characters.next();
                record.values.push(escaped.unwrap_or(character));
                length += escaped.map_or(0, char::len_utf8);
                state = if state == State::Quoted { state } else { State::Bare };
            } else if state == State::Quoted {
                record.values.push(character);
            } else if state == State::Start && skip_initial_space && character == ' ' {
                start += length;
            } else if let Some(delimiter) = self.delimiter.length_at(rest, character) {
                record.end_cell(start..offset, closed_at.take());
                state = State::Start;
                start = offset + delimiter;
                length = delimiter;
            } else if state == State::Start && character == quote {
                state = State::Quoted;
            } else if state == State::Closed && record.raw[start..offset].contains(terminator) {
                // Two stray quotes on different lines would make one cell of all the rows between them.
                return Err(self.misquoted(record, start, "the quote is closed in the middle of a later row's cell"));
            } else {
                record.values.push(character);
                state = State::Bare;
            }
            offset += length;
        }
    }

    fn misquoted(&self, record: &mut Record, start: usize, message: &str) -> Error {
        record.end_cell(start..record.raw.len(), None);
        let error = record.error(self.lines.source, record.len() - 1, message);
        error.with_hint("put the whole cell in quotes, and write a quote inside it twice")
    }
}
