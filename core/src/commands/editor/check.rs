//! Finds the names in a file that no other file has, and what the lint rules object to.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::documents::Document;
use super::sketch::{Meaning, Sketch, Span};
use super::text::{Lines, has_word};
use super::{Edit, Editor, Problem, Shown, View};
use crate::ObjectName;
use crate::base::error::closest;
use crate::base::source::Fragment;
use crate::base::words::{find_word, is_word_character};
use crate::macros::Expansion;
use crate::model::{Kind, Model};
use crate::project::lint::{self, Finding};
use crate::project::live::Content;
use crate::sql::{self, analysis};

/// How many files are checked before the editor's next message is looked for.
const AT_ONCE: usize = 16;
/// This rule finds unknown columns too. A model that ignores it is not told of them.
const COLUMN_RULE: &str = "ambiguousorinvalidcolumn";
const MOST_PROBLEMS: usize = 100;

/// A name that no table has, in a model's expanded query.
struct Unknown {
    span: Span,
    name: String,
    candidates: Vec<String>,
}

impl Editor<'_> {
    /// Does a little of the checking that is left, open files first. It is false once there is none.
    pub fn work(&mut self) -> bool {
        let open = self.buffers.paths().map(|path| self.shown(path)).filter(|path| self.unchecked.contains(path));
        let mut paths: Vec<_> = open.take(AT_ONCE).collect();
        if paths.is_empty() {
            paths.extend(self.unchecked.iter().take(AT_ONCE).cloned());
        }
        if !paths.is_empty() {
            self.check(paths);
        } else if std::mem::take(&mut self.is_unlinted) {
            self.apply_own_rules();
        }
        self.is_busy()
    }

    /// Whether [`Editor::work`] has anything to do.
    pub fn is_busy(&self) -> bool {
        self.is_unlinted || !self.unchecked.is_empty()
    }

    /// The files whose problems may have changed since this was last asked.
    pub fn take_changed(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.unreported).iter().map(|path| self.full(path)).collect()
    }

    /// What is wrong in a file.
    pub fn problems(&self, path: &Path) -> Vec<Problem> {
        let path = self.shown(path);
        let Some(document) = self.documents.get(&path) else { return Vec::new() };
        let of_graph = self.graph_errors_in(&path).map(|error| self.problem(error, true, &path, &document.text));
        let own = document.read.iter().chain(&document.checked).chain(&document.linted);
        own.cloned().chain(of_graph).take(MOST_PROBLEMS).collect()
    }

    pub(super) fn check(&mut self, paths: Vec<Shown>) {
        let found: Vec<_> = paths.par_iter().with_min_len(4).map(|path| self.checks(path)).collect();
        for (path, found) in paths.into_iter().zip(found) {
            self.unchecked.remove(&path);
            self.unreported.extend(self.replaced.take(&path));
            if let Some(document) = self.documents.get_mut(&path).filter(|document| document.checked != found) {
                document.checked = found;
                self.unreported.insert(path);
            }
        }
    }

    fn checks(&self, path: &str) -> Vec<Problem> {
        let is_checked = |document: &Document| document.content != Some(Content::JinjaMacros) && !document.is_stale;
        let Some(view) = self.view(path).filter(|view| is_checked(view.document)) else { return Vec::new() };
        let mut found = self.unknown_tables(&view);
        let ignores_columns = |model: &Model| lint::lists(&model.about.ignored_rules, COLUMN_RULE);
        if !view.document.models().any(|model| ignores_columns(model)) {
            found.extend(self.unknown_listed_columns(&view));
            found.extend(view.document.models().flat_map(|model| self.unknown_columns(model, &view)));
        }
        for model in view.document.models().filter(|_| !view.document.is_faulty) {
            let findings =
                lint::built_in(model, self.config(), self.language, &self.catalog, &self.tested, COLUMN_RULE);
            for problem in findings.iter().map(|finding| self.finding(finding, path, &view.document.text)) {
                let is_said = |other: &Problem| other.fix.is_some() && other.range == problem.range;
                if !found.iter().any(is_said) {
                    found.push(problem);
                }
            }
        }
        found.sort_by_key(|problem| problem.range.start);
        found.dedup();
        found
    }

    fn finding(&self, finding: &Finding, path: &str, text: &str) -> Problem {
        self.problem(&finding.violation, finding.is_error, path, text)
    }

    /// They are shown the whole project, so they run when files are saved and not at each keystroke.
    fn apply_own_rules(&mut self) {
        if !self.config().linter.enabled {
            return;
        }
        let findings = lint::own(&self.project().0, self.config(), self.language)
            .unwrap_or_else(|violation| vec![Finding { violation, is_error: true }]);
        for (path, document) in &mut self.documents {
            self.unreported.extend((!std::mem::take(&mut document.linted).is_empty()).then(|| path.clone()));
        }
        for finding in findings {
            let place = finding.violation.location();
            let path = place.map_or_else(|| self.configuration_file(), |place| place.path.as_str().into());
            let problem = self.finding(&finding, &path, &self.text_of(&self.full(&path)));
            self.documents.entry(path.clone()).or_default().linted.push(problem);
            self.unreported.insert(path);
        }
    }

    /// A problem at some bytes of a file. `meant` is what should stand there.
    fn at(&self, view: &View<'_>, span: &Span, is_error: bool, message: String, meant: Option<String>) -> Problem {
        let range = view.lines.range(span);
        let hint = meant.as_ref().map(|meant| format!("\ndid you mean `{meant}`?")).unwrap_or_default();
        let fix = meant.map(|text| Edit { range: range.clone(), text });
        Problem { range, is_error, message: self.masked(&(message + &hint)), fix }
    }

    fn unknown_tables(&self, view: &View<'_>) -> Vec<Problem> {
        let names = self.names(Some(view.document));
        let problem = |span: &Span, meaning: &Meaning| match meaning {
            Meaning::Table(table) if !self.models.contains_key(table) => {
                let (is_error, meant) = self.doubt(table, view)?;
                let meant = meant.map(|meant| names.written(meant));
                Some(self.at(view, span, is_error, format!("there is no model `{table}`"), meant))
            }
            Meaning::BareTable => {
                let written = view.text(span);
                let ctes = view.sketch.ctes.iter().filter(|(name, _)| name.end < span.start);
                let cte = closest(written, ctes.map(|(name, _)| view.text(name))).filter(|cte| *cte != written);
                let model = self.models.keys().filter(|name| name.name().eq_ignore_ascii_case(written)).min();
                let meant = cte.map(str::to_owned).or(model.map(|model| names.written(model)))?;
                Some(self.at(view, span, false, format!("there is no CTE `{written}`"), Some(meant)))
            }
            _ => None,
        };
        let used = view.sketch.mentions.iter().filter(|mention| !mention.defines);
        used.filter_map(|mention| problem(&mention.span, &mention.meaning)).take(MOST_PROBLEMS).collect()
    }

    /// A table that is no model can be a source. This gives whether it surely is not, and the model that may be meant.
    fn doubt(&self, table: &ObjectName, reader: &View<'_>) -> Option<(bool, Option<&ObjectName>)> {
        let in_prod = self.deployed.as_ref().and_then(|deployed| deployed.model(table));
        let is_removed = in_prod.is_some_and(|model| model.kind != Kind::External && !self.is_foreign(model));
        let is_read = || self.deployed.as_ref().is_some_and(|deployed| deployed.reads(table));
        if !is_removed && (in_prod.is_some() || is_read()) {
            return None;
        }
        let schema = table.schema();
        let mut is_own_schema = false;
        let mut near = Vec::new();
        for (name, model) in &self.models {
            let is_beside = name.schema() == schema;
            is_own_schema |= is_beside && model.kind != Kind::External;
            let is_near =
                is_beside || (name.name() == table.name() && closest(schema.name(), [name.schema().name()]).is_some());
            near.extend((is_near && model.header.path != *reader.path).then_some(name));
        }
        near.sort();
        let meant = closest(table.name(), near.iter().map(|name| name.name()));
        let meant = near.iter().copied().find(|name| Some(name.name()) == meant);
        let may_define = |document: &Document| document.is_unread() && has_word(&document.text, table.name());
        let is_doubted = (is_removed || is_own_schema || meant.is_some()) && !self.documents.values().any(may_define);
        is_doubted.then_some((is_removed || (is_own_schema && meant.is_some()), meant))
    }

    /// The columns that a grain, a key or an audit names and the model does not have.
    fn unknown_listed_columns(&self, view: &View<'_>) -> Vec<Problem> {
        let mut models = view.document.models().filter(|model| model.kind != Kind::Audit);
        let (Some(model), None) = (models.next(), models.next()) else { return Vec::new() };
        let Some(columns) = self.catalog.columns(&model.name) else { return Vec::new() };
        let dialect = self.names(Some(view.document)).dialect;
        let unknown = view.sketch.columns().filter(|(_, column)| column.is_required && column.origins.is_empty());
        let problems = unknown.map(|(mention, column)| {
            let meant = closest(&column.name, &columns).map(|meant| dialect.written(meant));
            self.at(view, &mention.span, false, format!("{} has no column `{}`", model.name, column.name), meant)
        });
        problems.collect()
    }

    fn unknown_columns(&self, model: &Model, view: &View<'_>) -> Vec<Problem> {
        let Some(query) = model.query.as_ref().filter(|query| query.path == *view.path) else { return Vec::new() };
        let Some(Expansion { sql, varies }) = self.catalog.expand(model, self.language) else { return Vec::new() };
        // A Python macro can give a mere placeholder, and a statement can add a column or declare a variable.
        let makes_names =
            |statement: &Fragment| ["alter", "declare"].iter().any(|word| has_word(&statement.text, word));
        if (varies && !model.macros.python.is_empty()) || model.statements.pre.iter().any(makes_names) {
            return Vec::new();
        }
        let names = model.names(self.language.names);
        let columns = |table: &ObjectName| self.catalog.columns(table).filter(|_| *table != model.name);
        let proved = analysis::unknown_columns(&sql, names, &columns);
        let has_lost = model.reads.iter().any(|parent| !self.lost_columns(parent).is_empty());
        let Some((_, sketch)) = (has_lost || !proved.is_empty()).then(|| self.expanded(model)).flatten() else {
            return Vec::new();
        };
        // The analysis takes a unit of time, such as `dd`, for a column.
        let proved = proved.into_iter().filter(|found| {
            sketch.columns().any(|(mention, _)| mention.span == found.span) || !sql[..found.span.start].ends_with('(')
        });
        let mut unknown: Vec<_> =
            proved.map(|found| Unknown { span: found.span, name: found.name, candidates: found.candidates }).collect();
        self.add_lost(model, &sketch, &mut unknown);
        let start = view.lines.span(&query.start()).start;
        let problem = |found: Unknown| {
            let (span, is_written) = source_of(query, &sql, &found.span, names.dialect);
            let meant = closest(&found.name, &found.candidates).map(|meant| names.dialect.written(meant));
            let mut message = format!("no table in scope has a column `{}`", found.name);
            if let Some(parent) = model.reads.iter().find(|parent| self.has_lost(parent, &found.name)) {
                message += &format!(": {parent} no longer has it");
            }
            let problem = self.at(view, &(start + span.start..start + span.end), true, message, meant);
            Problem { fix: problem.fix.filter(|_| is_written), ..problem }
        };
        unknown.into_iter().take(MOST_PROBLEMS).map(problem).collect()
    }

    /// Adds the names that a parent has lost. The analysis passes over those like `day`, and over queries that are
    /// beyond it.
    fn add_lost(&self, model: &Model, sketch: &Sketch, unknown: &mut Vec<Unknown>) {
        for (mention, column) in sketch.columns().filter(|(_, column)| column.origins.is_empty()) {
            let Some(parent) = model.reads.iter().find(|parent| self.has_lost(parent, &column.name)) else { continue };
            if unknown.iter().all(|found| found.span != mention.span) {
                let candidates = self.catalog.columns(parent).unwrap_or_default();
                unknown.push(Unknown { span: mention.span.clone(), name: column.name.clone(), candidates });
            }
        }
    }

    /// The columns that a model has in prod and not in the files.
    fn lost_columns(&self, table: &ObjectName) -> Vec<&str> {
        let old = self.deployed.as_ref().and_then(|deployed| deployed.columns(table)).unwrap_or_default();
        let Some(new) = self.catalog.columns(table) else { return Vec::new() };
        let dialect = self.language.names.dialect;
        let is_lost = |old: &&str| !new.iter().any(|new| dialect.same_column(old, new));
        old.iter().map(|column| column.name.as_str()).filter(is_lost).collect()
    }

    fn has_lost(&self, table: &ObjectName, column: &str) -> bool {
        self.lost_columns(table).iter().any(|lost| self.language.names.dialect.same_column(lost, column))
    }
}

