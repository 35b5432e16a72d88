//! `export dbt`: an environment as dbt's three artifacts, which many catalogues read.

mod catalog;
mod manifest;
mod results;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Commands;
use super::inventory::Inventory;
use crate::adapter::Column;
use crate::base::digest::Hasher;
use crate::base::graph;
use crate::base::pending_file::PendingFile;
use crate::engine::Engine;
use crate::model::Kind;
use crate::snapshot::{Layout, Node, PROD};
use crate::state::Tables;
use crate::{Error, ErrorKind, ObjectName, Result, Secrets, Timestamp};

const FILES: [&str; 3] = ["manifest.json", "catalog.json", "run_results.json"];

/// A release of dbt that writes these versions of the schemas. Readers choose their parser by it.
const DBT_VERSION: &str = "1.10.0";

/// The options of `sqlweir export dbt`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The environment, or else the project's default one.
    pub environment: Option<String>,
}

/// What an export has written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The files.
    pub files: Vec<PathBuf>,
    /// What they lack.
    pub warnings: Vec<Error>,
}

/// What the artifacts are made from.
struct Exported<'a> {
    engine: &'a Engine,
    layout: &'a Layout,
    tables: &'a Tables,
    inventory: Inventory,
    secrets: Secrets,
    package: String,
    /// dbt's `unique_id` for each node of the graph.
    ids: Vec<String>,
}

impl Commands {
    pub(crate) fn export_dbt(&self, folder: &Path, options: &ExportOptions) -> Result<Export> {
        let files = FILES.map(|name| folder.join(name));
        Error::check(files.iter().filter(|file| holds_something_else(file)).map(|file| {
            Error::usage(format!("{} exists and is not an artifact of dbt, so nothing was written", file.display()))
                .with_hint("name another folder, as in `sqlweir export dbt target`")
        }))?;
        let engine = &self.engine;
        let name = self.environment_name(options.environment.as_deref())?;
        let state = engine.store.load(&[PROD, &name])?;
        let mut warnings = Vec::new();
        let layout = match state.environment(&name) {
            Ok(found) => Layout::resolve(found, &self.definitions(found)?, state.prod(), &state.tables)?,
            Err(error) if options.environment.is_some() => return Err(error),
            Err(error) => {
                warnings.push(error.context("the export has only what the project's files say"));
                Layout::unplaced(&self.project()?.models)
            }
        };
        let mut sources = BTreeMap::new();
        let mut gaps = Vec::new();
        for (name, columns) in self.describe_sources(&layout)? {
            match columns {
                Ok(columns) => drop(sources.insert(name, columns)),
                Err(error) => gaps.push(error.context(format!("the catalog lacks {name}"))),
            }
        }

        let inventory = self.take_inventory(&layout, &state.tables, &sources);
        let package = identifier(engine.config.project.as_deref().unwrap_or("sqlweir"));
        let ids = unique_ids(&inventory, &package);
        let secrets = self.secrets();
        let exported = Exported { engine, layout: &layout, tables: &state.tables, inventory, secrets, package, ids };
        let documents =
            [exported.manifest(), exported.catalog(&gaps), exported.results(&engine.store.load_latest_batches()?)];
        write(folder, &files, &documents).map_err(|error| {
            Error::new(ErrorKind::Other, format!("cannot write the artifacts in {}: {error}", folder.display()))
        })?;
        warnings.extend(gaps);
        Ok(Export { files: files.into(), warnings })
    }

    /// The columns of the tables that the project reads and neither makes nor declares.
    fn describe_sources(&self, layout: &Layout) -> Result<Vec<(ObjectName, Result<Vec<Column>>)>> {
        let is_undeclared = |node: &Node| node.model.kind == Kind::External && node.model.columns.is_empty();
        let named = layout
            .nodes
            .iter()
            .flat_map(|node| node.model.reads.iter().chain([node.name()]).map(|name| (name, node.model.gateway())));
        let names: BTreeMap<_, _> = named.filter(|(name, _)| layout.node(name).is_none_or(is_undeclared)).collect();
        graph::map(&Vec::from_iter(names), self.engine.workers, |&(name, gateway)| {
            let engine = self.engine.through(gateway)?;
            let query = format!("SELECT * FROM {}", engine.names().sql(name));
            match engine.warehouse.with(|connection| connection.describe(&query)) {
                Err(error) if error.is_fatal() => Err(error),
                columns => Ok((name.clone(), columns)),
            }
        })
    }
}

