use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use pkcs8::pkcs5::pbes2::{EncryptionScheme, Parameters, Pbkdf2Params};
use pkcs8::{DecodePrivateKey, EncodePrivateKey, LineEnding, PrivateKeyInfo};
use rsa::RsaPrivateKey;
use rsa::pkcs1::EncodeRsaPrivateKey;
use sqlweir_core::ErrorKind;
use sqlweir_remote::mock::private_key;

use super::*;

#[test]
fn a_login_carries_the_connections_keys_and_ends_with_the_session() {
    let server = account(|_| done());
    let extra =
        json!({ "warehouse": "wh", "role": "r", "database": "\"my_db\"", "session_parameters": { "week_start": 1 } });
    let adapter = open(&server, extra).unwrap();
    assert_eq!(adapter.default_catalog(), Some("my_db"));
    assert!(server.requests("").is_empty());
    drop(adapter.connect(Access::Read).unwrap());
    let [login, logout] = server.requests("").try_into().unwrap();
    let wanted = ["warehouse", "roleName", "databaseName"].map(|name| login.parameter(name).unwrap());
    assert_eq!(wanted, ["wh", "r", "\"my_db\""]);
    let data = &login.body["data"];
    assert_eq!([&data["ACCOUNT_NAME"], &data["LOGIN_NAME"], &data["PASSWORD"]], ["XY123", "ann", "hunter2"]);
    assert_eq!(data["SESSION_PARAMETERS"]["TIMEZONE"], "UTC");
    assert_eq!(data["SESSION_PARAMETERS"]["WEEK_START"], 1);
    assert_eq!(logout.parameter("delete").unwrap(), "true");
}

#[test]
fn a_private_key_signs_the_login_in_each_of_its_forms() {
    let pem = private_key();
    let key = RsaPrivateKey::from_pkcs8_pem(&pem).unwrap();
    let der = key.to_pkcs8_der().unwrap();
    let encrypted = |encryption| {
        let parameters = Parameters { kdf: Pbkdf2Params::hmac_with_sha256(8, b"12345678").unwrap().into(), encryption };
        let info = PrivateKeyInfo::try_from(der.as_bytes()).unwrap();
        info.encrypt_with_params(parameters, "open sesame")
            .unwrap()
            .to_pem("ENCRYPTED PRIVATE KEY", LineEnding::LF)
            .unwrap()
            .to_string()
    };
    let aes = encrypted(EncryptionScheme::Aes256Cbc { iv: &[1; 16] });
    let des = encrypted(EncryptionScheme::DesEde3Cbc { iv: &[1; 8] });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, des).unwrap();
    let forms = [
        json!({ "private_key": pem }),
        json!({ "private_key": pem.replace('\n', "\\n"), "authenticator": "SNOWFLAKE_JWT" }),
        json!({ "private_key": BASE64_STANDARD.encode(der.as_bytes()) }),
        json!({ "private_key": *key.to_pkcs1_pem(LineEnding::LF).unwrap() }),
        json!({ "private_key": aes, "private_key_passphrase": "open sesame" }),
        json!({ "private_key_path": file.path(), "private_key_passphrase": "open sesame" }),
    ];
    for form in forms {
        let server = account(|_| done());
        connect(&server, form);
        let data = &server.requests("login")[0].body["data"];
        assert_eq!((&data["AUTHENTICATOR"], &data["PASSWORD"]), (&json!("SNOWFLAKE_JWT"), &Value::Null));
        let claims = BASE64_URL_SAFE_NO_PAD.decode(data["TOKEN"].as_str().unwrap().split('.').nth(1).unwrap()).unwrap();
        let claims: Value = serde_json::from_slice(&claims).unwrap();
        assert_eq!(claims["sub"], "XY123.ANN");
        assert!(claims["iss"].as_str().unwrap().starts_with("XY123.ANN.SHA256:"));
    }
    let server = account(|_| done());
    for (passphrase, expected) in [(Value::Null, "is encrypted"), (json!("s3cret"), "does not decrypt")] {
        let error = open(&server, json!({ "private_key": aes, "private_key_passphrase": passphrase })).err().unwrap();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn a_token_logs_in_without_a_user() {
    let server = account(|_| done());
    connect(&server, json!({ "authenticator": "oauth", "token": "t", "user": null }));
    let data = &server.requests("login")[0].body["data"];
    assert_eq!([&data["AUTHENTICATOR"], &data["TOKEN"]], ["OAUTH", "t"]);
}

#[test]
fn wrong_keys_are_named_and_secrets_are_not() {
    let server = account(|_| done());
    let wrong = [
        (json!({ "authenticator": "kerberos" }), "`kerberos` is not supported"),
        (json!({ "authenticator": "oauth_client_credentials" }), "needs `oauth_client_id`"),
        (
            json!({ "authenticator": "oauth_authorization_code", "oauth_redirect_uri": "http://localhost.test" }),
            "of this machine",
        ),
        (json!({ "authenticator": "workload_identity" }), "aws, azure, gcp or oidc"),
        (json!({ "authenticator": "workload_identity", "workload_identity_provider": "oidc" }), "needs `token`"),
        (json!({ "authenticator": "snowflake_jwt" }), "needs `private_key`"),
        (json!({ "password": null }), "needs `password`"),
        (json!({ "private_key": "hunter2" }), "not an RSA key"),
        (json!({ "private_key_path": "hunter2" }), "cannot read the file"),
        (json!({ "account": "xy123.snowflakecomputing.com" }), "not an account identifier"),
        (json!({ "protocol": "ftp" }), "https address"),
        (json!({ "session_parameters": { "autocommit": false } }), "AUTOCOMMIT"),
    ];
    for (keys, expected) in wrong {
        let shown = open(&server, keys).err().unwrap().to_string();
        assert!(shown.contains(expected) && !shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_refused_login_is_not_repeated() {
    let server = Server::start(|_| failure("390100", "Incorrect username or password was specified."));
    let error = open(&server, json!({})).unwrap().connect(Access::Read).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Connection);
    assert!(error.message().contains("Incorrect username"), "{error}");
    assert_eq!(server.requests("").len(), 1);
}
