//! Reads `notification_targets`, the project's and those of its `users`.

use super::{Report, text};
use crate::project::yaml::Node;
use crate::{Error, Location, Result};

/// Each type of target, with its own keys.
const TYPES: [(&str, &[&str]); 6] = [
    ("console", &[]),
    ("generic", &[]),
    ("slack_api", &["token", "channel", "url"]),
    ("slack_webhook", &["url"]),
    ("smtp", &["host", "port", "user", "password", "sender", "recipients", "subject", "tls"]),
    ("webhook", &["url", "headers"]),
];

const USER_KEYS: [&str; 6] =
    ["username", "github_username", "slack_username", "email", "roles", "notification_targets"];

/// Events that never happen, since the state is upgraded as a part of other commands.
const MIGRATIONS: [&str; 3] = ["migration_start", "migration_end", "migration_failure"];

/// What `notify_on` can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Occasion {
    ApplyStart,
    ApplyEnd,
    ApplyFailure,
    RunStart,
    RunEnd,
    RunFailure,
    AuditFailure,
}

impl Occasion {
    const ALL: [Self; 7] = [
        Self::ApplyStart,
        Self::ApplyEnd,
        Self::ApplyFailure,
        Self::RunStart,
        Self::RunEnd,
        Self::RunFailure,
        Self::AuditFailure,
    ];

    /// Its name in `notify_on`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ApplyStart => "apply_start",
            Self::ApplyEnd => "apply_end",
            Self::ApplyFailure => "apply_failure",
            Self::RunStart => "run_start",
            Self::RunEnd => "run_end",
            Self::RunFailure => "run_failure",
            Self::AuditFailure => "audit_failure",
        }
    }
}

/// One entry of `notification_targets`.
#[derive(Clone)]
pub struct Target {
    /// Its `type`.
    pub kind: &'static str,
    /// How it is reached, or why it cannot be.
    pub channel: Result<Channel, String>,
    /// What it is told of.
    pub notify_on: Vec<Occasion>,
    /// Whose it is, unless it is the project's.
    pub user: Option<String>,
    /// Where it is defined.
    pub place: Location,
}

/// How a target is reached.
#[derive(Clone)]
#[expect(missing_docs, reason = "the variants are the types of target, and the fields are their keys")]
pub enum Channel {
    SlackApi { token: String, channel: String, url: Option<String> },
    SlackWebhook { url: String },
    Smtp(Smtp),
    Webhook { url: String, headers: Vec<(String, String)> },
}

/// A mail server, and the envelope of what is sent through it.
#[derive(Clone)]
#[expect(missing_docs, reason = "the fields are the target's keys")]
pub struct Smtp {
    pub host: String,
    pub port: u16,
    pub tls: Encryption,
    /// The user and the password.
    pub login: Option<(String, String)>,
    pub sender: String,
    pub recipients: Vec<String>,
    pub subject: Option<String>,
}

/// When a connection to a mail server is encrypted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    /// From its first byte.
    Implicit,
    /// After the greeting, or else nothing is sent.
    StartTls,
    /// Never.
    Off,
}

pub(super) fn read(tree: &Node, username: Option<&str>, report: &mut Report, warnings: &mut Vec<Error>) -> Vec<Target> {
    let mut holders = vec![(None, tree)];
    for user in report.keep(list(tree, "users")).unwrap_or_default() {
        report.keep(user.allow_only("a user", &USER_KEYS));
        let name = report.keep(user.require("username").and_then(Node::text));
        holders.extend(name.map(|name| (Some(name), user)));
    }
    let mut targets = Vec::new();
    for (user, holder) in &holders {
        for node in report.keep(list(holder, "notification_targets")).unwrap_or_default() {
            targets.extend(report.keep(target(node, *user, warnings)).flatten());
        }
    }
    let is_unknown = username.is_some() && !holders.iter().any(|(user, _)| *user == username);
    if let Some(node) = tree.get("username").filter(|_| is_unknown && !targets.is_empty()) {
        let warning = node.error("`username` names none of the `users`, so only owners of models are notified");
        warnings.push(warning.with_hint("add that user, or remove `username` to notify the project's targets"));
    }
    targets
}

fn list<'a>(node: &'a Node, key: &str) -> Result<&'a [Node]> {
    node.get(key).map_or(Ok(&[][..]), Node::list).map_err(|error| error.context(format!("`{key}`")))
}

