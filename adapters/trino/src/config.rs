//! A connection's keys, and the HTTP client that they describe.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Identity, Url, redirect};
use serde_json::{Map, Value};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::{Http, parse_endpoint};

use crate::headers::Headers;
use crate::oauth::SingleSignOn;

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "host", "port", "http_scheme", "user", "catalog", "method", "password", "impersonation_user", "jwt_token",
    "client_certificate", "client_private_key", "cert", "verify", "roles", "session_properties", "http_headers",
    "timezone", "source", "retries", "schema_location_mapping", "catalog_type_overrides", "timestamp_mapping",
];
/// SQLMesh reads these only for a Kerberos login.
#[rustfmt::skip]
const KERBEROS_KEYS: &[&str] = &[
    "keytab", "krb5_config", "principal", "service_name", "hostname_override", "mutual_authentication",
    "force_preemptive", "sanitize_mutual_error_response", "delegate",
];
/// Trino answers a request within a second or two, whether or not it has anything to tell.
const SILENCE: Duration = Duration::from_secs(120);
const DEFAULT_ATTEMPTS: u32 = 8;

pub(crate) struct Config {
    pub(crate) http: Http,
    pub(crate) endpoint: Url,
    /// The login and the user's own headers, which go only to the endpoint.
    pub(crate) credentials: HeaderMap,
    pub(crate) single_sign_on: Option<SingleSignOn>,
    /// What each session starts with.
    pub(crate) headers: Headers,
    pub(crate) catalog: String,
    pub(crate) attempts: u32,
    /// What some catalogs are taken for, in place of their connectors' names.
    pub(crate) catalog_types: std::collections::BTreeMap<String, String>,
    pub(crate) schema_locations: Vec<(Regex, String)>,
}

impl Config {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        let method = settings.get::<String>("method")?.unwrap_or_else(|| "no-auth".into());
        let user: String = settings.require("user")?;
        let authorization = match method.as_str() {
            "no-auth" | "certificate" | "oauth" => None,
            "basic" | "ldap" => {
                let password: String = settings.require("password")?;
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            "jwt" => Some(format!("Bearer {}", settings.require::<String>("jwt_token")?.trim())),
            _ => {
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    format!("the login method `{method}` is not supported"),
                )
                .with_hint("use no-auth, basic, ldap, jwt, oauth or certificate"));
            }
        };
        check_timestamp_mapping(settings)?;
        KERBEROS_KEYS.iter().fold(settings.clone(), |settings, key| settings.without(key)).allow_only(KEYS)?;

        let endpoint = endpoint(settings)?;
        if method != "no-auth" {
            parse_endpoint("http_scheme", endpoint.as_str())?;
        }
        let mut credentials = HeaderMap::new();
        for (name, value) in pairs(settings, "http_headers")? {
            let name = HeaderName::try_from(name).map_err(|_| invalid("a name in `http_headers` is not valid"))?;
            credentials.insert(name, secret(&value)?);
        }
        if let Some(authorization) = authorization {
            credentials.insert(AUTHORIZATION, secret(&authorization)?);
        }
        let catalog = settings.require::<String>("catalog")?.to_lowercase();
        let mut headers = Headers::new(&settings.get("impersonation_user")?.unwrap_or(user), &catalog);
        headers.set_plain("x-trino-source", &settings.get("source")?.unwrap_or_else(|| "sqlweir".to_owned()));
        headers.set_plain("x-trino-time-zone", &settings.get("timezone")?.unwrap_or_else(|| "UTC".to_owned()));
        pairs(settings, "roles")?.iter().for_each(|(catalog, role)| headers.set_role(catalog, role));
        for (name, value) in pairs(settings, "session_properties")? {
            headers.set_property(&name, &value)?;
        }
        Ok(Self {
            catalog_types: settings.get("catalog_type_overrides")?.unwrap_or_default(),
            http: client(settings, &endpoint, method == "certificate")?,
            endpoint,
            credentials,
            single_sign_on: (method == "oauth").then(|| SingleSignOn::new(settings)),
            headers,
            catalog,
            attempts: settings.get("retries")?.unwrap_or(DEFAULT_ATTEMPTS),
            schema_locations: schema_locations(settings)?,
        })
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Project, message)
}

