//! Turns atoms, and the places where their lines may end, into the printer's items. It alone places comments.
//!
//! A comment that stood beside a token stays beside it, and one that stood below stays below. So each goes on
//! describing the same column.

use std::borrow::Cow;
use std::ops::Range;

use super::atoms::{Atoms, Case, Comment, Spacing};
use super::printer::{Break, Item, Line};
use crate::project::config::Style;

/// Whether a blank line goes where a line ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Blank {
    Never,
    AsWritten,
    Always,
}

#[derive(Clone, Copy)]
struct Pending {
    when: Break,
    indent: usize,
    blank: Blank,
}

pub(super) struct Writer<'a> {
    pub(super) atoms: &'a Atoms<'a>,
    pub(super) style: &'a Style,
    pub(super) in_header: bool,
    /// How many brackets and queries are open.
    pub(super) depth: usize,
    items: Vec<Item<'a>>,
    /// The groups that begin with the next token, and whether each is broken. Its comments go in front of them.
    beginning: Vec<bool>,
    line: Option<Pending>,
    /// A comma is to start the next line.
    owes_comma: bool,
    /// The comments before this offset of the source are written.
    written: usize,
}

impl<'a> Writer<'a> {
    pub(super) fn new(atoms: &'a Atoms<'a>, style: &'a Style) -> Self {
        Self {
            atoms,
            style,
            in_header: false,
            depth: 0,
            items: Vec::with_capacity(atoms.last() * 4),
            beginning: Vec::new(),
            line: None,
            owes_comma: false,
            written: 0,
        }
    }

    pub(super) fn finish(mut self) -> Vec<Item<'a>> {
        let last = self.atoms.last();
        self.beside(last);
        for comment in self.comments(last).iter().filter(|comment| comment.origin.is_below) {
            self.below(comment, 0, comment.origin.follows_blank_line);
        }
        self.items
    }

    pub(super) fn group(&mut self, is_broken: bool, write: impl FnOnce(&mut Self)) {
        self.beginning.push(is_broken);
        write(self);
        if self.beginning.pop().is_none() {
            self.line = None;
            self.items.push(Item::End);
        }
    }

    /// Lets the line end before the next token, unless that starts a group which has begun.
    pub(super) fn line(&mut self, when: Break, indent: usize) {
        self.spaced_line(when, indent, Blank::Never);
    }

    pub(super) fn spaced_line(&mut self, when: Break, indent: usize, blank: Blank) {
        if self.beginning.is_empty() {
            self.line = Some(Pending { when, indent, blank });
        }
    }

    /// The comma between two items of a list, and the place where the line may end.
    pub(super) fn comma(&mut self, index: usize, when: Break, indent: usize) {
        if self.style.leading_comma && when != Break::IfNeeded && self.beginning.is_empty() {
            self.beside(index);
            self.owes_comma = true;
        } else {
            self.token(index);
        }
        self.spaced_line(when, indent, if when == Break::IfNeeded { Blank::Never } else { Blank::AsWritten });
    }

    pub(super) fn token(&mut self, index: usize) {
        let text = self.atoms[index].token.text;
        self.approach(index);
        self.items.push(Item::Text(match self.atoms[index].case {
            Case::Keep => Cow::Borrowed(text),
            Case::Upper => text.to_ascii_uppercase().into(),
            Case::Lower => text.to_ascii_lowercase().into(),
        }));
    }

    /// Tokens on one line, as far as their comments allow.
    pub(super) fn tokens(&mut self, range: Range<usize>) {
        range.for_each(|index| self.token(index));
    }

    /// Tokens exactly as they are written, with all that is between them.
    pub(super) fn verbatim(&mut self, range: Range<usize>) {
        self.approach(range.start);
        self.written = self.atoms.before(range.end).token.end();
        self.items.push(Item::Text(self.atoms.text(range).into()));
    }

    fn comments(&self, index: usize) -> &'a [Comment<'a>] {
        let all = self.atoms.comments(index);
        &all[all.partition_point(|comment| comment.token.start < self.written)..]
    }

    /// Writes the comments that are on the previous token's line, and gives the last.
    fn beside(&mut self, index: usize) -> Option<&'a Comment<'a>> {
        let mut last = None;
        for comment in self.comments(index).iter().take_while(|comment| !comment.origin.is_below) {
            self.items.extend([Item::Comment(" "), Item::Comment(comment.token.text.trim_end())]);
            last = Some(comment);
        }
        last
    }

    fn below(&mut self, comment: &Comment<'a>, indent: usize, leaves_blank_line: bool) {
        let line = Line { when: Break::Always, indent, joined: "", lead: "", leaves_blank_line };
        self.items.extend([Item::Line(line), Item::Comment(comment.token.text.trim_end())]);
    }

    /// Writes all that goes between the previous token and this one.
    fn approach(&mut self, index: usize) {
        let atoms = self.atoms;
        let atom = &atoms[index];
        let beside = self.beside(index);
        let has_comments = !self.comments(index).is_empty();
        let is_separator = matches!(atom.key, "," | ";");
        let mut line = self.line.take().filter(|_| !is_separator && (atom.spacing != Spacing::Glued || has_comments));
        let unplanned = Pending { when: Break::Always, indent: self.style.pad, blank: Blank::Never };
        let ended = Pending { when: Break::Always, ..line.unwrap_or(unplanned) };
        if atom.spacing == Spacing::Newline || beside.is_some_and(Comment::ends_line) {
            line = Some(ended);
        }
        let mut blank = if atoms.before(index).token.nesting() > 0 { Blank::Never } else { Blank::AsWritten };
        if ended.blank == Blank::Always {
            blank = Blank::Always;
        }
        for comment in self.comments(index).iter().filter(|comment| comment.origin.is_below) {
            let indent = ended.indent + self.inset(comment, index);
            self.below(comment, indent, blank.applies(comment.origin.follows_blank_line));
            blank = Blank::AsWritten;
            line = Some(Pending { blank: if atoms.closes(index) { Blank::Never } else { blank }, ..ended });
        }
        let is_apart = atom.spacing == Spacing::Space || (beside.is_some() && !atoms.closes(index) && !is_separator);
        let owes_comma = std::mem::take(&mut self.owes_comma);
        let space = if is_apart { " " } else { "" };
        let joined = if owes_comma { ", " } else { space };
        match line {
            Some(Pending { when, indent, blank }) => {
                let leaves_blank_line = blank.applies(atom.origin.follows_blank_line);
                let lead = if owes_comma { ", " } else { "" };
                self.items.push(Item::Line(Line { when, indent, joined, lead, leaves_blank_line }));
            }
            None if joined.is_empty() => {}
            None => self.items.push(Item::Text(joined.into())),
        }
        self.items.extend(self.beginning.drain(..).map(|is_broken| Item::Begin { is_broken }));
    }

    /// How much deeper than the next token a comment goes, because it belongs with the lines above it.
    fn inset(&self, comment: &Comment<'_>, index: usize) -> usize {
        let atom = &self.atoms[index];
        let is_keyword = matches!(atom.key, "FROM" | "WHERE" | "GROUP" | "HAVING" | "ORDER" | "UNION" | "LIMIT");
        let starts_clause = is_keyword && !self.owes_comma;
        match self.atoms.closes(index) {
            true if atom.is_symbol() => self.style.indent,
            true => self.style.pad,
            false if starts_clause && comment.origin.indent > atom.origin.indent => self.style.pad,
            false => 0,
        }
    }
}

impl Blank {
    fn applies(self, was_there: bool) -> bool {
        self == Self::Always || (self == Self::AsWritten && was_there)
    }
}
