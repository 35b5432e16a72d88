//! Asks a host to run a project's Python, and caches the results that would come out the same again.

pub(crate) mod cache;
mod call;
pub mod host;
mod outside;
pub(crate) mod warehouse;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use call::{Answers, Call, Layer, WarehouseCall};

use crate::adapter::sessions::Interrupt;
use crate::adapter::{Canceller, Row};
use crate::base::digest::{Digest, Hasher};
use crate::model::Code;
use crate::sql::Names;
use crate::{Error, ErrorKind, Result, Secrets, Timestamp};
use cache::{Cache, Trace};
use host::{Caller, OpenPython, PythonHost, Setting};
use outside::FileMarks;

/// What comes before the folder of a project that has no name, in [`Code::project`].
pub(crate) const UNNAMED: &str = "unnamed in ";

/// A project's Python. No process starts until a request is not in the cache.
pub(crate) struct Python {
    host: Option<Arc<dyn PythonHost>>,
    identity: OnceLock<String>,
    cache: Cache,
    files: FileMarks,
    environment: BTreeMap<String, String>,
    /// It learns each secret that the code reads from the environment.
    pub(crate) secrets: Secrets,
    interrupt: Interrupt,
    _canceller: Option<Arc<Canceller>>,
    /// What its code has for [`Code::project`].
    pub(crate) project: Option<String>,
    /// Those of the command's other projects.
    pub(crate) others: Vec<Python>,
}

/// What [`Python::new`] needs to know of a project.
pub(crate) struct Site<'a> {
    pub(crate) root: &'a Path,
    pub(crate) cache_folder: &'a Path,
    pub(crate) environment: &'a BTreeMap<String, String>,
    pub(crate) secrets: Secrets,
    pub(crate) now: Timestamp,
}

impl Site<'_> {
    pub(crate) fn setting(&self) -> Setting {
        // Python knows its files by their real paths, except on Windows, where those are spelt in another way.
        let root = if cfg!(windows) { std::path::absolute(self.root) } else { self.root.canonicalize() };
        let root = root.unwrap_or_else(|_| self.root.to_owned());
        Setting { root, environment: self.environment.clone(), now: self.now }
    }
}

/// For how long a result may be reused.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reuse {
    Never,
    InThisCommand,
    InLaterCommands,
}

pub(crate) struct Request<'a> {
    /// The function of the Python package that answers it.
    pub(crate) name: &'static str,
    pub(crate) code: Option<&'a Code>,
    /// An object.
    pub(crate) fields: Value,
    pub(crate) reuse: Reuse,
}

#[derive(Deserialize)]
pub(crate) struct Reply {
    pub(crate) value: Value,
    /// The same request could get another value.
    pub(crate) is_volatile: bool,
    /// The code read a secret.
    is_secret: bool,
}

impl Reply {
    pub(crate) fn read<T: DeserializeOwned>(self) -> Result<T> {
        decode(self.value)
    }
}

impl Request<'_> {
    /// Says how the warehouse spells SQL, and which catalog its names are in.
    #[must_use]
    pub(crate) fn for_warehouse(mut self, names: Names<'_>) -> Self {
        let dialect = names.dialect.warehouse();
        if names.dialect.is_foreign() {
            self.fields["dialect"] = json!(names.dialect.name);
        }
        self.fields["warehouse"] = json!({
            "dialect": dialect.name,
            "identifier_quote": dialect.identifier_quote,
            "backslash_escapes": dialect.backslash_escapes,
            "default_catalog": names.local_catalog.or(names.default_catalog),
        });
        self
    }

    pub(crate) fn digest(&self) -> Digest {
        let code = self.code.iter().flat_map(|code| [&code.digest, &code.entry]);
        Hasher::new(self.name).texts("code", code).text(&self.fields.to_string()).finish()
    }
}

impl Python {
    pub(crate) fn new(open: Option<&OpenPython>, site: Site<'_>, interrupt: Interrupt) -> Self {
        let host = open.map(|open| open(site.setting()));
        let canceller = host.clone().map(|host| interrupt.on_raise(Arc::new(move || host.stop())));
        Self {
            host,
            identity: OnceLock::new(),
            cache: Cache::new(site.cache_folder, "python.json"),
            files: FileMarks::default(),
            environment: site.environment.clone(),
            secrets: site.secrets,
            interrupt,
            _canceller: canceller,
            project: None,
            others: Vec::new(),
        }
    }

