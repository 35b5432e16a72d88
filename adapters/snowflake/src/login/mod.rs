//! The ways to log in, and what each adds to the request for a session.

mod browser;
mod key;
mod memory;
mod oauth;
mod okta;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use snowflake_api::connection::QueryType;
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::login::read_token;
use sqlweir_remote::{Failure, retry};

use self::browser::Browser;
use self::memory::Memory;
use self::okta::Okta;
use self::workload::Workload;
use crate::config::Config;
use crate::reply::{Grant, Reply, Status};
use crate::transport::Transport;

/// A login that cannot get through is more often a wrong address than an outage, so it is reported soon.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) enum Login {
    Password(Password),
    /// A password and a second factor, for which a remembered token may stand.
    Mfa(Password, Memory),
    /// An unencrypted PKCS#8 key in PEM.
    KeyPair(String),
    Token {
        authenticator: String,
        token: Token,
    },
    Browser(Browser, Memory),
    ClientCredentials(oauth::Client),
    AuthorizationCode(Box<oauth::Consent>),
    Okta(Okta),
    Workload(Workload),
}

pub(crate) struct Password {
    secret: String,
    /// Without one, Snowflake asks the user's device, and answers once they have approved.
    passcode: Option<String>,
}

pub(crate) enum Token {
    Given(String),
    /// It is read at each login, since whoever issues it replaces it.
    File(PathBuf),
}

/// The requests of one login.
pub(crate) struct Dialogue<'a> {
    pub(crate) config: &'a Config,
    pub(crate) transport: &'a Transport,
    /// What each of them says of the client, the account and the session.
    pub(crate) data: Value,
}

impl Login {
    pub(crate) fn read(settings: &Settings, endpoint: &Url) -> Result<Self> {
        let named = settings.get::<String>("authenticator")?.unwrap_or_else(|| "snowflake".into());
        Ok(match (named.to_lowercase().as_str(), key::read(settings)?) {
            ("snowflake" | "snowflake_jwt", Some(key)) => Self::KeyPair(key),
            ("snowflake", None) => Self::Password(Password::read(settings)?),
            ("snowflake_jwt", None) => {
                let message = "the authenticator `snowflake_jwt` needs `private_key` or `private_key_path`";
                return Err(Error::new(ErrorKind::Project, message));
            }
            ("oauth" | "programmatic_access_token", _) => {
                Self::Token { authenticator: named.to_uppercase(), token: Token::read(settings)? }
            }
            ("username_password_mfa", _) => {
                Self::Mfa(Password::read(settings)?, Memory::new(settings, endpoint, "client_request_mfa_token", &[])?)
            }
            ("externalbrowser", _) => {
                let memory = Memory::new(settings, endpoint, "client_store_temporary_credential", &[])?;
                Self::Browser(Browser::read(settings)?, memory)
            }
            ("oauth_client_credentials", _) => Self::ClientCredentials(oauth::Client::read(settings, endpoint)?),
            ("oauth_authorization_code", _) => {
                Self::AuthorizationCode(Box::new(oauth::Consent::read(settings, endpoint)?))
            }
            ("workload_identity", _) => Self::Workload(Workload::read(settings)?),
            (address, _) if address.contains("://") => Self::Okta(Okta::read(settings, named.clone())?),
            _ => {
                let hint = "use snowflake, snowflake_jwt, externalbrowser, username_password_mfa, workload_identity, \
                            oauth, oauth_authorization_code, oauth_client_credentials, programmatic_access_token, \
                            or Okta's address";
                let message = format!("the authenticator `{named}` is not supported");
                return Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint));
            }
        })
    }

    pub(crate) fn needs_user(&self) -> bool {
        matches!(self, Self::Password(_) | Self::Mfa(..) | Self::KeyPair(_) | Self::Okta(_))
    }

    pub(crate) fn log_in(&self, dialogue: &Dialogue) -> Result<Grant> {
        let config = dialogue.config;
        match self {
            Self::Password(password) => dialogue.send(None, || Ok(password.fields()))?.data(),
            Self::Mfa(password, memory) => {
                let keep = Some("CLIENT_REQUEST_MFA_TOKEN");
                let again =
                    |token: &str| dialogue.send(keep, || Ok(json!({ "PASSWORD": password.secret, "TOKEN": token })));
                remembering(memory, again, || dialogue.send(keep, || Ok(password.fields())), |grant| &grant.mfa_token)
            }
            Self::KeyPair(key) => {
                let subject = format!("{}.{}", config.account, config.user.to_uppercase());
                let token = snowflake_jwt::generate_jwt_token(key, &subject).map_err(|error| {
                    Error::new(ErrorKind::Project, format!("cannot sign with the private key: {error}"))
                })?;
                dialogue.send(None, || Ok(json!({ "AUTHENTICATOR": "SNOWFLAKE_JWT", "TOKEN": token })))?.data()
            }
            Self::Token { authenticator, token } => {
                dialogue.send(None, || Ok(json!({ "AUTHENTICATOR": authenticator, "TOKEN": token.text()? })))?.data()
            }
            Self::Browser(browser, memory) => {
                let keep = Some("CLIENT_STORE_TEMPORARY_CREDENTIAL");
                let again =
                    |token: &str| dialogue.send(keep, || Ok(json!({ "AUTHENTICATOR": "ID_TOKEN", "TOKEN": token })));
                let afresh = || {
                    let fields = browser.fields(dialogue)?;
                    dialogue.send(keep, || Ok(fields.clone()))
                };
                remembering(memory, again, afresh, |grant| &grant.id_token)
            }
            Self::ClientCredentials(client) => client.log_in(dialogue),
            Self::AuthorizationCode(consent) => consent.log_in(dialogue),
            Self::Okta(okta) => dialogue.send(None, || okta.fields(dialogue))?.data(),
            Self::Workload(workload) => dialogue.send(None, || workload.fields())?.data(),
        }
    }
}

