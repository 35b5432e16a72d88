//! Gives each table of a model its own copy of an index that a statement names.
//!
//! An index's name belongs to a schema, which all of a model's tables share. As written, it would stay with the first.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::ObjectName;
use crate::adapter::{Dialect, Operation};
use crate::base::digest::Hasher;
use crate::snapshot::Naming;
use crate::sql::Names;
use crate::sql::lexer::{self, Token, dotted};
use crate::state::Table;

/// For each name that statements give to an index on the model's table, the name that it gets.
#[derive(Default)]
pub(crate) struct Indexes(BTreeMap<String, ObjectName>);

impl Indexes {
    pub(super) fn created_by(statements: &[Operation], table: &Table, naming: Naming<'_>) -> Self {
        let mut indexes = Self::default();
        for statement in statements {
            let Operation::Sql(sql) = statement else { continue };
            let tokens = lexer::tokenize(sql, naming.names.dialect);
            let creation = Creation::read(sql, &tokens, naming.names);
            let Some(creation) = creation.filter(|creation| creation.table == table.name) else { continue };
            // The name is hashed too, because a long one is cut.
            let suffix = Hasher::new("index").digest(table.id).text(&creation.name).finish();
            let schema = creation.table.schema();
            let own = schema.object(naming.physical(&schema.object(&creation.name), suffix).name());
            indexes.0.insert(creation.name, own);
        }
        indexes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Leaves as written the names under which the table has an index already.
    pub(crate) fn keep(&mut self, existing: &[String], dialect: &Dialect) {
        for name in existing.iter().map(|name| dialect.fold_quoted(name)) {
            if let Some(index) = self.0.get_mut(&name) {
                *index = index.schema().object(&name);
            }
        }
    }

    /// Each name as written, with the one that the index gets.
    pub(crate) fn names(&self) -> impl Iterator<Item = (&String, &ObjectName)> {
        self.0.iter()
    }

    /// Puts the new names in the statements that create the indexes or work on them.
    pub(crate) fn rename(&self, statements: &mut [Operation], names: Names<'_>) {
        for statement in statements.iter_mut().filter(|_| !self.is_empty()) {
            let Operation::Sql(sql) = statement else { continue };
            for (span, text) in self.edits(sql, names).into_iter().rev() {
                sql.replace_range(span, &text);
            }
        }
    }

    fn edits(&self, sql: &str, names: Names<'_>) -> Vec<(Range<usize>, String)> {
        let tokens = lexer::tokenize(sql, names.dialect);
        let bare = |index: &ObjectName| names.dialect.quote(index.name());
        if let Some(creation) = Creation::read(sql, &tokens, names) {
            let index = self.0.get(&creation.name).filter(|index| index.schema() == creation.table.schema());
            // An index under a name of the table's own can only be the one that an earlier batch made.
            let guard = if creation.is_repeatable { "" } else { "IF NOT EXISTS " };
            return Vec::from_iter(index.map(|index| (creation.span, format!("{guard}{}", bare(index)))));
        }
        let is_about_indexes = tokens.iter().take(3).any(|token| token.is("INDEX"));
        let is_about_table = tokens.first().is_some_and(|first| first.is_any(&["CLUSTER", "ALTER"]));
        let edit = |position: usize| {
            let path = dotted(&tokens[position..]);
            let index = self.0.get(&path.last()?.identifier(names.dialect)?)?;
            match &tokens[..position] {
                [.., word] if is_about_indexes && word.is_any(&["INDEX", "CONCURRENTLY", "EXISTS", ","]) => {
                    Some((lexer::span(path), names.sql(index)))
                }
                [.., word] if is_about_table && word.is_any(&["USING", "ON", "INDEX"]) => {
                    Some((lexer::span(path), bare(index)))
                }
                _ => None,
            }
        };
        (0..tokens.len()).filter(|_| is_about_indexes || is_about_table).filter_map(edit).collect()
    }
}

/// `CREATE INDEX name ON table`.
struct Creation {
    name: String,
    span: Range<usize>,
    table: ObjectName,
    /// It has `IF NOT EXISTS` or `OR REPLACE`.
    is_repeatable: bool,
}

impl Creation {
    fn read(sql: &str, tokens: &[Token<'_>], names: Names<'_>) -> Option<Self> {
        const LEAD: [&str; 9] = ["CREATE", "OR", "REPLACE", "UNIQUE", "INDEX", "CONCURRENTLY", "IF", "NOT", "EXISTS"];
        let (lead, rest) = tokens.split_at(tokens.iter().position(|token| !token.is_any(&LEAD))?);
        let has = |word: &str| lead.iter().any(|token| token.is(word));
        let [name, on, target @ ..] = rest else { return None };
        if !(has("CREATE") && has("INDEX") && on.is("ON")) {
            return None;
        }
        let target = if target.first()?.is("ONLY") { &target[1..] } else { target };
        Some(Self {
            name: name.identifier(names.dialect)?,
            span: name.span(),
            table: names.parse(&sql[lexer::span(dotted(target))])?,
            is_repeatable: has("EXISTS") || has("REPLACE"),
        })
    }
}
