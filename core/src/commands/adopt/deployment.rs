//! Reads prod from SQLMesh's state, with nothing but SELECT statements, and refuses a state that it does not know.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::intervals::{Action, Entry};
use super::snapshot::{Fingerprint, Snapshot};
use crate::adapter::Connection;
use crate::engine::{Engine, read_catalog};
use crate::snapshot::PROD;
use crate::{Error, Result, SchemaName, Timestamp};

const RELEASE: &str = "0.236";
const SCHEMA_VERSION: u32 = 102;
/// How many snapshots one query asks for.
const CHUNK: usize = 1000;

/// SQLMesh's prod, as it stood when it was read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Deployment {
    pub(crate) schema: String,
    pub(super) release: String,
    /// The catalog of prod's views, where they are not in their models' catalogs.
    pub(super) view_catalog: Option<String>,
    /// Whether the view of a model was made by that model's gateway.
    pub(super) gateway_managed: bool,
    pub(super) other_environments: Vec<String>,
    pub(super) models: Vec<Deployed>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Deployed {
    pub(super) snapshot: Snapshot,
    pub(super) log: Vec<Entry>,
    pub(super) next_restatement: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    fingerprint: Fingerprint,
}

impl Deployment {
    /// Without a schema, it looks where the configuration would have SQLMesh keep its state.
    pub(crate) fn read(engine: &Engine, schema: Option<&str>) -> Result<Self> {
        let configured = engine.config.state_schema.as_str();
        let candidates = match schema {
            None if configured == "sqlweir" => vec!["sqlmesh", configured],
            _ => vec![schema.unwrap_or(configured)],
        };
        engine.store.sessions.with(|connection| {
            let dialect = connection.adapter().dialect();
            let spellings = candidates.iter().flat_map(|name| [dialect.fold_quoted(name), dialect.fold_unquoted(name)]);
            let schemas: Vec<_> = spellings.map(|name| SchemaName::new(None, &name)).collect();
            let catalog = read_catalog(connection, schemas.iter().cloned().collect())?;
            let schema = schemas.into_iter().find(|schema| catalog.kind(&schema.object("_versions")).is_some());
            let schema = schema.ok_or_else(|| {
                Error::refused(format!("there is no SQLMesh state in the schema `{}`", candidates[0])).with_hint(
                    "select the gateway that SQLMesh deploys with, or pass `--state-schema`; a relative path to a \
                     database starts from the project's folder",
                )
            })?;
            Reader { connection, schema }.deployment()
        })
    }
}

struct Reader<'a> {
    connection: &'a mut dyn Connection,
    schema: SchemaName,
}

