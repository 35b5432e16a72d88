//! Reads `openlineage`, under the environment variables that OpenLineage's own clients read.

use std::time::Duration;

use super::{Environment, text};
use crate::project::yaml::Node;
use crate::{Error, Result};

const KEYS: [&str; 7] = ["url", "endpoint", "api_key", "headers", "namespace", "dataset_namespace", "max_wait"];

/// Where lineage events go.
#[derive(Clone)]
pub struct OpenLineage {
    /// The server.
    pub url: String,
    /// Relative to `url`.
    pub endpoint: String,
    /// A bearer token.
    pub api_key: Option<String>,
    /// More headers for each request.
    pub headers: Vec<(String, String)>,
    /// The namespace of the jobs.
    pub namespace: String,
    /// The namespace of the datasets, in place of the one that the connection gives.
    pub dataset_namespace: Option<String>,
    /// The scheduler's run, as `namespace/job/run`.
    pub parent: Option<String>,
    /// How long a command that has ended waits for its events to be taken.
    pub max_wait: Option<Duration>,
}

pub(super) fn read(
    node: Option<&Node>,
    environment: &Environment,
    warnings: &mut Vec<Error>,
) -> Result<Option<OpenLineage>> {
    node.map_or(Ok(()), |node| node.allow_only("`openlineage`", &KEYS))?;
    let variable = |name: &str| {
        let value = environment.get(&format!("OPENLINEAGE_{name}"))?.trim();
        (!value.is_empty()).then(|| value.to_owned())
    };
    let setting = |names: &[&str], key: &str| -> Result<Option<String>> {
        let written = node.map_or(Ok(None), |node| text(node, key))?;
        Ok(names.iter().find_map(|name| variable(name)).or(written))
    };
    let auth = variable("_TRANSPORT__AUTH").and_then(|json| serde_json::from_str::<serde_json::Value>(&json).ok());
    let auth = auth.unwrap_or_default();
    let key_in_auth = ["apiKey", "apikey", "api_key"].iter().find_map(|key| auth[*key].as_str()).map(str::to_owned);
    let key = setting(&["_TRANSPORT__AUTH__API_KEY", "_TRANSPORT__AUTH__APIKEY", "API_KEY"], "api_key")?;
    let url = setting(&["_TRANSPORT__URL", "URL"], "url")?;
    let max_wait = node.and_then(|node| node.get("max_wait")).map(Node::integer::<u32>).transpose()?;
    let lineage = OpenLineage {
        url: url.clone().unwrap_or_default(),
        endpoint: setting(&["_TRANSPORT__ENDPOINT", "ENDPOINT"], "endpoint")?.unwrap_or("api/v1/lineage".into()),
        api_key: key_in_auth.or(key),
        headers: node.map_or(Ok(Vec::new()), |node| node.texts_under("headers"))?,
        namespace: setting(&["NAMESPACE"], "namespace")?.unwrap_or("sqlweir".into()),
        dataset_namespace: setting(&[], "dataset_namespace")?,
        parent: variable("PARENT_ID"),
        max_wait: max_wait.map(|seconds| Duration::from_secs(seconds.into())),
    };
    if variable("DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }

    let is_http = variable("_TRANSPORT__TYPE").is_none_or(|kind| ["http", "async_http"].contains(&kind.as_str()));
    let auth_type = variable("_TRANSPORT__AUTH__TYPE").or(auth["type"].as_str().map(str::to_owned));
    let obstacle = match url {
        _ if !is_http => "sqlweir has only the `http` transport",
        _ if auth_type.is_some_and(|kind| kind != "api_key") => "sqlweir has only the `api_key` type of login",
        Some(_) => return Ok(Some(lineage)),
        None if variable("CONFIG").is_some() => "the file that OPENLINEAGE_CONFIG names is not read",
        None if node.is_some() => "there is no `url`",
        None => return Ok(None),
    };
    let hint = "set OPENLINEAGE_URL or `openlineage.url`; OPENLINEAGE_DISABLED=true turns this warning off";
    warnings.push(Error::unsupported(format!("no OpenLineage events are sent: {obstacle}")).with_hint(hint));
    Ok(None)
}
