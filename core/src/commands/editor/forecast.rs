//! What a plan for prod would rebuild, by the plan's own comparison with the prod that was last seen.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Editor, Forecast};
use crate::base::wording::first_of;
use crate::commands::deployed::NotedProd;
use crate::model::{Kind, Model};
use crate::plan::intent::{self, Request};
use crate::plan::report::REBUILT;
use crate::snapshot::{Target, fingerprint};
use crate::{Change, ChangeKind, Error, ObjectName, PlanOptions, Result, project};

/// A summary names no more descendants.
const MOST_NAMED: usize = 2;

impl Editor<'_> {
    /// What a plan for prod would make of each model in a file, and of its descendants.
    pub fn forecast(&mut self, path: &Path) -> Vec<Forecast> {
        let dialect = self.language.names.dialect;
        let missing = self.models.par_iter().filter(|(name, _)| !self.fingerprints.contains_key(name));
        let found: Vec<_> = missing.map(|(name, model)| (name.clone(), fingerprint::of(model, dialect))).collect();
        self.fingerprints.extend(found);

        let Some(document) = self.documents.get(&self.shown(path)) else { return Vec::new() };
        let has_forecast = |model: &&Arc<Model>| !matches!(model.kind, Kind::Audit | Kind::External);
        let models: Vec<_> = document.models().filter(has_forecast).collect();
        if models.is_empty() || document.is_stale {
            return Vec::new();
        }
        let changes = match &self.deployed {
            _ if document.is_faulty => Err("What this rebuilds is not known until the file can be read".to_owned()),
            None => Err("Prod has not been seen yet: run `sqlweir plan`".to_owned()),
            Some(deployed) => self.changes(deployed).map_err(|error| format!("No plan: {}", error.message())),
        };
        let forecast = |model: &&Arc<Model>| {
            let (summary, details) = match &changes {
                Ok(changes) => self.word(model, changes),
                Err(reason) => (reason.clone(), Vec::new()),
            };
            let summary = if models.len() > 1 { format!("{}: {summary}", model.name) } else { summary };
            let lines = super::Lines::new(&document.text);
            let start = lines.span(&model.header.start());
            Forecast { range: lines.range(&start), summary: self.masked(&summary), details }
        };
        models.iter().map(forecast).collect()
    }

    fn changes(&self, deployed: &NotedProd) -> Result<HashMap<ObjectName, Change>> {
        let models = self.planned(deployed)?;
        let dialect = self.language.names.dialect;
        let with_fingerprint = |model: Arc<Model>| {
            // A table that only a statement reads joins a model's own when the models are put in order.
            let is_as_read = self.models.get(&model.name).is_some_and(|read| **read == *model);
            let known = self.fingerprints.get(&model.name).copied().filter(|_| is_as_read);
            let fingerprint = known.unwrap_or_else(|| fingerprint::of(&model, dialect));
            (model, fingerprint)
        };
        let models: Vec<_> = models.into_iter().map(with_fingerprint).collect();
        let mut definitions = deployed.definitions.clone();
        definitions.extend(models.iter().map(|(model, fingerprint)| (fingerprint.definition, model.clone())));

        let engine = &self.commands.engine;
        let defaults = engine.config.plan;
        let options = PlanOptions {
            forward_only: defaults.forward_only,
            rebuild_descendants: defaults.rebuild_descendants,
            ..PlanOptions::default()
        };
        let request = Request {
            base: deployed.state.prod(),
            projects: deployed.state.prod().map(|prod| prod.projects.clone()).unwrap_or_default(),
            ..Request::for_prod(&options, engine.now, &engine.user)
        };
        let target = Target { language: self.language, ..engine.target() };
        let draft = intent::draft(&models, &definitions, &deployed.state, &request, target)?;
        Ok(draft.changes.into_iter().map(|change| (change.model.clone(), change)).collect())
    }

    /// The models, parents first. Another project's, and one whose file cannot be read, are as prod has them.
    fn planned(&self, deployed: &NotedProd) -> Result<Vec<Arc<Model>>> {
        let (project, errors) = self.project();
        Error::check(errors)?;
        let is_unread = |model: &Model| {
            self.documents.get(&model.header.path).is_some_and(|file| file.is_faulty || file.is_unread())
        };
        let is_foreign = |model: &Model| deployed.model(&model.name).is_some_and(|old| self.is_foreign(old));
        let gives_way = |own: &Model| is_unread(own) || (own.kind == Kind::External && is_foreign(own));
        let (unread, read): (Vec<_>, Vec<_>) = project.models.into_iter().partition(|model| gives_way(model));
        let is_kept = |old: &&Arc<Model>| match self.models.get(&old.name) {
            Some(own) => gives_way(own),
            None => is_unread(old) || self.is_foreign(old),
        };
        let kept: Vec<_> = deployed.definitions.values().filter(is_kept).collect();
        match kept.is_empty() && unread.is_empty() {
            true => Ok(read),
            false => project::in_order(read.iter().chain(kept).map(|model| Model::clone(model))),
        }
    }

    /// The nearest first.
    fn descendants<'e>(&'e self, model: &'e Model) -> Vec<&'e Model> {
        let mut found = vec![model];
        let mut seen = HashSet::from([&model.name]);
        let mut next = 0;
        while let Some(&parent) = found.get(next) {
            let files =
                self.readers.get(&parent.name).into_iter().flatten().filter_map(|path| self.documents.get(path));
            let readers =
                files.flat_map(|file| &file.defined).filter(|own| own.reads().any(|name| *name == parent.name));
            found.extend(readers.map(|own| own.model.as_ref()).filter(|reader| seen.insert(&reader.name)));
            next += 1;
        }
        found.split_off(1)
    }

    fn word(&self, model: &Model, changes: &HashMap<ObjectName, Change>) -> (String, Vec<String>) {
        let Some(own) = changes.get(&model.name) else { return ("As in prod: nothing to rebuild".into(), Vec::new()) };
        let descendants = self.descendants(model);
        let reached: Vec<_> = descendants.iter().filter_map(|model| changes.get(&model.name)).collect();
        let mut summary = match (own.kind, own.category) {
            (ChangeKind::Added, _) if own.renamed_from.is_none() => "New in prod: built from its start".to_owned(),
            (ChangeKind::Metadata, _) => format!("Only metadata changes: {}", own.outcome),
            (ChangeKind::Indirect, _) => format!("Changed upstream: {}", own.outcome),
            (_, Some(category)) => format!("A {category} change: {}", own.outcome),
            (_, None) => format!("In prod: {}", own.outcome),
        };
        let rebuilt: Vec<_> = reached.iter().filter(|change| change.outcome.starts_with(REBUILT)).collect();
        let why = |change: &&&Change| match change.outcome.split_once(", ") {
            Some((_, cause)) => format!("{} ({cause})", change.model),
            None => change.model.to_string(),
        };
        if !rebuilt.is_empty() {
            summary += &format!("; also rebuilds {}", first_of(rebuilt.iter().map(why), MOST_NAMED));
        } else if !descendants.is_empty() && own.kind == ChangeKind::Direct {
            summary += "; no descendant is rebuilt";
        }
        let has_error = |model: &&&Model| {
            let file = self.documents.get(&model.header.path);
            file.is_some_and(|file| file.checked.iter().any(|problem| problem.is_error))
        };
        let broken: Vec<_> = descendants.iter().filter(has_error).map(|model| model.name.to_string()).collect();
        if !broken.is_empty() {
            summary += &format!("; errors in {}", first_of(broken, MOST_NAMED));
        }
        let details = std::iter::once(own).chain(reached).map(|change| format!("{}: {}", change.model, change.outcome));
        (summary, details.collect())
    }
}
