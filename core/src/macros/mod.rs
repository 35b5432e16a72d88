//! Expands macros in SQL text. Whatever is not a macro is left as it was written.

mod audits;
mod call;
mod clause;
mod control;
mod eval;
mod expander;
mod expressions;
pub(crate) mod jinja;
mod place;
mod predefined;
pub(crate) mod python;
mod relations;
#[cfg(test)]
mod tests;
mod used;
mod value;
mod variables;

pub(crate) use audits::{audit_query, built_in_audit, built_in_audit_names};
pub(crate) use expander::{calls_unknown_macro, operator_names};
pub(crate) use jinja::jinja_macros;
pub(crate) use predefined::names as predefined_names;
pub(crate) use used::{reads_the_run, used, used_with};
pub(crate) use value::{fill, starts_command};

use python::Deployment;

use crate::adapter::Column;
use crate::base::source::Fragment;
use crate::base::time::{DAY, HOUR, MINUTE, SECOND};
use crate::model::Macros;
use crate::python::Python;
use crate::python::warehouse::Link;
use crate::sql::Names;
use crate::translation::{Sources, Translation};
use crate::{ObjectName, Result, TimeRange, Timestamp};

/// What the SQL is being expanded for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RuntimeStage {
    Loading,
    Creating,
    Evaluating,
    Promoting,
    Auditing,
    Testing,
    BeforeAll,
    AfterAll,
}

impl RuntimeStage {
    /// The value of `@runtime_stage`.
    fn name(self) -> &'static str {
        match self {
            Self::Loading => "loading",
            Self::Creating => "creating",
            Self::Evaluating => "evaluating",
            Self::Promoting => "promoting",
            Self::Auditing => "auditing",
            Self::Testing => "testing",
            Self::BeforeAll => "before_all",
            Self::AfterAll => "after_all",
        }
    }
}

/// What it takes to turn a project's text into the warehouse's SQL.
#[derive(Clone, Copy)]
pub(crate) struct Language<'a> {
    pub(crate) names: Names<'a>,
    pub(crate) python: &'a Python,
    pub(crate) translation: &'a Translation,
    /// Without them, a translator is told only the columns that the state has.
    pub(crate) sources: Option<&'a Sources>,
}

/// Everything that a macro can read.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) names: Names<'a>,
    pub(crate) python: &'a Python,
    pub(crate) macros: &'a Macros,
    pub(crate) stage: RuntimeStage,
    pub(crate) range: TimeRange,
    pub(crate) execution_time: Timestamp,
    /// While loading, a missing model, kind or environment has a stand-in. At any other stage, reading it is an error.
    pub(crate) this_model: Option<&'a ObjectName>,
    /// The model's own name, where `this_model` is its table.
    pub(crate) model: Option<&'a ObjectName>,
    pub(crate) kind_name: Option<&'a str>,
    pub(crate) environment: Option<&'a str>,
    pub(crate) schemas: &'a [String],
    pub(crate) views: &'a [String],
    /// The columns of a table, where they are known.
    pub(crate) columns: &'a dyn Fn(&ObjectName) -> Option<Vec<Column>>,
    pub(crate) deployment: Option<&'a dyn Deployment>,
}

impl<'a> Context<'a> {
    /// The context in which a project is read. Its three times differ in date and in hour, and are none that a person
    /// would write, so swapping a time macro for another or for a literal changes the expansion.
    pub(crate) fn loading(language: Language<'a>, macros: &'a Macros) -> Self {
        Self {
            names: macros.names(language.names),
            python: language.python,
            macros,
            stage: RuntimeStage::Loading,
            range: Self::loading_range(),
            execution_time: odd_time(1262, 19),
            this_model: None,
            model: None,
            kind_name: None,
            environment: None,
            schemas: &[],
            views: &[],
            columns: &|_| None,
            deployment: None,
        }
    }

    pub(crate) fn loading_range() -> TimeRange {
        TimeRange::new(odd_time(402, 7), odd_time(831, 13))
    }

    fn qualify(&self, sql: String) -> String {
        crate::sql::qualify(sql, self.names, &self.macros.bare_models)
    }

    /// Reads the name of a table, or of a model that has no schema.
    fn table(&self, text: &str) -> Option<ObjectName> {
        self.names.parse_among(text, |name| self.macros.bare_models.contains(name.name()))
    }

    fn link(&self) -> Option<Link<'a>> {
        self.deployment?.link()
    }
}

fn odd_time(days: i64, hours: i64) -> Timestamp {
    Timestamp::EPOCH.plus(days * DAY + hours * HOUR + 17 * MINUTE + 43 * SECOND)
}

/// SQL without macros.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Expansion {
    /// Blank for a statement that `@IF` leaves out. A Jinja block or `@EACH` can give several statements.
    pub(crate) sql: String,
    /// More than time literals could differ at another time or stage, or with known columns.
    pub(crate) varies: bool,
}

/// Expands a query, a statement or a property's value.
pub(crate) fn expand(fragment: &Fragment, context: &Context) -> Result<Expansion> {
    if !may_have_macros(&fragment.text) {
        return Ok(Expansion { sql: context.qualify(fragment.text.clone()), varies: false });
    }
    expander::Expander::new(context, &Default::default())?.expand(fragment)
}

/// Expands for the one stage at which the SQL runs, where nothing else shapes it. Otherwise it is as [`expand`] has it.
pub(crate) fn expand_for(stage: RuntimeStage, fragment: &Fragment, loading: &Context) -> Result<Expansion> {
    let loaded = expand(fragment, loading)?;
    // Python may need what only the real stage has.
    if !loaded.varies || !used([fragment], loading.macros, loading.names.dialect).python.is_empty() {
        return Ok(loaded);
    }
    let context = Context { stage, ..*loading };
    let arguments = Default::default();
    let mut expander = expander::Expander::new(&context, &arguments)?;
    expander.is_stage_final = true;
    Ok(expander.expand(fragment).ok().filter(|staged| !staged.varies).unwrap_or(loaded))
}

fn may_have_macros(text: &str) -> bool {
    let follows_jinja = |at: usize| text.as_bytes()[at.saturating_sub(5)..at].eq_ignore_ascii_case(b"jinja");
    text.contains('@') || text.match_indices('_').any(|(at, _)| follows_jinja(at))
}
