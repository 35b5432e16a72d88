//! The statements of a file as the formatter needs them, read without the rest of the project.

use std::ops::Range;

use super::dialects;
use super::statements::{self, Role};
use crate::Result;
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::project::config::Config;
use crate::sql::lexer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// `MODEL (...)` or `AUDIT (...)`.
    Header,
    Query,
    Macro,
    /// Any other statement, and all of an audit that has `formatting false` or another dialect than its file.
    Other,
}

pub(crate) struct Outline<'a> {
    pub(crate) dialect: &'a Dialect,
    /// Each with its bytes of the file.
    pub(crate) statements: Vec<(Part, Range<usize>)>,
}

/// There is none if the file does not start with a block, or if that block turns formatting off.
pub(crate) fn for_formatting<'a>(
    file: &Fragment,
    config: &Config,
    warehouse: &'a Dialect,
) -> Result<Option<Outline<'a>>> {
    let project = warehouse.source(config.chosen_dialect(warehouse)?.as_deref());
    let named = |text: &str| dialects::named_in(text, project).map(|chosen| warehouse.source(chosen.as_deref()));
    let dialect = named(&file.text).unwrap_or(project);
    let first = lexer::scan(&file.text, dialect).find(|token| token.kind != lexer::Kind::Comment && !token.is(";"));
    let is_model = first.is_some_and(|token| token.is("MODEL"));
    let default = config.model_defaults.iter().find(|(key, _)| is_model && key == "formatting");
    let is_default_on = default.is_none_or(|(_, value)| value.boolean() == Ok(true));
    let is_block = is_model || first.is_some_and(|token| token.is("AUDIT"));
    if !is_block || !formatting(&file.text, dialect).unwrap_or(is_default_on) {
        return Ok(None);
    }
    let inherited = if is_model { dialect } else { project };
    let mut is_wanted = true;
    let mut parts = Vec::new();
    for statement in statements::split(file, dialect)? {
        let text = &statement.sql.text;
        if statement.role == Role::Audit {
            let is_same_dialect = std::ptr::eq(named(text).unwrap_or(inherited), dialect);
            is_wanted = is_same_dialect && formatting(text, dialect) != Some(false);
        }
        let part = match statement.role {
            _ if !is_wanted => Part::Other,
            Role::Model | Role::Audit => Part::Header,
            Role::Query => Part::Query,
            Role::Definition | Role::Call | Role::InsertSeed => Part::Macro,
            Role::VirtualUpdateBegin | Role::VirtualUpdateEnd | Role::Other => Part::Other,
        };
        parts.push((part, statement.before.end..statement.after.start));
        // The rest of a model's file is the model's again.
        is_wanted |= is_model && statement.role == Role::Query;
    }
    Ok(Some(Outline { dialect, statements: parts }))
}

/// The `formatting` of the block that a text starts with. A macro there counts as false.
fn formatting(text: &str, dialect: &Dialect) -> Option<bool> {
    let tokens = lexer::scan(text, dialect).filter(|token| token.kind != lexer::Kind::Comment);
    let block: Vec<_> = tokens.skip_while(|token| !token.is("(")).skip(1).take_while(|token| !token.is(";")).collect();
    let properties = lexer::split(&block, ",");
    let value = properties.iter().find(|property| property[0].is("formatting"))?.get(1)?;
    let value = value.unquoted(dialect).unwrap_or_else(|| value.text.to_owned());
    Some(value == "1" || value.eq_ignore_ascii_case("true"))
}
