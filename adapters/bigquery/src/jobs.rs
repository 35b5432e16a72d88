//! Query jobs, from their submission to the last page of their results.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gcp_bigquery_client::model::connection_property::ConnectionProperty;
use gcp_bigquery_client::model::job::Job;
use gcp_bigquery_client::model::job_configuration::JobConfiguration;
use gcp_bigquery_client::model::job_configuration_query::JobConfigurationQuery;
use gcp_bigquery_client::model::job_reference::JobReference;
use gcp_bigquery_client::model::table_reference::TableReference;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use sqlweir_core::adapter::Canceller;
use sqlweir_core::{Error, ErrorKind, ObjectName, Result};
use sqlweir_remote::{Backoff, Cancellation, Failure, Notable, cancelled, commented, retry};
use uuid::Uuid;

use crate::api::{Api, Fault, explain, is_rate_limit};
use crate::cells::{Field, Fields};
use crate::task::JobOptions;

/// How long BigQuery holds a request for results while the job runs.
const LONG_POLL_MS: &str = "10000";
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const CONFLICTS: [&str; 2] = ["due to concurrent update", "Too many DML statements outstanding"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    /// SQL whose rows are not wanted.
    Statement,
    Query,
    /// A script that is one transaction, or in a session a part of one.
    Transaction,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Page {
    job_complete: bool,
    page_token: Option<String>,
    total_bytes_processed: Option<String>,
    pub(crate) num_dml_affected_rows: Option<String>,
    pub(crate) schema: Fields,
    pub(crate) rows: Vec<Value>,
}

#[derive(Clone)]
struct Handle {
    id: String,
    location: Option<String>,
}

/// A job that BigQuery says has failed.
struct Failed {
    reason: String,
    message: String,
    is_script: bool,
}

pub(crate) struct Jobs {
    api: Arc<Api>,
    cancellation: Arc<Cancellation<Handle>>,
    pub(crate) options: JobOptions,
    /// The session that holds the task's temporary tables, functions and variables, once it has made any.
    session: Option<String>,
    /// The table that the running query replaces.
    destination: Option<TableReference>,
    pub(crate) bytes_processed: Option<u64>,
    pub(crate) notable: Notable,
}

impl Jobs {
    pub(crate) fn new(api: Arc<Api>) -> Self {
        Self {
            api,
            cancellation: Arc::default(),
            options: JobOptions::default(),
            session: None,
            destination: None,
            bytes_processed: None,
            notable: Notable::default(),
        }
    }

    pub(crate) fn canceller(&self) -> Canceller {
        let api = self.api.clone();
        let cancellation = self.cancellation.clone();
        Arc::new(move || {
            if let Some(handle) = cancellation.request() {
                cancel(&api, &handle);
            }
        })
    }

    /// Runs SQL, and returns its pages as one. A job is run again only when it is known to have changed nothing.
    pub(crate) fn run(&mut self, sql: &str, work: Work) -> Result<Page> {
        let sql = &commented(sql, self.options.comment.as_deref());
        let cancellation = self.cancellation.clone();
        let page = cancellation.during(self.new_handle(), || match self.run_until_settled(sql, work) {
            Err(_) if cancellation.is_requested() => Err(cancelled()),
            other => other,
        });
        if page.is_err() && work == Work::Transaction && self.session.is_some() {
            // Outside a session, BigQuery itself rolls back the transaction of a script that fails.
            let _ = self.run_until_settled("ROLLBACK TRANSACTION", Work::Statement);
        }
        let page = page?;
        if let Some(bytes) = page.total_bytes_processed.as_deref().and_then(|bytes| bytes.parse().ok()) {
            self.bytes_processed = Some(self.bytes_processed.unwrap_or(0).saturating_add(bytes));
        }
        Ok(page)
    }

    /// Replaces a table's columns and rows with a query's, in one step. It keeps its partitioning and its options.
    pub(crate) fn overwrite(&mut self, table: &ObjectName, query: &str) -> Result<()> {
        let project = table.schema().catalog().unwrap_or(&self.api.config.project);
        self.destination = Some(TableReference::new(project, table.schema().name(), table.name()));
        let outcome = self.run(query, Work::Statement);
        self.destination = None;
        outcome.map(drop)
    }

    fn run_until_settled(&mut self, sql: &str, work: Work) -> Result<Page> {
        let began = Instant::now();
        let mut handle = self.new_handle();
        let outcome = self.repeat(sql, work, &mut handle);
        match &outcome {
            Ok(_) => self.notable.succeeded(&handle.id, began.elapsed()),
            // Core repeats it.
            Err(error) if error.kind() == ErrorKind::Contention => {}
            Err(_) => self.notable.failed(&handle.id),
        }
        outcome
    }

    /// Leaves the last of its jobs in `handle`.
    fn repeat(&self, sql: &str, work: Work, handle: &mut Handle) -> Result<Page> {
        let mut backoff = Backoff::new(self.api.config.patience);
        let mut retries = self.api.config.job_retries;
        loop {
            *handle = self.new_handle();
            let Failed { reason, message, is_script } = match self.attempt(sql, work, handle) {
                Ok(Ok(page)) => return Ok(page),
                Ok(Err(failed)) => failed,
                Err(error) if error.kind() == ErrorKind::Warehouse => return Err(error),
                Err(error) => {
                    cancel(&self.api, handle);
                    let hint = format!("job {} may or may not have taken effect; run the command again", handle.id);
                    return Err(error.with_hint(hint));
                }
            };
            let error = |kind| explain(kind, &reason, &format!("{message} [job {}]", handle.id));
            // Of a script that the user wrote, the statements before the one that failed have taken effect.
            let is_undone = !is_script || work == Work::Transaction;
            if matches!(reason.as_str(), "backendError" | "internalError" | "jobBackendError" | "jobInternalError") {
                // A transaction may have committed before its script broke.
                if is_script || work == Work::Transaction || retries == 0 {
                    return Err(error(ErrorKind::Connection));
                }
                retries -= 1;
            } else if is_undone && CONFLICTS.iter().any(|conflict| message.contains(conflict)) {
                return Err(error(ErrorKind::Contention));
            } else if !(is_undone && is_rate_limit(&reason)) {
                return Err(error(ErrorKind::Warehouse));
            } else if work == Work::Transaction && self.session.is_some() {
                return Err(error(ErrorKind::Contention));
            }
            backoff.pause(error(ErrorKind::Warehouse), &|| self.cancellation.is_requested())?;
        }
    }

    fn attempt(&self, sql: &str, work: Work, handle: &mut Handle) -> Result<Result<Page, Failed>> {
        let api = &self.api;
        let mut job = self.job(sql);
        job.job_reference.get_or_insert_default().job_id = Some(handle.id.clone());
        self.cancellation.rename(handle.clone());
        // The id is ours, so a repeat of a request that did arrive is refused as a duplicate and does not run.
        let accepted = self.persist(|| match self.submit(&job) {
            Err(Fault::Refusal { status: 409, .. }) => Ok(Job::default()),
            other => Ok(other?),
        })?;
        if let Some(failed) = failure(&accepted) {
            return Ok(Err(failed));
        }
        handle.location = accepted.job_reference.and_then(|reference| reference.location).or(handle.location.take());
        self.cancellation.rename(handle.clone());
        let mut page = loop {
            if self.cancellation.is_requested() {
                // The canceller's own request may have overtaken the job.
                cancel(api, handle);
            }
            let asked = Instant::now();
            match self.page(handle, work, None)? {
                Ok(page) if page.job_complete => break page,
                Ok(_) => std::thread::sleep(POLL_INTERVAL.saturating_sub(asked.elapsed())),
                Err(failed) => return Ok(Err(failed)),
            }
        };
        while let Some(token) = page.page_token.take().filter(|_| work == Work::Query) {
            let next = match self.page(handle, work, Some(&token))? {
                Ok(_) if self.cancellation.is_requested() => return Err(cancelled()),
                Ok(next) => next,
                failed => return Ok(failed),
            };
            page.rows.extend(next.rows);
            page.page_token = next.page_token;
        }
        if work == Work::Transaction && page.total_bytes_processed.is_none() {
            page.total_bytes_processed =
                self.look_up(handle).ok().and_then(|job| job.statistics?.total_bytes_processed);
        }
        Ok(Ok(page))
    }

    /// A failed job and a failed request for its results look alike, so after an error the job itself is asked for.
    fn page(&self, handle: &Handle, work: Work, token: Option<&str>) -> Result<Result<Page, Failed>> {
        let parameters = [
            ("timeoutMs", Some(LONG_POLL_MS)),
            ("formatOptions.useInt64Timestamp", Some("true")),
            ("maxResults", (work != Work::Query).then_some("0")),
            ("location", handle.location.as_deref()),
            ("pageToken", token),
        ];
        let parameters: Vec<_> = parameters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let path = format!("queries/{}", handle.id);
        self.persist(|| match self.api.call_directly(Method::GET, &path, |request| request.query(&parameters)) {
            Ok(page) => Ok(Ok(page)),
            Err(Fault::Silence(failure)) => Err(failure),
            Err(refusal) => Ok(Err(failure(&self.look_up(handle)?).ok_or(refusal)?)),
        })
        .map_err(|error| match error.kind() {
            // The job was accepted and has not been seen to fail.
            ErrorKind::Warehouse => Error::new(ErrorKind::Connection, error.message()),
            _ => error,
        })
    }

    fn look_up(&self, handle: &Handle) -> Result<Job, Fault> {
        let api = &self.api;
        let project = &self.api.config.execution_project;
        api.call(async || api.client.job().get_job(project, &handle.id, handle.location.as_deref()).await)
    }

    /// The columns of a query, from a dry run, which is free.
    pub(crate) fn describe(&self, query: &str) -> Result<Vec<Field>> {
        let mut job = self.job(query);
        let configuration = job.configuration.get_or_insert_default();
        configuration.dry_run = Some(true);
        configuration.query.get_or_insert_default().maximum_bytes_billed = None;
        let reply: Value =
            self.persist(|| Ok(self.api.call_directly(Method::POST, "jobs", |request| request.json(&job))?))?;
        let schema = Fields::deserialize(&reply["statistics"]["query"]["schema"]);
        let missing =
            reply["status"]["errorResult"]["message"].as_str().unwrap_or("BigQuery gave no columns for the query");
        schema.map(|schema| schema.fields).map_err(|_| Error::new(ErrorKind::Warehouse, missing))
    }

    pub(crate) fn has_session(&self) -> bool {
        self.session.is_some()
    }

    pub(crate) fn ensure_session(&mut self) -> Result<()> {
        if self.session.is_none() {
            let location = &self.api.config.location;
            let body =
                json!({ "query": "SELECT 1", "useLegacySql": false, "createSession": true, "location": location });
            let reply: Value =
                self.persist(|| Ok(self.api.call_directly(Method::POST, "queries", |request| request.json(&body))?))?;
            let id = reply["sessionInfo"]["sessionId"].as_str();
            self.session =
                Some(id.ok_or_else(|| Error::new(ErrorKind::Warehouse, "BigQuery did not start a session"))?.into());
        }
        Ok(())
    }

    /// A session that this fails to end expires after a day.
    pub(crate) fn end_session(&mut self) {
        if self.session.is_some() {
            let _ = self.submit(&self.job("CALL BQ.ABORT_SESSION()"));
            self.session = None;
        }
    }

    /// The client's model of a job has no field for its reservation.
    fn submit(&self, job: &Job) -> Result<Job, Fault> {
        let mut body = json!(job);
        if let Some(reservation) = &self.api.config.reservation {
            body["configuration"]["reservation"] = json!(reservation);
        }
        self.api.call_directly(Method::POST, "jobs", |request| request.json(&body))
    }

    fn job(&self, sql: &str) -> Job {
        let config = &self.api.config;
        let properties =
            self.options.properties.iter().cloned().chain(self.session.clone().map(|id| ("session_id".into(), id)));
        let mut properties: Vec<_> = properties.map(|(key, value)| ConnectionProperty { key, value }).collect();
        if config.project != config.execution_project && properties.iter().all(|it| it.key != "dataset_project_id") {
            properties.push(ConnectionProperty { key: "dataset_project_id".into(), value: config.project.clone() });
        }
        let query = JobConfigurationQuery {
            query: sql.into(),
            use_legacy_sql: Some(false),
            priority: config.priority.clone(),
            maximum_bytes_billed: config.maximum_bytes_billed.map(|bytes| bytes.to_string()),
            connection_properties: Some(properties),
            destination_table: self.destination.clone(),
            write_disposition: self.destination.as_ref().map(|_| "WRITE_TRUNCATE".into()),
            ..Default::default()
        };
        let configuration = JobConfiguration {
            query: Some(query),
            labels: Some(self.options.labels.clone()),
            job_timeout_ms: config.job_limit.map(|limit| limit.as_millis().to_string()),
            ..Default::default()
        };
        let project_id = Some(config.execution_project.clone());
        let location = config.location.clone();
        let reference = JobReference { job_id: None, location, project_id };
        Job { configuration: Some(configuration), job_reference: Some(reference), ..Default::default() }
    }

    fn new_handle(&self) -> Handle {
        Handle { id: format!("sqlweir_{}", Uuid::new_v4().simple()), location: self.api.config.location.clone() }
    }

    fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T> {
        retry(self.api.config.patience, &|| self.cancellation.is_requested(), |_| attempt())
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.end_session();
    }
}

/// Asks for a job to stop. Whether it did shows in the job itself.
fn cancel(api: &Api, handle: &Handle) {
    let project = &api.config.execution_project;
    let location = handle.location.as_deref();
    let _ = api.call(async || api.client.job().cancel_job(project, &handle.id, location).await);
}

fn failure(job: &Job) -> Option<Failed> {
    let error = job.status.as_ref()?.error_result.clone()?;
    let children = job.statistics.as_ref().and_then(|statistics| statistics.num_child_jobs.as_deref());
    Some(Failed {
        reason: error.reason.unwrap_or_default(),
        message: error.message.unwrap_or_default(),
        is_script: children.is_some_and(|count| count != "0"),
    })
}
