//! Asks a translator for SQL in another dialect, and caches its answers.

mod sources;
mod times;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::adapter::sessions::Interrupt;
use crate::adapter::{Canceller, Column, Dialect};
use crate::base::digest::Hasher;
use crate::base::source::Fragment;
use crate::python::cache::{Cache, Trace};
use crate::python::host::Translator;
use crate::sql::Names;
use crate::{Error, ErrorKind, ObjectName, Result, Secrets};
pub(crate) use sources::Sources;
use times::Times;

/// No translator starts until a request is not in the cache.
pub(crate) struct Translation {
    translator: Option<Arc<dyn Translator>>,
    identity: OnceLock<String>,
    /// Types and keys, which every command that reads the project needs. They are few, so their file is small.
    terms: Cache,
    texts: Cache,
    secrets: Secrets,
    interrupt: Interrupt,
    _canceller: Option<Arc<Canceller>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Form {
    Query,
    Statement,
    Expression,
    Type,
    WhenMatched,
}

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// It has no macros.
    pub(crate) sql: &'a str,
    pub(crate) form: Form,
    pub(crate) source: Names<'a>,
    pub(crate) target: &'a Dialect,
    /// The tables that it reads, each with its columns if they are known.
    pub(crate) tables: &'a [(ObjectName, Vec<Column>)],
    /// The dialect of those columns' types.
    pub(crate) types: &'a Dialect,
    /// The text that was expanded to give the SQL. Warnings and errors point into it.
    pub(crate) origin: &'a Fragment,
}

pub(crate) struct Translated {
    pub(crate) sql: String,
    pub(crate) warnings: Vec<Error>,
}

#[derive(Deserialize)]
struct Answer {
    sql: String,
    warnings: Vec<Remark>,
    refusal: Option<Remark>,
}

#[derive(Deserialize)]
struct Remark {
    message: String,
    hint: String,
    /// Bytes of the SQL that was sent.
    #[serde(flatten)]
    span: Range<usize>,
}

impl<'a> Request<'a> {
    /// A type or an expression, which reads no table.
    pub(crate) fn term(sql: &'a str, form: Form, source: Names<'a>, target: &'a Dialect, origin: &'a Fragment) -> Self {
        Self { sql, form, source, target, tables: &[], types: target, origin }
    }

    fn to_json(self, sql: &str) -> Value {
        let table = |(name, columns): &(ObjectName, Vec<Column>)| {
            let columns: Vec<_> = columns.iter().map(|column| [&column.name, &column.data_type]).collect();
            let catalog = self.source.written_catalog(name);
            json!({"catalog": catalog, "schema": name.schema().name(), "name": name.name(), "columns": columns})
        };
        json!({
            "sql": sql,
            "form": self.form,
            "source": self.source.dialect.name,
            "target": self.target.name,
            "folding": self.source.dialect.folding(),
            "tables": Vec::from_iter(self.tables.iter().map(table)),
            "default_catalog": self.source.local_catalog.or(self.source.default_catalog),
            "warehouse": self.types.name,
        })
    }

    fn error(&self, remark: Remark) -> Error {
        let span = match self.form {
            Form::Type => 0..self.sql.len(),
            _ => remark.span,
        };
        Error::unsupported(remark.message).with_hint(remark.hint).at(self.origin.locate(self.sql, span))
    }
}

impl Translation {
    pub(crate) fn new(
        translator: Option<Arc<dyn Translator>>,
        folder: &Path,
        secrets: Secrets,
        interrupt: Interrupt,
    ) -> Self {
        let canceller = translator.clone().map(|translator| interrupt.on_raise(Arc::new(move || translator.stop())));
        Self {
            translator,
            identity: OnceLock::new(),
            terms: Cache::new(folder, "translated_terms.json"),
            texts: Cache::new(folder, "translations.json"),
            secrets,
            interrupt,
            _canceller: canceller,
        }
    }

    /// One without a translator.
    #[cfg(test)]
    pub(crate) fn absent() -> &'static Self {
        static ABSENT: OnceLock<Translation> = OnceLock::new();
        ABSENT.get_or_init(|| Self::new(None, Path::new("."), Secrets::default(), Interrupt::default()))
    }

    pub(crate) fn translate(&self, request: Request<'_>) -> Result<Translated> {
        // With other times in place of its own, each batch of a model asks the same question.
        let times = Times::replace(request.sql, request.source.dialect);
        let mut answer = self.ask(request, &times.sql)?;
        match times.restore(&answer.sql, request.target).filter(|_| times.is_empty() || answer.refusal.is_none()) {
            Some(sql) => answer.sql = sql,
            None => answer = self.ask(request, request.sql)?,
        }
        if let Some(refusal) = answer.refusal {
            return Err(request.error(refusal));
        }
        let warnings = answer.warnings.into_iter().map(|warning| request.error(warning)).collect();
        Ok(Translated { sql: answer.sql, warnings })
    }

    /// A type of the warehouse's, as a file in some dialect should name it. One that cannot be translated stays.
    pub(crate) fn written_type(&self, data_type: &str, names: Names<'_>) -> String {
        self.convert_type(data_type, names.warehouse(), names.dialect)
    }

    /// A type in another dialect. One that cannot be translated is left for the warehouse to judge.
    pub(crate) fn convert_type(&self, data_type: &str, source: Names<'_>, target: &Dialect) -> String {
        let origin = Fragment::default();
        let request = Request::term(data_type, Form::Type, source, target, &origin);
        let translated = (source.dialect.name != target.name).then(|| self.translate(request));
        translated.and_then(Result::ok).map_or_else(|| data_type.to_owned(), |translated| translated.sql)
    }

    pub(crate) fn clear_cache(&self) -> std::io::Result<()> {
        self.terms.clear().and_then(|()| self.texts.clear())
    }

    fn ask(&self, request: Request<'_>, sql: &str) -> Result<Answer> {
        let place = || request.origin.start();
        let source = &request.source.dialect.name;
        let target = &request.target.name;
        let translator = self.translator.as_ref().ok_or_else(|| {
            Error::unsupported(format!("this build of sqlweir cannot translate {source} SQL for {target}"))
                .with_hint(format!("use a build with the feature `translation`, or write the SQL for {target}"))
                .at(place())
        })?;
        let fields = request.to_json(sql);
        let text = fields.to_string();
        let key = Hasher::new("translation").text(self.identity.get_or_init(|| translator.identity())).text(&text);
        let key = key.finish();
        let is_term = request.tables.is_empty() && matches!(request.form, Form::Type | Form::Expression);
        let cache = if is_term { &self.terms } else { &self.texts };
        let value = match cache.find(key, |_| None) {
            Some(value) => value,
            None => {
                self.interrupt.check()?;
                let failed = |error: Error| error.context(format!("cannot translate {source} SQL")).at(place());
                let value = translator.translate(&fields);
                let value = value.map_err(|error| self.interrupt.check().err().unwrap_or_else(|| failed(error)))?;
                cache.keep(Trace::new(key), value.clone(), self.secrets.mask(sql) == sql);
                value
            }
        };
        serde_json::from_value(value).map_err(|error| {
            Error::new(ErrorKind::Other, format!("the translator gave something that cannot be read: {error}"))
        })
    }
}
