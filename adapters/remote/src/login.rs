//! Requests to the services that issue credentials. Their errors show neither an address's path nor a secret.

use std::io::Write;
use std::net::IpAddr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
pub use reqwest::{Method, Url};
use serde_json::Value;
use sqlweir_core::{Error, ErrorKind, Result};

use crate::http::is_loopback;
pub use crate::variables::output;
use crate::{Failure, Http, Variables, causes, is_transient};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A metadata service answers at once, or is not there.
const NEARBY_CONNECT_LIMIT: Duration = Duration::from_secs(2);
const MOST_REDIRECTS: usize = 10;
const LONGEST_REASON: usize = 500;
/// Masking anything shorter would garble the reason, and show what was masked.
const SHORTEST_SECRET: usize = 4;
const GOOGLE_METADATA: &str = "metadata.google.internal";

/// What a service answered.
pub struct Answer {
    host: String,
    /// The HTTP status.
    pub status: u16,
    /// The body.
    pub text: String,
}

/// Sends one request. It follows no redirect to another host, and uses the environment's proxy only for https.
pub fn ask(
    method: Method,
    url: &Url,
    complete: impl FnOnce(RequestBuilder) -> RequestBuilder,
) -> Result<Answer, Failure> {
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        let is_allowed = attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS;
        if is_allowed { attempt.follow() } else { attempt.stop() }
    });
    let client = Client::builder().redirect(redirects).timeout(TIME_LIMIT);
    let is_nearby = url.scheme() == "http" || is_loopback(url);
    let http = Http::start(if is_nearby { client.no_proxy().connect_timeout(NEARBY_CONNECT_LIMIT) } else { client })?;
    let host = url.host_str().unwrap_or_default().to_owned();
    let sent = http.wait(async {
        let response = complete(http.client().request(method, url.clone())).send().await?;
        Ok((response.status().as_u16(), response.text().await?))
    });
    let (status, text) = sent.map_err(|error: reqwest::Error| {
        let is_lasting = error.is_builder();
        let error = denied(format!("cannot reach {host}: {}", causes(&error.without_url())));
        if is_lasting { Failure::Permanent(error) } else { Failure::Transient(error) }
    })?;
    Ok(Answer { host, status, text })
}

impl Answer {
    /// The body as JSON, or null.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The answer, if its status is one of success. `sent` are the request's secrets, which a refusal may repeat.
    pub fn granted(self, sent: &[&str]) -> Result<Self, Failure> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        let mut reason = self.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
        for secret in sent.iter().filter(|secret| secret.len() >= SHORTEST_SECRET) {
            reason = reason.replace(secret, "***");
        }
        let reason: String = reason.lines().next().unwrap_or_default().chars().take(LONGEST_REASON).collect();
        let error = denied(format!("{} answered {}{reason}", self.host, self.status));
        // AWS reports a rate limit with the status 400.
        let is_passing = is_transient(self.status) || reason.contains("Rate exceeded");
        Err(if is_passing { Failure::Transient(error) } else { Failure::Permanent(error) })
    }

    /// Where OAuth servers, Google, Okta and AWS explain a refusal.
    fn reason(&self) -> Option<String> {
        let json = self.json();
        let places = ["/error_description", "/error/message", "/error", "/errorSummary", "/message", "/Message"];
        let found = places.iter().find_map(|place| json.pointer(place)?.as_str());
        found.map(str::to_owned).or_else(|| self.element(&["Error", "Message"]).ok())
    }

    /// The text at a JSON pointer.
    pub fn field(&self, pointer: &str) -> Result<String> {
        let found = self.json().pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        found.filter(|text| !text.is_empty()).ok_or_else(|| self.lacks(pointer.trim_start_matches('/')))
    }

    /// The text of the first XML element whose path ends with these names.
    pub fn element(&self, names: &[&str]) -> Result<String> {
        element(&self.text, names).ok_or_else(|| self.lacks(&names.join("/")))
    }

    fn lacks(&self, name: &str) -> Error {
        denied(format!("the answer of {} has no `{name}`", self.host))
    }
}

fn element(xml: &str, names: &[&str]) -> Option<String> {
    use quick_xml::events::Event;

    let mut reader = quick_xml::Reader::from_str(xml);
    let mut path = Vec::new();
    loop {
        match reader.read_event().ok()? {
            Event::Start(start) => {
                path.push(String::from_utf8_lossy(start.local_name().as_ref()).into_owned());
                if path[path.len().saturating_sub(names.len())..] == *names {
                    let text = reader.read_text(start.name()).ok()?;
                    return Some(unescape(text.trim())).filter(|text| !text.is_empty());
                }
            }
            Event::End(_) => drop(path.pop()),
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// The text that XML's, and so most of HTML's, character references stand for.
pub fn unescape(text: &str) -> String {
    quick_xml::escape::unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

/// The address of a service that gives a machine its identity. `source` says where it was found.
pub fn metadata_address(source: &str, address: &str) -> Result<Url> {
    let is_nearby = |url: &Url| {
        let host = url.host_str().unwrap_or_default();
        match host.trim_matches(['[', ']']).parse() {
            Ok(IpAddr::V4(address)) => address.is_link_local() || address.is_private(),
            Ok(IpAddr::V6(address)) => address.is_unique_local(),
            Err(_) => host == GOOGLE_METADATA,
        }
    };
    let is_safe =
        |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && (is_loopback(url) || is_nearby(url)));
    Url::parse(address).ok().filter(is_safe).ok_or_else(|| {
        Error::new(ErrorKind::Project, format!("{source} does not give an https address"))
            .with_hint("plain http is allowed only to this machine, and to a private or link-local address")
    })
}

/// An address with a path added to its own.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// Asks a Google Cloud machine for the `token` or the `identity` of its service account.
pub fn ask_google_machine(variables: &Variables, what: &str, query: &[(&str, &str)]) -> Result<Answer, Failure> {
    let host = variables.get("GCE_METADATA_HOST").unwrap_or(GOOGLE_METADATA);
    let address = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/{what}");
    let url = metadata_address("GCE_METADATA_HOST", &address)?;
    ask(Method::GET, &url, |request| request.header("Metadata-Flavor", "Google").query(query))?.granted(&[])
}

/// The token in a file. `source` says what named the file, whose path is not shown in case it is the token itself.
pub fn read_token(source: &str, path: &Path) -> Result<String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| denied(format!("cannot read the file that {source} names: {error}")))?;
    match text.trim() {
        "" => Err(denied(format!("the file that {source} names is empty"))),
        token => Ok(token.to_owned()),
    }
}

/// Shows a person the page on which to log in. If no browser starts, the address that is printed still serves.
pub fn open_browser(variables: &Variables, service: &str, page: &Url) {
    let _ = writeln!(std::io::stderr(), "Log in to {service} in your browser. If none opens, go to\n  {page}");
    let usual = match std::env::consts::OS {
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        "macos" => "open",
        _ => "xdg-open",
    };
    for line in std::env::split_paths(variables.get("BROWSER").unwrap_or(usual)) {
        let Ok(mut command) = variables.command(line.to_string_lossy().trim_end_matches(" %s")) else { continue };
        if let Ok(mut child) = command.arg(page.as_str()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            std::thread::spawn(move || child.wait());
            return;
        }
    }
}

/// The error of a login that did not succeed.
pub fn denied(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::Connection, reason)
}
