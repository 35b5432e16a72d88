//! The keys of a `redshift` connection.

use serde_json::{Map, Value};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_postgres::Endpoint;

/// These mean what they do for PostgreSQL.
const SHARED: &[&str] = &["host", "port", "user", "password", "database", "application_name", "sslmode", "sslrootcert"];

const OWN: &[&str] = &["ssl", "timeout", "tcp_keepalive", "enable_merge", "iam"];

const IAM_LOGIN: &[&str] = &["credentials_provider", "db_user", "preferred_role", "principal_arn"];

/// These say where to ask for IAM credentials, so a login by password has no use for them.
const IAM_PLACE: &[&str] =
    &["region", "cluster_identifier", "is_serverless", "serverless_acct_id", "serverless_work_group"];

const SOCKET: &[&str] = &["source_address", "unix_sock"];

/// Checks the keys, and finds the server by them.
pub(crate) fn endpoint(settings: &Settings) -> Result<Endpoint> {
    settings.allow_only(&[SHARED, OWN, IAM_LOGIN, IAM_PLACE, SOCKET].concat())?;
    let given =
        |keys: &[&'static str]| keys.iter().copied().find(|key| matches!(settings.get::<Value>(key), Ok(Some(_))));
    if let Some(key) = (settings.get("iam")? == Some(true)).then_some("iam").or_else(|| given(IAM_LOGIN)) {
        return Err(Error::new(ErrorKind::Unsupported, format!("`{key}` asks for IAM login, which is not supported"))
            .with_hint(
                "give `host`, `user` and `password`; `aws redshift get-cluster-credentials` makes temporary ones",
            ));
    }
    if let Some(key) = given(SOCKET) {
        return Err(Error::new(ErrorKind::Unsupported, format!("`{key}` is not supported"))
            .with_hint("remove it, and reach the cluster by `host` and `port`"));
    }
    let defaults = [("port", Value::from(5439)), ("sslmode", "verify-ca".into()), ("sslrootcert", "system".into())];
    let mut keys: Map<_, _> = defaults.into_iter().map(|(key, value)| (key.into(), value)).collect();
    for &key in SHARED {
        keys.extend(settings.get(key)?.map(|value| (key.into(), value)));
    }
    keys.insert("connect_timeout".into(), settings.get::<u64>("timeout")?.into());
    if settings.get("ssl")? == Some(false) {
        keys.insert("sslmode".into(), "disable".into());
    }
    if settings.get("tcp_keepalive")? == Some(false) {
        keys.insert("keepalives_idle".into(), 0.into());
    }
    Endpoint::new(&Settings::new(settings.kind(), keys, settings.project_dir()))
}
