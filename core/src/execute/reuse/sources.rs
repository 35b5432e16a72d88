//! Asks the warehouse about what sqlweir does not write: the markers of sources, and the functions of users.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::sync::lock;
use crate::execute::phase::Job;
use crate::model::Model;
use crate::sql::lexer;
use crate::{Event, ObjectName, Result};

pub(super) type Markers = BTreeMap<ObjectName, String>;

impl<'a> Job<'a> {
    /// A source's external model and its `change_marker`, if it has one.
    pub(super) fn declaration(&self, source: &ObjectName) -> Option<(&'a Model, &'a str)> {
        let model = &self.execution.stages.layout.node(source)?.model;
        let sql = model.about.change_marker.as_deref()?;
        (model.gateway() == self.node.model.gateway()).then_some((model, sql))
    }

    /// Whether declared markers are still what they were. One that cannot be read is not.
    pub(super) fn have_markers_held(&mut self, markers: &Markers) -> Result<bool> {
        for (source, before) in markers {
            let now = self.declaration(source).map(|(_, sql)| self.declared_marker(source, sql));
            match now {
                Some(Ok(Some(now))) if now == *before => {}
                Some(Err(error)) if error.is_fatal() => return Err(error),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// A text that is another whenever the source's rows are. It is read before any query that it will stand for.
    pub(super) fn marker(&mut self, source: &ObjectName) -> Result<Option<String>> {
        let key = (self.execution.engine.gateway.clone(), source.clone());
        if let Some(known) = lock(&self.readers.markers).get(&key) {
            return Ok(known.clone());
        }
        let execution = self.execution;
        let declared = self.declaration(source);
        let found = match declared {
            Some((_, sql)) => self.declared_marker(source, sql),
            None => self.connection.change_marker(source),
        };
        let marker = match (found, declared) {
            (Err(error), _) if error.is_fatal() => return Err(error),
            (Err(error), Some((model, _))) => {
                let warning = error.context(format!("the `change_marker` of {source} cannot be read"));
                let warning =
                    warning.at(model.header.start()).with_hint("until it can, the models that read it are computed");
                execution.observer.notify(&Event::Warning(warning));
                None
            }
            (found, _) => found.inspect_err(|error| tracing::info!("{source} has no marker: {error}")).ok().flatten(),
        };
        Ok(lock(&self.readers.markers).entry(key).or_insert(marker).clone())
    }

    /// `sql` is a query, or a select list over the source. A result without any value says nothing.
    fn declared_marker(&mut self, source: &ObjectName, sql: &str) -> Result<Option<String>> {
        let names = self.execution.engine.names();
        let is_query = lexer::tokenize(sql, names.dialect).first().is_some_and(|word| word.is_any(&["SELECT", "WITH"]));
        let query = if is_query { sql.to_owned() } else { format!("SELECT {sql}\nFROM {}", names.sql(source)) };
        let rows = self.connection.query(&query)?.rows;
        let has_value = rows.iter().flatten().any(Option::is_some);
        Ok(has_value.then(|| serde_json::json!([sql, rows]).to_string()))
    }

    /// In lower case. Any of them can read a table or the clock, whatever its name suggests.
    pub(super) fn user_functions(&mut self) -> Result<Arc<BTreeSet<String>>> {
        let engine = self.execution.engine;
        let Some(query) = &engine.names().dialect.templates.user_functions else { return Ok(Arc::default()) };
        let mut known = lock(&self.readers.user_functions);
        if let Some(names) = known.get(&engine.gateway) {
            return Ok(names.clone());
        }
        let names = self.connection.query(query)?.rows.into_iter().flatten().flatten().map(|name| name.to_lowercase());
        Ok(known.entry(engine.gateway.clone()).or_insert(Arc::new(names.collect())).clone())
    }

    /// Has both read again if the job's model can have changed them.
    pub(in crate::execute) fn forget_sources(&self) {
        if self.node.model.may_act() {
            lock(&self.readers.markers).clear();
            lock(&self.readers.user_functions).clear();
        }
    }
}
