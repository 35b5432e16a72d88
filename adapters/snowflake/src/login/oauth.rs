//! Logins for which sqlweir fetches an OAuth token itself: by a client's own secret, or with a person's consent.

use std::sync::{Mutex, PoisonError};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::{Method, Url};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::login::{Answer, ask, below, denied};
use sqlweir_remote::parse_endpoint;
use uuid::Uuid;

use super::Dialogue;
use super::browser::{Browser, listen};
use super::memory::Memory;
use crate::reply::{Grant, Status};

/// The id and the secret of the client that every account has for programs on a person's machine.
const LOCAL_APPLICATION: &str = "LOCAL_APPLICATION";
const SECRET_FIELDS: [&str; 3] = ["code", "code_verifier", "refresh_token"];

/// sqlweir as the authorization server knows it.
pub(crate) struct Client {
    id: String,
    secret: String,
    token_url: Url,
    scope: Option<String>,
    /// The server wants the id and the secret in the form too.
    is_named_in_body: bool,
}

/// The grant by an authorization code, with PKCE.
pub(crate) struct Consent {
    client: Client,
    page: Url,
    /// As it is written, since the server compares it with the registered one as text.
    redirect: String,
    browser: Browser,
    access_token: Memory,
    /// It spares a long command a second visit to the browser, and is never stored.
    refresh_token: Mutex<Option<String>>,
}

fn address(settings: &Settings, key: &str, usual: Url) -> Result<Url> {
    settings.get::<String>(key)?.map_or(Ok(usual), |given| parse_endpoint(key, &given))
}

fn token_url(settings: &Settings, endpoint: &Url) -> Result<Url> {
    address(settings, "oauth_token_request_url", below(endpoint, "oauth/token-request"))
}

fn login_fields(dialogue: &Dialogue, grant: &str, token: &str) -> Value {
    let mut environment = dialogue.data["CLIENT_ENVIRONMENT"].clone();
    environment["OAUTH_TYPE"] = grant.into();
    json!({ "AUTHENTICATOR": "OAUTH", "TOKEN": token, "CLIENT_ENVIRONMENT": environment })
}

impl Client {
    pub(super) fn read(settings: &Settings, endpoint: &Url) -> Result<Self> {
        Self::named(settings.require("oauth_client_id")?, settings.require("oauth_client_secret")?, settings, endpoint)
    }

    fn named(id: String, secret: String, settings: &Settings, endpoint: &Url) -> Result<Self> {
        let of_role = settings.get::<String>("role")?.map(|role| format!("session:role:{role}"));
        Ok(Self {
            id,
            secret,
            token_url: token_url(settings, endpoint)?,
            scope: settings.get("oauth_scope")?.or(of_role),
            is_named_in_body: settings.get("oauth_credentials_in_body")?.unwrap_or(false),
        })
    }

    /// The grant by the client's credentials. It needs no person, so each session gets a token of its own.
    pub(super) fn log_in(&self, dialogue: &Dialogue) -> Result<Grant> {
        let form = self.scoped(vec![("grant_type", "client_credentials")]);
        let token = self.exchange(dialogue, form)?.field("/access_token")?;
        dialogue.send(None, || Ok(login_fields(dialogue, "oauth_client_credentials", &token)))?.data()
    }

    fn scoped<'a>(&'a self, mut fields: Vec<(&'a str, &'a str)>) -> Vec<(&'a str, &'a str)> {
        fields.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        fields
    }

    fn exchange<'a>(&'a self, dialogue: &Dialogue, mut form: Vec<(&'a str, &'a str)>) -> Result<Answer> {
        let secrets = form.iter().filter(|(name, _)| SECRET_FIELDS.contains(name)).map(|(_, value)| *value);
        let secrets = Vec::from_iter(secrets.chain([self.secret.as_str()]));
        if self.is_named_in_body {
            form.extend([("client_id", self.id.as_str()), ("client_secret", &self.secret)]);
        }
        dialogue.persist(|| {
            let answer = ask(Method::POST, &self.token_url, |request| {
                request.basic_auth(&self.id, Some(&self.secret)).header("Accept", "application/json").form(&form)
            });
            answer?.granted(&secrets)
        })
    }
}

