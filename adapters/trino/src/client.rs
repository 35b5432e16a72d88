//! Trino's client protocol: a POST, and then a chain of GETs.
//!
//! The POST only gives the statement an id. It starts with the first GET, and a GET that is repeated gets the same page
//! again. So every request is safe to repeat.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::Value;
use sqlweir_core::adapter::Canceller;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::{Backoff, Cancellation, Failure, cancelled, causes};

use crate::config::Config;
use crate::headers::Headers;
use crate::{cells, statements};

/// Trino gives up a statement whose client has been silent for this long.
const PATIENCE: Duration = Duration::from_secs(300);
const LONGEST_RETRY_AFTER: u64 = 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page {
    pub(crate) id: String,
    pub(crate) next_uri: Option<String>,
    columns: Option<Vec<Field>>,
    data: Option<Vec<Vec<Value>>>,
    update_count: Option<u64>,
    error: Option<Fault>,
    #[serde(default)]
    stats: Stats,
}

#[derive(Deserialize)]
pub(crate) struct Field {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) data_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stats {
    state: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fault {
    message: Option<String>,
    error_name: String,
}

/// All that a statement returned.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) fields: Vec<Field>,
    pub(crate) rows: Vec<sqlweir_core::adapter::Row>,
    pub(crate) changed: Option<u64>,
}

pub(crate) struct Client {
    config: Arc<Config>,
    pub(crate) headers: Headers,
    cancellation: Arc<Cancellation<()>>,
}

