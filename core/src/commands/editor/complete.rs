//! What could be written at the cursor.

use std::collections::HashSet;
use std::path::Path;

use super::documents::Document;
use super::sketch::{Block, ColumnMention, Meaning, Origin, Sketch, is_keyword, without_jinja};
use super::text::Lines;
use super::{Completion, Completions, Editor, Position, Sort};
use crate::adapter::Dialect;
use crate::base::words::is_word_character;
use crate::macros::{self, jinja};
use crate::model::Kind;
use crate::project::live::{self, Content};
use crate::sql::lexer;

/// It stands at the cursor while the text is read, so that there is a word even where none has been begun.
const PLACEHOLDER: &str = "_sqlweir_cursor";
/// An editor asks again as more is typed.
const MOST_MODELS: usize = 200;

fn item(text: impl Into<String>, sort: Sort, detail: Option<&str>) -> Completion {
    Completion { text: text.into(), sort, detail: detail.map(str::to_owned) }
}

impl Editor<'_> {
    /// What could be written at a place. The file need not parse.
    pub fn complete(&self, path: &Path, position: Position) -> Completions {
        let Some(document) = self.documents.get(&self.shown(path)) else { return Completions::default() };
        if !matches!(document.content, Some(Content::SqlModel | Content::Audits | Content::JinjaMacros)) {
            return Completions::default();
        }
        let text = &document.text;
        let lines = Lines::new(text);
        let cursor = lines.offset(position);
        let dialect = self.names(Some(document)).dialect;
        let sketch = self.sketch_of(document, &mended(text, cursor, dialect));
        let start = text[..cursor].trim_end_matches(is_word_character).len();
        let mut found = Completions { range: lines.range(&(start..cursor)), ..Completions::default() };
        let before = &text[..start];
        let ends_with = |end: &str| {
            before.get(before.len().saturating_sub(end.len())..).is_some_and(|last| last.eq_ignore_ascii_case(end))
        };
        if ends_with("var('") {
            found.items = self.variables().collect();
            return found;
        }
        let Some(mention) = sketch.at(cursor) else {
            // The second part of a name whose first is no table in scope.
            let schema = before.strip_suffix('.').map(|rest| rest.trim_end_matches(is_word_character).len());
            if let Some(start) = schema.filter(|start| sketch.at(*start).is_some()) {
                found.range = lines.range(&(start..cursor));
                self.add_models(&text[start..cursor], document, &mut found);
            }
            return found;
        };
        match &mention.meaning {
            Meaning::Macro(_) if ends_with("@") || ends_with("@{") => found.items = self.macros(document, &sketch),
            Meaning::Macro(_) => {
                found.items = self.reader.macros().jinja.keys().map(|name| item(name, Sort::Macro, None)).collect();
            }
            _ if mention.defines => {}
            Meaning::Table(_) | Meaning::BareTable => {
                let ctes = sketch.ctes.iter().filter(|(name, _)| name.end < start && mention.span.start == start);
                found.items = ctes.map(|(name, _)| item(&text[name.clone()], Sort::Cte, Some("CTE"))).collect();
                found.range = lines.range(&(mention.span.start..cursor));
                self.add_models(&text[mention.span.start..cursor], document, &mut found);
            }
            Meaning::Column(column) => found.items = self.visible(column, dialect),
            Meaning::Audit(_) => found.items = self.audits(&sketch),
            Meaning::Kind => found.items = live::kinds().map(|kind| item(kind, Sort::Kind, None)).collect(),
            Meaning::Property(block) => {
                found.items = self.keys(block).into_iter().map(|key| item(key, Sort::Property, None)).collect();
            }
            _ => {}
        }
        let mut seen = HashSet::new();
        found.items.retain(|item| !item.text.to_lowercase().contains(PLACEHOLDER) && seen.insert(item.text.clone()));
        found
    }

    fn add_models(&self, typed: &str, document: &Document, found: &mut Completions) {
        let typed = typed.replace(['"', '`'], "").to_lowercase();
        let (schema, typed) = typed.rsplit_once('.').map_or((None, &*typed), |(schema, name)| (Some(schema), name));
        let has = |part: &str| typed.is_empty() || part.to_lowercase().contains(typed);
        let matching = self.models.values().filter(|model| {
            let name = &model.name;
            let is_in = |schema: &str| {
                schema.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(name.schema().name()))
            };
            model.kind != Kind::Audit
                && schema.map_or_else(
                    || has(name.name()) || has(name.schema().name()),
                    |schema| is_in(schema) && has(name.name()),
                )
        });
        let mut models: Vec<_> = matching.filter(|model| document.models().all(|own| own.name != model.name)).collect();
        models.sort_unstable_by_key(|model| &model.name);
        let names = self.names(Some(document));
        let items = models.iter().map(|model| item(names.written(&model.name), Sort::Model, Some(model.kind.name())));
        found.items.extend(items.take(MOST_MODELS));
        found.is_partial = true;
    }

    /// The columns that a name could be, and without a qualifier also the tables.
    fn visible(&self, column: &ColumnMention, dialect: &Dialect) -> Vec<Completion> {
        let as_item = |name: &str, origin: &Origin| {
            let data_type = origin.table.as_ref().and_then(|table| self.known_type(table, name));
            item(dialect.written(name), Sort::Column, data_type)
        };
        let scope = &column.scope;
        let sources: Vec<_> = match &column.qualifier {
            Some(qualifier) => scope.source(qualifier, dialect).into_iter().collect(),
            None => scope.enclosing().flat_map(|scope| &scope.sources).collect(),
        };
        let columns = sources.iter().flat_map(|source| &source.relation.columns);
        let mut items: Vec<_> = columns.map(|output| as_item(&output.name, &output.origin)).collect();
        if column.qualifier.is_none() {
            let outputs = scope.outputs.borrow();
            items.extend(outputs.columns.iter().map(|output| as_item(&output.name, &output.origin)));
            let tables = sources.iter().filter(|source| source.is_written());
            items.extend(tables.map(|source| item(dialect.written(&source.qualifier), Sort::Cte, Some("table"))));
        }
        items
    }

    fn variables(&self) -> impl Iterator<Item = Completion> {
        self.config().variables.keys().map(|name| item(name, Sort::Variable, Some("variable")))
    }

    fn macros(&self, document: &Document, sketch: &Sketch) -> Vec<Completion> {
        let local =
            sketch.mentions.iter().filter(|mention| mention.defines).filter_map(|mention| match &mention.meaning {
                Meaning::Macro(name) => Some(item(name, Sort::Macro, Some("@DEF"))),
                _ => None,
            });
        let blueprint = document.models().take(1).flat_map(|model| model.macros.blueprint.keys());
        let python = self.reader.macros().python.keys().map(|name| item(name, Sort::Macro, Some("Python macro")));
        let predefined = macros::predefined_names().map(|name| item(name, Sort::Variable, Some("built in")));
        let operators = macros::operator_names().map(|name| item(name.to_uppercase(), Sort::Macro, Some("built in")));
        let own = local.chain(blueprint.map(|name| item(name, Sort::Variable, Some("blueprint variable"))));
        own.chain(self.variables()).chain(python).chain(predefined).chain(operators).collect()
    }

    fn audits(&self, sketch: &Sketch) -> Vec<Completion> {
        let inline =
            sketch.mentions.iter().filter(|mention| mention.defines).filter_map(|mention| match &mention.meaning {
                Meaning::Audit(name) => Some(name.as_str()),
                _ => None,
            });
        let mut own: Vec<_> = inline.chain(self.reader.audits().map(|(name, _)| name)).collect();
        own.sort_unstable();
        let built_in = macros::built_in_audit_names().map(|name| item(name, Sort::Audit, Some("built in")));
        own.into_iter().map(|name| item(name, Sort::Audit, None)).chain(built_in).collect()
    }

    fn keys(&self, block: &Block) -> Vec<String> {
        let keys = match block {
            Block::Model => live::model_properties(),
            Block::Audit => live::audit_properties(),
            Block::Kind(kind) => live::kind_options(kind),
            Block::Arguments(audit) => {
                let parameters = macros::built_in_audit(audit).map(|audit| audit.parameters).unwrap_or_default();
                let query = self.reader.audits().find(|(name, _)| name == audit).map_or("", |(_, query)| &query.text);
                let used = jinja::words(query).filter(|(at, _)| query[..*at].ends_with('@')).map(|(_, word)| word);
                let used = used.filter(|word| !macros::predefined_names().any(|name| name == *word));
                return parameters.iter().copied().chain(used).chain(["blocking"]).map(str::to_owned).collect();
            }
        };
        keys.into_iter().map(str::to_owned).collect()
    }
}

