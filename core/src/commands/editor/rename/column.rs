//! Renames a column, in its model and in each that hands it on.

use std::collections::HashSet;

use super::{Edits, by_macro, check_plain};
use crate::adapter::Dialect;
use crate::commands::editor::sketch::{ColumnMention, Mention, Origin};
use crate::commands::editor::spread::Spread;
use crate::commands::editor::text::has_word;
use crate::commands::editor::{Editor, View};
use crate::model::{Kind, Model, Scd2Change};
use crate::sql::lexer;
use crate::{Error, Result};

const DECLARE: &str = "qualify it, or declare the columns of sources with `sqlweir create_external_models`";

impl Editor<'_> {
    pub(super) fn rename_column(&self, view: &View<'_>, column: &ColumnMention, new: &str) -> Result<Edits> {
        check_plain(new)?;
        let spread = self.renamed_spread(view, column)?;
        let old = &spread.name;
        self.check_tables(&spread, new)?;
        let is_read = |text: &str| spread.tables.iter().any(|table| has_word(text, table.name()));
        self.check_opaque_files(|text| has_word(text, old) && is_read(text))?;

        let mut edits = Edits::default();
        let paths = self.files_of(&spread);
        for view in paths.iter().filter_map(|path| self.view(path)) {
            self.rename_in(&view, &spread, new, &mut edits)?;
        }
        for path in paths.iter().filter(|path| self.documents.get(*path).is_some_and(|file| !file.is_faulty)) {
            for model in self.read_edited(path, &edits)? {
                if self.still_names(&model, &spread) {
                    return Err(by_macro(path, old));
                }
                if let Some(other) = self.other_renamed(&model, old) {
                    return Err(Error::refused(format!("in {path}, a macro would rename `{other}` too")));
                }
            }
        }
        self.rename_column_in_tests(&spread, new, &mut edits)?;
        Ok(edits)
    }

    /// A column of a table that no query makes gets its new name in the model that hands it on.
    fn renamed_spread(&self, view: &View<'_>, column: &ColumnMention) -> Result<Spread> {
        let name = &column.name;
        let spread =
            self.spread(view, column).ok_or_else(|| Error::refused(format!("no table in scope has `{name}`")))?;
        let (None, Some(first)) = (&spread.item, &spread.first) else { return Ok(spread) };
        let returned = view.sketch.outputs.find(name, self.names(Some(view.document)).dialect);
        let hands_on = returned.iter().any(|origin| !origin.items.is_empty() && spread.has(view.path, origin));
        if let Some(own) = view.document.models().find(|model| hands_on && model.kind != Kind::Audit) {
            return Ok(self.spread_from(own.name.clone(), name.clone()));
        }
        let reason = match self.models.get(first).map(AsRef::as_ref) {
            Some(Model { python: Some(_), .. }) => "is computed by Python",
            Some(Model { kind: Kind::Seed(_), .. }) => "has its columns from a file",
            Some(model) if model.query.is_some() => "does not write that name in a select list",
            _ => "is not a table that the project makes",
        };
        Err(Error::refused(format!("`{name}` is a column of {first}, which {reason}"))
            .with_hint("give it an alias with AS"))
    }

    /// Fails if a table has the new name already, or shares its text with one that keeps the old.
    fn check_tables(&self, spread: &Spread, new: &str) -> Result<()> {
        let dialect = self.language.names.dialect;
        let stored = dialect.fold_unquoted(new);
        for table in &spread.tables {
            let Some(model) = self.models.get(table).filter(|model| model.kind != Kind::Audit) else { continue };
            if self.columns(table).iter().flatten().any(|name| dialect.same_column(name, &stored)) {
                return Err(Error::refused(format!("{table} already has a column `{new}`")));
            }
            let path = &model.header.path;
            let mut siblings = self.documents.get(path).into_iter().flat_map(|file| file.models());
            if let Some(other) =
                siblings.find(|other| other.kind != Kind::Audit && !spread.tables.contains(&other.name))
            {
                return Err(Error::refused(format!("{path} is also the blueprint of {}", other.name)));
            }
        }
        Ok(())
    }

    fn rename_in(&self, view: &View<'_>, spread: &Spread, new: &str, edits: &mut Edits) -> Result<()> {
        let dialect = self.names(Some(view.document)).dialect;
        let is_it = |origin: &Origin| spread.has(view.path, origin);
        let old = &spread.name;
        let reads_it =
            view.document.models().any(|model| model.reads.iter().any(|table| spread.tables.contains(table)));
        let seed = spread.item.as_ref().filter(|(path, _)| path == view.path).map(|(_, item)| item);
        if let Some(what) = view.sketch.matches_names.filter(|_| reads_it || seed.is_some()) {
            return Err(Error::refused(format!("{} has {what}, whose columns depend on their names", view.path)));
        }
        for (mention, column) in view.sketch.columns() {
            if dialect.same_column(&column.name, old) && column.origins.iter().any(is_it) {
                if !column.origins.iter().all(is_it) {
                    let reason = format!("`{old}` also means, or may mean, another table's column");
                    return Err(view.refusal(&mention.span, reason).with_hint(DECLARE));
                }
                self.check_audit(view, mention, column, spread)?;
                check_free(view, mention, column, &dialect.fold_unquoted(new), dialect)?;
                edits.add(view.path, &mention.span, new);
            } else if dialect.same_column(&column.name, &dialect.fold_unquoted(new)) && !mention.defines {
                let sources = column.scope.enclosing().flat_map(|scope| &scope.sources);
                let mut old_ones = sources.flat_map(|source| source.relation.find(old, dialect));
                if column.qualifier.is_none() && old_ones.any(|origin| is_it(&origin)) {
                    return Err(view.refusal(&mention.span, format!("`{new}` would become ambiguous")));
                }
            }
        }
        // An item that hands on another table's column has no name of its own yet.
        let unnamed = seed.filter(|name| !view.sketch.at(name.start).is_some_and(|mention| mention.defines));
        if let Some(item) = unnamed.and_then(|name| view.sketch.item(name)) {
            edits.add(view.path, &(item.whole.end..item.whole.end), format!(" AS {new}"));
        }
        Ok(())
    }

    /// Fails if a name is in an audit that a model which keeps the name applies too.
    fn check_audit(&self, view: &View<'_>, mention: &Mention, column: &ColumnMention, spread: &Spread) -> Result<()> {
        let tables = column.origins.iter().filter_map(|origin| origin.table.as_ref());
        for audit in tables.filter(|table| table.schema().name().is_empty()).map(|table| table.name()) {
            let shares = |model: &Model| {
                let mut queries =
                    model.audits.iter().filter(|own| own.name == audit).filter_map(|own| own.query.as_ref());
                !spread.tables.contains(&model.name) && queries.any(|query| query.path == *view.path)
            };
            if let Some(other) = self.appliers(audit).into_iter().find(|model| shares(model)) {
                let reason = format!("{} applies the audit `{audit}` too, and keeps its `{}`", other.name, spread.name);
                return Err(view
                    .refusal(&mention.span, reason)
                    .with_hint("pass the column to the audit as an argument"));
            }
        }
        Ok(())
    }

    /// A column that an edited model no longer returns, other than the one that is renamed.
    fn other_renamed(&self, edited: &Model, old: &str) -> Option<String> {
        let dialect = edited.names(self.language.names).dialect;
        let (_, before) = self.expanded(self.models.get(&edited.name)?)?;
        let (_, after) = self.expanded(edited)?;
        let kept: HashSet<_> = after.outputs.columns.iter().map(|output| &output.name).collect();
        let mut names = before.outputs.columns.iter().map(|output| &output.name);
        names.find(|name| !kept.contains(name) && !dialect.same_column(name, old)).cloned()
    }

    /// Whether an edited model has the old name somewhere that was not edited. Its parents are as they were.
    fn still_names(&self, model: &Model, spread: &Spread) -> bool {
        let dialect = model.names(self.language.names).dialect;
        let old = &spread.name;
        let is_renamed = spread.tables.contains(&model.name);
        let is_read = |origin: &Origin| origin.table.as_ref().is_some_and(|table| spread.tables.contains(table));
        let in_query = self.expanded(model).is_some_and(|(_, sketch)| {
            let mut uses = sketch.columns().filter(|(_, column)| dialect.same_column(&column.name, old));
            let mut outputs = sketch.outputs.columns.iter().filter(|output| dialect.same_column(&output.name, old));
            uses.any(|(_, column)| column.origins.is_empty() || column.origins.iter().any(is_read))
                || (is_renamed && outputs.any(|output| !is_read(&output.origin)))
        });
        let names_it = |sql: &&String| {
            let tokens = lexer::tokenize(sql, dialect);
            let mut names = tokens.iter().filter_map(|token| token.identifier(dialect));
            sql.eq_ignore_ascii_case(old) || names.any(|name| dialect.same_column(&name, old))
        };
        in_query || (is_renamed && column_terms(model).iter().any(names_it))
    }
}

