//! Carries a rename into the unit tests and their files of rows.

use std::path::Path;

use super::Edits;
use crate::base::source::Fragment;
use crate::base::words::find_word;
use crate::commands::editor::sketch::Span;
use crate::commands::editor::spread::Spread;
use crate::commands::editor::text::{Lines, has_word};
use crate::commands::editor::{Editor, Shown, View};
use crate::commands::unit_test::suite;
use crate::project::text;
use crate::project::yaml::{self, Entry, Node};
use crate::{Error, Location, ObjectName, Result};

/// A file of tests or of rows.
struct File {
    path: Shown,
    text: String,
}

impl File {
    /// The first of a word from some place on.
    fn word_at(&self, place: &Location, word: &str) -> Result<Span> {
        let start = Lines::new(&self.text).span(place).start;
        let found = find_word(&self.text[start..], word).into_iter().next();
        let span = found.ok_or_else(|| Error::refused(format!("{place}: `{word}` is not written out here")))?;
        Ok(start + span.start..start + span.end)
    }

    /// Each `{{ }}` is read as a word of its length, so that places stay as they are.
    fn parse(&self) -> Result<Node> {
        let mut plain = self.text.clone();
        let calls = crate::macros::jinja::tags(&self.text).filter(|tag| self.text[tag.clone()].contains('('));
        for tag in Vec::from_iter(calls).into_iter().rev() {
            plain.replace_range(tag.clone(), &"x".repeat(self.text[tag].chars().count()));
        }
        let refusal =
            |error: Error| Error::refused(format!("{} may use it, and cannot be read: {}", self.path, error.message()));
        yaml::parse(&Fragment::new(self.path.clone(), plain)).map_err(refusal)
    }
}

fn entries(node: Option<&Node>) -> &[Entry] {
    node.and_then(|node| node.entries().ok()).unwrap_or_default()
}

fn ctes(test: &Node) -> &[Entry] {
    entries(test.get("outputs").and_then(|outputs| outputs.get("ctes")))
}