/// The text with a word that ends at the cursor, and with the calls closed there that the text leaves open.
fn mended(text: &str, cursor: usize, dialect: &Dialect) -> String {
    let (plain, _) = without_jinja(text, dialect);
    let tokens = lexer::tokenize(&plain, dialect);
    let (before, after) = tokens.split_at(tokens.partition_point(|token| token.start < cursor));
    let before = before.rsplit(|token| token.is(";")).next().unwrap_or_default();
    let after = after.split(|token| token.is(";")).next().unwrap_or_default();
    let unclosed = before.iter().chain(after).map(lexer::Token::nesting).sum::<isize>();
    let mut open = Vec::new();
    for (index, token) in before.iter().enumerate() {
        open.pop_if(|_| token.nesting() < 0);
        open.extend((token.nesting() > 0).then_some(index));
    }
    let is_call =
        |index: &&usize| !before.get(**index + 1).is_some_and(|next| next.is_any(&["SELECT", "WITH", "FROM"]));
    let calls = open.iter().rev().take_while(is_call).take(usize::try_from(unclosed).unwrap_or(0)).count();
    let head = &text[..cursor];
    let after_word = text[cursor..].trim_start_matches(is_word_character);
    let is_next_word = !head.ends_with(is_word_character) && is_keyword(&text[cursor..text.len() - after_word.len()]);
    let tail = if is_next_word { &text[cursor..] } else { after_word };
    let is_braced = head.trim_end_matches(is_word_character).ends_with("@{");
    let closers = if is_braced && !tail.starts_with('}') { "}".to_owned() } else { ")".repeat(calls) };
    let space = if tail.starts_with(['.', '}']) { "" } else { " " };
    format!("{head}{PLACEHOLDER}{closers}{space}{tail}")
}
