//! The keys of a BigQuery connection.

use std::time::Duration;

use reqwest::Url;
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use sqlweir_remote::{Variables, parse_endpoint};

use crate::credentials::Credentials;

const KEYS: &[&str] = &[
    "method",
    "project",
    "execution_project",
    "quota_project",
    "location",
    "keyfile",
    "keyfile_json",
    "token",
    "refresh_token",
    "client_id",
    "client_secret",
    "token_uri",
    "scopes",
    "impersonated_service_account",
    "iam_endpoint",
    "job_creation_timeout_seconds",
    "job_execution_timeout_seconds",
    "job_retries",
    "job_retry_deadline_seconds",
    "priority",
    "maximum_bytes_billed",
    "reservation",
    "api_endpoint",
];

pub(crate) struct Config {
    pub(crate) endpoint: Url,
    pub(crate) credentials: Credentials,
    pub(crate) scopes: Vec<String>,
    /// The project of names that have none.
    pub(crate) project: String,
    /// The project that runs, and pays for, the jobs.
    pub(crate) execution_project: String,
    pub(crate) quota_project: Option<String>,
    pub(crate) location: Option<String>,
    pub(crate) priority: Option<String>,
    pub(crate) maximum_bytes_billed: Option<u64>,
    pub(crate) reservation: Option<String>,
    pub(crate) job_limit: Option<Duration>,
    /// How often a job that BigQuery itself broke is run again.
    pub(crate) job_retries: u32,
    /// How long a request may go unanswered.
    pub(crate) silence: Duration,
    /// How long a failing request is repeated.
    pub(crate) patience: Duration,
}

impl Config {
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        settings.allow_only(KEYS)?;
        let variables = Variables::of(settings);
        let credentials = Credentials::read(settings, &variables)?;
        let execution_project = settings.get::<String>("execution_project")?;
        let project = settings.get("project")?.or(execution_project.clone()).or(credentials.project.clone());
        let project = project.or_else(|| variables.get("GOOGLE_CLOUD_PROJECT").map(str::to_owned));
        let project = project.map_or_else(|| settings.require("project"), Ok)?;
        let priority = settings.get::<String>("priority")?.map(|priority| priority.to_uppercase());
        if priority.as_deref().is_some_and(|priority| priority != "BATCH" && priority != "INTERACTIVE") {
            return Err(Error::new(ErrorKind::Project, "the connection's `priority` must be batch or interactive"));
        }
        let seconds = |key| settings.get::<u32>(key).map(|given| given.map(|count| Duration::from_secs(count.into())));
        let endpoint = settings.get::<String>("api_endpoint")?;
        Ok(Self {
            endpoint: parse_endpoint("api_endpoint", endpoint.as_deref().unwrap_or("https://bigquery.googleapis.com"))?,
            scopes: settings.get("scopes")?.unwrap_or_else(|| vec!["https://www.googleapis.com/auth/bigquery".into()]),
            execution_project: execution_project.unwrap_or_else(|| project.clone()),
            project,
            quota_project: settings.get("quota_project")?.or(credentials.quota_project.clone()),
            credentials,
            location: settings.get("location")?,
            priority,
            maximum_bytes_billed: settings.get("maximum_bytes_billed")?,
            reservation: settings.get("reservation")?,
            job_limit: seconds("job_execution_timeout_seconds")?,
            job_retries: settings.get("job_retries")?.unwrap_or(1),
            // A shorter silence would cut off the long polls for results.
            silence: seconds("job_creation_timeout_seconds")?
                .unwrap_or(Duration::from_secs(240))
                .max(Duration::from_secs(30)),
            patience: seconds("job_retry_deadline_seconds")?.unwrap_or(Duration::from_secs(120)),
        })
    }
}
