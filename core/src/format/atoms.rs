//! A file's tokens, each with the comments in front of it and the bracket that it pairs with.

use std::ops::{Index, IndexMut, Range};

use crate::adapter::Dialect;
use crate::sql::lexer::{self, Kind, Token};

/// What separates a token from the one before it where no line ends between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spacing {
    /// Nothing, and no line may end there.
    Glued,
    Closed,
    Space,
    /// A line must end there.
    Newline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Case {
    Keep,
    Upper,
    Lower,
}

/// Where a token or a comment stood. A comma or a semicolon in front of it is looked past.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Origin {
    /// A line ends between the previous token and it. This decides which column a comment describes.
    pub(super) is_below: bool,
    pub(super) follows_blank_line: bool,
    pub(super) indent: usize,
}

pub(super) struct Comment<'a> {
    pub(super) token: Token<'a>,
    pub(super) origin: Origin,
}

impl Comment<'_> {
    pub(super) fn ends_line(&self) -> bool {
        !self.token.text.starts_with("/*") && !self.token.text.starts_with("{#")
    }
}

pub(super) struct Atom<'a> {
    pub(super) token: Token<'a>,
    /// A symbol, or a word or macro in upper case. It is empty for a literal, and for a word that can only be a name.
    pub(super) key: &'a str,
    pub(super) origin: Origin,
    /// It touches the previous token.
    pub(super) touches: bool,
    /// The other end of a pair of brackets, of `CASE` and `END`, or of the angle brackets of a type.
    pub(super) partner: Option<usize>,
    pub(super) spacing: Spacing,
    /// It is an operator between two operands, with a space on each side.
    pub(super) is_infix: bool,
    pub(super) case: Case,
    comments: Range<usize>,
}

impl Atom<'_> {
    pub(super) fn is_symbol(&self) -> bool {
        self.token.kind == Kind::Symbol
    }

    /// A symbol that could be part of a longer operator.
    pub(super) fn is_operator(&self) -> bool {
        self.is_symbol() && self.partner.is_none() && !matches!(self.key, "," | ";" | "")
    }

    /// A keyword that an operand follows.
    #[rustfmt::skip]
    pub(super) fn leads_operand(&self) -> bool {
        matches!(
            self.key,
            "SELECT" | "DISTINCT" | "FROM" | "JOIN" | "ON" | "USING" | "WHERE" | "BY" | "HAVING" | "QUALIFY" | "LIMIT"
                | "AND" | "OR" | "NOT" | "IN" | "IS" | "LIKE" | "ILIKE" | "BETWEEN" | "CASE" | "WHEN" | "THEN" | "ELSE"
                | "AS" | "INTERVAL" | "VALUES" | "LATERAL" | "UNION" | "INTERSECT" | "EXCEPT"
        )
    }

    pub(super) fn ends_operand(&self) -> bool {
        if self.is_symbol() { self.token.nesting() < 0 } else { !self.leads_operand() }
    }

    pub(super) fn starts_operand(&self) -> bool {
        let continues = self.leads_operand() && !matches!(self.key, "CASE" | "NOT" | "INTERVAL" | "SELECT");
        if self.is_symbol() { self.key == "(" } else { !continues }
    }
}

/// The last atom has no text. It holds the comments at the end of the file, and stands for any index out of range.
pub(super) struct Atoms<'a> {
    pub(super) source: &'a str,
    atoms: Vec<Atom<'a>>,
    comments: Vec<Comment<'a>>,
}

impl<'a> Index<usize> for Atoms<'a> {
    type Output = Atom<'a>;

    fn index(&self, index: usize) -> &Atom<'a> {
        &self.atoms[index.min(self.last())]
    }
}

impl IndexMut<usize> for Atoms<'_> {
    fn index_mut(&mut self, index: usize) -> &mut Self::Output {
        let index = index.min(self.last());
        &mut self.atoms[index]
    }
}

