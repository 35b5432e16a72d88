//! `before_all` and `after_all`: as a project's files have them, and as the state keeps them for the other projects.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::Config;
use super::python::Library;
use crate::base::secrets::Expanded;
use crate::base::source::Fragment;
use crate::macros::{self, Language};
use crate::model::{Macros, is_default};
use crate::{Error, Location, Result, Secrets};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hooks {
    pub(crate) before_all: Vec<Fragment>,
    pub(crate) after_all: Vec<Fragment>,
    pub(crate) macros: Macros,
    /// The environment variables whose values were taken out of the statements and the variables.
    #[serde(skip_serializing_if = "is_default")]
    secrets: BTreeSet<String>,
    /// A secret stood there in another form than its variable has, so it cannot be put back.
    #[serde(skip_serializing_if = "is_default")]
    is_masked: bool,
}

impl Hooks {
    /// With every variable, and the Python macros if a statement calls one. There are none without a statement.
    pub(crate) fn read(config: &Config, language: Language<'_>) -> Result<Option<Self>> {
        if config.before_all.is_empty() && config.after_all.is_empty() {
            return Ok(None);
        }
        let dialect = config.chosen_dialect(language.names.dialect)?;
        let source = language.names.dialect.source(dialect.as_deref());
        let mut statements = config.before_all.iter().chain(&config.after_all);
        let calls_python = statements.any(|statement| macros::calls_unknown_macro(statement, source));
        let python = if calls_python { Library::macros(config, language)? } else { Default::default() };
        Ok(Some(Self {
            before_all: config.before_all.clone(),
            after_all: config.after_all.clone(),
            macros: Macros { dialect, variables: config.variables.clone(), python, ..Macros::default() },
            ..Self::default()
        }))
    }

    /// With only the macros that they use, and the name of each secret in its place.
    pub(crate) fn for_state(mut self, config: &Config, language: Language<'_>) -> Self {
        self.macros = macros::used(self.before_all.iter().chain(&self.after_all), &self.macros, language.names.dialect);
        let known = Expanded::secret(&config.expanded);
        let secrets = Secrets::new(&config.expanded, &BTreeMap::new(), |_| false);
        let mut taken = BTreeSet::new();
        let mut is_masked = false;
        self.edit_texts(&mut |text| {
            let mut text = text.to_owned();
            for (name, value) in &known {
                if text.contains(value) {
                    text = text.replace(value, &placeholder(name));
                    taken.insert((*name).to_owned());
                }
            }
            let masked = secrets.mask(&text);
            is_masked |= masked != text;
            masked
        });
        Self { secrets: taken, is_masked, ..self }
    }

    /// Stored ones with their secrets put back, and those secrets.
    pub(crate) fn restored(mut self, environment: &BTreeMap<String, String>) -> Result<(Self, Vec<Expanded>)> {
        if self.is_masked {
            return Err(Error::refused("its `before_all` or `after_all` has a secret, which the state does not keep")
                .with_hint("add that project with `-p`"));
        }
        let mut values = BTreeMap::new();
        for name in &self.secrets {
            let (_, value) = environment.iter().find(|(set, _)| set.eq_ignore_ascii_case(name)).ok_or_else(|| {
                Error::refused(format!("its `before_all` or `after_all` needs the environment variable `{name}`"))
                    .with_hint("the state keeps no secret: set the variable, or add that project with `-p`")
            })?;
            values.insert(name.clone(), value.clone());
        }
        self.edit_texts(&mut |text| {
            values.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&placeholder(name), value))
        });
        let used: String = values.values().flat_map(|value| [value.as_str(), "\n"]).collect();
        Ok((self, Expanded::find(&values, &used, "")))
    }

    /// The statements keep their places, and nothing else of their lines.
    fn edit_texts(&mut self, edit: &mut dyn FnMut(&str) -> String) {
        for statement in self.before_all.iter_mut().chain(&mut self.after_all) {
            *statement = Fragment::embedded(&edit(&statement.text), &Location { text: None, ..statement.start() });
        }
        let mut values: Vec<_> = self.macros.variables.values_mut().collect();
        while let Some(value) = values.pop() {
            match value {
                Value::Array(items) => values.extend(items),
                Value::Object(entries) => values.extend(entries.values_mut()),
                Value::String(text) => *text = edit(text),
                other => {
                    let edited = edit(&other.to_string());
                    if edited != other.to_string().as_str() {
                        *other = edited.into();
                    }
                }
            }
        }
    }
}

fn placeholder(name: &str) -> String {
    format!("{{{{ env_var('{name}') }}}}")
}