fn target(node: &Node, user: Option<&str>, warnings: &mut Vec<Error>) -> Result<Option<Target>> {
    let written = node.require("type").map_err(|error| error.context("a notification target"))?;
    let name = written.text()?;
    let Some(&(kind, keys)) = TYPES.iter().find(|(kind, _)| *kind == name) else {
        let names = TYPES.map(|(kind, _)| kind);
        let error = written.error("there is no such type of notification target");
        return Err(error.with_hint(format!("the types are {}", names.join(", "))).suggest(name, names));
    };
    // A class of the project's own may have any fields.
    match text(node, "subclass")? {
        Some(class) => warnings.push(
            node.error(format!("the methods of `{class}` are not called, since sqlweir sends notifications itself"))
                .with_hint("a target of type `webhook` can hand them to your own code"),
        ),
        None => node.allow_only(&format!("a {kind} target"), &[&["type", "notify_on"], keys].concat())?,
    }
    let events = node.get("notify_on").map_or(&[][..], Node::one_or_many);
    let notify_on = events.iter().map(occasion).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let channel = match kind {
        "slack_api" => {
            let url = text(node, "url")?;
            required(node, ["token", "channel"])?.map(|[token, channel]| Channel::SlackApi { token, channel, url })
        }
        "slack_webhook" => required(node, ["url"])?.map(|[url]| Channel::SlackWebhook { url }),
        "smtp" => smtp(node)?.map(Channel::Smtp),
        "webhook" => {
            let headers = node.texts_under("headers")?;
            required(node, ["url"])?.map(|[url]| Channel::Webhook { url, headers })
        }
        _ => return Ok(None),
    };
    let channel = if events.is_empty() { Err("`notify_on` names no event".to_owned()) } else { channel };
    Ok(Some(Target { kind, channel, notify_on, user: user.map(str::to_owned), place: node.location() }))
}

fn occasion(node: &Node) -> Result<Option<Occasion>> {
    let name = node.text()?;
    let found = Occasion::ALL.into_iter().find(|occasion| occasion.name() == name);
    if found.is_some() || MIGRATIONS.contains(&name) {
        return Ok(found);
    }
    let names = Occasion::ALL.map(Occasion::name);
    let error = node.error("`notify_on` names an event that does not exist");
    Err(error.with_hint(format!("the events are {}", names.join(", "))).suggest(name, names))
}

/// A value that is missing only turns its target off, since a machine may lack the variable that holds it.
fn required<const N: usize>(node: &Node, keys: [&str; N]) -> Result<Result<[String; N], String>> {
    let mut values = keys.map(|_| String::new());
    for (key, value) in keys.iter().zip(&mut values) {
        match text(node, key)? {
            Some(text) => *value = text,
            None => return Ok(Err(format!("it has no `{key}`"))),
        }
    }
    Ok(Ok(values))
}

fn smtp(node: &Node) -> Result<Result<Smtp, String>> {
    let port = node.get("port").filter(|port| port.text() != Ok("None")).map(Node::integer::<u16>).transpose()?;
    let tls = match node.get("tls").map(|tls| (tls, tls.text())) {
        None if matches!(port, Some(25 | 587)) => Encryption::StartTls,
        None | Some((_, Ok("implicit"))) => Encryption::Implicit,
        Some((_, Ok("starttls"))) => Encryption::StartTls,
        Some((_, Ok("none"))) => Encryption::Off,
        Some((tls, _)) => return Err(tls.error("`tls`: expected one of implicit, starttls, none")),
    };
    let port = port.unwrap_or(match tls {
        Encryption::Implicit => 465,
        Encryption::StartTls => 587,
        Encryption::Off => 25,
    });
    let recipients = node.get("recipients").map_or(&[][..], Node::one_or_many);
    let recipients = recipients.iter().map(|item| item.text().map(str::to_owned)).collect::<Result<Vec<_>>>()?;
    let subject = text(node, "subject")?;
    let has_login = node.get("user").or(node.get("password")).is_some();
    let login = has_login.then(|| required(node, ["user", "password"])).transpose()?.transpose();
    Ok(required(node, ["host", "sender"])?.and_then(|[host, sender]| {
        if recipients.is_empty() {
            return Err("it has no `recipients`".to_owned());
        }
        Ok(Smtp { host, port, tls, login: login?.map(Into::into), sender, recipients, subject })
    }))
}
