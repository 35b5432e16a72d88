//! Single sign-on in a browser, which Snowflake sends back to a port of this machine with a token.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use reqwest::Url;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::login::{denied, open_browser};
use sqlweir_remote::{Variables, parse_endpoint};

use super::Dialogue;

const AUTHENTICATOR: &str = "EXTERNALBROWSER";
const CHECK_EVERY: Duration = Duration::from_millis(20);
/// A browser opens connections that it may never use.
const SILENCE: Duration = Duration::from_secs(30);
const LONGEST_REQUEST: u64 = 1 << 20;

/// The names of parameters, any of which ends the wait for the browser.
type Awaited = &'static [&'static str];
type Parameters = BTreeMap<String, String>;

pub(crate) struct Browser {
    variables: Variables,
    /// 0 is any that is free.
    port: u16,
    limit: Duration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Directions {
    sso_url: String,
    /// Ties the token to this request, so that a token from anywhere else is of no use.
    proof_key: String,
}

impl Browser {
    pub(super) fn read(settings: &Settings) -> Result<Self> {
        let variables = Variables::of(settings);
        let port = variables.get("SF_AUTH_SOCKET_PORT").unwrap_or("0").parse();
        Ok(Self {
            port: port.map_err(|_| Error::new(ErrorKind::Project, "SF_AUTH_SOCKET_PORT is not a port number"))?,
            limit: Duration::from_secs(settings.get("external_browser_timeout")?.unwrap_or(120)),
            variables,
        })
    }

    pub(super) fn fields(&self, dialogue: &Dialogue) -> Result<Value> {
        let (listener, port) = listen(self.port)?;
        let asked = json!({ "AUTHENTICATOR": AUTHENTICATOR, "BROWSER_MODE_REDIRECT_PORT": port.to_string() });
        let directions: Directions = dialogue.persist(|| dialogue.ask_authenticator(asked.clone()))?;
        let page = parse_endpoint("account", &directions.sso_url)
            .map_err(|_| denied("the account's page for single sign-on is not an https address"))?;
        let back = self.visit(&page, &listener, &["token"])?;
        Ok(json!({ "AUTHENTICATOR": AUTHENTICATOR, "TOKEN": back.get("token"), "PROOF_KEY": directions.proof_key }))
    }

    /// Opens a page, and waits for the browser to come back with one of the `awaited` parameters.
    pub(super) fn visit(&self, page: &Url, listener: &TcpListener, awaited: Awaited) -> Result<Parameters> {
        open_browser(&self.variables, "Snowflake", page);
        let began = Instant::now();
        let (sender, receiver) = mpsc::channel();
        while began.elapsed() < self.limit {
            if let Ok((stream, _)) = listener.accept() {
                let sender = sender.clone();
                let _ =
                    std::thread::Builder::new().spawn(move || answer(&stream, awaited).map(|back| sender.send(back)));
            }
            if let Ok(back) = receiver.recv_timeout(CHECK_EVERY) {
                return Ok(back);
            }
        }
        Err(denied(format!("nobody logged in by the browser within {} s", self.limit.as_secs())).with_hint(
            "the browser must run on this machine; where there is no person, use a private key or workload identity",
        ))
    }
}

/// Listens on a port of this machine, or for 0 on any, and says on which.
pub(super) fn listen(port: u16) -> Result<(TcpListener, u16)> {
    let deaf = |error| denied(format!("cannot listen for the browser: {error}"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(deaf)?;
    listener.set_nonblocking(true).map_err(deaf)?;
    let port = listener.local_addr().map_err(deaf)?.port();
    Ok((listener, port))
}

/// Answers one request, and gives its parameters if an awaited one is among them.
fn answer(mut stream: &TcpStream, awaited: Awaited) -> Option<Parameters> {
    stream.set_nonblocking(false).and_then(|()| stream.set_read_timeout(Some(SILENCE))).ok()?;
    let lines = BufReader::new(stream.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let target = head.first()?.split(' ').nth(1)?;
    let url = Url::parse(&format!("http://localhost{target}")).ok()?;
    let parameters: Parameters = url.query_pairs().into_owned().filter(|(_, value)| !value.is_empty()).collect();
    let is_awaited = awaited.iter().any(|name| parameters.contains_key(*name));
    let (status, text) = match is_awaited {
        true => ("200 OK", "sqlweir has the answer to your login. You can close this window."),
        false => ("404 Not Found", ""),
    };
    let headers = "Content-Type: text/plain\r\nCache-Control: no-store\r\nConnection: close";
    let _ = write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
    is_awaited.then_some(parameters)
}
