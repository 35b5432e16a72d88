//! Models that name another gateway than the selected one. They are passed over at first, and then read with that
//! gateway's variables, defaults, dialect and catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use super::context::{Problems, ReadContext, Shared};
use super::defaults::Defaults;
use super::properties::Properties;
use super::{Reader, sql_model};
use crate::base::source::Fragment;
use crate::base::sync::lock;
use crate::macros::Language;
use crate::model::{Kind, Macros};
use crate::project::config::Config;
use crate::project::discovery::Content;
use crate::project::{Loaded, text};
use crate::sql::Names;
use crate::{Error, Location, Result};

/// The models that have been met for each of the other gateways.
pub(super) type Elsewhere = Mutex<BTreeMap<String, Met>>;

#[derive(Default)]
pub(super) struct Met {
    /// For each file, how many there are, and where the gateway is named.
    files: BTreeMap<Arc<str>, (usize, Location)>,
}

/// Whether a model is one of the gateway that is being read. Either way it is noted, unless it is the selected one's.
pub(super) fn is_due(header: &Fragment, properties: &Properties<'_>, scope: &ReadContext<'_>) -> bool {
    let reading = scope.macros.gateway.as_ref();
    let named = properties.text("gateway", scope).map(|name| name.to_lowercase());
    let Some(named) = named.filter(|name| reading.is_some() || *name != scope.shared.config.gateway) else {
        return reading.is_none();
    };
    let place = properties.location("gateway").unwrap_or_else(|| header.start());
    let is_due = reading == Some(&named);
    lock(&scope.shared.elsewhere).entry(named).or_default().files.entry(header.path.clone()).or_insert((0, place)).0 +=
        1;
    is_due
}

impl Reader<'_, '_> {
    /// Adds the models that the first reading has passed over.
    pub(super) fn read_other_gateways(&mut self, loaded: &mut Vec<Loaded>) {
        let elsewhere = std::mem::take(&mut *lock(&self.shared.elsewhere));
        for (gateway, met) in &elsewhere {
            match self.read_gateway(gateway, met) {
                Ok(models) => loaded.extend(models),
                Err(error) => self.errors.extend(met.files.values().map(|(_, place)| error.clone().at(place.clone()))),
            }
        }
        let names = self.shared.language.names;
        elsewhere.keys().for_each(|gateway| place_checks(loaded, gateway, names));
    }

    fn read_gateway(&mut self, gateway: &str, met: &Met) -> Result<Vec<Loaded>> {
        let selected = self.shared.config;
        let config = &for_models(selected, gateway)?;
        let language = self.shared.language;
        let names = language.names.gateways.ok_or_else(|| Error::unsupported("no other gateway can be opened here"));
        let language = Language { names: names?.names(Some(gateway))?, sources: None, ..language };
        let mut reader = Reader::new(config, self.source, language);
        reader.shared.macros.gateway = Some(gateway.to_owned());
        reader.shared.macros.bare_models.clone_from(&self.shared.macros.bare_models);
        reader.files.retain(|file| match file.content {
            Content::SqlModel => met.files.contains_key(text::shown_path(&config.root, &file.path).as_str()),
            Content::PythonModels => met.files.keys().any(|path| !path.to_lowercase().ends_with(".sql")),
            Content::ExternalModels => false,
            _ => true,
        });
        let mut loaded = reader.read_all();
        loaded.retain(|one| one.model.kind != Kind::Audit);
        self.errors.append(&mut reader.errors);
        self.warnings.append(&mut reader.warnings);

        let again = lock(&reader.shared.elsewhere).remove(gateway).unwrap_or_default();
        let count = |met: &Met, path: &Arc<str>| met.files.get(path).map(|(count, _)| *count);
        let unsteady = met.files.iter().chain(&again.files).filter(|(path, _)| count(met, path) != count(&again, path));
        self.errors.extend(unsteady.map(|(_, (_, place))| {
            Error::project(format!("with the variables of `{gateway}`, the file has other models for that gateway"))
                .with_hint("let `gateway` and `blueprints` use only variables that are the same on every gateway")
                .at(place.clone())
        }));
        Ok(loaded)
    }
}

/// The models that the reading of one file has just passed over. No gateway is opened, so they have the variables and
/// defaults of theirs, and the catalog of the selected one.
pub(super) fn read_unopened(file: &Fragment, scope: &ReadContext<'_>, problems: &Problems) -> Vec<Loaded> {
    let selected = scope.shared;
    let take = |(gateway, met): (&String, &mut Met)| Some((gateway.clone(), met.files.remove(&file.path)?.1));
    let named: Vec<_> = lock(&selected.elsewhere).iter_mut().filter_map(take).collect();
    let mut loaded = Vec::new();
    for (gateway, place) in named {
        let config = for_models(selected.config, &gateway).map_err(|error| error.at(place));
        let Some(config) = &scope.check(config) else { continue };
        let defaults = Defaults::read(config, selected.language.names.dialect, &mut problems.errors.borrow_mut());
        let shared = Shared {
            config,
            language: selected.language,
            library: selected.library.clone(),
            macros: Macros {
                dialect: defaults.dialect.clone(),
                variables: config.variables.clone(),
                ..selected.macros.clone()
            },
            defaults,
            audits: selected.audits.clone(),
            unreadable: selected.unreadable.clone(),
            units: Mutex::default(),
            elsewhere: Mutex::default(),
        };
        let read = sql_model::read(file, &ReadContext::new(&shared, problems));
        loaded.extend(read.into_iter().filter(|one| one.model.kind != Kind::Audit));
    }
    loaded
}

/// Which gateway a model has by default is for the selected gateway to say.
fn for_models(selected: &Config, gateway: &str) -> Result<Config> {
    let mut config = selected.for_gateway(gateway)?;
    config.model_defaults.retain(|(key, _)| key != "gateway");
    config.model_defaults.extend(selected.model_defaults.iter().filter(|(key, _)| key == "gateway").cloned());
    Ok(config)
}

/// Gives a gateway the external models in its own catalog, and the standalone audits that read only from there.
fn place_checks(loaded: &mut [Loaded], gateway: &str, selected: Names<'_>) {
    let names = selected.on(Some(gateway));
    let Some(catalog) = names.local_catalog else { return };
    for Loaded { model, .. } in loaded.iter_mut().filter(|one| one.model.gateway().is_none()) {
        let tables: BTreeSet<_> = match model.kind {
            Kind::External => [&model.name].into(),
            Kind::Audit if names.dialect.name == selected.dialect.name => model.reads.iter().collect(),
            _ => continue,
        };
        if !tables.is_empty() && tables.iter().all(|table| table.schema().catalog() == Some(catalog)) {
            model.macros.gateway = Some(gateway.to_owned());
        }
    }
}
