//! Reads a model from text that is in no file, with macros of its own and none of the project's defaults.

use std::collections::HashMap;
use std::sync::Mutex;

use super::context::{Problems, ReadContext, Shared};
use super::defaults::Defaults;
use super::sql_model;
use crate::base::source::Fragment;
use crate::macros::Language;
use crate::model::{Macros, Model};
use crate::project::config::Config;
use crate::project::python::Library;
use crate::{Error, Result};

pub(crate) fn read(
    text: &Fragment,
    macros: Macros,
    library: Library,
    config: &Config,
    language: Language<'_>,
) -> Result<Model> {
    let shared = Shared {
        config,
        language,
        library,
        defaults: Defaults::default(),
        macros,
        audits: HashMap::new(),
        unreadable: Default::default(),
        units: Mutex::default(),
        elsewhere: Default::default(),
    };
    let problems = Problems::default();
    let loaded = sql_model::read(text, &ReadContext::new(&shared, &problems)).pop();
    Error::check(problems.errors.into_inner())?;
    loaded.map(|loaded| loaded.model).ok_or_else(|| Error::project("it defines no model"))
}
