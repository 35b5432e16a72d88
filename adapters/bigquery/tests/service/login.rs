use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sqlweir_core::ErrorKind;
use sqlweir_remote::mock::private_key;

use super::*;

/// A token server whose tokens are `t0`, `t1` and so on, and last for these many seconds.
fn issuer(lifetimes: &[u32]) -> Server {
    let token = |(index, lifetime)| {
        ok(json!({ "access_token": format!("t{index}"), "token_type": "Bearer", "expires_in": lifetime }))
    };
    let next = in_turn(lifetimes.iter().enumerate().map(token).collect::<Vec<_>>());
    Server::start(move |_| next())
}

fn user(issuer: &Server) -> Value {
    json!({ "refresh_token": "r", "client_id": "i", "client_secret": "hunter2", "token_uri": issuer.origin() })
}

fn tokens(server: &Server) -> Vec<String> {
    server.requests("").iter().map(|request| request.headers["authorization"].replace("Bearer ", "")).collect()
}

#[test]
fn a_service_account_signs_for_its_token_and_gives_the_project() {
    let issuer = issuer(&[3600]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let key = json!({
        "type": "service_account", "project_id": "its-own", "client_email": "robot@example.test",
        "private_key": private_key(), "token_uri": issuer.origin(),
    });
    std::fs::write(&file, key.to_string()).unwrap();
    for keys in [
        json!({ "method": "service-account", "keyfile": file.path(), "project": null }),
        json!({ "method": "service-account-json", "keyfile_json": key, "project": null }),
        json!({ "method": "service-account-json", "keyfile_json": key.to_string(), "project": null }),
    ] {
        let server = willing();
        let mut connection = connect(&server, keys);
        connection.execute("SELECT 1").unwrap();
        assert_eq!(connection.adapter().default_catalog(), Some("its-own"));
        assert_eq!(tokens(&server), ["t0", "t0"]);
    }
    let [first, _, _] = issuer.requests("").try_into().unwrap();
    let claims = first.body.as_str().unwrap().split('.').nth(1).unwrap().replace("%3D", "");
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap();
    assert_eq!([&claims["iss"], &claims["scope"]], ["robot@example.test", "https://www.googleapis.com/auth/bigquery"]);
}

#[test]
fn a_token_is_replaced_when_it_nears_its_end_or_is_turned_away() {
    let issuer = issuer(&[30, 3600, 3600]);
    let server = project(vec![accepted()], vec![refusal(401, "authError"), complete()], vec![]);
    connect(&server, user(&issuer)).execute("SELECT 1").unwrap();
    assert_eq!(tokens(&server), ["t1", "t1", "t2"]);
    assert_eq!(
        issuer.requests("")[0].body,
        "grant_type=refresh_token&refresh_token=r&client_id=i&client_secret=hunter2"
    );
}

#[test]
fn bad_credentials_fail_at_once() {
    let issuer = Server::start(|_| Reply::Json(400, json!({ "error": "invalid_grant" })));
    let error = open(&willing(), user(&issuer)).unwrap().connect(Access::Read).err().unwrap();
    assert_eq!(error.message(), "cannot log in to Google: 127.0.0.1 answered 400: invalid_grant");
    assert_eq!(issuer.requests("").len(), 1);
    let server = Server::start(|_| refusal(401, "authError"));
    assert_eq!(connect(&server, json!({})).describe("SELECT 1").unwrap_err().kind(), ErrorKind::Connection);
    assert_eq!(server.requests("").len(), 2);
}

#[test]
fn wrong_keys_are_named_and_secrets_are_not() {
    let inline = |key: Value| json!({ "method": "service-account-json", "keyfile_json": key });
    let wrong = [
        (json!({ "method": "browser" }), "`browser` is not supported"),
        (json!({ "impersonated_service_account": "a/hunter2" }), "is not a service account"),
        (json!({ "method": "service-account", "keyfile": "hunter2" }), "cannot read `keyfile`"),
        (
            inline(json!({ "type": "service_account", "private_key": ["hunter2"] })),
            "cannot be read as Google credentials",
        ),
        (inline(json!({ "type": "gdch_service_account" })), "`gdch_service_account` are not supported"),
        (json!({ "refresh_token": "hunter2" }), "needs `client_id`"),
        (json!({ "priority": "urgent" }), "batch or interactive"),
    ];
    let server = willing();
    for (keys, expected) in wrong {
        let error = open(&server, keys).err().unwrap();
        assert!(error.message().contains(expected) && !format!("{error:?}").contains("hunter2"), "{error}");
    }
}
