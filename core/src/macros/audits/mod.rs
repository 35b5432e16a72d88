//! The queries of audits. Any row that one returns is a failure.

mod arguments;
mod queries;

use arguments::Arguments;
use queries::AUDITS;

use super::Context;
use super::expander::Expander;
use crate::model::Audit;
use crate::{Error, Result};

const NON_BLOCKING: &str = "_non_blocking";

/// What the loader needs to know of a built-in audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BuiltIn {
    pub(crate) blocking: bool,
    /// Every argument that it takes, whether or not it needs it. Any other is ignored.
    pub(crate) parameters: &'static [&'static str],
}

struct Definition {
    name: &'static str,
    parameters: &'static [&'static str],
    query: fn(&Arguments) -> Result<String>,
}

fn definition(name: &str) -> Option<&'static Definition> {
    let name = name.strip_suffix(NON_BLOCKING).unwrap_or(name);
    AUDITS.iter().find(|audit| audit.name == name)
}

/// The built-in audit of that lower-case name.
pub(crate) fn built_in_audit(name: &str) -> Option<BuiltIn> {
    definition(name).map(|audit| BuiltIn { blocking: !name.ends_with(NON_BLOCKING), parameters: audit.parameters })
}

pub(crate) fn built_in_audit_names() -> impl Iterator<Item = String> {
    AUDITS.iter().flat_map(|audit| [audit.name.to_owned(), format!("{}{NON_BLOCKING}", audit.name)])
}

/// The query of an audit, with its arguments as variables. `context.macros` is the audit's.
pub(crate) fn audit_query(audit: &Audit, context: &Context) -> Result<String> {
    let mut expander = Expander::new(context, &audit.arguments)?;
    if let Some(query) = &audit.query {
        return Ok(expander.expand(query)?.sql);
    }
    let definition = definition(&audit.name).ok_or_else(|| {
        Error::project(format!("unknown audit `{}`", audit.name)).suggest(&audit.name, built_in_audit_names())
    })?;
    let arguments = Arguments::read(&mut expander, definition.parameters);
    arguments
        .and_then(|arguments| (definition.query)(&arguments))
        .map(|sql| context.qualify(sql))
        .map_err(|error| error.context(format_args!("audit `{}`", audit.name)))
}