impl Exported<'_> {
    /// The project's definition of a node of the graph, if it has one.
    fn defined(&self, position: usize) -> Option<&Node> {
        self.layout.node(&self.inventory.graph.nodes[position].name)
    }

    fn is_source(&self, position: usize) -> bool {
        self.inventory.graph.nodes[position].kind == Kind::External.name()
    }

    /// With its catalog, and quoted.
    fn relation_name(&self, position: usize) -> Option<String> {
        let name = self.inventory.relations[position].as_ref()?;
        let parts = name.schema().catalog().into_iter().chain([name.schema().name(), name.name()]);
        let dialect = self.engine.names().dialect;
        Some(parts.filter(|part| !part.is_empty()).map(|part| dialect.quote(part)).collect::<Vec<_>>().join("."))
    }

    /// The test that one of a node's audits is. A standalone audit is its own.
    fn test_id(&self, position: usize, node: &Node, index: usize) -> String {
        let id = &self.ids[position];
        if node.model.kind == Kind::Audit {
            return id.clone();
        }
        let audits = &node.model.audits;
        let name = &audits[index].name;
        let namesakes = audits[..index].iter().filter(|other| other.name == *name).count();
        let digest = Hasher::new("test").text(id).text(name).number(namesakes as u64).finish();
        format!("test.{}.{}_{}.{digest}", self.package, identifier(name), identifier(node.name().name()))
    }

    fn metadata(&self, schema: &str) -> Value {
        let hash = |purpose| Hasher::new(purpose).text(&self.package).text(&self.engine.now.to_string()).finish();
        let hex = format!("{}{}", hash("invocation"), hash("invocation, continued"));
        json!({
            "dbt_schema_version": format!("https://schemas.getdbt.com/dbt/{schema}.json"),
            "dbt_version": DBT_VERSION,
            "generated_at": time(self.engine.now),
            "invocation_id": ([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")),
            "env": {"generator": concat!("sqlweir ", env!("CARGO_PKG_VERSION")), "environment": self.layout.environment},
        })
    }
}

/// An id has the model's schema in it, so that it stays when another schema gains a model of the same name.
fn unique_ids(inventory: &Inventory, package: &str) -> Vec<String> {
    let mut taken = HashSet::new();
    let ids = inventory.graph.nodes.iter().map(|node| {
        let schema = source_name(&node.name);
        let name = identifier(node.name.name());
        let id = match node.kind {
            "EXTERNAL" => format!("source.{package}.{schema}.{name}"),
            "AUDIT" => format!("test.{package}.{name}"),
            "SEED" => format!("seed.{package}.{schema}__{name}"),
            _ => format!("model.{package}.{schema}__{name}"),
        };
        match taken.insert(id.clone()) {
            true => id,
            false => format!("{id}_{}", Hasher::new("id").text(&node.name.to_string()).finish()),
        }
    });
    ids.collect()
}

fn source_name(name: &ObjectName) -> String {
    let parts = name.schema().catalog().into_iter().chain([name.schema().name()]);
    parts.map(identifier).collect::<Vec<_>>().join("__")
}

/// Readers split an id at its dots.
fn identifier(name: &str) -> String {
    name.replace(|character: char| !character.is_alphanumeric(), "_")
}

fn time(time: Timestamp) -> String {
    time.format("%Y-%m-%dT%H:%M:%S.%fZ").unwrap_or_default()
}

/// Other tools also have a `manifest.json`. Each of dbt's artifacts names its schema near its start.
fn holds_something_else(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read = File::open(path).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok();
    is_read && !start.is_empty() && !String::from_utf8_lossy(&start).contains("dbt_schema_version")
}

/// No file is replaced until all are written.
fn write(folder: &Path, files: &[PathBuf], documents: &[Value]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let pending = files.iter().zip(documents).map(|(path, document)| {
        let mut file = PendingFile::of(path)?;
        file.write_all(format!("{document}\n").as_bytes()).map(|()| file)
    });
    pending.collect::<io::Result<Vec<_>>>()?.into_iter().try_for_each(PendingFile::keep)
}
