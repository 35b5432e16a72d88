//! The keys of a Snowflake connection.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Url;
use serde_json::Value;
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::parse_endpoint;

use crate::login::Login;

const KEYS: &[&str] = &[
    "account",
    "user",
    "password",
    "authenticator",
    "token",
    "private_key",
    "private_key_path",
    "private_key_passphrase",
    "passcode",
    "token_file_path",
    "workload_identity_provider",
    "workload_identity_entra_resource",
    "client_store_temporary_credential",
    "client_request_mfa_token",
    "external_browser_timeout",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_token_request_url",
    "oauth_authorization_url",
    "oauth_redirect_uri",
    "oauth_scope",
    "oauth_credentials_in_body",
    "warehouse",
    "database",
    "role",
    "session_parameters",
    "application",
    "host",
    "port",
    "protocol",
    "network_timeout",
];

pub(crate) struct Config {
    pub(crate) endpoint: Url,
    /// The account's name in upper case, without its region.
    pub(crate) account: String,
    pub(crate) user: String,
    pub(crate) login: Login,
    pub(crate) warehouse: Option<String>,
    pub(crate) database: Option<String>,
    pub(crate) role: Option<String>,
    /// What every session starts with, by upper-case name.
    pub(crate) parameters: BTreeMap<String, Value>,
    pub(crate) application: String,
    /// How long a failing request is repeated.
    pub(crate) patience: Duration,
}

impl Config {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        settings.allow_only(KEYS)?;
        let account: String = settings.require("account")?;
        let endpoint = endpoint(settings, &account)?;
        let login = Login::read(settings, &endpoint)?;
        Ok(Self {
            endpoint,
            account: account_name(&account).to_uppercase(),
            user: if login.needs_user() {
                settings.require("user")?
            } else {
                settings.get("user")?.unwrap_or_default()
            },
            login,
            warehouse: settings.get("warehouse")?,
            database: settings.get("database")?,
            role: settings.get("role")?,
            parameters: parameters(settings)?,
            application: settings.get("application")?.unwrap_or_else(|| "sqlweir".into()),
            patience: Duration::from_secs(settings.get("network_timeout")?.unwrap_or(120)),
        })
    }
}

fn endpoint(settings: &Settings, account: &str) -> Result<Url> {
    let is_host = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if !is_host(account) || account.contains(".snowflakecomputing.") {
        return Err(Error::new(ErrorKind::Project, "the connection's `account` is not an account identifier")
            .with_hint("give the part of its address before .snowflakecomputing.com, such as myorg-myaccount"));
    }
    let host = settings.get("host")?.unwrap_or_else(|| format!("{account}.snowflakecomputing.com"));
    let protocol = settings.get::<String>("protocol")?.unwrap_or_else(|| "https".into());
    let port = settings.get::<u16>("port")?.map(|port| format!(":{port}")).unwrap_or_default();
    parse_endpoint("host", &format!("{protocol}://{host}{port}"))
}

fn account_name(identifier: &str) -> &str {
    let (name, region) = identifier.split_once('.').unwrap_or((identifier, ""));
    match name.rsplit_once('-') {
        Some((name, _)) if region == "global" => name,
        _ => name,
    }
}

fn parameters(settings: &Settings) -> Result<BTreeMap<String, Value>> {
    let defaults = [
        ("TIMEZONE", Value::from("UTC")),
        // The queries of a process that was killed stop, instead of running on at the account's expense.
        ("ABORT_DETACHED_QUERY", true.into()),
        ("CLIENT_SESSION_KEEP_ALIVE", true.into()),
        // A misspelt warehouse, database or role fails the login, instead of being ignored.
        ("CLIENT_VALIDATE_DEFAULT_PARAMETERS", true.into()),
    ];
    let mut parameters: BTreeMap<_, _> = defaults.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let given = settings.get::<BTreeMap<String, Value>>("session_parameters")?.unwrap_or_default();
    parameters.extend(given.into_iter().map(|(name, value)| (name.to_uppercase(), value)));
    match parameters.insert("AUTOCOMMIT".into(), true.into()) {
        Some(given) if given != true => Err(autocommit_is_fixed()),
        _ => Ok(parameters),
    }
}

pub(crate) fn autocommit_is_fixed() -> Error {
    Error::new(ErrorKind::Unsupported, "the session parameter AUTOCOMMIT cannot be changed")
        .with_hint("remove it: sqlweir starts and commits its own transactions")
}
