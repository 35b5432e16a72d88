//! Definitions, references and symbols.

use std::path::Path;

use super::documents::Document;
use super::sketch::{ColumnMention, Meaning, Mention, Span};
use super::text::{Lines, has_word};
use super::{Editor, Place, Position, Sort, Symbol, View};
use crate::base::words::find_word;
use crate::model::{Kind, Model};
use crate::project::live::Content;
use crate::{Location, ObjectName};

/// A search for symbols gives no more.
const MOST_SYMBOLS: usize = 500;

/// Whether two mentions mean one thing, if it is no column. A CTE or an alias must be in the same file.
pub(super) fn is_same(left: &Meaning, right: &Meaning) -> bool {
    match (left, right) {
        (Meaning::Table(left) | Meaning::Qualifier(left), Meaning::Table(right)) => left == right,
        (Meaning::Cte(left), Meaning::Cte(right)) | (Meaning::Alias(left), Meaning::Alias(right)) => left == right,
        (Meaning::Macro(left), Meaning::Macro(right)) | (Meaning::Audit(left), Meaning::Audit(right)) => left == right,
        _ => false,
    }
}

impl View<'_> {
    pub(super) fn at(&self, position: Position) -> Option<&Mention> {
        self.sketch.at(self.lines.offset(position))
    }

    /// Where the file itself defines something.
    pub(super) fn defining(&self, meaning: &Meaning) -> Option<&Mention> {
        self.sketch.mentions.iter().find(|mention| mention.defines && is_same(meaning, &mention.meaning))
    }
}