impl Reader<'_> {
    fn deployment(&mut self) -> Result<Deployment> {
        let release = self.release()?;
        let columns = ["snapshots", "finalized_ts", "catalog_name_override", "gateway_managed"];
        let Some([members, finalized, view_catalog, gateway_managed]) =
            self.select("_environments", columns, Some(("name", &[PROD])))?.pop()
        else {
            return Err(Error::refused("SQLMesh has not deployed prod, so there is nothing to adopt")
                .with_hint("`sqlweir plan` builds it"));
        };
        if finalized.is_empty() {
            return Err(Error::refused("SQLMesh's last plan for prod has not finished")
                .with_hint("let it finish, or run `sqlmesh plan` again, and then adopt"));
        }
        let members: Vec<Member> = serde_json::from_str(&members).map_err(|error| unknown("prod's record", &error))?;
        let mut models = Vec::new();
        for members in members.chunks(CHUNK) {
            models.extend(self.models(members)?);
        }
        let names = self.select("_environments", ["name"], None)?.into_iter().flatten();
        let mut other_environments: Vec<_> = names.filter(|name| name != PROD).collect();
        other_environments.sort();
        let view_catalog = Some(view_catalog).filter(|catalog| !catalog.is_empty());
        Ok(Deployment {
            schema: self.schema.name().to_owned(),
            release,
            view_catalog,
            gateway_managed: is_true(&gateway_managed),
            other_environments,
            models,
        })
    }

    fn release(&mut self) -> Result<String> {
        let [version, release] =
            self.select("_versions", ["schema_version", "sqlmesh_version"], None)?.pop().unwrap_or_default();
        if release.split('.').take(2).eq(RELEASE.split('.')) && version.parse() == Ok(SCHEMA_VERSION) {
            return Ok(release);
        }
        Err(Error::unsupported(format!(
            "the state is that of SQLMesh `{release}` with format `{version}`, and sqlweir knows only {RELEASE} with \
             format {SCHEMA_VERSION}"
        ))
        .with_hint(format!("if it is older, run `sqlmesh migrate` with SQLMesh {RELEASE}")))
    }

    fn models(&mut self, members: &[Member]) -> Result<Vec<Deployed>> {
        let identifiers: Vec<_> = members.iter().map(|member| member.fingerprint.identifier()).collect();
        let wanted: Vec<_> = identifiers.iter().map(String::as_str).collect();
        let rows = self.select("_snapshots", ["name", "identifier", "snapshot"], Some(("identifier", &wanted)))?;
        let stored: HashMap<_, _> = rows.iter().map(|[name, identifier, json]| ((name, identifier), json)).collect();
        let snapshot = |(member, identifier): (&Member, _)| -> Result<Snapshot> {
            let what = format!("the snapshot of {}", member.name);
            let json = stored.get(&(&member.name, identifier)).ok_or_else(|| unknown(&what, &"it is missing"))?;
            serde_json::from_str(json).map_err(|error| unknown(&what, &error))
        };
        let snapshots = members.iter().zip(&identifiers).map(snapshot).collect::<Result<Vec<_>>>()?;

        let versions: Vec<_> = snapshots.iter().map(|snapshot| snapshot.version.as_str()).collect();
        let mut logs = self.logs(&versions)?;
        let columns = ["snapshot_name", "snapshot_version", "next_auto_restatement_ts"];
        let rows = self.select("_auto_restatements", columns, Some(("snapshot_version", &versions)))?;
        let due: HashMap<_, _> = rows.into_iter().map(|[name, version, next]| ((name, version), time(&next))).collect();
        let deployed = snapshots.into_iter().map(|snapshot| {
            let key = (snapshot.name.clone(), snapshot.version.clone());
            let next_restatement = due.get(&key).and_then(|next| next.clone().ok());
            Deployed { snapshot, log: logs.remove(&key).unwrap_or_default(), next_restatement }
        });
        Ok(deployed.collect())
    }

    /// The entries, in order, by model and version. Those for dev tables are left out.
    fn logs(&mut self, versions: &[&str]) -> Result<BTreeMap<(String, String), Vec<Entry>>> {
        #[rustfmt::skip]
        let columns = [
            "name", "version", "identifier", "dev_version", "created_ts", "start_ts", "end_ts", "is_dev", "is_removed",
            "is_pending_restatement",
        ];
        let mut logs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for row in self.select("_intervals", columns, Some(("version", versions)))? {
            let [name, version, identifier, dev_version, created, start, end, is_dev, is_removed, is_pending] = row;
            let action = match () {
                () if is_true(&is_dev) => continue,
                () if is_true(&is_removed) => Action::Remove,
                () if is_true(&is_pending) => Action::Claim,
                () => Action::Add,
            };
            let created = time(&created)?;
            let range = (time(&start)?, time(&end)?);
            logs.entry((name, version)).or_default().push(Entry { created, action, identifier, dev_version, range });
        }
        logs.values_mut().for_each(|log| log.sort());
        Ok(logs)
    }

    /// The rows in which a column has one of some values, with NULL as empty text.
    fn select<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        filter: Option<(&str, &[&str])>,
    ) -> Result<Vec<[String; N]>> {
        let adapter = self.connection.adapter();
        let table = self.schema.object(table);
        let dialect = adapter.dialect();
        let filter = filter.map(|(column, values)| {
            let values: Vec<_> = values.iter().map(|value| dialect.string(value)).collect();
            format!(" WHERE {} IN ({})", dialect.quote(column), values.join(", "))
        });
        let list = dialect.quote_list(columns);
        let source = adapter.object_sql(&table);
        let query = format!("SELECT {list} FROM {source}{}", filter.unwrap_or_default());
        let rows = self.connection.query(&query).map_err(|error| error.context(format!("cannot read {table}")))?.rows;
        let cells = |row: Vec<Option<String>>| {
            let mut cells = row.into_iter();
            std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
        };
        Ok(rows.into_iter().map(cells).collect())
    }
}

fn is_true(cell: &str) -> bool {
    ["true", "t", "1"].iter().any(|spelling| cell.eq_ignore_ascii_case(spelling))
}

fn time(milliseconds: &str) -> Result<Timestamp> {
    let number: i64 = milliseconds.parse().map_err(|error| unknown("a time", &error))?;
    Ok(Timestamp::from_micros(number.saturating_mul(1000)).clamp(Timestamp::MIN, Timestamp::MAX))
}

pub(super) fn unknown(what: &str, why: &dyn std::fmt::Display) -> Error {
    Error::state(format!("cannot read {what} in SQLMesh's state: {why}"))
        .with_hint("check that `sqlmesh plan` works with this state")
}