impl Editor<'_> {
    fn file(&self, path: &Path) -> Result<File> {
        let file = text::read_from(&self.buffers, &self.config().root, path)?;
        Ok(File { path: file.path, text: file.text })
    }

    /// Visits each test of the files that may matter.
    fn each_test(
        &self,
        matters: impl Fn(&str) -> bool,
        mut visit: impl FnMut(&File, &Node) -> Result<()>,
    ) -> Result<()> {
        for path in suite::discover(self.config())? {
            let file = self.file(&self.full(&path))?;
            if matters(&file.text) {
                entries(Some(&file.parse()?)).iter().try_for_each(|test| visit(&file, &test.value))?;
            }
        }
        Ok(())
    }

    fn table_named(&self, written: &str) -> Option<ObjectName> {
        self.language.names.parse(written).or_else(|| self.names(None).parse(written))
    }

    fn tested(&self, test: &Node) -> Option<ObjectName> {
        self.table_named(test.get("model")?.text().ok()?)
    }

    pub(super) fn rename_model_in_tests(&self, old: &ObjectName, new: &str, edits: &mut Edits) -> Result<()> {
        self.each_test(
            |text| has_word(text, old.name()),
            |file, test| {
                let model = test.get("model").and_then(|model| Some((model.text().ok()?, model.location())));
                let inputs = entries(test.get("inputs")).iter().map(|input| (input.key.as_str(), input.location()));
                for (written, place) in
                    inputs.chain(model).filter(|(name, _)| self.table_named(name).as_ref() == Some(old))
                {
                    edits.add(&file.path, &file.word_at(&place, written)?, new);
                }
                Ok(())
            },
        )
    }

    pub(super) fn rename_cte_in_tests(&self, view: &View<'_>, old: &str, new: &str, edits: &mut Edits) -> Result<()> {
        self.each_test(
            |text| has_word(text, old),
            |file, test| {
                let is_tested =
                    self.tested(test).is_some_and(|name| view.document.models().any(|own| own.name == name));
                for cte in ctes(test).iter().filter(|cte| is_tested && cte.key.eq_ignore_ascii_case(old)) {
                    edits.add(&file.path, &file.word_at(&cte.location(), old)?, new);
                }
                Ok(())
            },
        )
    }

    pub(super) fn rename_column_in_tests(&self, spread: &Spread, new: &str, edits: &mut Edits) -> Result<()> {
        let old = &spread.name;
        let mut renamed = Vec::new();
        let mut kept = Vec::new();
        let matters = |text: &str| has_word(text, old) || has_word(text, "path");
        self.each_test(matters, |file, test| {
            let has_it = |table: Option<ObjectName>| table.is_some_and(|table| spread.tables.contains(&table));
            let model = self.tested(test);
            let inputs =
                entries(test.get("inputs")).iter().map(|input| (&input.value, has_it(self.table_named(&input.key))));
            let query = test.get("outputs").and_then(|outputs| outputs.get("query"));
            let of_ctes = ctes(test).iter().map(|cte| (&cte.value, self.cte_has(model.as_ref(), &cte.key, spread)));
            for (data, has_it) in inputs.chain(of_ctes).chain(query.map(|rows| (rows, has_it(model.clone())))) {
                match self.column_places(file, data, old) {
                    places if has_it => renamed.extend(places?),
                    places => kept.extend(places.unwrap_or_default()),
                }
            }
            Ok(())
        })?;
        for place in renamed {
            let (path, span) = &place;
            if kept.contains(&place) {
                return Err(Error::refused(format!(
                    "{path} has rows that also stand for a table which keeps its `{old}`"
                )));
            }
            edits.add(path, span, new);
        }
        Ok(())
    }

    fn cte_has(&self, model: Option<&ObjectName>, cte: &str, spread: &Spread) -> bool {
        let Some(view) = model.and_then(|name| self.view(&self.models.get(name)?.header.path)) else { return false };
        let dialect = self.names(Some(view.document)).dialect;
        let named = view.sketch.ctes.iter().filter(|(name, _)| view.text(name).eq_ignore_ascii_case(cte));
        let origins: Vec<_> = named.flat_map(|(_, relation)| relation.find(&spread.name, dialect)).collect();
        origins.iter().any(|origin| spread.has(view.path, origin))
    }

    /// Wherever an input or an output names a column.
    fn column_places(&self, file: &File, data: &Node, column: &str) -> Result<Vec<(Shown, Span)>> {
        if let Some(query) = data.get("query").filter(|query| query.text().is_ok_and(|sql| has_word(sql, column))) {
            return Err(Error::refused(format!("{}: a test's `query` has it, and is not edited", query.location())));
        }
        let rows = data.get("rows").unwrap_or(data);
        let mut places = keys(file, rows.list().unwrap_or_default().iter().chain(data.get("columns")), column)?;
        let has_header =
            |csv: &str| csv.lines().find(|line| !line.trim().is_empty()).is_some_and(|line| has_word(line, column));
        if rows.text().is_ok_and(has_header) {
            places.push((file.path.clone(), file.word_at(&rows.location(), column)?));
        }
        let Some(path) = data.get("path").and_then(|path| path.text().ok()) else { return Ok(places) };
        let beside = self.full(&file.path).with_file_name(path);
        let other = self.file(&self.full(path)).or_else(|_| self.file(&beside))?;
        if data.get("format").is_some_and(|format| format.text() == Ok("csv")) || path.ends_with(".csv") {
            let first = find_word(&other.text, column).into_iter().next().filter(|_| has_header(&other.text));
            places.extend(first.map(|span| (other.path.clone(), span)));
        } else {
            places.extend(keys(&other, other.parse()?.list().unwrap_or_default().iter(), column)?);
        }
        Ok(places)
    }
}

fn keys<'n>(file: &File, rows: impl Iterator<Item = &'n Node>, column: &str) -> Result<Vec<(Shown, Span)>> {
    let named = rows.flat_map(|row| entries(Some(row))).filter(|entry| entry.key.eq_ignore_ascii_case(column));
    named.map(|entry| Ok((file.path.clone(), file.word_at(&entry.location(), column)?))).collect()
}