    /// One without a host.
    #[cfg(test)]
    pub(crate) fn absent() -> &'static Self {
        static ABSENT: OnceLock<Python> = OnceLock::new();
        let here = Path::new(".");
        let environment = &BTreeMap::new();
        let site =
            Site { root: here, cache_folder: here, environment, secrets: Secrets::default(), now: Timestamp::EPOCH };
        ABSENT.get_or_init(|| Self::new(None, site, Interrupt::default()))
    }

    pub(crate) fn ask(&self, request: Request<'_>, answers: &mut dyn Answers) -> Result<Reply> {
        let project = request.code.and_then(|code| code.project.as_ref());
        if let Some(own) = self.others.iter().find(|other| other.project.as_ref() == project) {
            return own.ask(request, answers);
        }
        let absent = project.filter(|name| self.project.as_ref() != Some(name) && !name.starts_with(UNNAMED));
        let host = self.host.as_ref().ok_or_else(|| {
            Error::unsupported("this build of sqlweir cannot run Python")
                .with_hint("use a build with the feature `python`, or leave the file out with `ignore_patterns`")
        })?;
        let identity = self.identity.get_or_init(|| host.identity());
        let key = Hasher::new("request").text(identity).digest(request.digest()).texts("absent", absent).finish();
        let is_cached = request.reuse != Reuse::Never;
        if is_cached && let Some(value) = self.cache.find(key, |call| self.answer(call, answers).ok()) {
            return Ok(Reply { value, is_volatile: false, is_secret: false });
        }

        self.interrupt.check()?;
        let Request { name, code, mut fields, reuse } = request;
        fields["request"] = json!(name);
        fields["code"] = json!(code);
        fields["absent_project"] = json!(absent);
        fields["is_cached"] = json!(is_cached);
        let mut caller = Recorder { python: self, answers, trace: is_cached.then(|| Trace::new(key)) };
        let reply = host.request(&fields, &mut caller);
        let mut reply: Reply = decode(reply.map_err(|error| self.interrupt.check().err().unwrap_or(error))?)?;
        reply.is_volatile |= caller.trace.is_none();
        if let Some(trace) = caller.trace.filter(|_| !reply.is_volatile) {
            let text = reply.value.to_string();
            // What describes a file leaves its secrets out. A macro's result may hold one in any form.
            let may_hold_secret = (reply.is_secret && name == "macro") || self.secrets.mask(&text) != text;
            self.cache.keep(trace, reply.value.clone(), reuse == Reuse::InLaterCommands && !may_hold_secret);
        }
        Ok(reply)
    }

    pub(crate) fn clear_cache(&self) -> std::io::Result<()> {
        self.others.iter().try_for_each(Self::clear_cache)?;
        self.cache.clear()
    }

    fn answer(&self, call: &Call, answers: &mut dyn Answers) -> Result<Value> {
        match call {
            Call::File { name } => Ok(self.files.of(name).into()),
            Call::Environment { name } => {
                let value = self.environment.get(name);
                value.inspect(|value| self.secrets.learn(name, value));
                Ok(json!(value))
            }
            Call::Time { text, now } => Ok(json!(Timestamp::parse(text, *now)?.micros())),
            _ => answers.answer(call),
        }
    }
}

/// Answers the calls of a request that is running, and notes them for the cache.
struct Recorder<'a> {
    python: &'a Python,
    answers: &'a mut dyn Answers,
    /// It is dropped once the code has done something that cannot be replayed.
    trace: Option<Trace>,
}

impl Caller for Recorder<'_> {
    fn call(&mut self, call: Value) -> Result<Value> {
        let call = decode(call)?;
        let answer = self.python.answer(&call, self.answers);
        match (&mut self.trace, &answer) {
            (Some(trace), Ok(answer)) if !matches!(call, Call::Warehouse(_)) => trace.add(call, answer),
            _ => self.trace = None,
        }
        answer
    }

    fn rows(&mut self, rows: &[Row]) -> Result<()> {
        self.answers.rows(rows)
    }
}

fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::new(ErrorKind::Other, format!("Python gave something that cannot be read: {error}")))
}
