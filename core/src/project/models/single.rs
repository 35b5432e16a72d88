//! Reads SQL models one at a time, and lists the keys that their blocks take.

use super::context::{Problems, ReadContext, Shared};
use super::{Reader, audits, definition, gateways, kind, sql_model};
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::Macros;
use crate::project::LoadedFiles;
use crate::project::config::Config;
use crate::project::discovery::Content;
use crate::project::files::Files;

pub(in crate::project) struct SingleReader<'a>(Shared<'a>);

impl<'a> SingleReader<'a> {
    /// It reads all other files.
    pub(in crate::project) fn new(
        config: &'a Config,
        source: &dyn Files,
        language: Language<'a>,
    ) -> (Self, LoadedFiles) {
        let mut reader = Reader::new(config, source, language);
        reader.files.retain(|file| file.content != Content::SqlModel);
        let models = reader.read_all();
        let Reader { shared, errors, warnings, .. } = reader;
        (Self(shared), LoadedFiles { models, macros: Macros::default(), errors, warnings })
    }

    /// What a file defines, and whether anything went wrong.
    pub(in crate::project) fn read(&self, file: &Fragment) -> (LoadedFiles, bool) {
        let problems = Problems::default();
        let scope = ReadContext::new(&self.0, &problems);
        let mut models = sql_model::read(file, &scope);
        models.extend(gateways::read_unopened(file, &scope, &problems));
        // Blueprints can give one name on several gateways, whose catalogs are not known here.
        let mut seen = std::collections::HashSet::new();
        let has_gateway = models.len() > 1 && file.text.to_ascii_lowercase().contains("gateway");
        models.retain(|one| !has_gateway || seen.insert(one.model.name.clone()));
        let is_faulty = scope.faults() > 0;
        let errors = problems.errors.into_inner();
        (LoadedFiles { models, macros: Macros::default(), errors, warnings: problems.warnings.into_inner() }, is_faulty)
    }

    pub(in crate::project) fn macros(&self) -> &Macros {
        &self.0.macros
    }

    pub(in crate::project) fn audits(&self) -> impl Iterator<Item = (&str, &Fragment)> {
        self.0.audits.iter().map(|(name, audit)| (name.as_str(), &audit.query))
    }
}

pub(crate) fn model_properties() -> Vec<&'static str> {
    definition::PROPERTIES.concat()
}

pub(crate) fn audit_properties() -> Vec<&'static str> {
    [audits::PROPERTIES, audits::STANDALONE].concat()
}

pub(crate) fn kinds() -> impl Iterator<Item = &'static str> {
    kind::NAMES.iter().map(|(name, _)| *name)
}

pub(crate) fn kind_options(kind: &str) -> Vec<&'static str> {
    let found = kind::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind));
    found.map(|(_, name)| name.options().concat()).unwrap_or_default()
}
