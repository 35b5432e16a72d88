//! Single sign-on. Trino turns a request away with two addresses: a page for the person, and one that gives the token.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::{HeaderMap, WWW_AUTHENTICATE};
use serde_json::Value;
use sqlweir_core::Result;
use sqlweir_core::adapter::Settings;
use sqlweir_remote::login::{denied, open_browser};
use sqlweir_remote::{Variables, parse_endpoint};

const TIME_LIMIT: Duration = Duration::from_secs(120);
/// Trino holds each poll for some seconds. This is for a proxy that does not.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct SingleSignOn {
    variables: Variables,
    /// It is locked while the person is asked, so that they are asked once for all sessions.
    token: Mutex<Option<String>>,
}

impl SingleSignOn {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { variables: Variables::of(settings), token: Mutex::default() }
    }

    fn lock(&self) -> MutexGuard<'_, Option<String>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn token(&self) -> Option<String> {
        self.lock().clone()
    }

    /// Gets a token in place of the one that was refused with these headers, unless another session already has.
    pub(crate) fn renew(
        &self,
        refused: Option<&str>,
        headers: &HeaderMap,
        poll: impl Fn(&Url) -> Result<Value>,
    ) -> Result<()> {
        let mut token = self.lock();
        if token.as_deref() != refused {
            return Ok(());
        }
        let mut next = address(parameter(headers, "x_token_server").ok_or_else(|| {
            denied("Trino does not offer a login by OAuth").with_hint("check the connection's `method`")
        })?)?;
        if let Some(page) = parameter(headers, "x_redirect_server") {
            open_browser(&self.variables, "Trino", &address(page)?);
        }
        let began = Instant::now();
        while began.elapsed() < TIME_LIMIT {
            let answer = poll(&next)?;
            if let Some(issued) = answer["token"].as_str() {
                *token = Some(issued.to_owned());
                return Ok(());
            }
            let reason = answer["error"].as_str().unwrap_or("Trino gave no token");
            next = address(answer["nextUri"].as_str().ok_or_else(|| denied(format!("the login failed: {reason}")))?)?;
            std::thread::sleep(PAUSE);
        }
        Err(denied(format!("nobody logged in by the browser within {} s", TIME_LIMIT.as_secs()))
            .with_hint("where there is no person, use the method `jwt`, `basic` or `certificate`"))
    }
}

/// A parameter of a challenge such as `Basic realm="Trino", Bearer x_token_server="https://…"`.
fn parameter<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    challenges.find_map(|challenge| Some(challenge.split_once(&format!("{name}=\""))?.1.split_once('"')?.0))
}

fn address(given: &str) -> Result<Url> {
    parse_endpoint("host", given).map_err(|_| {
        denied("Trino's address for the login is not an https address")
            .with_hint("behind a proxy, the coordinator needs `http-server.process-forwarded=true`")
    })
}