impl<'a> Atoms<'a> {
    /// `upper` is the source in ASCII upper case. A comma or a semicolon moves in front of the comments before it, so
    /// that it can join the token that it follows.
    pub(super) fn new(source: &'a str, upper: &'a str, dialect: &Dialect) -> Self {
        let mut all = Self { source, atoms: Vec::new(), comments: Vec::new() };
        let mut origin = Origin { is_below: true, ..Origin::default() };
        let mut attached = 0;
        let mut end = 0;
        for token in lexer::scan(source, dialect).chain([Token { kind: Kind::Symbol, text: "", start: source.len() }]) {
            let gap = &source[end..token.start];
            end = token.end();
            origin.indent = 0;
            if let Some((above, indent)) = gap.rsplit_once('\n') {
                origin.is_below = true;
                origin.follows_blank_line |= above.contains('\n');
                origin.indent = indent.len();
            }
            if token.kind == Kind::Comment {
                all.comments.push(Comment { token, origin });
                origin.follows_blank_line = false;
                continue;
            }
            let is_separator = token.is_any(&[",", ";"]) && !all.atoms.is_empty();
            let comments = attached..if is_separator && origin.is_below { attached } else { all.comments.len() };
            attached = comments.end;
            let has_key = matches!(token.kind, Kind::Word | Kind::Symbol | Kind::Macro);
            all.atoms.push(Atom {
                token,
                key: if has_key { &upper[token.span()] } else { "" },
                origin: if is_separator { Origin::default() } else { std::mem::take(&mut origin) },
                touches: all.atoms.last().is_some_and(|previous| previous.token.end() == token.start),
                partner: None,
                spacing: Spacing::Space,
                is_infix: false,
                case: Case::Keep,
                comments,
            });
        }
        all.mark_names();
        all.pair();
        all
    }

    pub(super) fn last(&self) -> usize {
        self.atoms.len() - 1
    }

    /// The atom before the one at `index`.
    pub(super) fn before(&self, index: usize) -> &Atom<'a> {
        &self[index.wrapping_sub(1)]
    }

    pub(super) fn comments(&self, index: usize) -> &[Comment<'a>] {
        &self.comments[self[index].comments.clone()]
    }

    /// The atoms in some bytes of the source.
    pub(super) fn within(&self, bytes: &Range<usize>) -> Range<usize> {
        let at = |offset| self.atoms.partition_point(|atom| atom.token.start < offset);
        at(bytes.start)..at(bytes.end)
    }

    pub(super) fn text(&self, range: Range<usize>) -> &'a str {
        &self.source[self[range.start].token.start..self.before(range.end).token.end()]
    }

    /// The other end of the pair that this atom opens.
    pub(super) fn closer(&self, index: usize) -> Option<usize> {
        self[index].partner.filter(|partner| *partner > index)
    }

    pub(super) fn closes(&self, index: usize) -> bool {
        self[index].partner.is_some_and(|partner| partner < index)
    }

    /// The index after this atom, or after the whole pair that it opens.
    pub(super) fn skip(&self, index: usize) -> usize {
        self.closer(index).unwrap_or(index) + 1
    }

    /// The indexes in a range that are inside none of its pairs.
    pub(super) fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&index| Some(self.skip(index)))
            .take_while(move |&index| index < range.end)
    }

    /// The index after the dotted name that starts at `index`.
    pub(super) fn dotted_end(&self, index: usize) -> usize {
        let mut end = index + 1;
        while self[end].key == "." && !self[end + 1].is_symbol() {
            end += 2;
        }
        end
    }

    fn mark_names(&mut self) {
        for index in 0..self.last() {
            let atom = &self[index];
            let next = &self[index + 1];
            let follows_mark = match self.before(index).key {
                "." | "::" => true,
                ":" | "$" | "#" | "@" | "@@" => atom.touches,
                "AS" => !matches!(atom.key, "SELECT" | "WITH" | "NOT" | "STRUCT" | "VALUE" | "MATERIALIZED"),
                _ => false,
            };
            let precedes_mark = matches!(next.key, "." | ":=" | "=>") || (next.key == ":" && next.touches);
            if atom.token.kind == Kind::Word && (follows_mark || precedes_mark) {
                self[index].key = "";
            }
        }
    }

    fn pair(&mut self) {
        let mut open: Vec<usize> = Vec::new();
        for index in 0..self.last() {
            let atom = &self[index];
            let fits_type = match atom.key {
                "," | "(" | "[" | "<" | ">" | ":" | "." => true,
                _ => !atom.is_symbol() && !matches!(atom.key, "AND" | "OR" | "WHEN" | "THEN" | "END" | "CASE" | "FROM"),
            };
            let is_closer = atom.token.nesting() < 0;
            let is_stray = |key| (key == "<" && !fits_type) || (key == "CASE" && (is_closer || atom.key == ";"));
            while open.pop_if(|opener| is_stray(self[*opener].key)).is_some() {}
            let takes_types = || self.before(index).token.is_any(&["ARRAY", "STRUCT", "MAP", "RANGE"]);
            let opener = match atom.key {
                ")" | "]" | "}" => open.pop(),
                "END" => open.pop_if(|opener| self[*opener].key == "CASE"),
                ">" => open.pop_if(|opener| self[*opener].key == "<"),
                key => {
                    if matches!(key, "(" | "[" | "{" | "CASE") || (key == "<" && atom.touches && takes_types()) {
                        open.push(index);
                    }
                    None
                }
            };
            if let Some(opener) = opener {
                self[opener].partner = Some(index);
                self[index].partner = Some(opener);
            }
        }
    }
}
