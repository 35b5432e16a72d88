//! What each name in a file means, from its tokens alone.
//!
//! `sql/analysis` proves things of a whole, expanded query. This reads the text that a person is writing: with its
//! macros, its `MODEL` block and its mistakes. It never fails, and gives every meaning that a name may have.

mod expression;
mod from;
mod header;
mod query;
mod scope;
mod tokens;

use std::ops::Range;
use std::rc::Rc;

pub(super) use header::Block;
pub(super) use scope::{Origin, Relation, Scope};
pub(super) use tokens::{is_keyword, without_jinja};

use crate::ObjectName;
use crate::adapter::Dialect;
use crate::macros::jinja;
use crate::sql::lexer::{self, Kind};
use crate::sql::{self, Names};
use scope::Source;
use tokens::{Indexes, Tokens};

/// Bytes of the text.
pub(super) type Span = Range<usize>;

/// What lies outside the text.
#[derive(Clone, Copy)]
pub(super) struct World<'a> {
    pub(super) names: Names<'a>,
    /// The model that the text defines.
    pub(super) own: Option<&'a ObjectName>,
    pub(super) columns: &'a dyn Fn(&ObjectName) -> Option<Vec<String>>,
    pub(super) is_model: &'a dyn Fn(&ObjectName) -> bool,
}

#[derive(Default)]
pub(super) struct Sketch {
    pub(super) mentions: Vec<Mention>,
    /// The named items of every select list.
    pub(super) items: Vec<Item>,
    /// The name of each CTE, and what it returns.
    pub(super) ctes: Vec<(Span, Rc<Relation>)>,
    /// What the model's query returns.
    pub(super) outputs: Rc<Relation>,
    /// Something in it that picks columns by their names without writing them.
    pub(super) matches_names: Option<&'static str>,
}

pub(super) struct Mention {
    pub(super) span: Span,
    pub(super) meaning: Meaning,
    /// This is where the thing gets its name.
    pub(super) defines: bool,
}

pub(super) enum Meaning {
    Table(ObjectName),
    /// A table's last name, before one of its columns.
    Qualifier(ObjectName),
    /// It stands where a table does, has no schema, and is no CTE.
    BareTable,
    /// With the place where it is defined.
    Cte(Span),
    /// A table's alias, with the place where it is given.
    Alias(Span),
    Column(ColumnMention),
    /// A macro or a variable, in lower case.
    Macro(String),
    /// In lower case.
    Audit(String),
    /// A key in a block.
    Property(Block),
    Kind,
}

pub(super) struct ColumnMention {
    pub(super) name: String,
    pub(super) qualifier: Option<String>,
    /// Each column that it may be. With none, nothing in scope has the name.
    pub(super) origins: Vec<Origin>,
    pub(super) scope: Rc<Scope>,
    /// A property lists it, so the model must have it.
    pub(super) is_required: bool,
}

pub(super) struct Item {
    pub(super) name: Span,
    pub(super) whole: Span,
}

/// The table that `@this_model` stands for in an audit.
pub(super) fn audited(audit: &str) -> ObjectName {
    ObjectName::new("", audit)
}

impl Sketch {
    pub(super) fn new(text: &str, world: World<'_>) -> Self {
        let (plain, tags) = without_jinja(text, world.names.dialect);
        let written = lexer::tokenize(&plain, world.names.dialect);
        let mut sketch = Self::default();
        for (index, token) in written.iter().enumerate() {
            let is_defined = index >= 2 && written[index - 2].text.eq_ignore_ascii_case("@DEF");
            if is_defined && token.kind == Kind::Word {
                sketch.add(token.span(), Meaning::Macro(token.text.to_lowercase()), true);
            } else if matches!(token.kind, Kind::Macro | Kind::Template) && text.as_bytes()[token.start] != b'{' {
                let is_variable = |(at, _): &(usize, &str)| token.text[..*at].trim_end_matches('{').ends_with('@');
                jinja::words(token.text)
                    .filter(is_variable)
                    .for_each(|word| sketch.add_macro(token.start, word, false));
            }
        }
        tags.into_iter().for_each(|tag| sketch.add_tag(text, tag));
        let tokens = Tokens::new(written);
        sketch.matches_names = tokens.matches_names();
        let this = world.own.cloned();
        let mut reader = Reader { text: &plain, tokens, world, this, ctes: Vec::new(), depth: 0, sketch };
        reader.statements();
        reader.sketch
    }

