//! SQLMesh's `filesystems` are fsspec's. Those that DuckDB has an extension for become secrets of that extension.

use serde_json::{Map, Value};
use sqlweir_core::{Error, ErrorKind, Result};

use crate::error::invalid;

type Keys = Map<String, Value>;

/// The options of `CREATE SECRET` for a filesystem, if it needs any.
pub(crate) fn secret(filesystem: &Value) -> Result<Option<Value>> {
    let mut keys = filesystem.as_object().cloned().unwrap_or_default();
    keys.retain(|_, value| !value.is_null());
    let name = take(&mut keys, &["fs"]).ok_or_else(|| invalid("each of `filesystems` must be a mapping with `fs`"))?;
    let options = match name.as_str() {
        "s3" | "s3a" => s3(&mut keys),
        "abfs" | "abfss" | "az" => azure(&mut keys),
        "file" | "local" | "http" | "https" => Vec::new(),
        _ => return Err(unsupported(format!("the filesystem `{name}` is not supported"))),
    };
    if let Some(key) = keys.keys().next() {
        return Err(unsupported(format!("`{key}` of the filesystem `{name}` is not supported")));
    }
    let given: Keys = options.into_iter().filter_map(|(option, value)| Some((option.into(), value?.into()))).collect();
    Ok((!given.is_empty()).then_some(Value::Object(given)))
}

fn unsupported(message: String) -> Error {
    Error::new(ErrorKind::Unsupported, message).with_hint("use one of DuckDB's `extensions`, with `secrets`")
}

/// Removes a key under any of its names.
fn take(keys: &mut Keys, names: &[&str]) -> Option<String> {
    let value = names.iter().filter_map(|name| keys.remove(*name)).reduce(|first, _| first)?;
    Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn is_anonymous(keys: &mut Keys) -> Option<bool> {
    take(keys, &["anon"]).map(|flag| flag.eq_ignore_ascii_case("true"))
}

fn s3(keys: &mut Keys) -> Vec<(&'static str, Option<String>)> {
    if let Some(Value::Object(client)) = keys.get("client_kwargs").cloned() {
        keys.remove("client_kwargs");
        keys.extend(client);
    }
    let key = take(keys, &["key", "username", "aws_access_key_id"]);
    let uses_chain = is_anonymous(keys) != Some(true) && key.is_none();
    let address = take(keys, &["endpoint_url"]);
    let address = address.as_deref().map(|url| url.split_once("://").unwrap_or(("https", url)));
    vec![
        ("type", Some("s3".into())),
        ("provider", uses_chain.then(|| "credential_chain".into())),
        ("key_id", key),
        ("secret", take(keys, &["secret", "password", "aws_secret_access_key"])),
        ("session_token", take(keys, &["token", "aws_session_token"])),
        ("region", take(keys, &["region_name"])),
        ("profile", take(keys, &["profile"])),
        ("endpoint", address.map(|(_, host)| host.trim_end_matches('/').into())),
        ("url_style", address.map(|_| "path".into())),
        ("use_ssl", take(keys, &["use_ssl"]).or_else(|| address.map(|(scheme, _)| (scheme != "http").to_string()))),
    ]
}

fn azure(keys: &mut Keys) -> Vec<(&'static str, Option<String>)> {
    let account = take(keys, &["account_name"]);
    let login = take(keys, &["account_key"]).map(|key| format!("AccountKey={key}")).or_else(|| {
        take(keys, &["sas_token"]).map(|token| format!("SharedAccessSignature={}", token.trim_start_matches('?')))
    });
    let connection = take(keys, &["connection_string"])
        .or_else(|| login.map(|login| format!("AccountName={};{login}", account.as_deref().unwrap_or_default())));
    let client_secret = take(keys, &["client_secret"]);
    // As in adlfs, there is no login unless one is asked for.
    let provider = match is_anonymous(keys) {
        _ if client_secret.is_some() => Some("service_principal"),
        Some(false) if connection.is_none() => Some("credential_chain"),
        _ => None,
    };
    let endpoint = take(keys, &["account_host"]).and_then(|host| Some(host.split_once('.')?.1.to_owned()));
    vec![
        ("type", Some("azure".into())),
        ("provider", provider.map(str::to_owned)),
        ("account_name", account.filter(|_| connection.is_none())),
        ("connection_string", connection),
        ("tenant_id", take(keys, &["tenant_id"])),
        ("client_id", take(keys, &["client_id"])),
        ("client_secret", client_secret),
        ("endpoint", endpoint),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_keys_of_fsspec_become_the_options_of_a_secret() {
        for (filesystem, options) in [
            (json!({"fs": "s3"}), json!({"type": "s3", "provider": "credential_chain"})),
            (
                json!({"fs": "s3", "key": "k", "secret": "s", "client_kwargs": {"endpoint_url": "http://minio:9000/"}}),
                json!({"type": "s3", "key_id": "k", "secret": "s", "endpoint": "minio:9000", "url_style": "path", "use_ssl": "false"}),
            ),
            (
                json!({"fs": "abfs", "account_name": "onelake", "account_host": "onelake.blob.fabric.microsoft.com", "anon": false}),
                json!({"type": "azure", "provider": "credential_chain", "account_name": "onelake", "endpoint": "blob.fabric.microsoft.com"}),
            ),
            (
                json!({"fs": "az", "account_name": "a", "account_key": "k"}),
                json!({"type": "azure", "connection_string": "AccountName=a;AccountKey=k"}),
            ),
            (json!({"fs": "file"}), Value::Null),
        ] {
            assert_eq!(secret(&filesystem).unwrap().unwrap_or_default(), options);
        }
    }
}
