//! For an adapter's tests: a loopback server that replays a service's replies or stands in front of an emulator.
#![expect(clippy::unwrap_used, reason = "only tests use this, and a failure here should fail them")]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::Url;
use reqwest::header::HeaderMap;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use rsa::{BigUint, RsaPrivateKey};
use serde_json::Value;

use crate::Http;

/// A request that the server received.
#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// Its address.
    pub url: Url,
    /// Its headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// Its body: JSON, or else a string.
    pub body: Value,
}

impl Request {
    /// The first value of a parameter of the address.
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    /// The first value of a field, where the body is a form.
    pub fn field(&self, name: &str) -> Option<String> {
        let mut posted = self.clone();
        posted.url.set_query(self.body.as_str());
        posted.parameter(name)
    }
}

/// What the server does with a request.
#[derive(Clone)]
pub enum Reply {
    /// Sends a status and JSON.
    Json(u16, Value),
    /// Sends a status and any bytes.
    Bytes(u16, Vec<u8>),
    /// Sends a status and one header, such as `Location: /other`.
    Header(u16, String),
    /// Closes the connection without a word.
    HangUp,
}

impl Reply {
    /// Sends 200 and some text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Bytes(200, text.into().into_bytes())
    }
}

/// A server on 127.0.0.1, which stops when it is dropped.
pub struct Server {
    port: u16,
    log: Arc<Mutex<Vec<Request>>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    /// Starts a server that answers each request on a thread of its own.
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), log: Arc::default(), stopped: Arc::default() };
        let answer = Arc::new(answer);
        let log = server.log.clone();
        let stopped = server.stopped.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let answer = answer.clone();
                let log = log.clone();
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    log.lock().unwrap().push(request.clone());
                    write(&stream, answer(&request))
                });
            }
        });
        server
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its address, without a final slash.
    pub fn origin(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Environment variables that put this server in place of every cloud's metadata and login services, and then
    /// the given ones. With these a login reaches nothing else, and sees nothing of this machine's.
    pub fn variables(&self, more: &Value) -> BTreeMap<String, String> {
        let addresses = [
            "AWS_EC2_METADATA_SERVICE_ENDPOINT",
            "AWS_ENDPOINT_URL",
            "AZURE_AUTHORITY_HOST",
            "AZURE_POD_IDENTITY_AUTHORITY_HOST",
        ];
        let mut variables = BTreeMap::from(addresses.map(|name| (name.to_owned(), self.origin())));
        variables.insert("GCE_METADATA_HOST".into(), format!("127.0.0.1:{}", self.port));
        variables.insert("BROWSER".into(), "true".into());
        let more = more.as_object().into_iter().flatten();
        variables.extend(more.map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned())));
        variables
    }

    /// The requests so far whose path holds some text.
    pub fn requests(&self, path: &str) -> Vec<Request> {
        self.log.lock().unwrap().iter().filter(|request| request.url.path().contains(path)).cloned().collect()
    }

    /// Blocks until there has been a request whose path holds some text.
    pub fn wait_for(&self, path: &str) {
        let began = Instant::now();
        while self.requests(path).is_empty() {
            assert!(began.elapsed() < Duration::from_secs(60), "no request for {path}");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // This wakes the listener so that it sees the flag.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first()?.split(' ');
    let method = words.next()?.to_owned();
    let target = words.next()?;
    let fields = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    let body = serde_json::from_slice(&body).unwrap_or_else(|_| String::from_utf8_lossy(&body).into());
    Some(Request { method, url: Url::parse(&format!("http://{}{target}", headers.get("host")?)).ok()?, headers, body })
}

fn write(mut stream: &TcpStream, reply: Reply) -> Option<()> {
    let (status, header, body) = match reply {
        Reply::Json(status, value) => (status, String::new(), value.to_string().into_bytes()),
        Reply::Bytes(status, bytes) => (status, String::new(), bytes),
        Reply::Header(status, header) => (status, header + "\r\n", Vec::new()),
        Reply::HangUp => return None,
    };
    let head =
        format!("HTTP/1.1 {status} Reply\r\n{header}Content-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    stream.write_all(&[head.into_bytes(), body].concat()).ok()
}

/// Gives each reply once, in order, and then the last one for ever.
pub fn in_turn(replies: impl IntoIterator<Item = Reply>) -> impl Fn() -> Reply + Send + Sync {
    let replies = Mutex::new(Vec::from_iter(replies));
    move || {
        let mut replies = replies.lock().unwrap();
        if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() }
    }
}

/// An emulator that requests can be passed on to.
pub struct Emulator {
    origin: Url,
    http: Http,
}

impl Emulator {
    /// The emulator on a port of 127.0.0.1.
    pub fn new(port: u16) -> Self {
        let origin = Url::parse(&format!("http://127.0.0.1:{port}")).unwrap();
        Self { http: Http::new(&origin, Duration::from_secs(120), HeaderMap::new()).unwrap(), origin }
    }

    /// Its status and JSON in reply to a request.
    pub fn send(&self, request: &Request) -> (u16, Value) {
        let mut url = self.origin.join(request.url.path()).unwrap();
        url.set_query(request.url.query());
        let mut sent = self.http.client().request(request.method.parse().unwrap(), url);
        if let Some(authorization) = request.headers.get("authorization") {
            sent = sent.header("authorization", authorization);
        }
        if request.body.is_object() {
            sent = sent.json(&request.body);
        }
        self.http.wait(async {
            let response = sent.send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap_or_default())
        })
    }
}

/// An RSA key in PKCS#8 PEM that protects nothing: its primes are the two greatest of 1,024 bits.
pub fn private_key() -> String {
    let prime = |below: u32| (BigUint::from(1_u32) << 1024) - BigUint::from(below);
    let key = RsaPrivateKey::from_p_q(prime(105), prime(179), BigUint::from(65_537_u32)).unwrap();
    key.to_pkcs8_pem(LineEnding::LF).unwrap().to_string()
}
