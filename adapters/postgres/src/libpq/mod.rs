//! What libpq takes in place of absent keys: a service, then environment variables, then the password file.

mod demands;
mod passfile;
mod service;

use std::net::IpAddr;
use std::path::PathBuf;

use serde_json::Value;
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};

/// Each key, with its variable.
const VARIABLES: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("database", "PGDATABASE"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("options", "PGOPTIONS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
];

pub(crate) struct Completed {
    pub(crate) settings: Settings,
    /// What the password file had to do with the login, if it was looked for.
    pub(crate) password_hint: Option<String>,
}

pub(crate) fn complete(given: &Settings) -> Result<Completed> {
    let mut settings = given.clone();
    if let Some(name) = given.get("service")?.or_else(|| variable(given, "PGSERVICE")) {
        for parameter in service::read(given, &name)? {
            settings = fill(settings, parameter.key, parameter.value, &parameter.place)?;
        }
    }
    for (key, name) in VARIABLES {
        if let Some(value) = variable(given, name) {
            settings = fill(settings, key, value, name)?;
        }
    }
    demands::check(&settings)?;
    if let Some(address) = settings.get("hostaddr")? {
        settings = fill(settings, "host", address, "`hostaddr`")?;
    }
    for (key, name) in VARIABLES.iter().filter(|(key, _)| ["host", "user", "database"].contains(key)) {
        if settings.get::<Value>(key)?.is_none() {
            return Err(Error::new(ErrorKind::Project, format!("a {} connection needs `{key}`", settings.kind()))
                .with_hint(format!("add it to the gateway's connection in config.yaml, or set {name}")));
        }
    }
    if settings.get::<String>("password")?.is_some_and(|password| !password.is_empty()) {
        return Ok(Completed { settings, password_hint: None });
    }
    passfile::add_password(settings)
}

/// Sets a key that is absent. `source` says where the value was found.
fn fill(settings: Settings, key: &str, value: String, source: &str) -> Result<Settings> {
    if settings.get::<Value>(key)?.is_some() {
        return Ok(settings);
    }
    let expected = match key {
        "port" if value.parse::<u16>().is_err() => "one port number",
        "connect_timeout" | "keepalives_idle" if value.parse::<u16>().is_err() => "a number of seconds",
        "hostaddr" if value.parse::<IpAddr>().is_err() => "one IP address",
        _ => return Ok(settings.with(key, value)),
    };
    Err(Error::new(ErrorKind::Project, format!("{source} does not give {expected}"))
        .with_hint(format!("correct it, or set `{key}` in the connection")))
}

fn variable(settings: &Settings, name: &str) -> Option<String> {
    let value = match settings.variables() {
        Some(variables) => variables.get(name).cloned(),
        None => std::env::var(name).ok(),
    };
    value.filter(|value| !value.is_empty())
}

/// One of libpq's files in the user's own folder.
fn own_file(settings: &Settings, unix_name: &str, windows_name: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        return Some(PathBuf::from(variable(settings, "APPDATA")?).join("postgresql").join(windows_name));
    }
    Some(PathBuf::from(variable(settings, "HOME")?).join(unix_name))
}