    /// A file of Jinja macros, whose SQL is in pieces.
    pub(super) fn of_jinja(text: &str) -> Self {
        let mut sketch = Self::default();
        jinja::tags(text).for_each(|tag| sketch.add_tag(text, tag));
        sketch
    }

    /// What is at an offset, or ends there.
    pub(super) fn at(&self, offset: usize) -> Option<&Mention> {
        let inside = self.mentions.iter().find(|mention| mention.span.contains(&offset));
        inside.or_else(|| self.mentions.iter().find(|mention| mention.span.end == offset))
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = (&Mention, &ColumnMention)> {
        self.mentions.iter().filter_map(|mention| match &mention.meaning {
            Meaning::Column(column) => Some((mention, column)),
            _ => None,
        })
    }

    pub(super) fn item(&self, name: &Span) -> Option<&Item> {
        self.items.iter().find(|item| item.name == *name)
    }

    fn add(&mut self, span: Span, meaning: Meaning, defines: bool) {
        self.mentions.push(Mention { span, meaning, defines });
    }

    fn add_macro(&mut self, offset: usize, (at, word): (usize, &str), defines: bool) {
        self.add(offset + at..offset + at + word.len(), Meaning::Macro(word.to_lowercase()), defines);
    }

    fn add_tag(&mut self, text: &str, tag: Span) {
        let mut previous = "";
        for word in jinja::words(&text[tag.clone()]) {
            self.add_macro(tag.start, word, previous == "macro");
            previous = word.1;
        }
    }
}

struct Cte {
    name: String,
    span: Span,
    relation: Rc<Relation>,
}

struct Reader<'a> {
    text: &'a str,
    tokens: Tokens<'a>,
    world: World<'a>,
    /// What `@this_model` is here.
    this: Option<ObjectName>,
    /// Those in scope, the innermost last.
    ctes: Vec<Cte>,
    depth: usize,
    sketch: Sketch,
}

impl<'a> Reader<'a> {
    fn statements(&mut self) {
        let mut has_query = false;
        let mut is_audit = false;
        for Indexes { mut start, end } in self.tokens.statements() {
            if self.tokens.at(start, &["MODEL", "AUDIT"]) && self.tokens.at(start + 1, &["("]) {
                is_audit = self.tokens.at(start, &["AUDIT"]);
                let close = self.tokens.partner(start + 1).filter(|close| *close < end).unwrap_or(end);
                self.header(start + 2..close, is_audit);
                start = close + 1;
            }
            if start >= end {
                continue;
            }
            if !self.tokens.starts_query(start) {
                self.statement(start..end);
                continue;
            }
            let relation = self.query(start..end, None, None);
            if std::mem::take(&mut is_audit) {
                self.this = self.world.own.cloned();
            } else if !std::mem::replace(&mut has_query, true) {
                self.sketch.outputs = relation;
            }
        }
    }

    /// A statement that is no query. Its names are taken for columns of the tables that it names.
    fn statement(&mut self, range: Indexes) {
        let query = self.tokens.outer(range.clone()).find(|&index| self.tokens.at(index, &["SELECT"]));
        let head = range.start..query.unwrap_or(range.end);
        let named = sql::references(&self.text[self.tokens.span(head.clone())], self.world.names);
        let this = self.this.clone().filter(|_| head.clone().any(|index| self.tokens.is_this_model(index)));
        let source = |name: ObjectName| Source::of(name.name(), None, self.table(&name));
        let sources = named.into_iter().map(|found| found.name).chain(this).map(source).collect();
        self.expression(range, &Scope::new(sources, None));
    }

    fn dialect(&self) -> &'a Dialect {
        self.world.names.dialect
    }

    /// The name that a token stands for, or nothing.
    fn name(&self, index: usize) -> String {
        self.tokens.get(index).and_then(|token| token.identifier(self.dialect())).unwrap_or_default()
    }

    fn object(&self, range: Indexes) -> Option<ObjectName> {
        self.world.names.parse(&self.text[self.tokens.span(range)])
    }

    fn table(&self, name: &ObjectName) -> Rc<Relation> {
        Rc::new(Relation::of_table(name, (self.world.columns)(name)))
    }

    fn this_table(&self) -> Rc<Relation> {
        self.this.as_ref().map_or_else(Relation::unknown, |name| self.table(name))
    }

    fn mention(&mut self, range: Indexes, meaning: Meaning, defines: bool) {
        self.sketch.add(self.tokens.span(range), meaning, defines);
    }
}