/// Fails if a name that is renamed would then mean something else.
fn check_free(view: &View<'_>, mention: &Mention, column: &ColumnMention, new: &str, dialect: &Dialect) -> Result<()> {
    let scope = &column.scope;
    let outputs = scope.outputs.borrow();
    let namesakes = outputs.columns.iter().filter(|output| dialect.same_column(&output.name, new));
    // Within `total AS revenue`, the alias hides nothing.
    let mut items = namesakes.map(|output| output.origin.items.first().and_then(|name| view.sketch.item(name)));
    let is_item = view.sketch.item(&mention.span).is_some();
    let is_hidden = (column.qualifier.is_none() || is_item)
        && items.any(|item| !item.is_some_and(|item| item.whole.contains(&mention.span.start)));
    match is_hidden || (!mention.defines && scope.has(column.qualifier.as_deref(), new, dialect)) {
        true => Err(view.refusal(&mention.span, format!("there is already a column `{new}` here"))),
        false => Ok(()),
    }
}

/// What a model's properties say of its columns, as names or as SQL.
fn column_terms(model: &Model) -> Vec<&String> {
    let of_kind: Vec<_> = match &model.kind {
        Kind::TimeRange(time) => vec![&time.name],
        Kind::UniqueKey(unique) => unique.key.iter().collect(),
        Kind::Scd2(scd) => match &scd.change {
            Scd2Change::ByTime { updated_at, .. } => scd.key.iter().chain([updated_at]).collect(),
            Scd2Change::ByColumn { columns, updated_at, .. } => {
                scd.key.iter().chain(columns).chain(updated_at).collect()
            }
        },
        _ => Vec::new(),
    };
    let arguments = model.audits.iter().flat_map(|audit| &audit.arguments);
    let audited = arguments.filter(|(name, _)| name.contains("column")).map(|(_, value)| value);
    let about = &model.about;
    let described = about.grains.iter().flatten().chain(&about.references);
    let stored = model.storage.partitioned_by.iter().chain(&model.storage.clustered_by);
    let declared = model.columns.iter().map(|column| &column.name);
    of_kind.into_iter().chain(audited).chain(described).chain(stored).chain(declared).collect()
}