fn secret(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text)
        .map_err(|_| invalid("`jwt_token` or a value of `http_headers` has a character that no header can hold"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// A mapping, in the order in which it is written, with numbers and booleans as text.
fn pairs(settings: &Settings, key: &str) -> Result<Vec<(String, String)>> {
    let pair = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string())),
        _ => Err(invalid(format!("each value in `{key}` must be text"))),
    };
    settings.get::<Map<String, Value>>(key)?.unwrap_or_default().into_iter().map(pair).collect()
}

/// Iceberg keeps every timestamp in microseconds, so a mapping between precisions already holds as far as it can.
fn check_timestamp_mapping(settings: &Settings) -> Result<()> {
    let stored = |written: &str| {
        let words = written.to_ascii_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let words = words.replace("datetime", "timestamp").replace(" without time zone", "");
        crate::types::stored(
            &words.strip_prefix("timestamptz").map_or(words.clone(), |size| format!("timestamp{size} with time zone")),
        )
    };
    match pairs(settings, "timestamp_mapping")?.into_iter().find(|(from, to)| stored(from) != stored(to)) {
        None => Ok(()),
        Some((from, to)) => Err(Error::new(
            ErrorKind::Unsupported,
            format!("`timestamp_mapping` can change only a precision, and not {from} to {to}"),
        )
        .with_hint("cast such columns in the models, or declare them in `columns`, and remove this entry")),
    }
}

fn endpoint(settings: &Settings) -> Result<Url> {
    let scheme = settings.get("http_scheme")?.unwrap_or_else(|| "https".to_owned());
    let usual_ports = BTreeMap::from([("http", 80_u16), ("https", 443)]);
    let usual_port = usual_ports.get(scheme.as_str()).ok_or_else(|| invalid("`http_scheme` must be http or https"))?;
    let host: String = settings.require("host")?;
    let port = settings.get("port")?.unwrap_or(*usual_port);
    let url = Url::parse(&format!("{scheme}://{host}:{port}")).ok();
    let is_bare = |url: &Url| url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
    url.filter(is_bare).ok_or_else(|| {
        invalid("the connection's `host` is not a host name").with_hint("give `http_scheme` and `port` by themselves")
    })
}

fn client(settings: &Settings, endpoint: &Url, has_identity: bool) -> Result<Http> {
    let read = |key: &str| {
        let path = settings.project_dir().join(settings.require::<String>(key)?);
        // The value is not shown: it may be the key itself, given in place of its path.
        std::fs::read(path).map_err(|error| invalid(format!("cannot read the file that `{key}` names: {error}")))
    };
    let mut client = Client::builder().use_rustls_tls().redirect(redirect::Policy::none());
    if settings.get::<String>("cert")?.is_some() {
        let roots = Certificate::from_pem_bundle(&read("cert")?).ok().filter(|roots| !roots.is_empty());
        let roots = roots.ok_or_else(|| invalid("the file that `cert` names holds no certificate in PEM"))?;
        client = roots
            .into_iter()
            .fold(client.tls_built_in_root_certs(false), |client, root| client.add_root_certificate(root));
    } else if settings.get("verify")? == Some(false) {
        client = client.danger_accept_invalid_certs(true);
    }
    if has_identity {
        let pem = [read("client_certificate")?, read("client_private_key")?].join(&b'\n');
        client = client.identity(Identity::from_pem(&pem).map_err(|_| {
            invalid(
                "`client_certificate` and `client_private_key` must name a certificate and an unencrypted key in PEM",
            )
        })?);
    }
    Http::with(endpoint, SILENCE, client)
}

fn schema_locations(settings: &Settings) -> Result<Vec<(Regex, String)>> {
    let entry = |(pattern, location): (String, String)| {
        if !location.contains("@{schema_name}") {
            return Err(invalid("each location in `schema_location_mapping` needs `@{schema_name}`")
                .with_hint("write it like s3://bucket/@{catalog_name}/@{schema_name}"));
        }
        let from_start = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})")));
        let unreadable = |_| invalid(format!("`{pattern}` in `schema_location_mapping` is not a regular expression"));
        Ok((from_start.map_err(unreadable)?, location))
    };
    pairs(settings, "schema_location_mapping")?.into_iter().map(entry).collect()
}
