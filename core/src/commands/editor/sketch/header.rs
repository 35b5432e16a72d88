//! The properties of `MODEL (...)` and `AUDIT (...)`.

use std::rc::Rc;

use super::scope::{Scope, Source};
use super::tokens::Indexes;
use super::{Meaning, Reader, audited};

/// What some keys belong to.
#[derive(Clone)]
pub(in crate::commands::editor) enum Block {
    Model,
    Audit,
    /// A kind, by name.
    Kind(String),
    /// A use of an audit, by lower-case name.
    Arguments(String),
}

/// The properties and options that list the model's columns.
const LISTS: &[&str] = &["grain", "grains", "unique_key", "updated_at_name", "column", "columns"];
/// Those that may have its columns among other things.
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "references", "partitioned_by", "clustered_by", "column_descriptions", "physical_properties", "table_properties",
    "time_column", "when_matched", "merge_filter", "defaults",
];

impl Reader<'_> {
    pub(super) fn header(&mut self, range: Indexes, is_audit: bool) {
        let properties = self.tokens.list(range);
        let name = properties.iter().find(|property| self.tokens.at(property.start, &["name"]) && property.len() > 1);
        match name.map(|name| name.start + 1..name.end) {
            Some(name) if is_audit => {
                let audit = self.name(name.start).to_lowercase();
                self.this = Some(audited(&audit));
                self.mention(name, Meaning::Audit(audit), true);
            }
            Some(name) => {
                if let Some(model) = self.object(name.clone()) {
                    self.mention(name, Meaning::Table(model), true);
                }
            }
            None => {}
        }
        let this = self.this_table();
        let scope = Scope::new(["source", "target"].map(|side| Source::of(side, None, this.clone())).into(), None);
        for property in properties {
            self.key(property.start, if is_audit { Block::Audit } else { Block::Model });
            let value = property.start + 1..property.end;
            match self.tokens[property.start].text.to_ascii_lowercase().as_str() {
                "kind" => self.kind(value, &scope),
                "audits" => self.members(value).into_iter().for_each(|audit| self.audit(audit, &scope)),
                "depends_on" => self.members(value).into_iter().for_each(|table| self.dependency(table)),
                "columns" => {
                    for column in self.members(value) {
                        self.expression(column.start..column.start + 1, &scope);
                    }
                }
                _ => self.value(property.start, value, &scope),
            }
        }
    }

    fn key(&mut self, index: usize, block: Block) {
        self.mention(index..index + 1, Meaning::Property(block), false);
    }

    /// The members of a list, whose brackets may be left out.
    fn members(&self, value: Indexes) -> Vec<Indexes> {
        match self.tokens.at(value.start, &["(", "["]) && !value.is_empty() {
            true => self.tokens.list(self.tokens.inside(value.start, value.end)),
            false => self.tokens.list(value),
        }
    }

    fn dependency(&mut self, name: Indexes) {
        let meaning = self.object(name.clone()).map(Meaning::Table);
        if let Some(meaning) = meaning.or((name.len() == 1).then_some(Meaning::BareTable)) {
            self.mention(name, meaning, false);
        }
    }

    fn kind(&mut self, value: Indexes, scope: &Rc<Scope>) {
        if value.is_empty() {
            return;
        }
        self.mention(value.start..value.start + 1, Meaning::Kind, false);
        let kind = self.tokens[value.start].text.to_owned();
        for option in self.members(value.start + 1..value.end) {
            // A comma also parts the assignments of `when_matched`.
            if self.tokens.at(option.start + 1, &[".", "="]) {
                self.expression(option, scope);
            } else {
                self.key(option.start, Block::Kind(kind.clone()));
                self.value(option.start, option.start + 1..option.end, scope);
            }
        }
    }

    fn audit(&mut self, call: Indexes, scope: &Rc<Scope>) {
        let audit = self.name(call.start).to_lowercase();
        self.mention(call.start..call.start + 1, Meaning::Audit(audit.clone()), false);
        let is_built_in = crate::macros::built_in_audit(&audit).is_some();
        for argument in self.members(call.start + 1..call.end) {
            self.key(argument.start, Block::Arguments(audit.clone()));
            let value = (argument.start + 2).min(argument.end)..argument.end;
            match is_built_in && self.tokens.at(argument.start, LISTS) {
                true => self.value(argument.start, value, scope),
                false => self.expression(value, scope),
            }
        }
    }

    fn value(&mut self, key: usize, value: Indexes, scope: &Rc<Scope>) {
        let is_list = self.tokens.at(key, LISTS);
        let before = self.sketch.mentions.len();
        if is_list || self.tokens.at(key, EXPRESSIONS) {
            self.expression(value.clone(), scope);
        }
        let is_plain = |index| self.tokens.is_identifier(index) || self.tokens.at(index, &["(", ")", "[", "]", ","]);
        if is_list && value.into_iter().all(is_plain) {
            for mention in &mut self.sketch.mentions[before..] {
                if let Meaning::Column(column) = &mut mention.meaning {
                    column.is_required = true;
                }
            }
        }
    }
}
