//! What each rule checks.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use super::columns::{KnownColumns, expand};
use crate::base::words::stands_alone;
use crate::macros::{Expansion, Language};
use crate::model::{Kind, Model};
use crate::project::config::Config;
use crate::project::{discovery, yaml};
use crate::sql::outputs::SelectList;
use crate::sql::{self, analysis, lexer};
use crate::{Error, Location, ObjectName};

pub(super) struct Rule {
    pub(super) name: &'static str,
    pub(super) check: fn(&Model, &Facts<'_>) -> Vec<Error>,
}

pub(super) static RULES: [Rule; 7] = [
    Rule { name: "ambiguousorinvalidcolumn", check: invalid_columns },
    Rule { name: "invalidselectstarexpansion", check: unexpandable_star },
    Rule { name: "noambiguousprojections", check: ambiguous_projections },
    Rule { name: "nomissingaudits", check: missing_audits },
    Rule { name: "nomissingexternalmodels", check: missing_external_models },
    Rule { name: "nomissingunittest", check: missing_unit_test },
    Rule { name: "noselectstar", check: select_star },
];

/// What rules know of the whole project. The costly parts are worked out when a rule first asks.
pub(super) struct Facts<'a> {
    pub(super) config: &'a Config,
    pub(super) language: Language<'a>,
    pub(super) is_model: &'a (dyn Fn(&ObjectName) -> bool + Sync),
    pub(super) catalog: &'a (dyn Fn() -> &'a KnownColumns + Sync),
    pub(super) tested: &'a OnceLock<HashSet<ObjectName>>,
}

impl Facts<'_> {
    fn catalog(&self) -> &KnownColumns {
        (self.catalog)()
    }

    /// The models that a unit test names. A test file that cannot be read is for the tests to report.
    fn tested(&self) -> &HashSet<ObjectName> {
        self.tested.get_or_init(|| {
            let files = discovery::texts(self.config, "tests", &["yaml", "yml"]);
            let files = files.filter(|file| file.path.rsplit('/').next().is_some_and(|name| name.starts_with("test")));
            let mut tested = HashSet::new();
            for tree in files.filter_map(|file| yaml::parse(&file).ok()) {
                let models = tree.entries().unwrap_or_default().iter().filter_map(|test| test.value.get("model"));
                tested.extend(models.filter_map(|model| self.language.names.parse_among(model.text().ok()?, |_| true)));
            }
            tested
        })
    }
}

/// The place in the model's file of some bytes of its expanded query, or of the first text like them.
fn place(model: &Model, sql: &str, span: Range<usize>) -> Location {
    let Some(query) = &model.query else { return model.header.start() };
    if query.text.get(..span.end) == sql.get(..span.end) {
        return query.location(span);
    }
    let text = sql.get(span).unwrap_or_default();
    let mut spans = query.text.match_indices(text).map(|(start, _)| start..start + text.len());
    spans.find(|span| stands_alone(&query.text, span)).map_or_else(|| query.start(), |span| query.location(span))
}

fn invalid_columns(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let Some(Expansion { sql, varies: false }) = expand(model, facts.language) else { return Vec::new() };
    // A model that reads itself may see columns that its kind adds.
    let columns = |table: &ObjectName| facts.catalog().columns(table).filter(|_| *table != model.name);
    let violation = |column: analysis::UnknownColumn| {
        Error::project(format!("no table in scope has a column `{}`", column.name))
            .with_hint("check its spelling, and the columns of the tables that the query reads")
            .suggest(&column.name, &column.candidates)
            .at(place(model, &sql, column.span))
    };
    analysis::unknown_columns(&sql, model.names(facts.language.names), &columns).into_iter().map(violation).collect()
}

/// The expanded query and the place of the `*` in its outermost select list. A `*` that `@STAR` leaves is not one.
fn star(model: &Model, language: Language<'_>) -> Option<(String, Location)> {
    let names = model.names(language.names);
    let expansion = expand(model, language)?;
    let searched = if expansion.varies { &model.query.as_ref()?.text } else { &expansion.sql };
    let tokens = lexer::tokenize(searched, names.dialect);
    let place = place(model, searched, SelectList::find(&tokens, names.dialect)?.star()?.span());
    Some((expansion.sql, place))
}

fn select_star(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let violation = |(_, place)| Error::project("the query selects `*`").with_hint("list the columns").at(place);
    Vec::from_iter(star(model, facts.language).map(violation))
}

fn unexpandable_star(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let violation = |(sql, place): (String, Location)| {
        let catalog = facts.catalog();
        let table = catalog
            .undeclared(&sql, model.names(facts.language.names))
            .filter(|_| catalog.outputs(&sql, model.names(facts.language.names)).is_none())?;
        let error = Error::project(format!("`*` cannot be expanded, since the columns of `{table}` are not known"));
        Some(error.with_hint("list the columns, or run `sqlweir create_external_models`").at(place))
    };
    Vec::from_iter(star(model, facts.language).and_then(violation))
}

fn ambiguous_projections(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let Some(Expansion { sql, .. }) = expand(model, facts.language) else { return Vec::new() };
    let dialect = model.names(facts.language.names).dialect;
    let tokens = lexer::tokenize(&sql, dialect);
    let list = SelectList::find(&tokens, dialect);
    let outputs = list
        .as_ref()
        .and_then(SelectList::all_names)
        .or_else(|| facts.catalog().outputs(&sql, model.names(facts.language.names)));
    let item = |name: &str| {
        let span = list.as_ref().and_then(|list| list.last_named(name));
        place(model, &sql, span.unwrap_or(0..0))
    };
    let mut seen = HashSet::new();
    let mut reported = HashSet::new();
    let violation = |name: String| {
        let key = dialect.column_key(&name);
        let message = match name.as_str() {
            "" => "a column has no name".to_owned(),
            _ if seen.insert(key.clone()) => return None,
            _ => format!("two columns are named `{name}`"),
        };
        reported.insert(key).then(|| Error::project(message).with_hint("give it a name with AS").at(item(&name)))
    };
    outputs.into_iter().flatten().filter_map(violation).collect()
}

fn missing_audits(model: &Model, _: &Facts<'_>) -> Vec<Error> {
    let violation = || {
        Error::project(format!("`{}` has no audits", model.name))
            .with_hint("add a property like `audits (not_null(columns := (id)))`")
            .at(model.header.start())
    };
    Vec::from_iter((model.audits.is_empty() && model.kind != Kind::Embedded).then(violation))
}

fn missing_external_models(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let Some(Expansion { sql, .. }) = expand(model, facts.language) else { return Vec::new() };
    let mut seen = HashSet::new();
    let tables = sql::references(&sql, model.names(facts.language.names)).into_iter();
    let unlisted = tables.filter(|table| !(facts.is_model)(&table.name) && seen.insert(table.name.clone()));
    let violation = |table: sql::Reference| {
        Error::project(format!("`{}` is neither a model nor an external model", table.name))
            .with_hint("check its spelling, or run `sqlweir create_external_models`")
            .at(place(model, &sql, table.span))
    };
    unlisted.map(violation).collect()
}

fn missing_unit_test(model: &Model, facts: &Facts<'_>) -> Vec<Error> {
    let violation = || {
        Error::project(format!("`{}` has no unit test", model.name))
            .with_hint("add one to the `tests` folder; `sqlweir create_test` writes a first draft")
            .at(model.header.start())
    };
    Vec::from_iter((model.query.is_some() && !facts.tested().contains(&model.name)).then(violation))
}
