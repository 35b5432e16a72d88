//! Renames a model, a column, a CTE or an alias everywhere, or refuses and says why.
//!
//! The edits come from the names as they are written. The edited files are then read and expanded again, and an old name
//! that is still there, such as one that a macro puts together, is a refusal.

mod column;
mod model;
mod unit_tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::documents::Document;
use super::navigate::is_same;
use super::sketch::{Meaning, Mention, Span, is_keyword};
use super::text::Lines;
use super::{Edit, Editor, Position, Range, Shown, View};
use crate::base::source::Fragment;
use crate::base::words::is_word_character;
use crate::model::Model;
use crate::project::live::Content;
use crate::{Error, Result};

/// The replacements in each file, by their bytes.
#[derive(Default)]
struct Edits(BTreeMap<Shown, BTreeMap<(usize, usize), String>>);

impl Edits {
    fn add(&mut self, path: &str, span: &Span, text: impl Into<String>) {
        self.0.entry(path.into()).or_default().insert((span.start, span.end), text.into());
    }

    fn applied(&self, path: &str, text: &str) -> String {
        let mut edited = text.to_owned();
        for (&(start, end), new) in self.0.get(path).into_iter().flatten().rev() {
            edited.replace_range(start..end, new);
        }
        edited
    }
}

impl View<'_> {
    fn refusal(&self, span: &Span, reason: impl std::fmt::Display) -> Error {
        Error::refused(format!("{}:{}: {reason}", self.path, self.lines.line_of(span.start) + 1))
    }
}

/// Fails unless a name needs no quotes.
fn check_plain(name: &str) -> Result<()> {
    let is_plain = name.starts_with(|first: char| !first.is_numeric()) && name.chars().all(is_word_character);
    match () {
        () if !is_plain => {
            Err(Error::usage(format!("`{name}` is not a name")).with_hint("use letters, digits and `_`"))
        }
        () if is_keyword(name) || RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name)) => {
            Err(Error::usage(format!("`{name}` is a keyword of SQL")))
        }
        () => Ok(()),
    }
}

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "ASC", "CAST", "CHECK", "COLLATE", "COLUMN", "CONSTRAINT", "CREATE", "CROSS", "DEFAULT", "DESC", "FETCH", "FOREIGN",
    "FULL", "INNER", "INTO", "LATERAL", "LEFT", "NATURAL", "OFFSET", "OUTER", "PRIMARY", "REFERENCES", "RIGHT", "TABLE",
    "UNIQUE", "WINDOW",
];