/// A login that needs a person, unless Snowflake takes the token that it issued at the last one. Sessions take turns,
/// so that the person is asked once.
fn remembering(
    memory: &Memory,
    again: impl FnOnce(&str) -> Result<Reply>,
    afresh: impl FnOnce() -> Result<Reply>,
    issued: fn(&Grant) -> &Option<String>,
) -> Result<Grant> {
    let mut turn = memory.take_turn();
    let reply = match turn.recall().map(|token| again(&token)).transpose()? {
        // A second try with a wrong password would count towards locking the user out.
        Some(reply) if reply.status() == Status::Done || reply.is_wrong_password() => reply,
        Some(_) => {
            turn.forget();
            afresh()?
        }
        None => afresh()?,
    };
    let grant: Grant = reply.data()?;
    if let Some(token) = issued(&grant).as_deref().filter(|token| !token.is_empty()) {
        turn.keep(token);
    }
    Ok(grant)
}

impl Password {
    fn read(settings: &Settings) -> Result<Self> {
        Ok(Self { secret: settings.require("password")?, passcode: settings.get("passcode")? })
    }

    fn fields(&self) -> Value {
        match self.passcode.as_deref().filter(|passcode| !passcode.is_empty()) {
            Some(code) => json!({ "PASSWORD": self.secret, "PASSCODE": code, "EXT_AUTHN_DUO_METHOD": "passcode" }),
            None => json!({ "PASSWORD": self.secret }),
        }
    }
}

impl Token {
    fn read(settings: &Settings) -> Result<Self> {
        match settings.get::<PathBuf>("token_file_path")? {
            Some(path) => Ok(Self::File(settings.project_dir().join(path))),
            None => settings.require("token").map(Self::Given),
        }
    }

    fn text(&self) -> Result<String> {
        match self {
            Self::Given(token) => Ok(token.clone()),
            Self::File(path) => read_token("`token_file_path`", path),
        }
    }
}

impl Dialogue<'_> {
    /// Asks for a session. `fields` is called for each attempt, since some proofs can be used only once. `keep` is the
    /// parameter that asks for a token to remember.
    fn send(&self, keep: Option<&str>, fields: impl Fn() -> Result<Value, Failure>) -> Result<Reply> {
        let config = self.config;
        let wanted = [("warehouse", &config.warehouse), ("databaseName", &config.database), ("roleName", &config.role)];
        let wanted: Vec<_> = wanted.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect();
        self.persist(|| {
            let mut body = self.body(fields()?);
            if let Some(parameter) = keep {
                body["data"]["SESSION_PARAMETERS"][parameter] = true.into();
            }
            self.transport.post(QueryType::LoginRequest, &wanted, None, &body).map_err(unreached)
        })
    }

    /// Asks how to reach the identity provider.
    fn ask_authenticator<T: DeserializeOwned>(&self, fields: Value) -> Result<T, Failure> {
        let mut body = self.body(fields);
        body["data"].as_object_mut().map(|data| data.remove("SESSION_PARAMETERS"));
        Ok(self.transport.ask_authenticator(&body).map_err(unreached)?.data()?)
    }

    fn body(&self, fields: Value) -> Value {
        let mut data = self.data.clone();
        for (name, value) in fields.as_object().into_iter().flatten() {
            data[name] = value.clone();
        }
        json!({ "data": data })
    }

    fn persist<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Result<T> {
        retry(self.config.patience.min(PATIENCE), &|| false, |_| attempt())
    }
}

fn unreached(failure: Failure) -> Failure {
    failure.map(|error| error.with_hint("check `account`, and that the network lets this machine reach it"))
}
