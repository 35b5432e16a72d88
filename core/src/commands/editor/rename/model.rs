//! Renames a model.

use super::{Edits, by_macro, check_free_qualifier, check_plain};
use crate::base::source::Fragment;
use crate::commands::editor::Editor;
use crate::commands::editor::sketch::Meaning;
use crate::commands::editor::text::has_word;
use crate::model::Kind;
use crate::project::live::Content;
use crate::{Error, ObjectName, Result};

impl Editor<'_> {
    /// A new name without a schema keeps the old one's.
    pub(super) fn rename_model(&self, old: &ObjectName, written: &str) -> Result<Edits> {
        let model = self.models.get(old).filter(|model| model.kind != Kind::External);
        let model = model.ok_or_else(|| Error::refused(format!("{old} is not a table that the project makes")))?;
        written.split('.').try_for_each(check_plain)?;
        let names = model.names(self.language.names);
        let new = match written.contains('.') {
            true => names.parse(written).ok_or_else(|| Error::usage(format!("`{written}` is not a model's name")))?,
            false => old.schema().object(&names.dialect.fold_unquoted(written)),
        };
        if self.models.contains_key(&new) || self.readers.contains_key(&new) {
            return Err(Error::refused(format!("the project already has or reads {new}")));
        }
        let meaning = Meaning::Table(old.clone());
        let path = &model.header.path;
        if self.view(path).is_none_or(|view| view.defining(&meaning).is_none()) {
            return Err(Error::refused(format!("{path} does not write the name out in a MODEL block"))
                .with_hint("it comes from Python, a macro, a blueprint or the file's path"));
        }
        self.check_opaque_files(|text| has_word(text, old.name()) && has_word(text, old.schema().name()))?;

        let mut edits = Edits::default();
        let paths = self.files_near([old]);
        for view in paths.iter().filter_map(|path| self.view(path)) {
            let names = self.names(Some(view.document));
            for mention in &view.sketch.mentions {
                match &mention.meaning {
                    Meaning::Table(table) if table == old => edits.add(view.path, &mention.span, names.written(&new)),
                    Meaning::Qualifier(table) if table == old => {
                        check_free_qualifier(&view, &meaning, new.name())?;
                        edits.add(view.path, &mention.span, names.dialect.written(new.name()));
                    }
                    _ => {}
                }
            }
        }
        paths.iter().try_for_each(|path| self.check_unread(path, old, &edits))?;
        self.rename_model_in_tests(old, &self.language.names.written(&new), &mut edits)?;
        Ok(edits)
    }

    /// Fails if a file still reads a table after the edits.
    fn check_unread(&self, path: &str, old: &ObjectName, edits: &Edits) -> Result<()> {
        let Some(document) = self.documents.get(path) else { return Ok(()) };
        let reads_it = match document.content {
            Some(Content::SqlModel) => self.read_edited(path, edits)?.iter().any(|model| {
                let statements = &model.statements;
                let mut all = statements.pre.iter().chain(&statements.post).chain(&statements.on_virtual_update);
                // An audit's own file has been edited, though not read again.
                let is_unedited = |query: &Fragment| *query.path == *path || !edits.0.contains_key(&query.path);
                model.reads.contains(old)
                    || all.any(|statement| has_word(&statement.text, &old.to_string()))
                    || model
                        .audits
                        .iter()
                        .any(|audit| audit.reads.contains(old) && audit.query.as_ref().is_none_or(is_unedited))
            }),
            _ => !edits.0.contains_key(path) && document.models().any(|model| model.reads.contains(old)),
        };
        if reads_it { Err(by_macro(path, old)) } else { Ok(()) }
    }
}