impl Consent {
    pub(super) fn read(settings: &Settings, endpoint: &Url) -> Result<Self> {
        let page = address(settings, "oauth_authorization_url", below(endpoint, "oauth/authorize"))?;
        let is_snowflakes = [&page, &token_url(settings, endpoint)?].iter().all(|url| url.host() == endpoint.host());
        let client = match settings.get::<String>("oauth_client_id")? {
            None if is_snowflakes => {
                Client::named(LOCAL_APPLICATION.into(), LOCAL_APPLICATION.into(), settings, endpoint)?
            }
            _ => Client::read(settings, endpoint)?,
        };
        let redirect = settings.get("oauth_redirect_uri")?.unwrap_or_else(|| "http://127.0.0.1".to_owned());
        split_redirect(&redirect)?;
        let purpose = [client.token_url.as_str(), &client.id, client.scope.as_deref().unwrap_or_default()];
        let access_token = Memory::new(settings, endpoint, "client_store_temporary_credential", &purpose)?;
        let browser = Browser::read(settings)?;
        Ok(Self { client, page, redirect, browser, access_token, refresh_token: Mutex::default() })
    }

    /// Sessions take turns, so that the person is asked once.
    pub(super) fn log_in(&self, dialogue: &Dialogue) -> Result<Grant> {
        let send = |token: &str| dialogue.send(None, || Ok(login_fields(dialogue, "oauth_authorization_code", token)));
        let mut turn = self.access_token.take_turn();
        match turn.recall().map(|token| send(&token)).transpose()? {
            Some(reply) if reply.status() == Status::Done => return reply.data(),
            _ => turn.forget(),
        }
        let token = self.new_token(dialogue)?;
        let grant = send(&token)?.data()?;
        turn.keep(&token);
        Ok(grant)
    }

    fn new_token(&self, dialogue: &Dialogue) -> Result<String> {
        let mut refresh_token = self.refresh_token.lock().unwrap_or_else(PoisonError::into_inner);
        let refreshed = refresh_token.as_deref().and_then(|token| {
            let form = self.client.scoped(vec![("grant_type", "refresh_token"), ("refresh_token", token)]);
            self.client.exchange(dialogue, form).ok()
        });
        let answer = refreshed.map_or_else(|| self.ask_person(dialogue), Ok)?;
        *refresh_token = answer.field("/refresh_token").ok().or(refresh_token.take());
        answer.field("/access_token")
    }

    fn ask_person(&self, dialogue: &Dialogue) -> Result<Answer> {
        let (origin, port, rest) = split_redirect(&self.redirect)?;
        let (listener, port) = listen(port)?;
        let redirect = format!("{origin}:{port}{rest}");
        let [state, verifier] = [random_text(), random_text()];
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
        let mut page = self.page.clone();
        page.query_pairs_mut().extend_pairs(self.client.scoped(vec![
            ("response_type", "code"),
            ("client_id", &self.client.id),
            ("redirect_uri", &redirect),
            ("state", &state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ]));
        let back = self.browser.visit(&page, &listener, &["code", "error"])?;
        if back.get("state") != Some(&state) {
            return Err(denied("the browser came back with the answer to another login").with_hint("try again"));
        }
        let Some(code) = back.get("code") else {
            let reason = back.get("error_description").or(back.get("error")).map_or("", String::as_str);
            return Err(denied(format!("the login was refused: {}", reason.escape_debug())));
        };
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &redirect),
            ("code_verifier", &verifier),
        ];
        self.client.exchange(dialogue, form)
    }
}

/// What stands before the port, the port or else 0, and what follows it.
fn split_redirect(address: &str) -> Result<(&'static str, u16, &str)> {
    let split = |origin: &'static str| {
        let rest = address.strip_prefix(origin)?;
        let (port, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Some((origin, if port.is_empty() { 0 } else { port.strip_prefix(':')?.parse().ok()? }, rest))
    };
    ["http://127.0.0.1", "http://localhost"].into_iter().find_map(split).ok_or_else(|| {
        Error::new(ErrorKind::Project, "`oauth_redirect_uri` is not an http address of this machine")
            .with_hint("write it like http://127.0.0.1:8001/callback, as it is registered for the client")
    })
}

/// 64 characters with 244 random bits. PKCE asks for at least 43 characters.
fn random_text() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}
