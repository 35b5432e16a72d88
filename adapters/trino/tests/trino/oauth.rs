//! Single sign-on, against a loopback server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use sqlweir_core::Result;
use sqlweir_core::adapter::{Access, Adapter, Driver, Settings};
use sqlweir_remote::mock::{Reply, Server};

/// A coordinator that takes only the token of the present `shift`, and gives that at the second poll.
fn coordinator(shift: Arc<AtomicU32>, outcome: &'static str) -> Server {
    Server::start(move |request| {
        let origin = request.url.origin().ascii_serialization();
        let token = format!("shift-{}", shift.load(Ordering::SeqCst));
        match request.url.path() {
            "/poll/first" => Reply::Json(200, json!({ "nextUri": format!("{origin}/poll/second") })),
            "/poll/second" => Reply::Json(200, json!({ outcome: token })),
            _ if request.headers.get("authorization") == Some(&format!("Bearer {token}")) => {
                Reply::Json(200, json!({"id": "q1", "stats": {"state": "FINISHED"}}))
            }
            _ => Reply::Header(
                401,
                format!(
                    "WWW-Authenticate: Basic realm=\"Trino\", Bearer x_redirect_server=\"{origin}/page\", \
                     x_token_server=\"{origin}/poll/first\""
                ),
            ),
        }
    })
}

fn open(server: &Server) -> Arc<dyn Adapter> {
    let keys = json!({
        "host": "127.0.0.1", "port": server.port(), "http_scheme": "http", "user": "ann", "catalog": "lake",
        "method": "oauth",
    });
    let settings = Settings::new("trino", serde_json::from_value(keys).unwrap(), ".");
    sqlweir_trino::Trino.open(&settings.with_variables(server.variables(&Value::Null))).unwrap()
}

fn work(adapter: &dyn Adapter) -> Result<()> {
    adapter.connect(Access::Read)?.execute("SELECT 1")
}

#[test]
fn a_person_is_asked_once_for_all_sessions_and_again_when_the_token_expires() {
    let shift = Arc::new(AtomicU32::new(1));
    let server = coordinator(shift.clone(), "token");
    let adapter = open(&server);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| work(&*adapter).unwrap());
        }
    });
    assert_eq!(server.requests("/poll/first").len(), 1);
    shift.store(2, Ordering::SeqCst);
    work(&*adapter).unwrap();
    assert_eq!(server.requests("/poll/first").len(), 2);
}

#[test]
fn a_login_that_fails_or_is_not_offered_says_so() {
    let error = work(&*open(&coordinator(Arc::default(), "error"))).unwrap_err();
    assert!(error.message().contains("the login failed: shift-0"), "{error}");
    let server = Server::start(|_| Reply::Header(401, "WWW-Authenticate: Basic realm=\"Trino\"".into()));
    let error = work(&*open(&server)).unwrap_err();
    assert!(error.message().contains("does not offer"), "{error}");
}
