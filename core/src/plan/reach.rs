//! Refuses a plan in which a gateway would have to read or publish what another one keeps out of its reach.

use std::collections::BTreeMap;

use super::origin::place;
use crate::engine::Engine;
use crate::model::Kind;
use crate::snapshot::{Layout, Node};
use crate::state::{State, Table};
use crate::{Error, ObjectName, Result};

pub(crate) fn check(engine: &Engine, layout: &Layout, state: &State) -> Result<()> {
    let mut reach = Reach { engine, state, known: BTreeMap::new() };
    let mut refusals = Vec::new();
    for node in layout.nodes.iter().filter(|node| node.model.kind != Kind::Embedded) {
        let own = node.model.gateway();
        let refusal = |message: String| Error::refused(message).at(node.model.header.start());
        let audited = node.model.audits.iter().flat_map(|audit| &audit.reads).filter_map(|name| layout.node(name));
        for read in layout.with_embedded(node).into_iter().flat_map(|part| layout.parents(part)).chain(audited) {
            if read.model.kind.is_stored() && !reach.sees(own, read)? {
                let [reader, keeper] = [own, read.model.gateway()].map(|gateway| shown(engine, gateway));
                refusals.push(
                    refusal(format!("{} reads {}, which {reader} cannot reach on {keeper}", node.name(), read.name()))
                        .with_hint("give both models one gateway, or let both connections have the same catalog"),
                );
            }
        }
        if node.model.kind.is_stored() && !reach.sees(layout.view_gateway(node), node)? {
            let [publisher, keeper] = [None, own].map(|gateway| shown(engine, gateway));
            refusals.push(
                refusal(format!("{publisher} makes the view of {}, and cannot reach it on {keeper}", node.name()))
                    .with_hint("set `gateway_managed_virtual_layer: true`, or let both connections have its catalog"),
            );
        }
        let made = [(own, Some(node.name())), (layout.view_gateway(node), node.snapshot.view.as_ref())];
        for (gateway, name) in made.into_iter().filter(|_| node.model.kind.is_stored()) {
            if let Some(name) = name.filter(|name| is_in_selected_catalog(engine, gateway, name)) {
                let [maker, selected] = [gateway, None].map(|gateway| shown(engine, gateway));
                refusals.push(
                    refusal(format!("{maker} cannot make {name} in the default catalog of {selected}"))
                        .with_hint("make that catalog the default of both connections"),
                );
                break;
            }
        }
    }
    refusals.dedup();
    Error::check(refusals)
}

fn shown(engine: &Engine, gateway: Option<&str>) -> String {
    format!("the gateway `{}`", gateway.unwrap_or(&engine.config.gateway))
}

/// An adapter would take such a name for one in its own default catalog.
fn is_in_selected_catalog(engine: &Engine, gateway: Option<&str>, name: &ObjectName) -> bool {
    name.schema().catalog().is_none() && engine.names().on(gateway).local_catalog.is_some()
}

struct Reach<'a> {
    engine: &'a Engine,
    state: &'a State,
    /// By the gateway that reads, the one that keeps, and the catalog.
    known: BTreeMap<[Option<&'a str>; 3], bool>,
}

impl<'a> Reach<'a> {
    fn sees(&mut self, reader: Option<&'a str>, node: &'a Node) -> Result<bool> {
        let key = [reader, node.model.gateway(), node.name().schema().catalog()];
        if reader == node.model.gateway() {
            return Ok(true);
        }
        if let Some(known) = self.known.get(&key) {
            return Ok(*known);
        }
        let reader = self.engine.through(reader)?;
        let answer = self.ask(&reader, node).map_err(|error| reader.blame(error))?;
        self.known.insert(key, answer);
        Ok(answer)
    }

    fn ask(&self, reader: &Engine, node: &Node) -> Result<bool> {
        let keeper = self.engine.of(&node.model)?;
        if place(reader) == place(&keeper) {
            return Ok(true);
        }
        let held = node.name().schema().catalog();
        let names = reader.names();
        let is_kept = |table: &&Table| {
            table.exists() && table.gateway() == node.model.gateway() && table.name.schema().catalog() == held
        };
        if let Some(table) = self.state.tables.values().find(is_kept)
            && count_rows(reader, &format!("SELECT 1 FROM {} WHERE 1 = 0", names.sql(&table.name)))?.is_some()
        {
            return Ok(true);
        }
        let Some(catalog) = held.or(keeper.adapter().default_catalog()) else { return Ok(false) };
        if reader.adapter().default_catalog() == Some(catalog) {
            // Two servers of one kind can each have a catalog of that name. Another kind of engine has attached it.
            let is_default = keeper.adapter().default_catalog() == Some(catalog);
            return Ok(!is_default || reader.settings().kind() != keeper.settings().kind());
        }
        // An engine lists either the schemas of all its catalogs, or each catalog's within that catalog.
        let dialect = names.dialect;
        let listed =
            format!("SELECT 1 FROM INFORMATION_SCHEMA.SCHEMATA WHERE catalog_name = {}", dialect.string(catalog));
        let within = format!("SELECT 1 FROM {}.INFORMATION_SCHEMA.SCHEMATA WHERE 1 = 0", dialect.quote(catalog));
        Ok(count_rows(reader, &listed)?.is_some_and(|rows| rows > 0) || count_rows(reader, &within)?.is_some())
    }
}

/// How many rows a query gives, unless the warehouse rejects it.
fn count_rows(engine: &Engine, query: &str) -> Result<Option<usize>> {
    match engine.warehouse.with(|connection| connection.query(query)) {
        Err(error) if !error.is_fatal() => Ok(None),
        answer => Ok(Some(answer?.rows.len())),
    }
}
