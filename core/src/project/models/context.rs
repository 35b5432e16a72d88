//! What the reading of one definition has at hand, and where it reports what it finds.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use super::audits::Definition;
use super::defaults::Defaults;
use super::value::{PropertyValue, Source};
use crate::adapter::Dialect;
use crate::base::source::Fragment;
use crate::base::sync::lock;
use crate::base::time::{Cron, DAY, Unit};
use crate::base::words::is_word_character;
use crate::macros::{self, Context, Expansion, Language, RuntimeStage};
use crate::model::Macros;
use crate::project::config::Config;
use crate::project::python::Library;
use crate::sql::{self, Names};
use crate::{Error, ObjectName, Result, TimeRange};

/// What is the same for every file of a project.
pub(super) struct Shared<'a> {
    pub(super) config: &'a Config,
    pub(super) language: Language<'a>,
    /// Its macros are among `macros`.
    pub(super) library: Library,
    pub(super) defaults: Defaults,
    pub(super) macros: Macros,
    /// The audits of the `audits` folder, by lower-case name.
    pub(super) audits: HashMap<String, Definition>,
    /// The lower-case names of macros and audits whose files are already reported. Using one is no further error.
    pub(super) unreadable: BTreeSet<String>,
    pub(super) units: Mutex<HashMap<String, Result<Unit>>>,
    pub(super) elsewhere: super::gateways::Elsewhere,
}

impl Shared<'_> {
    /// The interval unit that a cron expression implies.
    pub(super) fn unit(&self, cron: &str) -> Result<Unit> {
        let mut units = lock(&self.units);
        units.entry(cron.to_owned()).or_insert_with(|| Cron::parse(cron, None)?.unit()).clone()
    }
}

#[derive(Default)]
pub(super) struct Problems {
    pub(super) errors: RefCell<Vec<Error>>,
    pub(super) warnings: RefCell<Vec<Error>>,
    /// Counts the errors, and what failed because of an error in another file.
    faults: Cell<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct ReadContext<'a> {
    pub(super) shared: &'a Shared<'a>,
    pub(super) macros: &'a Macros,
    pub(super) this_model: Option<&'a ObjectName>,
    pub(super) kind_name: Option<&'a str>,
    problems: &'a Problems,
}

impl<'a> ReadContext<'a> {
    pub(super) fn new(shared: &'a Shared<'a>, problems: &'a Problems) -> Self {
        Self { shared, macros: &shared.macros, this_model: None, kind_name: None, problems }
    }

    pub(super) fn with_macros(self, macros: &'a Macros) -> Self {
        Self { macros, ..self }
    }

    pub(super) fn with_any(self, macros: Option<&'a Macros>) -> Self {
        self.with_macros(macros.unwrap_or(self.macros))
    }

    pub(super) fn with_model(self, name: &'a ObjectName, kind_name: Option<&'a str>) -> Self {
        Self { this_model: Some(name), kind_name, ..self }
    }

    pub(super) fn names(&self) -> Names<'a> {
        self.macros.names(self.shared.language.names)
    }

    pub(super) fn dialect(&self) -> &'a Dialect {
        self.names().dialect
    }

    pub(super) fn faults(&self) -> usize {
        self.problems.faults.get()
    }

    pub(super) fn fail(&self, error: Error) {
        self.problems.faults.set(self.faults() + 1);
        self.problems.errors.borrow_mut().push(error);
    }

    pub(super) fn warn(&self, warning: Error) {
        self.problems.warnings.borrow_mut().push(warning);
    }

    pub(super) fn check<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.fail(error)).ok()
    }

    /// Reports why some SQL could not be expanded, unless it uses a macro whose own file is broken.
    pub(super) fn fail_to_expand(&self, sql: &str, error: Error) {
        let mut words = sql.split(|character| !is_word_character(character));
        if words.any(|word| self.shared.unreadable.contains(&word.to_lowercase())) {
            self.problems.faults.set(self.faults() + 1);
        } else {
            self.fail(error);
        }
    }

    pub(super) fn context(&self) -> Context<'a> {
        Context {
            this_model: self.this_model,
            kind_name: self.kind_name,
            ..Context::loading(self.shared.language, self.macros)
        }
    }

    pub(super) fn expand(&self, fragment: &Fragment) -> Option<Expansion> {
        let failed = |error: Error| self.fail_to_expand(&fragment.text, error.at(fragment.start()));
        macros::expand(fragment, &self.context()).map_err(failed).ok()
    }

    /// Reads a value after expanding its macros.
    pub(super) fn expanded<T>(&self, value: PropertyValue<'_>, read: impl FnOnce(PropertyValue<'_>) -> T) -> Option<T> {
        if !value.has_macros() {
            return Some(read(value));
        }
        let source = value.to_source();
        let sql = self.expand_value(&source)?;
        let now = self.context();
        let shift = 400 * DAY + DAY / 7;
        let range = TimeRange::new(now.range.start.plus(shift), now.range.end.plus(shift));
        let later = Context { range, execution_time: now.execution_time.plus(shift), ..now };
        if macros::expand(&source.sql, &later).is_ok_and(|later| later.sql == sql) {
            return Some(Source::derived(sql, source.location()).read(self.dialect(), read));
        }
        let error = Error::unsupported("this property cannot depend on the time of a run")
            .with_hint("use time macros in the query, in statements, in audits or in `merge_filter`");
        self.fail(error.at(source.location()));
        None
    }

    /// What a value's macros give while the project is read.
    pub(super) fn expand_value(&self, source: &Source) -> Option<String> {
        let failed = |error: Error| {
            let error = if source.origin.is_some() { relocated(&error) } else { error };
            self.fail_to_expand(&source.sql.text, error.at(source.location()));
        };
        macros::expand(&source.sql, &self.context()).map(|expansion| expansion.sql).map_err(failed).ok()
    }

    /// The tables that some SQL names when it runs at a stage, and whether they could be others at another stage.
    pub(super) fn reads_at(&self, fragment: &Fragment, stage: RuntimeStage) -> (Vec<ObjectName>, bool) {
        let needs_columns = Cell::new(false);
        let columns = |_: &ObjectName| {
            needs_columns.set(true);
            None
        };
        let environment = Some(self.shared.config.default_target_environment.as_str());
        // Python may need what only the real stage has.
        let calls_python = || !macros::used([fragment], self.macros, self.dialect()).python.is_empty();
        let expansion =
            match macros::expand(fragment, &Context { stage, environment, columns: &columns, ..self.context() }) {
                Ok(expansion) => Some(expansion),
                Err(_) if needs_columns.get() || calls_python() => self.expand(fragment),
                Err(error) => {
                    self.fail_to_expand(&fragment.text, error.at(fragment.start()));
                    None
                }
            };
        expansion.map(|expansion| (self.tables(&expansion.sql).collect(), expansion.varies)).unwrap_or_default()
    }

    pub(super) fn tables(&self, sql: &str) -> impl Iterator<Item = ObjectName> + use<> {
        sql::references(sql, self.names()).into_iter().map(|reference| reference.name)
    }
}

/// The same error without its place, which is in text that no file holds.
pub(super) fn relocated(error: &Error) -> Error {
    let bare = Error::new(error.kind(), error.message());
    match error.hint() {
        Some(hint) => bare.with_hint(hint),
        None => bare,
    }
}