impl Editor<'_> {
    /// Where the thing at a place is defined.
    pub fn definition(&self, path: &Path, position: Position) -> Option<Place> {
        let view = self.view(&self.shown(path))?;
        self.definition_of(&view, view.at(position)?)
    }

    pub(super) fn definition_of(&self, view: &View<'_>, mention: &Mention) -> Option<Place> {
        if let Some(own) = view.defining(&mention.meaning) {
            return Some(view.place(&own.span));
        }
        match &mention.meaning {
            Meaning::Table(table) | Meaning::Qualifier(table) => Some(self.model_place(self.models.get(table)?)),
            Meaning::Column(column) => self.column_definition(view, column),
            Meaning::Audit(name) => self.defined_in(Content::Audits, name, &mention.meaning),
            Meaning::Macro(name) => self
                .defined_in(Content::JinjaMacros, name, &mention.meaning)
                .or_else(|| self.python_macro(name))
                .or_else(|| self.variable(name)),
            _ => None,
        }
    }

    fn place_in(&self, path: &str, find: impl FnOnce(&str, &Lines<'_>) -> Option<Span>) -> Option<Place> {
        let read = || self.text_of(&self.full(path));
        let text = self.documents.get(path).map_or_else(read, |document| document.text.clone());
        let lines = Lines::new(&text);
        Some(Place { path: self.full(path), range: lines.range(&find(&text, &lines)?) })
    }

    /// The first of a word from some place of a file on.
    fn word_after(&self, start: &Location, word: &str) -> Option<Place> {
        self.place_in(&start.path, |text, lines| {
            let start = lines.span(start).start;
            find_word(text, word).into_iter().find(|span| span.start >= start)
        })
    }

    pub(super) fn model_place(&self, model: &Model) -> Place {
        let start = model.header.start();
        let header = || self.place_in(&start.path, |_, lines| Some(lines.span(&start)));
        let named = self.word_after(&start, &model.name.to_string()).or_else(header);
        named.unwrap_or_else(|| Place { path: self.full(&start.path), range: Default::default() })
    }

    fn column_definition(&self, view: &View<'_>, column: &ColumnMention) -> Option<Place> {
        let origin = column.origins.first()?;
        match origin.items.first() {
            Some(item) => Some(view.place(item)),
            None => self.column_place(&self.real_table(origin.table.as_ref()?, &column.name), &column.name),
        }
    }

    fn column_place(&self, table: &ObjectName, column: &str) -> Option<Place> {
        let table = self.first_to_name(table, column);
        let model = self.models.get(&table)?;
        let item = self.returned(&table, column).and_then(|(view, origin)| Some(view.place(origin.items.first()?)));
        item.or_else(|| self.word_after(&model.header.start(), column)).or_else(|| Some(self.model_place(model)))
    }

    fn files_with(&self, word: &str, is_wanted: impl Fn(&Document) -> bool) -> Vec<View<'_>> {
        let files = self.documents.iter().filter(|(_, document)| is_wanted(document) && has_word(&document.text, word));
        files.filter_map(|(path, _)| self.view(path)).collect()
    }

    fn defined_in(&self, content: Content, name: &str, meaning: &Meaning) -> Option<Place> {
        let views = self.files_with(name, |document| document.content == Some(content));
        views.iter().find_map(|view| Some(view.place(&view.defining(meaning)?.span)))
    }

    fn python_macro(&self, name: &str) -> Option<Place> {
        let views = self.files_with(name, |document| document.content == Some(Content::PythonLibrary));
        views.iter().find_map(|view| {
            let text = &view.document.text;
            find_word(text, name).iter().find(|span| text[..span.start].ends_with("def ")).map(|span| view.place(span))
        })
    }

    fn variable(&self, name: &str) -> Option<Place> {
        self.config().variables.get(name)?;
        self.place_in(&self.configuration_file(), |text, _| {
            let section = find_word(text, "variables").first()?.end;
            find_word(text, name).into_iter().find(|span| span.start > section)
        })
    }

    /// Wherever the thing at a place is named. A column is followed through the models that hand it on.
    pub fn references(&self, path: &Path, position: Position, with_definition: bool) -> Vec<Place> {
        let Some(view) = self.view(&self.shown(path)) else { return Vec::new() };
        let Some(mention) = view.at(position) else { return Vec::new() };
        let meaning = &mention.meaning;
        let in_file = |view: &View<'_>| -> Vec<_> {
            let same = view.sketch.mentions.iter().filter(|other| is_same(meaning, &other.meaning));
            same.map(|other| view.place(&other.span)).collect()
        };
        let is_shared = matches!(view.document.content, Some(Content::Audits | Content::JinjaMacros));
        let (mut places, definition) = match meaning {
            Meaning::Column(column) => self.column_references(&view, column),
            Meaning::Table(table) | Meaning::Qualifier(table) => {
                let views = self.files_near([table]).into_iter().filter_map(|path| self.view(&path));
                (views.flat_map(|view| in_file(&view)).collect(), self.definition_of(&view, mention))
            }
            Meaning::Macro(name) | Meaning::Audit(name) if is_shared || view.defining(meaning).is_none() => {
                (self.files_with(name, |_| true).iter().flat_map(in_file).collect(), self.definition_of(&view, mention))
            }
            _ => (in_file(&view), self.definition_of(&view, mention)),
        };
        places.retain(|place| Some(place) != definition.as_ref());
        places.extend(definition.filter(|_| with_definition));
        places.sort_by(|left, right| (&left.path, left.range.start).cmp(&(&right.path, right.range.start)));
        places.dedup();
        places
    }

    /// Its uses, and its definition.
    fn column_references(&self, view: &View<'_>, column: &ColumnMention) -> (Vec<Place>, Option<Place>) {
        let Some(spread) = self.spread(view, column) else { return (Vec::new(), None) };
        let mut places = Vec::new();
        for view in self.files_of(&spread).iter().filter_map(|path| self.view(path)) {
            let dialect = self.names(Some(view.document)).dialect;
            let uses = view.sketch.columns().filter(|(_, other)| {
                dialect.same_column(&other.name, &spread.name)
                    && other.origins.iter().any(|origin| spread.has(view.path, origin))
            });
            places.extend(uses.map(|(mention, _)| view.place(&mention.span)));
        }
        let item = spread.item.as_ref().and_then(|(path, item)| self.place_in(path, |_, _| Some(item.clone())));
        (places, item.or_else(|| self.column_place(spread.first.as_ref()?, &spread.name)))
    }

    /// What a file defines, in order: models, audits, macros, CTEs and the columns that its query returns.
    pub fn symbols(&self, path: &Path) -> Vec<Symbol> {
        let Some(view) = self.view(&self.shown(path)) else { return Vec::new() };
        let symbol = |span: &Span, sort| Symbol { name: view.text(span).to_owned(), sort, place: view.place(span) };
        let defined = view.sketch.mentions.iter().filter(|mention| mention.defines).filter_map(|mention| {
            let sort = match mention.meaning {
                Meaning::Cte(_) => Sort::Cte,
                Meaning::Macro(_) => Sort::Macro,
                Meaning::Audit(_) => Sort::Audit,
                _ => return None,
            };
            Some(symbol(&mention.span, sort))
        });
        let items = view.sketch.outputs.columns.iter().filter_map(|output| output.origin.items.first());
        let models = view.document.models().filter(|model| model.kind != Kind::Audit);
        let models = models.map(|model| self.model_symbol(model));
        let mut symbols: Vec<_> = models.chain(defined).chain(items.map(|item| symbol(item, Sort::Column))).collect();
        symbols.retain(|symbol| !symbol.name.trim().is_empty());
        symbols.sort_by_key(|symbol| symbol.place.range.start);
        symbols
    }

    fn model_symbol(&self, model: &Model) -> Symbol {
        Symbol { name: model.name.to_string(), sort: Sort::Model, place: self.model_place(model) }
    }

    /// The models, audits and macros whose names have the letters of a query in their order.
    pub fn search(&self, query: &str) -> Vec<Symbol> {
        let query = query.to_lowercase();
        let fits = |name: &str| {
            let mut letters = name.chars().flat_map(char::to_lowercase);
            query.chars().all(|wanted| letters.any(|letter| letter == wanted))
        };
        let named =
            self.models.values().filter(|model| model.kind != Kind::Audit).map(|model| (model.name.to_string(), model));
        let mut models: Vec<_> = named.filter(|(name, _)| fits(name)).collect();
        models.sort_by_cached_key(|(name, _)| (!name.to_lowercase().contains(&query), name.clone()));
        let is_shared = |document: &Document| matches!(document.content, Some(Content::Audits | Content::JinjaMacros));
        let shared = self.documents.iter().filter(|(_, document)| is_shared(document));
        let shared = shared.flat_map(|(path, _)| self.symbols(&self.full(path)));
        let python = self.reader.macros().python.keys().filter(|name| fits(name));
        let python = python
            .filter_map(|name| Some(Symbol { name: name.clone(), sort: Sort::Macro, place: self.python_macro(name)? }));
        let others = shared.filter(|symbol| matches!(symbol.sort, Sort::Audit | Sort::Macro) && fits(&symbol.name));
        models
            .iter()
            .take(MOST_SYMBOLS)
            .map(|(_, model)| self.model_symbol(model))
            .chain(others)
            .chain(python)
            .collect()
    }
}
