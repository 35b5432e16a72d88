//! `create_external_models`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use super::Commands;
use crate::adapter::Column;
use crate::base::graph;
use crate::base::sync::lock;
use crate::engine::Engine;
use crate::model::Kind;
use crate::project::config::Config;
use crate::project::listing::{self, Listing, Revision};
use crate::project::text;
use crate::snapshot::PROD;
use crate::state::State;
use crate::{Error, ObjectName, Result, render, sql};

/// The options of `sqlweir create_external_models`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExternalOptions {
    /// Fail, and write nothing, if a table cannot be described.
    pub strict: bool,
}

/// What was done to the file of external models.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExternalReport {
    /// The file, relative to the project. Those of several projects have their folders, and commas between them.
    pub path: String,
    /// Each change, as a table and a phrase. Without any, the file was not touched.
    pub changes: Vec<(ObjectName, String)>,
    /// The tables that were left as they were, and why.
    pub warnings: Vec<Error>,
}

impl Commands {
    pub(crate) fn create_external_models(&self, options: &ExternalOptions) -> Result<ExternalReport> {
        let state = self.project_and_state(&[PROD])?.1;
        let mut reports = Vec::new();
        for (position, config) in self.engine.configs().enumerate() {
            let report = self.list_sources((position, config), &state, options);
            let mut report = report.map_err(|error| self.engine.in_project(config, error))?;
            if !self.options.other_roots.is_empty() {
                report.path = config.root.join(&report.path).display().to_string();
            }
            reports.push(report);
        }
        let has_changes = reports.iter().any(|report| !report.changes.is_empty());
        let named = reports.iter().filter(|report| !(has_changes && report.changes.is_empty()));
        Ok(ExternalReport {
            path: named.map(|report| report.path.as_str()).collect::<Vec<_>>().join(", "),
            changes: reports.iter().flat_map(|report| report.changes.clone()).collect(),
            warnings: reports.into_iter().flat_map(|report| report.warnings).collect(),
        })
    }

    /// Revises the file of one of the command's projects.
    fn list_sources(
        &self,
        (position, config): (usize, &Config),
        state: &State,
        options: &ExternalOptions,
    ) -> Result<ExternalReport> {
        let engine = &self.engine;
        let root = &config.root;
        let project = self.project()?;
        let gateway = self.options.gateway.as_ref().map(|_| engine.config.gateway.as_str());
        let mut listing = Listing::read(root, &engine.config.gateway, gateway, project_names(engine, config)?)?;

        let models: HashMap<_, _> = project.models.iter().map(|model| (&model.name, model)).collect();
        let is_ours = |name: &&ObjectName| {
            models.get(name).is_none_or(|model| model.kind == Kind::External && *model.header.path == *listing.path())
        };
        let own = project.models.iter().filter(|model| project.origins.project(&model.name) == Some(position));
        let read = own.flat_map(|model| &model.reads).filter(is_ours);
        let mut tables: BTreeSet<_> = read.chain(listing.names()).cloned().collect();
        let mut problems = Vec::new();
        for snapshot in state.prod().iter().flat_map(|prod| &prod.snapshots).filter(|one| one.view.is_some()) {
            if !models.contains_key(&snapshot.name) && tables.remove(&snapshot.name) {
                problems.push(
                    Error::project(format!("{} is left out, because it is a model in prod", snapshot.name))
                        .with_hint("if the model was removed on purpose, change the models that read it"),
                );
            }
        }

        let readers = project
            .models
            .iter()
            .flat_map(|model| model.reads.iter().chain([&model.name]).map(|name| (name, model.gateway())));
        let gateways: HashMap<_, _> = readers.collect();
        let found = Mutex::new(BTreeMap::new());
        graph::each(&Vec::from_iter(tables), engine.workers, |name| {
            let reader = engine.through(gateways.get(name).copied().flatten())?;
            let revision = revision(&reader, config, name, listing.columns(name));
            if let Some(error) = revision.as_ref().err().filter(|error| error.is_fatal()) {
                return Err(error.clone());
            }
            lock(&found).insert(name.clone(), revision);
            Ok(())
        })?;
        let mut changes = Vec::new();
        let mut unknown = Vec::new();
        for (name, revision) in std::mem::take(&mut *lock(&found)) {
            let revision = revision.map_err(|error| error.context(format!("cannot describe {name}")));
            match revision.and_then(|revision| listing.revise(&name, &revision)) {
                Ok(phrases) => changes.extend(phrases.into_iter().map(|phrase| (name.clone(), phrase))),
                Err(error) => unknown.push(error),
            }
        }
        if options.strict {
            Error::check(unknown.iter().cloned())?;
        }
        if !changes.is_empty() {
            text::write(root, listing.path(), &listing.text()?)?;
        }
        Ok(ExternalReport { path: listing.path().to_owned(), changes, warnings: [problems, unknown].concat() })
    }
}

fn revision(engine: &Engine, config: &Config, name: &ObjectName, listed: Vec<Column>) -> Result<Revision> {
    let names = engine.names();
    let describe = |query: String| engine.warehouse.with(|connection| connection.describe(&query));
    let mut columns = describe(format!("SELECT * FROM {}", names.sql(name)))?;
    let written = project_names(engine, config)?;
    let translation = &engine.translation;
    let mut kept = BTreeSet::new();
    for old in &listed {
        let Some(new) = listing::find(&columns, &old.name, names.dialect) else { continue };
        // Another spelling of the same type, such as INT for INTEGER, stays.
        let respelt = || {
            let data_type = translation.convert_type(&old.data_type, written, names.dialect);
            let column = Column::new("c", sql::rewrite_type(&data_type, names.dialect));
            describe(render::without_rows(&[column], names.dialect)).ok()?.pop()
        };
        if sql::types::are_equal(&old.data_type, &translation.written_type(&new.data_type, written))
            || respelt().is_some_and(|column| column.data_type == new.data_type)
        {
            kept.insert(old.name.clone());
        }
    }
    columns.iter_mut().for_each(|column| column.data_type = translation.written_type(&column.data_type, written));
    Ok(Revision { columns, kept })
}

/// The file is in the project's dialect.
fn project_names<'a>(engine: &'a Engine, config: &Config) -> Result<sql::Names<'a>> {
    let names = engine.names();
    let chosen = config.chosen_dialect(names.dialect)?;
    Ok(sql::Names { dialect: names.dialect.source(chosen.as_deref()), ..names })
}