impl Editor<'_> {
    /// The name that a rename at a place would replace, if there is one.
    pub fn renamed_at(&self, path: &Path, position: Position) -> Option<Range> {
        let view = self.view(&self.shown(path))?;
        let mention = view.at(position)?;
        let is_name = matches!(
            mention.meaning,
            Meaning::Table(_) | Meaning::Qualifier(_) | Meaning::Column(_) | Meaning::Cte(_) | Meaning::Alias(_)
        );
        is_name.then(|| view.lines.range(&mention.span))
    }

    /// The edits that give the thing at a place another name in every file. It changes none itself.
    pub fn rename(&self, path: &Path, position: Position, new: &str) -> Result<Vec<(PathBuf, Vec<Edit>)>> {
        let nothing = || Error::usage("only a model, a column, a CTE or an alias can be renamed");
        let view = self.view(&self.shown(path)).ok_or_else(nothing)?;
        let mention = view.at(position).ok_or_else(nothing)?;
        let edits = match &mention.meaning {
            Meaning::Table(table) | Meaning::Qualifier(table) => self.rename_model(table, new.trim()),
            Meaning::Column(column) => self.rename_column(&view, column, new.trim()),
            Meaning::Cte(_) | Meaning::Alias(_) => self.rename_local(&view, mention, new.trim()),
            _ => Err(nothing()),
        };
        let edits = edits.map_err(|error| self.commands.secrets().mask_error(&error))?;
        let of_file = |(path, edits): (Shown, BTreeMap<(usize, usize), String>)| {
            let text =
                self.documents.get(&path).map_or_else(|| self.text_of(&self.full(&path)), |own| own.text.clone());
            let lines = Lines::new(&text);
            let edits = edits.into_iter().map(|((start, end), text)| Edit { range: lines.range(&(start..end)), text });
            (self.full(&path), edits.collect())
        };
        Ok(edits.0.into_iter().map(of_file).collect())
    }

    fn rename_local(&self, view: &View<'_>, mention: &Mention, new: &str) -> Result<Edits> {
        check_plain(new)?;
        check_free_qualifier(view, &mention.meaning, new)?;
        let mut edits = Edits::default();
        for same in view.sketch.mentions.iter().filter(|other| is_same(&mention.meaning, &other.meaning)) {
            edits.add(view.path, &same.span, new);
        }
        let old = view.text(&mention.span);
        for model in self.read_edited(view.path, &edits)? {
            let Some((sql, sketch)) = self.expanded(&model) else { continue };
            let is_left = |left: &Mention| {
                sql[left.span.clone()].eq_ignore_ascii_case(old)
                    && match &left.meaning {
                        Meaning::Column(column) => column.origins.is_empty(),
                        meaning => matches!(meaning, Meaning::BareTable),
                    }
            };
            if sketch.mentions.iter().any(is_left) {
                return Err(by_macro(view.path, old));
            }
        }
        if matches!(mention.meaning, Meaning::Cte(_)) {
            self.rename_cte_in_tests(view, old, new, &mut edits)?;
        }
        Ok(edits)
    }

    /// The models that a file has after the edits. Those of other sorts of file are as they were.
    fn read_edited(&self, path: &str, edits: &Edits) -> Result<Vec<Arc<Model>>> {
        let Some(document) = self.documents.get(path) else { return Ok(Vec::new()) };
        if document.content != Some(Content::SqlModel) {
            return Ok(Vec::new());
        }
        if document.is_faulty {
            return Err(unreadable(path));
        }
        let reading = self.reader.read(&Fragment::new(path, edits.applied(path, &document.text)));
        match reading.errors.first() {
            Some(error) => Err(Error::refused(format!("{path} would break: {}", error.message()))),
            None => Ok(reading.models.into_iter().map(|defined| defined.model).collect()),
        }
    }

    /// Fails if a file whose names cannot be told apart may use the thing.
    fn check_opaque_files(&self, may_use: impl Fn(&str) -> bool) -> Result<()> {
        let is_python = |file: &Document| matches!(file.content, Some(Content::PythonModels | Content::PythonLibrary));
        for (path, file) in self.documents.iter().filter(|(_, file)| may_use(&file.text)) {
            if is_python(file) {
                return Err(Error::refused(format!("{path} may use it, and Python is not edited")));
            } else if file.is_faulty && file.content.is_some() {
                return Err(unreadable(path));
            }
        }
        let mut hooks = self.config().before_all.iter().chain(&self.config().after_all);
        match hooks.find(|statement| may_use(&statement.text)) {
            Some(statement) => Err(Error::refused(format!("{}: a statement may use it", statement.start()))),
            None => Ok(()),
        }
    }
}

/// Fails if another table of a file already answers to a name.
fn check_free_qualifier(view: &View<'_>, renamed: &Meaning, new: &str) -> Result<()> {
    let takes_it = |other: &&Mention| {
        matches!(other.meaning, Meaning::Cte(_) | Meaning::Alias(_) | Meaning::Qualifier(_) | Meaning::BareTable)
            && !is_same(&other.meaning, renamed)
            && view.text(&other.span).eq_ignore_ascii_case(new)
    };
    let taken = view.sketch.mentions.iter().find(takes_it);
    taken.map_or(Ok(()), |other| Err(view.refusal(&other.span, format!("another table is called `{new}` here"))))
}

fn unreadable(path: &str) -> Error {
    Error::refused(format!("{path} may use it, and has errors")).with_hint("mend them first")
}

fn by_macro(path: &str, old: impl std::fmt::Display) -> Error {
    Error::refused(format!("{path} has `{old}` from a macro, a string or a default, which is not edited"))
        .with_hint("write the name out there")
}
