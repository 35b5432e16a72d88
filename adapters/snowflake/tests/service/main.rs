//! The adapter against a loopback server that replays Snowflake's replies, for what no emulator shows.

mod federation;
mod login;
mod oauth;
mod requests;
mod results;
mod statements;

use std::sync::Arc;

use serde_json::{Value, json};
use sqlweir_core::Result;
use sqlweir_core::adapter::{Access, Adapter, Connection, Driver, Settings};
use sqlweir_remote::mock::{Reply, Request, Server};
use sqlweir_snowflake::Snowflake;

const QUERY: &str = "query-request";

/// An account that grants every login, renewal, abort and logout, and leaves the rest to `answer`.
fn account(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |request| match request.url.path() {
        "/session/v1/login-request" => {
            success(json!({ "token": "first", "masterToken": "master", "sessionInfo": { "warehouseName": "SMALL" } }))
        }
        "/session/token-request" => success(json!({ "sessionToken": "renewed", "masterToken": "master" })),
        "/session" | "/queries/v1/abort-request" => success(Value::Null),
        _ => answer(request),
    })
}

fn open(server: &Server, extra: Value) -> Result<Arc<dyn Adapter>> {
    open_with(server, extra, &Value::Null)
}

/// The variables are the test's own, so that none looks for this machine's credentials or browser.
fn open_with(server: &Server, extra: Value, variables: &Value) -> Result<Arc<dyn Adapter>> {
    let keys = json!({
        "account": "xy123.eu-west-1", "user": "ann", "password": "hunter2", "database": "db",
        "host": "127.0.0.1", "port": server.port(), "protocol": "http",
    });
    let keys = [keys, extra].into_iter().filter_map(|keys| keys.as_object().cloned()).flatten().collect();
    Snowflake.open(&Settings::new("snowflake", keys, ".").with_variables(server.variables(variables)))
}

#[expect(clippy::unwrap_used, reason = "a test cannot go on without it")]
fn connect(server: &Server, extra: Value) -> Box<dyn Connection> {
    open(server, extra).unwrap().connect(Access::Write).unwrap()
}

fn success(data: Value) -> Reply {
    Reply::Json(200, json!({ "success": true, "code": null, "message": null, "data": data }))
}

fn done() -> Reply {
    success(json!({ "rowtype": [{ "name": "status", "type": "text" }], "rowset": [], "total": 0 }))
}

fn failure(code: &str, message: &str) -> Reply {
    Reply::Json(200, json!({ "success": false, "code": code, "message": message, "data": null }))
}

fn sql(request: &Request) -> &str {
    request.body["sqlText"].as_str().unwrap_or_default()
}

fn sent(server: &Server) -> Vec<String> {
    server.requests(QUERY).iter().map(|request| sql(request).to_owned()).collect()
}
