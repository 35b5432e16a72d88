//! The OAuth grants, with one loopback server for the account and its authorization server.
#![cfg(test)]
#![cfg(unix)]

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::Url;
use sha2::{Digest, Sha256};

use super::*;

const TOKENS: &str = "/oauth/token-request";

/// Each token is named after its grant. That of a code is refused once `has_expired` is set.
fn issuer(has_expired: Arc<AtomicBool>) -> Server {
    Server::start(move |request| match request.field("grant_type") {
        Some(_) if request.field("client_secret").as_deref() == Some("mistyped") => {
            Reply::Json(401, json!({ "error_description": "no client has the secret mistyped" }))
        }
        Some(grant) => Reply::Json(200, json!({ "access_token": grant, "refresh_token": "again" })),
        None if request.body["data"]["TOKEN"] == "authorization_code" && has_expired.load(Ordering::SeqCst) => {
            failure("390318", "OAuth access token expired.")
        }
        None => success(json!({ "token": "session" })),
    })
}

fn tokens(server: &Server) -> Vec<Value> {
    server.requests("login-request").iter().map(|request| request.body["data"]["TOKEN"].clone()).collect()
}

fn basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

fn parameter(page: &Url, name: &str) -> String {
    page.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

/// The variables that lead to a person, who answers one page with this query. `STATE` in it is the page's own.
fn person(folder: &Path, query: &'static str) -> (Value, std::thread::JoinHandle<Url>) {
    let opened = folder.join("opened");
    assert!(std::process::Command::new("mkfifo").arg(&opened).status().unwrap().success());
    let browser = format!("sh -c 'printf %s \"$0\" > {}'", opened.display());
    let visit = std::thread::spawn(move || {
        let page = Url::parse(&std::fs::read_to_string(opened).unwrap()).unwrap();
        let port = Url::parse(&parameter(&page, "redirect_uri")).unwrap().port().unwrap();
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "GET /?{} HTTP/1.1\r\n\r\n", query.replace("STATE", &parameter(&page, "state"))).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
        page
    });
    (json!({ "XDG_CACHE_HOME": folder, "BROWSER": browser }), visit)
}

#[test]
fn a_clients_secret_is_exchanged_for_a_token_and_never_shown() {
    let server = issuer(Arc::default());
    let mut keys = json!({
        "authenticator": "OAUTH_CLIENT_CREDENTIALS", "oauth_client_id": "etl", "oauth_client_secret": "right",
        "oauth_token_request_url": server.origin() + "/issuer", "role": "loader",
    });
    connect(&server, keys.clone());
    let [asked] = server.requests("/issuer").try_into().unwrap();
    assert_eq!(asked.headers["authorization"], basic("etl:right"));
    assert_eq!(asked.body, "grant_type=client_credentials&scope=session%3Arole%3Aloader");
    let login = &server.requests("login-request")[0].body["data"];
    assert_eq!([&login["AUTHENTICATOR"], &login["TOKEN"]], ["OAUTH", "client_credentials"]);
    assert_eq!(login["CLIENT_ENVIRONMENT"]["OAUTH_TYPE"], "oauth_client_credentials");

    keys["oauth_client_secret"] = "mistyped".into();
    keys["oauth_credentials_in_body"] = true.into();
    let error = open(&server, keys).unwrap().connect(Access::Read).err().unwrap();
    assert!(error.message().ends_with("401: no client has the secret ***"), "{error}");
}

#[test]
fn a_person_consents_once_for_all_sessions_and_later_commands() {
    let has_expired = Arc::new(AtomicBool::new(false));
    let server = issuer(has_expired.clone());
    let cache = tempfile::tempdir().unwrap();
    let (variables, visit) = person(cache.path(), "code=granted&state=STATE");
    let keys = json!({ "authenticator": "oauth_authorization_code" });
    let adapter = open_with(&server, keys.clone(), &variables).unwrap();
    adapter.connect(Access::Read).unwrap();
    open_with(&server, keys, &variables).unwrap().connect(Access::Read).unwrap();
    has_expired.store(true, Ordering::SeqCst);
    adapter.connect(Access::Read).unwrap();
    assert_eq!(tokens(&server), [["authorization_code"; 3].as_slice(), &["refresh_token"]].concat());

    let page = visit.join().unwrap();
    let [first, second] = server.requests(TOKENS).try_into().unwrap();
    assert_eq!([page.path(), &parameter(&page, "client_id")], ["/oauth/authorize", "LOCAL_APPLICATION"]);
    assert_eq!(first.headers["authorization"], basic("LOCAL_APPLICATION:LOCAL_APPLICATION"));
    assert_eq!(first.field("code").unwrap(), "granted");
    assert_eq!(first.field("redirect_uri").unwrap(), parameter(&page, "redirect_uri"));
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(first.field("code_verifier").unwrap()));
    assert_eq!(challenge, parameter(&page, "code_challenge"));
    assert_eq!(second.field("refresh_token").unwrap(), "again");
}

#[test]
fn a_refusal_or_the_code_of_another_login_is_not_exchanged() {
    let server = issuer(Arc::default());
    for (query, words) in [("code=old&state=other", "another login"), ("error=access_denied&state=STATE", "denied")] {
        let cache = tempfile::tempdir().unwrap();
        let (variables, _visit) = person(cache.path(), query);
        let adapter = open_with(&server, json!({ "authenticator": "oauth_authorization_code" }), &variables).unwrap();
        let error = adapter.connect(Access::Read).err().unwrap();
        assert!(error.message().contains(words), "{error}");
    }
    assert!(server.requests(TOKENS).is_empty());
}
