//! Mistakes that a plan can carry out, and that are likely to cost rows. docs/reference/warnings.md lists them.

mod audits;
mod credentials;
mod date_bounds;
mod depends_on;
mod indexes;
mod longer_parent;
mod lookback;
mod misplaced_macros;
mod pins;
mod query;
mod reverts;
mod sources;
mod text_time;
mod translation;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::describe;
use crate::base::source::Fragment;
use crate::base::words::find_word;
use crate::engine::Engine;
use crate::render::batch;
use crate::snapshot::Node;
use crate::stages::{Intent, Stages};
use crate::state::State;
use crate::{Error, Location, Result};
use query::Query;
use sources::Sources;

/// The warnings about the models that the plan changes. It fails for an audit that could not run.
pub(crate) fn of_plan(engine: &Engine, stages: &Stages, intent: &Intent, state: &State) -> Result<Vec<Error>> {
    let mut warnings = translation::check(engine, stages, intent)?;
    warnings.extend(audits::check(engine, stages, intent)?);
    let engines = engine.engines(&stages.layout)?;
    let mut all_sources = BTreeMap::new();
    for node in stages.layout.nodes.iter().filter(|node| intent.changed.contains(node.name())) {
        let new = || Sources::new(engines.of(&node.model), stages);
        let sources = all_sources.entry(node.model.gateway()).or_insert_with(new);
        warnings.extend(depends_on::misspelt(node, sources)?);
        let engine = sources.engine;
        let expanded = LazyCell::new(|| describe::expand(&node.model, engine).ok());
        if misplaced_macros::may_have(&node.model)
            && let Some(sql) = &*expanded
        {
            warnings.extend(misplaced_macros::check(&node.model, sql, engine));
        }
        if node.model.kind.is_incremental() {
            warnings.extend(of_time(node, expanded.as_deref(), sources)?);
        }
    }
    warnings.extend(lookback::lacking(&stages.layout, intent, &engine.config));
    warnings.extend(lookback::before_effective_date(stages, intent));
    warnings.extend(credentials::stored(&stages.layout, intent, &engine.config));
    warnings.extend(indexes::renamed(engine, stages));
    warnings.extend(pins::unmet(engine, stages));
    warnings.extend(reverts::of_others(engine, intent, state)?);
    warnings.extend(without_database(engine));
    Ok(warnings)
}

fn without_database(engine: &Engine) -> Option<Error> {
    let settings = &engine.config.connection.settings;
    (engine.capabilities.opens_in_memory && *settings == settings.in_memory()).then(|| {
        Error::project("the connection names no database, so what this plan builds is lost when the command ends")
            .with_hint("set `database` to a file, or to `:memory:` if that is meant")
    })
}

/// The ways in which an incremental model misses rows of its intervals. `expanded` is its own query.
fn of_time(node: &Node, expanded: Option<&str>, sources: &mut Sources<'_>) -> Result<Vec<Error>> {
    let engine = sources.engine;
    let columns = sources.stages.table(node).map_or(&[][..], |table| &table.built.columns);
    let mut warnings = Vec::from_iter(batch::coarse_time_column(&node.model, columns, engine.names().dialect));
    warnings.extend(longer_parent::outrun(engine, &sources.stages.layout, node));
    let embedded = sources.stages.layout.with_embedded(node).into_iter().skip(1);
    let embedded = embedded.filter_map(|part| Some((part, describe::expand(&part.model, engine).ok()?)));
    for (part, sql) in expanded.map(|sql| (node, sql.to_owned())).into_iter().chain(embedded) {
        let query = Query::read(&part.model, &sql, part.model.names(engine.names()));
        warnings.extend(date_bounds::short(node, &query, sources)?);
        warnings.extend(text_time::mismatched(node, &query, sources)?);
    }
    Ok(warnings)
}

/// Where a word last stands in some texts, in any case and not as a part of another.
fn place<'a>(texts: impl IntoIterator<Item = &'a Fragment>, word: &str) -> Option<Location> {
    let found = |fragment: &Fragment| find_word(&fragment.text, word).pop().map(|span| fragment.location(span));
    texts.into_iter().filter_map(found).last()
}

/// A warning about a model, at a word of its `MODEL` block.
fn in_header(node: &Node, word: &str, message: String) -> Error {
    let header = &node.model.header;
    Error::project(message).context(node.name()).at(place([header], word).unwrap_or_else(|| header.start()))
}