impl Client {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self { headers: config.headers.clone(), config, cancellation: Arc::default() }
    }

    pub(crate) fn canceller(&self) -> Canceller {
        let cancellation = self.cancellation.clone();
        Arc::new(move || {
            cancellation.request();
        })
    }

    /// Gives a statement its id, without starting it.
    pub(crate) fn submit(&mut self, sql: &str) -> Result<Page> {
        let url = self.at_endpoint("/v1/statement");
        let headers = self.headers.to_map()?;
        let request = |client: &Self| client.request(Method::POST, &url).headers(headers.clone()).body(sql.to_owned());
        self.cancellation.clone().during((), || {
            let page = self.page(request)?;
            if self.cancellation.is_requested() { Err(cancelled()) } else { Ok(page) }
        })
    }

    /// Starts a statement, and follows it to its end.
    pub(crate) fn follow(&mut self, mut page: Page) -> Result<Answer> {
        self.cancellation.clone().during((), || {
            let mut answer = Answer::default();
            loop {
                if let Some(fault) = page.error {
                    return Err(fault.into_error());
                }
                answer.fields = page.columns.unwrap_or(answer.fields);
                answer.changed = page.update_count.or(answer.changed);
                answer.rows.extend(page.data.into_iter().flatten().map(|row| cells::row(&answer.fields, row)));
                let Some(next) = page.next_uri else {
                    return match page.stats.state.as_str() {
                        "FAILED" => {
                            Err(Error::new(ErrorKind::Warehouse, "the statement failed, and Trino gave no reason"))
                        }
                        _ => Ok(answer),
                    };
                };
                let next = self.next_address(&next)?;
                let fetched = match self.cancellation.is_requested() {
                    true => Err(cancelled()),
                    false => self.page(|client| client.request(Method::GET, &next)),
                };
                // If this fails too, Trino gives the statement up once it has heard nothing for a while.
                page = fetched.inspect_err(|_| drop(self.attempt(self.request(Method::DELETE, &next))))?;
            }
        })
    }

    /// Stops the statement that has a page at this path, whoever sent it. One that has not started never will.
    pub(crate) fn stop(&mut self, path: &str) -> Result<()> {
        let url = self.at_endpoint(path);
        let reply = self.send(|client| client.request(Method::DELETE, &url))?;
        match reply.status {
            200..300 | 404 | 410 => Ok(()),
            _ => Err(reply.refusal()),
        }
    }

    fn at_endpoint(&self, path: &str) -> Url {
        let mut url = self.config.endpoint.clone();
        url.set_path(path);
        url
    }

    fn next_address(&self, address: &str) -> Result<Url> {
        let is_as_safe = |url: &Url| url.scheme() == "https" || url.scheme() == self.config.endpoint.scheme();
        Url::parse(address).ok().filter(is_as_safe).ok_or_else(|| {
            Error::new(ErrorKind::Connection, "Trino's next page is not at an https address")
                .with_hint("behind a proxy, the coordinator needs `http-server.process-forwarded=true`")
        })
    }

    /// A page's address is enough to read it, so one on another host, as behind a gateway, gets no login.
    fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let request = self.config.http.client().request(method, url.clone());
        if url.origin() != self.config.endpoint.origin() {
            return request;
        }
        let request = request.headers(self.config.credentials.clone());
        self.token().into_iter().fold(request, RequestBuilder::bearer_auth)
    }

    fn token(&self) -> Option<String> {
        self.config.single_sign_on.as_ref()?.token()
    }

    fn page(&mut self, request: impl Fn(&Self) -> RequestBuilder) -> Result<Page> {
        let reply = self.send(request)?;
        if reply.status != 200 {
            return Err(reply.refusal());
        }
        self.headers.follow(&reply.headers);
        serde_json::from_str(&cells::quote_fractions(&reply.body)).map_err(|_| {
            Error::new(ErrorKind::Connection, "the reply is not one of Trino's").with_hint("check `host` and `port`")
        })
    }

    /// Sends a request, and once more after single sign-on if Trino asks for that.
    fn send(&self, request: impl Fn(&Self) -> RequestBuilder) -> Result<Reply> {
        let token = self.token();
        let reply = self.persist(&request)?;
        let Some(login) = self.config.single_sign_on.as_ref().filter(|_| reply.status == 401) else { return Ok(reply) };
        login.renew(token.as_deref(), &reply.headers, |url| self.poll_for_token(url))?;
        self.persist(&request)
    }

    fn poll_for_token(&self, url: &Url) -> Result<Value> {
        if self.cancellation.is_requested() {
            return Err(cancelled());
        }
        let reply = self.persist(|client| client.config.http.client().get(url.clone()))?;
        if reply.status == 200 {
            Ok(serde_json::from_str(&reply.body).unwrap_or_default())
        } else {
            Err(reply.refusal())
        }
    }

    /// Repeats a request that was lost, or that the server was too busy for.
    fn persist(&self, request: impl Fn(&Self) -> RequestBuilder) -> Result<Reply> {
        let is_cancelled = || self.cancellation.is_requested();
        let mut backoff = Backoff::new(PATIENCE);
        let mut attempts = 0;
        loop {
            attempts += 1;
            let (error, wait) = match self.attempt(request(self)) {
                Ok(reply) if matches!(reply.status, 429 | 502..=504) => (reply.refusal(), reply.retry_after()),
                Ok(reply) => return Ok(reply),
                Err(Failure::Transient(error)) => (error, Duration::ZERO),
                Err(Failure::Permanent(error)) => return Err(error),
            };
            if attempts >= self.config.attempts {
                return Err(error);
            }
            let until = Instant::now() + wait;
            backoff.pause(error, &is_cancelled)?;
            while Instant::now() < until && !is_cancelled() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }

    fn attempt(&self, request: RequestBuilder) -> Result<Reply, Failure> {
        let exchange = async {
            let response = request.send().await?;
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            Ok(Reply { status, headers, body: response.text().await? })
        };
        self.config.http.wait(exchange).map_err(|error: reqwest::Error| {
            let cause = causes(&error.without_url());
            let origin = self.config.endpoint.origin().ascii_serialization();
            let error = Error::new(ErrorKind::Connection, format!("cannot reach Trino at {origin}: {cause}"));
            match cause.contains("certificate") || cause.contains("corrupt message") {
                true => {
                    Failure::Permanent(error.with_hint("check `http_scheme`, and name a private authority in `cert`"))
                }
                false => Failure::Transient(error),
            }
        })
    }
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    body: String,
}

impl Reply {
    fn retry_after(&self) -> Duration {
        let seconds = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
        Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_RETRY_AFTER))
    }

    fn refusal(&self) -> Error {
        let line = self.body.lines().next().filter(|line| !line.starts_with('<')).unwrap_or_default();
        let message = format!("Trino answered with the status {} {line:.300}", self.status);
        let error = Error::new(ErrorKind::Connection, message.trim_end());
        match self.status {
            401 | 403 => error.with_hint("check the connection's `method`, `user` and login"),
            404 | 410 => error.with_hint("check `host` and `port`; if they are right, the coordinator has restarted"),
            _ => error,
        }
    }
}

impl Fault {
    fn into_error(self) -> Error {
        let message = self.message.unwrap_or_else(|| self.error_name.clone());
        let error = |kind| Error::new(kind, &message);
        match self.error_name.as_str() {
            "GENERIC_USER_ERROR" if message == statements::OCCUPIED => error(ErrorKind::Contention),
            "SERVER_STARTING_UP" | "SERVER_SHUTTING_DOWN" => error(ErrorKind::Connection),
            "ICEBERG_TOO_MANY_OPEN_PARTITIONS" => error(ErrorKind::Warehouse)
                .with_hint("give the model a smaller `batch_size`, or a coarser `partitioned_by`"),
            _ => error(ErrorKind::Warehouse),
        }
    }
}