/// The bytes of a query that a word of its expansion comes from, and whether they are that word and not a macro that
/// gives it. Expansion keeps lines, so it is the same word on that line, or else a macro there.
fn source_of(query: &Fragment, expanded: &str, span: &Span, dialect: &crate::adapter::Dialect) -> (Span, bool) {
    if query.text.get(..span.end) == expanded.get(..span.end) {
        return (span.clone(), true);
    }
    let word = expanded.get(span.clone()).unwrap_or_default();
    let (plain, _) = super::sketch::without_jinja(&query.text, dialect);
    let tokens = sql::lexer::tokenize(&plain, dialect);
    let is_word = |token: &&sql::lexer::Token<'_>| token.text == word;
    let written: Vec<_> = tokens.iter().filter(is_word).map(sql::lexer::Token::span).collect();
    let made: Vec<_> =
        sql::lexer::tokenize(expanded, dialect).iter().filter(is_word).map(|token| token.start).collect();
    let lines = Lines::new(&query.text);
    let line = Lines::new(expanded).line_of(span.start);
    let distance = |span: &Span| lines.line_of(span.start).abs_diff(line);
    let same_turn = made.iter().position(|start| *start == span.start).filter(|_| made.len() == written.len());
    let nearest = || written.iter().min_by_key(|span| distance(span));
    if let Some(found) = same_turn.map(|turn| &written[turn]).or_else(nearest) {
        return (found.clone(), true);
    }
    let is_macro = |token: &&sql::lexer::Token<'_>| token.text.contains('@') && token.kind != sql::lexer::Kind::String;
    let call = tokens.iter().filter(is_macro).map(sql::lexer::Token::span).min_by_key(distance);
    (find_word(&query.text, word).into_iter().min_by_key(distance).or(call).unwrap_or(0..0), false)
}

/// The edit that a hint of "did you mean" asks for: of the words in an error's bytes, the one that is most like it.
pub(super) fn fix(hint: &str, text: &str, span: Span, lines: &Lines<'_>) -> Option<Edit> {
    let meant = hint.strip_prefix("did you mean `")?.strip_suffix("`?")?.trim_start_matches('@');
    let is_part = |character: char| is_word_character(character) || (character == '.' && meant.contains('.'));
    let written = text.get(span.clone())?;
    let distance = |word: &&str| strsim::osa_distance(&word.to_lowercase(), &meant.to_lowercase());
    let words = written.split(|character| !is_part(character)).filter(|word| !word.is_empty() && *word != meant);
    let word = words.min_by_key(distance).filter(|word| distance(word) <= 3)?;
    let found = find_word(written, word).into_iter().next()?;
    Some(Edit { range: lines.range(&(span.start + found.start..span.start + found.end)), text: meant.to_owned() })
}
